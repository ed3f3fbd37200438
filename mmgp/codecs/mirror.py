"""What a name becomes in a mirror: `left_eye`, `LEye`, `Swiping Left`, `Turning Hand Clockwise`."""

import re
from collections.abc import Sequence

_OPPOSITES = {"left": "right", "l": "r", "左": "右", "clockwise": "counterclockwise", "cw": "ccw"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]")


def words(name: str) -> tuple[str, ...]:
    """Lower-case words, however they were joined."""
    text = " ".join(_WORD.findall(name)).lower()
    text = re.sub(r"(counter|anti) ?clock ?wise", "counterclockwise", text)
    return tuple(re.sub(r"\b(left|right)(?=[a-z])|(?<=[a-z])(left|right)\b", r" \1\2 ", text).split())


def has_side(name: str) -> bool:
    return any(word in _OPPOSITES for word in words(name))


def partners(names: Sequence[str]) -> list[int | None]:
    """For each name, the index of its mirror image: None if it has no side, or no single partner."""
    spelled = [words(name) for name in names]
    mirrored = [tuple(_OPPOSITES.get(word, word) for word in name) for name in spelled]
    return [
        spelled.index(image) if image != name and spelled.count(image) == spelled.count(name) == 1 else None
        for name, image in zip(spelled, mirrored, strict=True)
    ]


def keypoint_flip_indices(names: Sequence[str]) -> list[int] | None:
    """None when the names do not show that mirroring is safe: no pairs, or a side without a partner."""
    found = partners(names)
    sided = [partner for name, partner in zip(names, found, strict=True) if has_side(name)]
    if not sided or None in sided:
        return None
    return [index if partner is None else partner for index, partner in enumerate(found)]
