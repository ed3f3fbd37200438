"""Reading a file of boxes, in COCO's results format."""

from pydantic import BaseModel, ConfigDict

from mmgp.errors import UserError
from mmgp.files.paths import PathLike
from mmgp.files.reading import read_json, validated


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
