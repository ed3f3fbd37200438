"""From the clips of a dataset to examples: keypoints are read from files, or found in videos and then cached."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from mmgp import __version__
from mmgp.codecs.background import BACKGROUND, is_background
from mmgp.codecs.keypoints.observations import KeypointPicker, observation_type
from mmgp.codecs.keypoints.subject import ARMS, Subject, chosen_keypoints
from mmgp.codecs.keypoints.ticks import Track, tracks_of
from mmgp.errors import UserError
from mmgp.files.keypoint_files import KeypointStream, has_only_keypoints, read_keypoint_file
from mmgp.files.paths import PathLike
from mmgp.files.problems import Problem
from mmgp.files.skeleton_pickles import PICKLE_SUFFIX, read_skeleton_pickle
from mmgp.layouts import Clip
from mmgp.media.clips import FRAME_FOLDER_FPS
from mmgp.models.cards.gesture import ModelReference
from mmgp.models.published import MEDIAPIPE_HANDS
from mmgp.models.skeletons import SKELETONS, unnamed_skeleton
from mmgp.predict.gesture.cache import cached_rows, rows_of
from mmgp.predict.gesture.keypoints import KeypointObserver, keypoint_estimator
from mmgp.predict.gesture.model import Settings
from mmgp.predict.gesture.references import model_reference
from mmgp.predict.pose.estimator import PoseEstimator
from mmgp.predict.sources.frames import clip_frames
from mmgp.teaching.examples import Example, background_examples, gesture_example

Seconds = tuple[float, float]
_GAP_MARGIN_S = 0.4
# A pickle does not name its keypoints, so they are known by their number. NTU RGB+D has 25.
_NTU_ARMS = {3: "head"} | dict(zip((4, 8, 5, 9, 6, 10), ARMS, strict=True))
_NAMES_BY_COUNT = {len(one["keypoints"]): one["keypoints"] for one in SKELETONS.values()} | {
    25: [_NTU_ARMS.get(number, f"joint_{number + 1}") for number in range(25)]
}


def _stream_in_pickle(path: str, seconds: Seconds | None) -> KeypointStream:
    """The clip that starts at that time, or else the first. People who only pad an array are all zeros."""
    clips, _, _, stated_names = read_skeleton_pickle(path)
    clip = clips[bisect_left(clips, seconds[0], key=lambda one: one.times[0]) if seconds else 0]
    people, frames, count, _ = clip.keypoints.shape
    points = clip.keypoints.swapaxes(0, 1).reshape(people * frames, count, -1).astype(np.float32)
    points[~points.any(2)] = np.nan
    scores = None if clip.scores is None else np.swapaxes(clip.scores, 0, 1).reshape(-1, count)
    names, ids = (
        _NAMES_BY_COUNT.get(count, unnamed_skeleton(count)["keypoints"]),
        np.tile(np.arange(people) + 1, frames),
    )
    return KeypointStream(stated_names or names, clip.times.repeat(people), ids, points, scores, None, None)


def _gaps_of(clip: Clip) -> list[Seconds]:
    """The time after a timed gesture, and that before the first. A rare look-alike may be anywhere in it."""
    if not clip.span or not clip.context:
        return []
    after = clip.span[1] + _GAP_MARGIN_S, clip.context[1] - _GAP_MARGIN_S
    return [after, (-np.inf, clip.span[0] - _GAP_MARGIN_S)] if clip.context[0] == -np.inf else [after]


@lru_cache(maxsize=1)
def _estimator(pose_model: str, detector: str | None, digests: str) -> PoseEstimator:
    """Kept outside the reader, which has to be pickled for a data loader's workers."""
    return keypoint_estimator(pose_model, detector, Settings(threads=1))


class ClipReader:
    """Gives the observations of clips. `prepare` comes first.

    Args:
        pose_model: What finds the keypoints in videos. By default, MediaPipe's hands.
        subject: The keypoints to take. By default they are chosen from the pose model's, or from the first file's.
        fps: The frames a second of folders of frames.
    """

    def __init__(
        self,
        pose_model: PathLike | None,
        detector: PathLike | None,
        subject: Subject | None = None,
        fps: float = FRAME_FOLDER_FPS,
    ) -> None:
        self.pose_model, self.detector, self.fps = pose_model or MEDIAPIPE_HANDS, detector, fps
        self.stated_subject = subject
        self._has_stated_pose_model = bool(pose_model)
        self._first_file: str | None = None  # if all the clips are keypoint files
        self._cached: dict[str, str] = {}  # for each video, the file of its rows

    @cached_property
    def references(self) -> dict[str, ModelReference]:
        """The models that were used or named, as a card records them."""
        if self._first_file and not self._has_stated_pose_model:
            return {}
        named = {"pose_model": self.pose_model, "detector": self.detector}
        return {field: model_reference(source) for field, source in named.items() if source}

    @property
    def _estimator(self) -> PoseEstimator:
        return _estimator(str(self.pose_model), str(self.detector) if self.detector else None, repr(self.references))

    @cached_property
    def subject(self) -> Subject:
        """A hand is always seen with the other one here. `with_needed_hands` drops that where no gesture needs it."""
        if self.stated_subject:
            subject = self.stated_subject
        elif self._first_file:
            stream = self._stream_of(self._first_file)
            subject = Subject(chosen_keypoints(stream.names), stream.keypoints.shape[2])
        else:
            subject = Subject(chosen_keypoints(self._estimator.card.keypoints), 2)
        return replace(subject, two_hands=subject.is_hand)

    def _extract(self, path: str) -> Iterator[np.void]:
        frames = KeypointObserver(self._estimator, self.subject).observe_file(clip_frames(path, self.fps))
        return (observation for frame in frames for observation in frame.observations)

    def open_pose_model(self) -> None:
        """Opens it now, so that a model that is missing or does not fit is not blamed on a clip."""
        KeypointObserver(self._estimator, self.subject)

    def prepare(self, paths: Sequence[str]) -> dict[str, UserError]:
        """Finds the keypoints in those that are videos. Returns the videos that cannot be read, with the reasons."""
        if not (videos := [path for path in dict.fromkeys(paths) if not has_only_keypoints(path)]):
            if paths and not self._cached:
                self._first_file = self._first_file or paths[0]
            return {}
        self.open_pose_model()
        digests = [reference.sha256 for reference in self.references.values()]
        settings = repr([__version__, observation_type(self.subject), self.subject.names, self.fps, digests])
        results = cached_rows(videos, settings, self._extract, "keypoints")
        self._cached |= {path: str(result) for path, result in results.items()}
        return {path: result for path, result in results.items() if isinstance(result, UserError)}

    def _stream_of(self, path: str, seconds: Seconds | None = None) -> KeypointStream:
        return _stream_in_pickle(path, seconds) if path.lower().endswith(PICKLE_SUFFIX) else read_keypoint_file(path)

    def observations(self, path: str, seconds: Seconds | None = None) -> np.ndarray:
        """All those of a file, or those between two times."""
        if has_only_keypoints(path):
            stream = self._stream_of(path, seconds)
            rows = KeypointPicker(self.subject, stream.names, stream.keypoints.shape[2], path).rows(*stream[1:])
        else:
            rows = rows_of(
                {"rows": self._cached[path], "filename": path}, observation_type(self.subject), self._extract
            )
        return rows[slice(*np.searchsorted(rows["time"], np.array(seconds) - 1e-6))] if seconds else rows

    def examples_by_clip(self, clips: Sequence[Clip], rate: float) -> tuple[list[list[Example]], list[Problem]]:
        """The examples in each clip, and the reasons why some gave none. A broken file is a fatal problem."""
        failures = self.prepare([clip.path for clip in clips])
        by_clip, problems, subject = [list[Example]() for _ in clips], [], self.subject

        @lru_cache(maxsize=1)  # the clips of a long recording follow each other
        def tracks_in(path: str, seconds: Seconds | None) -> list[Track]:
            return tracks_of(self.observations(path, seconds), subject, rate)

        for clip, own in zip(clips, by_clip, strict=True):
            try:
                tracks = [] if clip.path in failures else tracks_in(clip.path, None if clip.context else clip.span)
            except UserError as error:
                failures[clip.path] = error
            if clip.path in failures:
                continue
            label, part = (
                clip.label or "",
                f" at {clip.span[0]:.1f} s" if clip.span and clip.context else f": {clip.id}",
            )
            name = clip.path + (part if clip.span else "")
            if is_background(label):
                own += background_examples(tracks, subject, rate, label, clip.span)
            elif example := gesture_example(tracks, subject, rate, label, clip.span, clip.context):
                own.append(replace(example, name=name))
                for gap in _gaps_of(clip):
                    own += background_examples(tracks, subject, rate, BACKGROUND, gap)
            else:
                problems.append(Problem(f"{name}: no {subject.noun} was found in it, so it is left out", fatal=False))
        return by_clip, [Problem(str(error)) for error in failures.values()] + problems

    def examples(self, clips: Sequence[Clip], rate: float) -> tuple[list[Example], list[Problem]]:
        by_clip, problems = self.examples_by_clip(clips, rate)
        return [example for own in by_clip for example in own], problems
