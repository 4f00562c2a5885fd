"""A game for peers, and ways to look at several at once."""

import contextlib
import math

from arena import Controls
from support import play_until, run_until

import tickwire as tw
from tickwire.testing import Link, Simulation

MODES = ["rollback", "lockstep"]


class Dart(tw.Entity):
    x: float = tw.field(step=0.01)
    life: int = 30

    def step(self, dt):
        self.x += 9 * dt
        self.life -= 1
        if not self.life:
            self.pop()
            self.world.despawn(self)

    @tw.effect
    def pop(self):
        self.game.pops += 1


class Kite(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    shots: int
    luck: float = tw.field(audience="server")
    trail: list[float] = tw.field(step=0.5)
    last: Dart | None

    def control(self, controls, dt):
        self.x += controls.dx * 5 * dt
        self.y += controls.dy * 5 * dt
        if controls.fire:
            self.shots += 1
            self.luck = self.game.random.gauss(0, 1)
            self.trail = [*self.trail[-4:], self.x]
            self.last = self.world.spawn(Dart(x=self.x), owner=self.owner)
            self.bang(self.shots)

    @tw.effect
    def bang(self, shot: int):
        self.game.bangs.append((self.owner.id, shot))

    @tw.rpc("owner")
    def psst(self, text: str):
        self.game.heard.append(text)


class Sky(tw.Game):
    controls = Controls
    entities = (Kite, Dart)

    wind: float
    diary: list[str]
    """What happened, with its tick."""

    def __post_init__(self):
        self.heard, self.bangs, self.handled, self.pops = [], [], [], 0

    def note(self, what):
        self.diary.append(f"{what} @{self.tick}")

    def on_start(self):
        self.wind = self.random.random()

    def on_join(self, player):
        self.note(f"join {player.id}")
        self.world.spawn(Kite(), owner=player)

    def on_leave(self, player):
        self.note(f"leave {player.id}")

    def on_drop(self, player):
        self.note(f"drop {player.id}")

    def on_return(self, player):
        self.note(f"return {player.id}")

    def step(self, dt):
        self.wind += self.random.uniform(-1, 1) * dt

    @tw.rpc("server")
    def say(self, text: str) -> int:
        if not text:
            raise tw.Refused("say something")
        self.handled.append((self.tick, self.caller.id, text))
        self.hear(text)
        return self.tick

    @tw.rpc("all")
    def hear(self, text: str):
        self.heard.append(text)


def lively(peer):
    """Input that changes on every frame, and so is always guessed wrongly."""
    frame = peer.stats.frames + 37 * (peer.player.id if peer.player else 0)
    return Controls(dx=math.sin(frame / 9), dy=math.cos(frame / 7), fire=frame % 23 == 0)


def match(mode, count=2, link="perfect", play=lively, game=Sky, together=True, fps=60, **options):
    """A simulation, its peers, who are all playing, and their links."""
    sim = Simulation(game, mode=mode, players=count if together else 1, **{"seed": 1} | options)
    links = [Link.named(link) if isinstance(link, str) else Link(**link) for _ in range(count)]
    peers = [sim.join(each, play, fps) for each in links]
    run_until(sim, lambda: all(peer.connected for peer in peers))
    sim.run(1)
    return sim, peers, links


def assert_in_step(sim, peers, seconds=2):
    """They go on, at nearly the right speed, and with the same checksums."""
    before = [peer.confirmed_tick for peer in peers]
    sim.run(seconds)
    assert [peer.error for peer in peers] == [None] * len(peers)
    for peer, tick in zip(peers, before, strict=True):
        assert peer.confirmed_tick - tick > 0.75 * seconds * sim.game.tick_rate
    tick = min(peer.confirmed_tick for peer in peers)
    assert len({peer.checksums[tick] for peer in peers}) == 1


def doings(peer):
    return [line.partition(" @")[0] for line in peer.game.diary]


def check_that_a_dropped_peer_returns(via=None):
    """Over real sockets, and with a join code if there is a backend to give one."""
    game = type("Brisk", (Sky,), {"connection_timeout": 1, "grace_period": 120, "tick_rate": 20})
    with contextlib.ExitStack() as stack:
        peers, link = [stack.enter_context(tw.Peer(game, players=3, port=0, via=via))], Link()
        join = peers[0].code if via else peers[0].invite
        for each in (None, link):
            peers.append(stack.enter_context(tw.Peer(game, join, via=via, link=each)))
        play_until(lambda: all(peer.connected for peer in peers), *peers)
        link.loss, id = 1, peers[2].player.id
        request = peers[2].game.say("anyone?")
        play_until(lambda: f"drop {id}" in doings(peers[0]) and peers[2].reconnecting, *peers)
        link.loss = 0
        play_until(lambda: all(peer.game.heard == ["anyone?"] for peer in peers), *peers)
        assert (request.status, f"return {id}" in doings(peers[2])) == ("confirmed", True)
