"""What a server needs of its list of bans. `tw.Bans` keeps one."""

import math
from typing import Protocol


class BanList(Protocol):
    def add(
        self, key: bytes | None, address: str | None, reason: str, seconds: float
    ) -> object: ...

    def notice(self, key: bytes, address: str) -> str | None:
        """What to tell a client that is banned."""


def ban_notice(reason: str, seconds: float) -> str:
    length = "" if seconds == math.inf else f" for {math.ceil(seconds / 60):,} min"
    return f"banned{length}: {reason}" if reason else f"banned{length}"
