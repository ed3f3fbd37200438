"""From the ids in a list to the clips on disk."""

import os
from collections.abc import Sequence
from pathlib import Path

from mmgp.errors import UserError
from mmgp.files.paths import is_hidden, is_work_folder
from mmgp.gesture.data.listing import Clip, Split
from mmgp.media.video import VIDEO_SUFFIXES
from mmgp.tasks.splits import split_in_path

_MOST_FOLDERS = 64  # more than this are clips or classes, not places to look
_SAMPLE = 200


def _folders(parent: Path) -> list[Path]:
    entries = [entry for entry in os.scandir(parent) if not entry.name.isdigit() and not is_hidden(entry.name)]
    folders = sorted(Path(entry.path) for entry in entries if entry.is_dir())
    return [folder for folder in folders if not is_work_folder(folder)] if len(folders) <= _MOST_FOLDERS else []


class Tree:
    """A dataset's folder and those up to two levels below it, which is where lists and clips are looked for."""

    def __init__(self, root: Path, clip_folder: Path | None = None) -> None:
        near = _folders(root)
        self.root = root
        self.places = [root, *near, *(far for folder in near for far in _folders(folder))]
        self._clip_places = [clip_folder] if clip_folder else self.places
        self._entries: dict[str, dict[str, str]] = {}

    def _named_in(self, folder: str) -> dict[str, str]:
        """What an id can name: a folder, or a video with or without its suffix."""
        if folder not in self._entries:
            names = os.listdir(folder) if os.path.isdir(folder) else []
            videos = {stem: stem + end for stem, end in map(os.path.splitext, names) if end.lower() in VIDEO_SUFFIXES}
            self._entries[folder] = videos | {name: name for name in names}
        return self._entries[folder]

    def tables(self) -> list[Path]:
        return [
            place / name
            for place in self.places
            for name in sorted(self._named_in(str(place)))
            if name.lower().endswith((".csv", ".tsv", ".txt")) and not is_hidden(name)
        ]

    def _find(self, place: str, clip: Clip) -> str | None:
        """Under its id, or under its id in its class's folder."""
        for relative in clip.id, f"{clip.label}/{clip.id}":
            folder, name = os.path.split(os.path.join(place, relative))
            if found := self._named_in(folder).get(name):
                return os.path.join(folder, found)
        return None

    def _best_place(self, clips: Sequence[Clip], split: str, source: str) -> str:
        """The folder that holds most of the clips. Of equal ones, that of the split, and then the nearest."""
        first_parts = {clip.id.partition("/")[0] for clip in clips}
        sample = clips[:: max(1, len(clips) // _SAMPLE)]

        def merit(place: Path) -> tuple:
            found = [(clip, path) for clip in sample if (path := self._find(str(place), clip))]
            in_split = split_in_path(os.path.relpath(place, self.root)) == split
            exact = sum(path.endswith(clip.id) for clip, path in found)
            return len(found), len(first_parts & self._named_in(str(place)).keys()), in_split, exact, -len(place.parts)

        merits = {place: merit(place) for place in self._clip_places}
        best, *equal = (place for place in merits if merits[place] == max(merits.values()))
        if merits[best][0] and (rivals := [place for place in equal if not place.samefile(best)]):
            raise UserError(
                f"{source}: its clips could be those in {best} or in {rivals[0]}; "
                "say which with --cfg-options clip_folder=FOLDER"
            )
        return str(best)

    def locate(self, split: Split, name: str) -> None:
        """Give each clip its path."""
        place = self._best_place(split.clips, name, split.source)
        found = ((clip, self._find(place, clip)) for clip in split.clips)
        split.clips = [
            Clip(clip.id, clip.label, path or os.path.join(place, clip.id), not path) for clip, path in found
        ]

    def holds_any(self, ids: Sequence[str]) -> bool:
        return any(self._find(str(place), Clip(name, None)) for place in self._clip_places for name in ids)
