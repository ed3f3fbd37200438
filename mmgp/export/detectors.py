"""mmdet's detectors: RTMDet as ONNX, and any other in PyTorch."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope
from torch import Tensor, nn

from mmgp.arrays import Floats, Pixels
from mmgp.errors import UserError
from mmgp.hooks.weights import require_match, weights_of
from mmgp.models.cards import DetectorCard
from mmgp.runtime.graphs.graph import OPSET, described
from mmgp.tasks.task import innermost
from mmgp.upstream.checkpoints import load_from_local


def detector_config(path: str | None) -> Config:
    """By default, MMPose's RTMDet-nano for people."""
    import mmpose

    default = Path(mmpose.__file__).parent / ".mim/demo/mmdetection_cfg/rtmdet_nano_320-8xb32_coco-person.py"
    try:
        cfg = Config.fromfile(path or default)
    except Exception as error:  # a config is a program, and can fail in any way
        raise UserError(f"{path}: not a valid config: {error}") from error
    if cfg.get("default_scope") != "mmdet":
        raise UserError(f"{path}: not an mmdet config")
    return cfg


def _prefer_torchvision(settings: Any) -> None:
    """mmcv-lite has no compiled RoIAlign, but it can call torchvision's."""
    if isinstance(settings, dict) and settings.get("type") == "RoIAlign":
        settings["use_torchvision"] = True
    for part in settings.values() if isinstance(settings, dict) else settings if isinstance(settings, list) else ():
        _prefer_torchvision(part)


class TorchDetector:
    """An RGB image gives (N, 4) corner boxes, their scores and their labels."""

    def __init__(self, cfg: Config, checkpoint_path: Path) -> None:
        from mmdet.registry import DATASETS, MODELS
        from mmdet.utils import register_all_modules

        register_all_modules(init_default_scope=False)
        checkpoint, dataset = load_from_local(checkpoint_path), innermost(cfg.test_dataloader.dataset)
        _prefer_torchvision(cfg.model)
        self.cfg, self.steps = cfg, [step for step in dataset.pipeline[1:] if step["type"] != "LoadAnnotations"]
        with DefaultScope.overwrite_default_scope("mmdet"):
            self.model = revert_sync_batchnorm(MODELS.build(cfg.model)).eval()
            self.pipeline = Compose([{"type": "LoadImageFromNDArray"}, *self.steps])
            labels = dataset.get("metainfo") or DATASETS.get(dataset.type).METAINFO
        self.classes = tuple(labels.get("classes") or ())
        weights = weights_of(checkpoint)
        require_match(self.model, weights, str(checkpoint_path))
        self.model.load_state_dict(self.model.state_dict() | weights)

    def __call__(self, image: Pixels) -> tuple[Floats, Floats, np.ndarray]:
        sample = self.pipeline({"img": np.ascontiguousarray(image[..., ::-1]), "img_id": 0})
        try:
            with torch.no_grad():
                found = self.model.test_step({key: [value] for key, value in sample.items()})[0].pred_instances
        except NotImplementedError as error:
            raise UserError(f"{self.cfg.filename}: {error}") from error
        return found.bboxes.cpu().numpy(), found.scores.cpu().numpy(), found.labels.cpu().numpy()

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


def traced_graph(
    module: nn.Module, shape: tuple[int, ...], names: tuple[str, str], dynamic: bool = True
) -> onnx.ModelProto:
    file, axes = io.BytesIO(), {name: {0: "batch"} for name in names if dynamic}
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # that this exporter is the older one; the newer needs more packages
        torch.onnx.export(
            module.eval(), (torch.zeros(shape),), file, input_names=names[:1], output_names=names[1:],  # type: ignore[arg-type]
            dynamic_axes=axes, opset_version=OPSET, dynamo=False,
        )  # fmt: skip
    return onnx.load_model_from_string(file.getvalue())


def detector_graph(module: DenseBoxes, card: DetectorCard) -> bytes:
    return described(traced_graph(module, (1, *card.input_shape), ("images", "boxes")), card).SerializeToString()
