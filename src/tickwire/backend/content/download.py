"""Fetches from a repository: metadata for TUF to check, and files that can be resumed."""

import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx
from tuf.api.exceptions import DownloadHTTPError
from tuf.ngclient import FetcherInterface

_TRIES = 3
"""How many tries in a row may fail with no progress."""


class Fetcher(FetcherInterface):
    """Lets TUF fetch its metadata through our HTTP client."""

    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def _fetch(self, url: str) -> Iterator[bytes]:
        with self._http.stream("GET", url, headers={"Cache-Control": "no-cache"}) as response:
            if not response.is_success:
                status = response.status_code
                raise DownloadHTTPError(f"HTTP {status} for {url}", status)
            yield from response.iter_bytes()


def is_whole(path: Path, digest: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == digest


def download(http: httpx.Client, path: Path, size: int, progress: Callable[[int], None]) -> bool:
    """Complete the file that is named for its hash. Returns whether it is right."""
    path.touch()
    for _ in range(2):  # what an earlier run left may be damaged
        began_with = path.stat().st_size
        _complete(http, path, size, progress)
        if is_whole(path, path.name):
            return True
        path.write_bytes(b"")
        if not began_with:
            break
    return False


def _complete(http: httpx.Client, path: Path, size: int, progress: Callable[[int], None]) -> None:
    most = idle = 0
    while (have := path.stat().st_size) < size:
        try:
            _append(http, path, have, size, progress)
            break
        except httpx.TransportError:
            reached = path.stat().st_size
            idle = 0 if reached > max(most, have) else idle + 1
            most = max(most, reached)
            if idle == _TRIES:
                raise


def _append(
    http: httpx.Client, path: Path, have: int, size: int, progress: Callable[[int], None]
) -> None:
    headers = {"Accept-Encoding": "identity", **({"Range": f"bytes={have}-"} if have else {})}
    with http.stream("GET", f"files/{path.name}", headers=headers) as response:
        response.raise_for_status()
        is_resumed = response.status_code == httpx.codes.PARTIAL_CONTENT
        with path.open("ab" if is_resumed else "wb") as file:
            for chunk in response.iter_raw():
                file.write(chunk[: size - file.tell()])
                progress(file.tell())
                if file.tell() == size:
                    break
            file.flush()
            os.fsync(file.fileno())
