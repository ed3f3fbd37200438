"""Accuracy by class name. The stock confusion matrix renumbers the classes that are absent."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmaction.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmgp.errors import UserError
from mmgp.files.paths import same_file
from mmgp.files.tables import write_rows
from mmgp.gesture.reports import write_confusion, write_predictions
from mmgp.tasks.console import tell
from mmgp.tasks.intervals import interval
from mmgp.tasks.reports import announce_test, report_of
from mmgp.tasks.settings import leaves


@METRICS.register_module()
class GestureMetric(BaseMetric):
    """`acc/top1` with its interval, `acc/mean1` (over the classes that occur), `acc/loss`, and `acc/class/NAME`."""

    default_prefix = "acc"
    files: Path | None = None  # the start of its files' paths, from GestureScoreHook

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            label = int(sample["gt_label"]) if "gt_label" in sample else None
            self.results.append((sample["video_id"], label, sample["pred_score"].cpu().double().numpy()))

    def compute_metrics(self, results: list) -> dict[str, float]:
        classes = self.dataset_meta["classes"]
        ids, labels, probabilities = zip(*results, strict=True)
        scores = np.stack(probabilities)
        predicted = scores.argmax(1)
        if self.files:
            write_predictions(Path(f"{self.files}_predictions.csv"), ids, [classes[label] for label in predicted])
        if None in labels:
            tell(f"The clips have no labels, so there are no scores. Predictions are in {self.files}_predictions.csv")
            return {}
        confusion = np.zeros((len(classes), len(classes)), int)
        np.add.at(confusion, (labels, predicted), 1)
        if self.files:
            write_confusion(Path(f"{self.files}_confusion"), classes, confusion)
            rows = (
                [clip, classes[label], classes[own.argmax()], round(1 - float(own[label]), 4)]
                for clip, label, own in results
            )
            write_rows(f"{self.files}_errors.csv", [["id", "truth", "predicted", "error"], *rows])
        by_class = {
            name: row[i] / row.sum() for i, (name, row) in enumerate(zip(classes, confusion, strict=True)) if row.any()
        }
        return {
            "top1": float(confusion.trace() / confusion.sum()),
            **interval("top1", len(labels), lambda weights: weights @ (predicted == labels) / len(labels)),
            "mean1": float(np.mean(list(by_class.values()))),
            "loss": float(-np.log(scores[np.arange(len(scores)), labels].clip(1e-30)).mean()),
            **{f"class/{name}": float(accuracy) for name, accuracy in by_class.items()},
        }


@HOOKS.register_module()
class GestureScoreHook(Hook):
    """Says which split is scored, and names GestureMetric's files after it, as in `val_confusion.png`."""

    def before_val(self, runner: Runner) -> None:
        self._name_files(runner, runner.val_loop)

    def before_test(self, runner: Runner) -> None:
        announce_test(runner, runner.test_dataloader.dataset)
        self._name_files(runner, runner.test_loop)

    def _name_files(self, runner: Runner, loop: Any) -> None:
        report = report_of(leaves(loop.dataloader.dataset)[0])
        stem = Path(runner.work_dir, report.split or "test")
        if same_file(f"{stem}_predictions.csv", report.source):
            raise UserError(f"{report.source}: the predictions would replace this list; pick another --work-dir")
        for metric in loop.evaluator.metrics:
            if isinstance(metric, GestureMetric):
                metric.files = stem
