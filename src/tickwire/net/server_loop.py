"""The loop that every kind of server runs, on this thread or on one of its own."""

import abc
import atexit
import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, Self

from tickwire.game.closeable import Closeable
from tickwire.game.game import Game, schema_of
from tickwire.game.logs import log
from tickwire.net import clock
from tickwire.net.address import Address
from tickwire.net.bans import Bans
from tickwire.net.beacon import Beacon
from tickwire.net.game_lock import UPDATE_TIMEOUT, game_lock
from tickwire.net.garbage_collector import GarbageCollector
from tickwire.net.http_policy import HttpPolicy
from tickwire.net.identity import Identity
from tickwire.net.interfaces import own_address
from tickwire.net.jobs import JobQueue
from tickwire.net.peer_sockets import JoinCodeSocket
from tickwire.net.relay_socket import RelaySocket
from tickwire.net.room_contexts import real_context
from tickwire.net.server_options import ServerOptions
from tickwire.net.server_sockets import ServerSockets
from tickwire.net.web_options import NO_WEBSOCKETS, Web, has_websockets
from tickwire.server.endpoint import Endpoint
from tickwire.server.overview import MaybeFuture, Overview
from tickwire.server.placement import Placement, SingleRoom
from tickwire.server.room_context import RoomContext
from tickwire.server.room_set import RoomSet
from tickwire.server.server_stats import Attendee, Occupancy, RoomReport, ServerStats
from tickwire.transport.closing import Disconnected
from tickwire.transport.datagram_sockets import Batches
from tickwire.transport.ticket_signing import TicketVerifier

_BUSY_CLIENTS = 8
_TIMINGS_A_TICK, _COARSEST_TIMING = 8, 0.004
"""Clients are told how early their inputs came in eighths of a tick, so a server need not know
when a datagram arrived more closely than that.
"""
_LEAST_SLEEP = 0.001
_MOST_WAITING = 8
"""How many datagrams a busy server may keep for the next tick, for each client that it has."""
_RESERVATION_POLL = 0.002
"""How often a server that is letting a client go first looks whether it has."""


class ServerLoop(Closeable, abc.ABC):
    """Runs an `Endpoint` on real sockets and the real clock. It listens as soon as it is made.

    Every kind of server is this loop. A subclass only builds the `Placement` that it serves.
    """

    _relay_socket: RelaySocket | None = None
    _beacon: Beacon | None = None
    _has_logged_drain = False

    def __init__(self, game: type[Game], port: int, options: ServerOptions) -> None:
        if unknown := options.keys() - ServerOptions.__annotations__.keys():
            raise TypeError(f"{min(unknown)} is not an option of a server")
        identity, bans = options.get("identity") or Identity(), options.get("bans")
        password = options.get("password")
        self.game_class, self.key, self.has_password = game, identity.key, bool(password)
        self.bans = bans if isinstance(bans, Bans) else Bans(bans)
        self.tick_watchers: list[Callable[[float, float], None]] = []
        """Each is told how long every tick and its sending took, and how late it began."""
        self.awaits_matches = False
        """Whether a backend may yet send it players."""
        self.has_open_match = False
        """Whether its backend has a match here that has not ended, even if nobody is connected."""
        self.on_account_ban: Callable[[str, str, float], object] | None = None
        """Is given the account, the reason and the seconds when a game bans an account."""
        self._conditioner = options.get("conditioner")
        with contextlib.ExitStack() as self._resources:
            self._listen(port, options)
            if (via := options.get("via")) is not None:
                self._relay_socket = RelaySocket(JoinCodeSocket(via, None, identity))
            if self._relay_socket:
                self._resources.callback(self._relay_socket.close)
            # This goes last, since it runs the game's `on_start`, or registers a node.
            context = real_context(self._clock, self.bans)
            self._step_timer, self._thread_owner = context.step_timer, context.thread_owner
            self._task_runner, context.ban_account = context.task_runner, self._ban_account
            self._placement = self._make_placement(context)
            self._endpoint = Endpoint(game, context, self._placement, identity.secret, password)
            if self._relay_socket:
                self._io.add_relay_socket(self._relay_socket)
            self._collector = self._resources.enter_context(contextlib.closing(GarbageCollector()))
            self._resources = self._resources.pop_all()  # They are now closed with the server.
        # Nearly any part of an update may run game code, unless workers have all the rooms.
        runs_games = any(isinstance(host, RoomSet) for host in self._placement.hosts)
        self._lock = game_lock if runs_games else contextlib.nullcontext()
        self._jobs = JobQueue(self._lock)
        self._advanced_at = -math.inf
        self._reason: str | None = None
        self._give_up_at = math.inf
        self._thread: threading.Thread | None = None
        self._running = False
        if schema_of(game).async_names:
            self._close_at_exit()

    def _close_at_exit(self) -> None:
        """A program that just ends still saves its game, and finishes its async work."""
        atexit.register(self.close)
        self._resources.callback(atexit.unregister, self.close)

    def _ban_account(self, account: str, reason: str, seconds: float) -> None:
        if self.on_account_ban:
            self.on_account_ban(account, reason, seconds)

    def _listen(self, port: int, options: ServerOptions) -> None:
        """Open the sockets, and work out the addresses that players are given."""
        public, address = options.get("public", False), options.get("address")
        if options.get("web") and not has_websockets():
            raise ModuleNotFoundError(NO_WEBSOCKETS, name="websockets")
        web, name = options.get("web") or Web(), Address.parse(address).host if address else None
        self._http_policy = policy = HttpPolicy(web, name)
        timeout = self.game_class.connection_timeout
        precision = min(1 / self.game_class.tick_rate / _TIMINGS_A_TICK, _COARSEST_TIMING)
        self._io = io = ServerSockets(
            self._resources, port, public, policy, self._clock, timeout, precision
        )
        self.port, self._sockets, self._selector = io.port, io.udp_sockets, io.selector
        if public and options.get("lan", True):
            advert = options.get("name", ""), self.key, self.port, self.max_players
            self._beacon = Beacon(self.game_class, *advert, self.has_password, False)
            self._resources.callback(self._beacon.close)
            if self._beacon.endpoint:
                self._beacon.endpoint.watch(self._selector)
        outside_port = Address.parse(address, self.port).port if address else self.port
        outside = Address(name or own_address(public), outside_port, self.key)
        local = Address("127.0.0.1", self.port, self.key)
        self.invite, self.local_invite = str(outside), str(local)
        page = outside if web.certificate or web.insecure else local
        self.url = f"{'https' if web.certificate else 'http'}://{page.host_and_port}/"
        """The address of its page, if it has one and no proxy stands in front."""

    @abc.abstractmethod
    def _make_placement(self, context: RoomContext) -> Placement: ...

    @abc.abstractmethod
    def prepare_games(self, prepare: Callable[[Any], None]) -> None:
        """Have this done to each game that it runs. Call it before the server runs."""

    @property
    def has_one_game(self) -> bool:
        return isinstance(self._placement, SingleRoom)

    @property
    def code(self) -> str | None:
        """Its join code, with `via`."""
        sockets = self._relay_socket.sockets if self._relay_socket else None
        return sockets.code if isinstance(sockets, JoinCodeSocket) else None

    @property
    def max_players(self) -> int:
        return self.game_class.max_players

    @property
    def stats(self) -> ServerStats:
        """May be read on any thread."""
        return self._endpoint.stats

    def update(self) -> float | None:
        """Do what is due, and wait for no socket. Returns the seconds to wait; None once closed.

        While game code runs on another thread it only keeps its connections alive, and returns
        after 0.1 s at most.
        """
        if not self._sockets:
            return None
        self._jobs.resume()
        self._thread_owner.claim()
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
        batches: Batches = []
        self._read(self._clock(), batches.extend)
        arrived = [each for datagrams, _ in batches for each in datagrams]
        self._endpoint.keep_alive(arrived, self._clock())
        self._send()

    def _update(self) -> float | None:
        self._read(self._endpoint.wake_at, self._endpoint.handle_batches)
        self._jobs.run()  # These go first, since the client with a reservation may wait for one.
        if self._lock is game_lock and game_lock.is_reserved(self._advanced_at):
            self._keep_alive()
            return _RESERVATION_POLL
        if self._beacon:
            self._beacon.answer(lambda: self._placement.occupancy().players)
        if self._placement.should_stop(self.awaits_matches):
            self.stop()
        elif self.draining and not self._has_logged_drain:  # A signal handler must not log.
            self._has_logged_drain = True
            log.info("draining: the server stops when that would end nobody's game")
        if self._reason is not None:
            self._conditioner = None  # With it, the farewell might never get through.
            self._endpoint.close(self._reason)
            self._give_up_at = min(self._give_up_at, self._clock() + clock.LINGER)
        self._endpoint.advance(self._clock())
        self._send()
        for took, late in self._endpoint.take_tick_times():
            for watcher in self.tick_watchers:
                watcher(took, late)
        self._advanced_at = clock.now()
        is_late = self._clock() > self._give_up_at and self._clock() > self._placement.linger_until
        if self._endpoint.closed or is_late:
            self._task_runner.close()
            with game_lock.released():  # These may wait for workers, threads and a database.
                self._endpoint.give_up(self._clock())
                self._send()
                self._sockets = []
                self._resources.close()
            self._jobs.close()
            self._thread_owner.release()
            return None
        delayed = self._conditioner.next_time if self._conditioner else math.inf
        wait = min(self._endpoint.wake_at, delayed) - self._clock()
        return self._collector.use_spare_time(wait, has_clients=self._endpoint.clients > 0)

    def _read(self, due: float, handle: Callable[[Batches], None]) -> None:
        for batches in self._io.receive(due):
            self._step_timer.end("reading")
            if conditioner := self._conditioner:
                now = self._clock()
                batches = [(conditioner.arrive(datagrams, now), now) for datagrams, _ in batches]
            handle(batches)
            self._step_timer.end("receiving")

    def _send(self) -> None:
        datagrams = self._endpoint.poll_datagrams()
        if self._conditioner:
            datagrams = self._conditioner.depart(datagrams, self._clock())
        self._io.send(datagrams)
        if self._io.acceptor:
            self._io.acceptor.review(self._endpoint.seated)
        self._step_timer.end("writing")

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
        """Have SIGTERM stop the server, unless the program has a handler of its own."""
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
        """Waking for every datagram would cost a busy server more than the datagrams do."""
        if self._endpoint.clients <= _BUSY_CLIENTS:
            self._selector.select(seconds)
        elif self.has_one_game:
            self._nap(self._clock() + seconds)
        else:  # Datagrams cannot be kept for the next tick, since each room has its own.
            self._sleep(least := min(seconds, _LEAST_SLEEP))
            self._selector.select(seconds - least)

    def _nap(self, until: float) -> None:
        """Wake only as often as the sockets need, and leave their datagrams until just before the
        tick. Each client's state is then fetched into the CPU's cache once a tick, and not twice.
        """
        space = self._endpoint.clients * _MOST_WAITING
        while (left := until - self._clock()) > 0 and space > 0:
            self._sleep(min(left, self._io.longest_nap(space)))
            space -= self._io.read_ahead(space, until)

    def start(self) -> Self:
        """Serve on a new thread until `close`."""
        self._running = True
        self._thread = threading.Thread(target=self.run, name="tickwire server", daemon=True)
        self._jobs.thread = self._thread
        self._thread.start()
        self._thread_owner.thread = self._thread.ident or 0
        return self

    def take_tickets(self, verifier: TicketVerifier, ping_secret: bytes) -> None:
        """Admit players by a backend's tickets. A `tickwire.backend.Agent` calls this."""
        self._endpoint.take_tickets(verifier, ping_secret)
        if self._beacon:
            self._beacon.silent = verifier.required

    def occupancy(self) -> Future[Occupancy]:
        return self._jobs.submit(self._placement.occupancy)

    def attendees(self) -> Future[dict[int, Attendee]]:
        """By connection id, the clients that have come with a backend's tickets."""
        return self._jobs.submit(self._endpoint.attendees.copy)

    def room_reports(self) -> Future[dict[str, RoomReport]]:
        """By name, the rooms that players have opened."""
        return self._jobs.submit(self._placement.reports.copy)

    def disconnect(self, connection_id: int, why: Disconnected) -> Future[None]:
        return self._jobs.submit(lambda: self._endpoint.disconnect(connection_id, why))

    def overview(self, room: str) -> Future[MaybeFuture[Overview]]:
        """A summary of each room, and the details of this one, for the dashboard."""
        return self._jobs.submit(lambda: self._endpoint.overview(room))

    def kick(self, handle: str, reason: str) -> Future[MaybeFuture[None]]:
        return self._jobs.submit(lambda: self._endpoint.kick(handle, reason))

    @property
    def draining(self) -> bool:
        return self._placement.draining

    def drain(self) -> None:
        """Close when that would end nobody's game. Safe wherever `stop` is.

        A server of rooms opens no more, and closes after the last. A node of a world has other
        nodes take its zones over. A server of one game has nothing to wait for, and closes at once.
        """
        self._placement.draining = True

    def stop(self, reason: str = "the server has shut down") -> None:
        """Begin to close, and return at once. Safe in a signal handler or on any thread."""
        if self._reason is None:
            self._reason = reason

    def close(self, reason: str = "the server has shut down") -> None:
        """Finish the games' async work, tell the clients why, wait up to a second for them to hear,
        and free the port.
        """
        self.stop(reason)
        if self._thread and self._thread is not threading.current_thread():
            with game_lock.released():
                self._thread.join()
        if not (self._running or self._jobs.updating):
            self.run()
