"""Why a connection ended."""

import enum
from typing import Any


class Cause(enum.StrEnum):
    """On the wire a cause is its position in this list."""

    CLOSED = "closed"
    KICKED = "kicked"
    TIMEOUT = "timeout"
    FULL = "full"
    PASSWORD = "password"
    VERSION = "version"
    REPLACED = "replaced"
    BACKLOG = "backlog"
    PROTOCOL = "protocol"
    BANNED = "banned"
    KEY = "key"
    ADDRESS = "address"
    DESYNC = "desync"
    TICKET = "ticket"
    CODE = "code"
    BACKEND = "backend"
    MIGRATED = "migrated"


class Disconnected(ConnectionError):
    """Connecting failed, or the connection ended. `cause` is for code, and `reason` for people."""

    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause
        self.reason = reason

    def __reduce__(self) -> tuple[Any, ...]:
        return Disconnected, (self.cause, self.reason)
