"""Checking a dataset: quickly before training, and file by file for `mmgp check`."""

from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config
from mmengine.registry import DATASETS, DefaultScope
from PIL import Image

from mmgp.errors import UserError
from mmgp.files.writing import replacing
from mmgp.hooks.data_check import listing_problems
from mmgp.tasks.problems import Problem
from mmgp.tasks.seeding import seed_augmentation
from mmgp.tasks.task import SPLITS, Task, innermost, task_of

_SHEET_SAMPLES, _SHEET_WIDTH = 24, 1200


def _draw_sheet(task: Task, dataset: Any, path: Path) -> bool:
    seed_augmentation(0)
    tiles = []
    for index in np.random.permutation(len(dataset))[:_SHEET_SAMPLES]:
        try:
            tiles.append(task.picture(dataset, int(index)))
        except UserError:
            continue  # it is among the problems
    if not tiles:
        return False
    height, width = tiles[0].shape[:2]
    columns = max(1, min(len(tiles), _SHEET_WIDTH // width))
    sheet = Image.new("RGB", (columns * width, -(-len(tiles) // columns) * height))
    for place, tile in enumerate(tiles):
        sheet.paste(Image.fromarray(tile), (place % columns * width, place // columns * height))
    with replacing(path) as partial:
        sheet.save(partial, format="png")
    return True


def check_dataset(cfg: Config, sheet: Path) -> dict[str, Any]:
    """The report of `mmgp check`."""
    task, datasets, problems = task_of(cfg), {}, []
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        try:
            task.fit_to_data(cfg, None, training=True)
        except UserError as error:
            return {"problems": [str(error)], "splits": {}, "sheet": None}
        for split in SPLITS:
            loader = cfg.get(f"{split}_dataloader")
            if not loader or (split == "test" and loader == cfg.get("val_dataloader")):
                continue
            settings = innermost(loader.dataset)
            lenient = (
                {"strict": False} if hasattr(DATASETS.get(f"{cfg.default_scope}.{settings.type}"), "problems") else {}
            )
            try:
                datasets[split] = DATASETS.build({**settings, **lenient})
            except UserError as error:
                problems.append(Problem(str(error)))
        if getattr(datasets.get("test"), "source", 0) == getattr(datasets.get("val"), "source", 1):
            del datasets["test"]  # it only stands in for a missing one
        problems += listing_problems(datasets) + task.inspect(datasets, thorough=True)
        drawn = "train" in datasets and _draw_sheet(task, datasets["train"], sheet)
    return {
        "problems": list(dict.fromkeys(problem.message for problem in problems)),
        "splits": {split: task.count(dataset) for split, dataset in datasets.items()},
        "sheet": str(sheet) if drawn else None,
    }
