"""A link between a real server and each of its clients, whatever they are written in."""

from tickwire.testing.conditioned import ConditionedDirection
from tickwire.testing.link import Link
from tickwire.transport.datagram_sockets import Datagrams


class ServerConditioner:
    """Delays and loses a real server's datagrams, as its `conditioner`."""

    def __init__(self, link: Link) -> None:
        self._up = ConditionedDirection(link.up, link.down, per_address=True)
        self._down = ConditionedDirection(link.down, link.up, per_address=True)

    @property
    def next_time(self) -> float:
        return min(self._up.next_time, self._down.next_time)

    def arrive(self, datagrams: Datagrams, now: float) -> Datagrams:
        return self._up.carry(datagrams, now)

    def depart(self, datagrams: Datagrams, now: float) -> Datagrams:
        return self._down.carry(datagrams, now)
