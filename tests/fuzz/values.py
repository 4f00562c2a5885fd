"""Targets for field types: whole values, patches, and the messages that carry them.

The first byte of an input chooses what the rest is read as. A decoder may raise only `Malformed`,
and what it accepts must decode, since that happens later, in the game's code.
"""

import contextlib
import functools
import random
from typing import Annotated, Any, NamedTuple

from random_values import LEAVES, annotation, comparable, draw, edit, random_type

import tickwire as tw
from fuzz.wire import Target
from tickwire.codec.blob_delta import BlobCoder, LargeValue, MissingLargeValue
from tickwire.codec.buffers import Malformed, Reader, Writer, naturals
from tickwire.codec.delta import COMMON_SLOTS, Baselines, DeltaCoder
from tickwire.codec.entropy import ProbabilityModel, RangeCoder
from tickwire.codec.patch import VarintSource, make_patch, read_patch
from tickwire.codec.versions import Versions
from tickwire.game.accessors import shape_of, store_of
from tickwire.game.events import Request
from tickwire.game.game import schema_of
from tickwire.game.schema.edits import LOOSE_LINKS
from tickwire.game.schema.kinds import Access, Decoding
from tickwire.game.schema.references import GONE
from tickwire.replication.call_handling import take_reply
from tickwire.replication.large_value_receiver import LargeValueReceiver
from tickwire.replication.messages import MAX_AWAITS, CallReply
from tickwire.testing import Simulation

TYPES = [
    *[("list", leaf) for leaf in LEAVES],
    *["str", "bytes", "bytearray", "claims", "crowd"],
    ("deque", ("optional", "str")),
    ("tuples", ("named", "vector", "bytes")),
    ("set", ("frozen", "int", "str")),
    ("frozenset", ("tuple", "byte", "enum")),
    ("dict", ("tuple", "byte", "byte"), ("typed", "str", "entity", ("list", "int"))),
    ("optional", ("dataclass", "claims", "bytearray")),
    ("union", ("dataclass", "str"), ("list", "rect")),
    *[("list", random_type(random.Random(seed))) for seed in range(6)],
]
LIMITED = [
    (("list", "quarters"), tw.field(min=0, max=100, step=0.25, max_length=60)),
    (("list", "byte"), tw.field(wrap=256)),
    (("dict", "int", "byte"), tw.field(min=0, max=255, max_length=60)),
    ("bytearray", tw.field(max_length=3100)),
]
GRIDS = [
    (("grid", "small", (20, 20)), tw.grid(20, 20, max=300)),
    (("grid", "enum", (9, 3, 3)), tw.grid(9, 3, 3)),
    (("grid", "quarters", (3, 3)), tw.grid(3, 3, min=0, max=100)),
]


class Sample(NamedTuple):
    """An entity type with one field, an RPC for that field's type, and two related blobs of it."""

    type_number: int
    layout: Any
    rpc: Any
    old: Any
    new: Any

    @property
    def lane(self):
        return self.layout.blobs[0]

    @property
    def kind(self):
        return self.layout.lanes[self.lane].format

    def state(self, blob):
        return *[0] * self.lane, blob


def _echo(hint):
    def echo(self, value: hint) -> hint:
        return value

    return tw.rpc("server")(echo)


@functools.cache
def game():
    fields = [*[(type, tw.field()) for type in TYPES], *LIMITED, *GRIDS]
    hints = {f"f{n}": Annotated[annotation(type), how] for n, (type, how) in enumerate(fields)}
    # A state must fit in a packet, so each field has a type of entity to itself.
    holders = [type(name, (tw.Entity,), {"__annotations__": {"f": h}}) for name, h in hints.items()]
    rpcs = {name: _echo(hint) for name, hint in list(hints.items())[: -len(GRIDS)]}
    made = Simulation(type("Types", (tw.Game,), {"entities": holders, **rpcs})).game
    return made, [type for type, _ in fields]


@functools.cache
def samples():
    (made, types), rng, found = game(), random.Random(1), []
    schema = schema_of(type(made))
    things = [made.world.spawn(cls()) for cls in made.entities]
    rpcs = {rpc.name: rpc for rpc in schema.rpcs}
    for of_type, thing in zip(types, things, strict=True):
        shape = shape_of(thing)
        kind, number = shape.layout.lanes[-1].format, schema.shapes.index(shape)
        values = [] if of_type[0] == "grid" else [draw(of_type, rng, things) for _ in range(12)]
        values.sort(key=lambda value: len(kind.encode(kind.check(value))))
        for value in values[5::6] or [thing.f]:
            thing.f = value
            old = kind.parse(kind.encode(thing.f), False)
            if not all([edit(of_type, thing.f, rng, things) for _ in range(3)]):
                thing.f = thing.f[:7] + thing.f[9:] if of_type in ("str", "bytes") else values[6]
            new = kind.parse(kind.encode(thing.f), False)
            found.append(Sample(number, shape.layout, rpcs.get(shape.name), old, new))
    return found


def decoding(access, exact=False):
    return Decoding(store_of(game()[0]), access, exact)


def check_blob(kind, blob, exact=False):
    """It has the one form that its bytes can have, and its value can be stored and sent on."""
    assert kind.parse(bytes(blob), exact) == blob
    value = kind.thaw(blob, decoding(Access.WRITE, exact))
    assert value is not GONE
    kind.check(value)
    kind.parse(bytes(kind.freeze(value, LOOSE_LINKS[Access.WRITE], exact)), exact)


def check_patched(sample, blob):
    """A view that is brought up to date in place ends with the same value as a new one."""
    kind, how = sample.kind, decoding(Access.REFUSE)
    check_blob(kind, blob)
    updated = kind.update(kind.thaw(sample.old, how), sample.old, blob, how, True)
    assert comparable(updated) == comparable(kind.thaw(blob, how))


def patch_bytes(old, new):
    make_patch(old, new).write(writer := Writer())
    return writer.finish()


class SampleTarget(Target):
    """A subclass gives the `sound` inputs for a sample, and can `read` any."""

    @classmethod
    @functools.cache
    def seeds(cls):
        pairs = enumerate(samples())
        return [bytes([n]) + data for n, sample in pairs for data in cls().sound(sample)]

    def feed(self, data):
        if data:
            self.read(samples()[data[0] % len(samples())], data[1:])


class Values(SampleTarget):
    def sound(self, sample):
        return [bytes(sample.new)]

    def read(self, sample, data):
        for exact in (False, True):
            try:
                blob = sample.kind.parse(data, exact)
            except Malformed:
                continue
            check_blob(sample.kind, blob, exact)


class Arguments(SampleTarget):
    def sound(self, sample):
        value = sample.kind.thaw(sample.new, decoding(Access.WRITE))
        return [sample.rpc.pack((value,), {}).data] if sample.rpc else []

    def read(self, sample, data):
        try:
            values = sample.rpc and sample.rpc.unpack(Reader(data), decoding(Access.WRITE).names)
        except Malformed:
            return
        if values:
            sample.rpc.pack((), values)


class Replies(Arguments):
    """Their headers, with the changes that they wait for, and their results."""

    def sound(self, sample):
        awaits = tuple((1 << 2 * n, 900 - n) for n in range(len(sample.new) % 4))
        header = CallReply(7, False, b"", 900, awaits).start()[1:]
        return [header + data for data in super().sound(sample)]

    def read(self, sample, data):
        try:
            reply = CallReply.decode(Reader(data), refused=len(data) % 8 == 0)
        except Malformed:
            return
        assert len(reply.awaits) <= MAX_AWAITS
        assert all(0 <= changed <= reply.tick for _, changed in reply.awaits)
        again = Reader(reply.start()[1:] + reply.data)
        assert CallReply.decode(again, refused=reply.refused) == reply
        if sample.rpc:
            with contextlib.suppress(Malformed):
                take_reply(Request(), sample.rpc, reply, decoding(Access.WRITE).names)


class Patches(SampleTarget):
    """As varints, which is how messages and replays have them."""

    def sound(self, sample):
        return [patch_bytes(sample.old, sample.new)]

    def read(self, sample, data):
        try:
            blob = read_patch(VarintSource(Reader(data)), sample.kind, sample.old)
        except Malformed:
            return
        check_patched(sample, blob)


class SnapshotPatches(SampleTarget):
    """Through the range coder: on a baseline, or on a large value."""

    def prepare(self, sample):
        """A coder for the sample's type of entity, and a baseline that has its old value."""
        self.blobs, self.base = BlobCoder(), Baselines()
        self.delta = DeltaCoder(sample.layout, 0, COMMON_SLOTS, self.blobs)
        self.coder = RangeCoder(self.delta.end_slot)
        self.base.count, self.base.age, self.base.states = 1, 1, (sample.state(sample.old),) * 3

    def start_afresh(self):
        self.coder.learned.copy_from(ProbabilityModel(self.delta.end_slot))

    def sound(self, sample):
        self.prepare(sample)
        versions, base = Versions(9), self.base
        old, new = (versions.revise(sample.layout, 0, 1, sample.state(b)) for b in sample[-2:])
        base.first = base.second = base.third = old
        for large_values in ({}, {sample.lane: LargeValue(1, sample.kind, sample.old)}):
            self.blobs.large_values = large_values
            self.coder.write()
            self.start_afresh()
            self.delta.write(self.coder, versions, new, base)
            yield self.coder.finish()

    def read(self, sample, data):
        self.prepare(sample)
        for number, each in enumerate((sample, samples()[0]), 1):
            self.blobs.large_values[number] = LargeValue(number, each.kind, each.old)
        try:
            self.coder.read(data)
            self.start_afresh()
            state = self.delta.read(self.coder, self.base)
        except (Malformed, MissingLargeValue):
            return
        check_patched(sample, state[sample.lane])


class LargeValues(SampleTarget):
    """A message that comes when the client has one value, and then the notice to forget them."""

    def message(self, sample, number, old, new):
        header = naturals(5, number, sample.type_number, sample.lane, number - 1)
        return header + patch_bytes(old, new)

    def sound(self, sample):
        return [self.message(sample, 2, sample.old, sample.new), naturals(5, 1)]

    def read(self, sample, data):
        receiver = LargeValueReceiver(schema_of(type(game()[0])))
        receiver.read(Reader(self.message(sample, 1, sample.kind.blank, sample.old)))
        try:
            receiver.read(Reader(data))
        except Malformed:
            return
        for value in receiver.by_number.values():
            check_blob(value.format, value.blob)
        for id in (5, Reader(data).natural()):
            receiver.read(Reader(naturals(id, (1 << 64) - 1)))
        assert receiver.by_number == {}
