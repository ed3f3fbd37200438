import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import GESTURE, NO_WORKERS, printed_json, read_json, refusal, run, small_gesture

from mmgp.errors import UserError
from mmgp.gesture.data.dataset import GestureDataset
from mmgp.gesture.data.jester import CLASSES, mirror_labels
from mmgp.gesture.data.lists import read_list
from mmgp.gesture.data.transforms import MirrorClip
from mmgp.training.configs import load_config

CLEAN = "1;Swiping Left\n2;Thumb Up\n"


def labelled(dataset):
    return {s["video_id"]: dataset.classes[s["label"]] for s in map(dataset.get_data_info, range(len(dataset)))}


def frame_folders(root, *ids):
    for name in ids:
        (folder := Path(root, name)).mkdir(parents=True)
        Image.new("RGB", (20, 16), (200, 0, 0)).save(folder / "00001.jpg")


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
        b"1 37 0\n2 37 20\n",
    ],
)
def test_lists_as_they_are_saved(content):
    Path("jester_train.csv").write_bytes(content)
    listing = read_list(Path("jester_train.csv"))
    assert ([clip[:2] for clip in listing.clips], listing.problems) == ([("1", "Swiping Left"), ("2", "Thumb Up")], [])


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


def test_a_title_in_the_labels_file_does_not_shift_the_indices():
    Path("train_list.txt").write_text("1 37 0\n2 37 1\n")
    assert [clip.label for clip in read_list(Path("train_list.txt"), ["wave", "clap"]).clips] == ["wave", "clap"]
    with pytest.raises(UserError, match="starts with 'My classes'"):
        read_list(Path("train_list.txt"), ["My classes", "wave", "clap"])


def test_real_lists(real_data):
    lists = {
        path.name: read_list(path) for path in (real_data / "jester/lists").glob("*/*") if "labels" not in path.name
    }
    assert {name: len(listing.clips) for name, listing in lists.items()} == {
        "jester-v1-train.csv": 118562,
        "jester-v1-validation.csv": 14787,
        "jester-v1-test.csv": 14743,
        "Validation.csv": 7047,
        "test-answers.csv": 14743,
        "jester_train_list_rawframes.txt": 118562,
        "jester_val_list_rawframes.txt": 14787,
    }
    assert not any(listing.problems for listing in lists.values())
    assert set(lists["Validation.csv"].clips) < set(lists["jester-v1-validation.csv"].clips)
    assert lists["jester_train_list_rawframes.txt"].clips == lists["jester-v1-train.csv"].clips
    assert (real_data / "jester/lists/original/jester-v1-labels.csv").read_text().splitlines() == list(CLASSES)


def test_the_papers_subset_is_drawn_and_trains_at_full_size(real_data):
    shutil.copytree(real_data / "jester/lists/original", "data", copy_function=shutil.copyfile)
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
    problems = printed_json(capsys, "check", GESTURE, "--data-root", "data")["problems"]
    for part in "0.mp4: not a video", "empty: an empty clip", "'pull' is empty in the val", "copy.mp4: in both splits":
        assert any(part in problem for problem in problems)


def test_a_broken_frame_stops_training_with_its_name_even_from_a_worker(capsys):
    for name in "ab":
        frame_folders(f"data/train/{name}", "1", "2")
        frame_folders(f"data/val/{name}", "3")
    Path("data/train/b/2/00001.jpg").write_text("broken")
    message = refusal(capsys, "train", GESTURE, *small_gesture("data", "run", "train_dataloader.num_workers=1"))
    assert message.endswith("b/2/00001.jpg: not an image, or cut off\n")
