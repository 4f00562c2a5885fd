"""Targets in the relay, in its members, and in host migration."""

import contextlib
import functools
import random

from rooms import RELAY, Net

from fuzz.kitchen import Kitchen, play
from fuzz.wire import Target
from tickwire.codec.buffers import Malformed, Reader
from tickwire.net.bans import Bans
from tickwire.replication.packing import unpacked
from tickwire.succession.council import Council
from tickwire.succession.estate import EstateCodec
from tickwire.succession.host import HostCore
from tickwire.succession.will import Will
from tickwire.testing import Simulation
from tickwire.traversal.messages import Application, Introduction, Word
from tickwire.world.game import schema_of


class RoomDatagrams(Target):
    """To the relay and to a member, from addresses that each knows. Both must go on as before."""

    def __init__(self):
        self.net = net = Net(direct=True)
        self.one, self.other = net.join(), net.join()
        self.other.say(self.one, b"\x80early")
        net.meet(self.one, self.other)
        self.wire = [datagram for datagram, *_ in net.wire] + [b"\x0c" + bytes(40)]

    def seeds(self):
        return self.wire

    def feed(self, data):
        net, one, other = self.net, self.one, self.other
        net.relay.handle_datagrams([(data, one.address)], net.now)
        assert sum(len(reply) for reply, _ in net.relay.poll_datagrams(net.now)) <= len(data)
        other.handle_datagrams([(data, RELAY), (data, one.address)], net.now)
        other.poll_datagrams(net.now)
        assert other.uplink.is_up and other.path_to(one.key) == "direct"


class RoomMessages(RoomDatagrams):
    """What a member may say to the relay, and the relay to a member."""

    def seeds(self):
        addresses = [("10.0.0.1", 4000), ("2001:db8::1", 4000)]
        return [
            Application(bytes(32), bytes(8), addresses).encode(),
            Introduction(self.one.key, bytes(4), bytes(16), addresses).encode(),
            *(bytes([word]) + self.one.key for word in (Word.MEET, Word.LEFT)),
        ]

    def feed(self, data):
        with contextlib.suppress(Malformed):
            assert len(Application.read(Reader(data)).addresses) <= 8
        self.other._hear_relay([data], self.net.now)
        self.net.now += 0.02
        self.other.say(self.one, b"\x80")
        self.other.poll_datagrams(self.net.now)
        assert len(self.other._tunnels) <= 1025


class Migrating(Kitchen):
    host_migration = True


@functools.cache
def bequeathed():
    """An heir's council and its estate, and a ballot for it."""
    sim = Simulation(Migrating, seed=1)
    _, heir, other = sim.join(host=True), sim.join(play=play), sim.join()
    sim.game.add_bot()
    sim.run(1.2)
    (ballot, _), *_ = other._council.poll(1e9)
    return heir._council.will, heir._estate, ballot


class Wills(Target):
    """And ballots."""

    def seeds(self):
        will, _, ballot = bequeathed()
        return [will.encode(), ballot]

    def feed(self, data):
        will = bequeathed()[0]
        with contextlib.suppress(Malformed):
            will = Will.read(Reader(data[1:]))
        council = Council(will, lambda key, address: address)
        council.handle(data, ("192.0.2.1", 1), 0)
        for now in (0, 2):
            if (heir := council.decide(now, is_lost=True, is_ready=True)) not in (None, will.me):
                council.whereabouts(heir)
            assert len(council.poll(now)) <= len(will.fellows)


class Estates(Target):
    """One that is taken must give a server that runs."""

    def __init__(self):
        self.codec, self.taken = EstateCodec(schema_of(Migrating)), 0

    def seeds(self):
        estate = bequeathed()[1]
        later = estate._replace(frame=estate.frame._replace(tick=estate.frame.tick + 1))
        return [unpacked(self.codec.encode(later, before)).rest() for before in (None, estate)]

    def feed(self, data, always=False):
        with contextlib.suppress(Malformed):
            estate = self.codec.read(Reader(data[1:]), bequeathed()[1])
            self.taken += 1
            if always or self.taken % 16 == 0:
                entropy = random.Random(1).randbytes
                server = HostCore(
                    Migrating, float, entropy, bytes(32), Bans(), None, lambda _: None, start=estate
                )
                server.advance(0.04)

    def feed_whole(self, data):
        self.feed(data, always=True)
