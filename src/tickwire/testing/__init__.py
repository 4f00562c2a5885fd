"""Run a game in virtual time, over a network as bad as you like."""

from tickwire.testing.link import Link
from tickwire.testing.pipes import Direction
from tickwire.testing.simulation import Simulation

__all__ = ["Direction", "Link", "Simulation"]
