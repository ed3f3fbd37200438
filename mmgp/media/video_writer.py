"""Encodes RGB frames as a video file."""

from concurrent.futures import Future, wait
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from mmgp.arrays import Pixels
from mmgp.threads import Workers

CAMERA_RATE = Fraction(30)  # only a hint: each frame has its own time
_TIME_BASE = Fraction(1, 90_000)
# The fastest preset, with the three cheap tools that shrink its files most. It has no B-frames, which would distort
# the timing of a video whose frame rate varies.
_X264_OPTIONS = {"preset": "ultrafast", "crf": "23", "x264-params": "cabac=1:deblock=1:8x8dct=1"}


class VideoWriter:
    """Writes H.264 in MP4, which browsers can play. Each frame keeps its own time.

    A separate thread does the encoding. It runs while the caller works, and Ctrl-C cannot interrupt it within a frame.
    """

    def __init__(self, path: Path, rate: Fraction, comment: str = "") -> None:
        self.path = path
        self.rate = rate
        self.comment = comment
        self.container: Any = None
        self.converter = av.video.reformatter.VideoReformatter()
        self.last_stamp = -1
        self._encoder = Workers(1)
        self._writing: Future | None = None

    def _start(self, height: int, width: int) -> None:
        self.container = av.open(str(self.path.absolute()), "w", format="mp4", options={"movflags": "+faststart"})
        self.container.metadata["comment"] = self.comment
        self.stream = self.container.add_stream("libx264", self.rate, options=_X264_OPTIONS)
        codec = self.stream.cctx
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        self.stream.time_base = codec.time_base = _TIME_BASE
        codec.colorspace = 6  # BT.601, which the conversion uses; a browser would assume BT.709

    def _mux(self, frame: av.VideoFrame | None) -> None:
        try:
            for packet in self.stream.encode(frame):
                packet.duration = round(1 / self.rate / _TIME_BASE)  # players use it only for the last frame
                self.container.mux(packet)
        except av.FFmpegError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from error

    def write(self, image: Pixels, time: float) -> None:
        """Adds a frame at a time in seconds. Do not change the image afterwards, since it is encoded later."""
        if self._writing:
            self._writing.result()
        self._writing = self._encoder.submit(self._encode, image, time)

    def _encode(self, image: Pixels, time: float) -> None:
        if image.shape[0] % 2 or image.shape[1] % 2:  # 4:2:0 needs even sides
            image = np.pad(image, ((0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)), "edge")
        if self.container is None:
            self._start(*image.shape[:2])
        frame = av.VideoFrame.from_numpy_buffer(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420), "yuv420p")
        # This does nothing unless the pictures have changed their size.
        frame = self.converter.reformat(frame, self.stream.cctx.width, self.stream.cctx.height, "yuv420p")
        self.last_stamp = max(self.last_stamp + 1, round(time / _TIME_BASE))
        frame.pts, frame.time_base = self.last_stamp, _TIME_BASE
        self._mux(frame)

    def _finish(self) -> None:
        if self.container is not None:
            with self.container:
                self._mux(None)

    def close(self) -> None:
        wait([finishing := self._encoder.submit(self._finish)])
        for work in filter(None, (self._writing, finishing)):
            work.result()
