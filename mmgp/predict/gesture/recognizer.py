"""`mmgp.GestureRecognizer`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from mmgp.arrays import Pixels
from mmgp.errors import UserError, first_few
from mmgp.files.paths import PathLike
from mmgp.media.clips import FRAME_FOLDER_FPS
from mmgp.media.images import read_image
from mmgp.predict.gesture.events import Box, Event, Ranking, ranked
from mmgp.predict.gesture.frame import FrameModel
from mmgp.predict.gesture.keypoints import KeypointModel
from mmgp.predict.gesture.model import RETURN_TIME_S, Classification, GestureModel, Settings
from mmgp.predict.gesture.person import PersonModel
from mmgp.predict.gesture.spotter import Spotter
from mmgp.predict.sources.frames import Frame, Picture, as_rgb
from mmgp.runtime.loading import model_for

BUILT_IN_MODEL = Path(__file__).with_name("built_in.mmgp")
_LONGEST_RETURN_S = 10
_KINDS: tuple[type[GestureModel], ...] = (FrameModel, PersonModel, KeypointModel)


def _require_in_range(settings: Settings) -> None:
    stated, zone = settings.threshold, settings.zone
    if not all(0 <= value <= 1 for value in (stated.values() if isinstance(stated, Mapping) else [stated or 0])):
        raise UserError(f"a threshold is from 0 to 1, but got {stated}")
    if settings.motion is not None and not 0 < settings.motion <= 1:
        raise UserError(f"motion is a fraction from 0 to 1, but got {settings.motion}")
    if not 0 <= settings.return_time <= _LONGEST_RETURN_S:
        raise UserError(f"the return time is from 0 to {_LONGEST_RETURN_S} seconds, but got {settings.return_time}")
    if zone is not None and not (len(zone) == 4 and zone[0] < zone[2] and zone[1] < zone[3]):
        raise UserError(f"a zone is left, top, right, bottom, with right > left and bottom > top, but got {zone}")


def _open_model(source: PathLike, settings: Settings) -> GestureModel:
    _require_in_range(settings)
    stored = model_for("gesture", source)
    kind = next(kind for kind in _KINDS if isinstance(stored.card, kind.card_type))
    for name in (name for other in _KINDS for name in other.own_settings if name not in kind.own_settings):
        if getattr(settings, name) is not None:
            raise UserError(f"{source}: looks at {kind.card_type.looks_at}, so it takes no {name.replace('_', ' ')}")
    with_threshold = settings.threshold.keys() - {"*"} if isinstance(settings.threshold, Mapping) else ()
    if unknown := [name for name in (*(settings.background or ()), *with_threshold) if name not in stored.card.labels]:
        raise UserError(f"{source}: has no class {unknown[0]!r}, only {first_few(list(stored.card.labels), 30)}")
    return kind(stored, settings)


def _frame_pixels(frame: Picture | PathLike) -> Pixels:
    return read_image(os.path.expanduser(frame)) if isinstance(frame, str | os.PathLike) else as_rgb(frame)


class GestureRecognizer:
    """Names the gesture in a clip, or finds the gestures in a longer video or before a camera.

        recognizer = GestureRecognizer()  # knows swipes, stop and thumbs; or give it your own model
        recognizer.classify("clip.mp4")  # [(label, probability), ...], best first
        for event in recognizer.events(0):  # a camera, or an untrimmed video
            print(event.label, event.start, event.end, event.confidence, event.track_id)

    Args:
        model: A model file, ONNX file, checkpoint or URL. By default, the built-in model of hand gestures.
        pose_model: For a keypoint or person model, the pose model to use in place of the one that it learnt with.
        detector: For a keypoint or person model, the detector to use in place of the one that it learnt with.
        detector_size: The pixels to which the detector scales the longer side. More finds smaller people.
        window: For a whole-frame or person model, a gesture's usual seconds. By default, those of the training clips.
        threshold: The lowest confidence of an event. By default, the model's own. A dictionary gives
            classes their own, and its key "*" stands for all the others.
        motion: For a whole-frame model, the fraction of the picture that must change to count as movement (0.002).
        background: Classes that are never events. By default, those with a name like "No gesture".
        reject: Give no event for a movement that is unlike all those in training, or for a person who is too small,
            walking or turned away.
        zone: Give events only in this box: left, top, right and bottom, in pixels.
        nearest: Give events only for the person or hand that is nearest to the camera.
        return_time: For so many seconds after a movement, its reverse counts as the return stroke. 0 turns this off.
        runtime: "auto", "onnxruntime", "openvino" or "cuda".
        precision: "auto" allows 16-bit arithmetic where that agrees with float32. "float32" forbids it.
        threads: By default, one a core.
    """

    def __init__(
        self,
        model: PathLike | None = None,
        *,
        pose_model: PathLike | None = None,
        detector: PathLike | None = None,
        detector_size: int | None = None,
        window: float | None = None,
        threshold: float | Mapping[str, float] | None = None,
        motion: float | None = None,
        background: Sequence[str] | None = None,
        reject: bool = True,
        zone: Box | None = None,
        nearest: bool = False,
        return_time: float = RETURN_TIME_S,
        runtime: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
    ) -> None:
        settings = Settings(
            pose_model,
            detector,
            detector_size,
            window,
            threshold,
            motion,
            background,
            reject,
            zone,
            nearest or None,
            return_time,
            runtime,
            precision,
            threads,
        )
        self.model = _open_model(BUILT_IN_MODEL if model is None else model, settings)
        self.card = self.model.card
        self.background = self.model.background

    def ranking(self, classification: Classification) -> Ranking:
        return ranked(self.card.classes, classification.probabilities)

    def classify(self, clip: PathLike | Sequence[Picture | PathLike] | np.ndarray, fps: float | None = None) -> Ranking:
        """Each class with its probability, best first, for a clip that shows one gesture.

        Of several people or hands, the one that is near and most clearly makes a gesture is taken.

        Args:
            clip: The path of a video, a folder of frames or a keypoint file; or the frames as RGB arrays, PIL
                images or paths of image files.
            fps: The rate of frames that have no times of their own, which a whole-frame model ignores. By default, a
                folder has 12 frames a second, and a list has as many or lasts one and a half windows.
        """
        if fps is not None and not 0 < fps <= 1000:
            raise UserError(f"fps must be above 0 and at most 1000, but got {fps}")
        if not isinstance(clip, Sequence | np.ndarray) or isinstance(clip, str):
            return self.ranking(self.model.classify_file(Path(clip).expanduser(), fps or FRAME_FOLDER_FPS))
        if not len(clip) or (isinstance(clip, np.ndarray) and clip.ndim == 3 and clip.shape[2] == 3):
            raise UserError("a clip needs frames: an array of (frames, height, width, 3)")
        step = 1 / fps if fps else min(1 / FRAME_FOLDER_FPS, 1.5 * self.model.window / len(clip))
        frames = (Frame(index, index * step, _frame_pixels(image)) for index, image in enumerate(clip))
        return self.ranking(self.model.classify_frames(frames, "the clip"))

    def spotter(self) -> Spotter:
        """A Spotter, which finds events in frames that you supply yourself."""
        return Spotter(self.model)

    def events(self, source: PathLike | int, *, live: bool = False) -> Iterator[Event]:
        """The gestures in a video, a keypoint file or before a camera, each as soon as it is known."""
        return self.spotter().events(source, live=live)
