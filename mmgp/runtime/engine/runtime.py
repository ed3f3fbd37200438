"""Runs the network on batches. Each person gets one thread, or two if the batch has only one person."""

import sys
import threading
import time
from functools import cached_property, partial

import numpy as np

from mmgp.arrays import Floats, Pixels
from mmgp.codecs.normalising import normalised_levels
from mmgp.models.cards import PoseCard
from mmgp.models.weights import Weights
from mmgp.runtime.engine import schedule
from mmgp.runtime.engine.backend import EngineBackend
from mmgp.runtime.engine.integers import HAS_FAST_INTEGERS
from mmgp.runtime.engine.interpreter import EITHER_THREAD, new_progress, run, take_pixels
from mmgp.runtime.engine.pairing import Pairing
from mmgp.runtime.engine.plan import OVERREAD, Plan, planned
from mmgp.runtime.engine.program import plane_pitch
from mmgp.runtime.pose_network import PoseNetwork
from mmgp.threads import Workers, is_sharing_cores

_HUGE_PAGE = 2 << 20
_LONGER_THAN_LOADING_S = 4
_PATIENCE = 0.15  # the share of the network's cycles for which a thread waits for the other


def _block(size: int) -> Floats:
    """Returns zeros that start at a huge page.

    NumPy asks Linux for huge pages from 4 MB on, and they save a few percent.
    """
    block = np.zeros(size + _HUGE_PAGE, np.float32)
    return block[-block.ctypes.data % _HUGE_PAGE // block.itemsize :][:size]


def _planes(memory: Floats, start: int, shape: tuple[int, int, int]) -> Floats:
    """Returns a view of the memory with one row for each channel, including its spare vectors."""
    return memory[start : start + shape[0] * plane_pitch(shape[1] * shape[2])].reshape(shape[0], -1)


def _maps(planes: Floats, shape: tuple[int, int, int]) -> Floats:
    """Returns a view of the planes as (channels, height, width), which undoes the engine's transposition."""
    channels, height, width = shape
    return planes[:, : height * width].reshape(channels, width, height).swapaxes(1, 2)


class PoseEngine:
    """Crops become (B, K, H/4, W/4) heatmaps. Several threads may call it at once.

    The crops are normalised (B, 3, H, W) floats, or (B, H, W, 3) bytes in the card's order of colours.
    With `integers`, the large 1x1 convolutions use 16-bit products, if this CPU is faster at those.
    """

    def __init__(self, card: PoseCard, weights: Weights, threads: int = 1, integers: bool = False) -> None:
        assert card.architecture is not None
        width, height = card.input_size
        self.input_shape, self.output_shape = (3, height, width), (len(card.keypoints), height // 4, width // 4)
        self._levels = normalised_levels(card.mean, card.std)
        self._program = program = EngineBackend(integers and HAS_FAST_INTEGERS)
        image = program.allocate(3, width, height)
        self._ends = image, PoseNetwork(program, card.architecture, weights).heatmaps(image, len(card.keypoints))
        self.weights = _block(program.weight_size + OVERREAD)
        np.concatenate(program.weights, out=self.weights[: program.weight_size])
        program.weights.clear()
        self.plan = planned(program, schedule.on_one_thread(program), *self._ends)
        self._patience = int(_PATIENCE * sum(map(schedule.cycles, program.steps)))
        self._own = threading.local()
        self._pool = Workers(threads) if threads > 1 else None
        self._pairing = Pairing()
        self._pair_lock = threading.Lock()
        self._compile()

    def _compile(self) -> None:
        notice = "Compiling the engine for this CPU. This happens once, and takes up to a minute."
        timer = threading.Timer(_LONGER_THAN_LOADING_S, print, [notice], {"file": sys.stderr})
        timer.start()
        try:
            run(self.plan.calls[:0], self.plan.tables, self.weights, self.weights, 0, new_progress(), 0, 0)
        finally:
            timer.cancel()

    @cached_property
    def pair_plan(self) -> Plan:
        return planned(self._program, schedule.on_two_threads(self._program), *self._ends)

    def memory(self, plan: Plan) -> Floats:
        """The calling thread's own block of working memory."""
        if len(getattr(self._own, "memory", ())) < plan.memory_size:
            self._own.memory = _block(plan.memory_size)
        return self._own.memory

    def run_plan(self, plan: Plan, crop: Floats | Pixels, heatmaps: Floats) -> None:
        memory = self.memory(plan)
        image = _planes(memory, plan.input_at, self.input_shape)
        if crop.dtype == np.uint8:
            take_pixels(np.ascontiguousarray(crop), self._levels, image)
        else:
            _maps(image, self.input_shape)[:] = crop
        work = partial(run, plan.calls, plan.tables, self.weights, memory, plan.scratch_size, new_progress())
        if plan is not self.plan and self._pool:
            helper = self._pool.submit(work, 1, self._patience)
            try:
                work(0, self._patience)
            finally:  # the helper must be out of this memory before anything else happens to it
                if not helper.cancel():
                    helper.result()
        work(EITHER_THREAD, 0)  # after a pair, only what they left when one of them was held up
        heatmaps[:] = _maps(_planes(memory, plan.output_at, self.output_shape), self.output_shape)

    def _run_the_faster_way(self, crop: Floats | Pixels, heatmaps: Floats) -> None:
        plan = self.pair_plan if self._pairing.in_pair else self.plan
        start = time.perf_counter()
        self.run_plan(plan, crop, heatmaps)
        self._pairing.record(time.perf_counter() - start)

    def __call__(self, crops: Floats | Pixels) -> Floats:
        expected = (*self.input_shape[1:], 3) if crops.dtype == np.uint8 else self.input_shape
        if crops.shape[1:] != expected:
            raise ValueError(f"expected a batch of {expected}, but got {crops.shape}")
        heatmaps = np.empty((len(crops), *self.output_shape), np.float32)
        pool = None if is_sharing_cores() else self._pool
        if pool and len(crops) == 1 and self._pair_lock.acquire(blocking=False):
            try:
                self._run_the_faster_way(crops[0], heatmaps[0])
            finally:
                self._pair_lock.release()
        else:
            spread = pool.map if pool and len(crops) > 1 else map
            list(spread(partial(self.run_plan, self.plan), crops, heatmaps))
        return heatmaps
