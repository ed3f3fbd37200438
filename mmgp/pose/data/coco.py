"""A top-down dataset of any COCO keypoints file."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from mmpose.datasets.datasets.base import BaseCocoStyleDataset
from mmpose.registry import DATASETS

from mmgp.codecs.mirror import keypoint_flip_indices
from mmgp.errors import UserError
from mmgp.files.boxes import read_boxes
from mmgp.media.images import image_size
from mmgp.pose.data.annotations import Annotations, Category, Id, image_path, read_annotations
from mmgp.tasks.problems import Problem, refuse_fatal
from mmgp.tasks.seeding import SeededSamples

DEFAULT_SIGMA = 0.05


def stock_metainfo(name: str) -> dict[str, str]:
    """One of MMPose's own skeletons, by a path that does not depend on the working folder."""
    import mmpose

    return {"from_file": str(Path(mmpose.__file__).parent / f".mim/configs/_base_/datasets/{name}.py")}


def metainfo_from(category: Category) -> dict[str, Any]:
    names = category.names
    mirrored = keypoint_flip_indices(names) or range(len(names))
    return {
        "dataset_name": "custom",
        "keypoint_info": {index: {"name": name, "swap": names[mirrored[index]]} for index, name in enumerate(names)},
        "skeleton_info": {index: {"link": (names[a], names[b])} for index, (a, b) in enumerate(category.links)},
        "joint_weights": [1.0] * len(names),
        "sigmas": category.sigmas or [DEFAULT_SIGMA] * len(names),
    }


@DATASETS.register_module()
class CocoKeypointsDataset(SeededSamples, BaseCocoStyleDataset):
    """Gives the samples of the stock CocoDataset, but checks the file and never assumes a skeleton.

    Args:
        skeleton: The name of an MMPose dataset, such as "coco", whose keypoints the file must have.
            Without it or `metainfo`, names and links come from the file, and flip pairs from the names.
        part: Take only the "train" or "val" images of a file that has no split.
        strict: Refuse a file with a fatal problem. Either way, `problems` lists them.
        bbox_file: Detector boxes, relative to `data_root`.
    """

    problems: tuple[Problem, ...] = ()
    default_sigma: float | None = None
    _metainfo: dict[str, Any]

    def __init__(
        self,
        skeleton: str | None = None,
        part: Literal["train", "val"] | None = None,
        strict: bool = True,
        **stock: Any,
    ) -> None:
        self.part, self.strict = part, strict
        if skeleton:
            stock.setdefault("metainfo", stock_metainfo(skeleton))
        if stock.get("bbox_file"):
            stock["bbox_file"] = str(Path(stock.get("data_root") or "", stock["bbox_file"]))
        super().__init__(**stock)

    def _load_metainfo(self, metainfo: dict | None = None) -> dict:
        return super()._load_metainfo(metainfo) if metainfo else {}

    def annotations(self) -> Annotations:
        """Read anew at each call: kept, its objects would be copied into every loader worker."""
        found = read_annotations(self.ann_file)
        if self.part:
            found.keep(self.part)
        return found

    def load_data_list(self) -> list[dict]:
        found = self.annotations()
        if not found.labelled and not self.bbox_file:
            raise UserError(f"{self.ann_file}: has no annotations, so it needs a detector's boxes: pass --boxes FILE")
        self._adopt_skeleton(found.category)
        self._images: dict[Id, dict | None] = {}
        samples = self._detected_samples(found) if self.bbox_file else self._labelled_samples(found)
        del self._images
        if not samples and not found.problems:
            found.problems.append(Problem(f"{self.bbox_file or self.ann_file}: holds nobody to train or test on"))
        self.problems = tuple(found.problems)
        if self.strict:
            refuse_fatal(found.problems)
        return samples

    def _serialize_data(self) -> tuple[np.ndarray, np.ndarray]:
        return super()._serialize_data() if self.data_list else (np.zeros(0, np.uint8), np.zeros(0, np.int64))

    def _adopt_skeleton(self, category: Category) -> None:
        if not self._metainfo:
            self._metainfo = self._load_metainfo(metainfo_from(category))
            self.default_sigma = None if category.sigmas else DEFAULT_SIGMA
        elif category.names and category.names != (own := list(self._metainfo["keypoint_id2name"].values())):
            raise UserError(
                f"{self.ann_file}: has the keypoints {category.names}, but the config expects {own}; "
                "for your own skeleton, use acw_hrnet18_custom_256x192"
            )

    def _image(self, found: Annotations, image_id: Id) -> dict | None:
        """What the samples of one image share, or None if it cannot be used."""
        if image_id not in self._images:
            image, self._images[image_id] = found.images[image_id], None
            path = image_path(self.data_prefix["img"], image.file_name)
            try:
                if not path.is_file():
                    raise UserError(f"{path}: missing, but {Path(self.ann_file).name} lists it")
                size = (image.width, image.height) if image.width and image.height else image_size(path)
                self._images[image_id] = {
                    "img_id": image_id,
                    "img_path": str(path),
                    "stated_size": size,
                    "category_id": 1,
                }
            except UserError as error:
                found.problems.append(Problem(str(error)))
        return self._images[image_id]

    def _labelled_samples(self, found: Annotations) -> list[dict]:
        samples = []
        for instance in found.instances:
            labelled = instance.labelled
            if instance.crowd or not labelled.any() or not (image := self._image(found, instance.image_id)):
                continue
            (x, y, box_width, box_height), (width, height) = instance.box, image["stated_size"]
            corners = (x, width), (y, height), (x + box_width, width), (y + box_height, height)
            box = [min(max(value, 0), side - 1) for value, side in corners]
            if box[2] <= box[0] or box[3] <= box[1]:
                found.problems.append(
                    Problem(f"{image['img_path']}: the box {instance.box} lies outside it", fatal=False)
                )
                continue
            points = instance.keypoints[labelled, :2]
            if points.min() < -1 or (points > (width + 1, height + 1)).any():
                found.problems.append(Problem(f"{image['img_path']}: has keypoints outside the image", fatal=False))
            samples.append(image | _sample(instance.number, box, 1.0, instance.keypoints[:, :2], labelled))
        return samples

    def _detected_samples(self, found: Annotations) -> list[dict]:
        count, samples = self._metainfo["num_keypoints"], []
        listed = read_annotations(self.ann_file).images if self.part else found.images
        for number, box in enumerate(read_boxes(self.bbox_file), 1):
            if box.category_id is not None and box.category_id not in found.category_ids:
                continue
            if box.image_id not in listed:
                raise UserError(
                    f"{self.bbox_file}: box {number} is on image {box.image_id}, which {self.ann_file} lacks"
                )
            if box.image_id in found.images and min(box.bbox[2:]) > 0 and (image := self._image(found, box.image_id)):
                samples.append(image | _sample(number, box.corners, box.score, np.zeros((count, 2)), np.ones(count)))
        return samples


def _sample(number: int, box: Any, score: float, keypoints: np.ndarray, labelled: np.ndarray) -> dict:
    return {
        "id": number,
        "bbox": np.array([box], np.float32),
        "bbox_score": np.array([score], np.float32),
        "keypoints": keypoints[None].astype(np.float32),
        "keypoints_visible": labelled[None].astype(np.float32),
    }
