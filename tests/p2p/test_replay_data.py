"""Replays of games with structures, collections and large maps."""

import random

import pytest
from orchard_game import Orchard
from paths import STORED
from workshop_game import Worker, Workshop, restless

import tickwire as tw
from tickwire.replication.replay_file import ReplayFile
from tickwire.testing import Simulation


def test_a_servers_replay_shows_what_a_client_ends_with(tmp_path):
    sim = Simulation(Workshop, record=tmp_path / "match.twr")
    client = sim.join(play=restless, fps=20)
    sim.run(3)
    (worker,) = sim.game.world.all(Worker)
    worker.owner = None
    sim.run(1)
    sim.close()
    with tw.Replay(Workshop, tmp_path / "match.twr") as replay:
        replay.verify()
        replay.advance(replay.duration)
        (played,), (seen,) = replay.view.all(Worker), client.view.all(Worker)
        for name in Worker.__annotations__:
            assert getattr(played, name) == getattr(seen, name), name
        assert list(played.stock) == list(worker.stock) and len(played.seen) > 5
        assert (replay.game.tiles, replay.game.floor) == (sim.game.tiles, sim.game.floor)


@pytest.mark.parametrize("name", ["server-1", "lockstep-1", "server-2", "lockstep-2"])
def test_stored_replays_with_long_collections_still_play(name):
    with tw.Replay(Orchard, STORED / "replays" / f"orchard-{name}.twr") as replay:
        replay.verify()
        replay.seek(21)
        game, tick = replay.game, replay.game.tick
        assert tick > 100 and game.rows[tick % 3][tick % 100] == tick
        assert list(game.prices)[-1] == f"kind {tick % 9}"
        assert [tree.x for tree in game.trees] == [0, 20, 40, 60, 80, 100]


def mine(kind, side=256):
    """A map of noise, in which one tile changes on each tick."""
    noise = list(random.Random(1).randbytes(side * side).translate(bytes(range(4)) * 64))

    def place(tick):
        x, y = divmod(tick * 7919 % side**2, side)
        return (x, y) if kind == "grid" else x * side + y

    class Mine(tw.Game):
        tick_rate = send_rate = 10
        if kind == "grid":
            tiles: tw.Grid[int] = tw.grid(side, side, max=255)
        else:
            tiles: list[int]

        def on_start(self):
            if kind == "grid":
                self.tiles.array.flat = noise
            else:
                self.tiles = noise

        def step(self, dt):
            self.tiles[place(self.tick)] = 9

    return Mine, place


@pytest.fixture(scope="module", params=["server list", "server grid", "lockstep list"])
def dug(request, tmp_path_factory):
    """The file, its game, where that digs, and the file's size after each second."""
    (mode, kind), path = request.param.split(), tmp_path_factory.mktemp("dug") / "match.twr"
    game, place = mine(kind)
    sim, sizes = Simulation(game, mode=mode, record=path), []
    if mode != "server":
        sim.join(fps=10)
    for _ in range(36):
        sim.run(1)
        sizes.append(path.stat().st_size)
    sim.close()
    return path, game, place, sizes


def test_a_large_map_is_stored_once_and_then_costs_its_edits(dug):
    *_, sizes = dug
    assert sizes[1] > 16_000
    assert (sizes[-1] - sizes[1]) / 340 < 2000 / 60


def test_keys_that_build_on_one_another_are_sought_in_any_order(dug):
    path, game, place, _ = dug
    with tw.Replay(game, path) as replay:
        replay.verify()
        for seconds in (34, 11, 21, 3, 31, 30.5):
            replay.seek(seconds)
            tick, tiles = replay.game.tick, replay.game.tiles
            assert [tiles[place(t)] == 9 for t in range(1, 360)] == [
                t <= tick for t in range(1, 360)
            ]
    with path.open("rb") as opened:
        file = ReplayFile(opened, "it")
        assert [file.is_whole(key) for key in range(4)] == [True, False, False, False]
        assert file.key_before(file.last_tick) == 3


def test_each_event_of_a_long_advance_has_the_values_of_its_own_tick(dug):
    path, game, place, _ = dug
    with tw.Replay(game, path) as replay:
        replay.seek(2)
        first = replay.game.tick
        replay.advance(0.3)
        assert len(replay.events) == 3
        for tick, event in enumerate(replay.events, first + 1):
            assert event.old[place(tick)] != event.new[place(tick)] == 9
            assert event.new[place(tick + 1)] != 9


def test_a_whole_key_is_spread_over_ticks_and_a_crash_meanwhile_loses_no_play(tmp_path):
    class Storm(tw.Game):
        tick_rate = send_rate = 10
        tiles: tw.Grid[int] = tw.grid(1024, 1024, max=255)

        def step(self, dt):
            if self.tick == 5:
                self.tiles.array[:300].flat = list(random.Random(1).randbytes(9999))

    path, cut = tmp_path / "match.twr", tmp_path / "cut.twr"
    sim = Simulation(Storm, record=path)
    sim.run(22.5)
    cut.write_bytes(path.read_bytes())
    sim.run(3)
    sim.close()
    for each, seconds, keys in [(cut, 22, [True, False]), (path, 25.4, [True, False, True])]:
        with each.open("rb") as opened, tw.Replay(Storm, each) as replay:
            file = ReplayFile(opened, "it")
            assert list(map(file.is_whole, range(file.key_before(file.last_tick) + 1))) == keys
            replay.seek(replay.duration)
            assert replay.duration == pytest.approx(seconds, abs=0.15)
            assert replay.game.tiles == sim.game.tiles


def test_a_replay_shows_the_float_that_a_client_did(tmp_path):
    class Clinic(tw.Game):
        health: float = tw.field(default=3.3, glide=False)

    with Simulation(Clinic, record=tmp_path / "match.twr") as sim:
        sim.run(0.5)
    with tw.Replay(Clinic, tmp_path / "match.twr") as replay:
        replay.advance(0.2)
        assert replay.game.health == 3.3
