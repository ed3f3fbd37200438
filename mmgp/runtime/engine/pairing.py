"""Whether a second thread pays just now. It does not on a busy machine, or on two halves of one core."""

_TRY_THE_OTHER_EVERY = 24  # calls
_FIRST_TRY = 4  # so that a few photos never pay for planning
_WEIGHT_OF_NEW = 0.25


class Pairing:
    """Keeps a running mean of the time alone and in a pair, and chooses the faster."""

    def __init__(self) -> None:
        self.seconds: dict[bool, float] = {}
        self.calls = 0

    def wants_pair(self) -> bool:
        if len(self.seconds) < 2:
            return self.calls >= _FIRST_TRY
        is_trial = self.calls % _TRY_THE_OTHER_EVERY == 0
        return (self.seconds[True] < self.seconds[False]) != is_trial

    def record(self, in_pair: bool, seconds: float) -> None:
        self.calls += 1
        if self.seconds:  # one long stall must not decide for a long time
            seconds = min(seconds, 2 * min(self.seconds.values()))
        mean = self.seconds.get(in_pair, seconds)
        self.seconds[in_pair] = mean + _WEIGHT_OF_NEW * (seconds - mean)
