"""Sharing a folder among cores and among processes."""

import os
import threading
import time
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from marked_people import FPS, frames_of, save_models
from PIL import Image
from support import python, read_lines, refusal, run

from mmgp import PoseEstimator, UserError
from mmgp.predict.jobs.gesture import GestureJob
from mmgp.predict.sources.ahead import read_ahead, results_on_all_cores
from mmgp.predict.sources.inputs import inputs_of
from mmgp.samples.gestures import write_video

MODELS = "--model", "pose.onnx", "--detector", "detector.onnx"


@pytest.fixture
def folder(monkeypatch):
    """Seven photos and three videos, which all differ."""
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    save_models("pose.onnx", "detector.onnx")
    for number in range(3):
        frames = frames_of(np.random.default_rng(number), "left", "both")
        write_video(Path(f"in/videos/{number}.mp4"), frames[:12], FPS)
    for number in range(7):
        Image.fromarray(frames[8 + number]).save(f"in/{number}.png")
    return Path("in")


def files_in(folder):
    files = (path for path in Path(folder).rglob("[!.]*.*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_several_threads_write_the_same_files_as_one(folder, capsys):
    (folder / "3.png").write_bytes(b"broken")
    for threads in 1, 3:
        flags = "--threads", threads, "--out-dir", f"out{threads}", "--format", "jsonl", "csv", "--skip-finished"
        assert "3.png" in refusal(capsys, "pose", folder, *MODELS, *flags)
    assert len(files_in("out1")) == 6 + 3 + 4 * 3
    assert files_in("out3") == files_in("out1")
    Path("out3/videos/1_pose.mp4").unlink()
    assert "Skipping 2 videos" in refusal(capsys, "pose", folder, *MODELS, *flags)


def test_a_few_photos_do_not_wait_for_a_faster_runtime(folder, monkeypatch):
    asked = []
    monkeypatch.setattr("mmgp.runtime.choosing.other_ways", lambda card: asked.append(card.task) or [])
    assert run("pose", folder / "0.png", folder / "1.png", *MODELS) == 0
    assert asked == []
    for source, *flags in [folder / "videos/0.mp4"], [folder / "0.png", "--runtime", "auto"]:
        assert run("pose", source, *flags, *MODELS) == 0
    assert asked == ["pose", "detector"] * 2


def test_gestures_of_several_videos_are_the_same_on_several_threads(real_data, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    videos = [sorted(one.iterdir())[0] for one in sorted(real_data.glob("webcam/val/*/"))]
    for threads in 1, 2:
        flags = "--pose-model", real_data / "models/mediapipe", "--threads", threads, "--out-dir", f"out{threads}"
        assert run("gesture", *videos, *flags) == 0
    assert len({line["classes"][0]["label"] for line in read_lines("out1/gestures.jsonl")}) > 2
    assert files_in("out2") == files_in("out1")


def test_ctrl_c_stops_every_thread_at_its_next_frame(folder, monkeypatch):
    frames, running = [], threading.Semaphore(0)

    def records(job, item):
        running.release()
        for _ in range(1000):  # a long video without any event
            job._quit_if_stopped()
            frames.append(time.sleep(0.01))
        yield {}

    def interrupted(_):
        assert running.acquire(timeout=20)
        assert running.acquire(timeout=20)
        raise KeyboardInterrupt
        yield

    monkeypatch.setattr(GestureJob, "records", records)
    monkeypatch.setattr("mmgp.predict.sources.ahead._Producer.__iter__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        list(GestureJob(Mock(), Mock()).all_records(inputs_of(folder / "videos"), 2))
    assert len(frames) < 500


def test_photos_come_in_order_and_a_users_function_stays_on_its_thread(folder):
    photos, callers = sorted(folder.glob("*.png")), set()
    alone, shared = (list(PoseEstimator("pose.onnx", detector="detector.onnx", threads=n)(photos)) for n in (1, 3))
    assert [one.as_data() for one in shared] == [one.as_data() for one in alone]
    assert len({one.keypoints.tobytes() for one in shared}) > 3

    def boxes(_):
        callers.add(threading.get_ident())
        return [[0, 0, 160, 160]]

    list(PoseEstimator("pose.onnx", threads=3)(photos, boxes=boxes))
    list(PoseEstimator("pose.onnx", detector=boxes, threads=3)(photos))
    assert callers == {threading.get_ident()}


def test_inputs_run_at_once_but_not_far_ahead_and_are_closed():
    together, started, closed = threading.Barrier(2, timeout=20), [], []

    def results(number):
        started.append(number)
        try:
            if number < 2:
                together.wait()
            yield number
        finally:
            closed.append(number)

    found = results_on_all_cores(range(100), results, 2)
    assert [next(found), next(found)] == [0, 1]
    time.sleep(0.05)
    found.close()
    assert sorted(closed) == sorted(started) == [0, 1, 2, 3, 4]


def test_frames_that_were_read_ahead_come_before_the_error():
    def frames():
        yield from range(10)
        raise UserError("cut off")

    found = []
    with pytest.raises(UserError, match="cut off"):
        found.extend(read_ahead(frames))
    assert found == list(range(10))


@pytest.mark.slow
def test_a_program_may_end_in_the_middle_of_its_results(folder):
    code = (
        "from glob import glob; from mmgp import PoseEstimator\n"
        "estimator = PoseEstimator('pose.onnx', detector='detector.onnx', threads=2)\n"
        "kept = estimator(glob('in/*.png')), estimator('in/videos/0.mp4')\n"
        "print([len(next(results).people) for results in kept])"
    )
    assert python("-c", code, timeout=60) == "[2, 2]\n"


def slurm(task, last=30, count=3):
    values = {"ID": task, "MIN": 10, "MAX": last, "STEP": 10, "COUNT": count}
    return {f"SLURM_ARRAY_TASK_{name}": value for name, value in values.items()}


def torchrun(rank):
    return {"TORCHELASTIC_RUN_ID": "none", "RANK": rank, "WORLD_SIZE": 3, "LOCAL_WORLD_SIZE": 3}


def set_variables(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


@pytest.mark.parametrize(
    "processes", [[*map(slurm, (10, 20, 30))], [*map(torchrun, range(3))]], ids=["slurm", "torchrun"]
)
def test_the_parts_together_are_the_whole_folder(folder, processes, monkeypatch):
    assert run("pose", folder, *MODELS, "--no-draw", "--out-dir", "whole") == 0
    for variables in processes:
        set_variables(monkeypatch, variables)
        assert run("pose", folder, *MODELS, "--no-draw", "--out-dir", "out") == 0
    parts = [Path(f"out/part-{number}-of-3/poses.jsonl").read_text().splitlines() for number in (1, 2, 3)]
    assert all(parts)
    assert sorted(line for part in parts for line in part) == sorted(Path("whole/poses.jsonl").read_text().splitlines())


def test_a_task_keeps_a_file_of_its_own_and_an_uneven_array_is_refused(folder, monkeypatch, capsys):
    set_variables(monkeypatch, slurm(20))
    assert run("pose", folder / "0.png", *MODELS, "--out-dir", "one") == 0
    assert run("pose", folder, *MODELS, "--no-divide", "--no-draw", "--out-dir", "all") == 0
    assert [len(read_lines(f"{name}/poses.jsonl")) for name in ("one", "all")] == [1, 7 + 3 * 12]
    assert "--out-dir" in refusal(capsys, "pose", folder, *MODELS)
    set_variables(monkeypatch, slurm(20, last=70))
    assert "evenly spaced" in refusal(capsys, "pose", folder, *MODELS, "--out-dir", "out")
