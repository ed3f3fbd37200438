"""Layouts without lists: one folder for each class, which holds videos or folders of frames."""

import unicodedata
from collections import Counter
from functools import cached_property
from pathlib import Path

from natsort import natsorted

from mmgp.errors import UserError, first_few
from mmgp.files.paths import is_work_folder, visible_entries
from mmgp.gesture.data.listing import Clip, Listing, Split
from mmgp.media.images import IMAGE_SUFFIXES, is_animation
from mmgp.media.own_drawings import is_own_drawing
from mmgp.media.video import is_video
from mmgp.tasks.reports import Problem
from mmgp.tasks.splits import prefix_and_split


class _Folder:
    """A folder's clips, and the folders below it that are not clips themselves."""

    def __init__(self, path: Path, above: tuple[Path, ...] = ()) -> None:
        self.path = path
        self.videos: list[Path] = []
        self.pictures: list[Path] = []
        self.strays: list[Path] = []
        self.folders: list[_Folder] = []
        above = (*above, path.resolve())  # a link may lead back up
        for entry in visible_entries(path):
            if entry.suffix.lower() in IMAGE_SUFFIXES and not is_animation(entry):
                self.pictures += [] if is_own_drawing(entry) else [entry]
            elif entry.is_dir():
                self.folders += [] if is_work_folder(entry) or entry.resolve() in above else [_Folder(entry, above)]
            elif not is_video(entry):
                self.strays.append(entry)
            elif not is_own_drawing(entry):
                self.videos.append(entry)
        self.is_clip = bool(self.pictures) and not self.videos and not self.folders
        if self.is_clip:
            self.pictures = []  # there may be millions

    @cached_property
    def clips(self) -> list[Path]:
        return natsorted([*self.videos, *(folder.path for folder in self.folders if folder.is_clip)], key=str)

    @cached_property
    def groups(self) -> list["_Folder"]:
        """The folders in it that hold clips, at any depth."""
        return [folder for folder in self.folders if folder.clips or folder.groups]

    @property
    def is_empty(self) -> bool:
        return not (self.is_clip or self.videos or self.pictures or self.strays or self.folders)

    @property
    def name(self) -> str:
        return unicodedata.normalize("NFC", self.path.name)


def _collect(folder: _Folder, label: str | None, root: Path, split: Split) -> None:
    for path in folder.clips:
        if path.exists() and (path.is_dir() or path.stat().st_size):
            split.clips.append(Clip(path.relative_to(root).as_posix(), label, str(path)))
        else:
            split.problems.append(Problem(f"{path}: an empty clip"))
    for inner in folder.folders:
        if inner.is_empty:
            split.problems.append(Problem(f"{inner.path}: an empty clip"))
        elif not inner.is_clip:
            _collect(inner, label, root, split)
    split.problems += [
        Problem(f"{path}: not a video or a folder of frames, so it is left out", fatal=False)
        for path in folder.strays + folder.pictures
        if path.suffix != ".jsonl"  # our own predictions
    ]


def _read_classes(parent: _Folder, root: Path, split: Split) -> list[str]:
    """Add the clips in the class folders of `parent` to the split, and return the classes."""
    classes = [folder for folder in parent.folders if folder in parent.groups or folder.is_empty]
    for folder in classes:
        _collect(folder, folder.name, root, split)
    split.problems += [Problem(f"{path}: lies in no class folder", fatal=path.is_file()) for path in parent.clips]
    return [folder.name for folder in classes]


def _split_folders(root: _Folder) -> dict[str, _Folder]:
    """A folder called `test` is a split only if it, or one beside it, has class folders. Otherwise it is a class."""
    named = [(found[1], folder) for folder in root.groups if (found := prefix_and_split(folder.name))]
    if not any(folder.groups for _, folder in named) and len(named) < len(root.groups):
        return {}
    splits: dict[str, _Folder] = {}
    for split, folder in sorted(named, key=lambda entry: "frames" in entry[1].name):
        if split in splits and "frames" not in folder.name:  # sense keeps frames_train beside videos_train
            raise UserError(f"{root.path}: both {splits[split].name} and {folder.name} could be the {split} split")
        splits.setdefault(split, folder)
    return splits


def _inside_wrappers(folder: _Folder) -> _Folder:
    """An archive often unpacks into one more folder."""
    while len(folder.groups) == 1 and folder.groups[0].groups and not folder.clips and not _split_folders(folder):
        folder = folder.groups[0]
    return folder


def _require_one_reading(parent: _Folder) -> None:
    inner = Counter(below.name for folder in parent.groups for below in folder.groups)
    if len(parent.groups) > 1 and (max(inner.values(), default=0) > 1 or not any(f.clips for f in parent.groups)):
        outer = first_few([folder.name for folder in parent.groups])
        raise UserError(
            f"{parent.path}: the classes could be {outer} (--layout class-folders), "
            f"or {first_few(list(inner))} (--layout person-folders)"
        )


def read_folders(path: Path, stated: bool, people_above: bool = False) -> Listing | None:
    """CLASS/CLIP, or with `people_above` PERSON/CLASS/CLIP; either perhaps inside split folders."""
    root = _inside_wrappers(_Folder(path))
    if not root.groups and not root.clips:
        return None
    folders = _split_folders(root)
    listing = Listing({}, [])
    for name, folder in (folders or {"train": root}).items():
        folder = _inside_wrappers(folder)
        split = listing.splits[name] = Split(str(folder.path))
        if not stated:
            _require_one_reading(folder)
        if not folder.groups:  # clips without labels, to predict
            _collect(folder, None, folder.path, split)
            continue
        parents = folder.groups if people_above else [folder]
        classes = [label for parent in parents for label in _read_classes(parent, folder.path, split)]
        if name == "train" or not listing.classes:
            listing.classes = natsorted(set(classes))
    if folders:
        others = [*root.videos, *(folder.path for folder in root.groups if not prefix_and_split(folder.name))]
        listing.problems += [Problem(f"{path}: is in no split, so it is left out", fatal=False) for path in others]
    return listing
