"""cbam_lstm_keypoints_custom on generated keypoints."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from acting import BODY, events_of, hand, labels, moving, raising, showing, swipe, write_stream
from support import GESTURE, NO_WORKERS, printed_json, read_json, refusal, run

from mmgp import GestureRecognizer
from mmgp.codecs.keypoints.subject import HAND
from mmgp.files.spans import Span
from mmgp.gesture.keypoints.network import KeypointNetwork
from mmgp.gesture.live_scores import _scores, _Stream
from mmgp.models.cards.keypoints import KeypointsCard
from mmgp.models.skeletons import SKELETONS
from mmgp.predict.gesture.events import Event

CONFIG = "cbam_lstm_keypoints_custom"


def options(*more):
    sizes = "least_steps_an_epoch=12", "train_dataloader.batch_size=4", "train_cfg.val_interval=99"
    return "--data-root", "data", "--work-dir", "run", "--cfg-options", *sizes, *NO_WORKERS, *more


def test_the_network_is_causal_and_gives_the_same_tick_by_tick():
    card = KeypointsCard(classes=["a", "b"], keypoints=HAND, dimensions=3, rate=15, clip_seconds=1, threshold=0.5)
    network, features = KeypointNetwork(card).eval(), torch.randn(2, 60, card.input_shape[1])
    state, steps = torch.zeros(2, sum(network.state_sizes)), []
    with torch.no_grad():
        for tick in features.split(1, dim=1):
            output, state = network.with_state(tick, state)
            steps.append(output)
        torch.testing.assert_close(torch.cat(steps, dim=1), network(features), atol=1e-4, rtol=0)


def test_live_scores_by_hand():
    spans = [Span("a", 10, 11), Span("b", 40, 41), Span("a", 70, 71), Span("a", 100, 101)]
    events = [
        Event("a", 10, 11, 1, 11.2),
        Event("a", 40, 41, 1, 41),
        Event("a", 70, 71, 1, 71.6),
        Event("b", 90, 91, 1, 91),
    ]
    scores = _scores([_Stream(events, spans, 0, 120)], ["a", "b", "c"], with_delay=True)
    expected = {"recall": 0.5, "false_events_a_minute": 1, "delay": 0.4, "recall/a": 2 / 3, "recall/b": 0}
    assert {name: scores[f"live/{name}"] for name in expected} == pytest.approx(expected)
    assert (scores["live/delay_low"], scores["live/delay_high"]) == pytest.approx((0.2, 0.6))
    assert scores["live/recall_low"] < 0.5 < scores["live/recall_high"]


def write_timed_stream(path, seed):
    """Two swipes and a held shape, each after the hand has rested."""
    rest, rows, frames = hand("fist", seed=seed), [], []
    for name, clip in {
        "left": swipe(150, 400, seed),
        "continue": showing("thumbs up", seed),
        "right": swipe(400, 150, seed),
    }.items():
        frames += list(moving(rest, 2, rest, 1, clip[0]))
        rows.append(
            f"{len(frames) / 30 + 0.5:.2f},{len(frames) / 30 + (1.8 if name == 'continue' else 1):.2f},{name}\n"
        )
        frames += [*clip, *moving(clip[-1], 1, rest)]
    write_stream(path, np.array(frames))
    Path(path).with_suffix(".csv").write_text("start,end,label\n" + "".join(rows))


@pytest.mark.slow
@pytest.mark.usefixtures("few_checkpoints")
def test_from_timed_labels_to_live_scores_and_events(capsys):
    for seed in range(5):
        write_timed_stream(f"data/{'train' if seed < 3 else 'val'}/{seed}.npz", seed)
    assert "only cbam_lstm_keypoints_custom can use" in refusal(capsys, "train", GESTURE, *options())
    assert run("train", CONFIG, "--epochs", 8, "--seed", 0, *options()) == 0
    assert "left <-> right" in capsys.readouterr().out
    assert run("export", "run/epoch_8.pth", "-o", "a.onnx") == 0
    for model in "run/epoch_8.pth", "a.onnx":
        assert run("test", CONFIG, model, "--out", f"{Path(model).stem}.json", *options()) == 0
    scores = read_json("a.json")
    assert scores == pytest.approx(read_json("epoch_8.json"), abs=1e-3)
    assert min(scores["acc/top1"], scores["live/recall"]) > 0.8
    assert abs(scores["live/delay"]) < 0.5
    recognizer = GestureRecognizer("a.onnx")
    assert (recognizer.card.held, labels(events_of(recognizer.spotter(), swipe(120, 380, 7)))) == (
        ("continue",),
        ["left"],
    )
    assert "holds no examples" in refusal(capsys, "teach", "data", "--to", "a.onnx", "-o", "b.mmgp")


@pytest.mark.slow
def test_from_a_skeleton_pickle_with_a_resume(capsys):
    places, annotations = [SKELETONS["coco"]["keypoints"].index(name) for name in BODY], []
    for number in range(8):
        frames = raising("left", [(0.7, -1.2), (2, 0)][number % 2], width=60 + 4 * number)
        people = np.zeros((2, len(frames), 17, 2), np.float16)  # the second person only pads the array
        people[0][:, places] = frames
        annotations.append(
            {"frame_dir": f"c{number}", "label": number % 2, "keypoint": people, "total_frames": len(frames)}
        )
    Path("data").mkdir()
    names = [one["frame_dir"] for one in annotations]
    Path("data/a.pkl").write_bytes(
        pickle.dumps({"split": {"train": names[:4], "val": names[4:]}, "annotations": annotations})
    )
    assert printed_json(capsys, "check", CONFIG, *options())["splits"]["train"]["classes"] == {"0": 2, "1": 2}
    assert run("train", CONFIG, "--epochs", 2, "--seed", 0, *options()) == 0
    assert run("train", CONFIG, "--epochs", 4, "--resume", *options()) == 0
    assert run("test", CONFIG, "run/epoch_4.pth", "--out", "a.json", "--badcase", *options()) == 0
    assert read_json("a.json")["acc/top1"] == 1
    assert GestureRecognizer("run/epoch_4.pth").card.keypoints == BODY
