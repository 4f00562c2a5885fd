"""A change costs what it changes, and the size of a value does not change when it is seen."""

import random
from dataclasses import dataclass

import pytest
from support import frames, game_with, joined, own, run_until

import tickwire as tw
from tickwire.testing import Link


@dataclass
class Item:
    kind: str
    count: int = 1


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)


class Chest(tw.Entity):
    x: float = 0
    version: int = 0
    items: list[Item]
    noise: bytes

    @tw.rpc("all", ordered=False)
    def opened(self, version: int) -> None:
        pass


class Hero(tw.Entity):
    x: float = 0
    gold: int = 0
    bag: list[Item]

    def control(self, controls, dt):
        self.x += controls.dx

    @tw.rpc("server")
    def take(self, chest: Chest) -> int:
        self.bag.append(chest.items.pop())
        self.gold += 1
        return len(self.bag) - 1

    @tw.rpc("server")
    def put(self, chest: Chest) -> None:
        chest.items.append(self.bag.pop())
        self.gold -= 1


class Shop(tw.Game):
    controls, entities = Controls, (Chest, Hero)

    def on_start(self):
        self.chest = self.world.spawn(Chest(items=goods("chest", 200)))

    def on_join(self, player):
        self.hero = self.world.spawn(Hero(bag=goods("bag", 200)), owner=player)

    @tw.rpc("server")
    def restock(self) -> int:
        self.hero.bag = goods("new", 900)
        return 899

    @tw.rpc("all")
    def announce(self, version: int) -> None:
        pass


def goods(name, count):
    return [Item(f"{name} {n}") for n in range(count)]


@pytest.mark.parametrize("link", ["typical", "bad", "awful"])
def test_an_item_that_is_moved_is_drawn_once_on_every_frame(link):
    sim, client = joined(Shop, link)
    sim.run(2)
    hero, (chest,), dice, requests = own(client, Hero), client.view.all(Chest), random.Random(1), []
    kinds = sorted(item.kind for item in hero.bag + chest.items)
    for _ in frames(sim, 4):
        if dice.random() < 0.2:
            requests.append(dice.choice([hero.take, hero.put])(chest))
        assert sorted(item.kind for item in hero.bag + chest.items) == kinds
        assert (len(hero.bag), len(chest.items)) == (200 + hero.gold, 200 - hero.gold)
    assert sum(request.status == "confirmed" for request in requests) > 20


def test_a_small_edit_arrives_as_soon_as_a_number_does():
    sim, client = joined(Shop, Link(rtt=0.3))
    sim.run(1)
    (chest,), waits = client.view.all(Chest), []
    for edits in (False, True):
        sim.game.chest.version += 1
        sim.game.chest.items[77].count += edits
        seen = (n for n in frames(sim, 1) if chest.version == sim.game.chest.version)
        waits.append(next(seen))
        assert chest.items[77].count == 1 + edits
    assert waits[0] == waits[1]


def test_a_replaced_value_holds_back_its_entity_and_the_calls_that_follow():
    sim, client = joined(Shop, "bad")
    (chest,), true, calls = client.view.all(Chest), sim.game.chest, []
    true.noise, true.version, true.x = random.Random(1).randbytes(50_000), 1, 5
    true.opened(1)
    sim.game.announce(1)
    for _ in frames(sim, 4):
        assert chest.version == bool(chest.noise)
        calls += [chest.version for event in client.events if isinstance(event, tw.Called)]
        assert chest.x < 5 or chest.version
    assert calls == [1, 1]


def test_a_result_waits_for_a_value_that_the_handler_replaced_on_another_entity():
    sim, client = joined(Shop, "bad")
    run_until(sim, lambda: client.view.all(Hero))
    request = client.game.restock()
    run_until(sim, lambda: request.status == "confirmed")
    assert own(client, Hero).bag[request.result] == Item("new 899")


def test_an_entity_whose_value_is_replaced_on_every_tick_still_moves():
    class Restless(Shop):
        def step(self, dt):
            self.chest.x, self.chest.version = self.tick, self.tick
            self.chest.noise = random.Random(self.tick).randbytes(2000)

    sim, client = joined(Restless, Link(rtt=0.2))
    sim.run(1)
    (chest,), places, versions = client.view.all(Chest), [], set()
    for _ in frames(sim, 2):
        assert chest.noise == random.Random(chest.version).randbytes(2000)
        places.append(chest.x)
        versions.add(chest.version)
    assert places == sorted(set(places))
    assert len(versions) > 5


def test_edits_arrive_after_an_outage_that_outlasts_the_baseline():
    sim, client = joined(Shop, link := Link(rtt=0.05))
    link.loss = 1
    for frame in frames(sim, 3):
        sim.game.chest.items[frame].count += 1
    link.loss = 0
    sim.run(2)
    assert client.view.all(Chest)[0].items == sim.game.chest.items


@pytest.mark.parametrize("kind", [list, dict, set, bytearray])
def test_an_edit_to_a_large_collection_costs_a_few_bytes(kind):
    start = {
        list: (list[int], [7] * 20_000),
        dict: (dict[int, int], dict.fromkeys(range(5000), 7)),
        set: (set[int], set(range(0, 10_000, 2))),
        bytearray: (bytearray, bytes(20_000)),
    }[kind]
    game = type("Game", (tw.Game,), {"__annotations__": {"it": start[0]}, "it": start[1]})
    sim, client = joined(game, link := Link.named("typical"))
    sim.run(2)
    dice, costs = random.Random(1), []
    for edits in (0, 1):
        before = link.bytes_down
        for frame in frames(sim, 2):
            for at in dice.sample(range(5000), edits):
                if kind is set:
                    sim.game.it ^= {at}
                else:
                    sim.game.it[at] = frame % 50
        costs.append((link.bytes_down - before) / 2)
    sim.run(1)
    assert client.game.it == sim.game.it
    assert costs[1] - costs[0] < (2500 if kind in (dict, bytearray) else 2000)


class Witness(Shop):
    interest = tw.Radius(50)

    def __post_init__(self):
        self.found = []

    @tw.rpc("all")
    def inspect(self, entity: tw.Entity) -> None:
        self.found.append(entity.gold if isinstance(entity, Hero) else entity.version)


@pytest.mark.parametrize("ticks_before", [0, 3])
def test_a_call_waits_for_a_predicted_entity_that_is_held_just_after_it(ticks_before):
    """A slow client reads several snapshots at once, and the newest has no record of its hero."""
    sim, client = joined(Witness, Link(rtt=0.4), fps=10)
    sim.run(3 + ticks_before / 60)
    sim.game.hero.gold = 7
    sim.game.inspect(sim.game.hero)
    sim.run(2 / 60)
    sim.game.hero.bag = goods("new", 900)
    run_until(sim, lambda: client.game.found)
    assert client.game.found == [7]


def test_a_call_does_not_find_the_old_state_of_an_entity_that_left_and_came_back():
    """The snapshots at which it changed and left are lost, so the view draws it a little longer."""
    sim, client = joined(Witness, link := Link(rtt=0.1))
    client.tuning.fixed_buffer, chest = 0.6, sim.game.chest
    sim.run(2)
    link.down.loss, chest.version = 1, 7
    sim.game.inspect(chest)
    sim.run(0.05)
    chest.x = 500
    sim.run(0.1)
    link.down.loss = 0
    sim.run(0.05)
    chest.x = 0
    run_until(sim, lambda: client.game.found)
    assert client.game.found == [7]


class Depot(Witness):
    @tw.rpc("server")
    def refill(self) -> int:
        self.chest.items = goods("new", 900)
        return 899


def test_a_reply_waits_for_an_entity_that_came_back_into_view_unnoticed():
    """The client never heard that it left, so it still draws the old items."""
    sim, client = joined(Depot, link := Link(rtt=0.1))
    chest, link.down.loss = sim.game.chest, 1
    chest.x = 500
    sim.run(0.05)
    chest.x, chest.noise = 0, random.Random(1).randbytes(40_000)
    request = client.game.refill()
    sim.run(0.15)
    link.down.loss = 0
    run_until(sim, lambda: request.status == "confirmed")
    assert client.view.get(chest.id).items[request.result] == Item("new 899")


def test_a_predicted_spawn_between_two_snapshots_stays_while_its_large_value_is_on_its_way():
    class Parcel(tw.Entity):
        age: int = 0
        noise: bytes

        def step(self, dt):
            self.age += 1

    class Sender(tw.Entity):
        def control(self, controls, dt):
            if self.game.tick in (100, 131, 162):
                self.world.spawn(Parcel(noise=random.Random(1).randbytes(3000)), owner=self.owner)

    sim, client = joined(game_with(Sender, Parcel, send_rate=20), Link(rtt=0.1))
    events = [type(event) for _ in frames(sim, 2.5) for event in client.events]
    assert (events.count(tw.Spawned), events.count(tw.Despawned)) == (3, 0)
    assert client.stats.corrections == 0


def test_a_new_owner_has_the_hidden_fields_at_once_while_large_values_keep_coming():
    class Safe(tw.Entity):
        code: int = tw.field(default=7, audience="owner")
        noise: bytes

    sim, client = joined(game_with(Hero, Chest, Safe), Link(rtt=0.1))
    safe, rng, seen = sim.game.world.spawn(Safe(code=1234)), random.Random(1), set()
    for frame in frames(sim, 2):
        safe.noise = rng.randbytes(2000)
        safe.owner = sim.game.players[0] if 30 < frame < 80 else None
        seen |= {(each.owner is not None, each.code) for each in client.view.all(Safe)}
    assert seen == {(False, 7), (True, 1234)}
