"""Noticing where a video cuts to another scene, after which nothing can be followed from the frame before."""

import cv2
import numpy as np

from mmgp.arrays import Pixels, median

_SIDE = 16  # of a thumbnail, in pixels
_LEAST_CHANGE = 25  # levels, in more than half of the thumbnail. A hand close to the camera covers less.
_MOST_CORRELATION = 0.7  # a change of exposure keeps the pattern, so it stays above this
_SUDDENNESS = 3  # times the change in the frame before. A camera that turns changes every frame.


class CutFinder:
    """The state of one video."""

    def __init__(self) -> None:
        self._before: np.ndarray | None = None
        self._change = 0.0

    def is_cut(self, image: Pixels) -> bool:
        """Takes the next frame, and says whether it shows another scene than the last one did."""
        sampled = cv2.resize(image, (4 * _SIDE, 4 * _SIDE))  # averaging all the pixels of a large frame is slow
        small = cv2.resize(sampled, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        before, self._before = self._before, small
        if before is None:
            return False
        changes = cv2.absdiff(small, before).reshape(-1, 3).max(1).astype(np.float32)
        change_before, self._change = self._change, float(median(changes))
        if self._change <= max(_LEAST_CHANGE, _SUDDENNESS * change_before):
            return False
        return cv2.matchTemplate(small, before, cv2.TM_CCOEFF_NORMED).item() < _MOST_CORRELATION
