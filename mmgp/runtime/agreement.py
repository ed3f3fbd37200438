"""Measures whether two forms of one network give the same results."""

from typing import NamedTuple

import numpy as np

from mmgp.arrays import Floats
from mmgp.codecs.boxes import overlaps
from mmgp.models.cards import Card, DetectorCard

HALF_PRECISION_TOLERANCE = 0.03  # of the largest output
CLEAR_SCORE = 0.3  # from which a box or a keypoint counts as found
_LEAST_PEAK = 0.5  # the outputs for a crop that shows nobody are all small, and so are not held to their own size


class Tolerance(NamedTuple):
    """How far two results may differ."""

    output: float  # as a fraction of the largest value
    least_iou: float
    score: float  # of a box


_USUAL = Tolerance(HALF_PRECISION_TOLERANCE, 0.9, 0.05)
# In 8 bits, the tiniest difference changes how later layers round. So two correct runtimes differ from each other
# about as much as each does from float32.
IN_8_BITS = Tolerance(0.35, 0.6, 0.2)


def _boxes_and_scores(rows: Floats, card: DetectorCard) -> tuple[Floats, Floats]:
    return rows[:, :4], rows[:, 4:].max(1) if card.output == "dense" else rows[:, 4]


def box_overlaps(found: Floats, expected: Floats, card: DetectorCard, score_change: float) -> np.ndarray:
    """For each clear box of one picture, its best IoU with a found box whose score differs by at most so much."""
    (boxes, scores), (others, other_scores) = (_boxes_and_scores(rows, card) for rows in (expected, found))
    is_clear = scores >= CLEAR_SCORE
    has_like_score = np.abs(scores[is_clear, None] - other_scores) <= score_change
    return np.where(has_like_score, overlaps(boxes[is_clear], others), 0).max(1, initial=0)


def agrees(found: Floats, expected: Floats, card: Card, tolerance: Tolerance = _USUAL) -> bool:
    """Compares the outputs for one sample. A detector's boxes may come in any order, but none may be lost or added."""
    if not isinstance(card, DetectorCard):
        allowed = tolerance.output * max(_LEAST_PEAK, float(np.abs(expected).max()))
        return found.shape == expected.shape and bool((np.abs(found - expected) <= allowed).all())
    pairs = (found, expected), (expected, found)
    return all((box_overlaps(*pair, card, tolerance.score) >= tolerance.least_iou).all() for pair in pairs)


def all_agree(found: Floats, expected: Floats, card: Card, graph: bytes) -> bool:
    """Compares the outputs of two runtimes for a batch."""
    tolerance = IN_8_BITS if b"QuantizeLinear" in graph else _USUAL
    return all(agrees(*pair, card, tolerance) for pair in zip(found, expected, strict=True))
