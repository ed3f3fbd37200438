"""What a layout's reader finds: the classes, and the clips of each split."""

from dataclasses import dataclass, field
from typing import NamedTuple

from mmgp.tasks.reports import Problem


class Clip(NamedTuple):
    id: str
    label: str | None
    path: str = ""
    missing: bool = False


@dataclass
class Split:
    source: str
    clips: list[Clip] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


@dataclass
class Listing:
    splits: dict[str, Split]  # data that names no split is all "train"
    classes: list[str]
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @property
    def has_clips(self) -> bool:
        return any(not clip.missing for split in self.splits.values() for clip in split.clips)
