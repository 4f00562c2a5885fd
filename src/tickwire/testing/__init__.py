"""Run a game in virtual time, over a network as bad as you like."""

from tickwire.testing.game_simulation import Simulation
from tickwire.testing.link import Link
from tickwire.testing.pipes import Direction

__all__ = ["Direction", "Link", "Simulation"]
