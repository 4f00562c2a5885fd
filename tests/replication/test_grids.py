"""Grids on the network: predicted writes, interest by area, and the events for their cells."""

import numpy as np
import pytest
from support import frames, joined, own, run_until

import tickwire as tw
from tickwire.testing import Link, Simulation

ROCK = 1


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    dig: bool = tw.press()


class Miner(tw.Entity):
    x: float = 100
    y: float = 100
    dug: int = 0

    def control(self, controls, dt):
        tiles = self.game.tiles
        ahead = tiles.cell_at(self.x + 16, self.y)
        if controls.dig and tiles[ahead] and not (self.game.is_hard and self.world.is_authority):
            tiles[ahead] = 0
            self.dug += 1
        if not tiles[ahead]:
            self.x += controls.dx * 4


def mine(side=256, fill=ROCK, **settings):
    class Mine(tw.Game):
        controls, entities, interest = Controls, (Miner,), settings.get("interest", tw.Radius(300))
        is_hard: bool = False
        clock: int = 0
        tiles: tw.Grid[int] = tw.grid(side, side, max=255, cell=16)

        def on_start(self):
            self.tiles.array[:] = np.random.default_rng(1).integers(fill, 8, (side, side))

        def on_join(self, player):
            self.world.spawn(Miner(), owner=player)

    return Mine


def cells_changed(client):
    changes = [event for event in client.events if isinstance(event, tw.Changed)]
    return [cell for event in changes for cell in event.cells]


def test_a_dug_tile_shows_at_once_and_stays_dug():
    def play(client):
        return Controls(dx=1, dig=digs.pop() if digs else False)

    digs, seen = [], []
    sim, client = joined(mine(), "bad", play)
    sim.run(2)
    before = client.stats.corrections
    for column in range(7, 15):
        digs.append(True)
        for frame in frames(sim, 0.4):
            assert frame < 2 or client.game.tiles[column, 6] == 0
            seen += cells_changed(client)
    assert seen == [(column, 6) for column in range(7, 15)]
    assert own(client, Miner).dug == 8
    assert client.stats.corrections == before
    assert not any(sim.game.tiles[7:15, 6])


def test_a_write_that_the_server_does_not_make_is_taken_back():
    digs = []
    sim, client = joined(mine(), "typical", lambda _: Controls(dig=bool(digs and digs.pop())))
    sim.game.is_hard = True
    sim.run(1)
    digs.append(True)
    seen = [client.game.tiles[7, 6] == 0 for _ in frames(sim, 1)]
    assert seen[2]
    assert not seen[-1]
    assert own(client, Miner).dug == 0


def test_two_players_who_dig_one_tile_agree_on_who_got_it():
    sim, digs = Simulation(mine(), seed=2), [[], []]
    clients = [
        sim.join(Link(rtt=rtt), lambda _, own=own: Controls(dig=bool(own and own.pop())))
        for rtt, own in zip((0.05, 0.2), digs, strict=True)
    ]
    sim.run(2)
    digs[0].append(True)
    digs[1].append(True)
    sim.run(0.05)
    for _ in frames(sim, 1):
        assert [client.game.tiles[7, 6] for client in clients] == [0, 0]
    assert [own(client, Miner).dug for client in clients] == [1, 0]


def test_joining_costs_the_same_whatever_the_size_of_the_world():
    costs = []
    for side in (256, 2048):
        sim, client = joined(mine(side), link := Link(rtt=0.05))
        costs.append(link.bytes_down)
        assert client.game.tiles[:24, :24] == sim.game.tiles[:24, :24]
        assert not client.game.tiles.array[64:].any()
    assert costs[1] < 1.2 * costs[0]


def test_chunks_arrive_ahead_of_a_player_without_holding_the_game_back():
    sim, client = joined(mine(), Link(rtt=0.15))
    (miner,), lags = sim.game.world.all(Miner), set()
    for frame in frames(sim, 6):
        miner.x, sim.game.clock = miner.x + 4, frame
        edge = sim.game.tiles.cell_at(own(client, Miner).x + 280, 100)
        assert client.game.tiles[edge] == sim.game.tiles[edge]
        lags |= {frame - client.game.clock} if frame > 30 else set()
    assert max(lags) - min(lags) <= 1


def test_a_chunk_out_of_range_stays_as_it_was_last_seen():
    sim, client = joined(mine())
    (miner,) = sim.game.world.all(Miner)
    miner.teleport(x=3000, y=3000)
    sim.run(0.5)
    old, sim.game.tiles[6, 6] = sim.game.tiles[6, 6], 99
    sim.run(0.5)
    assert client.game.tiles[6, 6] == old
    assert client.game.tiles[187, 187] == sim.game.tiles[187, 187]
    miner.teleport(x=100, y=100)
    run_until(sim, lambda: client.game.tiles[6, 6] == 99, limit=0.5)


def test_without_a_radius_the_whole_grid_is_sent():
    sim, client = joined(mine(interest=None))
    assert client.game.tiles == sim.game.tiles


@pytest.mark.parametrize("sizes", [(200, 200), (200, 16, 200)])
def test_a_3d_game_is_sent_the_ground_that_it_stands_on(sizes):
    class Walker(tw.Entity):
        pos: tuple[float, float, float] = (150, 2, 150)

    class Land(tw.Game):
        entities, interest = (Walker,), tw.Radius(10)
        ground: tw.Grid[bool] = tw.grid(*sizes, cell=1)

        def on_join(self, player):
            self.ground.array[:] = True
            self.world.spawn(Walker(), owner=player)

    _, client = joined(Land)
    near, far = [(150, 150), (20, 150)] if len(sizes) == 2 else [(150, 2, 150), (150, 2, 20)]
    assert (client.game.ground[near], client.game.ground[far]) == (True, False)


def test_an_event_names_the_cells_that_an_array_changed():
    sim, client = joined(mine())
    before = sim.game.tiles[2, 3]
    sim.game.tiles.array[2:4, 3] = 200
    run_until(sim, lambda: cells_changed(client))
    (event,) = client.events
    assert (event.field, event.cells) == ("tiles", [(2, 3), (3, 3)])
    assert (event.old[2, 3], event.new[2, 3]) == (before, 200)


@pytest.mark.parametrize("how", ["teleport", "respawn", "new level"])
def test_a_player_does_not_arrive_before_the_ground(how):
    sim, client = joined(mine(), "bad")
    game, (miner,) = sim.game, sim.game.world.all(Miner)
    if how == "new level":
        game.tiles.array[:] = np.random.default_rng(2).integers(8, 99, (256, 256))
    x = 200 if how == "new level" else 3000
    if how == "respawn":
        game.world.spawn(Miner(x=x), owner=miner.owner)
        game.world.despawn(miner)
    else:
        miner.teleport(x=x)
    under, early = game.tiles.cell_at(x, 100), 0
    for _ in frames(sim, 2):
        has_arrived = [each.x for each in client.view.all(Miner)][-1:] == [x]
        early += has_arrived and client.game.tiles[under] != game.tiles[under]
    assert has_arrived
    assert early < 9  # The view is a few frames behind prediction, which has the ground at once.
