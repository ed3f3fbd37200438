"""What every kernel of the engine is given, and may rely on.

A feature map is a table with the offset in `memory` of each channel's plane. A plane's rows lie
back to back. Kernels move whole vectors only, which is fast on every CPU: they read past the
ends of a row and mask those lanes, and they write past its end, in an order that lets the next row
overwrite the excess. So a plane is followed by one spare vector, and a kernel that goes by rows
works in place only on rows of whole vectors.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba

from mmgp.runtime.simd import LANES

Pointer = Any

OPTIONS = {"_nrt": False, "error_model": "numpy"}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
called: Any = numba.njit(**OPTIONS, **_NO_WRAPPERS)
inlined: Any = numba.njit(forceinline=True, **OPTIONS, **_NO_WRAPPERS)
kernel = inlined  # into the entry that the interpreter calls
# Compiled anew at each place that calls it, which is slow. Constants then decide which values stay in registers.
template: Any = numba.njit(inline="always", **OPTIONS, **_NO_WRAPPERS)


class Settings(NamedTuple):
    """What only some kernels need. Each is an integer with one meaning."""

    outputs: int = 0  # channels that a 1x1 convolution writes
    relu: int = 0  # 1: apply ReLU to the result
    adds: int = 0  # 1: add the map in `extra` to the result
    activation: int = 0  # an index into gates.ACTIVATIONS
    kernel_size: int = 0
    gate_shrink: int = 0  # how many times smaller the gate in `extra` is than the source; 0 without a gate
    has_row_above: int = 0  # 1: the source is a band, and the row above it is not padding
    window: int = 0  # the side of the window of a pooling or of a dense convolution
    logit_channels: int = 0  # how many channels make up ASPool's logits; 0 for plain averaging
    source_weight: int = 0  # what the source is multiplied by in a sum; with 0, it is not read
    stride: int = 0


class Call(NamedTuple):
    memory: Pointer
    scratch: Pointer  # the thread's own; nothing in it outlasts the call
    weights: Pointer
    source: Pointer  # a table
    target: Pointer  # a table
    extra: Pointer  # further tables, one after the other
    channels: int  # of the source
    height: int
    width: int
    settings: Settings


@inlined
def vectors(size: int) -> int:
    return (size + LANES - 1) // LANES


def for_common_widths(body: Callable[[Call], None]) -> Any:
    """Makes a kernel that is compiled for each common width.

    A row is a few vectors long, so a loop of unknown length over it would cost more than its work.
    """
    compiled = kernel(body)
    compiled.common_widths = (8, 16, 32, 64)
    return compiled
