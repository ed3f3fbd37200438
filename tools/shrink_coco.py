"""shrink_coco.py SOURCE TARGET: a copy of a COCO keypoints dataset with small images, for measure_gpu.sh."""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

LONG_SIDE, QUALITY = 320, 50


def shrink(source: Path, target: Path, split: str) -> None:
    name = f"annotations/person_keypoints_{split}.json"
    content, scales = json.loads((source / name).read_bytes()), {}
    for folder in split, "annotations":
        (target / folder).mkdir(parents=True, exist_ok=True)
    for entry in content["images"]:
        with Image.open(source / split / entry["file_name"]) as image:
            image.thumbnail((LONG_SIDE, LONG_SIDE))
            image.save(target / split / entry["file_name"], quality=QUALITY, optimize=True)
            scales[entry["id"]] = image.width / entry["width"], image.height / entry["height"]
            entry["width"], entry["height"] = image.size
    for person in content["annotations"]:
        x, y = scales[person["image_id"]]
        person.pop("segmentation", None)
        person["keypoints"] = (np.reshape(person["keypoints"], (-1, 3)) * (x, y, 1)).round(1).ravel().tolist()
        person["bbox"], person["area"] = (
            np.multiply(person["bbox"], (x, y, x, y)).round(1).tolist(),
            person["area"] * x * y,
        )
    (target / name).write_text(json.dumps(content, separators=(",", ":")))


if __name__ == "__main__":
    for part in "train2017", "val2017":
        shrink(Path(sys.argv[1]), Path(sys.argv[2]), part)
