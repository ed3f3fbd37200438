"""Joins pieces into streams, with the right answer for each tick.

From one piece to the next, the subject leaves the view, jumps as at a cut, or glides. After a movement, that glide is
its return stroke.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from mmgp.codecs.keypoints.outputs import LONGEST_GESTURE_S
from mmgp.codecs.keypoints.shapes import comparable_shapes, is_seen, nearest_distance
from mmgp.teaching.idling import glide, still
from mmgp.teaching.lesson import Lesson
from mmgp.teaching.pieces import NO_GESTURE, RANDOM_DOUBT, Piece, PieceMaker
from mmgp.teaching.variation import with_tracking_faults

_AFTER_S, _UNSURE_AFTER_S = 0.2, 0.45  # a movement is the right answer for so long after its end, and then may be
_TIMED_EARLY_S, _SHORTEST_ANSWER_S = 0.27, 0.4
_TIMED_LATE_S = 0.27  # only what follows tells a timed movement from another that starts in the same way
_STRETCHES = np.log([0.5, 4])  # pictures of 16:9 and of 9:16 differ by 3.2, and people differ too
_LEAVING_SHARE, _CUT_SHARE = 0.2, 0.15
_GLIDE_WEIGHT = 0.3  # since a glide may look like a gesture by chance


class Stream(NamedTuple):
    """Each array has one row for each tick."""

    points: np.ndarray
    which: np.ndarray  # the gesture that is under way or has just ended, or NO_GESTURE
    whether: np.ndarray  # whether it is time to report it
    weight: np.ndarray  # of `whether`. It is 0 where either answer would do.
    seconds: np.ndarray  # since that gesture started, and since it ended


class StreamMaker:
    """Makes any number of different streams from one lesson.

    Args:
        stretch: Stretch most streams sideways, as if their picture had another shape than was assumed.
    """

    def __init__(self, lesson: Lesson, seed: int = 0, stretch: bool = False) -> None:
        self.lesson, self.subject, self._stretch = lesson, lesson.subject, stretch
        self._pieces = PieceMaker(lesson, np.random.default_rng(seed))

    def _lowered(self, points: np.ndarray) -> np.ndarray:
        """The ticks in which a hand may be lowered from these points, and may relax. Reversed, it is raised."""
        rng, subject = self._pieces.rng, self.subject
        if not subject.is_hand or rng.random() < 0.4:
            return still(points, 0)
        centre, size = subject.centre_and_size(points)
        shape = points - centre if rng.random() < 0.4 else self._pieces.any_shape() * size
        way = rng.normal(0, 1, subject.dimensions) + np.eye(subject.dimensions)[1] * rng.uniform(1.5, 5)
        ticks = max(2, self._pieces.ticks(0.4, 1.2))
        return glide(points, shape + centre + way * size, ticks)[: max(1, int(ticks * rng.uniform(0.4, 1)))]

    def _place_after(self, previous: Piece, piece: Piece, is_cut: bool) -> None:
        rng, subject, reach = self._pieces.rng, self.subject, self._pieces.reach
        ends = np.array([previous.points[0], previous.points[-1], piece.points[0]])
        (origin, centre, own_centre), (_, size, own_size) = subject.centre_and_size(ends)
        offset = rng.normal(0, 2 if is_cut else 0.6 * reach, subject.dimensions) * size
        if previous.timing and not is_cut and not subject.is_body:  # some way back to where the hand came from
            offset = offset + rng.uniform(0, 1) * (origin - centre)
        growth = np.exp(rng.normal(0, 0.3 if is_cut else 0.15 * reach)) if subject.dimensions == 2 else 1
        # The power keeps the size from drifting off in a long stream.
        piece.points = (piece.points - own_centre) * (growth * size / own_size) ** 0.9 + centre + offset

    def _leading_to(self, piece: Piece, previous: Piece | None) -> list[Piece]:
        """Places the piece, and returns what comes between the two."""
        ticks, style = self._pieces.ticks, self._pieces.rng.random()
        if previous is None or style < _LEAVING_SHARE:
            parts = [self._lowered(piece.points[0])[::-1], still(piece.points[0], ticks(0, 0.2))]
            if previous:
                parts[:0] = [self._lowered(previous.points[-1]), still(previous.points[-1] * np.nan, ticks(0.6, 2.5))]
            return [Piece(np.concatenate(parts))]
        is_cut = style < _LEAVING_SHARE + _CUT_SHARE
        self._place_after(previous, piece, is_cut)
        last, first = previous.points[-1], piece.points[0]
        rest = Piece(still(last, ticks(0, 1.5 if is_cut else 0.6)), doubt=previous.doubt or RANDOM_DOUBT)
        if is_cut:
            return [rest, Piece(still(first, ticks(0, 0.5)), doubt=piece.doubt or RANDOM_DOUBT)]
        return [rest, Piece(glide(last, first, ticks(0.2, 1)), weight=_GLIDE_WEIGHT)]

    def _mark_gesture(self, stream: Stream, piece: Piece, start: int, ready: int, end: int) -> None:
        """Shortly before `ready`, and for a while after the end, either answer would do."""
        rate, label, is_held = self.lesson.rate, piece.label, self.lesson.gestures[piece.label].is_held
        ready += round(_TIMED_LATE_S * rate) if piece.is_timed and not is_held else 0
        early = max((start + ready) // 2, ready - round(_TIMED_EARLY_S * rate) if piece.is_timed else 0)
        sure_end = end if is_held else max(end + round(_AFTER_S * rate), ready + round(_SHORTEST_ANSWER_S * rate))
        unsure_end = max(end, sure_end - round(_AFTER_S * rate)) + round(_UNSURE_AFTER_S * rate)
        stream.whether[start:ready], stream.which[start:ready] = False, NO_GESTURE  # the gesture before is over
        stream.weight[start:early], stream.weight[early:unsure_end] = 1, 0
        stream.weight[ready:sure_end], stream.whether[ready:sure_end] = 1, True
        ticks = np.arange((early + ready) // 2, min(end if is_held else unsure_end, len(stream.which)))
        stream.which[ticks] = label
        stream.seconds[ticks] = (np.column_stack([ticks - start, ticks + 1 - end]) / rate).clip(0, LONGEST_GESTURE_S)

    def _with_answers(self, pieces: list[Piece]) -> Stream:
        lengths, points = [len(piece.points) for piece in pieces], np.concatenate([piece.points for piece in pieces])
        weight = np.repeat([piece.weight for piece in pieces], lengths).astype(np.float32)
        nearest = nearest_distance(comparable_shapes(points, self.subject), self.lesson.held_shapes)
        weight[(nearest < np.repeat([piece.doubt for piece in pieces], lengths)) & is_seen(points, self.subject)] = 0
        count = len(points)
        stream = Stream(points, np.full(count, NO_GESTURE), np.zeros(count, bool), weight, np.zeros((count, 2), "f4"))
        for piece, first in zip(pieces, accumulate([0, *lengths]), strict=False):
            if piece.timing:
                self._mark_gesture(stream, piece, *(first + tick for tick in piece.timing))
        return stream

    def stream(self, ticks: int, rng: np.random.Generator, first: str | None = None) -> Stream:
        """A stream of at least so many ticks, which starts when the subject comes into view, with the class `first`."""
        self._pieces.rng, pieces = rng, list[Piece]()
        while sum(len(piece.points) for piece in pieces) < ticks:
            previous = pieces[-1] if pieces else None
            piece = self._pieces.piece(previous, None if pieces else first)
            pieces += [*self._leading_to(piece, previous), piece]
        stream = self._with_answers(pieces)
        points = with_tracking_faults(stream.points, self.subject, rng)
        if self._stretch and rng.random() < 0.7:
            points[..., 0] *= np.exp(rng.uniform(*_STRETCHES))
        return stream._replace(points=points)
