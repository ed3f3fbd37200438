"""Tables as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence

from mmgp.errors import UserError
from mmgp.files.paths import PathLike
from mmgp.files.reading import read_text
from mmgp.files.writing import write_whole

Row = tuple[int, list[str]]  # the line's number, and its cells


def _cells(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    return [(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader]


def read_rows(path: PathLike) -> list[Row]:
    """Without empty rows, empty columns, comments and stray spaces."""
    text = read_text(path)
    lines = [line for line in text.splitlines() if line.strip()]
    delimiter = max(";\t,|", key=lambda mark: sum(mark in line for line in lines))
    try:
        rows = _cells(text, delimiter if 2 * sum(delimiter in line for line in lines) > len(lines) else "\x1f")
    except csv.Error as error:
        raise UserError(f"{path}: not a table: {error}") from error
    rows = [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith(("# ", "sep="))]
    used = sorted({column for _, cells in rows for column, cell in enumerate(cells) if cell})
    return [(line, [cells[column] if column < len(cells) else "" for column in used]) for line, cells in rows]


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spacing or Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def column_key(cell: str) -> str:
    """Equal for headers such as `video_id`, `Video ID` and `videoId`."""
    return re.sub(r"[\W_]", "", name_key(cell))


def as_text_cell(text: str) -> str:
    """So that a spreadsheet does not take it for a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [as_text_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def write_rows(path: PathLike, rows: Iterable[Sequence[object]]) -> None:
    """As CSV, with the mark that tells Excel that it is UTF-8."""
    write_whole(path, csv_text(rows).encode("utf-8-sig"))
