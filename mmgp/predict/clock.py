"""Checking the times that come with frames from the user's own loop."""

import math
from numbers import Real

from mmgp.errors import UserError

_LONG_GAPS = 3


class Clock:
    """Refuses times that go back, or that are too far apart to be seconds."""

    def __init__(self) -> None:
        self._last: float | None = None
        self._long_gaps = 0

    def checked(self, time: float) -> float:
        if not isinstance(time, Real) or not math.isfinite(time):
            raise UserError(f"each frame needs its time in seconds, but got {time!r}")
        if self._last is not None and time < self._last:
            raise UserError(f"time went back from {self._last} to {time}; start afresh for another video")
        gap = 0 if self._last is None else time - self._last
        self._long_gaps = self._long_gaps + 1 if gap >= 1 else 0
        if self._long_gaps >= _LONG_GAPS:
            raise UserError(f"frames are {gap:g} apart; give times in seconds, not in milliseconds or frames")
        self._last = float(time)
        return self._last
