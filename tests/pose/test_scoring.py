import json
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from bare_data import save, save_coco
from support import CUSTOM_POSE, POSE, read_json, refusal, run, small_pose

from mmgp.pose.data.coco import CocoKeypointsDataset
from mmgp.pose.scoring import SubsetCocoMetric
from mmgp.samples.figures import KEYPOINTS

VAL = "annotations/person_keypoints_val2017.json"


def score(metric, dataset, noise):
    metric.datasets, metric.dataset_meta = [dataset], dataset.metainfo
    for sample in map(dataset.get_data_info, range(len(dataset))):
        rng = np.random.default_rng(int(sample["keypoints"].sum()))
        points = sample["keypoints"] + rng.normal(0, noise, (1, 17, 2))
        predicted = {"keypoints": points, "keypoint_scores": rng.uniform(0.3, 1, (1, 17))}
        metric.process(
            [], [{"id": sample["id"], "img_id": sample["img_id"], "pred_instances": predicted, "gt_instances": {}}]
        )
    return metric.evaluate(len(dataset))


def test_real_scores_equal_the_stock_metrics(real_data):
    from mmpose.datasets import CocoDataset
    from mmpose.evaluation import CocoMetric

    where = {
        "data_root": str(real_data / "coco"),
        "ann_file": VAL,
        "data_prefix": {"img": "val2017"},
        "test_mode": True,
    }
    ours = score(SubsetCocoMetric(), CocoKeypointsDataset(skeleton="coco", **where), noise=5)
    stock = score(CocoMetric(str(real_data / "coco" / VAL)), CocoDataset(**where), noise=5)
    assert {name: ours[name] for name in stock} == pytest.approx(stock)
    assert ours["coco/AP"] - 0.05 < ours["coco/AP_low"] < ours["coco/AP"] < ours["coco/AP_high"]
    assert 0.2 < ours["coco/AP"] < 0.9


def test_perfect_poses_on_a_part_of_the_data_score_one(figures):
    dataset = CocoKeypointsDataset(
        skeleton="coco", data_root=str(figures), ann_file=VAL, data_prefix={"img": "val2017"}, indices=2
    )
    assert score(SubsetCocoMetric(), dataset, noise=0)["coco/AP"] == 1


@pytest.fixture
def boxes(figures):
    people = read_json(figures / VAL)["annotations"]
    Path("boxes.json").write_text(
        json.dumps([{"image_id": p["image_id"], "category_id": 1, "bbox": p["bbox"], "score": 0.9} for p in people])
    )
    return "boxes.json"


def test_each_score_names_its_boxes_and_flip(figures, pose_checkpoint, boxes):
    assert (
        run(
            "test",
            POSE,
            pose_checkpoint,
            "--out",
            "a.json",
            "--show-dir",
            "drawn",
            *small_pose(figures, "run"),
        )
        == 0
    )
    prefixes = {"", "gt_boxes/flip", "gt_boxes/flip/coco", "gt_boxes/flip/PCK"}
    assert {name.rpartition("/")[0] for name in read_json("a.json")} == prefixes
    assert read_json("a.json")["split"] == "val"
    assert len(list(Path("drawn").iterdir())) == 7
    options = small_pose(figures, "run", "model.test_cfg.flip_test=False")
    assert run("test", POSE, pose_checkpoint, "--out", "b.json", "--boxes", boxes, *options) == 0
    assert {name.rpartition("/")[0] for name in read_json("b.json")} == {"", "detector_boxes/no_flip/coco"}


def test_test_dev_needs_boxes_and_writes_a_submission(figures, pose_checkpoint, boxes, capsys):
    shutil.copytree(figures / "val2017", "data/test2017")
    Path("data/annotations").mkdir()
    listing = {"images": read_json(figures / VAL)["images"], "categories": [{"id": 1, "name": "person"}]}
    Path("data/annotations/image_info_test-dev2017.json").write_text(json.dumps(listing))
    command = "test", "acw_hrnet18_coco_384x288_testdev", pose_checkpoint, *small_pose("data", "run")
    assert "--boxes" in refusal(capsys, *command)
    assert run(*command, "--boxes", boxes) == 0
    name = "person_keypoints_test-dev2017_acwhrnet_results"
    results = json.loads(zipfile.ZipFile(f"run/{name}.zip").read(f"{name}.json"))
    assert [(sorted(r), len(r["keypoints"])) for r in results] == [
        (["category_id", "image_id", "keypoints", "score"], 51)
    ] * 7


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("model.test_cfg.shift_heatmap=False", "needs shift_heatmap=True"),
        ("model.head.decoder.type=UDPHeatmap", "use_udp=True"),
        ("model.backbone.ca=False", "was trained with architecture"),
        ("input_size=100,100", "multiples of 32"),
    ],
)
def test_settings_that_would_be_silently_wrong(figures, pose_checkpoint, capsys, option, message):
    assert message in refusal(capsys, "test", POSE, pose_checkpoint, *small_pose(figures, "run", option))


def test_unlabelled_pictures_get_predictions_and_no_score(figures, pose_checkpoint, boxes):
    shutil.copytree(figures, "data")
    save(f"data/{VAL}", read_json(figures / VAL) | {"annotations": []})
    assert run("test", POSE, pose_checkpoint, "--boxes", boxes, "--out", "a.json", *small_pose("data", "run")) == 0
    assert (list(read_json("a.json")), len(read_json("run/val_predictions.keypoints.json"))) == (
        ["split", "protocol"],
        7,
    )


def test_scores_do_not_replace_labels_or_boxes(figures, pose_checkpoint, boxes, capsys):
    shutil.copytree(figures, "data")
    for name in f"data/{VAL}", boxes:
        before = Path(name).read_bytes()
        assert "does not replace" in refusal(
            capsys, "test", POSE, pose_checkpoint, "--out", name, *small_pose("data", "run")
        )
        assert Path(name).read_bytes() == before


def test_badcase_draws_the_worst_in_order(figures, pose_checkpoint):
    assert run("test", POSE, pose_checkpoint, "--badcase", "--dump", "a.pkl", *small_pose(figures, "run")) == 0
    errors = []
    for sample in pickle.loads(Path("a.pkl").read_bytes()):
        truth = sample["gt_instances"]
        distance = np.hypot(*(sample["pred_instances"]["keypoints"] - truth["keypoints"])[0].T).mean()
        errors.append((-distance / max(truth["bboxes"][0, 2:] - truth["bboxes"][0, :2]), Path(sample["img_path"]).stem))
    assert [path.stem.split("_")[1] for path in sorted(Path("run/badcase").iterdir())] == [
        name for _, name in sorted(errors)
    ]


def test_a_new_folder_is_scored_whole_and_other_splits_on_request(figures, pose_checkpoint):
    save_coco("data/new.json", 10, KEYPOINTS)
    for config, root, flags, split, count in [
        (CUSTOM_POSE, "data", [], "all", 10),
        (CUSTOM_POSE, "data", ["--split", "val"], "val", 2),
        (POSE, figures, ["--split", "train"], "train", 12),
    ]:
        assert (
            run("test", config, pose_checkpoint, "--dump", "a.pkl", "--out", "a.json", *flags, *small_pose(root, "run"))
            == 0
        )
        assert (read_json("a.json")["split"], len(pickle.loads(Path("a.pkl").read_bytes()))) == (split, count)


def test_a_detector_supplies_the_boxes(figures, pose_checkpoint, real_data):
    options = "--detector", real_data / "models/rtmdet-nano", "--out", "a.json", *small_pose(figures, "run")
    assert run("test", POSE, pose_checkpoint, *options) == 0
    assert read_json("a.json")["protocol"] == "detector_boxes/flip"
    assert {box["image_id"] for box in read_json("run/detector_boxes.json")} == {9, 10, 11, 12, 13}
