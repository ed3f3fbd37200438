"""Published models and MMDeploy's exports."""

import hashlib
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from bare_data import save, save_photos
from support import NO_WORKERS, POSE, printed_json, python, read_json, read_lines, refusal, run

import mmgp.pose  # noqa: F401
from mmgp.codecs.boxes import overlaps
from mmgp.errors import UserError
from mmgp.media.images import write_image
from mmgp.media.video import Video
from mmgp.models.published import DEFAULT_DETECTOR, DEFAULT_POSE_MODEL, KNOWN_SHA256, PUBLISHED
from mmgp.models.skeletons import SKELETONS
from mmgp.pose.data.skeletons import stock_skeleton
from mmgp.predict.pose.detector import Detector
from mmgp.predict.pose.estimator import PoseEstimator
from mmgp.runtime.loading import local_file
from mmgp.samples.figures import KEYPOINTS


@pytest.mark.parametrize("name", SKELETONS)
def test_skeletons_are_mmposes(name):
    stock = stock_skeleton(name)
    assert (SKELETONS[name]["keypoints"], SKELETONS[name]["flip_indices"]) == (stock.names, stock.flip_indices)


def test_scores_are_those_of_mmposes_metafiles(capsys):
    import mmpose

    configs = Path(mmpose.__file__).parent / ".mim/configs"
    patterns = "*/rtmpose/body8/*coco.yml", "*/*/coco/litehrnet_coco.yml", "*/*/hand5/*.yml", "*/*/cocktail14/*.yml"
    entries = [
        one
        for pattern in patterns
        for path in configs.glob(pattern)
        for one in yaml.safe_load(path.read_text())["Models"]
    ]
    listed = [model for model in printed_json(capsys, "models") if model["detector"]]
    assert len(listed) == 7
    for model in listed:
        stem = Path(model["url"]).stem.rpartition("_")[0]
        (entry,) = (one for one in entries if stem in one["Weights"])
        assert pytest.approx(float(model["score"].split()[-1]) / 100) in list(entry["Results"][0]["Metrics"].values())


def test_a_mirror_serves_published_files_whose_hash_is_right(server, monkeypatch, tmp_path):
    name = PUBLISHED["yolox-tiny"].url.rpartition("/")[2]
    server.files[f"mirror/{name}"] = b"content"
    save(f"folder/{name}", "content")
    for mirror in f"{server.url}/mirror/", "folder":
        monkeypatch.setenv("MMGP_CACHE", str(tmp_path / str(len(mirror))))
        monkeypatch.setenv("MMGP_MIRROR", mirror)
        with pytest.raises(UserError, match="is not the published file"):
            local_file("yolox-tiny")
        with monkeypatch.context() as patch:
            patch.setitem(KNOWN_SHA256, name, hashlib.sha256(b"content").hexdigest())
            assert local_file("yolox-tiny").read_text() == "content"
    with pytest.raises(UserError, match="MMGP_MIRROR names that folder"):
        local_file("yolox-m")


def save_pose_export(folder, real_data):
    """With the stale size that some published files have in their TopDownAffine."""
    steps = [
        {"type": "LoadImageFromFile"},
        {"type": "TopDownGetBboxCenterScale", "padding": 1.25},
        {"type": "TopDownAffine", "image_size": [256, 256]},
        {"type": "Normalize", "mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375], "to_rgb": True},
    ]
    last = {"module": "mmpose", "params": {"type": "MSRAHeatmap", "input_size": [192, 256], "shift_heatmap": True}}
    save(f"{folder}/pipeline.json", {"pipeline": {"tasks": [{"transforms": steps}, {"module": "Net"}, last]}})
    shutil.copyfile(real_data / "models/tinypose_256x192.onnx", f"{folder}/end2end.onnx")


def test_an_mmdeploy_export_runs_as_a_folder_a_zip_or_its_onnx_file(real_data):
    save_pose_export("sdk/20230831/rtmpose_onnx/model", real_data)
    shutil.make_archive("sdk", "zip", "sdk")
    assert run("export", real_data / "models/tinypose_256x192.onnx", "--config", POSE, "-o", "carded.mmgp") == 0
    photo = min((real_data / "coco/val2017").iterdir())
    results = [
        PoseEstimator(model, flip=True).predict(photo, whole_image=True)
        for model in ("carded.mmgp", "sdk", "sdk.zip", "sdk/20230831/rtmpose_onnx/model/end2end.onnx")
    ]
    for result in results[1:]:
        np.testing.assert_array_equal(result.keypoints, results[0].keypoints)
        assert result.names == KEYPOINTS


def test_the_config_in_detail_json_names_the_skeleton(real_data, capsys):
    save_pose_export("sdk", real_data)
    assert PoseEstimator("sdk").card.keypoints == KEYPOINTS
    save("sdk/detail.json", {"codebase": {"config": "C:\\mmpose\\rtmpose-m_ap10k-256x256.py"}, "codebase_config": {}})
    assert PoseEstimator("sdk").card.keypoints[0] == "keypoint_1"


@pytest.mark.slow
def test_the_defaults_come_from_a_mirror_and_need_no_torch(real_data, tmp_path):
    save_pose_export("pose", real_data)
    for name, folder in (DEFAULT_POSE_MODEL, "pose"), (DEFAULT_DETECTOR, real_data / "models/rtmdet-nano"):
        shutil.make_archive(f"mirror/{Path(PUBLISHED[name].url).stem}", "zip", folder)
    photo = next(frame.image for frame in Video(real_data / "tracking/TUD-Stadtmitte.mp4"))
    write_image(Path("a.png"), photo, "")
    stand_ins = "from mmgp.models.published import KNOWN_SHA256; KNOWN_SHA256.clear()"
    code = (
        f"{stand_ins}; import sys, mmgp.cli; assert not mmgp.cli.main(['pose', 'a.png']); print('torch' in sys.modules)"
    )
    assert python("-c", code, env=os.environ | {"MMGP_MIRROR": "mirror"}).endswith("False\n")
    assert 5 <= len(read_lines("predictions/pose/poses.jsonl")[0]["people"]) <= 7  # the truth has 7


def test_a_bare_onnx_file_is_refused_at_once_and_so_is_a_config_of_another_shape(real_data, capsys):
    bare = real_data / "models/tinypose_128x96.onnx"
    save_photos("a.jpg")
    assert "--config CONFIG -o OURS.onnx" in refusal(capsys, "pose", "a.jpg", "--model", bare)
    assert "takes ['any', 3, 128, 96]" in refusal(capsys, "export", bare, "--config", POSE, "-o", "a.onnx")
    mpii = "--config", "acw_hrnet18_mpii_256x256", "--cfg-options", "input_size=96,128"
    assert "model gives (16, 32, 24)" in refusal(capsys, "export", bare, "-o", "a.onnx", *mpii)


@pytest.mark.slow
def test_a_carded_file_gets_its_known_score(real_data):
    assert run("export", real_data / "models/tinypose_256x192.onnx", "--config", POSE, "-o", "a.onnx") == 0
    options = "--data-root", real_data / "coco", "--cfg-options", "model.test_cfg.flip_test=False", *NO_WORKERS
    assert run("test", POSE, "a.onnx", "--out", "a.json", *options) == 0
    assert read_json("a.json")["gt_boxes/no_flip/coco/AP"] == pytest.approx(0.578, abs=0.01)


@pytest.mark.parametrize("fixed_size", [False, True], ids=["any size", "tiles"])
def test_a_larger_size_finds_small_people(real_data, fixed_size):
    frame = next(iter(Video(real_data / "tracking/PETS09-S2L1.mp4"))).image
    truth = np.loadtxt(real_data / "tracking/PETS09-S2L1.txt", delimiter=",", max_rows=3)[:, 2:6]
    large = np.pad(frame, ((700, 900), (1500, 800), (0, 0)))
    corners = np.hstack([truth[:, :2], truth[:, :2] + truth[:, 2:]]) + np.tile((1500, 700), 2)

    def found(size):
        detector = Detector(real_data / "models/rtmdet-nano", size=size)
        detector._finder.takes_any_size = not fixed_size
        return (overlaps(corners, detector(large)[:, :4]).max(1, initial=0) > 0.5).sum()

    assert (found(None), found(1920)) == (0, 3)
