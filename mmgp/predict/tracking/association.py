"""Follows people through a video. It gives them ids, moves their boxes between detections, and smooths poses."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import count, product

import numpy as np

from mmgp.codecs.boxes import overlaps
from mmgp.predict.results import Person
from mmgp.predict.sources.clock import Clock
from mmgp.predict.tracking.matching import best_pairs
from mmgp.predict.tracking.pose_nms import is_same_pose, longer_side, pose_nms
from mmgp.predict.tracking.smoothing import Smoother
from mmgp.predict.tracking.track import FOLLOW_SCORE, Track

Estimate = Callable[[np.ndarray], list[Person]]  # from (N, 5) boxes to one pose each

WEAK_FRACTION = 0.5  # a box with this fraction of the detector's threshold may continue a track, but not start one
SLOW_GAP_S = 0.25  # between frames that are so far apart, a person can move out of their box
_LONGEST_TENTATIVE_S = 1.5
_FASTEST_WALK = 1.2  # in body heights a second
_CROWDED_IOU, _SAME_PERSON_IOU, _WEAK_IOU, _TAKEN_IOU = 0.1, 0.15, 0.5, 0.6
_FOLLOW_S, _REMEMBER_S = 0.6, 2.5  # since the last detection, and since the last pose
_CONFIRMING_EVIDENCE, _CONFIRMING_S, _CERTAIN_EVIDENCE = 0.6, 0.25, 0.55
_USUAL_POSE_SCORE = 0.5
_MOST_UNREPORTED = round(240 * _LONGEST_TENTATIVE_S)
_FRESH_LOOK_S = 0.15  # detections in quicker succession repeat each other, so each counts for less


class Tracker:
    """Matches the poses of each frame to tracks.

    `threshold` is the detector's threshold. It is None if the user gives the boxes. Each box is then a person, and
    nobody is followed into a frame without a box.
    """

    def __init__(self, smooth: bool, threshold: float | None) -> None:
        self.smooth = smooth
        self.threshold = threshold
        self.tracks: list[Track] = []
        self.lost_someone = False  # in the last frame, which calls for the detector
        self.just_confirmed: list[Track] = []
        self._ids = count(1)
        self._clock = Clock()
        self._crowded: set[Track] = set()

    def _matched(self, boxes: np.ndarray, tracks: Sequence[Track], time: float, least: float) -> dict[int, Track]:
        fits = overlaps(boxes[:, :4], np.array([track.expected_box(time) for track in tracks]))
        pairs = best_pairs(fits * (fits >= least) * [track.trust() for track in tracks])
        return {row: tracks[column] for row, column in pairs}

    def _matched_by_distance(self, boxes: dict[int, np.ndarray], tracks: list[Track], time: float) -> dict[int, Track]:
        """After a long gap, a walker's box no longer overlaps the expected one. A near box of the same size counts."""
        gains, gap = np.zeros((len(boxes), len(tracks))), self._clock.gap
        for (row, box), (column, track) in product(enumerate(boxes.values()), enumerate(tracks)):
            size, distance = (
                longer_side(track.box),
                np.linalg.norm((box - track.expected_box(time)).reshape(2, 2).mean(0)),
            )
            if track.in_view and 0.75 * size < longer_side(box) < size / 0.75:
                gains[row, column] = max(0, 1 - distance / (_FASTEST_WALK * size * gap))
        return {list(boxes)[row]: tracks[column] for row, column in best_pairs(gains)}

    def _merged_by_detector(self, found: Collection[Track], time: float) -> set[Track]:
        """Returns the confirmed tracks that overlap another, where the detector has missed one of the two."""
        tracks = [track for track in self.tracks if track.id]
        expected = np.array([track.expected_box(time) for track in tracks])
        missed = np.array([track not in found for track in tracks], bool)
        pairs = (overlaps(expected, expected) > _CROWDED_IOU) & (missed | missed[:, None])
        np.fill_diagonal(pairs, False)
        return {track for track, merged in zip(tracks, pairs.any(1), strict=True) if merged}

    def _detected(self, detections: np.ndarray, time: float, estimate: Estimate) -> dict[Track, Person]:
        """Returns the pose of each detection that continues or starts a track, in the order of the detections."""
        is_strong = detections[:, 4] >= (self.threshold or -np.inf)
        people, weak = estimate(detections[is_strong]), detections[~is_strong]
        if self.threshold is not None:
            people = pose_nms(people)
        owners = self._matched(
            np.array([one.box for one in people]).reshape(-1, 4), self.tracks, time, _SAME_PERSON_IOU
        )
        if SLOW_GAP_S <= self._clock.gap <= _REMEMBER_S:
            unmatched = {row: person.box for row, person in enumerate(people) if row not in owners}
            owners |= self._matched_by_distance(
                unmatched, [one for one in self.tracks if one not in owners.values()], time
            )
        found = {owners.get(row) or self._new_track(person, time): person for row, person in enumerate(people)}
        rest = [track for track in self.tracks if track not in found and track.id and track.in_view]
        weak_owners = self._matched(weak, rest, time, _WEAK_IOU)
        for track, person in zip(weak_owners.values(), estimate(weak[list(weak_owners)]), strict=True):
            if person.scores.mean() >= FOLLOW_SCORE and not any(is_same_pose(person, other) for other in people):
                found[track] = person
        return found

    def _new_track(self, person: Person, time: float) -> Track:
        return Track(person, person.box, time, time, time, Smoother(person.keypoints.shape))

    def _to_follow(self, found: dict[Track, Person], has_detections: bool, time: float) -> list[Track]:
        """Returns the tracks whose pose is estimated in their expected box.

        Between detections these are all tracks. In a frame with detections, they are those that the detector has only
        just lost.
        """
        rest = [track for track in self.tracks if track.in_view and track not in found]
        if not has_detections:
            return rest
        taken = np.array([person.box for track, person in found.items() if track in self.tracks])
        return [
            track
            for track in rest
            if self.threshold is not None
            and track.id
            and time - track.detected <= _FOLLOW_S
            and overlaps(track.expected_box(time), taken).max(initial=0) < _TAKEN_IOU
        ]

    def _weigh(self, track: Track, person: Person, time: float) -> None:
        """Adds a detection to the evidence that a track is a real person, and confirms the track if that is enough.

        The evidence grows with the box's score above the threshold, and with the mean score of the keypoints.
        """
        if self.threshold is None:
            return self._confirm(track)
        clearness = min(0.7, float(person.scores.mean())) - _USUAL_POSE_SCORE
        evidence = person.box_score - self.threshold + clearness / 2
        # In a slow video, one detection stands for all those that a faster one would have had until the next frame.
        stands_for = min(self._clock.usual_gap, _LONGEST_TENTATIVE_S) if self._clock.usual_gap >= SLOW_GAP_S else 0
        track.evidence += evidence * max(stands_for, min(_FRESH_LOOK_S, time - track.weighed)) / _FRESH_LOOK_S
        track.weighed = time
        has_lasted = time + stands_for - track.born >= _CONFIRMING_S
        if evidence >= _CERTAIN_EVIDENCE or (has_lasted and track.evidence >= _CONFIRMING_EVIDENCE):
            self._confirm(track)

    def _confirm(self, track: Track) -> None:
        track.id = next(self._ids)
        self.just_confirmed.append(track)
        for person in track.unreported:
            person.track_id = track.id

    def undecided(self) -> list[Track]:
        """Returns the tentative tracks that may still be confirmed soon, so that their frames should be held back."""
        now = self._clock.time or 0
        return [track for track in self.tracks if track.id is None and now - track.born <= _LONGEST_TENTATIVE_S]

    def _is_kept(self, track: Track, time: float) -> bool:
        if track.id is None:
            time -= self._clock.gap if self._clock.gap >= SLOW_GAP_S else 0  # it has had no chance to be seen since
            return time - track.detected <= _FOLLOW_S or (track.in_view and time - track.born <= _LONGEST_TENTATIVE_S)
        return track.in_view or time - track.seen <= _REMEMBER_S * track.trust()

    def _reported(self, track: Track, person: Person, time: float) -> Person:
        points = track.smoother(person.keypoints, time, longer_side(person.box)) if self.smooth else person.keypoints
        reported = replace(person, keypoints=points, track_id=track.id)
        if track.id is None:
            track.unreported = [*track.unreported[-_MOST_UNREPORTED:], reported]
        return reported

    def step(self, time: float, detections: np.ndarray | None, estimate: Estimate) -> list[Person]:
        """Returns the poses of the next frame. `detections` is (N, 5), or None if the detector did not run.

        The pose of a tentative track has no `track_id`. It gets one later, if the track is confirmed.
        """
        self._clock.advance(time)
        self.lost_someone, self.just_confirmed = False, []
        if self._clock.frames == 2 and self._clock.gap >= SLOW_GAP_S:  # only now is it known that the video is slow
            for track in self.tracks:
                if track.id is None:
                    track.evidence = 0
                    self._weigh(track, track.person, track.born)
        self.tracks = [track for track in self.tracks if self._is_kept(track, time)]
        found = {} if detections is None else self._detected(detections, time, estimate)
        if detections is not None:
            self._crowded = self._merged_by_detector(found, time)
        following = self._to_follow(found, detections is not None, time)
        boxes = np.array([[*track.expected_box(time), track.person.box_score] for track in following]).reshape(-1, 5)
        for track, person in found.items():
            if track in self.tracks:
                track.update(person, time, detected=True, crowded=track in self._crowded)
            else:
                self.tracks.append(track)
            if track.id is None:
                self._weigh(track, person, time)
        for track, person in zip(following, estimate(boxes), strict=True):
            is_duplicate = any(is_same_pose(person, other) for owner, other in found.items() if owner.id)
            if person.scores.mean() >= FOLLOW_SCORE and not is_duplicate:
                track.update(person, time, detected=False, crowded=track in self._crowded)
                found[track] = person
            elif track.id:
                self.lost_someone = True
        for track in self.tracks:
            track.in_view = track in found
        return [self._reported(track, person, time) for track, person in found.items()]

    def finish(self) -> None:
        """Confirms the tracks that have some evidence, since no more can come at the end of a video."""
        self.just_confirmed = []
        for track in self.tracks:
            if track.id is None and track.in_view and track.evidence >= _CONFIRMING_EVIDENCE / 3:
                self._confirm(track)
