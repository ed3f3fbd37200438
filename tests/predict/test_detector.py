from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS, DefaultScope
from support import read_lines, run

from mmgp.errors import UserError
from mmgp.export.detectors import TorchDetector, detector_config
from mmgp.predict.pose.detector import Detector
from mmgp.runtime.loading import model_for
from mmgp.runtime.runtimes import run_model
from mmgp.samples.figures import background

IMAGE = background(np.random.default_rng(0), 427, 240)


def random_checkpoint(cfg, path):
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmdet"):
        model = revert_sync_batchnorm(MODELS.build(cfg.model))
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.constant_(layer.weight, 0.5)
    for conv in getattr(getattr(model, "bbox_head", None), "rtm_reg", []):
        torch.nn.init.constant_(conv.bias, 3)
    with torch.no_grad():
        features = model.extract_feat(torch.tensor(IMAGE[:224, :416]).permute(2, 0, 1)[None] / 58 - 2)
        getattr(model, "bbox_head", len)(features)
    torch.save(model.state_dict(), path)
    return path


@pytest.fixture(scope="module")
def nano(tmp_path_factory):
    return random_checkpoint(detector_config(None), tmp_path_factory.mktemp("detector") / "nano.pth")


def test_the_converted_rtmdet_finds_mmdets_boxes(nano):
    boxes, scores, _ = TorchDetector(detector_config(None), nano)(IMAGE)
    count = 1 + np.diff(scores[:10]).argmin()  # a random network's scores nearly tie, so cut at the widest gap
    found = Detector(nano, threshold=float(scores[count - 1 : count + 1].mean()))(IMAGE)
    np.testing.assert_allclose(found, np.column_stack([boxes, scores])[:count], atol=0.02)


def test_its_export_takes_any_batch(nano):
    assert run("export", nano, "--detector", "-o", "nano.onnx") == 0
    assert run_model(model_for("detector", "nano.onnx"), "auto", 1)(np.zeros((3, 3, 320, 320), np.float32)).shape == (
        3,
        2100,
        5,
    )
    np.testing.assert_array_equal(Detector("nano.onnx")(IMAGE), Detector(nano)(IMAGE))
    with pytest.raises(UserError, match="has no class 'cat'"):
        Detector("nano.onnx", name="cat")


def test_another_mmdet_model_runs_in_pytorch():
    Path("two_stage.py").write_text(
        "_base_ = 'mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py'\n"
        "model = dict(backbone=dict(depth=18), neck=dict(in_channels=[64, 128, 256, 512]),\n"
        "    test_cfg=dict(rpn=dict(max_per_img=20), rcnn=dict(score_thr=0, max_per_img=999)))\n"
        "_base_.test_dataloader.dataset.pipeline[1].scale = (160, 96)\n"
    )
    found = Detector(random_checkpoint(detector_config("two_stage.py"), "a.pth"), "two_stage.py", threshold=0)(IMAGE)
    assert len(found)
    assert (found[:, :4] <= [440, 250, 440, 250]).all()
    assert found[:, 2].max() > 160  # in the image's pixels, not the network's


def test_no_people_is_an_empty_result(nano, pose_checkpoint, figures):
    assert (
        run(
            "pose",
            figures / "val2017",
            "--model",
            pose_checkpoint,
            "--detector",
            nano,
            "--detector-threshold",
            1,
            "--out-dir",
            "out",
        )
        == 0
    )
    assert [line["people"] for line in read_lines("out/poses.jsonl")] == [[]] * 5
