"""Random edits to a value in a field and to a plain twin, after which all its forms must agree."""

import contextlib
import copy
import heapq
import itertools
import random
from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structured_values import HINTS, Item, Options, Sword, random_edit, random_value, spelt_out

import tickwire as tw
from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.patch import VarintSource, make_patch, read_patch
from tickwire.codec.rope import checksum
from tickwire.game.accessors import shape_of, store_of
from tickwire.game.schema.annotations import kind_of
from tickwire.game.schema.kinds import Access, Decoding
from tickwire.game.schema.options import FieldOptions
from tickwire.game.schema.references import EMPTY_RESOLVER
from tickwire.testing import Simulation

SEEDS = st.integers(0, 1 << 32)
FEW = settings(max_examples=settings().max_examples // 50)
HOW = Decoding(EMPTY_RESOLVER, Access.REFUSE, True)


def holders(hint, count):
    holder = type("Holder", (tw.Entity,), {"__annotations__": {"it": hint}})
    world = Simulation(type("Game", (tw.Game,), {"entities": (holder,)})).game.world
    return [world.spawn(holder()) for _ in range(count)]


def table_of(entity):
    return store_of(entity).table_of(entity)


def outcome(edit, value):
    try:
        edit(value)
    except (IndexError, KeyError, ValueError) as error:
        return type(error)


def patch_bytes(old, new):
    make_patch(old, new).write(writer := Writer())
    return writer.finish()


@pytest.mark.parametrize("name", HINTS)
@FEW
@given(seed=SEEDS)
def test_a_value_its_blobs_its_patches_and_its_copies_follow_a_plain_twin(name, seed):
    rng, hint = random.Random(seed), HINTS[name]
    entity, follower = holders(hint, 2)
    table, shape = table_of(entity), shape_of(entity)
    entity.it = plain = random_value(hint, rng, 12 if name == "sheets" else 30)
    states, twins = [table.save(entity)], [copy.deepcopy(plain)]
    blobs = {at: shape.layout.lanes[at].format for at in shape.layout.blobs}
    received = {at: kind.parse(bytes(states[0][at]), False) for at, kind in blobs.items()}
    shown = {at: kind.thaw(received[at], HOW) for at, kind in blobs.items()}
    for _ in range(8):
        for _ in range(rng.choice([1, 1, 4])):
            if edit := random_edit(plain, hint, rng):
                assert outcome(edit, entity.it) == outcome(edit, plain)
        assert spelt_out(entity.it) == spelt_out(plain)
        state = table.save(entity)
        for at, kind in blobs.items():
            leaf = getattr(entity, shape.sent[at].name)
            assert bytes(state[at]) == kind.encode(kind.check(leaf))
            assert state[at] == kind.parse(bytes(state[at]), False)
            old, source = received[at], VarintSource(Reader(patch_bytes(states[-1][at], state[at])))
            received[at] = read_patch(source, kind, old)
            assert (received[at], checksum(received[at])) == (state[at], checksum(state[at]))

            held = shown[at] if rng.random() < 0.5 else None
            was = spelt_out(held)
            shown[at] = kind.update(shown[at], old, received[at], HOW, held is None)
            assert (spelt_out(shown[at]), spelt_out(held)) == (spelt_out(leaf), was)
        table.load(follower, state)
        assert spelt_out(follower.it) == spelt_out(plain)
        states.append(state)
        twins.append(copy.deepcopy(plain))
        if rng.random() < 0.3:  # A rollback, from an edit that has not been encoded.
            if edit := random_edit(plain, hint, rng):
                outcome(edit, entity.it)
            back = rng.randrange(len(states))
            table.load(entity, states[back])
            plain = copy.deepcopy(twins[back])


@pytest.mark.parametrize("name", HINTS)
@FEW
@given(seed=SEEDS)
def test_damaged_values_and_patches_are_malformed_or_valid(name, seed):
    rng, hint = random.Random(seed), HINTS[name]
    kind = kind_of("it", hint, FieldOptions(), in_lane=False)
    plain = random_value(hint, rng, 20)
    old = kind.parse(kind.encode(kind.check(plain)), False)
    if edit := random_edit(plain, hint, rng):
        outcome(edit, plain)
    new = kind.parse(kind.encode(kind.check(plain)), False)

    def damaged(data):
        at = rng.randrange(min(len(data), rng.choice([8, 1000])))
        noise = rng.choice([b"", b"\0", b"\1", b"\xff" * 7 + b"\x7f", rng.randbytes(1)])
        return data[:at] + noise + data[at + rng.choice([1, len(noise)]) :]

    for _ in range(6):
        with contextlib.suppress(Malformed):
            kind.check(kind.read(Reader(damaged(bytes(new))), EMPTY_RESOLVER, Access.WRITE))
        with contextlib.suppress(Malformed):
            made = read_patch(VarintSource(Reader(damaged(patch_bytes(old, new)))), kind, old)
            value = kind.update(kind.thaw(old, HOW), old, made, HOW, True)
            assert kind.update(value, made, new, HOW, True) == plain


@pytest.mark.parametrize("hint", [list[int], bytearray, dict[int, int], set[int]])
def test_a_patch_cannot_take_a_value_past_its_max_length(hint):
    free = kind_of("it", hint, FieldOptions(), in_lane=True)
    limited = kind_of("it", hint, tw.field(max_length=200), in_lane=True)
    make = {bytearray: bytes, dict[int, int]: lambda n: dict.fromkeys(range(n), 1)}.get(hint, range)
    old, new = (free.parse(free.encode(free.check(make(n))), False) for n in (200, 201))
    for start in (old, b""):
        with pytest.raises(Malformed, match="max_length"):
            read_patch(VarintSource(Reader(patch_bytes(start, new))), limited, start)


def test_heapq_is_noticed_in_a_long_list_even_if_it_is_then_no_heap():
    (entity,) = holders(list[int], 1)
    table, kind = table_of(entity), shape_of(entity).by_name["it"].kind
    entity.it = random.Random(1).sample(range(5000), 2000)
    for change in (heapq.heapify, lambda it: heapq.heapreplace(it, 6000)):
        table.save(entity)
        change(entity.it)
        entity.it.append(-1)
        assert bytes(table.save(entity)[-1]) == kind.encode(entity.it)


@pytest.mark.parametrize("number", [int, float])
@pytest.mark.parametrize("is_heap", [True, False])
def test_heapq_and_a_tuple_that_is_replaced_encode_only_what_changed(is_heap, number):
    (entity,) = holders(list[number] if is_heap else tuple[number, ...], 1)
    table, kind, rng = table_of(entity), shape_of(entity).by_name["it"].kind, random.Random(1)
    entity.it = range(3000)
    after = table.save(entity)[-1]
    for turn in range(12):
        item = rng.randrange(3000)
        if not is_heap:
            entity.it = (*entity.it[turn % 3 :], item)
        elif turn % 3:
            (heapq.heappush, heapq.heapreplace)[turn % 3 - 1](entity.it, item)
        else:
            heapq.heappop(entity.it)
        before, after = after, table.save(entity)[-1]
        assert bytes(after) == kind.encode(entity.it)
        assert len({*map(id, after.items())} - {*map(id, before.items())}) < 20


def test_a_call_cannot_hold_too_many_items_or_keys_with_one_hash():
    def read(hint, value):
        kind = kind_of("it", hint, FieldOptions(), in_lane=False)
        return kind.read(Reader(kind.encode(value), 1600), EMPTY_RESOLVER, Access.WRITE)

    assert read(list[deque[int]], [deque()] * 100) == [deque()] * 100
    for hint, item in [(deque[int], deque()), (set[int], set()), (tuple[(int,) * 12], (0,) * 12)]:
        with pytest.raises(Malformed, match="more than 1,600 items"):
            read(list[hint], [item] * 101)
    keys = list(itertools.product([-1, -2], repeat=7))  # Both numbers have the hash -2.
    assert read(set[tuple[int, ...]], set(keys[:64])) == set(keys[:64])
    with pytest.raises(Malformed, match="the same hash"):
        read(set[tuple[int, ...]], set(keys[:65]))


@pytest.mark.parametrize(
    ("hint", "value", "path"),
    [
        (list[int], [2], ""),
        (dict[int, deque[tuple[int, list[int]]]], {1: [(0, [2])]}, "[1][0][1]"),
        (list[Item | Sword | None], [None, Item("a"), Sword("b", runes=[2])], "[2].runes"),
        (list[Options], [{"volume": 1}, {"volume": 1, "keys": [2]}], "[1]['keys']"),
        (list[list[str] | list[list[int]]], [["a"], [[2]]], "[1][0]"),
    ],
)
def test_heapq_is_noticed_at_any_depth(hint, value, path):
    entity, follower = holders(hint, 2)
    entity.it, table = value, table_of(entity)
    for number in (3, 4):
        table.save(entity)
        heapq.heapreplace(eval(f"entity.it{path}"), number)
        table.load(follower, table.save(entity))
        assert eval(f"follower.it{path}") == [number]
