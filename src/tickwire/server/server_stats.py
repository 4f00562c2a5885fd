"""The figures that a server gives about itself."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from tickwire.game.room_listing import Details
from tickwire.game.violations import Offence
from tickwire.transport.closing import Cause

_MEANS = ("rtt", "loss_in", "loss_out")
_LEVELS = ("players", "dropped", "bots", "rooms", *_MEANS)


@dataclass(frozen=True)
class ServerStats:
    """A server's figures.

    Counts are since the start. The RTT and the losses are means over the connected players.
    """

    ticks: int = 0
    ticks_given_up: int = 0
    players: int = 0
    dropped: int = 0
    """Players whose seats are being kept."""
    bots: int = 0
    bytes_in: int = 0
    bytes_out: int = 0
    """Both counts include 28 bytes a datagram for IP and UDP."""
    datagrams_in: int = 0
    datagrams_out: int = 0
    junk: int = 0
    """Datagrams that were not ours, not authentic, or duplicates."""
    handshakes: int = 0
    handshakes_throttled: int = 0
    """Datagrams of handshakes that a limit turned away."""
    rtt: float = 0.0
    loss_in: float = 0.0
    loss_out: float = 0.0
    refusals: dict[Cause, int] = field(default_factory=dict)
    violations: dict[Offence, int] = field(default_factory=dict)
    rooms: int = 0


class Occupancy(NamedTuple):
    """How full a server is, for the backend, Agones and the LAN list."""

    players: int
    matches: list[str]
    """The ids of the backend's matches that have players here."""
    capacity: int = 1
    """How many of the backend's matches it can hold at once."""
    locked: Sequence[str] = ()
    """Those of its matches whose rooms are locked."""


class RoomReport(NamedTuple):
    """What a server tells its backend of a room that is not a match."""

    players: int
    max_players: int
    locked: bool
    hidden: bool
    has_password: bool
    details: Details


class Attendee(NamedTuple):
    """A client that has come with a backend's ticket. `room` is empty on a server of one game."""

    account: str
    room: str
    match: str | None


def total(live: Sequence[ServerStats], ended: Sequence[ServerStats] = ()) -> ServerStats:
    """The sum over several rooms. Those that have `ended` add only to the counts."""
    sums: dict[str, Any] = {}
    for name in [each.name for each in fields(ServerStats)]:
        values = [getattr(each, name) for each in (live if name in _LEVELS else (*live, *ended))]
        if name in _MEANS:
            weighted = [value * each.players for value, each in zip(values, live, strict=True)]
            sums[name] = sum(weighted) / max(sum(each.players for each in live), 1)
        elif name in ("refusals", "violations"):
            sums[name] = dict(sum(map(Counter, values), Counter()))
        else:
            sums[name] = sum(values)
    return ServerStats(**sums)
