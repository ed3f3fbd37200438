from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.registry import MODELS, DefaultScope
from safetensors.numpy import save_file
from support import (
    POSE,
    gesture_card,
    pose_card,
    python,
    random_model,
    randomise_norms,
    read_json,
    refusal,
    relative_error,
    run,
    small_pose,
)

from mmgp.errors import UserError
from mmgp.export import exporting as export
from mmgp.models.cards import read_card
from mmgp.models.model_file import write_model_file
from mmgp.runtime.loading import model_for
from mmgp.runtime.runtimes import run_model
from mmgp.training.configs import load_config


@pytest.mark.parametrize("name", ["model.mmgp", "model.onnx"])
def test_an_export_scores_as_its_checkpoint_and_runs_without_torch(figures, pose_checkpoint, name):
    assert run("export", pose_checkpoint, "-o", name) == 0
    for number, model in enumerate([pose_checkpoint, name]):
        assert run("test", POSE, model, "--out", f"{number}.json", *small_pose(figures, "run")) == 0
    assert read_json("1.json") == pytest.approx(read_json("0.json"), abs=0.005)
    assert read_json("0.json")["gt_boxes/flip/PCK"] > 0.1
    code = (
        "import sys, mmgp.cli; assert not mmgp.cli.main(sys.argv[1:])\n"
        "print({'torch', 'mmengine', 'mmcv', 'mmpose'} & sys.modules.keys())"
    )
    assert python("-c", code, "pose", figures / "val2017", "--model", name, "--whole-image").endswith("set()\n")


def test_an_export_that_differs_is_not_written(pose_checkpoint, capsys, monkeypatch):
    real = export.on_onnxruntime
    monkeypatch.setattr(export, "on_onnxruntime", lambda *arguments: lambda batch: real(*arguments)(batch) * 1.01)
    assert "differs from PyTorch" in refusal(capsys, "export", pose_checkpoint, "-o", "a.onnx")
    assert not Path("a.onnx").exists()


def test_published_lite_hrnet_weights_run_on_the_engine(capsys):
    cfg, x = load_config("litehrnet18_coco_256x192"), torch.randn(2, 3, 128, 96)
    with DefaultScope.overwrite_default_scope("mmpose"):
        stock = MODELS.build(cfg.model)
    randomise_norms(stock.backbone, x)
    old_names = {name.replace("head.final", "keypoint_head.final"): value for name, value in stock.state_dict().items()}
    for name in "litehrnet18_coco_128x96-0a1b2c3d_20211230.pth", "mine.pth":
        torch.save(
            {"state_dict": old_names, "meta": {"config": "raise SystemExit"}},
            name,
            _use_new_zipfile_serialization=False,
        )
    model = model_for("pose", "litehrnet18_coco_128x96-0a1b2c3d_20211230.pth")
    assert relative_error(run_model(model, "engine", 1, "float32")(x.numpy()), stock._forward(x).detach()) < 1e-4
    assert model.card.flip_indices[:5] == (0, 2, 1, 4, 3)
    assert "--config" in refusal(capsys, "export", "mine.pth", "-o", "a.mmgp")
    assert run("export", "mine.pth", "-o", "a.mmgp", "--config", "litehrnet18_coco_256x192") == 0


def test_damaged_foreign_and_newer_files():
    model = random_model(pose_card())
    write_model_file("whole.mmgp", model)
    Path("cut.mmgp").write_bytes(Path("whole.mmgp").read_bytes()[:-10])
    write_model_file("newer.mmgp", model._replace(card=model.card.model_copy(update={"version": 99})))
    write_model_file("lying.mmgp", model._replace(card=pose_card(names=["a", "b"])))
    save_file({"a": np.ones(1)}, "foreign.mmgp")
    Path("cut.onnx").write_bytes(b"\x08\x08\x12\x7f")
    for name, message in {
        "cut.mmgp": "cut off",
        "newer.mmgp": "upgrade mmgp",
        "lying.mmgp": "needs a tensor head.final_layer.weight",
        "foreign.mmgp": "not written by",
        "cut.onnx": "cut off",
        "none.mmgp": "no such",
    }.items():
        with pytest.raises(UserError, match=f"{name}: .*{message}"):
            run_model(model_for("pose", name), "engine", 1)
    with pytest.raises(UserError, match="is a pose model"):
        model_for("gesture", "whole.mmgp")


def test_an_unknown_suffix_is_refused(capsys):
    write_model_file("a.mmgp", random_model(gesture_card(trunk="lite")))
    for name in "b.tflite", "b", "b.pth":
        assert ".mmgp or .onnx" in refusal(capsys, "export", "a.mmgp", "-o", name)
    assert [path.name for path in Path().iterdir()] == ["a.mmgp"]


@pytest.mark.parametrize(
    ("card", "change", "message"),
    [
        (pose_card(), {"blur_kernel": 4}, "odd"),
        (pose_card(names=["a", "b"]), {"keypoints": ("a", "a")}, "used twice"),
        (gesture_card(trunk="lite"), {"classes": ("a", "b", "a")}, "used twice"),
        (gesture_card(trunk="lite"), {"clip_frames": 1000, "input_size": (4096, 4096)}, "over the limit"),
    ],
)
def test_an_edited_card_is_refused(card, change, message):
    with pytest.raises(UserError, match=message):
        read_card(card.as_data() | change, "a.mmgp")


def test_a_negative_variance_is_refused():
    model = random_model(gesture_card(trunk="lite"))
    model.tensors["cls_head.pooled_norm.running_var"][0] = -1
    write_model_file("a.mmgp", model)
    with pytest.raises(UserError, match=r"variance .* is negative"):
        run_model(model_for("gesture", "a.mmgp"), "auto", 1)


@pytest.mark.slow
@pytest.mark.usefixtures("shallow")
def test_a_change_that_no_card_knows_does_not_pass(figures, capsys, monkeypatch):
    with monkeypatch.context() as edit:
        edit.setattr("mmgp.pose.layers.csc.CSC.forward", lambda self, x: self.scs(self.cwc(x)))
        options = small_pose(figures, "run", "model.backbone.norm_cfg.type=BN", "model.backbone.norm_cfg.momentum=1.0")
        assert run("train", POSE, "--epochs", 1, "--no-validate", *options) == 0
    assert "the model that was trained" in refusal(capsys, "export", "run/epoch_1.pth", "-o", "a.mmgp")
