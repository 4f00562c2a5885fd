"""`server.stats`."""

from dataclasses import dataclass
from typing import NamedTuple

from tickwire.game.violations import Offence
from tickwire.transport.closing import Cause


@dataclass(frozen=True)
class ServerStats:
    """Counts are since the start. The RTT and the losses are means over the connected players."""

    ticks: int
    ticks_given_up: int
    players: int
    dropped: int
    """Players whose seats are being kept."""
    bots: int
    bytes_in: int
    bytes_out: int
    """With 28 bytes a datagram for IP and UDP."""
    datagrams_in: int
    datagrams_out: int
    junk: int
    """Datagrams that were not ours, not authentic, or duplicates."""
    handshakes: int
    handshakes_throttled: int
    """Datagrams of handshakes that a limit turned away."""
    rtt: float
    loss_in: float
    loss_out: float
    refusals: dict[Cause, int]
    violations: dict[Offence, int]
    rooms: int = 1


class Occupancy(NamedTuple):
    """What those who send players to a server need to know."""

    players: int
    matches: list[str]
    """The ids of those that it has players of."""
    capacity: int = 1
    """In matches."""
