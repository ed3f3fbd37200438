"""Smooths the keypoints of a video file without lag, by also looking at the frames that follow."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from mmgp.arrays import median
from mmgp.errors import UserError
from mmgp.predict.results import Person
from mmgp.predict.sources.frames import Frame

Poses = dict[int | None, np.ndarray]  # the keypoints of each track in one frame

_REACH_S, _MOST_FRAMES = 0.6, 30  # how far the smoother looks to each side
_MOST_WAITING_BYTES = 400_000_000
_ORDER = 3  # the penalty is on the change of acceleration, so a curve of constant acceleration is kept exactly
_FEWEST_POINTS = 7
_STRENGTHS = np.logspace(-3, 6, 19)


@lru_cache(maxsize=256)
def _spectrum(times: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the penalty's eigenvectors, for each strength the fraction of each that smoothing removes, and the mean
    logarithm of those fractions.
    """
    at, differences = np.array(times), np.eye(len(times))
    for order in range(1, _ORDER + 1):
        differences = np.diff(differences, axis=0) * order / (at[order:] - at[:-order])[:, None]
    _, singular, vectors = np.linalg.svd(differences, full_matrices=False)
    penalties = _STRENGTHS[:, None] * singular**2
    removed = penalties / (1 + penalties)
    return vectors, removed, np.log(removed).mean(1, keepdims=True)


def smoothed_at(times: np.ndarray, points: np.ndarray, index: int) -> np.ndarray:
    """Returns the smoothed (K, 2) keypoints at `times[index]`, given (T, K, 2) keypoints at increasing times.

    This is a Whittaker smoother. Each keypoint gets the strength with the highest marginal likelihood, so a keypoint
    at rest is smoothed strongly, and a fast one hardly at all.
    """
    if len(times) < _FEWEST_POINTS:
        return points[index]
    steps = times[1:] - times[:-1]
    usual_step = median(steps)
    has_twins = steps.min() < 0.05 * usual_step  # two frames have nearly the same time
    in_frames = np.arange(len(times), dtype=float) if has_twins else (times - times[index]) / usual_step
    vectors, removed, mean_logs = _spectrum(tuple(in_frames.round(2).tolist()))
    parts = vectors @ (points.astype(float) - points[index]).reshape(len(times), -1)  # (T - 3, 2 K)
    squares = parts * parts
    costs = np.log(removed @ (squares[:, ::2] + squares[:, 1::2]) + 1e-12) - mean_logs
    noise = (vectors[:, index] @ (removed[costs.argmin(0).repeat(2)].T * parts)).reshape(-1, 2)
    return (points[index] - noise).astype(np.float32)


def _smoothed_people(people: list[Person], history: list[tuple[float, Poses]]) -> list[Person]:
    """People who were seen in the same frames are smoothed in one call, which is much faster for a crowd."""
    groups: dict[tuple[int, ...], list[Person]] = defaultdict(list)
    smoothed: Poses = {}
    for person in people:
        groups[tuple(place for place, (_, poses) in enumerate(history) if person.track_id in poses)].append(person)
    for places, group in groups.items():
        times, seen = zip(*(history[place] for place in places), strict=True)
        index = next(place for place, poses in enumerate(seen) if poses[group[0].track_id] is group[0].keypoints)
        points = np.concatenate([poses[person.track_id] for poses in seen for person in group])
        found = smoothed_at(np.array(times), points.reshape(len(times), -1, 2), index).reshape(len(group), -1, 2)
        smoothed.update(zip((person.track_id for person in group), found, strict=True))
    return [replace(person, keypoints=smoothed[person.track_id]) for person in people]


def without_lag(results: Iterable[tuple[Frame, list[Person]]]) -> Iterator[tuple[Frame, list[Person]]]:
    """Yields each frame with the smoothed poses of its tracks, once the following frames have been seen."""
    waiting = deque[tuple[Frame, list[Person]]]()
    history = deque[tuple[float, Poses]]()  # of the frames before, and of those that wait

    def oldest() -> tuple[Frame, list[Person]]:
        frame, people = waiting.popleft()
        now = frame.time or 0
        while now - history[0][0] > _REACH_S or len(history) - len(waiting) > _MOST_FRAMES + 1:
            history.popleft()
        in_reach = [(time, poses) for time, poses in history if time - now <= _REACH_S]
        return frame, _smoothed_people(people, in_reach)

    failure = None
    try:
        for frame, people in results:
            waiting.append((frame, people))
            history.append((frame.time or 0, {person.track_id: person.keypoints for person in people}))
            most = min(_MOST_FRAMES, _MOST_WAITING_BYTES // frame.image.nbytes)
            while len(waiting) > most or (frame.time or 0) - (waiting[0][0].time or 0) > _REACH_S:
                yield oldest()
    except UserError as error:  # a cut-off video keeps its last frames
        failure = error
    while waiting:
        yield oldest()
    if failure:
        raise failure
