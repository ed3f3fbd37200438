"""Pose scores that say how they were made, and that are right on a part of a dataset."""

import io
import json
import zipfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.logging import print_log
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from mmpose.evaluation import CocoMetric, PCKAccuracy
from mmpose.registry import METRICS
from xtcocotools.coco import COCO

from mmgp.files.writing import replacing
from mmgp.pose.data.coco import CocoKeypointsDataset
from mmgp.tasks.task import bare_model, innermost


@METRICS.register_module()
class SubsetCocoMetric(CocoMetric):
    """CocoMetric against the people who were tested, where the stock one takes the whole file.

    With `format_only`, it writes the zip that COCO's server takes, as `outfile_prefix` + ".zip".
    """

    dataset: CocoKeypointsDataset  # from PoseScoreHook

    def __init__(self, **stock: Any) -> None:
        super().__init__(**stock)
        self.coco = COCO()  # or the stock code would load the file itself

    def compute_metrics(self, results: list) -> dict[str, float]:
        with redirect_stdout(io.StringIO()):  # its table names no box source
            if not self.format_only:
                self.coco = self._ground_truth([prediction for prediction, _ in results])
            return super().compute_metrics(results)

    def _ground_truth(self, predictions: list[dict]) -> COCO:
        found = self.dataset.annotations()
        images, people = set(found.images), found.instances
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
            print_log(f"The file to submit is {outfile_prefix}.zip", "current")


@HOOKS.register_module()
class PoseScoreHook(Hook):
    """Starts each score's name with the box source and the flip setting, as in `gt_boxes/flip/coco/AP`."""

    def before_val(self, runner: Runner) -> None:
        self._label(runner, runner.val_loop)

    def before_test(self, runner: Runner) -> None:
        self._label(runner, runner.test_loop)

    def _label(self, runner: Runner, loop: Any) -> None:
        dataset = innermost(loop.dataloader.dataset)
        detected = bool(dataset.bbox_file)
        flipped = bare_model(runner).test_cfg.get("flip_test", False)
        label = f"{'detector' if detected else 'gt'}_boxes/{'flip' if flipped else 'no_flip'}"
        # A detected box has no true keypoints of its own to measure PCK against.
        metrics = [metric for metric in loop.evaluator.metrics if not (detected and isinstance(metric, PCKAccuracy))]
        for metric in metrics:
            metric.prefix = label
            if isinstance(metric, SubsetCocoMetric):
                metric.dataset = dataset
                metric.prefix += f"/sigma_{dataset.default_sigma}" if dataset.default_sigma else "/coco"
                if metric.outfile_prefix:
                    metric.outfile_prefix = str(Path(runner.work_dir, metric.outfile_prefix))
        loop.evaluator.metrics = metrics
        runner.logger.info(f"Scoring {len(dataset)} boxes on {dataset.ann_file}: {label}")
