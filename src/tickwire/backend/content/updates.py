"""`Content`: a folder that follows what has been published.

Each version is built whole in a folder of its own. The switch is one small file that names it.
"""

import concurrent.futures
import hashlib
import json
import os
import re
import shutil
import ssl
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock
from tuf.api import exceptions as tuf
from tuf.api.metadata import Metadata, Root, TargetFile, Targets
from tuf.ngclient import FetcherInterface, Updater

from tickwire.backend.content.paths import FORMAT, FORMAT_FIELD, check_paths
from tickwire.backend.request_thread import Call, http_options, parse_url
from tickwire.game.logs import printable
from tickwire.net.address import WRAPPING
from tickwire.net.atomic import Draft, write_file

_LONGEST_ROOT = 1 << 16
_VERSION_FOLDER = "tickwire-version-"
_TRIES = 3
"""How many tries in a row may fail with no progress."""
_Progress = Callable[[int], None]


class UpdateError(Exception):
    """An update has failed. The version that was installed is unchanged."""


class Content:
    """A local folder that is kept up to date with signed, published content."""

    def __init__(
        self,
        url: str,
        key: str,
        folder: str | os.PathLike[str],
        *,
        least: int = 1,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        """`key` is what `tickwire publish` prints. Nothing older than `least` is ever installed."""
        self._key = key.strip(WRAPPING).lower()
        if not re.fullmatch("[0-9a-f]{64}", self._key):
            raise ValueError("the key is the 64 characters that 'tickwire publish' prints")
        self._url, self._tls, self._least = parse_url(url), tls, least
        self._folder = Path(folder).expanduser().absolute()
        self._state = self._folder / "tickwire-state"
        self.bytes_done = self.bytes_needed = 0
        """The progress of the download that `update` is making."""

    @property
    def version(self) -> int:
        """0 until one has been installed."""
        return int(self._installed()["version"])

    @property
    def path(self) -> Path | None:
        """The folder of that version. It stays until two more have been installed."""
        place = self._place(self.version)
        return place if place.is_dir() else None

    @property
    def progress(self) -> float:
        return self.bytes_done / self.bytes_needed if self.bytes_needed else 0.0

    def update(self) -> Call[Path]:
        """Bring it up to date, on a thread. Gives `path`, or raises `UpdateError`."""
        future: concurrent.futures.Future[Path] = concurrent.futures.Future()

        def run() -> None:
            try:
                future.set_result(self._update_or_explain())
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, name="tickwire update", daemon=True).start()
        return Call(future)

    def _place(self, version: int) -> Path:
        return self._folder / f"{_VERSION_FOLDER}{version}"

    def _installed(self) -> dict[str, Any]:
        try:
            installed = dict(json.loads((path := self._state / "current.json").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):  # the next update mends it
            return {"version": 0, "files": {}}
        if installed.get(FORMAT_FIELD) != FORMAT:
            raise UpdateError(f"{path} needs a newer Tickwire")
        return installed

    def _update_or_explain(self) -> Path:
        try:
            self._state.mkdir(parents=True, exist_ok=True)
            options = http_options(self._url, self._tls)
            options["follow_redirects"] = True
            with FileLock(self._state / "lock"), httpx.Client(**options) as http:
                return self._update(http)
        except tuf.BadVersionNumberError as error:
            words = f"it offers an older version than is needed ({error})"
        except tuf.ExpiredMetadataError:
            words = "what it offers has expired, or this machine's clock is wrong"
        except (tuf.RepositoryError, ValueError) as error:
            words = f"what it offers cannot be trusted: {error}"
        except (tuf.DownloadError, httpx.HTTPError, OSError) as error:
            words = str(error).partition("\n")[0] or type(error).__name__
        raise UpdateError(printable(f"cannot update from {self._url}: {words}"))

    def _update(self, http: httpx.Client) -> Path:
        targets, installed = self._newest(http), self._installed()
        if targets.version < (least := max(self._least, installed["version"])):
            raise tuf.BadVersionNumberError(f"{targets.version}, where {least} is needed")
        place = self._place(targets.version)
        check_paths(targets.targets)
        files = {name: _digest(target) for name, target in targets.targets.items()}
        if targets.version == installed["version"] and all(
            _looks_whole(place / name, target) for name, target in targets.targets.items()
        ):
            return place
        old = self._place(installed["version"])
        had = {digest: old / name for name, digest in installed["files"].items()}
        sources = self._gather(http, targets, had)
        if targets.version != installed["version"]:
            shutil.rmtree(place, ignore_errors=True)  # left by an interrupted update
        for name, target in targets.targets.items():
            if not _is_whole(place / name, files[name]):
                _install(sources[files[name]], place / name, target)
        current = {FORMAT_FIELD: FORMAT, "version": targets.version, "files": files}
        write_file(self._state / "current.json", json.dumps(current).encode())
        shutil.rmtree(self._state / "partial", ignore_errors=True)
        if place != old:
            for each in set(self._folder.glob(f"{_VERSION_FOLDER}*")) - {place, old}:
                shutil.rmtree(each, ignore_errors=True)
        return place

    def _newest(self, http: httpx.Client) -> Targets:
        fetcher, trust = _Fetcher(http), self._state / self._key[:16]
        root = fetcher.download_bytes(f"{self._url}1.root.json", _LONGEST_ROOT)
        signed = Metadata.from_bytes(root).signed
        keys = signed.keys.values() if isinstance(signed, Root) else ()
        if {key.keyval.get("public") for key in keys} != {self._key}:
            raise ValueError("it is signed with another key")
        trust.mkdir(exist_ok=True)
        Updater(str(trust), str(self._url), fetcher=fetcher, bootstrap=root).refresh()
        targets = Metadata[Targets].from_bytes((trust / "targets.json").read_bytes()).signed
        if targets.unrecognized_fields.get(FORMAT_FIELD) != FORMAT:
            raise UpdateError(f"what {self._url} offers needs a newer Tickwire")
        return targets

    def _gather(
        self, http: httpx.Client, targets: Targets, had: dict[str, Path]
    ) -> dict[str, Path]:
        """By hash, a checked copy of each file: one that is here already, or else a download."""
        wanted = {_digest(target): target for target in targets.targets.values()}
        sources = {d: had[d] for d in wanted if d in had and _is_whole(had[d], d)}
        needed = {digest: target for digest, target in wanted.items() if digest not in sources}
        self.bytes_done, self.bytes_needed = 0, sum(target.length for target in needed.values())
        (partial := self._state / "partial").mkdir(exist_ok=True)
        for digest, target in needed.items():
            before = self.bytes_done

            def progress(size: int, before: int = before) -> None:
                self.bytes_done = before + size

            if not _download(http, partial / digest, target.length, progress):
                raise ValueError(f"{target.path} is not the file that was signed")
            progress(target.length)
            sources[digest] = partial / digest
        return sources


def _looks_whole(path: Path, target: TargetFile) -> bool:
    """Checks only the size, since hashing everything at each start would take too long."""
    return path.is_file() and path.stat().st_size == target.length


def _digest(target: TargetFile) -> str:
    if not re.fullmatch("[0-9a-f]{64}", digest := target.hashes.get("sha256", "")):
        raise ValueError(f"{target.path!r} has no SHA-256")
    return digest


def _install(source: Path, path: Path, target: TargetFile) -> None:
    with Draft(path, 0o755 if target.custom == {"executable": True} else None) as copy:
        shutil.copyfile(source, copy.path)
        copy.commit()


class _Fetcher(FetcherInterface):
    """Lets TUF fetch its metadata through our HTTP client."""

    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def _fetch(self, url: str) -> Iterator[bytes]:
        with self._http.stream("GET", url, headers={"Cache-Control": "no-cache"}) as response:
            if not response.is_success:
                status = response.status_code
                raise tuf.DownloadHTTPError(f"HTTP {status} for {url}", status)
            yield from response.iter_bytes()


def _is_whole(path: Path, digest: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == digest


def _download(http: httpx.Client, path: Path, size: int, progress: _Progress) -> bool:
    """Complete the file that is named for its hash. Returns whether it is right."""
    path.touch()
    for _ in range(2):  # what an earlier run left may be damaged
        began_with = path.stat().st_size
        _complete(http, path, size, progress)
        if _is_whole(path, path.name):
            return True
        path.write_bytes(b"")
        if not began_with:
            break
    return False


def _complete(http: httpx.Client, path: Path, size: int, progress: _Progress) -> None:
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


def _append(http: httpx.Client, path: Path, have: int, size: int, progress: _Progress) -> None:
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
