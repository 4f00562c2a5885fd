"""Structures, unions, collections and grids in saved games, and how their types may change."""

import enum
import json
from collections import deque
from dataclasses import field, make_dataclass
from typing import Annotated, Literal, NamedTuple, NotRequired, TypedDict

import pygame
import pytest
from saved_game import ANN, Character, enter, leave, release
from stored_types import (
    Adventure,
    Adventurer,
    Item,
    Marker,
    Shield,
    Sword,
    Tile,
    Traveller,
    assert_has_values,
    values,
)

import tickwire as tw
from tickwire.testing import Simulation

SAVED = 3.1


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.save"


def opened(path, hint, *default, **body):
    """A release whose game has one field, `it`."""
    body |= {"__annotations__": {"it": hint}, "tick_rate": 10}
    game = type("One", (tw.Game,), body | dict(zip(["it"], default, strict=False)))
    return Simulation(game, save=path)


def save(path, hint, value, *default):
    with opened(path, hint, *default) as sim:
        sim.game.it = value


def load(path, hint, *default, **body):
    with opened(path, hint, *default, **body) as sim:
        return sim.game.it


def item_class(*members):
    return make_dataclass("Item", [("kind", str), *members])


Old = item_class(("gold", int, 0))
New = item_class(("coins", Annotated[int, tw.field(was="gold")], 0), ("level", int, 7))


@pytest.mark.parametrize("is_killed", [False, True])
def test_every_type_comes_back_exactly_in_the_world_and_when_put_away(path, is_killed):
    sim = Simulation(Adventure, save=path)
    client = sim.join(identity=ANN, fps=10)
    sim.run(0.5)
    (player,), marker = sim.game.players, sim.game.world.spawn(Marker())
    sim.game.world.spawn(Adventurer(**values(marker)))
    sim.game.world.spawn(Traveller(**values(marker)), owner=player)
    sim.game.tiles[39, 17], player.best = Tile.ROCK, Item("gem", 2)
    sim.run(SAVED) if is_killed else (leave(sim, client), sim.close())

    again = Simulation(Adventure, save=path)
    again.join(identity=ANN, fps=10)
    again.run(0.5)
    game = again.game
    assert game.tiles == sim.game.tiles and game.players[0].best == Item("gem", 2)
    assert len(game.world.all(Adventurer)) == 2
    for each in game.world.all(Adventurer):
        assert_has_values(each, game.world.get(marker.id))


def test_a_person_can_read_the_file(path):
    with Simulation(Adventure, save=path) as sim:
        sim.game.world.spawn(Adventurer(**values(sim.game.world.spawn(Marker()))))
    fields = json.loads(path.read_bytes())["entities"][0]["fields"]
    assert (fields["pos"], fields["level"], fields["cell"]) == ([0, 0], 0, {"column": 2, "row": -1})
    assert fields["hand"] == {"$type": "Shield", "damage": 4}
    assert fields["answer"] == {"$type": "float", "$value": 3.0}
    assert fields["bag"][:2] == [None, {"kind": "dirt", "count": 3, "$was": {"amount": "count"}}]


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (list[int], list(range(3000))),
        (deque[Sword | Shield], deque([Sword(1), Shield(2)] * 1100, 5000)),
        (dict[str, list[str]] | None, {"a": ["\u00e9"] * 3000, "b": [], "c": ["x" * 5000]}),
        (list[tuple[bytes, bytearray]], [(b"\xff" * 100_001, bytearray(b"ab" * 50_001))]),
        (str, '\u00e9"\U0001f600' * 40_000),
    ],
    ids=["list", "deque", "dict", "bytes", "str"],
)
def test_a_large_value_is_written_in_pieces_that_make_the_same_json(path, hint, value):
    save(path, hint, value)
    assert load(path, hint) == value


@pytest.mark.parametrize("hint", [list[float], dict[int, float]])
def test_each_save_has_the_edits_to_a_large_value(path, hint):
    sim = opened(path, hint, tw.field(step=0.5))
    sim.game.it = [0.1] * 8200 if hint == list[float] else dict.fromkeys(range(6600), 0.1)
    for at in (5, 2900):
        sim.run(SAVED)
        sim.game.it[at] = 0.11
        del sim.game.it[at + 1]
    sim.run(SAVED)
    assert load(path, hint) == sim.game.it


class Point(NamedTuple):
    x: float
    y: float


class Sound(TypedDict):
    volume: int


class Sounds(TypedDict):
    loudness: Annotated[int, tw.field(was="volume")]
    music: NotRequired[bool]
    channels: int


@pytest.mark.parametrize(
    ("before", "value", "after", "wanted"),
    [
        (int, 5, int | None, 5),
        (Old, Old("a", 2), Old | None, Old("a", 2)),
        (list[int], [2, 1], tuple[int, ...], (2, 1)),
        (list[int], [2, 1], tuple[int, int], (2, 1)),
        (list[int], [1, 2], set[int], {1, 2}),
        (list[int], [2, 1], deque[int], deque([2, 1])),
        (list[float], [0.1, 2], pygame.Vector2, pygame.Vector2(0.1, 2)),
        (list[float], [0.1, 2], Point, Point(0.1, 2)),
        (tuple[float, float], (0.1, 2), Point, Point(0.1, 2)),
        (Point, Point(0.1, 2), pygame.Vector2, pygame.Vector2(0.1, 2)),
        (pygame.Rect, pygame.Rect(1, -9, 3, -5), pygame.FRect, pygame.FRect(1, -9, 3, -5)),
        (list[pygame.FRect], [(1, 2, 3, 4)], list[pygame.Rect], [pygame.Rect(1, 2, 3, 4)]),
        (str, "a", Literal["b", "a"], "a"),
        (int, 5, str | float | int, 5),
        (Sword | Shield, Shield(3), None | Shield | Item | Sword, Shield(3)),
        (Sword | Shield, Shield(3), Shield, Shield(3)),
        (list[int] | str, [1], str | tuple[int, ...], (1,)),
        (Old, Old("a", 2), New, New("a", 2, 7)),
        (dict[int, list[Old]], {1: [Old("a", 2)]}, dict[int, list[New]], {1: [New("a", 2, 7)]}),
        (Sound, {"volume": 3}, Sounds, {"loudness": 3, "channels": 0}),
    ],
)
def test_these_changes_need_no_conversion_and_can_be_rolled_back(
    path, before, value, after, wanted
):
    save(path, before, value)
    found = load(path, after)
    assert found == wanted and isinstance(found, type(wanted))
    if (before, after) == (Sword | Shield, Shield):
        return  # The file no longer says which it is, and the two have the same members.
    assert load(path, before) == value


@pytest.mark.parametrize(
    ("before", "value", "after", "wanted"),
    [
        (list[str], ["b", "a"], set[str], {"a", "b"}),
        (float, 810.0, Annotated[float, tw.field(wrap=800)], 10),
    ],
)
def test_a_value_that_its_new_type_alters_is_kept(path, caplog, before, value, after, wanted):
    save(path, before, value)
    assert load(path, after) == load(path, after) == wanted
    assert caplog.text.count("One.it now has a type that") == 1
    assert json.loads(path.read_bytes())["game"]["replaced"] == {"it": value}


def test_a_list_takes_the_maxlen_of_its_deque_and_the_corner_of_its_rect(path):
    save(path, list[int], [1, 2, 30, 40])
    with pytest.raises(tw.SaveError, match="has 4 items, and a maxlen of 3"):
        load(path, deque[int], deque(maxlen=3))
    assert load(path, deque[int], deque(maxlen=5)).maxlen == 5
    load(path, list[int])
    assert load(path, pygame.Rect) == pygame.Rect(1, 2, 30, 40)


@pytest.mark.parametrize(
    ("before", "value", "after", "words"),
    [
        (int | None, None, int, "must be an int"),
        (list[float], [1, 2, 3], pygame.Vector2, "has 2 values, not 3"),
        (Sword | Shield, Shield(3), Sword, "'Shield' is not Sword"),
        (Sword | Shield, Shield(3), Sword | Item, "none of Sword, Item"),
        (Sword, Sword(3), Sword | Shield, "could be any of Sword, Shield"),
        (Sword, Sword(3), Old, "Item has no member 'damage'"),
        (list[Old], [Old("a", 2)], list[item_class(("gold", str))], "One.it.gold must be a str"),
        (pygame.Rect, (1, 2, 3, 4), tuple[int, int, int, int], "is not a list"),
        (str, "c", Literal["a", "b"], "must be one of"),
        (list[int], [1, 2, 1], set[int], "1 twice"),
        (list[list[str]], [["a", "a"]], list[frozenset[str]], "'a' twice"),
        (list[tuple[str, int]], [("a", 1), ("a", 2)], dict[str, int], "'a' twice"),
        (dict[int, int], {1: 1, 9: 2}, dict[Annotated[int, tw.field(wrap=8)], int], "1 twice"),
        (pygame.FRect, (0.5, 0, 3, 2), pygame.Rect, "must be an int"),
    ],
)
def test_any_other_stops_the_start_or_is_converted(path, before, value, after, words):
    save(path, before, value)
    saved = path.read_bytes()
    with pytest.raises(tw.SaveError, match=f"the game: One.it cannot take .*{words}"):
        load(path, after)
    assert path.read_bytes() == saved
    given, blank = [], load(path.with_name("other"), after)
    hook = staticmethod(lambda name, data: given.append(data) or blank)
    assert load(path, after, convert_saved=hook) == blank
    assert given[0] == json.loads(saved)["game"]["fields"]["it"]


def with_mover(path, **hints):
    mover = type(tw.Entity)("Mover", (tw.Entity,), {"__annotations__": hints})
    sim = Simulation(type("Moving", (tw.Game,), {"entities": (mover,)}), save=path)
    return sim, (sim.game.world.all(mover) or [sim.game.world.spawn(mover())])[0]


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("pos", pygame.Vector2),
        ("position", tuple[float, float]),
        ("pos", Point),
        ("position", pygame.Vector3),
    ],
)
def test_x_and_y_carry_over_to_a_position_and_back(path, name, hint):
    has_z = hint is pygame.Vector3
    sim, mover = with_mover(path, x=float, y=int, z=float)
    with sim:
        mover.x, mover.y, mover.z = 1.5, 2, 3
    sim, mover = with_mover(path, **{name: hint})
    with sim:
        assert tuple(getattr(mover, name)) == (1.5, 2, 3)[: 2 + has_z]
        setattr(mover, name, (4.5, 5, 6)[: 2 + has_z])
    for hints in ({}, {"z": float}):
        sim, mover = with_mover(path, x=float, y=int, **hints)
        with sim:
            assert (mover.x, mover.y) == (4.5, 5)
    assert mover.z == (6 if has_z else 3)


def test_a_position_keeps_its_other_members_through_a_roll_back(path):
    pose = make_dataclass("Pose", [(name, float, 0) for name in ("x", "y", "heading")])
    sim, mover = with_mover(path, pos=pose)
    with sim:
        mover.pos = pose(1, 2, 3)
    sim, mover = with_mover(path, x=float, y=float)
    with sim:
        mover.x += 10
    sim, mover = with_mover(path, pos=pose)
    with sim:
        assert mover.pos == pose(11, 2, 3)


class TestMembersThatAreNotDeclared:
    def test_a_field_keeps_them_while_it_changes(self, path, caplog):
        new, old = (make_dataclass("Gear", [("hand", each)]) for each in (New, Old))
        save(path, new, new(New("axe", 5, level=9)))
        with opened(path, old) as sim:
            sim.game.it.hand.gold += 1
        assert "has Item.level, which the game does not declare" in caplog.text
        assert load(path, new) == new(New("axe", 6, level=9))

    def test_items_keep_them_when_they_move_and_a_dicts_values_when_they_change(self, path):
        save(path, dict[str, list[New | None]], {"a": [New("axe", 1, 2), None, New("bow", 1, 3)]})
        with opened(path, dict[str, list[Old | None]]) as sim:
            sim.game.it["a"].reverse()
            sim.game.it["a"].insert(0, Old("cap"))
        wanted = [New("cap"), New("bow", 1, 3), None, New("axe", 1, 2)]
        assert load(path, dict[str, list[New | None]]) == {"a": wanted}
        save(other := path.with_name("b"), dict[str, New], {"a": New("axe", 1, 2)})
        with opened(other, dict[str, Old]) as sim:
            sim.game.it = {"b": Old("bow"), "a": Old("axe", 5)}
        assert load(other, dict[str, New]) == {"b": New("bow"), "a": New("axe", 5, 2)}

    @pytest.mark.parametrize("is_flat", [False, True])
    def test_those_with_no_place_are_set_aside_with_a_warning(self, path, caplog, is_flat):
        new = make_dataclass("Orb", [("size", int), ("level", int, 7)])
        old = make_dataclass("Orb", [("size", int)])
        hints = (new | None, old | None) if is_flat else (list[new], list[old])
        save(path, hints[0], new(1, 9) if is_flat else [new(1, 9)])
        save(path, hints[1], None if is_flat else [old(2)])
        assert "is kept under 'set_aside'" in caplog.text
        assert load(path, hints[0]) == (None if is_flat else [new(2, 7)])
        (kept,) = json.loads(path.read_bytes())["game"]["set_aside"]["it"]
        assert kept["level"] == 9

    def test_a_former_name_cannot_be_another_members(self, path):
        wrong = item_class(("name", Annotated[str, tw.field(was="kind")]))
        with pytest.raises(tw.DeclarationError, match="was 'kind', but another member"):
            opened(path, list[wrong])


def test_a_characters_structures_survive_a_log_out_a_kill_a_rename_and_a_roll_back(path):
    def game(item, *others):
        pet = make_dataclass("Bond", [("pet", tw.Entity), ("since", int, field(default=0))])
        hints = {"hand": item, "loot": list[item], "bonds": list[pet]}
        made = release(type("Hero", (Character,), {"__annotations__": hints}), *others)
        made.Bond = pet
        return made

    dragon = type("Dragon", (tw.Entity,), {})
    first, second = game(Old), game(New, dragon)
    sim = Simulation(first, save=path)
    client, hero = enter(sim)
    hero.hand, hero.loot = Old("axe", 5), [Old("gem", 1), Old("key", 2)]
    leave(sim, client)
    enter(sim)[1].hand.gold += 1
    sim.run(SAVED)

    sim = Simulation(second, save=path)
    _, hero = enter(sim)
    assert (hero.hand, hero.loot[1]) == (New("axe", 6, 7), New("key", 2, 7))
    hero.hand.level, hero.loot[1].level = 8, 9
    hero.bonds = [second.Bond(sim.game.world.spawn(dragon()), 1), second.Bond(sim.game.chest, 2)]
    sim.run(SAVED)

    sim = Simulation(first, save=path)
    client, hero = enter(sim)
    assert hero.bonds == [first.Bond(sim.game.chest, 2)]
    hero.hand.gold, hero.bonds[0].since = 60, 3
    hero.loot.reverse()
    leave(sim, client)
    enter(sim)
    sim.run(SAVED)

    _, hero = enter(Simulation(second, save=path))
    assert (hero.hand, hero.loot) == (New("axe", 60, 8), [New("key", 2, 9), New("gem", 1, 7)])
    assert [(type(b.pet).__name__, b.since) for b in hero.bonds] == [("Dragon", 1), ("Chest", 3)]


class TestGrids:
    def dug(self, path, hint=tw.Grid[int], value=200):
        with opened(path, hint, tw.grid(20, 40)) as sim:
            sim.game.it[17, 33] = value

    def test_a_large_one_is_small_in_the_file(self, path):
        with opened(path, tw.Grid[int], tw.grid(2048, 2048, max=255)) as sim:
            sim.game.it[2047, 1000] = 3
        assert path.stat().st_size < 50_000
        found = load(path, tw.Grid[int], tw.grid(2048, 2048, max=255))
        assert found[2047, 1000] == found.array.sum() == 3

    def test_cells_keep_their_places_through_a_new_size_range_and_default(self, path):
        self.dug(path)
        smaller = load(path, tw.Grid[int], tw.grid(18, 34, max=255))
        assert smaller[17, 33] == smaller.array.sum() == 200
        larger = load(path, tw.Grid[float], tw.grid(50, 35, default=-1.5))
        assert larger[17, 32:35] == [0, 200, -1.5] and larger[18, 0] == -1.5

    def test_an_enums_members_are_found_by_name(self, path):
        self.dug(path, tw.Grid[Tile], Tile.ROCK)
        later = enum.Enum("Tile", ["ROCK", "LAVA", "AIR"])
        assert load(path, tw.Grid[later], tw.grid(20, 40))[17, 32:34] == [later.AIR, later.ROCK]
        with pytest.raises(tw.SaveError, match="Tile has no member 'ROCK'"):
            load(path, tw.Grid[enum.Enum("Tile", ["AIR"])], tw.grid(20, 40))

    def test_nested_lists_and_a_grid_stand_for_each_other(self, path):
        save(path, list[list[int]], rows := [[1, 2, 3], [4, 5, 6]])
        assert load(path, tw.Grid[int], tw.grid(2, 3)).tolist() == rows
        assert load(path, list[list[int]]) == rows

    @pytest.mark.parametrize(
        ("hint", "grid", "words"),
        [
            (int, tw.grid(20, 33), "it was 20 by 40, and 1 of the cells outside 20 by 33 are not"),
            (int, tw.grid(20, 40, max=100), "One.it must be from 0 to 100, not 200"),
            (int, tw.grid(20, 40, 2), "it was 20 by 40, and is now 20 by 40 by 2"),
            (Tile, tw.grid(20, 40), "Tile has no member 0"),
        ],
    )
    def test_a_change_that_would_lose_a_cell_stops_the_start(self, path, hint, grid, words):
        self.dug(path)
        with pytest.raises(tw.SaveError, match=f"One.it cannot take the saved grid: {words}"):
            load(path, tw.Grid[hint], grid)

    def test_the_hook_is_given_nested_lists(self, path):
        self.dug(path)
        hook = staticmethod(lambda name, cells: [[cell // 2 for cell in row] for row in cells])
        found = load(path, tw.Grid[int], tw.grid(20, 40, max=100), convert_saved=hook)
        assert found[17, 33] == 100

    @pytest.mark.parametrize(
        "change", [{"grid": [19, 40]}, {"grid": [21, 40]}, {"cells": ["eA=="]}]
    )
    def test_damaged_cells_are_refused(self, path, change):
        self.dug(path)
        saved = json.loads(path.read_bytes())
        saved["game"]["fields"]["it"] |= change
        path.write_text(json.dumps(saved))
        with pytest.raises(tw.SaveError, match="it cannot take the saved grid: its cells are"):
            load(path, tw.Grid[int], tw.grid(20, 40))
