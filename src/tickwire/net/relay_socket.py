"""A server's second UDP socket: that of its join code, or the one a new host had as a guest."""

import selectors
import threading
from typing import Any, NamedTuple

from tickwire.net.peer_sockets import JoinCodeSocket, PeerSocket
from tickwire.transport.closing import Cause
from tickwire.transport.datagram_sockets import Datagrams, DatagramSocket

_POLL_INTERVAL = 0.05


class RelayAddress(NamedTuple):
    """The address of a client that came by a `RelaySocket`, so that replies go the same way."""

    host: str
    port: int
    own: Any
    """The address as that socket gave it."""


class RelaySocket:
    """Lets a server send and receive by a `PeerSocket`, as well as by its own port."""

    def __init__(self, sockets: PeerSocket, through: DatagramSocket | None = None) -> None:
        """`through` stands in front of those sockets, and keeps some datagrams for itself."""
        self.sockets, self._socket = sockets, through or sockets
        self.rendezvous = sockets.rendezvous if isinstance(sockets, JoinCodeSocket) else None
        self._is_taken_over = threading.Event()
        self._poller: threading.Thread | None = None

    def has_brought(self, address: Any) -> bool:
        """Whether the client at this address came by this socket."""
        return type(address) is RelayAddress

    def is_lost(self) -> bool:
        """Whether the backend has given its join code to a later host."""
        failure = self.rendezvous.failure if self.rendezvous else None
        return failure is not None and failure.cause is Cause.REPLACED

    def keep_answering(self) -> None:
        """Answer ballots on a thread until a server watches this. Other datagrams are lost."""

        def poll() -> None:
            while not self._is_taken_over.wait(_POLL_INTERVAL):
                self._socket.receive()

        self._poller = threading.Thread(target=poll, name="tickwire new host", daemon=True)
        self._poller.start()

    def _stop_polling(self) -> None:
        if self._poller:
            self._is_taken_over.set()
            self._poller.join()
            self._poller = None

    def watch(self, selector: selectors.BaseSelector) -> None:
        self._stop_polling()
        self.sockets.endpoint.watch(selector)

    def receive(self) -> Datagrams:
        return [(data, RelayAddress(at[0], at[1], at)) for data, at in self._socket.receive()]

    def send(self, datagrams: Datagrams) -> Datagrams:
        """Returns those that are for other sockets."""
        self._socket.send([(data, at.own) for data, at in datagrams if type(at) is RelayAddress])
        return [each for each in datagrams if type(each[1]) is not RelayAddress]

    def close(self) -> None:
        self._stop_polling()
        self._socket.close(lambda: True)
