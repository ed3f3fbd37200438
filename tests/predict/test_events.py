"""The built-in model and the rules of events, on generated hands and people."""

import json
import tracemalloc
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import pytest
from acting import BODY, FPS, events_of, hand, labels, moving, person, showing, swipe, write_stream
from support import read_lines, refusal, run

from mmgp import GestureRecognizer, UserError
from mmgp.models.cards.keypoints import KeypointsCard
from mmgp.predict.gesture.events import Candidate, Event
from mmgp.predict.gesture.keypoints import KeypointEventFinder
from mmgp.predict.gesture.rules import EventRules

LEFT, RIGHT = hand("edge", 150), hand("edge", 400)  # in the picture, which is the other way round for the performer


def spot(*tracks, fps=FPS, **settings):
    return events_of(GestureRecognizer(**settings).spotter(), *tracks, fps=fps)


@pytest.mark.parametrize("fps", [6, 15, 30, 120])
def test_one_prompt_event_for_one_swipe_at_any_rate(fps):
    (event,) = spot(moving(LEFT, 1, LEFT, 0.5, RIGHT, 3, RIGHT), fps=fps)
    assert event.label == "swipe left"
    assert 0.6 < event.start < event.end <= event.reported < 1.8
    assert event.box[0] < LEFT[:, 0].max()
    assert event.box[2] > 250


@pytest.mark.parametrize(
    ("steps", "settings", "expected"),
    [
        ((0.1, RIGHT, 0.5, LEFT), {}, "l"),
        ((2, RIGHT, 0.5, LEFT), {}, "l"),
        ((5, RIGHT, 0.5, LEFT), {}, "lr"),
        ((2, RIGHT, 0.5, LEFT), {"return_time": 0}, "lr"),
        ((0.1, RIGHT, 0.6, LEFT, 0.3, LEFT, 0.5, RIGHT), {}, "ll"),
    ],
    ids=["back at once", "back after a pause", "much later", "without the rule", "repeated"],
)
def test_a_return_stroke_gives_no_event_and_a_repeat_gives_two(steps, settings, expected):
    frames = moving(LEFT, 0.5, LEFT, 0.5, RIGHT, *steps, 1, steps[-1])
    assert "".join(label[6] for label in labels(spot(frames, **settings))) == expected


def test_the_opposite_swipe_counts_after_the_hand_has_left_the_view():
    frames = np.concatenate([swipe(150, 400), np.full((FPS, 21, 2), np.nan), swipe(400, 150)])
    assert labels(spot(frames)) == ["swipe left", "swipe right"]


def test_a_held_shape_is_reported_once_and_is_known_to_be_held():
    fist, thumb = hand("fist"), hand("thumbs up")
    spotter, events, held = GestureRecognizer().spotter(), [], []
    for index, points in enumerate(
        moving(fist, 1, fist, 0.3, thumb, 5, thumb, 0.3, fist, 2, fist, 0.3, thumb, 1, thumb)
    ):
        events += spotter.push_keypoints(points, index / FPS, hands=["right"])
        held.append(labels(spotter.held))
    assert [(event.label, event.hand, round(event.reported)) for event in events] == [
        ("thumbs up", "right", 2),
        ("thumbs up", "right", 9),
    ]
    assert [held[round(time * FPS)] for time in (0.9, 2, 6, 8)] == [[], ["thumbs up"], ["thumbs up"], []]


def test_nothing_for_other_shapes_or_for_a_hand_that_is_lowered():
    assert labels(spot(showing("peace"))) == labels(spot(showing("fist"))) == []
    low, high = hand("stop", y=500), hand("stop")
    assert labels(spot(moving(low, 0.6, high, 1.5, high, 0.6, low))) == ["stop"]


def test_a_zone_the_nearest_hand_and_a_threshold_for_one_class():
    near, far = showing("stop", x=150), showing("thumbs up", x=500, palm=30)
    assert sorted((event.track_id, event.label) for event in spot(near, far)) == [(1, "stop"), (2, "thumbs up")]
    assert labels(spot(near, far, zone=(400, 0, 640, 480))) == ["thumbs up"]
    assert labels(spot(near, far, nearest=True)) == ["stop"]
    assert labels(spot(near, far, threshold={"stop": 1})) == ["thumbs up"]
    with pytest.raises(UserError, match="has no class 'halt'"):
        GestureRecognizer(threshold={"halt": 0.9})
    with pytest.raises(UserError, match="give it in pixels"):
        GestureRecognizer(zone=(0, 0, 0.5, 1)).spotter().push(np.zeros((48, 64, 3), np.uint8), 0)


@pytest.mark.parametrize(
    ("place", "speed", "reason"),
    [
        ({}, 0, None),
        ({}, "cut", None),
        ({}, 150, "walking"),
        ({"facing": -1}, 0, "turned away"),
        ({"width": 8}, 0, "too small"),
    ],
)
def test_people_who_cannot_be_read_give_no_event(place, speed, reason):
    model = GestureRecognizer().model
    model.card = KeypointsCard(classes=["wave"], keypoints=BODY, dimensions=2, rate=15, clip_seconds=1, threshold=0.5)
    model.subject = model.card.subject
    finder, rules, picker = KeypointEventFinder(model), EventRules(model), model.keypoint_picker(BODY, 2, "")
    for index, points in enumerate(moving(person(**place), 2, person(right=(-0.8, -0.8), **place))):
        shift = 300 * (index / FPS > 0.5) if speed == "cut" else speed * index / FPS
        rows = picker.rows(index / FPS, np.array([1]), (points + np.array([shift, 0]))[None])
        rules.see(finder.sightings(rows), index / FPS)
    judged = rules.judged(Candidate(Event("wave", 0.5, 2, 1, 2, 1), []), in_pixels=True)
    assert judged.event.hand == "right"
    assert reason in judged.dropped if reason else judged.dropped is None


def test_the_command_prints_json_explains_and_scores_a_keypoint_file(capsys):
    write_stream("a.npz", moving(LEFT, 3, LEFT, 0.5, RIGHT, 1, RIGHT, 0.5, LEFT, 1, LEFT), start=100)
    Path("a.csv").write_text("start,end,label\n103,103.5,Swipe Left\n")
    assert run("gesture", "a.npz", "--json", "--explain", "--truth", "a.csv", "--out-dir", "out") == 0
    event, dropped, last = lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert lines == read_lines("out/gestures.jsonl")
    assert (event["label"], "label" in dropped, dropped["candidate"]["best"][0]["label"]) == (
        "swipe left",
        False,
        "swipe right",
    )
    assert "return stroke of the 'swipe left'" in dropped["dropped"]
    assert (last["scores"]["recall"], last["scores"]["false_alarms_per_minute"]) == (1, 0)
    assert run("gesture", write_stream("clip.npz", swipe(400, 150))) == 0
    assert "clip.npz: swipe right" in capsys.readouterr().out
    assert "takes no window" in refusal(capsys, "gesture", "a.npz", "--window", 2)


@pytest.mark.parametrize(
    ("keypoints", "options", "message"),
    [
        (np.zeros((17, 2)), {}, "expected 21 keypoints but got 17"),
        (np.zeros((21, 3)), {}, "needs 2D"),
        (np.zeros((2, 21, 2)), {}, "`track_ids`"),
        (np.zeros(42), {}, r"must be \(K, 2 or 3\)"),
        (LEFT, {"scores": [1, 1]}, "one for each keypoint"),
        (LEFT, {"hands": ["l"]}, "'left' or 'right'"),
    ],
)
def test_keypoints_that_could_be_misread_are_refused(keypoints, options, message):
    with pytest.raises(UserError, match=message):
        GestureRecognizer().spotter().push_keypoints(keypoints, 0, **options)


def test_memory_stays_flat_while_hands_come_and_go():
    spotter, frames, sizes = GestureRecognizer().spotter(), swipe(150, 400)[::3], []
    tracemalloc.start()
    for number in range(60):
        for index, points in enumerate(frames):
            spotter.push_keypoints(points, 10 * number + index / 10, track_ids=[number])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[19] < 20_000


@pytest.mark.slow
def test_real_clips_side_by_side_with_one_broken_source(real_data, capsys):
    clips = [min((real_data / "webcam/train" / name).iterdir()) for name in ("stop", "thumbs up")]
    Path("broken.mp4").write_bytes(b"no video")
    options = "--live", "--json", "--pose-model", real_data / "models/mediapipe"
    assert run("gesture", "broken.mp4", *clips, *options) == 1
    output = capsys.readouterr()
    found = {(line["source"], line["label"], "hand" in line) for line in map(json.loads, output.out.splitlines())}
    assert found == {(str(clip), clip.parent.name, True) for clip in clips}
    assert "The other sources go on" in output.err


@pytest.mark.slow
def test_the_built_in_model_on_real_clips(real_data):
    recognizer = GestureRecognizer(pose_model=real_data / "models/mediapipe", threads=1)
    clips = sorted((real_data / "webcam/train").glob("*/*.mp4"))[::7]
    assert np.mean([recognizer.classify(clip)[0][0] == clip.parent.name for clip in clips]) >= 0.8


def reported_at(probabilities, seen_ticks=99):
    """The ticks of the events, if the network answers `stop` with these probabilities."""
    recognizer = GestureRecognizer(threshold=0.5)
    which = 50.0 * (np.array(recognizer.card.gestures) == "stop")
    rows = (np.append(which, [np.log(one / (1 - one)), 0.5, 0]) for one in chain(probabilities, repeat(0.001)))
    recognizer.model.network.step = lambda features, state: (next(rows), state)
    spotter = recognizer.spotter()
    seen = (hand("stop") if tick < seen_ticks else [] for tick in range(40))
    return [tick for tick, points in enumerate(seen) if spotter.push_keypoints(points, tick / 15)]


def test_an_unsure_shape_has_to_last_longer():
    # It needs 0.21 s of full confidence, and a tick of 1/15 s counts for (probability - 0.5) / 0.5 of its length.
    assert [reported_at([probability] * 30) for probability in (0.99, 0.7, 0.52)] == [[3], [7], []]
    assert reported_at([0.99, 0.99, 0.45, 0.99, 0.99]) == [4]  # one bad frame does not start it again
    assert reported_at([0.001] * 10 + [0.99] * 20, seen_ticks=10) == []
