"""Random entity types, whose fields are those of `random_values`."""

import math

from hypothesis import strategies as st
from random_values import annotation, comparable, has_floats, random_grid, random_type

import tickwire as tw

scalars = st.sampled_from(["float", "int", "bool", "str", "bytes", "enum", "entity"])
seeded = st.randoms(use_true_random=True)
values = scalars | st.just(("list", "float")) | seeded.map(random_type)
fields = st.fixed_dictionaries(
    {
        "type": values | st.sampled_from(["angle", "rotation"]) | seeded.map(random_grid),
        "step": st.sampled_from([1e-6, 0.001, 1 / 8, 0.3, 10]),
        "audience": st.sampled_from(["all", "all", "owner", "server"]),
        "rate": st.sampled_from([None, None, None, 3]),
        "glide": st.booleans(),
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


def options(field):
    common = {"audience": field["audience"], "rate": field["rate"]}
    if field["type"] == "angle":
        return tw.angle(turn=360, step=field["step"], **common)
    if field["type"] == "rotation":
        return tw.rotation(**common)
    if field["type"][0] == "grid":
        return tw.grid(*field["type"][2], **common)
    if has_floats(field["type"]) and not field.get("glide"):
        common["glide"] = False
    return tw.field(step=field["step"] if field["type"] == "float" else None, **common)


def stepped_fields(types):
    """For `declare`: fields of these types that everyone is sent, and that do not glide."""
    return [{"type": type, "audience": "all", "rate": None} for type in types]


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
