"""The observer of the kinds of gesture model that follow people or hands."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np

from mmgp.predict.gesture.model import Observed, Observer
from mmgp.predict.pose.estimator import PoseEstimator
from mmgp.predict.results import Person
from mmgp.predict.sources.frames import Frame


class TrackingObserver(Observer):
    """Follows every person or hand in one stream. A subclass says what is kept of them."""

    def __init__(self, estimator: PoseEstimator) -> None:
        self.estimator = estimator
        self._tracker = estimator.tracker()

    @abstractmethod
    def observations(self, frame: Frame, people: list[Person]) -> list[np.void]:
        """One observation for each of the people who were found in this frame."""

    def observe(self, frame: Frame) -> Observed:
        people = self._tracker.track(frame.image, frame.time or 0).people
        return Observed(frame, people, self.observations(frame, people))

    def observe_file(self, frames: Iterable[Frame]) -> Iterator[Observed]:
        for frame, people in self.estimator.people_in_video(frames, live=False):
            yield Observed(frame, people, self.observations(frame, people))
