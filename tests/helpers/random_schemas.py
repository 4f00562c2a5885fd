"""Random entity types, and random changes to their fields."""

import enum
import math

from hypothesis import strategies as st

import tickwire as tw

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
