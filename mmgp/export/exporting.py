"""Writing a model file or ONNX, only after it has given PyTorch's output."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from mmgp.errors import UserError
from mmgp.export.checkpoints import model_from_checkpoint
from mmgp.export.detectors import DenseBoxes, TorchDetector, detector_config, detector_graph
from mmgp.export.pytorch import torch_module
from mmgp.files.writing import write_whole
from mmgp.models.cards import Card, PoseCard
from mmgp.models.model_file import read_model_file, write_model_file
from mmgp.runtime.loading import file_kind
from mmgp.runtime.runtimes import Run, on_onnxruntime, onnx_graph, run_model

TOLERANCE = 1e-3  # of the largest output


def checked_difference(run: Run, reference: nn.Module, card: Card, source: Path) -> float:
    """On a batch of two images with structure at several scales, which a trained network finds less odd than noise."""
    generator, shape = torch.Generator().manual_seed(0), card.input_shape
    mode = "bilinear" if len(shape) == 3 else "trilinear"
    octaves = [torch.randn(2, 3, *[side] * (len(shape) - 1), generator=generator) for side in (2, 6, 24)]
    batch = (
        sum((nn.functional.interpolate(octave, shape[1:], mode=mode) for octave in octaves), torch.tensor(0.0)) * 0.7
    )
    with torch.no_grad():  # in float64, so that it is PyTorch's own operators and not our training kernels
        expected = reference.double()(batch.double()).numpy()
    # A detector's scores are checked on their own scale, not on that of its coordinates.
    parts = [slice(4), slice(4, None)] if card.task == "detector" else [slice(None)]
    errors = np.abs(run(batch.numpy()) - expected)
    difference = float(
        np.max([errors[..., part].max() / max(np.abs(expected[..., part]).max(), 1e-12) for part in parts])
    )
    if not difference <= TOLERANCE:
        raise UserError(
            f"{source}: the export differs from PyTorch by {difference:.2g} (limit {TOLERANCE}); nothing was written"
        )
    return difference


def export_detector(detector: TorchDetector, source: Path, target: Path) -> float:
    if (card := detector.card()) is None:
        raise UserError(
            f"{detector.cfg.filename}: only RTMDet is exported; `mmgp pose` runs other detectors in PyTorch"
        )
    module = DenseBoxes(detector.model, card)
    graph = detector_graph(module, card)
    difference = checked_difference(on_onnxruntime(graph, 1), module, card, source)
    write_whole(target, graph)
    return difference


def export(source: Path, target: Path, config: str | None = None, detector: bool = False) -> float:
    """ONNX if `target` ends in .onnx. Returns the largest relative difference from PyTorch."""
    as_onnx = target.suffix.lower() == ".onnx"
    if target.suffix.lower() in (".pth", ".pt") or (target.exists() and (target.is_dir() or target.samefile(source))):
        raise UserError(f"{target}: choose a new file that ends in .mmgp or .onnx")
    if file_kind(source) == "onnx":
        raise UserError(f"{source}: is ONNX already; export from the checkpoint")
    if detector:
        if not as_onnx:
            raise UserError(f"{target}: a detector is exported as .onnx")
        return export_detector(TorchDetector(detector_config(config), source), source, target)
    model = read_model_file(source) if file_kind(source) == "model" else model_from_checkpoint(source, config)
    reference = torch_module(model)
    if as_onnx:
        graph = onnx_graph(model)
        difference = checked_difference(on_onnxruntime(graph, 1), reference, model.card, source)
        write_whole(target, graph)
    else:
        run = run_model(model, "engine" if isinstance(model.card, PoseCard) else "onnxruntime", 1)
        difference = checked_difference(run, reference, model.card, source)
        write_model_file(target, model)
    return difference
