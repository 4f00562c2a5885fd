"""The pending result of `tw.list_rooms`."""

import contextlib
from collections.abc import Callable
from typing import Any

from tickwire.client.client import Client
from tickwire.transport.closing import Disconnected
from tickwire.transport.room_requests import RoomInfo


class RoomSearch:
    """One page of a server's rooms, which is on its way. Check `done` on each frame."""

    def __init__(self, client: Client[Any], pause: Callable[[], None]) -> None:
        """The client has asked for the list, and not for a seat. `pause` lets a moment pass."""
        self._client, self._pause = client, pause

    @property
    def done(self) -> bool:
        """Reading this does the work, and never waits."""
        with contextlib.suppress(Disconnected):
            self._client.update()
        return self._client.error is not None

    def result(self) -> list[RoomInfo]:
        """The rooms. This waits if it is not done. It raises `tw.Disconnected` if it failed."""
        while not self.done:
            self._pause()
        if (rooms := self._client._core.room_list) is None:
            self._client.update()  # This raises the error.
        return rooms or []
