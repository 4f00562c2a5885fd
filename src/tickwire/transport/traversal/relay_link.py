"""A member's connection to the relay. It is made again whenever it fails."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from tickwire.transport.channels import Delivery
from tickwire.transport.client_connection import ClientConnection
from tickwire.transport.client_handshake import ClientHandshake
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.handshake import Entropy, Suite
from tickwire.transport.traversal.relay_messages import RUN_BYTES, TIMEOUT, RelayHello

_IDLE_INTERVAL = 0.5
_ANSWERING = 0.1
"""For this long after a message from the relay, the link sends at every poll."""
_HEAD_START = 0.3
"""How long IPv4 is tried alone. It is preferred, since only the relay can see past its NAT."""
_AFTER_REFUSAL = 5.0


class RelayInfo(NamedTuple):
    """How to reach a relay and be let in, as its backend gave it."""

    addresses: list[Any]
    key: bytes
    permit: bytes


class _QueueTransport(ClientTransport):
    """Holds the datagrams to and from the relay, since the socket is shared with other members."""

    def __init__(self) -> None:
        self.name = "the relay"
        self.incoming: list[bytes] = []
        self.outgoing: list[bytes] = []

    def now(self) -> float:
        return 0.0  # The link is given the time in each call.

    def send(self, datagram: bytes) -> None:
        self.outgoing.append(datagram)

    def receive(self) -> list[bytes]:
        arrived, self.incoming = self.incoming, []
        return arrived

    def close(self, finish: Callable[[], bool]) -> None:
        finish()


class RelayLink:
    """Keeps a member connected to the relay, and carries the messages between them."""

    def __init__(self, entropy: Entropy, suite: Suite, own_addresses: list[Any]) -> None:
        self.relay_info: RelayInfo | None = None
        self.address: Any = None
        """The relay's address, once it has answered."""
        self.failure: Disconnected | None = None
        """Why the last connection ended, until there is another."""
        self.openings = 0
        self._entropy, self._suite = entropy, suite
        self._own_addresses, self._run = own_addresses, entropy(RUN_BYTES)
        self._transport = _QueueTransport()
        self._client: ClientConnection | None = None
        self._dialled: RelayInfo | None = None
        self._dial_at = self._poll_at = self._busy_until = -math.inf
        self.is_up = self.has_answered = False

    def is_relay(self, address: Any) -> bool:
        return self._dialled is not None and address in self._dialled.addresses

    def handle(self, datagram: bytes, address: Any, now: float) -> list[bytes]:
        """Handle a datagram from the relay, and return the messages in it."""
        if (client := self._client) is None:
            return []
        self.address, self.has_answered = self.address or address, True
        self._transport.incoming.append(datagram)
        arrived = client.receive(now)
        if client.established and not (self.is_up or client.ending):
            self.is_up, self.failure = True, None
            self.openings += 1
        messages = [message for received in arrived for message in received.messages]
        if messages or not arrived:  # no packet means a handshake or a MOVED, which need answers
            self._busy_until = now + _ANSWERING
        return messages

    def send(self, message: bytes) -> None:
        if self._client and self.is_up:
            self._client.send(message, Delivery.ORDERED)

    def poll(self, now: float, *, urgent: bool) -> Datagrams:
        """Unless it is `urgent` that the relay should know where we are, this sends little."""
        if self._client and self._dialled != self.relay_info:
            self._client, self.is_up = None, False
        if self._client is None and self.relay_info and now >= self._dial_at:
            self._dial(self.relay_info, now)
        if (client := self._client) is None or self._dialled is None:
            return []
        connection = client.established
        busy = urgent or connection.backlog > 0 if connection else self.failure is None
        if busy or not self._busy_until < now < self._poll_at:
            client.transmit(now)
            self._poll_at = now + _IDLE_INTERVAL
        if ending := client.ending:
            self._fail(ending, now)
        addresses = self._dialled.addresses
        if now - self._dial_at < _HEAD_START:
            addresses = [each for each in addresses if len(each) == 2] or addresses
        addresses = [self.address] if self.address else addresses
        packets, self._transport.outgoing = self._transport.outgoing, []
        return [(packet, address) for packet in packets for address in addresses]

    def _dial(self, relay_info: RelayInfo, now: float) -> None:
        hello = RelayHello(relay_info.permit, self._run, self._own_addresses).encode()
        handshake = ClientHandshake(
            self._entropy, self._suite, hello, None, relay_info.key, TIMEOUT
        )
        self._client, self._dialled = ClientConnection(self._transport, handshake, 0), relay_info
        self.address, self._dial_at = None, now

    def _fail(self, ending: Disconnected, now: float) -> None:
        self._client, self.is_up, self.failure = None, False, ending
        pauses = {Cause.TIMEOUT: 0.0, Cause.REPLACED: math.inf}
        self._dial_at = now + pauses.get(ending.cause, _AFTER_REFUSAL)

    def abort(self, cause: Cause, reason: str, now: float) -> None:
        if self._client and self._client.established:
            self._client.established.abort(cause, reason)
            self._poll_at = now
