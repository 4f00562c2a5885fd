"""Any schema, any changes, any network: once the link clears, everyone agrees."""

import enum
import math
import random

from hypothesis import given, settings
from hypothesis import strategies as st

import tickwire as tw
from tickwire.testing import Link, Simulation

Colour = enum.Enum("Colour", "RED GREEN BLUE")

scalars = st.sampled_from(["float", "int", "bool", "str", "bytes", "enum", "entity"])
values = st.recursive(
    scalars,
    lambda inner: (
        st.tuples(st.just("list"), inner)
        | st.tuples(st.just("dict"), st.sampled_from(["int", "str", "enum"]), inner)
    ),
    max_leaves=3,
)
fields = st.fixed_dictionaries(
    {
        "type": values | st.sampled_from(["angle", "rotation"]),
        "step": st.sampled_from([1e-6, 0.001, 1 / 8, 0.3, 10]),
        "audience": st.sampled_from(["all", "all", "owner", "server"]),
        "rate": st.sampled_from([None, None, None, 3]),
    }
)
entity_types = st.tuples(st.lists(fields, max_size=6), st.booleans())
weather = st.fixed_dictionaries(
    {
        "rtt": st.floats(0, 0.6),
        "jitter": st.floats(0, 0.3),
        "loss": st.sampled_from([0, 0.05, 0.3, 0.6, 1]),
        "burst": st.sampled_from([1, 4]),
        "duplicate": st.floats(0, 0.5),
    }
)


def annotation(type):
    match type:
        case ("list", item):
            return list[annotation(item)]
        case ("dict", key, item):
            return dict[annotation(key), annotation(item)]
    special = {"enum": Colour, "entity": tw.Entity | None, "rotation": tw.Quaternion}
    plain = {"float": float, "angle": float, "int": int, "bool": bool, "str": str, "bytes": bytes}
    return (special | plain)[type]


def options(field):
    common = {"audience": field["audience"], "rate": field["rate"]}
    if field["type"] == "angle":
        return tw.angle(turn=360, step=field["step"], **common)
    if field["type"] == "rotation":
        return tw.rotation(**common)
    return tw.field(step=field["step"] if field["type"] == "float" else None, **common)


def draw(type, rng, world, old=None):
    size = rng.choice([0, 1, 3, 3, 40, 3000])
    match type:
        case "float" | "angle":
            return rng.choice([(old or 0) + rng.gauss(0, 3), rng.uniform(-1e9, 1e9), 0])
        case "int":
            return rng.choice([(old or 0) // 2 + 1, rng.randrange(-(2**63), 2**63), -(2**63)])
        case "bool":
            return rng.random() < 0.5
        case "str":
            return "".join(rng.choices("aé🚀\0", k=size))
        case "bytes":
            return rng.randbytes(size)
        case "enum":
            return rng.choice(list(Colour))
        case "entity":
            return rng.choice([None, *world.all(tw.Entity)])
        case "rotation":
            return [rng.gauss(0, 1) for _ in range(4)]
        case ("list", item):
            return [draw(item, rng, world) for _ in range(min(size, 3))]
        case ("dict", key, item):
            return {draw(key, rng, world): draw(item, rng, world) for _ in range(min(size, 3))}


def change(target, name, type, rng, world):
    value = getattr(target, name)
    if type[0] == "list" and rng.random() < 0.7:
        value.pop() if value and rng.random() < 0.4 else value.append(draw(type[1], rng, world))
    elif type[0] == "dict" and rng.random() < 0.7:
        value[draw(type[1], rng, world)] = draw(type[2], rng, world)
    else:
        setattr(target, name, draw(type, rng, world, value))


def comparable(value):
    if isinstance(value, list):
        return [comparable(item) for item in value]
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    return ("entity", value.id) if isinstance(value, tw.Entity) else value


def assert_same(seen, true, player):
    owner = getattr(true, "owner", None)
    assert getattr(getattr(seen, "owner", None), "id", None) == getattr(owner, "id", None)
    for name, field in true.declared.items():
        audience = field["audience"]
        shown = audience == "all" or (audience == "owner" and owner and owner.id == player.id)
        got, wanted = getattr(seen, name), getattr(true if shown else type(true)(), name)
        if field["type"] in ("float", "angle"):
            assert abs(got - wanted) <= field["step"] / 2 + 4 * math.ulp(wanted)
        elif field["type"] == "rotation":
            assert min(math.dist(got, wanted), math.dist(got, [-q for q in wanted])) < 1e-3
        else:
            assert comparable(got) == comparable(wanted)


def declare(name, base, declared, **more):
    declared = {f"f{n}": field for n, field in enumerate(declared)}
    namespace = {name: options(field) for name, field in declared.items()}
    annotations = {name: annotation(field["type"]) for name, field in declared.items()}
    return type(
        name, (base,), {"__annotations__": annotations, "declared": declared, **namespace, **more}
    )


class Keys(tw.Input):
    pass


class Postal(tw.Game):
    tick_rate = 30
    controls = Keys

    def __post_init__(self):
        self.got = {}

    @tw.rpc("server")
    def up(self, number: int, padding: bytes):
        self.got.setdefault(("ordered", self.caller.id), []).append(number)

    @tw.rpc("server", ordered=False)
    def up_loose(self, number: int, padding: bytes):
        self.got.setdefault(("loose", self.caller.id), []).append(number)

    @tw.rpc("all")
    def down(self, number: int, padding: bytes, about: tw.Entity | None):
        self.got.setdefault("ordered", []).append((number, about and about.id))

    @tw.rpc("all", ordered=False)
    def down_loose(self, number: int, padding: bytes, about: tw.Entity | None):
        self.got.setdefault("loose", []).append((number, about and about.id))


@settings(max_examples=settings().max_examples // 3)
@given(
    types=st.lists(entity_types, min_size=1, max_size=3),
    game_fields=st.lists(fields.filter(lambda field: field["audience"] != "owner"), max_size=3),
    send_rate=st.sampled_from([30, 15, 7]),
    spells=st.lists(st.tuples(weather, weather), min_size=1, max_size=4),
    seed=st.integers(0, 2**32),
)
def test_clients_converge_and_reliable_calls_arrive_once(
    types, game_fields, send_rate, spells, seed
):
    control = {"control": lambda self, controls, dt: None}
    classes = [
        declare(f"E{n}", tw.Entity, declared, **(control if predicted else {}))
        for n, (declared, predicted) in enumerate(types)
    ]
    sim = Simulation(declare("G", Postal, game_fields, entities=classes, send_rate=send_rate), seed)
    rng, game, world = random.Random(seed), sim.game, sim.game.world
    links = [Link(), Link()]
    clients = [sim.join(link) for link in links]
    sim.run(0.5)
    sent = {"ordered": [], "loose": []}

    def act(number):
        entities = world.all(tw.Entity)
        entity, roll = rng.choice(entities) if entities else None, rng.random()
        if roll < 0.15 or not entity:
            world.spawn(rng.choice(classes)(), owner=rng.choice([None, *game.players]))
        elif roll < 0.25:
            world.despawn(entity)
        elif roll < 0.3:
            entity.owner = rng.choice([None, *game.players])
        elif roll < 0.4:
            kind, padding = rng.choice(list(sent)), bytes(rng.choice([0, 10, 5000]))
            sent[kind].append((number, entity.id))
            (game.down if kind == "ordered" else game.down_loose)(number, padding, entity)
            for client in clients:
                (client.game.up if kind == "ordered" else client.game.up_loose)(number, padding)
        elif (target := rng.choice([game, *entities])).declared:
            name = rng.choice(list(target.declared))
            change(target, name, target.declared[name]["type"], rng, world)

    for at, spell in enumerate(spells):
        for link, changes in zip(links, spell, strict=True):
            for setting, value in changes.items():
                setattr(link, setting, value)
        for number in range(at * 150, at * 150 + 150):
            act(number)
            sim.run(rng.choice([0, 0, 0, 1 / 30]))
    for link in links:
        link.rtt = link.jitter = link.loss = link.duplicate = 0
    late = sim.join()
    sim.run(8)

    for client in [*clients, late]:
        assert client.connected, client.error
        assert_same(client.game, game, client.player)
        assert [e.id for e in client.view.all(tw.Entity)] == [e.id for e in world.all(tw.Entity)]
        for entity in world.all(tw.Entity):
            assert_same(client.view.get(entity.id), entity, client.player)
    for client in clients:
        assert client.game.got.get("ordered", []) == sent["ordered"]
        assert sorted(client.game.got.get("loose", [])) == sent["loose"]
        numbers = {kind: [number for number, _ in calls] for kind, calls in sent.items()}
        assert game.got.get(("ordered", client.player.id), []) == numbers["ordered"]
        assert sorted(game.got.get(("loose", client.player.id), [])) == numbers["loose"]
