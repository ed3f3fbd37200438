"""Feeding frames to timelines: the whole frame to one, or each person to their own."""

import copy
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mmgp.codecs.sights import SIGHT, WRISTS, around_neck
from mmgp.media.images import resize_frame
from mmgp.models.cards import GestureCard
from mmgp.predict.clock import Clock
from mmgp.predict.live import Frame
from mmgp.predict.motion import FrameGate, WristGate
from mmgp.predict.people import PeopleFinder, Watchers
from mmgp.predict.results import Person
from mmgp.predict.sources import as_rgb
from mmgp.predict.spotting import Event, Rules, Timeline

Classify = Callable[[Any], np.ndarray]  # from a list of small frames, or an array of sights, to probabilities

_GONE_S = 0.7
_TREMBLE = 0.4  # of the reach of the gesture before
_REMEMBERED_WINDOWS = 6


class Moment(NamedTuple):
    """One frame of a stream, with who is in it, and the events that it made known."""

    frame: Frame
    people: list[Person]
    sights: list[np.void]
    events: list[Event]


class Spotter(ABC):
    """Finds events in frames from your own loop. `GestureRecognizer.spotter()` makes one.

    Give it each frame with `push`, and call `finish` after the last. Both return the events that have become known.
    """

    @abstractmethod
    def push(self, image: np.ndarray, time: float) -> list[Event]:
        """Take a (height, width, 3) RGB frame and its time in seconds."""

    @abstractmethod
    def finish(self) -> list[Event]:
        """End the stream, and with it any gesture that is under way."""

    @abstractmethod
    def watch(self, frames: Iterable[Frame], live: bool) -> Iterator[Moment]:
        """Take the frames of a file or a camera."""

    @abstractmethod
    def replay(self, row: np.void, time: float) -> list[Event]:
        """Take one row of what a dataset has extracted from a clip."""


class FrameSpotter(Spotter):
    """Looks at the whole frame. `share` is the part of it that must change between two ticks to count as a move."""

    def __init__(self, card: GestureCard, rules: Rules, classify: Classify, share: float) -> None:
        self._size = card.input_size
        self._timeline = Timeline(rules, FrameGate(card.spotting, share), classify)
        self._clock = Clock()

    def push(self, image: np.ndarray, time: float) -> list[Event]:
        return self._timeline.push(resize_frame(as_rgb(image), self._size), self._clock.checked(time))

    def finish(self) -> list[Event]:
        return self._timeline.finish()

    def watch(self, frames: Iterable[Frame], live: bool) -> Iterator[Moment]:
        for frame in frames:  # without the clock: a file's frame may rightly stay on screen for many seconds
            yield Moment(frame, [], [], self._timeline.push(resize_frame(frame.image, self._size), frame.time or 0))

    def replay(self, row: np.void, time: float) -> list[Event]:
        return self._timeline.push(resize_frame(row["image"], self._size), time)


class _Performer:
    """One person's timeline. An arm that is held up after a gesture trembles, and that is no second gesture."""

    def __init__(self, timeline: Timeline, window: float) -> None:
        self.timeline = timeline
        self.window = window
        self.wrists: deque[tuple[float, np.ndarray]] = deque()  # with their times
        self._previous: tuple[float, float] | None = None  # the end and the reach of the last gesture

    def _reach(self, event: Event) -> float:
        """How far a wrist ranges, in shoulder widths."""
        during = [wrists for time, wrists in self.wrists if event.start <= time <= event.end] or [self.wrists[-1][1]]
        return float(np.linalg.norm(np.ptp(np.quantile(during, [0.1, 0.9], axis=0), axis=0), axis=1).max())

    def _own_gestures(self, events: list[Event]) -> Iterator[Event]:
        for event in events:
            (end, earlier_reach), reach = self._previous or (-np.inf, 0), self._reach(event)
            if event.start - end < self.window and reach < _TREMBLE * earlier_reach:
                self._previous = event.end, earlier_reach
            else:
                self._previous = event.end, reach
                yield event

    def push(self, sight: np.void, time: float) -> list[Event]:
        self.wrists.append((time, around_neck(np.array([sight], SIGHT))[0, WRISTS]))
        while time - self.wrists[0][0] > _REMEMBERED_WINDOWS * self.window:
            self.wrists.popleft()
        return list(self._own_gestures(self.timeline.push(sight, time)))

    def finish(self) -> list[Event]:
        return list(self._own_gestures(self.timeline.finish()))


class PeopleSpotter(Spotter):
    """Follows everyone in view. `finder` gives the PeopleFinder, which is opened only when frames come."""

    def __init__(self, card: GestureCard, rules: Rules, classify: Classify, finder: Callable[[], PeopleFinder]) -> None:
        self._card = card
        self._rules = rules
        self._classify = classify
        self._finder = finder
        self._tracks: dict[int, _Performer] = {}  # by id
        self._own_loop: tuple[Any, Watchers] | None = None  # the pose estimator and the watchers of `push`

    def _classify_ticks(self, by_tick: list[np.void]) -> np.ndarray:
        """A sight stands for every tick until the next one."""
        return self._classify(np.array(list({sight["time"]: sight for sight in by_tick}.values()), SIGHT))

    def see(self, sights: list[np.void], time: float) -> list[Event]:
        """Take the sights of everyone in one frame."""
        gone = [number for number, performer in self._tracks.items() if time - performer.wrists[-1][0] > _GONE_S]
        events = [event for number in gone for event in self._tracks.pop(number).finish()]
        for sight in sights:
            if (number := int(sight["track_id"])) not in self._tracks:
                gate = WristGate(self._card.spotting, self._rules.rate)
                timeline = Timeline(self._rules, gate, self._classify_ticks, number)
                self._tracks[number] = _Performer(timeline, self._rules.window)
            events += self._tracks[number].push(sight, time)
        return events

    def push(self, image: np.ndarray, time: float) -> list[Event]:
        if self._own_loop is None:
            estimator = copy.copy(self._finder().estimator)  # shares the models, and keeps tracks of its own
            self._own_loop = estimator, Watchers(estimator.card.keypoints)
        estimator, watchers = self._own_loop
        result = estimator.track(image, time)
        return self.see(watchers.sights(result.image, time, result.people), time)

    def finish(self) -> list[Event]:
        tracks, self._tracks = self._tracks, {}
        return [event for performer in tracks.values() for event in performer.finish()]

    def watch(self, frames: Iterable[Frame], live: bool) -> Iterator[Moment]:
        for frame, people, sights in self._finder().watch(frames, live):
            yield Moment(frame, people, sights, self.see(sights, frame.time or 0))

    def replay(self, row: np.void, time: float) -> list[Event]:
        sight = np.array([row], SIGHT)
        sight["time"], sight["track_id"] = time, 1
        return self.see([sight[0]], time)
