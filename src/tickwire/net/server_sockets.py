"""A server's sockets, read and written as one."""

import contextlib
import itertools
import selectors
from collections.abc import Callable, Iterator

from tickwire.net.game_lock import game_lock
from tickwire.net.http_policy import HttpPolicy
from tickwire.net.listen_sockets import open_listen_socket
from tickwire.net.listening import TCP, UDP, listen
from tickwire.net.relay_socket import RelaySocket
from tickwire.net.tcp_acceptor import TcpAcceptor
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.stream_framing import StreamAddress

_BATCH = 32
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
    ) -> None:
        """All that it opens is closed with `resources`."""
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
        self._waiting: list[tuple[Datagrams, float]] = []

    def add_relay_socket(self, relay_socket: RelaySocket) -> None:
        self._relay_socket = relay_socket
        relay_socket.watch(self.selector)

    def send(self, datagrams: Datagrams) -> None:
        if self._relay_socket:
            datagrams = self._relay_socket.send(datagrams)
        streamed = [each for each in datagrams if type(each[1]) is StreamAddress]
        if streamed:
            datagrams = [each for each in datagrams if type(each[1]) is not StreamAddress]
        self._udp.send(datagrams)
        self.acceptor.send(streamed)

    def receive(self, due: float) -> Iterator[tuple[Datagrams, float]]:
        """Batches of datagrams, each with the time at which it was read.

        It reads until nothing is left, a tick is `due`, or another thread wants the game lock.
        """
        least = self._clock() + _LEAST_READING
        deadline = max(due, least)
        waiting, self._waiting = self._waiting, []
        yield from waiting
        busy = True
        while busy and self._clock() < deadline:
            batch = self._udp.receive(_BATCH)
            yield batch, self._clock()
            busy = len(batch) >= _BATCH
            for batch in self._receive_others(deadline):
                yield batch, self._clock()
                busy = True
            if busy and game_lock.is_wanted():  # A flood must not hold up the host's own frames.
                deadline = least

    def read_ahead(self, most: int, deadline: float) -> int:
        """Keep what has come for the next `receive`. Returns how many datagrams that is."""
        count = 0
        for batch in itertools.chain([self._udp.receive(most)], self._receive_others(deadline)):
            self._waiting.append((batch, self._clock()))
            count += len(batch)
        return count

    def _receive_others(self, deadline: float) -> Iterator[Datagrams]:
        """What has come by the join code's socket, and by TCP and WebSocket."""
        if self._relay_socket and (batch := self._relay_socket.receive()):
            yield batch
        yield from self.acceptor.receive(deadline)
