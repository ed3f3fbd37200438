import shutil
from pathlib import Path

import pytest
import torch
from support import GESTURE, NO_WORKERS, read_json, run

from mmgp import GestureRecognizer
from mmgp.gesture.scoring import GestureMetric


def test_scores_against_the_stock_metric_with_a_class_absent():
    from mmaction.evaluation import AccMetric

    torch.manual_seed(0)
    logits, labels = torch.randn(40, 4) - torch.tensor([0, 99, 0, 0]), torch.tensor([0, 2, 3, 3] * 10)
    samples = [
        {"video_id": str(i), "gt_label": labels[i : i + 1], "pred_score": logits[i].softmax(0)} for i in range(40)
    ]
    ours, stock = GestureMetric(), AccMetric()
    ours.dataset_meta, ours.files = {"classes": ["=a", "b", "$c^$$", "d"]}, Path("val")
    for metric in ours, stock:
        metric.process([], samples)
    scores, expected = ours.evaluate(40), stock.evaluate(40)
    assert [scores["acc/top1"], scores["acc/mean1"]] == pytest.approx([expected["acc/top1"], expected["acc/mean1"]])
    assert scores["acc/loss"] == pytest.approx(torch.nn.functional.cross_entropy(logits, labels).item())
    assert scores["acc/class/d"] == pytest.approx((logits.argmax(1)[labels == 3] == 3).float().mean())
    assert [sum(row) for row in read_json("val_confusion.json")["counts"]] == [10, 0, 10, 20]
    assert ";'=a\n" in Path("val_predictions.csv").read_text()


def test_an_unlabelled_list_gets_the_predictions_of_the_recognizer(clips, gesture_checkpoint):
    Path("data").mkdir()
    for number, video in enumerate(sorted(clips.glob("val/*/0.mp4"))):
        shutil.copy(video, f"data/{number}.mp4")
    Path("data/test.csv").write_text("\n".join(map(str, range(8))))
    assert (
        run(
            "test",
            GESTURE,
            gesture_checkpoint,
            "--data-root",
            "data",
            "--work-dir",
            "run",
            "--show-dir",
            "drawn",
            "--cfg-options",
            *NO_WORKERS,
        )
        == 0
    )
    recognizer = GestureRecognizer(gesture_checkpoint)
    expected = [f"{number};{recognizer.classify(f'data/{number}.mp4')[0][0]}" for number in range(8)]
    assert Path("run/test_predictions.csv").read_text().splitlines() == expected
    assert len(list(Path("drawn").iterdir())) == 8


@pytest.mark.parametrize("name", ["model.mmgp", "model.onnx"])
def test_an_export_scores_as_its_checkpoint(clips, gesture_checkpoint, name):
    assert run("export", gesture_checkpoint, "-o", name) == 0
    for number, model in enumerate([gesture_checkpoint, name]):
        assert (
            run("test", GESTURE, model, "--data-root", clips, "--out", f"{number}.json", "--cfg-options", *NO_WORKERS)
            == 0
        )
    assert read_json("1.json") == pytest.approx(read_json("0.json"), abs=1e-4)


def test_a_score_names_its_split_and_a_second_test_gives_the_same(clips, gesture_checkpoint):
    shutil.copytree(clips, ".", dirs_exist_ok=True)
    command = "test", GESTURE, gesture_checkpoint, "--data-root", ".", "--cfg-options", *NO_WORKERS
    for name, flags in ("a", []), ("b", []), ("c", ["--split", "train"]):
        assert run(*command, "--out", f"{name}.json", *flags) == 0
    assert read_json("a.json") == read_json("b.json")
    assert [read_json(f"{name}.json")["split"] for name in "ac"] == ["val", "train"]
    written = {path.name: len(path.read_text().splitlines()) for path in Path("work_dirs").rglob("*.csv")}
    assert written == {
        "val_predictions.csv": 8,
        "train_predictions.csv": 16,
        "val_errors.csv": 9,
        "train_errors.csv": 17,
    }
