"""The engine and our ONNX graphs against PyTorch in float64."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import gesture_card, pose_card, python, random_model, relative_error

from mmgp.export.pytorch import torch_module
from mmgp.models.model_file import write_model_file
from mmgp.runtime.engine import PoseEngine
from mmgp.runtime.runtimes import onnx_graph, run_model


def batch_and_reference(model, size=2):
    batch = np.random.default_rng(0).standard_normal((size, *model.card.input_shape), np.float32)
    return batch, torch_module(model).double()(torch.tensor(batch).double()).numpy()


sides = st.sampled_from([32, 64, 96, 160])
architectures = st.fixed_dictionaries(
    {
        "acm": st.booleans(),
        "csc": st.booleans(),
        "ca": st.booleans(),
        "groups": st.tuples(*[st.sampled_from([1, 2, 4, 5])] * 4),
    }
)


@settings(max_examples=10)
@given(st.tuples(sides, sides), st.integers(1, 21), architectures)
@example((192, 256), 17, {})
@example((288, 384), 17, {"depth": 30})
@example((32, 32), 1, {})
def test_pose(size, keypoints, architecture):
    model = random_model(pose_card(size, [f"point {number}" for number in range(keypoints)], **architecture))
    batch, expected = batch_and_reference(model)
    engine = PoseEngine(model.card, model.weights())
    engine.memory()[:] = np.nan  # whatever a kernel reads past a row's end must not reach a result
    assert relative_error(engine(batch), expected) < 1e-4
    assert relative_error(run_model(model, "onnxruntime", 1)(batch), expected) < 1e-4


@pytest.mark.parametrize(
    "architecture",
    [
        {},
        {"cbam": False},
        {"cbam": False, "lstm_layers": 0},
        {"trunk": "lite"},
        {"trunk": "none", "cbam": False, "lstm_layers": 3, "bottleneck": 64},
    ],
    ids=str,
)
@pytest.mark.parametrize("shape", [(8, 16, 16), (19, 37, 50)], ids=str)
def test_gesture(architecture, shape):
    model = random_model(gesture_card(shape, **architecture))
    batch, expected = batch_and_reference(model, 3)
    onnx.checker.check_model(onnx_graph(model), full_check=True)
    assert relative_error(run_model(model, "onnxruntime", 1)(batch), expected) < 1e-4


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("frames", [1, 3, 6, 30])
def test_lite_shifts_clips_of_any_length(runtime, frames):
    model = random_model(gesture_card((frames, 33, 40), trunk="lite"))
    batch, expected = batch_and_reference(model, 2)
    assert relative_error(run_model(model, runtime, 1)(batch), expected) < 1e-4


@pytest.fixture(scope="module")
def model():
    return random_model(pose_card((96, 128)))


def test_threads_give_the_same_bits(model):
    batch = batch_and_reference(model, 7)[0]
    alone, shared = run_model(model, "engine", 1)(batch), run_model(model, "engine", 3)
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(shared, [batch] * 3):
            np.testing.assert_array_equal(result, alone)


def test_openvino_in_float32_and_without_telemetry(model):
    if not find_spec("openvino"):
        pytest.skip("OpenVINO is not installed")
    batch, expected = batch_and_reference(model)
    onnx.checker.check_model(onnx_graph(model), full_check=True)
    assert relative_error(run_model(model, "openvino", 1)(batch), expected) < 1e-4
    assert not any(module for name, module in sys.modules.items() if name.startswith("openvino_telemetry"))


@pytest.mark.parametrize(("cpu", "features", "lanes"), [("generic", "", 4), ("haswell", "+avx,+avx2,+fma", 8)])
def test_the_engine_on_narrower_cpus(model, cpu, features, lanes):
    from mmgp.runtime.simd import LANES

    if lanes >= LANES:
        pytest.skip("this CPU is no wider")
    batch, expected = batch_and_reference(model)
    write_model_file("a.mmgp", model)
    np.save("in.npy", batch)
    code = (
        "import numpy as np, mmgp.runtime.simd, mmgp.runtime.loading as loading; print(mmgp.runtime.simd.LANES)\n"
        "np.save('out.npy', loading.load_network('a.mmgp', 'pose', 'engine').run(np.load('in.npy')))"
    )
    assert int(python("-c", code, env=os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features})) == lanes
    assert relative_error(np.load("out.npy"), expected) < 1e-4
