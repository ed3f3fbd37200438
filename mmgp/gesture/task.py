"""The gestures' side of `mmgp.tasks.task.Task`."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config
from tqdm import tqdm

from mmgp.arrays import Pixels
from mmgp.codecs.sampling import spread_frames
from mmgp.errors import UserError
from mmgp.files.paths import content_twins
from mmgp.files.reading import validated
from mmgp.gesture.data.dataset import GestureDataset
from mmgp.gesture.reports import film_strip
from mmgp.media.clips import clip_seconds, image_files, read_clip
from mmgp.models.cards import Card, GestureArchitecture, GestureCard
from mmgp.tasks.problems import Problem
from mmgp.tasks.task import dataset_settings, fit_batch, pipeline_steps

_TIMED_CLIPS = 64


def _samples(dataset: GestureDataset) -> list[dict]:
    return [dataset.get_data_info(index) for index in range(len(dataset))]


def _median_seconds(dataset: GestureDataset) -> float:
    indices = set(spread_frames(len(dataset), _TIMED_CLIPS).tolist())
    lengths = [clip_seconds(dataset.get_data_info(index)["filename"], dataset.fps) for index in indices]
    return round(float(np.median(lengths)), 3)


def describe(cfg: Config, dataset: Any) -> GestureCard:
    model = cfg.model
    if model.type != "C3DCBAMLSTM" or not isinstance(dataset, GestureDataset):
        raise UserError("our gesture hooks need the model C3DCBAMLSTM and a GestureDataset")
    shape, preprocessor = tuple(model.clip_shape), model.data_preprocessor
    if {
        tuple(cfg.get("clip_shape", shape)),
        *(tuple(step["clip_shape"]) for step in pipeline_steps(cfg, "LoadClip")),
    } != {shape}:
        raise UserError(
            "clip_shape must be the same in the model and every LoadClip; --cfg-options clip_shape=T,H,W sets all"
        )
    if (
        model.num_classes != len(dataset.classes)
        or list(map(str, cfg.get("classes") or dataset.classes)) != dataset.classes
    ):
        raise UserError(
            f"the config's classes or its {model.num_classes} outputs do not match the dataset's {dataset.classes}"
        )
    if preprocessor.get("to_rgb"):
        raise UserError("to_rgb=True would give BGR: the frames are RGB already")
    parts = {name: model[name] for name in GestureArchitecture.model_fields if name in model}
    return GestureCard(
        architecture=validated(GestureArchitecture, parts, "model"),
        input_size=(shape[2], shape[1]),
        mean=preprocessor.mean,
        std=preprocessor.std,
        clip_frames=shape[0],
        clip_seconds=_median_seconds(dataset),
        classes=tuple(dataset.classes),
    )


def set_variables(cfg: Config, options: dict[str, Any]) -> None:
    if (shape := options.pop("clip_shape", None)) is not None:
        if not isinstance(shape, list | tuple) or [type(side) for side in shape] != [int] * 3:
            raise UserError(f"clip_shape takes frames,height,width, such as 16,56,56, but got {shape}")
        cfg.clip_shape = cfg.model.clip_shape = tuple(shape)
        for step in pipeline_steps(cfg, "LoadClip"):
            step["clip_shape"] = tuple(shape)
    if (classes := options.pop("classes", None)) is not None:
        if not isinstance(classes, list | tuple) or len(classes) < 2:
            raise UserError(f"there must be two or more classes, but got {classes}")
        cfg.classes, cfg.model.num_classes = [str(name) for name in classes], len(classes)
        for dataset in dataset_settings(cfg):
            dataset.classes = cfg.classes


def fit_to_data(cfg: Config, card: Card | None, training: bool) -> None:
    if not cfg.get("shape_from_data"):
        return
    if isinstance(card, GestureCard):
        set_variables(cfg, {"classes": card.classes, "clip_shape": (card.clip_frames, *card.input_size[::-1])})
    elif card is None:
        settings = {
            key: value for key, value in dataset_settings(cfg, ("train",))[0].items() if key not in ("type", "pipeline")
        }
        dataset = GestureDataset(**{**settings, "strict": False})
        if len(dataset.classes) < 2:
            raise UserError(
                f"{dataset.source}: needs lists of clips, or two or more class folders of videos or frame folders"
            )
        set_variables(cfg, {"classes": dataset.classes})
        fit_batch(cfg, len(dataset))


def input_shape(cfg: Config) -> tuple[int, ...]:
    return 3, *cfg.model.clip_shape


def _shared_clips(train: GestureDataset, other: GestureDataset) -> list[tuple[str, str]]:
    ours, theirs = ([sample["filename"] for sample in _samples(dataset)] for dataset in (train, other))
    if train.listed:  # where an id is a clip's identity
        return [(path, path) for path in sorted(set(ours) & set(theirs))]

    def middle(path: str) -> str:
        return str(frames[len(frames) // 2]) if Path(path).is_dir() and (frames := image_files(path)) else path

    def frames_of(path: str) -> list[bytes]:
        return [frame.read_bytes() for frame in image_files(path)] if Path(path).is_dir() else []

    first, second = ({middle(path): path for path in paths} for paths in (ours, theirs))
    return [
        (first[a], second[b]) for a, b in content_twins(first, second) if frames_of(first[a]) == frames_of(second[b])
    ]


def inspect(datasets: dict[str, Any], thorough: bool) -> list[Problem]:
    problems = []
    for split in sorted(datasets.keys() - {"train"}) if "train" in datasets else ():
        for ours, theirs in _shared_clips(datasets["train"], datasets[split]):
            problems.append(Problem(f"{theirs}: in both splits: train has it as {ours}", fatal=False))
    if not thorough:
        return problems
    paths = (Path(sample["filename"]) for dataset in datasets.values() for sample in _samples(dataset))
    for path in tqdm({path.resolve(): path for path in paths if path.exists()}.values(), unit="clip", disable=None):
        try:
            read_clip(path, np.arange, (8, 8))
        except UserError as error:
            problems.append(Problem(str(error)))
    return problems


def count(dataset: Any) -> dict[str, Any]:
    labels = Counter(sample.get("label") for sample in _samples(dataset))
    return {"samples": len(dataset), "classes": {name: labels[label] for label, name in enumerate(dataset.classes)}}


def picture(dataset: Any, index: int) -> Pixels:
    sample = dataset.get_data_info(index)
    if not Path(sample["filename"]).exists():
        raise UserError(f"{sample['filename']}: missing")
    packed = dataset[index]
    label = packed["data_samples"].get("gt_label")
    return film_strip(
        packed["inputs"][0].permute(1, 2, 3, 0).numpy(), "" if label is None else dataset.classes[int(label)]
    )
