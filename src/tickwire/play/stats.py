"""`client.stats` and `server.stats`."""

from dataclasses import dataclass
from typing import NamedTuple

from tickwire.transport.closing import Cause
from tickwire.world.violations import Offence


@dataclass(frozen=True)
class Stats:
    """Times are in seconds, and losses are shares of the last 256 packets."""

    rtt: float = 0.0
    """Includes the wait for the next frame, as that is when the socket is read."""
    jitter: float = 0.0
    loss_up: float = 0.0
    loss_down: float = 0.0
    bytes_up: int = 0
    bytes_down: int = 0
    """Since the handshake, with 28 bytes a datagram for IP and UDP."""
    corrections: int = 0
    """Snapshots that showed a predicted value to be wrong."""
    lead: float = 0.0
    """How far prediction runs ahead of the newest snapshot."""
    interpolation_delay: float = 0.0
    """How far the view is behind the newest snapshot."""
    input_delay: float = 0.0
    """Peer to peer: how long an input waits for its tick."""
    frames: int = 0
    starved_frames: int = 0
    """Frames that had no newer snapshot to move toward."""

    @property
    def loss(self) -> float:
        """Each way, on average."""
        return (self.loss_up + self.loss_down) / 2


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


class Census(NamedTuple):
    """What those who send players to a server need to know."""

    players: int
    matches: list[str]
    """The ids of those that it has players of."""
    capacity: int = 1
    """In matches."""
