"""`mmgp benchmark pose` and `gesture`: the network alone, from a normalised batch to its output."""

import time
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from mmgp.benchmark.contenders import Contender
from mmgp.benchmark.rows import timing_row
from mmgp.benchmark.ways import WAYS
from mmgp.runtime.graphs.graph import Graph
from mmgp.runtime.runtimes import Run, on_onnxruntime

_MATRIX_SIDE = 768
_TURN_S = 0.1  # a turn has as many calls as fit in this, so that each runs with warm caches


def _turn(run: Run, batch: np.ndarray) -> list[float]:
    seconds: list[float] = []
    while sum(seconds) < _TURN_S:
        start = time.perf_counter()
        run(batch)
        seconds.append(time.perf_counter() - start)
    return seconds[1:] or seconds


def matrix_rate(threads: int) -> float:
    """MACs a second in a large float32 product, on the faster of PyTorch and ONNX Runtime."""
    matrix, graph = np.random.default_rng(0).standard_normal((_MATRIX_SIDE, _MATRIX_SIDE), np.float32), Graph()
    product_graph = graph.model({"a": [_MATRIX_SIDE], "b": [_MATRIX_SIDE]}, graph.node("MatMul", "a", matrix))
    torch.set_num_threads(threads)
    runs = (
        on_onnxruntime(product_graph.SerializeToString(), threads),
        lambda a: torch.from_numpy(a) @ torch.from_numpy(matrix),
    )
    return _MATRIX_SIDE**3 / min(min(_turn(run, matrix)) for run in runs for _ in range(3))


def available_runtimes() -> list[str]:
    openvino, cuda = ["openvino"] * bool(find_spec("openvino")), ["cuda", "pytorch-cuda"] * torch.cuda.is_available()
    return ["engine", "onnxruntime", *openvino, "pytorch", *cuda]


def _compare(
    contenders: Sequence[Contender], runtimes: Sequence[str], threads: int, batch: int, rounds: int
) -> list[dict[str, Any]]:
    entries: list[tuple[Contender, str, Run, np.ndarray, list[float]]] = []
    for contender in contenders:
        inputs = np.random.default_rng(0).standard_normal((batch, *contender.shape), np.float32)
        for runtime in runtimes:
            if ways := WAYS[runtime](contender, threads, batch):
                for run in ways:
                    run(inputs)  # the first call compiles and allocates
                best = min(ways, key=lambda run: min(_turn(run, inputs))) if len(ways) > 1 else ways[0]
                entries.append((contender, runtime, best, inputs, []))
    for _ in tqdm(range(rounds), f"{threads} threads, batch {batch}", disable=None, leave=False):
        for _, _, run, inputs, seconds in entries:
            seconds += _turn(run, inputs)
    rate, macs = matrix_rate(threads), {contender.name: contender.macs() for contender in contenders}
    yardstick = min((np.median(entry[4]) for entry in entries if entry[0] is contenders[-1]), default=None)
    return [
        timing_row(contender.name, runtime, threads, batch, seconds)
        | {
            "ratio": yardstick and round(float(np.median(seconds) / yardstick), 3),
            "share_of_matmul": None
            if "cuda" in runtime
            else round(float(batch * macs[contender.name] / np.median(seconds) / rate), 3),
            "matmul_gmacs": round(rate / 1e9, 1),
        }
        for contender, runtime, _, _, seconds in entries
    ]


def compare(
    contenders: Sequence[Contender],
    runtimes: Sequence[str],
    threads: Sequence[int],
    batches: Sequence[int],
    rounds: int,
) -> list[dict[str, Any]]:
    """`ratio` is the time over that of the last contender on its best runtime."""
    return [
        row
        for count, batch in product(threads, batches)
        for row in _compare(contenders, runtimes, count, batch, rounds)
    ]
