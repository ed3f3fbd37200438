"""How the training kernels are compiled. Each takes float32 (B, H, W, C) arrays and runs samples in parallel."""

from typing import Any

import numba
import torch

kernel: Any = numba.njit(cache=True, parallel={"prange": True, "numpy": False, "setitem": False}, error_model="numpy")


def follow_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if torch.get_num_threads() != threads:  # Numba's first call resets the OpenMP pool that they share
        torch.set_num_threads(threads)
