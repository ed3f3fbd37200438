"""Recording kernel calls on buffers that have no place in memory yet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmgp.arrays import Floats
from mmgp.runtime.engine.abi import Settings
from mmgp.runtime.simd import LANES

BUFFER = 1 << 40  # until it is placed, a plane's address is its buffer's number times this, plus an offset


@dataclass(frozen=True)
class Planes:
    """A feature map. Splitting, joining and shuffling it only rearranges `addresses`."""

    addresses: NDArray[np.int64]
    height: int
    width: int

    def __len__(self) -> int:
        return len(self.addresses)

    def __getitem__(self, channels: Any) -> "Planes":
        return replace(self, addresses=self.addresses[channels])

    @cached_property
    def pitch(self) -> int:
        return plane_pitch(self.height * self.width)

    @cached_property
    def tensor_shape(self) -> tuple[int, int, int, int]:
        """The shape that the map has outside the engine, where it is not transposed."""
        return 1, len(self), self.width, self.height

    def buffers(self) -> set[int]:
        return set((self.addresses // BUFFER).tolist())

    def band(self, top: int, height: int) -> "Planes":
        return Planes(self.addresses + top * self.width, height, self.width)

    def rows_of(self, channel: int) -> "Planes":
        """One plane, with each row as a channel."""
        return Planes(self.addresses[channel] + np.arange(self.height) * self.width, 1, self.width)


def plane_pitch(size: int) -> int:
    """Returns the distance between two planes in memory.

    It includes a spare vector, and is an odd number of vectors, so that planes do not compete for the same cache lines.
    """
    return ((-(-size // LANES) + 1) | 1) * LANES


class Step(NamedTuple):
    """One call of a kernel."""

    kernel: Any
    weights_at: int
    weight_size: int
    tables: tuple[NDArray[np.int64], ...]  # the source, the target and the extra one
    shape: tuple[int, int, int]  # channels, height and width
    settings: Settings
    reads: set[int]  # buffers
    writes: set[int]


class Program:
    def __init__(self) -> None:
        self.sizes: list[int] = []  # of each buffer
        self.steps: list[Step] = []
        self.weights: list[Floats] = [np.zeros(0, np.float32)]  # never empty, so that it can be joined
        self.weight_size = 0
        self.scratch = 0

    def allocate(self, channels: int, height: int, width: int) -> Planes:
        pitch = plane_pitch(height * width)
        self.sizes.append(channels * pitch)
        return Planes((len(self.sizes) - 1) * BUFFER + np.arange(channels) * pitch, height, width)

    def need_scratch(self, size: int) -> None:
        self.scratch = max(self.scratch, size)

    def call(
        self,
        kernel: Any,
        source: Planes,
        targets: Sequence[Planes],
        extra: Sequence[Planes] = (),
        *,
        weights: Floats | None = None,
        like: Planes | None = None,
        **settings: int,
    ) -> None:
        """The kernel writes only `targets`. It gets the size of `like`, or else of `source`, and Settings."""
        size = like or source
        tables = tuple(
            np.concatenate([planes.addresses for planes in maps]) for maps in ([source], targets, extra or targets)
        )
        reads = source.buffers().union(*(planes.buffers() for planes in extra))
        writes = set().union(*(planes.buffers() for planes in targets))
        shape = len(source), size.height, size.width
        own_size = 0 if weights is None else weights.size
        self.steps.append(Step(kernel, self.weight_size, own_size, tables, shape, Settings(**settings), reads, writes))
        if weights is not None:
            self.weights.append(np.asarray(weights, np.float32, order="C").ravel())
            self.weight_size += own_size
