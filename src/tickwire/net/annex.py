"""A server's second door: the socket of its join code, or one that it took over with a match."""

import selectors
from typing import Any, NamedTuple

from tickwire.net.sockets import Sockets
from tickwire.play.sockets import Datagrams, Socket


class AnnexAddress(NamedTuple):
    host: str
    port: int
    own: Any
    """What that socket calls it."""


class Annex:
    def __init__(self, sockets: Sockets, through: Socket | None = None) -> None:
        """`through` stands in front of those sockets, and keeps some datagrams for itself."""
        self.sockets, self._socket = sockets, through or sockets

    def watch(self, selector: selectors.BaseSelector) -> None:
        for sock in self.sockets.sockets:
            selector.register(sock, selectors.EVENT_READ)

    def receive(self) -> Datagrams:
        return [(data, AnnexAddress(at[0], at[1], at)) for data, at in self._socket.receive()]

    def send(self, datagrams: Datagrams) -> Datagrams:
        """Returns those that are for other sockets."""
        self._socket.send([(data, at.own) for data, at in datagrams if type(at) is AnnexAddress])
        return [each for each in datagrams if type(each[1]) is not AnnexAddress]

    def close(self) -> None:
        self._socket.close(lambda: True)
