"""Where results go: never in an input's place, and in an older result's place only when they are whole."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock, Timeout

from mmgp.errors import UserError, notify
from mmgp.files.paths import PathLike
from mmgp.files.writing import new_folder
from mmgp.media.own_drawings import DRAWING_MARK
from mmgp.media.video import open_video
from mmgp.media.video_writer import CAMERA_RATE, VideoWriter
from mmgp.predict.sources import Input

AddRecord = Callable[[dict[str, Any]], object]


class OutputFolder:
    """Names and opens the files of one run. No name is that of one of `inputs` or `other_inputs`."""

    def __init__(self, folder: Path, inputs: Sequence[Input], other_inputs: Sequence[PathLike | None] = ()) -> None:
        self.folder = folder
        self.written: list[Path] = []
        self._is_endless = any(item.is_endless for item in inputs)
        paths = [*(item.path for item in inputs), *other_inputs]
        # Folded, because so do the file systems of Windows and macOS.
        self._taken = {str(Path(path).resolve()).casefold() for path in paths if path}

    def _claim(self, name: str, ending: str) -> Path:
        """`name` without its suffix, then `ending`. A number is added if an input or another output has that path."""
        stem = PurePosixPath(name).with_suffix("")
        paths = (self.folder / f"{stem}{f'-{number}' if number > 1 else ''}{ending}" for number in count(1))
        path = next(path for path in paths if str(path.resolve()).casefold() not in self._taken)
        self._taken.add(str(path.resolve()).casefold())
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def keep(self, paths: Sequence[Path]) -> None:
        """Write nothing in the place of these."""
        self._taken |= {str(path.resolve()).casefold() for path in paths}

    @contextmanager
    def writing(self, name: str, ending: str) -> Iterator[Path]:
        """Yields the file to write. Beside an older result that is NAME.partial.SUFFIX, until it is whole."""
        target = path = self._claim(name, ending)
        if target.exists():
            path = self._claim(target.relative_to(self.folder).as_posix(), f".partial{target.suffix}")
        is_whole = False
        try:
            yield path
            is_whole = True
        except (KeyboardInterrupt, GeneratorExit):
            is_whole = self._is_endless  # stopping is how a camera's recording ends
            raise
        finally:
            if is_whole and path.exists():
                self.written.append(path.replace(target))
            elif not path.exists() or not path.stat().st_size:
                path.unlink(missing_ok=True)
            elif path != target:
                notify(f"{target} is kept as it was, since this run is not whole. Its results are in {path.name}")

    @contextmanager
    def drawn_video(self, item: Input, ending: str) -> Iterator[VideoWriter]:
        rate = open_video(item.origin).rate if item.path else CAMERA_RATE
        with self.writing(item.name, ending) as path, closing(VideoWriter(path, rate, DRAWING_MARK)) as writer:
            yield writer

    @contextmanager
    def json_lines(self, name: str) -> Iterator[AddRecord]:
        """Yields a function that appends a record, which other programs can read at once."""
        with self.writing(name, ".jsonl") as path, path.open("w", buffering=1) as file:
            yield lambda record: file.write(json.dumps(record, allow_nan=False) + "\n")

    @contextmanager
    def json_list(self, name: str) -> Iterator[AddRecord]:
        """Yields a function that appends a record. The list is closed however the run ends."""
        with self.writing(name, ".json") as path, path.open("w") as file:
            try:
                yield lambda record: file.write((",\n" if file.tell() else "[\n") + json.dumps(record))
                file.write("" if file.tell() else "[")
            finally:
                file.write("\n]\n" if file.tell() else "")


@contextmanager
def reserved_folder(chosen: Path | None, command: str) -> Iterator[Path]:
    """The folder that the user chose, or a new one in predictions/. No other run of this command writes there."""
    folder = chosen or new_folder(Path("predictions", command))
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / f".{command}.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise UserError(f"{folder}: another run is writing its results there; pick another --out-dir") from error
    try:
        yield folder
    finally:
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink(missing_ok=True)
            if not chosen:
                folder.rmdir()  # only if the run left nothing
