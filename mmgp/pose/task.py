"""Pose's side of `mmgp.tasks.task.Task`."""

from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log
from tqdm import tqdm

from mmgp.arrays import Pixels
from mmgp.codecs.mirror import keypoint_flip_indices
from mmgp.errors import UserError
from mmgp.files.paths import content_twins
from mmgp.media.drawing import draw_skeleton
from mmgp.models.cards import Card, PoseCard
from mmgp.pose.data.annotations import read_annotations
from mmgp.pose.data.layouts import find_splits
from mmgp.pose.data.transforms import read_sample_image
from mmgp.pose.description import pose_card
from mmgp.tasks.problems import Problem
from mmgp.tasks.task import SPLITS, fit_batch, innermost, pipeline_steps


def describe(cfg: Config, dataset: Any) -> PoseCard:
    return pose_card(cfg, dataset.metainfo)


def set_variables(cfg: Config, options: dict[str, Any]) -> None:
    if (size := options.pop("input_size", None)) is None:
        return
    if not isinstance(size, list | tuple) or [type(side) for side in size] != [int] * 2:
        raise UserError(f"input_size takes width,height, such as 96,128, but got {size}")
    for crop in pipeline_steps(cfg, "TopdownAffine"):
        crop["input_size"] = tuple(size)
    for codec in (cfg.model.head.decoder, *(step["encoder"] for step in pipeline_steps(cfg, "GenerateTarget"))):
        sigma = max(1, round(max(size) / 128))
        codec.update(input_size=tuple(size), heatmap_size=(size[0] // 4, size[1] // 4), sigma=sigma)


def fit_to_data(cfg: Config, card: Card | None, training: bool) -> None:
    if not cfg.get("shape_from_data"):
        return
    if isinstance(card, PoseCard):
        set_variables(cfg, {"input_size": card.input_size})
    splits = find_splits(Path(cfg.data_root))
    if (needed := "train" if training else "test") not in splits:
        raise UserError(f"{cfg.data_root}: has no {needed} split")
    found = read_annotations(Path(cfg.data_root, splits[needed]["ann_file"]))
    if "part" in splits[needed]:
        found.keep(splits[needed]["part"])
    if training:
        fit_batch(cfg, sum(1 for instance in found.instances if instance.labelled.any() and not instance.crowd))
    names = found.category.names
    cfg.model.head.out_channels = len(names)
    mirrors = keypoint_flip_indices(names) is not None
    if not mirrors:
        cfg.model.test_cfg.flip_test = False
        print_log("The keypoints' names do not pair up as left and right, so nothing is mirrored.", "current")
    for split in SPLITS:
        if (loader := cfg.get(f"{split}_dataloader")) and split in splits:
            dataset = innermost(loader.dataset)
            dataset.update(splits[split])
            dataset.pipeline = [step for step in dataset.pipeline if mirrors or step["type"] != "RandomFlip"]


def input_shape(cfg: Config) -> tuple[int, ...]:
    width, height = cfg.model.head.decoder.input_size
    return 3, height, width


def _images(dataset: Any) -> dict[str, dict]:
    """One sample of each image. The stock `get_data_info` would copy the skeleton into each."""
    samples = (BaseDataset.get_data_info(dataset, index) for index in range(len(dataset)))
    return {
        sample["img_path"]: {key: sample[key] for key in ("img_path", "stated_size") if key in sample}
        for sample in samples
    }


def inspect(datasets: dict[str, Any], thorough: bool) -> list[Problem]:
    images, problems = {split: _images(dataset) for split, dataset in datasets.items()}, []
    skeletons = {split: list(dataset.metainfo["keypoint_name2id"]) for split, dataset in datasets.items()}
    for split in images.keys() - {"train"} if "train" in images else ():
        if skeletons[split] != skeletons["train"]:
            problems.append(
                Problem(f"the {split} split has the keypoints {skeletons[split]}, and train {skeletons['train']}")
            )
        for ours, theirs in content_twins(images["train"], images[split]):
            problems.append(Problem(f"{theirs}: in both splits: train has it as {ours}", fatal=False))
    if not thorough:
        return problems
    for sample in tqdm([sample for split in images.values() for sample in split.values()], unit="image", disable=None):
        try:
            if Path(sample["img_path"]).is_file():  # a missing one is listed already
                read_sample_image(sample)
        except UserError as error:
            problems.append(Problem(str(error)))
    return problems


def count(dataset: Any) -> dict[str, Any]:
    return {"samples": len(dataset), "images": len(_images(dataset)), "keypoints": dataset.metainfo["num_keypoints"]}


def picture(dataset: Any, index: int) -> Pixels:
    sample = dataset.get_data_info(index) | {"dataset": dataset}
    for step in dataset.pipeline.transforms[:-1]:  # the last one packs tensors
        sample = step(sample)
    image = np.ascontiguousarray(sample["img"][..., ::-1])
    shown = sample["keypoints_visible"][0] > 0
    draw_skeleton(image, sample["transformed_keypoints"][0], shown, sample["skeleton_links"], sample["flip_indices"])
    return image
