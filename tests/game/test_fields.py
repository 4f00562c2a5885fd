import copy
import enum
import heapq
import json
import math

import numpy as np
import pytest
from arena import Controls
from support import joined

import tickwire as tw
from tickwire.testing import Simulation


class Team(enum.Enum):
    RED = "r"
    BLUE = "b"


class Power(enum.Flag):
    FLY = 1
    SWIM = 8


class Thing(tw.Entity):
    x: float
    share: float = tw.field(min=0, max=1)
    count: int
    level: int = tw.field(min=1, max=9)
    on: bool
    name: str
    data: bytes
    team: Team
    powers: Power
    spin: tw.Quaternion = tw.rotation()
    heading: float = tw.angle()
    numbers: list[int] = tw.field(min=0)
    groups: dict[str, list[float]]
    friend: "Thing | None"
    friends: "list[Thing]"
    slots: "dict[int, Thing | None]"
    boss: tw.Player | None


class Things(tw.Game):
    entities = (Thing,)


def test_defaults_are_zero_empty_or_none():
    thing = Thing()
    assert (thing.x, thing.count, thing.on, thing.name, thing.data) == (0, 0, False, "", b"")
    assert (thing.team, thing.powers, thing.level) == (Team.RED, Power(0), 1)
    assert (thing.numbers, thing.groups, thing.friend, thing.spin) == ([], {}, None, (0, 0, 0, 1))
    thing.numbers.append(1)
    assert Thing().numbers == []


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("x", math.nan, ValueError),
        ("x", -math.inf, ValueError),
        ("x", 1e300, ValueError),
        ("x", "1", TypeError),
        ("share", 1.01, ValueError),
        ("count", 1.5, TypeError),
        ("count", 2**63, ValueError),
        ("level", 0, ValueError),
        ("on", "yes", TypeError),
        ("name", 3, TypeError),
        ("name", "\ud800", ValueError),
        pytest.param("data", bytes(2**24 + 1), ValueError, id="too long"),
        ("team", "r", TypeError),
        ("spin", (0, 0, 0, 0), ValueError),
        ("numbers", [1, -1], ValueError),
        ("numbers", "12", TypeError),
        ("groups", {"a": [math.nan]}, ValueError),
        ("friend", 1, TypeError),
        ("friend", Thing(), ValueError),
    ],
)
def test_a_bad_value_fails_where_it_is_assigned(name, value, error):
    thing = Simulation(Things).game.world.spawn(Thing())
    before = getattr(thing, name)
    with pytest.raises(error, match=rf"Thing\.{name}"):
        setattr(thing, name, value)
    assert getattr(thing, name) == before
    with pytest.raises(error, match=rf"Thing\.{name}"):
        Thing(**{name: value})


def test_a_bad_item_fails_where_it_is_added():
    thing = Thing(numbers=[1], groups={"a": []})
    for change in (
        lambda: thing.numbers.append(-1),
        lambda: thing.numbers.extend([2, -1]),
        lambda: thing.numbers.__setitem__(slice(0, 1), [-1]),
        lambda: thing.groups["a"].insert(0, math.inf),
        lambda: thing.groups.update(b=[math.nan]),
    ):
        with pytest.raises(ValueError, match=r"Thing\.(numbers|groups)"):
            change()
    assert (thing.numbers, thing.groups) == ([1], {"a": []})


def test_collections_behave_as_lists_and_dicts():
    thing = Thing(numbers=[3, 1])
    alias = thing.numbers
    thing.numbers += [2]
    thing.groups.setdefault("a", []).append(1.5)
    assert alias is thing.numbers
    assert json.dumps([sorted(alias), thing.groups]) == '[[1, 2, 3], {"a": [1.5]}]'
    assert type(copy.deepcopy(thing.groups)["a"]) is list


def test_every_type_replicates_and_changes_in_place():
    sim, client = joined(Things, "bad")
    world = sim.game.world
    friend = world.spawn(Thing())
    values = {
        "x": -12.345,
        "count": -(2**63),
        "on": True,
        "name": "Zoë 🚀",
        "data": b"\0\xff",
        "team": Team.BLUE,
        "powers": Power.FLY | Power.SWIM,
        "numbers": [5, 2**63 - 1],
        "groups": {"a": [0.1234567]},
    }
    thing = world.spawn(Thing(friend=friend, friends=[friend], boss=sim.game.players[0], **values))
    thing.spin, thing.heading = (1, 2, 3, 4), -7.5
    sim.run(1)
    seen, seen_friend = client.view.get(thing.id), client.view.get(friend.id)
    assert {name: getattr(seen, name) for name in values} == values
    assert (seen.friend, seen.friends, seen.boss) == (seen_friend, [seen_friend], client.player)
    assert seen.spin == pytest.approx(thing.spin, abs=3e-4)
    assert seen.heading == pytest.approx(-7.5, abs=8e-4)
    assert type(seen.on) is bool

    thing.groups["a"].append(2)
    heapq.heappush(thing.numbers, 1)
    thing.count = 2**63 - 1
    sim.run(1)
    assert (seen.groups, seen.numbers[0], seen.count) == ({"a": [0.1234567, 2]}, 1, 2**63 - 1)


def test_references_to_what_has_gone_read_alike_on_both_sides():
    sim, client = joined(Things)
    leaver = sim.join()
    sim.run(1)
    world = sim.game.world
    gone, stays = world.spawn(Thing()), world.spawn(Thing())
    thing = world.spawn(Thing(friend=gone, friends=[gone, stays], slots={1: gone}))
    thing.boss = sim.game.players[1]
    sim.run(1)
    world.despawn(gone)
    leaver.close()
    sim.run(1)
    for each in (thing, client.view.get(thing.id)):
        assert (each.friend, each.slots, each.boss) == (None, {1: None}, None)
        assert [friend.id for friend in each.friends] == [stays.id]


def test_a_list_that_outgrows_the_limit_is_reported_and_goes_back():
    class Hoard(tw.Game):
        chunks: list[bytes]

    sim, client = joined(Hoard)
    sim.game.chunks.append(b"kept")
    sim.run(1)
    sim.game.chunks.extend([bytes(2**23)] * 3)
    with pytest.raises(ValueError, match=r"Hoard\.chunks.*16 MiB"):
        sim.run(1)
    sim.run(1)
    assert sim.game.chunks == client.game.chunks == [b"kept"]


def test_inputs_are_clamped_but_must_be_finite():
    assert Controls(dx=7, dy=-np.float32(2)) == Controls(dx=1, dy=-1)
    for value in (math.nan, math.inf):
        with pytest.raises(ValueError, match=r"Controls\.dx must be finite"):
            Controls(dx=value)
    with pytest.raises(TypeError, match="no field 'dz'"):
        Controls(dz=1)


def test_ids_order_and_despawning():
    world = Simulation(Things).game.world
    things = [world.spawn(Thing(count=n)) for n in range(30)]
    for thing in things[::2]:
        world.despawn(thing)
        world.despawn(thing)
    later = world.spawn(Thing(count=30))
    assert world.all(Thing) == [*things[1::2], later]
    assert later.id > things[-1].id
    assert world.get(things[0].id) is None
    assert [thing.count for thing in things] == list(range(30))
    with pytest.raises(tw.UsageError, match="spawned before"):
        world.spawn(things[0])
    with pytest.raises(tw.UsageError, match=r"not listed in Things\.entities"):
        world.spawn(type("Stranger", (Thing,), {})())


def test_columns_are_the_fields_themselves():
    sim, client = joined(Things)
    world = sim.game.world
    things = [world.spawn(Thing(x=n)) for n in range(4)]
    world.despawn(things.pop(1))
    columns = world.columns(Thing)
    columns.x += 0.5
    columns.on[0] = True
    held = columns.count
    sim.run(0.5)
    held[:] = [7, 8, 9]
    sim.run(0.5)
    assert [(t.x, t.count) for t in things] == [(0.5, 7), (2.5, 8), (3.5, 9)]
    assert client.view.columns(Thing).count.tolist() == [7, 8, 9]
    assert client.view.all(Thing)[0].on
    with pytest.raises(ValueError, match="read-only"):
        client.view.columns(Thing).x[0] = 1


@pytest.mark.parametrize(("name", "bad"), [("x", math.nan), ("share", 2), ("level", 0)])
def test_a_bad_write_through_columns_is_reported_and_undone(name, bad):
    sim = Simulation(Things)
    first, second = (sim.game.world.spawn(Thing(**{name: 1})) for _ in range(2))
    getattr(sim.game.world.columns(Thing), name)[:] = [1, bad]
    with pytest.raises(ValueError, match=rf"Thing\.{name} was set to .* entity {second.id}"):
        sim.run(1 / 60)
    assert getattr(first, name) == getattr(second, name) == 1
    sim.run(1)


def test_a_view_cannot_be_changed():
    sim, client = joined(Things)
    sim.game.world.spawn(Thing(groups={"a": []}))
    sim.run(1)
    (seen,) = client.view.all(Thing)
    for change in (
        lambda: setattr(seen, "x", 1),
        lambda: seen.groups["a"].append(1),
        lambda: client.view.spawn(Thing()),
        lambda: client.view.despawn(seen),
    ):
        with pytest.raises(tw.UsageError, match="server's own world"):
            change()
    seen.sprite = "mine"
    sim.run(1)
    assert client.view.all(Thing)[0].sprite == "mine"
