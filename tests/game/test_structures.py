"""Dataclasses, tuples, sets, unions and vectors, in fields, calls, hellos and inputs."""

from __future__ import annotations

import copy
import dataclasses
import heapq
import json
import math
import pickle
import random
from collections import deque
from dataclasses import dataclass, field
from typing import Annotated, Final, Literal, NewType, NotRequired, TypedDict

import panda3d.core as panda
import pygame
import pyglet.math
import pymunk
import pytest
from structured_values import (
    HINTS,
    Cell,
    Item,
    Options,
    Stats,
    Sword,
    random_edit,
    random_value,
    spelt_out,
)
from support import joined, own, run_until

import tickwire as tw
from tickwire.testing import Simulation


class Span:
    def __init__(self, start, end):
        if start > end:
            raise ValueError("it ends before it starts")
        self.start, self.end = start, end

    def grow(self, by):
        self.end += by

    def __eq__(self, other):
        return (self.start, self.end) == (other.start, other.end)


tw.structure(Span, start=int, end=int)


@dataclass
class Quest:
    giver: Thing
    helper: Thing | None = None


@dataclass
class Lock:
    target: Thing | None = None
    seen: list[Thing] = field(default_factory=list)


@dataclass
class Meter:
    level: Annotated[int, tw.field(min=0, max=9)] = 1
    unit: Final[str] = "m"


class Thing(tw.Entity):
    pos: pygame.Vector2 = tw.field(min=-100, max=(100, 50))
    rect: pygame.Rect
    tint: pygame.Color
    cell: Cell
    stats: Stats
    meter: Meter
    held: Item | None
    bag: list[Item | None] = tw.field(default_factory=lambda: [None] * 3, max_length=4)
    options: Options
    tags: set[str] = tw.field(max_length=2)
    log: deque[int] = tw.field(default_factory=lambda: deque(maxlen=2))
    data: bytearray = tw.field(max_length=3)
    mode: Literal["walk", "run"]
    amount: bool | float | None
    quests: list[Quest]
    lock: Lock
    allies: set[Thing]
    pairs: dict[tuple[Thing, int], str]
    any: Thing | tw.Player | None


class Things(tw.Game):
    entities = (Thing,)


def with_fields(base, hints, **namespace):
    return type(f"My{base.__name__}", (base,), {"__annotations__": hints, **namespace})


def spawned(**fields):
    sim, client = joined(Things)
    thing = sim.game.world.spawn(Thing(**fields))
    sim.run(0.3)
    return sim, client, thing, client.view.get(thing.id)


def test_defaults_come_from_the_types_and_are_not_shared():
    one, other = Thing(), Thing()
    one.stats.health, one.pos.x, one.bag[0] = 3, 4, Item("axe")
    one.tags.add("new")
    assert (other.stats, other.pos, other.bag, other.tags) == (Stats(), (0, 0), [None] * 3, set())
    assert (other.cell, other.tint, other.options) == ((0, 3), (0, 0, 0, 255), {"volume": 0})
    assert (other.held, other.mode, other.amount, other.log.maxlen) == (None, "walk", None, 2)


def test_a_factory_runs_for_each_entity_also_inside_a_dataclass():
    numbers = iter(range(100))
    ticket = dataclasses.make_dataclass(
        "Ticket", [("n", int, field(default_factory=numbers.__next__))]
    )
    cls = with_fields(
        tw.Entity, {"a": tuple[ticket, int], "b": int}, b=tw.field(default_factory=numbers.__next__)
    )
    assert [(each.a[0].n, each.b) for each in (cls(), cls())] == [(0, 1), (2, 3)]


def test_every_type_replicates_in_entities_games_and_players_through_random_edits():
    rng, names = random.Random(3), list(HINTS)
    entity, member = with_fields(tw.Entity, HINTS), with_fields(tw.Player, HINTS)
    game = with_fields(tw.Game, HINTS, entities=(entity,), player_class=member)
    sim, client = joined(game, "bad")
    owners = [sim.game.world.spawn(entity()), sim.game, sim.game.players[0]]
    twins = [{name: random_value(HINTS[name], rng, 12) for name in names} for _ in owners]
    for owner, values in zip(owners, twins, strict=True):
        for name, value in values.items():
            setattr(owner, name, value)
    for _ in range(40):
        for owner, values in zip(owners, twins, strict=True):
            for name in rng.sample(names, 3):
                edit = random_edit(values[name], HINTS[name], rng)
                try:
                    edit and edit(values[name])
                except (LookupError, ValueError):
                    continue
                edit and edit(getattr(owner, name))
        sim.run(1 / 30)
    sim.run(2)
    seen = [client.view.get(owners[0].id), client.game, client.player]
    for each, values in zip(seen, twins, strict=True):
        values["sheet"].pos = each.sheet.pos  # It is rounded.
        assert spelt_out({name: getattr(each, name) for name in names}) == spelt_out(values)


VECTORS = [
    pygame.Vector2(1.5, -2),
    pygame.Vector3(1.5, -2, 3),
    pygame.Rect(-3, 4, 5, 7),
    pygame.FRect(-3.5, 4, 5, 7.25),
    pygame.Color(1, 2, 3, 4),
    pymunk.Vec2d(1.5, -2),
    pyglet.math.Vec3(1.5, -2, 3),
    panda.Vec3(1.5, -2, 3),
    panda.Point2(1.5, -2),
    panda.LColor(1, 0.5, 0, 1),
    panda.LVector2d(1.5, -2),
    panda.LVecBase2i(1, -2),
    Span(1, 2),
    Stats(1, 2.5),
    (1, (True, 2.5)),
]


def test_vectors_and_structures_serve_in_fields_calls_results_and_inputs():
    hints = {f"v{at}": type(each) for at, each in enumerate(VECTORS)}
    hints[f"v{len(VECTORS) - 1}"] = tuple[int, tuple[bool, float]]
    values, heard = dict(zip(hints, VECTORS, strict=True)), []
    bundle = dataclasses.make_dataclass("Bundle", hints.items())

    def echo(self, all):
        return all

    echo.__annotations__ = {"all": list[bundle], "return": list[bundle]}

    def control(self, controls, dt):
        heard.append(controls)

    controls = with_fields(tw.Input, hints | {"maybe": int | None})
    entity = with_fields(tw.Entity, hints, control=control)
    game = with_fields(
        tw.Game, {}, entities=(entity,), controls=controls, echo=tw.rpc("server")(echo)
    )
    sim, client = joined(game, play=lambda client: controls(**values, maybe=7))
    sim.game.world.spawn(entity(**values), owner=sim.game.players[0])
    request = client.game.echo([bundle(**values)])
    sim.run(0.5)
    for got in (own(client, entity), heard[-1], request.result[0]):
        for name, value in values.items():
            assert (getattr(got, name), getattr(got, name).__class__) == (value, type(value))
    assert heard[-1].maybe == 7


@pytest.mark.parametrize(
    ("vector", "change"),
    [
        (pygame.Vector2(3, 4), "it.normalize_ip(); it.yx = it; it *= 2; it[0] = 1"),
        (
            pygame.Vector3(3, 4, 5),
            "it.rotate_z_ip(90); it -= (1, 1, 1); it.from_spherical((1, 2, 3))",
        ),
        (pygame.Rect(1, 2, 3, 5), "it.w += 1; it.midbottom = 7, -9; it.clamp_ip((0, 0, 9, 9))"),
        (pygame.FRect(1, 2, 3, 5), "it.x += 0.1; it.scale_by_ip(1.7); it[3] = 2"),
        (pygame.Color("red"), "it.hsva = 100, 50, 50, 50; it.r = 9"),
        (panda.Vec3(1, 2, 3), "it.normalize(); it.set_x(0.1); it += it; it.z = 3; it.xy = 4"),
        (Span(1, 2), "it.grow(3); it.start = 0"),
    ],
)
def test_each_change_in_place_reaches_the_columns(vector, change):
    entity = with_fields(tw.Entity, {"it": type(vector)})(it=vector)
    for step in change.split("; "):
        for each in (vector, entity.it):
            exec(step, {"it": each})
        assert copy.copy(entity).it == entity.it == vector, step
    for value in (entity.it, copy.copy(entity.it)):
        assert (pickle.loads(pickle.dumps(value)), copy.deepcopy(value)) == (vector, vector)


def test_a_value_is_the_same_object_until_the_field_is_assigned():
    thing = Thing(pos=(1, 2))
    pos, stats = thing.pos, thing.stats
    thing.pos += (1, 1)
    stats.health -= 1
    assert (pos is thing.pos, pos, thing.stats.health) == (True, (2, 3), 9)
    thing.pos, ahead = (5, 5), thing.pos * 2
    pos.x, ahead.x = 9, 1000
    assert thing.pos == (5, 5)


def test_the_sign_of_a_zero_reaches_the_columns():
    thing = Thing()
    thing.pos *= -1
    assert math.copysign(1, copy.copy(thing).pos.x) == math.copysign(1, thing.pos.x) == -1


def test_a_union_keeps_a_number_a_number():
    assert [repr(Thing(amount=each).amount) for each in (5, True, None)] == ["5.0", "True", "None"]


BAD = """
pos.x = 101; pos += (1, 60); pos = (1, 2, 3); pos.update(1, nan); pos = "ab"; rect.w = 2**30 + 1
cell = (1, 2.5); cell = (1,); stats.health = "a"; stats = Stats(3, nan); stats = Item("a")
meter.level = 10; held = 3; held = Item("a", 1.5); held.kind = 1; held = Sword("a"); mode = "fly"
bag[0].count = None; bag.extend([None, 3]); bag += [None, None]; bag[::2] = [None, 1]; bag *= 2
options["title"] = 1; options.update(volume=2, title=1); options.pop("volume"); options = {}
options["other"] = 1; options.clear(); tags |= {"b", 1}; tags ^= {"b", "c"}; log.extend([1, "a"])
data.extend(b"abcd"); data[:] = b"abcd"; data = "a"; amount = "a"; quests.append(Quest(None))
"""
CHANGES = """
pos.x = 1; pos += (1, 1); pos.rotate_ip(9); pos = (2, 2); rect.move_ip(1, 1); stats.health = 1
held.count += 1; held = None; bag[0].count = 2; bag.reverse(); bag.pop(); bag.append(None)
bag[1] = Item("a"); options["volume"] = 1; options.update(title="a"); tags.clear(); tags.add("b")
log.append(1); data += b"a"
"""
SAMPLE = {"pos": (3, 4), "held": Item("axe"), "bag": [Item("ore"), None, None], "tags": {"a"}}


def statements(text):
    return [f"thing.{each}" for each in text.strip().replace("\n", "; ").split("; ")]


def fields_of(thing):
    """What its columns hold, and what the objects that it has given out hold."""
    names = list(Thing.__annotations__)
    return [
        copy.deepcopy(getattr(each, name)) for each in (thing, copy.copy(thing)) for name in names
    ]


def test_a_bad_value_fails_where_it_is_assigned_and_changes_nothing():
    thing = Simulation(Things).game.world.spawn(Thing(**SAMPLE))
    before = fields_of(thing)
    for statement in [*statements(BAD), "del thing.held.count"]:
        with pytest.raises((TypeError, ValueError, KeyError, AttributeError), match=r"Thing\.\w+"):
            exec(statement, globals() | {"thing": thing, "nan": math.nan, "Sword": Sword})
        assert fields_of(thing) == before, statement


def test_a_view_refuses_every_change():
    *_, seen = spawned(**SAMPLE)
    before = fields_of(seen)
    for statement in statements(CHANGES):
        with pytest.raises(tw.UsageError, match="read-only"):
            exec(statement, globals() | {"thing": seen})
        assert fields_of(seen) == before, statement


def test_predicted_changes_to_another_entity_are_dropped():
    kept = []

    class Meddler(tw.Entity):
        def control(self, controls, dt):
            for thing in [] if self.world.is_authority or kept else self.world.all(Thing):
                before = fields_of(thing)
                for statement in statements(CHANGES):
                    exec(statement, globals() | {"thing": thing})
                    kept.append(fields_of(thing) == before)

    controls = with_fields(tw.Input, {"on": bool})
    sim, _ = joined(with_fields(tw.Game, {}, entities=(Thing, Meddler), controls=controls))
    sim.game.world.spawn(Thing(**SAMPLE))
    sim.game.world.spawn(Meddler(), owner=sim.game.players[0])
    sim.run(0.5)
    assert kept == [True] * len(statements(CHANGES))


@pytest.mark.parametrize("name", HINTS)
def test_a_value_copies_pickles_compares_and_prints_as_an_ordinary_one(name):
    plain = random_value(HINTS[name], random.Random(5), 4)
    box = dataclasses.make_dataclass("Box", [("it", HINTS[name])])
    entity = with_fields(tw.Entity, {"box": box})(box=box(plain))
    value = entity.box.it
    assert value == plain == value
    assert dataclasses.asdict(entity.box) == dataclasses.asdict(box(plain))
    assert dataclasses.replace(entity.box) == box(plain)
    assert sorted(repr(value)) == sorted(repr(plain))  # A set prints in another order.
    for made in (copy.copy(value), copy.deepcopy(value), pickle.loads(pickle.dumps(value))):
        assert (made, type(made)) == (plain, type(plain))


def test_values_from_a_view_match_patterns_and_copy_to_writable_ones():
    *_, seen = spawned(**SAMPLE)
    match seen.held, seen.bag, seen.options, seen.cell, seen.pos:
        case Item("axe", count), [Item(kind=kind), *_], {"volume": 0}, Cell(_, y), pygame.Vector2(
            x=x
        ):
            assert (count, kind, y, x) == (1, "ore", 3, 3)
        case _:
            pytest.fail("no pattern matched")
    bag, pos = copy.deepcopy(seen.bag), seen.pos.copy()
    bag[0].count = pos.x = 7
    assert (seen.bag[0].count, seen.pos.x, json.dumps(seen.options)) == (1, 3, '{"volume": 0}')


def test_changed_gives_the_old_value_which_stays_old():
    sim, client, thing, seen = spawned(**SAMPLE, pairs={})
    thing.bag[0].kind = "ore" * 100
    sim.run(0.3)
    held, changes = seen.bag, []
    for count in (2, 3):
        thing.bag[0].count = thing.stats.health = thing.held.count = count
        thing.pos.x += 1
        for _ in range(20):
            sim.run(1 / 60)
            changes += [each for each in client.events if isinstance(each, tw.Changed)]
    numbers = {
        "bag": lambda it: it[0].count,
        "stats": lambda it: it.health,
        "held": lambda it: it.count,
    }
    found = [(each.field, *map(numbers[each.field], (each.old, each.new))) for each in changes]
    assert sorted(found) == [
        ("bag", 1, 2),
        ("bag", 2, 3),
        ("held", 1, 2),
        ("held", 2, 3),
        ("stats", 2, 3),
        ("stats", 10, 2),
    ]
    assert held[0].count == 1


def test_references_inside_structures_go_with_their_targets():
    sim, client = joined(Things)
    gone, stays = (sim.game.world.spawn(Thing()) for _ in range(2))
    thing = sim.game.world.spawn(Thing(allies={gone, stays}, any=gone))
    thing.quests = [Quest(gone, stays), Quest(stays, gone)]
    thing.lock, thing.pairs = Lock(gone, [gone, stays]), {(gone, 1): "a", (stays, 2): "b"}
    sim.run(0.3)
    seen = client.view.get(thing.id)
    assert seen.any is seen.lock.target is seen.quests[0].giver is client.view.get(gone.id)
    sim.game.world.despawn(gone)
    events = []
    for _ in range(20):
        sim.run(1 / 60)
        events += [each.field for each in client.events if isinstance(each, tw.Changed)]
    assert sorted(events) == ["allies", "any", "lock", "pairs", "quests"]
    for each, other in ((thing, stays), (seen, client.view.get(stays.id))):
        assert (each.quests, each.lock, each.any) == ([Quest(other)], Lock(None, [other]), None)
        assert (each.allies, each.pairs) == ({other}, {(other, 2): "b"})
    thing.quests[0].helper = thing.any = thing
    sim.run(0.3)
    assert seen.quests[0].helper is seen.any is seen


def test_a_bad_item_that_heapq_adds_is_reported_and_undone():
    sim, client = joined(
        with_fields(tw.Game, {"heap": list[int]}, heap=tw.field(default=[1], max=9))
    )
    heapq.heappush(sim.game.heap, 10)
    with pytest.raises(ValueError, match=r"heap must be from"):
        sim.run(0.1)
    sim.run(0.3)
    assert sim.game.heap == client.game.heap == [1]


@dataclass
class Order:
    count: int
    target: Thing | None = None

    def __post_init__(self):
        if self.count < 1:
            raise ValueError("an order is for one or more")
        self.double = 2 * self.count


class Shop(Things):
    @tw.rpc("server")
    def buy(self, order: Order) -> int:
        return order.double


def test_post_init_validates_an_argument_at_both_ends(monkeypatch):
    sim, client = joined(Shop)
    good, order = client.game.buy(Order(2)), Order(1)
    order.count = 0
    with pytest.raises(ValueError, match="one or more"):
        client.game.buy(order)
    with monkeypatch.context() as lax:
        lax.setattr(Order, "__post_init__", lambda self: None)
        bad = client.game.buy(order)
    run_until(sim, lambda: bad.status != "pending")
    assert (good.result, bad.status) == (4, "refused")


def test_a_structure_that_its_class_refuses_cannot_harm_the_server(monkeypatch):
    heard = []

    class Ruler(tw.Entity):
        def control(self, controls, dt):
            heard.append(controls.span)

        @tw.rpc("server")
        def measure(self, span: Span) -> None:
            heard.append(span)

    controls = with_fields(tw.Input, {"span": Span})
    sim, client = joined(with_fields(tw.Game, {}, entities=(Ruler,), controls=controls))
    sim.game.world.spawn(Ruler(), owner=sim.game.players[0])
    sim.run(0.3)
    with monkeypatch.context() as lax:
        lax.setattr(Span, "__init__", lambda self, *ends: vars(self).update(start=max(ends), end=0))
        request = own(client, Ruler).measure(Span(5, 0))
        client.update(controls(span=Span(5, 0)))
    sim.run(0.3)
    assert request.status == "refused"
    assert all(span == Span(0, 0) for span in heard)


@dataclass
class Tree:
    children: list[Tree]


@pytest.mark.parametrize(
    ("base", "hint", "options", "words"),
    [
        (tw.Entity, Tree, {}, "at most 16 deep"),
        (tw.Entity, set[Item], {}, "frozen dataclass"),
        (tw.Entity, Quest, {}, r"Thing \| None"),
        (tw.Entity, pygame.Vector2, {"max": (1, 2, 3)}, "one number, or 2"),
        (tw.Entity, float, {"wrap": 5, "max": 3}, "has no max"),
        (tw.Entity, set[str], {"step": 1}, "only to numbers"),
        (
            tw.Entity,
            tuple[pygame.Vector3, ...],
            {"default": 1, "default_factory": tuple},
            "a default",
        ),
        (tw.Entity, tuple[(pygame.Vector3,) * 32], {}, "more than 94"),
        (tw.Entity, float | None, {"glide": True}, "cannot glide"),
        (tw.Entity, int | float, {"max_length": 2}, "max_length is for"),
        (tw.Input, Item, {}, "every tick"),
    ],
)
def test_a_declaration_that_cannot_work_says_why(base, hint, options, words):
    with pytest.raises(tw.DeclarationError, match=words):
        with_fields(base, {"it": hint}, it=tw.field(**options))


def test_a_subclass_keeps_the_options_of_a_structure():
    class Wider(Thing):
        pos: pygame.Vector2 = tw.field(min=-200)
        bag = tw.field(default_factory=list)
        tags = {"new"}

    wider = Wider(pos=(-150, 0))
    assert (wider.bag, wider.tags) == ([], {"new"})
    for name, value in {"pos": (0, 51), "bag": [None] * 5, "tags": set("abc")}.items():
        with pytest.raises(ValueError, match=name):
            setattr(wider, name, value)


def test_limits_and_optional_keys_are_found_inside_other_annotations():
    class Note(TypedDict):
        stars: Annotated[NotRequired[int], tw.field(max=3)]

    hints = {"note": Note, "it": NewType("Name", str) | int}
    cls = with_fields(tw.Entity, hints, it=tw.field(max_length=2))
    assert (cls(it=100).it, cls().note) == (100, {})
    for fields in ({"it": "abc"}, {"note": {"stars": 4}}):
        with pytest.raises(ValueError, match="MyEntity"):
            cls(**fields)


def test_a_registry_of_subclasses_holds_only_the_games_own():
    registry = []

    class Registered:
        def __init_subclass__(cls):
            registry.append(cls)

    potion = dataclasses.make_dataclass("Potion", [("doses", int)], bases=(Registered,))
    assert with_fields(tw.Entity, {"it": potion})().it == potion(0)
    assert registry == [potion]


def test_every_type_serves_in_arguments_results_and_hellos_as_an_ordinary_value():
    rng, bundle = random.Random(2), dataclasses.make_dataclass("Bundle", HINTS.items())
    hello = dataclasses.make_dataclass("Hello", [("bag", HINTS["bag"]), ("cells", set[Cell])])
    sent = bundle(**{name: random_value(hint, rng, 6) for name, hint in HINTS.items()})

    def echo(self, it):
        return it

    echo.__annotations__ = {"it": bundle, "return": bundle}
    sim = Simulation(with_fields(tw.Game, {}, hello_class=hello, echo=tw.rpc("server")(echo)))
    client = sim.join(hello=hello([Item("a"), None], {Cell(1, 2)}))
    run_until(sim, lambda: client.connected)
    request = client.game.echo(sent)
    run_until(sim, lambda: request.status != "pending")
    assert spelt_out(request.result) == spelt_out(sent)
    for got, given in zip(vars(request.result).values(), vars(sent).values(), strict=True):
        assert type(got) is type(given) or isinstance(got, set | frozenset)  # Those are sorted.
    assert sim.game.players[0].hello == hello([Item("a"), None], {Cell(1, 2)})


Secret = Annotated[str, tw.field(max_length=9), tw.field(audience="owner")]


@dataclass
class PlayingCard:
    face: Secret = ""


@pytest.mark.parametrize(
    "hint", [PlayingCard, list[PlayingCard], PlayingCard | None, list[Secret], Secret | None]
)
def test_a_part_that_asks_to_be_hidden_is_refused_unless_its_field_is(hint):
    def declare(**options):
        namespace = {"__annotations__": {"hand": hint}, "hand": tw.field(**options)}
        return tw.fields(type(tw.Entity)("Seat", (tw.Entity,), namespace))

    with pytest.raises(tw.DeclarationError, match=r"Seat\.hand.*can hide only a whole field"):
        declare()
    for audience in ("owner", "server"):
        assert [each.audience for each in declare(audience=audience)] == [audience]


def test_a_member_that_cannot_be_sent_is_not_told_to_take_an_underscore():
    look = dataclasses.make_dataclass("Look", [("_image", pygame.Surface)])
    with pytest.raises(tw.DeclarationError, match="local attribute in its __post_init__"):
        tw.fields(type(tw.Entity)("Doll", (tw.Entity,), {"__annotations__": {"look": look}}))


@pytest.mark.parametrize("cls", [set, frozenset])
def test_sets_from_a_field_a_call_or_a_hello_are_sorted_whatever_the_hash_seed(cls):
    words, made = cls("abcdefghijklmnop"), []

    def take(self, given):
        made.extend([given, self.caller.hello])

    take.__annotations__ = {"given": cls[str], "return": None}
    namespace = {"hello_class": cls[str], "take": tw.rpc("server")(take)}
    sim = Simulation(with_fields(tw.Game, {"words": cls[str]}, **namespace))
    sim.join(hello=words).game.take(words)
    run_until(sim, lambda: made)
    sim.game.words = words
    own, other = sim.game.words, set("az")
    made += [own.copy(), own - other, own | other, own ^ other, own.union("xy") & words]
    expected = [words] * 3 + [words - other, words | other, other ^ words, words]
    assert list(map(list, made)) == list(map(sorted, expected))
    assert (isinstance(own - other, cls), len([*own | {1}])) == (True, 17)
    (other | own).clear()
    assert own == words
