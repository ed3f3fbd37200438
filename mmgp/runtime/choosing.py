"""Finds the fastest way to run an ONNX graph on this machine that gives the same results as the plain way.

A way is a runtime with a precision. The choice is kept in the cache, so that later runs give the same results.
"""

import hashlib
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from mmgp import __version__
from mmgp.arrays import Floats
from mmgp.codecs.normalising import normalised
from mmgp.errors import UserError, notify
from mmgp.files.cache import cache_folder, is_cached, writing_to_cache
from mmgp.files.paths import sha256_of_text
from mmgp.models.cards import Card, DetectorCard, PoseCard
from mmgp.runtime.agreement import all_agree
from mmgp.runtime.sessions import Run, has_cuda_provider, on_onnxruntime, on_onnxruntime_gpu, on_openvino
from mmgp.threads import Workers, is_sharing_cores, usable_cores

PLAIN_WAY = "onnxruntime"
PROVING_SAMPLES = 32  # different ones, on which another way has to agree with the plain one
_LEAST_SPEED_UP = 1.15
_SHORTEST_SECONDS = 0.001  # a quicker graph is not worth a trial
_TIMED_CALLS = 8  # the engine tries a second thread only after its first few calls


class OnCores:
    """Runs a batch one sample at a time, which stays in the CPU's cache, with a core for each sample.

    Only a single sample is divided among the cores, since that gains much less.

    Args:
        open_session: Takes the threads of each call, and the number of calls that run at once.
    """

    def __init__(self, open_session: Callable[[int, int], Run], threads: int) -> None:
        self._open_session, self._threads = open_session, threads
        self._on_all_cores = open_session(threads, 1)
        self._pool = Workers(threads) if threads > 1 else None

    @cached_property
    def _on_one_core(self) -> Run:
        return self._open_session(1, self._threads)

    def __call__(self, batch: Floats) -> Floats:
        samples = list(batch[:, None])
        if self._pool and is_sharing_cores():
            outputs = list(map(self._on_one_core, samples))
        elif self._pool and len(samples) > 1:
            outputs = self._pool.map_all_but_a_lone_one(self._on_one_core, self._on_all_cores, samples)
        else:
            outputs = list(map(self._on_all_cores, samples))
        return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)


def _taking_pixels(run: Run, card: Any) -> Run:
    """Lets a session take pictures as bytes, as the engine does. Each is then normalised on its own core."""
    return lambda batch: run(normalised(list(batch), card.mean, card.std) if batch.dtype == np.uint8 else batch)


def _on_onnxruntime(graph: bytes, card: Card, threads: int) -> Run:
    return OnCores(lambda each, _: _taking_pixels(on_onnxruntime(graph, each), card), threads)


def _on_openvino(graph: bytes, card: Card, threads: int, in_float32: bool) -> Run:
    return OnCores(lambda each, callers: _taking_pixels(on_openvino(graph, each, in_float32, callers), card), threads)


def _on_engine(graph: bytes, card: Card, threads: int, integers: bool) -> Run:
    """The engine is prepared for the card's input size. A detector may also get others, which go to ONNX Runtime."""
    from mmgp.runtime.engine.graph_engine import on_engine

    if not isinstance(card, PoseCard | DetectorCard):
        raise UserError("the engine runs only pose models and detectors")
    engine, plain = on_engine(graph, card, threads, integers), cache(partial(_on_onnxruntime, graph, card, threads))
    return lambda batch: (engine if engine.fits(batch) else plain())(batch)


WAYS: dict[str, Callable[[bytes, Card, int], Run]] = {
    PLAIN_WAY: _on_onnxruntime,
    "openvino": partial(_on_openvino, in_float32=True),
    "openvino in 16 bits": partial(_on_openvino, in_float32=False),
    "engine": partial(_on_engine, integers=False),
    "engine in 16 bits": partial(_on_engine, integers=True),
    "onnxruntime on the GPU": lambda graph, card, _: _taking_pixels(on_onnxruntime_gpu(graph), card),
}


def _cpu_features() -> list[str]:
    from llvmlite.binding import get_host_cpu_features

    with suppress(RuntimeError):  # LLVM does not know every CPU
        return sorted(name for name, is_there in get_host_cpu_features().items() if is_there)
    return []


def other_ways(card: Card) -> list[str]:
    """The ways that this machine has beside the plain one.

    Only heatmaps, SimCC bins and boxes may have fewer bits, since `agrees` is made for those.
    """
    may_round = isinstance(card, DetectorCard) or (isinstance(card, PoseCard) and not card.is_mediapipe)
    has_openvino = find_spec("openvino") is not None
    is_there = {
        "openvino": has_openvino,
        "openvino in 16 bits": has_openvino and may_round and bool({"avx512bf16", "amx-bf16"} & {*_cpu_features()}),
        "engine in 16 bits": may_round,
        "onnxruntime on the GPU": has_cuda_provider(),
    }
    return [way for way, there in is_there.items() if there]


class _Choice(BaseModel):
    """What the cache keeps for one graph on one kind of machine."""

    ways: list[str]  # those that are clearly faster than the plain one and have not disagreed, fastest first
    agreed: set[int] = set()  # the checksums of the samples on which the first of them has agreed


def _least_seconds(runs: dict[str, Run], sample: Floats) -> dict[str, float]:
    """The runs take turns, and the best time counts, so that other programs disturb the comparison little."""
    seconds = dict.fromkeys(runs, np.inf)
    for _ in range(_TIMED_CALLS):
        for way, run in runs.items():
            start = time.perf_counter()
            run(sample)
            seconds[way] = min(seconds[way], time.perf_counter() - start)
    return seconds


class FastestWay:
    """Times the ways on its first sample. The plain way then runs beside the fastest until that has proved itself.

    A result of the other way is never returned unless it has agreed, or the way is proved.
    """

    def __init__(self, graph: bytes, card: Card, threads: int) -> None:
        self._graph, self._card, self._threads = graph, card, threads
        self._lock = threading.Lock()
        self._runs: dict[str, Run] = {}
        self._candidates = other_ways(card)
        self._choice: _Choice | None = self._kept_choice() if self._candidates else _Choice(ways=[])
        with suppress(UserError):  # the first call then goes on to the next way
            self._run_of(self.way)
        if not self._runs:
            self._run_of(PLAIN_WAY)

    @cached_property
    def _path(self) -> Path:
        import onnxruntime

        versions = __version__, onnxruntime.__version__, find_spec("openvino") and version("openvino")
        key = repr((hashlib.sha256(self._graph).hexdigest(), self._candidates, versions, _cpu_features()))
        return cache_folder("models") / f"{sha256_of_text(key)[:32]}.way"

    def _kept_choice(self) -> _Choice | None:
        with suppress(OSError, ValidationError):
            choice = _Choice.model_validate_json(self._path.read_bytes() if is_cached(self._path) else b"")
            return choice if {*choice.ways} <= {*self._candidates} else None
        return None

    def _keep(self, choice: _Choice) -> None:
        self._choice = choice
        with suppress(UserError, OSError), writing_to_cache(self._path) as partial_file:  # the cache may be read-only
            partial_file.write_text(choice.model_dump_json())

    @property
    def way(self) -> str:
        return self._choice.ways[0] if self._choice and self._choice.ways else PLAIN_WAY

    def _run_of(self, way: str) -> Run:
        if way not in self._runs:
            self._runs[way] = WAYS[way](self._graph, self._card, self._threads)
        return self._runs[way]

    def _seconds_of(self, ways: list[str], threads: int, sample: Floats) -> dict[str, float]:
        runs = {PLAIN_WAY: WAYS[PLAIN_WAY](self._graph, self._card, threads)}
        for way in ways:
            with suppress(UserError):  # a runtime may lack an operator
                (run := WAYS[way](self._graph, self._card, threads))(sample)
                runs[way] = run
        return _least_seconds(runs, sample)

    def _faster_ways(self, sample: Floats) -> list[str]:
        """The choice must not depend on `threads`. So ways are ranked on one thread, and then tried on all cores."""
        if self._seconds_of([], 1, sample)[PLAIN_WAY] < _SHORTEST_SECONDS:
            return []
        seconds = self._seconds_of(self._candidates, 1, sample)
        ways = sorted(
            (way for way in seconds if _LEAST_SPEED_UP * seconds[way] < seconds[PLAIN_WAY]), key=seconds.__getitem__
        )
        if not ways or usable_cores() <= 2:  # every way can divide a sample between two cores
            return ways
        seconds = self._seconds_of(ways, usable_cores(), sample)
        return [way for way in ways if seconds.get(way, np.inf) < _LEAST_SPEED_UP * seconds[PLAIN_WAY]]

    def _on_trial(self, batch: Floats) -> Floats:
        if self._choice is None:
            self._keep(_Choice(ways=self._faster_ways(batch[:1])))
        expected = self._run_of(PLAIN_WAY)(batch)
        while (choice := self._choice) and choice.ways:
            with suppress(UserError):
                found = self._run_of(self.way)(batch)
                if all_agree(found, expected, self._card, self._graph):
                    checksums = {zlib.crc32(sample.tobytes()) for sample in batch}
                    self._keep(_Choice(ways=choice.ways, agreed=choice.agreed | checksums))
                    return found
            if choice.agreed:
                notify(f"This model no longer runs with {self.way}, whose results differ from those in float32.")
            self._keep(_Choice(ways=choice.ways[1:]))
        return expected

    def _is_settled(self) -> bool:
        choice = self._choice
        return bool(choice and (not choice.ways or len(choice.agreed) >= PROVING_SAMPLES) and self.way in self._runs)

    def __call__(self, batch: Floats) -> Floats:
        if not self._is_settled():
            with self._lock:
                if not self._is_settled():
                    return self._on_trial(batch)
        return self._runs[self.way](batch)
