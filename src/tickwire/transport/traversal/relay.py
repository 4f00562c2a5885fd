"""The backend's relay, which introduces the members of a room and forwards their datagrams.

It cannot decrypt what it forwards. It forwards only to members, at addresses where they have shown
that they can be reached, and sends no more than one datagram for each that it receives.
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
from tickwire.transport.traversal import relay_messages
from tickwire.transport.traversal.relay_messages import (
    RELAYED_BYTES,
    ROOM_BYTES,
    RelayHello,
    RelayMessage,
)

_MOST_WANTED = 128
_MESSAGE_RATE, _MESSAGE_BURST = 100, 400
"""The limit on packets and messages from one member to the relay itself."""
_COST_OF_MOVING = 100
_MOST_HELD = 1 << 16
_LEAST_BYTES = 128
"""A shorter datagram counts as this many bytes, since it takes as long to forward."""
_SWEEP_SECONDS = 0.25


@dataclass(frozen=True)
class RelayQuotas:
    """A relay's limits on traffic and members.

    Rates are in bytes a second, with IP's and UDP's headers. One second's worth may come at once.
    """

    rate: float = 5_000_000
    rate_from_an_address: float = 1_000_000
    rate_between_two: float = 250_000
    """This applies to each direction separately."""
    members: int = 4096
    members_of_a_room: int = 512
    members_from_an_address: int = 128


@dataclass
class _Origin:
    """The bandwidth quota and the count of members of one IP address."""

    name: str
    quota: TokenBucket
    members: int = 0


@dataclass(eq=False)
class _RelayMember:
    """A player who is connected to the relay."""

    connection: Connection
    address: Any
    key: bytes
    hello: RelayHello
    origin: _Origin
    message_limit: TokenBucket
    wanted: dict[bytes, None] = field(default_factory=dict)
    """The keys that it has asked to meet, oldest first."""
    channels: dict["_RelayMember", bytes] = field(default_factory=dict)

    @property
    def room(self) -> bytes:
        return self.hello.permit[:ROOM_BYTES]


class Relay:
    """Introduces the members of a room to each other, and forwards datagrams within quotas."""

    def __init__(self, entropy: Entropy, secret: bytes, quotas: RelayQuotas) -> None:
        self._entropy, self._secret, self._quotas = entropy, secret, quotas
        self._listener = Listener(entropy, secret, None, relay_messages.TIMEOUT, self._is_in_use)
        self.key = self._listener.key
        self._members: dict[int, _RelayMember] = {}
        self._rooms: dict[bytes, dict[bytes, _RelayMember]] = {}
        self._origins: dict[str, _Origin] = {}
        self._channels: dict[bytes, list[tuple[_RelayMember, _RelayMember, TokenBucket]]] = {}
        """For each direction: from whom, to whom, and its quota."""
        self._closing: dict[int, tuple[Connection, Any]] = {}
        self._total_quota = TokenBucket(quotas.rate, quotas.rate)
        self._to_poll: dict[_RelayMember, None] = {}
        self._outgoing: Datagrams = []
        self._sweep_at = 0.0

    def _is_in_use(self, id: int) -> bool:
        return id in self._members or id in self._closing

    def handle_datagrams(self, datagrams: Datagrams, now: float) -> None:
        for datagram, address in datagrams:
            if datagram.startswith(RELAYED):
                self._forward(datagram, address, now)
            elif member := self._members.get(id := packets.connection_id(datagram) or 0):
                self._handle_packet(member, datagram, address, now)
            elif id in self._closing:
                self._closing[id][0].handle_packet(datagram, now)
            elif client := self._listener.handle_packet(datagram, address, now):
                self._admit(client)

    def poll_datagrams(self, now: float) -> Datagrams:
        """What to send. A quiet member is only answered, so it sets the pace of keep-alives."""
        self._listener.poll(now)
        if now >= self._sweep_at:
            self._sweep_at = now + _SWEEP_SECONDS
            self._to_poll = dict.fromkeys(self._members.values())
        while self._to_poll:
            member, _ = self._to_poll.popitem()
            self._transmit(member.connection, member.address, now)
            if member.connection.ending:
                self._remove(member)
        for connection, address in self._closing.values():
            self._transmit(connection, address, now)
            if connection.closed:
                self._listener.resets.remember(connection.id, connection.final_packet(now))
        self._closing = {id: each for id, each in self._closing.items() if not each[0].closed}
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
                quotas = quota, sender.origin.quota, self._total_quota
                if any(each.left(now) < size for each in quotas):
                    return
                for each in quotas:
                    each.spend(size)
                self._outgoing.append((datagram, receiver.address))
                return

    def _admit(self, client: IncomingClient) -> None:
        connection = client.connection
        try:
            member = self._authorize(client)
        except Disconnected as refusal:
            connection.close(refusal.cause, refusal.reason)
            self._closing[connection.id] = connection, client.address
            return
        if old := self._rooms.get(member.room, {}).get(member.key):
            old.connection.abort(Cause.REPLACED, "this player has connected from somewhere else")
            self._remove(old)
        self._origins[member.origin.name] = member.origin
        member.origin.members += 1
        room = self._rooms.setdefault(member.room, {})
        self._members[connection.id] = room[member.key] = member
        connection.acknowledge_soon(-math.inf)  # the member waits for our first packet
        self._to_poll[member] = None
        for other in room.values():
            if member.key in other.wanted:
                self._introduce(other, member)

    def _authorize(self, client: IncomingClient) -> _RelayMember:
        try:
            hello = RelayHello.read(Reader(client.introduction))
        except Malformed:
            raise Disconnected(Cause.VERSION, "that address is a backend's relay") from None
        room, quotas = hello.permit[:ROOM_BYTES], self._quotas
        permit = relay_messages.permit_for(self._secret, room, client.key)
        if not hmac.compare_digest(hello.permit, permit):
            raise Disconnected(Cause.TICKET, "the relay's own backend did not send this player")
        name, rate = origin_of(client.address[0]), quotas.rate_from_an_address
        origin = self._origins.get(name) or _Origin(name, TokenBucket(rate, rate))
        others = self._rooms.get(room, {})
        for count, most, whose in (
            (len(self._members), quotas.members, "in all"),
            (len(others), quotas.members_of_a_room, "for one code"),
            (origin.members * (name != LOOPBACK), quotas.members_from_an_address, "of one address"),
        ):
            if count >= most and client.key not in others:
                raise Disconnected(Cause.FULL, f"the relay is full ({most:,} players {whose})")
        limit = TokenBucket(_MESSAGE_RATE, _MESSAGE_BURST)
        return _RelayMember(client.connection, client.address, client.key, hello, origin, limit)

    def _remove(self, member: _RelayMember) -> None:
        connection, room = member.connection, self._rooms[member.room]
        del self._members[connection.id], room[member.key]
        self._to_poll.pop(member, None)
        self._closing[connection.id] = connection, member.address
        member.origin.members -= 1
        if not member.origin.members:
            del self._origins[member.origin.name]
        if not room:
            del self._rooms[member.room]
        for other in list(member.channels):
            self._close_channel(member, other)
            self._send(other, bytes([RelayMessage.LEFT]) + member.key)

    def _handle_packet(
        self, member: _RelayMember, datagram: bytes, address: Any, now: float
    ) -> None:
        connection = member.connection
        is_limited = member.message_limit.left(now) < 1
        if is_limited or not (received := connection.handle_packet(datagram, now)):
            return
        member.message_limit.spend(1 + received.frames)
        self._to_poll[member] = None
        if received.newest and address != member.address:
            self._change_address(member, received.cookie, address, now)
        try:
            if connection.held > _MOST_HELD:
                raise Malformed("a message is too long")
            for message in received.messages:
                reader = Reader(message)
                reader.below(RelayMessage.MEET + 1)
                self._meet(member, reader.raw(KEY_BYTES))
        except Malformed as error:
            connection.abort(Cause.PROTOCOL, f"the member broke the protocol: {error}")

    def _change_address(
        self, member: _RelayMember, cookie: bytes, address: Any, now: float
    ) -> None:
        if again := self._listener.cookies.challenge(member.connection.id, cookie, address, now):
            self._outgoing.append((again, address))
            return
        member.address = address
        member.message_limit.spend(_COST_OF_MOVING)
        for other in list(member.channels):
            self._introduce(member, other)

    def _meet(self, member: _RelayMember, key: bytes) -> None:
        room = self._rooms[member.room]
        member.wanted.pop(key, None)
        member.wanted[key] = None
        if len(member.wanted) > _MOST_WANTED:
            del member.wanted[oldest := next(iter(member.wanted))]
            if (other := room.get(oldest)) in member.channels and member.key not in other.wanted:
                self._close_channel(member, other)
        if key in room:
            self._introduce(member, room[key])

    def _introduce(self, one: _RelayMember, other: _RelayMember) -> None:
        if one is other:
            return
        if other not in one.channels:
            while (channel := self._entropy(relay_messages.CHANNEL_BYTES)) in self._channels:
                pass
            rate = self._quotas.rate_between_two
            one.channels[other] = other.channels[one] = channel
            self._channels[channel] = [
                (one, other, TokenBucket(rate, rate)),
                (other, one, TokenBucket(rate, rate)),
            ]
        # The secret survives a restart of the relay, so that the pair's direct paths stay valid.
        names = sorted(each.key + each.hello.run for each in (one, other))
        digest = hmac.digest(self._secret, b"pair" + b"".join(names), "sha256")
        channel, secret = one.channels[other], digest[: relay_messages.SECRET_BYTES]
        for told, of in ((one, other), (other, one)):
            addresses = [of.address, *of.hello.addresses]
            introduction = relay_messages.PeerIntroduction(of.key, channel, secret, addresses)
            self._send(told, introduction.encode())

    def _close_channel(self, one: _RelayMember, other: _RelayMember) -> None:
        del self._channels[one.channels.pop(other)], other.channels[one]

    def _send(self, member: _RelayMember, message: bytes) -> None:
        if member.connection.backlog > _MOST_HELD * 16:
            member.connection.abort(Cause.BACKLOG, "the member cannot keep up")
        member.connection.send(message, Delivery.ORDERED)
        self._to_poll[member] = None
