"""Finding the splits of a COCO keypoints export."""

import re
from pathlib import Path
from typing import Any

from mmgp.errors import UserError
from mmgp.files.paths import is_hidden
from mmgp.pose.data.annotations import image_path, read_annotations

_SPLIT_WORD = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")


def _annotation_files(root: Path) -> list[Path]:
    files = [path for pattern in ("*.json", "*/*.json") for path in sorted(root.glob(pattern))]
    files = [path for path in files if not any(map(is_hidden, path.relative_to(root).parts))]
    files = [path for path in files if "keypoints" in path.name] or files
    # Beside the annotations may lie notes, results or detections.
    return [path for path in files if b"categories" in path.read_bytes().replace(b"\0", b"")] or files


def _image_folder(root: Path, file: Path, split: str | None) -> Path:
    subset = file.stem.removeprefix("person_keypoints_")
    names = [subset, *([split] if split else [])]
    folders = [file.parent, *(parent / name for name in names for parent in (root / "images", root))]
    folders += [file.parent / "images", root / "images", root / "data", root]
    images = list(read_annotations(file).images.values())[:50]
    return max(folders, key=lambda folder: sum(image_path(folder, image.file_name).is_file() for image in images))


def find_splits(root: Path) -> dict[str, dict[str, Any]]:
    """The dataset arguments of train, val and test. What the export lacks is taken from what it has."""
    if not root.is_dir():
        raise UserError(f"{root}: no such folder; give your dataset with --data-root")
    by_split: dict[str | None, Path] = {}
    for file in _annotation_files(root):
        word = _SPLIT_WORD.search(file.relative_to(root).as_posix().lower())
        split = word[1] if word else None
        if split in by_split:
            raise UserError(f"{root}: both {by_split[split].name} and {file.name} could be the {split or 'only'} split")
        by_split[split] = file
    if not by_split:
        raise UserError(f"{root}: no COCO keypoints file (*.json) in it or in its folders")
    if None in by_split and "train" in by_split:
        raise UserError(f"{by_split[None]}: its name does not say which split it is; rename it or move it away")
    found = {
        split or "train": {
            "ann_file": str(file.relative_to(root)),
            "data_prefix": {"img": str(_image_folder(root, file, split).relative_to(root))},
        }
        for split, file in by_split.items()
    }
    if "train" in found and "val" not in found:
        found["train"], found["val"] = found["train"] | {"part": "train"}, found["train"] | {"part": "val"}
    return {"test": found["val"], **found} if "val" in found else found
