"""Queries give just what testing every entity would, in every kind of world, and test few."""

import math
import random

import pytest
from hitbox_games import Keys, Thing, disturb, random_game, random_query, wander
from support import run_until

import tickwire as tw
from tickwire.cluster.simulation import SimulatedWorld
from tickwire.game import queries
from tickwire.game.accessors import shape_of
from tickwire.game.schema.shape import TELEPORTS, exact_state
from tickwire.testing import Link, Simulation

SEEDS = [n if n < 6 else pytest.param(n, marks=pytest.mark.soak) for n in range(120)]


def brute_force(world, name, arguments, options):
    """The exact tests, on every entity."""
    cls, *rest = arguments
    fields = {key: value for key, value in options.items() if key != "ignore"}
    left_out = options["ignore"].id if "ignore" in options else None
    everything = [each for each in world.all(cls, **fields) if each.id != left_out]
    return getattr(queries, name)(lambda sweep: everything, *rest)


def check(world, kinds, dice, things, count):
    """Returns how many were found. All the queries come first, since `all` draws a whole view."""
    asked = [random_query(dice, kinds, things) for _ in range(count if things else 0)]
    answers = [getattr(world, name)(*arguments, **options) for name, arguments, options in asked]
    for query, answer in zip(asked, answers, strict=True):
        assert answer == brute_force(world, *query), query
    return sum(map(len, answers))


def check_each_is_found(world):
    """A ray that ends on an entity's surface is the first to miss it if its bounds are wrong."""
    things = world.all(Thing)
    for thing in things:
        heading = (math.cos(thing.id + world.time), math.sin(thing.id + world.time))
        start = (thing.x - 9 * heading[0], thing.y - 9 * heading[1])
        for hit in queries.raycast(lambda sweep, only=thing: [only], start, heading, 20):
            near = [at + (hit.distance - 0.01) * h for at, h in zip(start, heading, strict=True)]
            assert thing in [
                each.entity for each in world.raycast(type(thing), near, heading, 0.02)
            ]
    return len(things)


def ignore(world, kinds, dice, player):
    pass


@pytest.mark.parametrize("seed", SEEDS)
def test_queries_between_changes_of_every_kind(seed):
    game, kinds = random_game(seed, ignore)
    sim, dice, found = Simulation(game, seed=seed), random.Random(seed), 0
    world = sim.game.world
    for turn in range(40):
        disturb(world, kinds, dice, seed)
        found += check(world, kinds, dice, world.all(Thing), 3)
        if turn % 2:
            check_each_is_found(world)
        if turn % 20 == 19:
            sim.run(1 / 60)
    assert found > 0


@pytest.mark.parametrize("seed", SEEDS)
def test_queries_in_a_rewound_world_in_prediction_and_in_a_view(seed):
    found = {"rewound": 0, "predicted": 0, "view": 0}

    def visit(world, kinds, dice, player):
        if world.is_authority and dice.random() < 0.2:
            seen = world.as_seen_by(player)
            found["rewound"] += check(seen, kinds, dice, world.all(Thing), 3)
            check_each_is_found(seen)
        elif not world.is_authority and world.time % 16 == 0:
            found["predicted"] += check_each_is_found(world)

    game, kinds = random_game(seed, visit, send_rate=[60, 20][seed % 2])
    sim, dice = Simulation(game, seed=seed), random.Random(seed)
    client = sim.join(Link.named(["typical", "bad", "awful"][seed // 2 % 3]), wander)
    run_until(sim, lambda: client.connected)
    for _ in range(6):
        sim.run(0.25)
        found["view"] += check(client.view, kinds, dice, client.view.all(Thing), 5)
        check_each_is_found(client.view)
    assert all(found.values()), found


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_queries_on_rollback_peers(seed):
    found = []

    def visit(world, kinds, dice, player):
        if dice.random() < 0.1:
            found.append(check_each_is_found(world))

    game, _ = random_game(seed + 1, visit)
    sim = Simulation(game, seed=seed, mode="rollback", players=2)
    peers = [sim.join(Link(rtt=0.1), wander) for _ in range(2)]
    sim.run(0.8)
    for _ in range(10):
        sim.run(1 / 30)
        found += [check_each_is_found(peers[0].view) for _ in range(2)]
    assert sum(found) > 500


class Post(tw.Entity):
    hitbox = tw.Circle(0.5)
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)


class Walker(Post):
    def step(self, dt):
        self.y += 1


class Gun(tw.Entity):
    def control(self, controls, dt):
        pass


class Field(tw.Game):
    controls, entities = Keys, (Post, Walker, Gun)

    def on_join(self, player):
        self.world.spawn(Gun(), owner=player)


def test_a_zone_finds_its_ghosts_as_they_move():
    class Split(Field):
        zones = tw.Zones((0, 0, 2000, 2000), (2, 1))
        interest = tw.Radius(100)

        def on_start(self):
            for index in range(20 * (self.zone.area.left < 1000)):
                self.world.spawn(Walker(x=990, y=5 * index))

        def step(self, dt):
            walkers = self.world.all(Walker)
            for walker in walkers * 2:
                assert self.world.overlap(Post, tw.Circle(0.1), (walker.x, walker.y)) == [walker]
            ghosts.update((each.id, each.y) for each in walkers if not self.zone.owns(each))

    ghosts = set()
    with SimulatedWorld(Split) as sim:
        sim.add_node()
        run_until(sim, lambda: len(ghosts) > 200, limit=10)


@pytest.fixture
def tested(monkeypatch):
    """The entities that have been given an exact test."""
    found, solids = [], queries._solids
    monkeypatch.setattr(queries, "_solids", lambda e, n: (found.append(e), solids(e, n))[1])
    return found


def test_only_what_is_near_is_given_an_exact_test(tested):
    world = Simulation(Field).game.world
    posts = [world.spawn(Post(x=at % 30 * 5, y=at // 30 * 5)) for at in range(900)]
    for post in posts[::5]:
        post.x += 1
        assert world.overlap(Post, tw.Circle(1), (post.x, post.y)) == [post]
        assert [hit.entity for hit in world.raycast(Post, (post.x, post.y - 1), (0, 1), 2)] == [
            post
        ]
    assert len(tested) == 2 * 180


def test_an_array_that_is_kept_can_be_written_between_queries():
    world = Simulation(Field).game.world
    walkers = [world.spawn(Walker(x=5 * at)) for at in range(50)]
    ys = world.columns(Walker).y
    for turn in range(100):
        ys[7] = turn
        assert world.overlap(Walker, tw.Circle(0.1), (35, turn)) == [walkers[7]]


def test_a_shot_draws_only_what_is_near_it(tested):
    copies = []

    class Counted(Walker):
        def __new__(cls, **fields):
            copies.append(cls)
            return super().__new__(cls)

    sim = Simulation(type("Counting", (Field,), {"entities": (Counted, Gun)}))
    walkers = [sim.game.world.spawn(Counted(x=5 * at)) for at in range(100)]
    sim.join(Link(rtt=0.1), lambda client: Keys())
    sim.run(1)
    copies.clear()
    seen = sim.game.world.as_seen_by(sim.game.players[0])
    (hit,) = seen.raycast(Counted, (35, 0), (0, 1))
    assert (hit.entity.id, hit.entity.y) == (walkers[7].id, pytest.approx(seen.time))
    assert seen.get(walkers[9].id).y == hit.entity.y < walkers[9].y
    assert (len(tested), len(copies)) == (1, 2)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_a_projectile_finds_every_entity_where_the_snapshots_had_it(seed):
    """The oracle interpolates one entity at a time, from states that are copied at each tick."""
    states, checked = {}, []

    class Dart(tw.Entity):
        starts_in_past = True

        def step(self, dt):
            if self.world.as_seen_by(self.owner).time <= self.world.time - 1:
                checked.append(check_is_past(self.world, self.owner, states))
                check_each_is_found(self.world)
            self.world.despawn(self)

    def visit(world, kinds, dice, player):
        if world.time % 7 == 0 and world.time > 40:
            world.spawn(Dart(), owner=player)

    game, _ = random_game(5 * seed + 1, visit, entities=(Dart,))
    sim = Simulation(game, seed=seed)
    sim.join(Link(rtt=0.15, jitter=0.02), wander, fps=47)
    for _ in range(120):
        sim.run(1 / 60)
        states[sim.game.tick] = {each.id: state_of(each) for each in sim.game.world.all(Thing)}
    assert sum(checked) > 200


def state_of(thing):
    shape = shape_of(thing)
    exact = exact_state(shape.sent, [getattr(thing, field.name) for field in shape.sent])
    return shape.layout.dequantise(shape.layout.quantise(exact))


def check_is_past(world, shooter, states):
    time, count = world.as_seen_by(shooter).time, 0
    before, after = states[math.floor(time)], states[math.ceil(time)]
    for thing in world.all(Thing):
        start, end, shape = before.get(thing.id), after.get(thing.id), shape_of(thing)
        if thing.owner is None and start and start[TELEPORTS] == state_of(thing)[TELEPORTS]:
            drawn = shape.layout.blend(start, end, time % 1, start)
            for name in (*thing.axes, "heading"):
                if name != "heading" or name in shape.pose.converted:
                    assert getattr(thing, name) == drawn[shape.lanes_of[name].start], (thing, name)
            count += 1
    return count


def test_riders_are_found_wherever_a_carrier_with_no_hitbox_takes_them():
    class Raft(tw.Entity):
        x: float
        y: float

    world = Simulation(type("Lake", (Field,), {"entities": (Post, Raft)})).game.world
    raft, posts = world.spawn(Raft()), [world.spawn(Post(x=at)) for at in range(2, 20, 2)]
    for post in posts:
        post.attach(raft)
    for turn in range(5):
        raft.y = 100 * turn
        for post in posts * 5:
            assert world.overlap(Post, tw.Circle(0.1), (post.x, 100 * turn)) == [post]


def test_a_target_is_hit_where_it_was_extrapolated_to():
    class Runner(Post):
        def step(self, dt):
            self.y += 10

    sim = Simulation(type("Track", (Field,), {"entities": (Runner, Gun)}))
    sim.game.world.spawn(Runner())
    link, beyond = Link(rtt=0.1), 0
    sim.join(link, lambda client: Keys())
    sim.run(1)
    link.down.loss = 1
    for _ in range(20):
        sim.run(1 / 60)
        seen = sim.game.world.as_seen_by(sim.game.players[0])
        (runner,) = seen.all(Runner)
        assert seen.overlap(Runner, tw.Circle(0.1), (0, runner.y)) == [runner]
        beyond = max(beyond, runner.y - 10 * 60)
    assert beyond > 30
