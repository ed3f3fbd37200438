"""From a training checkpoint to a model."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from torch import Tensor

from mmgp.errors import UserError
from mmgp.export.verification import checked_against_training
from mmgp.hooks.weights import PROBE_KEY, answer_to_probe, built_on_cpu, card_of, load_strictly, weights_of
from mmgp.models.cards import Card, PoseCard
from mmgp.models.model_file import Model, checked_model
from mmgp.runtime.runtimes import run_on_cpu
from mmgp.tasks.task import task_of
from mmgp.training.configs import load_config
from mmgp.training.runner import blaming_config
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


def _trained_answer(checkpoint: Mapping[str, Any], cfg: Config | None, card: Card, source: Path) -> Tensor | None:
    """From the checkpoint; or else from the config's own model, if the config is the user's."""
    if torch.is_tensor(answer := checkpoint.get("meta", {}).get(PROBE_KEY)):
        return answer
    if cfg is None:
        return None
    with blaming_config(cfg, "model"):
        model = built_on_cpu(cfg)
    load_strictly(model, weights_of(checkpoint), str(source))
    return answer_to_probe(task_of(cfg), model, card)


def model_from_checkpoint(path: Path, config: str | None = None) -> Model:
    checkpoint, cfg = load_from_local(path), load_config(config) if config else None
    weights = weights_of(checkpoint)
    card = card_of(checkpoint, str(path)) or _card_from_config(cfg or _published_config(path, weights), checkpoint)
    tensors = {
        name: tensor.float().contiguous().numpy() for name, tensor in weights.items() if tensor.is_floating_point()
    }
    model = checked_model(card, tensors, str(path))
    if (answer := _trained_answer(checkpoint, cfg, card, path)) is not None:
        checked_against_training(run_on_cpu(model, "auto", 1), answer, card, path)
    return model
