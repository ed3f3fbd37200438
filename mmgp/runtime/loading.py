"""Opening whatever names a model: a model file, ONNX, a checkpoint or a checkpoint's URL."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mmgp.errors import UserError
from mmgp.files.paths import PathLike, sha256
from mmgp.models import cards
from mmgp.models.downloads import cache_folder, cached_download
from mmgp.models.model_file import Model, card_from_metadata, read_model_file, write_model_file
from mmgp.runtime.plugin import convert_checkpoint
from mmgp.runtime.runtimes import RUNTIMES, Run, run_graph, run_model, usable_cores


class Network(NamedTuple):
    card: cards.Card
    run: Run


def local_file(source: PathLike) -> Path:
    path = (
        cached_download(str(source)) if str(source).startswith(("http://", "https://")) else Path(source).expanduser()
    )
    if not path.is_file():
        raise UserError(f"{source}: no such model file")
    return path


def file_kind(path: Path) -> str:
    """By its first bytes, so that its name does not matter: "model", "onnx" or "checkpoint"."""
    with path.open("rb") as file:
        start = file.read(10)
    return "model" if start[7:] == b'\0{"' else "onnx" if start[:1] == b"\x08" else "checkpoint"


def open_model(path: Path) -> Model:
    """A checkpoint needs torch, so it is converted once and kept in the cache."""
    if file_kind(path) == "model":
        return read_model_file(path)
    # A published checkpoint's name says what it was trained on.
    cached = cache_folder() / "models" / f"{path.stem[:100]}-{sha256(path)[:32]}-v{cards.VERSION}.mmgp"
    if os.path.isfile(cached):
        return read_model_file(cached)._replace(source=str(path))
    model = convert_checkpoint(path)
    with suppress(UserError, OSError):  # the cache may be read-only
        write_model_file(cached, model)
    return model


def onnx_card(graph: bytes, path: Path) -> cards.Card:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(graph)
    except DecodeError as error:
        raise UserError(f"{path}: not an ONNX file, or cut off") from error
    return card_from_metadata({entry.key: entry.value for entry in model.metadata_props}, path)


def _opened(path: Path, task: str) -> tuple[cards.Card, Model | bytes]:
    """The card, and the model or else its ONNX graph."""
    content = path.read_bytes() if file_kind(path) == "onnx" else open_model(path)
    card = onnx_card(content, path) if isinstance(content, bytes) else content.card
    if card.task != task:
        raise UserError(f"{path}: is a {card.task} model, but a {task} model is needed")
    return card, content


def card_in(path: Path, task: str) -> cards.Card:
    return _opened(path, task)[0]


def load_network(source: PathLike, task: str, runtime: str = "auto", threads: int | None = None) -> Network:
    if runtime not in RUNTIMES:
        raise UserError(f"the runtime must be one of {', '.join(RUNTIMES)}, but got {runtime!r}")
    card, content = _opened(local_file(source), task)
    if isinstance(content, Model):
        return Network(card, run_model(content, runtime, threads or usable_cores()))
    if runtime in ("engine", "cuda"):
        raise UserError(f"{source}: ONNX runs on onnxruntime or openvino; for {runtime}, export a .mmgp file")
    return Network(card, run_graph(content, runtime, threads or usable_cores()))
