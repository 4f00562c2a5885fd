"""What a client asks of a server's rooms: to join, create or find one, or their list."""

import enum
import hashlib
import json
import unicodedata
from collections.abc import Sequence
from dataclasses import KW_ONLY, astuple, dataclass, field, replace
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed
from tickwire.game.room_listing import Details, checked_details, details_json
from tickwire.transport.room_names import room_name

MOST_REQUEST_BYTES = 560
"""A request must fit in the handshake's last datagram, beside a ticket."""
ROOMS_A_PAGE = 50
_DIGEST_BYTES = 16
_MOST_SLOTS = 1 << 24


@dataclass(frozen=True)
class NewRoom:
    """Give this to `connect` as the `room`, to create one. With no `name`, the server makes one up.

    The game reads the `options` as `room.options`, and they are the room's first details.
    """

    name: str = ""
    options: Details = field(default_factory=dict)
    _: KW_ONLY
    password: str | None = field(default=None, repr=False)
    hidden: bool = False


@dataclass(frozen=True)
class AnyRoom:
    """Give this to `connect` as the `room`, to join any that has these details and a free seat.

    If there is none, one is created whose options are `where` and these `options`.
    """

    where: Details = field(default_factory=dict)
    options: Details = field(default_factory=dict)


@dataclass(frozen=True)
class RoomInfo:
    """One room in a list. Give it to `connect` as the `room`, or as `after` for the next page."""

    name: str
    players: int
    max_players: int
    locked: bool
    has_password: bool
    details: dict[str, Any]
    slot: int = field(default=0, repr=False)
    """Its place in the order of the list."""


RoomChoice = str | NewRoom | AnyRoom | RoomInfo


class RoomIntent(enum.IntEnum):
    """What a client wants done with the room that it names, or with its filter."""

    OPEN = 0
    """To join the room, which is opened if it is not there."""
    JOIN = 1
    """To join the room only if it is there."""
    CREATE = 2
    """To open the room only if it is not there."""
    FIND = 3
    """To join a room that the filter matches, or else to open one. A named room is tried first."""
    LIST = 4


class RoomRequest(NamedTuple):
    """All that a client says about rooms, besides a name."""

    intent: RoomIntent = RoomIntent.OPEN
    hidden: bool = True
    """A room that is opened just by its name is for those who know that name."""
    options: Details = {}
    where: Details = {}
    password: bytes = b""
    """The digest of the room's password."""
    after: int = -1
    has_room: bool = False
    """These two are for a list: the last slot that the client has, and whether it wants only the
    rooms that it could join.
    """

    def encode(self) -> bytes:
        """Raises `ValueError` if it is too long."""
        if self == RoomRequest():
            return b""
        data = details_json([*self[:4], self.password.hex(), *self[5:]]).encode()
        if len(data) > MOST_REQUEST_BYTES:
            spare = len(data) - MOST_REQUEST_BYTES
            raise ValueError(f"a room's options and filter are {spare} bytes too long together")
        return data

    @classmethod
    def decode(cls, data: bytes) -> "RoomRequest":
        """Raises `Malformed`."""
        if not data:
            return cls()
        try:
            intent, hidden, options, where, password, after, has_room = json.loads(data)
            given = checked_details(options), checked_details(where), bytes.fromhex(password)
            request = cls(RoomIntent(intent), bool(hidden), *given, after, bool(has_room))
            request.encode()
            request.first_options()
        except (ValueError, TypeError, RecursionError):
            raise Malformed("that is not a request for a room") from None
        if type(after) is not int or not -1 <= after < _MOST_SLOTS:
            raise Malformed("that is not a place in a list of rooms")
        return request

    def first_options(self) -> dict[str, Any]:
        """Those of a room that is opened for it. Of a filter's alternatives, it takes the first."""
        wanted = self.where.items()
        chosen = {k: v[0] if isinstance(v, tuple) else v for k, v in wanted if v != ()}
        return checked_details({**self.options, **chosen}, "options")


def password_digest(password: str | None) -> bytes:
    if not isinstance(password, str | None):
        raise TypeError(f"a room's password is a str, not {type(password).__name__}")
    text = unicodedata.normalize("NFKC", password or "").encode(errors="surrogatepass")
    return text and hashlib.sha256(b"tickwire room " + text).digest()[:_DIGEST_BYTES]


def request_for(room: RoomChoice, password: str | None = None) -> tuple[str, RoomRequest]:
    """The name and the request for what a program has given. Raises `TypeError` or `ValueError`."""
    name, request = "", RoomRequest(password=password_digest(password))
    if isinstance(room, NewRoom):
        options, digest = checked_details(room.options, "options"), password_digest(room.password)
        name, digest = room.name, digest or request.password
        request = RoomRequest(RoomIntent.CREATE, bool(room.hidden), options, password=digest)
    elif isinstance(room, AnyRoom):
        if password:
            raise ValueError("AnyRoom finds only rooms that have no password, so give none")
        options = checked_details(room.options, "options")
        request = RoomRequest(
            RoomIntent.FIND, False, options, checked_details(room.where, "filters")
        )
    elif isinstance(room, RoomInfo):
        name, request = room.name, request._replace(intent=RoomIntent.JOIN)
    else:
        name = room
    request.first_options()
    request.encode()
    return room_name(name), request


def list_request(where: Details | None, after: RoomInfo | None, has_room: bool) -> RoomRequest:
    if not isinstance(after, RoomInfo | None):
        raise TypeError(f"after is the last room of the page before, not {after!r:.80}")
    filters, slot = checked_details(where or {}, "filters"), after.slot if after else -1
    request = RoomRequest(RoomIntent.LIST, where=filters, after=slot, has_room=bool(has_room))
    request.encode()
    return request


def encode_rooms(rooms: Sequence[RoomInfo]) -> bytes:
    return details_json([list(vars(room).values()) for room in rooms]).encode()


def decode_rooms(data: bytes) -> list[RoomInfo]:
    """Raises `Malformed`."""
    kinds = (str, int, int, bool, bool, dict, int)
    try:
        rooms = [RoomInfo(*row) for row in json.loads(data)]
        if len(rooms) > ROOMS_A_PAGE or any(tuple(map(type, astuple(r))) != kinds for r in rooms):
            raise ValueError
        return [
            replace(r, name=room_name(r.name), details=checked_details(r.details)) for r in rooms
        ]
    except (ValueError, TypeError, RecursionError):
        raise Malformed("that is not a list of rooms") from None
