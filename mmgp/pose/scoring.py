"""Pose scores that say how they were made, and that are right on a part of a dataset."""

import io
import json
import zipfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from mmpose.evaluation import CocoMetric, PCKAccuracy
from mmpose.registry import METRICS
from xtcocotools.coco import COCO

from mmgp.files.writing import replacing
from mmgp.pose.data.annotations import Annotations
from mmgp.pose.data.coco import CocoKeypointsDataset
from mmgp.tasks.console import tell
from mmgp.tasks.reports import announce_test
from mmgp.tasks.settings import bare_model, leaves
from mmgp.tasks.task import samples_of


@METRICS.register_module()
class SubsetCocoMetric(CocoMetric):
    """CocoMetric against the people who were tested, where the stock one takes the whole file.

    With `format_only`, or without labels, it writes the predictions in COCO's results format, and a zip of them.
    """

    format_only: bool
    # Both come from PoseScoreHook.
    dataset: CocoKeypointsDataset
    predictions_stem = "predictions"

    def __init__(self, **stock: Any) -> None:
        super().__init__(**stock)
        self.coco = COCO()  # or the stock code would load the file itself

    def compute_metrics(self, results: list) -> dict[str, float]:
        found = self.dataset.annotations()
        if not found.is_labelled and not self.format_only:  # there is nothing to score, but there are predictions
            self.format_only, self.outfile_prefix = True, self.predictions_stem
        with redirect_stdout(io.StringIO()):  # its table names no box source
            if not self.format_only:
                self.coco = self._ground_truth(found, [prediction for prediction, _ in results])
            scores = super().compute_metrics(results)
        if self.format_only:
            tell(
                f"There are no scores. The predictions are in {self.outfile_prefix}.keypoints.json, "
                "and zipped beside it."
            )
        return scores

    def _ground_truth(self, found: Annotations, predictions: list[dict]) -> COCO:
        images, people = set(found.pictures), found.instances
        if self.dataset._indices is not None:
            images, tested = ({prediction[key] for prediction in predictions} for key in ("img_id", "id"))
            people = [person for person in people if person.image_id in images]
            if not self.dataset.bbox_file:
                people = [
                    person for person in people if person.number in tested or person.crowd or not person.labelled.any()
                ]
        truth = COCO()
        truth.dataset = {
            "images": [{"id": image} for image in images],
            "categories": [{"id": 1}],
            "annotations": [
                {
                    "id": person.number,
                    "image_id": person.image_id,
                    "category_id": 1,
                    "keypoints": person.keypoints.ravel().tolist(),
                    "num_keypoints": int(person.labelled.sum()),
                    "bbox": person.box,
                    "area": person.area,
                    "iscrowd": int(person.crowd),
                }
                for person in people
            ],
        }
        truth.createIndex()
        truth.anno_file = [None]
        return truth

    def results2json(self, keypoints: dict, outfile_prefix: str) -> None:
        super().results2json(keypoints, outfile_prefix)
        if self.format_only:
            results = json.loads(Path(f"{outfile_prefix}.keypoints.json").read_bytes())
            fields = [
                {key: result[key] for key in ("image_id", "category_id", "keypoints", "score")} for result in results
            ]
            with (
                replacing(f"{outfile_prefix}.zip") as partial,
                zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive,
            ):
                archive.writestr(f"{Path(outfile_prefix).name}.json", json.dumps(fields))


def _keep_tested_people(metric: CocoMetric, dataset: Any) -> None:
    """The stock metric would count everyone whom `indices` leaves out as missed."""
    samples = list(samples_of(dataset))
    images, people = ({sample[key] for sample in samples} for key in ("img_id", "id"))
    content = metric.coco.dataset
    content["images"] = [image for image in content["images"] if image["id"] in images]
    content["annotations"] = [
        person
        for person in content.get("annotations", [])
        if person["image_id"] in images
        and (
            dataset.bbox_file or person["id"] in people or person.get("iscrowd") or not any(person.get("keypoints", ()))
        )
    ]
    metric.coco.createIndex()


@HOOKS.register_module()
class PoseScoreHook(Hook):
    """Says which split is scored, with which boxes, and whether with flip test.

    Args:
        rename: Start each score's name with the last two, as in `gt_boxes/flip/coco/AP`.
    """

    def __init__(self, rename: bool = True) -> None:
        self.rename = rename

    def before_val(self, runner: Runner) -> None:
        self._label(runner, runner.val_loop)

    def before_test(self, runner: Runner) -> None:
        protocol = self._label(runner, runner.test_loop)
        announce_test(runner, runner.test_dataloader.dataset, protocol)

    def _label(self, runner: Runner, loop: Any) -> str:
        dataset = leaves(loop.dataloader.dataset)[0]
        detected = bool(getattr(dataset, "bbox_file", None))
        flipped = getattr(bare_model(runner), "test_cfg", {}).get("flip_test", False)
        label = f"{'detector' if detected else 'gt'}_boxes/{'flip' if flipped else 'no_flip'}"
        # A detected box has no true keypoints of its own to measure PCK against.
        metrics = [metric for metric in loop.evaluator.metrics if not (detected and isinstance(metric, PCKAccuracy))]
        for metric in metrics:
            metric.prefix = label if self.rename else metric.prefix
            if isinstance(metric, SubsetCocoMetric):
                metric.dataset = dataset
                metric.predictions_stem = str(
                    Path(runner.work_dir, f"{dataset.report.split or 'test'}_predictions").absolute()
                )
                if self.rename:
                    metric.prefix += f"/sigma_{dataset.default_sigma}" if dataset.default_sigma else "/coco"
                if metric.outfile_prefix:
                    metric.outfile_prefix = str(Path(runner.work_dir, metric.outfile_prefix).absolute())
            elif isinstance(metric, CocoMetric) and metric.coco and getattr(dataset, "_indices", None) is not None:
                _keep_tested_people(metric, dataset)
        loop.evaluator.metrics = metrics
        return label if getattr(dataset, "data_mode", "") == "topdown" else ""
