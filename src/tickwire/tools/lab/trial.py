"""One run: a game, a link and a set of switches, watched from both ends."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import fmean, median
from typing import Any
from unittest import mock

import tickwire as tw
from tickwire.client.tuning import Tuning
from tickwire.game.accessors import shape_of, store_of
from tickwire.game.schema.number_kinds import Float
from tickwire.testing import Link, Simulation
from tickwire.tools.lab.generated_input import InputGenerator, any_hello, max_input

Point = tuple[float, ...]

_WARM_UP = 3.0
_DRAIN_SECONDS = 8
"""The most time for the last presses to get through, even at the end of an outage."""
_WATCHED = 16
_PATH_SECONDS = 1.5
_TICKS_A_HELD_SHOT = 15
"""A game that rewinds without a press, as for a beam, is scored only this often."""
_OUTAGE = 0.5
_UNUSUAL = 0.1


@dataclass
class Figures:
    """What one trial measured. Times are in seconds, and None means not measurable in this game."""

    disconnected: bool
    corrections: float | None
    """Corrections per tick."""
    starved: float
    """The share of frames that were drawn past the newest snapshot."""
    time_reversals: int
    buffer: float
    delay: float
    """From the server's present to what is drawn."""
    input_wait: float
    presses_given: int
    presses_acted: int
    shots: int
    """For each time that the game rewound for the player, one at each moving thing on screen."""
    agreement: float | None
    """The share of shots whose target was rewound to within two steps of where it was drawn."""
    hit_rate: float | None
    hit_rate_uncompensated: float | None
    down: float
    up: float
    """Bytes a second."""
    outages: int
    worst_recovery: float | None
    response: float | None = None
    true_path: list[Point] = field(default_factory=list)
    drawn_path: list[Point] = field(default_factory=list)
    delays: list[Point] = field(default_factory=list)


@dataclass
class TrialSetup:
    game: type[tw.Game]
    link: Callable[[], Link]
    tuning: Tuning = field(default_factory=Tuning)
    fps: float = 60
    seed: int = 1

    def start(self, play: Callable[[tw.Client[Any]], Any]) -> tuple[Simulation[Any], Link, Any]:
        sim, link = Simulation(self.game, self.seed, raise_errors=False), self.link()
        client = sim.join(link, play, self.fps, hello=any_hello(self.game, 0))
        client.tuning = replace(self.tuning)
        return sim, link, client


def _position(entity: Any) -> Point:
    return tuple(getattr(entity, name) for name in shape_of(entity).position.values())


def _step_of_position(entity: Any) -> float:
    """The precision with which its position is sent, which for ints is 1."""
    shape = shape_of(entity)
    kinds = [shape.by_name[name].kind for name in shape.position.values()]
    return max(kind.lane.step if isinstance(kind, Float) else 1 for kind in kinds)


class Trial:
    """Plays one game on one link, and measures it from both ends.

    Two clients play, if there is room for two; the first is measured.
    """

    def __init__(self, setup: TrialSetup, seconds: float) -> None:
        self._seconds = seconds
        self._bot = InputGenerator(setup.game, setup.seed)
        self._other = InputGenerator(setup.game, setup.seed + 1)
        self._sim, self._link, self._client = setup.start(self._frame)
        self._dt = 1 / setup.game.tick_rate
        self._measuring = self._has_predicted = self._has_rewound = False
        self._drawn: dict[float, dict[int, Point]] = {}
        self._true: dict[int, dict[int, Point]] = {}
        self._times: list[float] = []
        self._buffers: list[float] = []
        self._series: list[tuple[float, float, float, float]] = []
        """Each tick: the time, the link's delay, the view's delay, and the lead over the server."""
        self._next_shot = 0
        self._shots: list[tuple[bool, bool, bool]] = []

    def run(self) -> Figures:
        sim, link, client = self._sim, self._link, self._client
        while not client.connected and not client.error:
            sim.run(0.1)
        hello = any_hello(type(sim.game), 1)
        sim.join(Link(), lambda _: self._other.controls(sim.now, pressing=True), 30, hello=hello)
        sim.run(_WARM_UP)
        if client.error:
            raise client.error
        player = next(each for each in sim.game.players if each.id == client.player.id)
        stats, inputs = client.stats, copy(player.inputs)
        down, up = link.bytes_down, link.bytes_up
        self._measuring, ticks = True, round(self._seconds / self._dt)
        with self._noticing_rewinds(player):
            for _ in range(ticks):
                self._tick(player)
        self._measuring, end, waits = False, client.stats, copy(player.inputs)
        down, up = link.bytes_down - down, link.bytes_up - up
        for _ in range(_DRAIN_SECONDS):
            sim.run(1)
            if player.inputs.presses >= self._bot.presses:
                break
        rates = [fmean(column) for column in zip(*self._shots, strict=True)]
        recoveries, corrections = self._recoveries(), (end.corrections - stats.corrections) / ticks
        true_path, drawn_path = self._paths()
        return Figures(
            disconnected=client.error is not None,
            corrections=corrections if self._has_predicted else None,
            starved=(end.starved_frames - stats.starved_frames) / max(end.frames - stats.frames, 1),
            time_reversals=sum(b < a for a, b in pairwise(self._times)),
            buffer=fmean(self._buffers or [0]),
            delay=fmean(delay for _, _, delay, _ in self._series),
            input_wait=(waits.waited - inputs.waited) / max(waits.used - inputs.used, 1),
            presses_given=self._bot.presses,
            presses_acted=player.inputs.presses,
            shots=len(self._shots),
            agreement=rates[0] if rates else None,
            hit_rate=rates[1] if rates else None,
            hit_rate_uncompensated=rates[2] if rates else None,
            down=down / self._seconds,
            up=up / self._seconds,
            outages=len(recoveries),
            worst_recovery=max(recoveries, default=None),
            true_path=true_path,
            drawn_path=drawn_path,
            delays=[(now, delay) for now, _, delay, _ in self._series[:: max(ticks // 600, 1)]],
        )

    def _frame(self, client: tw.Client[Any]) -> tw.Input:
        if client.connected:
            shown = client.view.all(tw.Entity)
            unpredicted = [each for each in shown if not client.predicts(each)]
            self._has_predicted |= len(unpredicted) < len(shown)
            others = [each for each in unpredicted if each.owner is not client.player]
            placed = [(entity.id, _position(entity)) for entity in others[:_WATCHED]]
            self._drawn[client.view.time] = {id: at for id, at in placed if len(at) > 1}
        if self._measuring:
            self._times.append(client.view.time)
            self._buffers.append(max(client.stats.interpolation_delay, 0))
        return self._bot.controls(self._sim.now, pressing=self._measuring)

    def _tick(self, player: tw.Player) -> None:
        sim, link, client, presses = self._sim, self._link, self._client, player.inputs.presses
        sim.run(self._dt)
        world, stats = sim.game.world, client.stats
        watched = world.all(tw.Entity)[: 2 * _WATCHED]
        self._true[sim.game.tick] = {entity.id: _position(entity) for entity in watched}
        delay = (sim.game.tick - client.view.time) * self._dt
        lead = stats.lead + stats.interpolation_delay - delay
        self._series.append((sim.now, max(link.up.last_delay, link.down.last_delay), delay, lead))
        is_due = player.inputs.presses > presses or sim.game.tick >= self._next_shot
        if self._has_rewound and is_due:
            self._next_shot = sim.game.tick + _TICKS_A_HELD_SHOT
            self._score_shot(world, world.as_seen_by(player))
        self._has_rewound = False

    @contextmanager
    def _noticing_rewinds(self, player: tw.Player) -> Iterator[None]:
        """A game shoots by calling `as_seen_by`, or by spawning what `starts_in_past`."""
        role = store_of(self._sim.game).role
        seen_by, spawned = role.seen_by, role.spawned

        def rewinding(viewer: tw.Player) -> Any:
            self._has_rewound |= viewer is player
            return seen_by(viewer)

        def spawning(entity: Any) -> None:
            self._has_rewound |= shape_of(entity).in_past and entity.owner in (player, None)
            spawned(entity)

        with mock.patch.multiple(role, seen_by=rewinding, spawned=spawning):
            yield

    def _score_shot(self, world: tw.World, seen: tw.World) -> None:
        """Record a shot as if aimed exactly at each moving thing on the player's screen."""
        # If the server rewinds to a time that was never drawn, judge it by the nearest that was.
        time = seen.time
        if time not in self._drawn:
            time = min(self._drawn, key=lambda drawn: abs(drawn - seen.time))
        for id, drawn in self._drawn[time].items():
            then, now = seen.get(id), world.get(id)
            if now is None or self._true.get(int(time), {}).get(id) == _position(now):
                continue
            near = 2 * _step_of_position(now)
            agrees = then is not None and math.dist(drawn, _position(then)) <= near
            hits = _hits(seen, then, drawn, near), _hits(world, now, drawn, near)
            self._shots.append((agrees, *hits))

    def _paths(self) -> tuple[list[Point], list[Point]]:
        """The true and drawn paths of the entity that moved farthest, halfway through the run."""
        first = (min(self._true) + max(self._true)) // 2
        last = first + _PATH_SECONDS / self._dt
        paths: dict[int, list[Point]] = {}
        for time, places in self._drawn.items():
            for id, place in places.items() if first <= time <= last else ():
                paths.setdefault(id, []).append(place[:2])
        if not any(len(set(path)) > 1 for path in paths.values()):
            return [], []
        id = max(paths, key=lambda id: sum(map(math.dist, paths[id], paths[id][1:])))
        true = [at[id][:2] for tick, at in self._true.items() if first <= tick <= last and id in at]
        return true, paths[id]

    def _recoveries(self) -> list[float]:
        """For each outage, the time from when the link was calm again until both clocks were."""
        _, usual_link, usual_delay, usual_lead = map(median, zip(*self._series, strict=True))
        found, calm_from, waiting = [], 0.0, False
        for now, link, delay, lead in self._series:
            if link > usual_link + _UNUSUAL:
                calm_from = max(calm_from, now + link)
                waiting |= link > usual_link + _OUTAGE
            settled = delay <= usual_delay + _UNUSUAL and abs(lead - usual_lead) <= _UNUSUAL
            if waiting and now >= calm_from and settled:
                found.append(now - calm_from)
                waiting = False
        end = self._series[-1][0]
        return [*found, end - calm_from] if waiting and end > calm_from else found


def _hits(world: tw.World, entity: Any, aim: Point, near: float) -> bool:
    if entity is not None and shape_of(entity).hitboxes:
        return entity in world.overlap(type(entity), tw.Sphere(near), aim)
    return entity is not None and math.dist(aim, _position(entity)) <= near


def response_time(setup: TrialSetup) -> float | None:
    """From giving an input to the first frame that shows it on one of the player's entities.

    The simulator repeats itself exactly, so that is the first frame to differ from a run with no
    input. None if none does, or if the game does not repeat itself.
    """

    def frames(push_at: float, idle: list[Any]) -> list[tuple[float, list[Point]]]:
        found = []

        def play(client: tw.Client[Any]) -> tw.Input | None:
            mine = [e for e in client.view.all(tw.Entity) if e.owner and e.owner is client.player]
            found.append((sim.now, [_position(entity) for entity in mine]))
            return max_input(setup.game) if sim.now >= push_at else None

        sim, _, _ = setup.start(play)
        sim.run(min(push_at, 5))
        for _ in range(15):
            sim.run(0.1)
            if any(a != b for a, b in zip(found, idle, strict=False)):
                break
        return found

    idle, times = frames(math.inf, []), []
    for push_at in (4.01, 4.43, 4.87):
        pushed = frames(push_at, idle)
        given = next((now for now, _ in pushed if now >= push_at), math.inf)
        # What `play` sees is what the frame before it drew, so this counts until it is on screen.
        shown = next((a[0] for a, b in zip(pushed, idle, strict=False) if a != b), None)
        if shown is None or shown <= given:
            return None
        times.append(shown - given)
    return fmean(times)
