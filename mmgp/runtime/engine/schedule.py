"""Sharing one person's steps between two threads, ahead of time.

The branches are independent between their gates, and so are the stem's bands. Nothing here knows that: a step
waits only for those that last wrote its buffers, or that still read what it will overwrite.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mmgp.runtime.engine.program import Program, Step
from mmgp.runtime.simd import LANES

# In cycles, as measured on a Zen 5. They only steer the schedule, so rough ones do on any CPU.
_CALL = 200
_HELPERS_WAKING = 300_000
_SIGNAL = 600
_VECTOR_FROM_THE_OTHER_CORE = 3
_VECTOR = {
    "activate": 10, "add": 3, "add_bilinear": 14, "add_upsampled": 3, "depthwise_3x3": 8, "gate_rectified_lines": 2.5,
    "gate_three_ways": 3.5, "halving_depthwise": 12, "max_pool": 30, "over_channels": 2.5, "over_lines": 4,
    "over_rectified_lines": 3.5, "patches": 30, "pool_all": 4, "pool_windows": 6, "scale": 1.7, "sigmoid_of_sum": 5,
    "spread": 12, "to_pairs": 5,
}  # fmt: skip


class Turn(NamedTuple):
    """A step's place in a schedule. It waits until the other thread has done its part of the first `after` turns."""

    step: Step
    thread: int = 0
    after: int = 0


def cycles(step: Step) -> float:
    channels, height, width = step.shape
    name, settings = step.kernel.__name__, step.settings
    if name == "pointwise":
        each = 0.55 * settings.outputs + 2
    elif name == "integer_pointwise":
        each = 0.29 * settings.outputs + 3 + 2 * settings.outputs / channels
    elif name == "paired_pointwise":
        each = 0.58 * settings.outputs
    elif name == "large_depthwise":
        each = 1.3 * settings.kernel_size**2
    else:
        each = _VECTOR[name]
    return _CALL + channels * (10 + each * -(-height * width // LANES))


def _prerequisites(steps: Sequence[Step]) -> list[set[int]]:
    writer: dict[int, int] = {}
    readers: dict[int, list[int]] = defaultdict(list)  # since the last write
    needs = []
    for index, step in enumerate(steps):
        needs.append({writer[buffer] for buffer in step.reads | step.writes if buffer in writer})
        for buffer in step.writes:
            needs[-1].update(readers.pop(buffer, ()))
            writer[buffer] = index
        for buffer in step.reads - step.writes:
            readers[buffer].append(index)
    return needs


def on_one_thread(program: Program) -> list[Turn]:
    return [Turn(step) for step in program.steps]


class _Simulation:
    """Two cores, on which steps are placed one by one."""

    def __init__(self, program: Program) -> None:
        self.steps = program.steps
        self.sizes = program.sizes
        self.needs = _prerequisites(self.steps)
        self.free_at = [0.0, float(_HELPERS_WAKING)]
        self.ends: dict[int, float] = {}
        self.places: dict[int, int] = {}  # of each step in `turns`
        self.turns: list[Turn] = []
        self.cached_by: dict[int, set[int]] = {}  # the threads that have each buffer's present content

    def _thread_of(self, index: int) -> int:
        return self.turns[self.places[index]].thread

    def start(self, index: int, thread: int) -> float:
        """Returns the earliest time at which a step could start, after its inputs have been fetched."""
        step, start = self.steps[index], self.free_at[thread]
        for need in self.needs[index]:
            start = max(start, self.ends[need] + _SIGNAL * (self._thread_of(need) != thread))
        far = sum(
            self.sizes[buffer]
            for buffer in step.reads | step.writes
            if thread not in self.cached_by.get(buffer, (thread,))
        )
        touched = sum(map(len, step.tables)) * step.shape[1] * step.shape[2]
        return start + min(far, touched) / LANES * _VECTOR_FROM_THE_OTHER_CORE

    def place(self, index: int, thread: int) -> None:
        step = self.steps[index]
        self.ends[index] = self.free_at[thread] = self.start(index, thread) + cycles(step)
        after = max((self.places[need] + 1 for need in self.needs[index] if self._thread_of(need) != thread), default=0)
        self.places[index] = len(self.turns)
        self.turns.append(Turn(step, thread, after))
        for buffer in step.reads & self.cached_by.keys():
            self.cached_by[buffer].add(thread)
        self.cached_by.update({buffer: {thread} for buffer in step.writes})


def on_two_threads(program: Program) -> list[Turn]:
    """Builds the schedule by always taking the step that can start soonest.

    The turns are also valid if one thread does them all in order.
    """
    cores = _Simulation(program)
    missing = [len(needs) for needs in cores.needs]
    followers = defaultdict(list)
    for index, needs in enumerate(cores.needs):
        for need in needs:
            followers[need].append(index)
    ready = [index for index, count in enumerate(missing) if not count]
    while ready:
        _, index, thread = min((cores.start(index, thread), index, thread) for index in ready for thread in (0, 1))
        cores.place(index, thread)
        ready.remove(index)
        for follower in followers[index]:
            missing[follower] -= 1
            if not missing[follower]:
                ready.append(follower)
    return cores.turns
