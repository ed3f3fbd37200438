"""Writing a model file or ONNX, only after it has given PyTorch's output."""

from pathlib import Path

from mmgp.errors import UserError
from mmgp.export.checkpoints import model_from_checkpoint
from mmgp.export.detectors import TorchDetector, detector_config
from mmgp.export.pytorch import torch_module
from mmgp.export.verification import checked_against_module
from mmgp.files.paths import same_file
from mmgp.files.writing import write_whole
from mmgp.models.model_file import read_model_file, write_model_file
from mmgp.runtime.loading import file_kind
from mmgp.runtime.runtimes import on_onnxruntime, onnx_graph, run_on_cpu


def export(source: Path, target: Path, config: str | None = None, detector: bool = False) -> float:
    """The suffix of `target` gives the format. Returns the largest relative difference from PyTorch."""
    suffix = target.suffix.lower()
    if suffix not in (".mmgp", ".onnx"):
        raise UserError(f"{target}: mmgp writes files that end in .mmgp or .onnx")
    if target.is_dir() or same_file(target, source):
        raise UserError(f"{target}: choose a new file")
    if file_kind(source) == "onnx":
        raise UserError(f"{source}: is ONNX already; export from the checkpoint")
    if detector:
        if suffix != ".onnx":
            raise UserError(f"{target}: a detector is exported as .onnx")
        return TorchDetector(detector_config(config), source).export(target)
    model = read_model_file(source) if file_kind(source) == "model" else model_from_checkpoint(source, config)
    if suffix == ".onnx":
        graph = onnx_graph(model)
        difference = checked_against_module(on_onnxruntime(graph, 1), torch_module(model), model.card, source)
        write_whole(target, graph)
    else:
        difference = checked_against_module(run_on_cpu(model, "auto", 1), torch_module(model), model.card, source)
        write_model_file(target, model)
    return difference
