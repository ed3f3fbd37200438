"""Opens an ONNX graph on ONNX Runtime or OpenVINO, as a function from a float32 batch to the network's output."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np

from mmgp.arrays import Floats
from mmgp.errors import UserError

Run = Callable[[np.ndarray], Any]
CUDA_PROVIDER = "CUDAExecutionProvider"


def has_gpu() -> bool:
    """Asks NVIDIA's driver, so that a machine without a GPU never imports torch."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return driver.cuInit(0) == 0


def joined_outputs(outputs: Sequence[np.ndarray]) -> Floats:
    """Joins several outputs into one array: SimCC's bins of x and y, or a detector's boxes and their labels."""
    if len(outputs) == 1:
        return outputs[0]
    return np.concatenate([np.atleast_3d(output) for output in outputs], axis=-1, dtype=np.float32)


def _sample_by_sample(run: Run) -> Run:
    """Lets a graph that was exported for a batch of one take any batch."""
    return lambda batch: np.concatenate([run(sample[None]) for sample in batch])


@contextmanager
def naming_failures(runtime: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the runtimes' errors have no common base
        raise UserError(f"{runtime} cannot run this model: {' '.join(str(error).split())[:300]}") from error


def onnxruntime_session(graph: bytes, threads: int, preferred: Sequence[tuple[str, dict]] = ()) -> Any:
    """Opens a session. The CPU runs the operators that the `preferred` providers do not support."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    # Threads that go on spinning after a call take the cores from decoding and encoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    with naming_failures("ONNX Runtime"):
        return onnxruntime.InferenceSession(graph, options, [*preferred, "CPUExecutionProvider"])


def has_cuda_provider() -> bool:
    """Whether there is a GPU, and ONNX Runtime is the build that can use it."""
    import onnxruntime

    return CUDA_PROVIDER in onnxruntime.get_available_providers() and has_gpu()


def on_onnxruntime_gpu(graph: bytes, allows_tf32: bool = True) -> Run:
    import onnxruntime

    if not has_cuda_provider():
        raise UserError("an ONNX graph runs on a GPU only with the package onnxruntime-gpu, in place of onnxruntime")
    onnxruntime.preload_dlls()  # NVIDIA's libraries may have been installed with pip
    options = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": int(allows_tf32)}
    session = onnxruntime_session(graph, 1, [(CUDA_PROVIDER, options)])
    if CUDA_PROVIDER not in session.get_providers():  # it falls back to the CPU without an error
        raise UserError("ONNX Runtime cannot use the GPU. It may need other versions of CUDA and cuDNN")
    return _run_of(session)


def on_onnxruntime(graph: bytes, threads: int) -> Run:
    """Any number of threads may call the result at once."""
    return _run_of(onnxruntime_session(graph, threads))


def _run_of(session: Any) -> Run:
    entry = session.get_inputs()[0]

    def run(batch: Floats) -> Floats:
        with naming_failures("ONNX Runtime"):
            return joined_outputs(session.run(None, {entry.name: batch}))

    return _sample_by_sample(run) if entry.shape[0] == 1 else run


def import_openvino() -> ModuleType:
    """Imports OpenVINO without its telemetry package. OpenVINO then uses a stub that sends nothing."""
    if find_spec("openvino") is None:
        raise UserError("OpenVINO is not installed; it is the extra `openvino`")
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


@cache
def _openvino_core(process: int) -> Any:
    """It stays for the life of the process. Dropping it would unload OpenVINO's libraries under their own threads."""
    return import_openvino().Core()


def on_openvino(graph: bytes, threads: int, in_float32: bool = True, callers: int = 1) -> Run:
    """Compiles the graph for OpenVINO. Without `in_float32`, it computes in bfloat16 where the CPU can.

    So many `callers` run at once, and each of them on so many `threads`.
    """
    openvino = import_openvino()
    core = _openvino_core(os.getpid())
    with naming_failures("OpenVINO"):
        model = core.read_model(graph)
    batch, *sides = model.input().partial_shape
    if batch.is_dynamic:  # with fixed shapes it is faster, even sample by sample
        model.reshape(openvino.PartialShape([openvino.Dimension(1), *sides]))
    settings: dict[str, Any] = {"INFERENCE_NUM_THREADS": threads * callers, "ENABLE_CPU_PINNING": False}
    if callers > 1:
        settings["NUM_STREAMS"] = callers
    if in_float32:
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    with naming_failures("OpenVINO"):
        compiled = core.compile_model(model, "CPU", settings)
    own = threading.local()  # a request serves one caller at a time

    def run(inputs: Floats) -> Floats:
        with naming_failures("OpenVINO"):
            if not hasattr(own, "request"):
                own.request = compiled.create_infer_request()
            return joined_outputs(own.request.infer(inputs, share_inputs=True).to_tuple())

    return _sample_by_sample(run) if model.input().partial_shape[0].get_length() == 1 else run
