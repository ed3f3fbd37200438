import csv
import json
import pickle
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from bare_data import placed, save_videos
from PIL import Image
from support import POSE, read_json, read_lines, refusal, run, small_pose

from mmgp import GestureRecognizer, PoseEstimator
from mmgp.errors import UserError
from mmgp.files.paths import sha256
from mmgp.media.video import Video
from mmgp.models.published import DEFAULT_POSE_MODEL, KNOWN_SHA256, PUBLISHED
from mmgp.predict.jobs import pose as pose_job
from mmgp.predict.sources import live
from mmgp.predict.tracking.smoothing import Smoother
from mmgp.samples.gestures import write_video

VAL = "annotations/person_keypoints_val2017.json"


@pytest.fixture
def model(pose_checkpoint):
    return pose_checkpoint.with_name("pose.mmgp")


@pytest.fixture
def image(figures):
    return np.asarray(Image.open(min((figures / "val2017").iterdir())))


@pytest.mark.parametrize("flip", [True, False])
def test_given_boxes_yield_the_keypoints_of_test(figures, pose_checkpoint, flip):
    assert (
        run(
            "test",
            POSE,
            pose_checkpoint,
            "--dump",
            "a.pkl",
            *small_pose(figures, "run", f"model.test_cfg.flip_test={flip}"),
        )
        == 0
    )
    expected = np.concatenate(
        [sample["pred_instances"]["keypoints"] for sample in pickle.loads(Path("a.pkl").read_bytes())]
    )
    assert (
        run(
            "pose",
            figures / "val2017",
            "--model",
            pose_checkpoint,
            "--boxes",
            figures / VAL,
            "--coco",
            "--out-dir",
            "out",
            *["--flip"] * flip,
        )
        == 0
    )
    people = [person for line in read_lines("out/poses.jsonl") for person in line["people"]]
    found = np.array([[(point["x"], point["y"]) for point in person["keypoints"].values()] for person in people])
    assert (np.abs(found - expected).max(2) < 0.1).mean() >= 0.99
    results = read_json("out/coco_results.json")
    assert [result["image_id"] for result in results] == [
        person["image_id"] for person in read_json(figures / VAL)["annotations"]
    ]
    np.testing.assert_allclose(
        np.reshape([result["keypoints"] for result in results], (-1, 17, 3))[..., :2], found, atol=0.01
    )


def test_a_folder_as_users_have_it(model, image, capsys):
    Path("my photos/фото").mkdir(parents=True)
    for name in "a.JPG", "a.bmp", "a_pose.jpg", "фото/a.png":
        Image.fromarray(image).save(f"my photos/{name}")
    Path("my photos/broken.jpg").write_text("broken")
    Path("my photos/notes.txt").write_text("stray")
    before = {path: path.read_bytes() for path in Path("my photos").rglob("*.*")}
    message = refusal(capsys, "pose", "my photos", "--model", model, "--whole-image", "--out-dir", "my photos")
    assert "broken.jpg" in message
    assert "notes" not in message
    assert len(read_lines("my photos/poses.jsonl")) == 4
    assert before == {path: path.read_bytes() for path in before}
    assert len(list(Path("my photos").rglob("[!.]*.*"))) == len(before) + 5
    Path("my photos/broken.jpg").unlink()
    assert run("pose", "my photos", "--model", model, "--whole-image", "--out-dir", "my photos") == 0
    assert len(read_lines("my photos/poses.jsonl")) == 4  # and none of its own drawings


def test_boxes_outside_the_image_and_wrong_ones(model, image):
    estimator = PoseEstimator(model)
    (result,) = estimator(image, boxes=[[-50, -20, 100, 150], [400, 0, 500, 100]])
    padded = estimator.predict(np.pad(image, ((100, 100), (100, 100), (0, 0))), boxes=[[50, 80, 200, 250]])
    np.testing.assert_allclose(result.keypoints[0], padded.keypoints[0] - 100, atol=1e-3)
    assert (result.keypoints[1].tolist(), result.scores[1].max()) == ([[450, 50]] * 17, 0)
    assert next(estimator(image, boxes=[])).people == []
    with pytest.raises(UserError, match="right > left"):
        estimator(image, boxes=[[100, 100, 20, 30]])
    with pytest.raises(UserError, match="uint8"):
        next(estimator(image / 255, whole_image=True))
    Path("other.json").write_text(json.dumps([{"file_name": "other.jpg", "bbox": [0, 0, 9, 9]}]))
    with pytest.raises(UserError, match="none of its boxes names"):
        estimator(image, boxes="other.json")


def test_a_video_keeps_its_timing_and_a_cut_off_one_its_start(model, image, capsys):
    write_video(Path("a.mp4"), [np.roll(image, 3 * step, axis=1) for step in range(40)], fps=10)
    Path("box.json").write_text("[[40, 10, 200, 180]]")
    assert run("pose", "a.mp4", "--model", model, "--boxes", "box.json") == 0
    lines = read_lines("predictions/pose/poses.jsonl")
    assert [(line["time"], line["people"][0]["track_id"]) for line in lines] == [(step / 10, 1) for step in range(40)]
    assert [frame.time for frame in Video("predictions/pose/a_pose.mp4")] == pytest.approx(
        [line["time"] for line in lines]
    )
    Path("a.mp4").write_bytes(Path("a.mp4").read_bytes()[:-1500])
    assert "cut off" in refusal(capsys, "pose", "a.mp4", "--model", model, "--boxes", "box.json")
    assert 5 < len(list(Video("predictions/pose2/a_pose.mp4"))) == len(read_lines("predictions/pose2/poses.jsonl")) < 40


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_a_playable_video(model, image, stop, capsys):
    write_video(Path("a.mp4"), [image] * 600)
    command = [
        sys.executable,
        "-m",
        "mmgp",
        "pose",
        "a.mp4",
        "--model",
        model,
        "--whole-image",
        "--live",
        "--coco",
        "--out-dir",
        "out",
    ]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL)) as process:
        while process.poll() is None and not (
            Path("out/poses.jsonl").exists() and Path("out/poses.jsonl").read_text().count("\n") > 5
        ):
            time.sleep(0.05)
        assert "another run is writing" in refusal(capsys, *command[3:])
        process.send_signal(stop)
    assert process.returncode == 128 + stop
    assert min(len(list(Video("out/a_pose.mp4"))), len(read_json("out/coco_results.json"))) >= 5


def test_live_frames_are_dropped_not_queued(image):
    write_video(Path("a.mp4"), [image] * 60, fps=30)
    start, numbers = time.monotonic(), []
    for frame in live.newest_only(live.paced(Video("a.mp4"))):
        numbers.append(frame.index)
        time.sleep(0.2)
    assert time.monotonic() - start < 4  # all 60 would take 12 s
    assert numbers == sorted(set(numbers))
    assert numbers[-1] == 59


def test_a_camera_is_mirrored_only_in_the_preview(model, image, monkeypatch, capsys):
    class Camera:
        def __init__(self, number):
            self.left, self.isOpened, self.release = 3, lambda: number == 0, lambda: None

        def read(self):
            time.sleep(0.05)
            self.left -= 1
            return self.left >= 0, image[..., ::-1].copy()

    shown = []
    monkeypatch.setattr(live.cv2, "VideoCapture", Camera)
    monkeypatch.setattr(pose_job, "show", lambda picture, wait: shown.append(picture))
    assert "camera 1: cannot be opened" in refusal(capsys, "pose", 1, "--model", model, "--whole-image")
    assert "stopped sending" in refusal(
        capsys, "pose", 0, "--model", model, "--whole-image", "--show", "--out-dir", "out"
    )
    saved = next(iter(Video("out/camera0_pose.mp4"))).image
    assert np.abs(saved.astype(int) - image).mean() < 6
    assert np.abs(shown[0][:, ::-1].astype(int) - image).mean() < 6


def test_the_default_model_is_fetched_and_named(model, image, server, monkeypatch, capsys, tmp_path):
    name = PUBLISHED[DEFAULT_POSE_MODEL].url.rpartition("/")[2]
    monkeypatch.setenv("MMGP_MIRROR", server.url)
    monkeypatch.setenv("MMGP_CACHE", str(tmp_path))
    Image.fromarray(image).save("a.png")
    assert f"/{name}\n" in refusal(capsys, "pose", "a.png", "--whole-image").rpartition("save it as")[2]
    server.files[name] = model.read_bytes()
    assert "is not the published file" in refusal(capsys, "pose", "a.png", "--whole-image")
    monkeypatch.setitem(KNOWN_SHA256, name, sha256(model))
    assert run("pose", "a.png", "--whole-image") == 0
    assert DEFAULT_POSE_MODEL in capsys.readouterr().err


def test_pose_and_gestures_side_by_side(pose_checkpoint, gesture_checkpoint, image):
    estimator, recognizer = PoseEstimator(pose_checkpoint), GestureRecognizer(gesture_checkpoint)
    before = next(estimator(image, whole_image=True)).as_data()
    assert sum(score for _, score in recognizer.classify([image] * 5)) == pytest.approx(1)
    assert next(estimator(image, whole_image=True)).as_data() == before


def test_only_a_whole_run_replaces_older_results(model, capsys):
    save_videos("a.mp4", frames=30)
    command = "pose", "a.mp4", "--model", model, "--whole-image", "--coco", "--out-dir", "out"
    assert run(*command) == 0
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    Path("a.mp4").write_text("")
    refusal(capsys, *command)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    save_videos("a.mp4", frames=4)
    assert "poses.partial.jsonl" in refusal(
        capsys, *command[:2], placed("empty.mp4").touch() or "empty.mp4", *command[2:]
    )
    assert [len(read_lines(f"out/{name}.jsonl")) for name in ("poses", "poses.partial")] == [30, 4]
    assert run(*command) == 0
    assert (len(read_lines("out/poses.jsonl")), set(Path("out").iterdir())) == (4, set(before))


def test_our_results_serve_as_boxes(model):
    save_videos("a.mp4", frames=5)
    assert run("pose", "a.mp4", "--model", model, "--whole-image", "--coco", "--out-dir", "one") == 0
    results = PoseEstimator(model)("a.mp4", boxes="one/coco_results.json")
    assert [len(result.people) for result in results] == [1] * 5


def test_your_own_loop_gives_what_a_file_does(model, image):
    write_video(Path("a.mp4"), [np.roll(image, 2 * step, axis=1) for step in range(8)])
    estimator, boxes = PoseEstimator(model), lambda picture: [[40, 10, 150, 180], [160, 10, 300, 180]]
    unsmoothed, causal = PoseEstimator(model, smooth=False), Smoother((17, 2))
    for frame, expected in zip(Video("a.mp4"), unsmoothed("a.mp4", boxes=boxes), strict=True):
        np.testing.assert_array_equal(
            unsmoothed.track(frame.image, frame.time, boxes=boxes).keypoints, expected.keypoints
        )
        result = estimator.track(frame.image, frame.time, boxes=boxes)
        np.testing.assert_array_equal(result.keypoints[0], causal(expected.keypoints[0], frame.time, size=170))
        assert result.smoothing == "causal"
        assert (result.keypoints.shape, result.track_ids.tolist()) == ((2, 17, 2), [1, 2])
    with pytest.raises(UserError, match="went back"):
        estimator.track(image, 0, boxes=boxes)
    estimator.reset()
    assert estimator.track(image, 0, boxes=[]).keypoints.shape == (0, 17, 2)
    assert PoseEstimator(model, detector=lambda _: [[40, 10, 150, 180]]).predict(image).boxes.tolist() == [
        [40, 10, 150, 180]
    ]


def test_csv_and_npz_hold_what_the_json_lines_do(model):
    save_videos("=a.mp4", frames=3)
    assert (
        run("pose", "=a.mp4", "--model", model, "--whole-image", "--format", "jsonl", "csv", "npz", "--out-dir", ".")
        == 0
    )
    expected = [[point["y"] for point in line["people"][0]["keypoints"].values()] for line in read_lines("poses.jsonl")]
    rows, arrays = list(csv.DictReader(Path("poses.csv").read_text("utf-8-sig").splitlines())), np.load("poses.npz")
    assert [[float(row[f"{name}_y"]) for name in arrays["names"]] for row in rows] == expected
    np.testing.assert_allclose(arrays["keypoints"][..., 1], expected, atol=0.006)
    assert (rows[2]["source"], rows[2]["frame"], arrays["track_id"].tolist()) == ("'=a.mp4", "2", [1, 1, 1])


def test_a_rerun_skips_only_what_is_finished_and_unchanged(model, capsys):
    save_videos("in/a.mp4", "in/b.mp4", "in/deep/a.mp4", frames=3)

    def frames_done(*more):
        assert run("pose", "in", "--model", model, "--whole-image", "--skip-finished", "--out-dir", "out", *more) == 0
        return re.findall(r"in (\d+) frames", capsys.readouterr().out)

    assert (frames_done(), frames_done()) == (["9"], [])
    save_videos("in/b.mp4", frames=4)
    Path("out/deep/a_poses.jsonl").write_text("")
    assert (frames_done(), frames_done("--no-smooth")) == (["7"], ["10"])
    assert [len(read_lines(f"out/{name}_poses.jsonl")) for name in ("a", "b", "deep/a")] == [3, 4, 3]
