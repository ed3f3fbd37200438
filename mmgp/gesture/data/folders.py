"""One folder for each class, which holds videos or folders of frames."""

import unicodedata
from pathlib import Path

from natsort import natsorted

from mmgp.files.paths import is_hidden
from mmgp.gesture.data.listing import Clip, Listing
from mmgp.media.clips import image_files
from mmgp.media.video import VIDEO_SUFFIXES
from mmgp.tasks.problems import Problem

_SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def _visible(folder: Path) -> list[Path]:
    return natsorted((path for path in folder.iterdir() if not is_hidden(path.name)), key=str)


def find_split_folders(root: Path) -> dict[str, Path]:
    """A root without split folders is itself the train split."""
    found = {_SPLIT_NAMES.get(path.name.lower()): path for path in _visible(root) if path.is_dir()}
    if None in found and "train" in found and len(found) == 2:  # classes, one of which is called train
        return {"train": root}
    return {split: path for split, path in found.items() if split} or {"train": root}


def _collect(folder: Path, label: str | None, root: Path, listing: Listing) -> None:
    for path in _visible(folder):
        is_video = path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()
        if (is_video and path.exists() and path.stat().st_size) or (path.is_dir() and _is_frame_folder(path)):
            listing.clips.append(Clip(path.relative_to(root).as_posix(), label, str(path)))
        elif path.is_dir() and _visible(path):
            _collect(path, label, root, listing)
        elif is_video or path.is_dir():
            listing.problems.append(Problem(f"{path}: an empty clip"))
        else:
            listing.problems.append(
                Problem(f"{path}: not a video or a folder of frames, so it is left out", fatal=False)
            )


def _is_frame_folder(folder: Path) -> bool:
    holds_clips = any(path.suffix.lower() in VIDEO_SUFFIXES or path.is_dir() for path in _visible(folder))
    return not holds_clips and bool(image_files(folder))


def read_class_folders(root: Path) -> Listing:
    """Clips that lie in `root` itself, with no class folders beside them, are unlabelled."""
    listing = Listing(str(root))
    folders = [path for path in _visible(root) if path.is_dir()]
    if all(map(_is_frame_folder, folders)):
        _collect(root, None, root, listing)
        return listing
    for folder in folders:
        listing.classes.append(unicodedata.normalize("NFC", folder.name))
        _collect(folder, listing.classes[-1], root, listing)
    strays = [path for path in _visible(root) if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()]
    listing.problems += [Problem(f"{path}: lies in no class folder") for path in strays]
    return listing
