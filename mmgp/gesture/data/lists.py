"""Lists of clips: Jester's first release, Qualcomm's, Kaggle's and MMAction2's."""

import os
import re
from collections import Counter
from pathlib import Path

from mmgp.errors import UserError
from mmgp.files.paths import is_hidden
from mmgp.files.tables import Row, name_key, read_rows
from mmgp.gesture.data import jester
from mmgp.gesture.data.listing import Clip, Listing
from mmgp.media.video import VIDEO_SUFFIXES
from mmgp.tasks.problems import Problem

_KIND = re.compile(r"(?<![a-z])(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)|(labels))(?![a-z])")
_ID_COLUMNS, _LABEL_COLUMNS = ("video id", "id", "clip", "video"), ("label", "class", "gesture")
_MOST_FOLDERS = 64  # more than this are clips, not places to look


def _folders(parent: Path) -> list[Path]:
    entries = [entry for entry in os.scandir(parent) if not entry.name.isdigit() and not is_hidden(entry.name)]
    folders = sorted(Path(entry.path) for entry in entries if entry.is_dir())
    return folders if len(folders) <= _MOST_FOLDERS else []


def _places(root: Path) -> list[Path]:
    near = _folders(root)
    return [root, *near, *(far for folder in near for far in _folders(folder))]


def find_lists(root: Path) -> dict[str, Path]:
    """By kind: train, val, test and labels. Names are better than indices, and answers better than none."""
    found: list[tuple[str, Path]] = []
    for place in _places(root):
        for name in sorted(name for name in os.listdir(place) if name.lower().endswith((".csv", ".tsv", ".txt"))):
            if not is_hidden(name) and (kinds := ["".join(match) for match in _KIND.findall(name.lower())]):
                found.append((min(kinds, key=lambda kind: kind == "labels"), place / name))
    found.sort(
        key=lambda entry: (entry[1].suffix == ".txt", "answers" not in entry[1].name, "_videos" in entry[1].name)
    )
    home = next((path.parent for kind, path in found if kind == "train"), None)
    found.sort(key=lambda entry: entry[1].parent != home)
    lists = dict(reversed(found))
    for kind, path in found:
        best = lists[kind]
        if (
            path != best
            and (path.parent, path.suffix) == (best.parent, best.suffix)
            and kind != "test"
            and "_videos" not in path.name
        ):
            raise UserError(f"{path.parent}: both {best.name} and {path.name} could be the {kind} list; move one away")
    return lists if lists.keys() - {"labels"} else {}


def read_class_names(path: Path) -> list[str]:
    """One name a line, perhaps with an index beside it."""
    names = [max(cells, key=lambda cell: (bool(cell), not cell.isdigit())) for _, cells in read_rows(path)]
    names = names[1:] if names and name_key(names[0]) in (*_LABEL_COLUMNS, "labels", "name") else names
    if repeated := [name for name, count in Counter(map(name_key, names)).items() if count > 1]:
        raise UserError(f"{path}: lists {repeated[0]!r} twice")
    return names


def _header(cells: list[str]) -> tuple[int, int | None] | None:
    names = [name_key(cell.replace("_", " ")) for cell in cells]
    clip, label = (
        next((names.index(name) for name in known if name in names), None) for known in (_ID_COLUMNS, _LABEL_COLUMNS)
    )
    return None if clip is None else (clip, label)


def _named_rows(rows: list[Row], path: Path) -> list[tuple[int, str, str]]:
    start, columns = next(
        ((i + 1, found) for i, (_, cells) in enumerate(rows[:10]) if (found := _header(cells))), (0, None)
    )
    width = len(rows[0][1])
    if columns is None and width > 2:
        raise UserError(f"{path}: has {width} columns but no header that names `video_id` and `label`")
    if columns and columns[1] is None and width == 2:
        columns = columns[0], 1 - columns[0]
    clip, label = columns or (0, 1 if width == 2 else None)
    return [
        (line, cells[clip], "" if label is None else cells[label])
        for line, cells in rows[start:]
        if not start or cells != rows[start - 1][1]  # joined files repeat their header
    ]


def _indexed_rows(rows: list[Row], path: Path, classes: list[str]) -> list[tuple[int, str, str]]:
    """MMAction2's: `folder frames index`, `video index`, and either without the index for a test list."""
    if not classes:
        raise UserError(f"{path}: gives labels as numbers, which needs a labels file with the names, one a line")
    found = []
    for line, (text, *_) in rows:
        match = re.fullmatch(r"(.+\.\w{2,4})(?: (-?\d+))?", text) or re.fullmatch(r"(.+?) \d+(?: (-?\d+))?", text)
        if match is None or (match[2] and not 0 <= int(match[2]) < len(classes)):
            raise UserError(f"{path}: line {line}: expected `folder frames index`, with an index below {len(classes)}")
        found.append((line, match[1], classes[int(match[2])] if match[2] else ""))
    return found


def read_list(path: Path, classes: list[str] | None = None) -> Listing:
    """`classes` are the names of the labels file, if there is one. Any other label is a problem."""
    rows = read_rows(path)
    if not rows:
        raise UserError(f"{path}: lists no clips")
    if len(rows[0][1]) == 1 and 2 * sum(bool(re.search(r" -?\d+$", cells[0])) for _, cells in rows) > len(rows):
        from_file, classes = bool(classes), classes or (list(jester.CLASSES) if "jester" in path.name.lower() else [])
        entries = _indexed_rows(rows, path, classes)
        # One line too many at the top of the labels file would rename every class.
        if from_file and "train" in path.name.lower() and all(label != classes[-1] for _, _, label in entries):
            raise UserError(
                f"{path}: never uses index {len(classes) - 1}, {classes[-1]!r}. The labels file must hold one line "
                f"for each index and no title; it starts with {classes[0]!r}"
            )
    else:
        entries = _named_rows(rows, path)
    spellings = Counter(label for _, _, label in entries if label)
    names = {name_key(name): name for name in classes or [name for name, _ in reversed(spellings.most_common())]}
    if not classes and names.keys() <= (official := {name_key(name): name for name in jester.CLASSES}).keys():
        names = {key: name for key, name in official.items() if key in names}
    elif not classes:
        names = dict(sorted(names.items()))
    listing, seen = Listing(str(path), classes=list(names.values())), set()
    spelled = {label: names.get(name_key(label)) for label in spellings}
    for line, clip, label in entries:
        clip = clip[:-2] if clip.endswith(".0") and clip[:-2].isdigit() else clip.replace("\\", "/")
        if spellings and not spelled.get(label):
            listing.problems.append(
                Problem(f"{path}: line {line}: " + (f"unknown label {label!r}" if label else "no label"))
            )
        elif not clip or clip in seen:
            listing.problems.append(Problem(f"{path}: line {line}: " + (f"duplicate id {clip}" if clip else "no id")))
        else:
            listing.clips.append(Clip(clip, spelled.get(label)))
        seen.add(clip)
    return listing


def _entries(folder: Path) -> dict[str, str]:
    """What an id can name: a folder, or a video with or without its suffix."""
    names = os.listdir(folder)
    videos = {stem: stem + suffix for stem, suffix in map(os.path.splitext, names) if suffix.lower() in VIDEO_SUFFIXES}
    return videos | {name: name for name in names}


def locate_clips(listing: Listing, root: Path, split: str) -> None:
    """Give each clip its path, in the folder that holds most of them."""
    wanted = {clip.id.partition("/")[0] for clip in listing.clips}
    folder, entries = max(
        ((place, _entries(place)) for place in _places(root)),
        key=lambda found: (len(wanted & found[1].keys()), found[0].name.lower().startswith(split)),
    )
    listing.clips = [clip._replace(path=os.path.join(folder, entries.get(clip.id, clip.id))) for clip in listing.clips]
    listing.problems += [
        Problem(f"{clip.path}: missing, but {Path(listing.source).name} lists it")
        for clip in listing.clips
        if clip.id not in entries and not os.path.exists(clip.path)
    ]
