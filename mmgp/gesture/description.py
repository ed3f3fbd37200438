"""From a gesture config to its card."""

from typing import Any

import numpy as np
from mmengine.config import Config

from mmgp.codecs.sampling import spread_frames
from mmgp.errors import UserError
from mmgp.files.reading import validated
from mmgp.gesture.calibration import frame_fields, gesture_clips, person_fields
from mmgp.gesture.data.dataset import GestureDataset
from mmgp.gesture.data.person_transforms import LoadPerson
from mmgp.media.clips import clip_seconds
from mmgp.models.cards import GestureArchitecture, GestureCard
from mmgp.tasks.settings import dataset_settings, pipeline_steps, type_name

_TIMED_CLIPS = 64


def _median_seconds(dataset: GestureDataset) -> float:
    samples = [dataset.get_data_info(index) for index in set(spread_frames(len(dataset), _TIMED_CLIPS).tolist())]
    lengths = [np.ptp(one["span"]) if one["span"] else clip_seconds(one["filename"], dataset.fps) for one in samples]
    return round(float(np.median(lengths)), 3)


def loading_steps(cfg: Config) -> list[Any]:
    return pipeline_steps(cfg, "LoadClip") + pipeline_steps(cfg, "LoadPerson")


def _whole_frame_card(cfg: Config, dataset: GestureDataset, frames: int) -> dict[str, Any]:
    model, preprocessor = cfg.model, cfg.model.data_preprocessor
    if preprocessor.get("to_rgb"):
        raise UserError("to_rgb=True would give BGR: the frames are RGB already")
    with_motion = {any(type_name(step) == "MotionFeatures" for step in one.pipeline) for one in dataset_settings(cfg)}
    if len(with_motion) > 1:
        raise UserError("MotionFeatures must be in every pipeline or in none; --cfg-options features=rgb sets all")
    parts = {name: model[name] for name in GestureArchitecture.model_fields if name in model}
    fields = {
        "architecture": validated(GestureArchitecture, parts, "model"),
        "mean": preprocessor.mean,
        "std": preprocessor.std,
        "features": "motion" if True in with_motion else "rgb",
        "clip_seconds": (seconds := _median_seconds(dataset)),
    }
    is_trained_on = dataset.split == "train" and dataset.loader
    return fields | (frame_fields(gesture_clips(dataset), seconds, frames) if is_trained_on else {})


def _person_card(dataset: GestureDataset) -> dict[str, Any]:
    if not isinstance(dataset.loader, LoadPerson):
        raise UserError("a PersonC3DCBAMLSTM needs pipelines that start with LoadPerson")
    return person_fields(gesture_clips(dataset)) | {
        "architecture": GestureArchitecture(trunk="lite"),
        "mean": (0, 0, 0),
        "std": (1, 1, 1),
        "features": "person",
        "person": dataset.loader.references,
    }


def gesture_card(cfg: Config, dataset: GestureDataset) -> GestureCard:
    model, shape = cfg.model, tuple(cfg.model.get("clip_shape", (30, 112, 112)))
    if {tuple(cfg.get("clip_shape", shape)), *(tuple(step["clip_shape"]) for step in loading_steps(cfg))} != {shape}:
        raise UserError(
            "clip_shape must be the same in the model and every LoadClip; --cfg-options clip_shape=T,H,W sets all"
        )
    stated = [str(name) for name in cfg.get("classes") or dataset.classes]
    if model.num_classes != len(dataset.classes) or stated != dataset.classes:
        raise UserError(
            f"the config's classes or its {model.num_classes} outputs do not match the dataset's {dataset.classes}"
        )
    fields = _person_card(dataset) if sees_people(cfg) else _whole_frame_card(cfg, dataset, shape[0])
    fields |= {"input_size": (shape[2], shape[1]), "clip_frames": shape[0], "classes": dataset.classes}
    return validated(GestureCard, fields | {"held_out": dataset.report.held_out}, f"{cfg.filename}: its model")


def sees_people(cfg: Config) -> bool:
    return bool(pipeline_steps(cfg, "LoadPerson"))
