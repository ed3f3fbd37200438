"""The kind of gesture model that looks only at keypoints: of hands, of bodies, or from any sensor."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from mmgp.codecs.keypoints.features import features_from_start
from mmgp.codecs.keypoints.observations import KeypointPicker
from mmgp.codecs.keypoints.outputs import LONGEST_GESTURE_S, Outputs, clip_probabilities, sigmoid
from mmgp.codecs.keypoints.subject import ARMS, Subject
from mmgp.codecs.keypoints.ticks import Tick, Ticker, tracks_of
from mmgp.errors import UserError, notify
from mmgp.files.paths import PathLike
from mmgp.models.cards import PoseCard
from mmgp.models.cards.keypoints import KeypointsCard
from mmgp.models.model_file import Model
from mmgp.models.published import DEFAULT_POSE_MODEL, MEDIAPIPE_HANDS
from mmgp.predict.gesture.events import Candidate, Event, Sighting
from mmgp.predict.gesture.keypoint_timeline import KeypointTimeline
from mmgp.predict.gesture.model import Classification, EventFinder, GestureModel, Observer, Settings
from mmgp.predict.gesture.references import expected_models
from mmgp.predict.gesture.tracked import TrackingObserver
from mmgp.predict.pose.estimator import PoseEstimator
from mmgp.predict.results import Person
from mmgp.predict.sources.frames import Frame
from mmgp.runtime.stepping import SteppingNetwork

_SHOULDER_WIDTH = 1.7  # in sizes of a body
_USUAL_TAKE_S = 5.0  # a clip also shows the hand before and after its gesture
_SAME_EVENT_S = 1.5  # the two hands of one gesture report it within this time


def keypoint_estimator(pose_model: PathLike, detector: PathLike | None, settings: Settings) -> PoseEstimator:
    """Teaching, training and prediction all find keypoints through this, so they see them alike."""
    estimator = PoseEstimator(
        pose_model,
        detector=detector,
        detector_size=settings.detector_size,
        smooth=False,  # it would damp a quick movement
        runtime=settings.runtime,
        precision=settings.precision,
        threads=settings.threads,
    )
    estimator.box_finder([])  # opens the detector now, so that its failure is not blamed on a clip
    return estimator


class KeypointObserver(TrackingObserver):
    """Follows every hand or person in one stream, and keeps the subject's keypoints."""

    def __init__(self, estimator: PoseEstimator, subject: Subject) -> None:
        super().__init__(estimator)
        self._picker = KeypointPicker(subject, estimator.card.keypoints, 2, "the pose model")

    def observations(self, frame: Frame, people: list[Person]) -> list[np.void]:
        if not people:
            return []
        ids, points, scores, boxes = (
            np.array([getattr(one, name) for one in people]) for name in ("track_id", "keypoints", "scores", "box")
        )
        return list(self._picker.rows(frame.time or 0, ids, points, scores, [one.hand or "" for one in people], boxes))


class KeypointEventFinder(EventFinder):
    """One timeline for each hand or person."""

    def __init__(self, model: "KeypointModel") -> None:
        self._model, self._subject = model, model.subject
        self._alone = replace(self._subject, two_hands=False)
        self._arms = [self._subject.names.index(name) for name in ARMS] if self._subject.is_body else []
        self._ticker = Ticker(self._subject, model.card.rate)
        self._timelines: dict[int, KeypointTimeline] = {}
        self._two_handed: dict[int, tuple[Event, np.ndarray]] = {}  # by track: its last, and where its other hand was

    @property
    def held(self) -> list[Event]:
        return [timeline.held for timeline in self._timelines.values() if timeline.held]

    def sightings(self, observations: Sequence[np.void]) -> list[Sighting]:
        found = []
        for one in observations:
            centre, size = (values[0] for values in self._alone.centre_and_size(one["points"]))
            if not size > 0:
                continue
            sighting = Sighting(int(one["track_id"]), one["box"], centre, size.item(), str(one["hand"]) or None)
            if self._arms:
                arms, width = one["points"][self._arms], _SHOULDER_WIDTH * sighting.size
                facing = float(arms[0, 0] - arms[1, 0]) / width if self._subject.dimensions == 2 else None
                sighting = sighting._replace(size=width, wrists=(arms[4:] - centre) / width, facing=facing)
            found.append(sighting)
        return found

    def _once_for_both_hands(self, candidate: Candidate, points: np.ndarray) -> Candidate:
        event, subject = replace(candidate.event, hand="both"), self._subject
        centre, size = subject.centre_and_size(points)
        for earlier, other_centre in self._two_handed.values():
            is_same = earlier.label == event.label and event.reported - earlier.reported < _SAME_EVENT_S
            if is_same and earlier.track_id != event.track_id and not np.linalg.norm(other_centre - centre) > 4 * size:
                return replace(candidate, event=event, dropped="the other hand has reported it")
        self._two_handed[event.track_id or 0] = event, subject.centre_and_size(points, subject.parts[1])[0]
        return replace(candidate, event=event)

    def _candidates(self, tick: Tick) -> list[Candidate]:
        if tick.points is None:
            self._two_handed.pop(tick.track_id, None)
            return self._timelines.pop(tick.track_id).finish()
        if tick.track_id not in self._timelines:
            model = self._model
            self._timelines[tick.track_id] = KeypointTimeline(
                model.card, model.subject, model.network, model.thresholds, tick.track_id
            )
        found = self._timelines[tick.track_id].step(tick)
        for candidate in found:
            if candidate.event.label in self._model.background:
                return [replace(candidate, dropped=f"{candidate.event.label!r} is background")]
            if not candidate.dropped and candidate.event.label in self._model.card.two_handed:
                return [self._once_for_both_hands(candidate, tick.points)]
        return found

    def _known_at(self, ticks: list[Tick], time: float) -> list[Candidate]:
        found = (candidate for tick in ticks for candidate in self._candidates(tick))
        return [replace(one, event=replace(one.event, reported=max(time, one.event.reported))) for one in found]

    def push(self, observations: Sequence[np.void], time: float) -> list[Candidate]:
        return self._known_at(self._ticker.push(observations, time), time)

    def finish(self) -> list[Candidate]:
        return self._known_at(self._ticker.finish(), -np.inf)


class KeypointModel(GestureModel):
    """Decides at each tick whether a hand or a person has just made a gesture, and which."""

    card: KeypointsCard
    card_type = KeypointsCard
    own_settings = ("pose_model", "detector", "detector_size", "nearest")

    def __init__(self, stored: Model, settings: Settings) -> None:
        super().__init__(stored, settings)
        self.subject = self.card.subject
        self.held, self.performer = self.card.held, self.subject.noun
        self.network = SteppingNetwork(stored.graph or b"", stored.source)

    @cached_property
    def _estimator(self) -> PoseEstimator:
        """It is opened only when frames come, since keypoints may come from elsewhere."""
        card, pose_model, detector = self.card, self.settings.pose_model, self.settings.detector
        if card.dimensions == 3:
            raise UserError("this model has learnt from 3D keypoints, which a picture does not give")
        if pose_model and not detector and self.subject.is_hand:  # another hand model may need no detector
            card = card.model_copy(update={"detector": None})
        pose_model, detector = expected_models(card, pose_model, detector, self.folder)
        if pose_model is None:
            if not (self.subject.is_hand or self.subject.is_body):
                raise UserError("this model has learnt from keypoint files; for pictures, give it a --pose-model")
            pose_model = MEDIAPIPE_HANDS if self.subject.is_hand else DEFAULT_POSE_MODEL
            notify(f"Finding each {self.subject.noun} with {pose_model}. --pose-model names another model.")
        estimator = keypoint_estimator(pose_model, detector, self.settings)
        KeypointPicker(self.subject, estimator.card.keypoints, 2, pose_model)  # refuses another skeleton
        return estimator

    @property
    def skeleton(self) -> PoseCard:
        return self._estimator.card

    @property
    def usual_threshold(self) -> float:
        return self.card.threshold

    @property
    def longest_clip(self) -> float:
        return max(_USUAL_TAKE_S, 2 * self.window)

    @property
    def longest_delay(self) -> float:
        return LONGEST_GESTURE_S + 1

    def observer(self) -> Observer:
        return KeypointObserver(self._estimator, self.subject)

    def keypoint_picker(self, names: Sequence[str] | None, dimensions: int, source: object) -> KeypointPicker:
        return KeypointPicker(self.subject, names or self.card.keypoints, dimensions, source)

    def event_finder(self) -> EventFinder:
        return KeypointEventFinder(self)

    def classify(self, observations: Sequence[np.void], name: object) -> Classification:
        """Of several hands or people, it takes the one that is near and shows a gesture most clearly."""
        if not (tracks := tracks_of(observations, self.subject, self.card.rate)):
            raise UserError(f"{name}: shows no {self.subject.noun}")
        answers = [self.network.from_start(features_from_start(one.points, self.subject).joined()) for one in tracks]
        sizes = [np.nan_to_num(self.subject.centre_and_size(track.points)[1][:, 0, 0]) for track in tracks]
        clearness = [
            size.max() * sigmoid(Outputs.of(rows).whether).sum() + 0.01 * size.sum()
            for rows, size in zip(answers, sizes, strict=True)
        ]
        best = int(np.argmax(clearness))
        return Classification(clip_probabilities(answers[best], *self.card.class_masks), tracks[best].track_id)
