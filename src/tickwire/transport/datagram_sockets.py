"""The I/O of a peer, or of a client that has a join code or may become the host."""

from collections.abc import Callable
from typing import Any, Protocol

from tickwire.transport.client_transports import Path
from tickwire.transport.stream_framing import TransportName

Datagrams = list[tuple[bytes, Any]]
"""Each with an address: a tuple that starts with a host and a port."""
Batches = list[tuple[Datagrams, float]]
"""Datagrams in groups, oldest first, each with the time at which it arrived."""


class DatagramSocket(Protocol):
    """One UDP socket that sends to many addresses.

    A class that inherits from this gets the defaults, which are for a socket with no join code.
    """

    contact: str
    """The address or code that it was told to join, or ""."""
    contact_key: bytes | None = None
    """The key that the contact must have, once its addresses are known."""

    def now(self) -> float: ...
    def clock_offset(self) -> float:
        """See `ClientTransport.clock_offset`."""
        return 0.0

    def send(self, datagrams: Datagrams) -> None: ...
    def receive(self) -> Datagrams: ...
    def contact_addresses(self) -> list[Any]:
        """Empty until they have been looked up. Raises `Disconnected` if they cannot be."""

    def locate(self, key: bytes, address: Any) -> Any:
        """Our address for a player whom another has heard at this one."""
        return address

    def path_to(self, address: Any) -> Path | None:
        return "direct"

    def has_left(self, address: Any) -> bool:
        """Whether a relay, or its own machine, says that it is no longer there."""

    def close(self, finish: Callable[[], bool]) -> None:
        """Call `finish` now and then until it is true, or not worth waiting for; then close."""


class SocketWrapper:
    """The base of a `DatagramSocket` that wraps another, and passes on what it does not define."""

    def __init__(self, socket: DatagramSocket) -> None:
        self._socket = socket

    def __getattr__(self, name: str) -> Any:
        return getattr(self._socket, name)


class SocketTransport:
    """A `ClientTransport` to a socket's contact, at the first of its addresses to answer; or to
    `address`.
    """

    kind: TransportName = "udp"
    openings = 0

    def __init__(self, socket: DatagramSocket, address: Any = None) -> None:
        self.name = socket.contact if address is None else "the new host"
        self.addresses = [] if address is None else [address]
        self.now, self.close, self._socket = socket.now, socket.close, socket
        self.clock_offset = socket.clock_offset

    @property
    def path(self) -> Path | None:
        return self._socket.path_to(self.addresses[0]) if self.addresses else None

    @property
    def server_key(self) -> bytes | None:
        return self._socket.contact_key

    def send(self, datagram: bytes) -> None:
        self._socket.send([(datagram, address) for address in self.addresses])

    def receive(self) -> list[bytes]:
        arrived = self._socket.receive()
        self.addresses = self.addresses or self._socket.contact_addresses()
        for address in self.addresses:
            # Only the port is compared: a server with several addresses may answer from another.
            if found := [data for data, source in arrived if source[1] == address[1]]:
                self.addresses = [address]
                return found
        return []

    def try_anew(self) -> None:
        """The socket is kept, since other players know its address."""
