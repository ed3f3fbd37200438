"""Measures whether two forms of one network give the same results."""

import numpy as np

from mmgp.arrays import Floats
from mmgp.codecs.boxes import overlaps
from mmgp.models.cards import Card, DetectorCard
from mmgp.models.probe import relative_difference

HALF_PRECISION_TOLERANCE = 0.03  # of the largest output
CLEAR_SCORE = 0.3  # from which a box or a keypoint counts as found
_LEAST_IOU, _MOST_SCORE_CHANGE = 0.9, 0.05


def _boxes_and_scores(rows: Floats, card: DetectorCard) -> tuple[Floats, Floats]:
    return rows[:, :4], rows[:, 4:].max(1) if card.output == "dense" else rows[:, 4]


def box_overlaps(found: Floats, expected: Floats, card: DetectorCard, score_change: float) -> np.ndarray:
    """For each clear box of one picture, its best IoU with a found box whose score differs by at most so much."""
    (boxes, scores), (others, other_scores) = (_boxes_and_scores(rows, card) for rows in (expected, found))
    is_clear = scores >= CLEAR_SCORE
    has_like_score = np.abs(scores[is_clear, None] - other_scores) <= score_change
    return np.where(has_like_score, overlaps(boxes[is_clear], others), 0).max(1, initial=0)


def agrees(found: Floats, expected: Floats, card: Card) -> bool:
    """Compares the outputs for one sample. A detector's boxes may come in any order, but none may be lost or added."""
    if not isinstance(card, DetectorCard):
        return relative_difference(found, expected) <= HALF_PRECISION_TOLERANCE
    pairs = (found, expected), (expected, found)
    return all((box_overlaps(*pair, card, _MOST_SCORE_CHANGE) >= _LEAST_IOU).all() for pair in pairs)
