"""mmdet's detectors: RTMDet as ONNX, and any other in PyTorch."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope
from torch import Tensor, nn

from mmgp.arrays import Floats, Pixels
from mmgp.errors import UserError
from mmgp.export.verification import checked_against_module
from mmgp.files.writing import write_whole
from mmgp.hooks.weights import load_strictly, weights_of
from mmgp.models.cards import DetectorCard
from mmgp.models.onnx_file import described
from mmgp.runtime.runtimes import on_onnxruntime
from mmgp.tasks.settings import leaves, typed_parts
from mmgp.tasks.tracing import traced_graph
from mmgp.training.configs import read_config
from mmgp.upstream.checkpoints import load_from_local


def detector_config(path: str | None, size: int | None = None) -> Config:
    """By default, MMPose's RTMDet-nano for people."""
    import mmpose

    default = Path(mmpose.__file__).parent / ".mim/demo/mmdetection_cfg/rtmdet_nano_320-8xb32_coco-person.py"
    cfg = read_config(path or default)
    if cfg.get("default_scope") != "mmdet":
        raise UserError(f"{path}: not an mmdet config")
    for step in leaves(cfg.test_dataloader.dataset)[0].pipeline if size else ():
        step.update({key: (size, size) for key in ("scale", "size") if key in step})
    return cfg


class TorchDetector:
    """An RGB image gives (N, 4) corner boxes, their scores and their labels."""

    def __init__(self, cfg: Config, checkpoint_path: Path) -> None:
        from mmdet.registry import DATASETS, MODELS
        from mmdet.utils import register_all_modules

        register_all_modules(init_default_scope=False)
        checkpoint, dataset = load_from_local(checkpoint_path), leaves(cfg.test_dataloader.dataset)[0]
        for part in typed_parts(cfg.model):
            if part["type"] == "RoIAlign":  # mmcv-lite has no compiled one, but it can call torchvision's
                part["use_torchvision"] = True
        self.cfg = cfg
        self.source = checkpoint_path
        self.steps = [step for step in dataset.pipeline[1:] if step["type"] != "LoadAnnotations"]
        with DefaultScope.overwrite_default_scope("mmdet"):
            self.model = revert_sync_batchnorm(MODELS.build(cfg.model)).eval()
            self.pipeline = Compose([{"type": "LoadImageFromNDArray"}, *self.steps])
            labels = dataset.get("metainfo") or DATASETS.get(dataset.type).METAINFO
        self.classes = tuple(labels.get("classes") or ())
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
        """Write it as ONNX, and return its largest relative difference from PyTorch."""
        if (card := self.card()) is None:
            raise UserError(
                f"{self.cfg.filename}: only RTMDet is exported; `mmgp pose` runs other detectors in PyTorch"
            )
        module = DenseBoxes(self.model, card)
        graph = described(traced_graph(module, (1, *card.input_shape), ("images", "boxes")), card).SerializeToString()
        difference = checked_against_module(on_onnxruntime(graph, 1), module, card, self.source)
        write_whole(target, graph)
        return difference

    def card(self) -> DetectorCard | None:
        """None unless it is an RTMDet that only resizes and pads its input."""
        model = self.cfg.model
        plain = [step["type"] for step in self.steps] == ["Resize", "Pad", "PackDetInputs"] and self.steps[0].get(
            "keep_ratio"
        )
        if not plain or model.get("bbox_head", {}).get("type") != "RTMDetSepBNHead" or "size" not in self.steps[1]:
            return None
        if len({*self.steps[0]["scale"], *self.steps[1]["size"]}) != 1:
            return None
        return DetectorCard(
            input_size=self.steps[1]["size"],
            mean=model.data_preprocessor.mean,
            std=model.data_preprocessor.std,
            classes=self.classes[: model.bbox_head.num_classes],
            channel_order="rgb" if model.data_preprocessor.get("bgr_to_rgb") else "bgr",
            pad_value=np.ravel(self.steps[1].get("pad_val", {}).get("img", 0))[0],
            nms_iou=model.test_cfg.nms.iou_threshold,
        )


class DenseBoxes(nn.Module):
    """(B, places, 4 + classes): each place's corner box and class scores, before suppression."""

    def __init__(self, detector: Any, card: DetectorCard) -> None:
        super().__init__()
        self.detector = detector
        with torch.no_grad():
            sizes = [level.shape[2:] for level in detector.extract_feat(torch.zeros(1, *card.input_shape))]
        self.places = torch.cat(detector.bbox_head.prior_generator.grid_priors(sizes, device="cpu")).repeat(1, 2)

    def forward(self, images: Tensor) -> Tensor:
        outputs = self.detector.bbox_head(self.detector.extract_feat(images))
        scores, distances = (torch.cat([level.flatten(2) for level in levels], 2).transpose(1, 2) for levels in outputs)
        return torch.cat([self.places + distances * torch.tensor([-1.0, -1.0, 1.0, 1.0]), scores.sigmoid()], 2)
