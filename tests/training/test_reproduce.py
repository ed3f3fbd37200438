"""`mmgp reproduce`: its plan, its tables from scores that are known, and one real table."""

import json
import shlex
import sys
from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path

import pytest
from support import POSE, printed_json, read_json, refusal, run

from mmgp.files.writing import write_json, write_whole
from mmgp.reproduce import launching
from mmgp.reproduce.papers import TABLES
from mmgp.training.complexity import count
from mmgp.training.configs import load_config, shipped_configs


@pytest.fixture
def jobs(monkeypatch):
    """Takes the place of `train` and `test`. AP is 0.6 plus a hundredth of the seed, and 0.05 less with --boxes."""

    def pretend(arguments, processes):
        done.append(arguments)
        value = dict(pairwise(arguments))
        folder = Path(value["--work-dir"])
        if arguments[0] == "test":
            score = 0.6 + int(folder.parent.name[-1]) / 100 - (0.05 if "--boxes" in value else 0)
            write_json(value["--out"], {"x/coco/AP": score, "x/coco/AP .5": 0.9, "x/coco/AP (M)": -1, "x/PCK/AP": 0.1})
            return
        train, val = ({"source": "a", "samples": samples, "digest": "d"} for samples in (149_813, 6_352))
        record = {"config": arguments[1], "recipe": arguments[1], "seed": int(value["--seed"]), "teacher": None}
        record |= {
            "epochs": int(value["--epochs"]),
            "train": train,
            "val": val,
            "params": 1_234_000,
            "macs": 226 * 10**6,
        }
        write_json(folder / "run.json", record | {"protocol": "true boxes, flip, 256x192"})
        write_json(folder / "history.json", [{"epoch": record["epochs"], "val/AP": 0.5}])
        write_whole(folder / f"epoch_{record['epochs']}.pth", "")

    done = []
    monkeypatch.setattr(launching, "_run_command", pretend)
    Path("data/coco").mkdir(parents=True)
    write_json("boxes.json", [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 1}])
    return done


def test_each_row_has_a_config_and_a_figure_for_each_column():
    for table in TABLES.values():
        for row in table.rows:
            assert row.config + ("_testdev" if table.is_test_dev else "") in shipped_configs()
            assert len(row.paper) == len(table.columns)
    assert count(load_config("litehrnet30_mpii_256x256"))["params"] == pytest.approx(1.8e6, rel=0.03)


def test_a_table_has_our_mean_beside_the_papers_figure_for_both_kinds_of_boxes(jobs, capsys):
    command = "reproduce", "coco", "--seeds", 2, "--boxes", "boxes.json"
    rows = printed_json(capsys, *command)["rows"]
    assert [job[0] for job in jobs] == ["train", "test", "test"] * 16
    assert [row["boxes"] for row in rows] == ["true"] * 8 + ["detected"] * 8
    expected = {"model": "ACW-HRNet-18", "AP": 60.5, "AP sd": 0.5**0.5, "AP paper": 66.2, "AP50": 90, "APM": None}
    assert {key: rows[2][key] for key in expected} == pytest.approx(expected)
    assert (rows[10]["AP"], rows[10]["M parameters"], rows[10]["reproduction"]) == (pytest.approx(55.5), 1.234, True)
    assert run(*command) == 0
    printed = capsys.readouterr().out
    assert "60.5 ± 0.7 (66.2)" in printed and "no reproduction" not in printed
    assert len(jobs) == 48
    assert "60.5 ± 0.7 (66.2)" in Path("work_dirs/reproduce/coco.md").read_text("utf-8")


def test_tables_share_their_runs_and_do_only_what_is_missing(jobs, capsys):
    assert run("reproduce", "ablation-groups") == 0
    jobs.clear()
    write_whole(f"work_dirs/reproduce/{POSE}_ca_only_seed0/epoch_7.pth", "")
    assert run("reproduce", "ablation-modules", "--plan") == 0
    assert "resume after epoch 7" in capsys.readouterr().err and not jobs
    assert run("reproduce", "ablation-modules", "--cfg-options", "train_dataloader.num_workers=3") == 0
    resumes = {job[1]: "--resume" in job for job in jobs if job[0] == "train"}
    assert POSE not in resumes and [name for name in resumes if resumes[name]] == [f"{POSE}_ca_only"]
    for score in 0.5, 0.6:  # another file of boxes under the same name
        jobs.clear()
        write_json("boxes.json", [read_json("boxes.json")[0] | {"score": score}])
        assert run("reproduce", "ablation-groups", "--boxes", "boxes.json") == 0
        assert [job[0] for job in jobs] == ["test"] * 4


def test_a_trial_is_kept_apart_and_other_settings_are_refused(jobs, capsys):
    report = printed_json(capsys, "reproduce", "ablation-groups", "--epochs", 2)
    assert report["notes"][0] == "This is no reproduction: the number of epochs is 2, not 210."
    assert run("reproduce", "ablation-groups") == 0 and len(jobs) == 16
    assert "with --amp False, not True" in refusal(capsys, "reproduce", "coco", "--amp")
    assert "If the same data has only moved" in refusal(capsys, "reproduce", "coco", "--data-root", "data")


def test_what_a_test_would_lack_is_refused_before_any_training(jobs, capsys):
    assert "give --boxes" in refusal(capsys, "reproduce", "test-dev")
    assert "--parts test" in refusal(capsys, "reproduce", "test-dev", "--boxes", "boxes.json")
    assert "none.json" in refusal(capsys, "reproduce", "coco", "--boxes", "none.json")
    assert "MPII's folder" in refusal(capsys, "reproduce", "mpii")
    assert not jobs


def test_the_jobs_for_slurm_together_give_the_table(jobs, capsys):
    command = "reproduce", "ablation-groups", "--amp", "--gpus", 2, "--cfg-options", "a=[b c]"
    assert run(*command, "--slurm") == 0
    lines = [shlex.split(line) for line in capsys.readouterr().out.splitlines()]
    assert len(lines) == 4 and not jobs
    for line in lines:
        assert line[0] == "sbatch" and "--gres=gpu:2" in line
        assert run(*shlex.split(line[-1])[3:]) == 0
    assert len(printed_json(capsys, *command)["rows"]) == 4 and len(jobs) == 8


@pytest.mark.slow
def test_the_gesture_table_from_real_runs(clips, monkeypatch, capsys):
    table = TABLES["gestures"]
    monkeypatch.setitem(TABLES, "gestures", table._replace(rows=table.rows[-1:]))
    in_own_process = launching._run_command

    def run_command(arguments, processes):
        """Only the training gets its own process, since each takes seconds to start."""
        if arguments[0] == "train":
            return in_own_process(arguments, processes)
        with redirect_stdout(sys.stderr):
            assert run(*arguments) == 0

    monkeypatch.setattr(launching, "_run_command", run_command)
    small = "clip_shape=8,16,16", *(f"{split}_dataloader.num_workers=0" for split in ("train", "val", "test"))
    flags = "--data-root", clips, "--work-dir", "runs", "--epochs", 1, "--samples", 8, "--cfg-options", *small
    (row,) = printed_json(capsys, "reproduce", "gestures", *flags)["rows"]
    (last,) = json.loads(next(Path("runs").glob("*/history.json")).read_text())
    assert (row["train loss"], row["test loss"]) == pytest.approx((last["train/loss"], last["val/acc/loss"]))
    assert (row["test accuracy"], row["reproduction"]) == (pytest.approx(100 * last["val/acc/top1"]), False)
    assert {path.stem.rpartition("_")[2] for path in Path("runs").glob("*.png")} == {"val", "curves", "confusion"}
    folder = next(Path("runs").glob("*_seed0"))
    assert printed_json(capsys, "compare", folder, "--scores", "loss")[0]["loss"] == last["val/acc/loss"]
    assert "no run has the score 'AR'" in refusal(capsys, "compare", folder, "--scores", "AR")
