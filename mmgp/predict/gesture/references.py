"""Naming the pose model and the detector that a gesture model was trained with, and finding them again."""

import os
from contextlib import suppress
from pathlib import Path

from mmgp.addresses import is_web_address, without_secrets
from mmgp.errors import UserError, notify
from mmgp.files.cache import cache_folder, is_cached, writing_to_cache
from mmgp.files.paths import PathLike, sha256, sha256_of_text
from mmgp.models.cards.gesture import GestureCard, ModelReference
from mmgp.models.published import PUBLISHED
from mmgp.runtime.loading import local_file


def _digest(source: PathLike) -> str:
    path = local_file(source)
    return sha256(*sorted(path.rglob("*.onnx"))) if path.is_dir() else sha256(path)


def _place_note(digest: str) -> Path:
    """The file in the cache that says where this user keeps the model with that digest."""
    return cache_folder("models") / f"{sha256_of_text(digest)[:32]}.place"


def model_reference(source: PathLike) -> ModelReference:
    """How a card names a model. Cards are passed around, so it shows no password and no folder of this machine."""
    path, digest = Path(os.path.abspath(os.path.expanduser(source))), _digest(source)
    if not os.path.exists(path):
        name = without_secrets(str(source)) if is_web_address(source) else str(source).lower()
        return ModelReference(name=name, sha256=digest)
    with suppress(UserError, OSError), writing_to_cache(_place_note(digest)) as note:  # the cache may be read-only
        note.write_bytes(os.fsencode(path))
    return ModelReference(name=f"./{path.name}", sha256=digest)


def expected_model(reference: ModelReference, given: PathLike | None, flag: str, home: Path | None = None) -> str:
    """The model that the user gave, or else the one that the card names, which is recognised by its content.

    That one is looked for in the working folder, in the folder `home`, and where it was in training on this machine.
    An address in a card is never fetched unasked.
    """
    if given is not None:
        if _digest(given) != reference.sha256:
            notify(f"{given}: is not the file that the gesture model was trained with, {reference.name}.")
        return str(given)
    if reference.name in PUBLISHED:
        return reference.name
    places = [Path(os.path.expanduser(reference.name)), *([home / Path(reference.name).name] if home else [])]
    if is_cached(note := _place_note(reference.sha256)):
        places.append(Path(os.fsdecode(note.read_bytes())))
    for place in places:
        if (os.path.isfile(place) or os.path.isdir(place)) and _digest(place) == reference.sha256:
            return str(place)
    raise UserError(
        f"the gesture model was trained with {reference.name}, which is not there or has changed. "
        f"Put it beside the gesture model, or give {flag}"
    )


def expected_models(
    card: GestureCard, pose_model: PathLike | None, detector: PathLike | None, home: Path
) -> tuple[PathLike | None, PathLike | None]:
    """The pose model and the detector for this card. One that the card does not name stays as it was given."""
    if reference := getattr(card, "pose_model", None):
        pose_model = expected_model(reference, pose_model, "--pose-model", home)
    if reference := getattr(card, "detector", None):
        detector = expected_model(reference, detector, "--detector", home)
    return pose_model, detector
