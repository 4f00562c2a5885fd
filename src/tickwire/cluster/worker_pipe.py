"""The pipe between a server and a worker. It never blocks, so neither can stall the other."""

import marshal
import socket
from dataclasses import asdict
from typing import Any

from tickwire.game.account import Account, Ticket
from tickwire.game.violations import Offence
from tickwire.net.relay_socket import RelayAddress
from tickwire.net.udp import CallerAddress
from tickwire.server.server_stats import ServerStats
from tickwire.transport.connection import Connection
from tickwire.transport.join_request import JoinRequest
from tickwire.transport.listener import IncomingClient
from tickwire.transport.noise_cipher import NoiseCipher
from tickwire.transport.plaintext import TagOnlyCipher
from tickwire.transport.stream_framing import StreamAddress, transport_of
from tickwire.transport.traversal.tunnels import TunnelAddress

_LENGTH_BYTES = 4
_CHUNK = 1 << 18
_MOST_WAITING = 4 << 20


class WorkerPipe:
    """Carries tuples of plain values. What came from the network is only ever bytes within them."""

    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self.socket, self.has_ended = sock, False
        self._incoming, self._outgoing = bytearray(), bytearray()

    def send(self, *message: Any) -> None:
        data = marshal.dumps(message)
        self._outgoing += len(data).to_bytes(_LENGTH_BYTES) + data

    def offer(self, *message: Any) -> None:
        """Send a message that may be lost, such as datagrams, unless the other end is behind."""
        if len(self._outgoing) < _MOST_WAITING:
            self.send(*message)

    def flush(self) -> None:
        try:
            if self._outgoing:
                del self._outgoing[: self.socket.send(self._outgoing)]
        except BlockingIOError:
            pass
        except OSError:
            self.has_ended = True

    def flush_all(self) -> None:
        """Wait until everything has been sent, or the other end has closed."""
        self.socket.setblocking(True)
        while self._outgoing and not self.has_ended:
            self.flush()

    def receive(self) -> list[tuple[Any, ...]]:
        try:
            self._incoming += (chunk := self.socket.recv(_CHUNK))
            self.has_ended |= not chunk
        except BlockingIOError:
            return []
        except OSError:
            self.has_ended = True
        messages, data, at = [], self._incoming, 0
        while (start := at + _LENGTH_BYTES) <= len(data):
            if (end := start + int.from_bytes(data[at:start])) > len(data):
                break
            messages.append(marshal.loads(data[start:end]))
            at = end
        del data[:at]
        return messages


def flatten_address(address: Any) -> tuple[Any, ...]:
    """An address of any kind as plain values, the first of which says what kind it is."""
    if type(address) is RelayAddress:
        return "relay", *address.own
    if type(address) is CallerAddress:
        return "caller", address.local, *address
    return "stream" if type(address) is StreamAddress else "plain", *address


def address_from(flat: tuple[Any, ...]) -> Any:
    kind, parts = flat[0], flat[1:]
    if kind == "caller":
        address = CallerAddress(parts[1:])
        address.local = parts[0]
        return address
    if kind == "relay":
        return RelayAddress(parts[0], parts[1], TunnelAddress(*parts))
    return StreamAddress(*parts) if kind == "stream" else parts


def flatten_client(client: IncomingClient) -> tuple[Any, ...]:
    connection, ciphers = client.connection, client.ciphers
    keys = isinstance(ciphers[0], TagOnlyCipher), *(cipher.key for cipher in ciphers)
    who = flatten_address(client.address), client.key, client.introduction
    claims = client.ticket and asdict(client.ticket)
    return connection.id, connection.sent_packets.rtt, keys, who, claims


def client_from(flat: tuple[Any, ...], now: float, timeout: float) -> IncomingClient:
    id, rtt, (is_clear, sending, receiving), (address, key, introduction), claims = flat
    kind = TagOnlyCipher if is_clear else NoiseCipher
    ciphers, address = (kind(sending), kind(receiving)), address_from(address)
    connection = Connection(id, ciphers, now, rtt, timeout)
    connection.on_stream = transport_of(address) != "udp"
    ticket = claims and Ticket(Account(**claims.pop("account")), **claims)
    request = JoinRequest.decode(introduction)
    return IncomingClient(connection, address, key, introduction, None, ciphers, request, ticket)


def flatten_stats(stats: ServerStats) -> dict[str, Any]:
    """A worker's `refusals` are empty, since the server counts those."""
    return {**vars(stats), "violations": {kind.value: n for kind, n in stats.violations.items()}}


def stats_from(flat: dict[str, Any]) -> ServerStats:
    violations = {Offence(kind): count for kind, count in flat.pop("violations").items()}
    return ServerStats(**flat, violations=violations)
