import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from support import GESTURE, gesture_card, read_json, read_lines, refusal, run

from mmgp import GestureRecognizer
from mmgp.errors import UserError
from mmgp.files.spans import Span, read_spans
from mmgp.models.cards.frame import FrameSpotting
from mmgp.models.model_file import Model
from mmgp.predict.gesture.events import Event
from mmgp.predict.gesture.frame import FrameModel
from mmgp.predict.gesture.model import GestureModel, Settings
from mmgp.predict.gesture.scores import score_events
from mmgp.predict.gesture.spotter import Spotter
from mmgp.samples.gestures import MOTIONS, gesture_frames, write_video

CARD = gesture_card((16, 32, 32), ("right", "left", "idle"))


def by_travel(clip):
    """Stands in for the network: how far the bright square has travelled."""
    first, last = (np.argwhere(frame[..., 0] > 200)[:, 1].mean() for frame in (clip[0], clip[-1]))
    share = np.clip(abs(last - first) / 24, 0, 1)
    return np.array([share * (last > first), share * (last < first), 1 - share])


class StandIn(FrameModel):
    """A whole-frame model with a function in the place of its network."""

    def __init__(self, classify, card, return_time):
        GestureModel.__init__(self, Model(card, {}, ""), Settings(threshold=0.6, return_time=return_time))
        self.event_scores = classify


def new_spotter(classify=by_travel, return_time=0, **spotting):
    return Spotter(StandIn(classify, CARD.model_copy(update={"spotting": FrameSpotting(**spotting)}), return_time))


def spot(times, place, flicker=0, return_time=0):
    spotter, rng, events = new_spotter(return_time=return_time), np.random.default_rng(0), []
    for time in times:
        image = rng.integers(40, 48, (64, 64, 3), np.uint8)
        image[20:32, round(place(time)) : round(place(time)) + 12] = 255
        image[50:, :20] += np.uint8(flicker * abs(np.sin(7 * time)))
        events += spotter.push(image, time)
    return [*events, *spotter.finish()]


def there_and_back(time):
    return np.interp(time, [1, 3, 5, 7], [2, 50, 50, 2])


@pytest.mark.parametrize("flicker", [0, 150], ids=["pauses", "constant motion"])
@pytest.mark.parametrize("rate", [3, 4, 12, 30, 60, 240, "variable"])
def test_one_event_a_gesture_at_any_rate(rate, flicker):
    times = (
        np.cumsum(np.random.default_rng(0).uniform(0.02, 0.12, 140))
        if rate == "variable"
        else np.arange(10 * rate) / rate
    )
    events = spot(times, there_and_back, flicker)
    assert [event.label for event in events] == ["right", "left"]
    np.testing.assert_allclose(
        [(event.start, event.end) for event in events], [(1, 3), (5, 7)], atol=0.3 if rate not in (3, 4) else 0.5
    )


def test_the_way_back_is_a_return_stroke_and_an_event_says_where():
    (event,) = spot(np.arange(120) / 12, there_and_back, return_time=3)
    assert event.label == "right"
    np.testing.assert_allclose(event.box, (2, 20, 62, 32), atol=5)


def test_stalls_end_nothing_and_a_stream_that_is_too_slow_is_named(capsys):
    times = np.concatenate([[-9, -8.9, -6, -4, -2], np.arange(48) / 12, 1e6 + np.arange(48, 120) / 12])
    assert [event.label for event in spot(times, lambda time: there_and_back(time % 1e6 * (time > 0)))] == [
        "right",
        "left",
    ]
    capsys.readouterr()
    assert spot(np.arange(20) * 10.0, lambda time: 2 + time % 40) == []
    assert capsys.readouterr().err == "Frames are 10 s apart, so gestures of about 2 s will be missed.\n"


def test_nothing_for_a_still_scene_a_cut_or_the_background_class():
    times = np.arange(120) / 12
    assert (
        spot(times, lambda t: 2)
        == spot(times, lambda t: 2 if t < 5 else 50)
        == spot(times, lambda t: 20 + 4 * np.sin(6 * t))
        == []
    )


def test_scores_by_hand():
    spans = [Span("a", 0, 2), Span("b", 4, 6), Span("a", 8, 10)]
    events = [Event("A", 0.5, 2, 1, 2.5), Event("a", 1, 3, 1, 3.5), Event("c", 4, 6, 1, 7), Event("a", 9, 11, 1, 11.5)]
    assert score_events(events, spans, 30) == pytest.approx(
        {
            "events": 4,
            "spans": 3,
            "precision": 0.5,
            "recall": 2 / 3,
            "levenshtein_accuracy": 1 / 3,
            "median_delay_s": 1,
            "false_alarms_per_minute": 4,
        }
    )


@pytest.mark.parametrize(
    "text",
    [
        "start,end,label\n0.5,2,wave",
        "Label;Start;End\r\nwave;0,5;0:02\r\n",
        "Take 1,,\nframe_start,frame_end,gesture\n5,19,wave\n",
    ],
)
def test_spans_as_they_are_saved(text):
    Path("a.csv").write_text(text, encoding="utf-8-sig")
    assert read_spans("a.csv", lambda: np.arange(100) / 10) == [("wave", 0.5, 2)]


@pytest.mark.parametrize(("text", "message"), [("1,2,wave", "needs a header"), ("start,end,label\n3,2,wave", "line 2")])
def test_spans_that_cannot_be_read(text, message):
    Path("a.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_spans("a.csv", list)


@pytest.mark.slow
@pytest.mark.usefixtures("few_checkpoints")
def test_the_demos_model_ranks_clips_uses_time_and_spots_events(capsys):
    from mmgp.samples.demo import gesture_demo

    outcome, output = gesture_demo(Path("run"), epochs=10, clips=8), capsys.readouterr().out
    assert float(re.search(r"Top-1 accuracy (\d\.\d+)", output)[1]) > 0.5  # chance is 0.125
    assert all(Path(name).is_file() for name in (outcome.picture, *re.findall(r"\S+\.png", output)))
    assert run(*shlex.split(outcome.next_command)[1:]) == 0
    assert run("gesture", "run/data/val", "--model", "run/model.mmgp", "--out-dir", "clips") == 0
    assert sum(line["classes"][0]["label"] in line["source"] for line in read_lines("clips/gestures.jsonl")) >= 14
    rng, recognizer = np.random.default_rng(9), GestureRecognizer("run/model.mmgp")
    clips = {name: gesture_frames(name, rng) for name in MOTIONS}
    assert [recognizer.classify(clips[name][::-1])[0][0] for name in ("swipe up", "swipe left")] == [
        "swipe down",
        "swipe right",
    ]
    write_video(Path("stream.mp4"), [frame for clip in clips.values() for frame in clip + clip[-1:] * 18])
    Path("truth.csv").write_text(
        "start,end,label\n" + "".join(f"{3.5 * i},{3.5 * i + 2},{name}\n" for i, name in enumerate(clips))
    )
    assert run("gesture", "stream.mp4", "--model", "run/model.mmgp", "--truth", "truth.csv", "--out-dir", "events") == 0
    scores = read_lines("events/gestures.jsonl")[-1]["scores"]
    assert min(scores["precision"], scores["recall"]) >= 0.75
    assert run("test", GESTURE, "run/model.mmgp", "--out", "scores.json", "--data-root", "run/data") == 0
    scores = read_json("scores.json")
    assert scores["live/recall"] == np.mean([scores[f"live/recall/{name}"] for name in MOTIONS]) >= 0.75

    # A nudge is like none of the classes, although one of them has to be the likeliest.
    still = clips["swipe right"][12]
    is_hand = still.min(2) > 170
    nudged = [np.where(np.roll(is_hand, np.clip(tick - 8, 0, 3), axis=1)[..., None], 230, 60) for tick in range(24)]
    write_video(Path("nudged.mp4"), [np.uint8(frame).repeat(3, axis=2) for frame in nudged])
    assert not list(GestureRecognizer("run/model.mmgp", threshold=0).events("nudged.mp4"))
    assert list(GestureRecognizer("run/model.mmgp", threshold=0, reject=False).events("nudged.mp4"))
    assert "is a gesture model" in refusal(capsys, "pose", "stream.mp4", "--model", "run/model.mmgp")


def test_a_push_counts_even_if_its_result_is_ignored_and_the_buffer_reused():
    spotter, image = new_spotter(), np.zeros((64, 64, 3), np.uint8)
    for tick in range(24):
        image[:] = 0
        image[20:32, 2 + 2 * tick : 14 + 2 * tick] = 255
        spotter.push(image, 1.7e9 + tick / 12)  # as from time.time()
    (event,) = spotter.finish()
    assert (event.label, event.start - 1.7e9) == ("right", pytest.approx(0, abs=0.2))


@pytest.mark.parametrize(
    ("times", "message"),
    [([None], "needs its time"), ([0, 33, 66, 99], "not in milliseconds"), ([1, 0.5], "went back")],
)
def test_times_that_are_not_seconds_are_refused(times, message):
    spotter = new_spotter()
    with pytest.raises(UserError, match=message):
        [spotter.push(np.zeros((8, 8, 3), np.uint8), time) for time in times]


def events_of(spotter, frames):
    events = [event for tick, frame in enumerate(frames) for event in spotter.push(frame, tick / 12)]
    return [(event.label, round(event.start), round(event.end)) for event in (*events, *spotter.finish())]


def test_a_calibrated_gate_sees_a_slight_gesture_also_in_the_dark():
    frames = np.full((24, 64, 64, 3), 200, np.uint8)
    frames[::2, 20:30, 20:30] = 190

    def events(frames, **spotting):
        return events_of(new_spotter(lambda _: np.eye(3)[0], **spotting), frames)

    assert events(frames) == events(frames // 4, motion_level=5) == []
    assert events(frames, motion_level=5) == events(frames // 4, motion_level=5, brightness=200) == [("right", 0, 2)]


def test_a_cut_parts_two_gestures():
    frames = np.zeros((48, 64, 64, 3), np.uint8)
    frames[24:, 32:] = 120
    for tick, frame in enumerate(frames):
        frame[8:20, 2 * (tick % 24) :][:, :12] = 255
    assert events_of(new_spotter(cut_share=0.2), frames) == [("right", 0, 2), ("right", 2, 4)]
