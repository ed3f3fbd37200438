"""Whether a second thread pays just now. It does not on a busy machine, or on two halves of one core."""

_ROUND = 64  # calls, of which the last few try the way that seemed slower
_TRIAL = 4
_CALLS_BEFORE_THE_FIRST_TRIAL = 4  # so that a few photos never pay for planning
_CLEARLY_SLOWER = 1.25
_WEIGHT_OF_NEW = 0.25


class Pairing:
    """Keeps a running mean of a call's time alone and in a pair, and chooses the faster."""

    def __init__(self) -> None:
        self.in_pair = False  # for the next call
        self._seconds: dict[bool, float] = {}
        self._calls = _ROUND - _TRIAL - _CALLS_BEFORE_THE_FIRST_TRIAL
        self._is_warm = False  # the first call after a change finds the caches cold, so it does not count

    def record(self, seconds: float) -> None:
        """Take the time of a call, and choose the way of the next."""
        own, other = self._seconds.get(self.in_pair), self._seconds.get(not self.in_pair)
        if self._is_warm:
            # One long stall must not decide for a long time.
            own = seconds if own is None else own + _WEIGHT_OF_NEW * (min(seconds, 2 * own) - own)
            self._seconds[self.in_pair] = own
        self._calls = (self._calls + 1) % _ROUND
        if self._calls == _ROUND - _TRIAL:
            changes = True
            self._seconds.pop(not self.in_pair, None)  # it is out of date
        else:
            allowance = _CLEARLY_SLOWER if self._calls > _ROUND - _TRIAL else 1
            changes = own is not None and other is not None and own > allowance * other
        self.in_pair ^= changes
        self._is_warm = not changes
