"""Times the ticks and frames of a simulated game, for the workloads of `growth`."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Literal

import tickwire as tw
from tickwire.testing import Simulation

_JOIN_SECONDS = 600
SETTLE_SECONDS = 2
_ROUND_TICKS = 30

Timed = Literal["server", "client", "all"]


def percentile_99(values: Sequence[float]) -> float:
    return sorted(values)[len(values) * 99 // 100]


def wait_for(sim: Simulation[Any], *clients: tw.Client[Any]) -> None:
    """Run until these have joined, and a little longer."""
    while not all(client.connected for client in clients):
        if sim.now > _JOIN_SECONDS:
            raise ValueError("a client could not join")
        sim.run(0.5)
    sim.run(SETTLE_SECONDS)


class TimedRound:
    """Runs some ticks, and gives the milliseconds of CPU time that each has taken.

    That is the time of the server, or of the first client's frames, or of the whole simulation.
    Between peers, the last is divided by their number.
    """

    def __init__(
        self,
        sim: Simulation[Any],
        clients: Sequence[tw.Client[Any]],
        timed: Timed,
        check: Callable[[], None],
    ) -> None:
        wait_for(sim, *clients)
        self.check, self._sim, self._in_frames = check, sim, 0.0
        self._clock: Callable[[], float] = time.process_time
        if timed == "server":
            sim.network.stopwatch = time.process_time
            self._clock = lambda: sim.server_process.busy
        elif timed == "client":
            self._time_frames(clients[0])
            self._clock = lambda: self._in_frames

    def _time_frames(self, client: Any) -> None:
        update = client.update

        def timed_update(controls: Any) -> None:
            began = time.process_time()
            update(controls)
            self._in_frames += time.process_time() - began

        client.update = timed_update

    def __call__(self) -> list[float]:
        sim, times = self._sim, []
        for _ in range(_ROUND_TICKS):
            began = self._clock()
            sim.run(1 / sim.game.tick_rate)
            times.append((self._clock() - began) * 1000 / max(len(sim.peers), 1))
        return times
