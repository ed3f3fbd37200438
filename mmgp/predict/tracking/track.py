"""One person's track.

    tentative ---enough evidence---> confirmed <---found again---> hidden ---too long---> forgotten
        |
        +---out of sight, or no evidence for too long---> forgotten

Only a confirmed track has an id, and only its poses are reported.
"""

from dataclasses import dataclass, field

import numpy as np

from mmgp.arrays import median
from mmgp.predict.results import Person
from mmgp.predict.tracking.pose_nms import longer_side
from mmgp.predict.tracking.smoothing import Smoother

FOLLOW_SCORE = 0.2  # the mean keypoint score below which a pose is not followed
_ESTABLISHED_S = 1.0
_CROWDED_GAIN = 0.25
_LONGEST_COURSE_S = 2.5  # a hidden person is expected to walk on for at most this long
_SHORTEST_STEP_S = 0.03  # over a shorter time, a pose's jitter would outweigh its movement
_VELOCITY_S = 1.0  # speed is averaged over this time


@dataclass(eq=False)
class Track:
    """What is known of one person. Times are in seconds, and boxes are corners in pixels."""

    person: Person  # as last seen, not smoothed
    box: np.ndarray  # fitted to that pose
    born: float
    seen: float  # the time of its last pose
    detected: float  # and of its last detection
    smoother: Smoother
    id: int | None = None  # None while it is tentative
    in_view: bool = True
    evidence: float = 0
    weighed: float = -np.inf  # when evidence was last added
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))  # pixels a second
    measured: tuple[float, np.ndarray] | None = None  # the time and the keypoints from which speed is measured
    unreported: list[Person] = field(default_factory=list)  # its poses while it was tentative

    def expected_box(self, time: float) -> np.ndarray:
        return (self.box.reshape(2, 2) + self.velocity * min(time - self.seen, _LONGEST_COURSE_S)).ravel()

    def trust(self) -> float:
        """Returns a weight from 0.25 to 1 that grows with the track's age.

        Of two tracks that fit a box, the older one is more likely to be right.
        """
        return min(1.0, 0.25 + (self.detected - self.born) / _ESTABLISHED_S) if self.id else 0.25

    def update(self, person: Person, time: float, detected: bool, crowded: bool) -> None:
        """Takes the person's next pose.

        A `crowded` track overlaps another, so its pose and box may partly be its neighbour's. It then mostly keeps its
        speed and direction.
        """
        if crowded:
            box = self.expected_box(time)
            shift = (person.box - box).reshape(2, 2).mean(0)
            self.measured = None
            self.box = box + np.tile(shift * _CROWDED_GAIN * min(1, (time - self.seen) / _SHORTEST_STEP_S), 2)
        else:
            self._follow(person, time, detected)
        self.person = person
        self.seen = time
        if detected:
            self.detected = time

    def _follow(self, person: Person, time: float, detected: bool) -> None:
        if not detected:
            person.box = moved_box(self.box, median(person.keypoints - self.person.keypoints), person)
        since, keypoints = self.measured = self.measured or (self.seen, self.person.keypoints)
        if (seconds := time - since) >= _SHORTEST_STEP_S:
            change = median(person.keypoints - keypoints) / seconds - self.velocity
            # Limited to half its size a second, or one wrong pose would throw the track off.
            limit = longer_side(self.box) / 2
            self.velocity += change.clip(-limit, limit) * min(0.5, 0.1 + seconds / _VELOCITY_S)
            self.measured = None
        self.box = person.box


def moved_box(box: np.ndarray, step: np.ndarray, person: Person) -> np.ndarray:
    """Returns the box moved by `step`, and enlarged to hold any keypoint that has left it."""
    corners = np.concatenate([box.reshape(2, 2) + step, person.keypoints[person.scores > FOLLOW_SCORE]])
    return np.concatenate([corners.min(0), corners.max(0)]).astype(np.float32)
