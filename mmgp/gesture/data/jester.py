"""Jester's classes (Materzynska et al., 2019), and what a mirror does to a class."""

from collections.abc import Sequence

from mmgp.codecs.mirror import has_side, partners, words

# In the official order, to which MMAction2's lists refer.
CLASSES = (
    "Swiping Left", "Swiping Right", "Swiping Down", "Swiping Up", "Pushing Hand Away", "Pulling Hand In",
    "Sliding Two Fingers Left", "Sliding Two Fingers Right", "Sliding Two Fingers Down", "Sliding Two Fingers Up",
    "Pushing Two Fingers Away", "Pulling Two Fingers In", "Rolling Hand Forward", "Rolling Hand Backward",
    "Turning Hand Clockwise", "Turning Hand Counterclockwise", "Zooming In With Full Hand",
    "Zooming Out With Full Hand", "Zooming In With Two Fingers", "Zooming Out With Two Fingers", "Thumb Up",
    "Thumb Down", "Shaking Hand", "Stop Sign", "Drumming Fingers", "No gesture", "Doing other things",
)  # fmt: skip


def mirror_labels(classes: Sequence[str], symmetric: Sequence[str] = ()) -> list[int | None]:
    """Each class's label in a mirror: its partner, itself if it is known to be symmetric, or None."""
    known = {words(name) for name in (*symmetric, *(name for name in CLASSES if not has_side(name)))}
    return [
        label if partner is None and words(name) in known else partner
        for label, (name, partner) in enumerate(zip(classes, partners(classes), strict=True))
    ]
