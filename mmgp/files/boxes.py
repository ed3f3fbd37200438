"""Boxes in COCO's formats: a file of results, and the box of an annotation that states none."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict

from mmgp.errors import UserError
from mmgp.files.paths import PathLike
from mmgp.files.reading import read_json, validated

Rectangle = Sequence[float]  # x, y, width, height


class Box(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    bbox: tuple[float, float, float, float]  # x, y, width, height
    score: float = 1.0
    category_id: int | None = None
    image_id: int | str | None = None
    file_name: str | None = None
    frame: int | None = None

    @property
    def corners(self) -> tuple[float, float, float, float]:
        x, y, width, height = self.bbox
        return x, y, x + width, y + height


def parse_boxes(records: object, path: PathLike) -> list[Box]:
    if not isinstance(records, list):
        raise UserError(f'{path}: expected a list of boxes, such as [{{"image_id": 1, "bbox": [x, y, w, h]}}]')
    boxes = [
        validated(Box, {"bbox": record} if isinstance(record, list) else record, f"{path}: box {number}")
        for number, record in enumerate(records, 1)
    ]
    for number, box in enumerate(boxes, 1):
        if min(box.bbox[2:]) < 0:
            raise UserError(f"{path}: box {number} has a negative size; a box is x, y, width, height")
    return boxes


def read_boxes(path: PathLike) -> list[Box]:
    return parse_boxes(read_json(path), path)


def share_inside(points: np.ndarray, box: Rectangle) -> float:
    """How many of the (N, 2) points lie in the box or close to it, from 0 to 1."""
    corner, size = np.array(box[:2]), np.array(box[2:])
    margin = 2 + 0.05 * size
    return float(((points >= corner - margin) & (points <= corner + size + margin)).all(1).mean())


def box_of_points(points: np.ndarray, stated: Rectangle | None, rectangles: Sequence[Rectangle]) -> list[float]:
    """The box of an annotation, given its labelled (N, 2) keypoints.

    Label Studio states only the keypoints' extent, and keeps the box that was drawn in a record of its own:
    one of `rectangles`, which are those of the same image.
    """
    has_box = bool(stated and min(stated[2:]) > 0)
    if stated and has_box and not rectangles:
        return list(stated)
    size = np.maximum(np.ptp(points, axis=0), 1)
    extent = [*((points.min(0) + points.max(0) - size) / 2).tolist(), *size.tolist()]
    if stated and has_box and not np.allclose(stated, extent, atol=1):
        return list(stated)
    around = [box for box in rectangles if share_inside(points, box) > 0.5]
    if around:
        return list(max(around, key=lambda box: (share_inside(points, box), -box[2] * box[3])))
    return list(stated) if stated and has_box else extent
