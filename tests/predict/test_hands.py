"""MediaPipe's hand networks, on real clips."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from support import read_lines, refusal, run

from mmgp import GestureRecognizer, PoseEstimator
from mmgp.predict.sources.frames import clip_frames


@pytest.fixture(scope="module")
def estimator(real_data):
    return PoseEstimator(real_data / "models/mediapipe", threads=1)


def labelled_hands(real_data):
    """Pictures with the landmarks that MediaPipe itself found in them."""
    for path in sorted((real_data / "hands").rglob("val/*.jpg"))[::8]:
        text = Path(str(path).replace("/images/", "/labels/")).with_suffix(".txt").read_text()
        yield path, np.array(text.splitlines()[0].split()[5:], float).reshape(21, -1)[:, :2]


def test_landmarks_in_photos_agree_with_mediapipes(real_data, estimator):
    errors = []
    for path, fractions in labelled_hands(real_data):
        result = estimator.predict(path)
        truth = fractions * result.image.shape[1::-1]
        errors.append(
            np.linalg.norm(result.keypoints - truth, axis=2).mean(1).min(initial=999) / np.ptp(truth, axis=0).max()
        )
    assert len(errors) > 15
    assert np.median(errors) < 0.06


def test_networks_with_their_channels_last_give_the_same_hands(real_data, estimator):
    Path("last").mkdir()
    for number, path in enumerate(sorted((real_data / "models/mediapipe").glob("*.onnx"))):
        model = onnx.load(path)
        entry = model.graph.input[0]
        side = entry.type.tensor_type.shape.dim[2].dim_value
        model.graph.node.insert(0, helper.make_node("Transpose", ["last"], [entry.name], perm=[0, 3, 1, 2]))
        entry.CopyFrom(helper.make_tensor_value_info("last", onnx.TensorProto.FLOAT, [1, side, side, 3]))
        onnx.save(model, f"last/{2 - number}.onnx")
    photo = next(labelled_hands(real_data))[0]
    found = PoseEstimator("last").predict(photo).keypoints
    assert len(found) == 1
    np.testing.assert_allclose(found, estimator.predict(photo).keypoints, atol=0.05)


def test_four_hands_keep_their_ids_and_sides_while_the_detector_rests(real_data, estimator, monkeypatch):
    calls, palms = [], estimator._model.palms
    monkeypatch.setattr(estimator._model, "palms", lambda *arguments: calls.append(1) or palms(*arguments))
    tracker, seen = estimator.tracker(), []
    for frame in clip_frames(real_data / "phone/train/Num5/take1.mp4"):
        row = np.hstack([frame.image[80:300], frame.image[80:300, ::-1]])
        people = tracker.track(np.vstack([row, row]), frame.time).people
        seen.append({(one.track_id, one.hand, bool(one.box[0] < row.shape[1] / 2)) for one in people})
    assert len(seen[-1]) == 4
    assert seen[-1] == seen[len(seen) // 2]
    assert (
        len({(hand, is_original) for _, hand, is_original in seen[-1]}) == len({hand for _, hand, _ in seen[-1]}) == 2
    )
    assert len(calls) < len(seen) / 3


def test_the_command_writes_a_file_that_gestures_can_read(real_data, capsys):
    clip, hands = min((real_data / "webcam/train/stop").iterdir()), real_data / "models/mediapipe"
    assert run("export", hands, "-o", "hands.mmgp") == 0
    assert "only as .mmgp" in refusal(capsys, "export", hands, "-o", "hands.onnx")
    assert run("pose", clip, "--model", "hands.mmgp", "--out-dir", "out", "--format", "jsonl", "npz") == 0
    assert run("gesture", "out/poses.npz", "--mode", "events", "--out-dir", "out") == 0
    (event,) = read_lines("out/gestures.jsonl")
    assert (event["label"], event["hand"]) == ("stop", read_lines("out/poses.jsonl")[-1]["people"][0]["hand"])
    spotter = GestureRecognizer(pose_model="hands.mmgp").spotter()
    assert [(spotter.held == [one], len(spotter.people)) for one in spotter.events(clip)] == [(True, 1)]
    Path("twice").mkdir()
    for name in "ab":
        shutil.copy(min(hands.glob("*.onnx")), f"twice/{name}.onnx")
    assert "nor MediaPipe's" in refusal(capsys, "pose", clip, "--model", "twice")


def test_a_cut_gives_new_ids_but_a_change_of_exposure_does_not(real_data, estimator):
    clips = sorted((real_data / "webcam/train/stop").iterdir())[:2]
    first, second = ([*clip_frames(clip)][-1].image for clip in clips)
    tracker, pictures = estimator.tracker(), [first] * 4 + [first // 2] * 4 + [second] * 4
    ids = [tracker.track(picture, index / 15).track_ids.tolist() for index, picture in enumerate(pictures)]
    assert ids == [[1]] * 8 + [[2]] * 4
