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

RADIUS, SPEED = 200, 120
_SETTLING = 4.0
_SAMPLES_A_SECOND = 20


class WalkerControls(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1 / 64)
    dy: float = tw.field(min=-1, max=1, step=1 / 64)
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
    starts: ClassVar[Callable[[], tuple[float, float]]]

    def on_start(self) -> None:
        for _ in range(self.drifters):
            x, y = (self.random.uniform(0, self.size) for _ in range(2))
            turn = self.random.uniform(0, math.tau)
            self.world.spawn(
                Drifter(x=x, y=y, vx=SPEED * math.cos(turn), vy=SPEED * math.sin(turn))
            )

    def on_join(self, player: tw.Player) -> None:
        x, y = type(self).starts()
        self.world.spawn(Walker(x=x, y=y), owner=player)

    def step(self, dt: float) -> None:
        for player in self.players:
            self.served[player.id].append(self.tick)


def plain(
    side: int, zone_size: float, drifters: int, starts: Any, **options: Any
) -> type[WalkingGame]:
    size = side * zone_size
    zones = tw.Zones((0, 0, size, size), (side, side), **options)
    given = {"size": size, "drifters": drifters, "starts": staticmethod(starts), "zones": zones}
    return type(
        "WalkingGame",
        (WalkingGame,),
        given | {"ran": defaultdict(list), "served": defaultdict(list)},
    )


class WalkingBot:
    """Walks from one place to the next, and taps now and then."""

    def __init__(self, places: Callable[[], tuple[float, float]]) -> None:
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


def owners(world: SimulatedWorld) -> Counter[int]:
    """By id, how many zones own each entity."""
    return Counter(
        entity.id
        for game in world.games
        for entity in game.world.all(tw.Entity)
        if game.zone.owns(entity)
    )


def _arrivals(world: SimulatedWorld) -> tuple[int, int]:
    counts = [
        zone.border.handoffs for node in world.nodes for zone in node.zone_host.zones.values()
    ]
    return sum(each.players for each in counts), sum(each.entities for each in counts)


def _longest_gap(series: Iterable[Iterable[int]]) -> int:
    return max(b - a for each in series for a, b in itertools.pairwise(sorted(each)))


def _longest_wait(players: list[WalkingBot]) -> int:
    """In frames, which are as long as ticks. One that is still waiting counts too."""
    return _longest_gap([*bot.heard, bot.frames] for bot in players)


def crossings(bots: int, handoffs: int, link: str, seed: int) -> dict[str, Any]:
    """Four zones on four nodes. Half of the bots' goals lie straight across the corner."""

    def places(rng: random.Random) -> Callable[[], tuple[float, float]]:
        def place() -> tuple[float, float]:
            if rng.random() < 0.5:
                return (at := 1000 + rng.choice((-90, 90))), rng.choice((at, 2000 - at))
            return rng.uniform(850, 1150), rng.uniform(850, 1150)

        return place

    def cast(stage: Any) -> tuple[list[WalkingBot], list[Any]]:
        players = [WalkingBot(places(random.Random(seed + n))) for n in range(bots)]
        clients = [stage.join(Link.named(link), bot) for bot in players]
        stage.run(_SETTLING)
        for bot in players:
            bot.heard.clear()
        return players, clients

    def corrections(clients: list[Any]) -> int:
        return sum(client.stats.corrections for client in clients)

    game = plain(2, 1000, 100, places(random.Random(seed)))
    with SimulatedWorld(game, seed) as world:
        for _ in range(4):
            world.add_node()
        world.run(8)
        players, clients = cast(world)
        before, mended, began, doubled = _arrivals(world), corrections(clients), world.now, set()
        while _arrivals(world)[0] - before[0] < handoffs and not any(c.error for c in clients):
            world.run(1 / _SAMPLES_A_SECOND)
            doubled |= {id for id, count in owners(world).items() if count > 1}
        after, mended, seconds = _arrivals(world), corrections(clients) - mended, world.now - began
        for bot in players:
            bot.is_resting = True
        seen: set[int] = set()
        for _ in range(_SAMPLES_A_SECOND):
            world.run(1 / _SAMPLES_A_SECOND)
            seen |= owners(world).keys()
        walkers = [w for g in world.games for w in g.world.all(Walker) if g.zone.owns(w)]
        result = {
            "handoffs": after[0] - before[0],
            "entity_handoffs": after[1] - before[1],
            "lost": bots + game.drifters - len(seen),
            "duplicated": len(doubled),
            "inputs_applied_twice": sum(len(each) - len(set(each)) for each in game.ran.values()),
            "inputs_skipped": sum(
                max(each) - min(each) + 1 - len(set(each)) for each in game.ran.values()
            ),
            "presses": sum(bot.taps for bot in players),
            "presses_applied": sum(walker.taps for walker in walkers),
            "ticks_unserved": _longest_gap(game.served.values()) - 1,
            "longest_wait_ticks": (wait := _longest_wait(players)),
            "corrections": mended,
            "disconnected": sum(client.error is not None for client in clients),
            "seconds": round(seconds, 1),
        }
    alone = Simulation(plain(2, 1000, 100, places(random.Random(seed))), seed)
    players, clients = cast(alone)
    mended = corrections(clients)
    alone.run(seconds)
    wait_alone = _longest_wait(players)
    return result | {
        "corrections_on_one_server": corrections(clients) - mended,
        "longest_wait_on_one_server": wait_alone,
        "longest_gap_ticks": max(wait - wait_alone, result["ticks_unserved"]),
    }


def _runs_one_zone(node: SimulatedNode) -> bool:
    """The first node takes them all, and deals them out one by one."""
    return [zone.border.assignment.is_retired for zone in node.zone_host.zones.values()] == [False]


def _populate(side: int, bots: int, drifters: int, seed: int) -> SimulatedWorld:
    rng, zones = random.Random(seed), side * side

    def place() -> tuple[float, float]:
        return rng.uniform(0, side * 2000), rng.uniform(0, side * 2000)

    world = SimulatedWorld(plain(side, 2000, drifters * zones, place), seed)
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
        for _, world in itertools.product(
            range(round(seconds * WalkingGame.tick_rate)), small + large
        ):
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
