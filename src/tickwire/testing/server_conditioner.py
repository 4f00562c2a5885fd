"""A link between a real server and each of its clients, whatever they are written in."""

import math
import random
from typing import Any

from tickwire.testing.link import Link
from tickwire.testing.pipes import Direction, LinkPipe, Mailbox, StreamPipe
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.stream_framing import transport_of

_MOST_ADDRESSES = 4096


class _ClientDirection:
    """One direction of the links of all of a server's clients."""

    def __init__(self, forth: Direction, back: Direction) -> None:
        self._forth, self._back, self._rng = forth, back, random.Random()
        self._mailbox, self._pipes = Mailbox(), dict[Any, LinkPipe]()
        """By address, in the order of their last use."""
        self._streams: dict[Any, StreamPipe] = {}

    @property
    def next_time(self) -> float:
        return min([self._mailbox.next_time, *(each.next_time for each in self._streams.values())])

    def carry(self, datagrams: Datagrams, now: float) -> Datagrams:
        for data, address in datagrams:
            pipe = self._pipe_to(address, now)
            if transport_of(address) == "udp":
                self._mailbox.post((data, address), pipe.arrivals(data, now))
            else:
                if address not in self._streams:
                    self._streams[address] = StreamPipe(pipe, self._forth, self._back)
                self._streams[address].post(data, now)
        streamed = [(data, to) for to, each in self._streams.items() for data in each.collect(now)]
        self._streams = {to: s for to, s in self._streams.items() if s.next_time < math.inf}
        return self._mailbox.collect(now) + streamed

    def _pipe_to(self, address: Any, now: float) -> LinkPipe:
        known = self._pipes.pop(address, None)
        pipe = self._pipes[address] = known or LinkPipe(self._forth, self._rng, now)
        if len(self._pipes) > _MOST_ADDRESSES:
            del self._pipes[next(iter(self._pipes))]
        return pipe


class ServerConditioner:
    """Delays and loses a real server's datagrams, as its `conditioner`."""

    def __init__(self, link: Link) -> None:
        self._up, self._down = (
            _ClientDirection(link.up, link.down),
            _ClientDirection(link.down, link.up),
        )

    @property
    def next_time(self) -> float:
        return min(self._up.next_time, self._down.next_time)

    def arrive(self, datagrams: Datagrams, now: float) -> Datagrams:
        return self._up.carry(datagrams, now)

    def depart(self, datagrams: Datagrams, now: float) -> Datagrams:
        return self._down.carry(datagrams, now)
