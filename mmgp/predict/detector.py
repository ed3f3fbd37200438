"""Finding people, or whatever a model's skeleton belongs to."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from mmgp.arrays import Pixels
from mmgp.codecs.normalising import normalised
from mmgp.errors import UserError, first_few
from mmgp.files.paths import PathLike, sha256
from mmgp.models import cards
from mmgp.models.downloads import cache_folder
from mmgp.runtime.loading import Network, file_kind, load_network, local_file
from mmgp.runtime.plugin import open_mmdet_checkpoint

PERSON_DETECTOR = (
    "https://download.openmmlab.com/mmpose/v1/projects/rtmpose/rtmdet_nano_8xb32-100e_coco-obj365-person-05d8511e.pth"
)


class Detector:
    """An RGB image gives (N, 5) boxes: corners and score, best first."""

    def __init__(
        self,
        source: PathLike,
        config: str | None = None,
        name: str | None = None,
        threshold: float = 0.3,
        threads: int | None = None,
    ) -> None:
        self.threshold, path = threshold, local_file(source)
        self._find: Callable[[Pixels], np.ndarray] = self._find_with_onnx
        if file_kind(path) == "checkpoint" and not (path := self._converted(path, config)).is_file():
            self._find, classes = self._find_with_torch, self._torch.classes
        else:
            self._network: Network = load_network(path, "detector", threads=threads)
            assert isinstance(self._network.card, cards.DetectorCard)
            self._card, classes = self._network.card, self._network.card.classes
        if (name or len(classes) > 1) and (name or "person") not in classes:
            choices = first_few(list(classes), 10)
            raise UserError(f"{source}: has no class {name or 'person'!r}; choose --detector-class from {choices}")
        self._label = classes.index(name or "person") if len(classes) > 1 else 0

    def _converted(self, checkpoint: Path, config: str | None) -> Path:
        """The cached ONNX file, which does not come to exist for a detector that only PyTorch runs."""
        key = sha256(checkpoint)
        if config:  # its bases may have changed, so it has to be read
            self._torch = open_mmdet_checkpoint(checkpoint, config)
            key += str(self._torch.cfg.to_dict())
        digest = hashlib.sha256(key.encode()).hexdigest()[:32]
        cached = cache_folder() / "models" / f"detector-{digest}-v{cards.VERSION}.onnx"
        if not cached.is_file():
            if not config:
                self._torch = open_mmdet_checkpoint(checkpoint, None)
            if self._torch.card():
                self._torch.export(cached)
        return cached

    def _find_with_torch(self, image: Pixels) -> np.ndarray:
        boxes, scores, labels = self._torch(image)
        return np.column_stack([boxes, scores])[(labels == self._label) & (scores >= self.threshold)]

    def _find_with_onnx(self, image: Pixels) -> np.ndarray:
        card, size = self._card, np.array(image.shape[1::-1])
        width, height = np.maximum(1, size * (card.input_size[0] / size.max()) + 0.5).astype(int)
        padded = np.full((*card.input_size[::-1], 3), card.pad_value, np.uint8)
        padded[:height, :width] = cv2.resize(image, (width, height))[..., :: -1 if card.channel_order == "bgr" else 1]
        dense = self._network.run(normalised([padded], card.mean, card.std))[0]
        dense = dense[dense[:, 4 + self._label] >= self.threshold]
        boxes = dense[:, :4].clip(0, card.input_size[0]) * np.tile(size / (width, height), 2)
        scores = dense[:, 4 + self._label]
        kept = cv2.dnn.NMSBoxes(
            np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).tolist(), scores.tolist(), 0, card.nms_iou
        )
        return np.column_stack([boxes, scores])[np.asarray(kept, int)]

    def __call__(self, image: Pixels) -> np.ndarray:
        return self._find(image).astype(np.float32)
