"""Poses on video: when the detector runs, and giving a newly confirmed person their first frames."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mmgp.errors import UserError
from mmgp.predict.doubles import is_same_pose
from mmgp.predict.live import Frame
from mmgp.predict.results import Person
from mmgp.predict.topdown import TopDownModel
from mmgp.predict.track import FOLLOW_SCORE, moved_box
from mmgp.predict.tracking import LONGEST_TENTATIVE_S, Tracker

_MOST_WAITING_BYTES = 400_000_000


@dataclass
class _Waiting:
    frame: Frame
    people: list[Person]
    was_detected: bool


def confirmed(people: list[Person]) -> list[Person]:
    return sorted((person for person in people if person.track_id), key=lambda person: person.track_id or 0)


class Follower:
    """The state of one video. `find_boxes` gives a frame's (N, 5) boxes, and is asked on every so many frames."""

    def __init__(self, model: TopDownModel, tracker: Tracker, every: int) -> None:
        self.model = model
        self.tracker = tracker
        self.every = every
        self._since_detection = every

    def step(self, frame: Frame, find_boxes: Callable[[Frame], np.ndarray]) -> list[Person]:
        boxes = None
        if self._since_detection >= self.every or self.tracker.lost_someone:
            boxes, self._since_detection = find_boxes(frame), 0
        self._since_detection += 1
        return self.tracker.step(frame.time or 0, boxes, partial(self.model.estimate, frame.image))

    def _look_back(self, waiting: deque[_Waiting], track_id: int | None) -> None:
        """Someone who came into view between two detections is followed backwards from the later one."""
        seen = (i for i, one in enumerate(waiting) for person in one.people if person.track_id == track_id)
        first = next(seen)
        later = next(person for person in waiting[first].people if person.track_id == track_id)
        for earlier in reversed(list(waiting)[max(0, first - self.every + 1) : first]):
            (person,) = self.model.estimate(earlier.frame.image, np.append(later.box, later.box_score)[None])
            is_clear = person.scores.mean() >= max(FOLLOW_SCORE, 0.7 * later.scores.mean())
            if (
                earlier.was_detected
                or not is_clear
                or any(is_same_pose(person, other) for other in confirmed(earlier.people))
            ):
                return
            step = np.median(person.keypoints - later.keypoints, axis=0)
            later = replace(person, box=moved_box(later.box, step, person), track_id=track_id)
            earlier.people.append(later)

    def _may_change(self, waiting: deque[_Waiting]) -> bool:
        """Whether someone may still be added to the oldest frame."""
        if self.tracker.threshold is None or len(waiting) * waiting[0].frame.image.nbytes > _MOST_WAITING_BYTES:
            return False
        newest = waiting[-1].frame.time or 0
        undecided = [
            track.born
            for track in self.tracker.tracks
            if track.id is None and newest - track.born <= LONGEST_TENTATIVE_S
        ]
        return len(waiting) <= self.every or (waiting[self.every].frame.time or 0) >= min(undecided, default=np.inf)

    def in_order(
        self, frames: Iterable[Frame], find_boxes: Callable[[Frame], np.ndarray]
    ) -> Iterator[tuple[Frame, list[Person]]]:
        """For a file: each frame is held back until it is known who is in it."""
        waiting, failure = deque[_Waiting](), None
        try:
            for frame in frames:
                people = self.step(frame, find_boxes)
                waiting.append(_Waiting(frame, people, was_detected=self._since_detection == 1))
                for track in self.tracker.just_confirmed:
                    self._look_back(waiting, track.id)
                while waiting and not self._may_change(waiting):
                    oldest = waiting.popleft()
                    yield oldest.frame, confirmed(oldest.people)
        except UserError as error:  # a cut-off video keeps its last frames
            failure = error
        self.tracker.finish()
        yield from ((one.frame, confirmed(one.people)) for one in waiting)
        if failure:
            raise failure
