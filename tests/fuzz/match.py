"""Targets behind the encryption: a running match, one end of which has turned hostile.

Most malformed input ends a connection, and a new match takes some milliseconds. So `feed` first
tries the parser alone, and passes on only what it accepts. `feed_whole` skips that.
"""

import contextlib
import functools
from types import SimpleNamespace

from internals import clear_calls, connection_of, core_of, handshake_of, link_of
from taps import Tap

import tickwire as tw
from fuzz.kitchen import Kitchen, Restaurant, play
from tickwire.codec.buffers import Malformed, Writer
from tickwire.game.violations import ViolationLog
from tickwire.replication import input_commands
from tickwire.replication.request_queue import RequestQueue
from tickwire.testing import Simulation
from tickwire.transport import packets
from tickwire.transport.channels import PIECE_BYTES
from tickwire.transport.keys import PacketKeys

SCHEMA = Kitchen._tw_schema
NO_ACK = bytes(5)


def unreliable(message):
    writer = Writer()
    writer.raw(b"\0\0\0\0\x80\x01")
    writer.sized(message[:PIECE_BYTES])
    return writer.finish() + b"\0"


class Match:
    episode = 2000

    def __init__(self, raise_errors=True, game=Kitchen):
        self.sim = Simulation(game, seed=1, raise_errors=raise_errors)
        self.client = self.sim.join(play=play)
        self.sim.run(0.4)
        (self.peer,) = self.sim.server.room.connections.by_id.values()
        self.up, self.down = map(PacketKeys, handshake_of(self.client)._exchange.split())

    def seal(self, keys, sequence, body):
        header = packets.header(self.peer.connection.id, sequence)
        return header + keys.cipher(sequence).seal(sequence, header, body[:1179])

    def inject(self, datagram):
        self.sim.network.inject(datagram, self.sim.server_process.socket.address, self.peer.address)

    def feed_whole(self, data):
        self.feed(data, screened=False)


@functools.cache
def recorded(game=Kitchen):
    """What each end would honestly have sent next, had it heard nothing more."""
    found = {"snapshots": [], "messages": [], "inputs": [], "calls": []}
    match = Match(game=game)
    connection, tap = connection_of(match.client), Tap(match.sim, match.client)
    match.sim.network.taps.append(lambda *_: True)
    match.sim.run(0.6)
    for end, datagrams, states, messages in (
        (connection, tap.received, "snapshots", "messages"),
        (match.peer.connection, tap.sent, "inputs", "calls"),
    ):
        for datagram in datagrams:
            received = end.handle_packet(datagram, match.sim.now)
            found[states] += [received.state] if received.state else []
            found[messages] += received.messages
    found["messages"].append(b"\2" + SCHEMA.encoded[:60] + b'":"x"}')
    return found


class HostileClient(Match):
    def __init__(self):
        super().__init__()
        self.sim.freeze(self.client)
        self.sequence = connection_of(self.client).sent_packets.next

    @property
    def spent(self):
        return self.peer.connection.ending is not None

    def send(self, body, ticks):
        datagram = self.seal(self.up, self.sequence, body)
        self.sequence += 1
        self.sim.server.handle_datagrams([(datagram, self.peer.address)], self.sim.now)
        if ticks:
            self.sim.run(ticks / 60)

    def fair_ack(self):
        return ((self.peer.connection.sent_packets.next - 1) % 65536).to_bytes(2) + b"\xff\xff\0"


class Inputs(HostileClient):
    """With their rewind claims, and their fixes for dead reckoning."""

    def seeds(self):
        return recorded()["inputs"]

    def feed(self, data, screened=True):
        shape, tick = SCHEMA.controls, self.sim.game.tick
        if len(data) > 2 and data[0] % 16 == 0:  # or most would be too old to be read
            data = ((tick + data[1] % 8) % 65536).to_bytes(2) + data[2:]
        try:
            new = input_commands.InputDecoder(shape.layout, shape.neutral).decode(
                data, tick, tick - 60
            )
        except Malformed:
            new = None
        if new or not screened:
            self.send(self.fair_ack() + data, self.sequence % 4 == 0)


class Calls(HostileClient):
    """Compressed or not, and the values in them."""

    def seeds(self):
        return recorded()["calls"]

    def feed(self, data, screened=True):
        requests = RequestQueue(SCHEMA, 1, ViolationLog(), lambda rpc, size, has_left: False)
        try:
            requests.add(data[:PIECE_BYTES], 0)
            requests.next(1, False)
        except Malformed:
            if screened:
                return
        ack = self.fair_ack()[:4] + unreliable(data)[4:]
        self.send(ack, not screened or self.sequence % 32 == 0)


class Acks(HostileClient):
    """Any packets, however old, in any order. The server indexes arrays by what they held."""

    def seeds(self):
        return [bytes([0, back, 255, 255, 0, 1]) + bytes([255]) * back for back in range(12)]

    def feed(self, data, screened=True):
        data, sent = data.ljust(6, b"\0"), self.peer.connection.sent_packets.next
        newest = max(sent - 1 - int.from_bytes(data[:2]) % (1100 if data[0] & 1 else 8), 0)
        further = data[6:133]
        ack = (newest % 65536).to_bytes(2) + data[2:4] + bytes([data[4] | 0x80])
        shot = input_commands.InputCommand(
            self.sim.game.tick + 1,
            (*SCHEMA.controls.neutral[:-1], data[5] % 4 == 0),
            input_commands.plain_moment(self.sim.game.tick - data[4]),
        )
        body = (
            ack + bytes([4, len(further)]) + further + b"\0" + input_commands.encode([shot], SCHEMA)
        )
        self.send(body, 150 if self.sequence % 1999 == 50 else self.sequence % 8 == 0)


class HostileServer(Match):
    episode, game = 500, Kitchen

    def __init__(self):
        # Any value is news to the game's predicted code, so its errors are not raised.
        super().__init__(raise_errors=False, game=self.game)
        self.sequence = self.peer.connection.sent_packets.next
        self.spent, self.accepted = False, 0

    def show(self, state, messages):
        link = link_of(self.client)
        packet = SimpleNamespace(sequence=0, receipts=[], messages=messages, state=state)
        before = (link.receiver.newest, len(link.receiver.replicas))
        try:
            core_of(self.client).read_packet(link, connection_of(self.client), packet, self.sim.now)
        except Malformed:
            self.spent = before != (link.receiver.newest, len(link.receiver.replicas))
            return
        self.accepted += 1
        if self.accepted % 8 == 0:
            self.frame()

    def frame(self):
        self.sim.network.now += 1 / 60
        try:
            core_of(self.client).play(self.sim.now)
            self.look()
        except Malformed:
            self.spent = link_of(self.client).receiver.newest > self.sim.game.tick
            clear_calls(self.client)

    def look(self):
        for entity in [self.client.game, *self.client.view.all(tw.Entity)]:
            for field in entity._tw_shape.fields:
                getattr(entity, field.name)

    def send(self, body):
        datagram, self.sequence = self.seal(self.down, self.sequence, body), self.sequence + 1
        self.inject(datagram)
        with contextlib.suppress(tw.Disconnected):
            for _ in range(8):
                self.sim.network.now += 1 / 20
                self.client.update()
        self.look()
        self.spent = self.client.error is not None


class Snapshots(HostileServer):
    game = Restaurant

    def seeds(self):
        return recorded(self.game)["snapshots"]

    def feed(self, data, screened=True):
        self.show(data, []) if screened else self.send(NO_ACK + data)


class Messages(HostileServer):
    """Calls, effects, replies, large values and the game's description."""

    def seeds(self):
        return recorded()["messages"]

    def feed(self, data, screened=True):
        if not screened:
            self.send(unreliable(data))
            return
        self.show(b"", [data])
        if self.accepted % 8 == 4:
            with contextlib.suppress(Malformed):  # as when the connection closes
                link_of(self.client).calls.run(0, last_chance=True)
            clear_calls(self.client)
