"""Random games in a world with zones, played round the corner where the zones meet.

The game's code writes down each thing that it does, in one `Record` for all zones. The checks hold
that to the rules of a single server: each tick, press and call runs once, a shot is judged by what
was drawn, and a view shows what is near. No node fails here, since that may undo some play.
"""

import itertools
import math
import random
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

import pytest
from random_values import annotation, comparable, draw, random_type

import tickwire as tw
from tickwire.cluster.simulation import SimulatedWorld
from tickwire.testing import Link
from tickwire.testing.pipes import Direction

from .fields import FORMS, Position, random_data, with_logged_edits

TICK, SPEED, RADIUS, MARGIN = 1 / 30, 100, 150, 10
LOW, BORDER, HIGH = 930, 1000, 1070
LIFETIME, NEAR = 12, 80
SHARING = {"none": "owner", "near": tw.Near(NEAR), "all": "all"}


@dataclass(frozen=True)
class Features:
    nodes: int
    grid: tuple[int, int]
    bus_delay: float
    link: str
    send_rate: int
    owner_sent: bool
    """Whether each player also has a cart, which their own client moves."""
    missiles: str
    bot: bool
    new_node: bool
    """Whether a node is added, so that zones move while the players are moving."""
    player_fields: bool
    """Whether there is a `player_class`. If not, the same values are plain attributes."""
    position: Position
    data: tuple
    """The types of the fields that shots and calls edit in heroes, and zones in posts."""
    argument: object
    shared: str
    """Who else predicts heroes and posts."""

    @classmethod
    def draw(cls, seed):
        pick = (rng := random.Random(seed)).choice
        return cls(
            nodes=pick([1, 2, 2, 3]),
            grid=pick([(2, 1), (2, 2)]),
            bus_delay=pick([0.002, 0.04, 0.08]),
            link=pick(["perfect", "typical", "bad"]),
            send_rate=pick([30, 15]),
            owner_sent=seed % 2 == 0,
            missiles=["past", "owner", "nobody"][seed % 3],
            bot=pick([False, True]),
            new_node=pick([False, False, True]),
            player_fields=seed % 4 < 2,
            position=Position(pick(["floats", "vector", "tuple"] if seed % 2 == 0 else FORMS)),
            data=random_data(rng, [1, 3], refers=False),
            argument=random_type(rng, 2, refers=False),
            shared=list(SHARING)[(seed + seed // 3) % 3],
        )


class Record:
    def __init__(self):
        self.controls, self.steps = defaultdict(list), Counter()
        """By entity id: the ticks on which `control` ran, and how often `step` did."""
        self.homes, self.home = defaultdict(set), {}
        """By a hero's id, all the zones that have run it, and the last."""
        self.shots, self.calls = [], defaultdict(list)
        self.faults, self.trodden = [], set()
        self.edits_posts = False


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    dy: int = tw.field(min=-1, max=1)
    fire: bool = tw.press()
    shot: int = 0
    drawn: float = tw.field(min=0, max=1e5, step=1 / 256)


@dataclass
class Entry:
    tick: int
    shot: int | None


def toward(thing, goal):
    ways = [
        (to > at + 10) - (to < at - 10) for at, to in zip((thing.x, thing.y), goal, strict=True)
    ]
    return {"dx": ways[0], "dy": ways[1]}


def make_game(features, record):
    at, distance = features.position.at, features.position.distance
    Argument = annotation(features.argument)

    class Thing(features.position.added_to(with_logged_edits(features.data, tw.Entity))):
        def __bool__(self):
            """An entity with a `__len__` can test false, so the engine must never ask."""
            return False

        def move(self, controls, dt):
            self.x += distance(controls.dx * SPEED * dt)
            self.y += distance(controls.dy * SPEED * dt)

    class Post(Thing):
        predicted_by = SHARING[features.shared]
        hits: int
        chimes: int

        def step(self, dt):
            if self.chimes and self.game.tick % 10 == 0:
                self.chimes -= 1
                self.chime()

        @tw.effect
        def chime(self):
            pass

    class Hat(Thing):
        """Each rides on a hero, 5 to its right."""

    class Missile(Thing):
        predicted_by = "nobody" if features.missiles == "nobody" else "owner"
        starts_in_past = features.missiles == "past"
        last_tick: int = tw.field(audience="server")
        age: int

        def step(self, dt):
            self.x += distance(3 * SPEED * dt)
            self.age += 1
            if self.world.is_authority:
                record.steps[self.id] += 1
            if self.age == LIFETIME:
                self.world.despawn(self)
                if self.world.is_authority and self.game.tick != self.last_tick:
                    record.faults.append(f"{self!r} ended at tick {self.game.tick}")

    class Cart(Thing):
        if features.owner_sent:  # Dead reckoning needs a position of floats.
            motion = tw.DeadReckoning(sender="owner", max_speed=1.5 * SPEED, threshold=1)

        def control(self, controls, dt):
            self.move(controls, dt)
            if self.world.is_authority:
                record.faults.append(f"a server ran the control of {self!r}")

    class Hero(Thing):
        predicted_by = SHARING[features.shared]
        is_owed_a_step: bool
        diary: deque[Entry] = tw.field(default_factory=lambda: deque(maxlen=20), audience="server")

        def control(self, controls, dt):
            self.move(controls, dt)
            if self.is_owed_a_step:
                record.faults.append(f"{self!r} has missed a predicted_step")
            self.is_owed_a_step = True
            tick, seen = self.game.tick, self.world.as_seen_by(self.owner).time
            if self.world.is_authority:
                if [entry.tick for entry in self.diary] != record.controls[self.id][-20:]:
                    record.faults.append(f"{self!r} has the wrong diary at tick {tick}")
                self.diary.append(Entry(tick, controls.shot or None))
                self.game.trail[self.game.trail.cell_at(self.x, self.y)] = True
                record.trodden.add(self.game.trail.cell_at(self.x, self.y))
                record.controls[self.id].append(tick)
                self.owner.ticks += 1
                if self.owner.ticks != len(record.controls[self.id]):
                    record.faults.append(f"{self.owner!r} has lost count at tick {tick}")
                record.homes[self.id].add(self.game.zone.id)
                record.home[self.id] = self.game.zone.id
            if controls.fire:
                start = round(controls.drawn) if features.missiles == "past" else tick
                last = max(start + LIFETIME - 1, tick)
                self.world.spawn(Missile(**at(self.x, self.y), last_tick=last), owner=self.owner)
                self.edit(controls.shot)
                if self.world.is_authority:
                    record.shots.append((controls.shot, seen if seen != tick else None))

        @tw.rpc("server")
        def hit(self, number: int, post: Post, value: Argument) -> tuple[int, Argument]:
            post.hits += 1
            self.edit(number)
            record.calls[self.owner.id].append(number)
            self.echo(number)
            self.game.announce(number)
            return number, value

        @tw.rpc("owner")
        def echo(self, number: int):
            self.game.echoes.append(number)

    class Member(tw.Player):
        name: str
        ticks: int

    class Model(tw.Game):
        player_class, hello_class = Member if features.player_fields else tw.Player, str
        tick_rate, send_rate = 30, features.send_rate
        controls, entities = Controls, (Hero, Cart, Missile, Post, Hat)
        interest = tw.Radius(RADIUS, MARGIN)
        zones = tw.Zones((0, 0, 2 * BORDER, 2 * BORDER), features.grid, patience=1)

        trail: tw.Grid[bool] = tw.grid(128, 128, cell=16)

        def __post_init__(self):
            self.echoes, self.heard = [], []

        def on_start(self):
            for place in itertools.product([800, BORDER - 30, BORDER + 30, 1200], repeat=2):
                self.world.spawn(Post(**at(*place)))

        def on_join(self, player):
            player.name, player.ticks = player.hello, 0
            hero = self.world.spawn(Hero(**at(LOW, LOW)), owner=player)
            self.world.spawn(Hat(**at(LOW + 5, LOW))).attach(hero)
            if features.owner_sent and player.key:
                self.world.spawn(Cart(**at(LOW, LOW)), owner=player)

        def predicted_step(self, dt):
            for hero in self.world.all(Hero):
                hero.is_owed_a_step = False

        def step(self, dt):
            for post in self.world.all(Post) if record.edits_posts else ():
                if self.zone.owns(post) and (self.tick + post.id) % 40 == 0:
                    post.edit(self.tick)

        def on_violation(self, player, violation):
            record.faults.append(violation)

        def patrol(self, player):
            hero = next(hero for hero in self.world.all(Hero) if hero.owner is player)
            return Controls(**toward(hero, [(HIGH, HIGH), (LOW, LOW)][self.tick // 50 % 2]))

        @tw.rpc("all")
        def announce(self, number: int):
            self.heard.append(number)

    return Model


class Trial:
    def __init__(self, world, features, record, seed):
        self.world, self.features, self.record = world, features, record
        self.hero, self.cart, self.missile, self.post, self.hat = world.game.entities
        self.rng, self.numbers = random.Random(seed), itertools.count(1)
        self.is_playing = self.is_calling = False
        self.goals, self.has_just_fired, self.requests = {}, {}, defaultdict(list)
        self.chimes = Counter()
        """By client, post and kind of event, how many there have been."""
        self.drawn = {}
        """By shot, the time that its player had drawn."""
        for _ in range(features.nodes):
            world.add_node()
        self.until(self.is_settled)
        self.clients = [world.join(Link.named(features.link), self.play, 30, hello=n) for n in "AB"]
        self.until(lambda: None not in map(self.own, self.clients) and self.is_settled())
        if features.bot:
            game = next(game for game in world.games if game.zone.area.contains(LOW, LOW))
            game.add_bot(game.patrol)

    def owned(self, cls):
        return [e for game in self.world.games for e in game.world.all(cls) if game.zone.owns(e)]

    def middle_posts(self):
        return [
            post
            for post in self.owned(self.post)
            if abs(post.x - BORDER) + abs(post.y - BORDER) < 70
        ]

    def own(self, client):
        return next((e for e in client.view.all(self.hero) if e.owner is client.player), None)

    def is_settled(self):
        """Whether the zones are shared out, and every entity is in its own."""
        games, things = self.world.games, self.owned(tw.Entity)
        wanted = min(len(self.world.nodes), math.prod(self.features.grid))
        return (
            len(games) == math.prod(self.features.grid)
            and len({game.zone.server for game in games}) == wanted
            and len(self.owned(self.post)) == 16
            and all(thing.game.zone.area.grown(50).contains(thing.x, thing.y) for thing in things)
        )

    def run(self, seconds):
        for _ in range(round(seconds / TICK)):
            self.world.run(TICK)
            ids = [thing.id for thing in self.owned(tw.Entity)]
            assert len(ids) == len(set(ids)), "an entity has two owners"
            for hat in self.owned(self.hat):
                assert hat.game.zone.owns(hat.attached_to)
                assert hat.x - hat.attached_to.x == pytest.approx(5)

    def until(self, done):
        for _ in range(80):
            if done():
                return
            self.run(0.25)
        raise AssertionError("the world has not settled")

    def play(self, client):
        rng, hero = self.rng, self.own(client)
        for event in client.events:
            if isinstance(event, tw.Raised | tw.Cancelled):
                self.chimes[client, event.effect.source.id, type(event)] += 1
        if not self.is_playing or hero is None:
            return Controls()
        if not any(toward(hero, self.goals.setdefault(client, (LOW, LOW))).values()):
            self.goals[client] = (HIGH if hero.x < BORDER else LOW), rng.uniform(LOW, HIGH)
        if self.is_calling and rng.random() < 0.3:
            post = min(client.view.all(self.post), key=lambda _: rng.random())
            if math.dist((post.x, post.y), (hero.x, hero.y)) < RADIUS / 2:
                number = next(self.numbers)
                self.requests[client].append(
                    (number, hero.hit(number, post, self.value_for(number)))
                )
        # The presses of two frames in a row could fall in one tick, and would then be one press.
        may_fire = not self.has_just_fired.get(client)
        shot = self.has_just_fired[client] = next(self.numbers) * (may_fire and rng.random() < 0.5)
        if shot:
            self.drawn[shot] = client.view.time
        way = toward(hero, self.goals[client])
        return Controls(**way, fire=shot > 0, shot=shot, drawn=client.view.time)

    def value_for(self, number):
        return draw(self.features.argument, random.Random(number), [], scale=3)

    def play_out(self):
        self.run(0.5)
        for post in self.middle_posts():
            post.chimes = 6
        self.is_playing = self.is_calling = self.record.edits_posts = True
        self.run(4)
        # A reliable call can be lost when its zone moves to another node, so none is made then.
        self.is_calling = False
        self.run(1.5)
        if self.features.new_node:
            self.world.add_node()
            self.until(self.is_settled)
        self.is_playing = self.record.edits_posts = False
        self.run(2)

    def check_ticks_and_shots(self):
        record = self.record
        assert record.faults == []
        assert len(record.controls) == 2 + self.features.bot
        for id, ticks in record.controls.items():
            assert sorted(ticks) == list(range(min(ticks), max(ticks) + 1))
            assert len(record.homes[id]) > 1, "it never changed zones"
        assert sorted(shot for shot, _ in record.shots) == sorted(self.drawn)
        # A zone that the player has only just connected to has no past to go back to.
        rewound = {shot: seen for shot, seen in record.shots if seen is not None}
        assert rewound == pytest.approx({shot: self.drawn[shot] for shot in rewound}, abs=0.1)
        assert len(rewound) >= len(self.drawn) - 2
        for cell in record.trodden if not self.features.bot else ():  # A bot is still walking.
            assert all(game.trail[cell] for game in self.world.games)
        assert list(record.steps.values()) == [LIFETIME] * len(self.drawn)

    def check_calls(self):
        made = sorted(number for calls in self.requests.values() for number, _ in calls)
        assert sum(post.hits for post in self.owned(self.post)) == len(made) > 0
        for client, calls in self.requests.items():
            numbers = [number for number, _ in calls]
            results = [(number, self.value_for(number)) for number in numbers]
            assert comparable([request.result for _, request in calls]) == comparable(results)
            assert self.record.calls[client.player.id] == client.game.echoes == numbers
            assert sorted(client.game.heard) == made

    def check_views(self):
        still = [e for e in self.owned(tw.Entity) if not e.owner or e.owner.key]
        still = [e for e in still if e.attached_to is None or e.attached_to.owner.key]
        players = {player.id: player for game in self.world.games for player in game.players}
        for client, name in zip(self.clients, "AB", strict=True):
            assert client.connected, client.error
            assert players[client.player.id].name == players[client.player.id].hello == name
            for thing in client.view.all(self.hero) if self.features.player_fields else ():
                assert thing.owner.name == players[thing.owner.id].name
            eyes = [(e.x, e.y) for e in still if e.owner and e.owner.id == client.player.id]
            for thing in still:
                seen = client.view.get(thing.id)
                distance = min(math.dist(eye, (thing.x, thing.y)) for eye in eyes)
                assert distance > RADIUS if seen is None else distance <= RADIUS + MARGIN, thing
                if seen is not None:
                    leeway = 1 if isinstance(thing, self.cart) else 0.01
                    assert math.dist((seen.x, seen.y), (thing.x, thing.y)) <= leeway, (seen, thing)
                    assert getattr(seen, "hits", 0) == getattr(thing, "hits", 0)
                    assert seen.seeds == thing.seeds
                    seen.check_edits()

    def check_predictions(self):
        """A client predicts what is shared and near, unless another zone runs it for a player."""
        home, shared = self.record.home, self.features.shared
        players = [client.player.id for client in self.clients]
        for client in self.clients:
            me = self.own(client)
            for post in self.middle_posts():
                counts = [self.chimes[client, post.id, kind] for kind in (tw.Raised, tw.Cancelled)]
                # A ghost's state is a little old, so one more may be predicted and then cancelled.
                assert counts in ([6, 0], [7, 1]), "an effect runs once, whichever zone raises it"
            for seen in client.view.all(self.post) + client.view.all(self.hero):
                if seen is me or (seen.owner and seen.owner.id not in players):
                    continue
                distance = math.dist((me.x, me.y), (seen.x, seen.y)) if shared == "near" else 0
                if shared == "none" or home.get(seen.id, home[me.id]) != home[me.id]:
                    assert not client.predicts(seen), seen
                elif not NEAR - 1 < distance < 1.2 * NEAR + 1:
                    assert client.predicts(seen) == (distance < NEAR), seen

    def check_edits(self):
        """Each edit was made once, whichever zone made it, and no other change crept in."""
        things = self.owned(self.hero)
        made = [number for calls in self.requests.values() for number, _ in calls]
        assert sorted(seed for thing in things for seed in thing.seeds) == sorted(
            [*made, *self.drawn]
        )
        for game in self.world.games:
            for thing in game.world.all(tw.Entity):
                thing.check_edits()


SEEDS = [n if n < 3 else pytest.param(n, marks=pytest.mark.soak) for n in range(120)]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_split_world_keeps_the_rules_of_one_server(seed):
    features, record = Features.draw(seed), Record()
    print(f"seed {seed}: {features}")
    bus = Direction(delay=features.bus_delay, jitter=0.001)
    with SimulatedWorld(make_game(features, record), seed, bus) as world:
        trial = Trial(world, features, record, seed)
        trial.play_out()
        trial.check_ticks_and_shots()
        trial.check_calls()
        trial.check_edits()
        trial.check_views()
        trial.check_predictions()
