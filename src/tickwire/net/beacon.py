"""A host's side of discovery. It answers searches from local networks, and never sends first."""

import ipaddress
import secrets
import socket
from collections.abc import Callable
from dataclasses import replace

from tickwire.game.game import Game, schema_of, shared_class
from tickwire.game.logs import log
from tickwire.net import clock
from tickwire.net.listen_sockets import open_listen_socket
from tickwire.transport.adverts import RUN_BYTES, Advert, nonce_of_search
from tickwire.transport.token_bucket import TokenBucket

DISCOVERY_PORT = 17777
_RATE = _BURST = 200
_MOST_AT_ONCE = 64


class Beacon:
    """Answers searches on the local network with an advert for one game.

    `endpoint` is None if the port cannot be bound. The game can be joined all the same.
    """

    def __init__(
        self,
        game: type[Game],
        name: str,
        key: bytes,
        port: int,
        most: int,
        password: bool,
        peers: bool,
    ) -> None:
        self.silent = False
        sock = _shared_socket()
        self.endpoint = open_listen_socket([sock], shared=True) if sock else None
        self._answers = TokenBucket(_RATE, _BURST)
        self._advert = Advert(
            run=secrets.token_bytes(RUN_BYTES),
            key=key,
            fingerprint=schema_of(game).fingerprint,
            port=port,
            max_players=most,
            password=password,
            peers=peers,
            game=(title := shared_class(game).__name__),
            name=str(name or title),
        )

    def answer(self, players: Callable[[], int]) -> None:
        if self.endpoint is None:
            return
        for datagram, address in self.endpoint.receive(_MOST_AT_ONCE):
            nonce = nonce_of_search(datagram)
            if nonce is None or self.silent or ipaddress.ip_address(address[0]).is_global:
                continue
            if self._answers.take(clock.now()):
                advert = replace(self._advert, players=players()).encode(nonce)
                self.endpoint.send([(advert, address)])

    def close(self) -> None:
        if self.endpoint:
            self.endpoint.close()
        self.endpoint = None


def _shared_socket() -> socket.socket | None:
    """Each host on a machine binds the one port, and each gets every broadcast."""
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        sock.setblocking(False)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if hasattr(socket, "SO_REUSEPORT"):  # macOS needs it, and Windows has none
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        sock.bind(("0.0.0.0", DISCOVERY_PORT))
    except OSError as error:
        sock.close()
        log.warning("not announced on this network: UDP port %d: %s", DISCOVERY_PORT, error)
        return None
    return sock
