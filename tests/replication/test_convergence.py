"""Any schema, any changes, any network: once the link clears, everyone agrees."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st
from random_schemas import Postal, assert_same, change, declare, entity_types, fields, weather

import tickwire as tw
from tickwire.testing import Link, Simulation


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
