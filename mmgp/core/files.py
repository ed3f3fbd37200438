"""Reading users' JSON, and writing files that are either whole or absent."""

import filecmp
import itertools
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from mmgp.errors import UserError

PathLike = str | os.PathLike[str]
Record = TypeVar("Record", bound=BaseModel)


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


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a file to write, which takes the place of `path` once it is whole and on disk."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UserError(f"{path}: could not be written: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: PathLike, content: bytes | str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_json(path: PathLike, data: Any) -> None:
    write_whole(path, json.dumps(data, indent=1) + "\n")


def is_hidden(name: str) -> bool:
    """Left by an operating system, an archiver or an editor, not by the user."""
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def content_twins(first: Iterable[str], second: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Files of `second` that `first` has too, under any name. Only files of equal size are opened."""
    by_size = defaultdict(list)
    for path in filter(os.path.isfile, first):
        by_size[os.path.getsize(path)].append(path)
    for path in filter(os.path.isfile, second):
        same_size = by_size.get(os.path.getsize(path), [])
        if twin := next((other for other in same_size if filecmp.cmp(other, path, shallow=False)), None):
            yield twin, path


def fresh_folder(wanted: Path) -> Path:
    """`wanted`, or the first of wanted2, wanted3, ... that does not exist."""
    paths = (wanted.with_name(f"{wanted.name}{number if number > 1 else ''}") for number in itertools.count(1))
    return next(path for path in paths if not path.exists())
