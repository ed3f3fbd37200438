"""Crops a person for a top-down network, with the same results as MMPose's transforms."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mmgp.arrays import Floats, Pixels


def crop_regions(boxes: NDArray, input_size: tuple[int, int], padding: float) -> tuple[Floats, Floats]:
    """The (N, 2) centres and sizes of (N, 4) corner boxes, padded and then grown to the input's aspect."""
    aspect, rows = input_size[0] / input_size[1], []
    for left, top, right, bottom in boxes.astype(np.float32, copy=False):  # float32 scalars, which round as MMPose does
        width, height = (right - left) * padding, (bottom - top) * padding
        size = (width, width / aspect) if width > height * aspect else (height * aspect, height)
        rows.append(((left + right) * 0.5, (top + bottom) * 0.5, *size))
    regions = np.array(rows, np.float32).reshape(-1, 4)
    return regions[:, :2], regions[:, 2:]


def _anchors(x: float, y: float, width: float) -> Floats:
    """Three points that fix a region: its centre, its left edge, and as far down from there."""
    left = x - width / 2
    return np.array([(x, y), (left, y), (left, y + (x - left))], np.float32)


def crop(image: Pixels, centre: Floats, size: Floats, input_size: tuple[int, int], udp: bool) -> Pixels:
    """Returns the crop of one region.

    It rounds to float32 where MMPose does, since one grey level can move a weak peak by half a pixel.
    """
    if udp:  # which measures from the first pixel's centre to the last one's
        zoom = (np.array(input_size, np.float32) - 1) / size
        matrix = np.column_stack([np.diag(zoom), zoom * (size / 2 - centre)])
    else:
        width, height = input_size
        source, target = _anchors(centre[0], centre[1], size[0]), _anchors(width / 2, height / 2, width)
        matrix = cv2.getAffineTransform(source, target)
    return np.asarray(cv2.warpAffine(image, matrix, input_size, flags=cv2.INTER_LINEAR), np.uint8)


def place_in_image(fractions: NDArray, centres: Floats, sizes: Floats) -> Floats:
    """Converts (N, K, 2) fractions of each crop's width and height to pixels of the image."""
    return (centres[:, None] + (fractions - 0.5) * sizes[:, None]).astype(np.float32)
