"""A server's side of one worker. It starts the process, and another if that one dies or hangs."""

import itertools
import math
import selectors
import socket
import time
from collections import Counter
from concurrent.futures import Future
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from typing import Any

from tickwire.cluster import worker, worker_pipe
from tickwire.cluster.processes import start_process
from tickwire.cluster.worker_pipe import WorkerPipe, address_from, flatten_address
from tickwire.game.logs import log
from tickwire.net.room_opener import RoomOpener
from tickwire.server import overview
from tickwire.server.overview import KickUnconfirmed, NoSuchPlayer, Overview
from tickwire.server.room import TickTime
from tickwire.server.room_context import RoomContext
from tickwire.server.room_host import NO_SPEC, RoomId, RoomSpec, RoomStatus, note_status
from tickwire.server.server_stats import ServerStats, total
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.listener import IncomingClient

_START_PATIENCE = 60.0
_RESTART_INTERVAL = 1.0
_EXIT_PATIENCE = 12.0
"""How long a worker is given to exit, which is enough for its last calls to a backend."""
_EXIT_POLL = 0.01
_LOAD_WHILE_STARTING = 0.5


@dataclass(eq=False)
class WorkerProcess:
    """The `RoomHost` that stands for the rooms of a worker, in the server's own process."""

    _opener: RoomOpener
    _connection_timeout: float
    _context: RoomContext
    _sockets: list[socket.socket]
    """The worker sends by these. With none, it passes all its datagrams to the server."""
    _selector: selectors.BaseSelector
    wake_at = math.inf

    def __post_init__(self) -> None:
        self.process: BaseProcess | None = None
        self._past = self._stats = ServerStats()
        self._outgoing: Datagrams = []
        self.ended: dict[int, bytes] = {}
        self.refused: list[tuple[IncomingClient, Disconnected]] = []
        self.statuses: dict[RoomId, RoomStatus] = {}
        self.linger_until = -math.inf
        self._tick_times: list[TickTime] = []
        self._closing, self._start_at = False, -math.inf
        self._requests: dict[int, tuple[Future[Any], object]] = {}
        """By number, each unanswered request, and its outcome if the worker stops reporting."""
        self._request_numbers = itertools.count()
        self._open_pipe()

    def _open_pipe(self) -> None:
        """Begin afresh for a new process. Messages wait in the pipe until it has started."""
        ours, self._theirs = socket.socketpair()
        self._pipe, self.room_ids = WorkerPipe(ours), Counter[RoomId]()
        self._clients: dict[int, tuple[RoomId, IncomingClient]] = {}
        """The worker's clients by connection id. `room_ids` counts them for each room."""
        self._open_rooms: set[RoomId] = set()
        """These include the rooms that have no clients, and are finishing their work."""
        self._selector.register(ours, selectors.EVENT_READ)
        self.load, self.seated = _LOAD_WHILE_STARTING, set[Any]()
        self._overdue_at, self._stale_at, self._is_stale = math.inf, -math.inf, True

    @property
    def closed(self) -> bool:
        return self.process is None

    @property
    def clients(self) -> int:
        return len(self._clients)

    @property
    def stats(self) -> ServerStats:
        return total([self._stats], [self._past])

    def overview(self, room: str) -> Future[Overview]:
        stale = Overview({id.key: overview.STALE_SUMMARY for id in self.room_ids})
        return self._request(Future(), stale, "overview", room)

    def kick(self, handle: str, reason: str) -> Future[None]:
        """What is in the pipe cannot be withdrawn, so the worker must first answer a ping."""
        outcome: Future[None] = Future()

        def send(ping: Future[None]) -> None:
            if error := ping.exception():
                outcome.set_exception(error)
            else:
                self._request(outcome, KickUnconfirmed(), "kick", handle, reason)

        self._request(Future(), TimeoutError(), "ping").add_done_callback(send)
        return outcome

    def disconnect(self, connection_id: int, why: Disconnected) -> None:
        self._pipe.send("disconnect", connection_id, why.cause.value, why.reason)

    def _request(self, answer: Future[Any], if_silent: object, *message: Any) -> Future[Any]:
        """`if_silent` is the answer, or the error, if the worker stops reporting first."""
        number = next(self._request_numbers)
        self._requests[number] = answer, if_silent
        if self._is_stale:
            self._abandon_requests()
        else:
            self._pipe.send("request", number, *message)
        return answer

    def take_tick_times(self) -> list[TickTime]:
        times, self._tick_times = self._tick_times, []
        return times

    def admit(self, id: RoomId, client: IncomingClient, spec: RoomSpec = NO_SPEC) -> None:
        self._clients[client.connection.id] = id, client
        self.room_ids[id] += 1
        self.seated.add(client.address)
        self._pipe.send("admit", tuple(id), worker_pipe.flatten_client(client), tuple(spec))

    def _forget(self, connection_id: int) -> IncomingClient:
        id, client = self._clients.pop(connection_id)
        self.room_ids[id] -= 1
        if not self.room_ids[id]:
            del self.room_ids[id]
        return client

    def handle_datagrams(self, datagrams: Datagrams, now: float) -> None:
        self._pipe.offer("datagrams", [(data, flatten_address(at)) for data, at in datagrams], now)

    keep_alive = handle_datagrams  # A worker has a game lock of its own.

    def advance(self, now: float) -> None:
        if self.process is None and now >= self._start_at and not self._closing:
            self._start(now)
        self._pipe.flush()
        for message in self._pipe.receive():
            self._handle(message, now)
        if self.process and (self._pipe.has_ended or now > self._overdue_at):
            self._reap(self.process, now)
        self._is_stale = now > self._stale_at
        if self._is_stale:
            self._abandon_requests()

    def _start(self, now: float) -> None:
        self._start_at, log_level = now + _RESTART_INTERVAL, log.getEffectiveLevel()
        given = self._opener, self._connection_timeout, self._theirs, self._sockets, log_level
        try:
            process = start_process("tickwire worker", worker.work, *given, grace=_EXIT_PATIENCE)
        except OSError as error:
            log.error("cannot start a worker: %s", error)
            return
        self._theirs.close()
        self.process, self._overdue_at = process, now + _START_PATIENCE

    def _handle(self, message: tuple[Any, ...], now: float) -> None:
        match message:
            case "datagrams", datagrams:
                self._outgoing += [(data, address_from(to)) for data, to in datagrams]
            case "ended", final_packets:
                for id in final_packets:
                    self._forget(id)
                self.ended.update(final_packets)
            case "refused", id, cause, reason:  # The worker has used no nonce, so the server may.
                self.refused.append((self._forget(id), Disconnected(Cause(cause), reason)))
            case "statuses", statuses:
                for id, status in statuses:
                    self._note_status(RoomId(*id), RoomStatus(*status))
            case "report", load, stats, seated, tick_times, needs:
                self.linger_until = now + needs + worker.REPORT_INTERVAL
                self.load, self._stats = load, worker_pipe.stats_from(stats)
                self.seated = set(map(address_from, seated))
                self._tick_times += map(TickTime._make, tick_times)
                self._overdue_at = now + self._connection_timeout + worker.REPORT_INTERVAL
                self._stale_at = now + overview.STALE_SECONDS
            case "answer", number, answer:
                self._settle(number, answer and Overview(*answer))
            case "no such player", number:
                self._settle(number, NoSuchPlayer())
            case "log", level, text:
                log.log(level, "%s", text)
            case "find ban", key, host:
                self._find_ban(key, host)
            case "ban", key, address, reason, seconds:
                self._ban(key, address, reason, seconds)
            case "ban account", account, reason, seconds:
                self._context.ban_account(account, reason, seconds)

    def _note_status(self, id: RoomId, status: RoomStatus) -> None:
        (self._open_rooms.add if status.is_open else self._open_rooms.discard)(id)
        note_status(self.statuses, id, status)

    def _settle(self, number: int, answer: object) -> None:
        future, _ = self._requests.pop(number, (None, None))  # It may have been abandoned.
        if future and isinstance(answer, Exception):
            future.set_exception(answer)
        elif future:
            future.set_result(answer)

    def _abandon_requests(self) -> None:
        for number, (_, if_silent) in list(self._requests.items()):
            self._settle(number, if_silent)

    def _find_ban(self, key: bytes, host: str) -> None:
        try:
            if notice := self._context.bans.notice(key, host):
                self._pipe.send("expel", key, host, notice)
        except (OSError, ValueError) as error:
            log.error("the bans could not be read: %s", error)

    def _ban(self, key: bytes | None, address: str | None, reason: str, seconds: float) -> None:
        try:
            self._context.bans.add(key=key, address=address, reason=reason, seconds=seconds)
        except (OSError, ValueError) as error:
            log.error("a ban could not be kept: %s", error)

    def _reap(self, process: BaseProcess, now: float) -> None:
        what = "has died" if self._pipe.has_ended else "has hung, and is ended"
        if self._closing:
            self._await_exit(process, now)
        process.kill()
        process.join()
        if not self._closing:
            log.error("worker %d %s, with %d rooms", process.pid, what, self._stats.rooms)
        self.process = None
        self.ended.update(dict.fromkeys(self._clients, b""))
        for id in self._open_rooms | self.room_ids.keys():
            self._note_status(id, RoomStatus(handled=self.room_ids[id]))
        self._past, self._stats = total([], [self._past, self._stats]), ServerStats()
        self._close_pipe()
        self._open_pipe()

    def _await_exit(self, process: BaseProcess, now: float) -> None:
        """The pipe is read meanwhile, since the worker logs the calls that it could not make."""
        deadline = time.monotonic() + _EXIT_PATIENCE
        while not self._pipe.has_ended and time.monotonic() < deadline:
            process.join(_EXIT_POLL)
            for message in self._pipe.receive():
                self._handle(message, now)
        process.join(max(deadline - time.monotonic(), 0))

    def _close_pipe(self) -> None:
        self._abandon_requests()
        self._selector.unregister(self._pipe.socket)
        self._pipe.socket.close()

    def poll_datagrams(self) -> Datagrams:
        datagrams, self._outgoing = self._outgoing, []
        return datagrams

    def close(self, reason: str) -> None:
        self._closing = True
        self._pipe.send("close", reason)

    def give_up(self, now: float) -> None:
        if self.process:
            self._reap(self.process, now)
        self._close_pipe()
        self._theirs.close()
