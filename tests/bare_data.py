"""Small datasets and media of noise, for tests of what is read and not of what is learnt."""

import itertools
import json
from pathlib import Path

import av
import numpy as np
from PIL import Image

_seeds = itertools.count()


def placed(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return Path(name)


def save(name, content, encoding="utf-8"):
    placed(name).write_text(content if isinstance(content, str) else json.dumps(content), encoding)


def noise(size=(64, 48)):
    return Image.fromarray(np.random.default_rng(next(_seeds)).integers(0, 255, (6, 8, 3), np.uint8)).resize(size)


def save_photos(*names, **options):
    for name in names:
        noise().save(placed(name), **options)


def save_videos(*names, frames=2, codec="libx264", **options):
    for name in names:
        with av.open(str(placed(name)), "w") as file:
            stream = file.add_stream(codec, 12, width=64, height=48, options={"g": "5", **options})
            for frame in [*(av.VideoFrame.from_image(noise()) for _ in range(frames)), None]:
                file.mux(stream.encode(frame))


def save_classes(folder, classes=("wave", "clap"), each=3):
    save_videos(*(f"{folder}/{name}/{name}_{number}.mp4" for name in classes for number in range(each)))


def save_coco(name, files=5, keypoints=("top", "left_tip", "right_tip"), folder=None, change=None):
    """One object in each picture. `change` may edit the content before it is saved."""
    files = [f"{Path(name).stem}_{number}.jpg" for number in range(files)] if isinstance(files, int) else files
    save_photos(*(Path(folder or Path(name).parent, file) for file in files))
    points = [value for k in range(len(keypoints)) for value in (14 + 5 * k % 30, 12 + 7 * k % 24, 2)]
    content = {
        "images": [{"id": i, "file_name": file, "width": 64, "height": 48} for i, file in enumerate(files, 1)],
        "annotations": [
            {"id": i, "image_id": i, "category_id": 1, "bbox": [10, 8, 40, 32], "keypoints": list(points)}
            | {"num_keypoints": len(keypoints), "area": 900, "iscrowd": 0}
            for i in range(1, len(files) + 1)
        ],
        "categories": [{"id": 1, "name": "thing", "keypoints": list(keypoints), "skeleton": [[1, 2]]}],
    }
    if change:
        change(content)
    save(name, content)
    return content
