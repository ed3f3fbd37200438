"""The common skeletons, for published ONNX files, which do not name their keypoints. The names are MMPose's."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any

from mmgp.codecs.keypoints.subject import HAND, SIDES
from mmgp.codecs.mirror import keypoint_flip_indices

_JOINTS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_BODY = ["nose", *(f"{side}_{joint}" for joint in _JOINTS for side in SIDES)]
_BODY_CHAINS = [(3, 1, 0, 2, 4), (9, 7, 5, 6, 8, 10), (15, 13, 11, 12, 14, 16), (5, 11), (6, 12)]
_FOOT = ("big_toe", "small_toe", "heel")
_FINGERS = HAND[1:]
# The 68 face points are runs that a mirror reverses, except for the nose's bridge and the eyes.
_FACE_RUNS = ((0, 16), (17, 26), (31, 35), (48, 54), (55, 59), (60, 64), (65, 67))
_EYE_PAIRS = ((36, 45), (37, 44), (38, 43), (39, 42), (40, 47), (41, 46))


def _hand_chains(root: int) -> list[tuple[int, ...]]:
    return [(root, *range(root + 1 + 4 * finger, root + 5 + 4 * finger)) for finger in range(5)]


def _fields(names: list[str], chains: list[Any], flip_indices: list[int] | None) -> dict[str, Any]:
    links = [link for chain in chains for link in pairwise(chain)]
    return {"keypoints": names, "skeleton": links, "flip_indices": flip_indices, "sigmas": [0.05] * len(names)}


def _halpe26() -> dict[str, Any]:
    names = [*_BODY, "head", "neck", "hip", *(f"{side}_{part}" for part in _FOOT for side in SIDES)]
    feet = [(15 + point % 2, point) for point in range(20, 26)]
    return _fields(names, [*_BODY_CHAINS, (17, 18, 19), *feet], keypoint_flip_indices(names))


def _whole_body() -> dict[str, Any]:
    names = [*_BODY, *(f"{side}_{part}" for side in SIDES for part in _FOOT), *(f"face-{n}" for n in range(68))]
    names += [f"{side}_{part}" for side in SIDES for part in ("hand_root", *_FINGERS)]
    mirrored, face = keypoint_flip_indices(names) or [], names.index("face-0")
    runs = [(point, first + last - point) for first, last in _FACE_RUNS for point in range(first, last + 1)]
    for one, other in (*runs, *_EYE_PAIRS):
        mirrored[face + one], mirrored[face + other] = face + other, face + one
    feet = [(15 + (point >= 20), point) for point in range(17, 23)]
    return _fields(names, [*_BODY_CHAINS, *feet, *_hand_chains(91), *_hand_chains(112)], mirrored)


# Each is the part of a pose card that describes the keypoints.
SKELETONS = {
    "coco": _fields(_BODY, _BODY_CHAINS, keypoint_flip_indices(_BODY)),
    "halpe26": _halpe26(),
    "coco_wholebody": _whole_body(),
    "coco_wholebody_hand": _fields(list(HAND), _hand_chains(0), list(range(21))),
}


def unnamed_skeleton(count: int) -> dict[str, Any]:
    return _fields([f"keypoint_{number}" for number in range(1, count + 1)], [], None)


def is_person(keypoints: Collection[str]) -> bool:
    """Whether the skeleton has a person's arms and legs."""
    return set(_BODY[5:]) <= set(keypoints)


def is_hand(keypoints: Collection[str]) -> bool:
    return set(_FINGERS) <= set(keypoints)
