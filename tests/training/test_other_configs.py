"""A user's own MMPose or MMAction2 config gets the same guards."""

from pathlib import Path
from unittest.mock import Mock

import pytest
from bare_data import save, save_coco, save_photos
from support import printed_json, read_json, read_lines, refusal, run

from mmgp.benchmark.peers import peer_config
from mmgp.samples.figures import KEYPOINTS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_charts")]

POSE_CONFIG = """
default_scope = "mmpose"
codec = dict(type="MSRAHeatmap", input_size=(32, 32), heatmap_size=(8, 8), sigma=1)
model = dict(
    type="TopdownPoseEstimator",
    data_preprocessor=dict(type="PoseDataPreprocessor", mean=[120] * 3, std=[60] * 3),
    backbone=dict(type="ResNet", depth=18, stem_channels=4, base_channels=4),
    head=dict(type="HeatmapHead", in_channels=32, out_channels=17, deconv_out_channels=(4, 4, 4), decoder=codec),
)
crop = [dict(type="LoadImage"), dict(type="GetBBoxCenterScale"), dict(type="TopdownAffine", input_size=(32, 32))]
pack = dict(type="PackPoseInputs")
data = dict(type="CocoDataset", data_root="data", ann_file="train.json")
loader = dict(batch_size=2, sampler=dict(type="DefaultSampler"))
train_dataloader = dict(loader, dataset=dict(data, pipeline=[*crop, dict(type="GenerateTarget", encoder=codec), pack]))
val_dataloader = test_dataloader = dict(loader, dataset=dict(data, pipeline=[*crop, pack], test_mode=True))
val_evaluator = test_evaluator = dict(type="CocoMetric", ann_file="data/train.json")
train_cfg, val_cfg, test_cfg = dict(by_epoch=True, max_epochs=2), dict(), dict()
optim_wrapper = dict(optimizer=dict(type="Adam", lr=1e-3))
"""


@pytest.fixture(autouse=True)
def _config():
    save("own.py", POSE_CONFIG)
    save_coco("data/train.json", 4, KEYPOINTS)


def test_it_trains_resumes_and_tests_with_its_own_score_names_and_is_not_overwritten():
    assert run("train", "own.py", "--work-dir", ".", "--tensorboard", "--amp") == 0
    assert run("train", "own.py", "--work-dir", ".", "--resume", "--epochs", 3, "--device", "cpu") == 0
    assert run("test", "own.py", "epoch_3.pth", "--out", "a.json") == 0
    assert "coco/AP" in read_json("a.json")
    assert read_json("a.json")["protocol"] == "gt_boxes/no_flip"
    assert Path("own.py").read_text() == POSE_CONFIG


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("optim_wrapper.optimizer.lr=1e33", "training stops"),
        ("val_dataloader.dataset.bbox_file=boxes.json", "boxes.json: no such file"),
        ("train_dataloader.batch_size=0", "training data cannot be built"),
        ("model.backbone.type=NoSuchNet", "NoSuchNet"),
        ("train_dataloader.dataset.pipeline.0.type=Albumentation", "Albumentation"),
        ("model.head.out_channels=5", "5 outputs"),
    ],
)
def test_mistakes_get_a_message(capsys, option, message):
    assert message in refusal(capsys, "train", "own.py", "--cfg-options", option)


def test_another_skeleton_does_not_get_cocos_flip_pairs(capsys):
    save_coco("data/train.json", 4, [f"{side}_{part}" for part in "abcdefgh" for side in ("left", "right")] + ["tail"])
    assert "COCO's flip pairs" in refusal(capsys, "train", "own.py")


def test_a_missing_picture_is_named_before_training(capsys):
    Path("data/train_2.jpg").unlink()
    assert "train_2.jpg: missing" in refusal(capsys, "train", "own.py")


def test_a_config_of_0_x_is_called_one(capsys):
    save("old.py", "model = dict(type='TopDown', keypoint_head=dict())\ndata = dict(samples_per_gpu=2)")
    assert "MMPose 0.x" in refusal(capsys, "train", "old.py")


def test_input_size_moves_a_simcc_head(capsys):
    report = printed_json(capsys, "flops", peer_config("RTMPose-t").filename, "--cfg-options", "input_size=96,128")
    assert report["input"] == [3, 128, 96]


def test_an_mmaction2_config(capsys):
    for number in range(4):
        save_photos(*(f"data/{number}/img_0000{frame}.jpg" for frame in (1, 2)))
    save("data/train.txt", "".join(f"{number} 2 {number % 2}\n" for number in range(4)))
    save(
        "action.py",
        """
default_scope = "mmaction"
model = dict(
    type="Recognizer2D",
    backbone=dict(type="ResNet", depth=18),
    cls_head=dict(type="TSNHead", num_classes=2, in_channels=512, average_clips="prob"),
    data_preprocessor=dict(type="ActionDataPreprocessor", mean=[120] * 3, std=[60] * 3),
)
steps = [dict(type="SampleFrames", clip_len=1, num_clips=2), dict(type="RawFrameDecode")]
steps += [dict(type="FormatShape", input_format="NCHW"), dict(type="PackActionInputs")]
clips = dict(type="RawframeDataset", ann_file="data/train.txt", data_prefix=dict(img="data"), pipeline=steps)
train_dataloader = dict(batch_size=2, sampler=dict(type="DefaultSampler"), dataset=clips)
train_cfg = dict(by_epoch=True, max_epochs=2)
optim_wrapper = dict(optimizer=dict(type="SGD", lr=1e-3))
""",
    )
    assert run("train", "action.py") == 0
    options = "train", "action.py", "--work-dir", "other", "--cfg-options"
    assert "training stops" in refusal(capsys, *options, "optim_wrapper.optimizer.lr=1e38")
    assert "labels run from 0 to 1" in refusal(
        capsys, *options[:3], "third", options[4], "model.cls_head.num_classes=1"
    )


def test_two_runs_that_start_in_one_second_write_their_scalars_into_their_own_folders(monkeypatch):
    monkeypatch.setattr("mmengine.runner.runner.time", Mock(strftime=lambda *_: "now", time=lambda: 0.0))
    for folder in "first", "second":
        assert run("train", "own.py", "--work-dir", folder, "--epochs", 1) == 0
    assert len(read_lines("first/now/vis_data/scalars.json")) == len(read_lines("second/now/vis_data/scalars.json"))
