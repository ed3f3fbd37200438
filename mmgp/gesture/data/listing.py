"""The clips of one split, and seeded draws from them."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from mmgp.tasks.problems import Problem

HELD_OUT_SHARE = 0.2


class Clip(NamedTuple):
    id: str
    label: str | None
    path: str = ""


@dataclass
class Listing:
    source: str
    clips: list[Clip] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)  # all that the data knows, with or without clips
    problems: list[Problem] = field(default_factory=list)

    def draw(self, part: str, seed: int = 0, per_class: int | None = None) -> None:
        """Keep the "train" or "val" part of an 80:20 split of each class.

        Clips are ranked by a hash of the seed and their id, so that the draw depends on neither
        the order of a list nor the version of a library.
        """
        by_class, kept = defaultdict(list), set()
        for clip in self.clips:
            by_class[clip.label].append(clip.id)
        for label, ids in by_class.items():
            drawn = sorted(ids, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())[:per_class]
            held_out = max(len(drawn) > 1, round(len(drawn) * HELD_OUT_SHARE))
            kept.update(drawn[:held_out] if part == "val" else drawn[held_out:])
            if per_class and len(drawn) < per_class:
                self.problems.append(
                    Problem(f"{self.source}: {label!r} has {len(drawn)} clips, not {per_class}", fatal=False)
                )
        self.clips = [clip for clip in self.clips if clip.id in kept]
