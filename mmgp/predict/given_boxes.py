"""`--boxes FILE`: which of a file's boxes belong to a frame."""

from collections import defaultdict
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from mmgp.errors import UserError
from mmgp.files.boxes import Box, parse_boxes
from mmgp.files.paths import PathLike
from mmgp.files.reading import read_json
from mmgp.predict.sources import Frame, Input


def _annotated_boxes(content: dict, path: PathLike) -> list[Box]:
    try:
        names = {image["id"]: image["file_name"] for image in content["images"]}
        posed = {category["id"] for category in content.get("categories", []) if category.get("keypoints")}
        records = [
            record | {"file_name": names[record["image_id"]]}
            for record in content["annotations"]
            if not record.get("iscrowd") and (not posed or record["category_id"] in posed)
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path}: neither a list of boxes nor a COCO annotation file ({error!r})") from error
    return parse_boxes(records, path)


class GivenBoxes:
    """COCO results or annotations. A box that names no image and no frame holds for all of them."""

    def __init__(self, path: PathLike) -> None:
        self.path, content = path, read_json(path)
        self.annotated = isinstance(content, dict)
        boxes = _annotated_boxes(content, path) if self.annotated else parse_boxes(content, path)
        categories = {box.category_id for box in boxes} - {None}
        if len(categories) > 1 and not self.annotated:  # a detector of everything, where 1 is a person
            boxes = [box for box in boxes if box.category_id in (1, None)]
        self.by_name: dict[str, list[Box]] = defaultdict(list)
        self.by_number: dict[Any, list[Box]] = defaultdict(list)
        self.everywhere: list[Box] = []
        for box in boxes:
            if box.file_name:
                box.file_name = box.file_name.replace("\\", "/")
                self.by_name[PurePosixPath(box.file_name).name].append(box)
            elif (number := box.image_id if box.frame is None else box.frame) is not None:
                self.by_number[int(number) if str(number).isdecimal() else number].append(box)
            else:
                self.everywhere.append(box)

    def _named(self, item: Input) -> list[Box]:
        boxes = self.by_name.get(PurePosixPath(item.name).name, [])
        if len({box.file_name for box in boxes}) > 1 and item.path:  # the same name in several folders
            return [box for box in boxes if item.path.absolute().as_posix().endswith(f"/{box.file_name}")]
        return boxes

    def require_use(self, inputs: list[Input]) -> None:
        """Or a file for other images would look like images without people."""
        stems = [PurePosixPath(item.name).stem for item in inputs]
        numbered = any(stem.isdecimal() or stem in self.by_number for stem in stems) or any(
            i.kind != "image" for i in inputs
        )
        if (self.by_name or self.by_number) and not (any(map(self._named, inputs)) or (self.by_number and numbered)):
            raise UserError(f"{self.path}: none of its boxes names one of the inputs; give each a `file_name`")

    def of(self, item: Input, frame: Frame) -> list[Box]:
        stem = PurePosixPath(item.name).stem
        key = frame.index if item.kind != "image" else int(stem) if stem.isdecimal() else stem
        named = [box for box in self._named(item) if box.frame in (None, frame.index)]
        return [*named, *self.by_number.get(key, []), *self.everywhere]

    def corners(self, item: Input, frame: Frame) -> np.ndarray:
        """(N, 5), with the score. Annotations are clipped to the image, as they are in training and testing."""
        boxes = np.array([[*box.corners, box.score] for box in self.of(item, frame)], np.float32).reshape(-1, 5)
        if self.annotated:
            boxes[:, :4] = boxes[:, :4].clip(0, np.tile(frame.image.shape[1::-1], 2) - 1)
        return boxes
