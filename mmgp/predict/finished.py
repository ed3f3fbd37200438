"""Which videos an earlier run has finished, so that `--skip-finished` can leave them out."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from mmgp.files.reading import read_json
from mmgp.files.writing import write_json


def _version(value: Any) -> Any:
    """A file stands for its size and time too, so that a changed one counts as another."""
    if isinstance(value, str | Path) and os.path.isfile(value):
        status = os.stat(value)
        return [os.path.realpath(value), status.st_size, status.st_mtime_ns]
    return str(value)


class FinishedVideos:
    """A record in the output folder. A video counts only with the same content, settings and result files."""

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.folder = folder / ".finished"
        self.settings = {name: _version(value) for name, value in settings.items()}

    def _entry(self, video: Path) -> Path:
        return self.folder / hashlib.sha256(json.dumps([_version(video), self.settings]).encode()).hexdigest()[:32]

    def results_of(self, video: Path) -> list[Path] | None:
        """The files of a finished video, if they are still as they were written."""
        if not (entry := self._entry(video)).is_file():
            return None
        versions = read_json(entry)
        return [Path(own[0]) for own in versions] if all(_version(own[0]) == own for own in versions) else None

    def add(self, video: Path, results: list[Path]) -> None:
        write_json(self._entry(video), [_version(path) for path in results if path.is_file()])
