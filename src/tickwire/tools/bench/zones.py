"""Bots that cross borders and corners, in a simulated world, and then on one server."""

import contextlib
import gc
import itertools
import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import tickwire as tw
from tickwire.cluster.simulation import SimulatedNode, SimulatedWorld
from tickwire.testing import Link, Simulation
from tickwire.tools.bench.crowd_game import Stick

RADIUS, SPEED = 200, 120
_SETTLING = 4.0
_SAMPLES_A_SECOND = 20

Places = Callable[[], tuple[float, float]]
"""Gives another place each time."""


class WalkerControls(Stick):
    tap: bool = tw.press()


class Walker(tw.Entity):
    x: float = tw.field(step=1 / 32)
    y: float = tw.field(step=1 / 32)
    taps: int = 0

    def control(self, controls: WalkerControls, dt: float) -> None:
        self.x += controls.dx * SPEED * dt
        self.y += controls.dy * SPEED * dt
        self.taps += controls.tap
        if self.world.is_authority:
            self.game.ran[self.id].append(self.game.tick)


class Drifter(tw.Entity):
    x: float = tw.field(step=1 / 32)
    y: float = tw.field(step=1 / 32)
    vx: float = tw.field(audience="server")
    vy: float = tw.field(audience="server")

    def step(self, dt: float) -> None:
        self.x += self.vx * dt
        self.y += self.vy * dt
        size = self.game.size
        if not 0 < self.x < size:
            self.vx = math.copysign(self.vx, size / 2 - self.x)
        if not 0 < self.y < size:
            self.vy = math.copysign(self.vy, size / 2 - self.y)


class WalkingGame(tw.Game):
    send_rate = 30
    controls = WalkerControls
    entities = (Walker, Drifter)
    interest = tw.Radius(RADIUS)

    size: ClassVar[float]
    drifters: ClassVar[int]
    ran: ClassVar[dict[int, list[int]]]
    """By walker, the ticks on which its input was run, in whichever zone."""
    served: ClassVar[dict[int, list[int]]]
    """By player, the ticks on which they had a home."""
    starts: ClassVar[Places]

    def on_start(self) -> None:
        for _ in range(self.drifters):
            x, y = (self.random.uniform(0, self.size) for _ in range(2))
            turn = self.random.uniform(0, math.tau)
            vx, vy = SPEED * math.cos(turn), SPEED * math.sin(turn)
            self.world.spawn(Drifter(x=x, y=y, vx=vx, vy=vy))

    def on_join(self, player: tw.Player) -> None:
        x, y = type(self).starts()
        self.world.spawn(Walker(x=x, y=y), owner=player)

    def step(self, dt: float) -> None:
        for player in self.players:
            self.served[player.id].append(self.tick)


def _game(side: int, zone_size: float, drifters: int, starts: Places) -> type[WalkingGame]:
    """A square world of `side` by `side` zones, with records of its own."""
    size = side * zone_size
    zones = tw.Zones((0, 0, size, size), (side, side))
    given = {"size": size, "drifters": drifters, "starts": staticmethod(starts), "zones": zones}
    records: dict[str, Any] = {"ran": defaultdict(list), "served": defaultdict(list)}
    return type("WalkingGame", (WalkingGame,), given | records)


class WalkingBot:
    """Walks from one place to the next, and taps now and then."""

    def __init__(self, places: Places) -> None:
        self.taps, self.frames, self.is_resting = 0, 0, False
        self.heard: list[int] = []
        """The frames that brought a newer snapshot than any before."""
        self._newest = 0
        self._places, self._goal = places, places()

    def __call__(self, client: tw.Client[Any]) -> WalkerControls:
        stats = client.stats
        self.frames = stats.frames
        newest = round(client.view.time + stats.interpolation_delay * WalkingGame.tick_rate)
        if newest > self._newest:
            self._newest = newest
            self.heard.append(stats.frames)
        own = [each for each in client.view.all(Walker) if each.owner is client.player]
        if not own or self.is_resting:
            return WalkerControls()
        dx, dy = self._goal[0] - own[0].x, self._goal[1] - own[0].y
        if (distance := math.hypot(dx, dy)) < 10:
            self._goal = self._places()
            return WalkerControls()
        self.taps += (tap := stats.frames % 7 == 0)
        return WalkerControls(dx=dx / distance, dy=dy / distance, tap=tap)


def _owned(world: SimulatedWorld, cls: type[tw.Entity]) -> list[Any]:
    return [each for game in world.games for each in game.world.all(cls) if game.zone.owns(each)]


def owners(world: SimulatedWorld) -> Counter[int]:
    """By id, how many zones own each entity."""
    return Counter(entity.id for entity in _owned(world, tw.Entity))


def _arrivals(world: SimulatedWorld) -> tuple[int, int]:
    zones = [zone for node in world.nodes for zone in node.zone_host.zones.values()]
    counts = [zone.border.handoffs for zone in zones]
    return sum(each.players for each in counts), sum(each.entities for each in counts)


def _longest_gap(series: Iterable[Iterable[int]]) -> int:
    return max(b - a for each in series for a, b in itertools.pairwise(sorted(each)))


def _longest_wait(players: list[WalkingBot]) -> int:
    """The most frames, each a tick long, that a bot waited for a snapshot or is still waiting."""
    return _longest_gap([*bot.heard, bot.frames] for bot in players)


def _near_the_corner(seed: int) -> Places:
    rng = random.Random(seed)

    def place() -> tuple[float, float]:
        if rng.random() < 0.5:
            return (at := 1000 + rng.choice((-90, 90))), rng.choice((at, 2000 - at))
        return rng.uniform(850, 1150), rng.uniform(850, 1150)

    return place


def _corrections(clients: list[Any]) -> int:
    return sum(client.stats.corrections for client in clients)


def crossings(bots: int, handoffs: int, link: str, seed: int) -> dict[str, Any]:
    """Four zones on four nodes. Half of the bots' goals lie straight across the corner."""

    def join_bots(sim: Any) -> tuple[list[WalkingBot], list[Any]]:
        players = [WalkingBot(_near_the_corner(seed + n)) for n in range(bots)]
        clients = [sim.join(Link.named(link), bot) for bot in players]
        sim.run(_SETTLING)
        for bot in players:
            bot.heard.clear()
        return players, clients

    game = _game(2, 1000, 100, _near_the_corner(seed))
    with SimulatedWorld(game, seed) as world:
        for _ in range(4):
            world.add_node()
        world.run(8)
        players, clients = join_bots(world)
        before, mended, began, doubled = _arrivals(world), _corrections(clients), world.now, set()
        while _arrivals(world)[0] - before[0] < handoffs and not any(c.error for c in clients):
            world.run(1 / _SAMPLES_A_SECOND)
            doubled |= {id for id, count in owners(world).items() if count > 1}
        after, seconds = _arrivals(world), world.now - began
        mended = _corrections(clients) - mended
        for bot in players:
            bot.is_resting = True
        seen: set[int] = set()
        for _ in range(_SAMPLES_A_SECOND):
            world.run(1 / _SAMPLES_A_SECOND)
            seen |= owners(world).keys()
        ran = game.ran.values()
        result = {
            "handoffs": after[0] - before[0],
            "entity_handoffs": after[1] - before[1],
            "lost": bots + game.drifters - len(seen),
            "duplicated": len(doubled),
            "inputs_applied_twice": sum(len(each) - len(set(each)) for each in ran),
            "inputs_skipped": sum(max(each) - min(each) + 1 - len(set(each)) for each in ran),
            "presses": sum(bot.taps for bot in players),
            "presses_applied": sum(walker.taps for walker in _owned(world, Walker)),
            "ticks_unserved": _longest_gap(game.served.values()) - 1,
            "longest_wait_ticks": (wait := _longest_wait(players)),
            "corrections": mended,
            "disconnected": sum(client.error is not None for client in clients),
            "seconds": round(seconds, 1),
        }
    alone = Simulation(_game(2, 1000, 100, _near_the_corner(seed)), seed)
    players, clients = join_bots(alone)
    mended = _corrections(clients)
    alone.run(seconds)
    wait_alone = _longest_wait(players)
    return result | {
        "corrections_on_one_server": _corrections(clients) - mended,
        "longest_wait_on_one_server": wait_alone,
        "longest_gap_ticks": max(wait - wait_alone, result["ticks_unserved"]),
    }


def _runs_one_zone(node: SimulatedNode) -> bool:
    """The first node takes every zone, and then hands them to the others one by one."""
    return [zone.border.assignment.is_retired for zone in node.zone_host.zones.values()] == [False]


def _populate(side: int, bots: int, drifters: int, seed: int) -> SimulatedWorld:
    rng, zones = random.Random(seed), side * side

    def place() -> tuple[float, float]:
        return rng.uniform(0, side * 2000), rng.uniform(0, side * 2000)

    world = SimulatedWorld(_game(side, 2000, drifters * zones, place), seed)
    for _ in range(zones):
        world.add_node()
    while not all(_runs_one_zone(node) for node in world.nodes):
        world.run(1)
    world.run(1)
    for _ in range(bots * zones):
        world.join(Link.named("typical"), WalkingBot(place), fps=30).tuning.eager = False
    world.run(_SETTLING)
    return world


def costs(bots: int, drifters: int, seconds: float, seed: int) -> dict[str, Any]:
    """Four worlds of 4 zones against one of 16, each zone with a node of its own. They take turns
    tick by tick, so that whatever else slows the machine slows both.
    """
    with contextlib.ExitStack() as stack:
        small = [stack.enter_context(_populate(2, bots, drifters, seed + n)) for n in range(4)]
        large = [stack.enter_context(_populate(4, bots, drifters, seed))]
        sent = [sum(world.bus.bytes for world in worlds) for worlds in (small, large)]
        gc.disable()  # or each node would pay for walking the heaps of all nodes and clients
        stack.callback(gc.enable)
        for _ in range(round(seconds * WalkingGame.tick_rate)):
            for world in small + large:
                world.network.stopwatch = time.process_time
                world.run(1 / WalkingGame.tick_rate)
        four, sixteen = _means(small, sent[0], seconds), _means(large, sent[1], seconds)
    ratio = sixteen["cpu_ms_a_tick"] / four["cpu_ms_a_tick"]
    return {"small": four, "large": sixteen, "ratio": round(ratio, 2)}


def _means(worlds: list[SimulatedWorld], sent_before: int, seconds: float) -> dict[str, float]:
    games = [game for world in worlds for game in world.games]
    nodes = [node for world in worlds for node in world.nodes]
    ghosts = sum(not game.zone.owns(e) for game in games for e in game.world.all(tw.Entity))
    sent = sum(world.bus.bytes for world in worlds) - sent_before
    ticks = seconds * WalkingGame.tick_rate * len(games)
    return {
        "zones": len(games) / len(worlds),
        "cpu_ms_a_tick": 1000 * sum(node.process.busy for node in nodes) / ticks,
        "database_ms_a_tick": 1000 * sum(node.saving for node in nodes) / ticks,
        "ghosts": ghosts / len(games),
        "bus_kb_a_second": sent / seconds / len(games) / 1000,
    }
