"""Reading users' text and JSON, with errors that name the file and the field."""

import codecs
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from mmgp.errors import UserError
from mmgp.files.paths import PathLike

Record = TypeVar("Record", bound=BaseModel)


# Western words mix accented letters with plain ones. Other scripts, misread as Windows-1252, do not.
_ACCENTED = "[^\x00-\x7f\xa0]"
_NOT_WESTERN = re.compile(f"{_ACCENTED}{{3}}|(?<![A-Za-z]){_ACCENTED}{{2}}(?![A-Za-z])|Ã{_ACCENTED}")


def read_text(path: PathLike) -> str:
    """UTF-8, or what Excel and Notepad also save: UTF-16 with its mark, and Windows-1252."""
    from bs4.dammit import UnicodeDammit  # late: few commands read text

    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    if content in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE):  # the library takes no text for a failure
        return ""
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    is_unicode = (decoded.original_encoding or "utf-8").startswith("utf")
    is_western = decoded.original_encoding == "windows-1252" and not _NOT_WESTERN.search(text)
    if "\0" in text or decoded.contains_replacement_characters or not (is_unicode or is_western):
        raise UserError(f"{path}: is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return text.rstrip("\x1a")


def read_json(path: PathLike, object_hook: Callable[[dict], Any] | None = None) -> Any:
    try:
        return json.loads(Path(path).read_bytes(), object_hook=object_hook)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: not valid JSON: {error}") from error


def validated(kind: type[Record], data: Any, where: str) -> Record:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise UserError(": ".join(filter(None, [where, field, first["msg"]]))) from error
