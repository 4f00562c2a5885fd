"""Targets in the relay, in its members, and in host migration."""

import contextlib
import functools
import math
import random

from internals import clear_calls, core_of, link_of, migration_of
from simulated_relay import RELAY, Net

from fuzz.kitchen import Kitchen, play
from fuzz.match import recorded
from fuzz.wire import Target
from tickwire.client.migration.election import Election
from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.game import schema_of
from tickwire.net.bans import Bans
from tickwire.net.room_contexts import simulated_context
from tickwire.replication.compression import unpacked
from tickwire.replication.journal import JournalEntry, numbered
from tickwire.replication.migration_plan import MigrationPlan
from tickwire.replication.migration_snapshot import MigrationCodec, MigrationSnapshot
from tickwire.testing import Simulation
from tickwire.testing.virtual_servers import SimulatedServer
from tickwire.transport.traversal.relay_messages import PeerIntroduction, RelayHello, RelayMessage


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
        assert other.relay_link.is_up and other.path_to(one.key) == "direct"


class RoomMessages(RoomDatagrams):
    """What a member may say to the relay, and the relay to a member."""

    def seeds(self):
        addresses = [("10.0.0.1", 4000), ("2001:db8::1", 4000)]
        return [
            RelayHello(bytes(32), bytes(8), addresses).encode(),
            PeerIntroduction(self.one.key, bytes(4), bytes(16), addresses).encode(),
            *(bytes([word]) + self.one.key for word in (RelayMessage.MEET, RelayMessage.LEFT)),
        ]

    def feed(self, data):
        with contextlib.suppress(Malformed):
            assert len(RelayHello.read(Reader(data)).addresses) <= 8
        self.other._handle_relay_messages([data], self.net.now)
        self.net.now += 0.02
        self.other.say(self.one, b"\x80")
        self.other.poll_datagrams(self.net.now)
        assert len(self.other._tunnels) <= 1025


class Migrating(Kitchen):
    host_migration = True


@functools.cache
def backed_up():
    """A backup host's election and its migration snapshot, and a ballot for it."""
    sim = Simulation(Migrating, seed=1)
    _, backup_host, other = sim.join(host=True), sim.join(play=play), sim.join()
    sim.game.add_bot()
    sim.run(1.2)
    (ballot, _), *_ = migration_of(other)[0].poll(1e9)
    election, snapshot = migration_of(backup_host)
    return election.plan, snapshot, ballot


class MigrationPlans(Target):
    """And ballots."""

    def seeds(self):
        plan, _, ballot = backed_up()
        return [plan.encode(), ballot]

    def feed(self, data):
        plan = backed_up()[0]
        with contextlib.suppress(Malformed):
            plan = MigrationPlan.read(Reader(data[1:]))
        election = Election(plan, lambda key, address: address)
        election.handle(data, ("192.0.2.1", 1), 0)
        for now in (0, 2):
            if (backup_host := election.decide(now, is_lost=True, is_ready=True)) not in (
                None,
                plan.me,
            ):
                election.key_and_address(backup_host)
            assert len(election.poll(now)) <= len(plan.guests)


class Journals(Target):
    """What a guest and its host say of calls, the parts of a migration snapshot, and a kept
    call.
    """

    def __init__(self):
        sim = Simulation(Migrating, seed=1, raise_errors=False)
        _, self.guest = sim.join(host=True), sim.join()
        sim.run(0.5)
        self.store = sim.server.room.authority.store
        session = sim.server.room.authority.seats.taken[self.guest.player.id]
        self.journal = session.inbox.requests.journal

    def seeds(self):
        kept = recorded()["messages"]
        snapshot = MigrationCodec(schema_of(Migrating)).encode(backed_up()[1], None)
        others = [b"\x0a\x03" + snapshot, b"\x0c\x7f\x00", b"\x0d\x01\x01"]
        return [*others, *(numbered(serial, each) for serial, each in enumerate(kept[:20], 1))]

    def feed(self, data):
        guest = self.guest
        with contextlib.suppress(Malformed):
            self.journal.read_progress(Reader(data[1:]))
        assert self.journal._filtered(data[2:], self.store.entity)
        try:
            core_of(guest).read_message(link_of(guest), unpacked(data))
            link_of(guest).calls.run(math.inf)
        except Malformed:
            clear_calls(guest)


class MigrationSnapshots(Target):
    """One that is taken must give a server that runs."""

    def __init__(self):
        self.codec, self.taken = MigrationCodec(schema_of(Migrating)), 0

    def seeds(self):
        snapshot = backed_up()[1]
        entries = (JournalEntry(b"\x04\x01\x00"), JournalEntry(b"\x00\x00\x00\x00\x00", False))
        journals = {
            id: each._replace(ran_above=(99,), entries=each.entries + entries)
            for id, each in snapshot.journals.items()
        }
        later = MigrationSnapshot(
            snapshot.origin,
            snapshot.frame._replace(tick=snapshot.frame.tick + 1),
            journals,
        )
        return [unpacked(self.codec.encode(later, before)).rest() for before in (None, snapshot)]

    def feed(self, data, always=False):
        with contextlib.suppress(Malformed):
            snapshot = self.codec.read(Reader(data[1:]), backed_up()[1])
            self.taken += 1
            if always or self.taken % 16 == 0:
                entropy = random.Random(1).randbytes
                context = simulated_context(float, entropy, Bans(), lambda _: None)
                server = SimulatedServer(Migrating(), context, bytes(32), inherited=snapshot)
                server.advance(0.04)

    def feed_whole(self, data):
        self.feed(data, always=True)
