"""The researcher's bench: the how-to page, several datasets, intervals, and comparing runs."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from mmengine.logging import MessageHub
from support import POSE, ROOT, printed_json, read_json, refusal, run, small_pose

from mmgp import PoseEstimator
from mmgp.tasks.intervals import DRAWS_KEY, interval


@pytest.mark.slow
def test_the_page_on_a_block_of_ones_own(figures, capsys):
    page = (ROOT / "docs/research.md").read_text()
    for name, code in re.findall(r"this as `(\w+\.py)`:\s+```python\n(.*?)```", page, re.DOTALL):
        Path(name).write_text(code)
    shutil.copytree(figures, "data/coco")
    for line in re.search(r"```bash\n(mmgp flops.*?)```", page, re.DOTALL)[1].splitlines():
        assert run(*shlex.split(line)[1:]) == 0, line
    # Its 5x5 kernels and their BatchNorms take the place of the paper's blocks.
    ours, stock = printed_json(capsys, "flops", "my_config.py", POSE)
    assert ours["stages"]["backbone.stage0"]["params"] < stock["stages"]["backbone.stage0"]["params"] + 4 * 27 * 120
    assert ours["params"] != stock["params"]
    photo = next(Path("data/coco/val2017").iterdir())
    assert PoseEstimator("mine.onnx").predict(photo, whole_image=True).keypoints.shape == (1, 17, 2)


@pytest.mark.slow
def test_coco_with_mpii(real_data, capsys):
    few = [
        f"{loader}.indices=6"
        for loader in (
            "train_dataloader.dataset.datasets.0",
            "train_dataloader.dataset.datasets.1",
            "val_dataloader.dataset",
            "test_dataloader.dataset",
        )
    ]
    config, options = "acw_hrnet18_coco_mpii_256x192", small_pose(real_data, "run", *few)
    report = printed_json(capsys, "check", config, *options)
    assert (report["splits"]["train"]["samples"], report["splits"]["train"]["keypoints"]) == (12, 17)
    assert report["mirrors"]["left_wrist"] == "right_wrist"
    assert run("train", config, "--epochs", 1, *options) == 0
    assert run("test", config, "run/epoch_1.pth", "--out", "scores.json", *options) == 0
    assert "gt_boxes/flip/coco/AP" in read_json("scores.json")


@pytest.mark.slow
def test_concatenated_datasets(figures, capsys):
    Path("twice.py").write_text(
        f"_base_ = 'mmgp::{POSE}.py'\n"
        + "".join(
            f"{split}_dataloader = dict(dataset=dict(_delete_=True, type='ConcatDataset', "
            f"datasets=[_base_.{split}_dataloader.dataset] * 2))\n"
            for split in ("train", "val", "test")
        )
    )
    options = small_pose(figures, "run")
    assert printed_json(capsys, "check", "twice.py", *options)["splits"]["train"]["samples"] == 24
    assert run("train", "twice.py", "--epochs", 1, *options) == 0
    assert run("test", "twice.py", "run/epoch_1.pth", "--out", "twice.json", *options) == 0
    assert run("test", POSE, "run/epoch_1.pth", "--out", "once.json", *options) == 0
    twice, once = read_json("twice.json"), read_json("once.json")
    assert twice["gt_boxes/flip/PCK"] == pytest.approx(once["gt_boxes/flip/PCK"])
    assert twice["gt_boxes/flip/coco/AP"] == pytest.approx(once["gt_boxes/flip/coco/AP"], abs=0.01)


def test_the_interval_of_a_share_is_the_binomial_one():
    is_right = np.arange(400) < 120
    found = interval("top1", 400, lambda weights: weights @ is_right / 400)
    half = 1.96 * (0.3 * 0.7 / 400) ** 0.5
    assert found == pytest.approx({"top1_low": 0.3 - half, "top1_high": 0.3 + half}, abs=0.008)


def test_each_keypoint_and_each_sample_is_scored(pose_checkpoint, figures, monkeypatch):
    # With every picture drawn once, the bootstrap's own scores must be the stock ones.
    for module in "ap_interval", "keypoint_scores":
        once = lambda name, count, score: {f"{name}_once": score(np.ones(count, int))}  # noqa: E731
        monkeypatch.setattr(f"mmgp.pose.{module}.interval", once)
    assert run("test", POSE, pose_checkpoint, "--split", "train", "--out", "a.json", *small_pose(figures, "run")) == 0
    scores = {name.removeprefix("gt_boxes/flip/"): value for name, value in read_json("a.json").items()}
    assert scores["coco/AP_once"] == pytest.approx(scores["coco/AP"]) != 0
    assert scores["PCK_once"] == pytest.approx(scores["PCK"])
    rows = list(csv.DictReader(Path("run/train_errors.csv").read_text("utf-8-sig").splitlines()))
    noses = [float(row["nose"]) < 0.1 for row in rows if row["nose"]]
    assert (len(rows), np.mean(noses)) == (12, pytest.approx(scores["PCK/nose"]))


def fake_run(name, ap, epoch=2, val="v", **changes):
    Path(name).mkdir()
    data = {
        split: {"source": f"{split}.json", "samples": 9, "digest": own} for split, own in (("train", "t"), ("val", val))
    }
    record = {"config": "net_1", "recipe": "r", "seed": 0, "epochs": 2, "teacher": None, "protocol": "true boxes"}
    Path(name, "run.json").write_text(json.dumps(record | data | {"params": 1000, "macs": 2_000_000} | changes))
    scores = {"val/coco/AP": ap, "val/coco/AP_low": ap - 0.1, "val/coco/AP_high": ap + 0.1}
    Path(name, "history.json").write_text(json.dumps([{"epoch": epoch} | scores]))
    return name


def test_only_seeds_are_pooled(capsys):
    folders = [
        fake_run("a", 0.2),
        fake_run("b", 0.4, seed=1),
        fake_run("other_val", 0.9, seed=2, val="w"),
        fake_run("detected", 0.5, seed=3, protocol="detector boxes"),
        fake_run("unfinished", 0.1, seed=4, epoch=1),
        fake_run("faster", 0.6, seed=5, recipe="s", config="=2+2"),
        fake_run("tuned", 0.7, seed=6, init="/runs/lite/epoch_9.pth"),
    ]
    assert run("compare", *folders, "a/", "--format", "csv") == 0
    pooled, *others = csv.DictReader(capsys.readouterr().out.splitlines())
    assert [float(pooled[name]) for name in ("seeds", "mean", "sd", "low", "M MACs")] == pytest.approx(
        [2, 0.3, 0.02**0.5, 0.2, 2]
    )
    assert [(row["run"], row["data"], row["epochs"], row["seeds"]) for row in others] == [
        ("net_1 (other_val)", "B", "2", "1"),
        ("net_1 (detected)", "A", "2", "1"),
        ("net_1 (unfinished)", "A", "1 of 2", "1"),
        ("'=2+2", "A", "2", "1"),
        ("net_1 (tuned)", "A", "2", "1"),
    ]
    assert [row["gain"] and round(float(row["gain"]), 6) for row in others] == ["", "", -0.2, 0.3, 0.4]
    assert (pooled["init"], others[-1]["init"]) == ("", "lite/epoch_9.pth")
    assert run("compare", "a", "b", "--format", "latex") == 0
    assert re.search(r"net\\_1 .* 0\.300 +& +0\.141", capsys.readouterr().out)
    assert sorted(path.name for path in Path().glob("*.png")) == ["comparison.png", "comparison2.png"]
    assert "has no run.json" in refusal(capsys, "compare", ".")


def run_with_draws(name, is_right):
    ends = interval("AP", len(is_right), lambda weights: weights @ is_right / len(is_right))
    fake_run(name, 0, recipe=name)
    scores = {f"val/coco/{key}": value for key, value in {"AP": is_right.mean(), **ends}.items()}
    Path(name, "history.json").write_text(json.dumps([{"epoch": 2} | scores]))
    draws = MessageHub.get_current_instance().get_info(DRAWS_KEY)
    Path(name, "val_draws.json").write_text(json.dumps({"scores": draws}))
    return name


def test_a_gains_interval_is_that_of_the_samples_on_which_two_runs_differ(capsys):
    samples = np.arange(1000)
    folders = run_with_draws("worse", samples < 500), run_with_draws("better", samples < 540)
    worse, better = printed_json(capsys, "compare", *folders)
    half = 1.96 * (0.04 * 0.96 / 1000) ** 0.5
    assert better["low"] < worse["high"]
    gain = [better[name] for name in ("gain", "gain low", "gain high")]
    assert gain == pytest.approx([0.04, 0.04 - half, 0.04 + half], abs=0.002)
    # Draws of another epoch give no interval, and not a wrong one.
    shutil.copy("worse/val_draws.json", "better")
    assert "gain low" not in printed_json(capsys, "compare", *folders)[1]


@pytest.mark.slow
def test_compare_names_the_weights_that_a_run_started_from(figures, pose_checkpoint, capsys):
    start, train = f"{pose_checkpoint.parent.name}/{pose_checkpoint.name}", ("train", POSE, "--epochs")
    assert run(*train, 1, *small_pose(figures, "loaded", f"load_from={pose_checkpoint}")) == 0
    assert run(*train, 2, "--resume", *small_pose(figures, "loaded")) == 0
    assert run(*train, 1, "--init", pose_checkpoint, *small_pose(figures, "taught", "init_teaches=True")) == 0
    rows = printed_json(capsys, "compare", pose_checkpoint.parent, "loaded", "taught")
    assert [(row["init"], row["teacher"]) for row in rows] == [(None, None), (start, None), (start, start)]
    assert all(row["gain low"] <= row["gain"] <= row["gain high"] for row in rows[1:])
