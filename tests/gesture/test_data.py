import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from bare_data import save_photos
from support import GESTURE, NO_WORKERS, printed_json, read_json, refusal, run, small_gesture

from mmgp.errors import UserError
from mmgp.gesture.data.dataset import GestureDataset
from mmgp.gesture.frame.transforms import MirrorClip
from mmgp.layouts import read_layout
from mmgp.layouts.jester import CLASSES
from mmgp.layouts.mirroring import mirror_labels
from mmgp.training.configs import load_config

CLEAN = "1;Swiping Left\n2;Thumb Up\n"


def labelled(dataset):
    return {s["video_id"]: dataset.classes[s["label"]] for s in map(dataset.get_data_info, range(len(dataset)))}


def frame_folders(root, *ids):
    save_photos(*(Path(root, name, "00001.jpg") for name in ids))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(";", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        b'"1","swiping  left" ,\n\n2.0, Thumb Up,\n,,\n',
        b"sep=;\nlabel;id\nSwiping Left;1\nThumb Up;2",
        b'video_id,label,frames,label_id,shape\n1,Swiping Left,37,16,"(100, 176)"\n2,Thumb Up,37,20,"(100, 176)"\n',
        b"1;Swiping Left;0\n2;Thumb Up;20\n",
        b"My clips\nfilename,class\n./1/,Swiping Left\n2,Thumb Up\n",
        b"1\t37\t0\n2\t37\t20\n",
        b"1 37 0\n2 37 20\n",
    ],
)
def test_lists_as_they_are_saved(content):
    Path("jester_train.csv").write_bytes(content)
    frame_folders("frames", "1", "2")
    split = read_layout(Path()).splits["train"]
    assert ([clip[:2] for clip in split.clips], split.problems) == ([("1", "Swiping Left"), ("2", "Thumb Up")], [])


@pytest.mark.parametrize(
    ("train", "val", "folders"),
    [
        ("jester-v1-train.csv", "jester-v1-validation.csv", ["20bn-jester-v1"] * 2),
        ("labels/train.csv", "labels/validation.csv", ["."] * 2),
        ("Train.csv", "Validation.csv", ["Train", "Validation"]),
        ("jester_train_list_rawframes.txt", "jester_val_list_rawframes.txt", ["rawframes"] * 2),
    ],
)
def test_each_release_is_found(train, val, folders):
    frame_folders(folders[0], "1", "2")
    frame_folders(folders[1], "3")
    Path("labels").mkdir()
    Path(train).write_text("1 1 0\n2 1 20\n" if ".txt" in train else CLEAN)
    Path(val).write_text("3 1 20\n" if ".txt" in val else "3;Thumb Up")
    assert labelled(GestureDataset(".", "train")) == {"1": "Swiping Left", "2": "Thumb Up"}
    assert labelled(GestureDataset(".", "val")) == {"3": "Thumb Up"}


@pytest.mark.slow
def test_real_lists(real_data):
    lists = {path.name: read_layout(path).splits for path in (real_data / "jester/lists").iterdir()}
    assert {name: {key: len(split.clips) for key, split in splits.items()} for name, splits in lists.items()} == {
        "original": {"train": 118562, "val": 14787, "test": 14743},
        "kaggle": {"val": 7047},
        "qualcomm": {"test": 14743},
        "mmaction2": {"train": 118562, "val": 14787},
    }
    assert not any(split.problems for splits in lists.values() for split in splits.values())
    rows = {(name, key): [clip[:2] for clip in split.clips] for name in lists for key, split in lists[name].items()}
    assert set(rows["kaggle", "val"]) < set(rows["original", "val"])
    assert rows["mmaction2", "train"] == rows["original", "train"]
    assert (real_data / "jester/lists/original/jester-v1-labels.csv").read_text().splitlines() == list(CLASSES)


@pytest.mark.slow
def test_the_papers_subset_is_drawn_and_trains_at_full_size(real_data):
    shutil.copytree(real_data / "jester/lists/original", "data", copy_function=shutil.copyfile)
    for path in Path("data").glob("*.csv"):  # test_real_lists reads the whole lists, which takes seconds each time
        rows = path.read_text().splitlines(keepends=True)
        path.write_text("".join(rows[: 50_000 if "train" in path.name else 1000]))
    classes = load_config("c3d_cbam_lstm_jester12").classes
    train, val, other = (
        labelled(GestureDataset("data", split, classes=classes, per_class=500, seed=seed, strict=False))
        for split, seed in (("train", 0), ("val", 0), ("val", 1))
    )
    assert (Counter(train.values()), Counter(val.values())) == (
        dict.fromkeys(classes, 400),
        dict.fromkeys(classes, 100),
    )
    assert not train.keys() & val.keys()
    assert len(other.keys() & val.keys()) < 100
    Path("data").chmod(0o755)
    Path("data/20bn-jester-v1").mkdir()
    for number, clip in enumerate(train | val):
        Path("data/20bn-jester-v1", clip).symlink_to(real_data / "jester/20bn-jester-v1" / ("24", "177")[number % 2])
    few = [f"{split}_dataloader.dataset.indices=2" for split in ("train", "val")]
    assert (
        run(
            "train",
            "c3d_cbam_lstm_jester12",
            "--data-root",
            "data",
            "--epochs",
            1,
            "--work-dir",
            "run",
            "--cfg-options",
            "train_dataloader.batch_size=2",
            *few,
            *NO_WORKERS,
        )
        == 0
    )
    assert np.sum(read_json("run/val_confusion.json")["counts"]) == 2


def test_mirror_labels():
    swapped = {CLASSES[a]: CLASSES[b] for a, b in enumerate(mirror_labels(CLASSES)) if a != b}
    assert len(swapped) == 6
    assert swapped["Turning Hand Clockwise"] == "Turning Hand Counterclockwise"
    assert swapped["Sliding Two Fingers Right"] == "Sliding Two Fingers Left"
    assert mirror_labels(["L", "R", "go left", "go right"], flip_pairs=[["L", "R"]]) == [1, 0, None, None]
    assert mirror_labels(["Swiping Left", "Thumb Up", "LeftSwipe", "wave", "nod"], ["nod"]) == [None, 1, None, None, 4]


def test_a_flip_changes_pixels_and_label_together_or_neither():
    clip = np.random.default_rng(0).integers(0, 255, (2, 4, 5, 3), np.uint8)
    flipped = MirrorClip(1)({"imgs": clip, "label": 1, "mirror_label": 0})
    assert (flipped["label"], flipped["imgs"].tolist()) == (0, clip[:, :, ::-1].tolist())
    assert MirrorClip(1)({"imgs": clip, "label": 1, "mirror_label": None})["imgs"] is clip


def test_class_folders_without_a_split():
    for name in "b", "a":
        frame_folders(name, *"12345")
    train, val = (labelled(GestureDataset(".", split)) for split in ("train", "val"))
    assert (Counter(train.values()), Counter(val.values()), train.keys() & val.keys()) == (
        {"a": 4, "b": 4},
        {"a": 1, "b": 1},
        set(),
    )


def test_faults_in_a_list_are_named():
    frame_folders("frames", "1", "2")
    Path("labels.csv").write_text("a\nb\nc\n")
    Path("train.csv").write_text("1;a\n2;b\n3;a\n4;typo\n1;b\n5;\n")
    Path("val.csv").write_text("1;a\n")
    with pytest.raises(UserError) as error:
        GestureDataset(".", "train")
    for part in (
        "line 4: unknown label 'typo'",
        "line 5: duplicate id 1",
        "line 6: no label",
        "3: missing",
    ):
        assert part in str(error.value)


def test_check_on_class_folders(clips, capsys):
    shutil.copytree(clips, "data")
    report = printed_json(capsys, "check", GESTURE, "--data-root", "data")
    assert (report["problems"], report["splits"]["val"]["samples"], report["splits"]["train"]["classes"]["push"]) == (
        [],
        8,
        2,
    )
    Path("data/train/push/0.mp4").write_text("broken")
    Path("data/train/pull/empty").mkdir()
    Path("data/val/pull/0.mp4").unlink()
    shutil.copy("data/train/push/1.mp4", "data/val/push/copy.mp4")
    problems = printed_json(capsys, "check", GESTURE, "--data-root", "data", status=1)["problems"]
    for part in "0.mp4: not a video", "empty: an empty clip", "'pull' is empty in the val", "copy.mp4: in both splits":
        assert any(part in problem for problem in problems)


@pytest.mark.slow
def test_a_broken_frame_stops_training_with_its_name_even_from_a_worker(capsys):
    for name in "ab":
        frame_folders(f"data/train/{name}", "1", "2")
        frame_folders(f"data/val/{name}", "3")
    Path("data/train/b/2/00001.jpg").write_text("broken")
    message = refusal(capsys, "train", GESTURE, *small_gesture("data", "run", "train_dataloader.num_workers=1"))
    assert message.endswith("b/2/00001.jpg: not an image, or cut off\n")
