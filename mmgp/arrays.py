"""The two kinds of array that pass between the packages."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Pixels = NDArray[np.uint8]  # RGB: (height, width, 3), or (frames, height, width, 3)
