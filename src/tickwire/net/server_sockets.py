"""A server's sockets, read and written as one."""

import contextlib
import math
import selectors
import socket
import time
from collections.abc import Callable, Iterator

from tickwire.net.game_lock import game_lock
from tickwire.net.http_policy import HttpPolicy
from tickwire.net.listen_sockets import open_listen_socket
from tickwire.net.listening import TCP, UDP, listen
from tickwire.net.relay_socket import RelaySocket
from tickwire.net.tcp_acceptor import TcpAcceptor
from tickwire.transport.datagram_sockets import Batches, Datagrams
from tickwire.transport.stream_framing import StreamAddress

_BATCH = 64
_QUEUED_BYTES = 4608
"""Twice what a small datagram commonly takes of a socket's buffer, to leave half of it free."""
_LEAST_READING = 0.004
"""A server that is behind still reads for this long between ticks, or it would hear nobody."""


class ServerSockets:
    """UDP and TCP on one port, and any `RelaySocket`. An address's type says which it is on."""

    def __init__(
        self,
        resources: contextlib.ExitStack,
        port: int,
        public: bool,
        http_policy: HttpPolicy,
        clock: Callable[[], float],
        timeout: float,
        precision: float,
    ) -> None:
        """All that it opens is closed with `resources`. `precision` is how closely, in seconds, the
        server needs to know when a datagram arrived.
        """
        self.selector = resources.enter_context(selectors.DefaultSelector())
        self.udp_sockets, listeners = listen(port, public, UDP, TCP)
        for sock in (*self.udp_sockets, *listeners):
            resources.enter_context(sock)
        self.port: int = self.udp_sockets[0].getsockname()[1]
        self._udp = open_listen_socket(self.udp_sockets)
        resources.callback(self._udp.close)
        self._udp.watch(self.selector)
        self.acceptor = TcpAcceptor(listeners, self.selector, http_policy, clock, timeout)
        resources.callback(self.acceptor.close)
        self._clock = clock
        self._relay_socket: RelaySocket | None = None
        self._waiting: Batches = []
        self._precision, self._is_timed = precision, self._udp.time_arrivals()
        buffer_bytes = self.udp_sockets[0].getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
        self._capacity = buffer_bytes / _QUEUED_BYTES
        self._is_drained = True
        """Whether the last `read_ahead` left nothing in the sockets."""
        self._rate = 0.0
        """How many datagrams a second have lately come. It rises at once, and falls slowly."""
        self._read_at = clock(), time.time()
        """When the last round of reading ended, by the server's clock and by the system's."""

    def add_relay_socket(self, relay_socket: RelaySocket) -> None:
        self._relay_socket = relay_socket
        relay_socket.watch(self.selector)

    def send(self, datagrams: Datagrams) -> None:
        if self._relay_socket:
            datagrams = self._relay_socket.send(datagrams)
        if self.acceptor.has_accepted:
            self.acceptor.send([each for each in datagrams if type(each[1]) is StreamAddress])
            datagrams = [each for each in datagrams if type(each[1]) is not StreamAddress]
        self._udp.send(datagrams)

    def receive(self, due: float) -> Iterator[Batches]:
        """Datagrams, with the times at which they arrived, or else were read.

        It reads until nothing is left, a tick is `due`, or another thread wants the game lock.
        """
        waiting, self._waiting = self._waiting, []
        if waiting:
            yield waiting
            if self._is_drained and self._read_at[0] >= due:
                return
        least = self._clock() + _LEAST_READING
        deadline, busy = max(due, least), True
        while busy and self._clock() < deadline:
            batches = self._receive_udp(_BATCH)
            yield batches
            busy = sum([len(batch) for batch, _ in batches]) >= _BATCH
            for batch in self._receive_others(deadline):
                yield [(batch, self._clock())]
                busy = True
            if busy and game_lock.is_wanted():  # A flood must not hold up the host's own frames.
                deadline = least
        self._read_at = self._clock(), time.time()

    def longest_nap(self, space: int) -> float:
        """How long a busy server can leave its sockets unread.

        It must know when each datagram came. Those that come must fit in the system's buffer, and
        easily in the `space` that is left for reading ahead.
        """
        if not (self._is_timed and self._is_drained) or self._relay_socket or self.acceptor:
            return self._precision
        return max(min(self._capacity, space / 2) / max(self._rate, 1.0), self._precision)

    def read_ahead(self, most: int, deadline: float) -> int:
        """Keep what has come for the next `receive`. Returns how many datagrams that is."""
        batches, since = self._receive_udp(most), self._read_at[0]
        for batch in self._receive_others(deadline):
            batches.append((batch, self._clock()))
        self._waiting += batches
        self._read_at = self._clock(), time.time()
        count = sum([len(batch) for batch, _ in batches])
        self._is_drained = count < most
        self._rate = max(count / max(self._read_at[0] - since, self._precision), 0.9 * self._rate)
        return count

    def _receive_udp(self, most: int) -> Batches:
        """There is always at least one batch, if only an empty one.

        The system's clock may be set at any time. So an arrival is placed by its share of the way
        from the last round of reading to now.
        """
        batches = self._udp.receive_timed(most, self._precision)
        now, (before, system_before) = self._clock(), self._read_at
        scale = (now - before) / max(time.time() - system_before, 1e-9)
        return [
            (
                batch,
                now if at == math.inf else min(before + max(at - system_before, 0) * scale, now),
            )
            for batch, at in batches
        ] or [([], now)]

    def _receive_others(self, deadline: float) -> Iterator[Datagrams]:
        """What has come by the join code's socket, and by TCP and WebSocket."""
        if self._relay_socket and (batch := self._relay_socket.receive()):
            yield batch
        yield from self.acceptor.receive(deadline)
