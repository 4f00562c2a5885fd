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
"""What the sender is doing. Only from one who is FOUNDING is an empty list complete."""
_MOST_CALLS = 4 * MAX_PLAYERS
"""That have not been answered, so that a peer cannot use us to pester others."""


class PeerDirectory:
    def __init__(self, peer_endpoint: PeerEndpoint, token: bytes) -> None:
        self.heard: dict[PeerLink, tuple[int, list[tuple[bytes, bytes]]]] = {}
        """By sender: what it is doing, and the token and key of each that it named."""
        self._peer_endpoint = peer_endpoint
        self._token = token
        self._told: dict[PeerLink, bytes] = {}
        self._calls: dict[bytes, PendingDial] = {}

    def tell(self, link: PeerLink, doing: int, others: Sequence[PeerLink]) -> None:
        """Only if it is news."""
        writer = Writer()
        writer.byte(doing)
        for other in others:
            if other is not link:
                writer.raw(other.token + other.key)
                writer.sized(other.address[0].encode())
                writer.natural(other.address[1])
        if self._told.get(link) != writer.finish():
            self._told[link] = writer.finish()
            link.send(PeerMessage.DIRECTORY, self._told[link])

    def listen(self, *, dial: bool) -> None:
        links = self._peer_endpoint.links
        self._told = {link: told for link, told in self._told.items() if link.is_open}
        self.heard = {link: heard for link, heard in self.heard.items() if link.is_open}
        named = {token for _, peers in self.heard.values() for token, _ in peers}
        self._calls = {t: call for t, call in self._calls.items() if t in named or not call.link}
        for link in links:
            if link.token and (reader := link.take(PeerMessage.DIRECTORY)):
                with link.blamed():
                    self._read(link, reader, dial)

    def _read(self, link: PeerLink, reader: Reader, dial: bool) -> None:
        doing, named = reader.below(PLAYING + 1), []
        while reader.left():
            token, key = reader.raw(TOKEN_BYTES), reader.raw(KEY_BYTES)
            address = _address(reader.sized(), reader.below(65536), link.address[0])
            named.append((token, key))
            if len(named) > MAX_PLAYERS:
                raise Malformed("a directory is too long")
            known = token in (self._token, *self._calls) or self._peer_endpoint.link_to(token, key)
            if dial and not known and len(self._calls) < _MOST_CALLS:
                self._calls[token] = self._peer_endpoint.dial_player(key, address)
        self.heard[link] = doing, named

    def failure(self, token: bytes) -> Disconnected | None:
        """Why this peer cannot be reached, if that is known."""
        call = self._calls.get(token)
        error = call and (call.failure or (call.link and call.link.connection.ending))
        if not (call and error):
            return None
        host, port, *_ = call.addresses[0]
        why = f"cannot reach another player, at {host} port {port}: {error.reason}"
        return Disconnected(error.cause, why)


def _address(text: bytes, port: int, informant: str) -> Any:
    """Whoever is on the informant's own machine is, for us, where the informant is."""
    try:
        host = informant if origin_of(text.decode()) == LOOPBACK else text.decode().split("%")[0]
        return address_of(host, port)
    except ValueError:
        raise Malformed("a directory has something that is not an address") from None
