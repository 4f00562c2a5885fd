"""Runs the crowd workload over loopback sockets, with the clients in another process."""

import gc
import itertools
import math
import random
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
from tickwire.testing.link import Link
from tickwire.tools.bench.child_processes import allow_sockets, child, resident_bytes
from tickwire.tools.bench.crowd_game import CLIENTS, ENTITIES, Stick, crowd_at
from tickwire.tools.bench.timed_rounds import percentile_99
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.noise import NoiseSuite
from tickwire.transport.packets import IP_AND_UDP_BYTES, OVERHEAD

_WARM_UP_SECONDS, _STEPS_SECONDS = 3.0, 2.0
_SETTLE_SECONDS = 1.5
_MIXED_RTTS, _MIXED_LOSS = (0.02, 0.2), 0.01
_JOINS_A_FRAME = 20
_FRAMES_IN_REAL_TIME, _SECONDS_A_FRAME = 3000, 0.0005
"""One process can run that many client frames a second in real time. With more, the clocks are
slowed until each frame has that many real seconds. A frame of the mixed crowd counts as two.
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
    mixed: bool = False
    """Whether each client has a link with a delay of its own and some loss, and steers."""

    @property
    def clients(self) -> int:
        return max(round(CLIENTS * self.scale), 1)

    def clock(self) -> SlowClock:
        frames = self.clients * self.rate * (2 if self.mixed else 1)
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
    cpu_ms_p99: float
    """The 99th percentile of the CPU time from one tick to the next."""
    step_microseconds: dict[str, float]
    """The CPU time of each step of a tick, per client."""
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
    clock, game, address = setup.clock(), crowd_at(setup.rate, setup.mixed), Address.parse(invite)
    transports: list[_PacedTransport] = []
    clients: list[tw.Client[Any]] = []
    due, rng, is_steering = clock.now(), random.Random(setup.seed), True
    allow_sockets(setup.clients)
    gc.disable()  # a pass over so many clients would make them all late
    while True:
        for _ in range(min(_JOINS_A_FRAME, setup.clients - len(clients))):
            transports.append(_PacedTransport(address, clock))
            suite = NoiseSuite(tw.Identity().secret)
            transport: ClientTransport = transports[-1]
            if setup.mixed:
                transport = Link(rng.uniform(*_MIXED_RTTS), loss=_MIXED_LOSS).wrap(transport)
            connector = Connector(game, lambda *_, to=transport: to, secrets.token_bytes, suite)
            clients.append(tw.Client(ClientCore(connector)))
            clients[-1].tuning.eager = False
        for index, client in enumerate(clients):
            angle = due + index
            client.update(Stick(dx=math.cos(angle), dy=math.sin(angle)) if is_steering else Stick())
        if pipe.poll():
            question = pipe.recv()
            is_steering &= question != "stop"
            if question == "views":
                pipe.send({c.player.id: _view_of(c, game) for c in clients if c.player})
            else:
                pipe.send((sum(p.bytes for p in transports), sum(p.datagrams for p in transports)))
        due = max(due + 1 / setup.rate, clock.now())
        clock.sleep(due - clock.now())


def _view_of(client: tw.Client[Any], game: Any) -> dict[int, tuple[float, float]]:
    return {each.id: (each.x, each.y) for cls in game.entities for each in client.view.all(cls)}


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

    def time_ticks(self, seconds: float) -> list[float]:
        """Serve for so long. Returns the CPU time from each tick to the next."""
        end, times = self.game.tick + max(round(seconds * self.game.tick_rate), 1), []

        def is_done() -> bool:
            times.append(time.process_time())
            return bool(self.game.tick >= end)

        self.serve_until(is_done)
        return [after - before for before, after in itertools.pairwise(times)]

    def time_steps(self, seconds: float) -> dict[str, float]:
        """Serve for so long. Returns the CPU time of each step of a tick."""
        first = self.game.tick
        self._step_timer.start_totals(time.thread_time)
        self.serve_for(seconds)
        ticks = self.game.tick - first
        return {step: took / ticks for step, took in (self._step_timer.totals or {}).items()}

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
    with PacedServer(crowd_at(setup.rate, setup.mixed), setup.clock()) as server:
        game = server.game
        walkers = setup.clients if setup.mixed else 0
        game.prepare(setup.clients * ENTITIES // CLIENTS, setup.resting, setup.seed, walkers)
        server.serve_for(0.1)
        idle = resident_bytes()
        with child(play_clients, setup, server.local_invite) as pipe:
            server.serve_until(lambda: len(game.players) == setup.clients or pipe.poll())
            server.serve_for(_WARM_UP_SECONDS)
            received, counts = server.ask(pipe, "bytes"), server.counts(game.players)
            first, times = game.tick, server.time_ticks(setup.seconds)
            ticks = game.tick - first
            used, missed, thinned = server.counts(game.players) - counts
            size, datagrams = np.subtract(server.ask(pipe, "bytes"), received)
            sends, busy = (game.tick - first) * setup.clients, resident_bytes()
            # Reading the clock at each step takes time itself, so that is done in a run of its own.
            steps = server.time_steps(min(setup.seconds, _STEPS_SECONDS))
            game.moving = False
            server.ask(pipe, "stop")
            server.serve_for(_SETTLE_SECONDS)
            views = server.ask(pipe, "views")
            wrong = game.wrong_in(views) + setup.clients - len(game.players)
    return CrowdResult(
        clients=setup.clients,
        entities=len(game.members) + setup.resting,
        visible=sum(map(len, views.values())) / setup.clients,
        ticks=ticks,
        slowdown=setup.clock().slowdown,
        cpu_ms_per_tick=1000 * sum(times) / ticks,
        cpu_ms_p99=1000 * percentile_99(times),
        step_microseconds={step: 1e6 * took / setup.clients for step, took in steps.items()},
        payload_bytes_per_client_tick=float(size - OVERHEAD * datagrams) / sends,
        wire_bytes_per_client_tick=float(size + IP_AND_UDP_BYTES * datagrams) / sends,
        server_kilobytes_per_client=(busy - idle) / 1000 / setup.clients,
        inputs_on_time=float(used / (used + missed)),
        thinned_snapshots=int(thinned),
        entities_wrong=wrong,
    )
