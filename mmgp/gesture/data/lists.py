"""Layouts with lists. Each is known by its files' names, and by rows that name clips which are there."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from mmgp.errors import UserError
from mmgp.files.tables import Row, read_rows
from mmgp.gesture.data.class_names import looks_like_class_names
from mmgp.gesture.data.labelling import labelled_listing
from mmgp.gesture.data.listing import Listing
from mmgp.gesture.data.locating import Tree
from mmgp.gesture.data.rows import (
    Entry,
    has_label_column,
    header_position,
    indexed_entries,
    is_indexed,
    table_entries,
    ucf101_entries,
)
from mmgp.media.clips import image_files
from mmgp.media.video import VIDEO_SUFFIXES
from mmgp.tasks.splits import SPLITS, prefix_and_split, split_in_path

Parser = Callable[[list[Row], Path], list[Entry]]

_UCF101_LIST = re.compile(r"(train|test)list0\d\.txt", re.IGNORECASE)
# Results of a model, and HMDB51's files for each class, whose numbers are not labels.
_NOT_LISTS = re.compile(r"predict|preds|result|output|submission|._test_split\d$")
_TABLE_NAMES = ("labels", "clips", "videos", "annotations", "data", "dataset", "metadata")


class ListFinder:
    """`stated` holds the lists that the user named, by split. `layout_is_stated` silences doubts about the layout."""

    def __init__(self, tree: Tree, stated: dict[str, Path], layout_is_stated: bool) -> None:
        self.tree = tree
        self.stated = stated
        self.layout_is_stated = layout_is_stated
        self.tables = [path for path in tree.tables() if not _NOT_LISTS.search(path.stem.lower())]
        self._rows: dict[Path, list[Row]] = {}

    def rows(self, path: Path) -> list[Row]:
        if path not in self._rows:
            self._rows[path] = read_rows(path)
        return self._rows[path]

    def names_clips(self, path: Path) -> bool:
        """Whether a first cell, or any cell with a video's suffix, is a clip that is there."""
        try:
            rows = [cells for _, cells in self.rows(path)[:50]]
        except UserError:
            return False
        videos = [cell for cells in rows for cell in cells if Path(cell).suffix.lower() in VIDEO_SUFFIXES]
        firsts = [re.sub(r"( -?\d+)+$", "", cells[0]) for cells in rows if cells[0]]
        return self.tree.holds_any(videos + [name for name in firsts if not self._is_class_folder(name)])

    def _is_class_folder(self, name: str) -> bool:
        folders = (place / name for place in self.tree.places if os.path.isdir(place / name))
        return any(not image_files(folder) for folder in folders)

    def _preferred(self, paths: list[Path], split: str, home: Path | None) -> Path:
        """Answers before none, the train list's folder before others, frames before videos, the first of three
        splits.
        """

        def demerit(path: Path) -> tuple:
            later_fold = bool(re.search(r"(split_?|list0)[2-9]", path.stem.lower()))
            return "answers" not in path.stem, path.parent != home, "_videos" in path.stem, later_fold

        best, *others = sorted(paths, key=demerit)
        for other in others:
            if demerit(other) == demerit(best) and self.rows(other) != self.rows(best):
                raise UserError(f"{self.tree.root}: both {best} and {other} could be the {split} list; move one away")
        return best

    def _by_split(self, fits: Callable[[Path], bool]) -> dict[str, Path]:
        """One list for each split. The others have to be named like the train list."""
        named = [(path, *found) for path in self.tables if (found := prefix_and_split(path.stem))]
        named = [entry for entry in named if entry[0] not in self.stated.values() and entry[2] not in self.stated]
        chosen, prefixes = {split: path for split, path in self.stated.items() if fits(path)}, None
        if self.stated and not chosen:
            return {}
        for split in SPLITS:
            home = chosen["train"].parent if "train" in chosen else None
            paths = {
                path: prefix
                for path, prefix, own in named
                if own == split and (prefixes is None or prefix in prefixes) and fits(path)
            }
            if paths:
                chosen[split] = self._preferred(
                    [path for path in paths if self.names_clips(path)] or [*paths], split, home
                )
                prefixes = prefixes or {"", paths[chosen[split]]}
        return chosen

    def _names_file(self, home: Path) -> Path | None:
        paths = [path for path in self.tables if looks_like_class_names(path) and not self._lists_videos(path)]
        return self._preferred(paths, "class", home) if paths else None

    def _lists_videos(self, path: Path) -> bool:
        cells = (cell for _, cells in self.rows(path)[:20] for cell in cells)
        return any(Path(cell).suffix.lower() in VIDEO_SUFFIXES for cell in cells)

    def _read(self, files: dict[str, Path], parse: Parser, names_file: Path | None = None) -> Listing | None:
        try:
            lists = {split: (path, parse(self.rows(path), path)) for split, path in files.items()}
            if not lists:
                return None
            names_file = names_file or self._names_file(next(iter(files.values())).parent)
            return labelled_listing(self.tree, lists, names_file, parse is not table_entries, self.layout_is_stated)
        except UserError:
            if self.stated or self.layout_is_stated or any(map(self.names_clips, files.values())):
                raise
            return None  # a table of something else, such as videos to download

    def _is_mmaction2s(self, path: Path) -> bool:
        return not _UCF101_LIST.fullmatch(path.name) and bool(self.rows(path)) and is_indexed(self.rows(path))

    def _is_bare(self, path: Path) -> bool:
        """A list of clips without labels fits either layout."""
        return bool(self.rows(path)) and len(self.rows(path)[0][1]) == 1 and not is_indexed(self.rows(path))

    def csv_lists(self) -> Listing | None:
        files = self._by_split(
            lambda path: (
                not _UCF101_LIST.fullmatch(path.name) and bool(self.rows(path)) and not self._is_mmaction2s(path)
            )
        )
        if all(map(self._is_bare, files.values())) and self._by_split(self._is_mmaction2s):
            return None
        return self._read(files, table_entries)

    def mmaction2_lists(self) -> Listing | None:
        if not (files := self._by_split(self._is_mmaction2s)):
            return None
        bare = self._by_split(
            lambda path: self._is_bare(path) and self._lists_videos(path) and "list0" not in path.name
        )
        return self._read(bare | files, indexed_entries)

    def ucf101_lists(self) -> Listing | None:
        files = self._by_split(lambda path: bool(_UCF101_LIST.fullmatch(path.name)))
        names_file = next((path for path in self.tables if path.name.lower() == "classind.txt"), None)
        return self._read(files, ucf101_entries, names_file) if names_file else None

    def _is_clip_table(self, path: Path) -> bool:
        if split_in_path(path.name) or not self.names_clips(path):
            return False
        rows = self.rows(path)
        if (at := header_position(rows)) is None:
            has_labels = len(rows[0][1]) == 2 and path.stem.lower() in _TABLE_NAMES
        else:
            has_labels = has_label_column(rows[at][1])
        if not has_labels:
            return False
        # The indices in a file of class names may happen to be clips' ids, but no name in it repeats.
        labels = [entry.label for entry in table_entries(rows, path) if entry.label]
        return self._lists_videos(path) or len(set(labels)) < len(labels)

    def clip_table(self) -> Listing | None:
        if self.stated or not (paths := list(filter(self._is_clip_table, self.tables))):
            return None
        path = self._preferred(paths, "only", None)
        entries: dict[str, list[Entry]] = defaultdict(list)
        rows = table_entries(self.rows(path), path)
        has_splits = any(entry.split for entry in rows)
        for entry in rows:
            if not (split := split_in_path(entry.split) if has_splits else "train"):
                raise UserError(f"{path}: line {entry.line}: the split {entry.split!r} is not train, val or test")
            entries[split].append(entry)
        self.tables = [table for table in self.tables if table != path]  # it may be called labels.csv
        lists = {split: (path, own) for split, own in entries.items()}
        return labelled_listing(self.tree, lists, self._names_file(path.parent), False, self.layout_is_stated)
