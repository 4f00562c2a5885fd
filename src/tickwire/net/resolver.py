"""Resolves a host's name to its addresses, without blocking a frame."""

import re
import socket
import threading
from typing import Any

from tickwire.net.address import Address
from tickwire.transport.closing import Cause, Disconnected


class HostLookup:
    """Resolves a host's name, on a thread of its own since the system's resolver blocks."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._found: list[Any] = []
        self._error: Exception | None = None
        try:
            self._resolve(socket.AI_NUMERICHOST)
        except (OSError, UnicodeError):
            threading.Thread(target=self._look_up, daemon=True).start()

    def found(self) -> list[Any]:
        """Each family and address, or nothing yet. Raises `Disconnected` if there are none."""
        if self._error:
            words = f"the name {self._address.host} does not resolve ({self._error})"
            if re.fullmatch(r"\w{4}-\w{4}", self._address.host):
                words += ". If it is a join code, give its backend too, as via"
            raise Disconnected(Cause.ADDRESS, words)
        return self._found

    def _resolve(self, flags: int) -> None:
        host, port = self._address.host, self._address.port
        found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM, flags=flags)
        self._found = list(dict.fromkeys((family, where) for family, _, _, _, where in found))

    def _look_up(self) -> None:
        try:
            self._resolve(0)
        except (OSError, UnicodeError) as error:
            self._error = error
