"""Finding when gestures happen in a stream of frames.

Frames are resampled to a fixed rate, so that nothing depends on the source's. A burst of motion
about as long as the training clips is classified once, when it has ended. Through longer motion
a window slides, and the most confident of each group of overlapping windows is the event.
"""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mmgp.arrays import Pixels
from mmgp.codecs.sampling import spread_frames
from mmgp.media.images import resize_frame
from mmgp.models.cards import GestureCard

_LOWEST_RATE, _HIGHEST_RATE = 12.0, 30.0
_THUMBNAIL, _CHANGED_GREY = (48, 48), 16
_ONSET_TICKS, _ONSET_MOVES = 5, 3  # a cut or a flicker is one move, not three
_PAUSE_S = 0.4
_LONGEST_BURST, _HOP, _OVERLAP = 1.6, 0.125, 0.25  # in windows


@dataclass(frozen=True)
class Event:
    label: str
    start: float
    end: float
    confidence: float
    reported: float  # the stream's time when it became known


class Spotter:
    """Give it frames with `push`, then call `finish`. Both yield the events that have become known.

    Args:
        classify: From a (T, H, W, 3) clip to the classes' probabilities.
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
        self.card, self.classify, self.background, self.threshold, self.motion = (
            card,
            classify,
            background,
            threshold,
            motion,
        )
        self.rate = min(_HIGHEST_RATE, max(_LOWEST_RATE, card.clip_frames / seconds))
        self.window, self.pause = max(2, round(seconds * self.rate)), round(_PAUSE_S * self.rate)
        self.frames: deque[Pixels] = deque(maxlen=3 * self.window + self.pause + _ONSET_TICKS)
        self.moves: deque[int] = deque(maxlen=_ONSET_MOVES)
        self.now = -1  # the newest tick
        self.shown: Pixels | None = None
        self.thumbnail: np.ndarray | None = None
        self._rest()

    def _rest(self) -> None:
        self.start: int | None = None  # of the burst
        self.last_move = self.next_window = self.free_from = 0
        self.sliding, self.held = False, ""
        self.recent: deque[np.ndarray] = deque(maxlen=3)
        self.best: Event | None = None

    def push(self, image: Pixels, time: float) -> Iterator[Event]:
        # A tick takes the frame that is on screen at its middle.
        yield from self._advance(math.ceil(time * self.rate - 0.5 - 1e-6))
        self.shown = image

    def finish(self) -> Iterator[Event]:
        yield from self._advance(self.now + 2)
        yield from self._end_burst()

    def _advance(self, ticks: int) -> Iterator[Event]:
        if self.shown is None or ticks <= self.now + 1:
            return
        frame = resize_frame(self.shown, self.card.input_size)
        grey = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(
            np.int16
        )
        change = grey - (grey if self.thumbnail is None else self.thumbnail)
        moved = (np.abs(change - np.median(change)) > _CHANGED_GREY).mean() >= self.motion  # the median is exposure
        self.thumbnail = grey
        for step in range(ticks - self.now - 1):
            if step > (self.frames.maxlen or 0):  # a long gap in the timestamps, and nothing left to see
                self.now = ticks - 1
                break
            self.now += 1
            self.frames.append(frame)
            yield from self._tick(moved and step == 0)

    def _tick(self, moved: bool) -> Iterator[Event]:
        if moved:
            self.moves.append(self.now)
            if len(self.moves) == _ONSET_MOVES and self.now - self.moves[0] < _ONSET_TICKS:
                self.start, self.last_move = self.moves[0] if self.start is None else self.start, self.now
        if self.start is None:
            return
        # A gesture may hold still in its middle, so a burst stays open for one window.
        if self.now - self.last_move >= self.pause and self.now - self.start >= self.window:
            yield from self._end_burst()
        elif self.last_move - self.start > _LONGEST_BURST * self.window:
            yield from self._slide(self.start)

    def _probabilities(self, first: int, last: int) -> np.ndarray:
        ticks = first + spread_frames(last - first + 1, self.card.clip_frames)
        return self.classify(np.stack([self.frames[max(tick - self.now - 1, -len(self.frames))] for tick in ticks]))

    def _event(self, scores: Sequence[np.ndarray], first: int, last: int) -> Event | None:
        mean = np.mean(scores, axis=0)
        label, confidence = self.card.classes[mean.argmax()], float(mean.max())
        if label in self.background or confidence < self.threshold:
            return None
        return Event(label, first / self.rate, (last + 1) / self.rate, confidence, (self.now + 1) / self.rate)

    def _report_best(self) -> Iterator[Event]:
        if self.best:
            yield replace(self.best, reported=(self.now + 1) / self.rate)
            self.free_from, self.held, self.best = (
                round(self.best.end * self.rate - _OVERLAP * self.window),
                self.best.label,
                None,
            )

    def _slide(self, start: int) -> Iterator[Event]:
        self.sliding, self.next_window = True, max(self.next_window, start)
        hop = max(1, round(_HOP * self.window))
        while (first := self.next_window) + self.window - 1 <= self.now:
            self.next_window += hop
            self.recent.append(self._probabilities(first, first + self.window - 1))
            first -= hop * (len(self.recent) - 1) // 2  # the middle of the windows that are averaged
            if self.best and first >= self.best.end * self.rate - _OVERLAP * self.window:
                yield from self._report_best()
            event = self._event(self.recent, first, first + self.window - 1)
            if not event or event.label != self.held:  # until then, the last gesture is still going on
                self.held = ""
                if event and first >= self.free_from and (not self.best or event.confidence > self.best.confidence):
                    self.best = event

    def _end_burst(self) -> Iterator[Event]:
        if self.start is not None and self.sliding:
            yield from self._slide(self.start)
            yield from self._report_best()
        elif self.start is not None:
            scores = self._probabilities(self.start, self.last_move - 1)  # the last move may be a cut
            if event := self._event([scores], self.start, self.last_move):
                yield event
        self.moves.clear()
        self._rest()
