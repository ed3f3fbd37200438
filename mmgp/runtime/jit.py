"""Compiling with Numba, and keeping the result for as long as its sources do not change."""

import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

_SIMD_SOURCE = Path(__file__).with_name("simd.py")


def compiled_and_cached(function: Callable[..., Any], sources: Iterable[Path] = (), **options: Any) -> Any:
    """Numba sees changes only to the function's own file, so the name of its cache covers simd.py and `sources`."""
    fingerprint = zlib.crc32(b"".join(path.read_bytes() for path in (_SIMD_SOURCE, *sorted(sources))))
    function.__qualname__ += f"_{fingerprint:08x}"
    compiled = numba.njit(error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # there is no folder to write to, so each process compiles
        compiled.enable_caching()
    return compiled
