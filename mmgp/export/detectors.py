"""Opens MMDetection's checkpoints. RTMDet is exported to ONNX, and any other detector runs in PyTorch."""

from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope

from mmgp.arrays import Floats, Pixels
from mmgp.errors import UserError
from mmgp.export.verification import checked_against_module
from mmgp.files.writing import write_whole
from mmgp.models.cards import DetectorCard
from mmgp.models.onnx_file import described
from mmgp.pose.detector.description import class_names, preparing_steps, rtmdet_card
from mmgp.runtime.sessions import on_onnxruntime
from mmgp.tasks.settings import typed_parts
from mmgp.tasks.task import TASKS
from mmgp.tasks.tracing import NetworkOnly, traced_graph
from mmgp.tasks.weights import load_strictly, weights_of
from mmgp.training.configs import read_config
from mmgp.training.runner import blaming_config
from mmgp.upstream.checkpoints import load_from_local


def detector_config(path: str | None, size: int | None = None) -> Config:
    """Reads a detector's config. Without a path, it is that of MMPose's RTMDet-nano for people."""
    import mmpose

    default = Path(mmpose.__file__).parent / ".mim/demo/mmdetection_cfg/rtmdet_nano_320-8xb32_coco-person.py"
    cfg = read_config(path or default)
    if cfg.get("default_scope") != "mmdet":
        raise UserError(f"{path}: not an mmdet config")
    with blaming_config(cfg, "test pipeline", "cannot be read"):
        for step in preparing_steps(cfg):
            step.update({key: (size, size) for key in ("scale", "size") if size and key in step})
    return cfg


class TorchDetector:
    """Takes an RGB image, and returns (N, 4) corner boxes, their scores and their labels."""

    def __init__(self, cfg: Config, checkpoint_path: Path) -> None:
        from mmdet.registry import MODELS
        from mmdet.utils import register_all_modules

        register_all_modules(init_default_scope=False)
        checkpoint = load_from_local(checkpoint_path)
        for part in typed_parts(cfg.model):
            if part["type"] == "RoIAlign":  # mmcv-lite has no compiled one, but it can call torchvision's
                part["use_torchvision"] = True
        self.cfg = cfg
        self.source = checkpoint_path
        self.steps = preparing_steps(cfg)
        with DefaultScope.overwrite_default_scope("mmdet"):
            self.model = revert_sync_batchnorm(MODELS.build(cfg.model)).eval()
            self.pipeline = Compose([{"type": "LoadImageFromNDArray"}, *self.steps])
        self.classes = class_names(cfg)
        load_strictly(self.model, weights_of(checkpoint), str(checkpoint_path))

    def __call__(self, image: Pixels) -> tuple[Floats, Floats, np.ndarray]:
        sample = self.pipeline({"img": np.ascontiguousarray(image[..., ::-1]), "img_id": 0})
        try:
            with torch.no_grad():
                found = self.model.test_step({key: [value] for key, value in sample.items()})[0].pred_instances
        except NotImplementedError as error:
            raise UserError(f"{self.cfg.filename}: {error}") from error
        return found.bboxes.cpu().numpy(), found.scores.cpu().numpy(), found.labels.cpu().numpy()

    def boxes_of(self, image: Pixels, label: int, threshold: float) -> np.ndarray:
        boxes, scores, labels = self(image)
        return np.column_stack([boxes, scores])[(labels == label) & (scores >= threshold)]

    def export(self, target: Path) -> float:
        """Writes the detector as ONNX, and returns its largest relative difference from PyTorch."""
        if (card := self.card()) is None:
            raise UserError(
                f"{self.cfg.filename}: only RTMDet is exported; `mmgp pose` runs other detectors in PyTorch"
            )
        module = NetworkOnly(TASKS["mmdet"], self.model)
        graph = described(traced_graph(module, (1, *card.input_shape), ("images", "boxes")), card).SerializeToString()
        difference = checked_against_module(on_onnxruntime(graph, 1), module, card, self.source)
        write_whole(target, graph)
        return difference

    def card(self) -> DetectorCard | None:
        """Returns the card, or None unless it is an RTMDet that only resizes and pads its input."""
        return rtmdet_card(self.cfg)
