"""Reads the files and folders that a user names for publishing, and never what looks private."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from tickwire.game.logs import log

MAX_BYTES = 256 << 20
"""The most bytes in one folder, since a server holds its whole site in memory."""
_PRIVATE_NAME = re.compile(
    r"\.(key|pem|p12|pfx|env|db|sqlite3?|py[ciw]?|bak|orig|swp)($|[-.])|~$|^#", re.IGNORECASE
)
"""Keys, databases with their journals, Python, and editors' backups, which may be of anything."""
_KEY = re.compile(
    rb"tickwire-key \d+\s+[0-9a-fA-F]{64}"
    rb"|PRIVATE KEY-----(\s|\\[rn])+[A-Za-z0-9+/]"
    rb"|tw[ps]_[\w-]{43}"
)
EXPORT_MARK = "tickwire/game.js"


def holds_a_key(data: bytes) -> bool:
    return _KEY.search(data) is not None


def _is_secret(data: bytes) -> bool:
    return holds_a_key(data) or data.startswith(b"SQLite format 3")


def _is_private(name: PurePath) -> bool:
    return any(part.startswith(".") for part in name.parts) or bool(_PRIVATE_NAME.search(name.name))


def read_file(path: Path, name: PurePath) -> bytes:
    """Read a file that is to be published as `name`. Raises `ValueError` if it looks private."""
    if _is_private(name) or _is_secret(data := path.read_bytes()):
        raise ValueError(
            f"{path} looks private, as a key, a database or a dotfile: it is not published"
        )
    return data


def read_folder(folder: Path, game_folder: Path) -> dict[str, bytes]:
    """A folder's files by path, without Python, what looks private, and links that lead out."""
    folder, files, size = folder.resolve(), {}, 0
    if any(each.resolve().is_relative_to(folder) for each in (game_folder, Path.cwd())):
        raise ValueError(
            f"{folder} is the game's or the current folder, or holds it. Put what is to be "
            "published in a folder of its own"
        )
    for path in _walk(folder):
        name, real = path.relative_to(folder), path.resolve()
        if real.is_file() and real.is_relative_to(folder):
            if (size := size + real.stat().st_size) > MAX_BYTES:
                raise ValueError(f"{folder} holds over 256 MiB. Serve large files from a web host")
            private = _is_private(name) or _is_private(real.relative_to(folder))
            if not (private or _is_secret(data := real.read_bytes())):
                files[name.as_posix()] = data
                continue
        if not (path.name.startswith(".") or path.suffix in (".py", ".pyc")):
            log.warning("not publishing %s: it looks private, or leads out of its folder", path)
    return files


def _walk(folder: Path) -> Iterator[Path]:
    """The files under a folder, except in hidden folders and in earlier, perhaps stale, exports."""
    for place, folders, names in os.walk(folder):
        shown = (name for name in folders if not name.startswith("."))
        folders[:] = sorted(name for name in shown if not Path(place, name, EXPORT_MARK).exists())
        yield from (Path(place, name) for name in sorted(names))
