"""Why a connection ended."""

import enum
from typing import Any

from tickwire.transport.redirects import Redirect


class Cause(enum.StrEnum):
    """Why a connection ended. On the wire a cause is its position in this list."""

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
    REDIRECTED = "redirected"
    """The player is not in this zone. A client goes on to another, and does not report it."""
    LOCKED = "locked"
    ROOM = "room"
    """The room that was to be joined has closed, or one that was to be created is there."""


class Disconnected(ConnectionError):
    """Connecting failed, or the connection ended. `cause` is for code, and `reason` for people."""

    def __init__(self, cause: Cause, reason: str, redirect: Redirect | None = None) -> None:
        super().__init__(reason)
        self.cause = cause
        self.reason = reason
        self.redirect = redirect
        """With the cause `REDIRECTED`: where to connect instead, if the server knows."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Disconnected, (self.cause, self.reason)


class HostLeft(str):
    """The reason with which a host's client closes its server. A game's own text is never one."""


HOST_LEFT = HostLeft("the host has left")
NOT_HERE = "that player or zone is not here"
"""The reason that goes with `Cause.REDIRECTED`."""
