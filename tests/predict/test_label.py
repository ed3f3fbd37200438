"""`mmgp label`, and following one subject from its first box."""

from pathlib import Path

import numpy as np
import pytest
from marked_people import FPS, SIDE, frames_of, save_models
from PIL import Image
from pycocotools.coco import COCO
from support import CUSTOM_POSE, printed_json, read_json, read_lines, refusal, run

from mmgp import PoseEstimator, UserError
from mmgp.predict.jobs.label import ANNOTATIONS, IMAGES, Candidate, choose
from mmgp.predict.results import Person
from mmgp.samples.gestures import write_video

MODELS = "--model", "pose.onnx", "--detector", "detector.onnx"


@pytest.fixture
def frames():
    save_models("pose.onnx", "detector.onnx")
    write_video(Path("walk.mp4"), frames := frames_of(np.random.default_rng(0), "left", "both"), FPS)
    return frames


def candidate(frame, grey, score):
    person = Person(np.float32([0, 0, 9, 9]), 1.0, np.float32([[1, 1], [5, 8]]), np.full(2, score))
    return Candidate(None, frame, [person], np.full((2, 2), grey))


def test_the_least_sure_frame_of_each_scene_is_chosen_and_no_copy():
    scenes = [0, 0, 1, 100, 101, 100, 250, 250, 251]
    scores = [0.9, 0.2, 0.21, 0.5, 0.9, 0.8, 0.85, 0.95, 0.6]
    candidates = list(map(candidate, range(9), scenes, scores))
    assert [one.frame for one in choose(candidates, 3)] == [1, 3, 8]
    assert sorted(one.look[0, 0] for one in choose(candidates, 20)) == sorted(set(scenes))


def test_the_dataset_has_the_predictions_of_its_frames(frames, capsys):
    assert run("label", "walk.mp4", *MODELS, "--frames", 6, "--out-dir", "round") == 0
    predicted = list(PoseEstimator("pose.onnx", detector="detector.onnx", smooth=False)("walk.mp4"))
    dataset = COCO(f"round/{ANNOTATIONS}")
    assert len(dataset.imgs) == 6
    for number, image in dataset.imgs.items():
        result = predicted[int(image["file_name"].removeprefix("walk_frame").removesuffix(".jpg"))]
        points = np.reshape([one["keypoints"] for one in dataset.imgToAnns[number]], (2, -1, 3))
        np.testing.assert_allclose(points[..., :2], result.keypoints, atol=0.01)
        picture = np.asarray(Image.open(f"round/{IMAGES}/{image['file_name']}"), float)
        differences = [np.abs(picture - one.image).mean() for one in predicted]
        assert differences[result.frame] < min(differences) + 0.1  # frames in which nobody moves are all alike
    report = printed_json(capsys, "check", CUSTOM_POSE, "--data-root", "round", "--work-dir", "run")
    assert not report["errors"]
    assert any("model-labelled" in warning for warning in report["warnings"])


def test_corrections_are_never_overwritten(frames, capsys):
    assert run("label", "walk.mp4", *MODELS, "--out-dir", "round") == 0
    Path("round", ANNOTATIONS).write_text("corrected")
    assert "may hold your corrections" in refusal(capsys, "label", "walk.mp4", *MODELS, "--out-dir", "round")
    assert Path("round", ANNOTATIONS).read_text() == "corrected"


def test_a_broken_file_is_named_and_equal_names_stay_apart(frames, capsys):
    for folder, frame in ("a", 0), ("b", 25):
        Path("photos", folder).mkdir(parents=True)
        Image.fromarray(frames[frame]).save(f"photos/{folder}/1.png")
    Path("photos/broken.mp4").write_text("no video")
    assert "broken.mp4" in refusal(capsys, "label", "photos", *MODELS, "--out-dir", "round")
    assert [image["file_name"] for image in read_json(f"round/{ANNOTATIONS}")["images"]] == ["1.jpg", "2~1.jpg"]
    assert "broken.mp4" in refusal(capsys, "label", "photos/broken.mp4", *MODELS, "--out-dir", "nothing")
    assert not Path("nothing").exists()


def test_one_subject_is_followed_from_its_first_box(frames, capsys):
    still = frames[0] * (np.arange(2 * SIDE) < SIDE)[:, None]
    moving = [np.roll(still, 5 * index, axis=1) for index in range(30)]
    write_video(Path("moving.mp4"), [*moving[:20], 0 * still, *moving[20:]], FPS)
    arguments = "pose", "moving.mp4", "--model", "pose.onnx", "--no-draw", "--out-dir", "out"
    assert run(*arguments, "--first-box", 40, 20, 80, 120) == 0
    assert "not in its box in frame 20" in capsys.readouterr().err
    lines = read_lines("out/poses.jsonl")
    assert [[one["track_id"] for one in line["people"]] for line in lines] == [[1]] * 20 + [[]] + [[1]] * 10
    noses = np.array([one["keypoints"]["nose"]["x"] for line in lines for one in line["people"]])
    true_x = np.nonzero((still == (255, 0, 0)).all(2))[1].mean()
    np.testing.assert_allclose(noses, true_x + 5 * np.arange(30), atol=4)
    with pytest.raises(UserError, match="for one video"):
        PoseEstimator("pose.onnx")(["moving.mp4", "walk.mp4"], first_box=[40, 20, 120, 140])
    message = refusal(capsys, *arguments)
    assert all(way in message for way in ("rtmdet_custom", "--first-box", "--boxes", "mediapipe-hands"))


def test_people_get_new_ids_after_a_cut(frames):
    other_room = np.maximum(
        frames[0], np.random.default_rng(0).integers(100, size=(8, 16, 1), dtype=np.uint8).repeat(20, 0).repeat(20, 1)
    )
    write_video(Path("cut.mp4"), [frames[0]] * 8 + [other_room] * 8, FPS)
    results = PoseEstimator("pose.onnx", detector="detector.onnx")("cut.mp4")
    assert [one.track_ids.tolist() for one in results] == [[1, 2]] * 8 + [[3, 4]] * 8
