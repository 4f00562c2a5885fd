"""A server's TCP connections. The first byte of each says whether it is Tickwire's, HTTP or TLS.

One that carries no player is a *stranger*. Strangers get little memory and little time, and when
there are too many, the address that has the most loses its oldest.
"""

import errno
import functools
import importlib
import itertools
import selectors
import socket
import sys
from collections.abc import Callable, Container, Iterator
from http import HTTPStatus
from typing import Any

from tickwire.codec.buffers import Malformed
from tickwire.game.logs import LogThrottle, log
from tickwire.net import tls
from tickwire.net.http_policy import HttpCaller, HttpPolicy, HttpRefusal
from tickwire.net.layered_socket import LayeredSocket
from tickwire.net.static_files import HttpRequest, HttpResponse
from tickwire.net.web_options import NO_WEBSOCKETS, has_websockets
from tickwire.transport.closing import Disconnected
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.origins import origin_of
from tickwire.transport.stream_framing import Deframer, StreamAddress, framed

MAX_STRANGERS = 256
_MAX_SOCKETS = 477 if sys.platform == "win32" else sys.maxsize
"""Windows can watch 512 sockets, and this may be passed by one round of accepting."""
_REQUEST_BYTES, _STRANGER_BYTES = 64 << 10, 1 << 20
"""A request is held in memory. The other is only read, and allows for an upload that resumes."""
_PLAYER_READ, _STRANGER_READ = 16 << 10, 4 << 10
"""At a time, so that no one stream can make a tick late."""
_DOWNLOAD_PATIENCE = 60.0
_ACCEPTS = 32
_NO_ROOM = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, 10024)  # the last on Windows
_FULL_PAUSE = 0.5


class _AcceptedStream:
    def __init__(
        self, wire: LayeredSocket, host: str, port: int, serial: int, deadline: float
    ) -> None:
        self.wire = wire
        self.origin = origin_of(host)
        self.address = StreamAddress(host, port, serial, "tcp")
        self.deframer = Deframer()
        self.deadline = deadline
        self.budget = _STRANGER_BYTES
        """The most that may have been read from it, unless it plays."""
        self.events = selectors.EVENT_READ
        self.is_known = self.plays = False


def _urgency(ready: _AcceptedStream | socket.socket) -> int:
    return 1 if isinstance(ready, socket.socket) else 0 if ready.plays else 2


class TcpAcceptor:
    def __init__(
        self,
        listeners: list[socket.socket],
        selector: selectors.BaseSelector,
        http_policy: HttpPolicy,
        clock: Callable[[], float],
        timeout: float,
    ) -> None:
        self._listeners, self._selector = listeners, selector
        self._http_policy = http_policy
        self._clock, self._timeout = clock, timeout
        self._by_serial: dict[int, _AcceptedStream] = {}
        self._serials = itertools.count()
        self._log_throttle = LogThrottle()
        self._paused_until: float | None = None
        self._websocket = has_websockets() and importlib.import_module("tickwire.net.websocket")
        self._listen()

    def __len__(self) -> int:
        return len(self._by_serial)

    def receive(self, deadline: float) -> Iterator[Datagrams]:
        """The packets of each stream that is ready: players first, and none after the deadline."""
        if self._paused_until is not None and self._clock() > self._paused_until:
            self._listen()
        ready = [key.data for key, _ in self._selector.select(0) if key.data]
        for each in sorted(ready, key=_urgency):
            if isinstance(each, socket.socket):
                self._accept(each)
            elif each.address.serial in self._by_serial:
                yield self._read(each)
            if self._clock() > deadline:
                break

    def send(self, datagrams: Datagrams) -> None:
        """Each address is a `StreamAddress`. What is for a stream that has gone is lost."""
        by_serial: dict[int, list[bytes]] = {}
        for packet, address in datagrams:
            by_serial.setdefault(address.serial, []).append(packet)
        for serial, packets in by_serial.items():
            if visitor := self._by_serial.get(serial):
                visitor.wire.write(framed(packets))
                self._watch(visitor)

    def review(self, seated: Container[Any]) -> None:
        """Given the addresses of the players, close the strangers whose time is up."""
        now = self._clock()
        for visitor in list(self._by_serial.values()):
            visitor.plays = visitor.address in seated
            if visitor.plays:
                visitor.deadline = now + self._timeout
                visitor.budget = visitor.wire.bytes_read + _STRANGER_BYTES
            elif now > visitor.deadline:
                self._close(visitor)

    def close(self) -> None:
        for visitor in list(self._by_serial.values()):
            self._close(visitor)
        for listener in self._listeners:
            listener.close()

    def _listen(self) -> None:
        self._paused_until = None
        for listener in self._listeners:
            self._selector.register(listener, selectors.EVENT_READ, listener)

    def _accept(self, listener: socket.socket) -> None:
        for _ in range(_ACCEPTS):
            try:
                sock, address = listener.accept()
            except OSError as error:
                if error.errno in _NO_ROOM:
                    self._make_room()
                break
            if not address:  # macOS, for one that was reset while it waited
                sock.close()
                continue
            (host, port, *_), deadline = address, self._clock() + self._timeout
            visitor = _AcceptedStream(
                LayeredSocket(sock, []), host, port, next(self._serials), deadline
            )
            self._by_serial[visitor.address.serial] = visitor
            self._selector.register(sock, visitor.events, visitor)
        strangers = sum([not each.plays for each in self._by_serial.values()])
        self._evict(max(strangers - MAX_STRANGERS, len(self._selector.get_map()) - _MAX_SOCKETS))

    def _make_room(self) -> None:
        """The process may open no more files. Without a pause, the listener would never rest."""
        self._note("files", "turning TCP connections away: too many open files (see ulimit -n)")
        if not self._evict(_ACCEPTS) and self._paused_until is None:
            self._paused_until = self._clock() + _FULL_PAUSE
            for listener in self._listeners:
                self._selector.unregister(listener)

    def _evict(self, count: int) -> bool:
        """Returns whether there were any strangers."""
        by_origin: dict[str, list[_AcceptedStream]] = {}
        for visitor in self._by_serial.values() if count > 0 else ():
            if not visitor.plays:
                by_origin.setdefault(visitor.origin, []).append(visitor)
        for _ in range(min(count, sum(map(len, by_origin.values())))):
            self._close(max(by_origin.values(), key=len).pop(0))
        return bool(by_origin)

    def _read(self, visitor: _AcceptedStream) -> Datagrams:
        wire = visitor.wire
        try:
            if not (visitor.is_known or self._recognise(visitor)):
                return []
            data = wire.read(_PLAYER_READ if visitor.plays else _STRANGER_READ)
            packets = visitor.deframer.feed(data)
        except Exception as error:  # a fault in a library must cost one stream, and not the match
            if not isinstance(error, Disconnected | Malformed):
                self._note("fault", f"closed a stream from {visitor.address.host}: {error!r}")
            self._close(visitor)
            return []
        budget = visitor.budget if wire.is_open else _REQUEST_BYTES
        if not visitor.plays and wire.bytes_read > budget:
            self._close(visitor)
            return []
        if wire.ending:
            visitor.deadline = self._clock() + _DOWNLOAD_PATIENCE
        self._watch(visitor)
        return [(packet, visitor.address) for packet in packets]

    def _recognise(self, visitor: _AcceptedStream) -> bool:
        wire, caller, first = visitor.wire, HttpCaller(visitor.address.host), b""
        try:
            first = wire.socket.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return False
        except OSError:
            pass  # reading will report it
        caller.has_tls = first == bytes([tls.FIRST_BYTE])
        if caller.has_tls or first.isalpha():
            certificate = self._http_policy.certificate
            if not self._websocket or (caller.has_tls and not certificate):
                why = "it tried TLS, which needs --cert" if self._websocket else NO_WEBSOCKETS
                self._note("unable", f"refused {caller.host}: {why}")
                raise Malformed(why)
            if certificate and caller.has_tls:
                wire.layers.append(tls.Tls(certificate.context()))
            answer = functools.partial(self._answer, visitor, caller)
            wire.layers.append(self._websocket.ServerWebSocket(answer))
        visitor.is_known = True
        return True

    def _answer(
        self, visitor: _AcceptedStream, caller: HttpCaller, ask: HttpRequest
    ) -> HttpResponse | None:
        try:
            reply = self._http_policy.answer(caller, ask)
        except HttpRefusal as refusal:
            self._note("refusal", f"refused {caller.host}: {refusal}")
            return HttpResponse.saying(HTTPStatus.FORBIDDEN, f"Refused: {refusal}")
        visitor.origin = origin_of(caller.host)
        visitor.address = visitor.address._replace(host=caller.host, transport="websocket")
        return reply

    def _note(self, subject: str, words: str) -> None:
        if (again := self._log_throttle.suffix(subject, self._clock())) is not None:
            log.warning("%s%s", words, again)

    def _watch(self, visitor: _AcceptedStream) -> None:
        wire = visitor.wire
        events = selectors.EVENT_WRITE
        if not wire.ending:
            events = selectors.EVENT_READ | (events if wire.unsent else 0)
        if wire.is_stuck:
            self._close(visitor)
        elif events != visitor.events:
            visitor.events = events
            self._selector.modify(wire.socket, events, visitor)

    def _close(self, visitor: _AcceptedStream) -> None:
        del self._by_serial[visitor.address.serial]
        self._selector.unregister(visitor.wire.socket)
        visitor.wire.close()
