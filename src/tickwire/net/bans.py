"""`tw.Bans`: who is turned away. Several servers and `tickwire bans` can share one file."""

import math
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tickwire.play.bans import ban_notice
from tickwire.transport.origins import LOOPBACK, origin_of

_APPLICATION, _VERSION = int.from_bytes(b"TWba"), 1
_LONGEST_REASON = 500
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
    id: int
    key: bytes | None
    address: str | None
    """An IPv4 address, or an IPv6 /64."""
    reason: str
    until: float
    """As `time.time`, or infinity."""


class Bans:
    """In an SQLite file, which is made if it is missing; or with no path, in memory."""

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, clock: Callable[[], float] = time.time
    ) -> None:
        self._clock = clock
        if path is not None:
            path = Path(path).expanduser().absolute()
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)
        try:
            self._db = sqlite3.connect(
                path or ":memory:", timeout=1, isolation_level=None, check_same_thread=False
            )
            application, version, tables = self._db.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master)"
                " FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            if not (application or tables):
                self._db.executescript(_CREATE)
            elif application != _APPLICATION:
                raise ValueError(f"{path} is not a ban file: it is another program's database")
            elif version != _VERSION:
                raise ValueError(f"{path} is of version {version}, and needs a newer Tickwire")
        except sqlite3.Error as error:
            raise ValueError(f"cannot use {path} as a ban file: {error}") from None

    def __iter__(self) -> Iterator[Ban]:
        """Those in force, oldest first."""
        rows = self._db.execute("SELECT * FROM bans WHERE until > ? ORDER BY id", (self._clock(),))
        return iter([Ban(*row) for row in rows])

    def add(
        self,
        key: bytes | None = None,
        address: str | None = None,
        reason: str = "",
        seconds: float = math.inf,
    ) -> Ban:
        """Turn away a player's key, an IP address, or both. This does not kick anyone."""
        origin = None if address is None else origin_of(address.strip().strip("[]"))
        if origin == LOOPBACK or (key is None and origin is None):
            raise ValueError("a ban needs a key, or an address other than this machine's")
        if not seconds > 0:
            raise ValueError(f"a ban must last a positive number of seconds, not {seconds!r}")
        reason = reason[:_LONGEST_REASON].encode(errors="replace").decode()
        row = (key, origin, reason, self._clock() + seconds)
        self._db.execute("DELETE FROM bans WHERE until <= ?", (self._clock(),))
        id = self._db.execute("INSERT INTO bans VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
        return Ban(id or 0, *row)

    def lift(self, id: int) -> None:
        if not self._db.execute("DELETE FROM bans WHERE id = ?", (id,)).rowcount:
            raise ValueError(f"there is no ban {id}")

    def notice(self, key: bytes, address: str) -> str | None:
        """What a client with this key, at this IP address, is told; or None if it may play."""
        now = self._clock()
        found = self._db.execute(
            "SELECT reason, until FROM bans WHERE (key = ? OR address = ?) AND until > ?"
            " ORDER BY until DESC",
            (key, origin_of(address), now),
        ).fetchall()
        return ban_notice(found[0][0], found[0][1] - now) if found else None
