"""A COCO keypoints file, as COCO, CVAT, Label Studio and Roboflow write it."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PositiveFloat

from mmgp.errors import UserError, first_few
from mmgp.files.paths import PathLike
from mmgp.files.reading import read_json, validated
from mmgp.tasks.problems import Problem

AREA_SHARE_OF_BOX = 0.53  # MMPose's estimate of a missing mask area
HELD_OUT_SHARE = 0.2

Id = int | str


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Image(_Record):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None


class Category(_Record):
    id: Id
    name: str = ""
    keypoints: list[str | int] | None = None
    skeleton: list[tuple[int, int]] | None = None
    sigmas: list[PositiveFloat] | None = None

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.keypoints or []]

    @property
    def links(self) -> list[tuple[int, int]]:
        """COCO counts from 1; some exporters count from 0."""
        links = self.skeleton or []
        first = 0 if any(0 in link for link in links) else 1
        return [(a - first, b - first) for a, b in links]


class _Annotation(_Record):
    id: Id | None = None
    image_id: Id
    category_id: Id
    keypoints: list[float] | None = None
    bbox: list[float] | None = None
    area: float | None = None
    iscrowd: bool | None = False


class _File(_Record):
    images: list[Image]
    categories: list[Category] = []
    annotations: list[Any] | None = None


@dataclass(slots=True)
class Instance:
    number: int  # from 1, since COCO's evaluation takes an id of 0 for "unmatched"
    image_id: Id
    keypoints: NDArray[np.float32]  # (K, 3): x, y, and a visibility that is 0 where unlabelled
    box: list[float]  # x, y, width, height
    area: float
    crowd: bool

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return self.keypoints[:, 2] > 0


@dataclass
class Annotations:
    images: dict[Id, Image]
    category: Category
    category_ids: set[Id]
    labelled: bool  # False for a list of test images
    instances: list[Instance] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def keep(self, part: Literal["train", "val"]) -> None:
        """Split one file by image, in a way that follows from the file names alone."""
        used = sorted(
            {self.images[instance.image_id].file_name for instance in self.instances},
            key=lambda name: hashlib.sha256(name.encode()).digest(),
        )
        held_out = set(used[: max(1, round(len(used) * HELD_OUT_SHARE))])
        self.images = {
            key: image for key, image in self.images.items() if (image.file_name in held_out) == (part == "val")
        }
        self.instances = [instance for instance in self.instances if instance.image_id in self.images]


def _without_masks(record: dict) -> dict:
    record.pop("segmentation", None)  # most of the file, and of no use here
    return record


def _keypoint_categories(categories: list[Category], path: PathLike, labelled: bool) -> list[Category]:
    found = [category for category in categories if category.keypoints]
    if not found and not labelled:
        return [Category(id=1)]
    if not found:
        raise UserError(f"{path}: no category lists `keypoints`; export it in the COCO keypoints format")
    if any(category.names != found[0].names for category in found):
        names = first_few([category.name for category in found])
        raise UserError(f"{path}: the categories {names} have different keypoints; a model learns one skeleton")
    category = found[0]
    if repeated := [name for name, count in Counter(category.names).items() if count > 1]:
        raise UserError(f"{path}: the keypoint name {repeated[0]!r} is used twice")
    if any(not 0 <= end < len(category.names) for link in category.links for end in link):
        raise UserError(f"{path}: the skeleton links a keypoint past the {len(category.names)} that are named")
    if category.sigmas and len(category.sigmas) != len(category.names):
        raise UserError(f"{path}: {len(category.sigmas)} sigmas for {len(category.names)} keypoints")
    return found


def _instance(record: _Annotation, number: int, count: int, where: str) -> Instance:
    values = record.keypoints or [0.0] * 3 * count
    if len(values) != 3 * count:
        raise UserError(f"{where}: has {len(values)} keypoint values, but {count} keypoints need {3 * count}")
    if record.bbox and (len(record.bbox) != 4 or min(record.bbox[2:]) < 0):
        raise UserError(f"{where}: its bbox {record.bbox} is not x, y, width, height")
    keypoints = np.array(values, np.float32).reshape(count, 3)
    box = record.bbox or [0.0] * 4
    if not min(box[2:]) and len(points := keypoints[keypoints[:, 2] > 0, :2]):
        size = np.maximum(np.ptp(points, axis=0), 1)
        box = [*((points.min(0) + points.max(0) - size) / 2).tolist(), *size.tolist()]
    area = record.area or max(1.0, box[2] * box[3] * AREA_SHARE_OF_BOX)
    return Instance(number, record.image_id, keypoints, box, area, bool(record.iscrowd))


def _duplicates(ids: list[Id | None], kind: str, path: PathLike) -> list[Problem]:
    repeated = [key for key, count in Counter(ids).items() if count > 1 and key is not None]
    return [Problem(f"{path}: duplicate {kind} id {key}") for key in repeated]


def read_annotations(path: PathLike) -> Annotations:
    content = validated(_File, read_json(path, _without_masks), f"{path}: not a COCO keypoints file")
    labelled = content.annotations is not None
    categories = _keypoint_categories(content.categories, path, labelled)
    found = Annotations(
        {image.id: image for image in content.images}, categories[0], {c.id for c in categories}, labelled
    )
    known, ids, records = {category.id for category in content.categories}, [], content.annotations or []
    for index in range(len(records)):
        raw, records[index] = records[index], None  # so that both forms are not in memory at once
        where = f"{path}: annotation {raw.get('id', index + 1) if isinstance(raw, dict) else index + 1}"
        try:
            record = validated(_Annotation, raw, where)
            if record.image_id not in found.images:
                raise UserError(f"{where}: there is no image with id {record.image_id!r}")
            if record.category_id not in (found.category_ids if any(record.keypoints or []) else known):
                raise UserError(f"{where}: there is no keypoint category with id {record.category_id!r}")
            ids.append(record.id)
            if record.category_id in found.category_ids:
                found.instances.append(_instance(record, index + 1, len(found.category.names), where))
        except UserError as error:
            found.problems.append(Problem(str(error)))
    found.problems += _duplicates([image.id for image in content.images], "image", path) + _duplicates(
        ids, "annotation", path
    )
    return found


def image_path(folder: PathLike, file_name: str) -> Path:
    """Label Studio keeps its server's folders in a name, and Windows its backslashes."""
    path = Path(folder, file_name.replace("\\", "/"))
    return Path(folder, path.name) if not path.is_file() and Path(folder, path.name).is_file() else path
