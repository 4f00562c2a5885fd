"""Tells others whom to dial, and dials those that we are told of.

A newcomer dials the players, and never the other way round, so no two peers have two links.
"""

from collections.abc import Sequence
from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.p2p.peer_endpoint import PeerEndpoint, PendingDial
from tickwire.p2p.peer_link import PeerLink, PeerMessage
from tickwire.p2p.turns import MAX_PLAYERS, TOKEN_BYTES
from tickwire.transport.closing import Disconnected
from tickwire.transport.handshake import KEY_BYTES
from tickwire.transport.origins import LOOPBACK, address_of, origin_of

WAITING, FOUNDING, PLAYING = range(3)
"""What the sender of a directory is doing. An empty list is complete only if it is FOUNDING."""
_MOST_DIALS = 4 * MAX_PLAYERS
"""The most unanswered dials, so that a peer cannot use us to flood others."""


class PeerDirectory:
    """Exchanges lists of players with other peers, and dials the players that they name."""

    def __init__(self, endpoint: PeerEndpoint) -> None:
        self.heard: dict[PeerLink, tuple[int, list[tuple[bytes, bytes]]]] = {}
        """By sender: what it is doing, and the token and key of each that it named."""
        self._endpoint = endpoint
        self._dials: dict[bytes, PendingDial] = {}

    def tell(self, link: PeerLink, doing: int, others: Sequence[PeerLink]) -> None:
        """Send a peer our state and the `others` that it should dial, if those have changed."""
        writer = Writer()
        writer.byte(doing)
        for other in others:
            if other is not link:
                writer.raw(other.token + other.key)
                writer.sized(other.address[0].encode())
                writer.natural(other.address[1])
        link.announce(PeerMessage.DIRECTORY, writer.finish())

    def listen(self, *, dial: bool) -> None:
        self.heard = {link: heard for link, heard in self.heard.items() if link.is_open}
        named = {token for _, peers in self.heard.values() for token, _ in peers}
        self._dials = {t: each for t, each in self._dials.items() if t in named or not each.link}
        for link in self._endpoint.links:
            if link.token and (reader := link.take(PeerMessage.DIRECTORY)):
                with link.blamed():
                    self._read(link, reader, dial)

    def _read(self, link: PeerLink, reader: Reader, dial: bool) -> None:
        endpoint, doing, named = self._endpoint, reader.below(PLAYING + 1), []
        while reader.left():
            token, key = reader.raw(TOKEN_BYTES), reader.raw(KEY_BYTES)
            address = _address(reader.sized(), reader.below(65536), link.address[0])
            named.append((token, key))
            if len(named) > MAX_PLAYERS:
                raise Malformed("a directory is too long")
            known = token in (endpoint.token, *self._dials) or endpoint.link_to(token, key)
            if dial and not known and len(self._dials) < _MOST_DIALS:
                self._dials[token] = endpoint.dial_player(key, address)
        self.heard[link] = doing, named

    def failure(self, token: bytes) -> Disconnected | None:
        """Why this peer cannot be reached, if that is known."""
        pending = self._dials.get(token)
        error = pending and (pending.failure or (pending.link and pending.link.connection.ending))
        if not (pending and error):
            return None
        host, port, *_ = pending.addresses[0]
        why = f"cannot reach another player, at {host} port {port}: {error.reason}"
        return Disconnected(error.cause, why)


def _address(text: bytes, port: int, sender: str) -> Any:
    """Decode an address. A loopback one stands for the machine of the peer who sent it."""
    try:
        host = sender if origin_of(text.decode()) == LOOPBACK else text.decode().split("%")[0]
        return address_of(host, port)
    except ValueError:
        raise Malformed("a directory has something that is not an address") from None
