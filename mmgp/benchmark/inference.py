"""Times the networks for `mmgp benchmark pose` and `gesture`.

For pose, it also times them with cropping and decoding.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from itertools import product
from statistics import median
from typing import Any

import cv2
import numpy as np
import torch
from tqdm import tqdm

from mmgp.benchmark.contenders import Contender
from mmgp.benchmark.rows import timing_row
from mmgp.benchmark.runtimes import RUNTIMES
from mmgp.predict.pose.topdown import TopDownModel
from mmgp.runtime.graphs.graph import Graph
from mmgp.runtime.loading import Network
from mmgp.runtime.sessions import Run, on_onnxruntime

_MATRIX_SIDE = 768
_TURN_S = 0.1  # a turn has as many calls as fit in this, so that each runs with warm caches


def _turn(call: Callable[[], Any]) -> list[float]:
    seconds: list[float] = []
    while sum(seconds) < _TURN_S:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return seconds[1:] or seconds


def matrix_rate(threads: int) -> float:
    """Returns the MACs per second of a large float32 matrix product, on the faster of PyTorch and ONNX Runtime."""
    matrix, graph = np.random.default_rng(0).standard_normal((_MATRIX_SIDE, _MATRIX_SIDE), np.float32), Graph()
    product_graph = graph.model({"a": [_MATRIX_SIDE], "b": [_MATRIX_SIDE]}, graph.node("MatMul", "a", matrix))
    torch.set_num_threads(threads)
    runs = (
        on_onnxruntime(product_graph.SerializeToString(), threads),
        lambda a: torch.from_numpy(a) @ torch.from_numpy(matrix),
    )
    return _MATRIX_SIDE**3 / min(min(_turn(partial(run, matrix))) for run in runs for _ in range(3))


def available_runtimes() -> list[str]:
    openvino = ["openvino"] if find_spec("openvino") else []
    cuda = ["cuda", "pytorch-cuda"] if torch.cuda.is_available() else []
    return ["engine", "onnxruntime", *openvino, "pytorch", *cuda]


@dataclass
class _Entry:
    """A contender on one runtime at one precision, with its times so far."""

    contender: Contender
    runtime: str
    precision: str
    network: Callable[[], Any]
    whole_call: Callable[[], Any] | None
    network_seconds: list[float] = field(default_factory=list)
    whole_seconds: list[float] = field(default_factory=list)

    def take_turn(self) -> None:
        self.network_seconds += _turn(self.network)
        if self.whole_call:
            self.whole_seconds += _turn(self.whole_call)


def _least_for_a_peer(run: Run, size: tuple[int, int], frame: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Crops, normalises and finds the peaks, with none of our own checks and refinements."""
    zoom = size[1] / (boxes[0, 3] - boxes[0, 1])
    crops = [cv2.warpAffine(frame, zoom * np.array([[1, 0, -left], [0, 1, -top]]), size) for left, top in boxes[:, :2]]
    outputs = run(cv2.dnn.blobFromImages(crops, 1 / 58, mean=(124, 116, 104)))
    return outputs.reshape(*outputs.shape[:2], -1).argmax(2)


def _whole_call(contender: Contender, run: Run, people: int) -> Callable[[], Any] | None:
    """From a frame and its boxes to keypoints."""
    if contender.pose_card is None:
        return None
    frame = np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8)
    boxes = np.array([(left, 60, left + 200, 420, 1) for left in np.linspace(100, 340, people)], np.float32)
    if contender.model is None:
        return partial(_least_for_a_peer, run, contender.pose_card.input_size, frame, boxes)
    return partial(TopDownModel(Network(contender.pose_card, run), flip=False).estimate, frame, boxes)


def _entries(contender: Contender, runtimes: Sequence[str], threads: int, batch: int) -> Iterator[_Entry]:
    inputs = np.random.default_rng(0).standard_normal((batch, *contender.shape), np.float32)
    for runtime in (name for name in runtimes if name in (contender.runtimes or runtimes)):
        for precision, variants in RUNTIMES[runtime](contender, threads, batch).items():
            for run in variants:
                run(inputs)  # the first call compiles and allocates
            best = min(variants, key=lambda run: min(_turn(partial(run, inputs)))) if len(variants) > 1 else variants[0]
            whole_call = _whole_call(contender, best, batch)
            if whole_call:
                whole_call()  # reading a crop's bytes is compiled too
            yield _Entry(contender, runtime, precision, partial(best, inputs), whole_call)


def _over_fastest(seconds: list[float], baselines: list[list[float]]) -> float | None:
    return round(median(seconds) / min(map(median, baselines)), 3) if baselines else None


def _compare(
    contenders: Sequence[Contender], runtimes: Sequence[str], threads: int, batch: int, rounds: int
) -> Iterator[dict[str, Any]]:
    cv2.setNumThreads(threads)
    entries = [entry for contender in contenders for entry in _entries(contender, runtimes, threads, batch)]
    for _ in tqdm(range(rounds), f"{threads} threads, batch {batch}", disable=None, leave=False):
        for entry in entries:
            entry.take_turn()
    rate, macs = matrix_rate(threads), {contender.name: contender.macs() for contender in contenders}
    baselines = [entry for entry in entries if entry.contender.is_baseline]
    for entry in entries:
        name, seconds = entry.contender.name, entry.network_seconds
        row = {"model": name, "runtime": entry.runtime, "precision": entry.precision}
        row |= timing_row(name, entry.runtime, threads, batch, seconds)
        numbers: dict[str, Any] = {"ratio": _over_fastest(seconds, [other.network_seconds for other in baselines])}
        if entry.whole_call:
            numbers["whole_ms"] = round(1000 * median(entry.whole_seconds), 2)
            numbers["whole_ratio"] = _over_fastest(entry.whole_seconds, [other.whole_seconds for other in baselines])
        share = round(batch * macs[name] / median(seconds) / rate, 3)
        numbers["share_of_matmul"] = None if "cuda" in entry.runtime else share
        yield row | numbers | {"matmul_gmacs": round(rate / 1e9, 1)}


def compare(
    contenders: Sequence[Contender],
    runtimes: Sequence[str],
    threads: Sequence[int],
    batches: Sequence[int],
    rounds: int,
) -> list[dict[str, Any]]:
    """Returns one row for each measurement.

    A ratio is a time divided by the baseline's fastest time, on any runtime and at any precision.
    """
    return [
        row
        for count, batch in product(threads, batches)
        for row in _compare(contenders, runtimes, count, batch, rounds)
    ]
