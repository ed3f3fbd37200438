"""Downloads that are announced, resumed, verified and atomic."""

import hashlib
import http.client
import os
import re
import sys
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import urlparse

from filelock import FileLock
from platformdirs import user_cache_path
from tqdm import tqdm

from mmgp.errors import UserError
from mmgp.files.paths import PathLike

_ATTEMPTS = 3
_TIMEOUT_S = 30
_CHUNK = 1 << 16


def cache_folder() -> Path:
    return Path(os.environ.get("MMGP_CACHE") or user_cache_path("mmgp"))


def sha256(path: PathLike) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _fetch_rest(url: str, partial: Path) -> None:
    """Append what `partial` lacks. Raises IncompleteRead if the connection ends early."""
    have = partial.stat().st_size if partial.exists() else 0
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


def download(url: str, target: Path, sha256_prefix: str = "") -> Path:
    """`target`, fetched unless it is there."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(target.name + ".partial")
    with FileLock(target.with_name(f".{target.name}.lock")):
        if target.exists():
            if sha256_prefix and not sha256(target).startswith(sha256_prefix):
                raise UserError(
                    f"{target}: its SHA-256 does not start with {sha256_prefix}; delete it to fetch it again"
                )
            return target
        print(f"Downloading {url} to {target}", file=sys.stderr)
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                _fetch_rest(url, partial)
                break
            except (OSError, http.client.HTTPException) as error:
                if attempt == _ATTEMPTS or isinstance(error, urllib.error.URLError):
                    reason = getattr(error, "reason", error)
                    raise UserError(
                        f"could not download {url} ({reason}). Try again, or save it as {target}"
                    ) from error
        if sha256_prefix and not sha256(partial).startswith(sha256_prefix):
            partial.unlink()
            raise UserError(f"{url}: refused, since its SHA-256 does not start with {sha256_prefix}")
        partial.replace(target)
    return target


def cached_download(url: str) -> Path:
    """A checkpoint. OpenMMLab ends a name with the start of the file's SHA-256, and sometimes a date."""
    name = Path(urlparse(url).path).name
    promised = re.search(r"-((?!20\d{6}\.)[0-9a-f]{8})([_-]\d{8})?\.pth$", name)
    # Without a hash, the name alone does not identify the file: many are called epoch_210.pth.
    folder = cache_folder() / ("" if promised else hashlib.sha256(url.encode()).hexdigest()[:16])
    return download(url, folder / (name or "download"), promised[1] if promised else "")
