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


class Call(NamedTuple):
    memory: Pointer
    weights: Pointer
    source: Pointer  # a table
    target: Pointer  # a table
    extra: Pointer  # further tables, one after the other
    channels: int  # of the source
    height: int
    width: int
    option: int
    flag: int
