"""RTSP and HTTP sources, from servers on loopback that hang up."""

import io
import re
import socket
import socketserver
import threading
from contextlib import suppress
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pytest
from bare_data import save_videos
from PIL import Image

from mmgp.errors import UserError
from mmgp.predict.sources import inputs_of


def grey(level):
    return Image.new("RGB", (64, 48), (level,) * 3)


def rtp_packets(level):
    with socket.socket(type=socket.SOCK_DGRAM) as sink:
        sink.bind(("127.0.0.1", 0))
        port = sink.getsockname()[1]
        with av.open(f"rtp://127.0.0.1:{port}?rtcpport={port}", "w", format="rtp") as output:
            stream = output.add_stream("libx264", 25, width=64, height=48, options={"tune": "zerolatency", "g": "5"})
            stream.codec_context.flags &= ~av.codec.context.Flags.global_header
            for _ in range(40):
                output.mux(stream.encode(av.VideoFrame.from_image(grey(level))))
        sink.setblocking(False)
        with suppress(BlockingIOError):
            while packet := sink.recv(2000):
                if packet[1] & 0x7F == 96:  # not RTCP
                    yield packet


class Camera(socketserver.StreamRequestHandler):
    """Sends 40 frames and hangs up. Each connection's frames are brighter than the last one's."""

    def handle(self):
        self.server.level += 80
        while request := b"".join(iter(lambda: self.rfile.readline().strip(b"\r\n"), b"")).decode():
            if request.startswith("GET"):
                return self.send_jpegs()
            description = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\n"
            body, number = description * request.startswith("DESCRIBE"), re.search(r"CSeq: (\d+)", request)[1]
            headers = "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n" * request.startswith("SETUP")
            self.wfile.write(
                f"RTSP/1.0 200 OK\r\nCSeq: {number}\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if request.startswith("PLAY"):
                return self.send_packets()

    def send_packets(self):
        for packet in rtp_packets(min(255, self.server.level)):
            self.wfile.write(b"$\0" + len(packet).to_bytes(2, "big") + packet)

    def send_jpegs(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=cut\r\n\r\n")
        grey(min(255, self.server.level)).save(jpeg := io.BytesIO(), "jpeg")
        for _ in range(40):
            self.wfile.write(b"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % jpeg.tell())
            self.wfile.write(jpeg.getvalue() + b"\r\n")


@pytest.fixture
def camera():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Camera) as server:
        server.level, server.daemon_threads, server.handle_error = 0, True, lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_a_stream_reconnects_keeps_its_clock_and_hides_its_password(camera, scheme, monkeypatch, capsys):
    monkeypatch.setattr("mmgp.media.streams.GIVE_UP_S", 1)
    (item,) = inputs_of(f"{scheme}://me:secret@127.0.0.1:{camera.server_address[1]}/live?token=secret")
    frames = iter(item.origin)
    seen = [(frame.time, round(frame.image.mean() / 80)) for frame in islice(frames, 60)]
    assert (item.is_endless, seen[0], seen[-1][1]) == (True, (0, 1), 2)
    assert (np.diff([seconds for seconds, _ in seen]) > 0).all()
    camera.shutdown(), camera.server_close()
    with pytest.raises(UserError, match="has sent no frame") as error:
        list(frames)
    assert "secret" not in f"{item} {item.name} {error.value} {capsys.readouterr()}"


def test_a_file_on_the_web_is_read_whole_and_ends(server):
    save_videos("a.mkv", frames=20)
    server.files["a.mkv"] = Path("a.mkv").read_bytes()
    assert [frame.index for frame in inputs_of(f"{server.url}/a.mkv")[0].frames()] == list(range(20))
    with pytest.raises(UserError, match=r"b\.mkv: cannot be opened"):
        inputs_of(f"{server.url}/b.mkv")
