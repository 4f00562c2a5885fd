"""`tw.Bans`: who is turned away. Several servers and `tickwire bans` can share one file."""

import contextlib
import math
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tickwire.game.text import shorten
from tickwire.net.atomic import PRIVATE
from tickwire.server.ban_list import ban_notice, check_ban
from tickwire.transport.handshake import KEY_BYTES
from tickwire.transport.origins import LOOPBACK, origin_of

_APPLICATION, _VERSION = int.from_bytes(b"TWba"), 1
_LONGEST_REASON = 500
_LOCK_WAIT = 0.1
_CREATE = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS bans (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key BLOB, address TEXT, reason TEXT NOT NULL,
    until REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS bans_by_key ON bans (key);
CREATE INDEX IF NOT EXISTS bans_by_address ON bans (address);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {_VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class Ban:
    """One entry of a ban list: a player's key, an address or both, and when the ban ends."""

    id: int
    key: bytes | None
    address: str | None
    """An IPv4 address, or an IPv6 /64."""
    reason: str
    until: float
    """When it ends, as `time.time` gives it, or infinity."""


class Bans:
    """A ban list in an SQLite file, which is made if it is missing; or with no path, in memory.

    A file that cannot be used raises `ValueError`, or `OSError`.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, clock: Callable[[], float] = time.time
    ) -> None:
        self._clock = clock
        self._path = None if path is None else Path(path).expanduser().absolute()
        self._memory = None if self._path else _connect(":memory:")
        self._run("SELECT 1")

    def __iter__(self) -> Iterator[Ban]:
        """The bans that are in force, oldest first."""
        rows = self._run("SELECT * FROM bans WHERE until > ? ORDER BY id", self._clock())
        return iter([Ban(*row) for row in rows])

    def add(
        self,
        *,
        key: bytes | None = None,
        address: str | None = None,
        reason: str = "",
        seconds: float = math.inf,
    ) -> Ban:
        """Turn away a `player.key`, an IP address, or both. This does not kick anyone."""
        check_ban(reason, seconds)
        if not (key is None or (isinstance(key, bytes) and len(key) == KEY_BYTES)):
            raise ValueError(f"a key is {KEY_BYTES} bytes, as player.key is, not {key!r}")
        host = None if address is None else address.strip().removesuffix("/64").strip("[]")
        origin = None if host is None else origin_of(host)
        if origin == LOOPBACK or (key is None and origin is None):
            raise ValueError("a ban needs a key, or an address other than this machine's")
        reason = shorten(reason, _LONGEST_REASON)
        return self._keep(key, origin, reason, self._clock() + seconds)

    def _keep(self, key: bytes | None, origin: str | None, reason: str, until: float) -> Ban:
        self._run("DELETE FROM bans WHERE until <= ?", self._clock())
        row = (key, origin, reason, until)
        ((id,),) = self._run("INSERT INTO bans VALUES (NULL, ?, ?, ?, ?) RETURNING id", *row)
        return Ban(id, *row)

    def lift(self, ban: Ban | int) -> None:
        """End a ban, given as itself or as its id."""
        id = ban.id if isinstance(ban, Ban) else ban
        if not self._run("DELETE FROM bans WHERE id = ? RETURNING id", id):
            raise ValueError(f"there is no ban {id}")

    def sync(self) -> None:
        """Wait until every change has been stored. In a file, each is at once."""

    def notice(self, key: bytes, address: str) -> str | None:
        """What a client with this key, at this IP address, is told; or None if it may play."""
        now = self._clock()
        until, reason = max(self._against(key, origin_of(address)), default=(now, ""))
        return ban_notice(reason, until - now) if until > now else None

    def _against(self, key: bytes, origin: str) -> list[tuple[float, str]]:
        return self._run("SELECT until, reason FROM bans WHERE key = ? OR address = ?", key, origin)

    def _run(self, query: str, *values: object) -> list[Any]:
        """Run a query. A file is opened each time, since it may have been replaced."""
        try:
            if self._memory:
                return self._memory.execute(query, values).fetchall()
            assert self._path
            if not self._path.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.touch(PRIVATE)  # SQLite takes an empty file for a new database
            with contextlib.closing(_connect(self._path)) as database:
                return database.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise ValueError(f"cannot use {self._path} as a ban file: {error}") from None


def _connect(path: str | Path) -> sqlite3.Connection:
    options: Any = {"timeout": _LOCK_WAIT, "isolation_level": None, "check_same_thread": False}
    database: sqlite3.Connection = sqlite3.connect(path, **options)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(database.close)
        _prepare(database, path)
        on_failure.pop_all()
    return database


def _prepare(database: sqlite3.Connection, path: str | Path) -> None:
    application, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (application or tables):
        database.executescript(_CREATE)
    elif application != _APPLICATION:
        raise ValueError(f"{path} is not a ban file: it is another program's database")
    elif version != _VERSION:
        raise ValueError(f"{path} is of version {version}, and needs a newer Tickwire")
