"""`client.stats`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stats:
    """A client's figures. Times are in seconds, and losses are shares of the last 256 packets."""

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
