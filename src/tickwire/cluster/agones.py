"""A server's dealings with the Agones sidecar in its pod, by that sidecar's REST API."""

import contextlib
import http.client
import json
import os
import threading
import time
from collections.abc import Iterator
from typing import Any

from tickwire.game.logs import LogThrottle, log
from tickwire.game.schema.errors import UsageError
from tickwire.net.address import Address
from tickwire.net.server_loop import ServerLoop

PORT_VARIABLE = "AGONES_SDK_HTTP_PORT"
INTERVAL = 1.0
NO_SHOW = 120.0
"""After this long, an allocation that nobody has come to is given up."""
_START_PATIENCE = 60.0
_TIMEOUT = 2.0
_ERRORS = (OSError, http.client.HTTPException, ValueError, LookupError, TypeError, AttributeError)


class Sidecar:
    """Tells Agones that a server is ready, healthy or in use, and drains it when told to."""

    def __init__(self, port: int) -> None:
        self.state = ""
        """The state of the GameServer, such as "Ready" or "Allocated"."""
        self._port, self._closed, self._log_throttle = port, threading.Event(), LogThrottle()

    @classmethod
    def find(cls) -> "Sidecar | None":
        if not (port := os.environ.get(PORT_VARIABLE, "").strip()):
            return None
        if not (port.isdecimal() and 0 < int(port) < 65536):
            raise ValueError(f"{PORT_VARIABLE} must be a port, not {port!r}")
        return cls(int(port))

    @contextlib.contextmanager
    def _request(self, method: str, path: str, timeout: float | None = _TIMEOUT) -> Iterator[Any]:
        link = http.client.HTTPConnection("localhost", self._port, timeout)
        with contextlib.closing(link):
            body = b"{}" if method == "POST" else None
            link.request(method, path, body, {"Content-Type": "application/json"})
            with link.getresponse() as response:
                if response.status != 200:
                    raise ConnectionError(f"{method} {path} got {response.status}")
                yield response

    def _post(self, what: str) -> bool:
        try:
            with self._request("POST", f"/{what}"):
                return True
        except _ERRORS as error:
            if (again := self._log_throttle.suffix(what, time.monotonic())) is not None:
                log.warning("Agones has not been told %r: %s%s", what, error, again)
            return False

    def address(self) -> str:
        """Where players reach this server. The sidecar may start after us, so this waits."""
        deadline = time.monotonic() + _START_PATIENCE
        while True:
            try:
                with self._request("GET", "/gameserver") as response:
                    status = json.load(response)["status"]
                outside = Address(status["address"], int(status["ports"][0]["port"]))
                return Address.parse(outside.host_and_port).host_and_port
            except _ERRORS as error:
                if time.monotonic() > deadline:
                    raise ConnectionError(f"Agones has given no address: {error!r}") from None
            time.sleep(INTERVAL / 4)

    @contextlib.contextmanager
    def attending(self, server: ServerLoop) -> Iterator[None]:
        """Report on the server until the block ends, and then tell Agones to shut it down."""
        threading.Thread(target=self._watch, name="tickwire agones", daemon=True).start()
        reporter = threading.Thread(target=self._report, args=(server,), daemon=True)
        reporter.start()
        try:
            yield
        finally:
            self._closed.set()
            reporter.join()
            self._post("shutdown")

    def _watch(self) -> None:
        while not self._closed.is_set():
            watch = self._request("GET", "/watch/gameserver", None)
            with contextlib.suppress(*_ERRORS), watch as lines:
                for line in lines:
                    self.state = str(json.loads(line)["result"]["status"]["state"])
            self._closed.wait(INTERVAL)

    def _report(self, server: ServerLoop) -> None:
        is_ready = is_allocated = was_busy = False
        allocated_at, seen = 0.0, self.state
        while not self._closed.wait(INTERVAL):
            try:  # This asks the server's own loop, so that a server which hangs is not healthy.
                players = server.occupancy().result(_TIMEOUT).players
            except (TimeoutError, UsageError):
                continue
            is_busy = players > 0 or server.has_open_match
            self._post("health")
            is_ready = is_ready or self._post("ready")
            change, seen = self.state if self.state != seen else "", self.state
            if change == "Shutdown":
                server.drain()
            # An allocated server is not scaled down, so one that is busy allocates itself.
            if not is_allocated and (change == "Allocated" or (is_busy and self._post("allocate"))):
                is_allocated, allocated_at = True, time.monotonic()
            was_busy = was_busy or is_busy
            is_over = not is_busy and (was_busy or time.monotonic() - allocated_at > NO_SHOW)
            if is_allocated and is_over:
                is_ready = is_allocated = was_busy = False
                if server.has_one_game:
                    server.stop("the match is over")
                    return
