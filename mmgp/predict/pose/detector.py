"""Finds the boxes of people, or of the other objects that a pose model is for."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmgp.arrays import Pixels
from mmgp.errors import UserError, first_few
from mmgp.files.cache import cache_folder, is_cached, trim_cache, writing_to_cache
from mmgp.files.paths import PathLike, sha256, sha256_of_text
from mmgp.models import cards
from mmgp.models.model_file import Model
from mmgp.models.onnx_file import input_shape, parsed_graph
from mmgp.runtime.loading import file_kind, local_file, model_for
from mmgp.runtime.plugin import has_card, open_mmdet_checkpoint
from mmgp.runtime.runtimes import onnx_graph, output_for_pictures, run_model, thread_count
from mmgp.runtime.sessions import Run

_STRIDE = 32
_TILE_OVERLAP, _TILE_EDGE_PIXELS = 0.3, 3
_LARGEST_SIZE = 4096


def _suppressed(found: np.ndarray, iou: float) -> np.ndarray:
    rectangles = np.hstack([found[:, :2], found[:, 2:4] - found[:, :2]])
    return found[np.asarray(cv2.dnn.NMSBoxes(rectangles.tolist(), found[:, 4].tolist(), 0, iou), int)]


def _tile_starts(length: int, tile: int) -> list[int]:
    count = 1 + max(0, math.ceil((length - tile) / (tile * (1 - _TILE_OVERLAP))))
    return np.linspace(0, max(0, length - tile), count).astype(int).tolist()


class GraphDetector:
    """Gives (N, 5) boxes of one class from an exported detector."""

    def __init__(self, model: Model, run: Run, size: int | None, panoramas: bool) -> None:
        assert isinstance(model.card, cards.DetectorCard)
        assert model.graph
        self.card = model.card
        self.classes = model.card.classes
        self.size = size
        self.panoramas = panoramas
        self.takes_any_size = None in input_shape(parsed_graph(model.graph, model.source), model.source)[2:]
        self.run = run

    def _on_canvas(self, image: Pixels, canvas: tuple[int, ...], label: int, threshold: float) -> np.ndarray:
        card, size = self.card, np.array(image.shape[1::-1])
        ratio = float(min(canvas / size))
        # Match the program that usually runs such a file: mmdet rounds the size, and rtmlib rounds it down.
        is_dense = card.output == "dense"
        width, height = np.maximum(1, size * ratio + 0.5 * is_dense).astype(int)
        padded = np.full((*canvas[::-1], 3), card.pad_value, np.uint8)
        resized = cv2.resize(image, (width, height))
        padded[:height, :width] = cv2.cvtColor(resized, cv2.COLOR_RGB2BGR) if card.channel_order == "bgr" else resized
        rows = output_for_pictures(self.run, [padded], card)[0]
        if not is_dense:
            rows = rows[(rows[:, 5] == label) & (rows[:, 4] >= threshold) & (rows[:, 4] > 0)]
            return np.column_stack([rows[:, :4] / ratio, rows[:, 4]])
        rows = rows[rows[:, 4 + label] >= threshold]
        boxes = rows[:, :4].clip(0, max(canvas)) * np.tile(size / (width, height), 2)
        return _suppressed(np.column_stack([boxes, rows[:, 4 + label]]), card.nms_iou)

    def _in_tiles(self, image: Pixels, side: int, label: int, threshold: float) -> np.ndarray:
        """Runs a graph of a fixed size on overlapping tiles.

        It also runs the graph on the whole picture, to find the people who are too large for a tile.
        """
        height, width = image.shape[:2]
        parts = [self._on_canvas(image, self.card.input_size, label, threshold)]
        for left, top in product(_tile_starts(width, side), _tile_starts(height, side)):
            found = self._on_canvas(image[top : top + side, left : left + side], self.card.input_size, label, threshold)
            margin = _TILE_EDGE_PIXELS * side / max(self.card.input_size)
            touches = np.hstack([found[:, :2] < margin, found[:, 2:4] > side - margin])
            is_inner_edge = np.array([left > 0, top > 0, left + side < width, top + side < height])
            parts.append(found[~(touches & is_inner_edge).any(1)] + np.array([left, top, left, top, 0]))
        return _suppressed(np.vstack(parts), min(self.card.nms_iou, 0.5))

    def boxes_of(self, image: Pixels, label: int, threshold: float) -> np.ndarray:
        own_size, (height, width), size = max(self.card.input_size), image.shape[:2], self.size
        if not size and self.panoramas and width > 2 * height:
            size = min(_LARGEST_SIZE, round(own_size * width / height * 3 / 4))
        longer = max(height, width)
        if size and size != own_size and self.takes_any_size:
            canvas = tuple(_STRIDE * math.ceil(side * size / longer / _STRIDE) for side in (width, height))
            return self._on_canvas(image, canvas, label, threshold)
        if size and size > own_size:
            return self._in_tiles(image, math.ceil(longer * own_size / size), label, threshold)
        return self._on_canvas(image, self.card.input_size, label, threshold)


def _from_checkpoint(checkpoint: Path, config: str | None, size: int | None) -> Any:
    """Returns an RTMDet as an ONNX model, which is cached. Any other detector is returned as a PyTorch model."""
    # The files that a config inherits from may have changed, so the cache's key needs its whole content.
    in_torch = open_mmdet_checkpoint(checkpoint, config, size) if config else None
    key = f"{sha256(checkpoint)} {size} {in_torch and in_torch.cfg.to_dict()}"
    cached = cache_folder("models") / f"detector-{sha256_of_text(key)[:32]}-v{cards.VERSION}.onnx"
    if not config and not is_cached(cached) and has_card(checkpoint):
        with writing_to_cache(cached) as partial:
            partial.write_bytes(onnx_graph(model_for("detector", checkpoint)))
    if not is_cached(cached):
        in_torch = in_torch or open_mmdet_checkpoint(checkpoint, None, size)
        if not in_torch.card():
            return in_torch
        in_torch.export(cached)
        cached.chmod(0o600)
        trim_cache()
    return model_for("detector", cached)


def _label_of(name: str | None, classes: Sequence[str], source: PathLike) -> int:
    """Returns the index of the class to find.

    MMDeploy's files do not name their classes. There, people are taken to be class 0, as they are in COCO and in a
    detector of one class.
    """
    if name and name.isdecimal() and int(name) < (len(classes) or math.inf):
        return int(name)
    if (not name and len(classes) <= 1) or (name == "person" and not classes):
        return 0
    if (name or "person") not in classes:
        choices = f"from {first_few(list(classes), 10)}" if classes else "by its number"
        raise UserError(f"{source}: has no class {name or 'person'!r}; choose --detector-class {choices}")
    return classes.index(name or "person")


class Detector:
    """Takes an RGB image, and returns (N, 5) boxes as corners and a score, with the best first.

    `size` is the length in pixels to which the picture's longer side is scaled. By default it is the detector's own.
    With `panoramas`, a picture that is more than twice as wide as high is scaled to the height that a 4:3 picture would
    get.
    """

    def __init__(
        self,
        source: PathLike,
        config: str | None = None,
        name: str | None = None,
        threshold: float = 0.3,
        threads: int | None = None,
        size: int | None = None,
        panoramas: bool = False,
        runtime: str = "auto",
        precision: str = "float32",
    ) -> None:
        if size is not None and not _STRIDE <= size <= _LARGEST_SIZE:
            raise UserError(f"the detector's size must be from {_STRIDE} to {_LARGEST_SIZE}, but got {size}")
        size, path = size and _STRIDE * round(size / _STRIDE), local_file(source)
        opened = (
            _from_checkpoint(path, config, size) if file_kind(path) == "checkpoint" else model_for("detector", path)
        )
        if isinstance(opened, Model):
            runtime = "auto" if runtime in ("engine", "cuda") else runtime  # those two are meant for the pose model
            opened = GraphDetector(
                opened, run_model(opened, runtime, thread_count(threads), precision), size, panoramas
            )
        self._finder = opened
        self._label = _label_of(name, self._finder.classes, source)
        self.threshold = threshold

    def __call__(self, image: Pixels, threshold: float | None = None) -> np.ndarray:
        found = self._finder.boxes_of(image, self._label, self.threshold if threshold is None else threshold)
        return found[(found[:, 2:4] > found[:, :2]).all(1)].astype(np.float32)  # early in training, some are inverted
