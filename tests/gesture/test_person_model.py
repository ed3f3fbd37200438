"""The person model from clips to events. It is trained on generated people, so a fresh clone runs all of this."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from marked_people import FPS, frames_of, save_clips, save_models
from support import NO_WORKERS, POSE, printed_json, python, read_json, read_lines, refusal, run

from mmgp import GestureRecognizer
from mmgp.gesture.person import transforms
from mmgp.media.video import Video
from mmgp.runtime import runtimes
from mmgp.runtime.sessions import on_onnxruntime
from mmgp.samples.gestures import write_video

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_charts")]
PERSON = "c3d_cbam_lstm_person_custom"
SMALL = "--cfg-options", "clip_shape=16,16,16", "train_dataloader.batch_size=12", *NO_WORKERS


def data_flags(folder):
    return "--data-root", folder / "data", "--pose-model", folder / "pose.onnx", "--detector", folder / "detector.onnx"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the data, the pose model, the detector, and the trained model as model.mmgp."""
    folder = tmp_path_factory.mktemp("people")
    save_models(folder / "pose.onnx", folder / "detector.onnx")
    save_clips(folder / "data", train=3, val=4)
    write_video(folder / "data/train/left/empty.mp4", [np.zeros((160, 320, 3), np.uint8)] * 6)
    flags = *data_flags(folder), "--work-dir", folder / "run", "--either-hand", "--epochs", 2, "--seed", 0
    assert run("train", PERSON, *flags, *SMALL, "least_steps_an_epoch=55") == 0
    assert run("export", folder / "run/epoch_2.pth", "-o", folder / "model.mmgp") == 0
    return folder


def test_check_names_an_empty_clip_and_reuses_what_training_extracted(folder, capsys, monkeypatch):
    monkeypatch.setattr(transforms.LoadPerson, "_extract", lambda *_, **__: pytest.fail("a clip was extracted again"))
    report = printed_json(capsys, "check", PERSON, *data_flags(folder), "--either-hand")
    assert report["problems"] == [f"{folder}/data/train/left/empty.mp4: shows nobody, so it is left out"]
    assert report["mirrors"] == {"both": "both", "left": "right", "right": "left"}


def test_the_export_recognises_new_people(folder):
    flags = "--data-root", folder / "data", "--out", "scores.json", "--cfg-options", *NO_WORKERS
    assert run("test", PERSON, folder / "model.mmgp", *flags) == 0
    scores = read_json("scores.json")
    assert scores["acc/top1"] > 0.9  # of 12 clips, where chance is a third
    assert min(scores[f"live/recall/{name}"] for name in ("left", "right", "both")) >= 0.75


def test_two_people_side_by_side_get_their_own_events_without_torch(folder, capsys):
    write_video(Path("two.mp4"), frames := frames_of(np.random.default_rng(1), "left", "right"), FPS)
    code, model = (
        "import sys, mmgp.cli; mmgp.cli.main(sys.argv[1:]); print('torch' in sys.modules)",
        folder / "model.mmgp",
    )
    assert python("-c", code, "gesture", "two.mp4", "--model", model, "--out-dir", "out").endswith("False\n")
    events = [(line["track_id"], line["label"]) for line in read_lines("out/gestures.jsonl") if "label" in line]
    assert (sorted(label for _, label in events), len(dict(events))) == (["left", "right"], 2)
    assert len(list(Video("out/two_gestures.mp4"))) == len(frames)
    assert "shows nobody" in refusal(capsys, "gesture", folder / "data/train/left/empty.mp4", "--model", model)


def test_two_spotters_keep_their_own_clocks(folder):
    recognizer, rng = GestureRecognizer(folder / "model.mmgp"), np.random.default_rng(2)
    streams = [(1000, frames_of(rng, "left")), (0, frames_of(rng, "right"))]  # each with its first time

    def events_of(chosen):
        spotters, events = [recognizer.spotter() for _ in chosen], [[] for _ in chosen]
        for index in range(len(chosen[0][1])):
            for spotter, own, (start, frames) in zip(spotters, events, chosen, strict=True):
                own += spotter.push(frames[index], start + index / FPS)
        return [own + spotter.finish() for spotter, own in zip(spotters, events, strict=True)]

    together = events_of(streams)
    assert together == [events_of([stream])[0] for stream in streams]
    found = [[(event.label, event.track_id, event.start // 3) for event in own] for own in together]
    assert found == [[("left", 1, 333)], [("right", 1, 0)]]


def test_a_cache_that_is_deleted_during_a_run_is_made_again(folder, monkeypatch, tmp_path):
    shutil.copytree(os.environ["MMGP_CACHE"], tmp_path / "cache")
    monkeypatch.setenv("MMGP_CACHE", str(tmp_path / "cache"))
    flags = *data_flags(folder), "--epochs", 1, "--seed", 0, "--no-validate", *SMALL, "least_steps_an_epoch=2"
    assert run("train", PERSON, "--work-dir", "kept", *flags) == 0
    monkeypatch.setattr("mmgp.hooks.progress.ProgressHook.before_train", lambda *_: shutil.rmtree("cache/clips"))
    assert run("train", PERSON, "--work-dir", "deleted", *flags) == 0
    assert len(list(Path("cache/clips").glob("*.rows"))) == 9
    assert read_json("deleted/history.json")[0]["train/loss"] == read_json("kept/history.json")[0]["train/loss"]


def test_the_runtime_and_the_precision_reach_the_pose_model_and_the_detector(folder, monkeypatch):
    opened = {}

    def on_cpu(model, runtime, threads, precision):
        opened[model.card.task] = runtime, threads, precision
        return on_onnxruntime(model.graph, threads)

    monkeypatch.setattr(runtimes, "run_on_cpu", on_cpu)
    recognizer = GestureRecognizer(folder / "model.mmgp", runtime="openvino", precision="float32", threads=1)
    assert recognizer.classify(folder / "data/val/both/0.mp4")[0][0] == "both"
    assert opened["gesture"] == opened["pose"] == opened["detector"] == ("openvino", 1, "float32")


def test_real_models_find_the_person_of_real_clips(real_data, capsys):
    for name in "left", "right":
        Path("data/train", name).mkdir(parents=True)
        for clip in sorted((real_data / "commands/train" / name).glob("*_4m.mp4"))[:2]:
            shutil.copy(clip, Path("data/train", name))
    assert run("export", real_data / "models/tinypose_256x192.onnx", "--config", POSE, "-o", "pose.onnx") == 0
    models = "--pose-model", "pose.onnx", "--detector", real_data / "models/rtmdet-nano"
    report = printed_json(capsys, "check", PERSON, "--data-root", "data", *models)
    assert (report["problems"], sum(split["samples"] for split in report["splits"].values())) == ([], 4)
