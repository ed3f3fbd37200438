"""Accuracy by class name. The stock confusion matrix renumbers the classes that are absent."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmaction.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.hooks import Hook
from mmengine.logging import print_log
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmgp.gesture.reports import write_confusion, write_predictions


@METRICS.register_module()
class GestureMetric(BaseMetric):
    """`acc/top1`, `acc/mean1` (over the classes that occur), `acc/loss`, and `acc/class/NAME`."""

    default_prefix = "acc"
    files: Path | None = None  # the start of its files' paths, from GestureScoreHook

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            label = int(sample["gt_label"]) if "gt_label" in sample else None
            self.results.append((sample["video_id"], label, sample["pred_score"].double().cpu().numpy()))

    def compute_metrics(self, results: list) -> dict[str, float]:
        classes = self.dataset_meta["classes"]
        ids, labels, rows = zip(*results, strict=True)
        scores = np.stack(rows)
        predicted = scores.argmax(1)
        if self.files:
            write_predictions(Path(f"{self.files}_predictions.csv"), ids, [classes[label] for label in predicted])
        if None in labels:
            print_log(f"The clips have no labels. Predictions are in {self.files}_predictions.csv", "current")
            return {}
        confusion = np.zeros((len(classes), len(classes)), int)
        np.add.at(confusion, (labels, predicted), 1)
        if self.files:
            write_confusion(Path(f"{self.files}_confusion"), classes, confusion)
        by_class = {
            name: row[i] / row.sum() for i, (name, row) in enumerate(zip(classes, confusion, strict=True)) if row.any()
        }
        return {
            "top1": float(confusion.trace() / confusion.sum()),
            "mean1": float(np.mean(list(by_class.values()))),
            "loss": float(-np.log(scores[np.arange(len(scores)), labels].clip(1e-30)).mean()),
            **{f"class/{name}": float(accuracy) for name, accuracy in by_class.items()},
        }


@HOOKS.register_module()
class GestureScoreHook(Hook):
    def before_val(self, runner: Runner) -> None:
        self._prepare(runner, runner.val_loop, "val")

    def before_test(self, runner: Runner) -> None:
        self._prepare(runner, runner.test_loop, "test")

    def _prepare(self, runner: Runner, loop: Any, name: str) -> None:
        dataset = loop.dataloader.dataset
        runner.logger.info(f"Scoring {len(dataset)} clips of {getattr(dataset, 'source', 'the dataset')}")
        for metric in loop.evaluator.metrics:
            if isinstance(metric, GestureMetric):
                metric.files = Path(runner.work_dir, name)
