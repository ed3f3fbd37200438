"""The engine and our ONNX graphs against PyTorch in float64."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
import torch
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from support import gesture_card, pose_card, python, random_model, relative_error

from mmgp.errors import UserError
from mmgp.export.pytorch import torch_module
from mmgp.models.model_file import write_model_file
from mmgp.runtime.engine import PoseEngine
from mmgp.runtime.runtimes import onnx_graph, run_model

INTEGER_TOLERANCE = 3e-3  # of the largest output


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


def assert_the_runtimes_follow_pytorch(size, keypoints, architecture):
    model = random_model(pose_card(size, [f"point {number}" for number in range(keypoints)], **architecture))
    batch, expected = batch_and_reference(model)
    for integers, tolerance in (False, 1e-4), (True, INTEGER_TOLERANCE):
        engine, heatmaps = PoseEngine(model.card, model.weights(), 2, integers), np.empty_like(expected[0], np.float32)
        for plan in engine.pair_plan, engine.plan:
            engine.memory(plan)[:] = np.nan  # whatever a kernel reads past a row's end must not reach a result
            engine.run_plan(plan, batch[0], heatmaps)
            assert relative_error(heatmaps, expected[0]) < tolerance
        assert relative_error(engine(batch), expected) < tolerance
    assert relative_error(run_model(model, "onnxruntime", 1)(batch), expected) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(("size", "depth"), [((192, 256), 18), ((288, 384), 30)])
def test_the_papers_pose_networks(size, depth):
    assert_the_runtimes_follow_pytorch(size, 17, {"depth": depth})


@pytest.mark.slow
@pytest.mark.usefixtures("shallow")  # the other blocks of a stage repeat the first
@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.tuples(sides, sides), st.integers(1, 21), architectures)
@example((32, 32), 1, {})
@example((64, 512), 2, {"groups": (10, 1, 5, 20)})
def test_pose_networks_of_any_size_and_with_any_blocks(size, keypoints, architecture):
    assert_the_runtimes_follow_pytorch(size, keypoints, architecture)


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
    if not find_spec(runtime):
        pytest.skip(f"{runtime} is not installed")
    model = random_model(gesture_card((frames, 33, 40), trunk="lite"))
    batch, expected = batch_and_reference(model, 2)
    assert relative_error(run_model(model, runtime, 1)(batch), expected) < 1e-4


@pytest.fixture(scope="module")
def model():
    return random_model(pose_card((96, 128)))


@pytest.mark.slow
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


@pytest.mark.slow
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
        "from mmgp.runtime.runtimes import run_model\n"
        "for precision in 'float32', 'auto':\n"
        "    run = run_model(loading.model_for('pose', 'a.mmgp'), 'engine', 2, precision)\n"
        "    np.save(precision, [run(np.load('in.npy')[:1]) for _ in range(8)])"  # the later calls try two threads
    )
    assert int(python("-c", code, env=os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features})) == lanes
    assert relative_error(np.load("float32.npy"), expected[0]) < 1e-4
    assert relative_error(np.load("auto.npy"), expected[0]) < INTEGER_TOLERANCE


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["engine", "onnxruntime"])
def test_a_forked_child_still_gets_results(model, runtime):
    write_model_file("a.mmgp", model)
    code = (
        "import os, signal, numpy as np, mmgp.runtime.loading as loading\n"
        "from mmgp.runtime.runtimes import run_model\n"
        f"run, batch = run_model(loading.model_for('pose', 'a.mmgp'), {runtime!r}, 2), "
        "np.ones((4, 3, 128, 96), np.float32)\n"
        "expected = run(batch)\n"
        "if not os.fork(): signal.alarm(60); os._exit(int(not np.allclose(run(batch), expected, atol=1e-5)))\n"
        "print(os.wait()[1])"
    )
    assert python("-c", code) == "0\n"


@pytest.mark.parametrize("fault", [None, "no kernels", "wrong values"])
def test_a_gpu_is_used_only_after_it_has_agreed_with_the_cpu(monkeypatch, capsys, fault):
    model = random_model(gesture_card(trunk="lite"))
    on_cpu = run_model(model, "onnxruntime", 1)

    def on_gpu(batch):
        if fault == "no kernels":
            raise RuntimeError("CUDA error: no kernel image is available")
        return on_cpu(batch) * (1.2 if fault else 1.001)

    monkeypatch.setattr("mmgp.runtime.runtimes.has_cuda", lambda: True)
    monkeypatch.setattr("mmgp.runtime.runtimes.run_on_cuda", lambda *_: on_gpu)
    assert (run_model(model, "auto", 1) is on_gpu, "Using the CPU" in capsys.readouterr().err) == (
        not fault,
        bool(fault),
    )
    if fault:
        with pytest.raises(UserError, match="GPU"):
            run_model(model, "cuda", 1)


def test_kernels_compile_where_nothing_can_be_cached_and_their_cache_follows_simd(monkeypatch, tmp_path):
    from mmgp.runtime import jit

    def compiled():
        return jit.compiled_and_cached(lambda x: x + 1)

    before = compiled().py_func.__qualname__
    (edited := tmp_path / "simd.py").write_text("edited")
    monkeypatch.setattr(jit, "_SIMD_SOURCE", edited)
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])  # as without a writable folder
    assert (compiled()(1), compiled().py_func.__qualname__ != before) == (2, True)
