"""`mmgp.GestureRecognizer`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mmgp.arrays import Pixels
from mmgp.codecs.mirror import words
from mmgp.codecs.motion_features import motion_features
from mmgp.codecs.normalising import normalised
from mmgp.codecs.sampling import spread_frames
from mmgp.errors import UserError
from mmgp.files.paths import PathLike
from mmgp.media.clips import read_clip
from mmgp.media.images import resize_frame
from mmgp.models.cards import GestureCard
from mmgp.predict.live import Frame
from mmgp.predict.sources import as_rgb, inputs_of
from mmgp.predict.spotting import Event, Spotter
from mmgp.runtime.loading import load_network

BACKGROUND_NAMES = ("no gesture", "doing other things", "background", "none", "nothing", "idle", "other", "no action")
MAX_WINDOW_S = 60


class GestureRecognizer:
    """Names the gesture in a clip, or finds the gestures in a longer video or before a camera.

        recognizer = GestureRecognizer("model.mmgp")
        recognizer.classify("clip.mp4")  # [(label, probability), ...], best first
        for event in recognizer.events(0):  # a camera, or an untrimmed video
            print(event.label, event.start, event.end, event.confidence)

    Args:
        model: A model file, ONNX file, checkpoint or URL.
        window: A gesture's usual length in seconds. By default, that of the training clips.
        threshold: The lowest confidence of an event.
        motion: The share of the picture that must change to count as movement.
        background: Classes that are never events. By default, those with a name like "No gesture".
        runtime: "auto", "onnxruntime", "openvino" or "cuda".
        threads: By default, one a core.
    """

    def __init__(
        self,
        model: PathLike,
        *,
        window: float | None = None,
        threshold: float = 0.5,
        motion: float = 0.002,
        background: Sequence[str] | None = None,
        runtime: str = "auto",
        threads: int | None = None,
    ) -> None:
        card, self._run = load_network(model, "gesture", runtime, threads)
        assert isinstance(card, GestureCard)
        self.card = card
        self.threshold = threshold
        self.motion = motion
        self.window = card.clip_seconds if window is None else window
        if not (0 <= threshold <= 1 and 0 < motion <= 1):
            raise UserError(f"threshold and motion are shares from 0 to 1, but got {threshold} and {motion}")
        if unknown := [name for name in background or () if name not in card.classes]:
            raise UserError(f"{model}: has no class {unknown[0]!r}")
        named = [name for name in card.classes if " ".join(words(name)) in BACKGROUND_NAMES]
        self.background = tuple(named if background is None else background)

    def _probabilities(self, clip: Pixels) -> np.ndarray:
        clip = motion_features(clip) if self.card.features == "motion" else clip
        logits = self._run(normalised([clip], self.card.mean, self.card.std))[0].astype(float)
        if not np.isfinite(logits).all():
            raise UserError("the model's output is not finite, so its weights are damaged")
        powers = np.exp(logits - logits.max())
        return powers / powers.sum()

    def classify(self, clip: PathLike | Sequence[np.ndarray] | np.ndarray) -> list[tuple[str, float]]:
        """Each class with its probability, best first, for a trimmed video, a folder of frames, or RGB frames."""
        choose = partial(spread_frames, wanted=self.card.clip_frames)
        if isinstance(clip, Sequence | np.ndarray) and not isinstance(clip, str):
            if not len(clip) or (np.ndim(clip[0]) == 2 and np.shape(clip[0])[1] == 3):
                raise UserError("a clip needs frames: an array of (frames, height, width, 3)")
            frames = np.stack([resize_frame(as_rgb(clip[index]), self.card.input_size) for index in choose(len(clip))])
        else:
            frames = read_clip(Path(clip).expanduser(), choose, self.card.input_size)
        return sorted(
            zip(self.card.classes, self._probabilities(frames).tolist(), strict=True), key=lambda pair: -pair[1]
        )

    def spotter(self) -> Spotter:
        """A Spotter, which finds events in frames that you supply yourself."""
        if not 0 < self.window <= MAX_WINDOW_S:
            raise UserError(f"the window must be above 0 and at most {MAX_WINDOW_S} seconds, but is {self.window}")
        return Spotter(self.card, self._probabilities, self.window, self.background, self.threshold, self.motion)

    def events_in(self, frames: Iterable[Frame], on_frame: Callable[[Frame], None] | None = None) -> Iterator[Event]:
        spotter = self.spotter()
        try:
            for frame in frames:
                yield from spotter.push_decoded(frame.image, frame.time or 0)
                if on_frame:
                    on_frame(frame)
        except UserError:  # a cut-off video keeps its last gesture
            yield from spotter.finish()
            raise
        yield from spotter.finish()

    def events(self, source: PathLike | int, *, live: bool = False) -> Iterator[Event]:
        """The gestures in a video or before a camera, each as soon as it is known."""
        item, *others = inputs_of(source, live)
        if others or item.kind == "image":
            raise UserError(f"{source}: events need one video or a camera")
        return self.events_in(item.frames())
