"""Fetching COCO and MPII, and unpacking them into the layout that the configs expect."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from tqdm import tqdm

from mmgp.errors import UserError
from mmgp.files.paths import is_hidden
from mmgp.models.downloads import download


class Archive(NamedTuple):
    part: str
    url: str
    folder: str
    pattern: str  # of the files that are taken


_COCO = "http://images.cocodataset.org"
ARCHIVES = {
    "coco": (
        Archive("val", f"{_COCO}/annotations/annotations_trainval2017.zip", "annotations", "person_keypoints_*.json"),
        Archive("val", f"{_COCO}/zips/val2017.zip", "val2017", "*.jpg"),
        Archive("train", f"{_COCO}/annotations/annotations_trainval2017.zip", "annotations", "person_keypoints_*.json"),
        Archive("train", f"{_COCO}/zips/train2017.zip", "train2017", "*.jpg"),
        Archive("test", f"{_COCO}/annotations/image_info_test2017.zip", "annotations", "image_info_*.json"),
        Archive("test", f"{_COCO}/zips/test2017.zip", "test2017", "*.jpg"),
    ),
    "mpii": (
        Archive("all", "https://download.openmmlab.com/mmpose/datasets/mpii_annotations.tar", "annotations", "mpii_*"),
        Archive(
            "all", "https://datasets.d2.mpi-inf.mpg.de/andriluka14cvpr/mpii_human_pose_v1.tar.gz", "images", "*.jpg"
        ),
    ),
}


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            yield from ((member.filename, zipped.open(member)) for member in zipped.infolist() if not member.is_dir())
    else:
        with tarfile.open(path) as tar:
            yield from ((member.name, file) for member in tar if member.isfile() and (file := tar.extractfile(member)))


def unpack(path: Path, folder: Path, pattern: str) -> None:
    """Only plain files, and only under their last name, so that nothing can land outside `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    partial, count = folder / ".unpacking", 0
    try:
        for member, content in tqdm(_members(path), f"Unpacking {path.name}", unit="file", disable=None):
            if fnmatch(name := PureWindowsPath(member).name, pattern) and not is_hidden(name):
                count += 1
                if not (folder / name).exists():  # it may be the user's own, corrected
                    with partial.open("wb") as file:
                        shutil.copyfileobj(content, file)
                    partial.replace(folder / name)
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: damaged ({error}); delete it and try again") from error
    finally:
        partial.unlink(missing_ok=True)
    if not count:
        raise UserError(f"{path}: holds no {pattern}; delete it and try again")


def fetch_dataset(name: str, root: Path, parts: list[str], mirror: str | None = None) -> None:
    for archive in ARCHIVES[name]:
        file_name = archive.url.rpartition("/")[2]
        path, done = root / file_name, root / archive.folder / f".{file_name}.done"
        if archive.part in (*parts, "all") and not done.exists():
            ours = not path.exists()
            unpack(
                download(f"{mirror.rstrip('/')}/{file_name}" if mirror else archive.url, path),
                done.parent,
                archive.pattern,
            )
            done.touch()
            if ours:
                path.unlink()
