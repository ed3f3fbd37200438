"""Telling users' files from the clutter around them."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

PathLike = str | os.PathLike[str]


def is_hidden(name: str) -> bool:
    """Left by an operating system, an archiver or an editor, not by the user."""
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def content_twins(first: Iterable[str], second: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Files of `second` that `first` has too, under any name. Only files of equal size are opened."""
    by_size = defaultdict(list)
    for path in filter(os.path.isfile, first):
        by_size[os.path.getsize(path)].append(path)
    for path in filter(os.path.isfile, second):
        same_size = by_size.get(os.path.getsize(path), [])
        if twin := next((other for other in same_size if filecmp.cmp(other, path, shallow=False)), None):
            yield twin, path
