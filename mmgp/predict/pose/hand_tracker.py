"""Following hands through a video. Each is found from its own landmarks in the frame before."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from mmgp.errors import UserError
from mmgp.predict.pose.hands import LEAST_PRESENCE, MOST_HANDS, HandModel, Palm, Region, region_around
from mmgp.predict.results import Person
from mmgp.predict.sources.clock import Clock
from mmgp.predict.sources.frames import Frame
from mmgp.predict.tracking.association import SLOW_GAP_S
from mmgp.predict.tracking.cuts import CutFinder
from mmgp.predict.tracking.pose_nms import longer_side
from mmgp.predict.tracking.smoothing import Smoother

# The seconds between two runs of the palm detector.
_WHILE_FOLLOWING_S, _WHILE_EMPTY_S = 0.5, 0.19
_SEARCH_S = 0.25  # after a hand was lost, it runs in every frame for so long
_REMEMBER_S = 1.0  # for which a lost hand keeps its id
_FASTEST_MOVE = 8.0  # in hand sizes a second, while it is lost
_SAME_HAND, _ON_HAND = 0.35, 0.1  # hand sizes between the centres, and from each landmark to the nearest one
# A fist that points at the camera has a small palm, so its crop would shrink until the thumb is cut off.
_MOST_SHRINKING = 0.95  # of the crop, from one frame to the next
_SURE_PRESENCE, _WIDER_CROP = 0.8, 1.5  # below that presence, a wider crop is tried too
_NEW_HAND_PRESENCE = 0.7  # a face or a fold of clothing often passes for a hand with less
_BLURRED_PRESENCE, _BLURRED_S = 0.2, 0.5  # a quick hand is blurred, so it may have a low presence for so long
_QUICK_STEP = 0.08  # hand sizes between two frames. The crop of a quicker hand is moved ahead by its last step.
_SIDE_VOTES = 15  # the most that one side can lead by


@dataclass(eq=False)
class _Track:
    id: int
    hand: Person  # as last seen, not smoothed
    region: Region  # in which it was seen
    seen: float
    smoother: Smoother
    votes_for_right: int = 0  # less those for left
    in_view: bool = True
    seen_clearly: float = -np.inf
    step: np.ndarray | float = 0.0  # where it is expected next, from where it was


def _is_same_hand(first: Person, second: Person) -> bool:
    """Whether they are in one place, or the smaller one lies on the other, as when fingers are taken for a hand."""
    smaller, larger = sorted((first, second), key=lambda hand: longer_side(hand.box))
    offsets = (smaller.keypoints[:, None] - larger.keypoints) / max(1, longer_side(larger.box))
    return np.hypot(*offsets.mean((0, 1))) < _SAME_HAND or np.linalg.norm(offsets, axis=2).min(1).mean() < _ON_HAND


def _is_palm_of(palm: Palm, hand: Person) -> bool:
    distance = np.linalg.norm((palm.box[:2] + palm.box[2:]) / 2 - hand.keypoints[[0, 5, 9, 13, 17]].mean(0))
    return bool(distance < 0.5 * longer_side(palm.box))


class HandTracker:
    """The state of one video.

    Args:
        threshold: The lowest score of a palm.
        every: Run the palm detector in every so many frames. None stands for the times above.
    """

    def __init__(self, model: HandModel, smooth: bool, threshold: float, every: int | None) -> None:
        self._model = model
        self._smooth = smooth
        self._threshold = threshold
        self._every = every
        self._clock = Clock()
        self._cuts = CutFinder()
        self._last_cut = -np.inf
        self._tracks: list[_Track] = []
        self._ids = count(1)
        self._last_detection = -np.inf, -np.inf  # the clock's frame and time
        self._found_anew: list[_Track] = []  # in the last frame

    def _is_detector_due(self, time: float) -> bool:
        in_view = sum(track.in_view for track in self._tracks)
        is_searching = any(not track.in_view and time - track.seen <= _SEARCH_S for track in self._tracks)
        if in_view >= MOST_HANDS:
            return False
        if is_searching or time == self._last_cut or self._clock.gap >= SLOW_GAP_S:
            return True
        if self._every:
            return self._clock.frames - self._last_detection[0] >= self._every
        return time - self._last_detection[1] >= (_WHILE_FOLLOWING_S if in_view else _WHILE_EMPTY_S)

    def _is_new(self, hand: Person, region: Region, known: list[_Track]) -> bool:
        """If it is one of the known hands after all, that one takes the surer landmarks."""
        twin = next((track for track in known if track.in_view and _is_same_hand(track.hand, hand)), None)
        if twin and hand.box_score > twin.hand.box_score:
            twin.hand, twin.region = hand, region
        return twin is None

    def _lost_track_near(self, hand: Person, time: float) -> _Track | None:
        def distance(track: _Track) -> float:
            return float(np.linalg.norm((hand.keypoints - track.hand.keypoints).mean(0))) / longer_side(track.hand.box)

        lost = [
            one for one in self._tracks if not one.in_view and distance(one) < 1 + _FASTEST_MOVE * (time - one.seen)
        ]
        return min(lost, key=distance, default=None)

    def _detect(self, frame: Frame, time: float) -> None:
        self._last_detection = self._clock.frames, time
        for palm in self._model.palms(frame.image, self._threshold):
            in_view = [track for track in self._tracks if track.in_view]
            if len(in_view) == MOST_HANDS or any(_is_palm_of(palm, track.hand) for track in in_view):
                continue
            hand = self._model.hand_in(frame.image, palm.region)
            track = self._lost_track_near(hand, time)
            if hand.box_score < (LEAST_PRESENCE if track else _NEW_HAND_PRESENCE) or not self._is_new(
                hand, palm.region, in_view
            ):
                continue
            if track is None:
                self._tracks.append(
                    track := _Track(next(self._ids), hand, palm.region, time, Smoother(hand.keypoints.shape))
                )
            track.hand, track.region, track.step, track.in_view = hand, palm.region, 0.0, True
            track.seen = track.seen_clearly = time
            self._found_anew.append(track)

    def _follow(self, track: _Track, frame: Frame, time: float, older: list[_Track]) -> None:
        region = region_around(track.hand.keypoints + track.step)
        region = region._replace(side=max(region.side, _MOST_SHRINKING * track.region.side))
        hand = self._model.hand_in(frame.image, region)
        if hand.box_score < _SURE_PRESENCE:
            wider = Region(region.centre, min(_WIDER_CROP * region.side, 2.0 * max(frame.image.shape)), track.region.up)
            if (other := self._model.hand_in(frame.image, wider)).box_score > hand.box_score:
                hand, region = other, wider
        if hand.box_score >= LEAST_PRESENCE:
            track.seen_clearly = time
        is_there = hand.box_score >= _BLURRED_PRESENCE and time - track.seen_clearly <= _BLURRED_S
        track.in_view = is_there and self._is_new(hand, region, older)
        if track.in_view:
            step = (hand.keypoints - track.hand.keypoints).mean(0)
            track.hand, track.region, track.seen = hand, region, time
            track.step = step if np.hypot(*step) > _QUICK_STEP * longer_side(hand.box) else 0.0

    def _reported(self, track: _Track, time: float) -> Person:
        hand = track.hand
        votes = track.votes_for_right + (1 if hand.hand == "right" else -1)
        track.votes_for_right = int(np.clip(votes, -_SIDE_VOTES, _SIDE_VOTES))
        side = hand.hand if not track.votes_for_right else "right" if track.votes_for_right > 0 else "left"
        points = track.smoother(hand.keypoints, time, longer_side(hand.box)) if self._smooth else hand.keypoints
        return replace(hand, keypoints=points, track_id=track.id, hand=side)

    def step(self, frame: Frame) -> list[Person]:
        """Takes the next frame, and returns its hands in the order of their ids."""
        time, self._found_anew = self._clock.advance(frame.time), []
        if self._cuts.is_cut(frame.image):
            self._tracks, self._last_cut = [], time
        self._tracks = [track for track in self._tracks if track.in_view or time - track.seen <= _REMEMBER_S]
        for place, track in enumerate(self._tracks):
            if track.in_view:
                self._follow(track, frame, time, self._tracks[:place])
        if self._is_detector_due(time):
            self._detect(frame, time)
        return [self._reported(track, time) for track in self._tracks if track.in_view]

    def _look_back(self, waiting: Iterable[tuple[Frame, list[Person]]], later: Person) -> None:
        """Follows a hand backwards from where the detector found it, through `waiting`, which is newest first."""
        for frame, hands in waiting:
            hand = self._model.hand_in(frame.image, region_around(later.keypoints))
            is_known = any(other.track_id == later.track_id or _is_same_hand(other, hand) for other in hands)
            if hand.box_score < LEAST_PRESENCE or is_known or len(hands) == MOST_HANDS:
                return
            hands.append(later := replace(hand, track_id=later.track_id, hand=later.hand))
            hands.sort(key=lambda one: one.track_id or 0)

    def in_order(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, list[Person]]]:
        """For a file: frames are held back until the detector has run, so that a new hand gets its first frames too."""
        waiting, failure = deque[tuple[Frame, list[Person]]](), None
        try:
            for frame in frames:
                last_cut, hands = self._last_cut, self.step(frame)
                while waiting and self._last_cut != last_cut:
                    yield waiting.popleft()
                for track in self._found_anew:
                    self._look_back(reversed(waiting), replace(track.hand, track_id=track.id))
                waiting.append((frame, hands))
                while waiting and (frame.time or 0) - (waiting[0][0].time or 0) > _WHILE_FOLLOWING_S:
                    yield waiting.popleft()
        except UserError as error:  # a cut-off video keeps its last frames
            failure = error
        yield from waiting
        if failure:
            raise failure
