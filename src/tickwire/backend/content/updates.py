"""`Content`: a folder that follows what has been published.

Each version is built whole in a folder of its own. The switch is one small file that names it.
"""

import concurrent.futures
import json
import os
import re
import shutil
import ssl
import threading
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock
from tuf.api import exceptions as tuf
from tuf.api.metadata import Metadata, Root, TargetFile, Targets
from tuf.ngclient import Updater

from tickwire.backend.content.download import Fetcher, download, is_whole
from tickwire.backend.content.paths import FORMAT, FORMAT_FIELD, check_paths
from tickwire.backend.request_thread import Call, http_options, parse_url
from tickwire.game.logs import printable
from tickwire.net.address import WRAPPING
from tickwire.net.atomic import Draft, write_file

_LONGEST_ROOT = 1 << 16
_VERSION_FOLDER = "tickwire-version-"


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
            with (
                FileLock(self._state / "lock"),
                httpx.Client(**options, follow_redirects=True) as http,
            ):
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
        sources = self._gather(
            http, targets, {digest: old / name for name, digest in installed["files"].items()}
        )
        if targets.version != installed["version"]:
            shutil.rmtree(place, ignore_errors=True)  # left by an interrupted update
        for name, target in targets.targets.items():
            if not is_whole(place / name, files[name]):
                _install(sources[files[name]], place / name, target)
        current = {FORMAT_FIELD: FORMAT, "version": targets.version, "files": files}
        write_file(self._state / "current.json", json.dumps(current).encode())
        shutil.rmtree(self._state / "partial", ignore_errors=True)
        if place != old:
            for each in set(self._folder.glob(f"{_VERSION_FOLDER}*")) - {place, old}:
                shutil.rmtree(each, ignore_errors=True)
        return place

    def _newest(self, http: httpx.Client) -> Targets:
        fetcher, trust = Fetcher(http), self._state / self._key[:16]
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
        sources = {d: had[d] for d in wanted if d in had and is_whole(had[d], d)}
        needed = {digest: target for digest, target in wanted.items() if digest not in sources}
        self.bytes_done, self.bytes_needed = 0, sum(target.length for target in needed.values())
        (partial := self._state / "partial").mkdir(exist_ok=True)
        for digest, target in needed.items():
            before = self.bytes_done

            def progress(size: int, before: int = before) -> None:
                self.bytes_done = before + size

            if not download(http, partial / digest, target.length, progress):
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
