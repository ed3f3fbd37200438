"""Builds the config of a run in one step, from the user's request, the data, and the model that is resumed or scored.

This file makes the changes that are the same for pose and gestures. The rest is in each task's `resolving.py`.
"""

from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.registry import DefaultScope

from mmgp.errors import UserError
from mmgp.hooks.checkpointing import starting_point
from mmgp.hooks.processes import from_first_process
from mmgp.hooks.resuming import EPOCHS_KEY, keep_sources
from mmgp.hooks.tuning import require_compilable
from mmgp.optim.mixed_precision import use_mixed_precision
from mmgp.runtime.loading import file_kind, local_file, model_for
from mmgp.tasks.requests import Drawing, Request, ScoringRequest, TrainingRequest
from mmgp.tasks.settings import hook_settings, type_name
from mmgp.tasks.task import ScoredModel, task_of
from mmgp.tasks.weights import card_in
from mmgp.training.code_digest import code_digest
from mmgp.training.configs import stated_config
from mmgp.training.guards import add_guards, require_files
from mmgp.training.runner import blaming_config
from mmgp.training.schedules import set_epochs
from mmgp.training.score_files import dump_predictions
from mmgp.upstream.checkpoints import read_meta
from mmgp.upstream.distributed import start_process_group


def _draw_predictions(cfg: Config, drawing: Drawing) -> None:
    if "visualization" not in cfg.default_hooks:
        raise UserError(f"{cfg.filename}: has no default_hooks.visualization to draw with")
    cfg.default_hooks.visualization.update(
        enable=True, show=drawing.in_window, wait_time=drawing.wait_time, interval=drawing.interval
    )
    cfg.default_hooks.visualization.out_dir = drawing.folder


def _apply_training_flags(cfg: Config, request: TrainingRequest) -> None:
    cfg.randomness = {"seed": None, **cfg.get("randomness", {})}
    if request.drawing:
        _draw_predictions(cfg, request.drawing)
    if request.mixed_precision:
        use_mixed_precision(cfg)
    if request.compiled:
        require_compilable(cfg)
    if not request.validate:
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    if request.auto_scale_lr:
        if "base_batch_size" not in (cfg.get("auto_scale_lr") or {}):
            raise UserError(f"{cfg.filename}: --auto-scale-lr needs auto_scale_lr.base_batch_size")
        cfg.auto_scale_lr.enable = True
    if request.tensorboard:
        cfg.visualizer = cfg.get("visualizer") or {"type": "Visualizer"}
        cfg.visualizer.vis_backends = [*cfg.visualizer.get("vis_backends", []), {"type": "TensorboardVisBackend"}]


def _resumed_checkpoint(cfg: Config) -> tuple[str, dict[str, Any]]:
    """The path and the `meta` of the checkpoint that the run goes on from. Both are empty for a new run."""
    out_dir = (cfg.default_hooks.get("checkpoint") or {}).get("out_dir")
    folder = Path(out_dir, Path(cfg.work_dir).name) if out_dir else cfg.work_dir
    # The checkpoint hook checks this too, but only after all the data has been read.
    source = starting_point(folder, cfg.get("resume", False), cfg.get("load_from"))
    if not source or not cfg.get("resume"):
        return "", {}
    return source, from_first_process(lambda: read_meta(local_file(source)))


def _repeat_small_datasets(cfg: Config) -> None:
    """A small dataset is repeated within each epoch, so that the run has enough steps."""
    loader = cfg.get("train_dataloader")
    if loader and type_name(loader.get("sampler", {})) == "SeedingSampler":
        loader.sampler.setdefault("least_samples", cfg.get("least_steps_an_epoch", 1) * loader.batch_size)


def training_config(request: TrainingRequest) -> tuple[Config, str]:
    """The complete config of a training run, and the `code_digest` of its model.

    A resumed run keeps its split and its teacher. It also keeps its length, unless the request states another.
    In a distributed run, this joins the other processes, since they have to agree on the checkpoint.
    """
    cfg = stated_config(request)
    if not cfg.get("train_cfg"):
        raise UserError(f"{cfg.filename}: has no train_cfg")
    with blaming_config(cfg, "model"):
        code = code_digest(cfg)
    _apply_training_flags(cfg, request)
    start_process_group(cfg)
    checkpoint, meta = _resumed_checkpoint(cfg)
    keep_sources(cfg, meta)
    if epochs := request.epochs or meta.get(EPOCHS_KEY):
        set_epochs(cfg, epochs)
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        task_of(cfg).resolve_training(cfg, request, card_in(meta, checkpoint))
    _repeat_small_datasets(cfg)
    require_files(cfg, ("train", "val"))
    add_guards(cfg)
    for hook in hook_settings(cfg, "ResumeHook"):
        hook["stated_epochs"] = epochs
    for hook in hook_settings(cfg, "ReplayHook"):
        hook["compiled"] = request.compiled
        if request.replay is not None:
            hook["replay"] = request.replay
    return cfg, code


def data_config(request: Request) -> Config:
    """The config with the data and the model of a new training run, for a tool that trains nothing itself."""
    cfg = stated_config(request)
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        task_of(cfg).resolve_training(cfg, request, None)
    return cfg


def _scored_model(request: ScoringRequest, task: str) -> ScoredModel:
    """A checkpoint runs in PyTorch, unless the request names another runtime."""
    path = local_file(request.model)
    if file_kind(path) == "checkpoint" and request.runtime == "auto":
        return ScoredModel(path, card_in(read_meta(path), request.model), in_pytorch=True)
    return ScoredModel(path, model_for(task, path).card, in_pytorch=False)


def scoring_config(request: ScoringRequest) -> tuple[Config, ScoredModel]:
    """The complete config of a test, and the model that it scores. This also joins the other processes, if any."""
    cfg = stated_config(request)
    if not cfg.get("test_dataloader"):
        raise UserError(f"{cfg.filename}: has no test_dataloader")
    if request.drawing:
        _draw_predictions(cfg, request.drawing)
    start_process_group(cfg)
    model = _scored_model(request, task_of(cfg).name)
    cfg.resume, cfg.load_from = False, str(model.path) if model.in_pytorch else None
    if not model.in_pytorch:  # an export holds the averaged weights already
        cfg.custom_hooks = [hook for hook in cfg.get("custom_hooks") or [] if type_name(hook) != "EMAHook"]
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        task_of(cfg).resolve_scoring(cfg, request, model)
    if request.dump:
        dump_predictions(cfg, request.dump, model.path)
    require_files(cfg, ("test",))
    add_guards(cfg)
    return cfg, model
