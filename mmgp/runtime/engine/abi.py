"""What every kernel of the engine is given, and may rely on.

A feature map is a table with the offset in `memory` of each channel's plane. A plane's rows lie
back to back. Kernels move whole vectors only, which is fast on every CPU: they read past the
end of a row and mask those lanes, and they write past it, in an order that lets the next row
overwrite the excess. So a plane is followed by one spare vector, and a kernel that goes by rows
works in place only on rows of whole vectors. `memory` starts with scratch space.
"""

from typing import Any, NamedTuple

import numba

Pointer = Any

kernel: Any = numba.njit(_nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
inlined: Any = numba.njit(
    _nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True
)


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
    weights: Pointer
    source: Pointer  # a table
    target: Pointer  # a table
    extra: Pointer  # further tables, one after the other
    channels: int  # of the source
    height: int
    width: int
    settings: Settings
