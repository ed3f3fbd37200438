"""Sharing one person's steps between two threads, ahead of time.

The branches are independent between their gates, and so are the stem's bands. Nothing here knows that: a step
waits only for those that last wrote its buffers, or that still read what it will overwrite. If a thread has
nothing else to do, it takes half of the other's step.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mmgp.runtime.engine.dividing import halves
from mmgp.runtime.engine.program import Program, Step
from mmgp.runtime.simd import LANES

# In cycles, as measured on AMD's Zen CPUs. They only steer the schedule, so rough ones do on any CPU.
_CALL = 200
_HELPERS_WAKING = 150_000
_SIGNAL = 600
_LEAST_GAIN_OF_HALVES = 2000
_NEARLY_AS_SOON = 5000
_VECTOR_FROM_THE_OTHER_CORE = 3
_VECTOR = {
    "activate": 6, "add": 3, "add_bilinear": 14, "add_upsampled": 3, "depthwise_3x3": 8, "gate_rectified_lines": 2.5,
    "gate_three_ways": 3.5, "halving_depthwise": 12, "max_pool": 30, "over_channels": 2.5, "over_lines": 4,
    "over_rectified_lines": 3.5, "patches": 30, "pool_all": 4, "pool_windows": 6, "scale": 1.7, "sigmoid_of_sum": 4,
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
        self.progress: dict[int, list[int]] = {}  # for each step, how far each thread must be for it to be done
        self.latest = [0, 0]  # each thread's progress after its latest turn
        self.turns: list[Turn] = []
        self.cached_by: dict[int, set[int]] = {}  # the threads that have each buffer's present content

    def start(self, index: int, thread: int) -> float:
        """Returns the earliest time at which a step could start, after its inputs have been fetched."""
        step, start = self.steps[index], self.free_at[thread]
        for need in self.needs[index]:
            start = max(start, self.ends[need] + _SIGNAL * bool(self.progress[need][1 - thread]))
        far = sum(
            self.sizes[buffer]
            for buffer in step.reads | step.writes
            if thread not in self.cached_by.get(buffer, (thread,))
        )
        touched = sum(map(len, step.tables)) * step.shape[1] * step.shape[2]
        return start + min(far, touched) / LANES * _VECTOR_FROM_THE_OTHER_CORE

    def _place(self, index: int, parts: dict[int, Step], end: float) -> None:
        """`parts` has the whole step for one thread, or a half for each."""
        step, progress = self.steps[index], [0, 0]
        # New buffers reuse the memory of thread 0, which may have needed that until its latest turn.
        least_after = [0, self.latest[0] if len(parts) == 2 else 0]
        for thread, part in parts.items():
            after = max([least_after[thread], *(self.progress[need][1 - thread] for need in self.needs[index])])
            self.turns.append(Turn(part, thread, after))
            progress[thread] = self.latest[thread] = len(self.turns)
            self.free_at[thread] = end
        self.ends[index], self.progress[index] = end, progress
        for buffer in step.reads & self.cached_by.keys():
            self.cached_by[buffer].update(parts)
        self.cached_by.update({buffer: {*parts} for buffer in step.writes})

    def place_one_of(self, ready: list[int], cycles_to_the_end: list[float]) -> int:
        """Of the steps that can start soonest, it takes the one with the longest chain of work after it."""
        starts = {(index, thread): self.start(index, thread) for index in ready for thread in (0, 1)}
        latest_start = min(starts.values()) + _NEARLY_AS_SOON
        soonest = (choice for choice, start in starts.items() if start <= latest_start)
        index, thread = min(soonest, key=lambda choice: (-cycles_to_the_end[choice[0]], starts[choice]))
        step = self.steps[index]
        end = starts[index, thread] + cycles(step)
        end_in_halves = max(starts[index, 0], starts[index, 1]) + cycles(step) / 2 + _SIGNAL
        other_is_idle = all(starts[other, 1 - thread] >= end_in_halves for other in ready if other != index)
        if other_is_idle and end_in_halves + _LEAST_GAIN_OF_HALVES < end and (parts := halves(step)):
            self._place(index, dict(enumerate(parts)), end_in_halves)
        else:
            self._place(index, {thread: step}, end)
        return index


def on_two_threads(program: Program) -> list[Turn]:
    """Builds the schedule by list scheduling. The turns are also valid if one thread does them all in order."""
    cores = _Simulation(program)
    missing = [len(needs) for needs in cores.needs]
    followers = defaultdict(list)
    for index, needs in enumerate(cores.needs):
        for need in needs:
            followers[need].append(index)
    cycles_to_the_end = list(map(cycles, program.steps))
    for index in reversed(range(len(program.steps))):
        cycles_to_the_end[index] += max((cycles_to_the_end[one] for one in followers[index]), default=0)
    ready = [index for index, count in enumerate(missing) if not count]
    while ready:
        ready.remove(index := cores.place_one_of(ready, cycles_to_the_end))
        for follower in followers[index]:
            missing[follower] -= 1
            if not missing[follower]:
                ready.append(follower)
    return cores.turns
