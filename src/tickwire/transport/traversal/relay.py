"""The backend's side: it introduces the members of a room, and forwards between those who have met.

It has none of the keys of what it forwards. It forwards only to members, at addresses where they
have shown that they can be reached, and never more than one datagram for one.
"""

import hmac
import math
from dataclasses import dataclass, field
from typing import Any

from tickwire.codec.buffers import Malformed, Reader
from tickwire.transport import packets
from tickwire.transport.channels import Delivery
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.connection import Connection
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.handshake import KEY_BYTES, RELAYED, Entropy
from tickwire.transport.listener import IncomingClient, Listener
from tickwire.transport.origins import LOOPBACK, origin_of
from tickwire.transport.token_bucket import TokenBucket
from tickwire.transport.traversal.relay_messages import (
    CHANNEL_BYTES,
    RELAYED_BYTES,
    ROOM_BYTES,
    SECRET_BYTES,
    TIMEOUT,
    PeerIntroduction,
    RelayHello,
    RelayMessage,
    permit_for,
)

_MOST_WANTED = 128
_WORD_RATE, _WORD_BURST = 100, 400
"""Of packets and messages from one member."""
_COST_OF_MOVING = 100
_MOST_HELD = 1 << 16
_LEAST_BYTES = 128
"""That a datagram counts as, since a short one takes as long to forward."""
_SWEEP_SECONDS = 0.25


@dataclass(frozen=True)
class RelayQuotas:
    """Rates are in bytes a second, with IP's and UDP's headers. One second's may come at once."""

    rate: float = 5_000_000
    rate_from_an_address: float = 1_000_000
    rate_between_two: float = 250_000
    """In each direction."""
    members: int = 4096
    members_of_a_room: int = 512
    members_from_an_address: int = 128


@dataclass
class _Origin:
    name: str
    token_bucket: TokenBucket
    members: int = 0


@dataclass(eq=False)
class _RelayMember:
    connection: Connection
    address: Any
    key: bytes
    application: RelayHello
    origin: _Origin
    words: TokenBucket = field(default_factory=lambda: TokenBucket(_WORD_RATE, _WORD_BURST))
    wanted: dict[bytes, None] = field(default_factory=dict)
    """The keys that it has asked to meet, oldest first."""
    channels: dict["_RelayMember", bytes] = field(default_factory=dict)

    @property
    def room(self) -> bytes:
        return self.application.permit[:ROOM_BYTES]


class Relay:
    def __init__(self, entropy: Entropy, secret: bytes, quotas: RelayQuotas) -> None:
        self.forwarded = self.over_quota = 0
        """Datagrams."""
        self._entropy, self._secret, self._quotas = entropy, secret, quotas
        self._listener = Listener(entropy, secret, None, TIMEOUT, self._is_in_use)
        self.key = self._listener.key
        self._members: dict[int, _RelayMember] = {}
        self._rooms: dict[bytes, dict[bytes, _RelayMember]] = {}
        self._origins: dict[str, _Origin] = {}
        self._channels: dict[bytes, list[tuple[_RelayMember, _RelayMember, TokenBucket]]] = {}
        """For each direction: from whom, to whom, and its quota."""
        self._parting: dict[int, tuple[Connection, Any]] = {}
        self._token_bucket = TokenBucket(quotas.rate, quotas.rate)
        self._spoken_to: dict[_RelayMember, None] = {}
        self._outgoing: Datagrams = []
        self._sweep_at = 0.0

    def _is_in_use(self, id: int) -> bool:
        return id in self._members or id in self._parting

    def handle_datagrams(self, datagrams: Datagrams, now: float) -> None:
        for datagram, address in datagrams:
            if datagram.startswith(RELAYED):
                self._forward(datagram, address, now)
            elif member := self._members.get(id := packets.connection_id(datagram) or 0):
                self._hear(member, datagram, address, now)
            elif id in self._parting:
                self._parting[id][0].handle_packet(datagram, now)
            elif arrival := self._listener.handle_packet(datagram, address, now):
                self._admit(arrival)

    def poll_datagrams(self, now: float) -> Datagrams:
        """A quiet member is only answered, so it sets the pace of the keep-alives itself."""
        self._listener.poll(now)
        if now >= self._sweep_at:
            self._sweep_at = now + _SWEEP_SECONDS
            self._spoken_to = dict.fromkeys(self._members.values())
        while self._spoken_to:
            member, _ = self._spoken_to.popitem()
            self._transmit(member.connection, member.address, now)
            if member.connection.ending:
                self._remove(member)
        for connection, address in self._parting.values():
            self._transmit(connection, address, now)
            if connection.closed:
                self._listener.resets.remember(connection.id, connection.final_packet(now))
        self._parting = {id: each for id, each in self._parting.items() if not each[0].closed}
        datagrams, self._outgoing = self._outgoing + self._listener.replies, []
        self._listener.replies.clear()
        return datagrams

    def _transmit(self, connection: Connection, address: Any, now: float) -> None:
        self._outgoing += [(packet, address) for packet in connection.poll_packets(now)]

    def _forward(self, datagram: bytes, address: Any, now: float) -> None:
        if not RELAYED_BYTES < len(datagram) <= RELAYED_BYTES + packets.MAX_DATAGRAM:
            return
        for sender, receiver, quota in self._channels.get(datagram[1:RELAYED_BYTES], ()):
            if sender.address == address:
                size = max(len(datagram) + packets.IP_AND_UDP_BYTES, _LEAST_BYTES)
                token_buckets = quota, sender.origin.token_bucket, self._token_bucket
                if any(each.left(now) < size for each in token_buckets):
                    self.over_quota += 1
                    return
                for each in token_buckets:
                    each.spend(size)
                self.forwarded += 1
                self._outgoing.append((datagram, receiver.address))
                return

    def _admit(self, arrival: IncomingClient) -> None:
        connection = arrival.connection
        try:
            member = self._vetted(arrival)
        except Disconnected as refusal:
            connection.close(refusal.cause, refusal.reason)
            self._parting[connection.id] = connection, arrival.address
            return
        if old := self._rooms.get(member.room, {}).get(member.key):
            old.connection.abort(Cause.REPLACED, "this player has connected from somewhere else")
            self._remove(old)
        self._origins[member.origin.name] = member.origin
        member.origin.members += 1
        room = self._rooms.setdefault(member.room, {})
        self._members[connection.id] = room[member.key] = member
        connection.acknowledge_soon(-math.inf)  # it says nothing until it has heard us
        self._spoken_to[member] = None
        for other in room.values():
            if member.key in other.wanted:
                self._introduce(other, member)

    def _vetted(self, arrival: IncomingClient) -> _RelayMember:
        try:
            application = RelayHello.read(Reader(arrival.introduction))
        except Malformed:
            raise Disconnected(Cause.VERSION, "that address is a backend's relay") from None
        room, quotas = application.permit[:ROOM_BYTES], self._quotas
        if not hmac.compare_digest(application.permit, permit_for(self._secret, room, arrival.key)):
            raise Disconnected(Cause.TICKET, "the relay's own backend did not send this player")
        name, rate = origin_of(arrival.address[0]), quotas.rate_from_an_address
        origin = self._origins.get(name) or _Origin(name, TokenBucket(rate, rate))
        others = self._rooms.get(room, {})
        for count, most, whose in (
            (len(self._members), quotas.members, "in all"),
            (len(others), quotas.members_of_a_room, "for one code"),
            (origin.members * (name != LOOPBACK), quotas.members_from_an_address, "of one address"),
        ):
            if count >= most and arrival.key not in others:
                raise Disconnected(Cause.FULL, f"the relay is full ({most:,} players {whose})")
        return _RelayMember(arrival.connection, arrival.address, arrival.key, application, origin)

    def _remove(self, member: _RelayMember) -> None:
        connection, room = member.connection, self._rooms[member.room]
        del self._members[connection.id], room[member.key]
        self._spoken_to.pop(member, None)
        self._parting[connection.id] = connection, member.address
        member.origin.members -= 1
        if not member.origin.members:
            del self._origins[member.origin.name]
        if not room:
            del self._rooms[member.room]
        for other in list(member.channels):
            self._part(member, other)
            self._say(other, bytes([RelayMessage.LEFT]) + member.key)

    def _hear(self, member: _RelayMember, datagram: bytes, address: Any, now: float) -> None:
        connection = member.connection
        if member.words.left(now) < 1 or not (received := connection.handle_packet(datagram, now)):
            return
        member.words.spend(1 + received.frames)
        self._spoken_to[member] = None
        if received.newest and address != member.address:
            self._follow(member, received.cookie, address, now)
        try:
            if connection.held > _MOST_HELD:
                raise Malformed("a message is too long")
            for message in received.messages:
                reader = Reader(message)
                reader.below(RelayMessage.MEET + 1)
                self._meet(member, reader.raw(KEY_BYTES))
        except Malformed as error:
            connection.abort(Cause.PROTOCOL, f"the member broke the protocol: {error}")

    def _follow(self, member: _RelayMember, cookie: bytes, address: Any, now: float) -> None:
        if again := self._listener.cookies.challenge(member.connection.id, cookie, address, now):
            self._outgoing.append((again, address))
            return
        member.address = address
        member.words.spend(_COST_OF_MOVING)
        for other in list(member.channels):
            self._introduce(member, other)

    def _meet(self, member: _RelayMember, key: bytes) -> None:
        room = self._rooms[member.room]
        member.wanted.pop(key, None)
        member.wanted[key] = None
        if len(member.wanted) > _MOST_WANTED:
            del member.wanted[oldest := next(iter(member.wanted))]
            if (other := room.get(oldest)) in member.channels and member.key not in other.wanted:
                self._part(member, other)
        if key in room:
            self._introduce(member, room[key])

    def _introduce(self, one: _RelayMember, other: _RelayMember) -> None:
        if one is other:
            return
        if other not in one.channels:
            while (channel := self._entropy(CHANNEL_BYTES)) in self._channels:
                pass
            rate = self._quotas.rate_between_two
            one.channels[other] = other.channels[one] = channel
            self._channels[channel] = [
                (one, other, TokenBucket(rate, rate)),
                (other, one, TokenBucket(rate, rate)),
            ]
        # The same after a restart of the relay, so that the paths of the two go on as they were.
        names = sorted(each.key + each.application.run for each in (one, other))
        secret = hmac.digest(self._secret, b"pair" + b"".join(names), "sha256")[:SECRET_BYTES]
        for told, of in ((one, other), (other, one)):
            addresses = [of.address, *of.application.addresses]
            self._say(
                told, PeerIntroduction(of.key, one.channels[other], secret, addresses).encode()
            )

    def _part(self, one: _RelayMember, other: _RelayMember) -> None:
        del self._channels[one.channels.pop(other)], other.channels[one]

    def _say(self, member: _RelayMember, message: bytes) -> None:
        if member.connection.backlog > _MOST_HELD * 16:
            member.connection.abort(Cause.BACKLOG, "the member cannot keep up")
        member.connection.send(message, Delivery.ORDERED)
        self._spoken_to[member] = None
