"""Runs the crowd workload over loopback sockets, with the clients in another process."""

import gc
import math
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tickwire as tw
from tickwire.client.core import ClientCore
from tickwire.client.server_link import Connector
from tickwire.net.address import Address
from tickwire.net.clock import now as real_now
from tickwire.net.udp import UdpTransport
from tickwire.tools.bench.child_processes import allow_sockets, child, resident_bytes
from tickwire.tools.bench.crowd_game import CLIENTS, ENTITIES, Mover, Stick, crowd_at
from tickwire.transport.noise import NoiseSuite
from tickwire.transport.packets import IP_AND_UDP_BYTES, OVERHEAD

_WARM_UP_SECONDS = 3.0
_SETTLE_SECONDS = 1.0
_JOINS_A_FRAME = 20
_FRAMES_IN_REAL_TIME, _SECONDS_A_FRAME = 3000, 0.0005
"""One process can run that many client frames a second in real time. With more, the clocks are
slowed until each frame has that many real seconds.
"""


@dataclass
class SlowClock:
    """Real time, stretched, for when one process cannot keep up with all the clients."""

    slowdown: float

    def now(self) -> float:
        return real_now() / self.slowdown

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0.0) * self.slowdown)


@dataclass(frozen=True)
class CrowdSetup:
    scale: float = 1
    resting: int = 0
    rate: float = 30
    seconds: float = 10
    seed: int = 1
    slowdown: float | None = None
    """How much both clocks are slowed. By default, enough for one process to run every client."""

    @property
    def clients(self) -> int:
        return max(round(CLIENTS * self.scale), 1)

    def clock(self) -> SlowClock:
        frames = self.clients * self.rate
        usual = 1 if frames <= _FRAMES_IN_REAL_TIME else frames * _SECONDS_A_FRAME
        return SlowClock(self.slowdown or usual)


@dataclass
class CrowdResult:
    clients: int
    entities: int
    visible: float
    """How many entities a client sees, on average."""
    ticks: int
    slowdown: float
    cpu_ms_per_tick: float
    payload_bytes_per_client_tick: float
    wire_bytes_per_client_tick: float
    """With the packet's own overhead, and IP and UDP."""
    server_kilobytes_per_client: float
    """How much the server's resident memory grew from before the first client."""
    inputs_on_time: float
    thinned_snapshots: int
    entities_wrong: int


class _PacedTransport(UdpTransport):
    def __init__(self, address: Address, clock: SlowClock) -> None:
        super().__init__(address)
        self.now = clock.now  # type: ignore[method-assign]
        self.bytes = self.datagrams = 0

    def receive(self) -> list[bytes]:
        found = super().receive()
        self.bytes += sum(map(len, found))
        self.datagrams += len(found)
        return found


def play_clients(pipe: Connection, setup: CrowdSetup, invite: str) -> None:
    """The clients' process. It answers each question from the server's, until that hangs up."""
    clock, game, address = setup.clock(), crowd_at(setup.rate), Address.parse(invite)
    transports: list[_PacedTransport] = []
    clients: list[tw.Client[Any]] = []
    due = clock.now()
    allow_sockets(setup.clients)
    gc.disable()  # a pass over so many clients would make them all late
    while True:
        for _ in range(min(_JOINS_A_FRAME, setup.clients - len(clients))):
            transports.append(_PacedTransport(address, clock))
            suite = NoiseSuite(tw.Identity().secret)
            connector = Connector(game, lambda *_: transports[-1], secrets.token_bytes, suite)
            clients.append(tw.Client(ClientCore(connector)))
            clients[-1].tuning.eager = False
        for index, client in enumerate(clients):
            angle = due + index
            client.update(Stick(dx=math.cos(angle), dy=math.sin(angle)))
        if pipe.poll():
            if pipe.recv() == "views":
                pipe.send({c.player.id: _view_of(c) for c in clients if c.player})
            else:
                pipe.send((sum(p.bytes for p in transports), sum(p.datagrams for p in transports)))
        due = max(due + 1 / setup.rate, clock.now())
        clock.sleep(due - clock.now())


def _view_of(client: tw.Client[Any]) -> dict[int, tuple[float, float]]:
    return {mover.id: (mover.x, mover.y) for mover in client.view.all(Mover)}


class PacedServer(tw.Server[Any]):
    def __init__(self, game: type[tw.Game], clock: SlowClock) -> None:
        self._time = clock
        super().__init__(game, 0)

    def _clock(self) -> float:
        return self._time.now()

    def _sleep(self, seconds: float) -> None:
        self._time.sleep(seconds)

    def serve_until(self, done: Callable[[], bool]) -> None:
        """Serve as `run` does, until `done` is true. It is asked once a tick."""
        tick = -1
        while tick == (tick := self.game.tick) or not done():
            self._wait(self.update() or 0)

    def serve_for(self, seconds: float) -> None:
        end = self.game.tick + max(round(seconds * self.game.tick_rate), 1)
        self.serve_until(lambda: self.game.tick >= end)

    def ask(self, pipe: Connection, question: str) -> Any:
        pipe.send(question)
        self.serve_until(pipe.poll)
        return pipe.recv()

    def counts(self, players: Sequence[tw.Player]) -> NDArray[Any]:
        """Inputs used and missed, and snapshots thinned."""
        rows = [(p.inputs.used, p.inputs.missed, p.thinned) for p in players]
        return np.asarray(np.sum(rows, axis=0))


def crowd(setup: CrowdSetup) -> CrowdResult:
    allow_sockets(setup.clients)
    with PacedServer(crowd_at(setup.rate), setup.clock()) as server:
        game = server.game
        game.prepare(setup.clients * ENTITIES // CLIENTS, setup.resting, setup.seed)
        server.serve_for(0.1)
        idle = resident_bytes()
        with child(play_clients, setup, server.local_invite) as pipe:
            server.serve_until(lambda: len(game.players) == setup.clients or pipe.poll())
            server.serve_for(_WARM_UP_SECONDS)
            received, counts = server.ask(pipe, "bytes"), server.counts(game.players)
            first, cpu = game.tick, time.process_time()
            server.serve_for(setup.seconds)
            ticks, cpu = game.tick - first, time.process_time() - cpu
            used, missed, thinned = server.counts(game.players) - counts
            size, datagrams = np.subtract(server.ask(pipe, "bytes"), received)
            sends, busy = (game.tick - first) * setup.clients, resident_bytes()
            game.moving = False
            server.serve_for(_SETTLE_SECONDS)
            views = server.ask(pipe, "views")
            wrong = sum(game.wrong_in(id, views.get(id, {})) for id in range(1, setup.clients + 1))
    return CrowdResult(
        clients=setup.clients,
        entities=len(game.movers) + setup.resting,
        visible=sum(map(len, views.values())) / setup.clients,
        ticks=ticks,
        slowdown=setup.clock().slowdown,
        cpu_ms_per_tick=1000 * cpu / ticks,
        payload_bytes_per_client_tick=float(size - OVERHEAD * datagrams) / sends,
        wire_bytes_per_client_tick=float(size + IP_AND_UDP_BYTES * datagrams) / sends,
        server_kilobytes_per_client=(busy - idle) / 1000 / setup.clients,
        inputs_on_time=float(used / (used + missed)),
        thinned_snapshots=int(thinned),
        entities_wrong=wrong,
    )
