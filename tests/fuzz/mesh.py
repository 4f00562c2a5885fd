"""Targets behind the encryption of a peer-to-peer match, and in the parts of a replay file."""

import contextlib
import functools
import io
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from workshop_game import Workshop, restless

import tickwire as tw
from fuzz.kitchen import Kitchen, play
from fuzz.wire import Target
from tickwire.client.roles import ViewRole
from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.game import schema_of
from tickwire.p2p.differences import first_difference
from tickwire.p2p.frame_view import FrameView
from tickwire.p2p.peer_link import PeerLink, PeerMessage
from tickwire.p2p.playback import Playback
from tickwire.replication import replay_file
from tickwire.replication.compression import unpacked
from tickwire.replication.frame_codec import FrameCodec
from tickwire.testing import Simulation

SCHEMA = Kitchen._tw_schema


def meeting(**options):
    sim = Simulation(Kitchen, seed=1, mode="rollback", players=2, **options)
    peers = sim.join(play=play), sim.join(play=play), sim.join(spectate=True)
    for peer in peers:
        peer._context.setup.scratch_file = tempfile.NamedTemporaryFile
    return sim, *peers


@functools.cache
def recorded():
    """All that the peers of a short match said, up to and including a desync."""
    states, messages, handle = [], [], PeerLink.handle

    def overhear(link, received, now):
        states.extend([received.state] if received.state else [])
        messages.extend(unpacked(message).rest() for message in received.messages)
        handle(link, received, now)

    with mock.patch.object(PeerLink, "handle", overhear):
        sim, _, second, _ = meeting(raise_errors=False)
        sim.run(0.7)
        second.simulated.menu.clear()
        sim.run(0.5)
    return states, list(dict.fromkeys(messages))


class Victim:
    """Most malformed input ends a link, and a new match is slow to make. So `feed` forgives it."""

    episode = 300
    victim = 0

    def __init__(self):
        self.sim, *peers = meeting()
        self.sim.run(0.25)
        self.peer, self.count = peers[self.victim], 0
        self.link = self.peer._context.peer_endpoint.links[0]

    @property
    def spent(self):
        return not self.link.is_open or self.peer.error is not None

    def feed_whole(self, data):
        self.hand_over(data)
        self.run(2)

    def feed(self, data):
        self.link.blamed = functools.partial(contextlib.suppress, Malformed)
        self.hand_over(data)
        with contextlib.suppress(tw.Disconnected):
            self.peer.update()
        del self.link.blamed
        self.count += 1
        if self.count % 20 == 0:
            self.run(1)

    def run(self, ticks):
        with contextlib.suppress(tw.Desync):
            self.sim.run(ticks / 60)

    def receive(self, state=b"", messages=()):
        received = SimpleNamespace(receipts=(), messages=messages, state=state, newest=True)
        self.link.handle(received, self.sim.now)


class Packets(Victim):
    def seeds(self):
        return recorded()[0]

    def hand_over(self, data):
        self.receive(state=data)


class Messages(Victim):
    def seeds(self):
        of_outages = [bytes([PeerMessage.DROPPED, 1, 1]), bytes([PeerMessage.STANDING, 1])]
        return of_outages + [
            m for m in recorded()[1] if m[0] not in (PeerMessage.STATE, PeerMessage.RECORDS)
        ]

    def hand_over(self, data):
        self.receive(messages=[data])


class Feeds(Messages):
    """What a spectator or a newcomer is sent."""

    victim = 2

    def seeds(self):
        return recorded()[1]


@functools.cache
def parts(mode):
    """Those of a short replay, as arguments for `replay_file._chunk`."""
    with tempfile.TemporaryDirectory() as folder:
        sim = Simulation(Kitchen, seed=1, mode=mode, record=(path := Path(folder) / "match.twr"))
        sim.join(play=play)
        sim.run(0.25)
        sim.close()
        file = replay_file.ReplayFile(io.BytesIO(path.read_bytes()), "a replay")
    file._file.seek(len(replay_file._MAGIC) + 1)
    return [(each.kind, each.first, each.last, file._data(each)) for each in list(file._scan())]


class Replays:
    """The first byte chooses a part of a file, and the rest replaces it, with a sound checksum."""

    episode, spent = 1 << 30, False

    def __init__(self):
        self.files = [parts("server"), parts("lockstep")]
        self.packed = [[replay_file._chunk(*part) for part in file] for file in self.files]
        self.places = [(f, at) for f, file in enumerate(self.files) for at in range(len(file))]

    def seeds(self):
        return [bytes([n]) + self.files[f][at][3] for n, (f, at) in enumerate(self.places)]

    def feed(self, data):
        f, at = self.places[data[0] % len(self.places) if data else 0]
        chunks = list(self.packed[f])
        chunks[at] = replay_file._chunk(*self.files[f][at][:3], data[1:])
        file = io.BytesIO(replay_file._MAGIC + bytes([replay_file.VERSION]) + b"".join(chunks))
        with contextlib.suppress(tw.ReplayError):
            replay = Playback(Kitchen, replay_file.ReplayFile(file, "a replay"))
            replay.advance(replay.duration)
            assert replay.finished

    feed_whole = feed


@functools.cache
def workshop_frames():
    """Two exact frames, a few ticks apart, of a game with every type."""
    sim = Simulation(Workshop, seed=1, mode="lockstep")
    peer, frames = sim.join(play=restless, fps=20), []
    for seconds in (2, 0.3):
        sim.run(seconds)
        frames.append(peer._context.match.save())
    return frames


class FramePatches(Target):
    """A frame that is coded against another. If it is accepted, it must load and be compared."""

    def __init__(self):
        self.schema, (self.before, self.after) = schema_of(Workshop), workshop_frames()
        self.codec = FrameCodec(self.schema, exact=True)

    def seeds(self):
        return [self.codec.encode(self.after, self.before), self.codec.encode(self.after)]

    def feed(self, data):
        with contextlib.suppress(Malformed):
            frame = self.codec.read(Reader(data), self.before)
            role = ViewRole(bytes(32), ErrorGuard(), None)
            view = FrameView(self.schema, role, Workshop(), exact=True)
            view.show(self.before, self.before, self.before.tick)
            view.show(self.before, frame, frame.tick)
            str(first_difference(self.schema, self.after, frame))
