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

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
kernel: Any = numba.njit(**_OPTIONS)
inlined: Any = numba.njit(forceinline=True, **_OPTIONS)
# Compiled anew at each place that calls it, so that constant arguments give loops of a constant length.
template: Any = numba.njit(inline="always", **_OPTIONS)


class Settings(NamedTuple):
    """What only some kernels need. Each is an integer with one meaning."""

    outputs: int = 0  # channels that a 1x1 convolution writes
    relu: int = 0  # 1: apply ReLU to the result
    adds: int = 0  # 1: add the map in `extra` to the result
    activation: int = 0  # an index into gates.ACTIVATIONS
    kernel_size: int = 0
    gate_shrink: int = 0  # how many times smaller the gate in `extra` is than the source; 0 without a gate
    has_row_above: int = 0  # 1: the source is a band, and the row above it is not padding
    window: int = 0  # the side of a pooling window
    logit_channels: int = 0  # how many channels make up ASPool's logits; 0 for plain averaging
    source_weight: int = 0  # what the source is multiplied by in a sum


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


def for_common_widths(body: Callable[[Call, int], None]) -> Any:
    """A kernel from `body(call, width)`. Rows are a few vectors long, so a loop over one costs more than its work."""
    with_width = template(body)

    def specialised(call: Call) -> None:
        if call.width == 64:
            with_width(call, 64)
        elif call.width == 32:
            with_width(call, 32)
        elif call.width == 16:
            with_width(call, 16)
        else:
            with_width(call, call.width)

    specialised.__name__ = specialised.__qualname__ = body.__name__
    return kernel(specialised)
