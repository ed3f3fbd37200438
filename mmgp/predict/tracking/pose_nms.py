"""Non-maximum suppression (NMS) of poses: it finds two poses that show the same person, and keeps the better one."""

from collections.abc import Sequence

import numpy as np

from mmgp.predict.results import Person

_NEAR = 0.08  # of the smaller box's longer side: two keypoints this close are the same
_SAME_FRACTION = 0.6


def longer_side(box: np.ndarray) -> float:
    left, top, right, bottom = box[:4].tolist()
    return max(1.0, right - left, bottom - top)


def is_same_pose(first: Person, second: Person) -> bool:
    """Returns whether most keypoints of the two poses coincide.

    Each keypoint is weighted by its lower score, since a box on half of a person gives only half of a skeleton.
    """
    reach = _NEAR * min(longer_side(first.box), longer_side(second.box))
    offsets = first.keypoints - second.keypoints
    near = np.hypot(offsets[:, 0], offsets[:, 1]) < reach
    if not np.count_nonzero(near):  # as for most pairs
        return False
    weights = np.minimum(first.scores, second.scores).clip(1e-3)
    return bool((weights * near).sum() > _SAME_FRACTION * weights.sum())


def quality(person: Person) -> float:
    return person.box_score * float(person.scores.clip(1e-3).mean())


def pose_nms(people: Sequence[Person]) -> list[Person]:
    """Keeps only the best pose of each person. Two different people are both kept, even if their boxes overlap."""
    kept: list[Person] = []
    for person in sorted(people, key=quality, reverse=True):
        if not any(is_same_pose(person, other) for other in kept):
            kept.append(person)
    return [person for person in people if any(person is other for other in kept)]
