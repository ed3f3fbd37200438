"""Any top-down checkpoint gives the keypoints of MMPose's own inference."""

from pathlib import Path

import numpy as np
import pytest
import torch
from bare_data import save
from support import POSE, ROOT, python, read_json, refusal, run, small_pose

from mmgp.benchmark.peers import peer_config
from mmgp.predict.estimator import PoseEstimator
from mmgp.upstream.checkpoints import CONFIG_TEXT_KEY, load_from_local

pytestmark = pytest.mark.slow

OWN_LAYER = """
from mmpose.registry import MODELS
from torch import nn

from mmgp.pose import ACWHRNet

@MODELS.register_module(force=True)
class Deeper(ACWHRNet):
    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.extra = nn.Conv2d(40, 40, 3, padding=1)

    def forward(self, x):
        return (self.extra(super().forward(x)[0]),)
"""


def assert_same_as_mmpose(figures, config, checkpoint, model):
    from mmpose.apis import inference_topdown, init_model

    stock, estimator = init_model(config, checkpoint, "cpu"), PoseEstimator(model, flip=True)
    for person in read_json(figures / "annotations/person_keypoints_val2017.json")["annotations"][:3]:
        path, (x, y, width, height) = figures / f"val2017/{person['image_id']:012}.jpg", person["bbox"]
        box = np.float32([[x, y, x + width, y + height]])
        expected = inference_topdown(stock, str(path), box)[0].pred_instances.keypoints
        assert np.ptp(expected[0], axis=0).min() > 5  # so it is not a comparison of peaks that are all the same
        np.testing.assert_allclose(estimator.predict(path, boxes=box).keypoints, expected, atol=0.1)


def test_a_stock_rtmpose(figures):
    cfg = peer_config("RTMPose-t")
    steps = cfg.train_dataloader.dataset.pipeline
    cfg.train_dataloader.dataset.pipeline = [step for step in steps if step["type"] != "Albumentation"]
    cfg.custom_hooks = []
    cfg.dump("rtmpose.py")
    assert run("train", "rtmpose.py", "--epochs", 6, "--seed", 0, *small_pose(figures, "run")) == 0
    assert run("export", "run/epoch_6.pth", "-o", "a.mmgp") == 0
    assert_same_as_mmpose(figures, "run/rtmpose.py", "run/epoch_6.pth", "a.mmgp")
    # As MMPose's own scripts save it: with the config's text, and no card.
    checkpoint = load_from_local("run/epoch_6.pth")
    meta = {"cfg": checkpoint["meta"][CONFIG_TEXT_KEY], "dataset_meta": checkpoint["meta"]["dataset_meta"]}
    torch.save({"state_dict": checkpoint["state_dict"], "meta": meta}, "stock.pth")
    assert_same_as_mmpose(figures, "run/rtmpose.py", "stock.pth", "stock.pth")
    for number, model in enumerate(["stock.pth", "a.mmgp"]):
        assert run("test", "rtmpose.py", model, "--out", f"{number}.json", *small_pose(figures, "run")) == 0
    assert read_json("1.json") == pytest.approx(read_json("0.json"), abs=0.005)


def test_a_subclass_runs_where_its_code_is_not(figures, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    save("own_layer.py", OWN_LAYER)
    save(
        "own.py",
        f"_base_ = {str(ROOT / f'configs/{POSE}.py')!r}\n_base_.custom_imports.imports.append('own_layer')\n"
        "model = dict(backbone=dict(type='Deeper', norm_cfg=dict(type='BN', momentum=1.0)))",
    )
    assert run("train", "own.py", "--epochs", 2, "--seed", 0, "--no-validate", *small_pose(figures, "run")) == 0
    Path("own_layer.py").unlink()
    python("-m", "mmgp", "export", "run/epoch_2.pth", "-o", "a.onnx")
    assert_same_as_mmpose(figures, "run/own.py", "run/epoch_2.pth", "a.onnx")


@pytest.mark.parametrize(
    "backbone",
    [
        "dict(type='os.mkdir', path='ran')",
        "dict(type='ResNet', depth=open('ran', 'w'))",
        "{'type': 'os.mkdir', 'path': 'ran'}",
    ],
)
def test_a_stored_config_builds_only_mmposes_own_layers(backbone, capsys):
    text = f"open('ran', 'w')\ndefault_scope = 'mmpose'\nmodel = dict(type='TopdownPoseEstimator', backbone={backbone})"
    torch.save({"state_dict": {"a": torch.ones(1)}, "meta": {"cfg": text, "dataset_meta": {"a": 1}}}, "a.pth")
    assert "--config" in refusal(capsys, "export", "a.pth", "-o", "a.onnx")
    assert not Path("ran").exists()


def test_our_checkpoints_work_in_mmposes_inferencer(figures, pose_checkpoint):
    from mmpose.apis import MMPoseInferencer

    config, photo = pose_checkpoint.with_name(f"{POSE}.py"), min((figures / "val2017").iterdir())
    inferencer = MMPoseInferencer(str(config), str(pose_checkpoint), det_model="whole_image", device="cpu")
    expected = next(inferencer(str(photo)))["predictions"][0][0]["keypoints"]
    np.testing.assert_allclose(
        PoseEstimator(pose_checkpoint, flip=True).predict(photo, whole_image=True).keypoints[0], expected, atol=0.1
    )
