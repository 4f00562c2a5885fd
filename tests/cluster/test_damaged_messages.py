"""Faults that the fuzz targets for zones and nodes have found."""

import pytest
from fuzz.estate import Barn, Cart, Estate, Farmer
from fuzz.zones import Messages, recorded
from pydantic_core import from_json, to_json

from tickwire.cluster.bus import MessageParts


@pytest.fixture
def target():
    return Messages()


def handoff_of(is_wanted):
    """A copy of a recorded message, with only the handoff that has such a record, and that."""
    for message in from_json(to_json(recorded())):
        for item in message.get("items", ()):
            for record in filter(is_wanted, item.get("records", ())):
                return message | {"items": [item], "images": []}, record
    raise LookupError("no such handoff was recorded")


def hand_over(target, message):
    target.deliver(to_json(message))
    target.zone.border.read()


def test_the_seeds_have_every_kind_of_message():
    parts = [each for m in recorded() for name in ("items", "notices") for each in m.get(name, ())]
    kinds = {"write", "cells", "call", "handoff", "left", "kick", "ban"}
    assert {each["kind"] for each in parts} == kinds
    assert all(any(name in each for each in parts) for name in ("block", "poses", "deltas"))
    assert all(any(m.get(name) for m in recorded()) for name in ("dying", "lacking", "wanted"))


@pytest.mark.parametrize(("hops", "is_taken"), [(1, True), (2**62, False)])
def test_a_player_whose_hops_would_not_fit_the_database_is_refused(target, hops, is_taken):
    message, record = handoff_of(lambda record: record["id"] < 0)
    record["hops"] = hops
    hand_over(target, message)
    target.zone._seats.is_changed = True
    target.world.run(0.2)
    assert (-record["id"] in [each.id for each in target.zone.game.players]) == is_taken


def test_a_handoff_may_give_an_id_that_was_just_shown_to_another_type(target):
    cart = target.zone.game.world.spawn(Cart(x=110, y=50))
    id = cart.id
    target.world.run(0.1)
    target.store.despawn(cart)
    message, record = handoff_of(lambda record: record.get("type") == "Barn")
    record["id"] = id
    hand_over(target, message)
    target.world.run(0.1)
    assert type(target.store.entities[id]) is Barn


def test_items_that_are_not_a_list_use_up_no_sequence_numbers(target):
    message, record = handoff_of(lambda record: record.get("type") == "Cart")
    before = target.channel.write(0)["taken"]
    hand_over(target, message | {"items": "xxxx"})
    assert target.channel.write(0)["taken"] == before
    hand_over(target, message)
    assert record["id"] in target.store.entities


def test_a_long_message_with_a_damaged_part_is_dropped():
    parts, (first, last) = MessageParts("east"), MessageParts("west").split(b"[1, 2, 3]", 25)
    assert [parts.take(first), parts.take(last.replace(b"3]", b"4]"))] == [None, None]
    assert [parts.take(first), parts.take(last)] == [None, b"[1, 2, 3]"]


def test_the_parts_from_senders_that_never_finish_are_forgotten():
    parts = MessageParts("east")
    halves = [list(MessageParts(str(n)).split(b"[1, 2, 3]", 25)) for n in range(1000)]
    for first, _ in halves:
        parts.take(first)
    assert [parts.take(halves[n][1]) for n in (0, -1)] == [None, b"[1, 2, 3]"]


@pytest.mark.parametrize("brain", ["on_start", "on_join", "announce_twice"])
def test_a_bot_is_not_played_by_a_hook_or_a_method_that_takes_no_player(target, brain, monkeypatch):
    monkeypatch.setattr(Estate, "announce_twice", lambda game: None, raising=False)
    message, record = handoff_of(lambda record: record.get("brain"))
    record["brain"] = brain
    hand_over(target, message)
    target.world.run(0.1)
    (bot,) = [each for each in target.zone.game.players if each.id == -record["id"]]
    assert len(bot.owned(Farmer)) == 1
