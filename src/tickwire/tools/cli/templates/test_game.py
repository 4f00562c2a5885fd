"""The real server and clients, in virtual time: ten seconds of play take a fraction of one."""

from game import Coin, CoinRush, Controls, Runner

import tickwire as tw
from tickwire.testing import Link, Simulation


def chase(client: tw.Client[CoinRush]) -> Controls | None:
    """A player who runs at the oldest coin."""
    if client.player is None:
        return None
    (me,), coin = client.player.owned(Runner), client.view.all(Coin)[0]
    return Controls(dx=(coin.x - me.x) / 20, dy=(coin.y - me.y) / 20)


def test_a_player_on_a_bad_link_scores_and_the_other_sees_it() -> None:
    sim = Simulation(CoinRush, seed=1)
    chaser = sim.join(Link(rtt=0.15, jitter=0.02, loss=0.05), play=chase)
    watcher = sim.join()
    sim.run(10)
    (theirs,) = [r for r in watcher.view.all(Runner) if r.owner is not watcher.player]
    assert chaser.connected and theirs.score >= 3


def test_moving_is_predicted_with_no_corrections() -> None:
    sim = Simulation(CoinRush, seed=1)
    client = sim.join(Link(rtt=0.15), play=lambda client: Controls(dy=0.2))
    sim.run(2)
    before = client.stats.corrections
    sim.run(2)
    assert client.view.all(Runner)[0].y > sim.game.world.all(Runner)[0].y
    assert client.stats.corrections == before
