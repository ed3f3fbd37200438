"""Never a lost run."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import GESTURE, POSE, read_json, refusal, run, small_gesture, small_pose

from mmgp.hooks.weights import weights_of
from mmgp.upstream.checkpoints import load_from_local


def same_weights(first, second):
    first, second = (weights_of(load_from_local(path)) for path in (first, second))
    return all(torch.equal(first[name], second[name]) for name in second)


@pytest.fixture
def train(clips):
    return lambda *options: ("train", GESTURE, "--epochs", 3, *small_gesture(clips, "run", *options))


def test_a_run_leaves_curves_and_tensorboard_events(pose_checkpoint):
    history = read_json(pose_checkpoint.with_name("history.json"))
    assert [row["epoch"] for row in history] == list(range(1, 11))
    assert history[-1]["train/loss"] < history[0]["train/loss"]
    assert pose_checkpoint.with_name("curves.png").read_bytes().startswith(b"\x89PNG")
    assert list(pose_checkpoint.parent.rglob("events.out.tfevents.*"))


@pytest.mark.parametrize("config", [f"{POSE}_udp", GESTURE])
def test_a_resumed_run_ends_with_the_same_weights(config, figures, clips):
    def options(folder, *more):
        small = small_gesture(clips, folder, *more) if config == GESTURE else small_pose(figures, folder, *more)
        return "train", config, "--epochs", 3, *small

    assert run(*options("whole", "train_cfg.val_interval=1"), "--seed", 5) == 0
    Path("broken").mkdir()
    shutil.copy("whole/epoch_1.pth", "broken")
    Path("broken/epoch_2.pth").write_bytes(Path("whole/epoch_2.pth").read_bytes()[:9999])
    assert run(*options("broken", "train_dataloader.num_workers=2"), "--resume") == 0
    assert same_weights("whole/epoch_3.pth", "broken/epoch_3.pth")
    assert not same_weights("whole/epoch_2.pth", "broken/epoch_3.pth")
    assert list(Path("whole").glob("best_*"))


def test_what_is_refused(train, gesture_checkpoint, capsys):
    assert "no checkpoint to resume" in refusal(capsys, *train(), "--resume")
    shutil.copytree(gesture_checkpoint.parent, "run", dirs_exist_ok=True)
    before = {path: path.read_bytes() for path in Path("run").glob("*.p[ty]*")}
    assert "earlier run's checkpoints" in refusal(capsys, *train())
    assert "earlier run's checkpoints" in refusal(capsys, *train(), "--resume", "run/epoch_2.pth")
    assert "was trained with architecture" in refusal(capsys, *train("model.cbam=False"), "--resume")
    assert "was trained with input_size" in refusal(capsys, *train("clip_shape=8,48,48"), "--resume")
    assert before == {path: path.read_bytes() for path in before}


def test_foreign_weights_must_match(train, gesture_checkpoint, clips, capsys):
    weights = weights_of(load_from_local(gesture_checkpoint))
    torch.save({"state_dict": {name: value for name, value in weights.items() if "classifier" not in name}}, "part.pth")
    assert "2 missing (cls_head.classifier.weight" in refusal(capsys, *train("load_from=part.pth"))
    torch.save({"other": torch.ones(1)}, "other.pth")
    assert "none of its tensors fits" in refusal(capsys, *train(), "--init", "other.pth")


def test_a_stored_config_is_never_run(train, gesture_checkpoint):
    checkpoint = load_from_local(gesture_checkpoint.with_name("epoch_2.pth"))
    checkpoint["meta"]["config"] = checkpoint["meta"]["cfg"] = "open('ran', 'w').close()"
    torch.save(checkpoint, "given.pth")
    assert run(*train(), "--resume", "given.pth") == 0
    assert (Path("run/epoch_3.pth").exists(), Path("ran").exists()) == (True, False)


def test_a_loss_that_is_not_finite_stops_the_run(train, capsys, monkeypatch):
    real, factors = torch.nn.functional.cross_entropy, iter([1] * 5)
    monkeypatch.setattr(torch.nn.functional, "cross_entropy", lambda *a, **k: real(*a, **k) * next(factors, torch.nan))
    assert "the loss became nan in epoch 2" in refusal(capsys, *train())
    assert [path.name for path in Path("run").glob("*.pth")] == ["epoch_1.pth"]


def test_a_full_disk_keeps_the_last_checkpoint(train, capsys, monkeypatch):
    real = Path.write_bytes

    def write(path, content):
        if "epoch_2" not in path.name:
            return real(path, content)
        real(path, content[:1000])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    command = train("default_hooks.checkpoint.max_keep_ckpts=1")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write)
        assert "No space left" in refusal(capsys, *command)
    assert [path.name for path in Path("run").glob("*epoch*")] == ["epoch_1.pth"]
    assert run(*command, "--resume") == 0
    assert [path.name for path in Path("run").glob("epoch*")] == ["epoch_3.pth"]


def test_a_kill_during_a_save(train):
    kill_in_save = (
        "import os, sys, mmgp.cli; sync = os.fsync\n"
        "os.fsync = lambda f: os.kill(os.getpid(), 9) if any('.epoch_2' in n for n in os.listdir('run')) else sync(f)\n"
        "mmgp.cli.main(sys.argv[1:])"
    )
    command = train("default_hooks.checkpoint.max_keep_ckpts=1")
    assert (
        subprocess.run([sys.executable, "-c", kill_in_save, *map(str, command)], capture_output=True).returncode
        == -signal.SIGKILL
    )
    assert run(*command, "--resume") == 0
    assert [row["epoch"] for row in read_json("run/history.json")] == [1, 2, 3]
    assert not list(Path("run").glob(".*.partial"))


@pytest.mark.parametrize("config", [POSE, GESTURE])
def test_mixed_precision_starts_from_the_same_loss(config, figures, clips):
    for folder, flags in ("plain", []), ("mixed", ["--amp"]):
        small = small_pose(figures, folder) if config == POSE else small_gesture(clips, folder)
        assert run("train", config, "--epochs", 1, "--seed", 0, "--no-validate", *flags, *small) == 0
    plain, mixed = (read_json(f"{folder}/history.json")[0]["train/loss"] for folder in ("plain", "mixed"))
    assert mixed != plain
    assert mixed == pytest.approx(plain, rel=0.1)


def test_denormals_are_flushed_only_while_training():
    from mmgp.hooks.tuning import denormals_as_zero

    with denormals_as_zero():
        inside = (torch.tensor(1e-30) * 1e-10).item()
    assert inside == 0 < (torch.tensor(1e-30) * 1e-10).item()
