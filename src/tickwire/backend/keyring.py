"""A player's tokens for one backend, in memory or in a file that only this user can read.

A guest's token is kept beside a named account's, since it is the only way back to that guest.
"""

import json
import os
from pathlib import Path
from typing import Literal

from tickwire.backend.saving import write_whole

Kind = Literal["guest", "named"]
KINDS: tuple[Kind, ...] = ("named", "guest")

_FORMAT, _VERSION = "tickwire-session", 1


class Keyring:
    def __init__(self, path: str | os.PathLike[str] | None, url: str) -> None:
        """Raises `ValueError` for a file that is something else, which is never written over."""
        self._path = None if path is None else Path(path).expanduser().absolute()
        self._url = url
        self._backends: dict[str, dict[str, str]] = {}
        self._read()

    def get(self, kind: Kind) -> str:
        return self._backends.get(self._url, {}).get(kind, "")

    def set(self, **tokens: str) -> None:
        self._read()  # another of this user's programs may have written it
        self._backends.setdefault(self._url, {}).update(tokens)
        if self._path:
            text = json.dumps({_FORMAT: _VERSION, "backends": self._backends}, indent=2)
            write_whole(self._path, text.encode(), 0o600)

    def _read(self) -> None:
        if not (self._path and self._path.exists()):
            return
        try:
            stored = json.loads(self._path.read_bytes())
            version = stored[_FORMAT]
            self._backends = {url: dict(tokens) for url, tokens in stored["backends"].items()}
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise ValueError(f"{self._path} is not a Tickwire session file") from None
        if version != _VERSION:
            raise ValueError(f"{self._path} is of version {version}, and needs a newer Tickwire")
