"""The compiled entry points: they run a table of kernel calls, without the GIL."""

from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from mmgp.runtime.engine.abi import OPTIONS, Call, Pointer, Settings, inlined
from mmgp.runtime.jit import cached_c_function, compiled_and_cached
from mmgp.runtime.simd import FEATURES, call_llvm, pointer, primitive

EITHER_THREAD = -1
# Denormal numbers are very slow on some CPUs. Weight decay leaves them in weights, and old data in unused lanes.
_DENORMALS_AS_ZERO = 0x9FC0
_KERNEL_FILES = ["abi", "convolutions", "dense", "gates", "integers", "pointwise", "reductions", "resampling", "tiles"]
_FLOATS = types.CPointer(types.float32)
_ENTRY_SIGNATURE = types.void(_FLOATS, _FLOATS, _FLOATS, types.CPointer(types.int32), types.CPointer(types.int64))

# Each copy of `_entry` has values of its own for these. A size of 0 stands for any size.
_KERNEL: Any = None
_WIDTH = _KERNEL_SIZE = 0


def _entry(memory: Pointer, scratch: Pointer, weights: Pointer, tables: Pointer, row: Pointer) -> None:
    """Calls a kernel with one row of the table of calls."""
    source, target, extra = pointer(tables, row[2]), pointer(tables, row[3]), pointer(tables, row[4])
    width, kernel_size = _WIDTH if _WIDTH else row[7], _KERNEL_SIZE if _KERNEL_SIZE else row[12]
    settings = Settings(
        row[8], row[9], row[10], row[11], kernel_size, row[13], row[14], row[15], row[16], row[17], row[18]
    )
    _KERNEL(Call(memory, scratch, pointer(weights, row[1]), source, target, extra, row[5], row[6], width, settings))


@cache
def _compiled_entry(kernel: Any, width: int, kernel_size: int) -> Any:
    # Numba takes global variables as constants. It could not cache a closure over another compiled function.
    entry = FunctionType(_entry.__code__, globals() | {"_KERNEL": kernel, "_WIDTH": width, "_KERNEL_SIZE": kernel_size})
    entry.__qualname__ = f"{kernel.__name__}_{width}_{kernel_size}"
    sources = tuple(Path(__file__).with_name(f"{name}.py") for name in _KERNEL_FILES)
    return cached_c_function(entry, _ENTRY_SIGNATURE, sources, **OPTIONS)


def address_of(kernel: Any, width: int, settings: Settings) -> int:
    """Returns where a kernel's machine code is. Only the kernels that a network needs are ever compiled."""
    is_common = width in getattr(kernel, "common_widths", ())
    kernel_size = settings.kernel_size if settings.kernel_size <= 9 else 0
    return _compiled_entry(kernel, width if is_common else 0, kernel_size).address


@primitive(types.none)
def _call_entry(builder: Any, address: Any, *arguments: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.inttoptr(address, signature.as_pointer()), arguments)


@primitive(types.int64)
def _progress_of(builder: Any, counter: Any) -> Any:
    """Reads a thread's counter. Everything that the thread wrote before it raised the counter is then visible."""
    return builder.load_atomic(counter, "acquire", 8)


@primitive(types.none)
def _announce(builder: Any, counter: Any, turns: Any) -> None:
    builder.store_atomic(turns, counter, "release", 8)


@primitive(types.int64)
def _set_float_mode(builder: Any, mode: Any) -> Any:
    """Sets the thread's MXCSR register, and returns its earlier value. Only x86 CPUs have one."""
    if "+sse2" not in FEATURES:
        return mode
    register = cgutils.alloca_once(builder, ir.IntType(32))
    call_llvm(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), register)
    earlier = builder.load(register)
    builder.store(builder.trunc(mode, earlier.type), register)
    call_llvm(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), register)
    return builder.zext(earlier, mode.type)


@inlined
def _reaches(counter: Pointer, turns: int, patience: int) -> bool:
    """Waits for a thread's progress, but looks only `patience` more times."""
    looks = 0
    while looks <= patience and _progress_of(counter) < turns:
        looks += 1
    return looks <= patience


def _run(
    calls: np.ndarray, tables: np.ndarray, weights: np.ndarray, memory: np.ndarray, scratch_size: int,
    progress: np.ndarray, thread: int, patience: int,
) -> bool:  # fmt: skip
    """Does those of the thread's turns that are still open; with EITHER_THREAD, all that are.

    Each row of `calls` has the kernel's address, four offsets, three sizes, the Settings, and the turn's `thread` and
    `after`. A thread whose patience ends returns early. Thread 0 returns True if both threads have done all turns.
    """
    scratch = pointer(memory, max(thread, 0) * scratch_size)
    callers_mode, helpers_turns, is_done = _set_float_mode(_DENORMALS_AS_ZERO), 0, True
    for turn in range(len(calls)):
        row = pointer(calls, turn * calls.shape[1])
        owner, after = row[19], row[20]
        helpers_turns = turn + 1 if owner else helpers_turns
        own, others = pointer(progress, owner * progress.shape[1]), pointer(progress, (1 - owner) * progress.shape[1])
        if (thread != owner and thread != EITHER_THREAD) or turn < own[0]:
            continue
        if after and not _reaches(others, after, patience):
            is_done = False
            break
        _call_entry(row[0], memory, scratch, weights, tables, row)
        _announce(own, turn + 1)
    _set_float_mode(callers_mode)
    return is_done and thread == 0 and _reaches(pointer(progress, progress.shape[1]), helpers_turns, patience)


def new_progress() -> np.ndarray:
    """For each thread, the turns that it is past. The counters are far apart, so that they share no cache line."""
    return np.zeros((2, 32), np.int64)


run = compiled_and_cached(_run, nogil=True)
