"""`__post_init__` on each copy of an entity, `copy.copy`, and the errors of a missing local."""

import abc
import copy
from typing import Generic, Protocol, TypeVar

import pytest
from arena import Controls
from support import game_with, joined, own

import tickwire as tw
from tickwire.game.declaration_warnings import unloaded
from tickwire.game.game import schema_of
from tickwire.testing import Link, Simulation


class Spark(tw.Entity):
    pass


class Camp(tw.Entity):
    recruits: int = 0
    roll: list[int]

    def __post_init__(self):
        self.banner = "red"

    @tw.rpc("all")
    def cheer(self):
        self.game.cheers += 1


class Scout(tw.Entity):
    x: float = 0
    size: int = 0
    deck: list[int] = tw.field(audience="server")
    camp: Camp | None = None

    def __post_init__(self):
        self.found = [*getattr(self, "found", []), (self.size, self.camp.banner)]
        self.size += 1
        self.deck = [1, 2, 3]
        self.top = self.deck.pop()
        self.camp.recruits += 1
        self.camp.roll.append(7)
        self.camp.world.spawn(Spark())
        self.camp.cheer()

    def control(self, controls, dt):
        self.x += controls.dx * dt * self.top


class Hike(tw.Game):
    controls, entities = Controls, (Scout, Camp, Spark)
    cheers = 0

    def on_join(self, player):
        self.world.spawn(Scout(size=4, camp=self.world.spawn(Camp())), owner=player)


def assert_set_up_once(world, scouts):
    found = world.all(Scout)
    assert len(found) == len(world.all(Spark)) == scouts
    for scout in found:
        assert scout.found in ([(4, "red")], [(5, "red")])  # The first is the original's.
        assert (scout.size, scout.top, scout.camp.recruits, scout.camp.roll) == (5, 3, 1, [7])


@pytest.mark.parametrize("mode", ["server", "rollback", "lockstep"])
def test_it_runs_once_on_each_copy_and_in_a_replay_and_changes_only_locals(mode, tmp_path):
    rules = {} if mode == "server" else {"players": 1}
    sim = Simulation(Hike, mode=mode, record=tmp_path / "hike.twr", **rules)
    clients = []
    for _ in range(2):
        wander = lambda client: Controls(dx=client.stats.frames // 7 % 2)  # noqa: E731
        clients.append(sim.join(Link.named("typical"), wander))
        sim.run(1.5)
    for client in clients:
        assert_set_up_once(client.view, 2)
        assert own(client, Scout).found == [(5, "red")]
        assert own(client, Scout).x > 0.3
        assert client.game.cheers <= 2
        if mode == "server":
            assert own(client, Scout).deck == []
        else:
            assert_set_up_once(client.simulated.world, 2)
    sim.close()
    with tw.Replay(Hike, tmp_path / "hike.twr") as replay:
        for seconds in (2.7, 0.1, 2.7):
            replay.seek(seconds)
        assert_set_up_once(replay.view, 2)


def test_it_runs_once_on_a_new_host():
    class Moving(Hike):
        host_migration = True

    sim = Simulation(Moving)
    host, guest = sim.join(host=True), sim.join()
    sim.run(0.5)
    sim.game.world.all(Scout)[0].owner = None
    sim.run(0.5)
    host.close()
    sim.run(1.5)
    assert guest.server
    assert_set_up_once(sim.game.world, 2)
    assert_set_up_once(guest.view, 2)
    assert [scout.deck for scout in sim.game.world.all(Scout)] == [[1, 2]] * 2


def test_a_copy_changes_neither_a_predicted_entity_nor_its_random_numbers():
    class Leader(tw.Entity):
        x: float = 0
        followers: int = 0

        def control(self, controls, dt):
            self.x += self.game.random.random()
            self.world.all(Follower)
            self.x += self.game.random.random()
            counts.add(self.followers)

    class Follower(tw.Entity):
        leader: Leader | None

        def __post_init__(self):
            self.luck = self.leader.game.random.random()
            if self.id:
                self.leader.followers += 1

    counts = set()
    sim, client = joined(game_with(Leader, Follower), "perfect")
    before = client.stats.corrections
    sim.game.world.spawn(Follower(leader=sim.game.world.all(Leader)[0]))
    sim.run(0.5)
    assert 0 <= client.view.all(Follower)[0].luck < 1
    assert (counts, client.stats.corrections) == ({0}, before)


def test_the_view_has_the_locals_that_prediction_sets_but_its_own_helpers():
    class Legs:
        def __init__(self, body):
            self.body = body

    class Runner(tw.Entity):
        x: float = 0

        def __post_init__(self):
            self.legs, self.rect, self.facing, self.colour = [Legs(self)], [0], 0, "grey"

        def control(self, controls, dt):
            self.legs[0].body.x += dt
            self.rect[0], self.facing = self.x, self.colour

    sim, client = joined(game_with(Runner), "typical")
    spare = sim.game.world.spawn(Runner())
    sim.run(0.5)
    for runner in client.view.all(Runner):
        runner.colour = "red"
    spare.owner = sim.game.players[0]
    sim.run(1)
    for runner in client.view.all(Runner):
        assert (runner.legs[0].body, runner.colour, runner.facing) == (runner, "red", "red")
        assert runner.rect[0] == pytest.approx(runner.x, abs=0.1) and runner.x > 0.5


def test_it_runs_before_constrain_and_before_a_call_to_an_entity_that_was_never_drawn():
    class Bell(tw.Entity):
        x: float = 0

        def __post_init__(self):
            self.limit = self.x

        def constrain(self):
            self.x = min(self.x, self.limit)

        @tw.rpc("all")
        def ring(self):
            heard.append(self.limit)

    heard = []
    sim, client = joined(game_with(Bell))
    brief = sim.game.world.spawn(Bell(x=3))
    brief.ring()
    sim.game.world.despawn(brief)
    sim.run(0.5)
    assert (heard, own(client, Bell).limit) == ([3], 0)


def test_an_error_on_a_copy_says_so_and_leaves_its_fields_alone():
    class Fussy(tw.Entity):
        count: int = 1

        def __post_init__(self):
            self.count += 1
            assert not self.id

    with pytest.raises(AssertionError, match="This is a copy"):
        joined(game_with(Fussy))
    _, client = joined(game_with(Fussy), raise_errors=False)
    assert own(client, Fussy).count == 2


class Stack(tw.Entity):
    count: int = 10
    marks: list[list[int]]
    twin: "Stack | None" = None

    def __post_init__(self):
        self.count += 1
        self.on_use = self.use

    def use(self):
        return self


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("where", ["unspawned", "spawned", "despawned", "view"])
def test_a_copy_is_unspawned_and_shares_only_what_it_refers_to(duplicate, where):
    sim, client = joined(game_with(Stack))
    world = sim.game.world
    (other,) = world.all(Stack)
    stack = Stack(count=4, marks=[[1]], twin=other, owner=other.owner)
    if where != "unspawned":
        world.spawn(stack)
        sim.run(0.3)
    if where == "despawned":
        world.despawn(stack)
    if where == "view":
        stack = client.view.get(stack.id)
    stack.notes = [stack.twin, stack.owner, stack]

    new = duplicate(stack)
    assert (type(new), new.id, new.count, new.marks) == (Stack, 0, 5, [[1]])
    assert new.twin is new.notes[0] is stack.twin
    assert new.owner is new.notes[1] is stack.owner
    assert new.notes[2] is (stack if duplicate is copy.copy else new)
    assert new.on_use() is new
    new.marks[0].append(2)
    new.count = 2
    assert (stack.count, stack.marks) == (5, [[1]])
    assert world.spawn(new).twin is other
    sim.run(0.3)
    assert client.view.get(new.id, Stack).marks == [[1, 2]]


def test_get_with_a_type_finds_only_that_type():
    world = Simulation(Hike).game.world
    camp = world.spawn(Camp())
    assert [world.get(camp.id, cls) for cls in (Camp, tw.Entity, Spark)] == [camp, camp, None]


def test_fields_without_names_and_an_annotated_game_are_told_what_to_write():
    with pytest.raises(TypeError, match=r"by name, as in Scout\(x=1, size=2\)"):
        Scout(1, 2)
    with pytest.raises(tw.DeclarationError, match=r'class Hero\(tw.Entity\["YourGame"\]\)'):

        class Hero(tw.Entity):
            game: Hike


def test_an_entity_may_be_generic_abstract_or_of_a_protocol():
    T = TypeVar("T")

    class Named(Protocol):
        def name(self): ...

    class Box(Named, Generic[T], tw.Entity["Hike"]):
        size: int = 1

    class Shape(tw.Entity, abc.ABC):
        @abc.abstractmethod
        def area(self): ...

    assert isinstance(Box[int](size=2), Box) and not isinstance(Spark(), Box)
    with pytest.raises(TypeError, match="abstract"):
        Shape()


class Walker(tw.Entity):
    x: float = 0

    def control(self, controls, dt):
        self.x = self.game.level[0]


def load_level(self):
    self.level = [3]


@pytest.mark.parametrize("body", [{}, {"level": None}, {"level": ()}])
def test_level_data_from_on_start_is_missed_with_an_error_that_names_the_cure(body):
    game = game_with(Walker, on_start=load_level, **body)
    with pytest.raises(Exception, match=r"'level'.* on this client.*game's __post_init__"):
        joined(game)
    (note,) = unloaded(schema_of(game).shapes)
    assert "Walker is predicted, and reads Game.level, but on_start" in note


def test_level_data_from_post_init_is_found():
    game = game_with(Walker, __post_init__=load_level, on_start=lambda self: self.level[0])
    assert own(joined(game)[1], Walker).x == 3
    assert not list(unloaded(schema_of(game).shapes))


def test_a_local_from_init_is_missed_with_an_error_that_names_the_cure():
    class Runner(tw.Entity):
        def __init__(self):
            self.speed = 2

        def control(self, controls, dt):
            assert self.speed

    with pytest.raises(AttributeError, match=r"'speed' on this client.*in __post_init__"):
        joined(game_with(Runner))
