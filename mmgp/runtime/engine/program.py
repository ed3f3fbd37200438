"""Recording kernel calls, and placing their buffers so that memory is reused while it is still in the cache."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmgp.arrays import Floats
from mmgp.runtime.engine.abi import Settings
from mmgp.runtime.engine.interpreter import KERNELS
from mmgp.runtime.simd import LANES

_BUFFER = 1 << 40  # until it is placed, a plane's address is its buffer's number times this, plus an offset
_OVERREAD = 8 * LANES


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

    def band(self, top: int, height: int) -> "Planes":
        return Planes(self.addresses + top * self.width, height, self.width)

    def rows_of(self, channel: int) -> "Planes":
        """One plane, with each row as a channel."""
        return Planes(self.addresses[channel] + np.arange(self.height) * self.width, 1, self.width)


def plane_pitch(size: int) -> int:
    """With a spare vector, and an odd number of them, so that planes do not compete for the same cache lines."""
    return ((-(-size // LANES) + 1) | 1) * LANES


class Plan(NamedTuple):
    calls: NDArray[np.int64]
    tables: NDArray[np.int64]
    weights: Floats
    memory_size: int
    input_at: int
    output_at: int


class Program:
    def __init__(self) -> None:
        self.sizes: list[int] = []
        self.lifetimes: dict[int, list[int]] = {}
        self.calls: list[list[int]] = []
        self.tables: list[NDArray[np.int64]] = []
        self.weights: list[Floats] = []
        self.table_size = self.weight_size = self.scratch = 0

    def allocate(self, channels: int, height: int, width: int) -> Planes:
        pitch = plane_pitch(height * width)
        self.sizes.append(channels * pitch)
        return Planes((len(self.sizes) - 1) * _BUFFER + np.arange(channels) * pitch, height, width)

    def _table(self, maps: Sequence[Planes]) -> int:
        start = self.table_size
        for planes in maps:
            self.tables.append(planes.addresses)
            self.table_size += len(planes)
            for buffer in set((planes.addresses // _BUFFER).tolist()):
                self.lifetimes.setdefault(buffer, [len(self.calls)] * 2)[1] = len(self.calls)
        return start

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
        """The kernel gets the size of `like`, or else of `source`. `settings` are fields of Settings."""
        size = like or source
        tables = [self._table(maps) for maps in ([source], targets, extra)]
        self.calls.append(
            [
                KERNELS.index(kernel),
                self.weight_size,
                *tables,
                len(source),
                size.height,
                size.width,
                *Settings(**settings),
            ]
        )
        if weights is not None:
            self.weights.append(weights.ravel())
            self.weight_size += weights.size

    def need_scratch(self, height: int, width: int, kernel_size: int = 0) -> None:
        """A bound on what any kernel uses for a plane of this size."""
        self.scratch = max(self.scratch, 6 * (height + kernel_size + 4) * (width + kernel_size + 2 * LANES))

    def _place(self) -> tuple[NDArray[np.int64], int]:
        """Each buffer, when it is first used, takes the lowest gap that fits."""
        bases, end = np.zeros(len(self.sizes), np.int64), 0
        live: list[tuple[int, int, int]] = []
        for buffer, (born, last) in sorted(self.lifetimes.items(), key=lambda item: item[1][0]):
            live, at = [entry for entry in live if entry[2] >= born], plane_pitch(self.scratch)
            for start, stop, _ in sorted(live):
                if at + self.sizes[buffer] <= start:
                    break
                at = stop
            bases[buffer], end = at, max(end, at + self.sizes[buffer])
            live.append((at, at + self.sizes[buffer], last))
        return bases, end

    def finish(self, source: Planes, result: Planes) -> Plan:
        bases, end = self._place()
        addresses = np.concatenate([*self.tables, source.addresses[:1], result.addresses[:1]])
        tables = bases[addresses // _BUFFER] + addresses % _BUFFER
        weights = np.concatenate([*self.weights, np.zeros(_OVERREAD)], dtype=np.float32)
        weights[np.abs(weights) < 1e-30] = 0  # weight decay leaves denormal numbers, which are slow
        return Plan(np.array(self.calls, np.int64), tables, weights, end + _OVERREAD, int(tables[-2]), int(tables[-1]))
