"""One picture of an input, and the ways to get pictures from a clip or from the user's own code."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from mmgp.arrays import Pixels
from mmgp.errors import UserError
from mmgp.files.paths import PathLike
from mmgp.media.clips import FRAME_FOLDER_FPS, frame_files
from mmgp.media.images import check_pixel_count, pixels_of, read_image, read_pages
from mmgp.media.video import open_video

Picture = np.ndarray | Image.Image


@dataclass
class Frame:
    """One (height, width, 3) RGB picture of an input, with its number from 0."""

    index: int
    time: float | None  # seconds; None for a still image
    image: Pixels


def clip_frames(path: PathLike, fps: float = FRAME_FOLDER_FPS) -> Iterator[Frame]:
    """Of a video; or of a folder of frames or a TIFF file's pages, which are shown `fps` a second."""
    if os.path.isdir(path) or Path(path).suffix.lower() in (".tif", ".tiff"):
        images = map(read_image, frame_files(path)) if os.path.isdir(path) else read_pages(path)
        return (Frame(index, index / fps, image) for index, image in enumerate(images))
    return (Frame(frame.index, frame.time, frame.image) for frame in open_video(path))


def as_rgb(array: Picture) -> Pixels:
    if isinstance(array, Image.Image):
        return pixels_of(array)
    if not isinstance(array, np.ndarray):
        raise UserError(f"an image must be an RGB array or a PIL image, but got {type(array).__name__}")
    if array.dtype != np.uint8 or not array.size or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise UserError(
            f"an image must be a uint8 array of (height, width, 3) in RGB, but got {array.dtype} {array.shape}"
        )
    check_pixel_count(array.shape[1], array.shape[0], "the array")
    is_grey = array.shape[2:] in ((), (1,))
    return np.ascontiguousarray(np.atleast_3d(array).repeat(3, axis=2) if is_grey else array[..., :3])
