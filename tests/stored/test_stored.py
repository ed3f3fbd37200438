"""What released versions stored must give the same results for ever.

Each JSON file has a card as a release wrote it, and what that release computed from generated.py. Never write one
again to make a test pass: a change to these results needs a new format version, and a migration.
"""

import json

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.numpy import save_file
from stored import generated
from support import ROOT, read_json, relative_error, run

from mmgp import GestureRecognizer
from mmgp.codecs.keypoints.features import features_from_start
from mmgp.codecs.keypoints.observations import KeypointPicker
from mmgp.codecs.keypoints.ticks import tracks_of
from mmgp.codecs.person_observations import BodyObserver
from mmgp.export.pytorch import untrained_module
from mmgp.models.cards import read_card
from mmgp.runtime.loading import model_for
from mmgp.runtime.runtimes import run_model


def stored(name):
    return read_json(ROOT / f"tests/stored/{name}.json")


def write_models(card_data):
    """Writes stored.pth and stored.mmgp as a release did."""
    state = untrained_module(read_card(card_data, "stored")).state_dict()
    tensors = generated.weights({name: tuple(tensor.shape) for name, tensor in state.items()})
    save_file(tensors, "stored.mmgp", {"mmgp": json.dumps(card_data)})
    state = {name: torch.tensor(value) for name, value in tensors.items()}
    torch.save({"meta": {"mmgp": card_data}, "state_dict": state}, "stored.pth")


@pytest.fixture
def network_calls(monkeypatch):
    """For each run of a graph: 32 fixed weighted sums over all of its input, and its logits."""
    calls, real_run = [], onnxruntime.InferenceSession.run

    def run_and_record(session, names, inputs):
        outputs, values = real_run(session, names, inputs), np.concatenate([one.ravel() for one in inputs.values()])
        sums = np.random.RandomState(0).normal(size=(32, len(values))) @ values / len(values) ** 0.5
        calls.append({"input": sums.round(6).tolist(), "logits": outputs[0][0].astype(float).round(7).tolist()})
        return outputs

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", run_and_record)
    return calls


def require_same_calls(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one["input"], other["input"], atol=1e-3)
        np.testing.assert_allclose(one["logits"], other["logits"], atol=2e-5)


@pytest.mark.parametrize("name", ["v1_gesture", "v1_gesture_lite", "v1_pose"])
def test_networks_of_format_1(name):
    card = read_card(stored(name)["card"], name)
    write_models(stored(name)["card"])
    batch = np.random.RandomState(0).uniform(-2, 2, (1, *card.input_shape)).astype(np.float32)
    for file in "stored.mmgp", "stored.pth":
        run = run_model(model_for(card.task, file), "engine" if card.task == "pose" else "onnxruntime", 1, "float32")
        assert relative_error(run(batch).ravel()[:48], stored(name)["output"]) < 1e-4


def classify_clips(file):
    for travel, light in (80, 1.0), (1, 0.2):  # the second is so still and dark that the floor for noise counts
        GestureRecognizer(file).classify(generated.clip(travel, light))


@pytest.mark.parametrize("file", ["stored.mmgp", "stored.pth"])
@pytest.mark.parametrize("name", ["v2_motion", "v2_rgb"])
def test_whole_frame_models_of_format_2_from_pixels_to_logits(name, file, network_calls):
    write_models(stored(name)["card"])
    classify_clips(file)
    require_same_calls(network_calls, stored(name)["calls"])


def classify_performers(file):
    recognizer = GestureRecognizer(file)
    for side, reach in ("left", 1.0), ("right", 0.6), ("left", 0.02):  # the last one hardly moves
        observer = BodyObserver(generated.NAMES)
        frames = generated.performer(side, reach)
        recognizer.model.classify([observer.observe(image, time, 1, *pose) for image, time, *pose in frames], "")


def test_the_person_model_of_format_2_from_pixels_and_keypoints_to_logits(network_calls):
    card_data = stored("v2_person")["card"]
    write_models(card_data)
    classify_performers("stored.pth")
    require_same_calls(network_calls, stored("v2_person")["calls"])

    # Its model file holds a graph, which takes one row of features a step. A linear layer stands in for the network.
    layer = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(16 * (3 * 16 * 16 + 51), 3))
    torch.onnx.export(layer, torch.zeros(1, 16, 3 * 16 * 16 + 51), "layer.onnx", input_names=["people"], dynamo=False)
    save_file({"onnx": np.fromfile("layer.onnx", np.uint8)}, "stored.mmgp", {"mmgp": json.dumps(card_data)})
    assert run("export", "stored.mmgp", "-o", "stored.onnx") == 0
    for file in "stored.mmgp", "stored.onnx":
        network_calls.clear()
        classify_performers(file)
        for found, expected in zip(network_calls, stored("v2_person")["calls"], strict=True):
            np.testing.assert_allclose(found["input"], expected["input"], atol=1e-3)


def keypoint_inputs(card):
    """32 fixed weighted sums over all that the network takes for two subjects that move unevenly, with gaps."""
    random, times = np.random.RandomState(0), np.repeat(np.arange(40) / 24 + 8 * (np.arange(40) > 29) / 24, 2)
    start, speed = random.uniform(0, 100, (2, 2, len(card.keypoints), card.dimensions))
    start[:, 0, 1] = -200, 300  # the head of a body is above it, and then below it
    points = np.tile(start, (40, 1, 1)) + np.sin(3 * times)[:, None, None] * np.tile(speed, (40, 1, 1))
    scores = random.uniform(0.09, 1, points.shape[:2])
    rows = KeypointPicker(card.subject, card.keypoints, card.dimensions, "").rows(
        times, np.tile([1, 2], 40), points, scores
    )
    tracks = tracks_of(rows, card.subject, card.rate)
    values = np.concatenate([features_from_start(track.points, card.subject).joined().ravel() for track in tracks])
    return np.random.RandomState(0).normal(size=(32, len(values))) @ values / len(values) ** 0.5


def test_the_keypoint_features_of_format_3():
    for case in stored("v3_keypoints"):
        np.testing.assert_allclose(keypoint_inputs(read_card(case["card"], "stored")), case["input"], atol=1e-3)
