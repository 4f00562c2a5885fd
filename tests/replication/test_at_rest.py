"""What is at rest costs a tick or a frame nothing, and is still right when it next changes."""

import heapq
import sys
from dataclasses import dataclass, field

import pytest
from support import frames, joined

import tickwire as tw
from tickwire.testing import Simulation

REST = 1.5
"""Seconds after which the server has stopped watching a value that nothing holds."""


class Keys(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=0.5)


class Rock(tw.Entity):
    x: float = tw.field(step=0.25)
    y: float = tw.field(step=0.25)


@dataclass
class Slot:
    rock: Rock | None = None
    queue: list[int] = field(default_factory=list)


class Chest(Rock):
    best: Rock | None = None
    listed: list[Rock]
    named: dict[str, Rock]
    unique: set[Rock]
    slot: Slot
    slots: list[Slot]
    nested: dict[str, list[list[int]]]
    tasks: list[int]
    data: bytearray
    tiles: tw.Grid[int] = tw.grid(4, 4, max=9)
    visitors: list[tw.Player]
    secret: dict[str, list[Rock]] = tw.field(audience="server")


class Drifter(tw.Entity):
    motion = tw.DeadReckoning(0.5)

    x: float = tw.field(step=0.25)


class Walker(tw.Entity):
    x: float = tw.field(step=0.25)
    found: int = 0

    def control(self, controls, dt):
        self.x += controls.dx * dt
        self.found = len(self.world.get(1).listed) if self.world.get(1, Chest) else 0


class Quarry(tw.Game):
    controls, entities = Keys, (Rock, Chest, Drifter, Walker)

    def on_start(self):
        self.chest = self.world.spawn(
            Chest(slots=[Slot()], nested={"a": [[5]]}, tasks=[5], data=bytearray(2))
        )

    def on_join(self, player):
        self.world.spawn(Walker(), owner=player)


def calls_in(sim, ticks):
    """How many functions are called, of Python or of C, while a rock comes and goes each tick."""
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += event in ("call", "c_call")

    for _ in range(ticks):
        rock = sim.game.world.spawn(Rock())
        before = sys.getprofile()
        sys.setprofile(note)
        try:
            sim.run(2 / 60)
            sim.game.world.despawn(rock)
        finally:
            sys.setprofile(before)
    return count


def test_the_work_of_ticks_and_frames_does_not_grow_with_what_is_at_rest():
    def work(count):
        sim, _ = joined(Quarry, play=lambda client: Keys(dx=1))
        world = sim.game.world
        for _ in range(count):
            rock, rider = world.spawn(Rock()), world.spawn(Rock())
            rider.attach(rock)
            held = {"listed": [rock], "named": {"a": rock}, "unique": {rock}, "best": rock}
            chest = world.spawn(Chest(**held, secret={"a": [rock]}, slots=[Slot(rock)]))
            chest.slot.rock = rock
            world.spawn(Walker())
        sim.run(3)
        return calls_in(sim, 10)

    assert work(60) < work(2) * 1.1


HOLDS = {
    "a list": lambda chest: chest.tasks,
    "a list deep in a dict": lambda chest: chest.nested["a"][0],
    "a member of a structure": lambda chest: chest.slot.queue,
    "a member of an item": lambda chest: chest.slots[0].queue,
}


@pytest.mark.parametrize("is_held", [True, False])
@pytest.mark.parametrize("find", HOLDS.values(), ids=HOLDS)
def test_heapq_is_noticed_after_a_long_rest(find, is_held):
    sim, client = joined(Quarry)
    held = find(sim.game.chest) if is_held else None
    sim.run(REST)
    heapq.heappush(held if is_held else find(sim.game.chest), 1)
    sim.run(0.3)
    assert find(client.view.get(1))[0] == 1


@pytest.mark.parametrize("find", [lambda chest: chest.slot, lambda chest: chest.slots[0]])
def test_heapq_is_noticed_through_a_record_that_was_held(find):
    sim, client = joined(Quarry)
    slot = find(sim.game.chest)
    sim.run(REST)
    heapq.heappush(slot.queue, 1)
    sim.run(0.3)
    assert find(client.view.get(1)).queue == [1]


def test_arrays_and_memoryviews_that_were_held_through_a_rest_are_still_noticed():
    sim, client = joined(Quarry)
    data, tiles = memoryview(sim.game.chest.data), sim.game.chest.tiles.array
    xs = sim.game.world.columns(Chest).x[:1]
    sim.run(REST)
    data[1], tiles[2, 3], xs[0] = 7, 8, 9
    del data, tiles, xs
    sim.run(REST)
    seen = client.view.get(1)
    assert (seen.data[1], seen.tiles[2, 3], seen.x) == (7, 8, 9)
    sim.game.world.columns(Chest).x[0] = float("nan")
    with pytest.raises(ValueError, match="keeps its last good value"):
        sim.run(0.1)
    assert sim.game.chest.x == 9


def test_what_is_despawned_leaves_the_collections_that_have_rested():
    sim, client = joined(Quarry)
    world, chest = sim.game.world, sim.game.chest
    first, second = world.spawn(Rock()), world.spawn(Rock())
    for rock in (first, second):
        chest.listed.append(rock)
        chest.unique.add(rock)
        chest.named[str(rock.id)] = chest.slot.rock = chest.slots[0].rock = chest.best = rock
        chest.secret.setdefault("a", []).append(rock)
        sim.run(REST)
    world.despawn(second)
    changed = {
        event.field
        for _ in frames(sim, 0.5)
        for event in client.events
        if isinstance(event, tw.Changed) and event.entity.id == chest.id
    }
    assert changed == {"best", "listed", "named", "unique", "slot", "slots"}
    assert chest.secret == {"a": [first]}
    for each in (chest, client.view.get(1)):
        assert [rock.id for rock in (*each.listed, *each.unique, *each.named.values())] == [
            first.id
        ] * 3
        assert each.best is each.slot.rock is each.slots[0].rock is None


def test_a_player_who_leaves_is_taken_out_of_a_list_that_has_rested():
    sim, client = joined(Quarry)
    other = sim.join()
    sim.run(1)
    sim.game.chest.visitors = sim.game.players
    sim.run(REST)
    other.close()
    sim.run(0.5)
    assert sim.game.chest.visitors == list(sim.game.players)
    assert client.view.get(1).visitors == [client.player]


@pytest.mark.parametrize("eager", [True, False])
def test_a_list_at_rest_follows_what_goes_out_of_sight_and_comes_back(eager):
    class Foggy(Quarry):
        interest = tw.Radius(50)

    sim, client = joined(Foggy, "typical")
    client.tuning.eager = eager
    rock = sim.game.world.spawn(Rock())
    sim.game.chest.listed = [rock]
    for x, ids in [(0, [rock.id]), (500, []), (10, [rock.id])]:
        rock.teleport(x=x)
        sim.run(REST)
        assert [each.id for each in client.view.get(1).listed] == ids
        assert client.player.owned(Walker)[0].found == len(ids)


def test_a_type_that_is_seldom_drawn_misses_nothing_in_between():
    sim, client = joined(Quarry)
    client.tuning.eager = False
    world = sim.game.world
    moved, gone, drifter = world.spawn(Rock()), world.spawn(Rock()), world.spawn(Drifter())
    sim.run(0.5)
    assert len(client.view.all(Rock)) == 3 and client.view.get(drifter.id).x == 0
    moved.x = drifter.x = 4
    world.despawn(gone)
    for _ in range(70):  # The client forgets a despawn after half a minute.
        sim.game.chest.x += 1
        sim.run(0.5)
    assert [(each.id, each.x) for each in client.view.all(Rock)] == [(1, 70), (moved.id, 4)]
    assert client.view.get(drifter.id).x == 4


def test_an_entity_that_is_given_an_owner_before_its_turn_is_controlled_in_that_tick():
    class Relay(tw.Entity):
        predicted_by = "nobody"

        first_tick: int = 0

        def control(self, controls, dt):
            self.first_tick = self.first_tick or self.game.tick
            for other in self.world.all(Relay):
                other.owner = self.owner

    class Race(tw.Game):
        controls, entities = Keys, (Relay,)

        def on_join(self, player):
            for owner in (None, player, None):
                self.world.spawn(Relay(), owner=owner)

    sim, _ = joined(Race)
    earlier, giver, later = (each.first_tick for each in sim.game.world.all(Relay))
    assert earlier - 1 == giver == later


def test_entities_and_columns_stay_in_id_order_through_churn():
    sim = Simulation(Quarry)
    world, alive = sim.game.world, []
    for step in range(300):
        alive.append(world.spawn(Drifter(x=step)))
        if step % 3:
            world.despawn(alive.pop(step * 7 % len(alive)))
        sim.run(1 / 60)
        assert world.all(Drifter) == alive
        if step % 100 == 99:
            assert world.columns(Drifter).x.tolist() == [each.x for each in alive]
