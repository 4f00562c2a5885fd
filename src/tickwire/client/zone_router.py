"""How a client finds its player in a world with zones, and follows them from zone to zone.

The node that the player joins answers with a `Redirect` to the zone that has them. That zone, the
home, then sends a `Route`: the zones to which the player may soon be handed, to each of which the
client keeps a standby link. If the home falls silent, the client asks other nodes for a redirect.
"""

import contextlib
import math
from collections import deque

from tickwire.client.call_queue import NO_ANSWER, PendingCall, refuse
from tickwire.client.router import Router
from tickwire.client.server_link import Connector, ServerLink
from tickwire.client.view import View
from tickwire.codec.buffers import Reader
from tickwire.game.logs import printable
from tickwire.replication.messages import MessageType
from tickwire.transport import redirects
from tickwire.transport.channels import Backlog
from tickwire.transport.client_connection import ClientConnection
from tickwire.transport.closing import NOT_HERE, Cause, Disconnected
from tickwire.transport.join_request import JoinIntent
from tickwire.transport.redirects import Redirect, Route
from tickwire.transport.sleep import LEAST_PAUSE, TIME_TO_ASK, PauseTimer

_LOST = 1.0
"""After this many seconds with no snapshot from its home, a client looks for another."""
_PATIENCE = 4.0
"""How long it waits for a node that does not answer."""
_ASK_INTERVAL = 0.5
_RETRY_INTERVAL = 0.1
_LINGER = redirects.STANDBY_SECONDS + 1
_BEFORE_NEW_SEAT = 5.0
"""Until then, a player whom the database does not have may only be too new for it."""
_MOST_LINKS = 2 * redirects.MAX_STANDBYS + 8
_SENT_AWAY = (Cause.KICKED, Cause.BANNED, Cause.REPLACED, Cause.FULL)
_FINAL = (*_SENT_AWAY, Cause.CLOSED, Cause.PROTOCOL, Cause.BACKLOG)
"""When the home ends the connection for one of these, the client looks for no other."""


class ZoneRouter(Router):
    """The router of a game with zones. Until it is redirected, it acts as for a single server."""

    def __init__(self, connector: Connector, view: View) -> None:
        super().__init__(connector, view)
        self._world_key = b""
        """The key that all nodes share. It is set by the first redirect."""
        self._standbys: tuple[Redirect, ...] = ()
        self._entry_points = deque([""])
        self._closing: list[ClientConnection] = []
        self._joining: ServerLink | None = None
        """The link to the zone that was last asked for a new seat."""
        self._opened_at: dict[tuple[str, str], float] = {}
        self._last_failure = ""
        self._home_heard_at = self._asked_at = self._waits_until = -math.inf
        self._pauses = PauseTimer()
        self._waiting: deque[PendingCall] = deque()
        self._returned: list[PendingCall] = []
        """The calls that came back from a zone that no longer had the player."""
        self._called = self.home
        """The link on which calls were last sent."""

    @property
    def unanswered(self) -> int:
        return super().unanswered + len(self._waiting) + len(self._returned)

    @property
    def _patience(self) -> float:
        """For how long the client may be without a home."""
        game = self._connector.game
        return game.connection_timeout + (game.grace_period if self.home.is_whole else 0)

    def read_message(self, link: ServerLink, topic: int, reader: Reader) -> None:
        if topic == MessageType.ROUTE:
            self._standbys, addresses = Route.read(reader)
            known = list(dict.fromkeys([*addresses, *self._entry_points]))
            self._entry_points = deque(known[: redirects.MAX_ENTRY_POINTS])
        elif topic == MessageType.NOT_HOME:
            if call := link.calls.requests.pop(reader.natural(), None):
                self._returned.append(call)
        else:
            super().read_message(link, topic, reader)

    def send_call(self, call: PendingCall) -> None:
        if self._world_key:
            self._waiting.append(call)
        else:
            super().send_call(call)

    def _send_calls(self) -> None:
        """Calls keep their order, so a new home gets none until the old has dealt with its own."""
        home, called = self.home, self._called
        if called.calls.requests and (self._returned or called is not home):
            return
        self._waiting.extendleft(sorted(self._returned, key=lambda call: -call.number))
        self._returned = []
        with contextlib.suppress(Backlog):
            while self._waiting and home.is_home and not home.connection.ending:
                super().send_call(self._waiting[0])
                self._waiting.popleft()
                self._called = home

    def transmit(self, now: float) -> Disconnected | None:
        home = self.home
        if not self._world_key:
            if not (home.connection.ending and home.connection.ending.cause is Cause.REDIRECTED):
                return super().transmit(now)
            self._world_key, self._home_heard_at = home.connection.server_key, now
            self._returned, home.calls.requests = list(home.calls.requests.values()), {}
        if home.is_home and home.snapshot_at > self._home_heard_at:
            self._home_heard_at, self._last_failure = home.snapshot_at, ""
        self.is_searching = now - self._home_heard_at > _LOST
        self._send_calls()
        for standby in () if self.is_searching else self._standbys:
            self._connect(standby, now)
        super().transmit(now)
        for connection in list(self._closing):
            connection.receive(now)
            connection.transmit(now)
            if connection.established is None or connection.established.closed:
                self._closing.remove(connection)
                connection.close_now(Disconnected(Cause.REDIRECTED, NOT_HERE))
        return self._check_links(now) or self._search(now)

    def _check_links(self, now: float) -> Disconnected | None:
        """Drop the links that have ended or are not needed, and follow any redirects."""
        for link in self.links:
            if link not in self.links:
                continue  # Following an earlier link's redirect has dropped it.
            owes_replies = link.calls.requests and now - link.snapshot_at < _LOST
            if link is self.home or owes_replies:
                link.needed_at = now
            if (ending := link.connection.ending) is None:
                if now - link.needed_at > _LINGER + _PATIENCE * self.is_searching:
                    self._drop(link)
                continue
            if link.target.intent is JoinIntent.JOIN:
                if ending.cause is Cause.BANNED:
                    return ending
            elif ending.cause in _FINAL and not (link.is_standby and self.home.is_whole):
                return ending
            self._drop(link)
            if ending.cause is not Cause.REDIRECTED:
                self._last_failure = ending.reason
            elif ending.redirect and (self.is_searching or not self.home.is_whole):
                self._follow(ending.redirect, now)
        return None

    def _follow(self, redirect: Redirect, now: float) -> None:
        if redirect.intent is not JoinIntent.NEW_SEAT:
            self._connect(redirect, now)
            return
        if self.home.is_whole and now - self._home_heard_at < _BEFORE_NEW_SEAT:
            return
        # Only one zone at a time is asked for a seat, or each would make a player of this client.
        if (tried := self._joining) and tried in self.links and tried.target != redirect:
            if now - max(tried.snapshot_at, tried.opened_at) < _PATIENCE:
                return
            self._drop(tried)
        self._joining = self._connect(redirect, now)

    def _search(self, now: float) -> Disconnected | None:
        """Ask one node after another where the player is, without waiting for those asked."""
        pause = self._pauses.measure(now, self.home.connection.transport.clock_offset())
        if pause.seconds >= LEAST_PAUSE:
            self._waits_until = max(self._waits_until, now + TIME_TO_ASK)
        if now > max(self._home_heard_at + self._patience, self._waits_until):
            why = self._last_failure and f"; {printable(self._last_failure)}"
            return Disconnected(Cause.TIMEOUT, f"timed out: no zone for {self._patience:g} s{why}")
        has_zone = any(link.target.intent is not JoinIntent.JOIN for link in self.links)
        if (self.is_searching or not has_zone) and now - self._asked_at > _ASK_INTERVAL:
            self._asked_at = now
            self._entry_points.rotate(-1)
            self._connect(Redirect(self._entry_points[0], "", JoinIntent.JOIN), now)
        return None

    def _connect(self, target: Redirect, now: float) -> ServerLink | None:
        """The link to that zone or node, which is opened unless it was tried a moment ago."""
        place = target.address, target.room
        link = next((each for each in self.links if each.target[:2] == place), None)
        if link is None:
            self._opened_at = {
                each: at for each, at in self._opened_at.items() if now - at <= _RETRY_INTERVAL
            }
            if place in self._opened_at or len(self.links) + len(self._closing) >= _MOST_LINKS:
                return None
            self._opened_at[place] = now
            try:
                transport = self._connector.reach(place[0], self.home.connection.transport.kind)
            except ValueError as error:
                self._last_failure = str(error)
                return None
            link = self._open(transport, target, self._world_key)
        elif target.intent is JoinIntent.JOIN:
            return link  # Asking again does not prolong the wait for a node that is silent.
        link.needed_at = now
        return link

    def _drop(self, link: ServerLink) -> None:
        self._remove(link)
        link.calls.abandon()
        if connection := link.connection.established:
            connection.close(Cause.REDIRECTED, NOT_HERE)
        self._closing.append(link.connection)

    def rejoin(self) -> None:
        """Any node will do for this, since the one that the player first joined may have gone."""
        if not self._world_key:
            super().rejoin()
            return
        self._discard_links()
        self._home_heard_at, self.is_searching = -math.inf, True
        self._waits_until = self.home.connection.transport.now() + self._patience

    def leave(self) -> None:
        self._send_calls()
        super().leave()

    def close(self, why: Disconnected) -> None:
        refuse([*self._waiting, *self._returned], NO_ANSWER)
        for connection in self._closing:
            connection.close_now(why)
        self._waiting, self._returned, self._closing = deque(), [], []
        super().close(why)
