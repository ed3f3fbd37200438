"""Compiles functions with Numba, and caches the result until their source changes."""

import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

_SIMD_SOURCE = Path(__file__).with_name("simd.py")


@cache
def _name_ending(*sources: Path) -> str:
    """Makes the name of a cache depend on these files. Numba itself watches only the function's own file."""
    return f"_{zlib.crc32(b''.join(path.read_bytes() for path in sorted(sources))):08x}"


def compiled_and_cached(function: Callable[..., Any], sources: Iterable[Path] = (), **options: Any) -> Any:
    """Returns a function for Python to call. It is compiled at its first call."""
    function.__qualname__ += _name_ending(_SIMD_SOURCE, *sources)
    compiled = numba.njit(error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # there is no folder to write to, so each process compiles
        compiled.enable_caching()
    return compiled


def cached_c_function(function: Callable[..., Any], signature: Any, sources: Iterable[Path], **options: Any) -> Any:
    """Compiles a function at once, for machine code to call at its `address`."""
    function.__qualname__ += _name_ending(_SIMD_SOURCE, *sources)
    with suppress(RuntimeError):  # as above
        return numba.cfunc(signature, cache=True, **options)(function)
    return numba.cfunc(signature, **options)(function)
