"""Names and opens the result files of a run.

A result never takes the place of an input, nor of the result of another input. It replaces an older result of the
same input only once it is whole.
"""

import os
import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from mmgp.errors import UserError, notify
from mmgp.files.paths import PathLike, sha256_of_text
from mmgp.files.writing import new_folder
from mmgp.media.own_drawings import DRAWING_MARK
from mmgp.media.video import open_video
from mmgp.media.video_writer import CAMERA_RATE, VideoWriter
from mmgp.predict.sources.inputs import Input
from mmgp.predict.writers.index import ResultIndex

Owner = Input | None  # the one input that a file is for, or None for a file that all inputs of the run share

_LONGEST_STEM_BYTES = 200  # file systems allow 255 for the whole name
_OWN_ENDING = re.compile(r"_(poses?|gestures)\.\w+$")


def _numbered(start: str, end: str = "") -> Iterator[str]:
    return (f"{start}{f'-{number}' if number > 1 else ''}{end}" for number in count(1))


def _variants(path: Path, word: str) -> Iterator[Path]:
    """Yields the paths NAME.word.SUFFIX, NAME.word-2.SUFFIX, and so on."""
    return map(path.with_name, _numbered(f"{path.stem}.{word}", path.suffix))


def _folded(path: PathLike) -> str:
    """Returns a key that is equal for paths which the file systems of Windows and macOS treat as the same."""
    return os.path.realpath(path).casefold()


class OutputFolder:
    """Names and opens the files of one run. `other_inputs` are further files that the run reads."""

    def __init__(self, folder: Path, inputs: Sequence[Input], other_inputs: Sequence[PathLike | None] = ()) -> None:
        self.folder = folder
        self.written: dict[str | None, list[Path]] = defaultdict(list)  # by the identity of their one input
        self._lock = threading.Lock()  # several inputs may be worked on at once
        self._index = ResultIndex(folder)
        self._input_paths = {_folded(path) for path in (*(item.path for item in inputs), *other_inputs) if path}
        self._input_stems = {_OWN_ENDING.sub("", path) for path in self._input_paths if _OWN_ENDING.search(path)}
        self._families: dict[str, str] = {}  # those that this run has given out, each with its input's identity
        self._seen: set[str] = set()  # the identities of the inputs that have given a frame
        self._is_recording = False

    def saw_frame_of(self, item: Input) -> None:
        """Notes that an input has given a frame. A result file is deleted if none of its inputs has given one."""
        self._seen.add(item.identity)
        self._is_recording = item.is_endless

    def _own_name(self, item: Input, ending: str) -> tuple[str, str]:
        """Returns the name of one input's result file, and the key of its family.

        A family is all the files of one input. They get the same number, also in later runs.
        """
        name = PurePosixPath(item.name)
        is_short = len(os.fsencode(name.stem)) <= _LONGEST_STEM_BYTES
        shortened = os.fsencode(name.stem)[:_LONGEST_STEM_BYTES].decode(errors="ignore")
        plain = str(name.parent / (name.stem if is_short else shortened))
        for stem in _numbered(plain):
            family = sha256_of_text(stem.casefold() + (ending if item.kind == "image" else ""))[:16]
            owners = self._index.owners_of(family) | {self._families.get(family, item.identity)}
            if owners == {item.identity} and _folded(self.folder / stem) not in self._input_stems:
                if stem != plain and family not in self._families:
                    notify(f"{item}: its results are named {stem}, because other files there are named {plain}")
                self._families[family] = item.identity
                return stem + ending, family
        raise AssertionError("the numbers have no end")

    def _shared_name(self, name: str) -> str:
        return next(
            one for one in _numbered(*os.path.splitext(name)) if _folded(self.folder / one) not in self._input_paths
        )

    def _put_in_place(self, path: Path, target: Path, inputs: set[str]) -> None:
        """Renames the new file to `target`. An older file there is kept under another name if it has other results."""
        has_older = path != target and target.exists() and target.stat().st_size
        if has_older and not (path.stat().st_size and self._index.belongs_to(target, inputs)):
            aside = target.rename(next(one for one in _variants(target, "earlier") if not one.exists()))
            notify(f"{target} held other results, which are now in {aside.name}")
        path.replace(target)

    def _drop_partial_results(self, target: Path, inputs: set[str]) -> None:
        for path in list(takewhile(Path.exists, _variants(target, "partial"))):
            if self._index.belongs_to(path, inputs):
                path.unlink()

    @contextmanager
    def writing(self, owner: Owner, name: str, by_lines: bool = False) -> Iterator[Path]:
        """Yields the file to write, which is called NAME.partial.SUFFIX until it is finished.

        Args:
            name: The name of a shared file, or what follows the input's own name.
            by_lines: The file can be read while it grows, so it gets its name at once, if that is free.
        """
        with self._lock:
            name, family = self._own_name(owner, name) if owner else (self._shared_name(name), "")
        target = self.folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = next(one for one in _variants(target, "partial") if not one.exists())
        path = target if by_lines and not target.exists() else partial
        is_whole, is_readable = False, True
        try:
            yield path
            is_whole = True
        except (KeyboardInterrupt, GeneratorExit):
            is_whole = self._is_recording  # stopping is how a camera's recording ends
            raise
        except OSError:  # such as a full disk
            is_readable = False
            raise
        finally:
            with self._lock:
                inputs = {owner.identity} & self._seen if owner else self._seen.copy()
                if not inputs or not path.exists() or not (is_whole or path.stat().st_size):
                    path.unlink(missing_ok=True)
                elif is_whole:
                    self._put_in_place(path, target, inputs)
                    self._index.add(target, family, inputs)
                    self._drop_partial_results(target, inputs)
                    self.written[owner.identity if owner else None].append(target)
                elif is_readable and (path == target or not target.exists()):
                    self._index.add(path.replace(target), family, inputs)
                else:
                    self._index.add(path.replace(partial), family, inputs)
                    notify(f"This run did not finish, so its results are in {partial}, and not in {target.name}")

    @contextmanager
    def drawn_video(self, item: Input, ending: str) -> Iterator[VideoWriter]:
        rate = open_video(item.origin).rate if item.path else CAMERA_RATE
        with self.writing(item, ending) as path, closing(VideoWriter(path, rate, DRAWING_MARK)) as writer:
            yield writer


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
