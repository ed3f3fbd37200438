"""MediaPipe's two hand networks: palms in a picture, and the landmarks of one hand in a turned crop."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mmgp.arrays import Floats, Pixels
from mmgp.codecs.boxes import overlaps
from mmgp.codecs.crop import place_in_image
from mmgp.errors import UserError
from mmgp.models.cards import PoseCard
from mmgp.models.mediapipe_hands import LANDMARK_SIDE, PALM_GRAPH, PALM_SIDE
from mmgp.models.model_file import Model
from mmgp.predict.pose.topdown import is_in_picture
from mmgp.predict.results import Person
from mmgp.predict.tracking.pose_nms import pose_nms
from mmgp.runtime.runtimes import run_model

MOST_HANDS = 4
LEAST_PRESENCE = 0.5
_SAME_PALM_IOU = 0.3
_STEADY_POINTS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]  # all but the fingers' outer joints


def _anchors(cells: int, each: int) -> np.ndarray:
    centres = (np.arange(cells) + 0.5) * PALM_SIDE / cells
    return np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2).repeat(each, axis=0)


_ANCHORS = np.vstack([_anchors(24, 2), _anchors(12, 6)])


class Region(NamedTuple):
    """A turned square of the picture, in pixels."""

    centre: np.ndarray
    side: float
    up: np.ndarray  # the unit vector that becomes "up" in the crop

    @property
    def to_picture(self) -> np.ndarray:
        """The (2, 3) matrix from the crop's pixels to the picture's."""
        linear = np.array([[-self.up[1], -self.up[0]], [self.up[0], -self.up[1]]]) * self.side / LANDMARK_SIDE
        return np.column_stack([linear, self.centre - linear.sum(1) * LANDMARK_SIDE / 2])


class Palm(NamedTuple):
    """One detection, with the region in which to look for its hand."""

    box: np.ndarray
    score: float
    region: Region


def _direction(vector: np.ndarray) -> np.ndarray:
    length = np.hypot(*vector)
    return vector / length if length > 0 else np.array([0.0, -1.0])


def region_around(points: np.ndarray) -> Region:
    """Where to look for a hand in the next frame, given its 21 landmarks in this one."""
    up = _direction(((points[5] + points[13]) / 2 + points[9]) / 2 - points[0])
    axes = np.array([[-up[1], up[0]], up])
    along = points[_STEADY_POINTS] @ axes.T
    low, high = along.min(0), along.max(0)
    return Region((low + high) / 2 @ axes + 0.1 * (high - low)[1] * up, max(2.0, 2 * float((high - low).max())), up)


class HandModel:
    """Finds hands in single pictures. `HandTracker` follows them through a video."""

    def __init__(self, model: Model, runtime: str, threads: int, precision: str) -> None:
        assert isinstance(model.card, PoseCard)
        if PALM_GRAPH not in model.tensors:
            raise UserError(f"{model.source}: lacks the palm detector; export MediaPipe's hands as a .mmgp file")
        self.card = model.card
        self._landmarks = run_model(model, runtime, threads, precision)
        self._palms = run_model(model._replace(graph=model.tensors[PALM_GRAPH].tobytes()), runtime, threads, precision)

    def palms(self, image: Pixels, threshold: float) -> list[Palm]:
        """The palms whose score is at least `threshold`, best first."""
        size = np.array(image.shape[1::-1])
        scale = size.max() / PALM_SIDE
        corner = (size - size.max()) / 2  # the picture is padded to a square on both sides
        matrix = np.array([[scale, 0, corner[0]], [0, scale, corner[1]]])
        canvas = cv2.warpAffine(image, matrix, (PALM_SIDE, PALM_SIDE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        rows = self._palms(canvas[None] * np.float32(1 / 255))[0]
        scores = 1 / (1 + np.exp(-rows[:, -1].clip(-30, 30)))
        kept = np.flatnonzero(scores >= max(threshold, 0.05))
        kept = kept[np.argsort(-scores[kept])]
        points = rows[kept, :-1].reshape(-1, 9, 2) * scale  # the centre, the size, and 7 points of the palm
        sizes, points = points[:, 1].copy(), points + (_ANCHORS[kept] * scale + corner)[:, None]
        boxes = np.hstack([points[:, 0] - sizes / 2, points[:, 0] + sizes / 2])
        found: list[Palm] = []
        remains = np.ones(len(kept), bool)
        while remains.any() and len(found) < 2 * MOST_HANDS:  # overlapping detections are averaged
            best = remains.argmax()
            same = remains & (overlaps(boxes[best], boxes)[0] > _SAME_PALM_IOU)
            same[best], weights = True, scores[kept]
            box, own = (np.average(values[same], 0, weights[same]) for values in (boxes, points))
            up, extent = _direction(own[4] - own[2]), box[2:] - box[:2]
            region = Region(own[0] + 0.5 * extent[1] * up, max(2.0, 2.6 * float(extent.max())), up)
            found.append(Palm(box, float(scores[kept[best]]), region))
            remains &= ~same
        return found

    def hand_in(self, image: Pixels, region: Region) -> Person:
        """The hand in that region. Its scores are all the network's confidence that there is one."""
        matrix, size = region.to_picture, (LANDMARK_SIDE, LANDMARK_SIDE)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        crop = cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        output = self._landmarks(crop[None] * np.float32(1 / 255))[0]
        points = (output[:63].reshape(21, 3)[:, :2] @ matrix[:, :2].T + matrix[:, 2]).astype(np.float32)
        presence, is_right = output[63:65].tolist()
        box = np.concatenate([points.min(0), points.max(0)])
        return Person(
            box, presence, points, np.full(21, presence, np.float32), hand="right" if is_right > 0.5 else "left"
        )

    def _refined(self, image: Pixels, region: Region) -> Person:
        """The landmarks give a better crop than a palm or a box does."""
        first = self.hand_in(image, region)
        second = self.hand_in(image, region_around(first.keypoints))
        return second if second.box_score >= min(LEAST_PRESENCE, first.box_score) else first

    def hands_in_photo(self, image: Pixels, threshold: float) -> list[Person]:
        hands = (self._refined(image, palm.region) for palm in self.palms(image, threshold))
        return pose_nms([hand for hand in hands if hand.box_score >= LEAST_PRESENCE])[:MOST_HANDS]

    def _in_box(self, image: Pixels, box: np.ndarray) -> Person:
        """A box does not say which way the hand points, so the palm detector looks at it first."""
        centre, side = (box[:2] + box[2:4]) / 2, float((box[2:4] - box[:2]).max())
        if not is_in_picture(box[None], image)[0]:
            return Person(box[:4], float(box[4]), np.tile(centre, (21, 1)), np.zeros(21, np.float32))
        corner = np.maximum(0, centre - side).astype(int)
        end = np.ceil(centre + side).astype(int)
        palms = self.palms(image[corner[1] : end[1], corner[0] : end[0]], 0)
        regions = [palm.region._replace(centre=palm.region.centre + corner) for palm in palms[:2]]
        regions.append(Region(centre, self.card.box_padding * side, np.array([0.0, -1.0])))
        hands = [self._refined(image, region) for region in regions]
        hand = max(hands, key=lambda one: one.box_score * (0.01 + overlaps(one.box, box[:4])[0, 0]))
        return Person(box[:4], float(box[4]), hand.keypoints, hand.scores, hand=hand.hand)

    def estimate(self, image: Pixels, boxes: np.ndarray) -> list[Person]:
        """One hand for each of the (N, 5) boxes: corners and score."""
        return [self._in_box(image, box) for box in boxes.astype(np.float32)]

    def keypoints_of_crops(self, crops: Sequence[Pixels], centres: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """As for `TopDownModel`."""
        margin = LANDMARK_SIDE * (1 - 1 / self.card.box_padding) / 2
        box = np.array([margin, margin, LANDMARK_SIDE - margin, LANDMARK_SIDE - margin, 1], np.float32)
        hands = [self._in_box(crop, box) for crop in crops]
        fractions = np.array([hand.keypoints for hand in hands]) / LANDMARK_SIDE
        return place_in_image(fractions, centres, sizes), np.array([hand.scores for hand in hands])
