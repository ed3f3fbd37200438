"""Runs a top-down pose model as its card describes it: from boxes to crops, and from crops to keypoints.

After a network has run, the CPU's caches are cold, and each small call of NumPy costs several times its usual time. So
the few numbers of a box are plain Python floats where that is possible.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from mmgp.arrays import Floats, Pixels
from mmgp.codecs import heatmaps, simcc
from mmgp.codecs.crop import crop, crop_regions, place_in_image
from mmgp.errors import UserError, notify
from mmgp.models.cards import PoseCard
from mmgp.models.probe import probe_batch
from mmgp.predict.results import Person
from mmgp.runtime.loading import Network
from mmgp.runtime.runtimes import output_for_pictures

_BATCH = 16
# SimCC's outputs have no fixed range. Most peak at about 1, but with the loss of some RTMW models they peak at 10.
_HIGHEST_USUAL_PEAK, _TENFOLD = 2.0, 10.0


def is_in_picture(boxes: NDArray, image: Pixels) -> NDArray[np.bool_]:
    """For each corner box, whether it covers any part of the image."""
    height, width = image.shape[:2]
    corners = boxes[:, :4].tolist()
    return np.array([min(x2, width) > max(x1, 0) and min(y2, height) > max(y1, 0) for x1, y1, x2, y2 in corners], bool)


class TopDownModel:
    """Crops, runs and decodes. With `flip`, it averages each result with that of the mirrored crop."""

    def __init__(self, network: Network, flip: bool) -> None:
        assert isinstance(network.card, PoseCard)
        if flip and network.card.flip_indices is None:
            raise UserError("the model's keypoints have no left and right pairs, so it cannot be flipped")
        self.card = network.card
        self.run = network.run
        self.flip = flip
        self._score_scale = 1.0
        if self.card.codec == "simcc":  # such a model usually shows its scale even on a picture without a person
            self.decoded(self.run(probe_batch(self.card.input_shape))[0])

    def _note_scale(self, scores: Floats) -> None:
        if self._score_scale == 1 and np.quantile(scores, 0.75) > _HIGHEST_USUAL_PEAK:
            self._score_scale = _TENFOLD
            notify("This model scores keypoints from 0 to 10, so its scores are divided by 10.")

    def _outputs(self, crops: Sequence[Pixels]) -> Floats:
        card = self.card
        in_order = crops if card.channel_order == "rgb" else [cv2.cvtColor(one, cv2.COLOR_RGB2BGR) for one in crops]
        if self.flip:
            in_order = [*in_order, *(cv2.flip(one, 1) for one in in_order)]
        outputs = output_for_pictures(self.run, in_order, card)
        if not self.flip:
            return outputs
        plain, mirrored = np.split(outputs, 2)
        if card.codec == "simcc":
            return simcc.merge_flipped(plain, mirrored, card.flip_indices or (), card.input_size)
        return heatmaps.merge_flipped(plain, mirrored, card.flip_indices or (), card.flip_shift)

    def decoded(self, maps: Floats) -> tuple[NDArray, Floats]:
        """From the outputs for M keypoints to (M, 2) fractions of the crop, and (M,) scores."""
        if self.card.codec == "simcc":
            fractions, scores = simcc.decode_simcc(maps, self.card.input_size, self.card.simcc_blur)
            self._note_scale(scores)
            return fractions, scores / np.float32(self._score_scale)
        if self.card.codec == "megvii":
            return heatmaps.decode_megvii(maps, self.card.blur_kernel)
        if self.card.codec == "udp":
            return heatmaps.decode_udp(maps, self.card.blur_kernel)
        if self.card.codec == "dark":
            return heatmaps.decode_dark(maps, self.card.blur_kernel)
        return heatmaps.decode_msra(maps)

    def keypoints_of_crops(self, crops: Sequence[Pixels], centres: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """Returns the (N, K, 2) keypoints in the image that the RGB crops were cut from, and their (N, K) scores."""
        outputs = self._outputs(crops)
        if outputs.ndim != (3 if self.card.codec == "simcc" else 4) or outputs.shape[1] != len(self.card.keypoints):
            raise UserError(f"the model's output of {outputs.shape} does not fit its description")
        fractions, scores = self.decoded(outputs.reshape(-1, *outputs.shape[2:]))
        if not math.isfinite(sum(scores.tolist())):
            raise UserError("the model's output is not finite, so its weights are damaged")
        return place_in_image(fractions.reshape(len(crops), -1, 2), centres, sizes), scores.reshape(len(crops), -1)

    def estimate(self, image: Pixels, boxes: NDArray) -> list[Person]:
        """One pose for each of the (N, 5) boxes: corners and score.

        A box that holds nothing of the picture gets all its keypoints at its centre, with scores of 0.
        """
        card, boxes = self.card, boxes.astype(np.float32)
        centres, sizes = crop_regions(boxes[:, :4], card.input_size, card.box_padding)
        poses: dict[int, tuple[Floats, Floats]] = {}
        visible = [row for row, is_in in enumerate(is_in_picture(boxes, image)) if is_in]
        for start in range(0, len(visible), _BATCH):
            rows = visible[start : start + _BATCH]
            crops = [crop(image, centres[row], sizes[row], card.input_size, card.udp_crop) for row in rows]
            points, scores = self.keypoints_of_crops(crops, centres.take(rows, 0), sizes.take(rows, 0))
            poses |= {row: (points[place], scores[place]) for place, row in enumerate(rows)}
        return [
            Person(box[:4], float(box[4]), *(poses.get(row) or self._unseen_pose(centres[row])))
            for row, box in enumerate(boxes)
        ]

    def _unseen_pose(self, centre: Floats) -> tuple[Floats, Floats]:
        count = len(self.card.keypoints)
        return np.tile(centre, (count, 1)), np.zeros(count, np.float32)
