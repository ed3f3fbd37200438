"""What the shared tools need from pose and from gestures."""

import importlib
import os
from typing import Any, Protocol

from mmengine.config import Config
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from mmgp.arrays import Pixels
from mmgp.errors import UserError
from mmgp.models.cards import Card
from mmgp.tasks.problems import Problem

SPLITS = ("train", "val", "test")


class Task(Protocol):
    """The functions of `mmgp.pose.task` and `mmgp.gesture.task`."""

    def describe(self, cfg: Config, dataset: Any) -> Card:
        """The card of this config's model, trained on this dataset."""

    def set_variables(self, cfg: Config, options: dict[str, Any]) -> None:
        """Take out of `options` those that stand for several settings, and change all of these."""

    def fit_to_data(self, cfg: Config, card: Card | None, training: bool) -> None:
        """Fill in what a `_custom` config takes from the data, or from the card of a trained model."""

    def input_shape(self, cfg: Config) -> tuple[int, ...]:
        """One sample, as the network takes it."""

    def inspect(self, datasets: dict[str, Any], thorough: bool) -> list[Problem]:
        """Problems beyond those met in listing each split. `thorough` decodes every file."""

    def count(self, dataset: Any) -> dict[str, Any]:
        """A split's `samples`, and whatever else there is to count."""

    def picture(self, dataset: Any, index: int) -> Pixels:
        """One augmented sample with its label drawn on it."""


def task_of(cfg: Config) -> Task:
    package = {"mmpose": "pose", "mmaction": "gesture"}.get(cfg.get("default_scope"))
    if package is None or "model" not in cfg:
        raise UserError(f"{cfg.filename}: not a pose or gesture config: it needs a model and their default_scope")
    return importlib.import_module(f"mmgp.{package}.task")  # type: ignore[return-value]


def bare_model(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def innermost(dataset: Any) -> Any:
    """The dataset, or its config, inside wrappers such as RepeatDataset."""
    while (inner := getattr(dataset, "dataset", None)) is not None:
        dataset = inner
    return dataset


def dataset_settings(cfg: Config, splits: tuple[str, ...] = SPLITS) -> list[Any]:
    return [innermost(loader.dataset) for split in splits if (loader := cfg.get(f"{split}_dataloader"))]


def pipeline_steps(cfg: Config, kind: str, splits: tuple[str, ...] = SPLITS) -> list[Any]:
    return [step for dataset in dataset_settings(cfg, splits) for step in dataset.pipeline if step["type"] == kind]


def fit_batch(cfg: Config, samples: int) -> None:
    """So that a very small dataset still fills one."""
    each = samples // int(os.environ.get("WORLD_SIZE", 1))
    cfg.train_dataloader.batch_size = min(cfg.train_dataloader.batch_size, max(2, each))
