"""A short clip: a video, or a folder of frames."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from natsort import natsorted
from numpy.typing import NDArray

from mmgp.arrays import Pixels
from mmgp.errors import UserError
from mmgp.files.paths import PathLike, is_hidden
from mmgp.media.images import IMAGE_SUFFIXES, read_image, resize_frame
from mmgp.media.video import Video

FRAME_FOLDER_FPS = 12.0  # Jester's


def image_files(folder: PathLike) -> list[Path]:
    """In the order of their numbers: 2.jpg before 10.jpg."""
    names = [name for name in os.listdir(folder) if os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES]
    return [Path(folder, name) for name in natsorted(names) if not is_hidden(name)]


def _frame_files(folder: PathLike) -> list[Path]:
    if not (files := image_files(folder)):
        raise UserError(f"{folder}: an empty clip: it holds no frames")
    return files


def clip_seconds(path: PathLike, folder_fps: float = FRAME_FOLDER_FPS) -> float:
    if Path(path).is_dir():
        return len(_frame_files(path)) / folder_fps
    video = Video(path)
    return float(max(1, video.count_packets()) / video.rate)


def read_clip(path: PathLike, choose: Callable[[int], NDArray[np.int64]], size: tuple[int, int]) -> Pixels:
    """(T, height, width, 3): the frames that `choose` picks, given how many there are."""
    if Path(path).is_dir():
        files = _frame_files(path)
        chosen = choose(len(files))
        frames = {index: resize_frame(read_image(files[index]), size) for index in set(chosen)}
        return np.stack([frames[index] for index in chosen])
    video = Video(path)
    expected, decoded = 0, max(1, video.count_packets())
    while decoded != expected:  # a second pass only where packets and frames are not one to one
        expected, chosen, frames = decoded, choose(decoded), {}
        for decoded, frame in enumerate(video, 1):
            if decoded - 1 in chosen:
                frames[decoded - 1] = resize_frame(frame.image, size)
    return np.stack([frames[index] for index in chosen])
