import hashlib
import io
import tarfile
import zipfile
from pathlib import Path

import pytest
from support import refusal, run

from mmgp.errors import UserError
from mmgp.models.downloads import KNOWN_SHA256, cache_folder, cached_download, download

CONTENT = bytes(range(256)) * 1000
DIGEST = hashlib.sha256(CONTENT).hexdigest()


def test_announced_verified_and_cached(server, capsys):
    server.files[name := f"net-{DIGEST[:8]}_20211230.pth"] = CONTENT
    for _ in range(2):
        assert cached_download(f"{server.url}/{name}").read_bytes() == CONTENT
    assert len(server.requests) == capsys.readouterr().err.count("Downloading") == 1


def test_a_hash_is_enforced_only_where_it_is_known(server):
    known = next(iter(KNOWN_SHA256))
    server.files |= {"net-00000000.pth": CONTENT, known: CONTENT}
    assert cached_download(f"{server.url}/net-00000000.pth").read_bytes() == CONTENT
    with pytest.raises(UserError, match="SHA-256"):
        cached_download(f"{server.url}/{known}")
    assert not list(cache_folder().glob(f"{known}*"))


def test_a_download_goes_on_while_it_advances(server):
    server.files["a"], server.cuts = CONTENT, [20_000] * 12
    assert download(f"{server.url}/a", Path("a"), DIGEST).read_bytes() == CONTENT


def test_files_of_one_name_are_kept_apart(server):
    server.files |= {"a/last.pth": b"a", "b/last.pth": b"b"}
    assert [cached_download(f"{server.url}/{run}/last.pth").read_bytes() for run in "ab"] == [b"a", b"b"]


@pytest.mark.parametrize("ranges", [True, False])
def test_resume(server, ranges):
    server.files["a"], server.cuts, server.ranges = CONTENT, [3000, 0, 0, 0], ranges
    with pytest.raises(UserError, match="Try again, or save it as a"):
        download(f"{server.url}/a", Path("a"))
    assert not Path("a").exists()
    assert download(f"{server.url}/a", Path("a"), DIGEST).read_bytes() == CONTENT
    assert server.requests[-1] == ("a", 3000 * ranges)


def test_a_part_that_is_already_whole(server):
    server.files["a"] = CONTENT
    Path("a.partial").write_bytes(CONTENT)
    assert download(f"{server.url}/a", Path("a"), DIGEST).read_bytes() == CONTENT


def zipped(*names):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, name)
    return content.getvalue()


def tarred(*names):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = (tarfile.SYMTYPE, "../..") if "link" in name else (tarfile.REGTYPE, "")
            archive.addfile(member, io.BytesIO())
    return content.getvalue()


def files():
    return sorted(path.as_posix() for path in Path().rglob("[!.]*") if not path.is_dir())


def test_coco_lands_in_its_layout_and_nowhere_else(server):
    server.files["annotations_trainval2017.zip"] = zipped(
        "annotations/person_keypoints_val2017.json", "annotations/captions.json"
    )
    server.files["val2017.zip"] = zipped("val2017/1.jpg", "../../2.jpg", "..\\3.jpg")
    for _ in range(2):
        assert run("download", "coco", "--parts", "val", "--mirror", server.url) == 0
    assert files() == [
        "data/coco/annotations/person_keypoints_val2017.json",
        *(f"data/coco/val2017/{n}.jpg" for n in "123"),
    ]
    assert len(server.requests) == 2


def test_mpii_without_links(server):
    server.files |= {
        "mpii_annotations.tar": tarred("mpii_val.json"),
        "mpii_human_pose_v1.tar.gz": tarred("images/1.jpg", "link.jpg"),
    }
    assert run("download", "mpii", "--mirror", server.url) == 0
    assert files() == ["data/mpii/annotations/mpii_val.json", "data/mpii/images/1.jpg"]


def test_a_damaged_archive(server, capsys):
    server.files["mpii_annotations.tar"] = b"<html>Sign in</html>"
    assert "mpii_annotations.tar: damaged" in refusal(capsys, "download", "mpii", "--mirror", server.url)
