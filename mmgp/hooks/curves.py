"""One row of figures an epoch, in history.json and curves.png."""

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

_SCORES = ("AP", "AP .5", "PCK", "top1", "top1_acc", "mean1")


def draw_curves(rows: list[dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    names = list(dict.fromkeys(name for row in rows for name in row))
    for axes, title, endings in zip(figure.subplots(1, 2), ("loss", "score"), (("loss",), _SCORES), strict=True):
        for name in (name for name in names if name.rpartition("/")[2] in endings):
            axes.plot(*zip(*((row["epoch"], row[name]) for row in rows if name in row), strict=True), ".-", label=name)
        axes.set(xlabel="epoch", title=title)
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend()
    with replacing(path) as partial:
        figure.savefig(partial, format="png")


@HOOKS.register_module()
class CurvesHook(Hook):
    rows: dict[int, dict[str, Any]] | None = None

    @master_only
    def before_train(self, runner: Runner) -> None:
        path = Path(runner.work_dir, "history.json")
        earlier = read_json(path) if runner.epoch and path.exists() else []
        self.rows = {row["epoch"]: row for row in earlier if row["epoch"] <= runner.epoch}

    @master_only
    def after_train_epoch(self, runner: Runner) -> None:
        scalars, steps = runner.message_hub.log_scalars, len(runner.train_dataloader)
        means = {name: scalars[name].mean(steps) for name in ("train/loss", "train/top1_acc") if name in scalars}
        self._record(runner, runner.epoch + 1, means, draw=False)

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        scores = {f"val/{name}": value for name, value in (metrics or {}).items() if np.isscalar(value)}
        self._record(runner, runner.epoch, scores, draw=True)

    @master_only
    def after_train(self, runner: Runner) -> None:
        self._record(runner, runner.epoch, {}, draw=True)

    def _record(self, runner: Runner, epoch: int, values: dict[str, Any], draw: bool) -> None:
        if self.rows is None:  # validation without training
            return
        self.rows.setdefault(epoch, {"epoch": epoch}).update({name: float(value) for name, value in values.items()})
        write_json(Path(runner.work_dir, "history.json"), list(self.rows.values()))
        if draw:
            draw_curves(list(self.rows.values()), Path(runner.work_dir, "curves.png"))
