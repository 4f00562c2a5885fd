"""`Link`: the description of a network path. `pipes` makes packets obey it."""

import math
import os
from pathlib import Path
from typing import Any

from tickwire.testing.conditioned import ConditionedSocket, ConditionedTransport
from tickwire.testing.pipes import Direction
from tickwire.testing.traces import CapacityTrace, DelayTrace
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.datagram_sockets import DatagramSocket

STANDARD_LINKS: dict[str, dict[str, Any]] = {
    "perfect": {},
    "typical": {"rtt": 0.1, "jitter": 0.005, "loss": 0.02},
    "bad": {"rtt": 0.15, "jitter": 0.02, "loss": 0.05},
    "awful": {"rtt": 0.3, "jitter": 0.05, "loss": 0.15, "burst": 3},
}
_CAPACITY_TRACE_RTT = 0.04
_CAPACITY_TRACE_QUEUE = 5.0


class _BothWays:
    """A setting of both directions. It reads as the upward one's."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, link: "Link", owner: type) -> float:
        value: float = getattr(link.up, self._name)
        return value

    def __set__(self, link: "Link", value: float) -> None:
        setattr(link.up, self._name, value)
        setattr(link.down, self._name, value)


class Link:
    """The delay, loss and capacity of a player's connection.

    Every setting can be changed during a run, for both ways or on `up` or `down` alone. See
    `Direction` for their meanings. Clients that share a link share its settings and byte counts,
    but each has queues of its own.
    """

    __slots__ = ("down", "rebinds", "up")

    jitter = _BothWays()
    loss = _BothWays()
    burst = _BothWays()
    duplicate = _BothWays()
    rate = _BothWays()
    queue = _BothWays()
    mtu = _BothWays()

    def __init__(
        self,
        rtt: float = 0.0,
        jitter: float = 0.0,
        loss: float = 0.0,
        *,
        burst: float = 1.0,
        duplicate: float = 0.0,
        rate: float = math.inf,
        queue: float = 1.0,
        mtu: float = math.inf,
        up: Direction | None = None,
        down: Direction | None = None,
    ) -> None:
        settings = (rtt / 2, jitter, loss, burst, duplicate, rate, queue, mtu)
        self.up = up or Direction(*settings)
        self.down = down or Direction(*settings)
        self.rebinds = 0

    @classmethod
    def named(cls, name: str) -> "Link":
        """One of the standard links: perfect, typical, bad or awful."""
        if (settings := STANDARD_LINKS.get(name.strip().lower())) is None:
            raise ValueError(f"no link is named {name!r}; use {', '.join(STANDARD_LINKS)}")
        return cls(**settings)

    @classmethod
    def from_trace(cls, path: str | os.PathLike[str], **settings: Any) -> "Link":
        """Replay a CSV file of `send_ms,rtt_ms`, or a mahimahi pair, NAME.up and NAME.down.

        For a pair, give either file or NAME. It records only capacity, so the link also gets an
        RTT of 40 ms and a queue of 5 s, unless `settings` say otherwise.
        """
        path = Path(path).expanduser()
        name = path.with_suffix("") if path.suffix in (".up", ".down") else path
        up, down = Path(f"{name}.up"), Path(f"{name}.down")
        if name == path and not up.exists():
            link = cls(**settings)
            link.up.trace = link.down.trace = DelayTrace(path)
        else:
            link = cls(**{"rtt": _CAPACITY_TRACE_RTT, "queue": _CAPACITY_TRACE_QUEUE, **settings})
            link.up.trace, link.down.trace = CapacityTrace(up), CapacityTrace(down)
        return link

    @property
    def rtt(self) -> float:
        return self.up.delay + self.down.delay

    @rtt.setter
    def rtt(self, seconds: float) -> None:
        self.up.delay = self.down.delay = seconds / 2

    @property
    def bytes_up(self) -> int:
        """Every datagram sent, lost or not, plus 28 bytes each for IP and UDP."""
        return self.up.bytes

    @property
    def bytes_down(self) -> int:
        return self.down.bytes

    def rebind(self) -> None:
        """In a simulation, give the client a new address, as a router or a new Wi-Fi would."""
        self.rebinds += 1

    def wrap(self, transport: ClientTransport) -> ClientTransport:
        """For `tw.connect(..., link=link)`."""
        return ConditionedTransport(transport, self.up, self.down)

    def wrap_socket(self, socket: DatagramSocket) -> DatagramSocket:
        """For `tw.Peer(..., link=link)`."""
        return ConditionedSocket(socket, self.up, self.down)
