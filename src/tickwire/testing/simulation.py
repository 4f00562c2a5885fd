"""`Simulation`: a real server and real clients, with virtual time and no sockets.

Things that fall due at the same instant happen in this order: datagrams reach the server, the
server ticks, and clients run their frames in the order in which they joined.
"""

import heapq
import ipaddress
import itertools
import math
import random
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

from tickwire.net.bans import Bans
from tickwire.net.identity import Identity
from tickwire.play.client import Client
from tickwire.play.server import ServerCore
from tickwire.play.stats import ServerStats
from tickwire.schema.inputs import Input
from tickwire.testing.link import Link
from tickwire.testing.pipes import Mailbox, Pipe
from tickwire.transport.closing import Disconnected
from tickwire.world.game import Game

G = TypeVar("G", bound=Game)

_DATAGRAM, _SERVER, _FRAME = range(3)
_INSTANT = 1e-9
_FIRST_HOST = ipaddress.ip_address("10.0.0.1")
_Address = tuple[str, int, int]
"""A host, the number of the client, and how often its link has been rebound."""


class _Seat:
    """One client's port, and its game loop."""

    name = "the simulated server"

    def __init__(
        self, sim: "Simulation[Any]", host: str, number: int, link: Link, rng: random.Random
    ) -> None:
        self.link = link
        self.down = Pipe(link.down, rng, sim.now)
        self.mailbox = Mailbox()
        self.frozen_until = 0.0
        self.finish: Callable[[], bool] | None = None
        self._sim = sim
        self._host, self._number = host, number
        self._up = Pipe(link.up, rng, sim.now)

    @property
    def address(self) -> _Address:
        return self._host, self._number, self.link.rebinds

    def now(self) -> float:
        return self._sim.now

    def send(self, datagram: bytes) -> None:
        for time in self._up.arrivals(datagram, self._sim.now):
            self._sim._schedule(
                time, _DATAGRAM, partial(self._sim._deliver, datagram, self.address)
            )

    def receive(self) -> list[bytes]:
        return self.mailbox.collect(self._sim.now)

    def try_anew(self) -> None:
        """A link treats all of a client's sockets alike."""

    def close(self, finish: Callable[[], bool]) -> None:
        self.finish = finish


class Simulation(Generic[G]):
    """The same seed gives the same run.

    An exception in game code is raised from `run`, unless `raise_errors` is false; then it is
    logged, as on a real server.
    """

    def __init__(
        self,
        game: type[G] | G,
        seed: int = 0,
        *,
        mode: str = "server",
        password: str | None = None,
        raise_errors: bool = True,
    ) -> None:
        if mode != "server":
            raise ValueError(f"mode must be 'server', not {mode!r}")
        self.now = 0.0
        self._rng = random.Random(seed)
        self._errors: list[Exception] = []
        self._on_error = self._errors.append if raise_errors else None
        self._events: list[tuple[int, int, int, float, Callable[[], None]]] = []
        self._order = itertools.count()
        self._seats: weakref.WeakKeyDictionary[Client[Any], int] = weakref.WeakKeyDictionary()
        self._by_number: dict[int, _Seat] = {}
        """Of the clients whose frames have not stopped for good."""
        self._numbers = itertools.count()
        self.bans = Bans(clock=lambda: self.now)
        self._stalled_until = 0.0
        entropy = random.Random(self._rng.random()).randbytes
        self._server = ServerCore(
            game, lambda: self.now, entropy, entropy(32), self.bans, password, self._on_error
        )
        self.game: G = self._server.game
        """The server's. A test may change it before and between runs."""
        self._server_wakes_at = math.inf
        self._wake_server()
        self._raise_errors()

    @property
    def stats(self) -> ServerStats:
        return self._server.stats

    def join(
        self,
        link: Link | None = None,
        play: Callable[[Client[G]], Input | None] | None = None,
        fps: float = 60,
        *,
        game: type[G] | None = None,
        password: str | None = None,
        identity: Identity | None = None,
        address: str | None = None,
    ) -> Client[G]:
        """Add a client, which connects as time runs. `play(client)` gives each frame's controls.

        If its connection fails or ends, its frames stop and `client.error` says why. Each
        client has an IP address of its own, unless it is given one.
        """
        if not 0 < fps < math.inf:
            raise ValueError(f"fps must be a positive number, not {fps}")
        number = next(self._numbers)
        host = str(_FIRST_HOST + number if address is None else ipaddress.ip_address(address))
        seat = _Seat(self, host, number, link or Link(), random.Random(self._rng.random()))
        entropy = random.Random(self._rng.random()).randbytes
        secret = identity.secret if identity else entropy(32)
        client = Client(
            game or type(self.game), seat, entropy, secret, None, password, self._on_error
        )
        self._seats[client], self._by_number[number] = number, seat
        began, frames = self.now, itertools.count(1)

        def frame() -> None:
            awake = self.now >= seat.frozen_until
            if seat.frozen_until == math.inf or (awake and seat.finish and seat.finish()):
                del self._by_number[number]
                return
            self._schedule(began + next(frames) / fps, _FRAME, frame)
            if awake and not seat.finish:
                self._run_frame(client, play)

        self._schedule(began, _FRAME, frame)
        return client

    def run(self, seconds: float) -> None:
        """Let time pass. `1 / tick_rate` is exactly one tick."""
        if not 0 <= seconds < math.inf:
            raise ValueError(f"cannot run for {seconds} seconds")
        end, rate = self.now + seconds, self.game.tick_rate
        if abs(end * rate - round(end * rate)) < 1e-6:
            end = round(end * rate) / rate
        while self._events[0][3] <= end + _INSTANT:
            *_, time, action = heapq.heappop(self._events)
            self.now = max(self.now, time)
            action()
            self._raise_errors()
        self.now = max(self.now, end)

    def freeze(self, client: Client[Any], seconds: float = math.inf) -> None:
        """Stop a client's frames, as dragging its window does. By default for good: a crash."""
        if seat := self._by_number.get(self._seats[client]):
            seat.frozen_until = self.now + seconds

    def stall(self, seconds: float) -> None:
        """Stop the server for this long. Datagrams wait for it."""
        self._stalled_until = self.now + seconds

    def _run_frame(
        self, client: Client[G], play: Callable[[Client[G]], Input | None] | None
    ) -> None:
        controls = play(client) if play else None
        try:
            client.update(controls)
        except Disconnected:
            return

    def _schedule(self, time: float, rank: int, action: Callable[[], None]) -> None:
        heapq.heappush(
            self._events, (round(time / _INSTANT), rank, next(self._order), time, action)
        )

    def _deliver(self, datagram: bytes, address: _Address) -> None:
        if self.now < self._stalled_until:
            again = partial(self._deliver, datagram, address)
            self._schedule(self._stalled_until, _DATAGRAM, again)
            return
        self._server.handle_datagrams([(datagram, address)], self.now)
        self._transmit()
        self._wake_server()

    def _wake_server(self) -> None:
        if (time := max(self._server.wake_at, self._stalled_until)) < self._server_wakes_at:
            self._server_wakes_at = time
            self._schedule(time, _SERVER, partial(self._serve, time))

    def _serve(self, time: float) -> None:
        if time != self._server_wakes_at:
            return
        self._server_wakes_at = math.inf
        if self.now >= self._stalled_until:
            self._server.advance(self.now)
            self._transmit()
        self._wake_server()

    def _transmit(self) -> None:
        for datagram, address in self._server.poll_datagrams():
            if (seat := self._by_number.get(address[1])) is None:
                continue
            arrivals = seat.down.arrivals(datagram, self.now)
            if address == seat.address and seat.frozen_until < math.inf:
                seat.mailbox.post(datagram, arrivals)

    def _raise_errors(self) -> None:
        if self._errors:
            first, *_ = self._errors
            self._errors.clear()
            raise first
