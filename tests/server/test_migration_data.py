"""Host migration of structures, collections and grids."""

from typing import Annotated

import pytest
from support import run_until
from workshop_game import Worker, Workshop, contents

import tickwire as tw
from tickwire.game.schema import exact_blobs
from tickwire.testing import Link, Simulation


def hosted(game):
    sim = Simulation(game, seed=1)
    host = sim.join(host=True, fps=20)
    run_until(sim, lambda: host.connected)
    guests = [sim.join(Link.named("typical"), fps=20) for _ in range(2)]
    run_until(sim, lambda: all(guest.host for guest in guests))
    return sim, host, guests


def test_every_type_reaches_each_new_host_exactly():
    class Moving(Workshop):
        host_migration, is_busy = True, False

        def on_join(self, player):
            if player.id == 1:
                self.world.spawn(Worker())

        def step(self, dt):
            if self.is_busy:
                self.world.all(Worker)[0].work(self.tick * 7 % 256)

    sim, host, guests = hosted(Moving)
    for crashes in (True, False):
        old, old.is_busy = sim.game, True
        sim.run(3)
        old.is_busy = False
        sim.run(0.6)
        old.heights[1][50] += 1e-9  # Nothing that a client is sent changes.
        sim.run(0.6)
        expected = contents(old)
        sim.freeze(host) if crashes else next(each for each in guests if each.server).close()
        run_until(sim, lambda old=old: sim.game is not old)
        assert contents(sim.game) == expected


@pytest.mark.parametrize("kind", ["ints", "floats", "grid"])
def test_a_backup_hosts_snapshots_cost_what_has_changed(kind, monkeypatch):
    class Mine(tw.Game):
        tick_rate, send_rate, host_migration = 20, 20, True
        ints: list[int] = tw.field(audience="server")
        floats: list[Annotated[float, tw.field(step=0.5)]] = tw.field(audience="server")
        grid: tw.Grid[int] = tw.grid(128, 128, max=255)

        def on_start(self):
            self.ints = self.floats = [self.random.randrange(4) for _ in range(128 * 128)]

        def step(self, dt):
            at = self.tick * 7919 % 128**2
            getattr(self, kind)[divmod(at, 128) if kind == "grid" else at] += 1

    sim, host, (backup, _) = hosted(Mine)
    sim.run(3)
    encoded, encode, before = [], exact_blobs.exact_blob, backup.stats.bytes_down
    monkeypatch.setattr(exact_blobs, "exact_blob", lambda *a: encoded.append(1) or encode(*a))
    sim.run(2)
    assert (backup.stats.bytes_down - before) / 2 < 3000
    assert len(encoded) <= (50 * 128 if kind == "floats" else 0)
    old = sim.game
    host.close()
    run_until(sim, lambda: sim.game is not old)
    new, ticks = getattr(sim.game, kind), sim.game.tick - old.tick
    pairs = zip(new, getattr(old, kind), strict=True)
    assert sum(a != b for a, b in pairs) <= ticks + 1
