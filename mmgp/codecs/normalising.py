"""From pixels to a network's input, as the stock data preprocessors do it."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from mmgp.arrays import Pixels
from mmgp.models.cards import Card


def normalised(samples: Sequence[Pixels], card: Card) -> NDArray[np.float32]:
    """Images (H, W, 3) or clips (T, H, W, 3), as one batch with the channels first."""
    mean, std = (np.array(values, np.float32)[:, None] for values in (card.mean, card.std))
    tables = (np.arange(256, dtype=np.float32) - mean) / std
    batch = np.empty((len(samples), *card.input_shape), np.float32)
    width = card.input_size[0]
    for sample, out in zip(samples, batch, strict=True):
        for plane, table, target in zip(cv2.split(sample.reshape(-1, width, 3)), tables, out, strict=True):
            cv2.LUT(plane, table, dst=target.reshape(-1, width))
    return batch
