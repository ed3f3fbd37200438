"""The only place where the lower half imports the upper half, for the few things that need PyTorch."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmgp.errors import UserError

if TYPE_CHECKING:
    from mmgp.models.model_file import Model


def has_plugin() -> bool:
    return all(find_spec(package) for package in ("torch", "mmengine", "mmpose"))


def require_plugin(purpose: str) -> None:
    if not has_plugin():
        raise UserError(
            f"{purpose} needs PyTorch and OpenMMLab: run `make install` in mmgp's clone, or see docs/install.md"
        )


def convert(path: Path, config: str | None) -> "Model":
    require_plugin(f"{path}: {'reading its config' if config else 'opening a checkpoint'}")
    from mmgp.export.converting import converted_model

    return converted_model(path, config)


def require_checkpoint(path: Path) -> None:
    """Raises a UserError unless PyTorch can read the file."""
    require_plugin(f"{path}: opening a checkpoint")
    from mmgp.export.checkpoints import read_meta

    read_meta(path)


def has_card(checkpoint: Path) -> bool:
    require_plugin(f"{checkpoint}: opening a checkpoint")
    from mmgp.export import checkpoints

    return checkpoints.has_card(checkpoint)


def open_mmdet_checkpoint(path: Path, config: str | None, size: int | None) -> Any:
    """Returns a `mmgp.export.detectors.TorchDetector`."""
    require_plugin(f"{path}: opening a detector's checkpoint")
    from mmgp.export.detectors import TorchDetector, detector_config

    return TorchDetector(detector_config(config, size), path)


def run_on_cuda(model: "Model", precision: str) -> Any:
    """Returns a `mmgp.export.cuda.CudaGraphs`."""
    require_plugin("the cuda runtime")
    from mmgp.export.cuda import CudaGraphs

    return CudaGraphs(model, precision)
