"""A member's side: datagrams to and from the others in its room, by whichever path is best.

The layers above see one address for each other member, whatever the path. It changes only when the
relay sees that member at another IP address. They do their own handshake through it, so they trust
neither the relay nor any path.
"""

import ipaddress
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed, Reader
from tickwire.transport.client_transports import Path
from tickwire.transport.closing import Cause
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.handshake import ECHO, KEY_BYTES, PROBE, RELAYED, Entropy
from tickwire.transport.noise import NoiseSuite
from tickwire.transport.origins import is_this_machine
from tickwire.transport.token_bucket import TokenBucket
from tickwire.transport.traversal import relay_messages
from tickwire.transport.traversal.path_selector import NAME_BYTES, PROBE_BYTES, PathSelector
from tickwire.transport.traversal.relay_link import RelayLink
from tickwire.transport.traversal.relay_messages import RELAYED_BYTES, RelayMessage

_MOST_TUNNELS = 1024
_IDLE = 30.0
_ASK_AGAIN = 2.0
_ASKING_RATE, _ASKING_BURST = 20, 100
_PROBING_RATE = 500
_POLL_INTERVAL = 0.02
_FIRST_PLAIN_PORT = 1024


class TunnelAddress(NamedTuple):
    """The address of another member, which stays the same whichever path is in use."""

    host: str
    """Its public IP address."""
    port: int
    """Always 0."""
    key: bytes


@dataclass(eq=False)
class _Tunnel:
    """The state of the route to one other member: its relay channel and its direct paths."""

    remote: TunnelAddress
    used_at: float
    paths: PathSelector | None = None
    """None until the two members have been introduced."""
    seen_at: str = ""
    """The IP address at which the relay last saw it."""
    channel: bytes = b""
    heard_at: float = -math.inf
    asked_at: float = -math.inf
    has_left: bool = False


class Tunnels:
    """Carries datagrams to and from the other members of a room, directly or through the relay."""

    def __init__(self, entropy: Entropy, secret: bytes, own_addresses: list[Any]) -> None:
        """`secret` is the private key of the player's identity."""
        suite = NoiseSuite(secret)
        self.relay_link = RelayLink(entropy, suite, own_addresses)
        self._entropy, self._key = entropy, suite.key
        self._tunnels: dict[bytes, _Tunnel] = {}
        self._by_channel: dict[bytes, _Tunnel] = {}
        self._by_name: dict[bytes, _Tunnel] = {}
        self._by_address: dict[Any, _Tunnel] = {}
        self._asking = TokenBucket(_ASKING_RATE, _ASKING_BURST)
        self._probing = TokenBucket(_PROBING_RATE, _PROBING_RATE)
        self._outgoing: Datagrams = []
        self._openings, self._poll_at, self._is_urgent = 0, -math.inf, False

    def locate(self, key: bytes, hint: Any, now: float) -> TunnelAddress:
        """The address of the member with this key. `hint` only labels it."""
        if key not in self._tunnels:
            self._tunnels[key] = _Tunnel(TunnelAddress(hint[0], 0, key), now)
        self._tunnels[key].used_at = now
        return self._tunnels[key].remote

    def path_to(self, key: bytes) -> Path | None:
        """The kind of path to a member, or None until the two have been introduced."""
        tunnel = self._tunnels.get(key)
        return tunnel.paths.kind if tunnel and tunnel.paths else None

    def has_left(self, key: bytes) -> bool:
        """Whether that member has left the relay, while we are still connected to it."""
        return key in self._tunnels and self._tunnels[key].has_left and self.relay_link.is_up

    def send(self, datagrams: Datagrams, now: float) -> None:
        for datagram, remote in datagrams:
            if (tunnel := self._tunnels.get(remote.key)) is None:
                tunnel = self._tunnels[remote.key] = _Tunnel(remote, now)
            tunnel.used_at, paths = now, tunnel.paths
            if paths is None:
                continue
            paths.note_sent()
            if paths.best:
                self._outgoing.append((datagram, paths.best.address))
            if not paths.is_healthy and tunnel.channel and self.relay_link.is_up:
                wrapped = RELAYED + tunnel.channel + datagram
                self._outgoing.append((wrapped, self.relay_link.address))

    def handle_datagrams(self, datagrams: Datagrams, now: float) -> Datagrams:
        """Returns the datagrams for the layers above. Those from unknown addresses are dropped."""
        found = []
        for datagram, address in datagrams:
            tunnel, relayed = None, self.relay_link.is_relay(address)
            if relayed and datagram.startswith(RELAYED):
                tunnel = self._by_channel.get(datagram[1:RELAYED_BYTES])
                datagram = datagram[RELAYED_BYTES:]
            elif relayed:
                self._handle_relay_messages(self.relay_link.handle(datagram, address, now), now)
            elif datagram.startswith((PROBE, ECHO)):
                self._handle_probe(datagram, address, now)
            else:
                tunnel = self._by_address.get(address)
            if tunnel and tunnel.paths:
                tunnel.heard_at = now
                tunnel.paths.note_heard(now, relayed=relayed)
                found.append((datagram, tunnel.remote))
        return found

    def _handle_probe(self, datagram: bytes, address: Any, now: float) -> None:
        tunnel = self._by_name.get(datagram[1 : 1 + NAME_BYTES])
        if not (tunnel and tunnel.paths and len(datagram) == PROBE_BYTES):
            return
        if not self._may_probe(address):
            return
        if (replies := tunnel.paths.handle_probe(datagram, address, now)) is not None:
            self._outgoing += replies
            # A member could forge another's address, so one that is in use stays whose it is.
            holder = self._by_address.setdefault(address, tunnel).paths
            in_use = holder.best if holder and holder.is_healthy else None
            if not (in_use and in_use.address == address):
                self._by_address[address] = tunnel

    def _may_probe(self, address: Any) -> bool:
        """Another member must not be able to aim us at a service, or at a whole network."""
        ip = ipaddress.ip_address(address[0].partition("%")[0])
        ip = getattr(ip, "ipv4_mapped", None) or ip
        if ip.is_loopback:
            relay = self.relay_link.address
            return relay is not None and is_this_machine(relay[0])
        odd = ip.is_multicast or ip.is_unspecified or ip.is_link_local or ip.is_reserved
        return address[1] >= _FIRST_PLAIN_PORT and not odd

    def _handle_relay_messages(self, messages: list[bytes], now: float) -> None:
        if self._openings != self.relay_link.openings:
            self._openings = self.relay_link.openings
            for each in self._tunnels.values():
                each.channel, each.asked_at, each.has_left = b"", -math.inf, False
        try:
            for reader in map(Reader, messages):
                if (kind := reader.byte()) == RelayMessage.INTRODUCTION:
                    self._handle_introduction(relay_messages.PeerIntroduction.read(reader), now)
                elif kind != RelayMessage.LEFT:
                    raise Malformed(f"unknown message {kind}")
                elif tunnel := self._tunnels.get(reader.raw(KEY_BYTES)):
                    tunnel.channel, tunnel.has_left = b"", True
        except Malformed as error:
            self.relay_link.abort(Cause.PROTOCOL, f"the relay broke the protocol: {error}", now)

    def _handle_introduction(self, told: relay_messages.PeerIntroduction, now: float) -> None:
        if told.key not in self._tunnels and len(self._tunnels) >= _MOST_TUNNELS:
            return
        self.locate(told.key, told.addresses[0], now)
        tunnel = self._tunnels[told.key]
        host = told.addresses[0][0]
        if tunnel.paths and tunnel.paths.secret != told.secret:  # Its program has restarted.
            tunnel.paths, tunnel.remote = None, TunnelAddress(host, 0, told.key)
        elif tunnel.seen_at not in ("", host):  # It has moved, and a server must check its bans.
            tunnel.remote = TunnelAddress(host, 0, told.key)
        tunnel.seen_at = host
        tunnel.paths = tunnel.paths or PathSelector(self._entropy, told.secret, self._key, told.key)
        tunnel.paths.suggest(list(filter(self._may_probe, told.addresses)), now)
        tunnel.channel, tunnel.has_left, tunnel.asked_at = told.channel, False, now
        self._by_channel[told.channel] = self._by_name[tunnel.paths.name] = tunnel
        self._poll_at = now

    def poll_datagrams(self, now: float) -> Datagrams:
        if now >= self._poll_at:
            self._poll_at = now + _POLL_INTERVAL
            self._maintain(now)
        datagrams, self._outgoing = self._outgoing, []
        return datagrams + self.relay_link.poll(now, urgent=self._is_urgent)

    def _maintain(self, now: float) -> None:
        self._tunnels = {k: each for k, each in self._tunnels.items() if now - each.used_at < _IDLE}
        self._is_urgent = False
        for key, tunnel in self._tunnels.items():
            paths, in_use = tunnel.paths, now - tunnel.used_at < _ASK_AGAIN
            if paths and in_use:
                self._outgoing += paths.poll(now, self._probing)
                self._is_urgent |= not paths.is_healthy
            lost = not tunnel.channel or now - tunnel.heard_at > _ASK_AGAIN
            due = in_use and now - tunnel.asked_at > _ASK_AGAIN and self.relay_link.is_up
            if lost and due and self._asking.take(now):
                tunnel.asked_at = now
                self.relay_link.send(bytes([RelayMessage.MEET]) + key)
        if len(self._by_channel) + len(self._by_address) > 8 * (len(self._tunnels) + 1):
            self._reindex()

    def _reindex(self) -> None:
        """Rebuild the indexes without the tunnels, channels and addresses that have gone."""
        met = [(each, each.paths) for each in self._tunnels.values() if each.paths]
        self._by_channel = {tunnel.channel: tunnel for tunnel, _ in met}
        self._by_name = {paths.name: tunnel for tunnel, paths in met}
        known = {(address, tunnel) for tunnel, paths in met for address in paths.addresses}
        self._by_address = dict(each for each in self._by_address.items() if each in known)
