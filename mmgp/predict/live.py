"""Frames that keep coming whether or not we are ready: a camera, or a file played at its own pace."""

import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import cv2

from mmgp.arrays import Pixels
from mmgp.errors import UserError


class Shot(NamedTuple):
    time: float
    image: Pixels


def camera(number: int) -> Iterator[Shot]:
    capture = cv2.VideoCapture(number)
    try:
        if not capture.isOpened():
            raise UserError(f"camera {number}: cannot be opened")
        start = None
        while (read := capture.read())[0]:
            start = start or time.monotonic()
            yield Shot(time.monotonic() - start, cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB))  # type: ignore[arg-type]
        raise UserError(f"camera {number}: stopped sending frames")
    finally:
        capture.release()


def paced(frames: Iterable[Any]) -> Iterator[Shot]:
    start = None
    for frame in frames:
        start = start or time.monotonic()
        time.sleep(max(0, start + frame.time - time.monotonic()))
        yield Shot(frame.time, frame.image)


def newest_only(shots: Iterator[Shot]) -> Iterator[tuple[int, Shot]]:
    """Reads on a thread, and gives the newest frame with its number each time: the others are dropped."""
    changed, stop = threading.Condition(), threading.Event()
    newest: list[tuple[int, Shot]] = []
    ending: list[BaseException | None] = []

    def read() -> None:
        failure = None
        try:
            for numbered in enumerate(shots):
                with changed:
                    newest[:] = [numbered]
                    changed.notify()
                if stop.is_set():
                    break
        except Exception as error:
            failure = error
        with changed:
            ending.append(failure)
            changed.notify()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: newest or ending)
                if not newest:
                    break
                numbered = newest.pop()
            yield numbered
        if ending[0]:
            raise ending[0]
    finally:
        stop.set()
        reader.join(timeout=2)
