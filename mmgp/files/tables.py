"""Tables as people and spreadsheets save them."""

import csv
import io
import unicodedata
from pathlib import Path

from charset_normalizer import from_bytes

from mmgp.errors import UserError
from mmgp.files.paths import PathLike

Row = tuple[int, list[str]]  # the line's number, and its cells


def _cells(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    return [(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader]


def read_rows(path: PathLike) -> list[Row]:
    """Without empty rows, empty columns, comments and stray spaces."""
    try:
        decoded = from_bytes(Path(path).read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    if decoded is None or "\0" in (text := str(decoded).lstrip("\ufeff").rstrip("\x1a")):
        raise UserError(f"{path}: not a text file; save it as CSV in UTF-8")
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


def as_text_cell(text: str) -> str:
    """So that a spreadsheet does not take it for a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
