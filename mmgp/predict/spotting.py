"""Finding when gestures happen in a stream of frames.

Frames are resampled to ticks of a fixed rate, so that nothing depends on the source's. There are three states:

    still ---motion starts---> burst ---motion goes on past 1.6 windows---> sliding
      ^                          |                                             |
      +-------- a pause ---------+------------------ a pause ------------------+

A burst is classified once, when it ends. While sliding, a window is classified every few ticks, and the most
confident of each group of overlapping windows is the event.
"""

import math
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

import numpy as np

from mmgp.arrays import Pixels
from mmgp.codecs.sampling import spread_frames
from mmgp.media.images import resize_frame
from mmgp.models.cards import GestureCard
from mmgp.predict.clock import Clock
from mmgp.predict.motion import ONSET_TICKS, MotionGate
from mmgp.predict.sources import as_rgb

_LOWEST_RATE, _HIGHEST_RATE = 12.0, 30.0  # ticks a second
_PAUSE_S = 0.4
_LONGEST_BURST, _HOP, _OVERLAP = 1.6, 0.125, 0.25  # in windows


@dataclass(frozen=True)
class Event:
    """One gesture in a stream. Times are seconds, on the clock of the stream's frames.

    Attributes:
        label: The name of its class.
        start: When it began.
        end: When it ended.
        confidence: The probability of that class, from 0 to 1.
        reported: When it became known, which is a little after `end`.
    """

    label: str
    start: float
    end: float
    confidence: float
    reported: float


@dataclass
class _Burst:
    """Motion that may still be a single gesture."""

    first_move: int
    last_move: int


@dataclass
class _Sliding:
    """Motion that has gone on for too long to be one gesture."""

    last_move: int
    next_window: int  # its first tick
    recent_scores: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=3))
    candidate: Event | None = None  # the best window so far, which a later one may still beat
    ongoing_label: str | None = None  # of the last event, for as long as the windows go on showing it
    earliest_start: int = 0  # of the next event, so that it hardly overlaps the last one


class Spotter:
    """Finds events in frames from your own loop. `GestureRecognizer.spotter()` makes one.

    Give it each frame with `push`, and call `finish` after the last. Both return the events that have become known.

    Args:
        classify: From a (T, H, W, 3) clip to the classes' probabilities.
        seconds: The length of the window.
        background: Classes that are never events.
        threshold: The lowest confidence of an event.
        motion: The share of pixels that must change between two ticks to count as a move.
    """

    def __init__(
        self,
        card: GestureCard,
        classify: Callable[[Pixels], np.ndarray],
        seconds: float,
        background: Collection[str],
        threshold: float,
        motion: float,
    ) -> None:
        self._card = card
        self._classify = classify
        self._background = background
        self._threshold = threshold
        self._gate = MotionGate(motion)
        self._clock = Clock()
        self._rate = min(_HIGHEST_RATE, max(_LOWEST_RATE, card.clip_frames / seconds))
        self._window_ticks = max(2, round(seconds * self._rate))
        self._pause_ticks = round(_PAUSE_S * self._rate)
        self._kept_ticks = 3 * self._window_ticks + self._pause_ticks + ONSET_TICKS
        self._frames: deque[Pixels] = deque(maxlen=self._kept_ticks)  # one a tick
        self._tick = -1  # the newest
        self._on_screen: Pixels | None = None
        self._state: _Burst | _Sliding | None = None  # None: still

    def push(self, image: np.ndarray, time: float) -> list[Event]:
        """Take a (height, width, 3) RGB frame and its time in seconds."""
        return self.push_decoded(as_rgb(image), self._clock.checked(time))

    def push_decoded(self, image: Pixels, time: float) -> list[Event]:
        """Like `push`, for a frame of a file, which may rightly stay on screen for many seconds."""
        first_tick = math.ceil(time * self._rate - 0.5 - 1e-6)  # a tick takes the frame that is on screen at its middle
        if self._on_screen is None:
            self._tick = first_tick - 1
        events = self._advance_to(first_tick - 1)
        self._on_screen = resize_frame(image, self._card.input_size)
        return events

    def finish(self) -> list[Event]:
        """End the stream, and with it any gesture that is under way."""
        return self._advance_to(self._tick + 1) + self._become_still()

    def _advance_to(self, last_tick: int) -> list[Event]:
        if self._on_screen is None or last_tick <= self._tick:
            return []
        events, moving_since = [], self._gate.moving_since(self._on_screen, self._tick + 1)
        for _ in range(min(last_tick - self._tick, self._kept_ticks)):  # past that, a long gap shows nothing new
            self._tick += 1
            self._frames.append(self._on_screen)
            events += self._step(moving_since)
            moving_since = None  # the frame only repeats
        self._tick = last_tick
        return events

    def _step(self, moving_since: int | None) -> list[Event]:
        """One tick of the state machine."""
        if moving_since is not None:
            self._state = self._state or _Burst(moving_since, self._tick)
            self._state.last_move = self._tick
        if self._state is None:
            return []
        has_paused = self._tick - self._state.last_move >= self._pause_ticks
        if isinstance(self._state, _Burst):
            # A gesture may hold still in its middle, so a burst stays open for one window.
            has_paused = has_paused and self._tick - self._state.first_move >= self._window_ticks
            if self._state.last_move - self._state.first_move > _LONGEST_BURST * self._window_ticks:
                self._state = _Sliding(self._state.last_move, next_window=self._state.first_move)
        if has_paused:
            return self._become_still()
        return self._slide(self._state) if isinstance(self._state, _Sliding) else []

    def _become_still(self) -> list[Event]:
        state, self._state = self._state, None
        if isinstance(state, _Sliding):
            return self._slide(state) + self._report_candidate(state)
        if isinstance(state, _Burst):
            scores = self._scores(state.first_move, state.last_move - 1)  # the last move may be a cut
            if event := self._event(scores, state.first_move, state.last_move):
                return [event]
        return []

    def _slide(self, state: _Sliding) -> list[Event]:
        events, length = [], self._window_ticks
        hop = max(1, round(_HOP * length))
        while state.next_window + length - 1 <= self._tick:
            state.recent_scores.append(self._scores(state.next_window, state.next_window + length - 1))
            first = state.next_window - hop * (len(state.recent_scores) - 1) // 2  # of the middle one of those windows
            state.next_window += hop
            if state.candidate and first >= state.candidate.end * self._rate - _OVERLAP * length:
                events += self._report_candidate(state)
            event = self._event(np.mean(state.recent_scores, axis=0), first, first + length - 1)
            if event and event.label == state.ongoing_label:
                continue
            state.ongoing_label = None
            to_beat = state.candidate.confidence if state.candidate else 0
            if event and first >= state.earliest_start and event.confidence > to_beat:
                state.candidate = event
        return events

    def _report_candidate(self, state: _Sliding) -> list[Event]:
        event, state.candidate = state.candidate, None
        if event is None:
            return []
        state.ongoing_label = event.label
        state.earliest_start = round(event.end * self._rate - _OVERLAP * self._window_ticks)
        return [replace(event, reported=(self._tick + 1) / self._rate)]

    def _scores(self, first: int, last: int) -> np.ndarray:
        ticks = first + spread_frames(last - first + 1, self._card.clip_frames)
        return self._classify(
            np.stack([self._frames[max(tick - self._tick - 1, -len(self._frames))] for tick in ticks])
        )

    def _event(self, scores: np.ndarray, first: int, last: int) -> Event | None:
        label, confidence = self._card.classes[scores.argmax()], float(scores.max())
        if label in self._background or confidence < self._threshold:
            return None
        return Event(label, first / self._rate, (last + 1) / self._rate, confidence, (self._tick + 1) / self._rate)
