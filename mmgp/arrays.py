"""The two kinds of array that pass between the packages, and a quick median for small ones."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Pixels = NDArray[np.uint8]  # RGB: (height, width, 3), or (frames, height, width, 3)


def median(values: NDArray) -> NDArray:
    """Along the first axis. For a few values, NumPy's own takes several times as long."""
    in_order = np.sort(values, axis=0)
    return (in_order[(len(values) - 1) // 2] + in_order[len(values) // 2]) / 2
