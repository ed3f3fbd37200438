"""`mmgp compare`: which runs are pooled, which score is the main one, and how names are printed."""

import csv
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from mmengine.logging import MessageHub
from support import POSE, printed_json, read_json, refusal, run, small_pose, tiny_pose

from mmgp.tasks.intervals import DRAWS_KEY, interval
from mmgp.training.code_digest import code_digest
from mmgp.training.configs import load_config
from mmgp.training.run_record import read_record

RELEASED_RUN = Path(__file__).parent / "run_of_version_1"  # as release 0.2.0 wrote it, on generated figures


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
@pytest.mark.slow
def test_compare_names_the_weights_that_a_run_started_from(figures, capsys):
    start, train = "first/epoch_1.pth", ("train", POSE, "--epochs")
    assert run(*train, 1, *tiny_pose(figures, "first")) == 0
    assert run(*train, 1, *tiny_pose(figures, "loaded", f"load_from={start}")) == 0
    assert run(*train, 2, "--resume", *tiny_pose(figures, "loaded")) == 0
    assert run(*train, 1, "--init", start, *tiny_pose(figures, "taught", "init_teaches=True")) == 0
    rows = printed_json(capsys, "compare", "first", "loaded", "taught")
    assert [(row["init"], row["teacher"]) for row in rows] == [(None, None), (start, None), (start, start)]
    assert all(row["gain low"] <= row["gain"] <= row["gain high"] for row in rows[1:])


def test_a_record_of_version_1_opens_whole(capsys):
    shutil.copytree(RELEASED_RUN, "a")
    shutil.copytree(RELEASED_RUN, "b")
    record, scores = read_json("a/run.json"), read_json("a/history.json")[-1]
    assert record["version"] == 1
    assert read_record(Path("a")).model_dump(exclude_unset=True) == record
    Path("b/run.json").write_text(json.dumps(record | {"seed": 1}))
    shutil.copytree("a", "again")
    pooled, again = printed_json(capsys, "compare", "a", "b", "again")
    ap = [scores[f"val/gt_boxes/flip/coco/AP{end}"] for end in ("", "_low", "_high")]
    assert [pooled[name] for name in ("seeds", "parameters", "mean", "low", "high")] == [2, 1201965, *ap]
    assert pooled["PCK"] == scores["val/gt_boxes/flip/PCK"] > 0
    assert (again["gain low"], again["gain high"]) == (0, 0)  # so its draws were read too


def with_scores(folder, scores):
    Path(folder, "history.json").write_text(json.dumps([{"epoch": 2} | scores]))
    return folder


@pytest.mark.parametrize("name", ["PCK", "AP", "top1", "mean1", "hand/AP"])
def test_the_score_of_one_class_or_keypoint_is_never_the_main_one(capsys, name):
    gesture = with_scores(fake_run("a", 0), {f"val/acc/class/{name}": 0.1, "val/acc/top1": 0.7, "val/acc/mean1": 0.6})
    pose = with_scores(fake_run("b", 0, val="w"), {f"val/flip/PCK/{name}": 0.2, "val/flip/PCK": 0.8})
    rows = printed_json(capsys, "compare", gesture, pose)
    assert [[row[column] for column in ("score", "mean", "PCK", "mean1")] for row in rows] == [
        ["top1", 0.7, None, 0.6],
        ["PCK", 0.8, 0.8, None],
    ]


def test_mpiis_score_has_a_column_of_its_own_also_under_mmposes_name(capsys):
    coco = with_scores(fake_run("coco", 0), {"val/coco/AP": 0.3, "val/PCK": 0.5})
    stock = with_scores(
        fake_run("stock", 0, val="m"), {"val/Head PCK": 90, "val/PCK": 80, "val/PCK_low": 78, "val/PCK_high": 82}
    )
    ours = with_scores(fake_run("ours", 0, val="m", recipe="s"), {"val/Head PCKh": 91, "val/PCKh": 83})
    rows = printed_json(capsys, "compare", stock, ours, coco)
    assert [[row[column] for column in ("score", "PCK", "PCKh", "low", "gain")] for row in rows] == [
        ["PCKh", None, 80, 78, None],
        ["PCKh", None, 83, None, 3],
        ["AP", 0.5, None, None, None],
    ]


def test_names_stay_text_in_markdown_and_latex(capsys):
    from markdown_it import MarkdownIt

    names = ["[a](b) _x_ ~~y~~ &amp;", "*two\nlines|--`<b>\\"]
    folders = [fake_run(str(place), 0.5, config=name, recipe=name, init="1e5") for place, name in enumerate(names)]
    assert run("compare", *folders, "--format", "markdown") == 0
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(capsys.readouterr().out)
    cells = [[(part.type, part.content) for part in token.children] for token in tokens if token.type == "inline"]
    assert sum(token.type == "tr_open" for token in tokens) == 3
    assert all([("text", name.replace("\n", " "))] in cells for name in [*names, "1e5"])
    assert run("compare", *folders, "--format", "latex") == 0
    rows = capsys.readouterr().out.partition("\\midrule\n")[2].splitlines()
    assert rows[0].startswith(r" {}[a](b) \_x\_")
    assert rows[1].startswith(r" {}*two lines\textbar{}-{}-")


BLOCK = """
from edited_settings import GAIN
from mmpose.registry import MODELS
from torch import nn

@MODELS.register_module(force=True)
class Scaling(nn.Module):
    def __init__(self, channels, norm_cfg):
        super().__init__()

    def forward(self, branches):
        return [GAIN * x for x in branches]
"""


@pytest.fixture
def own_block(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("edited_settings.py").write_text("GAIN = 1.0")
    Path("edited_block.py").write_text(BLOCK)
    Path("own.py").write_text(
        f"_base_ = 'mmgp::{POSE}.py'\ncustom_imports = dict(imports=['mmgp.pose', 'edited_block'])\n"
        "model = dict(backbone=dict(block=dict(type='Scaling')))"
    )
    yield
    del sys.modules["edited_block"], sys.modules["edited_settings"]


def test_the_codes_digest_follows_a_block_and_its_imports_but_not_its_comments(own_block):
    cfg = load_config("own.py")
    first = code_digest(cfg)
    Path("edited_block.py").write_text(f'"""A block."""\n{BLOCK}\n# A comment.')
    assert code_digest(cfg) == first
    Path("edited_settings.py").write_text("GAIN = 0.5")
    second = code_digest(cfg)
    Path("edited_block.py").write_text(BLOCK.replace("GAIN * x", "GAIN + x"))
    assert len({first, second, code_digest(cfg)}) == 3


@pytest.mark.slow
@pytest.mark.usefixtures("shallow", "no_charts")
def test_runs_of_an_edited_block_are_not_pooled(own_block, figures, capsys, monkeypatch):
    monkeypatch.setattr("mmgp.hooks.weights.weightless_graph", lambda *_: b"")  # which takes most of such a run's time

    def train(folder, seed, *flags):
        few = "train_dataloader.dataset.indices=4", "val_dataloader.dataset.indices=2"
        assert run("train", "own.py", "--epochs", 1, "--seed", seed, *flags, *small_pose(figures, folder, *few)) == 0

    train("a", 0)
    train("b", 1)
    Path("edited_block.py").write_text(BLOCK.replace("GAIN * x", "GAIN + x"))
    train("edited", 2)
    train("b", 1, "--resume")  # it is finished, so the edited code trains nothing
    assert [row["seeds"] for row in printed_json(capsys, "compare", "a", "b", "edited")] == [2, 1]
    train("b", 1, "--resume", "--epochs", 2)
    assert len({read_json(f"{folder}/run.json")["code"] for folder in ("a", "b", "edited")}) == 3
