"""Following everyone in view for the person model, with the pose model and the detector that it expects."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from mmgp.arrays import Pixels
from mmgp.codecs.sights import UPPER_BODY, Watcher
from mmgp.errors import UserError, notify
from mmgp.files.paths import PathLike, sha256
from mmgp.media.streams import without_secrets
from mmgp.models.cards import ModelReference
from mmgp.models.downloads import is_url
from mmgp.models.published import PUBLISHED
from mmgp.predict.detector import Detector
from mmgp.predict.estimator import PoseEstimator
from mmgp.predict.live import Frame
from mmgp.predict.results import Person
from mmgp.runtime.loading import local_file

_LOWEST_SCORE = 0.1  # below what the tracker uses
_FORGET_S = 10.0  # longer than the tracker remembers anyone


def _with_area(boxes: np.ndarray) -> np.ndarray:
    return boxes[(boxes[:, 2:4] > boxes[:, :2]).all(1)]


def _digest(source: PathLike) -> str:
    path = local_file(source)
    return sha256(*sorted(path.rglob("*.onnx"))) if path.is_dir() else sha256(path)


def model_reference(source: PathLike) -> ModelReference:
    """How a card names a model. It shows neither the user's name nor a password."""
    path = Path(source).expanduser().absolute()
    if not path.exists():
        name = without_secrets(str(source)) if is_url(source) else str(source).lower()
    elif path.is_relative_to(Path.home()):
        name = f"~/{path.relative_to(Path.home()).as_posix()}"
    else:
        name = path.as_posix()
    return ModelReference(name=name, sha256=_digest(source))


def expected_model(reference: ModelReference, given: PathLike | None, flag: str, home: Path | None = None) -> str:
    """The model that the user gave, or else the one of the card: where it was in training, or in the folder `home`.

    An address in a card is never fetched unasked.
    """
    if given is not None:
        if _digest(given) != reference.sha256:
            notify(f"{given}: is not the file that the gesture model was trained with, {reference.name}.")
        return str(given)
    if reference.name in PUBLISHED:
        return reference.name
    places = [Path(os.path.expanduser(reference.name)), *([home / Path(reference.name).name] if home else [])]
    for place in places:
        if (place.is_file() or place.is_dir()) and _digest(place) == reference.sha256:
            return str(place)
    raise UserError(
        f"the gesture model was trained with {reference.name}, which is not there or has changed. "
        f"Put it beside the gesture model, or give {flag}"
    )


class Watchers:
    """One Watcher for each track of a video."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names
        self._by_id: dict[int, tuple[Watcher, float]] = {}  # with the time of its last sight

    def sights(self, image: Pixels, time: float, people: list[Person]) -> list[np.void]:
        self._by_id = {number: entry for number, entry in self._by_id.items() if time - entry[1] < _FORGET_S}
        sights = []
        for person in people:
            number = person.track_id or 0
            watcher = self._by_id[number][0] if number in self._by_id else Watcher(self.names)
            self._by_id[number] = watcher, time
            sights.append(watcher.sight(image, time, number, person.keypoints, person.scores))
        return sights


class PeopleFinder:
    """Training and prediction both see people through this, so they see them alike."""

    def __init__(
        self, pose_model: PathLike, detector: PathLike, threads: int | None = None, detector_size: int | None = None
    ) -> None:
        find = Detector(detector, threshold=_LOWEST_SCORE, threads=threads, size=detector_size, panoramas=True)
        # Without smoothing, which would damp a quick wave.
        self.estimator = PoseEstimator(
            pose_model, detector=lambda image: _with_area(find(image)), smooth=False, threads=threads
        )
        if lacking := [name for name in UPPER_BODY if name not in self.estimator.card.keypoints]:
            raise UserError(f"{pose_model}: has no keypoint {lacking[0]}; gestures need COCO's upper body")

    def watch(self, frames: Iterable[Frame], live: bool = False) -> Iterator[tuple[Frame, list[Person], list[np.void]]]:
        """Each frame with its people, and a sight of each of them."""
        watchers = Watchers(self.estimator.card.keypoints)
        for frame, people in self.estimator.people_in_video(frames, live):
            yield frame, people, watchers.sights(frame.image, frame.time or 0, people)
