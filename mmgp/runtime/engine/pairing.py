"""Decides whether the engine should use one thread or a pair of threads for a single person.

A second thread is slower on a busy machine, or when both threads share one physical core. That can change at any
time, so the engine keeps measuring both.
"""

_SHORTEST_ROUND, _LONGEST_ROUND = 10, 64  # the number of calls from the end of one trial to the end of the next
_TRIAL = 4  # the number of calls in a trial
_CALLS_BEFORE_THE_FIRST_TRIAL = 4  # so that a run on a few photos never spends time on the plan for two threads
_CLEARLY_SLOWER = 1.25  # a trial ends early if its calls take this many times as long
_WEIGHT_OF_NEW = 0.25  # the weight of the latest call in the running mean


class Pairing:
    """Keeps a running mean of the time of a call with one thread and with two, and chooses the faster.

    At the end of each round of calls there is a short trial, which measures the slower choice again. A machine
    is often busy for only a moment. So when the pair has just become slower, the rounds are short at first.
    """

    def __init__(self) -> None:
        self.in_pair = False  # whether the next call uses two threads
        self._seconds: dict[bool, float] = {}  # the mean time of a call, for each value of `in_pair`
        self._round = _LONGEST_ROUND
        self._calls_left = _TRIAL + _CALLS_BEFORE_THE_FIRST_TRIAL  # in this round
        self._is_warm = False  # the first call after a switch finds the CPU's caches cold, so it is not counted

    def record(self, seconds: float) -> None:
        """Takes the time of the call that has just ended, and sets `in_pair` for the next call."""
        own, other = self._seconds.get(self.in_pair), self._seconds.get(not self.in_pair)
        if self._is_warm:
            # Cap the new time, so that one long stall does not distort the mean for many calls.
            own = seconds if own is None else own + _WEIGHT_OF_NEW * (min(seconds, 2 * own) - own)
            self._seconds[self.in_pair] = own
        self._calls_left -= 1
        if self._calls_left == _TRIAL:
            switches = True
            self._seconds.pop(not self.in_pair, None)  # the trial measures it again
        else:
            allowance = _CLEARLY_SLOWER if 0 < self._calls_left < _TRIAL else 1
            switches = own is not None and other is not None and own > allowance * other
            if switches and self.in_pair and self._calls_left > _TRIAL:
                self._round = self._calls_left = _SHORTEST_ROUND
        if not self._calls_left:
            self._round = self._calls_left = min(2 * self._round, _LONGEST_ROUND)
        self.in_pair ^= switches
        self._is_warm = not switches
