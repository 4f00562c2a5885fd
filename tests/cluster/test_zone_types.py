"""Structures, unions, collections and grids in a world of zones. Its border is at x = 1000."""

import random
from collections import deque
from dataclasses import dataclass, make_dataclass

import pygame
import pytest
from simulated_zones import World
from stored_types import (
    Adventurer,
    Grudge,
    Item,
    Marker,
    Quest,
    Shield,
    Sword,
    Tile,
    assert_has_values,
    values,
)

import tickwire as tw


@dataclass
class Buff:
    name: str
    source: Marker | None
    left: int


class Ship(tw.Entity):
    rect: pygame.Rect
    deck: tw.Grid[int] = tw.grid(128, 128, max=255)
    log: list[int]
    secrets: list[float] = tw.field(audience="server", step=1)
    buffs: list[Buff]


class Wizard(tw.Entity):
    """It runs the function in `spell` once, as an entity's own step in the zone that owns it."""

    pos: tuple[float, float]

    def step(self, dt):
        if spell := vars(self).pop("spell", None):
            spell(self.world)


class Sailor(tw.Player):
    best: Item | None = None
    bag: list[Item]


class Sea(tw.Game):
    tick_rate = send_rate = 10
    entities, player_class = (Adventurer, Marker, Ship, Wizard), Sailor
    interest = tw.Radius(200)
    zones = tw.Zones((0, 0, 2000, 2000), (2, 1), crowd=3, patience=3, checkpoint=0.5)

    tiles: tw.Grid[Tile] = tw.grid(40, 20)
    land: tw.Grid[int] = tw.grid(200, 200, max=255, cell=10)

    def on_join(self, player):
        player.best, player.bag = Item("gem", player.id), [Item("dirt")]
        player.spare = Item("cap", player.id), pygame.Vector2(1, 2), deque([bytearray(b"a")], 2)
        self.world.spawn(Marker(pos=(100 + 200 * (player.id % 4), 500)), owner=player)


def started(world):
    world.add_node()
    world.until(lambda: len(world.games) >= 2)
    world.run(0.5)
    return world


@pytest.fixture
def world():
    with World(Sea, seed=1) as world:
        yield started(world)


def spawn(world, cls, x, **fields):
    place = {"rect": (x - 5, 495, 10, 10)} if cls is Ship else {"pos": (x, 500)}
    return world.at(x, 500).world.spawn(cls(**place, **fields))


def move(world, entity, x):
    """Returns the entity's object in the zone that then owns it."""
    if isinstance(entity, Ship):
        entity.rect.centerx = x
    else:
        entity.pos.x = x
    world.run(1)
    found = (home := world.at(x, 500)).world.get(entity.id)
    assert home.zone.owns(found)
    return found


def cast(world, x, entity, spell):
    """Have code in the zone at `x` change its object for the entity, on the next tick."""
    spawn(world, Wizard, x).spell = lambda there: spell(there.get(entity.id))


def restart(world, game=None):
    world.nodes[-1].close()
    world.run(4)
    world.game = game or world.game
    started(world)


def test_every_type_is_in_a_ghost_and_survives_a_handoff_and_a_restart(world):
    marker = spawn(world, Marker, 990)
    adventurer = spawn(world, Adventurer, 950, **values(marker))
    world.at(0, 0).tiles[39, 19] = Tile.ROCK
    world.run(0.5)
    east = world.at(1500, 0).world
    ghost = east.get(adventurer.id)
    assert ghost.path == [(0, 0)]
    ghost.path = adventurer.path  # A ghost has what a client is sent, which is rounded.
    assert_has_values(ghost, east.get(marker.id))
    assert_has_values(move(world, adventurer, 1100), east.get(marker.id))
    restart(world)
    east = world.at(1500, 0).world
    assert_has_values(east.get(adventurer.id), east.get(marker.id))
    assert [world.at(x, 0).tiles[39, 19] for x in (0, 1500)] == [Tile.ROCK, Tile.AIR]


def test_references_inside_structures_outlast_a_long_way(world):
    marker = spawn(world, Marker, 100)
    adventurer = move(world, spawn(world, Adventurer, 100, **values(marker)), 1900)
    assert (adventurer.mark, adventurer.grudges) == (None, [])
    assert adventurer.quest == Quest(None, 2, [Item("key")], set())
    adventurer.grudges.append(Grudge(other := spawn(world, Marker, 1900), 1))
    adventurer.quest.steps += 1
    adventurer = move(world, adventurer, 100)
    assert (adventurer.mark, adventurer.grudges) == (marker, [Grudge(marker, 0.25)])
    assert adventurer.quest == Quest(marker, 3, [Item("key")], {marker})
    other = move(world, other, 1100)
    assert [grudge.against.id for grudge in adventurer.grudges] == [marker.id, other.id]


def test_an_item_that_has_changed_and_moved_keeps_its_own_reference(world):
    one, two = spawn(world, Marker, 100), spawn(world, Marker, 100)
    ship = spawn(world, Ship, 100, buffs=[Buff("haste", one, 1), Buff("slow", two, 9)])
    ship = move(world, ship, 1900)
    ship.buffs = [Buff("slow", None, 8), Buff("luck", None, 5)]
    assert move(world, ship, 100).buffs == [Buff("slow", two, 8), Buff("luck", None, 5)]


def test_a_write_to_a_ghost_reaches_its_owner_for_every_type(world):
    marker, adventurer = spawn(world, Marker, 990), spawn(world, Adventurer, 950)
    adventurer.options["title"] = "to be deleted"
    world.run(0.5)

    def fill(ghost):
        for name, value in values(ghost.world.get(marker.id)).items():
            setattr(ghost, name, value)

    cast(world, 1050, adventurer, fill)
    world.run(1)
    assert_has_values(adventurer, marker)


def test_writes_from_both_sides_of_a_border_lose_and_corrupt_nothing(world):
    far, near = spawn(world, Marker, 100), spawn(world, Marker, 990)
    adventurer = spawn(world, Adventurer, 950, level=10, grudges=[Grudge(far, 1), Grudge(near, 2)])
    world.run(0.5)

    def act(hand, cell):
        def spell(it):
            it.hand, it.map[cell] = hand, True
            it.aim.x += 1
            it.level -= 3
            it.grudges[-1].size = 5

        return spell

    cast(world, 950, adventurer, act(Shield(5), (1, 1)))
    cast(world, 1050, adventurer, act(Sword(2), (2, 2)))
    world.run(1)
    assert (adventurer.hand, adventurer.aim.x, adventurer.level) == (Sword(2), 2, 4)
    assert adventurer.map[1, 1] and adventurer.map[2, 2]
    assert adventurer.grudges == [Grudge(far, 1), Grudge(near, 5)]


@pytest.mark.parametrize("loss", [0, 0.2])
def test_a_small_edit_to_a_large_value_costs_a_neighbour_little(loss):
    rng, sizes = random.Random(1), []
    with World(Sea, seed=1) as world:
        world.add_node()
        started(world).until(lambda: world.is_settled and len(world.games) == 2)
        node = world.node_at(0, 0)
        send, cells = node.send, [[rng.randrange(256) for _ in range(128)] for _ in range(128)]
        ship = spawn(world, Ship, 950, deck=cells, log=range(5000), secrets=[0.1] * 2000)
        world.run(1)

        def lossy(to, data):
            sizes.append(len(data))
            if rng.random() >= loss:
                send(to, data)

        node.send = lossy
        for at in range(30):
            ship.deck[at, 100], ship.log[at * 100], ship.secrets[at] = at, -1, 0.2
            world.run(0.1)
        node.send = send
        world.run(1.5)
        ghost = world.at(1500, 0).world.get(ship.id)
        assert (ghost.deck, ghost.log, ghost.secrets) == (ship.deck, ship.log, ship.secrets)
        assert (max(sizes) < 600) == (not loss) and len(sizes) >= 29


def test_players_fields_and_attributes_and_every_type_survive_a_split_and_a_merge(world):
    marker = spawn(world, Marker, 700)
    adventurer = spawn(world, Adventurer, 690, **values(marker))
    world.at(0, 0).land[5, 50], world.at(0, 0).land[70, 3] = 1, 2
    clients = [world.join(fps=10) for _ in range(4)]
    for count in (3, 2):
        world.until(lambda count=count: len(world.games[0].zone.all) == count)
        world.run(1.5)
        players = [player for game in world.games for player in game.players]
        assert len(players) == len(clients)
        for player in players:
            assert (player.best, player.bag) == (Item("gem", player.id), [Item("dirt")])
            item, vector, queue = player.spare
            assert (item, vector.y, queue.maxlen) == (Item("cap", player.id), 2, 2)
            assert repr(queue[0]) == "bytearray(b'a')"
        (found,) = world.owned(Adventurer)
        assert found.id == adventurer.id
        assert_has_values(found, found.world.get(marker.id))
        assert world.at(50, 500).land[5, 50] == 1 and world.at(700, 30).land[70, 3] == 5 - count
        world.at(700, 30).land[70, 3] += 1
        for client in clients[1:]:
            client.close()
        del clients[1:]


def test_the_games_grid_is_one_map_across_a_border_a_new_node_and_a_restart():
    class Tide(Sea):
        def step(self, dt):
            self.land[99, 0] = self.land[100, 0] = self.zone.area.contains(0, 0) + 1

    with World(Tide, seed=1) as world:
        west, east = started(world).at(0, 0), world.at(1500, 0)
        west.land[98, 50], west.land[105, 50], west.land[199, 199], east.land[101, 50] = 1, 2, 3, 4
        west.land[102, 9], east.land[102, 9] = 5, 6
        for change in (lambda: None, world.add_node, lambda: restart(world)):
            change()
            world.until(lambda: world.is_settled)
            world.run(0.5)
            for game in world.games:
                assert game.land[98:106, 50] == [1, 0, 0, 4, 0, 0, 0, 2]
                assert (game.land[99:101, 0], game.land[102, 9]) == ([2, 1], 5)
            assert world.at(1999, 1999).land[199, 199] == 3


def test_a_member_that_is_not_declared_survives_a_handoff_and_a_write_to_a_ghost():
    def release(*members):
        item = make_dataclass("Item", [("kind", str), *members])
        hints = {"pos": pygame.Vector2, "hand": item, "bag": list[item]}
        crate = type("Crate", (tw.Entity,), {"__annotations__": hints})
        return type("Sea", (Sea,), {"entities": (*Sea.entities, crate)}), crate, item

    (new, new_crate, new_item), (old, old_crate, old_item) = release(("level", int, 1)), release()
    with World(new, seed=1) as world:
        spawn(started(world), new_crate, 950, hand=new_item("axe", 8), bag=[new_item("gem", 9)])
        restart(world, old)
        crate = move(world, *world.owned(old_crate), 1100)
        cast(world, 950, crate, lambda ghost: ghost.bag.insert(0, old_item("key")))
        world.run(1)
        restart(world, new)
        (crate,) = world.owned(new_crate)
        assert (crate.hand, crate.bag) == (
            new_item("axe", 8),
            [new_item("key"), new_item("gem", 9)],
        )
