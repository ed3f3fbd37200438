"""Records each epoch's loss and scores, in history.json and curves.png."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmgp.files.reading import read_json
from mmgp.files.writing import replacing, write_json
from mmgp.hooks.score_names import MAIN_SCORES, overall_name

_SCORES = (*MAIN_SCORES, "AP .5", "mean1")
_SECONDS_BETWEEN_DRAWINGS = 30  # a drawing takes half a second, which can be longer than an epoch on a small dataset


def draw_curves(rows: list[dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    names = list(dict.fromkeys(name for row in rows for name in row))
    for axes, title, endings in zip(figure.subplots(1, 2), ("loss", "score"), (("loss",), _SCORES), strict=True):
        for name in (name for name in names if overall_name(name) in endings):
            axes.plot(*zip(*((row["epoch"], row[name]) for row in rows if name in row), strict=True), ".-", label=name)
        axes.set(xlabel="epoch", title=title)
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend()
    with replacing(path) as partial:
        figure.savefig(partial, format="png")


def read_history(folder: Path) -> list[dict[str, float]]:
    path = folder / "history.json"
    return read_json(path) if path.exists() else []


def validated_epochs(folder: Path) -> set[float]:
    return {row["epoch"] for row in read_history(folder) if any(name.startswith("val/") for name in row)}


@HOOKS.register_module()
class CurvesHook(Hook):
    """Keeps each epoch's mean loss and val scores in the work folder's history.json, and draws them in curves.png."""

    priority = 95  # after the checkpoint hook: a validation counts as done only once its best checkpoint is saved
    rows: dict[int, dict[str, Any]] | None = None

    @master_only
    def before_train(self, runner: Runner) -> None:
        earlier = read_history(Path(runner.work_dir)) if runner.epoch else []
        self.rows = {int(row["epoch"]): row for row in earlier if row["epoch"] <= runner.epoch}
        self.last_drawing = time.monotonic()

    @master_only
    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        steps = len(runner.train_dataloader)
        if batch_idx + 1 == steps:  # and so before the epoch's checkpoint, from which a killed run goes on
            scalars = runner.message_hub.log_scalars
            means = {name: scalars[name].mean(steps) for name in ("train/loss", "train/top1_acc") if name in scalars}
            self._record(runner, runner.epoch + 1, means)

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        scores = {f"val/{name}": value for name, value in (metrics or {}).items() if np.isscalar(value)}
        self._record(runner, runner.epoch, scores)
        if self.rows is not None and time.monotonic() - self.last_drawing > _SECONDS_BETWEEN_DRAWINGS:
            self._draw(runner)

    @master_only
    def after_train(self, runner: Runner) -> None:
        self._record(runner, runner.epoch, {})
        self._draw(runner)

    def _record(self, runner: Runner, epoch: int, values: dict[str, Any]) -> None:
        if self.rows is None:  # validation without training
            return
        self.rows.setdefault(epoch, {"epoch": epoch}).update({name: float(value) for name, value in values.items()})
        write_json(Path(runner.work_dir, "history.json"), list(self.rows.values()))

    def _draw(self, runner: Runner) -> None:
        draw_curves(list((self.rows or {}).values()), Path(runner.work_dir, "curves.png"))
        self.last_drawing = time.monotonic()
