"""A server's TCP connections. The first byte of each says whether it is Tickwire's, HTTP or TLS.

A stream that carries no seated player gets little memory and little time. When there are too many
of those, the address that has the most loses its oldest.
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

MAX_UNSEATED = 256
"""The most streams that may be open with no seated player on them."""
_MAX_SOCKETS = 477 if sys.platform == "win32" else sys.maxsize
"""Windows can watch 512 sockets, and one round of accepting may go past this limit by 32."""
_REQUEST_BYTES, _UNSEATED_BYTES = 64 << 10, 1 << 20
"""An HTTP request is held in memory, so its limit is low. Packets are not, and their limit leaves
enough for a player who comes back on a new stream in the middle of an upload.
"""
_PLAYER_READ, _UNSEATED_READ = 16 << 10, 4 << 10
"""The most bytes that are read at a time, so that no one stream can make a tick late."""
_DOWNLOAD_PATIENCE = 60.0
_ACCEPTS = 32
_OUT_OF_FILES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, 10024)  # WSAEMFILE
_FULL_PAUSE = 0.5


class _AcceptedStream:
    """One TCP connection, with its TLS and WebSocket layers and its limits."""

    def __init__(self, sock: socket.socket, address: StreamAddress, deadline: float) -> None:
        self.wire = LayeredSocket(sock, [])
        self.address = address
        self.deframer = Deframer()
        self.deadline = deadline
        self.budget = _UNSEATED_BYTES
        """It is closed once this many bytes have been read from it, unless it is seated."""
        self.events = selectors.EVENT_READ
        self.is_recognised = self.is_seated = False


def _priority(ready: _AcceptedStream | socket.socket) -> int:
    return 1 if isinstance(ready, socket.socket) else 0 if ready.is_seated else 2


class TcpAcceptor:
    """Accepts TCP connections, and turns their bytes into packets and back."""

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
        self.has_accepted = False
        """Whether it has ever had a stream, so that packets may be addressed to one."""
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
        for each in sorted(ready, key=_priority):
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
            if stream := self._by_serial.get(serial):
                stream.wire.write(framed(packets))
                self._watch(stream)

    def review(self, seated: Container[Any]) -> None:
        """Given the addresses of the players, close the other streams whose time is up."""
        now = self._clock()
        for stream in list(self._by_serial.values()):
            stream.is_seated = stream.address in seated
            if stream.is_seated:
                stream.deadline = now + self._timeout
                stream.budget = stream.wire.bytes_read + _UNSEATED_BYTES
            elif now > stream.deadline:
                self._close(stream)

    def close(self) -> None:
        """The listeners are left for their owner to close."""
        for stream in list(self._by_serial.values()):
            self._close(stream)

    def _listen(self) -> None:
        self._paused_until = None
        for listener in self._listeners:
            self._selector.register(listener, selectors.EVENT_READ, listener)

    def _accept(self, listener: socket.socket) -> None:
        for _ in range(_ACCEPTS):
            try:
                sock, address = listener.accept()
            except OSError as error:
                if error.errno in _OUT_OF_FILES:
                    self._free_files()
                break
            if not address:  # On macOS, the connection was reset while it waited.
                sock.close()
                continue
            source = StreamAddress(address[0], address[1], next(self._serials), "tcp")
            stream = _AcceptedStream(sock, source, self._clock() + self._timeout)
            self._by_serial[stream.address.serial], self.has_accepted = stream, True
            self._selector.register(sock, stream.events, stream)
        unseated = sum([not each.is_seated for each in self._by_serial.values()])
        self._evict(max(unseated - MAX_UNSEATED, len(self._selector.get_map()) - _MAX_SOCKETS))

    def _free_files(self) -> None:
        """The process may open no more files. Without a pause, the loop would spin on accept."""
        self._warn("files", "turning TCP connections away: too many open files (see ulimit -n)")
        if not self._evict(_ACCEPTS) and self._paused_until is None:
            self._paused_until = self._clock() + _FULL_PAUSE
            for listener in self._listeners:
                self._selector.unregister(listener)

    def _evict(self, count: int) -> bool:
        """Close so many unseated streams. Returns whether there were any."""
        by_origin: dict[str, list[_AcceptedStream]] = {}
        for stream in self._by_serial.values() if count > 0 else ():
            if not stream.is_seated:
                by_origin.setdefault(origin_of(stream.address.host), []).append(stream)
        for _ in range(min(count, sum(map(len, by_origin.values())))):
            self._close(max(by_origin.values(), key=len).pop(0))
        return bool(by_origin)

    def _read(self, stream: _AcceptedStream) -> Datagrams:
        wire = stream.wire
        try:
            if not (stream.is_recognised or self._recognise(stream)):
                return []
            data = wire.read(_PLAYER_READ if stream.is_seated else _UNSEATED_READ)
            packets = stream.deframer.feed(data)
        except Exception as error:  # A fault in a library must cost one stream, and not the match.
            if not isinstance(error, Disconnected | Malformed):
                self._warn("fault", f"closed a stream from {stream.address.host}: {error!r}")
            self._close(stream)
            return []
        budget = stream.budget if wire.is_open else _REQUEST_BYTES
        if not stream.is_seated and wire.bytes_read > budget:
            self._close(stream)
            return []
        if wire.ending:
            stream.deadline = self._clock() + _DOWNLOAD_PATIENCE
        self._watch(stream)
        return [(packet, stream.address) for packet in packets]

    def _recognise(self, stream: _AcceptedStream) -> bool:
        wire, caller, first = stream.wire, HttpCaller(stream.address.host), b""
        try:
            first = wire.socket.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return False
        except OSError:
            pass  # The next read reports it.
        caller.has_tls = first == bytes([tls.FIRST_BYTE])
        if caller.has_tls or first.isalpha():
            certificate = self._http_policy.certificate
            if not self._websocket or (caller.has_tls and not certificate):
                why = "it tried TLS, which needs --cert" if self._websocket else NO_WEBSOCKETS
                self._warn("unable", f"refused {caller.host}: {why}")
                raise Malformed(why)
            if certificate and caller.has_tls:
                wire.layers.append(tls.Tls(certificate.context()))
            answer = functools.partial(self._answer, stream, caller)
            wire.layers.append(self._websocket.ServerWebSocket(answer))
        stream.is_recognised = True
        return True

    def _answer(
        self, stream: _AcceptedStream, caller: HttpCaller, request: HttpRequest
    ) -> HttpResponse | None:
        try:
            reply = self._http_policy.answer(caller, request)
        except HttpRefusal as refusal:
            option = str(refusal).split()[-1]  # One kind of refusal must not hide another.
            self._warn(option, f"refused {caller.host}: {refusal}")
            return HttpResponse.saying(HTTPStatus.FORBIDDEN, f"Refused: {refusal}")
        stream.address = stream.address._replace(host=caller.host, transport="websocket")
        return reply

    def _warn(self, subject: str, words: str) -> None:
        if (again := self._log_throttle.suffix(subject, self._clock())) is not None:
            log.warning("%s%s", words, again)

    def _watch(self, stream: _AcceptedStream) -> None:
        wire = stream.wire
        events = selectors.EVENT_WRITE
        if not wire.ending:
            events = selectors.EVENT_READ | (events if wire.unsent else 0)
        if wire.is_stuck:
            self._close(stream)
        elif events != stream.events:
            stream.events = events
            self._selector.modify(wire.socket, events, stream)

    def _close(self, stream: _AcceptedStream) -> None:
        del self._by_serial[stream.address.serial]
        self._selector.unregister(stream.wire.socket)
        stream.wire.close()
