"""A worker process, whose datagrams come through a pipe and go out by the server's port."""

import contextlib
import logging
import math
import queue
import selectors
import signal
import time
from socket import socket
from typing import Any

from tickwire.cluster import worker_pipe
from tickwire.cluster.processes import ignore_signal
from tickwire.cluster.worker_pipe import WorkerPipe, address_from, flatten_address
from tickwire.game.logs import log
from tickwire.net import clock
from tickwire.net.connect import say_goodbye
from tickwire.net.garbage_collector import GarbageCollector
from tickwire.net.listen_sockets import open_listen_socket
from tickwire.net.room_contexts import real_context
from tickwire.net.room_opener import RoomOpener
from tickwire.server.overview import NoSuchPlayer
from tickwire.server.room_host import RoomId, RoomSpec
from tickwire.server.room_set import RoomSet
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.stream_framing import StreamAddress

REPORT_INTERVAL = 0.25
_LEAST_SLEEP = 0.001


class _Upstream(logging.Handler):
    """Stands in for the log and the ban list, which the server keeps. Any thread may log."""

    def __init__(self) -> None:
        super().__init__()
        self.messages: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.put(("log", record.levelno, self.format(record)))

    def add(self, *, key: bytes | None, address: str | None, reason: str, seconds: float) -> None:
        self.messages.put(("ban", key, address, str(reason), float(seconds)))

    def ban_account(self, account: str, reason: str, seconds: float) -> None:
        self.messages.put(("ban account", account, str(reason), float(seconds)))

    def notice(self, key: bytes, address: str) -> None:
        """If there is a ban, the server answers later with "expel"."""
        self.messages.put(("find ban", key, address))


class _WorkerLoop:
    """Runs a `RoomSet` between the pipe from the server and the server's UDP sockets."""

    def __init__(self, opener: RoomOpener, timeout: float, pipe: socket, udp: list[socket]) -> None:
        self.upstream = _Upstream()
        self.context = context = real_context(clock.now, self.upstream)
        context.thread_owner.claim()
        context.ban_account = self.upstream.ban_account
        self._rooms = RoomSet(context, opener.open_room)
        self._tick_times: list[tuple[float, ...]] = []
        self._pipe, self._timeout = WorkerPipe(pipe), timeout
        self._udp = open_listen_socket(udp, shared=True) if udp else None
        self._report_at, self._give_up_at, self._is_closing = -math.inf, math.inf, False

    def run(self, collector: GarbageCollector) -> None:
        rooms, pipe = self._rooms, self._pipe
        with selectors.DefaultSelector() as selector:
            selector.register(pipe.socket, selectors.EVENT_READ)
            while not (self._is_closing and (rooms.closed or self._is_out_of_time())):
                for message in pipe.receive():
                    self._handle(message)
                if pipe.has_ended:
                    self._close("the server has shut down")
                rooms.advance(clock.now())
                self._send()
                wait = min(rooms.wake_at, self._report_at) - clock.now()
                wait = collector.use_spare_time(wait, has_clients=rooms.clients > 0)
                time.sleep(min(wait, _LEAST_SLEEP))  # This lets datagrams gather.
                selector.select(max(wait - _LEAST_SLEEP, 0))
        rooms.give_up(clock.now())
        self._send()

    def _is_out_of_time(self) -> bool:
        return clock.now() >= max(self._give_up_at, self._rooms.linger_until)

    def _handle(self, message: tuple[Any, ...]) -> None:
        match message:
            case "datagrams", datagrams, now:
                self._rooms.handle_datagrams([(d, address_from(at)) for d, at in datagrams], now)
            case "admit", room, client, spec:
                self._admit(RoomId(*room), client, RoomSpec(*spec))
            case "request", number, kind, *arguments:
                self._answer(number, kind, *arguments)
            case "expel", key, host, notice:
                self._rooms.expel(key, host, notice)
            case "disconnect", id, cause, reason:
                self._rooms.disconnect(id, Disconnected(Cause(cause), reason))
            case "close", reason:
                self._close(reason)

    def _admit(self, room: RoomId, flat: tuple[Any, ...], spec: RoomSpec) -> None:
        client = worker_pipe.client_from(flat, clock.now(), self._timeout)
        self._report_at = -math.inf
        try:
            self._rooms.admit(room, client, spec)
        except Disconnected as why:
            self._rooms.refused.append((client, why))

    def _answer(self, number: int, kind: str, *arguments: str) -> None:
        """A request is an "overview", a "kick" or a "ping", and only the first returns anything."""
        try:
            if kind == "kick":
                self._rooms.kick(*arguments)
            overview = tuple(self._rooms.overview(*arguments)) if kind == "overview" else None
            self._pipe.send("answer", number, overview)
        except NoSuchPlayer:
            self._pipe.send("no such player", number)

    def _close(self, reason: str) -> None:
        self._give_up_at = min(self._give_up_at, clock.now() + 0.8 * clock.LINGER)
        self._is_closing = True
        self._rooms.close(reason)

    def _send(self) -> None:
        rooms, pipe, datagrams = self._rooms, self._pipe, self._rooms.poll_datagrams()
        ours = self._udp.address_types if self._udp else ()  # The server sends the others.
        if others := [(d, flatten_address(to)) for d, to in datagrams if type(to) not in ours]:
            pipe.offer("datagrams", others)
            datagrams = [each for each in datagrams if type(each[1]) in ours]
        if self._udp:
            self._udp.send(datagrams)
        self._tick_times += map(tuple, rooms.take_tick_times())
        self._pass_on_messages()
        if rooms.statuses:  # These go first, so that a refused client is not sent back to its room.
            pipe.send("statuses", [(tuple(id), tuple(each)) for id, each in rooms.statuses.items()])
            rooms.statuses.clear()
        for client, why in rooms.refused:
            pipe.send("refused", client.connection.id, why.cause.value, why.reason)
        rooms.refused.clear()
        if rooms.ended:
            pipe.send("ended", rooms.ended)
            rooms.ended.clear()
        if clock.now() >= self._report_at:
            self._report_at = clock.now() + REPORT_INTERVAL
            seated = [flatten_address(each) for each in rooms.seated if type(each) is StreamAddress]
            stats = worker_pipe.flatten_stats(rooms.stats)
            needs = rooms.linger_until - clock.now() if self._is_closing else -math.inf
            pipe.send("report", rooms.load, stats, seated, self._tick_times, needs)
            self._tick_times = []
        pipe.flush()

    def _pass_on_messages(self) -> None:
        while not self.upstream.messages.empty():
            self._pipe.send(*self.upstream.messages.get())

    def finish(self) -> None:
        """Send the last results to the backend, and have the server log any that were lost."""
        if self._pipe.has_ended:
            log.handlers = []  # Python then writes to standard error.
        say_goodbye()
        self._pass_on_messages()
        self._pipe.flush_all()


def work(opener: RoomOpener, timeout: float, pipe: socket, udp: list[socket], level: int) -> None:
    """Run rooms until the server closes or dies. SIGTERM is left for the server to act on."""
    ignore_signal(signal.SIGTERM)
    with pipe, contextlib.ExitStack() as stack:
        loop = _WorkerLoop(opener, timeout, pipe, udp)
        stack.callback(loop.finish)
        for sock in udp:
            stack.enter_context(sock).setblocking(False)
        log.handlers, log.propagate = [loop.upstream], False
        log.setLevel(level)
        stack.callback(opener.close)
        stack.callback(loop.context.task_runner.close)
        loop.run(stack.enter_context(contextlib.closing(GarbageCollector())))
