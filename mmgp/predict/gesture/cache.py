"""What is slow to get from a clip is extracted once, and kept as one row a frame in the user's cache folder."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from mmgp.errors import UserError, notify
from mmgp.files.cache import cache_folder, is_cached, room_in_cache, trim_cache, writing_to_cache
from mmgp.files.paths import file_version, sha256_of_text
from mmgp.media.clips import image_files
from mmgp.threads import usable_cores

Extract = Callable[[str], Iterable[np.void]]  # from a video or a folder of frames to rows that have a `time`


def _rows_path(source: str, settings: str) -> Path:
    """A clip that was changed gets another one."""
    files = image_files(source) if os.path.isdir(source) else [Path(source)]
    versions = [file_version(file) for file in files]
    key = sha256_of_text(repr((os.path.realpath(source), versions, settings)))
    return cache_folder("clips") / f"{key[:32]}.rows"


def _extract_into(path: Path, source: str, extract: Extract) -> None:
    lock = FileLock(path.with_suffix(".lock"), mode=0o600)  # each process of a distributed run comes here
    with lock:
        if not path.exists():
            with writing_to_cache(path) as partial, partial.open("wb") as file:
                file.writelines(row.tobytes() for row in extract(source))


def cached_rows(sources: Sequence[str], settings: str, extract: Extract, what: str) -> dict[str, Path | UserError]:
    """For each source, the file of its rows, or why it could not be read. `settings` is all that they depend on."""
    paths = {source: _rows_path(source, settings) for source in sources}
    results: dict[str, Path | UserError] = dict(paths)
    if not (missing := [source for source, path in paths.items() if not is_cached(path)]):
        trim_cache()
        return results

    def attempt(source: str) -> None:
        try:
            _extract_into(paths[source], source, extract)
        except UserError as error:
            results[source] = error

    folder = cache_folder("clips")
    if not room_in_cache():
        raise UserError(f"{folder}: cannot be written; set MMGP_CACHE to a folder for the extracted {what}")
    notify(f"Extracting {what} from {len(missing)} files. This happens once; they are kept in {folder}")
    pool = ThreadPoolExecutor(usable_cores())
    try:
        list(tqdm(pool.map(attempt, missing), total=len(missing), unit="file", disable=None, leave=False))
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for all the rest
    trim_cache()
    return results


def _mapped(path: Path, kind: np.dtype) -> np.ndarray:
    return np.asarray(np.memmap(path, kind, "r")) if path.stat().st_size else np.zeros(0, kind)


def rows_of(sample: dict, kind: np.dtype, extract: Extract) -> np.ndarray:
    """The rows of a dataset's sample, which are read from the disk only as they are used.

    The cache may be deleted at any time, so rows that are gone are extracted again.
    """
    try:
        rows = _mapped(path := Path(sample["rows"]), kind)
    except FileNotFoundError:
        cache_folder("clips")
        _extract_into(path, sample["filename"], extract)
        rows = _mapped(path, kind)
    if sample.get("span") and len(rows):
        first, last = (np.searchsorted(rows["time"], seconds - 1e-6) for seconds in sample["span"])
        return rows[min(first, len(rows) - 1) : max(last, first + 1)]
    return rows
