"""Gesture clips, from lists or from class folders, with no conversion step."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmaction.registry import DATASETS
from mmengine.dataset import BaseDataset

from mmgp.errors import UserError
from mmgp.files.tables import name_key
from mmgp.gesture.data import folders, lists
from mmgp.gesture.data.jester import mirror_labels
from mmgp.gesture.data.listing import Listing
from mmgp.media.clips import FRAME_FOLDER_FPS
from mmgp.tasks.problems import Problem, refuse_fatal
from mmgp.tasks.seeding import SeededSamples


class Layout:
    """Where the splits of a dataset are."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise UserError(f"{root}: no such folder; give your dataset with --data-root")
        self.root = root
        self.lists = lists.find_lists(root)
        self.splits = self.lists or folders.find_split_folders(root)

    def source_of(self, split: str) -> str:
        """What a dataset lacks is taken from what it has: test from val, and val from train."""
        for candidate in ("test", "val", "train")[("test", "val", "train").index(split) :]:
            if candidate in self.splits:
                return candidate
        raise UserError(f"{self.root}: has no {split} split")

    def read(self, source: str, list_file: Path | None = None) -> Listing:
        if not self.lists and not list_file:
            return folders.read_class_folders(self.splits[source])
        names = lists.read_class_names(self.lists["labels"]) if "labels" in self.lists else None
        return lists.read_list(list_file or self.lists[source], names)


@DATASETS.register_module()
class GestureDataset(SeededSamples, BaseDataset):
    """
    Args:
        split: "train", "val" or "test".
        classes: The names, in the model's order. By default they come from the train split.
        per_class: Draw this many clips of each of `classes` from the train list, and split them 80:20.
        seed: Of that draw, and of the split of data that has none.
        symmetric: Classes that a mirror leaves unchanged, beside those that are known to be.
        fps: The rate of frame folders, which gives a clip's length in seconds.
        strict: Refuse data with a fatal problem. Either way, `problems` lists them.
        ann_file: A list to read in place of the one that is found, relative to `data_root`.
    """

    problems: tuple[Problem, ...] = ()

    def __init__(
        self,
        data_root: str,
        split: str,
        *,
        classes: Sequence[str] | None = None,
        per_class: int | None = None,
        seed: int = 0,
        symmetric: Sequence[str] = (),
        fps: float = FRAME_FOLDER_FPS,
        strict: bool = True,
        ann_file: str | None = None,
        **stock: Any,
    ) -> None:
        self.split, self.per_class, self.seed, self.symmetric, self.fps, self.strict = (
            split,
            per_class,
            seed,
            symmetric,
            fps,
            strict,
        )
        self.classes = [str(name) for name in classes or []]
        self.list_file = Path(data_root, ann_file) if ann_file else None
        # Always test_mode: without it, BaseDataset swaps a sample that fails for another.
        super().__init__(data_root=data_root, ann_file="", data_prefix={}, **{**stock, "test_mode": True})

    def _listing(self) -> Listing:
        layout = Layout(Path(self.data_root))
        source = self.split if self.list_file else layout.source_of("train" if self.per_class else self.split)
        listing = layout.read(source, self.list_file)
        if not self.classes:
            self.classes = listing.classes if source == "train" else layout.read(layout.source_of("train")).classes
        if self.per_class:
            chosen = set(map(name_key, self.classes))
            listing.clips = [clip for clip in listing.clips if name_key(clip.label or "") in chosen]
        if source == "train" and (self.per_class or (not self.list_file and layout.source_of("val") == "train")):
            listing.draw("train" if self.split == "train" else "val", self.seed, self.per_class)
        self.listed = bool(layout.lists or self.list_file)
        if self.listed:
            lists.locate_clips(listing, layout.root, source)
        return listing

    def load_data_list(self) -> list[dict]:
        listing = self._listing()
        self.source, problems = listing.source, listing.problems
        index = {name_key(name): label for label, name in enumerate(self.classes)}
        counts = Counter(clip.label for clip in listing.clips)
        labels = {name: index.get(name_key(name)) for name in counts if name is not None}
        if len(index) < len(self.classes):
            problems.append(Problem(f"{self.source}: two classes have the same name, but for case or spaces"))
        problems += [
            Problem(f"{self.source}: unknown label {name!r}; the classes are {self.classes}")
            for name, label in labels.items()
            if label is None
        ]
        if not counts or (not labels and self.split != "test"):
            problems.append(
                Problem(f"{self.source}: no labelled clips: it needs lists, or one folder of clips for each class")
            )
        elif labels:
            problems += [
                Problem(f"{self.source}: the class {name!r} is empty in the {self.split} split", fatal=False)
                for label, name in enumerate(self.classes)
                if label not in labels.values()
            ]
        self.problems, self._metainfo["classes"] = tuple(problems), self.classes
        if self.strict:
            refuse_fatal(problems)
        mirrored = mirror_labels(self.classes, self.symmetric)
        return [
            {"video_id": clip.id, "filename": clip.path}
            | (
                {}
                if (label := labels.get(clip.label or "")) is None
                else {"label": label, "mirror_label": mirrored[label]}
            )
            for clip in listing.clips
        ]

    def _serialize_data(self) -> tuple[np.ndarray, np.ndarray]:
        return super()._serialize_data() if self.data_list else (np.zeros(0, np.uint8), np.zeros(0, np.int64))
