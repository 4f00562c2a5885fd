import math
import random

import pytest
from arena import Controls
from hypothesis import given, settings
from hypothesis import strategies as st
from internals import link_of
from support import frames, joined, own, run_until

import tickwire as tw
from tickwire.testing import Link, Simulation


class Unit(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    team: int
    note: str
    cloaked: bool = tw.field(audience="server")
    target: "Unit | None"
    friends: "list[Unit]"
    hitbox = tw.Circle(1)

    @tw.rpc("all")
    def shout(self, word: str) -> None:
        self.game.log.append((self.id, word))


class Flag(tw.Entity):
    x: float
    y: float
    interest = tw.Always()


class Score(tw.Entity):
    points: int


class Field(tw.Game):
    tick_rate = 30
    controls = Controls
    entities = (Unit, Flag, Score)
    interest = tw.Radius(100, margin=10)

    leader: Unit | None

    def __post_init__(self):
        self.log = []

    def on_join(self, player):
        self.world.spawn(Unit(), owner=player)

    @tw.rpc("all")
    def point(self, must: Unit, may: Unit | None, many: list[Unit]) -> None:
        self.log.append((must.id, may and may.id, [each.id for each in many]))

    @tw.rpc("server")
    def find(self, id: int) -> Unit | None:
        return self.world.get(id)


def field_with(interest, **namespace):
    return type("Game", (Field,), {"interest": interest, **namespace})


def ids(client, cls=Unit):
    return {each.id for each in client.view.all(cls)}


def test_an_entity_comes_in_at_the_radius_and_leaves_past_the_margin():
    sim, client = joined(Field)
    unit, events = sim.game.world.spawn(Unit(x=105)), []
    for x, visible in [
        (105, False),
        (99, True),
        (109, True),
        (101, True),
        (111, False),
        (105, False),
    ]:
        unit.x = x
        for _ in frames(sim, 0.3):
            events += [e for e in client.events if isinstance(e, tw.Spawned | tw.Despawned)]
        assert (unit.id in ids(client)) == visible
    assert [type(event) for event in events] == [tw.Spawned, tw.Despawned]
    assert events[1].hidden


def test_a_despawn_in_sight_is_not_called_hidden():
    sim, client = joined(Field)
    unit = sim.game.world.spawn(Unit())
    sim.run(0.3)
    sim.game.world.despawn(unit)
    events = [event for _ in frames(sim, 0.3) for event in client.events]
    assert [event.hidden for event in events] == [False]


def test_the_third_dimension_counts_for_the_types_that_have_it():
    class Bird(Unit):
        z: float

    def on_join(self, player):
        player.viewpoint = (0, 0, 500)

    sim, client = joined(field_with(tw.Radius(100), entities=(Unit, Bird), on_join=on_join))
    near, _, flat = map(sim.game.world.spawn, [Bird(x=50, z=450), Bird(z=0), Unit(x=50)])
    sim.run(0.3)
    assert ids(client) == {near.id, flat.id}


def test_what_is_always_visible_or_nowhere_or_ones_own_is_seen_from_anywhere():
    sim, client = joined(Field)
    (player,), world = sim.game.players, sim.game.world
    player.viewpoint = (0, 0)
    wanted = [world.spawn(Flag(x=1e6)), world.spawn(Score()), world.spawn(Unit(x=1e6), player)]
    world.spawn(Unit(x=1e6))
    sim.run(0.3)
    assert ids(client, tw.Entity) == {1, *(each.id for each in wanted)}


def test_a_player_with_no_entity_sees_from_a_viewpoint():
    sim, client = joined(field_with(tw.Radius(100), on_join=lambda self, player: None))
    west, east = sim.game.world.spawn(Unit(x=-500)), sim.game.world.spawn(Unit(x=500))
    (player,) = sim.game.players
    for viewpoint, seen in [
        (None, set()),
        ((-450, 0), {west.id}),
        (east, {east.id}),
        ([east, (-450, 0)], {west.id, east.id}),
        (None, set()),
    ]:
        player.viewpoint = viewpoint
        sim.run(0.3)
        assert ids(client) == seen


@pytest.mark.parametrize("viewpoint", ["here", 5, (1, math.nan), (1, 2, 3, 4), Score()])
def test_a_bad_viewpoint_fails_where_it_is_set(viewpoint):
    with pytest.raises((TypeError, ValueError), match="viewpoint"):
        tw.Player(1).viewpoint = viewpoint


def test_groups_come_from_the_player_or_else_from_their_entities():
    sim, client = joined(field_with(tw.Group("team")))
    (player,), world = sim.game.players, sim.game.world
    red, blue = world.spawn(Unit(x=1e6, team=1)), world.spawn(Unit(team=2))
    steps = [
        (world.get(1), 1, {red.id}),
        (blue, 1, {red.id, blue.id}),
        (red, 3, {blue.id}),
        (player, 3, {red.id}),
        (player, {1, 3}, {red.id, blue.id}),
        (player, None, set()),
    ]
    for who, team, seen in steps:
        who.team = team
        sim.run(0.3)
        assert ids(client) == {1} | seen


def test_a_rule_that_raises_hides_the_entity():
    game = field_with(tw.Rule(lambda player, unit: 1 / unit.team), entities=(Unit,))
    sim, client = joined(game, raise_errors=False)
    _, shown = sim.game.world.spawn(Unit(team=0)), sim.game.world.spawn(Unit(team=1))
    sim.run(0.3)
    assert ids(client) == {1, shown.id}


@pytest.mark.parametrize(
    ("declare", "words"),
    [
        (lambda: field_with(360), "tw.Radius"),
        (lambda: field_with(tw.Group("teem")), "teem"),
        (lambda: field_with(tw.Group("friends")), "cannot change in place"),
        (lambda: field_with(tw.Radius(9), entities=(Score,)), "position"),
        (lambda: tw.Radius(9) or tw.Group("team"), "with | and &"),
        (lambda: tw.Radius(0), "positive"),
        (lambda: tw.Radius(9, margin=-1), "margin"),
        (lambda: tw.Rule(lambda unit: True), "player, entity"),
    ],
)
def test_a_mistake_in_an_interest_fails_at_import(declare, words):
    with pytest.raises(tw.DeclarationError, match=words):
        declare()


def test_references_to_a_hidden_entity_read_as_gone_until_it_is_seen():
    sim, client = joined(Field)
    world = sim.game.world
    near, far, mine = world.spawn(Unit(x=1)), world.spawn(Unit(x=500)), own(client, Unit)
    world.get(1).target, world.get(1).friends, sim.game.leader = far, [far, near], far
    for x, named in [(500, None), (50, far.id), (500, None)]:
        far.x = x
        sim.run(0.5)
        assert (mine.target and mine.target.id) == named
        assert (client.game.leader and client.game.leader.id) == named
        assert [each.id for each in mine.friends] == [id for id in (named, near.id) if id]


def test_calls_and_replies_treat_a_hidden_entity_as_gone():
    sim, client = joined(Field, "bad")
    near, far = sim.game.world.spawn(Unit(x=1)), sim.game.world.spawn(Unit(x=500))
    far.shout("all")
    far.shout.to(sim.game.players)("aimed")
    sim.game.point(far, near, [])
    sim.game.point(near, far, [far, near])
    near.shout("heard")
    requests = client.game.find(near.id), client.game.find(far.id)
    sim.run(2)
    assert client.game.log == [(near.id, None, [near.id]), (near.id, "heard")]
    assert [request.status for request in requests] == ["confirmed"] * 2
    assert [request.result for request in requests] == [client.view.get(near.id), None]


@pytest.mark.parametrize("seed", range(4))
def test_a_call_runs_even_if_its_entity_is_seen_only_for_that_tick(seed):
    sim, client = joined(Field, "awful", seed=seed)
    unit = sim.game.world.spawn(Unit(x=500))
    for count in range(12):
        unit.teleport(x=5, note="a" * 300 * (count % 2))
        unit.shout(str(count))
        sim.run(1 / 30)
        unit.teleport(x=500, note="secret")
        sim.run(count * 0.1 + 1 / 30)
    sim.run(5)
    assert client.game.log == [(unit.id, str(count)) for count in range(12)]
    assert ids(client) == {1}
    assert link_of(client).receiver.replicas[unit.id].last[2] == 500  # x, in steps


def test_a_player_hears_how_their_last_entity_died():
    sim, client = joined(Field)
    killer, victim = sim.game.world.spawn(Unit(x=50)), sim.game.world.get(1)
    sim.run(0.3)
    sim.game.point(killer, victim, [])
    sim.game.world.despawn(victim)
    sim.run(0.5)
    assert client.game.log == [(killer.id, victim.id, [])]
    assert ids(client) == set()


def test_what_a_client_is_sent_does_not_depend_on_what_is_hidden():
    def transcript(busy):
        sim, rng = Simulation(Field, seed=1), random.Random(1)
        world = sim.game.world
        near, hidden = world.spawn(Unit()), [world.spawn(Unit(x=500)) for _ in range(9)]
        client = sim.join(Link(rtt=0.1))
        sent = []
        sim.network.taps.append(lambda datagram, *_: sent.append((sim.now, datagram)))
        for tick in range(90):
            near.x = math.sin(tick)
            if busy:
                unit = rng.choice(hidden)
                unit.x, unit.note = rng.uniform(200, 900), "x" * rng.randrange(900)
                unit.shout("hello")
                sim.game.point(unit, None, hidden)
                sim.game.leader = unit
                if tick % 20 == 19:
                    world.despawn(hidden.pop())
            near.target, near.friends = hidden[tick % 3 * busy], hidden[: tick % 5 * busy + 1]
            sim.run(1 / 30)
        assert ids(client) == {near.id, 11}
        return sent

    assert transcript(busy=True) == transcript(busy=False)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("away", [1, 3, 12, 60])
def test_an_entity_that_leaves_changes_and_comes_back_is_one_current_copy(seed, away):
    sim, client = joined(Field, "awful", seed=seed)
    unit = sim.game.world.spawn(Unit(x=90, note="old"))
    run_until(sim, lambda: unit.id in ids(client))
    copy = client.view.get(unit.id)
    unit.x, unit.note = 500, "new"
    sim.run(away / 30)
    unit.x = 80
    for _ in frames(sim, 2):
        assert all(each.x < 91 for each in client.view.all(Unit))
    assert client.view.all(Unit) == [own(client, Unit), copy]
    assert (copy.x, copy.note) == (80, "new")


def test_a_rewind_has_only_what_the_player_could_see():
    seen = {}

    def step(self, dt):
        for player in self.players:
            if player.inputs.used:
                past = self.world.as_seen_by(player)
                seen[past.time] = {unit.id: unit.x for unit in past.all(Unit)}
        for index, unit in enumerate(self.world.all(Unit)[1:]):
            unit.x = 100 + 40 * math.sin(self.tick / 9 + index)

    drawn = {}

    def play(client):
        drawn[client.view.time] = {unit.id: unit.x for unit in client.view.all(Unit)}

    sim, _ = joined(field_with(Field.interest, step=step), Link(rtt=0.15), play)
    for _ in range(8):
        sim.game.world.spawn(Unit(x=500))
    sim.run(6)
    both = seen.keys() & drawn.keys()
    assert len(both) > 150
    assert len({len(seen[time]) for time in both}) > 2
    assert all(seen[time] == drawn[time] for time in both)


def uncloaked(player, unit):
    return not unit.cloaked


RADIUS, TEAM, RULE = tw.Radius(100, margin=0), tw.Group("team"), tw.Rule(uncloaked)
INTERESTS = [
    (RADIUS, lambda near, team, rule: near),
    (RADIUS | TEAM, lambda near, team, rule: near or team),
    (RADIUS & TEAM, lambda near, team, rule: near and team),
    (RADIUS & RULE | TEAM, lambda near, team, rule: (near and rule) or team),
    (TEAM & RULE, lambda near, team, rule: team and rule),
]


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 3)
@given(st.sampled_from(INTERESTS), st.integers(), st.sampled_from(["perfect", "awful"]))
def test_views_end_as_a_plain_search_of_the_world_says(pair, seed, link):
    interest, oracle = pair
    sim, rng = Simulation(field_with(interest, entities=(Unit,)), seed), random.Random(seed)
    clients, world = [sim.join(Link.named(link), fps=30) for _ in range(3)], sim.game.world
    run_until(sim, lambda: all(client.connected for client in clients))

    def place():
        # 6400 is where the grid folds over.
        return {axis: rng.uniform(-200, 200) + rng.choice([0] * 9 + [6400]) for axis in "xy"}

    for _ in range(3):
        for _ in range(20):
            units = world.all(Unit)
            for unit in rng.sample(units, len(units) // 2):
                unit.x, unit.y = unit.x + rng.gauss(0, 9), unit.y + rng.gauss(0, 9)
            unit, player = rng.choice(units), rng.choice(sim.game.players)
            match rng.randrange(8):
                case 0:
                    unit.teleport(**place())
                case 1:
                    unit.owner = rng.choice([player, None])
                case 2:
                    unit.team, unit.cloaked = rng.randrange(3), rng.random() < 0.5
                case 3:
                    player.viewpoint = rng.choice([None, unit, tuple(place().values())])
                case 4:
                    unit.target, unit.friends = rng.choice(units), rng.choices(units, k=3)
                case 5 if len(units) > 1:
                    world.despawn(unit)
            world.spawn(Unit(**place(), team=rng.randrange(3)))
            sim.run(rng.choice([1, 1, 5]) / 30)
        sim.run(3)
        for client in clients:
            (player,) = [each for each in sim.game.players if each.id == client.player.id]
            mine = [unit for unit in world.all(Unit) if unit.owner is player]
            eyes = mine if player.viewpoint is None else [player.viewpoint]
            eyes = [eye if isinstance(eye, tuple) else (eye.x, eye.y) for eye in eyes]
            expected = {unit.id for unit in mine} | {
                unit.id
                for unit in world.all(Unit)
                if oracle(
                    any(math.dist(eye, (unit.x, unit.y)) <= 100 for eye in eyes),
                    unit.team in {each.team for each in mine},
                    not unit.cloaked,
                )
            }
            assert ids(client) == expected
            for copy in client.view.all(Unit):
                unit = world.get(copy.id)
                assert (copy.x, copy.y) == pytest.approx((unit.x, unit.y), abs=0.00501)
                assert [f.id for f in copy.friends] == [
                    f.id for f in unit.friends if f.id in expected
                ]


def test_a_call_is_judged_by_where_its_entity_was_when_it_was_made():
    sim, client = joined(Field, "typical")
    first, second = sim.game.world.spawn(Unit(x=5)), sim.game.world.spawn(Unit(x=5))
    sim.run(1)
    first.shout("before")
    first.teleport(x=500)
    second.teleport(x=500)
    second.shout("after")
    sim.run(1)
    assert client.game.log == [(first.id, "before")]
    assert link_of(client).receiver.replicas[first.id].last[2] == 500  # x, in steps


def test_a_handler_finds_a_long_value_that_was_set_just_before_its_entity_left():
    sim, client = joined(Field, "typical")
    unit = sim.game.world.spawn(Unit(x=5))
    sim.run(1)
    copy = client.view.get(unit.id)
    unit.note = "a" * 400
    unit.shout("look")
    sim.run(1 / 30)
    unit.teleport(x=500, note="secret")
    run_until(sim, lambda: client.game.log)
    assert copy.note == "a" * 400


@pytest.mark.parametrize("setting", [{"send_rate": 1}, {"motion": tw.DeadReckoning(1, timeout=9)}])
def test_values_that_were_held_back_while_it_was_hidden_are_never_sent(setting):
    spy_type = type("Spy", (Unit,), {"step": lambda self, dt: None, **setting})
    game = field_with(tw.Rule(uncloaked), entities=(Unit, spy_type))
    sim, client = joined(game)
    spy = sim.game.world.spawn(spy_type(cloaked=True))
    sim.run(2)
    spy.teleport(x=5.5, note="secret")
    sim.run(0.1)
    spy.x, spy.note, spy.cloaked = 5, "", False
    seen = {(each.x, each.note) for _ in frames(sim, 2) for each in client.view.all(spy_type)}
    assert seen == {(5, "")}


def test_a_new_owner_is_not_sent_what_a_rate_held_back_for_the_old_one():
    class Chest(tw.Entity):
        code: int = tw.field(audience="owner", rate=1)

    sim, client = joined(field_with(None, entities=(Unit, Chest)))
    chest = sim.game.world.spawn(Chest(), sim.game.add_bot())
    sim.run(2)
    chest.code = 1234
    sim.run(0.1)
    chest.code, chest.owner = 0, sim.game.players[0]
    assert {client.view.get(chest.id).code for _ in frames(sim, 2)} == {0}


def test_a_group_by_reference_ends_when_what_it_names_goes():
    sim, client = joined(field_with(tw.Group("target")))
    leader = sim.game.players[0].target = sim.game.world.spawn(Unit())
    member = sim.game.world.spawn(Unit(target=leader))
    sim.run(0.3)
    assert ids(client) == {1, member.id}
    sim.game.world.despawn(leader)
    sim.run(0.3)
    assert ids(client) == {1}


def test_interest_cannot_be_assigned_on_one_object():
    for target in (Unit(), Flag(), Field()):
        with pytest.raises(tw.UsageError, match="class body"):
            target.interest = tw.Always()
