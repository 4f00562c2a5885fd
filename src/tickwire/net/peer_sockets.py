"""UDP sockets for one that talks to many: by their addresses, or by a join code."""

import contextlib
import math
import secrets
import socket
import ssl
from collections.abc import Callable
from typing import Any

from tickwire.net import clock, udp
from tickwire.net.address import Address
from tickwire.net.identity import Identity
from tickwire.net.interfaces import reachable_addresses
from tickwire.net.listen_sockets import open_listen_socket
from tickwire.net.listening import UDP, listen
from tickwire.net.rendezvous import CodeClaim, CodeEntry, Rendezvous
from tickwire.net.resolver import HostLookup
from tickwire.net.udp import CallerAddress
from tickwire.transport.client_transports import Path
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.datagram_sockets import Datagrams, DatagramSocket
from tickwire.transport.handshake import HELLO_BYTES, NONCE_BYTES, ping
from tickwire.transport.origins import address_of, is_this_machine
from tickwire.transport.traversal import join_codes
from tickwire.transport.traversal.relay_messages import SECRET_BYTES
from tickwire.transport.traversal.tunnels import Tunnels

_MOST_AT_ONCE = 2048
_PING_INTERVAL = _LONGEST_FRAME = 0.5
_LOCAL_TIMEOUT = 1.0
"""How long one of our addresses is sent from with nothing arriving at it. It may have gone."""
_HOST_PATIENCE = 5.0
"""How long to wait for a host whose code is known, but who is not at the relay."""


class PeerSocket(clock.RealTime, DatagramSocket):
    """A UDP socket that both dials and accepts, for a peer or a client that may become a host.

    If its contact is on another machine, it listens on all addresses even if it is not `public`.
    """

    def __init__(self, contact: Address | None, port: int, public: bool) -> None:
        self.contact = contact.host_and_port if contact else ""
        self.contact_key = contact.key if contact else None
        self._lookup = HostLookup(contact) if contact else None
        self.public = public or (contact is not None and not is_this_machine(contact.host))
        (self.sockets,) = listen(port, self.public, UDP)
        self.endpoint = open_listen_socket(self.sockets)
        self._called_at: dict[bytes, float] = {}
        """When a datagram last came to each of this machine's addresses."""
        self.port: int = self.sockets[0].getsockname()[1]
        self._pinged_at = -math.inf
        self._pinger: socket.socket | None = None

    def send(self, datagrams: Datagrams) -> None:
        since = clock.now() - _LOCAL_TIMEOUT
        self.endpoint.send([(data, self._route(to, since)) for data, to in datagrams])

    def _route(self, to: Any, since: float) -> Any:
        """Leave the source address to the system, if nothing arrives any more at the one called."""
        is_stale = type(to) is CallerAddress and self._called_at.get(to.local, -math.inf) < since
        return tuple(to) if is_stale else to

    def receive(self) -> Datagrams:
        datagrams, now = self.endpoint.receive(_MOST_AT_ONCE), clock.now()
        self._called_at.update((at.local, now) for _, at in datagrams if type(at) is CallerAddress)
        return datagrams

    def contact_addresses(self) -> list[Any]:
        return [address for _, address in self._lookup.found()] if self._lookup else []

    def has_left(self, address: Any) -> bool:
        """Whether that port is closed. A ping finds out, as only a connected socket hears ICMP."""
        try:
            if self._pinger:
                self._pinger.recv(HELLO_BYTES)
        except (ConnectionRefusedError, ConnectionResetError):  # the latter on Windows
            return clock.now() - self._pinged_at < 2 * _PING_INTERVAL
        except OSError:
            pass
        if clock.now() - self._pinged_at > _PING_INTERVAL:
            self._pinged_at = clock.now()
            with contextlib.suppress(OSError):
                if self._pinger:
                    self._pinger.close()
                family = socket.AF_INET6 if len(address) == 4 else socket.AF_INET
                self._pinger = udp.open_socket(family)
                self._pinger.connect(address)
                self._pinger.send(ping(bytes(NONCE_BYTES)))
        return False

    def close(self, finish: Callable[[], bool]) -> None:
        clock.linger(finish)
        self.endpoint.close()
        if self._pinger:
            self._pinger.close()


class JoinCodeSocket(PeerSocket):
    """A `PeerSocket` that reaches only those who have the same join code, through a backend.

    With no code, it claims a new one, and blocks until it has it.
    """

    def __init__(
        self,
        via: str,
        code: str | None,
        identity: Identity,
        port: int = 0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        contact = "" if code is None else join_codes.parse(code)
        wanted = contact or CodeClaim(secrets.token_bytes(SECRET_BYTES))
        self.rendezvous = Rendezvous(via, identity.key, wanted, tls)
        super().__init__(None, port, True)
        self.contact, self._key = contact, identity.key
        has_ipv6 = self.sockets[-1].family == socket.AF_INET6
        own = [address_of(host, self.port) for host in reachable_addresses(ipv6=has_ipv6)]
        self._tunnels = Tunnels(secrets.token_bytes, identity.secret, own)
        self._waited, self._looked_at = 0.0, clock.now()
        try:
            self.rendezvous.start(lambda: self._tunnels.relay_link.is_up)
        except BaseException:
            super().close(lambda: True)
            raise

    @property
    def code(self) -> str:
        return self.rendezvous.entry.code if self.rendezvous.entry else self.contact

    def send(self, datagrams: Datagrams) -> None:
        now, entry = clock.now(), self.rendezvous.entry
        if entry and not self._is_own(entry):
            self._tunnels.relay_link.relay_info = entry.relay_info
        self._tunnels.send(datagrams, now)
        super().send(self._tunnels.poll_datagrams(now))

    def _is_own(self, entry: CodeEntry) -> bool:
        """Whether we joined with the host's own identity, and so would replace it at the relay."""
        return entry.host_key == self._key and not isinstance(self.rendezvous.wanted, CodeClaim)

    def receive(self) -> Datagrams:
        found = self._tunnels.handle_datagrams(super().receive(), clock.now())
        self.send([])
        return found

    def contact_addresses(self) -> list[Any]:
        now, link = clock.now(), self._tunnels.relay_link
        if (entry := self.rendezvous.entry) is None:
            if failure := self.rendezvous.failure:
                raise failure
            return []
        if self._is_own(entry):
            raise Disconnected(Cause.KEY, "its host has this same identity. Give each its own")
        self.contact_key = entry.host_key
        remote = self.locate(entry.host_key, ("0.0.0.0", 0))
        if self.path_to(remote):
            return [remote]
        is_late = link.failure is not None and link.failure.cause is Cause.TIMEOUT
        if is_late and not link.has_answered:
            port = entry.relay_info.addresses[0][1]
            raise Disconnected(
                Cause.BACKEND,
                f"the backend knows the code, but its relay does not answer on UDP port {port}. "
                "This network or the backend's firewall may block UDP",
            )
        if link.failure and not is_late:
            raise link.failure
        # Time in which the game did not call us is not the host's fault.
        self._waited += min(now - self._looked_at, _LONGEST_FRAME) * link.has_answered
        self._looked_at = now
        if self._waited > _HOST_PATIENCE:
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
        self._tunnels.relay_link.abort(Cause.CLOSED, "", clock.now())
        self.send([])
        super().close(lambda: True)
