"""A player's tokens for one backend, in memory or in a file that only this user can read.

A guest's token is the only way back to that guest. So it is kept beside a named account's, and even
once it has been refused: the backend may have been started on the wrong database.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tickwire.net.atomic import PRIVATE, write_file

_FORMAT, _VERSION = "tickwire-session", 1


class Keyring:
    """Stores a player's session tokens for one backend."""

    def __init__(self, path: str | os.PathLike[str] | None, urls: Sequence[str]) -> None:
        """`urls` are the backend's, the present one first.

        Raises `ValueError` for a file that is something else, which is never written over.
        """
        self._path = None if path is None else Path(path).expanduser().absolute()
        self._urls = urls
        self._backends: dict[str, dict[str, Any]] = {}
        self._read()

    @property
    def named(self) -> str:
        return str(self._read()["named"])

    @property
    def guests(self) -> list[str]:
        """The oldest first."""
        return list(self._read()["guests"])

    def keep(self, token: str, *, is_guest: bool) -> None:
        guests = self.guests
        if is_guest:
            self._write(self.named, guests if token in guests else [*guests, token])
        else:
            self._write(token, [each for each in guests if each != token])

    def forget(self, token: str) -> None:
        named = "" if self.named == token else self.named
        self._write(named, [each for each in self.guests if each != token])

    def _write(self, named: str, guests: list[str]) -> None:
        self._backends[self._urls[0]] = {"named": named, "guests": guests}
        if self._path:
            text = json.dumps({_FORMAT: _VERSION, "backends": self._backends}, indent=2)
            write_file(self._path, text.encode(), PRIVATE)

    def _read(self) -> dict[str, Any]:
        """Read the file afresh, since another of this user's programs may have written it."""
        if (path := self._path) and path.exists() and (data := path.read_bytes()):
            try:
                stored = json.loads(data)
                if (version := stored[_FORMAT]) == _VERSION:
                    self._backends = {
                        url: {"named": str(each["named"]), "guests": [*map(str, each["guests"])]}
                        for url, each in stored["backends"].items()
                    }
            except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
                raise ValueError(f"{path} is not a Tickwire session file") from None
            if version != _VERSION:
                raise ValueError(f"{path} is of version {version}, and needs a newer Tickwire")
        known = (self._backends[url] for url in self._urls if url in self._backends)
        return next(known, {"named": "", "guests": []})
