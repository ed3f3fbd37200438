"""The rows of one list of clips, in each of its forms."""

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from mmgp.errors import UserError, first_few
from mmgp.files.tables import Row, column_key, name_key
from mmgp.tasks.splits import split_in_path

# In order of preference, as `column_key` spells them.
_CLIP_COLUMNS = (
    "path", "filepath", "videopath", "clippath", "filename", "file", "videofile", "videoname", "clipname", "video",
    "clip", "videoid", "clipid", "folder", "id",
)  # fmt: skip
_NAME_COLUMNS = ("label", "class", "gesture", "labelname", "classname", "category", "action", "tag", "labels", "name")
_INDEX_COLUMNS = ("labelid", "classid", "labelindex", "classindex", "index")
_SPLIT_COLUMNS = ("split", "subset", "set", "partition")
_HEADER_ROWS = 10  # a title may stand above it


class Entry(NamedTuple):
    line: int
    clip: str
    label: str  # a name, an index, or nothing
    split: str = ""


def _clip_id(cell: str) -> str:
    return re.sub(r"^(\d+)\.0$", r"\1", cell.replace("\\", "/").removeprefix("./").rstrip("/"))


def _column(header: list[str], names: tuple[str, ...]) -> int | None:
    keys = [column_key(cell) for cell in header]
    return next((keys.index(name) for name in names if name in keys), None)


def header_position(rows: list[Row]) -> int | None:
    return next(
        (at for at, (_, cells) in enumerate(rows[:_HEADER_ROWS]) if _column(cells, _CLIP_COLUMNS) is not None), None
    )


def _require_agreement(rows: list[Row], name: int, index: int, path: Path) -> None:
    for one, other in (index, name), (name, index):
        seen = defaultdict(set)
        for _, cells in rows:
            if cells[one] and cells[other]:
                seen[name_key(cells[one])].add(name_key(cells[other]))
        if clash := next(((key, values) for key, values in seen.items() if len(values) > 1), None):
            raise UserError(
                f"{path}: its names and indices disagree: {clash[0]!r} goes with {first_few(sorted(clash[1]))}. "
                "Delete the column that is not the class"
            )


def table_entries(rows: list[Row], path: Path) -> list[Entry]:
    """`clip;label`, `clip;name;index`, or any columns under a header."""
    width, at = len(rows[0][1]), header_position(rows)
    clip, name, index, split = 0, 1 if width > 1 else None, None, None
    if at is not None:
        header = rows[at][1]
        rows = [row for row in rows[at + 1 :] if row[1] != header]  # joined files repeat it
        clip = _column(header, _CLIP_COLUMNS) or 0
        name, index, split = (_column(header, names) for names in (_NAME_COLUMNS, _INDEX_COLUMNS, _SPLIT_COLUMNS))
        if name is None:
            name, index = 1 - clip if width == 2 and split is None else index, None
    elif width == 3 and all(cells[2].isdecimal() for _, cells in rows):
        index = 2
    elif width > 2:
        raise UserError(f"{path}: has {width} columns but no header that names `video` and `label`")
    if name is not None and index is not None and len({cells[index] for _, cells in rows}) < len(rows):
        _require_agreement(rows, name, index, path)  # an index that differs in every row only counts the rows
    return [
        Entry(line, _clip_id(cells[clip]), "" if name is None else cells[name], "" if split is None else cells[split])
        for line, cells in rows
    ]


def _as_line(cells: list[str]) -> str:
    return " ".join(filter(None, cells))


def is_indexed(rows: list[Row]) -> bool:
    """Whether most rows are MMAction2's `video index` or `folder frames index`."""
    sample = [cells for _, cells in rows[:100]]
    if len(sample[0]) == 3:  # with tabs
        return all(cells[1].isdecimal() and cells[2].isdecimal() for cells in sample)
    return len(sample[0]) == 1 and 2 * sum(bool(re.search(r" -?\d+$", cells[0])) for cells in sample) > len(sample)


def indexed_entries(rows: list[Row], path: Path) -> list[Entry]:
    """MMAction2's: `video index` or `folder frames index`. A test list may lack the index."""
    lines = [(line, _as_line(cells)) for line, cells in rows]
    # In `folder 3` the number could be either. With an index, most lines have two numbers or a video's suffix.
    lacks_indices = split_in_path(path.name) == "test" and "rawframes" in path.name
    one_number = r"(.+?) \d+()" if lacks_indices else r"(.+?) (-?\d+)"
    patterns = [re.compile(form) for form in (r"(.+\.[A-Za-z]\w{1,3})(?: (-?\d+))?", r"(.+?) \d+ (-?\d+)", one_number)]
    entries = []
    for line, text in lines:
        if not (match := next(filter(None, (pattern.fullmatch(text) for pattern in patterns)), None)):
            raise UserError(f"{path}: line {line}: expected `video index` or `folder frames index`")
        entries.append(Entry(line, _clip_id(match[1]), "" if match[2] in (None, "-1") else match[2]))
    return entries


def ucf101_entries(rows: list[Row], path: Path) -> list[Entry]:
    """`Class/video.avi index`. The test list has no index, so there the folder is the label."""
    return [
        entry._replace(label=entry.label or PurePosixPath(entry.clip).parent.name)
        for entry in indexed_entries(rows, path)
    ]


def has_label_column(header: list[str]) -> bool:
    return _column(header, _NAME_COLUMNS + _INDEX_COLUMNS[:-1]) is not None
