"""Training and testing a config with the stock Runner."""

from typing import Any

from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmengine.runner import CheckpointLoader, Runner

from mmgp.training.checkpointing import starting_point
from mmgp.training.tasks import task_of
from mmgp.training.weights import card_of
from mmgp.upstream.distributed import start_cpu_group


def train(cfg: Config) -> Runner:
    # The hook checks again, but by then the Runner has written its config over the earlier run's.
    if not cfg.default_hooks.checkpoint.get("out_dir"):
        starting_point(cfg.work_dir, cfg.get("resume", False), cfg.get("load_from"))
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        task_of(cfg).fit_to_data(cfg, None)
        start_cpu_group(cfg)
        runner = Runner.from_cfg(cfg)
        runner.train()
    return runner


def prepare_test(cfg: Config, card: Any) -> Runner:
    task_of(cfg).fit_to_data(cfg, card)
    start_cpu_group(cfg)
    cfg.resume = False
    return Runner.from_cfg(cfg)


def test(cfg: Config, checkpoint: str) -> dict[str, Any]:
    cfg.load_from = checkpoint
    card = card_of(CheckpointLoader.load_checkpoint(checkpoint, "cpu"), checkpoint)
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        return prepare_test(cfg, card).test()
