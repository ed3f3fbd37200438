"""What a keypoint gesture model looks at: a hand, an upper body with or without hands, or any other skeleton."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mmgp.codecs.mirror import keypoint_flip_indices

_FINGERS = ("thumb", "forefinger", "middle_finger", "ring_finger", "pinky_finger")
HAND = ("wrist", *(f"{finger}{joint}" for finger in _FINGERS for joint in "1234"))  # in MMPose's names and order
SIDES = ("left", "right")
_ARM = ("shoulder", "elbow", "wrist")
ARMS = tuple(f"{side}_{joint}" for joint in _ARM for side in SIDES)
_HEADS = ("nose", "head")
_FINGERTIPS = HAND[4::4]
_KNUCKLES = HAND[5::4]
_MEDIAPIPE_HAND = (
    *(f"thumb_{joint}" for joint in ("cmc", "mcp", "ip", "tip")),
    *(
        f"{finger}_{joint}"
        for finger in ("index_finger", "middle_finger", "ring_finger", "pinky")
        for joint in ("mcp", "pip", "dip", "tip")
    ),
)
_OTHER_NAMES = {"hand_root": "wrist"} | dict(zip(_MEDIAPIPE_HAND, HAND[1:], strict=True))


def usual_names(names: Sequence[str]) -> list[str]:
    """The names in lower case with underscores, and with MediaPipe's names for a hand changed to MMPose's."""
    plain = ["_".join(name.lower().split()) for name in names]
    return [_OTHER_NAMES.get(name, name) for name in plain]


def name_on_body(name: str, side: str) -> str:
    """What a whole-body skeleton calls this keypoint of a hand."""
    return f"{side}_{'hand_root' if name == 'wrist' else name}"


def _is_hand(names: Sequence[str]) -> bool:
    return {*_FINGERTIPS, *_KNUCKLES} <= set(names)


def chosen_keypoints(available: Sequence[str]) -> tuple[str, ...]:
    """The keypoints that a new model takes from a source that has these. Of a person, those above the waist."""
    names = usual_names(available)
    if set(ARMS) <= set(names):
        hands = [name_on_body(name, side) for side in SIDES for name in HAND]
        head = [name for name in _HEADS if name in names][:1]
        return (*head, *ARMS, *(hands if set(hands) <= set(names) else ()))
    if _is_hand(names):
        return tuple(name for name in ("palm", *HAND) if name in names)
    return tuple(names)


class Part(NamedTuple):
    """A group of keypoints that is described around its own centre, and in its own size. All fields are indices."""

    points: np.ndarray
    centre: np.ndarray  # their mean is the centre
    extent: np.ndarray  # their root mean square distance from the centre is the size
    bones: np.ndarray  # (bones, 2), from the inner joint to the outer one
    tips: np.ndarray  # the points that move most


def _hand_part(index: dict[str, int]) -> Part:
    """`index` has the keypoints of one hand. A sensor may lack some of them, or have a `palm` and no `wrist`."""
    root = [index[name] for name in ("wrist", "palm") if name in index]
    fingers = [[index[name] for name in HAND if name.startswith(finger) and name in index] for finger in _FINGERS]
    bones = [bone for finger in fingers for bone in pairwise(root[:1] + finger)]
    points, palm = np.array(list(index.values())), root + [index[name] for name in _KNUCKLES]
    return Part(points, np.array(palm), points, np.array(bones), np.array([index[name] for name in _FINGERTIPS]))


def _body_part(index: dict[str, int]) -> Part:
    arms, head = [index[name] for name in ARMS], [index[name] for name in _HEADS if name in index]
    bones = [(arms[joint], arms[joint + 2]) for joint in range(4)]
    return Part(*map(np.array, (head + arms, arms[:2], head + arms[:2], bones, arms[2:])))


@dataclass(frozen=True)
class Subject:
    """The keypoints of whatever makes the gestures. Arrays of its points are (..., `point_count`, `dimensions`).

    Attributes:
        names: The keypoints of one hand or one person, from `chosen_keypoints`.
        dimensions: 2 or 3. The first coordinate runs across the picture, so a mirror changes its sign.
        two_hands: The points of the nearest other hand follow those of the hand itself.
    """

    names: tuple[str, ...]
    dimensions: int
    two_hands: bool = False

    @cached_property
    def is_hand(self) -> bool:
        return _is_hand(self.names)

    @cached_property
    def is_body(self) -> bool:
        return set(ARMS) <= set(self.names)

    @property
    def noun(self) -> str:
        return "hand" if self.is_hand else "person" if self.is_body else "skeleton"

    @property
    def point_count(self) -> int:
        return len(self.names) * (2 if self.two_hands else 1)

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """The first is the main one. Without it, the subject is out of view."""
        index = {name: place for place, name in enumerate(self.names)}
        if self.is_hand:
            other = {name: place + len(index) for name, place in index.items()}
            return (_hand_part(index), _hand_part(other)) if self.two_hands else (_hand_part(index),)
        if self.is_body:
            sides = [side for side in SIDES if name_on_body("wrist", side) in index]
            hands = ({name: index[name_on_body(name, side)] for name in HAND} for side in sides)
            return _body_part(index), *map(_hand_part, hands)
        every = np.arange(len(self.names))
        return (Part(every, every, every, np.zeros((0, 2), int), every),)

    @cached_property
    def flip_indices(self) -> list[int] | None:
        """The place of each point in a mirror image, or None if the names do not tell."""
        return list(range(self.point_count)) if self.is_hand else keypoint_flip_indices(self.names)

    def mirrored(self, points: np.ndarray) -> np.ndarray:
        assert self.flip_indices
        flipped = points[..., self.flip_indices, :]
        flipped[..., 0] *= -1
        return flipped

    def centre_and_size(self, points: np.ndarray, part: Part | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Of one part, by default the main one, as (..., 1, dimensions) and (..., 1, 1). NaN where it is not seen."""
        part = part or self.parts[0]
        centre = points.take(part.centre, -2).sum(-2, keepdims=True) / len(part.centre)
        squares = np.square(points.take(part.extent, -2) - centre)
        if (total := squares.sum((-2, -1), keepdims=True)).min(initial=1) > 0:  # as usual, all the points are seen
            return centre, np.sqrt(total / len(part.extent))
        squares = squares.sum(-1, keepdims=True)
        is_known = squares == squares
        size = np.sqrt(np.where(is_known, squares, 0).sum(-2, keepdims=True) / (is_known.sum(-2, keepdims=True) + 1e-9))
        return centre, np.where(size > 0, size, np.nan).astype(points.dtype)
