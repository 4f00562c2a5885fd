import tickwire as tw
from tickwire.testing import Simulation


def test_a_stall_does_not_make_a_newcomer_join_through_a_peer_that_has_crashed():
    class Brief(tw.Game):
        tick_rate, connection_timeout, grace_period = 20, 1, 0

    sim = Simulation(Brief, mode="rollback", players=3)
    first, second, _ = [sim.join(fps=20) for _ in range(3)]
    sim.run(1)
    sim.freeze(first)
    sim.run(3)
    sim.stall(0.1)
    sim.run(0.2)
    sim.join(fps=20)
    sim.run(2)
    assert len(second.simulated.players) == 3
