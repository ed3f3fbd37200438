"""Any top-down checkpoint gives the keypoints of MMPose's own inference."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from bare_data import save
from mmpose.registry import MODELS
from PIL import Image
from support import POSE, ROOT, read_json, refusal, run, small_pose

from mmgp.benchmark.peers import peer_config
from mmgp.export.detectors import detector_config
from mmgp.predict.pose.detector import Detector
from mmgp.predict.pose.estimator import PoseEstimator
from mmgp.upstream.checkpoints import CONFIG_TEXT_KEY, load_from_local

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_charts")]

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


@pytest.mark.usefixtures("shallow")
def test_a_subclass_runs_where_its_code_is_not(figures, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    save("own_layer.py", OWN_LAYER)
    save(
        "own.py",
        f"_base_ = {str(ROOT / f'configs/{POSE}.py')!r}\n_base_.custom_imports.imports.append('own_layer')\n"
        "model = dict(backbone=dict(type='Deeper', norm_cfg=dict(type='BN', momentum=1.0)))",
    )
    # A few large steps would make all heatmaps alike, while the random first weights give each its own peak.
    small = small_pose(figures, "run", "optim_wrapper.optimizer.lr=1e-5")
    assert run("train", "own.py", "--epochs", 2, "--seed", 0, "--no-validate", *small) == 0
    Path("own_layer.py").unlink()
    with monkeypatch.context() as elsewhere:
        elsewhere.delitem(sys.modules, "own_layer")
        elsewhere.delitem(MODELS.module_dict, "Deeper")
        assert run("export", "run/epoch_2.pth", "-o", "a.onnx") == 0
    assert_same_as_mmpose(figures, "run/own.py", "run/epoch_2.pth", "a.onnx")


PARTICULAR_BLOCKS = """
import torch
from mmpose.registry import MODELS
from torch import nn

@MODELS.register_module(force=True)
class OnlyFloat32(nn.Module):
    def __init__(self, channels, norm_cfg):
        super().__init__()

    def forward(self, branches):
        return [x @ torch.eye(x.shape[3], dtype=torch.float32) for x in branches]

@MODELS.register_module(force=True)
class OnlyInTraining(OnlyFloat32):
    def forward(self, branches):
        if not self.training:
            raise RuntimeError("this needs a GPU")
        return branches
"""


def train_with_block(block, figures, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    save("particular_blocks.py", PARTICULAR_BLOCKS)
    save(
        "own.py",
        f"_base_ = 'mmgp::{POSE}.py'\n_base_.custom_imports.imports.append('particular_blocks')\n"
        f"model = dict(backbone=dict(block=dict(type={block!r})))",
    )
    options = small_pose(figures, "run", "train_dataloader.dataset.indices=4")
    assert run("train", "own.py", "--epochs", 2, "--no-validate", *options) == 0


@pytest.mark.usefixtures("shallow")
def test_a_block_that_cannot_run_in_float64_is_saved_counted_and_exported(figures, monkeypatch):
    train_with_block("OnlyFloat32", figures, monkeypatch)
    assert read_json("run/run.json")["macs"] > 0
    assert run("export", "run/epoch_2.pth", "-o", "a.onnx") == 0


@pytest.mark.usefixtures("shallow")
def test_a_block_that_fails_the_probe_keeps_its_checkpoints_and_is_not_exported(figures, monkeypatch, capsys):
    train_with_block("OnlyInTraining", figures, monkeypatch)
    assert capsys.readouterr().out.count("could not be run on the CPU (RuntimeError: this needs a GPU)") == 1
    assert [load_from_local(f"run/epoch_{epoch}.pth")["meta"]["epoch"] for epoch in (1, 2)] == [1, 2]
    assert "--config" in refusal(capsys, "export", "run/epoch_2.pth", "-o", "a.onnx")
    assert "this needs a GPU" in refusal(capsys, "export", "run/epoch_2.pth", "--config", "own.py", "-o", "a.onnx")


def test_a_bare_detector_gets_from_its_config_what_its_pipeline_json_states(real_data, capsys):
    folder, config = real_data / "models/rtmdet-nano", detector_config(None).filename
    shutil.copy(folder / "end2end.onnx", "bare.onnx")
    assert run("export", "bare.onnx", "--config", config, "-o", "ours.onnx") == 0
    photo = np.array(Image.open(real_data / "coco/train2017/000000000036.jpg"))
    expected = Detector(folder)(photo)
    assert len(expected)
    np.testing.assert_array_equal(Detector("ours.onnx")(photo), expected)
    assert "give `dets` and `labels`" in refusal(
        capsys, "export", real_data / "models/tinypose_128x96.onnx", "--config", config, "-o", "other.onnx"
    )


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
