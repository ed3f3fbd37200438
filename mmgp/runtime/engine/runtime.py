"""Running a plan on batches, one person a thread."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mmgp.arrays import Floats
from mmgp.models.cards import PoseCard
from mmgp.models.weights import Weights
from mmgp.runtime.engine.backend import EngineBackend
from mmgp.runtime.engine.interpreter import run
from mmgp.runtime.engine.program import plane_pitch
from mmgp.runtime.pose_network import PoseNetwork

_CACHE_LINE = 64
_LONGER_THAN_LOADING_S = 4


class PoseEngine:
    """Normalised (B, 3, H, W) crops become (B, K, H/4, W/4) heatmaps. Several threads may call it at once."""

    def __init__(self, card: PoseCard, weights: Weights, threads: int = 1) -> None:
        assert card.architecture is not None
        width, height = card.input_size
        self.input_shape, self.output_shape = (3, height, width), (len(card.keypoints), height // 4, width // 4)
        backend = EngineBackend()
        image = backend.allocate(*self.input_shape)
        self.plan = backend.finish(
            image, PoseNetwork(backend, card.architecture, weights).heatmaps(image, len(card.keypoints))
        )
        self._own = threading.local()
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None
        self._compile()

    def _compile(self) -> None:
        notice = "Compiling the engine for this CPU. This happens once, and takes about half a minute."
        timer = threading.Timer(_LONGER_THAN_LOADING_S, print, [notice], {"file": sys.stderr})
        timer.start()
        try:
            run(self.plan.calls[:0], self.plan.tables, self.plan.weights, self.memory())
        finally:
            timer.cancel()

    def memory(self) -> Floats:
        """The calling thread's own block of working memory, which starts on a cache line."""
        if not hasattr(self._own, "memory"):
            block = np.zeros(self.plan.memory_size + _CACHE_LINE, np.float32)
            self._own.memory = block[-block.ctypes.data % _CACHE_LINE // block.itemsize :]
        return self._own.memory

    def _view(self, start: int, shape: tuple[int, int, int]) -> Floats:
        channels, size = shape[0], shape[1] * shape[2]
        planes = self.memory()[start : start + channels * plane_pitch(size)].reshape(channels, -1)
        return planes[:, :size].reshape(shape)

    def _one(self, crop: Floats, heatmaps: Floats) -> None:
        plan = self.plan
        self._view(plan.input_at, self.input_shape)[:] = crop
        run(plan.calls, plan.tables, plan.weights, self.memory())
        heatmaps[:] = self._view(plan.output_at, self.output_shape)

    def __call__(self, crops: Floats) -> Floats:
        if crops.shape[1:] != self.input_shape:
            raise ValueError(f"expected a batch of {self.input_shape}, but got {crops.shape}")
        heatmaps = np.empty((len(crops), *self.output_shape), np.float32)
        list((self._pool.map if self._pool and len(crops) > 1 else map)(self._one, crops, heatmaps))
        return heatmaps
