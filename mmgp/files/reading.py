"""Reading users' JSON, with errors that name the file and the field."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from mmgp.errors import UserError
from mmgp.files.paths import PathLike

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
