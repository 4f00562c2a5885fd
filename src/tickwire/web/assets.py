"""Reads the files and folders that a user names for publishing, and never what looks private."""

import os
import re
from pathlib import Path, PurePath

MAX_BYTES = 256 << 20
"""Of one folder. A server holds its whole site in memory."""
_PRIVATE_SUFFIXES = {".key", ".pem", ".p12", ".pfx", ".db", ".sqlite", ".sqlite3", ".env"}
_CODE_SUFFIXES = {".py", ".pyc", ".pyw"}
_KEY = re.compile(rb"tickwire-key \d+\s+[0-9a-fA-F]{64}|PRIVATE KEY-----\s+[A-Za-z0-9+/]")


def holds_a_key(data: bytes) -> bool:
    return _KEY.search(data) is not None


def _is_private(name: PurePath) -> bool:
    hidden = any(part.startswith(".") for part in name.parts)
    return hidden or name.suffix.lower() in _PRIVATE_SUFFIXES


def read_file(path: Path, name: PurePath) -> bytes:
    """`name` is what it would be published as."""
    if _is_private(name) or holds_a_key(data := path.read_bytes()):
        raise ValueError(
            f"{path} looks private, as a key, a database or a dotfile: it is not published"
        )
    return data


def read_folder(folder: Path, game_folder: Path) -> dict[str, bytes]:
    """By path within it. Without Python, what looks private, and links that lead out of it."""
    folder, files, size = folder.resolve(), {}, 0
    if any(each.resolve().is_relative_to(folder) for each in (game_folder, Path.cwd())):
        raise ValueError(
            f"{folder} is the game's or the current folder, or holds it. Put what is to be "
            "published in a folder of its own"
        )
    for place, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(place, name) for name in sorted(names)):
            name, real = path.relative_to(folder), path.resolve()
            if not (real.is_file() and real.is_relative_to(folder)):
                continue
            names_of = (name, real.relative_to(folder))
            if any(_is_private(each) or each.suffix.lower() in _CODE_SUFFIXES for each in names_of):
                continue
            if (size := size + real.stat().st_size) > MAX_BYTES:
                raise ValueError(f"{folder} holds over 256 MiB. Serve large files from a web host")
            if not holds_a_key(data := real.read_bytes()):
                files[name.as_posix()] = data
    return files
