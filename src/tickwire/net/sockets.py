"""UDP sockets for one that talks to many: by their addresses, or by a join code."""

import secrets
import socket
import ssl
from collections.abc import Callable
from typing import Any

from tickwire.net import clock, udp
from tickwire.net.address import Address
from tickwire.net.identity import Identity
from tickwire.net.interfaces import reachable_addresses
from tickwire.net.listening import UDP, listen
from tickwire.net.lookup import Lookup
from tickwire.net.rendezvous import Claim, Rendezvous
from tickwire.play.ports import Path
from tickwire.play.sockets import AddressedSocket, Datagrams
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.origins import address_of, is_this_machine
from tickwire.traversal import codes
from tickwire.traversal.messages import SECRET_BYTES
from tickwire.traversal.tunnels import Tunnels

_MOST_AT_ONCE = 2048
_HOST_PATIENCE = 5.0
"""With a host whose code is known, but who is not at the relay."""


class Sockets(AddressedSocket):
    """One who joins a match on another machine has to be open to other machines."""

    def __init__(self, contact: Address | None, port: int, public: bool) -> None:
        self.contact = contact.host_and_port if contact else ""
        self.contact_key = contact.key if contact else None
        self._lookup = Lookup(contact) if contact else None
        self.public = public or (contact is not None and not is_this_machine(contact.host))
        (self.sockets,) = listen(port, self.public, UDP)
        self.port: int = self.sockets[0].getsockname()[1]

    def now(self) -> float:
        return clock.now()

    def send(self, datagrams: Datagrams) -> None:
        udp.send(self.sockets[0], self.sockets[-1], datagrams)

    def receive(self) -> Datagrams:
        return [each for sock in self.sockets for each in udp.receive(sock, _MOST_AT_ONCE)]

    def contact_addresses(self) -> list[Any]:
        return [address for _, address in self._lookup.found()] if self._lookup else []

    def close(self, finish: Callable[[], bool]) -> None:
        clock.linger(finish)
        for sock in self.sockets:
            sock.close()


class CodeSockets(Sockets):
    """Open only to the others who have the code. With no code, this gets one, and waits for it."""

    def __init__(
        self,
        via: str,
        code: str | None,
        identity: Identity,
        port: int = 0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        contact = "" if code is None else codes.parse(code)
        wanted = contact or Claim(secrets.token_bytes(SECRET_BYTES))
        self.rendezvous = Rendezvous(via, identity.key, wanted, tls)
        super().__init__(None, port, True)
        self.contact = contact
        has_ipv6 = self.sockets[-1].family == socket.AF_INET6
        own = [address_of(host, self.port) for host in reachable_addresses(ipv6=has_ipv6)]
        self._tunnels = Tunnels(secrets.token_bytes, identity.secret, own)
        self._waiting_since: float | None = None
        try:
            self.rendezvous.start(lambda: self._tunnels.uplink.is_up)
        except BaseException:
            super().close(lambda: True)
            raise

    @property
    def code(self) -> str:
        return self.rendezvous.entry.code if self.rendezvous.entry else self.contact

    def send(self, datagrams: Datagrams) -> None:
        now, entry = clock.now(), self.rendezvous.entry
        self._tunnels.uplink.referral = entry.referral if entry else None
        self._tunnels.send(datagrams, now)
        super().send(self._tunnels.poll_datagrams(now))

    def receive(self) -> Datagrams:
        found = self._tunnels.handle_datagrams(super().receive(), clock.now())
        self.send([])
        return found

    def contact_addresses(self) -> list[Any]:
        now, uplink = clock.now(), self._tunnels.uplink
        if (entry := self.rendezvous.entry) is None:
            if failure := self.rendezvous.failure:
                raise failure
            return []
        self.contact_key = entry.host_key
        remote = self.locate(entry.host_key, ("0.0.0.0", 0))
        if self.path_to(remote):
            return [remote]
        if (failure := uplink.failure) and failure.cause is Cause.TIMEOUT:
            port = entry.referral.addresses[0][1]
            raise Disconnected(
                Cause.BACKEND,
                f"the backend knows the code, but its relay does not answer on UDP port {port}. "
                "This network or the backend's firewall may block UDP",
            )
        if failure:
            raise failure
        self._waiting_since = (self._waiting_since or now) if uplink.is_up else None
        if self._waiting_since and now - self._waiting_since > _HOST_PATIENCE:
            raise Disconnected(
                Cause.TIMEOUT, "the host of that code has left, or cannot reach the relay by UDP"
            )
        return []

    def locate(self, key: bytes, address: Any) -> Any:
        return self._tunnels.locate(key, address, clock.now())

    def path_to(self, address: Any) -> Path | None:
        return self._tunnels.path_to(address.key)

    def has_left(self, address: Any) -> bool:
        return self._tunnels.has_left(address.key)

    def close(self, finish: Callable[[], bool]) -> None:
        self.rendezvous.close()
        clock.linger(finish)
        self._tunnels.uplink.abort(Cause.CLOSED, "", clock.now())
        self.send([])
        super().close(lambda: True)
