"""An instance's relay, on a thread of its own."""

import secrets
import selectors
import threading
from socket import socket

from tickwire.game.logs import LogThrottle, log
from tickwire.net import clock
from tickwire.net.listen_sockets import open_listen_socket
from tickwire.transport.traversal.relay import Relay, RelayQuotas

_BATCH = 256
_WAKE_EVERY = 0.02


class Relaying:
    """Runs a `Relay` on UDP sockets, on a thread of its own."""

    def __init__(
        self, sockets: list[socket], secret: bytes, quotas: RelayQuotas, host: str | None = None
    ) -> None:
        """`host` is its name for players, if that is not the backend's."""
        self.core = Relay(secrets.token_bytes, secret, quotas)
        self.key, self.address = self.core.key, (host, sockets[0].getsockname()[1])
        self._endpoint, self._closed = open_listen_socket(sockets), False
        self._thread = threading.Thread(target=self._run, name="tickwire relay", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        log_throttle = LogThrottle()
        with selectors.DefaultSelector() as selector:
            self._endpoint.watch(selector)
            while not self._closed:
                try:
                    if selector.select(_WAKE_EVERY):
                        self.core.handle_datagrams(self._endpoint.receive(_BATCH), clock.now())
                    self._endpoint.send(self.core.poll_datagrams(clock.now()))
                except Exception as error:
                    again = log_throttle.suffix(type(error).__name__, clock.now())
                    if again is not None:
                        log.error("the relay failed, and goes on%s", again, exc_info=error)

    def close(self) -> None:
        self._closed = True
        self._thread.join()
        self._endpoint.close()
