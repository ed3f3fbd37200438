"""Decides when the detector runs on a video, and adds a newly confirmed person to their first frames."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mmgp.arrays import Pixels
from mmgp.errors import UserError
from mmgp.predict.results import Person
from mmgp.predict.sources.clock import Clock
from mmgp.predict.sources.frames import Frame
from mmgp.predict.tracking.association import SLOW_GAP_S, Tracker
from mmgp.predict.tracking.cuts import CutFinder
from mmgp.predict.tracking.pose_nms import is_same_pose
from mmgp.predict.tracking.track import FOLLOW_SCORE, moved_box

EstimatePoses = Callable[[Pixels, np.ndarray], list[Person]]  # from an image and (N, 5) boxes to one pose each

_USUAL_FRAMES = 5  # from one detection to the next
_SHORTEST_INTERVAL_S, _LONGEST_INTERVAL_S = 0.15, 0.75  # between two detections
_MOST_WAITING_BYTES = 400_000_000


@dataclass
class _Waiting:
    frame: Frame
    people: list[Person]
    was_detected: bool


def confirmed(people: list[Person]) -> list[Person]:
    return [person for person in people if person.track_id]


class VideoTracker:
    """The state of one video. It decides in which frames the detector runs.

    Args:
        find_boxes: Gives a frame's (N, 5) boxes. It is called only if the detector is due.
        every: Run it in every so many frames. With None it runs in every fifth, 0.15 to 0.75 seconds apart.
    """

    def __init__(
        self, estimate: EstimatePoses, find_boxes: Callable[[Frame], np.ndarray], tracker: Tracker, every: int | None
    ) -> None:
        self.estimate = estimate
        self.find_boxes = find_boxes
        self.tracker = tracker
        self.every = every
        self.clock = Clock()
        self._cuts = CutFinder()
        self._last_detection: tuple[int, float] | None = None  # the clock's frame and time

    def _is_detector_due(self, time: float) -> bool:
        if self._last_detection is None or self.tracker.lost_someone or self.clock.gap >= SLOW_GAP_S:
            return True
        frames, seconds = self.clock.frames - self._last_detection[0], time - self._last_detection[1]
        cannot_wait = seconds + self.clock.usual_gap > _LONGEST_INTERVAL_S
        if self.every is None:
            return cannot_wait or (frames >= _USUAL_FRAMES and seconds >= _SHORTEST_INTERVAL_S)
        # A new track expires unless a second detection comes in time.
        return frames >= self.every or (cannot_wait and any(track.id is None for track in self.tracker.tracks))

    def step(self, frame: Frame) -> list[Person]:
        """Takes the next frame, and returns the people who are confirmed in it."""
        return self._reported(self._everyone(frame))

    def _everyone(self, frame: Frame) -> list[Person]:
        time, boxes = self.clock.advance(frame.time), None
        # Nobody can be followed into another scene. If the user gives the boxes, those say who is where.
        if self.tracker.threshold is not None and self._cuts.is_cut(frame.image):
            self.tracker.tracks, self._last_detection = [], None
        if self._is_detector_due(time):
            boxes, self._last_detection = self.find_boxes(frame), (self.clock.frames, time)
        return self.tracker.step(time, boxes, partial(self.estimate, frame.image))

    def _reported(self, people: list[Person]) -> list[Person]:
        """The confirmed people, in the order of their ids. Those of given boxes stay in the order of the boxes."""
        if self.tracker.threshold is None:
            return people
        return sorted(confirmed(people), key=lambda person: person.track_id or 0)

    def _look_back(self, waiting: deque[_Waiting], track_id: int | None) -> None:
        """Follows a new person backwards through the frames since the previous detection."""
        seen = ((i, person) for i, one in enumerate(waiting) for person in one.people if person.track_id == track_id)
        first, later = next(seen, (0, None))
        for earlier in reversed(list(waiting)[:first]):
            if earlier.was_detected or later is None:
                return
            (person,) = self.estimate(earlier.frame.image, np.append(later.box, later.box_score)[None])
            is_clear = person.scores.mean() >= max(FOLLOW_SCORE, 0.7 * later.scores.mean())
            if not is_clear or any(is_same_pose(person, other) for other in confirmed(earlier.people)):
                return
            step = np.median(person.keypoints - later.keypoints, axis=0)
            later = replace(person, box=moved_box(later.box, step, person), track_id=track_id)
            earlier.people.append(later)

    def _may_change(self, waiting: deque[_Waiting]) -> bool:
        """Whether someone may still be added to the oldest frame."""
        if self.tracker.threshold is None or len(waiting) * waiting[0].frame.image.nbytes > _MOST_WAITING_BYTES:
            return False
        next_detection = next((one.frame.time or 0 for one in waiting if one.was_detected), None)
        return next_detection is None or any(track.born <= next_detection for track in self.tracker.undecided())

    def in_order(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, list[Person]]]:
        """Yields each frame of a file with its people. A frame is held back until it is known who is in it."""
        waiting, failure = deque[_Waiting](), None
        try:
            for frame in frames:
                people = self._everyone(frame)
                waiting.append(
                    _Waiting(frame, people, was_detected=self._last_detection == (self.clock.frames, frame.time))
                )
                for track in self.tracker.just_confirmed:
                    self._look_back(waiting, track.id)
                while waiting and not self._may_change(waiting):
                    oldest = waiting.popleft()
                    yield oldest.frame, self._reported(oldest.people)
        except UserError as error:  # a cut-off video keeps its last frames
            failure = error
        self.tracker.finish()
        yield from ((one.frame, self._reported(one.people)) for one in waiting)
        if failure:
            raise failure
