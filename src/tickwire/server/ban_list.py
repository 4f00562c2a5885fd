"""What a server needs of its list of bans. `tw.Bans` keeps one."""

import math
from typing import Protocol

from tickwire.game.player import Player
from tickwire.game.schema.errors import UsageError


class BanList(Protocol):
    """Where a server adds bans, and looks them up."""

    def add(
        self, *, key: bytes | None, address: str | None, reason: str, seconds: float
    ) -> object: ...

    def notice(self, key: bytes, address: str) -> str | None:
        """What to tell a client that is banned."""


def check_ban(reason: object, seconds: object) -> None:
    if not isinstance(reason, str):
        raise TypeError(f"the reason for a ban is a str, not {reason!r}; its length is seconds=")
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise ValueError(f"a ban must last a positive number of seconds, not {seconds!r}")


def checked_ban_notice(player: Player, reason: str, seconds: float) -> str:
    """Check a ban that game code has asked for. Returns what to tell the player."""
    if player.key is None:
        raise UsageError("a bot cannot be banned, nor a client's copy of a player")
    check_ban(reason, seconds)
    return ban_notice(reason, seconds)


def kick_notice(reason: str) -> str:
    return f"kicked: {reason}" if reason else "kicked"


def ban_notice(reason: str, seconds: float) -> str:
    length = "" if seconds == math.inf else f" for {math.ceil(seconds / 60):,} min"
    return f"banned{length}: {reason}" if reason else f"banned{length}"
