"""Which servers a client is connected to.

The link to the server that runs the player's inputs is the client's home. This router has that link
and no other. A world's is in `zone_router`, and the one for host migration in `migration`.
"""

from typing import Any

from tickwire.client.call_queue import PendingCall
from tickwire.client.server_link import Connector, ServerLink
from tickwire.client.view import View
from tickwire.codec.buffers import Malformed, Reader
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.join_request import JoinIntent
from tickwire.transport.redirects import Redirect

_NO_ZONES = "the server is a world with zones, and this client's game has no `zones` setting"


class Router:
    """Opens and closes a client's links, and chooses the one on which to send each call."""

    def __init__(self, connector: Connector, view: View, server: Any = None) -> None:
        self.links: list[ServerLink] = []
        self.local_server = server
        """The server in this player's own process, if the player is the host."""
        self.host_id = 0
        """The id of the player who hosts the match, if that is another and is known."""
        self.is_searching = False
        """Whether the home has been lost, and another is being looked for."""
        self._connector, self._view = connector, view
        self._past_up = self._past_down = 0
        """The bytes of the links that are gone."""
        self.home = self._open_first(connector.reach("", None))

    @property
    def traffic(self) -> tuple[int, int]:
        """The bytes that have been sent and received, over all links."""
        connections = [each for link in self.links if (each := link.connection.established)]
        return (
            self._past_up + sum(each.bytes_sent for each in connections),
            self._past_down + sum(each.bytes_received for each in connections),
        )

    @property
    def unanswered(self) -> int:
        return sum(len(link.calls.requests) for link in self.links)

    def choose_home(self) -> ServerLink:
        """In a handoff two zones may both claim the player, and the later snapshot is right."""
        for link in self.links:
            home = self.home
            if link is not home and link.is_home:
                is_newer = link.receiver.newest > home.receiver.newest
                self.home = link if is_newer or not home.is_home else home
        return self.home

    def read_message(self, link: ServerLink, topic: int, reader: Reader) -> None:
        """Take a message that is about where the client should connect."""
        raise Malformed(f"unknown message {topic}")

    def send_call(self, call: PendingCall) -> None:
        self.home.calls.post(self.home.connection, call)

    def transmit(self, now: float) -> Disconnected | None:
        """Call at the end of each frame. Returns why the client must stop, if it must."""
        for link in self.links:
            link.connection.transmit(now)
        ending = self.home.connection.ending
        if ending and ending.cause is Cause.REDIRECTED:
            return Disconnected(Cause.VERSION, _NO_ZONES)
        return ending

    def rejoin(self) -> None:
        """Join again, with no goodbye, so that a seat which is still kept is taken over."""
        self._discard_links()
        self.home = self._open_first(self._connector.reach("", self.home.connection.transport.kind))

    def leave(self) -> None:
        """Close because the player has chosen to."""
        self.close(Disconnected(Cause.CLOSED, "the player left"))

    def close(self, why: Disconnected) -> None:
        for link in self.links:
            link.calls.abandon()
            (link.connection.close if link is self.home else link.connection.close_now)(why)

    def _open_first(self, transport: ClientTransport, key: bytes | None = None) -> ServerLink:
        target = Redirect("", self._connector.room, JoinIntent.JOIN)
        return self._open(transport, target, key or self._connector.server_key)

    def _open(self, transport: ClientTransport, target: Redirect, key: bytes | None) -> ServerLink:
        link = ServerLink(self._connector.connect(transport, target, key), target, self._view)
        self.links = [*self.links, link]
        return link

    def _remove(self, link: ServerLink) -> None:
        self.links, link.is_standby = [each for each in self.links if each is not link], True
        if connection := link.connection.established:
            self._past_up += connection.bytes_sent
            self._past_down += connection.bytes_received

    def _discard_links(self) -> None:
        for link in self.links:
            self._remove(link)
            link.calls.abandon()
            link.connection.transport.close(lambda: True)
