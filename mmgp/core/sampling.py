"""Which frames of a clip the gesture network sees."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mmgp.core.images import Pixels

_TRIM = 0.12  # of the clip, at most, at each end


def spread_frames(available: int, wanted: int) -> NDArray[np.int64]:
    """Evenly from the first frame to the last. A short clip repeats frames; it never starts over."""
    if wanted == 1:
        return np.array([available // 2])
    return np.floor(np.linspace(0, available - 1, wanted) + 0.5).astype(np.int64)


def jittered_frames(available: int, wanted: int) -> NDArray[np.int64]:
    """For training: trim both ends a little, then take one frame from each equal part of the rest."""
    start, cut = np.random.uniform(0, _TRIM, 2)
    places = start + (1 - start - cut) * (np.arange(wanted) + np.random.uniform(size=wanted)) / wanted
    return (places * available).astype(np.int64)


def resize_frame(frame: Pixels, size: tuple[int, int]) -> Pixels:
    """The whole frame, squeezed to (width, height): a crop could cut the hand off."""
    shrinks = size[0] <= frame.shape[1] and size[1] <= frame.shape[0]
    if not shrinks and (size[0] < frame.shape[1] / 2 or size[1] < frame.shape[0] / 2):  # would alias on one axis
        frame = resize_frame(frame, (min(size[0], frame.shape[1]), min(size[1], frame.shape[0])))
    return np.asarray(cv2.resize(frame, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR), np.uint8)
