"""Measuring, on the training clips, what a live stream needs: how long a gesture is, how slight, and how familiar."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmgp.codecs.person_features import CLEAR_MOVE, moving_span
from mmgp.codecs.sampling import spread_frames
from mmgp.codecs.sights import wrist_travel
from mmgp.gesture.data.dataset import GestureDataset
from mmgp.models.cards import Spotting
from mmgp.predict.motion import MOVING_SHARE, SuddenChanges, brightness, changes, sweep, thumbnail
from mmgp.predict.recognizer import is_background, tick_rate
from mmgp.tasks.task import samples_of

_MEASURED_CLIPS = 200
_SLIGHT = 0.2  # the quantile of a class's clips that the gate is set for
_DOUBTFUL = 0.03  # the quantile of the right answers in training that the rejection is set by
_NUDGE = 5  # times less than the slightest class: at half the size, that still sweeps a quarter
_FEWEST_ANSWERS = 20

ClipsByClass = list[list[np.ndarray]]


def gesture_clips(dataset: GestureDataset) -> ClipsByClass:
    """The rows of some clips of each class that is a gesture."""
    assert dataset.loader
    by_label = defaultdict(list)
    for sample in samples_of(dataset):
        by_label[sample.get("label")].append(sample)
    groups = [own for label, own in by_label.items() if label is not None and not is_background(dataset.classes[label])]
    groups = groups or list(by_label.values())
    count = max(2, _MEASURED_CLIPS // len(groups))
    return [
        [dataset.loader.rows(own[index], dataset.fps) for index in sorted(set(spread_frames(len(own), count)))]
        for own in groups
    ]


def _longest_burst(seconds: list[float], window: float) -> float:
    return float(np.clip(1.2 * np.quantile(seconds, 0.95) / window, Spotting().longest_burst, 3))


def _of_slightest_class(strengths: Iterable[list[float]]) -> float:
    return min(float(np.quantile(own, _SLIGHT)) for own in strengths)


def _changes_by_tick(rows: np.ndarray, rate: float) -> list[np.ndarray]:
    ticks = np.arange(rows["time"][0], rows["time"][-1] + 1 / rate, 1 / rate)
    small = [thumbnail(rows["image"][index]) for index in np.unique(np.searchsorted(rows["time"], ticks + 1e-6) - 1)]
    return [changes(now, before) for before, now in pairwise(small)]


def _strength(by_tick: list[np.ndarray]) -> float:
    """By how many grey levels enough pixels change in the livelier part of a clip."""
    return float(np.quantile([np.quantile(change, 1 - MOVING_SHARE) for change in by_tick] or [0], 0.75))


def _most_sudden(by_tick: list[np.ndarray]) -> float:
    """Not in the first frames: a gesture that starts there loses nothing by being taken for a cut."""
    sudden = SuddenChanges()
    return max([sudden.share(change) for change in by_tick][2:], default=0)


def frame_fields(clips: ClipsByClass, window: float, frames: int) -> dict[str, Any]:
    """For the card of a whole-frame model."""
    rate, every = tick_rate(frames, window), [rows for own in clips for rows in own]
    by_tick = [[_changes_by_tick(rows, rate) for rows in own] for own in clips]
    strength = _of_slightest_class(list(map(_strength, own)) for own in by_tick)
    sudden = np.quantile([_most_sudden(clip) for own in by_tick for clip in own], 0.98)
    spotting = Spotting(
        motion_level=float(np.clip(strength / 2, 2, Spotting().motion_level)),
        least_sweep=round(_of_slightest_class([sweep(rows["image"]) for rows in own] for own in clips) / _NUDGE, 5),
        cut_share=round(float(np.clip(1.2 * sudden, 0.08, 1)), 3),
        brightness=float(np.median([brightness(thumbnail(rows["image"][len(rows) // 2])) for rows in every])),
        longest_burst=_longest_burst([np.ptp(rows["time"]) for rows in every], window),
    )
    return {"spotting": spotting}


def person_fields(clips: ClipsByClass) -> dict[str, Any]:
    """For the card of a person model, whose window is the time in which the arms move."""
    seconds = [max(0.1, float(np.diff(moving_span(sights))[0])) for own in clips for sights in own]
    strength = _of_slightest_class([wrist_travel(sights)[1].max() for sights in own] for own in clips)
    window = round(float(np.median(seconds)), 3)
    spotting = Spotting(
        motion_level=float(np.clip(strength / 2, CLEAR_MOVE / 2, CLEAR_MOVE)),
        longest_burst=_longest_burst(seconds, window),
    )
    return {"clip_seconds": window, "spotting": spotting}


def with_rejection(spotting: Spotting, recent: Iterable[Tensor]) -> Spotting:
    """From the latest training batches. They are augmented, but new people still score lower, so there is a margin."""
    answers = torch.cat([torch.zeros(0, 3), *(batch.cpu() for batch in recent)]).numpy()
    if len(right := answers[answers[:, 2] > 0]) < _FEWEST_ANSWERS:
        return spotting
    familiarity, confidence = np.quantile(right[:, :2], _DOUBTFUL, axis=0).tolist()
    return spotting.model_copy(
        update={
            "least_familiarity": round(min(familiarity, familiarity / 2), 3),  # at 0, known and unknown are even
            "threshold": round(min(Spotting().threshold, 0.6 * confidence), 3),
        }
    )
