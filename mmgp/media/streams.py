"""Video from an RTSP or HTTP address."""

import re
import time
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import av
from av.video.reformatter import VideoReformatter

from mmgp.errors import UserError, notify
from mmgp.media.colours import displayed_pixels
from mmgp.media.images import check_pixel_count
from mmgp.media.video import VideoFrame

GIVE_UP_S = 60.0  # without a frame
_TIMEOUT_S = 10.0
_OPTIONS = {"rtsp_transport": "tcp", "protocol_whitelist": "rtsp,rtsps,rtp,udp,tcp,tls,http,https,httpproxy,crypto"}
_RESUMING = {"reconnect": "1", "reconnect_delay_max": "8"}  # FFmpeg's own, which goes on at the same byte


def is_stream_address(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("rtsp://", "rtsps://", "http://", "https://"))


def without_secrets(address: str) -> str:
    """Cameras take passwords before the host, or after the path. Neither belongs in results or messages."""
    parts = urlsplit(address)
    return (
        f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{re.sub(r'(?i)(pass(word)?|pwd)=[^&/]*', '', parts.path)}"
    )


class Stream:
    """A camera's stream, which is opened again whenever it breaks; or a file on the web, which has an end."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.name = without_secrets(address)
        try:
            self._first: Any = self._open()
        except (av.FFmpegError, OSError) as error:
            raise UserError(f"{self.name}: cannot be opened: {error.strerror}") from None  # its text has the address
        self.is_endless = address.lower().startswith("rtsp") or not self._first.duration

    def _open(self) -> Any:
        container = av.open(self.address, options=_OPTIONS | _RESUMING, timeout=_TIMEOUT_S, metadata_errors="replace")
        if not container.streams.video:
            container.close()
            raise UserError(f"{self.name}: holds no video")
        return container

    def _frames(self) -> Iterator[tuple[float, Any]]:
        """Of one connection, each with its seconds since the first."""
        container, self._first = self._first or self._open(), None
        with container:
            stream, converter = container.streams.video[0], VideoReformatter()
            aspect, start, first_stamp = Fraction(stream.sample_aspect_ratio or 1), time.monotonic(), None
            for packet in container.demux(stream):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    continue
                for frame in frames:
                    check_pixel_count(frame.width, frame.height, self.name)
                    # MJPEG has no times of its own, and FFmpeg would make them up.
                    stamp = (
                        time.monotonic() - start if frame.pts is None or "jpeg" in container.format.name else frame.time
                    )
                    first_stamp = stamp if first_stamp is None else first_stamp
                    yield stamp - first_stamp, partial(displayed_pixels, frame, aspect, converter)

    def __iter__(self) -> Iterator[VideoFrame]:
        index, latest, last_arrival, pause = 0, -1e-3, time.monotonic(), 0.0
        while True:
            offset = None
            try:
                for seconds, convert in self._frames():
                    if offset is None:  # the clock has run on while the stream was away
                        offset = latest + time.monotonic() - last_arrival if index else 0.0
                    latest, last_arrival, pause = max(latest + 1e-3, offset + seconds), time.monotonic(), 0
                    yield VideoFrame(index, latest, convert)
                    index += 1
            except (av.FFmpegError, OSError):
                if not self.is_endless:
                    raise UserError(f"{self.name}: broke off after {index} frames") from None
            if not self.is_endless:
                return
            if time.monotonic() - last_arrival > GIVE_UP_S:
                raise UserError(f"{self.name}: has sent no frame for {GIVE_UP_S:g} seconds")
            if not pause:
                notify(f"{self.name}: the stream broke off; reconnecting")
            time.sleep(pause := min(5.0, 2 * pause + 0.1))
