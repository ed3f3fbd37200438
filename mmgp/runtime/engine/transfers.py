"""Copies a sample into the engine's memory, and its results out of it. In the engine, every map is transposed.

The planes of such a map lie one after the other, from `start` on, and `pitch` values apart.
"""

import numpy as np

from mmgp.arrays import Floats
from mmgp.runtime.jit import compiled_and_cached
from mmgp.runtime.simd import pointer


def _take_pixels(crop: np.ndarray, levels: np.ndarray, memory: np.ndarray, start: int, pitch: int) -> None:
    """Normalises an (H, W, 3) crop by the (3, 256) table of `levels`."""
    height, width = crop.shape[:2]
    red, green, blue = pointer(levels, 0), pointer(levels, 256), pointer(levels, 512)
    for x in range(width):
        column, out = pointer(crop, 3 * x), pointer(memory, start + x * height)
        for y in range(height):
            at = 3 * y * width
            out[y], out[pitch + y], out[2 * pitch + y] = red[column[at]], green[column[at + 1]], blue[column[at + 2]]


def take_floats(sample: Floats, memory: Floats, start: int, pitch: int) -> None:
    """Copies a (C, H, W) sample that is normalised already."""
    channels, height, width = sample.shape
    planes = memory[start : start + channels * pitch].reshape(channels, pitch)
    planes[:, : height * width].reshape(channels, width, height)[:] = sample.swapaxes(1, 2)


def _give_maps(maps: np.ndarray, memory: np.ndarray, start: int, pitch: int) -> None:
    """Fills `maps` of the shape (C, H, W)."""
    channels, height, width = maps.shape
    for channel in range(channels):
        for y in range(height):
            line = pointer(memory, start + channel * pitch + y)
            for x in range(width):
                maps[channel, y, x] = line[x * height]


take_pixels = compiled_and_cached(_take_pixels, nogil=True)
give_maps = compiled_and_cached(_give_maps, nogil=True)
