"""Where results go: files that never take an input's place, and a window."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, TextIO

import cv2

from mmgp.arrays import Pixels
from mmgp.errors import UserError


class OutputFolder:
    def __init__(self, folder: Path, inputs: Iterable[Path | None]) -> None:
        self.folder = folder
        # Folded, because so do the file systems of Windows and macOS.
        self.taken = {str(path.resolve()).casefold() for path in inputs if path}

    def claim(self, name: str, ending: str) -> Path:
        """`name` without its suffix, then `ending`. A number is added if an input or another output has that path."""
        stem = PurePosixPath(name).with_suffix("")
        paths = (self.folder / f"{stem}{f'-{number}' if number > 1 else ''}{ending}" for number in count(1))
        path = next(path for path in paths if str(path.resolve()).casefold() not in self.taken)
        self.taken.add(str(path.resolve()).casefold())
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def write_line(file: TextIO, record: dict[str, Any]) -> None:
    print(json.dumps(record), file=file, flush=True)


@contextmanager
def json_list(path: Path) -> Iterator[Any]:
    """Yields a function that appends a record. The list is closed however the run ends."""
    with path.open("w") as file:
        separators = iter(["\n"])
        file.write("[")
        try:
            yield lambda record: file.write(next(separators, ",\n") + json.dumps(record))
        finally:
            file.write("\n]\n")


class Quit(Exception):
    """The user closed the window."""


def show(image: Pixels, wait: bool) -> None:
    """With `wait`, until a key is pressed. Q or Esc raises Quit."""
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        raise UserError("--show needs a screen")  # OpenCV's GUI build would abort the process
    try:
        cv2.imshow("mmgp", image[..., ::-1])
    except cv2.error as error:
        raise UserError(
            "--show needs OpenCV's GUI build: pip install --force-reinstall --no-deps opencv-python"
        ) from error
    if cv2.waitKey(0 if wait else 1) in (ord("q"), 27):
        raise Quit
