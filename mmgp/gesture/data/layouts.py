"""The layouts of gesture data, and the choice between them. docs/own-data.md has the same table."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from mmgp.errors import UserError, first_few
from mmgp.files.paths import visible_entries
from mmgp.gesture.data.folders import read_folders
from mmgp.gesture.data.listing import Listing
from mmgp.gesture.data.lists import ListFinder
from mmgp.gesture.data.locating import Tree
from mmgp.gesture.data.timed import timed_labels
from mmgp.tasks.reports import Problem
from mmgp.tasks.splits import split_in_path

_LIST_LAYOUTS: dict[str, Callable[[ListFinder], Listing | None]] = {
    "timed-labels": timed_labels,
    "csv-lists": ListFinder.csv_lists,
    "mmaction2": ListFinder.mmaction2_lists,
    "ucf101": ListFinder.ucf101_lists,
    "clip-table": ListFinder.clip_table,
}
_FOLDER_LAYOUTS = ("class-folders", "person-folders")
_EXPECTED = (
    "one folder of clips for each class, perhaps inside train/ and val/; train.csv with clips and labels; "
    "MMAction2's or UCF101's lists; one CSV with the columns `video` and `label`; "
    "or videos that each have a CSV of their name with `start`, `end` and `label`"
)


def _agree(first: Listing, second: Listing) -> bool:
    """Whether they say the same of the train split, as Jester's lists do with MMAction2's copy of them."""
    splits = [listing.splits.get("train") for listing in (first, second)]
    one, other = ({(Path(clip.id).stem, clip.label) for clip in split.clips} if split else None for split in splits)
    return one == other


def _has_faults(listing: Listing) -> bool:
    return any(problem.fatal for split in listing.splits.values() for problem in split.problems)


def _other_folders(root: Path, timed: Listing) -> dict[str, Listing]:
    """Class folders beside the videos that have timed labels."""
    videos = {clip.path for split in timed.splits.values() for clip in split.clips}
    with suppress(UserError):
        if listing := read_folders(root, stated=False):
            clips = [clip for split in listing.splits.values() for clip in split.clips if clip.path not in videos]
            return {"class-folders": listing} if len({clip.label for clip in clips}) > 1 else {}
    return {}


def _unread_lists(finder: ListFinder, listing: Listing) -> list[Problem]:
    """Tables with a split in their name that list clips, where the layout has no such split."""
    return [
        Problem(f"{path}: lists clips, but was not read; call it {split}.csv if it is that split", fatal=False)
        for path in finder.tables
        if (split := split_in_path(path.name)) and split not in listing.splits and finder.names_clips(path)
    ]


def read_layout(
    root: Path, layout: str | None = None, lists: dict[str, Path] | None = None, clip_folder: Path | None = None
) -> tuple[str, Listing]:
    """The name of the layout, and what the data holds. The other arguments are what the user stated."""
    if not root.is_dir():
        raise UserError(f"{root}: no such folder; give your dataset with --data-root")
    if layout and layout not in (*_LIST_LAYOUTS, *_FOLDER_LAYOUTS):
        raise UserError(f"the layouts are {', '.join([*_LIST_LAYOUTS, *_FOLDER_LAYOUTS])}, but got {layout!r}")
    finder = ListFinder(Tree(root, clip_folder), lists or {}, layout_is_stated=bool(layout))
    listed = {name: found for name, read in _LIST_LAYOUTS.items() if layout in (None, name) and (found := read(finder))}
    fitting = {name: listing for name, listing in listed.items() if listing.has_clips or name == "timed-labels"}
    if timed := fitting.get("timed-labels"):
        # Read as a list of whole clips, its table would name a video twice.
        fitting = {name: listing for name, listing in fitting.items() if listing is timed or not _has_faults(listing)}
        fitting |= {} if layout else _other_folders(root, timed)
    if not fitting and not lists and layout not in _LIST_LAYOUTS:
        in_folders = read_folders(clip_folder or root, bool(layout), people_above=layout == "person-folders")
        fitting = {layout or "class-folders": in_folders} if in_folders and (in_folders.classes or not listed) else {}
    if not (fitting := fitting or dict(islice(listed.items(), 1))):  # a list whose clips are all missing
        found_here = first_few([path.name for path in visible_entries(root)], 8) or "nothing"
        raise UserError(f"{root}: holds {found_here}, which is not {layout or 'a known layout'}. Expected {_EXPECTED}")
    (name, listing), *others = fitting.items()
    if rivals := [rival for rival, other in others if not _agree(listing, other)]:
        sources = " and ".join(next(iter(fitting[one].splits.values())).source for one in (name, rivals[0]))
        raise UserError(f"{root}: fits two layouts ({sources}); choose --layout {name} or --layout {rivals[0]}")
    if not layout and not timed:
        listing.problems += _unread_lists(finder, listing)
    return name, listing
