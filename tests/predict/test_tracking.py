"""The tracker, with a stand-in for the network that reports the true figure nearest to each box."""

from dataclasses import replace

import numpy as np
import pytest

from mmgp.codecs.boxes import overlaps
from mmgp.predict.results import Person
from mmgp.predict.sources.frames import Frame
from mmgp.predict.tracking.association import Tracker
from mmgp.predict.tracking.video import VideoTracker, confirmed

SHAPE = np.array([(0, -40), (-15, 0), (15, 0), (0, 40)])


@pytest.fixture(autouse=True)
def _cuts(monkeypatch):
    """The frames here are only numbers, so they have no cuts."""
    monkeypatch.setattr("mmgp.predict.tracking.cuts.CutFinder.is_cut", lambda _, image: False)


def follow(paths, seconds, fps=30, every=5, noise=0.0, missed=(), smooth=True, merges=False):
    """Each frame's people. A path gives a figure's centre at a time, or None when it is away."""
    rng, tracker = np.random.default_rng(0), Tracker(smooth, threshold=0.3)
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
        yield sorted(confirmed(tracker.step(frame / fps, detections, estimate)), key=lambda person: person.track_id)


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


@pytest.mark.parametrize(("fps", "every"), [(30, 5), (30, 1), (60, 1)])
@pytest.mark.parametrize(("score", "is_person"), [(0.34, False), (0.5, True)])
def test_running_the_detector_more_often_makes_no_doubtful_box_a_person(fps, every, score, is_person):
    def estimate(boxes):
        return [Person(box[:4], box[4], np.add(SHAPE, (20, 45)), np.full(4, 0.5)) for box in boxes]

    tracker, box = Tracker(False, threshold=0.3), np.array([[0, 0, 40, 90, score]])
    frames = [tracker.step(frame / fps, None if frame % every else box, estimate) for frame in range(2 * fps)]
    assert bool(confirmed(frames[-1])) == is_person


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


class Scene:
    """A video of one figure at `x`, who is there from the frame `enters`. Each frame's one pixel holds its number."""

    def __init__(self, detections, enters=0, leaves=999):
        self.detections, self.present, self.asked = detections, range(enters, leaves), []

    def estimate(self, image, boxes):
        fits = overlaps(boxes[:, :4], np.array(BOX))[:, 0] * (image.item() in self.present)
        return [
            Person(box[:4], box[4], np.add(SHAPE, (50, 100) if fit else box[:2]), np.full(4, 0.7 if fit else 0.25))
            for box, fit in zip(boxes, fits, strict=True)
        ]

    def find_boxes(self, frame):
        self.asked.append(frame.index)
        return np.array(self.detections(frame.index), float).reshape(-1, 5)

    def ids(self, frames=60, every=5):
        video = (Frame(number, number / 25, np.array([number])) for number in range(frames))
        results = list(VideoTracker(self.estimate, self.find_boxes, Tracker(False, 0.3), every).in_order(video))
        assert [frame.index for frame, _ in results] == list(range(frames))
        return [[person.track_id for person in people] for _, people in results]


BOX = (30, 55, 70, 145)


@pytest.mark.parametrize("every", [1, 5])
def test_false_and_double_boxes_become_nobody(every):
    clutter = [(30, 55, 70, 100, 0.45), (200, 0, 240, 90, 0.33)]
    assert Scene(lambda frame: [(*BOX, 0.6), *clutter]).ids(every=every) == [[1]] * 60


def test_a_weak_box_continues_a_track_but_starts_none():
    assert Scene(lambda frame: [(*BOX, 0.2)]).ids() == [[]] * 60
    assert Scene(lambda frame: [(*BOX, 0.9 if frame == 0 else 0.2)]).ids() == [[1]] * 60


def test_a_file_keeps_a_persons_first_frames_even_between_detections():
    assert Scene(lambda frame: [(*BOX, 0.5)] * (frame >= 12), enters=12).ids() == [[]] * 12 + [[1]] * 48


def test_the_detector_runs_on_schedule_and_when_someone_is_lost():
    scene = Scene(lambda frame: [(*BOX, 0.9)] * (frame < 12), leaves=12)
    real = scene.estimate
    scene.estimate = lambda image, boxes: [
        replace(one, scores=one.scores * (image.item() < 12)) for one in real(image, boxes)
    ]
    assert scene.ids(25) == [[1]] * 12 + [[]] * 13
    assert scene.asked == [0, 5, 10, 13, 18, 23]


class Walk:
    """A figure that walks `speed` pixels a second. Each frame's one pixel holds its time."""

    def __init__(self, speed, score):
        self.speed, self.score, self.detections = speed, score, 0

    def find_boxes(self, frame):
        self.detections += 1
        return np.array([[*np.add(BOX, (self.speed * frame.time, 0) * 2), self.score]])

    def estimate(self, image, boxes):
        shift = (self.speed * image.item(), 0)
        fits = overlaps(boxes[:, :4], np.add(BOX, shift * 2))[:, 0]
        return [
            Person(box[:4], box[4], SHAPE + np.add((50, 100), shift), np.full(4, 0.6 * (fit > 0.3)))
            for box, fit in zip(boxes, fits, strict=True)
        ]

    def ids(self, times, every=None):
        frames = (Frame(index, time, np.array([time])) for index, time in enumerate(times))
        results = VideoTracker(self.estimate, self.find_boxes, Tracker(True, 0.3), every).in_order(frames)
        return [[person.track_id for person in people] for _, people in results]


@pytest.mark.parametrize("every", [None, 1, 5, 100])
@pytest.mark.parametrize("fps", [0.1, 1, 2.3, 3, 5, 30, 240])
def test_a_walker_is_in_every_frame_at_any_rate_and_a_doubtful_box_in_none(fps, every):
    times = np.arange(max(8, round(3 * fps))) / fps
    assert Walk(speed=60 if fps >= 1 else 1, score=0.5).ids(times, every) == [[1]] * len(times)
    assert Walk(speed=0, score=0.27).ids(times, every) == [[]] * len(times)


@pytest.mark.parametrize(("fps", "detections"), [(1, 6), (4, 24), (5, 10), (25, 30), (240, 40)])
def test_the_detector_keeps_a_schedule_in_seconds(fps, detections):
    (walk := Walk(speed=10, score=0.9)).ids(np.arange(6 * fps) / fps)
    assert walk.detections == pytest.approx(detections, abs=1)


def test_someone_who_stands_keeps_their_id_through_stalls():
    times = np.cumsum([0.04] * 20 + [1.1, 1.1, 1.1, 0.04, 0, 3600] + [0.04] * 10)
    assert Walk(speed=0, score=0.5).ids(times) == [[1]] * len(times)


def test_given_boxes_keep_their_order():
    scene, boxes = Scene(None), np.array([(*BOX, 1), (200, 0, 240, 90, 1), (0, 300, 40, 390, 1)], float)
    tracker = VideoTracker(
        scene.estimate, lambda frame: boxes[::-1] if frame.index else boxes[:2], Tracker(False, None), 1
    )
    tracker.step(Frame(0, 0, np.array([0])))
    people = tracker.step(Frame(1, 0.1, np.array([1])))
    assert [person.track_id for person in people] == [3, 2, 1]
