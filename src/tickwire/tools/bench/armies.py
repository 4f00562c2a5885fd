"""What the strategy demo sends, for armies of different sizes."""

from dataclasses import dataclass
from typing import Any

import tickwire as tw
from tickwire.demos.skirmish.game import Skirmish, Unit
from tickwire.testing import Link, Simulation

_SETTLE_SECONDS = 5


@dataclass
class ArmyResult:
    units: int
    """How many units there were when the measuring began."""
    kilobytes_per_second: float
    """Over the one link, both ways together, with IP and UDP headers."""


def _play(peer: Any) -> tw.Input | None:
    game: Skirmish = peer.game
    return game.autopilot(peer.player) if peer.player else None


def traffic(units: int, link: Link, seconds: float) -> ArmyResult:
    """Two peers in lockstep, who give the same orders whatever their armies."""
    sim = Simulation(Skirmish(army=units // 2), seed=1, mode="lockstep", players=2)
    peer, _ = (sim.join(link, _play) for _ in range(2))
    sim.run(_SETTLE_SECONDS)
    count, before = len(peer.view.all(Unit)), link.bytes_up
    sim.run(seconds)
    if peer.error:
        raise peer.error
    return ArmyResult(count, (link.bytes_up - before) / seconds / 1000)
