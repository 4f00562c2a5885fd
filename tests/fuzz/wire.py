"""Targets in the transport: what anyone can send, and what is inside a handshake or a packet."""

import contextlib
import copy
import random
import unicodedata

from internals import link_of

import tickwire as tw
from fuzz.match import Match
from tickwire.codec.buffers import Malformed, Reader
from tickwire.net.address import Address
from tickwire.server.room_directory import RoomDirectory
from tickwire.server.server_stats import RoomReport
from tickwire.transport import handshake, packets
from tickwire.transport.adverts import Advert, nonce_of_search, search
from tickwire.transport.channels import Delivery
from tickwire.transport.client_handshake import ClientHandshake
from tickwire.transport.closing import NOT_HERE, Cause, Disconnected
from tickwire.transport.connection import Connection
from tickwire.transport.frame_types import read_close, write_close
from tickwire.transport.guess_limiter import GuessLimiter
from tickwire.transport.join_request import JoinIntent, JoinRequest
from tickwire.transport.listener import Listener
from tickwire.transport.noise import NoiseSuite
from tickwire.transport.noise_cipher import NoiseCipher
from tickwire.transport.redirects import MAX_STANDBYS, Redirect, Route
from tickwire.transport.room_requests import (
    RoomInfo,
    RoomRequest,
    decode_rooms,
    encode_rooms,
    list_request,
    request_for,
)

HERE = ("192.0.2.1", 1)
REDIRECT = Redirect("[2001:db8::1]:7777", "3-1", JoinIntent.RESUME)


def is_harmless(text):
    """Whether it has nothing that could drive a terminal, or break or reorder a line."""
    reordering = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")
    return not any(
        unicodedata.category(each) in ("Cc", "Cs", "Zl", "Zp")
        or unicodedata.bidirectional(each) in reordering
        for each in text
    )


class Target:
    episode = 2000
    spent = False

    def feed_whole(self, data):
        self.feed(data)


def shake(steps):
    """The two ends after so many of the client's packets, and all that was sent."""
    entropy = random.Random(1).randbytes
    listener = Listener(entropy, bytes(32), None, 1e9, lambda id: False)
    initiator, wire = ClientHandshake(entropy, NoiseSuite(b"c" * 32), b"hello", None, None, 10), []
    for step in range(steps):
        wire += initiator.poll_packets(0)
        if step < 2:
            listener.handle_packet(wire[-1], HERE, 0)
            wire.append(listener.replies.pop()[0])
            if step < steps - 1:
                initiator.handle_packet(wire[-1], 0)
    return initiator, listener, wire


class ServerDatagrams(Match):
    """From a player's own address, which must do that player no harm."""

    spent = False

    def __init__(self):
        super().__init__()
        self.wire = shake(3)[2] + [self.seal(self.up, 0, bytes(30)), handshake.ping(bytes(16))]
        self.wire.append(packets.header(self.peer.connection.id ^ 1, 0) + bytes(30))

    def seeds(self):
        return self.wire

    def feed(self, data, screened=True):
        server = self.sim.server
        server.handle_datagrams([(data, self.peer.address)], self.sim.now)
        assert sum(len(reply) for reply, _ in server.poll_datagrams()) <= len(data)
        assert not (self.peer.connection.ending or self.peer.session.player.violations)
        assert server.clients == 1


class ClientDatagrams(Match):
    """To a client that is shaking hands, and to one that is playing."""

    def __init__(self):
        super().__init__()
        self.spent = False
        self.initiator, _, self.wire = shake(2)
        moved = handshake.MOVED + self.peer.connection.id.to_bytes(3) + bytes(16)
        self.wire.append(handshake.RESET + bytes(16))
        self.wire += [moved, self.seal(self.down, 0, bytes(30)), b"\5" + self.wire[1][1:10]]

    def seeds(self):
        return self.wire

    def feed(self, data, screened=True):
        with contextlib.suppress(Disconnected):
            self.initiator.handle_packet(data, 0)
        if self.initiator.connection:
            self.initiator = shake(2)[0]
        self.inject(data)
        assert not link_of(self.client).connection.receive(self.sim.now)
        assert not link_of(self.client).connection.ending


class Credentials(Target):
    """What a client seals in the last message of the handshake."""

    def __init__(self):
        initiator, self.listener, wire = shake(2)
        self.noise = initiator._exchange
        self.id = self.noise.read(wire[-1][1:])
        (self.pending,) = self.listener._pending.values()
        self.listener._password_keys = {self.pending.suite: bytes(32)}
        # The key exchange is the same each time, and would take nearly all the time.
        for noise in (self.noise, self.pending.exchange):
            noise._local = {name: Remembered(pair) for name, pair in noise._local.items()}

    def seeds(self):
        return [b"\0" + bytes(16), b"\x20" + bytes(48)]

    def feed(self, data):
        pending = self.listener._pending[int.from_bytes(self.id)] = copy.copy(self.pending)
        pending.exchange = copy.copy(pending.exchange)
        self.listener._guesses = GuessLimiter()
        proof = handshake.PROOF + self.id + copy.copy(self.noise).write(data)
        arrival = self.listener.handle_packet(proof, HERE, 0)
        assert arrival is None or arrival.refusal


class Remembered:
    def __init__(self, pair):
        self.public, self._pair, self._agreed = pair.public, pair, {}

    def agree(self, public):
        return self._agreed.get(public) or self._agreed.setdefault(public, self._pair.agree(public))


class Frames(Target):
    """The body of an authentic packet: acks, pieces of messages and the other frames."""

    ID, KEY = packets.ID_FLAG | 1, NoiseCipher(bytes(32))

    def __init__(self):
        self.connection, self.sequence = self.busy(), 0

    def busy(self):
        connection = Connection(self.ID, (self.KEY, self.KEY), 0, 0.05, 10)
        for delivery in Delivery:
            connection.send(b"hello", delivery)
        connection.send(bytes(1200), Delivery.ORDERED)
        self.sent = connection.poll_packets(0)
        return connection

    def seeds(self):
        bodies = [self.KEY.open(at, each[:5], each[5:]) for at, each in enumerate(self.sent)]
        frames = [b"\4\2\xff\xff", b"\5\1\2hi", b"\6\x30", b"\7\x08\0\2\0\0", b"\x09" + bytes(16)]
        frames.append(write_close(Disconnected(Cause.REDIRECTED, NOT_HERE, REDIRECT)))
        return bodies + [b"\0\1\0\3\x85" + frame + b"\0state" for frame in frames]

    def feed(self, data):
        if self.connection.ending:
            self.connection, self.sequence = self.busy(), 0
        header, now = packets.header(self.ID, self.sequence), self.sequence / 100
        sealed = header + self.KEY.seal(self.sequence, header, data[:1179].ljust(5, b"\0"))
        self.sequence += 1
        assert self.connection.handle_packet(sealed, now)
        assert all(len(each) <= 1200 for each in self.connection.poll_packets(now))
        assert not self.connection.ending or is_harmless(self.connection.ending.reason)


class JoinRequests(Target):
    def seeds(self):
        full = JoinRequest(bytes(16), JoinIntent.STANDBY, "blue room", b"ticket", bytes(16))
        return [JoinRequest(bytes(16)).encode(), full.encode()]

    def feed(self, data):
        with contextlib.suppress(Malformed):
            request = JoinRequest.decode(data)
            assert is_harmless(request.room) and request.intent in JoinIntent


class RoomRequests(Target):
    def seeds(self):
        rooms = (
            tw.NewRoom("a", {"map": "ice", "n": [1, 2.5]}, password="p"),
            tw.AnyRoom({"a": None}),
        )
        listing = list_request({"map": ["ice", True]}, None, True)
        return [listing.encode(), *(request_for(room)[1].encode() for room in rooms)]

    def feed(self, data):
        with contextlib.suppress(Malformed):
            request, directory = RoomRequest.decode(data), RoomDirectory()
            room = RoomInfo("a", 0, 1, False, False, request.first_options())
            directory.put("a", 0, RoomReport(0, 1, False, False, False, room.details))
            assert directory.find(request.where) == room or () in request.where.values()
            assert decode_rooms(encode_rooms(directory.page({}, request.after))) in ([], [room])


class RoomLists(Target):
    def seeds(self):
        return [
            encode_rooms([RoomInfo("blue", 1, 4, False, True, {"map": "ice", "ids": (1, 2)}, 3)])
        ]

    def feed(self, data):
        with contextlib.suppress(Malformed):
            assert all(is_harmless(room.name) for room in decode_rooms(data))


class Redirects(Target):
    """In a CLOSE or in a route. Whatever one names, the client keeps its transport."""

    def seeds(self):
        return [
            Route((REDIRECT,) * 2, ("node.example:7777", "192.0.2.1:1")).encode(),
            write_close(Disconnected(Cause.REDIRECTED, NOT_HERE, REDIRECT))[1:],
        ]

    def feed(self, data):
        addresses = []
        with contextlib.suppress(Malformed):
            route = Route.read(Reader(data))
            assert len(route.standbys) <= MAX_STANDBYS
            addresses += [*route.entry_points, *(each.address for each in route.standbys)]
        with contextlib.suppress(Malformed):
            addresses += [redirect.address for redirect in read_close(Reader(data))[2:] if redirect]
        for address in addresses:
            with contextlib.suppress(ValueError):
                target = Address.parse("wss://a.example/b").redirected(address, "websocket", "word")
                assert (target.scheme, target.resource) == ("wss", "/b")


class Adverts(Target):
    def seeds(self):
        advert = Advert(bytes(8), bytes(32), bytes(16), 7777, 8, True, False, "Arena", "Attic", 3)
        return [advert.encode(bytes(16)), search(bytes(16))]

    def feed(self, data):
        assert len(nonce_of_search(data) or bytes(16)) == 16
        with contextlib.suppress(Malformed):
            assert Advert.decode(data)[1].port < 65536
