"""Structures, collections and grids between peers: rollback, the view, and desync reports."""

import pickle

import pygame
import pytest
from peer_support import assert_in_step, match
from support import frames, run_until
from workshop_game import Item, Spot, Worker, Workshop, contents, restless

import tickwire as tw
from tickwire.testing import Link, Simulation


def test_a_rollback_restores_every_type_exactly_and_a_late_joiner_stays_in_step(tmp_path):
    class Watched(Workshop):
        def __post_init__(self):
            self.after, self.restores = {}, 0

        def on_save(self):
            self.after[self.tick] = contents(self)
            return b""

        def on_restore(self, data):
            self.restores += 1
            assert contents(self) == self.after.setdefault(self.tick, contents(self))

    path = tmp_path / "match.twr"
    sim, peers, _ = match("rollback", 2, "bad", restless, Watched, fps=20, record=path)
    peers.append(sim.join(Link.named("typical"), restless, 20))
    run_until(sim, lambda: peers[2].connected)
    assert_in_step(sim, peers, 1)
    tick = min(peer.confirmed_tick for peer in peers)
    first, *others = [peer.simulated.after[tick] for peer in peers]
    assert len(first) == 4 and others == [first, first]
    assert all(peer.simulated.restores > 10 for peer in peers)
    sim.close()
    with tw.Replay(Watched, path) as replay:
        replay.seek(tick / 20)
        assert contents(replay.game) == peers[0].simulated.after[round(replay.view.time)]


def test_parts_that_the_game_keeps_across_ticks_are_still_in_their_fields_after_a_rollback():
    def parts(worker):
        items = [worker.hand, worker.belt[0], worker.bag[3], worker.kit["axe"]]
        lists = [worker.stats["titles"], worker.stock["a"], *(item.marks for item in items)]
        return [worker.pos, worker.box, worker.seen, worker.notes, items, lists]

    class Keeper(Worker):
        kit: dict[str, Item] = tw.field(default_factory=lambda: {"axe": Item("axe")})

        def control(self, controls, dt):
            pos, box, seen, notes, items, lists = self.game.kept[self.id]
            pos.x += controls.choice
            box.y += controls.choice
            seen ^= {(controls.choice % 5, 0)}
            notes[:1] = bytes([controls.choice]) * (1 + controls.choice % 2)
            for item in items:
                item.count += controls.choice
            for each in lists:
                each[2:] = [] if each is lists[0] else [controls.choice]
            lists[0].append(str(controls.choice))
            assert parts(self) == self.game.kept[self.id]

    class Keeping(Workshop):
        entities = (Keeper,)

        def on_start(self):
            self.kept = {}

        def on_join(self, player):
            keeper = self.world.spawn(Keeper(stock={"a": []}), owner=player)
            self.kept[keeper.id] = parts(keeper)

    sim, peers, _ = match("rollback", 2, "bad", restless, Keeping, fps=20)
    assert_in_step(sim, peers, 1)
    assert all(peer.stats.corrections > 10 for peer in peers)
    assert all(keeper.bag[3].count > 1000 for keeper in peers[0].view.all(Keeper))


def test_the_fields_that_a_game_is_made_with_reach_the_other_peers():
    class Seeded(Workshop):
        start: Spot | None
        origin: pygame.Vector2
        found: int

        def on_start(self):
            self.found = self.tiles[3, 4] + self.start.y + int(self.origin.x)

    game = Seeded(start=Spot(1, 20), origin=(300, 0))
    game.tiles[3, 4] = 7
    sim = Simulation(game, mode="lockstep", players=2)
    peers = [sim.join(fps=20), sim.join(fps=20)]
    run_until(sim, lambda: all(peer.connected for peer in peers))
    assert_in_step(sim, peers, 1)
    assert (peers[1].simulated.found, peers[1].game.tiles[3, 4]) == (327, 7)


class Marker(tw.Entity):
    x: int
    y: float = tw.field(wrap=100)
    lap: int = tw.field(wrap=100, glide=True)
    health: float = tw.field(glide=False)
    score: int

    def step(self, dt):
        self.x, self.y, self.lap = self.x + 60, self.y + 30, self.lap - 30
        self.health, self.score = self.health + 60, self.score + 60


class Track(tw.Game):
    tick_rate = send_rate = 10
    entities = (Marker,)

    def on_start(self):
        self.world.spawn(Marker())


@pytest.mark.parametrize("mode", ["server", "lockstep"])
def test_numbers_are_drawn_as_their_fields_declare(mode, tmp_path):
    sim = Simulation(Track, mode=mode, record=tmp_path / "match.twr")
    sim.join(fps=10)
    sim.run(2)
    sim.close()
    with tw.Replay(Track, tmp_path / "match.twr") as replay:
        (marker,) = replay.view.all(Marker)
        for _ in range(50):
            before = marker.x, marker.health
            replay.advance(1 / 60)
            time, tick = replay.view.time, replay.game.tick
            assert (marker.x, marker.lap) == (round(60 * time), round(-30 * time) % 100)
            assert 0 <= marker.y < 100
            assert (marker.y - 30 * time + 50) % 100 == pytest.approx(50, abs=0.01)
            assert marker.health == marker.score == 60 * tick
            changes = {event.field: (event.old, event.new) for event in replay.events}
            assert changes["x"] == (before[0], marker.x) and "y" not in changes
            assert changes.get("health", before[1:] * 2) == (before[1], marker.health)


def changes_of(client):
    return [event for event in client.events if isinstance(event, tw.Changed)]


def test_each_declared_field_gives_one_event_with_its_old_and_new_values():
    class Scripted(Workshop):
        favourite: Worker | None

        def on_join(self, player):
            self.favourite = self.world.spawn(Worker())

        def step(self, dt):
            if self.tick == 30:
                worker = self.favourite
                worker.pos.x, worker.goal = 5, Spot(1, 2)
                worker.hand.kind, worker.hand.count = "saw", 2
                worker.bag[3].count = 9
                self.tiles[17, 2] = self.tiles[1, 30] = 4
            elif self.tick == 35:
                self.world.despawn(self.favourite)

    sim, (peer,), _ = match("rollback", 1, play=None, game=Scripted)
    (worker,) = peer.view.all(Worker)
    events = [event for _ in frames(sim, 1.5) for event in changes_of(peer)]
    found = {event.field: event for event in events}
    assert sorted(event.field for event in events) == ["bag", "favourite", "goal", "hand", "tiles"]
    assert (found["goal"].old, found["goal"].new) == (None, Spot(1, 2))
    assert (found["hand"].old, found["hand"].new) == (Item(""), Item("saw", 2))
    assert (found["bag"].old[3].count, found["bag"].new[3].count) == (1, 9)
    tiles = found["tiles"]
    assert (tiles.cells, tiles.old[17, 2], tiles.new[17, 2]) == ([(1, 30), (17, 2)], 0, 4)
    assert (found["favourite"].old, found["favourite"].new) == (worker, None)


def swap_keys(game, worker):
    worker.stock["a"] = worker.stock.pop("a")


FAULTS = {
    "floor[412]: 0 against 3": lambda game, worker: game.floor.__setitem__(412, 3),
    "floor: length 600 against 601": lambda game, worker: game.floor.append(0),
    "tiles[31, 2]: 0 against 9": lambda game, worker: game.tiles.__setitem__((31, 2), 9),
    "bag[5].count: 1 against 2": lambda game, worker: setattr(worker.bag[5], "count", 2),
    "pos.y: 0.0 against 0.5": lambda game, worker: setattr(worker.pos, "y", 0.5),
    "goal: None against Spot(x=1, y=2)": lambda game, worker: setattr(worker, "goal", Spot(1, 2)),
    "stock['b'][0]: 0.0 against -0.0": lambda game, worker: worker.stock.update(b=[-0.0]),
    "stock: key number 0 is 'a' against 'b'": swap_keys,
    "crew['day'][0]: #1 against None": lambda game, worker: game.crew.update(day=[None]),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_desync_names_the_part_of_the_value_that_differs(words):
    class Faulty(Workshop):
        crew: dict[str, list[Worker | None]]
        is_faulty = False

        def on_start(self):
            self.crew["day"] = [self.world.spawn(Worker(stock={"a": [], "b": [0.0]}))]

        def on_join(self, player):
            pass

        def step(self, dt):
            if self.is_faulty and self.tick == 10:
                FAULTS[words](self, self.world.all(Worker)[0])

    sim = Simulation(Faulty, mode="lockstep", players=2, raise_errors=False)
    sound, faulty = sim.join(fps=20), sim.join(fps=20)
    faulty.simulated.is_faulty = True
    run_until(sim, lambda: sound.error)
    assert f"field {words}." in sound.error.reason
    assert words.startswith(sound.error.difference.field)
    assert pickle.loads(pickle.dumps(sound.error)).difference == sound.error.difference
