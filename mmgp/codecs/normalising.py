"""From pixels to a network's input, as the stock data preprocessors do it."""

from collections.abc import Sequence

import cv2
import numpy as np

from mmgp.arrays import Floats, Pixels


def normalised(samples: Sequence[Pixels], mean: Sequence[float], std: Sequence[float]) -> Floats:
    """Images (H, W, 3) or clips (T, H, W, 3) of one size, as one batch with the channels first."""
    tables = (np.arange(256, dtype=np.float32) - np.array(mean, np.float32)[:, None]) / np.array(std, np.float32)[
        :, None
    ]
    batch = np.empty((len(samples), 3, *samples[0].shape[:-1]), np.float32)
    width = batch.shape[-1]
    for sample, out in zip(samples, batch, strict=True):
        for plane, table, target in zip(cv2.split(sample.reshape(-1, width, 3)), tables, out, strict=True):
            cv2.LUT(plane, table, dst=target.reshape(-1, width))
    return batch
