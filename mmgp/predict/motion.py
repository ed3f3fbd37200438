"""Whether something moves in a stream of frames."""

from collections import deque

import cv2
import numpy as np

from mmgp.arrays import Pixels

_THUMBNAIL, _CHANGED_GREY = (48, 48), 16
ONSET_TICKS, _ONSET_MOVES = 5, 3  # a cut or a flicker is one move, not three


class MotionGate:
    """`share` is the part of the picture that must change between two frames to count as a move."""

    def __init__(self, share: float) -> None:
        self.share = share
        self._thumbnail: np.ndarray | None = None
        self._moves: deque[int] = deque(maxlen=_ONSET_MOVES)

    def moving_since(self, frame: Pixels, tick: int) -> int | None:
        """The tick of the first of the last few moves, if this frame is a move that closely follows them."""
        grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        thumbnail = cv2.resize(grey, _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.int16)
        change = thumbnail - (thumbnail if self._thumbnail is None else self._thumbnail)
        self._thumbnail = thumbnail
        if (np.abs(change - np.median(change)) > _CHANGED_GREY).mean() < self.share:  # the median is exposure
            return None
        self._moves.append(tick)
        is_sustained = len(self._moves) == _ONSET_MOVES and tick - self._moves[0] < ONSET_TICKS
        return self._moves[0] if is_sustained else None
