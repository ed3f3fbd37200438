"""ONNX graphs on the engine, against ONNX Runtime."""

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from support import pose_card, relative_error

from mmgp.errors import UserError
from mmgp.runtime.choosing import WAYS
from mmgp.runtime.engine import schedule
from mmgp.runtime.engine.graph_engine import GraphEngine
from mmgp.runtime.engine.integers import HAS_FAST_INTEGERS
from mmgp.runtime.loading import model_for
from mmgp.runtime.sessions import on_onnxruntime

pytestmark = pytest.mark.slow
NEAREST = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
BILINEAR = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}


@pytest.fixture(scope="module", autouse=True)
def _halves_of_even_the_smallest_step():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(schedule, "_LEAST_GAIN_OF_HALVES", -np.inf)
        yield


class Graph:
    """Builds a graph whose input is "x". An array among a node's inputs becomes a constant."""

    def __init__(self):
        self.nodes, self.constants, self.random = [], [], np.random.default_rng(0)

    def __call__(self, kind, *inputs, outputs=1, **attributes):
        names = [one if isinstance(one, str) else self.constant(one) for one in inputs]
        results = [f"{kind} {len(self.nodes)}.{number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(kind, names, results, **attributes))
        return results if outputs > 1 else results[0]

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"constant {len(self.constants)}"))
        return self.constants[-1].name

    def conv(self, x, inputs, outputs, size=1, stride=1, group=1, **attributes):
        weight = self.random.standard_normal((outputs, inputs // group, size, size), np.float32)
        weight /= np.sqrt(weight[0].size)
        attributes = {"pads": [size // 2] * 4, "strides": [stride] * 2, "group": group} | attributes
        return self("Conv", x, weight, self.random.standard_normal(outputs, np.float32), **attributes)

    def resize(self, x, factor, kind):
        return self("Resize", x, "", np.float32([1, 1, factor, factor]), **kind)

    def model(self, output):
        shapes = {"x": [None] * 4, output: None}
        ends = ([helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shapes[name])] for name in shapes)
        graph = helper.make_graph(self.nodes, "test", *ends, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)


def checked_engine(model, shape):
    """Checks both precisions on one thread and on two, and returns the names of the tensors that the engine gives."""
    sample = np.random.default_rng(1).standard_normal(shape, np.float32)
    expected = on_onnxruntime(model.SerializeToString(), 1)(sample[None])
    for integers, tolerance in (False, 2e-5), (True, 2e-3):
        engine, found = GraphEngine(model, shape, None, 2, integers), []
        for plan in engine.plan, engine.pair_plan:
            engine.memory(plan)[:] = np.nan  # whatever a kernel reads past a row's end must not reach a result
            found.append(engine._output(plan, sample))
        assert found[0].shape == expected.shape
        assert relative_error(found[0], expected) < tolerance
        np.testing.assert_array_equal(*found)
    return engine._names


def test_the_sigmoid_over_its_whole_range():
    graph, values = Graph(), np.append(np.linspace(-40, 40, 9996), [-np.inf, np.inf, -1e30, np.nan]).astype(np.float32)
    found = GraphEngine(graph.model(graph("Sigmoid", "x")), (1, 100, 100), None, 1, False)(
        values.reshape(1, 1, 100, 100)
    )
    np.testing.assert_allclose(found.ravel(), (1 + np.tanh(values.astype(float) / 2)) / 2, atol=4e-7, rtol=0)
    assert 0 <= np.nanmin(found) < np.nanmax(found) <= 1


sides = st.integers(1, 37)


@settings(max_examples=60)
@given(
    sides,
    sides,
    st.sampled_from([1, 3, 16, 34]),
    st.sampled_from([1, 17, 40]),
    st.sampled_from([1, 3, 7]),
    st.integers(1, 2),
)
def test_a_dense_convolution_of_any_shape(height, width, inputs, outputs, size, stride):
    graph = Graph()
    result = graph.conv("x", inputs, outputs, size, stride)
    assert checked_engine(graph.model(result), (inputs, height, width)) == [result]


@settings(max_examples=12)
@given(sides, sides, st.sampled_from([3, 5, 13]))
def test_the_layers_of_rtmpose(height, width, window):
    graph = Graph()
    x = graph.conv("x", 4, 18, 3)
    x = graph("Mul", x, graph("Sigmoid", x))
    y = graph("HardSwish", graph.conv(x, 18, 18, 5, group=18))
    gate = graph("HardSigmoid", graph.conv(graph("GlobalAveragePool", y), 18, 18), alpha=1 / 6)
    y = graph("Add", graph("Mul", gate, y), y)
    pooled = graph("MaxPool", y, kernel_shape=[window] * 2, pads=[window // 2] * 4)
    result = graph("Concat", pooled, graph("Relu", y), y, graph("Identity", x), axis=1)
    assert checked_engine(graph.model(result), (4, height, width)) == [result]


@settings(max_examples=8)
@given(st.integers(1, 9), st.integers(1, 5))
def test_the_layers_of_lite_hrnet(rows, columns):
    graph, height, width = Graph(), 4 * rows, 4 * columns
    kept, x = graph("Split", graph.conv("x", 3, 24), np.int64([8, 16]), axis=1, outputs=2)
    x = graph("Concat", kept, graph.conv(x, 16, 16, 3, group=16), axis=1)
    x = graph("Transpose", graph("Reshape", x, np.int64([0, 2, 12, height, width])), perm=[0, 2, 1, 3, 4])
    x = graph("Reshape", x, np.int64([0, -1, height, width]))
    half = graph.conv(x, 24, 24, 3, 2, group=24)
    quarter = graph("Sigmoid", graph.conv(half, 24, 24, 3, 2, group=24))
    x = graph("Add", graph.resize(half, 2, BILINEAR), graph("Add", x, graph.resize(quarter, 4, NEAREST)))
    result = graph("Concat", x, graph.resize(half, 2, NEAREST), axis=1)
    assert checked_engine(graph.model(result), (3, height, width)) == [result]


NEARLY_KNOWN = {
    "dilated": lambda graph, x: graph.conv(x, 8, 8, 3, dilations=[2, 2]),
    "padded on one side": lambda graph, x: graph.conv(x, 8, 8, 3, 2, pads=[0, 0, 1, 1]),
    "two strides": lambda graph, x: graph.conv(x, 8, 8, 3, strides=[1, 2]),
    "an even window": lambda graph, x: graph.conv(x, 8, 8, 2),
    "groups": lambda graph, x: graph.conv(x, 8, 8, 3, group=2),
    "two outputs a channel": lambda graph, x: graph.conv(x, 8, 16, 3, group=8),
    "halving an odd side": lambda graph, x: graph.conv(x, 8, 8, 3, 2, group=8),
    "another slope": lambda graph, x: graph("HardSigmoid", x),
    "pooling with a stride": lambda graph, x: graph("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2]),
    "bilinear without a sum": lambda graph, x: graph.resize(x, 2, BILINEAR),
    "bilinear between centres": lambda graph, x: graph.resize(x, 2, {"mode": "linear"}),
    "three times the size": lambda graph, x: graph.resize(x, 3, NEAREST),
    "joining rows": lambda graph, x: graph("Concat", x, x, axis=2),
    "a square": lambda graph, x: graph("Mul", x, x),
    "swapped sides": lambda graph, x: graph(
        "Reshape", graph("Reshape", x, np.int64([1, 2, 4, 30])), np.int64([1, 8, 6, 5])
    ),
    "the input again": lambda graph, x: graph("Sub", x, "x"),
}


@pytest.mark.parametrize("layer", NEARLY_KNOWN)
def test_what_the_engine_does_not_know_is_left_to_onnx_runtime(layer):
    graph = Graph()
    x = graph.conv("x", 8, 8)
    assert x in checked_engine(graph.model(NEARLY_KNOWN[layer](graph, x)), (8, 5, 6))


def test_weights_that_do_not_fit_their_input_never_reach_a_kernel():
    graph = Graph()
    model = graph.model(graph.conv("x", 800, 8))
    with pytest.raises(UserError, match="first layer"):
        GraphEngine(model, (3, 8, 8), None, 1, True)


@pytest.mark.skipif(not HAS_FAST_INTEGERS, reason="this CPU has no fast 16-bit products")
def test_16_bit_windows_never_overflow_and_do_not_hide_damage():
    graph = Graph()
    model = graph.model(graph("Conv", "x", np.ones((16, 512, 3, 3), np.float32), pads=[1] * 4))
    engine, batch = GraphEngine(model, (512, 3, 3), None, 1, True), np.full((1, 512, 3, 3), -7, np.float32)
    assert engine.recording.program.steps[-1].kernel.__name__ == "paired_pointwise"
    assert relative_error(engine(batch)[0, 5], -7 * 512 * np.outer([2, 3, 2], [2, 3, 2])) < 2e-3
    assert not engine(0 * batch).any()
    batch[0, 9, 1, 1] = np.nan
    assert np.isnan(engine(batch)).all()


def test_real_models_on_a_real_photo(real_data):
    photo = cv2.imread(str(sorted(real_data.glob("coco/val2017/*"))[3]))
    cards = pose_card((192, 256)), model_for("detector", real_data / "models/rtmdet-nano").card
    for name, card in zip(["tinypose_256x192.onnx", "rtmdet-nano/end2end.onnx"], cards, strict=True):
        graph, pixels = (real_data / "models" / name).read_bytes(), cv2.resize(photo, card.input_size)[None]
        floats = ((pixels - np.float32(card.mean)) / np.float32(card.std)).transpose(0, 3, 1, 2).copy()
        run, plain = WAYS["engine in 16 bits"](graph, card, 1), on_onnxruntime(graph, 1)
        compared = slice(None if card.task == "pose" else 3)  # all heatmaps, or the best boxes
        assert 0 < relative_error(run(pixels)[:, compared], plain(floats)[:, compared]) < 2e-3
        np.testing.assert_array_equal(run(pixels), run(floats))
    np.testing.assert_array_equal(run(pixels[:, :256]), plain(floats[:, :, :256]))
