"""Whatever the user points at, as inputs that give frames."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from natsort import natsorted

from mmgp.arrays import Pixels
from mmgp.errors import UserError, first_few
from mmgp.files.paths import PathLike, is_hidden
from mmgp.media.images import IMAGE_SUFFIXES, check_pixel_count, read_image
from mmgp.media.video import VIDEO_SUFFIXES, Video
from mmgp.predict.live import camera, newest_only, paced

Source = PathLike | int | np.ndarray


@dataclass
class Frame:
    index: int
    time: float | None  # seconds; None for a still image
    image: Pixels


@dataclass
class Input:
    kind: Literal["image", "video", "camera"]
    name: str  # within the folder that was given
    origin: Any  # a path, a camera's number or an array
    live: bool = False

    @property
    def path(self) -> Path | None:
        return self.origin if isinstance(self.origin, Path) else None

    def __str__(self) -> str:
        return str(self.path or self.name)

    def frames(self) -> Iterator[Frame]:
        if self.kind == "image":
            yield Frame(0, None, read_image(self.path) if self.path else as_rgb(self.origin))
        elif self.live:
            for index, shot in newest_only(camera(self.origin) if self.kind == "camera" else paced(Video(self.origin))):
                yield Frame(index, *shot)
        else:
            for index, frame in enumerate(Video(self.origin)):
                yield Frame(index, frame.time, frame.image)


def as_rgb(array: np.ndarray) -> Pixels:
    if array.dtype != np.uint8 or not array.size or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise UserError(
            f"an image must be a uint8 array of (height, width, 3) in RGB, but got {array.dtype} {array.shape}"
        )
    check_pixel_count(array.shape[1], array.shape[0], "the array")
    array = np.atleast_3d(array)
    return np.ascontiguousarray(array[..., :3] if array.shape[2] > 1 else array.repeat(3, axis=2))


def _file_input(path: Path, name: str, live: bool) -> Input:
    return Input("image", name, path) if path.suffix.lower() in IMAGE_SUFFIXES else Input("video", name, path, live)


def _media_files(folder: Path, skip: Path | None) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = natsorted(name for name in folders if not is_hidden(name) and Path(parent, name).resolve() != skip)
        # Photos that we cannot decode are named as such, not passed over like a text file.
        known = IMAGE_SUFFIXES | VIDEO_SUFFIXES | {".heic", ".heif"}
        yield from (
            Path(parent, name)
            for name in natsorted(files)
            if not is_hidden(name) and Path(name).suffix.lower() in known
        )


def inputs_of(source: Source, live: bool = False, skip: Path | None = None) -> list[Input]:
    """A folder gives its images and videos at any depth, except those in `skip`."""
    if isinstance(source, np.ndarray):
        return [Input("image", "array", source)]
    if isinstance(source, int) or (str(source).isdecimal() and not os.path.exists(source)):
        return [Input("camera", f"camera{source}", int(str(source)), live=True)]
    path = Path(source).expanduser()
    if path.is_file():
        return [_file_input(path, path.name, live)]
    if not path.is_dir():
        raise UserError(f"{source}: no such file or folder")
    files = _media_files(path, skip and skip.resolve())
    if found := [_file_input(file, file.relative_to(path).as_posix(), live) for file in files]:
        return found
    raise UserError(f"{source}: holds no images or videos")


def despite_broken(inputs: Iterable[Input], results: Callable[[Input], Iterable[Any]]) -> Generator[Any, None, None]:
    """The results of every input. Those that could not be read are named in one error, at the end."""
    failures = []
    for item in inputs:
        try:
            yield from results(item)
        except UserError as error:
            failures.append(str(error))
    if failures:
        raise UserError(first_few(list(dict.fromkeys(failures)), 100, "\n"))
