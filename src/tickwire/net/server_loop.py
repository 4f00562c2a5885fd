"""What every kind of server has: its sockets, and a loop on this thread or on one of its own."""

import contextlib
import math
import os
import selectors
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, Protocol, Self, TypeVar

from tickwire.game.game import Game
from tickwire.net import clock
from tickwire.net.address import Address
from tickwire.net.bans import Bans
from tickwire.net.beacon import Beacon
from tickwire.net.game_lock import UPDATE_TIMEOUT, game_lock
from tickwire.net.http_policy import HttpPolicy
from tickwire.net.identity import Identity
from tickwire.net.interfaces import own_address
from tickwire.net.jobs import JobQueue
from tickwire.net.listen_sockets import open_listen_socket
from tickwire.net.listening import TCP, UDP, listen
from tickwire.net.relay_socket import RelaySocket
from tickwire.net.tcp_acceptor import TcpAcceptor
from tickwire.net.web_options import NO_WEBSOCKETS, Web, has_websockets
from tickwire.server.overview import MaybeFuture, Overview
from tickwire.server.server_stats import Occupancy, ServerStats
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.stream_framing import StreamAddress
from tickwire.transport.ticket_signing import TicketVerifier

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
_RESERVATION_POLL = 0.002
"""How often a server that is letting a client go first looks whether it has."""


class Core(Protocol):
    """What is served. It does no I/O: see `ServerCore`."""

    key: bytes

    @property
    def wake_at(self) -> float: ...
    @property
    def clients(self) -> int: ...
    @property
    def seated(self) -> set[Any]: ...
    @property
    def closed(self) -> bool: ...
    @property
    def stats(self) -> ServerStats: ...
    def occupancy(self) -> Occupancy: ...
    def overview(self, room: str) -> MaybeFuture[Overview]: ...
    def kick(self, handle: str, reason: str) -> MaybeFuture[None]: ...
    def take_tickets(self, verifier: TicketVerifier, ping_secret: bytes) -> None: ...
    def handle_datagrams(self, datagrams: Datagrams, now: float) -> None: ...
    def keep_alive(self, datagrams: Datagrams, now: float) -> None: ...
    def advance(self, now: float) -> None: ...
    def poll_datagrams(self) -> Datagrams: ...
    def close(self, reason: str) -> None: ...
    def give_up(self, now: float) -> None: ...


class LinkConditioner(Protocol):
    """Delays and loses a server's datagrams. Each method returns those that are through."""

    @property
    def next_time(self) -> float: ...
    def arrive(self, datagrams: Datagrams, now: float) -> Datagrams: ...
    def depart(self, datagrams: Datagrams, now: float) -> Datagrams: ...


class ServerLoop:
    """Listens from the moment that it is made. A subclass says what it serves."""

    _lock: contextlib.AbstractContextManager[None] = game_lock
    """Held during each update, since nearly any part of one may run game code."""

    def __init__(
        self,
        game: type[Game],
        port: int,
        *,
        public: bool,
        password: str | None,
        identity: Identity | None,
        address: str | None,
        bans: Bans | str | os.PathLike[str] | None,
        web: Web | None,
        name: str,
        lan: bool,
    ) -> None:
        self.game_class = game
        self.bans = bans if isinstance(bans, Bans) else Bans(bans)
        self.tick_watchers: list[Callable[[float, float], None]] = []
        """With one game, each is told how long a tick and its sending took, and how late."""
        self.conditioner: LinkConditioner | None = None
        self.awaits_matches = False
        """Whether a backend may yet send it players."""
        self.has_open_match = False
        """Whether its backend has a match here that has not ended, even if nobody is connected."""
        named = Address.parse(address) if address else None
        if web and not has_websockets():
            raise ModuleNotFoundError(NO_WEBSOCKETS, name="websockets")
        http_policy = HttpPolicy(web or Web(), named.host if named else None)
        timeout = game.connection_timeout
        self._sockets, listeners = listen(port, public, UDP, TCP)
        self._beacon: Beacon | None = None
        self._relay_socket: RelaySocket | None = None
        self._selector = selectors.DefaultSelector()
        self._endpoint = open_listen_socket(self._sockets)
        self._endpoint.watch(self._selector)
        self._acceptor = TcpAcceptor(listeners, self._selector, http_policy, self._clock, timeout)
        try:
            self._core = self._open(identity or Identity(), password)
            if self._relay_socket:
                self._relay_socket.watch(self._selector)
        except BaseException:
            self._close_sockets()
            raise
        self.key, self.has_password = self._core.key, bool(password)
        self.port: int = self._sockets[0].getsockname()[1]
        if public and lan:
            most = self.max_players
            self._beacon = Beacon(game, name, self.key, self.port, most, bool(password), False)
            if self._beacon.endpoint:
                self._beacon.endpoint.watch(self._selector)
        host = named.host if named else own_address(public)
        outside = Address.parse(address, self.port).port if address else self.port
        self.invite = str(Address(host, outside, self._core.key))
        self.local_invite = str(Address("127.0.0.1", self.port, self._core.key))
        where = Address(host, outside).host_and_port
        self.url = f"{'https' if http_policy.certificate else 'http'}://{where}/"
        """Of its page, if it has one and no proxy stands in front."""
        if not (http_policy.certificate or (web and web.insecure)):
            self.url = f"http://127.0.0.1:{self.port}/"
        self._jobs = JobQueue(self._lock)
        self._advanced_at = -math.inf
        self._waiting: list[tuple[list[tuple[bytes, Any]], float]] = []
        self._reason: str | None = None
        self._give_up_at = float("inf")
        self._thread: threading.Thread | None = None
        self._running = False

    @property
    def max_players(self) -> int:
        return self.game_class.max_players

    def _open(self, identity: Identity, password: str | None) -> Core:
        raise NotImplementedError

    def prepare_games(self, prepare: Callable[[Any], None]) -> None:
        """Have this done to each game that it runs. Call it before the server runs."""
        raise NotImplementedError

    @property
    def stats(self) -> ServerStats:
        """May be read on any thread."""
        return self._core.stats

    def update(self) -> float | None:
        """Do what is due, and wait for no socket. Returns the seconds to wait; None once closed.

        While game code runs on another thread it only keeps its connections alive, and returns
        after 0.1 s at most.
        """
        if not self._sockets:
            return None
        self._jobs.resume()
        self._jobs.updating = True
        try:
            if self._lock is not game_lock:
                return self._update()
            if not game_lock.acquire(UPDATE_TIMEOUT, self._keep_alive):
                return 0.0
            try:
                return self._update()
            finally:
                game_lock.release()
        except BaseException as error:
            self._jobs.fail(error)
            raise
        finally:
            self._jobs.updating = False

    def _keep_alive(self) -> None:
        """Serve the connections as far as that runs no game code, while the ticks have to wait."""
        arrived: Datagrams = []
        self._read(self._clock(), lambda batch, _: arrived.extend(batch))
        self._core.keep_alive(arrived, self._clock())
        self._send()

    def _update(self) -> float | None:
        self._read(self._core.wake_at, self._core.handle_datagrams)
        self._jobs.run()  # These go first, since the client with a reservation may wait for one.
        if self._lock is game_lock and game_lock.is_reserved(self._advanced_at):
            self._keep_alive()
            return _RESERVATION_POLL
        if self._beacon:
            self._beacon.answer(lambda: self._core.occupancy().players)
        if self._reason is not None:
            self.conditioner = None  # or the farewell might never be through
            self._core.close(self._reason)
            self._give_up_at = min(self._give_up_at, self._clock() + clock.LINGER)
        self._advance()
        self._advanced_at = clock.now()
        if self._core.closed or self._clock() > self._give_up_at:
            with game_lock.released():  # These may wait for workers, threads and a database.
                self._core.give_up(self._clock())
                self._send()
                self._close_sockets()
            self._jobs.close()
            return None
        due = min(self._core.wake_at, self.conditioner.next_time if self.conditioner else math.inf)
        return max(due - self._clock(), 0.0)

    def _advance(self) -> None:
        self._core.advance(self._clock())
        self._send()

    def _send(self) -> None:
        datagrams = self._core.poll_datagrams()
        if self.conditioner:
            datagrams = self.conditioner.depart(datagrams, self._clock())
        if self._relay_socket:
            datagrams = self._relay_socket.send(datagrams)
        streamed = [each for each in datagrams if type(each[1]) is StreamAddress]
        if streamed:
            datagrams = [each for each in datagrams if type(each[1]) is not StreamAddress]
        self._endpoint.send(datagrams)
        if self._acceptor:
            self._acceptor.send(streamed)
            self._acceptor.review(self._core.seated)

    def run(self) -> None:
        """Serve on this thread until `close`, or on the main thread until SIGTERM."""
        self._running = True
        try:
            with game_lock.released(), self._stopped_by_sigterm():
                while (wait := self.update()) is not None:
                    self._wait(wait)
        except BaseException as error:
            self._jobs.fail(error)
            raise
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
        nap = min(1 / self.game_class.tick_rate / _NAPS_A_TICK, _LONGEST_NAP)
        room = self._core.clients * _MOST_WAITING
        while (left := until - self._clock()) > 0 and room > 0:
            self._sleep(min(left, nap))
            batch = self._endpoint.receive(room)
            self._waiting.append((batch, self._clock()))
            room -= len(batch)
            for batch in self._receive_elsewhere(until):
                self._waiting.append((batch, self._clock()))
                room -= len(batch)

    def start(self) -> Self:
        """Serve on a new thread until `close`."""
        self._running = True
        self._thread = threading.Thread(target=self.run, name="tickwire server", daemon=True)
        self._jobs.thread = self._thread
        self._thread.start()
        return self

    def take_tickets(self, verifier: TicketVerifier, ping_secret: bytes) -> None:
        """For a `tickwire.backend.Agent`."""
        self._core.take_tickets(verifier, ping_secret)
        if self._beacon:
            self._beacon.silent = verifier.required

    def occupancy(self) -> Future[Occupancy]:
        return self._soon(self._core.occupancy)

    def overview(self, room: str) -> Future[MaybeFuture[Overview]]:
        """For a dashboard, as `kick` is."""
        return self._soon(lambda: self._core.overview(room))

    def kick(self, handle: str, reason: str) -> Future[MaybeFuture[None]]:
        return self._soon(lambda: self._core.kick(handle, reason))

    def _soon(self, function: Callable[[], T]) -> Future[T]:
        return self._jobs.submit(function)

    def stop(self, reason: str = "the server has shut down") -> None:
        """Begin to close, and return at once. Safe in a signal handler or on any thread."""
        if self._reason is None:
            self._reason = reason

    def close(self, reason: str = "the server has shut down") -> None:
        """Tell the clients why, wait up to a second for them to hear, and free the port."""
        self.stop(reason)
        if self._thread and self._thread is not threading.current_thread():
            with game_lock.released():
                self._thread.join()
        if not (self._running or self._jobs.updating):
            self.run()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _read(self, due: float, handle: Callable[[Datagrams, float], None]) -> None:
        """Until the sockets are empty, a tick is `due`, or another thread wants the game lock."""

        def take(batch: Datagrams, now: float) -> None:
            handle(self.conditioner.arrive(batch, now) if self.conditioner else batch, now)

        least = self._clock() + _LEAST_READING
        deadline = max(due, least)
        waiting, self._waiting = self._waiting, []
        for batch, arrived in waiting:
            take(batch, arrived)
        busy = True
        while busy and self._clock() < deadline:
            batch = self._endpoint.receive(_BATCH)
            take(batch, self._clock())
            busy = len(batch) >= _BATCH
            for batch in self._receive_elsewhere(deadline):
                take(batch, self._clock())
                busy = True
            if busy and game_lock.is_wanted():  # A flood must not hold up the host's own frames.
                deadline = least

    def _receive_elsewhere(self, deadline: float) -> Iterator[list[tuple[bytes, Any]]]:
        if self._relay_socket and (batch := self._relay_socket.receive()):
            yield batch
        yield from self._acceptor.receive(deadline)

    def _close_sockets(self) -> None:
        self._sockets = []
        self._acceptor.close()
        self._selector.close()
        if self._beacon:
            self._beacon.close()
        if self._relay_socket:
            self._relay_socket.close()
        self._endpoint.close()
