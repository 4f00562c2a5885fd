"""A server's second door: the socket of its join code, or one that it took over with a match."""

import selectors
import threading
from typing import Any, NamedTuple

from tickwire.net.peer_sockets import PeerSocket
from tickwire.transport.datagram_sockets import Datagrams, DatagramSocket

_STAND_IN_NAP = 0.05


class RelayAddress(NamedTuple):
    host: str
    port: int
    own: Any
    """What that socket calls it."""


class RelaySocket:
    def __init__(self, sockets: PeerSocket, through: DatagramSocket | None = None) -> None:
        """`through` stands in front of those sockets, and keeps some datagrams for itself."""
        self.sockets, self._socket = sockets, through or sockets
        self._attended = threading.Event()
        self._stand_in: threading.Thread | None = None

    def keep_answering(self) -> None:
        """Until a server first reads it. What comes for that server meanwhile is dropped."""

        def stand_in() -> None:
            while not self._attended.wait(_STAND_IN_NAP):
                self._socket.receive()

        self._stand_in = threading.Thread(target=stand_in, name="tickwire new host", daemon=True)
        self._stand_in.start()

    def _attend(self) -> None:
        if self._stand_in:
            self._attended.set()
            self._stand_in.join()
            self._stand_in = None

    def watch(self, selector: selectors.BaseSelector) -> None:
        self._attend()
        self.sockets.endpoint.watch(selector)

    def receive(self) -> Datagrams:
        self._attend()
        return [(data, RelayAddress(at[0], at[1], at)) for data, at in self._socket.receive()]

    def send(self, datagrams: Datagrams) -> Datagrams:
        """Returns those that are for other sockets."""
        self._attend()
        self._socket.send([(data, at.own) for data, at in datagrams if type(at) is RelayAddress])
        return [each for each in datagrams if type(each[1]) is not RelayAddress]

    def close(self) -> None:
        self._attend()
        self._socket.close(lambda: True)
