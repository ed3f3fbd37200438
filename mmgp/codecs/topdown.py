"""Cropping a person, flip test and decoding heatmaps, with the results of MMPose's transforms and codecs."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mmgp.arrays import Floats, Pixels
from mmgp.models.cards import PoseCard

_EPS = float(np.finfo(np.float32).eps)


def crop_windows(boxes: NDArray, card: PoseCard) -> tuple[Floats, Floats]:
    """The centres and sizes of (N, 4) corner boxes, padded and widened to the input's aspect."""
    boxes, (width, height) = boxes.astype(np.float32), card.input_size
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) * 0.5, (boxes[:, 2:] - boxes[:, :2]) * np.float32(card.box_padding)
    aspect = np.float32(width / height)
    fitted = np.column_stack([sizes[:, 1] * aspect, sizes[:, 0] / aspect])
    wide = sizes[:, :1] > fitted[:, :1]
    return centres, np.where(wide == (True, False), sizes, fitted)


def _anchors(centre: Floats, width: np.float32) -> Floats:
    """Three points that fix a window: its centre, its left edge, and as far down from there."""
    x, y = centre
    left = x - width / 2
    return np.array([(x, y), (left, y), (left, y + (x - left))], np.float32)


def crop(image: Pixels, centre: Floats, size: Floats, card: PoseCard) -> Pixels:
    """Rounded to float32 where MMPose rounds: one grey level can move a weak peak by half a pixel."""
    target = np.array(card.input_size, np.float32)
    if card.codec == "udp":
        zoom = (target - 1) / size
        matrix = np.column_stack([np.diag(zoom), zoom * (size / 2 - centre)])
    else:
        matrix = cv2.getAffineTransform(_anchors(centre, size[0]), _anchors(target / np.float32(2), target[0]))
    return np.asarray(cv2.warpAffine(image, matrix, card.input_size, flags=cv2.INTER_LINEAR), np.uint8)


def merge_flipped(heatmaps: Floats, of_mirrored: Floats, card: PoseCard) -> Floats:
    back = of_mirrored[:, list(card.flip_indices or ()), :, ::-1]
    if card.codec != "udp":  # these codecs put a heatmap's pixels left of the input's centres
        back[..., 1:] = back[..., :-1].copy()
    return (heatmaps + back) * np.float32(0.5)


def _blurred_log(maps: Floats, kernel: int, lowest: float, highest: float) -> Floats:
    blurred = np.stack([cv2.GaussianBlur(plane, (kernel, kernel), 0, borderType=cv2.BORDER_CONSTANT) for plane in maps])
    with np.errstate(divide="ignore", invalid="ignore"):
        blurred *= np.nan_to_num(maps.max((1, 2)) / blurred.max((1, 2)))[:, None, None]
    return np.log(blurred.clip(lowest, highest))


def _refinement(maps: Floats, x: NDArray, y: NDArray, card: PoseCard) -> NDArray:
    """How far each peak lies from its pixel."""
    height, width = maps.shape[1:]
    if card.codec != "msra":
        maps = _blurred_log(maps, card.blur_kernel, *((1e-3, 50) if card.codec == "udp" else (1e-10, np.inf)))

    def at(right: int, down: int) -> NDArray:
        return maps[np.arange(len(maps)), (y + down).clip(0, height - 1), (x + right).clip(0, width - 1)]

    slope = np.column_stack([at(1, 0) - at(-1, 0), at(0, 1) - at(0, -1)]) / 2
    if card.codec == "msra":
        inside = np.column_stack([(x > 1) & (x < width - 1) & (y > 0), (y > 1) & (y < height - 1) & (x > 0)])
        return 0.25 * np.sign(slope) * inside
    if card.codec == "udp":
        xx, yy = (at(*step) - 2 * at(0, 0) + at(-step[0], -step[1]) + _EPS for step in ((1, 0), (0, 1)))
        xy = (at(1, 1) - at(1, 0) - at(0, 1) + 2 * at(0, 0) - at(-1, 0) - at(0, -1) + at(-1, -1)) / 2
        inside = np.ones(len(maps), bool)
    else:
        xx, yy = ((at(*step) - 2 * at(0, 0) + at(-step[0], -step[1])) / 4 for step in ((2, 0), (0, 2)))
        xy = (at(1, 1) - at(1, -1) - at(-1, 1) + at(-1, -1)) / 4
        inside = (x > 1) & (x < width - 2) & (y > 1) & (y < height - 2)
    determinant = xx.astype(float) * yy - xy.astype(float) ** 2
    newton = np.column_stack([xy * slope[:, 1] - yy * slope[:, 0], xy * slope[:, 0] - xx * slope[:, 1]])
    return newton / np.where(inside & (determinant != 0), determinant, np.inf)[:, None]


def decode(heatmaps: Floats, centres: Floats, sizes: Floats, card: PoseCard) -> tuple[Floats, Floats]:
    """(N, K, 2) points in the image, and (N, K) scores."""
    people, count, height, width = heatmaps.shape
    maps = heatmaps.reshape(-1, height, width)
    y, x = np.divmod(maps.reshape(len(maps), -1).argmax(1), width)
    scores = maps[np.arange(len(maps)), y, x]
    points = np.where(scores[:, None] > 0, np.column_stack([x, y]) + _refinement(maps, x, y, card), -1)
    shares = points.reshape(people, count, 2) / (np.array([width, height]) - (card.codec == "udp"))
    return (centres[:, None] + (shares - 0.5) * sizes[:, None]).astype(np.float32), scores.reshape(people, count)
