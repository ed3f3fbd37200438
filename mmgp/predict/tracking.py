"""Following people through a video: ids, boxes between two detections, and smoothing."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
from OneEuroFilter import OneEuroFilter
from scipy.optimize import linear_sum_assignment

from mmgp.predict.results import Person

_CROWDED_IOU, _SAME_PERSON_IOU, _DUPLICATE_IOU = 0.1, 0.15, 0.6
_FOLLOW_SCORE = 0.2  # the mean keypoint score below which a pose is not followed
_FOLLOW_S, _REMEMBER_S = 0.3, 2.5  # since the last detection, and since the last pose
_ESTABLISHED_S = 1.0  # a younger track may be a false detection
_CROWDED_GAIN = 0.25
_STILL_CUTOFF_HZ, _CUTOFF_PER_HEIGHT_A_SECOND = 0.5, 12.0


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The intersection over union of each pair of corner boxes."""
    a, b = first.reshape(-1, 1, 4), second.reshape(1, -1, 4)
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    return shared / ((a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1) - shared)


class Smoother:
    """The One-Euro filter (Casiez et al., 2012), with speed measured in the person's own size."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.filters = [OneEuroFilter(30, _STILL_CUTOFF_HZ) for _ in np.ndindex(shape)]

    def __call__(self, points: np.ndarray, time: float, size: float) -> np.ndarray:
        smoothed = []
        for one, value in zip(self.filters, points.ravel().tolist(), strict=True):
            one.setBeta(_CUTOFF_PER_HEIGHT_A_SECOND / size)
            smoothed.append(one(value, time + 1))  # the library takes a time of 0 for none
        return np.array(smoothed, np.float32).reshape(points.shape)


@dataclass
class _Track:
    id: int
    person: Person  # as last seen, not smoothed
    born: float
    seen: float
    detected: float
    smoother: Smoother
    box: np.ndarray  # fitted to that pose
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    in_view: bool = True

    def expected_box(self, time: float) -> np.ndarray:
        return self.box + np.tile(self.velocity * (time - self.seen), 2)

    def trust(self) -> float:
        return min(1.0, 0.25 + (self.detected - self.born) / _ESTABLISHED_S)

    def update(self, person: Person, time: float, detected: bool, crowded: bool) -> None:
        """A `crowded` track's pose and box may be partly its neighbour's, so it keeps to its course."""
        if crowded:
            box = self.expected_box(time)
            shift = (person.box - box).reshape(2, 2).mean(0)
            self.box = box + np.tile(shift * _CROWDED_GAIN, 2)
        else:
            self._follow(person, time, detected)
        self.person, self.seen, self.detected = person, time, time if detected else self.detected

    def _follow(self, person: Person, time: float, detected: bool) -> None:
        step = np.median(person.keypoints - self.person.keypoints, axis=0)
        if not detected:  # moved with the pose, and grown where a limb has left it
            box, sure = self.box + np.tile(step, 2), person.keypoints[person.scores > _FOLLOW_SCORE]
            corners = np.vstack([box.reshape(2, 2), sure])
            person.box = np.concatenate([corners.min(0), corners.max(0)]).astype(np.float32)
        # Limited to half its size a second, or one wrong pose would throw the track off.
        limit = (self.box[2:] - self.box[:2]).max() / 2
        self.velocity += (step / max(time - self.seen, 1e-3) - self.velocity).clip(-limit, limit) * 0.3
        self.box = person.box


class Tracker:
    """With `follows`, a person is kept between detections, and for a moment after the detector has missed them."""

    def __init__(self, smooth: bool, follows: bool) -> None:
        self.smooth, self.follows = smooth, follows
        self.tracks: list[_Track] = []
        self.lost_someone = False  # in the last frame, which calls for the detector
        self._ids = count(1)
        self._crowded: set[int] = set()

    def _match(self, boxes: np.ndarray, time: float) -> list[_Track | None]:
        fits = overlaps(boxes[:, :4], np.array([track.expected_box(time) for track in self.tracks]))
        pairs = dict(
            zip(*linear_sum_assignment(fits * [track.trust() for track in self.tracks], maximize=True), strict=True)
        )
        return [
            self.tracks[pairs[i]] if i in pairs and fits[i, pairs[i]] >= _SAME_PERSON_IOU else None
            for i in range(len(boxes))
        ]

    def _unmatched(self, owners: list[_Track | None], detections: np.ndarray | None, time: float) -> list[_Track]:
        rest = [track for track in self.tracks if track.in_view and not any(track is owner for owner in owners)]
        if detections is None:
            return rest
        return [
            track
            for track in rest
            if self.follows
            and time - track.detected <= _FOLLOW_S
            and overlaps(track.expected_box(time), detections[:, :4]).max(initial=0) < _DUPLICATE_IOU
        ]

    def _merged_by_detector(self, owners: list[_Track | None], time: float) -> set[int]:
        """The ids of tracks that overlap, and of which the detector has missed one."""
        expected = np.array([track.expected_box(time) for track in self.tracks])
        missed = np.array([not any(track is owner for owner in owners) for track in self.tracks], bool)
        pairs = (overlaps(expected, expected) > _CROWDED_IOU) & (missed | missed[:, None])
        np.fill_diagonal(pairs, False)
        return {track.id for track, merged in zip(self.tracks, pairs.any(1), strict=True) if merged}

    def step(
        self, time: float, detections: np.ndarray | None, estimate: Callable[[np.ndarray], list[Person]]
    ) -> list[Person]:
        """`detections` is (N, 5), or None in a frame without the detector. `estimate` gives one pose a box."""
        self.tracks = [
            track for track in self.tracks if track.in_view or time - track.seen <= _REMEMBER_S * track.trust()
        ]
        boxes = np.zeros((0, 5)) if detections is None else detections
        owners = self._match(boxes, time)
        followed = self._unmatched(owners, detections, time)
        people = estimate(
            np.vstack([boxes, *([*track.expected_box(time), track.person.box_score] for track in followed)])
        )
        if detections is not None:
            self._crowded = self._merged_by_detector(owners, time)
        for track in self.tracks:
            track.in_view = False
        self.lost_someone, found = False, []
        for index, (owner, person) in enumerate(zip([*owners, *followed], people, strict=True)):
            if index >= len(boxes) and person.scores.mean() < _FOLLOW_SCORE:
                self.lost_someone = True
                continue
            if owner is None:
                owner = _Track(next(self._ids), person, time, time, time, Smoother(person.keypoints.shape), person.box)
                self.tracks.append(owner)
            else:
                owner.update(person, time, detected=index < len(boxes), crowded=owner.id in self._crowded)
            owner.in_view, size = True, float((person.box[2:] - person.box[:2]).max())
            points = owner.smoother(person.keypoints, time, size) if self.smooth else person.keypoints
            found.append(replace(person, keypoints=points, track_id=owner.id))
        return sorted(found, key=lambda person: person.track_id or 0)
