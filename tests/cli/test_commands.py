import argparse
from pathlib import Path

import pytest
from PIL import Image
from support import printed_json, python

from mmgp.cli import COMMANDS
from mmgp.cli.options import add_cfg_options


def test_help_imports_no_torch():
    code = (
        "import contextlib, sys, mmgp.cli\n"
        "for command in ['--help', *mmgp.cli.COMMANDS]:\n"
        "    with contextlib.suppress(SystemExit): mmgp.cli.main([command, '--help'])\n"
        "print('torch' in sys.modules)"
    )
    output = python("-c", code)
    assert output.count("usage: mmgp") == len(COMMANDS) + 1
    assert output.endswith("False\n")


def test_the_demo_in_small(capsys):
    from mmgp.samples.demo import gesture_demo, pose_demo

    pose_demo(Path("pose"), epochs=1, images=12)
    gesture_demo(Path("gesture"), epochs=1, clips=2)
    output = capsys.readouterr().out
    assert all(part in output for part in ("AP 0.", "1,201,965 parameters", "Top-1 accuracy 0."))
    assert Image.open("pose/predictions.png").size == (960, 400)


def test_benchmark_pose(capsys):
    rows = printed_json(
        capsys, "benchmark", "pose", "--threads", 1, "--batch", 1, "--rounds", 1, "--runtimes", "engine", "onnxruntime"
    )
    assert [(row["model"], row["runtime"]) for row in rows] == [
        ("ACW-HRNet-18", "engine"),
        ("ACW-HRNet-18", "onnxruntime"),
        ("Lite-HRNet-18", "onnxruntime"),
        ("RTMPose-t", "onnxruntime"),
    ]
    assert [row["ratio"] for row in rows] == pytest.approx(
        [row["median_ms"] / rows[-1]["median_ms"] for row in rows], rel=0.01
    )


def test_benchmark_train(capsys):
    ours, stock, loader = printed_json(
        capsys, "benchmark", "train", "--task", "pose", "--threads", 1, "--batch", 2, "--rounds", 1
    )
    assert (stock["model"], stock["rate_ratio"], loader["runtime"]) == ("Lite-HRNet-18", 1, "loader")
    assert ours["samples_per_s"] == pytest.approx(2000 / ours["median_ms"], abs=0.06)
    assert min(ours["peak_memory_mb"], stock["peak_memory_mb"]) > 50


def test_class_names_keep_their_spaces():
    parser = argparse.ArgumentParser()
    add_cfg_options(parser)
    parsed = parser.parse_args(["--cfg-options", "classes=[Thumb Up, 'No gesture',007]", "model.num_classes=3"])
    assert parsed.cfg_options == {"classes": ["Thumb Up", "No gesture", "007"], "model.num_classes": 3}
