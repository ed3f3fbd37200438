"""Scoring a checkpoint, or an exported model on its own runtime, with the config's data and evaluators."""

from functools import partial
from typing import Any

import torch
from mmengine.config import Config
from mmengine.runner import Runner
from torch import Tensor

from mmgp.hooks.weights import card_of, require_same_model
from mmgp.runtime.loading import Network, file_kind, load_network, local_file
from mmgp.tasks.task import bare_model, innermost, task_of
from mmgp.training import runs
from mmgp.upstream.checkpoints import load_from_local


def _substitute(network: Network, source: str, runner: Runner) -> None:
    """The network's output takes the place of the features, and the head passes it on."""
    wanted = task_of(runner.cfg).describe(runner.cfg, innermost(runner.test_dataloader.dataset))
    require_same_model(network.card, wanted, source, same_input=True)
    model: Any = bare_model(runner)

    def run(batch: Tensor) -> Tensor:
        return torch.from_numpy(network.run(batch.contiguous().cpu().numpy())).to(batch.device)

    if network.card.task == "pose":
        model.extract_feat, model.head.forward = run, lambda heatmaps: heatmaps
    else:
        model.extract_feat, model.cls_head.forward = (
            lambda clips, **_: (run(clips.flatten(0, 1)), {}),
            lambda logits: logits,
        )


def score_model(cfg: Config, source: str) -> dict[str, Any]:
    path, cfg.resume = local_file(source), False
    if file_kind(path) == "checkpoint":
        cfg.load_from = str(path)
        return runs.test(cfg, card_of(load_from_local(path), source))
    network = load_network(path, "pose" if cfg.default_scope == "mmpose" else "gesture")
    # An export holds the averaged weights already, and the hook would swap the model's own.
    cfg.load_from, cfg.custom_hooks = (
        None,
        [hook for hook in cfg.get("custom_hooks") or [] if hook["type"] != "EMAHook"],
    )
    return runs.test(cfg, network.card, partial(_substitute, network, source))
