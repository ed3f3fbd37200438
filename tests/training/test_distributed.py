"""Two processes on loopback."""

import multiprocessing
import os
import shlex
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from support import GESTURE, POSE, ROOT, read_json, run, small_gesture, small_pose
from torch.distributed import run as torchrun

from mmgp.upstream import distributed

pytestmark = pytest.mark.slow
SAVE_EACH_RANK = """
import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

@HOOKS.register_module()
class SaveEachRank(Hook):
    def after_train(self, runner):
        torch.save(runner.model.module.state_dict(), f"rank{runner.rank}.pt")
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def script(name, *arguments, cwd=None, **variables):
    path = f"{Path.cwd()}{os.pathsep}{os.environ['PYTHONPATH']}"
    defaults = {"PYTHON": sys.executable, "PORT": free_port(), "PYTHONPATH": path, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        ["bash", ROOT / "tools" / name, *map(str, arguments)],
        env=os.environ | defaults | variables,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def on_one_machine(name, *arguments):
    """Runs the script's torchrun command in a fork of this process, which has imported the slow libraries already.

    The test of two machines starts everything anew.
    """
    if torch.cuda.is_available():  # only a new process can hide the GPU from MMEngine
        print(script(name, *arguments))  # for `capfd`
        return
    _, module, *command = shlex.split(script(name, *map(shlex.quote, map(str, arguments)), PYTHON="echo"))
    assert module == torchrun.__name__

    def launch():
        torch.set_num_threads(1)
        torchrun.main(["--run-path", "--start-method", "fork", *command])

    process = multiprocessing.get_context("fork").Process(target=launch)
    process.start()
    process.join(600)
    assert process.exitcode == 0


@pytest.fixture(autouse=True)
def _own_modules(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)


def save_config_that_saves_each_rank(base):
    Path("config.py").write_text(
        f"_base_ = {str(ROOT / f'configs/{base}.py')!r}\n"
        "_base_.custom_imports.imports.append('ranks')\ncustom_hooks = [dict(type='SaveEachRank')]"
    )
    Path("ranks.py").write_text(SAVE_EACH_RANK)


def assert_same_weights(first, second):
    torch.testing.assert_close(torch.load(first), torch.load(second), rtol=0, atol=0)


def assert_two_processes_score_as_one(config, checkpoint, options):
    odd = "test_dataloader.dataset.indices=7"
    on_one_machine("dist_test.sh", "config.py", checkpoint, 2, "--out", "two.json", *options, odd)
    assert run("test", config, checkpoint, "--out", "one.json", *options, odd) == 0
    one, two = read_json("one.json"), read_json("two.json")
    # The batches differ, and so does the rounding of the loss.
    assert one.pop("acc/loss", 0) == pytest.approx(two.pop("acc/loss", 0), rel=1e-6)
    assert one == two


def test_ranks_agree_and_score_as_one_process(clips, capfd):
    save_config_that_saves_each_rank(GESTURE)
    options = small_gesture(clips, "run")
    on_one_machine("dist_train.sh", "config.py", 2, "--epochs", 2, *options)
    assert "Effective batch 8 (4 x 2 processes" in capfd.readouterr().out
    assert_same_weights("rank0.pt", "rank1.pt")
    assert_two_processes_score_as_one(GESTURE, "run/epoch_2.pth", options)


def test_two_machines_without_a_shared_disk_resume_agree_and_validate(figures, pose_checkpoint):
    save_config_that_saves_each_rank(POSE)
    Path("first/run").mkdir(parents=True)
    Path("second").mkdir()
    shutil.copy(pose_checkpoint, "first/run")
    flags = "--resume", "--epochs", 11, *small_pose(figures, "run")
    machine = partial(script, "dist_train.sh", "../config.py", 1, *flags, NNODES="2", PORT=free_port())
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(machine, cwd=name, NODE_RANK=str(rank)) for rank, name in enumerate(["first", "second"])]
    output = runs[0].result() + runs[1].result()
    assert all(text in output for text in ("Effective batch 8 (4 x 2 processes", "Epoch 11 of 11"))
    assert read_json("first/run/history.json")[-1]["val/gt_boxes/flip/PCK"] > 0
    assert not list(Path("second").rglob("*.pth"))
    assert_same_weights("first/rank0.pt", "second/rank1.pt")
    assert_two_processes_score_as_one(POSE, "first/run/epoch_11.pth", small_pose(figures, "first/run"))


def test_the_first_machine_uses_the_interface_to_the_last_one_and_not_that_of_its_own_name(monkeypatch):
    routes = {"first-node": "192.0.2.2", "192.0.2.2": "192.0.2.1"}
    interfaces = {"lo": "127.0.0.1", "of_first": "192.0.2.1", "of_second": "192.0.2.2"}
    entries = {name: [SimpleNamespace(address=address)] for name, address in interfaces.items()}
    monkeypatch.setattr(distributed, "_own_address_towards", routes.get)
    monkeypatch.setattr(distributed.psutil, "net_if_addrs", lambda: entries)
    monkeypatch.setenv("MASTER_ADDR", "first-node")
    store = torch.distributed.HashStore()
    for rank, expected in (1, "of_second"), (0, "of_first"):
        monkeypatch.setenv("GROUP_RANK", str(rank))
        assert distributed._interface_between_machines(store, rank, 2) == expected


def test_slurm_passes_its_arguments_on(tmp_path):
    Path("srun").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    Path("srun").chmod(0o755)
    called = script(
        "slurm_train.sh", "gpus", "job", "my config.py", "--seed", 1, GPUS="16", PATH=f"{tmp_path}:{os.environ['PATH']}"
    ).splitlines()
    assert called[:8] == ["--partition", "gpus", "--job-name", "job", "--ntasks", "16", "--ntasks-per-node", "8"]
    assert called[-6:] == [str(ROOT / "tools/train.py"), "my config.py", "--seed", "1", "--launcher", "slurm"]
