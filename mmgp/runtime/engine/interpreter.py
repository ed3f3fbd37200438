"""The one compiled entry point: it runs a table of kernel calls, without the GIL."""

from pathlib import Path

import numpy as np

from mmgp.runtime.engine.abi import Call, Settings, inlined
from mmgp.runtime.engine.convolutions import depthwise, halving_depthwise, patches
from mmgp.runtime.engine.gates import activate, gate_rectified_lines, gate_three_ways, scale, sigmoid_of_sum
from mmgp.runtime.engine.pointwise import pointwise
from mmgp.runtime.engine.reductions import over_channels, over_lines, over_rectified_lines, pool_all, pool_windows
from mmgp.runtime.engine.resampling import add_bilinear, add_upsampled
from mmgp.runtime.jit import compiled_and_cached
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


def _run(calls: np.ndarray, tables: np.ndarray, weights: np.ndarray, memory: np.ndarray) -> None:
    """Each row of `calls` is as Program.call wrote it: the kernel, four offsets, three sizes, and the Settings."""
    for i in range(len(calls)):
        row = pointer(calls, i * calls.shape[1])
        source, target, extra = pointer(tables, row[2]), pointer(tables, row[3]), pointer(tables, row[4])
        settings = Settings(row[8], row[9], row[10], row[11], row[12], row[13], row[14], row[15], row[16], row[17])
        call = Call(
            pointer(memory, 0), pointer(weights, row[1]), source, target, extra, row[5], row[6], row[7], settings
        )
        _dispatch(row[0], call)


run = compiled_and_cached(_run, Path(__file__).parent.glob("*.py"), nogil=True)
