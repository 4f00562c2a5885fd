"""Tells a backend that a player's client is still running."""

from tickwire.backend.request_thread import RequestThread


class PresenceSender:
    """Sends the heartbeats of one client, for as long as it is signed in."""

    def __init__(self, requests: RequestThread) -> None:
        self._requests = requests

    async def start(self) -> None:
        """Call when the client has signed in."""

    async def stop(self) -> None:
        """Call before the client's token is given up."""

    def renew_soon(self) -> None:
        """Call on any thread, after a call that has made others wait on this player."""
