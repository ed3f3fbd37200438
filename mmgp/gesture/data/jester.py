"""Jester's classes (Materzynska et al., 2019), and what a mirror does to a class."""

from collections.abc import Iterable, Sequence

from mmgp.codecs.mirror import class_partners, has_side, stated_partners, words
from mmgp.errors import UserError, first_few
from mmgp.files.tables import name_key

# In the official order, to which MMAction2's lists refer.
CLASSES = (
    "Swiping Left", "Swiping Right", "Swiping Down", "Swiping Up", "Pushing Hand Away", "Pulling Hand In",
    "Sliding Two Fingers Left", "Sliding Two Fingers Right", "Sliding Two Fingers Down", "Sliding Two Fingers Up",
    "Pushing Two Fingers Away", "Pulling Two Fingers In", "Rolling Hand Forward", "Rolling Hand Backward",
    "Turning Hand Clockwise", "Turning Hand Counterclockwise", "Zooming In With Full Hand",
    "Zooming Out With Full Hand", "Zooming In With Two Fingers", "Zooming Out With Two Fingers", "Thumb Up",
    "Thumb Down", "Shaking Hand", "Stop Sign", "Drumming Fingers", "No gesture", "Doing other things",
)  # fmt: skip


def has_all(names: Iterable[str]) -> bool:
    """Whether these are Jester's classes, of which a dataset may well use only some."""
    return list(names) == list(CLASSES)


def mirror_labels(
    classes: Sequence[str],
    symmetric: Sequence[str] = (),
    flip_pairs: Sequence[Sequence[str]] | None = None,
    either_hand: bool = False,
) -> list[int | None]:
    """Each class's label in a mirror: its partner, itself if it is known to be symmetric, or None."""
    partners = dict(enumerate(class_partners(classes))) if flip_pairs is None else stated_partners(classes, flip_pairs)
    stated = set(map(name_key, symmetric))
    if unknown := stated - set(map(name_key, classes)):
        raise UserError(f"symmetric: {min(unknown)!r} is not one of the classes {first_few(list(classes), 30)}")
    known = {words(name) for name in (classes if either_hand else CLASSES) if not has_side(name)}
    return [
        label
        if name_key(name) in stated or (words(name) in known and partners.get(label) is None)
        else partners.get(label)
        for label, name in enumerate(classes)
    ]
