"""The rules that the events of every kind of model must pass: who made a gesture, where, and after what."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmgp.codecs.mirror import are_opposite
from mmgp.predict.gesture.events import Candidate, Event, Sighting
from mmgp.predict.gesture.model import GestureModel

_SMALLEST_PERSON, _SMALLEST_HAND = 12, 6  # as sizes in pixels. Such a hand is about 18 pixels long.
_WALK, _WALK_SPEED = 1.0, 0.6  # sizes, and sizes a second
_FASTEST_WALK = 8.0  # sizes a second
_BEFORE_S = 0.5  # before a gesture's start, in which a walk or a return stroke may already be under way
_SLOW_FRAME_S = 0.2  # by which the frame that shows a gesture's end may be later
_LEAST_FACING = 0.3
_NEAR_ENOUGH = 0.75  # of the largest size in view. The two hands of one person differ by less.
_SHORTEST_STROKE = 0.6  # sizes
_BOTH_HANDS = 0.7  # of the reach of the other wrist


class _Seen(NamedTuple):
    time: float
    sighting: Sighting
    largest: float  # the size of the nearest performer in that frame


class _Stroke(NamedTuple):
    """The way that a hand has gone in one movement."""

    start: np.ndarray
    way: np.ndarray


def _wrist_reaches(during: Sequence[Sighting]) -> np.ndarray:
    """How far each wrist gets from where it usually hangs, and from where it was."""
    wrists = np.nan_to_num([one.wrists for one in during if one.wrists is not None], nan=1.5)[..., :2]
    return np.linalg.norm(np.ptp(wrists, axis=0), axis=-1) + np.maximum(0, 1.5 - wrists[..., 1].min(0))


def _hand(during: Sequence[Sighting]) -> str | None:
    if during[-1].wrists is None:
        return Counter(one.hand for one in during).most_common(1)[0][0]
    left, right = _wrist_reaches(during)
    return "both" if min(left, right) > _BOTH_HANDS * max(left, right) else "left" if left > right else "right"


def _stroke(seen: Sequence[_Seen]) -> _Stroke | None:
    during = [one.sighting for one in seen]
    if len(during) < 2 or during[-1].centre is None:
        return None
    if during[-1].wrists is None:
        path = np.array([one.centre for one in during], float)
        size = np.median([one.size for one in during])
    else:
        path, size = np.array([one.wrists for one in during], float)[:, _wrist_reaches(during).argmax()], np.float64(1)
    way = path[np.nan_to_num(np.linalg.norm(path - path[0], axis=1)).argmax()] - path[0]
    return _Stroke(path[0], way) if np.linalg.norm(way) > _SHORTEST_STROKE * size else None


def _way_between(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How far a person has gone, in their own size. Each row is a centre and then a size.

    Someone who comes towards the camera grows instead of moving across.
    """
    across = np.linalg.norm(after[..., :-1] - before[..., :-1], axis=-1) / after[..., -1]
    return np.maximum(across, 4 * np.abs(np.log(after[..., -1] / before[..., -1])))


def _places(seen: Sequence[_Seen]) -> np.ndarray:
    return np.column_stack([np.array([one.sighting.centre for one in seen]), [one.sighting.size for one in seen]])


def _without_cuts(seen: list[_Seen], event: Event) -> list[_Seen]:
    """The frames around the event's middle in which the person never jumps, as they do at a cut."""
    places, times = _places(seen), np.array([one.time for one in seen])
    steps = _way_between(places[:-1], places[1:])
    pieces = np.cumsum([0, *(steps > np.maximum(_WALK / 2, _FASTEST_WALK * np.diff(times)))])
    middle = np.abs(times - (event.start + event.end) / 2).argmin()
    return [one for one, piece in zip(seen, pieces, strict=True) if piece == pieces[middle]]


def _is_walking(seen: Sequence[_Seen]) -> bool:
    places, quarter = _places(seen), max(1, len(seen) // 4)
    way = _way_between(np.median(places[:quarter], axis=0), np.median(places[-quarter:], axis=0))
    return bool(way > max(_WALK, _WALK_SPEED * 0.75 * (seen[-1].time - seen[0].time)))


class EventRules:
    """The state of one stream. `judged` adds who and where to a candidate's event, and may drop it."""

    def __init__(self, model: GestureModel) -> None:
        self._settings = model.settings
        self._held = model.held
        self._remembered_s = model.longest_delay + max(_BEFORE_S, model.settings.return_time)
        self._seen: dict[int | None, deque[_Seen]] = {}  # by track
        self._latest: dict[int | None, Event] = {}  # each track's last movement

    def see(self, sightings: Sequence[Sighting], time: float) -> None:
        """Takes the performers of the next frame."""
        largest = max((one.size for one in sightings), default=0)
        for sighting in sightings:
            own = self._seen.setdefault(sighting.track_id, deque())
            own.append(_Seen(time, sighting, largest))
            while time - own[0].time > self._remembered_s:
                own.popleft()

    def forget(self, time: float) -> None:
        """Lets go of those who have long been out of view."""
        for number in [number for number, own in self._seen.items() if time - own[-1].time > self._remembered_s]:
            del self._seen[number]
            self._latest.pop(number, None)

    def _between(self, track_id: int | None, start: float, end: float) -> list[_Seen]:
        own = self._seen.get(track_id, deque())
        return [one for one in own if start - 0.05 <= one.time <= end + 0.05] or list(own)[-1:]

    def _unreadable(self, event: Event, seen: list[_Seen], in_pixels: bool) -> str | None:
        last, size = seen[-1].sighting, np.median([one.sighting.size for one in seen])
        if last.centre is None or not self._settings.reject:
            return None
        if in_pixels and size < (_SMALLEST_HAND if last.wrists is None else _SMALLEST_PERSON):
            return "the performer is too small in the picture to be read"
        if last.facing is None:
            return None
        if np.median([one.sighting.facing or 0 for one in seen]) < _LEAST_FACING:
            return "the person is turned away from the camera"
        around = self._between(event.track_id, event.start - _BEFORE_S, event.end)
        return "the person is walking" if _is_walking(_without_cuts(around, event)) else None

    def _unwanted(self, event: Event, seen: list[_Seen]) -> str | None:
        if (zone := self._settings.zone) and event.box:
            centre = np.reshape(event.box, (2, 2)).mean(0)
            if (centre < zone[:2]).any() or (centre > zone[2:]).any():
                return "it is outside the zone"
        if self._settings.nearest and np.median([one.sighting.size / one.largest for one in seen]) < _NEAR_ENOUGH:
            return "somebody else is nearer to the camera"
        return None

    def _as_return_stroke(self, candidate: Candidate) -> str | None:
        """Each movement has at most one return stroke, so the movement after that counts again."""
        event = candidate.event
        before = self._latest.pop(event.track_id, None)
        if not before or before.label == event.label or not self._settings.return_time:
            return None
        if event.start - before.end > self._settings.return_time or candidate.followed_since > before.end:
            return None
        has_two_arms = any(
            one.sighting.wrists is not None for one in self._between(event.track_id, event.end, event.end)
        )
        if has_two_arms and before.hand != event.hand:
            return None
        goes_back = are_opposite(before.label, event.label)
        # The first movement may have gone on after it was reported, and the second is often noticed late.
        turning_point = max(before.end, event.start - _BEFORE_S)
        first = _stroke(self._between(event.track_id, before.start, min(before.end + 1, turning_point)))
        if first and (stroke := _stroke(self._between(event.track_id, turning_point, event.reported))):
            cosine = first.way @ stroke.way / np.linalg.norm(first.way) / np.linalg.norm(stroke.way)
            is_still_out = (stroke.start - first.start) @ first.way > 0.4 * first.way @ first.way
            goes_back = (goes_back or cosine < -0.8) and is_still_out
        return f"it is the return stroke of the {before.label!r} at {before.start:.2f} s" if goes_back else None

    def judged(self, candidate: Candidate, in_pixels: bool) -> Candidate:
        event, dropped = candidate.event, candidate.dropped
        if seen := self._between(event.track_id, event.start, min(event.reported, event.end + _SLOW_FRAME_S)):
            boxes, during = np.array([one.sighting.box for one in seen], float), [one.sighting for one in seen]
            (left, top), (right, bottom) = boxes[:, :2].min(0).tolist(), boxes[:, 2:].max(0).tolist()
            event = replace(event, box=(left, top, right, bottom), hand=event.hand or _hand(during))
            dropped = dropped or self._unreadable(event, seen, in_pixels) or self._unwanted(event, seen)
        if not dropped and event.label not in self._held:
            dropped = self._as_return_stroke(candidate)
            if not dropped:
                self._latest[event.track_id] = event
        return replace(candidate, event=event, dropped=dropped)
