"""Queries, radii, walls, fog and grids that are kept to one level."""

import enum
import math
import random

import pytest

import tickwire as tw
from tickwire.testing import Link, Simulation


class Metal(enum.Enum):
    GOLD, TIN = 1, 2


class Controls(tw.Input):
    use: bool = tw.press()


class Coin(tw.Entity):
    x: float = 0
    y: float = 0
    level: int = 0
    metal: Metal = Metal.GOLD
    name: str = ""
    hitbox = tw.Circle(1)


class Gem(Coin):
    cut: bool = False


class Bird(tw.Entity):
    """It has no level, so it is in all of them."""

    x: float = 0
    y: float = 0


def start(interest, *types, link=None, **settings):
    body = {"entities": (Coin, Gem, Bird, *types), "interest": interest, "controls": Controls}
    sim = Simulation(type("Tower", (tw.Game,), body | settings), seed=1)
    client = sim.join(link)
    sim.run(0.5)
    return sim, client, sim.game.players[0], sim.game.world


def names(entities):
    return "".join(each.name for each in entities)


def test_all_is_kept_to_the_values_of_fields_on_the_server_and_in_a_view():
    sim, client, player, world = start(None)
    world.spawn(Gem(name="a", level=1, cut=True), owner=player)
    gone = world.spawn(Coin(name="x", level=1))
    world.spawn(Coin(name="b", level=1, metal=Metal.TIN, x=5))
    world.spawn(Coin(name="c", level=2))
    world.spawn(Bird())
    world.despawn(gone)
    assert names(world.all(Coin, level=1)) == "ab"
    sim.run(0.5)
    for each, owner in ((world, player), (client.view, client.player)):
        assert names(each.all(Coin, level=1)) == names(each.all(tw.Entity, level=1)) == "ab"
        assert names(each.all(Coin, level=1, metal=Metal.GOLD)) == "a"
        assert names(each.all(Coin, cut=True)) == names(each.all(Coin, owner=owner)) == "a"
        assert names(each.all(Coin, name="c", x=0)) == "c"
        assert each.all(Coin, level=3) == each.all(Coin, level=None) == []
        assert names(each.overlap(Coin, tw.Circle(1), (0, 0), level=2)) == "c"
        assert names(hit.entity for hit in each.raycast(Coin, (9, 0), (-1, 0), level=1)) == "ba"
        with pytest.raises(tw.UsageError, match="no field named 'levle'; did you mean 'level'"):
            each.all(Coin, levle=1)
        with pytest.raises(tw.UsageError, match="Bird has no field named 'level'"):
            each.all(Bird, level=1)


@pytest.mark.parametrize("audience", ["all", "server"])
def test_prediction_and_a_rewind_find_only_the_players_level(audience, caplog):
    class Crate(tw.Entity):
        x: float = 0
        y: float = 0
        level: int = tw.field(audience=audience)
        hitbox = tw.Circle(1)

    class Hero(Crate):
        found: tuple[int, int] = (0, 0)

        def control(self, controls, dt):
            if controls.use:
                self.found = tuple(
                    len(world.overlap(Crate, tw.Circle(1), (0, 0), level=self.level))
                    for world in (self.world, self.world.as_seen_by(self.owner))
                )

    sim, client, player, world = start(tw.Group("level"), Crate, Hero, link=Link.named("typical"))
    hero = world.spawn(Hero(level=2), owner=player)
    for level in (0, 1, 2, 2):
        world.spawn(Crate(level=level))
    sim.run(1)
    client.update(Controls(use=True))
    sim.run(1)
    assert hero.found == client.view.get(hero.id).found == (3, 3)
    assert not client.stats.corrections and not caplog.records


def test_a_query_in_control_that_finds_another_level_is_warned_of_once(caplog):
    class Hero(Bird):
        level: int = 0
        found: int = 0

        def control(self, controls, dt):
            self.found = len(self.world.overlap(Coin, tw.Circle(1), (0, 0)))

    sim, _, player, world = start(tw.Group("level"), Hero)
    hero, _ = world.spawn(Hero(), owner=player), world.spawn(Coin(level=1))
    sim.run(0.5)
    assert hero.found == 1
    assert ["pass level=self.level" in each.message for each in caplog.records] == [True]


@pytest.mark.parametrize(
    "interest",
    [
        tw.Radius(100, 0, within="level"),
        tw.Radius(100, 0, within="level") & tw.Group("level") & tw.Rule(lambda *_: True),
        tw.FogOfWar(100, speed=0, within="level"),
    ],
)
def test_each_level_is_seen_only_from_the_entities_in_it(interest):
    sim, client, player, world = start(interest, tick_rate=20)
    rng = random.Random(1)

    def place():
        return {"x": rng.randrange(300) + 0.25, "y": rng.randrange(300)}

    own = [world.spawn(Gem(level=level, **place()), owner=player) for level in (0, 1)]
    things = [world.spawn(Coin(level=rng.randrange(4), **place())) for _ in range(40)]
    things += [world.spawn(Bird(**place())) for _ in range(5)]
    for turn in range(25):
        for each in rng.sample(things, 8) + own[: turn % 3]:
            if hasattr(each, "level") and rng.random() < 0.5:
                each.level = rng.randrange(4 + turn % 5)
            if rng.random() < 0.7:
                each.teleport(**place())
        sim.run(0.4)
        assert {each.id for each in client.view.all(tw.Entity)} == {
            thing.id
            for thing in things + own
            for eye in own
            if getattr(thing, "level", eye.level) == eye.level
            if math.dist((thing.x, thing.y), (eye.x, eye.y)) <= 100
        }


def test_a_spectator_sees_the_level_of_what_they_follow_or_of_their_own_attribute():
    sim, client, player, world = start(tw.Radius(100, within="level"))
    a, *_ = [world.spawn(Coin(name=name, level=ord(name))) for name in "abc"]
    player.viewpoint = a
    sim.run(0.5)
    assert names(client.view.all(Coin)) == "a"
    player.viewpoint, player.level = (0, 0), {ord("b"), ord("c")}
    sim.run(0.5)
    assert names(client.view.all(Coin)) == "bc"


class Floor(tw.Entity):
    level: int = 0
    tiles: tw.Grid[int] = tw.grid(256, 16, max=1, cell=4)


WALL = {1: tw.Walls([(40, -99, 40, 99)])}


@pytest.mark.parametrize("walls", [WALL, "by_level", "tiles"])
@pytest.mark.parametrize("vision", [tw.LineOfSight, lambda **rest: tw.FogOfWar(999, **rest)])
def test_each_level_has_its_own_walls(vision, walls):
    interest = vision(walls=walls, speed=1, within="level")
    sim, client, player, world = start(interest, Floor, by_level=WALL)
    world.spawn(Floor(level=1)).tiles.array[10, :] = 1
    world.spawn(Floor(level=2))
    for level, x, name in ((1, 10, "a"), (2, 70, "b")):
        world.spawn(Coin(level=level, x=x, y=30), owner=player)
        world.spawn(Gem(level=level, x=20, y=30, name=name))
        world.spawn(Gem(level=level, x=60, y=30, name=name.upper()))
    sim.run(0.5)
    assert names(client.view.all(Gem)) == "abB"


def test_a_levels_grid_is_sent_around_the_entities_in_that_level():
    sim, client, player, world = start(tw.Radius(50, within="level"), Floor)
    for level in range(3):
        world.spawn(Floor(level=level)).tiles.array[:] = 1
    first, _ = [world.spawn(Coin(level=n, x=x), owner=player) for n, x in ((0, 0), (1, 1000))]

    def known():
        sim.run(0.5)
        return {f.level: [f.tiles[x, 0] for x in (0, 125, 250)] for f in client.view.all(Floor)}

    assert known() == {0: [1, 0, 0], 1: [0, 0, 1]}
    first.x = 500
    assert known() == {0: [1, 1, 0], 1: [0, 0, 1]}
    first.level = 2
    assert known() == {1: [0, 0, 1], 2: [0, 1, 0]}


def test_a_level_can_be_an_entity_that_is_despawned():
    class Guest(Bird):
        room: Floor | None = None

    sim, client, player, world = start(tw.Radius(50, within="room"), Floor, Guest)
    rooms = [world.spawn(Floor()) for _ in range(2)]
    own = world.spawn(Guest(room=rooms[0]), owner=player)
    same, other = [world.spawn(Guest(room=room)) for room in rooms]

    def seen():
        sim.run(0.5)
        return [each.id for each in client.view.all(Guest)]

    assert seen() == [own.id, same.id]
    world.despawn(rooms[0])
    assert seen() == [own.id]
    own.room = same.room = rooms[1]
    assert seen() == [own.id, same.id, other.id]


def test_mistakes_are_refused_at_the_start():
    with pytest.raises(tw.DeclarationError, match="Radius: within needs a field named 'floor'"):
        start(tw.Radius(1, within="floor"))
    with pytest.raises(tw.DeclarationError, match="within is the name of a field"):
        tw.Radius(1, within=2)
    with pytest.raises(tw.DeclarationError, match="as in within='level'"):
        tw.LineOfSight(WALL, speed=1)
