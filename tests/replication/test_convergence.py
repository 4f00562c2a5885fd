"""Any schema, any changes, any network: once the link clears, everyone agrees."""

import random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from random_schemas import Postal, assert_same, declare, entity_types, fields, weather
from random_values import change

import tickwire as tw
from tickwire.testing import Link, Simulation

LONGEST_RECOVERY = 60
"""Simulated seconds. After heavy loss a link starts again from 8 kB/s, with a backlog to send."""


def plain(type, audience="all", rate=None):
    return {"type": type, "step": 0.001, "audience": audience, "rate": rate}


def conditions(*links):
    return tuple(
        dict(zip(("rtt", "jitter", "loss", "burst", "duplicate"), x, strict=True)) for x in links
    )


TEXTS = ("dict", "str", ("list", "str"))


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 3)
@given(
    types=st.lists(entity_types, min_size=1, max_size=3),
    game_fields=st.lists(fields.filter(lambda field: field["audience"] != "owner"), max_size=3),
    send_rate=st.sampled_from([30, 15, 7]),
    spells=st.lists(st.tuples(weather, weather), min_size=1, max_size=4),
    seed=st.integers(0, 2**32),
)
@example(  # The second client still has over 100 kB of large values to come when its link clears.
    types=[
        ([plain(("dict", "str", "str"))], True),
        (
            [
                plain(("list", "str")),
                plain(TEXTS, rate=3),
                plain(("dict", "int", ("list", "entity")), "owner"),
                plain(TEXTS),
                plain("float"),
                plain(TEXTS),
            ],
            False,
        ),
    ],
    game_fields=[],
    send_rate=7,
    spells=[
        conditions((0.6, 0.06, 1, 4, 0.36), (0, 0.18, 0.6, 4, 0.07)),
        conditions((0.53, 0.27, 0.05, 4, 0.47), (0.6, 0.18, 0.05, 4, 0.32)),
        conditions((0, 0.25, 0.3, 1, 0.28), (0.3, 0.3, 0.6, 1, 0.31)),
        conditions((0.3, 0.16, 0.3, 1, 0.05), (0.3, 0.21, 0.3, 1, 0.39)),
    ],
    seed=36,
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
            change(target, name, target.declared[name]["type"], rng, entities)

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

    def assert_agreement():
        for client in [*clients, late]:
            assert client.connected, client.error
            assert_same(client.game, game, client.player)
            assert [e.id for e in client.view.all(tw.Entity)] == [
                e.id for e in world.all(tw.Entity)
            ]
            for entity in world.all(tw.Entity):
                assert_same(client.view.get(entity.id), entity, client.player)
        for client in clients:
            assert client.game.got.get("ordered", []) == sent["ordered"]
            assert sorted(client.game.got.get("loose", [])) == sent["loose"]
            numbers = {kind: [number for number, _ in calls] for kind, calls in sent.items()}
            assert game.got.get(("ordered", client.player.id), []) == numbers["ordered"]
            assert sorted(game.got.get(("loose", client.player.id), [])) == numbers["loose"]

    sim.run(8)
    deadline = sim.now + LONGEST_RECOVERY
    while not passes(assert_agreement) and sim.now < deadline:
        sim.run(1)
    sim.run(1)  # Nothing more may arrive.
    assert_agreement()


def passes(check):
    try:
        check()
    except AssertionError:
        return False
    return True
