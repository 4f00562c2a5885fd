"""`tw.discover`: finding the hosts on this machine's networks, by IPv4 broadcast."""

import contextlib
import math
import secrets
import socket
import time
from dataclasses import dataclass

from tickwire.codec.buffers import Malformed
from tickwire.game.closeable import Closeable
from tickwire.game.game import Game, schema_of
from tickwire.game.logs import printable
from tickwire.game.schema.errors import UsageError
from tickwire.net import clock, udp
from tickwire.net.address import Address
from tickwire.net.beacon import DISCOVERY_PORT
from tickwire.net.interfaces import interfaces
from tickwire.transport.adverts import Advert, search
from tickwire.transport.handshake import NONCE_BYTES, PROTOCOL_VERSION
from tickwire.transport.origins import is_this_machine

_ASK_EVERY = 0.25
"""Wi-Fi does not resend a broadcast, so several are lost where other packets are not."""
_FORGET_AFTER = 3.0
_MOST_HOSTS = 256
_POLL = 0.001


@dataclass(frozen=True)
class Nearby:
    """A host on a local network. All but the ping is as the host reports it."""

    name: str
    game: str
    players: int
    max_players: int
    ping: float
    """In seconds. It includes the wait for either end's next frame."""
    invite: str
    password: bool
    peers: bool
    """Whether it is joined with `tw.Peer`, and not with `tw.connect`."""


@dataclass
class _FoundHost:
    """The latest advert from one host, and when it came."""

    advert: Advert
    host: str
    ping: float
    heard_at: float

    def described(self) -> Nearby:
        advert = self.advert
        return Nearby(
            printable(advert.name),
            printable(advert.game),
            advert.players,
            advert.max_players,
            self.ping,
            str(Address(self.host, advert.port, advert.key)),
            advert.password,
            advert.peers,
        )


class Discovery(Closeable):
    """Searches for hosts without blocking, for a menu. With no `game`, it finds every game's."""

    def __init__(self, game: type[Game] | None = None) -> None:
        self._wanted = game and (PROTOCOL_VERSION, schema_of(game).fingerprint)
        self._broadcasts = _broadcasts()
        self._socket = udp.open_socket(socket.AF_INET)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        self._asked: dict[bytes, float] = {}
        self._hosts: dict[bytes, _FoundHost] = {}
        self._ask_at = -math.inf

    def update(self) -> list[Nearby]:
        """The hosts heard from in the last three seconds, in order of name. Never blocks."""
        if self._socket.fileno() < 0:
            raise UsageError("this discovery has been closed")
        now = clock.now()
        for datagram, (host, _) in udp.receive(self._socket, 4 * _MOST_HOSTS):
            with contextlib.suppress(Malformed):
                self._handle_advert(*Advert.decode(datagram), host, now)
        if now >= self._ask_at:
            self._forget(now - _FORGET_AFTER)
            self._ask(now)
        found = [each.described() for each in self._hosts.values()]
        return sorted(found, key=lambda each: (each.name.casefold(), each.invite))

    def _forget(self, before: float) -> None:
        self._asked = {nonce: at for nonce, at in self._asked.items() if at > before}
        self._hosts = {run: each for run, each in self._hosts.items() if each.heard_at > before}

    def _ask(self, now: float) -> None:
        nonce = secrets.token_bytes(NONCE_BYTES)
        self._asked[nonce], self._ask_at = clock.now(), now + _ASK_EVERY
        searches = [(search(nonce), (each, DISCOVERY_PORT)) for each in self._broadcasts]
        udp.send(self._socket, self._socket, searches)

    def _handle_advert(self, nonce: bytes, advert: Advert, host: str, now: float) -> None:
        is_wanted = self._wanted in (None, (advert.protocol, advert.fingerprint))
        if not (is_wanted and advert.port and nonce in self._asked):
            return
        ping, known = now - self._asked[nonce], self._hosts.get(advert.run)
        # Prefer any other address to the loopback, which is of no use to anyone it is passed to.
        if known and (is_this_machine(host) or not is_this_machine(known.host)):
            known.advert, known.ping, known.heard_at = advert, min(known.ping, ping), now
        elif known or len(self._hosts) < _MOST_HOSTS:
            self._hosts[advert.run] = _FoundHost(advert, host, ping, now)

    def close(self) -> None:
        self._socket.close()


def discover(game: type[Game] | None = None, seconds: float = 1.0) -> list[Nearby]:
    """The hosts of this version of `game` on this machine's networks. Blocks for `seconds`."""
    until = clock.now() + seconds
    with Discovery(game) as discovery:
        while clock.now() < until:
            discovery.update()
            time.sleep(_POLL)
        return discovery.update()


def _broadcasts() -> set[str]:
    """Each network's broadcast address, and 255.255.255.255 for one that comes up later."""
    networks = [each.network for each in interfaces()]
    directed = {str(each.broadcast_address) for each in networks if each.num_addresses > 2}
    return {"255.255.255.255", *directed}
