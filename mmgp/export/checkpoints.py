"""From a training checkpoint to a model."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmgp.errors import UserError
from mmgp.hooks.weights import card_of, weights_of
from mmgp.models.cards import PoseCard
from mmgp.models.model_file import Model, checked_model
from mmgp.training.configs import load_config
from mmgp.upstream.checkpoints import load_from_local

_PUBLISHED_NAME = re.compile(r"(coco|mpii)[_-](\d+)x(\d+)")


def _published_config(path: Path, weights: Mapping[str, Any]) -> Config:
    """MMPose's files carry no card, but their names give the dataset and the input size."""
    named = _PUBLISHED_NAME.search(path.name)
    if not named or "udp" in path.name or "backbone.stage0.0.layers.0.depthwise_convs.0.conv.weight" not in weights:
        raise UserError(
            f"{path}: was not trained with mmgp and is not a published Lite-HRNet, so its input size and labels "
            "are unknown; run `mmgp export` with --config first"
        )
    depth = 30 if any(name.startswith("backbone.stage0.2.") for name in weights) else 18
    backbone = {"type": "ACWHRNet", "depth": depth, "acm": False, "csc": False, "ca": False}
    base = {"coco": "acw_hrnet18_coco_256x192", "mpii": "acw_hrnet18_mpii_256x256"}[named[1]]
    return load_config(base, options={"input_size": (int(named[3]), int(named[2])), "model.backbone": backbone})


def _card_from_config(cfg: Config, checkpoint: Mapping[str, Any]) -> PoseCard:
    from mmgp.pose.description import configured_metainfo, pose_card

    if cfg.default_scope != "mmpose":
        raise UserError(f"{cfg.filename}: --config is for a Lite-HRNet or a detector that was trained without mmgp")
    return pose_card(cfg, checkpoint.get("meta", {}).get("dataset_meta") or configured_metainfo(cfg))


def model_from_checkpoint(path: Path, config: str | None = None) -> Model:
    checkpoint = load_from_local(path)
    weights = weights_of(checkpoint)
    card = card_of(checkpoint, str(path)) or _card_from_config(
        load_config(config) if config else _published_config(path, weights), checkpoint
    )
    tensors = {
        name: tensor.float().contiguous().numpy() for name, tensor in weights.items() if tensor.is_floating_point()
    }
    return checked_model(card, tensors, str(path))
