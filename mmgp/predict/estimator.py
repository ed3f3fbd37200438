"""`mmgp.PoseEstimator`."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from os import PathLike as OsPath
from typing import Any

import numpy as np

from mmgp.arrays import Pixels
from mmgp.errors import UserError, notify
from mmgp.files.paths import PathLike
from mmgp.predict.detector import PERSON_DETECTOR, Detector
from mmgp.predict.given_boxes import GivenBoxes
from mmgp.predict.live import Frame
from mmgp.predict.results import Person, PoseResult
from mmgp.predict.sources import Input, Source, as_rgb, inputs_of, results_then_failures
from mmgp.predict.topdown import TopDownModel
from mmgp.runtime.loading import load_network

LITE_HRNET = "https://download.openmmlab.com/mmpose/top_down/litehrnet/litehrnet18_coco_256x192-6bace359_20211230.pth"
_LIMBS = {
    f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
}

FindBoxes = Callable[[Input, Frame], np.ndarray]


def _box_array(boxes: Any) -> np.ndarray:
    array = np.array(boxes, np.float32, ndmin=2) if len(boxes) else np.zeros((0, 4), np.float32)
    if (
        array.ndim != 2
        or array.shape[1] not in (4, 5)
        or not np.isfinite(array).all()
        or (array[:, 2:4] <= array[:, :2]).any()
    ):
        raise UserError(
            "each box must be left, top, right, bottom, and perhaps a score, with right > left and bottom > top"
        )
    return array if array.shape[1] == 5 else np.column_stack([array, np.ones(len(array), np.float32)])


def _visible(boxes: np.ndarray, image: Pixels) -> np.ndarray:
    return boxes[(np.minimum(boxes[:, 2:4], image.shape[1::-1]) > np.maximum(boxes[:, :2], 0)).all(1)]


class PoseEstimator:
    """Keypoints of everyone in an image, a folder, a video or a camera.

        for result in PoseEstimator("model.mmgp")("walk.mp4"):
            print(result.time, [person.keypoints for person in result.people])

    Args:
        model: A model file, ONNX file, checkpoint or URL. By default, MMPose's Lite-HRNet-18.
        detector: An mmdet checkpoint or its ONNX export. By default, RTMDet-nano for people.
        detector_config: Its mmdet config, if it is not RTMDet-nano.
        detector_class: The class to find, if it is not "person".
        detector_threshold: The lowest score of a box.
        detect_every: On video, run the detector on every so many frames.
        flip: Average with the mirrored image's result: a little better, and half as fast.
        smooth: On video, filter the keypoints over time.
        runtime: "auto", "engine", "onnxruntime", "openvino" or "cuda".
        threads: By default, one a core.
    """

    def __init__(
        self,
        model: PathLike | None = None,
        *,
        detector: PathLike | None = None,
        detector_config: str | None = None,
        detector_class: str | None = None,
        detector_threshold: float = 0.3,
        detect_every: int = 5,
        flip: bool = False,
        smooth: bool = True,
        runtime: str = "auto",
        threads: int | None = None,
    ) -> None:
        if detect_every < 1:
            raise UserError("detect_every must be 1 or more")
        if detector_config and not detector:
            raise UserError("a detector's config needs its checkpoint")
        if model is None:
            notify("No model was given: using MMPose's Lite-HRNet-18 weights for COCO, not ACW-HRNet's.")
        self._model = TopDownModel(load_network(LITE_HRNET if model is None else model, "pose", runtime, threads), flip)
        self.card = self._model.card
        self.smooth = smooth
        self.detect_every = detect_every
        self._detector_source = detector
        self._open_detector = partial(
            Detector, config=detector_config, name=detector_class, threshold=detector_threshold, threads=threads
        )

    @cached_property
    def detector(self) -> Detector:
        if self._detector_source is None and not _LIMBS.issubset(self.card.keypoints):
            raise UserError(
                "this model's skeleton is not a whole person's, so give --boxes FILE, --whole-image or a --detector"
            )
        return self._open_detector(self._detector_source or PERSON_DETECTOR)

    def estimate(self, image: np.ndarray, boxes: Any) -> list[Person]:
        """One pose for each box (left, top, right, bottom, and perhaps a score) in an RGB array."""
        return self._model.estimate(as_rgb(image), _box_array(boxes))

    def box_finder(self, inputs: list[Input], boxes: Any = None, whole_image: bool = False) -> FindBoxes | None:
        """None stands for the detector, which is opened now so that its failure is not blamed on an input."""
        if whole_image and boxes is not None:
            raise UserError("give boxes or whole_image, not both")
        if whole_image:
            return lambda _, frame: np.array([[0, 0, *frame.image.shape[1::-1], 1]], np.float32)
        if boxes is None:
            _ = self.detector
            return None
        if isinstance(boxes, str | OsPath):
            boxes = GivenBoxes(boxes, inputs)
        if isinstance(boxes, GivenBoxes):
            return boxes.corners
        fixed = _box_array(boxes)
        return lambda *_: fixed

    def results_of(self, item: Input, given: FindBoxes | None) -> Iterator[PoseResult]:
        tracker, since_detection = None, self.detect_every
        for frame in item.frames():
            boxes = None
            if given or since_detection >= self.detect_every or (tracker and tracker.lost_someone):
                boxes, since_detection = (
                    _visible(given(item, frame) if given else self.detector(frame.image), frame.image),
                    0,
                )
            since_detection += 1
            if frame.time is None:
                people = self.estimate(frame.image, boxes)
            else:
                from mmgp.predict.tracking import Tracker  # late: SciPy is slow to import

                tracker = tracker or Tracker(self.smooth, follows=not given)
                people = tracker.step(frame.time, boxes, partial(self.estimate, frame.image))
            yield PoseResult(str(item), frame.index, frame.time, people, frame.image, self.card)

    def __call__(
        self, source: Source, *, boxes: Any = None, whole_image: bool = False, live: bool = False
    ) -> Iterator[PoseResult]:
        """One result a frame, as it is computed. Broken files raise one UserError after the others are done.

        Args:
            source: A path, a camera's number, or an RGB array.
            boxes: A JSON file of boxes, or corner boxes that hold in every frame.
            whole_image: Take each frame as one person's box.
            live: Play a video at its own pace, and drop the frames that there is no time for.
        """
        inputs = inputs_of(source, live)
        return results_then_failures(
            inputs, partial(self.results_of, given=self.box_finder(inputs, boxes, whole_image))
        )
