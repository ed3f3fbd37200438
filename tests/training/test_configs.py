import re
import runpy
import shutil
import zipfile
from pathlib import Path

import pytest
import torch
import yaml
from mmengine.registry import MODELS, DefaultScope
from support import GESTURE, POSE, ROOT, printed_json, python, read_json, refusal

from mmgp.training.complexity import count
from mmgp.training.configs import load_config, shipped_configs

# The paper's parameters, in millions.
PAPER = {
    POSE: 1.21,
    "acw_hrnet30_coco_256x192": 1.9,
    f"{POSE}_all_off": 1.1,
    f"{POSE}_acm_only": 1.09,
    f"{POSE}_g1244": 1.25,
}


@pytest.mark.parametrize("name", [name for name in shipped_configs() if "hrnet" in name and "custom" not in name])
def test_every_pose_config_is_consistent_and_exportable(name):
    cfg = load_config(name)
    from mmgp.pose.description import configured_metainfo, pose_card

    card = pose_card(cfg, configured_metainfo(cfg))
    assert f"_{card.input_size[1]}x{card.input_size[0]}" in name
    assert f"hrnet{card.architecture.depth}" in name
    assert card.architecture.acm == ("litehrnet" not in name and not name.endswith(("all_off", "csc_only", "ca_only")))


@pytest.mark.parametrize("name", PAPER)
def test_parameters_are_the_papers(name, capsys):
    report = printed_json(capsys, "flops", name)
    assert report["params"] == pytest.approx(PAPER[name] * 1e6, rel=0.03)
    assert sum(stage["macs"] for stage in report["stages"].values()) == report["macs"]
    assert name != POSE or report["macs"] == pytest.approx(238.5e6, rel=0.06)


def test_macs_of_the_stock_network_are_mmengines():
    from mmengine.analysis import FlopAnalyzer

    cfg = load_config("litehrnet18_coco_256x192")
    with DefaultScope.overwrite_default_scope("mmpose"):
        model = MODELS.build(cfg.model).eval()
    model.forward = model._forward
    assert (
        count(cfg)["macs"] == FlopAnalyzer(model, torch.zeros(1, 3, 256, 192)).unsupported_ops_warnings(False).total()
    )


@pytest.mark.usefixtures("shallow")
def test_flops_takes_the_flags_of_both_upstream_scripts(capsys):
    def counts(*arguments):
        report = printed_json(capsys, "flops", *arguments)
        return report["input"], report["params"], report["macs"]

    shape, params, macs = counts("acw_hrnet18_coco_128x96_quick")
    assert counts(POSE, "--input-shape", 128, 96, "--device", "cpu") == (shape, params, macs)
    assert counts(POSE, "--shape", 2, 3, 128, 96) == ([2, *shape], params, 2 * macs)
    assert counts(GESTURE, "--shape", 1, 3, 8, 32, 32) == counts(GESTURE, "--cfg-options", "clip_shape=8,32,32")
    report = printed_json(capsys, "flops", POSE, "--input-shape", 32, "-b", 3, "-s")
    assert (report["input"], "HeatmapHead(" in report["layers"]) == ([3, 3, 32, 32], True)
    assert "1, 2, 4 or 5 numbers" in refusal(capsys, "flops", POSE, "--input-shape", 3, 64, 64)


def test_the_fit_to_32_people_only_flips():
    steps = [step["type"] for step in load_config("acw_hrnet18_coco_128x96_fit32").train_dataloader.dataset.pipeline]
    assert steps == ["LoadCheckedImage", "GetBBoxCenterScale", "QuickFlip", "TopdownAffine", "QuickTarget", "QuickPack"]


@pytest.mark.parametrize("name", [POSE, f"ablations.{POSE}_all_off"])
def test_read_base_gives_what_base_does(name):
    Path("old.py").write_text(f"_base_ = 'mmgp::{name.rpartition('.')[2]}.py'\nmodel = dict(backbone=dict(depth=30))")
    Path("new.py").write_text(
        f"from mmengine.config import read_base\nwith read_base():\n    from mmgp.configs.{name} import *\n"
        "model.backbone.update(depth=30)"
    )
    old, new = (load_config(path).to_dict() | {"work_dir": ""} for path in ("old.py", "new.py"))
    assert new == old
    assert new["model"]["backbone"]["depth"] == 30


def test_data_root_moves_a_stock_configs_paths_too(tmp_path):
    from mmgp.benchmark.peers import peer_config

    cfg = load_config(peer_config("Lite-HRNet-18").filename, tmp_path)
    paths = cfg.train_dataloader.dataset.data_root, cfg.val_dataloader.dataset.bbox_file, cfg.test_evaluator.ann_file
    assert all(Path(path).is_relative_to(tmp_path) for path in paths)


def test_wrong_configs(capsys):
    assert POSE in refusal(capsys, "flops", "acw_hrnet18_coco_256x129")
    Path("a.py").write_text("model = dict(")
    assert "a.py: not a valid config" in refusal(capsys, "flops", "a.py")
    Path("a.py").write_text("_base_ = 'mmgp::nothing.py'")
    assert "mmgp::nothing.py is not one of mmgp's configs" in refusal(capsys, "flops", "a.py")


def test_the_model_index_names_real_configs():
    models = yaml.safe_load((ROOT / "model-index.yml").read_text())["Models"]
    assert len(models) > 8
    assert all(ROOT / model["Config"] == shipped_configs()[model["Name"]] for model in models)


@pytest.mark.slow
def test_the_wheel_has_every_module_and_config():
    for name in "mmgp", "configs", "requirements":
        shutil.copytree(ROOT / name, f"source/{name}", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "setup.py", "README.md":
        shutil.copy(ROOT / name, "source")
    python("-c", "from setuptools.build_meta import build_wheel; build_wheel('..')", cwd="source")
    packed = {
        name for name in zipfile.ZipFile(next(Path().glob("mmgp_openmmlab-*.whl"))).namelist() if name.endswith(".py")
    }
    sources = [
        path.relative_to(ROOT).as_posix() for name in ("mmgp", "configs") for path in (ROOT / name).rglob("*.py")
    ]
    assert packed == {name.replace("configs/", "mmgp/configs/") for name in sources}


def upstream_tool(package, name):
    return Path(__import__(package).__file__).parent / ".mim/tools" / name


def run_upstream_tools(package, *commands):
    """Runs the scripts one after the other in a new process, which knows mmgp only through their config."""
    lines = ["import runpy, sys"]
    for name, *arguments in commands:
        lines.append(f"sys.argv = {[str(word) for word in (upstream_tool(package, name), *arguments)]}")
        lines.append("runpy.run_path(sys.argv[0], run_name='__main__')")
    return python("-c", "\n".join(lines))


@pytest.mark.slow
@pytest.mark.usefixtures("shallow")
def test_mmposes_own_scripts(figures):
    Path("data").mkdir()
    Path("data/coco").symlink_to(figures)
    config = ROOT / "configs/acw_hrnet18_figures_96x64_demo.py"
    short = "--cfg-options", "train_cfg.max_epochs=1", "train_dataloader.batch_size=6"
    run_upstream_tools(
        "mmpose",
        ["train.py", config, "--work-dir", "run", *short],
        ["test.py", config, "run/epoch_1.pth", "--out", "scores.json"],
    )
    assert "gt_boxes/flip/coco/AP" in read_json("scores.json")


def test_mmposes_script_that_draws_a_dataset(figures, monkeypatch):
    Path("data").mkdir()
    Path("data/coco").symlink_to(figures)
    flags = "--output-dir", "drawn", "--not-show", "--max-item-per-dataset", "2"
    monkeypatch.setattr("sys.argv", ["", str(ROOT / f"configs/{POSE}.py"), *flags])
    runpy.run_path(str(upstream_tool("mmpose", "misc/browse_dataset.py")), run_name="__main__")
    assert len(list(Path("drawn").glob("*.jpg"))) == 2


@pytest.mark.slow
def test_mmaction2s_own_scripts(clips):
    Path("small.py").write_text(
        f"_base_ = {str(ROOT / 'configs/c3d_cbam_lstm_lite_jester27.py')!r}\n"
        "model = dict(num_classes=8)\ntrain_cfg = dict(max_epochs=1)\n"
        "train_dataloader = dict(batch_size=2, dataset=dict(indices=4))\n"
    )
    Path("data").mkdir()
    Path("data/jester").symlink_to(clips)
    output = run_upstream_tools(
        "mmaction",
        ["train.py", "small.py", "--work-dir", "run", "--seed", 1],
        ["test.py", "small.py", "run/epoch_1.pth"],
    )
    assert re.search(r"Epoch\(test\).*acc/top1", output)
