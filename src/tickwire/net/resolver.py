"""Resolves a host's name to its addresses, without blocking a frame."""

import re
import socket
import threading
from concurrent.futures import Future
from typing import Any

from tickwire.net.address import Address
from tickwire.transport.closing import Cause, Disconnected


class HostLookup:
    """Resolves a host's name, on a thread of its own since the system's resolver blocks."""

    def __init__(self, address: Address) -> None:
        self._host = address.host
        self._result: Future[list[Any]] = Future()
        try:
            self._result.set_result(_resolve(address, socket.AI_NUMERICHOST))
        except (OSError, UnicodeError):
            threading.Thread(target=_look_up, args=(address, self._result), daemon=True).start()

    def found(self) -> list[Any]:
        """Each family and address, or nothing yet. Raises `Disconnected` if there are none."""
        if not self._result.done():
            return []
        if error := self._result.exception():
            words = f"the name {self._host} does not resolve ({error})"
            if re.fullmatch(r"\w{4}-\w{4}", self._host):
                words += ". If it is a join code, give its backend too, as via"
            raise Disconnected(Cause.ADDRESS, words)
        return self._result.result()


def _resolve(address: Address, flags: int) -> list[Any]:
    found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_DGRAM, flags=flags)
    return list(dict.fromkeys((family, where) for family, _, _, _, where in found))


def _look_up(address: Address, lookup: Future[list[Any]]) -> None:
    try:
        lookup.set_result(_resolve(address, 0))
    except (OSError, UnicodeError) as error:
        lookup.set_exception(error)
