"""Places the buffers of a schedule in memory, so that memory is reused while it is still in its core's cache."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmgp.arrays import Floats
from mmgp.errors import UserError
from mmgp.runtime.engine.interpreter import address_of
from mmgp.runtime.engine.program import BUFFER, Planes, Program, plane_pitch
from mmgp.runtime.engine.schedule import Turn
from mmgp.runtime.simd import LANES

OVERREAD = 16 * LANES
_HUGE_PAGE = 2 << 20


def aligned_zeros(size: int) -> Floats:
    """Returns zeros that start at a huge page.

    NumPy asks Linux for huge pages from 4 MB on, and they save a few percent.
    """
    block = np.zeros(size + _HUGE_PAGE, np.float32)
    return block[-block.ctypes.data % _HUGE_PAGE // block.itemsize :][:size]


class Plan(NamedTuple):
    """What the interpreter runs. Memory starts with each thread's scratch space."""

    calls: NDArray[np.int64]
    tables: NDArray[np.int32]
    weights: Floats
    scratch_size: int
    memory_size: int
    input_at: int
    outputs_at: list[int]


class _Life(NamedTuple):
    """The turns of the schedule in which a buffer is in use."""

    owner: int  # the thread that uses it first
    born: int
    others_progress: int  # the least that the other thread has done by then
    ends: list[int]  # for each thread, the progress at which it has used the buffer for the last time

    def is_over_before(self, later: "_Life") -> bool:
        return self.ends[self.owner] <= later.born and self.ends[1 - self.owner] <= later.others_progress


def _lives(turns: Sequence[Turn], source: Planes, results: Sequence[Planes]) -> dict[int, _Life]:
    lives = {buffer: _Life(0, 0, 0, [0, 0]) for buffer in source.buffers()}
    awaited = [0, 0]
    for index, (step, thread, after) in enumerate(turns):
        awaited[thread] = max(awaited[thread], after)
        for buffer in sorted(step.reads | step.writes):
            lives.setdefault(buffer, _Life(thread, index, awaited[thread], [0, 0])).ends[thread] = index + 1
    for buffer in set().union(*(result.buffers() for result in results)):
        lives[buffer].ends[:] = len(turns), len(turns)
    return lives


def _place(sizes: Sequence[int], lives: dict[int, _Life], start: int) -> tuple[NDArray[np.int64], int]:
    """Each thread has a region, in which each of its buffers takes the lowest gap that fits."""
    bases, end = np.zeros(len(sizes), np.int64), start
    for thread in 0, 1:
        live: list[tuple[int, int]] = []  # base and buffer
        region = end
        for buffer, life in lives.items():
            if life.owner != thread:
                continue
            live, at = [(base, other) for base, other in live if not lives[other].is_over_before(life)], region
            for base, other in sorted(live):
                if at + sizes[buffer] <= base:
                    break
                at = base + sizes[other]
            bases[buffer], end = at, max(end, at + sizes[buffer])
            live.append((at, buffer))
    return bases, end


def planned(program: Program, turns: Sequence[Turn], source: Planes, results: Sequence[Planes]) -> Plan:
    scratch_size = plane_pitch(program.scratch)
    bases, end = _place(program.sizes, _lives(turns, source, results), 2 * scratch_size)
    if end >= 2**31:  # the tables hold 32-bit offsets
        raise UserError("the network's feature maps are too large for the engine")
    tables, starts = bytearray(), dict[bytes, int]()

    def placed(addresses: NDArray[np.int64]) -> NDArray[np.int32]:
        return (bases[addresses // BUFFER] + addresses % BUFFER).astype(np.int32)

    def table_at(addresses: NDArray[np.int64]) -> int:
        """Returns the offset of a table.

        Most tables repeat, since buffers reuse their places, so each is stored once.
        """
        if (table := placed(addresses).tobytes()) not in starts:
            starts[table] = len(tables) // 4
            tables.extend(table)
        return starts[table]

    calls = [
        [
            address_of(step.kernel, step.shape[2], step.settings),
            step.weights_at,
            *map(table_at, step.tables),
            *step.shape,
            *step.settings,
            thread,
            after,
        ]
        for step, thread, after in turns
    ]
    input_at, *outputs_at = (int(placed(planes.addresses)[0]) for planes in (source, *results))
    weights = aligned_zeros(program.weight_size + OVERREAD)
    np.concatenate(program.weights, out=weights[: program.weight_size])
    return Plan(
        np.array(calls, np.int64),
        np.frombuffer(tables, np.int32),
        weights,
        scratch_size,
        end + OVERREAD,
        input_at,
        outputs_at,
    )
