"""How the training kernels are compiled. Each takes float32 (B, H, W, C) arrays and runs samples in parallel."""

from collections.abc import Callable
from typing import Any

import numba
import torch

from mmgp.runtime.jit import compiled_and_cached


def kernel(function: Callable[..., None]) -> Any:
    return compiled_and_cached(function, parallel={"prange": True, "numpy": False, "setitem": False})


def follow_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if torch.get_num_threads() != threads:  # Numba's first call resets the OpenMP pool that they share
        torch.set_num_threads(threads)
