"""Targets that people type or bring: each gives a result, or a `ValueError`."""

import contextlib
import json
import tempfile
from pathlib import Path

from paths import STORED
from saved_game import ANN, Second, enter, leave
from stored_types import Adventure, Adventurer, Item, Marker, values

import tickwire as tw
from fuzz.wire import Target
from tickwire.cluster.zones.ghost_codec import GhostCodec
from tickwire.codec.buffers import Malformed
from tickwire.game.accessors import store_of
from tickwire.game.json_values import UNSOUND
from tickwire.net.address import Address
from tickwire.server.saving.save_loader import SavedGame
from tickwire.testing import Simulation
from tickwire.testing.traces import CapacityTrace, DelayTrace
from tickwire.tools.bench.recording import Recording
from tickwire.transport.ticket_signing import TicketIssuer, TicketVerifier
from tickwire.transport.tickets import SignedTicket, TicketClaims


class Addresses(Target):
    def seeds(self):
        invite = str(Address("example.org", 7777, bytes(range(32))))
        return [
            text.encode()
            for text in (invite, "[::1]:80", " 10.0.0.1:9 ", "udp://a", "wss://a/b?c", "fe80::1%x")
        ]

    def feed(self, data):
        with contextlib.suppress(ValueError):
            assert 0 < Address.parse(data.decode(errors="replace")).port < 65536


class Tickets(Target):
    """As a client reads one, and as a server does."""

    def __init__(self):
        issuer, self.verifier = (
            TicketIssuer(bytes(32)),
            TicketVerifier("run", lambda: 0, required=True),
        )
        invite, ticket = (
            str(Address("::1", 7, bytes(32))),
            tw.types.Ticket(tw.types.Account("id", "Red"), "m"),
        )
        self.signed, self.verifier.issuer = (
            issuer.sign(TicketClaims(ticket, invite, "run", "n", 9)),
            issuer.public,
        )

    def seeds(self):
        return [self.signed.encode()]

    def feed(self, data):
        with contextlib.suppress(ValueError):
            Address.for_joining(str(SignedTicket.decode(data)), None, None)
        with contextlib.suppress(tw.Disconnected):
            self.verifier.check(data)
            assert data == self.signed.encode()


class File(Target):
    folder = None

    def feed(self, data):
        File.folder = File.folder or tempfile.TemporaryDirectory()
        path = Path(File.folder.name) / "file"
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        with contextlib.suppress(ValueError):
            self.load(path)


class KeyFiles(File):
    def seeds(self):
        return [b"tickwire-key 1 " + b"ab" * 32 + b"\n"]

    def load(self, path):
        tw.Identity.load(path)


class SavedGames(File):
    """Whatever opens must also run, take its players back, and be saved as a file that opens."""

    game, sample = Second, "save-1.json"

    def seeds(self):
        return [(STORED / self.sample).read_bytes()]

    def feed(self, data):
        """A server is slow to make, so it gets only what the parser accepts."""
        try:
            SavedGame.parse(data, "a file")
        except tw.SaveError:
            return
        self.feed_whole(data)

    def feed_whole(self, data):
        super().feed(data)

    def load(self, path):
        try:
            sim = Simulation(self.game, save=path)
        except tw.SaveError:
            return
        try:
            with sim:
                client = sim.join(identity=ANN, fps=20)
                sim.run(0.2)
                assert client.error is None
            Simulation(self.game, save=path)
        except ValueError as error:  # Only the first start may refuse it.
            raise AssertionError(error) from error


class SavedTypes(SavedGames):
    game, sample = Adventure, "save-1-types.json"


class GhostImages(Target):
    """As another zone sends them: first whole, and then with patches."""

    def __init__(self):
        world = Simulation(Adventure).game.world
        self.entity = world.spawn(Adventurer(**values(world.spawn(Marker()))))
        self.store = store_of(self.entity)
        self.codec = GhostCodec(self.store.table_of(self.entity))
        self.base = self.codec.take(self.entity)
        self.entity.map[1, 1], self.entity.bag[0], self.entity.raw[600] = True, Item("ore"), 0
        image = self.codec.take(self.entity)
        self.lines = [self.codec.line(self.entity, 0, image, base) for base in (None, self.base)]

    def seeds(self):
        return [json.dumps(line[3]).encode() for line in self.lines]

    def feed(self, data):
        try:
            image = self.codec.read_image(json.loads(data), self.base)
        except UNSOUND:
            return
        self.codec.show(self.entity, image, self.store)
        self.codec.take(self.entity)


class PutAwayEntities(Target):
    """As a new host or a peer is sent them."""

    def __init__(self):
        sim = Simulation(Second)
        leave(sim, enter(sim)[0])
        self.store, self.player = store_of(sim.game), tw.Player(9)
        self.player.key, self.seed = ANN.key, self.store.put_away.encode()

    def seeds(self):
        return [self.seed]

    def feed(self, data):
        with contextlib.suppress(Malformed):
            self.store.put_away.restore(data)
            for entity in self.store.put_away.bring_back(self.player):
                self.store.despawn(entity)
        self.store.settle()
        assert len(self.store.entities) == 1


class Traces(File):
    def seeds(self):
        return [
            b"send_ms,rtt_ms\n0,20\n10,1e3\r\n25.5,40\n",
            b'"rtt_ms";send_ms\n1;2\n',
            b"1\n5\n5\n90\n",
        ]

    def load(self, path):
        with contextlib.suppress(ValueError):
            DelayTrace(path).delay(1.5)
        CapacityTrace(path).departure(1.5, 100, 0)


class Recordings(File):
    def seeds(self):
        return [b"tick,entity,x,y,z,yaw\n0,1,0.5,2,3,90\n1,1,1e1,2,3,91\n1,2,0,0,0,0\n"]

    def load(self, path):
        Recording.load(path)
