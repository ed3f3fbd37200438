"""Training and testing a config with the stock Runner."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.registry import DefaultScope
from mmengine.runner import Runner

from mmgp.files.writing import write_whole
from mmgp.hooks.checkpointing import starting_point
from mmgp.hooks.tuning import denormals_as_zero
from mmgp.models.cards import Card
from mmgp.tasks.task import task_of
from mmgp.upstream.distributed import start_cpu_group


def _runner(cfg: Config) -> Runner:
    """The Runner writes its config into the work folder. The one that trained its checkpoints stays."""
    saved = Path(cfg.work_dir, Path(cfg.filename or "config.py").name)
    earlier = saved.read_bytes() if saved.is_file() and any(saved.parent.glob("*.pth")) else None
    try:
        return Runner.from_cfg(cfg)
    finally:
        if earlier and is_main_process():
            write_whole(saved, earlier)


def train(cfg: Config) -> Runner:
    # The hook checks again, but only after all the data has been read.
    if not cfg.default_hooks.checkpoint.get("out_dir"):
        starting_point(cfg.work_dir, cfg.get("resume", False), cfg.get("load_from"))
    with DefaultScope.overwrite_default_scope(cfg.default_scope), denormals_as_zero():
        task_of(cfg).fit_to_data(cfg, None, training=True)
        start_cpu_group(cfg)
        runner = _runner(cfg)
        runner.train()
    return runner


def test(cfg: Config, card: Card | None, prepare: Callable[[Runner], None] | None = None) -> dict[str, Any]:
    """Score `cfg.load_from`, whose card this is, or else whatever `prepare` puts into the model."""
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        task_of(cfg).fit_to_data(cfg, card, training=False)
        start_cpu_group(cfg)
        runner = _runner(cfg)
        if prepare:
            prepare(runner)
        return runner.test()
