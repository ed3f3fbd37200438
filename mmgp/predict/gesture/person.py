"""The kind of gesture model that looks at each person's upper body and leading hand."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from mmgp.arrays import Floats
from mmgp.codecs.person_features import body_clip, person_features
from mmgp.codecs.person_observations import (
    MOVE_S,
    OBSERVATION,
    SHOULDERS,
    UPPER_BODY,
    WRISTS,
    BodyObserver,
    around_neck,
    main_person,
    wrist_travel,
)
from mmgp.errors import UserError
from mmgp.files.paths import PathLike
from mmgp.models.cards import PoseCard
from mmgp.models.cards.person import PersonCard, PersonSpotting
from mmgp.predict.gesture.clip_model import ClipModel
from mmgp.predict.gesture.events import Candidate, Event, Sighting
from mmgp.predict.gesture.model import Classification, EventFinder, Observer, Settings
from mmgp.predict.gesture.references import expected_models
from mmgp.predict.gesture.timeline import LONGEST_GAP_S, Rules, Timeline
from mmgp.predict.gesture.tracked import TrackingObserver
from mmgp.predict.pose.detector import Detector
from mmgp.predict.pose.estimator import PoseEstimator
from mmgp.predict.results import Person
from mmgp.predict.sources.frames import Frame

_LOWEST_SCORE = 0.1  # of a box. It is below what the tracker uses.
_FORGET_S = 10.0  # longer than the tracker remembers anyone
_GONE_S = 0.7  # out of view, after which a person's gesture has ended
_TICK_RATE, _PAUSE_S = 30.0, 0.6
_JUMP = 0.6  # shoulder widths from one frame to the next, which only a cut or a swap of ids explains
_TREMBLE = 0.4  # of the reach of the gesture before
_REMEMBERED_WINDOWS = 6


def person_estimator(pose_model: PathLike, detector: PathLike, settings: Settings) -> PoseEstimator:
    """Training and prediction both find people through this, so they see them alike."""
    runtime, threads = settings.runtime, settings.threads
    find = Detector(
        detector,
        threshold=_LOWEST_SCORE,
        threads=threads,
        size=settings.detector_size,
        panoramas=True,
        runtime=runtime,
        precision=settings.precision,
    )
    estimator = PoseEstimator(
        pose_model,
        detector=lambda image: (boxes := find(image))[(boxes[:, 2:4] > boxes[:, :2]).all(1)],
        smooth=False,  # it would damp a quick wave
        runtime=runtime,
        precision=settings.precision,
        threads=threads,
    )
    if lacking := [name for name in UPPER_BODY if name not in estimator.card.keypoints]:
        raise UserError(f"{pose_model}: has no keypoint {lacking[0]}; gestures need COCO's upper body")
    return estimator


class PersonObserver(TrackingObserver):
    """Follows everyone in one stream, and keeps one observation of each person in each frame."""

    def __init__(self, estimator: PoseEstimator) -> None:
        super().__init__(estimator)
        self._by_id: dict[int, BodyObserver] = {}

    def observations(self, frame: Frame, people: list[Person]) -> list[np.void]:
        time, observations = frame.time or 0, []
        self._by_id = {number: body for number, body in self._by_id.items() if time - body.time < _FORGET_S}
        for person in people:
            number = person.track_id or 0
            body = self._by_id.setdefault(number, BodyObserver(self.estimator.card.keypoints))
            observations.append(body.observe(frame.image, time, number, person.keypoints, person.scores))
            observations[-1]["box"] = person.box
        return observations


class WristGate:
    """A person moves when a wrist does, against their own neck. So walking or a moving camera is no move by itself."""

    def __init__(self, spotting: PersonSpotting, ticks_a_second: float) -> None:
        self.level = spotting.least_wrist_travel
        self._lag = round(MOVE_S * ticks_a_second)
        self._recent: deque[np.void] = deque()
        self._first_tick: int | None = None

    def is_cut(self, seen: np.void, gap: float) -> bool:
        before = self._recent[-1] if self._recent else seen
        # Of the shoulders' middle, since left and right may swap.
        step = np.linalg.norm((seen["points"] - before["points"])[SHOULDERS].mean(0))
        if gap <= LONGEST_GAP_S and step <= _JUMP * seen["size"] * max(1, 15 * (seen["time"] - before["time"])):
            return False
        self._recent.clear()
        self._first_tick = None
        return True

    def moving_since(self, seen: np.void, tick: int) -> int | None:
        self._first_tick = tick if self._first_tick is None else self._first_tick
        self._recent.append(seen)
        while len(self._recent) > 2 and seen["time"] - self._recent[1]["time"] > 2 * MOVE_S:
            self._recent.popleft()
        if wrist_travel(np.array(self._recent, OBSERVATION))[1][-1] <= self.level:
            return None
        return max(self._first_tick, tick - self._lag)

    def rest(self) -> None:
        """Does nothing, since this gate keeps no count of earlier moves."""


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

    def _own_gestures(self, candidates: list[Candidate]) -> Iterator[Candidate]:
        for candidate in candidates:
            event, dropped = candidate.event, candidate.dropped
            if not dropped:
                (end, earlier_reach), reach = self._previous or (-np.inf, 0), self._reach(event)
                if event.start - end < self.window and reach < _TREMBLE * earlier_reach:
                    reach, dropped = earlier_reach, "it is only the trembling of an arm that is still held up"
                self._previous = event.end, reach
            yield replace(candidate, dropped=dropped)

    def push(self, observation: np.void, time: float) -> list[Candidate]:
        self.wrists.append((time, around_neck(np.array([observation], OBSERVATION))[0, WRISTS]))
        while time - self.wrists[0][0] > _REMEMBERED_WINDOWS * self.window:
            self.wrists.popleft()
        return list(self._own_gestures(self.timeline.push(observation, time)))

    def finish(self) -> list[Candidate]:
        return list(self._own_gestures(self.timeline.finish()))


class PersonEventFinder(EventFinder):
    """One timeline for each person. `classify` takes the observations of one person, and gives probabilities."""

    def __init__(self, spotting: PersonSpotting, rules: Rules, classify: Callable[[np.ndarray], np.ndarray]) -> None:
        self._spotting = spotting
        self._rules = rules
        self._classify = classify
        self._tracks: dict[int, _Performer] = {}  # by id

    def _classify_ticks(self, by_tick: list[np.void]) -> np.ndarray:
        """An observation is repeated for every tick until the next one, but the features need each only once."""
        return self._classify(np.array(list({one["time"]: one for one in by_tick}.values()), OBSERVATION))

    def sightings(self, observations: Sequence[np.void]) -> list[Sighting]:
        found = []
        for one in observations:
            centre, size = one["points"][SHOULDERS].mean(0), float(one["size"])
            wrists = (one["points"][WRISTS] - centre) / size
            found.append(
                Sighting(int(one["track_id"]), one["box"].copy(), centre, size, None, wrists, float(one["facing"]))
            )
        return found

    def push(self, observations: Sequence[np.void], time: float) -> list[Candidate]:
        absent = self._tracks.keys() - {int(one["track_id"]) for one in observations}
        gone = [number for number in sorted(absent) if time - self._tracks[number].wrists[-1][0] > _GONE_S]
        events = [event for number in gone for event in self._tracks.pop(number).finish()]
        for observation in observations:
            if (number := int(observation["track_id"])) not in self._tracks:
                gate = WristGate(self._spotting, self._rules.rate)
                timeline = Timeline(self._rules, gate, self._classify_ticks, number)
                self._tracks[number] = _Performer(timeline, self._rules.window)
            events += self._tracks[number].push(observation, time)
        return events

    def finish(self) -> list[Candidate]:
        tracks, self._tracks = self._tracks, {}
        return [event for performer in tracks.values() for event in performer.finish()]


class PersonModel(ClipModel):
    """Sees one gesture at a time for each person."""

    card: PersonCard
    card_type = PersonCard
    own_settings = ("window", "pose_model", "detector", "detector_size", "nearest")

    @cached_property
    def _estimator(self) -> PoseEstimator:
        """It is opened only when frames come, since `mmgp test` has the observations already."""
        pose_model, detector = expected_models(self.card, self.settings.pose_model, self.settings.detector, self.folder)
        assert pose_model and detector
        return person_estimator(pose_model, detector, self.settings)

    @property
    def skeleton(self) -> PoseCard:
        return self._estimator.card

    def network_input(self, clip: np.ndarray) -> Floats:
        return person_features(body_clip(clip, np.linspace(0, 1, self.card.clip_frames)), self.card.input_size)[None]

    def observer(self) -> Observer:
        return PersonObserver(self._estimator)

    def event_finder(self) -> EventFinder:
        rules = self.rules(_TICK_RATE, margin=_PAUSE_S, pause=_PAUSE_S)
        return PersonEventFinder(self.card.spotting, rules, self.event_scores)

    def classify(self, observations: Sequence[np.void], name: object) -> Classification:
        own, people = main_person(np.array(observations, OBSERVATION))
        if not people:
            raise UserError(f"{name}: shows nobody")
        return Classification(self.scores(own)[0], int(own["track_id"][0]), people)
