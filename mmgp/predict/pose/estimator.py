"""The public classes PoseEstimator and PoseTracker."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from os import PathLike as OsPath
from pathlib import PurePath
from typing import Any

import numpy as np

from mmgp.addresses import is_web_address, without_secrets
from mmgp.arrays import Pixels
from mmgp.errors import UserError, notify
from mmgp.files.paths import PathLike, printable
from mmgp.media.video import open_video
from mmgp.models.cards import PoseCard
from mmgp.models.model_file import Model
from mmgp.models.published import DEFAULT_DETECTOR, DEFAULT_POSE_MODEL, HAND_DETECTOR, MEDIAPIPE_HANDS
from mmgp.models.skeletons import is_hand, is_person
from mmgp.predict.pose.detector import Detector
from mmgp.predict.pose.given_boxes import GivenBoxes
from mmgp.predict.pose.hand_tracker import HandTracker
from mmgp.predict.pose.hands import HandModel
from mmgp.predict.pose.topdown import TopDownModel, is_in_picture
from mmgp.predict.results import Person, PoseResult
from mmgp.predict.sources.ahead import are_several_files, read_ahead, results_on_all_cores
from mmgp.predict.sources.clock import Clock
from mmgp.predict.sources.frames import Frame, Picture, as_rgb
from mmgp.predict.sources.inputs import Input, Source, inputs_of, results_then_failures
from mmgp.predict.tracking.association import WEAK_FRACTION, Tracker
from mmgp.predict.tracking.first_box import BoxFollower
from mmgp.predict.tracking.pose_nms import pose_nms
from mmgp.predict.tracking.video import VideoTracker
from mmgp.predict.tracking.zero_lag import without_lag
from mmgp.runtime.loading import Network, model_for
from mmgp.runtime.runtimes import run_model, thread_count
from mmgp.threads import is_sharing_cores

FindBoxes = Callable[[Input, Frame], np.ndarray]


def _box_array(boxes: Any) -> np.ndarray:
    array = np.array(boxes, np.float32, ndmin=2) if boxes is not None and len(boxes) else np.zeros((0, 4), np.float32)
    rows = array.tolist() if array.ndim == 2 and array.shape[1] in (4, 5) else None
    if rows is None or not all(math.isfinite(sum(row)) and row[2] > row[0] and row[3] > row[1] for row in rows):
        raise UserError(
            "each box must be left, top, right, bottom, and perhaps a score, with right > left and bottom > top"
        )
    return np.array([[*row, 1][:5] for row in rows], np.float32).reshape(-1, 5)


class FirstBox:
    """The box of one subject in the first frame of a video. In later frames, the box follows the pose."""

    def __init__(self, box: Any) -> None:
        self.boxes = _box_array(box)
        if len(self.boxes) != 1:
            raise UserError("the first box must be one box: left, top, right, bottom")


def _model_name(source: PathLike) -> str:
    """Returns a model's name without its folders and without any secret of its address, since results are shared."""
    return PurePath(printable(without_secrets(str(source)) if is_web_address(source) else os.path.abspath(source))).name


def keypoint_model(stored: Model, flip: bool, runtime: str, threads: int, precision: str) -> TopDownModel | HandModel:
    """Opens a pose model as an object whose `estimate` finds the keypoints in given boxes."""
    if not (isinstance(stored.card, PoseCard) and stored.card.is_mediapipe):
        return TopDownModel(Network(stored.card, run_model(stored, runtime, threads, precision)), flip)
    if flip:
        raise UserError("MediaPipe's hand model has no flip test")
    return HandModel(stored, runtime, threads, precision)


class PoseEstimator:
    """Finds the keypoints of everyone in a photo, a folder, a video, a stream or a camera.

        estimator = PoseEstimator()
        estimator.predict("photo.jpg").keypoints  # (people, keypoints, 2)
        for result in estimator("walk.mp4"):
            print(result.time, result.track_ids, result.keypoints)

    Arrays of pixels are RGB, so convert OpenCV's. Boxes are left, top, right, bottom, and perhaps a score.

    Args:
        model: A name from `mmgp models`, a model file, an ONNX file of ours or of MMDeploy's, a checkpoint or a URL.
        config: The MMPose config of a checkpoint or ONNX file that does not describe itself.
        detector: A detector in one of the same forms, or a function from an RGB array to boxes. By default, a
            published detector of people or of hands, whichever the pose model is for.
        detector_config: The mmdet config of a checkpoint, if it is not RTMDet-nano.
        detector_class: The class to find, by name or number, if it is not "person".
        detector_threshold: The lowest score of a new person's box. On video, half of it continues a track.
        detector_size: The length in pixels to which the picture's longer side is scaled for the detector. A larger
            size finds smaller people.
        detect_every: On video, run the detector on every so many frames. By default it runs on every fifth, but
            at least every 0.75 s and at most every 0.15 s.
        flip: Average with the mirrored image's result: a little better, and half as fast.
        smooth: Smooth the keypoints over time. A file is smoothed without lag, and live video with a causal filter.
        runtime: "auto", "plain", "engine", "onnxruntime", "openvino" or "cuda". For a few photos, "plain" is the
            fastest, since it starts soonest.
        precision: "auto" allows 16-bit arithmetic where that agrees with float32. "float32" forbids it.
        threads: The number of CPU threads. By default there is one for each core.
    """

    def __init__(
        self,
        model: PathLike | None = None,
        *,
        config: str | None = None,
        detector: PathLike | Callable[[Pixels], Any] | None = None,
        detector_config: str | None = None,
        detector_class: str | None = None,
        detector_threshold: float = 0.3,
        detector_size: int | None = None,
        detect_every: int | None = None,
        flip: bool = False,
        smooth: bool = True,
        runtime: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
    ) -> None:
        if detect_every is not None and detect_every < 1:
            raise UserError("detect_every must be 1 or more")
        if not 0 <= detector_threshold <= 1:
            raise UserError(f"the detector's threshold is a score from 0 to 1, but got {detector_threshold}")
        if detector_config and not detector:
            raise UserError("a detector's config needs its checkpoint")
        if model is None:
            notify(f"No model was given: using MMPose's published {DEFAULT_POSE_MODEL}. `mmgp models` lists others.")
        stored = model_for("pose", DEFAULT_POSE_MODEL if model is None else model, config)
        self.threads = thread_count(threads)
        self._model = keypoint_model(stored, flip, runtime, self.threads, precision)
        self.card = self._model.card
        self.name = _model_name(DEFAULT_POSE_MODEL if model is None else model)
        self.smooth = smooth
        self.detect_every = detect_every
        self.detector_threshold = detector_threshold
        self._detector_source = detector
        self._open_detector = partial(
            Detector,
            config=detector_config,
            name=detector_class,
            threads=threads,
            size=detector_size,
            runtime=runtime,
            precision=precision,
        )
        self._own_palms = self._model if isinstance(self._model, HandModel) and detector is None else None
        if self._own_palms and (detector_size or detector_class):
            raise UserError(
                "MediaPipe's palm detector has one size and one class; give another --detector to change them"
            )
        self._own_tracker = self.tracker()

    @cached_property
    def _detector(self) -> Callable[[Pixels, float], np.ndarray]:
        source, keypoints = self._detector_source, self.card.keypoints
        if callable(source):
            return lambda image, threshold: (boxes := _box_array(source(image)))[boxes[:, 4] >= threshold]
        if source is None and not (is_person(keypoints) or is_hand(keypoints)):
            raise UserError(
                "this model's skeleton is not a whole person's or a hand's, so no published detector finds its "
                "objects. Give one of these:\n"
                "  --detector FILE, which `mmgp train rtmdet_custom --data-root DATA` trains on the same data\n"
                "  --first-box X Y WIDTH HEIGHT, to follow one subject from the first frame of a video\n"
                "  --boxes FILE, or --whole-image if the subject fills each picture\n"
                f"If the objects are hands, give --detector {HAND_DETECTOR}, or use --model {MEDIAPIPE_HANDS} or "
                "--model rtmpose-m-hand, which need no training"
            )
        return self._open_detector(source or (DEFAULT_DETECTOR if is_person(keypoints) else HAND_DETECTOR))

    def box_finder(
        self, inputs: list[Input], boxes: Any = None, whole_image: bool = False
    ) -> FindBoxes | FirstBox | None:
        """Returns the function that gives each frame's boxes, or None if the detector has to find them.

        The detector is opened now, so that its failure is not reported as that of an input.
        """
        if whole_image and boxes is not None:
            raise UserError("give boxes or whole_image, not both")
        if whole_image:
            return lambda _, frame: np.array([[0, 0, *frame.image.shape[1::-1], 1]], np.float32)
        if boxes is None:
            _ = self._own_palms or self._detector
            return None
        if isinstance(boxes, FirstBox):
            if len(inputs) != 1 or inputs[0].kind == "image":
                raise UserError("a first box is for one video. For photos, or for several videos, give a detector")
            return boxes
        if isinstance(boxes, str | OsPath):
            boxes = GivenBoxes(boxes, inputs)
        if isinstance(boxes, GivenBoxes):
            return boxes.corners
        if callable(boxes):
            return lambda _, frame: _box_array(boxes(frame.image))
        fixed = _box_array(boxes)
        return lambda *_: fixed

    def _boxes(self, given: Callable[[Frame], np.ndarray] | None, frame: Frame) -> np.ndarray:
        if given:
            return given(frame)
        boxes = self._detector(frame.image, self.detector_threshold * (1 if frame.time is None else WEAK_FRACTION))
        return boxes[is_in_picture(boxes, frame.image)]

    def _video_tracker(self, given: Callable[[Frame], np.ndarray] | None, smooth: bool) -> VideoTracker | HandTracker:
        if self._own_palms and not given:
            return HandTracker(self._own_palms, smooth, self.detector_threshold, self.detect_every)
        tracker = Tracker(smooth, None if given else self.detector_threshold)
        return VideoTracker(
            self._model.estimate, partial(self._boxes, given), tracker, 1 if given else self.detect_every
        )

    def people_in_video(
        self, frames: Iterable[Frame], live: bool, given: Callable[[Frame], np.ndarray] | FirstBox | None = None
    ) -> Iterator[tuple[Frame, list[Person]]]:
        """Yields each frame with the people who are tracked in it.

        Unless the video is `live`, a frame is held back until its new tracks are confirmed or dropped.
        """
        tracker: BoxFollower | VideoTracker | HandTracker
        if isinstance(given, FirstBox):
            tracker = BoxFollower(self._model.estimate, given.boxes[0], self.smooth and live)
        else:
            tracker = self._video_tracker(given, self.smooth and live)
        if live:
            return ((frame, tracker.step(frame)) for frame in frames)
        return without_lag(tracker.in_order(frames)) if self.smooth else tracker.in_order(frames)

    def _people_in_photo(self, frame: Frame, given: Callable[[Frame], np.ndarray] | None) -> list[Person]:
        if self._own_palms and not given:
            return self._own_palms.hands_in_photo(frame.image, self.detector_threshold)
        people = self._model.estimate(frame.image, self._boxes(given, frame))
        return people if given else pose_nms(people)

    def _people_by_frame(self, item: Input, given: FindBoxes | FirstBox | None) -> Iterator[tuple[Frame, list[Person]]]:
        own = partial(given, item) if callable(given) else given
        if item.kind == "image":
            assert not isinstance(own, FirstBox)
            return ((frame, self._people_in_photo(frame, own)) for frame in item.frames())
        has_spare_core = self.threads > 1 and not is_sharing_cores()
        frames = read_ahead(item.frames) if has_spare_core and item.path and not item.live else item.frames()
        return self.people_in_video(frames, item.live, own)

    def may_share_cores(self, inputs: Sequence[Input]) -> bool:
        """Whether these inputs can be worked on side by side. A function of the user's may not be made for that."""
        return are_several_files(inputs) and self.threads > 1 and not callable(self._detector_source)

    def results_of(self, item: Input, given: FindBoxes | FirstBox | None) -> Iterator[PoseResult]:
        """Yields the results of one input. The command line uses this."""
        fps = round(float(open_video(item.path).rate), 4) if item.kind == "video" and item.path else None
        smoothing = "none" if item.kind == "image" or not self.smooth else "causal" if item.live else "zero_lag"
        for frame, people in self._people_by_frame(item, given):
            yield PoseResult(
                str(item), frame.index, frame.time, people, frame.image, self.card, self.name, fps, smoothing
            )

    def predict(self, image: PathLike | Picture, *, boxes: Any = None, whole_image: bool = False) -> PoseResult:
        """Finds everyone in one photo: a file, a PIL image or an RGB array.

        The other arguments are the same as when the estimator itself is called.
        """
        item, *others = inputs_of(image)
        if others or item.kind != "image":
            raise UserError(f"{item}: predict takes one photo; call the estimator itself for a video or several photos")
        return next(self.results_of(item, self.box_finder([item], boxes, whole_image)))

    def tracker(self) -> "PoseTracker":
        """Returns a new PoseTracker for one video or camera. Any number of them can share this estimator's models."""
        return PoseTracker(self)

    def track(self, frame: Picture, time: float, *, boxes: Any = None, whole_image: bool = False) -> PoseResult:
        """Does the same as `PoseTracker.track`, for a program that has only one stream.

        Call `reset` before you start another video.
        """
        return self._own_tracker.track(frame, time, boxes=boxes, whole_image=whole_image)

    def reset(self) -> None:
        """Makes `track` forget all people and its clock."""
        self._own_tracker = self.tracker()

    def __call__(
        self, source: Source, *, boxes: Any = None, first_box: Any = None, whole_image: bool = False, live: bool = False
    ) -> Iterator[PoseResult]:
        """Yields one result for each frame, in order. Broken files raise one UserError after the others are done.

        Args:
            source: A path, an RTSP or HTTP address, a camera's number, a PIL image, an RGB array, or a list of these.
            boxes: A JSON file of boxes, boxes that hold in every frame, or a function from an RGB array to its boxes.
            first_box: The box of one subject in the first frame of one video. The subject is followed from there.
            whole_image: Take each frame as one person's box.
            live: Play a video at its own pace, and drop the frames that there is no time for.
        """
        if first_box is not None and boxes is not None:
            raise UserError("give boxes or first_box, not both")
        inputs, boxes = inputs_of(source, live), boxes if first_box is None else FirstBox(first_box)
        results = partial(self.results_of, given=self.box_finder(inputs, boxes, whole_image))
        # The results of a video or of a TIFF file's pages hold too many pictures to wait in memory.
        are_photos = all(item.kind == "image" and not item.name.lower().endswith((".tif", ".tiff")) for item in inputs)
        if are_photos and self.may_share_cores(inputs) and not callable(boxes):
            return results_on_all_cores(inputs, results, self.threads)
        return results_then_failures(inputs, results)


class PoseTracker:
    """Follows the people of one video or camera, whose frames you supply. `PoseEstimator.tracker()` makes one."""

    def __init__(self, estimator: PoseEstimator) -> None:
        self._estimator = estimator
        self._video_tracker: VideoTracker | HandTracker | None = None
        self._given: Callable[[Frame], np.ndarray] | None = None  # the boxes of the latest call
        self._clock = Clock()

    def track(self, frame: Picture, time: float, *, boxes: Any = None, whole_image: bool = False) -> PoseResult:
        """Finds everyone in the next frame, with ids and smoothed keypoints.

        A new person is reported once the detector has confirmed them, which may take a few frames.

        Args:
            frame: A (height, width, 3) RGB array, or a PIL image.
            time: Its time in seconds, on any clock that does not go back.
            boxes: This frame's boxes, or a function that gives them, in place of the detector's.
            whole_image: Take the frame as one person's box.
        """
        estimator, item, image = self._estimator, Input("image", "array", frame), as_rgb(frame)
        current = Frame(self._clock.frames, self._clock.advance(time), image)
        if self._clock.may_count_milliseconds:
            notify(f"The frames are {self._clock.gap:g} seconds apart. If that is milliseconds, give seconds instead.")
        given = estimator.box_finder([item], boxes, whole_image)
        assert not isinstance(given, FirstBox)
        if self._video_tracker is None or bool(self._given) != bool(given):
            self._video_tracker = estimator._video_tracker(self._given_boxes if given else None, estimator.smooth)
        self._given = partial(given, item) if given else None
        people, smoothing = self._video_tracker.step(current), "causal" if estimator.smooth else "none"
        return PoseResult(
            str(item), current.index, current.time, people, image, estimator.card, estimator.name, None, smoothing
        )

    def _given_boxes(self, frame: Frame) -> np.ndarray:
        assert self._given
        return self._given(frame)
