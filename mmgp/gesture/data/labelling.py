"""From the rows of a dataset's lists to labelled clips."""

import os
from collections import Counter
from pathlib import Path, PurePosixPath

from mmgp.errors import UserError
from mmgp.files.tables import name_key
from mmgp.gesture.data import jester
from mmgp.gesture.data.class_names import read_class_names, whole_number
from mmgp.gesture.data.listing import Clip, Listing, Split
from mmgp.gesture.data.locating import Tree
from mmgp.gesture.data.rows import Entry
from mmgp.tasks.reports import Problem

Lists = dict[str, tuple[Path, list[Entry]]]  # by split


def _names_by_folder(entries: list[Entry], path: Path) -> dict[int, str]:
    """Without a file of names, indices will do if each has a folder of its own."""
    pairs = {(int(entry.label), PurePosixPath(entry.clip).parent.name) for entry in entries if entry.label}
    if not len(pairs) == len(dict(pairs)) == len({folder for _, folder in pairs if folder}):
        raise UserError(f"{path}: gives labels as numbers, which needs a label_map.txt with the names, one a line")
    return dict(sorted(pairs))


def names_in_use(labels: Counter[str]) -> list[str]:
    """Each in its commonest spelling. Jester's classes come in their official order."""
    names = {name_key(name): name for name, _ in reversed(labels.most_common())}
    official = {name_key(name): name for name in jester.CLASSES}
    if names.keys() <= official.keys():
        return [name for key, name in official.items() if key in names]
    return [name for _, name in sorted(names.items())]


def _class_table(lists: Lists, names_file: Path | None, indexed: bool) -> tuple[list[str], dict[str, str]]:
    """The classes in order, and the class that each label of the lists stands for."""
    path, entries = lists.get("train") or next(iter(lists.values()))
    labels = {entry.label for _, entries in lists.values() for entry in entries} - {""}
    if names_file:
        names = read_class_names(names_file, set(map(name_key, labels)))
    elif indexed:
        names = dict(enumerate(jester.CLASSES)) if "jester" in path.name.lower() else _names_by_folder(entries, path)
    else:
        names = dict(enumerate(names_in_use(Counter(entry.label for entry in entries if entry.label))))
    by_name = {name_key(name): name for name in names.values()}
    meanings = {label: by_name[name_key(label)] for label in labels if name_key(label) in by_name}
    if indexed or (names_file and not meanings):
        meanings |= {
            label: names[index] for label in labels if (index := whole_number(label)) in names and index is not None
        }
        last = list(names.values())[-1] if names else None
        # One line too many at the top of the file would rename every class.
        if (
            names_file
            and labels
            and "train" in lists
            and last not in meanings.values()
            and not jester.has_all(names.values())
        ):
            raise UserError(
                f"{path}: never uses index {max(names, default=0)}, {last!r}. {names_file.name} must hold one line "
                f"for each index and no title; it starts with {next(iter(names.values()), '')!r}"
            )
    return list(names.values()), meanings


def _split(path: Path, entries: list[Entry], meanings: dict[str, str]) -> Split:
    split, seen = Split(str(path)), set()
    is_labelled = any(entry.label for entry in entries)
    for line, clip, label, _ in entries:
        if is_labelled and label not in meanings:
            split.problems.append(
                Problem(f"{path}: line {line}: " + (f"unknown label {label!r}" if label else "no label"))
            )
        elif not clip or clip in seen:
            split.problems.append(Problem(f"{path}: line {line}: " + (f"duplicate id {clip}" if clip else "no id")))
        else:
            split.clips.append(Clip(clip, meanings.get(label)))
        seen.add(clip)
    return split


def _folder_conflicts(split: Split, classes: list[str]) -> list[Problem]:
    known = {name_key(name): name for name in classes}
    in_folder = {clip: os.path.basename(os.path.dirname(clip.path)) for clip in split.clips if not clip.missing}
    class_of = {folder: known.get(name_key(folder)) for folder in set(in_folder.values())}
    if len(class_of) < 2:  # one folder of clips may be called anything
        return []
    return [
        Problem(
            f"{clip.path}: {Path(split.source).name} calls it {clip.label!r}, but it lies in another class's folder; "
            "say which holds with --layout"
        )
        for clip, folder in in_folder.items()
        if clip.label and class_of[folder] not in (None, clip.label)
    ]


def labelled_listing(tree: Tree, lists: Lists, names_file: Path | None, indexed: bool, stated: bool) -> Listing:
    classes, meanings = _class_table(lists, names_file, indexed)
    listing = Listing({name: _split(path, entries, meanings) for name, (path, entries) in lists.items()}, classes)
    if names_file:
        listing.notes.append(f"The class names are from {names_file}.")
    if "train" in lists and not jester.has_all(classes):
        listing.classes = [name for name in classes if name in meanings.values()]
        listing.problems += [
            Problem(f"{names_file}: no list uses {name!r}, so it is not a class", fatal=False)
            for name in classes
            if name not in listing.classes
        ]
    for name, split in listing.splits.items():
        tree.locate(split, name)
        split.problems += [] if stated else _folder_conflicts(split, listing.classes)
    return listing
