"""Turns what a keypoint network answers at each tick into candidates, for one hand or person.

watching ---a class has gathered its evidence---> reported ---it has fallen again, or the shape is let go---+
   ^                                                                                                        |
   +--------------------------------------------------------------------------------------------------------+
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mmgp.codecs.keypoints.features import keypoint_features
from mmgp.codecs.keypoints.outputs import LONGEST_GESTURE_S, Outputs, sigmoid, softmax
from mmgp.codecs.keypoints.shapes import distance
from mmgp.codecs.keypoints.subject import Subject
from mmgp.codecs.keypoints.ticks import Tick
from mmgp.models.cards.keypoints import KeypointsCard
from mmgp.predict.gesture.events import Candidate, Event, below_threshold, ranked
from mmgp.runtime.stepping import SteppingNetwork

# The seconds of full confidence that an event needs. A class that is barely above its threshold takes longer.
_MOVEMENT_EVIDENCE_S, _SHAPE_EVIDENCE_S = 0.05, 0.21
_RELEASE = 0.2  # of its threshold. Below that, a class is no longer shown.
_LET_GO_S = 0.7  # after which a held shape has ended, or three times that if the subject still looks the same
_OTHER_SHAPE = 0.4  # sizes
_OVERLAP_S = 0.15  # by which a movement may start before the last one has ended
_REST_S, _REST_STEP = 0.7, 0.06  # before a cut
_CUT_STEP, _CUT_CHANGE, _SOMEONE_ELSE = 0.2, 0.15, 0.3  # sizes
_LONGEST_LATE_S = 1.5  # by which a held shape may be recognised after it began
_NOTICED = 0.2  # the probability from which something is a candidate


@dataclass
class _Reported:
    """The last event, for as long as it keeps others back."""

    event: Event
    label: int
    shape: np.ndarray  # as it was at the last tick that showed the gesture
    shown: float  # the time of that tick
    is_over: bool = False


class KeypointTimeline:
    """The state of one track. `thresholds` has the lowest probability of an event for each class."""

    def __init__(
        self,
        card: KeypointsCard,
        subject: Subject,
        network: SteppingNetwork,
        thresholds: Mapping[str, float],
        track_id: int,
    ) -> None:
        self._subject, self._network, self._track_id = subject, network, track_id
        self._gestures, self._tick_s = card.gestures, 1 / card.rate
        self._thresholds = np.array([thresholds[name] for name in self._gestures])
        self._is_held = [name in card.held for name in self._gestures]
        self._needed_evidence = np.where(self._is_held, _SHAPE_EVIDENCE_S, _MOVEMENT_EVIDENCE_S)
        self._state = network.first_state
        self._last_two = np.full((2, subject.point_count, subject.dimensions), np.nan, np.float32)
        self._shapes: deque[np.ndarray] = deque(maxlen=round(_LONGEST_LATE_S * card.rate))  # of the latest ticks
        self._cut_to: np.ndarray | None = None
        self._still_ticks = 0
        self._first_time = self._followed_since = -np.inf
        self._evidence = np.zeros(len(self._gestures))
        self._best: Candidate | None = None  # of what is under way and has given no event
        self._reported: _Reported | None = None

    @property
    def held(self) -> Event | None:
        """The event of the shape that is being held."""
        last = self._reported
        return last.event if last and self._is_held[last.label] and not last.is_over else None

    def _change_at_cut(self, shapes: np.ndarray, centres: np.ndarray, sizes: np.ndarray) -> float:
        """How much the subject's look has changed in a jump from a long rest, which nobody can make. Or else 0.

        The arguments are of the tick before and of the newest frame. A jump that keeps the look may be a quick swipe.
        """
        step = np.linalg.norm(centres[1] - centres[0]) / sizes[0].item()
        change = max(float(distance(shapes[0], shapes[1])), 2 * abs(np.log(sizes[1] / sizes[0]).item()))
        has_rested = self._still_ticks * self._tick_s >= _REST_S
        self._still_ticks = self._still_ticks + 1 if max(step, change) < _REST_STEP else 0
        return change if has_rested and step > _CUT_STEP and change > _CUT_CHANGE else 0

    def _follow_reported(self, last: _Reported, probability: float, shape: np.ndarray, time: float) -> None:
        if probability >= _RELEASE * self._thresholds[last.label] and not last.is_over:
            last.shown = time
            if probability >= self._thresholds[last.label]:
                last.shape = shape
        is_other_shape = np.isnan(shape).all() or distance(shape, last.shape) > _OTHER_SHAPE
        if not self._is_held[last.label]:
            last.is_over = last.is_over or time > last.shown
        elif time - last.shown > (_LET_GO_S if is_other_shape else 3 * _LET_GO_S):
            last.is_over = True
        if last.is_over and is_other_shape:
            self._reported = None

    def _kept_back_by(self, last: _Reported, event: Event, label: int) -> str | None:
        if self._is_held[last.label]:
            return None
        if self._is_held[label]:
            return f"the {self._subject.noun} has stayed as it was after the {last.event.label!r}"
        is_same_movement = (
            not last.is_over or event.start < (last.shown if label == last.label else last.event.end) - _OVERLAP_S
        )
        return f"it is a part of the {last.event.label!r}" if is_same_movement else None

    def _reason_to_wait(self, event: Event, label: int) -> str | None:
        if event.confidence < self._thresholds[label]:
            return below_threshold(event.label, self._thresholds[label])
        if self._evidence[label] < self._needed_evidence[label]:
            return "it was too brief for its confidence"
        if self._is_held[label] and np.isnan(self._shapes[-1]).all():
            return f"the {self._subject.noun} has left the view"
        return self._kept_back_by(self._reported, event, label) if self._reported else None

    def _candidate(self, outputs: Outputs, probabilities: np.ndarray, time: float) -> Candidate:
        classes = ranked(self._gestures, probabilities)[:3]
        since_start, since_end = outputs.seconds.clip(0, LONGEST_GESTURE_S).tolist()
        if self._is_held[int(probabilities.argmax())]:
            is_alike = distance(np.array(self._shapes)[::-1], self._shapes[-1]) < _OTHER_SHAPE
            since_start = max(since_start, self._tick_s * np.cumprod(is_alike).sum().item())
        end = time - since_end
        start = min(max(time - since_start, self._first_time), end - self._tick_s)
        event = Event(classes[0][0], start, end, classes[0][1], time, self._track_id)
        return Candidate(event, classes, None, self._followed_since)

    def finish(self) -> list[Candidate]:
        """Returns what was under way without giving an event."""
        best, self._best = self._best, None
        return [best] if best else []

    def _take(self, tick: Tick) -> np.ndarray:
        """Adds the tick's points, and returns their shape. After a cut or an absence, it starts afresh."""
        assert tick.points is not None
        before = self._last_two[1]
        centres, sizes = self._subject.centre_and_size(three := np.array([before, tick.newest, tick.points]))
        shapes, (was_seen, _, is_seen) = (three - centres) / sizes, sizes[:, 0, 0] > 0
        if change := is_seen and (self._change_at_cut(shapes, centres, sizes) if was_seen else np.inf):
            self._followed_since = tick.time if change > _SOMEONE_ELSE else self._followed_since
            self._reported, self._evidence, self._still_ticks = None, np.zeros_like(self._evidence), 0
            self._state, before, self._cut_to = self._network.first_state, before * np.nan, tick.newest
            self._first_time = tick.time
            self._shapes.clear()
        place = 1 if tick.newest is self._cut_to else 2  # the ticks between the two sides of a cut are not real
        self._last_two = np.array([before, three[place]])
        self._shapes.append(shapes[place])
        return shapes[place]

    def _add_evidence(self, probabilities: np.ndarray) -> None:
        """A tick counts fully at a probability of 1, not at all at the threshold, and against the class below it."""
        margins = (probabilities - self._thresholds) / np.maximum(1 - self._thresholds, 1e-6)
        added = np.minimum(self._tick_s * margins, 0.75 * self._needed_evidence)  # one tick alone is never enough
        self._evidence = np.minimum(np.maximum(self._evidence + added, 0), self._needed_evidence)

    def step(self, tick: Tick) -> list[Candidate]:
        shape, time = self._take(tick), tick.time
        row, self._state = self._network.step(keypoint_features(self._last_two, self._subject).joined()[0], self._state)
        outputs = Outputs.of(row)
        probabilities = sigmoid(outputs.whether) * softmax(outputs.which)
        label = int(probabilities.argmax())
        if last := self._reported:
            self._follow_reported(last, probabilities[last.label], shape, time)
        self._add_evidence(probabilities)
        if probabilities[label] < min(_NOTICED, self._thresholds[label]):
            return self.finish()
        if (last := self._reported) and last.label == label and not last.is_over:
            return []
        candidate = self._candidate(outputs, probabilities, time)
        dropped = self._reason_to_wait(candidate.event, label)
        if dropped:
            if not self._best or candidate.event.confidence >= self._best.event.confidence - 0.01:
                self._best = replace(candidate, dropped=dropped)
            return []
        self._best, self._reported = None, _Reported(candidate.event, label, shape, time)
        return [candidate]
