"""Downloads that are announced, resumed, verified and atomic."""

import hashlib
import http.client
import os
import re
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import urlparse

from filelock import FileLock
from platformdirs import user_cache_path
from tqdm import tqdm

from mmgp.errors import UserError, notify
from mmgp.files.paths import PathLike, sha256
from mmgp.models.published import PUBLISHED

_IDLE_ATTEMPTS = 3  # in a row that bring nothing new
_TIMEOUT_S = 30
_CHUNK = 1 << 16
SECOND_SOURCES = {
    "https://download.openmmlab.com/mmpose/v1/projects/": "https://huggingface.co/Tau-J/RTMPose/resolve/main/"
}
KNOWN_SHA256 = {
    "rtmdet_nano_8xb32-100e_coco-obj365-person-05d8511e.pth": (
        "05d8511e7b3fabc62e27d2f624179e004ad14ee63a86ca9d9d22c88f3db0eee1"
    )
}


def cache_folder() -> Path:
    return Path(os.environ.get("MMGP_CACHE") or user_cache_path("mmgp"))


def _fetch_rest(url: str, partial: Path) -> None:
    """Append what `partial` lacks. Raises IncompleteRead if the connection ends early."""
    have = _size(partial)
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        response = urllib.request.urlopen(request, timeout=_TIMEOUT_S)
    except urllib.error.HTTPError as error:
        if error.code != 416:
            raise
        if error.headers.get("Content-Range") != f"bytes */{have}":  # not a part of this file
            partial.unlink()
            _fetch_rest(url, partial)
        return
    start = have if response.status == 206 else 0
    total = start + int(length) if (length := response.headers.get("Content-Length")) else None
    bar = tqdm(total=total, initial=start, unit="B", unit_scale=True, disable=None)
    with response, bar, partial.open("ab" if start else "wb") as file:
        while chunk := response.read(_CHUNK):
            bar.update(file.write(chunk))
        if total is not None and file.tell() < total:
            raise http.client.IncompleteRead(b"", total - file.tell())


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _fetch(url: str, partial: Path) -> None:
    """Reconnect for as long as the download advances."""
    furthest, idle = _size(partial), 0
    while True:
        try:
            return _fetch_rest(url, partial)
        except (OSError, http.client.HTTPException) as error:
            idle = 0 if _size(partial) > furthest else idle + 1
            furthest = max(furthest, _size(partial))
            if idle == _IDLE_ATTEMPTS or isinstance(error, urllib.error.URLError):
                raise


def download(url: str, target: Path, known_sha256: str = "") -> Path:
    """`target`, fetched unless it is there."""
    if target.exists():
        if known_sha256 and sha256(target) != known_sha256:
            raise UserError(f"{target}: its SHA-256 is not {known_sha256}; delete it to fetch it again")
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(target.name + ".partial")
    with FileLock(target.with_name(f".{target.name}.lock")):
        if target.exists():  # another process has just fetched it
            return target
        notify(f"Downloading {url} to {target}")
        try:
            _fetch(url, partial)
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise UserError(f"could not download {url} ({reason}). Try again, or save it as {target}") from error
        if known_sha256 and sha256(partial) != known_sha256:
            partial.unlink()
            raise UserError(f"{url}: refused, since its SHA-256 is not {known_sha256}")
        partial.replace(target)
    return target


def _sources(url: str, name: str) -> list[str]:
    if mirror := os.environ.get("MMGP_MIRROR"):
        return [f"{mirror.rstrip('/')}/{name}"]
    return [
        url,
        *(second + url.removeprefix(first) for first, second in SECOND_SOURCES.items() if url.startswith(first)),
    ]


def cached_download(url: str) -> Path:
    """From the cache, or else from MMGP_MIRROR if that is set, or else from the first source that answers."""
    name = Path(urlparse(url).path).name or "download"
    # OpenMMLab's names end in eight hex digits. They make a name unique, but are not always the file's hash.
    is_unique = re.search(r"-(?!20\d{6}\.)[0-9a-f]{8}([_-]\d{8})?\.\w+$", name)
    target = cache_folder() / ("" if is_unique else hashlib.sha256(url.encode()).hexdigest()[:16]) / name
    failures, is_published = [], any(url == model.url for model in PUBLISHED.values())
    for source in _sources(url, name) if is_published or is_unique else [url]:
        if not is_url(source) and not target.exists():
            if not Path(source).expanduser().is_file():
                raise UserError(f"{source}: no such file, but MMGP_MIRROR names that folder; fetch it from {url}")
            target = Path(source).expanduser()
        try:
            return download(source, target, KNOWN_SHA256.get(name, ""))
        except UserError as error:
            failures.append(str(error))
    raise UserError("\n".join(dict.fromkeys(failures)))


def is_url(source: PathLike) -> bool:
    return str(source).startswith(("http://", "https://"))
