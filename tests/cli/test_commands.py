import argparse
import multiprocessing
import os
import re
import shlex
import subprocess
import sys
import zipfile
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from bare_data import save_photos, save_videos
from support import gesture_card, printed_json, python, random_model, read_json, refusal, run

from mmgp.benchmark.peers import peer_config
from mmgp.cli import COMMANDS
from mmgp.cli.options import cfg_options_of
from mmgp.models.model_file import write_model_file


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


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have another OpenMP")
@pytest.mark.parametrize(
    ("chosen", "spins"), [({}, 1000), ({"GOMP_SPINCOUNT": "7"}, 7), ({"OMP_WAIT_POLICY": "passive"}, 0)]
)
def test_openmp_spins_briefly_unless_the_user_chose(chosen, spins):
    others = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    # Loading PyTorch's OpenMP library alone saves the seconds that `import torch` takes.
    library = next(path.locate() for path in metadata.files("torch") if path.name.startswith("libgomp"))
    code = f"import ctypes, mmgp.cli; mmgp.cli.main(['models']); ctypes.CDLL({str(library)!r})"
    environment = {**others, **chosen, "OMP_DISPLAY_ENV": "verbose"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", done.stderr)) == {str(spins)}


@pytest.mark.slow
@pytest.mark.usefixtures("shallow", "few_checkpoints")
def test_the_pose_demo_in_small(capsys):
    """The gesture demo runs in tests/predict/test_gestures.py, which goes on to use its model."""
    from mmgp.samples.demo import pose_demo

    outcome = pose_demo(Path("pose"), images=100)  # with fewer, the AP depends on the seed and the CPU
    output = capsys.readouterr().out
    assert float(re.search(r"AP (\d\.\d+) on unseen", output)[1]) > 0.4  # an untrained model gets 0.000
    assert f"{read_json('pose/run.json')['params']:,} parameters" in output
    assert all(Path(name).is_file() for name in (outcome.picture, *re.findall(r"\S+\.png", output)))
    assert run(*shlex.split(outcome.next_command)[1:]) == 0


@pytest.mark.slow
@pytest.mark.usefixtures("shallow")
def test_benchmark_pose(capsys, monkeypatch):
    def shallow_peer(name):
        cfg = peer_config(name)
        if name == "Lite-HRNet-18":
            cfg.model.backbone.extra.stages_spec.update(num_modules=(1, 1, 1), num_blocks=(1, 1, 1))
        return cfg

    monkeypatch.setattr("mmgp.benchmark.contenders.peer_config", shallow_peer)
    rows = printed_json(
        capsys, "benchmark", "pose", "--threads", 1, "--batch", 1, "--rounds", 1, "--runtimes", "engine", "onnxruntime"
    )
    assert [(row["model"], row["runtime"]) for row in rows if row["precision"] == "float32"] == [
        ("ACW-HRNet-18", "engine"),
        ("ACW-HRNet-18", "onnxruntime"),
        ("ACW-HRNet-30", "engine"),
        ("Lite-HRNet-18, our export", "engine"),
        ("Lite-HRNet-18, our export", "onnxruntime"),
        ("Lite-HRNet-30, our export", "engine"),
        ("Lite-HRNet-18", "onnxruntime"),
        ("RTMPose-t", "onnxruntime"),
    ]
    assert [(row["model"], row["precision"]) for row in rows[-2:]] == [("RTMPose-t", "float32"), ("RTMPose-t", "int8")]
    for ratio, time in ("ratio", "median_ms"), ("whole_ratio", "whole_ms"):
        fastest = min(row[time] for row in rows[-2:])
        assert [row[ratio] for row in rows] == pytest.approx([row[time] / fastest for row in rows], rel=0.01)


@pytest.mark.slow
@pytest.mark.usefixtures("shallow")
def test_benchmark_train(capsys, monkeypatch):
    server = multiprocessing.get_context("forkserver")  # its processes share one import of the libraries
    server.set_forkserver_preload(["mmgp.benchmark.training", "mmgp.pose"])
    monkeypatch.setattr("mmgp.benchmark.training.multiprocessing", SimpleNamespace(get_context=lambda _: server))
    ours, stock, loader = printed_json(
        capsys, "benchmark", "train", "--task", "pose", "--threads", 1, "--batch", 2, "--rounds", 1
    )
    assert (stock["model"], stock["rate_ratio"], loader["runtime"]) == ("Lite-HRNet-18", 1, "loader")
    assert ours["samples_per_s"] == pytest.approx(2000 / ours["median_ms"], abs=0.06)
    assert min(ours["peak_memory_mb"], stock["peak_memory_mb"]) > 50


def test_class_names_keep_their_spaces():
    given = ["classes=[Thumb Up, 'No, gesture',007]", "model.num_classes=3", "flip_pairs=[[a b,no]]"]
    assert cfg_options_of(argparse.Namespace(cfg_options=given)) == {
        "classes": ["Thumb Up", "No, gesture", "007"],
        "model.num_classes": 3,
        "flip_pairs": [["a b", "no"]],
    }


def test_without_the_plugin_one_line_says_what_to_run(monkeypatch, capsys):
    monkeypatch.setattr("mmgp.runtime.plugin.find_spec", lambda name: None)
    save_photos("a.jpg")
    with zipfile.ZipFile("a.pth", "w") as checkpoint:
        checkpoint.writestr("archive/data.pkl", "")
    for command in ["train", "config.py"], ["pose", "a.jpg", "--model", "a.pth"]:
        message = refusal(capsys, *command)
        assert (message.count("\n"), "make install" in message) == (1, True)


@pytest.mark.slow
def test_no_runtime_leaves_telemetry_in_the_home_folder(tmp_path):
    write_model_file("a.mmgp", random_model(gesture_card(trunk="lite")))
    save_videos("a.mp4")
    (home := tmp_path / "home").mkdir()
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    for runtime in ["onnxruntime"] + ["openvino"] * bool(find_spec("openvino")):
        python(
            "-m", "mmgp", "gesture", "a.mp4", "--model", "a.mmgp", "--runtime", runtime, env=kept | {"HOME": str(home)}
        )
    assert list(home.rglob("*")) == []
