"""Opens a model of any form: a published name, a file or URL of ours, MMDeploy's export, or a checkpoint."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmgp.addresses import is_web_address
from mmgp.errors import UserError
from mmgp.files.cache import cache_folder, is_cached, trim_cache, writing_to_cache
from mmgp.files.paths import PathLike, sha256
from mmgp.files.reading import read_bytes
from mmgp.files.zips import is_zip, require_intact
from mmgp.models import cards
from mmgp.models.downloads import cached_download
from mmgp.models.mediapipe_hands import onnx_files, read_mediapipe_hands
from mmgp.models.mmdeploy import has_pipeline_beside, is_mmdeploy, read_mmdeploy
from mmgp.models.model_file import Model, model_file_bytes, read_model_file
from mmgp.models.onnx_file import MOST_ONNX_BYTES, parsed_graph, stored_card
from mmgp.models.published import PUBLISHED
from mmgp.runtime.plugin import convert, require_checkpoint, require_plugin
from mmgp.runtime.sessions import Run, on_onnxruntime


class Network(NamedTuple):
    """A model that is ready to run: `run` takes a normalised float32 batch of the card's `input_shape`."""

    card: cards.Card
    run: Run


def _joined_hand_files(files: list[Path]) -> Path:
    """Joins MediaPipe's two downloaded files into one model file in the cache."""
    path = cache_folder("models") / f"mediapipe-hands-{sha256(*files)[:32]}-v{cards.VERSION}.mmgp"
    if not is_cached(path):
        with writing_to_cache(path) as partial:
            partial.write_bytes(model_file_bytes(read_mediapipe_hands(files, path)))
    return path


def local_file(source: PathLike) -> Path:
    """Returns the model's file, which is downloaded if necessary.

    A local file takes precedence over a published model of the same name.
    """
    path = Path(source).expanduser()
    if os.path.exists(path):
        return path
    if published := PUBLISHED.get(str(source).lower()):
        if published.needs_plugin:
            require_plugin(f"{source} is published as a checkpoint, and opening it")
        if published.second_url:
            return _joined_hand_files(
                [cached_download(url, _require_model) for url in (published.url, published.second_url)]
            )
        return cached_download(published.url, _require_model)
    if is_web_address(source):
        return cached_download(str(source), _require_model)
    raise UserError(f"{source}: no such model file; `mmgp models` lists the published ones")


def file_kind(path: Path) -> str:
    """Returns "model", "onnx", "mmdeploy", "hands" or "checkpoint". It looks at the content, and not at the name."""
    if is_mmdeploy(path):
        return "mmdeploy"
    if path.is_dir() and len(onnx_files(path)) == 2:
        return "hands"
    if path.is_dir():
        raise UserError(f"{path}: is a folder with neither MMDeploy's pipeline.json nor MediaPipe's two ONNX files")
    with path.open("rb") as file:
        start = file.read(10)
    if start[7:] == b'\0{"':  # safetensors
        return "model"
    if start.startswith(b"\x08"):
        return "onnx"
    if is_zip(path) or start.startswith(b"\x80"):  # older checkpoints are plain pickles
        return "checkpoint"
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        raise UserError(f"{path}: is a web page, and not a model")
    raise UserError(f"{path}: is not a checkpoint, a model file, an ONNX file or MMDeploy's export")


def _require_model(path: Path) -> None:
    """Opens a file that was just downloaded, to see that it is a model and that it is whole."""
    kind = file_kind(path)
    if kind == "model":
        read_model_file(path)
    elif kind == "onnx":
        parsed_graph(read_bytes(path, MOST_ONNX_BYTES), path)
    elif is_zip(path):
        require_intact(path)
    if kind == "checkpoint":
        require_checkpoint(path)


def _converted(path: Path, config: str | None) -> Model:
    """Converts a checkpoint, which needs PyTorch, and caches the result.

    With a config nothing is cached, since the config's own code may change.
    """
    if config:
        return convert(path, config)
    # A published checkpoint's name says what it was trained on.
    cached = cache_folder("models") / f"{path.stem[:40]}-{sha256(path)[:32]}-v{cards.VERSION}.mmgp"
    if is_cached(cached):
        return read_model_file(cached)._replace(source=str(path))
    model = convert(path, None)
    with suppress(UserError, OSError), writing_to_cache(cached) as partial:  # the cache may be read-only
        partial.write_bytes(model_file_bytes(model))
    trim_cache()
    return model


def _count_keypoints(graph: bytes, shape: tuple[int, ...]) -> int:
    return on_onnxruntime(graph, 1)(np.zeros(shape, np.float32)).shape[1]


def _open_onnx(path: Path) -> Model:
    graph = read_bytes(path, MOST_ONNX_BYTES)
    if card := stored_card(parsed_graph(graph, path), path):
        return Model(card, {}, str(path), graph)
    if has_pipeline_beside(path):
        return read_mmdeploy(path, _count_keypoints)
    raise UserError(
        f"{path}: does not say how its input is prepared or its output read. Name a config that describes "
        f"the same model: mmgp export {shlex.quote(str(path))} --config CONFIG -o OURS.onnx"
    )


def open_model(path: Path, config: str | None = None) -> Model:
    """Opens a local model. `config` is the MMPose config of a checkpoint or an ONNX file that has no card."""
    kind = file_kind(path)
    if kind == "model":
        return read_model_file(path)
    if kind == "hands":
        return read_mediapipe_hands(onnx_files(path), path)
    if kind == "checkpoint" or config:
        return _converted(path, config)
    return read_mmdeploy(path, _count_keypoints) if kind == "mmdeploy" else _open_onnx(path)


def model_for(task: str, source: PathLike, config: str | None = None) -> Model:
    model = open_model(local_file(source), config)
    if model.card.task != task:
        raise UserError(f"{source}: is a {model.card.task} model, but a {task} model is needed")
    if isinstance(model.card, cards.PoseCard) and model.card.codec is None:
        raise UserError(f"{source}: only top-down models with a heatmap or SimCC head can be run")
    return model
