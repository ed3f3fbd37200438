"""Never a lost run."""

import errno
import multiprocessing
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
from bare_data import save_classes, save_coco, save_videos
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from support import (
    CUSTOM_POSE,
    GESTURE,
    NO_WORKERS,
    POSE,
    gesture_card,
    pose_card,
    random_model,
    read_json,
    read_lines,
    refusal,
    run,
    small_gesture,
    small_pose,
    tiny_pose,
)

from mmgp.errors import UserError
from mmgp.predict.pose.estimator import PoseEstimator
from mmgp.runtime.runtimes import onnx_graph
from mmgp.tasks.weights import weights_of
from mmgp.upstream.checkpoints import load_from_local, read_meta

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_charts")]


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


@pytest.mark.parametrize(("seconds", "drawn_epochs"), [(0, [1, 2, 2]), (3600, [2])])
def test_curves_are_drawn_during_a_run_only_if_it_is_long(figures, monkeypatch, seconds, drawn_epochs):
    drawn = []
    monkeypatch.setattr("mmgp.hooks.curves._SECONDS_BETWEEN_DRAWINGS", seconds)
    monkeypatch.setattr("mmgp.hooks.curves.draw_curves", lambda rows, _: drawn.append(rows[-1]["epoch"]))
    assert run("train", POSE, "--epochs", 2, *tiny_pose(figures, "run", "train_cfg.val_interval=1")) == 0
    assert drawn == drawn_epochs


@pytest.mark.usefixtures("shallow")
@pytest.mark.parametrize("config", [f"{POSE}_udp", GESTURE])
def test_a_resumed_run_ends_with_the_same_weights(config, figures, clips, capsys):
    def options(folder, *more):
        small = small_gesture(clips, folder, *more) if config == GESTURE else small_pose(figures, folder, *more)
        return "train", config, "--epochs", 3, *small

    assert run(*options("whole", "train_cfg.val_interval=1"), "--seed", 5) == 0
    Path("broken").mkdir()
    shutil.copy("whole/epoch_1.pth", "broken")
    Path("broken/epoch_2.pth").write_bytes(Path("whole/epoch_2.pth").read_bytes()[:9999])
    children = set(multiprocessing.active_children())
    assert run(*options("broken", "train_dataloader.num_workers=2"), "--resume") == 0
    assert set(multiprocessing.active_children()) <= children  # the loader's workers have ended
    assert same_weights("whole/epoch_3.pth", "broken/epoch_3.pth")
    assert not same_weights("whole/epoch_2.pth", "broken/epoch_3.pth")
    assert list(Path("whole").glob("best_*"))
    capsys.readouterr()
    assert run(*options("whole"), "--resume") == 0  # from a checkpoint that was saved after a validation
    assert "Warning" not in capsys.readouterr().out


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


@pytest.mark.usefixtures("shallow")
@pytest.mark.parametrize("config", [POSE, GESTURE])
def test_init_with_a_graph_suggests_a_teacher_only_where_one_is_taken(config, figures, clips, capsys):
    model = random_model(pose_card() if config == POSE else gesture_card())
    Path("a.onnx").write_bytes(onnx_graph(model))
    small = small_pose(figures, "run") if config == POSE else small_gesture(clips, "run")
    message = refusal(capsys, "train", config, "--init", "a.onnx", *small)
    assert ("the checkpoint (.pth)" in message, "--teacher" in message) == (True, config == POSE)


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
    def die_in_the_second_save(_):
        if any(Path("run").glob(".epoch_2*")):
            os.kill(os.getpid(), signal.SIGKILL)

    def train_until_the_second_save():
        os.fsync = die_in_the_second_save
        run(*command)

    command = train("default_hooks.checkpoint.max_keep_ckpts=1")
    process = multiprocessing.get_context("fork").Process(target=train_until_the_second_save, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == -signal.SIGKILL
    assert run(*command, "--resume") == 0
    assert [row["epoch"] for row in read_json("run/history.json")] == [1, 2, 3]
    assert not list(Path("run").glob(".*.partial"))


@pytest.mark.usefixtures("shallow")
@pytest.mark.parametrize("config", [POSE, GESTURE])
def test_mixed_precision_starts_from_the_same_loss(config, figures, clips):
    for folder, flags in ("plain", []), ("mixed", ["--amp"]):
        one_step = "train_dataloader.dataset.indices=4"
        small = small_pose(figures, folder, one_step) if config == POSE else small_gesture(clips, folder)
        assert run("train", config, "--epochs", 1, "--seed", 0, "--no-validate", *flags, *small) == 0
    plain, mixed = (read_json(f"{folder}/history.json")[0]["train/loss"] for folder in ("plain", "mixed"))
    assert mixed != plain
    assert mixed == pytest.approx(plain, rel=0.1)


def test_denormals_are_flushed_only_while_training(train, monkeypatch):
    def denormal():
        return (torch.tensor(1e-30) * 1e-10).item()

    real, in_steps = torch.nn.functional.cross_entropy, set()
    monkeypatch.setattr(torch.nn.functional, "cross_entropy", lambda *a, **k: in_steps.add(denormal()) or real(*a, **k))
    assert run(*train()) == 0
    assert (in_steps, denormal() > 0) == ({0}, True)


def logged_rates(folder):
    lines = [line for path in Path(folder).rglob("scalars.json") for line in read_lines(path) if "lr" in line]
    return {line["epoch"]: line["lr"] for line in lines}


@pytest.mark.parametrize(
    "change", ["optim_wrapper.optimizer.lr=0.0005", "train_dataloader.batch_size=8", "resume=False"]
)
def test_a_changed_run_goes_on_as_one_that_had_been_so_from_the_start(clips, change):
    quick = "clip_shape=8,16,16", "optim_wrapper.optimizer.type=AdamW"
    assert run("train", GESTURE, "--epochs", 2, *small_gesture(clips, "run", *quick)) == 0
    assert run("train", GESTURE, "--epochs", 5, "--resume", *small_gesture(clips, "run", *quick, change)) == 0
    assert run("train", GESTURE, "--epochs", 5, *small_gesture(clips, "fresh", *quick, change)) == 0
    resumed, fresh = logged_rates("run"), logged_rates("fresh")
    assert [resumed[epoch] for epoch in (3, 4, 5)] == pytest.approx([fresh[epoch] for epoch in (3, 4, 5)])


def test_a_run_keeps_its_length_and_makes_up_for_a_killed_validation(train, clips, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(
            "mmgp.gesture.scoring.GestureMetric.compute_metrics", lambda *_: signal.default_int_handler(2, None)
        )
        assert run(*train()) == 130
    assert run("train", GESTURE, "--resume", *small_gesture(clips, "run")) == 0
    history = read_json("run/history.json")
    assert (len(history), {"train/loss", "val/acc/top1"} <= history[-1].keys()) == (3, True)
    assert capsys.readouterr().out.splitlines()[-1].endswith("best_acc_top1_epoch_3.pth")


def test_the_split_stays_when_clips_are_added_and_also_in_an_export():
    def scored():
        return {line.partition(";")[0] for line in Path("run/val_predictions.csv").read_text().splitlines()}

    save_classes("data", each=5)
    assert run("train", GESTURE, "--epochs", 1, *small_gesture("data", "run")) == 0
    val = scored()
    save_videos(*(f"data/{name}/new_{number}.mp4" for name in ("wave", "clap") for number in range(15)))
    assert run("train", GESTURE, "--epochs", 2, "--resume", *small_gesture("data", "run")) == 0
    assert (len(val), scored()) == (2, val)
    assert run("export", "run/epoch_2.pth", "-o", "a.onnx") == 0
    Path("run/val_predictions.csv").unlink()
    assert run("test", GESTURE, "a.onnx", *small_gesture("data", "run")) == 0
    assert scored() == val


def test_a_small_dataset_gets_enough_steps_and_a_short_report(capsys):
    save_classes("data", each=2)
    quick = "clip_shape=8,16,16", "optim_wrapper.optimizer.type=AdamW", "train_dataloader.batch_size=2", *NO_WORKERS
    assert run("train", GESTURE, "--epochs", 2, "--data-root", "data", "--cfg-options", *quick) == 0
    output = capsys.readouterr().out
    assert all(part in output for part in ("Layout: class-folders", "2 of 4 files are held out", "112 steps in all"))
    assert len(output.splitlines()) < 20


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    names=st.lists(st.text(max_size=6), min_size=1, max_size=4),
    links=st.lists(st.lists(st.integers(0, 5), min_size=2, max_size=2), max_size=2),
    pictures=st.integers(2, 4),
)
@example(names=["a"], links=[], pictures=2)
def test_every_checkpoint_opens(tmp_path_factory, names, links, pictures):
    folder = tmp_path_factory.mktemp("odd")
    save_coco(
        folder / "data/a.json", pictures, names, change=lambda content: content["categories"][0].update(skeleton=links)
    )
    assert run("train", CUSTOM_POSE, "--epochs", 1, *tiny_pose(folder / "data", folder / "run")) == 0
    assert len(PoseEstimator(folder / "run/epoch_1.pth").card.keypoints) == len(names)


def test_a_checkpoint_that_would_not_open_stops_the_run_at_once(train, capsys, monkeypatch):
    monkeypatch.setattr("mmgp.hooks.checkpointing._as_plain_data", lambda meta: meta | {"odd": range(3)})
    assert "has just saved does not open" in refusal(capsys, *train())
    assert not Path("run/epoch_2.pth").exists()


def test_a_checkpoints_meta_is_read_once_and_again_when_the_file_changes(monkeypatch):
    def save(note):
        torch.save({"state_dict": {"weight": torch.ones(1)}, "meta": {"notes": [note]}}, "a.pth")

    save("first")
    read_meta("a.pth")["notes"].clear()
    with monkeypatch.context() as unreadable:
        unreadable.setattr(torch, "load", None)
        assert read_meta("a.pth") == {"notes": ["first"]}
    save("second " * 100)
    assert read_meta("a.pth") == {"notes": ["second " * 100]}
    Path("a.pth").unlink()
    with pytest.raises(UserError, match="no such checkpoint"):
        read_meta("a.pth")
