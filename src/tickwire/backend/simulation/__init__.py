"""The real backend inside a `Simulation`, in virtual time. It needs the `backend` extra."""

from tickwire.backend.simulation.game_server import SimulatedGameServer
from tickwire.backend.simulation.simulated_backend import SimulatedBackend

__all__ = ["SimulatedBackend", "SimulatedGameServer"]
