"""The one compiled entry point: it runs a table of kernel calls, without the GIL."""

import inspect
import zlib
from pathlib import Path
from typing import Any

import numba
import numpy as np

from mmgp.runtime import simd
from mmgp.runtime.engine.abi import Call, inlined
from mmgp.runtime.engine.convolutions import depthwise, halving_depthwise, patches
from mmgp.runtime.engine.gates import activate, gate_rectified_lines, gate_three_ways, scale, sigmoid_of_sum
from mmgp.runtime.engine.products import pointwise
from mmgp.runtime.engine.reductions import over_channels, over_lines, over_rectified_lines, pool_all, pool_windows
from mmgp.runtime.engine.resampling import add_bilinear, add_upsampled
from mmgp.runtime.simd import pointer

KERNELS = (
    pointwise, depthwise, halving_depthwise, patches, activate, scale, gate_three_ways, gate_rectified_lines,
    over_channels, over_lines, over_rectified_lines, pool_all, pool_windows, add_upsampled, add_bilinear,
    sigmoid_of_sum,
)  # fmt: skip


@inlined
def _dispatch(code: int, call: Call) -> None:
    """In the order of KERNELS. Numba cannot cache a call through a table of functions."""
    if code == 0:
        pointwise(call)
    elif code == 1:
        depthwise(call)
    elif code == 2:
        halving_depthwise(call)
    elif code == 3:
        patches(call)
    elif code == 4:
        activate(call)
    elif code == 5:
        scale(call)
    elif code == 6:
        gate_three_ways(call)
    elif code == 7:
        gate_rectified_lines(call)
    elif code == 8:
        over_channels(call)
    elif code == 9:
        over_lines(call)
    elif code == 10:
        over_rectified_lines(call)
    elif code == 11:
        pool_all(call)
    elif code == 12:
        pool_windows(call)
    elif code == 13:
        add_upsampled(call)
    elif code == 14:
        add_bilinear(call)
    else:
        sigmoid_of_sum(call)


def _compiled(sources: int) -> Any:
    @numba.njit(cache=True, nogil=True, error_model="numpy")
    def run(calls: np.ndarray, tables: np.ndarray, weights: np.ndarray, memory: np.ndarray) -> int:
        for i in range(len(calls)):
            row = pointer(calls, i * calls.shape[1])
            maps = pointer(tables, row[2]), pointer(tables, row[3]), pointer(tables, row[4])
            _dispatch(
                row[0],
                Call(pointer(memory, 0), pointer(weights, row[1]), *maps, row[5], row[6], row[7], row[8], row[9]),
            )
        return sources

    return run


def _fingerprint() -> int:
    """Numba's cache sees changes only to this file, and to the values that `run` closes over."""
    sources: list[Any] = [simd, Call, *(kernel.py_func for kernel in KERNELS)]
    files = sorted({Path(inspect.getfile(source)) for source in sources})
    return zlib.crc32(b"".join(file.read_bytes() for file in files))


run = _compiled(_fingerprint())
