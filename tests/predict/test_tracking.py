"""The tracker, with a stand-in for the network that reports the true figure nearest to each box."""

import numpy as np
import pytest

from mmgp.predict.results import Person
from mmgp.predict.tracking import Tracker, overlaps

SHAPE = np.array([(0, -40), (-15, 0), (15, 0), (0, 40)])


def follow(paths, seconds, fps=30, every=5, noise=0.0, missed=(), smooth=True, merges=False):
    """Each frame's people. A path gives a figure's centre at a time, or None when it is away."""
    rng, tracker = np.random.default_rng(0), Tracker(smooth, follows=True)
    for frame in range(round(seconds * fps)):
        centres = [np.array(centre, float) for path in paths if (centre := path(frame / fps))]
        true_boxes = np.array(
            [[*(centre - (20, 45)), *(centre + np.array((20, 45))), 0.9] for centre in centres]
        ).reshape(-1, 5)

        def estimate(boxes, centres=centres, true_boxes=true_boxes):
            fits = overlaps(boxes[:, :4], true_boxes[:, :4])
            return [
                Person(
                    box[:4],
                    box[4],
                    (centres[fit.argmax()] if fit.any() else 0) + SHAPE + rng.normal(0, noise, (4, 2)),
                    np.full(4, fit.max(initial=0)),
                )
                for box, fit in zip(boxes, fits, strict=True)
            ]

        detections = None if frame % every else true_boxes[:0] if frame in missed else rng.permutation(true_boxes)
        if merges and detections is not None and overlaps(*true_boxes[:, :4])[0, 0] > 0.2:
            detections = np.append(true_boxes[:, :2].min(0), true_boxes[:, 2:].max(0))[None]
        yield tracker.step(frame / fps, detections, estimate)


def test_ids_survive_a_crossing_and_a_missed_detection():
    frames = list(follow([lambda t: (100 * t, 100), lambda t: (300 - 100 * t, 110)], 3, noise=0.5, missed=[20]))
    assert {tuple(person.track_id for person in people) for people in frames} == {(1, 2)}
    heights = np.array([[person.keypoints[1, 1] for person in people] for people in frames])
    assert np.ptp(heights, axis=0).max() < 4


def test_ids_survive_a_crossing_in_which_the_detector_sees_one_person():
    *_, last = follow([lambda t: (25 * t, 100), lambda t: (130 - 25 * t, 110)], 5, noise=0.5, merges=True)
    assert [(person.track_id, round(person.keypoints[1, 1], -1)) for person in last] == [(1, 100), (2, 110)]


def test_two_who_walk_close_together_and_stop_are_followed():
    frames = list(follow([lambda t, x=x: (x + 120 * min(t, 1), 100) for x in (0, 25)], 3))
    assert {tuple(person.track_id for person in people) for people in frames} == {(1, 2)}
    assert [person.box[0] for person in frames[-1]] == pytest.approx([100, 125], abs=2)


def test_someone_who_leaves_is_dropped_and_a_newcomer_gets_a_new_id():
    frames = list(follow([lambda t: (50, 100) if t < 0.4 or t >= 3 else None], 4))
    assert [[person.track_id for person in frames[index]] for index in (11, 12, 60, 100)] == [[1], [], [], [2]]


@pytest.mark.parametrize("fps", [12, 30, 60])
def test_smoothing_halves_jitter_and_keeps_up_with_motion(fps):
    still = [
        [people[0].keypoints for people in follow([lambda t: (50, 100)], 4, fps, noise=1, smooth=smooth)]
        for smooth in (False, True)
    ]
    raw, smoothed = (np.linalg.norm(np.diff(points, axis=0), axis=2).mean() for points in still)
    assert smoothed < raw / 2
    last = list(follow([lambda t: (90 * t, 100)], 2, fps))[-1][0]
    assert abs(last.keypoints[0, 0] - 90 * (2 - 1 / fps)) < 3
