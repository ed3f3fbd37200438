"""Writes a model file or an ONNX file, after checking that it reproduces PyTorch's output."""

from pathlib import Path
from typing import Any

from mmgp.errors import UserError
from mmgp.export.checkpoints import has_card
from mmgp.export.converting import converted_model
from mmgp.export.detectors import TorchDetector, detector_config
from mmgp.export.pytorch import torch_module
from mmgp.export.verification import TOLERANCE, checked_against_module
from mmgp.files.paths import same_file
from mmgp.files.writing import write_whole
from mmgp.models.cards import PoseCard
from mmgp.models.model_file import write_model_file
from mmgp.runtime.loading import file_kind
from mmgp.runtime.runtimes import onnx_graph, run_on_cpu
from mmgp.runtime.sessions import on_onnxruntime
from mmgp.training.configs import is_detector_config


def require_new_file(source: Path, target: Path) -> None:
    if target.is_dir() or same_file(target, source) or (source.is_dir() and same_file(target, source / "end2end.onnx")):
        raise UserError(f"{target}: choose a new file")


def export(
    source: Path, target: Path, config: str | None = None, detector: bool = False, options: dict[str, Any] | None = None
) -> str:
    """Writes the model in the format that the suffix of `target` names. Returns a sentence on how it was checked."""
    suffix = target.suffix.lower()
    if suffix not in (".mmgp", ".onnx"):
        raise UserError(f"{target}: mmgp writes files that end in .mmgp or .onnx")
    require_new_file(source, target)
    is_detector = file_kind(source) == "checkpoint" and (detector or is_detector_config(config))
    if is_detector and not has_card(source):
        if suffix != ".onnx":
            raise UserError(f"{target}: a detector is exported as .onnx")
        return _differs(TorchDetector(detector_config(config), source).export(target))
    model = converted_model(source, config, options)
    if suffix == ".onnx" and isinstance(model.card, PoseCard) and model.card.is_mediapipe:
        raise UserError(f"{source}: has two networks, so it can be exported only as .mmgp")
    graph = onnx_graph(model) if suffix == ".onnx" else None
    if not model.graph:
        run = on_onnxruntime(graph, 1) if graph else run_on_cpu(model, "auto", 1, "float32")
        checked = _differs(checked_against_module(run, torch_module(model), model.card, source))
    elif file_kind(source) == "checkpoint":
        checked = f"It is within {TOLERANCE} of the largest output of the model that was trained."
    else:
        checked = "Its graph is unchanged. Only `mmgp test` can show whether its input and output are as described."
    if graph:
        write_whole(target, graph)
    else:
        write_model_file(target, model)
    return checked


def _differs(difference: float) -> str:
    return f"It differs from PyTorch by {difference:.1e} of the largest output."
