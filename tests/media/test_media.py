"""Images and videos as cameras and editors save them."""

from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from mmgp.errors import UserError
from mmgp.media.clips import read_clip
from mmgp.media.images import image_size, read_image
from mmgp.media.video import Video
from mmgp.media.video_writer import VideoWriter
from mmgp.samples.figures import background
from mmgp.samples.gestures import write_video

PICTURE = background(np.random.default_rng(0), 96, 64)


def near(found, expected, levels=4):
    return found.shape == expected.shape and np.abs(found.astype(int) - expected).mean() < levels


@pytest.mark.parametrize(
    ("mode", "name"), [("RGB", "a.JPG"), ("RGBA", "a.png"), ("CMYK", "a.jpg"), ("P", "a.png"), ("RGB", "a.webp")]
)
def test_colour_modes(mode, name):
    Image.fromarray(PICTURE).convert(mode, palette=Image.Palette.ADAPTIVE).save(name, quality=98)
    assert near(read_image(name), PICTURE)


@pytest.mark.parametrize(("scale", "kind"), [(1, np.uint8), (257, np.uint16)])
def test_grey_of_8_and_16_bits(scale, kind):
    Image.fromarray(PICTURE[..., 0].astype(kind) * scale).save("a.png")
    np.testing.assert_array_equal(read_image("a.png"), PICTURE[..., [0, 0, 0]])


def test_exif_rotation():
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(PICTURE)).save("a.jpg", exif=exif, quality=98)
    assert near(read_image("a.jpg"), PICTURE)
    assert image_size("a.jpg") == (96, 64)


def test_cut_off_and_huge_images_are_refused():
    Image.fromarray(PICTURE).save("a.jpg")
    Path("a.jpg").write_bytes(Path("a.jpg").read_bytes()[:900])
    with pytest.raises(UserError, match=r"a\.jpg: .*cut off"):
        read_image("a.jpg")
    Image.new("1", (9000, 9000)).save("b.png")
    with pytest.raises(UserError, match="64 megapixels"):
        read_image("b.png")


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_rotated_video(quarters):
    write_video(Path("a.mp4"), [np.ascontiguousarray(np.rot90(PICTURE, quarters))] * 2)
    # The track header's matrix, as a phone writes it to turn the picture clockwise.
    cosine, sine = [(0, 1), (-1, 0), (0, -1)][quarters - 1]
    content = bytearray(Path("a.mp4").read_bytes())
    at = content.index(b"tkhd") + 44
    content[at : at + 20] = (np.array([cosine, sine, 0, -sine, cosine]) * 65536).astype(">i4").tobytes()
    Path("a.mp4").write_bytes(content)
    assert near(next(iter(Video("a.mp4"))).image, PICTURE)


def test_written_video_keeps_uneven_times_and_takes_odd_sizes():
    times = [0, 0.04, 0.05, 0.5, 0.6, 1.75]
    with closing(VideoWriter(Path("a: b.mp4"), Fraction(25))) as writer:
        for time in times:
            writer.write(np.ascontiguousarray(PICTURE[:63, :95]), time)
    frames = list(Video("a: b.mp4"))
    assert [frame.time for frame in frames] == pytest.approx(times)
    assert near(frames[-1].image[:63, :95], PICTURE[:63, :95])
    with av.open("./a: b.mp4") as file:
        assert (file.streams.video[0].codec_context.name, file.streams.video[0].pix_fmt) == ("h264", "yuv420p")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_cut_off_video_gives_its_frames_and_then_says_so(name):
    rng = np.random.default_rng(0)
    with av.open(name, "w", options={"movflags": "+faststart"}) as file:
        stream = file.add_stream("mpeg4", 12, width=96, height=64)
        for frame in [*(av.VideoFrame.from_ndarray(background(rng, 96, 64), "rgb24") for _ in range(60)), None]:
            file.mux(stream.encode(frame))
    assert len(list(Video(name))) == 60
    Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size // 2])
    kept = []
    with pytest.raises(UserError, match="cut off"):
        kept.extend(Video(name))
    assert 10 < len(kept) < 45


def test_frames_go_by_their_numbers(tmp_path):
    for number in range(1, 12):
        Image.new("L", (8, 8), number).save(f"frame{number}.png")
    Path("._frame1.png").write_text("left by macOS")
    assert read_clip(tmp_path, np.arange, (4, 4))[:, 0, 0, 0].tolist() == list(range(1, 12))
