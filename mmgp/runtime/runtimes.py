"""Runs a model on one of the runtimes. Each gives a function from a float32 batch to the network's output."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from mmgp.arrays import Pixels
from mmgp.codecs.normalising import normalised
from mmgp.errors import UserError, notify
from mmgp.models.cards import Card, DetectorCard, PoseCard
from mmgp.models.model_file import Model
from mmgp.models.onnx_file import described, parsed_graph
from mmgp.models.probe import probe_batch, relative_difference
from mmgp.models.weights import Weights
from mmgp.runtime.agreement import HALF_PRECISION_TOLERANCE, all_agree
from mmgp.runtime.choosing import PLAIN_WAY, WAYS, FastestWay
from mmgp.runtime.plugin import has_plugin, run_on_cuda
from mmgp.runtime.sessions import Run, has_gpu, on_onnxruntime, on_onnxruntime_gpu
from mmgp.threads import usable_cores

RUNTIMES = ("auto", "plain", "engine", "onnxruntime", "openvino", "cuda")
PRECISIONS = ("auto", "float32")  # "auto" allows 16-bit arithmetic where that has agreed with float32
_INTEGER_TOLERANCE = 0.01
_MOST_THREADS = 1024


def thread_count(wanted: int | None) -> int:
    """Returns the number of threads to use, which by default is one for each core.

    It is never more than the machine's processors, since further threads would only wait.
    """
    if wanted is not None and not 1 <= wanted <= _MOST_THREADS:
        raise UserError(f"the number of threads must be from 1 to {_MOST_THREADS}, but got {wanted}")
    return min(wanted or usable_cores(), os.cpu_count() or 1)


def has_cuda() -> bool:
    """Whether there is a GPU, and PyTorch to run our networks on it."""
    return has_gpu() and has_plugin()


def onnx_graph(model: Model) -> bytes:
    """Returns the model as ONNX, with its card in the metadata."""
    if model.graph:
        return described(parsed_graph(model.graph, model.source), model.card).SerializeToString()
    from mmgp.runtime.graphs.gesture import gesture_graph
    from mmgp.runtime.graphs.pose import pose_graph

    card, weights = model.card, model.weights()
    build: Callable = pose_graph if card.task == "pose" else gesture_graph
    return build(card, weights).SerializeToString()


class _PerProcess:
    """Opens its runtime again in a forked child, which has the parent's thread pools but none of their threads."""

    def __init__(self, open_runtime: Callable[[], Run]) -> None:
        self.open_runtime = open_runtime
        self.runs = {os.getpid(): open_runtime()}  # the parent's stays: closing it would wait for its threads

    def __call__(self, batch: np.ndarray) -> Any:
        if os.getpid() not in self.runs:
            self.runs[os.getpid()] = self.open_runtime()
        return self.runs[os.getpid()](batch)


def output_for_pictures(run: Run, pictures: Sequence[Pixels], card: PoseCard | DetectorCard) -> Any:
    """Our runtimes on a CPU also take (H, W, 3) bytes, which saves time. Any other function gets normalised floats."""
    if not isinstance(run, _PerProcess):
        return run(normalised(pictures, card.mean, card.std))
    return run(pictures[0][None] if len(pictures) == 1 else np.array(pictures))


def _run_graph(model: Model, graph: bytes, runtime: str, threads: int, precision: str) -> Run:
    if runtime == "auto" and precision == "auto":
        return _PerProcess(partial(FastestWay, graph, model.card, threads))
    return _PerProcess(partial(WAYS[runtime if runtime in WAYS else PLAIN_WAY], graph, model.card, threads))


def _proven_engine(model: Model, card: PoseCard, threads: int, precision: str) -> Run:
    """Returns the engine with 16-bit products if that agrees with float32, and otherwise the float32 engine. 16 bits
    are too few if the channels of a layer differ greatly in size.
    """
    from mmgp.runtime.engine import HAS_FAST_INTEGERS, PoseEngine

    exact = PoseEngine(card, model.weights(), threads)
    if precision == "float32" or not HAS_FAST_INTEGERS:
        return exact
    fast, batch = PoseEngine(card, model.weights(), threads, integers=True), probe_batch(card.input_shape)
    difference = relative_difference(fast(batch), expected := exact(batch))
    if difference > _INTEGER_TOLERANCE and np.isfinite(expected).all():  # damaged weights are named when they are used
        notify(f"Using float32: 16-bit products change this model's output by {difference:.2g} of the largest value")
        return exact
    return fast


def on_engine(card: PoseCard, weights: Weights, threads: int, integers: bool) -> Run:
    """Returns the engine at exactly this precision, for benchmarks.

    Random weights magnify every rounding error, so the usual check would choose float32.
    """
    from mmgp.runtime.engine import PoseEngine

    return _PerProcess(partial(PoseEngine, card, weights, threads, integers))


def run_on_cpu(model: Model, runtime: str, threads: int, precision: str = "auto") -> Run:
    if model.graph:
        return _run_graph(model, model.graph, runtime, threads, precision)
    if isinstance(model.card, PoseCard) and runtime in ("auto", "plain", "engine"):
        return _PerProcess(partial(_proven_engine, model, model.card, threads, precision))
    if runtime == "engine":
        raise UserError("the engine runs only pose models")
    return _run_graph(model, onnx_graph(model), runtime, threads, precision)


def _proven_on_cuda(model: Model, on_cpu: Run, precision: str) -> Run:
    """Returns the CUDA runtime, after checking that it agrees with the CPU.

    A GPU may lack PyTorch's kernels, or lose too much in half precision.
    """
    batch = probe_batch(model.card.input_shape)
    try:
        on_gpu = run_on_cuda(model, precision)
        difference = relative_difference(on_gpu(batch), on_cpu(batch))
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"the GPU cannot run this model ({str(error).strip().partition(chr(10))[0]})") from error
    if difference > HALF_PRECISION_TOLERANCE:
        raise UserError(f"the GPU's result differs from the CPU's by {difference:.2g} of the largest value")
    return on_gpu


def _graph_on_cuda(graph: bytes, card: Card, precision: str) -> Run:
    """Returns ONNX Runtime on the GPU. Its first batch must agree with the CPU."""
    on_gpu, is_proven = on_onnxruntime_gpu(graph, allows_tf32=precision == "auto"), False

    def run(batch: np.ndarray) -> Any:
        nonlocal is_proven
        found = on_gpu(batch)
        if not is_proven and not all_agree(found, on_onnxruntime(graph, 1)(batch), card, graph):
            raise UserError("the GPU's result differs from the CPU's; try --precision float32")
        is_proven = True
        return found

    return run


def run_model(model: Model, runtime: str, threads: int, precision: str = "auto") -> Run:
    if runtime not in RUNTIMES:
        raise UserError(f"the runtime must be one of {', '.join(RUNTIMES)}, but got {runtime!r}")
    if precision not in PRECISIONS:
        raise UserError(f"the precision must be {' or '.join(PRECISIONS)}, but got {precision!r}")
    if runtime == "cuda" and model.graph:
        return _graph_on_cuda(model.graph, model.card, precision)
    on_cpu = run_on_cpu(model, "auto" if runtime == "cuda" else runtime, threads, precision)
    if runtime == "cuda":
        return _proven_on_cuda(model, on_cpu, precision)
    if runtime == "auto" and not model.graph and has_cuda():
        try:
            return _proven_on_cuda(model, on_cpu, precision)
        except UserError as error:
            notify(f"Using the CPU: {error}")
    return on_cpu
