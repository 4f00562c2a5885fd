"""`tw.Server`: a game served over UDP, TCP and WebSocket, on this thread or on one of its own."""

import contextlib
import os
import queue
import secrets
import selectors
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, Generic, Self, TypeVar

from tickwire.net import clock, udp
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.annex import Annex
from tickwire.net.bans import Bans
from tickwire.net.beacon import Beacon
from tickwire.net.identity import Identity
from tickwire.net.interfaces import own_address
from tickwire.net.listening import TCP, UDP, listen
from tickwire.net.porter import Porter
from tickwire.net.replays import new_replay_file
from tickwire.net.sockets import CodeSockets
from tickwire.net.visitors import Visitors
from tickwire.net.web import NO_WEBSOCKETS, Web, has_websockets
from tickwire.play.server import ServerCore
from tickwire.play.stats import ServerStats
from tickwire.schema.errors import UsageError
from tickwire.transport.gate import Gate
from tickwire.transport.streams import StreamAddress
from tickwire.world.game import Game, count_humans, schema_of

G = TypeVar("G", bound=Game)
T = TypeVar("T")

_BATCH = 32
_LEAST_READING = 0.004
"""A server that is behind still reads for this long between ticks, or it would hear nobody."""
_BUSY_CLIENTS = 8
_NAPS_A_TICK = 8
_LONGEST_NAP = 0.004
"""Waking for every datagram would cost a busy server more than the datagrams do, so it naps.
Clients are told how early their inputs came in eighths of a tick, so it need not read more often.
"""
_MOST_WAITING = 8
"""Datagrams a client that a busy server may put by."""


class Server(Generic[G]):
    """Listens from the moment that it is made: on loopback, unless it is `public`.

    `game` is a class, or a new instance of one. `address` is the host name for the invite.
    A public one can be found on its own network, by its `name`, unless `lan` is false.
    With the URL of a backend as `via` it gets a join code, and is open to those who have that.
    """

    def __init__(
        self,
        game: type[G] | G,
        port: int = DEFAULT_PORT,
        *,
        public: bool = False,
        via: str | None = None,
        password: str | None = None,
        identity: Identity | None = None,
        address: str | None = None,
        bans: Bans | str | os.PathLike[str] | None = None,
        record: str | os.PathLike[str] | None = None,
        web: Web | None = None,
        name: str = "",
        lan: bool = True,
    ) -> None:
        schema_of(game)
        self.bans = bans if isinstance(bans, Bans) else Bans(bans)
        self.tick_watchers: list[Callable[[float, float], None]] = []
        """Each is told after a tick how long it took, with its sending, and how late it began."""
        named = Address.parse(address) if address else None
        if web and not has_websockets():
            raise ModuleNotFoundError(NO_WEBSOCKETS, name="websockets")
        porter, timeout = (
            Porter(web or Web(), named.host if named else None),
            game.connection_timeout,
        )
        self._sockets, listeners = listen(port, public, UDP, TCP)
        self._beacon: Beacon | None = None
        self._annex: Annex | None = None
        self._selector = selectors.DefaultSelector()
        for sock in self._sockets:
            self._selector.register(sock, selectors.EVENT_READ)
        self._visitors = Visitors(listeners, self._selector, porter, self._clock, timeout)
        try:
            identity = identity or Identity()
            self._annex = self._open_annex(via, identity)
            if self._annex:
                self._annex.watch(self._selector)
            with new_replay_file(record) as file:
                self._core = self._make_core(
                    game,
                    self._clock,
                    secrets.token_bytes,
                    identity.secret,
                    self.bans,
                    password,
                    record=file,
                )
        except BaseException:
            self._close_sockets()
            raise
        self.game: G = self._core.game
        """While the server has a thread of its own, reach this through `call`."""
        self.key, self.has_password = self._core.key, bool(password)
        self.port: int = self._sockets[0].getsockname()[1]
        if public and lan:
            most = self.game.max_players
            self._beacon = Beacon(self.game, name, self.key, self.port, most, bool(password), False)
            if self._beacon.socket:
                self._selector.register(self._beacon.socket, selectors.EVENT_READ)
        host = named.host if named else own_address(public)
        self.invite = str(Address(host, self.port, self._core.key))
        self.local_invite = str(Address("127.0.0.1", self.port, self._core.key))
        where = Address(host, self.port).host_and_port
        self.url = f"{'https' if porter.certificate else 'http'}://{where}/"
        if not (porter.certificate or (web and web.insecure)):
            self.url = f"http://127.0.0.1:{self.port}/"
        """Of its page, if it has one and no proxy stands in front."""
        self._jobs: queue.SimpleQueue[tuple[Callable[[G], Any], Future[Any]]] = queue.SimpleQueue()
        self._waiting: list[tuple[list[tuple[bytes, Any]], float]] = []
        self._reason: str | None = None
        self._give_up_at = float("inf")
        self._thread: threading.Thread | None = None
        self._running = self._updating = False

    def _open_annex(self, via: str | None, identity: Identity) -> Annex | None:
        return None if via is None else Annex(CodeSockets(via, None, identity))

    def _make_core(self, *arguments: Any, **options: Any) -> ServerCore[G]:
        return ServerCore(*arguments, **options)

    @property
    def code(self) -> str | None:
        """Its join code, with `via`."""
        sockets = self._annex.sockets if self._annex else None
        return sockets.code if isinstance(sockets, CodeSockets) else None

    @property
    def stats(self) -> ServerStats:
        """May be read on any thread."""
        return self._core.stats

    def update(self) -> float | None:
        """Do what is due, without blocking. Returns the seconds to wait, or None once closed."""
        if not self._sockets:
            return None
        self._updating = True
        try:
            return self._update()
        finally:
            self._updating = False

    def _update(self) -> float | None:
        self._read(max(self._core.wake_at, self._clock() + _LEAST_READING))
        self._run_jobs()
        if self._beacon:
            self._beacon.answer(lambda: count_humans(self.game))
        if self._reason is not None:
            self._core.close(self._reason)
            self._give_up_at = min(self._give_up_at, self._clock() + clock.LINGER)
        began, due, tick = self._clock(), self._core.next_tick_at, self.game.tick
        self._core.advance(began)
        self._send()
        if self.tick_watchers and (ticks := self.game.tick - tick):
            took = (self._clock() - began) / ticks
            for watcher in self.tick_watchers:
                for each in range(ticks):
                    watcher(took, max(began - due + each * (took - 1 / self.game.tick_rate), 0))
        if self._core.closed or self._clock() > self._give_up_at:
            self._core.give_up(self._clock())
            self._send()
            self._close_sockets()
            self._run_jobs()
            return None
        return max(self._core.wake_at - self._clock(), 0.0)

    def _send(self) -> None:
        datagrams = self._core.poll_datagrams()
        if self._annex:
            datagrams = self._annex.send(datagrams)
        streamed = [each for each in datagrams if type(each[1]) is StreamAddress]
        if streamed:
            datagrams = [each for each in datagrams if type(each[1]) is not StreamAddress]
        udp.send(self._sockets[0], self._sockets[-1], datagrams)
        if self._visitors:
            self._visitors.send(streamed)
            self._visitors.review(self._core.seated)

    def run(self) -> None:
        """Serve on this thread until `close`, or on the main thread until SIGTERM."""
        self._running = True
        try:
            with self._stopped_by_sigterm():
                while (wait := self.update()) is not None:
                    self._wait(wait)
        finally:
            self._running = False

    @contextlib.contextmanager
    def _stopped_by_sigterm(self) -> Iterator[None]:
        """Unless the program has a handler of its own."""
        main = threading.current_thread() is threading.main_thread()
        ours = main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        if ours:
            signal.signal(signal.SIGTERM, lambda *_: self.stop())
        try:
            yield
        finally:
            if ours:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def _clock(self) -> float:
        return clock.now()

    def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def _wait(self, seconds: float) -> None:
        if self._core.clients > _BUSY_CLIENTS:
            self._nap(self._clock() + seconds)
        else:
            self._selector.select(seconds)

    def _nap(self, until: float) -> None:
        """Datagrams are only timed as they come. Handling them just before the tick means that each
        client's state is fetched into the cache once, and not twice.
        """
        nap = min(1 / self.game.tick_rate / _NAPS_A_TICK, _LONGEST_NAP)
        room = self._core.clients * _MOST_WAITING
        while (left := until - self._clock()) > 0 and room > 0:
            self._sleep(min(left, nap))
            for sock in self._sockets:
                batch = udp.receive(sock, room)
                self._waiting.append((batch, self._clock()))
                room -= len(batch)
            for batch in self._receive_elsewhere(until):
                self._waiting.append((batch, self._clock()))
                room -= len(batch)

    def start(self) -> Self:
        """Serve on a new thread until `close`."""
        self._running = True
        self._thread = threading.Thread(target=self.run, name="tickwire server", daemon=True)
        self._thread.start()
        return self

    def take_tickets(self, gate: Gate, ping_secret: bytes) -> None:
        """For a `tickwire.backend.Agent`."""
        self._core.take_tickets(gate, ping_secret)
        if self._beacon:
            self._beacon.silent = gate.required

    def call(self, function: Callable[[G], T]) -> Future[T]:
        """Run `function(game)` on the server's thread, between ticks."""
        if not self._sockets:
            raise UsageError("the server has been closed")
        future: Future[T] = Future()
        self._jobs.put((function, future))
        return future

    def stop(self, reason: str = "the server has shut down") -> None:
        """Begin to close, and return at once. Safe in a signal handler or on any thread."""
        if self._reason is None:
            self._reason = reason

    def close(self, reason: str = "the server has shut down") -> None:
        """Tell the clients why, wait up to a second for them to hear, and free the port."""
        self.stop(reason)
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()
        if not (self._running or self._updating):
            self.run()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _read(self, deadline: float) -> None:
        """Until the sockets are empty or a tick is due, whichever is first."""
        waiting, self._waiting = self._waiting, []
        for batch, arrived in waiting:
            self._core.handle_datagrams(batch, arrived)
        busy = True
        while busy and self._clock() < deadline:
            busy = False
            for sock in self._sockets:
                batch = udp.receive(sock, _BATCH)
                self._core.handle_datagrams(batch, self._clock())
                busy |= len(batch) == _BATCH
            for batch in self._receive_elsewhere(deadline):
                self._core.handle_datagrams(batch, self._clock())
                busy = True

    def _receive_elsewhere(self, deadline: float) -> Iterator[list[tuple[bytes, Any]]]:
        if self._annex and (batch := self._annex.receive()):
            yield batch
        yield from self._visitors.receive(deadline)

    def _run_jobs(self) -> None:
        while not self._jobs.empty():
            function, future = self._jobs.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(self.game))
                except Exception as error:
                    future.set_exception(error)

    def _close_sockets(self) -> None:
        sockets: list[socket.socket]
        sockets, self._sockets = self._sockets, []
        self._visitors.close()
        self._selector.close()
        if self._beacon:
            self._beacon.close()
        if self._annex:
            self._annex.close()
        for sock in sockets:
            sock.close()
