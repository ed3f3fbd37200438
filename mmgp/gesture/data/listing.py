"""What a layout's reader finds: the classes, and the clips of each split."""

from dataclasses import dataclass, field
from typing import NamedTuple

from mmgp.tasks.reports import Problem


class Clip(NamedTuple):
    """One clip of a dataset. Its label is None if it is only to be predicted."""

    id: str
    label: str | None
    path: str = ""
    missing: bool = False
    span: tuple[float, float] | None = None  # its start and end in seconds, if it is a part of a longer video


@dataclass
class Split:
    """The clips of one split, and the file or folder that lists them."""

    source: str
    clips: list[Clip] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


@dataclass
class Listing:
    """A whole dataset, as one layout reads it."""

    splits: dict[str, Split]  # data that names no split is all "train"
    classes: list[str]
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @property
    def has_clips(self) -> bool:
        return any(not clip.missing for split in self.splits.values() for clip in split.clips)
