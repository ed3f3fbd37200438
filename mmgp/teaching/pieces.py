"""The pieces of a training stream: varied examples, near misses, real background, and idle movement."""

from dataclasses import dataclass
from typing import Final

import numpy as np

from mmgp.codecs.keypoints.shapes import is_seen, shapes_of
from mmgp.codecs.keypoints.subject import HAND
from mmgp.teaching.hands import likely_depths
from mmgp.teaching.idling import other_fingers, random_shape, still, wandering
from mmgp.teaching.lesson import Lesson, Performance
from mmgp.teaching.timing import HOLD_S, Timing
from mmgp.teaching.variation import at_ticks, other_pace, pushed, rotation, varied

NO_GESTURE: Final = -1
# A piece that is no gesture may still come near a held shape by chance, and then either answer would do. These say
# how near, in sizes: for a random shape, for what leads to a held shape, and for a shape that is meant to be close.
RANDOM_DOUBT, _LEAD_IN_DOUBT, _NEAR_MISS_DOUBT = 0.7, 0.2, 0.15
_GESTURE_SHARE, _REPEAT_SHARE = 0.45, 0.15
_NEAR_MISS_SHARE = 0.4  # of the generated pieces that are no gesture
_AMPLE_BACKGROUND_S = 1200  # with so much, generated pieces are hardly needed
_AMPLE_WEIGHT = 6.0  # of its ticks, if there is so much
_LONGEST_S = 4.0  # of real background, also before and after a timed gesture
_RANDOM_SHAPES = 300
_SIDE_VIEW = np.array([0.4, 0.2])  # the deviation of the tangent by which a hand is turned, sideways and up or down


@dataclass
class Piece:
    """A part of a stream. If it has a `timing`, it shows the gesture `label`."""

    points: np.ndarray
    label: int = NO_GESTURE
    timing: Timing | None = None
    weight: float = 1.0  # of its ticks that show no gesture
    doubt: float = RANDOM_DOUBT
    is_timed: bool = False  # its timing was stated, and not worked out


class PieceMaker:
    """Draws pieces from one lesson, with the random numbers of `rng`, which its user may replace."""

    def __init__(self, lesson: Lesson, rng: np.random.Generator) -> None:
        self.lesson, self.subject, self.rng = lesson, lesson.subject, rng
        self._labels = {one.name: label for label, one in enumerate(lesson.gestures) if one.performances}
        lengths = np.array([len(example.points) for example in lesson.background])
        self._background_shares = lengths / max(1, lengths.sum())
        self._real_share = np.clip(lengths.sum() / lesson.rate / _AMPLE_BACKGROUND_S, 0.3, 0.85)
        # In use, a movement that resembles a gesture is far more common, beside that gesture, than in these streams.
        self._real_weight = _AMPLE_WEIGHT if lengths.sum() / lesson.rate >= _AMPLE_BACKGROUND_S else 1.0
        self._depths: dict[int, np.ndarray] = {}  # by the id of an example
        # A few examples of a hand in a picture have to stand for many others. Many examples vary by themselves.
        count = np.median([len(lesson.gestures[label].performances) for label in self._labels.values()])
        is_flat_hand = self.subject.is_hand and self.subject.dimensions == 2
        self._strength = float(np.clip((10 / count) ** 0.5, 0.4, 1)) if is_flat_hand else 0.5
        self._pace_strength = float(np.clip((10 / count) ** 0.5, 0.5, 1))
        self.reach = 0.1 if self.subject.is_body else 1.0  # how freely the whole subject moves about
        self._shapes = np.array([random_shape(self._known_shape(), self.subject, rng) for _ in range(_RANDOM_SHAPES)])

    def ticks(self, shortest: float, longest: float) -> int:
        """A random time between so many seconds."""
        return round(self.rng.uniform(shortest, longest) * self.lesson.rate)

    def any_shape(self) -> np.ndarray:
        return self._shapes[self.rng.integers(_RANDOM_SHAPES)]

    def _varied(self, points: np.ndarray) -> np.ndarray:
        return varied(points, self.subject, self._strength, self.rng)

    def _any_label(self) -> int:
        return list(self._labels.values())[self.rng.integers(len(self._labels))]

    def _any_performance(self, label: int) -> Performance:
        own = self.lesson.gestures[label].performances
        return own[self.rng.integers(len(own))]

    def _known_shape(self) -> np.ndarray:
        points = self._any_performance(self._any_label()).example.points
        return shapes_of(points[self.rng.choice(np.flatnonzero(is_seen(points, self.subject)))], self.subject)

    def _with_either_hand(self, points: np.ndarray, label: int) -> tuple[np.ndarray, int]:
        """Perhaps the gesture as the other hand would make it, or its mirror image, which may be another gesture."""
        subject, rng, mirror_label = self.subject, self.rng, self.lesson.mirror_labels[label]
        if subject.two_hands:
            swapped = np.roll(points, len(subject.names), axis=1)
            if is_seen(swapped, subject).all() and rng.random() < 0.5:
                points = swapped
            elif not is_seen(swapped, subject).any() and rng.random() < 0.2:  # an idle hand is in view too
                points = np.where(np.isnan(points), self.any_shape(), points)
        if subject.is_hand and abs(self.lesson.directions[label, 0]) > 0.5 and rng.random() < 0.5:
            path = subject.centre_and_size(points)[0]
            points = subject.mirrored(points - path) + path
        if mirror_label is not None and rng.random() < 0.5:
            return subject.mirrored(points), mirror_label
        return points, label

    def _from_another_side(self, performance: Performance) -> np.ndarray:
        """A picture gives no depth, so a hand is turned with the depths of generated hands that look like it."""
        (example, timing), count = performance, len(HAND)
        if self.subject.names != HAND or self.subject.dimensions == 3:
            return example.points
        if (key := id(example)) not in self._depths:
            self._depths[key] = likely_depths(example.points[min(timing.ready, len(example.points) - 1), :count])
        depths, points = self.rng.choice(self._depths[key]), example.points.copy()
        depths = depths - depths[self.subject.parts[0].centre].mean()
        points[:, :count] += depths[:, None] * self.rng.normal(0, _SIDE_VIEW * self._strength)
        return points

    def _held_for_any_time(self, points: np.ndarray, timing: Timing) -> tuple[np.ndarray, Timing]:
        start, ready = timing.start, timing.start + round(HOLD_S * self.lesson.rate)
        longer = max(self.ticks(-1, 1.5), ready + 2 - timing.end, 0)
        kept = min(max(start, timing.end - 2), len(points) - 1)
        points = np.concatenate([points[:kept], still(points[kept], longer), points[kept:]])
        if self.subject.is_hand and self.rng.random() < 0.5:
            points = pushed(points, self.subject, self.rng)
        return points, Timing(start, ready, timing.end + longer)

    def _gesture(self, label: int) -> Piece:
        example, timing = performance = self._any_performance(label)
        first, last = 0, len(example.points)
        # An arm is always raised first, but a hand can come to a gesture from anywhere.
        if example.span or self.rng.random() < (0.2 if self.subject.is_body else 0.6):
            around = _LONGEST_S if example.span else 0.4
            first, last = max(0, timing.start - self.ticks(0, around)), timing.end + self.ticks(0, around)
        points = self._from_another_side(performance)[first:last]
        ticks = other_pace(len(points), self._pace_strength, self.rng)
        start, ready, end = np.searchsorted(ticks, np.array(timing) - first).tolist()
        ready = min(ready, len(ticks) - 1)
        points, timing = at_ticks(points, ticks), Timing(start, ready, max(end, ready + 1))
        doubt = 0.0 if example.span else _NEAR_MISS_DOUBT
        if self.lesson.gestures[label].is_held and not example.span:
            (points, timing), doubt = self._held_for_any_time(points, timing), _LEAD_IN_DOUBT
        points, label = self._with_either_hand(points, label)
        return Piece(self._varied(points), label, timing, doubt=doubt, is_timed=bool(example.span))

    def _nearly_held(self, shapes: np.ndarray, turn: np.ndarray) -> Piece:
        """A held shape with other fingers, turned far, or shown for only a moment."""
        style, one = self.rng.random(), self.rng.integers(len(shapes))
        if style > 0.55 and self.subject.names == HAND:
            shapes[one, : len(HAND)] = other_fingers(shapes[one, : len(HAND)], self.rng)
            return Piece(self._varied(still(shapes[one], self.ticks(0.4, 1.5))), doubt=_LEAD_IN_DOUBT)
        if style < 0.3 and not self.subject.is_body:
            return Piece(self._varied(shapes @ turn))
        return Piece(self._varied(shapes[one : one + max(1, self.ticks(0.07, 0.15))]), doubt=0)

    def _near_miss(self) -> Piece:
        """Of a movement: in a direction that no gesture has, broken off early, or one of its shapes held still."""
        rng, label = self.rng, self._any_label()
        example, (start, ready, end) = self._any_performance(label)
        points = self._with_either_hand(example.points[start:end], label)[0]
        path = self.subject.centre_and_size(points)[0]
        turn = rotation(rng.choice([-1, 1]) * rng.uniform(1.1, 2), self.subject.dimensions, rng)
        if self.lesson.gestures[label].is_held:
            return self._nearly_held(points - path, turn)
        style, direction = rng.random(), np.nan_to_num(path[-1, 0] - path[0, 0]) @ turn
        is_taken = (np.abs(self.lesson.directions @ direction) > 0.6 * np.linalg.norm(direction)).any()
        if style < 0.3 and self.lesson.directions[label].any() and not is_taken:
            points = points - path + path @ turn
        elif style < 0.45 and not example.span:
            points = points[: max(1, (ready - start) // 3)]
        else:
            points = still((points - path)[rng.choice([0, rng.integers(len(points)), -1])], self.ticks(0.3, 2))
        return Piece(self._varied(points), doubt=_NEAR_MISS_DOUBT)

    def _real_background(self) -> Piece:
        rng, background, length = self.rng, self.lesson.background, self.ticks(1, _LONGEST_S)
        points = background[rng.choice(len(background), p=self._background_shares)].points
        points = points[rng.integers(max(1, len(points) - length + 1)) :][:length]
        points = points[::-1] if rng.random() < 0.3 else points
        points = self.subject.mirrored(points) if self.subject.flip_indices and rng.random() < 0.5 else points
        return Piece(self._varied(at_ticks(points, other_pace(len(points), 1, rng))), weight=self._real_weight, doubt=0)

    def _idle(self) -> Piece:
        rng = self.rng
        shapes = np.array([self.any_shape() for _ in range(rng.integers(1, 5))])
        if rng.random() < 0.3:  # one shape is moved about
            shapes = shapes[:1] + 0.3 * (shapes - shapes[:1])
        reach = rng.uniform(0, 1.5) * (1 if rng.random() < 0.1 else self.reach)  # a person also walks
        return Piece(self._varied(wandering(shapes, reach, self.lesson.rate, rng)))

    def piece(self, previous: Piece | None, wanted: str | None) -> Piece:
        """One that starts and ends in view. It shows the class `wanted`, if that is given."""
        rng = self.rng
        if wanted in self._labels:
            piece = self._gesture(self._labels[wanted])
        elif not wanted and rng.random() < _GESTURE_SHARE:
            is_repeat = previous and previous.label in self._labels.values() and rng.random() < _REPEAT_SHARE
            piece = self._gesture(previous.label if previous and is_repeat else self._any_label())
        elif self.lesson.background and rng.random() < self._real_share:
            piece = self._real_background()
        else:
            piece = self._near_miss() if rng.random() < _NEAR_MISS_SHARE else self._idle()
        if not len(seen := np.flatnonzero(is_seen(piece.points, self.subject))):
            return self._idle()
        piece.points[: seen[0]], piece.points[seen[-1] :] = piece.points[seen[0]], piece.points[seen[-1]]
        return piece
