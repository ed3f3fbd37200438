"""From a gesture config to its card."""

import numpy as np
from mmengine.config import Config

from mmgp.codecs.sampling import spread_frames
from mmgp.errors import UserError
from mmgp.files.reading import validated
from mmgp.gesture.data.dataset import GestureDataset
from mmgp.media.clips import clip_seconds
from mmgp.models.cards import GestureArchitecture, GestureCard
from mmgp.tasks.settings import dataset_settings, pipeline_steps, type_name

_TIMED_CLIPS = 64


def _median_seconds(dataset: GestureDataset) -> float:
    indices = set(spread_frames(len(dataset), _TIMED_CLIPS).tolist())
    lengths = [clip_seconds(dataset.get_data_info(index)["filename"], dataset.fps) for index in indices]
    return round(float(np.median(lengths)), 3)


def gesture_card(cfg: Config, dataset: GestureDataset) -> GestureCard:
    model = cfg.model
    shape, preprocessor = tuple(model.get("clip_shape", (30, 112, 112))), model.data_preprocessor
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
    with_motion = {any(type_name(step) == "MotionFeatures" for step in one.pipeline) for one in dataset_settings(cfg)}
    if len(with_motion) > 1:
        raise UserError("MotionFeatures must be in every pipeline or in none; --cfg-options features=rgb sets all")
    parts = {name: model[name] for name in GestureArchitecture.model_fields if name in model}
    return GestureCard(
        architecture=validated(GestureArchitecture, parts, "model"),
        input_size=(shape[2], shape[1]),
        mean=preprocessor.mean,
        std=preprocessor.std,
        features="motion" if True in with_motion else "rgb",
        clip_frames=shape[0],
        clip_seconds=_median_seconds(dataset),
        classes=tuple(dataset.classes),
        held_out=dataset.report.held_out,
    )
