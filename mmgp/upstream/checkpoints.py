"""Load MMEngine checkpoints as data: nothing in one is ever run."""

import os
import pickle
import re
from collections.abc import Callable
from copy import deepcopy
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader

from mmgp.errors import UserError
from mmgp.files.paths import file_version
from mmgp.models.downloads import cached_download
from mmgp.upstream.old_checkpoints import MAGIC, as_zip

CONFIG_TEXT_KEY = "mmgp_config_text"  # in the meta that is loaded; upstream does not look there


def _history_statistic(owner: object, name: str) -> Callable[..., Any]:
    """Stands in for `getattr`, which the pickle of a HistoryBuffer asks for."""
    if owner is HistoryBuffer and name in ("min", "max", "mean", "current"):
        return getattr(HistoryBuffer, name)
    raise pickle.UnpicklingError(f"Unsupported global: attribute {name}")


def _empty_bytes() -> bytes:
    """Stands in for `bytes`, through which an empty array pickles its content."""
    return b""


def _data_types() -> list[Any]:
    rebuilders = {"_reconstruct": np.zeros(0).__reduce__()[0], "scalar": np.float32(0).__reduce__()[0]}
    return [
        HistoryBuffer,
        np.ndarray,
        np.dtype,
        *{type(np.dtype(code)) for code in "?bBhHiIlLqQefdSU"},
        *[
            (function, f"numpy.{core}.multiarray.{name}")
            for name, function in rebuilders.items()
            for core in ("core", "_core")
        ],
        (_history_statistic, "builtins.getattr"),
        (_empty_bytes, "builtins.bytes"),
    ]


def load_from_local(filename: str | os.PathLike[str], map_location: Any = "cpu") -> dict[str, Any]:
    """Read a checkpoint file, or raise a UserError that says why it cannot be read."""
    path = os.path.expanduser(filename)
    if not os.path.isfile(path):
        raise UserError(f"{filename}: no such checkpoint")
    try:
        with open(path, "rb") as file, torch.serialization.safe_globals(_data_types()):
            source = as_zip(file) if file.peek().startswith(MAGIC) else file
            checkpoint = torch.load(source, map_location=map_location or "cpu", weights_only=True)
    except Exception as error:  # damaged bytes surface as almost any exception
        if re.search("Unsupported global|unsupported GLOBAL", str(error)):
            raise UserError(f"{filename}: refused, since it holds Python objects that could run code") from error
        raise UserError(f"{filename}: not a checkpoint, or cut off") from error
    weights = checkpoint.get("state_dict", checkpoint) if isinstance(checkpoint, dict) else None
    if not isinstance(weights, dict) or not any(torch.is_tensor(value) for value in weights.values()):
        raise UserError(f"{filename}: not a checkpoint: it holds no weights")
    # These are Python text, and Runner.resume and the stock inferencers would run them.
    meta = meta_of(checkpoint)
    meta.pop("config", None)
    if "cfg" in meta:
        meta[CONFIG_TEXT_KEY] = meta.pop("cfg")
    if isinstance(hub := checkpoint.get("message_hub"), dict) and isinstance(hub.get("runtime_info"), dict):
        hub["runtime_info"].pop("cfg", None)
    return checkpoint


def meta_of(checkpoint: dict[str, Any]) -> dict[str, Any]:
    meta = checkpoint.get("meta")
    return meta if isinstance(meta, dict) else {}


@lru_cache(maxsize=8)
def _meta_of_version(filename: str, *_real_path_and_version: object) -> dict[str, Any]:
    return meta_of(load_from_local(filename))


def read_meta(filename: str | os.PathLike[str]) -> dict[str, Any]:
    """Returns a checkpoint's `meta`. It refuses the same files as `load_from_local`.

    Reading a checkpoint takes about a second, and one command asks several times, so the answer is kept.
    """
    path = os.path.expanduser(filename)
    version = (os.path.realpath(path), file_version(path)) if os.path.isfile(path) else ()
    return deepcopy(_meta_of_version(os.fspath(filename), *version))


def load_from_http(filename: str, map_location: Any = "cpu", **_: Any) -> dict[str, Any]:
    return load_from_local(cached_download(filename, verify=load_from_local), map_location)


def load_as_data_only() -> None:
    """The stock loaders fail under torch's `weights_only`, and would be unsafe without it."""
    CheckpointLoader.register_scheme("", load_from_local, force=True)
    CheckpointLoader.register_scheme(("http://", "https://"), load_from_http, force=True)
