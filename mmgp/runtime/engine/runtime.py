"""Runs a recorded network on batches. Each sample gets one thread, or two if the batch has only one sample."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mmgp.arrays import Floats, Pixels
from mmgp.codecs.normalising import normalised_levels
from mmgp.models.cards import PoseCard
from mmgp.models.weights import Weights
from mmgp.runtime.engine import schedule
from mmgp.runtime.engine.backend import EngineBackend
from mmgp.runtime.engine.integers import HAS_FAST_INTEGERS
from mmgp.runtime.engine.interpreter import EITHER_THREAD, new_progress, run
from mmgp.runtime.engine.pairing import Pairing
from mmgp.runtime.engine.plan import Plan, aligned_zeros, planned
from mmgp.runtime.engine.program import Planes, Program
from mmgp.runtime.engine.transfers import give_maps, take_floats, take_pixels
from mmgp.runtime.pose_network import PoseNetwork
from mmgp.threads import Workers, is_sharing_cores

_LONGER_THAN_LOADING_S = 3
_PATIENCE = 0.15  # the share of the network's cycles for which a thread waits for the other
_this_thread = threading.local()


class Recording(NamedTuple):
    """A network's steps, and its ends. The planes of each end lie one after the other."""

    program: Program
    source: Planes
    results: Sequence[Planes]


@contextmanager
def _saying_if_it_compiles() -> Iterator[None]:
    notice = "Compiling the engine for this CPU. This happens once, and takes up to half a minute."
    timer = threading.Timer(_LONGER_THAN_LOADING_S, print, [notice], {"file": sys.stderr})
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


class Engine:
    """Takes normalised (B, 3, H, W) floats, or (B, H, W, 3) bytes. Several threads may call it at once.

    Args:
        levels: The normalised value of each level of a byte, for each of the three colours.
    """

    def __init__(self, recording: Recording, levels: Floats, threads: int) -> None:
        self.recording, self._levels = recording, levels
        self._pool = Workers(threads) if threads > 1 else None
        program, source, results = recording
        with _saying_if_it_compiles():
            self.plan = planned(program, schedule.on_one_thread(program), source, results)
        self._patience = int(_PATIENCE * sum(map(schedule.cycles, program.steps)))
        self._pairing = Pairing()
        self._pair_lock = threading.Lock()

    def fits(self, batch: Floats | Pixels) -> bool:
        channels, height, width = self.recording.source.tensor_shape[1:]
        return batch.shape[1:] == ((height, width, channels) if batch.dtype == np.uint8 else (channels, height, width))

    def finished(self, results: list[Floats]) -> Floats:
        """Returns the output for a sample, from its results. All are batches of one."""
        return results[0]

    @staticmethod
    def memory(plan: Plan) -> Floats:
        """Returns the calling thread's block of working memory, which all networks share."""
        if len(getattr(_this_thread, "memory", ())) < plan.memory_size:
            _this_thread.memory = aligned_zeros(plan.memory_size)
        return _this_thread.memory

    @cached_property
    def pair_plan(self) -> Plan:
        program, source, results = self.recording
        return planned(program, schedule.on_two_threads(program), source, results)

    def run_plan(self, plan: Plan, sample: np.ndarray, *results: Floats) -> None:
        memory, pitch = self.memory(plan), self.recording.source.pitch
        if sample.dtype == np.uint8:
            take_pixels(np.ascontiguousarray(sample), self._levels, memory, plan.input_at, pitch)
        else:
            take_floats(sample, memory, plan.input_at, pitch)
        work = partial(run, plan.calls, plan.tables, plan.weights, memory, plan.scratch_size, new_progress())
        helper = self._pool.submit(work, 1, self._patience) if plan is not self.plan and self._pool else None
        is_done = False
        try:
            is_done = work(0, self._patience)
        finally:  # the helper must be out of this memory before anything else happens to it
            if helper and not is_done and not helper.cancel():
                helper.result()
        if not is_done:
            work(EITHER_THREAD, 0)  # what the pair has left, because one of them was held up
        for result, start, maps in zip(results, plan.outputs_at, self.recording.results, strict=True):
            give_maps(result, memory, start, maps.pitch)

    def _output(self, plan: Plan, sample: np.ndarray) -> Floats:
        results = [np.empty(planes.tensor_shape, np.float32) for planes in self.recording.results]
        self.run_plan(plan, sample, *(result[0] for result in results))
        return self.finished(results)

    def _run_alone(self, sample: np.ndarray) -> Floats:
        """Runs a sample that has the cores to itself, on one thread or on two."""
        if not self._pair_lock.acquire(blocking=False):
            return self._output(self.plan, sample)
        try:
            plan = self.pair_plan if self._pairing.in_pair else self.plan
            start = time.perf_counter()
            output = self._output(plan, sample)
            self._pairing.record(time.perf_counter() - start)
            return output
        finally:
            self._pair_lock.release()

    def __call__(self, batch: np.ndarray) -> Floats:
        if not self.fits(batch):
            raise ValueError(f"expected samples of {self.recording.source.tensor_shape[1:]}, but got {batch.shape}")
        on_one_thread = partial(self._output, self.plan)
        if not self._pool or is_sharing_cores():
            outputs = list(map(on_one_thread, batch))
        else:
            outputs = self._pool.map_all_but_a_lone_one(on_one_thread, self._run_alone, batch)
        return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)


class PoseEngine(Engine):
    """ACW-HRNet or Lite-HRNet: crops become (B, K, H/4, W/4) heatmaps.

    With `integers`, the large 1x1 convolutions use 16-bit products, if this CPU is faster at those.
    """

    def __init__(self, card: PoseCard, weights: Weights, threads: int = 1, integers: bool = False) -> None:
        assert card.architecture is not None
        program = EngineBackend(integers and HAS_FAST_INTEGERS)
        image = program.allocate(3, *card.input_size)
        heatmaps = PoseNetwork(program, card.architecture, weights).heatmaps(image, len(card.keypoints))
        super().__init__(Recording(program, image, [heatmaps]), normalised_levels(card.mean, card.std), threads)
