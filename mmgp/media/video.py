"""Decoding a video into upright RGB frames with their times."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import av
import numpy as np

from mmgp.arrays import Pixels
from mmgp.errors import UserError
from mmgp.files.paths import PathLike
from mmgp.media.images import check_pixel_count

VIDEO_SUFFIXES = frozenset(
    {
        ".mp4",
        ".m4v",
        ".mov",
        ".mkv",
        ".webm",
        ".avi",
        ".wmv",
        ".mpg",
        ".mpeg",
        ".mts",
        ".ts",
        ".3gp",
        ".flv",
        ".ogv",
        ".gif",
    }
)
_CUT_OFF_SLACK_S = 0.5


def _upright(pixels: Pixels, frame: av.VideoFrame) -> Pixels:
    """Phones store a video as the sensor saw it, with a matrix that turns it for display."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return pixels
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


@dataclass
class VideoFrame:
    time: float  # seconds from the first frame
    _decoded: av.VideoFrame
    _converter: Any

    @cached_property
    def image(self) -> Pixels:
        """Converted only when asked for."""
        rgb = self._converter.reformat(self._decoded, format="rgb24").to_ndarray()
        return np.ascontiguousarray(_upright(rgb, self._decoded))


class Video:
    """Iterating gives every frame that decodes, and then raises a UserError if the file was cut off."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        with self._open() as container:
            stream = container.streams.video[0]
            check_pixel_count(stream.width, stream.height, path)
            self.rate = Fraction(stream.average_rate or stream.guessed_rate or 25)
            self.stated_frames = stream.frames
            self.pixel_aspect = Fraction(stream.sample_aspect_ratio or 1)
            self._stated_seconds = (
                float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0.0
            )
            if tagged := stream.metadata.get("DURATION"):  # Matroska's place for it
                ends = sum(float(part) * 60**power for power, part in enumerate(reversed(tagged.split(":"))))
                self._stated_seconds = ends - float((stream.start_time or 0) * (stream.time_base or 0))

    def _open(self) -> Any:
        if not Path(self.path).is_file():
            raise UserError(f"{self.path}: no such file")
        try:
            container = av.open(str(Path(self.path).absolute()), metadata_errors="replace")  # never read as a URL
        except av.FFmpegError as error:
            raise UserError(f"{self.path}: not a video, or cut off before its index") from error
        if not container.streams.video or not container.streams.video[0].codec_context:
            container.close()
            raise UserError(f"{self.path}: holds no video that can be decoded")
        return container

    def count_packets(self) -> int:
        """Nearly always the number of frames, without decoding them."""
        with self._open() as container:
            try:
                return sum(1 for packet in container.demux(video=0) if packet.size and not packet.is_discard)
            except av.FFmpegError as error:
                raise UserError(f"{self.path}: damaged") from error

    def __iter__(self) -> Iterator[VideoFrame]:
        converter, step = av.video.reformatter.VideoReformatter(), float(1 / self.rate)
        count, origin, time, end = 0, None, -step, 0.0
        with self._open() as container:
            try:
                for frame in container.decode(video=0):
                    check_pixel_count(frame.width, frame.height, self.path)
                    stamp = None if frame.pts is None else frame.time
                    origin = stamp if origin is None else origin
                    time = stamp - origin if stamp is not None and stamp - origin > time else time + step
                    count, end = count + 1, time + max(step, float((frame.duration or 0) * (frame.time_base or 0)))
                    yield VideoFrame(time, frame, converter)
            except av.FFmpegError as error:
                raise UserError(f"{self.path}: cut off or damaged after {count} frames") from error
        if not count or (count != self.stated_frames and end < self._stated_seconds - _CUT_OFF_SLACK_S):
            raise UserError(f"{self.path}: cut off after {count} frames")
