"""`tw.connect` in a browser: the ordinary client, and what it takes to outlive a hidden tab.

A hidden tab gets no frames, so the client updates itself when data arrives, with the controls let
go. A tab that is frozen altogether may have lost its seat by the time it wakes, and joins again.
"""

import hashlib
import math
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import js
from pyodide.ffi import create_proxy

from tickwire.browser.browser_transport import BrowserTransport
from tickwire.browser.missed_events import MissedEvents
from tickwire.browser.page import page
from tickwire.client.client import Client
from tickwire.game.entity import Entity
from tickwire.game.events import Despawned
from tickwire.game.game import Game, schema_of
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.inputs import Input
from tickwire.net.address import Address
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.plaintext import PlaintextSuite
from tickwire.transport.tickets import SignedTicket

G = TypeVar("G", bound=Game)

_IDLE_FRAME = 0.1
_ABSENT = 1.0
"""A page that is on show is left alone for this long, since it may only be slow."""
_FROZEN = 2.0
_SEAT_MARGIN = 2.0
"""A seat that has less time left than this could be gone before a new stream has opened."""


def connect(
    game: type[G],
    address: str | None = None,
    *,
    password: str | None = None,
    ticket: str | None = None,
    identity: str = "",
    room: str | None = None,
) -> "BrowserClient[G]":
    """`identity` is a long secret, by which the server knows a player who comes again."""
    schema_of(game)
    password = password or (None if address else page.password)
    room = room or (None if address else page.room)
    where, signed = Address.for_joining(address or page.server, password, ticket or None, room)
    if not where.is_web:
        raise ValueError(f"a browser can connect only by ws:// or wss://, and not to {where}")
    # Each server gets another token, so that none can pose as its player elsewhere.
    secret = f"{where.host_and_port} {identity or secrets.token_hex()}"
    suite = PlaintextSuite(hashlib.sha256(secret.encode()).digest())
    return BrowserClient(game, where, suite, password, signed)


class BrowserClient(Client[G]):
    def __init__(
        self,
        game: type[G],
        where: Address,
        suite: PlaintextSuite,
        password: str | None,
        ticket: SignedTicket | None,
    ) -> None:
        self._join: Callable[[], None] = lambda: Client.__init__(
            self,
            game,
            self._new_port(where),
            secrets.token_bytes,
            suite,
            where.key,
            password,
            None,
            ticket,
            where.room,
        )
        self.after_idling: Callable[[], None] = lambda: None
        self._has_played = self._has_yielded = False
        self._join()
        self._missed = MissedEvents()
        # The calendar's time, which goes on while the machine sleeps.
        self._stepped_at = time.time()
        self._drawn_at = self._excused_until = -math.inf
        self._patience = game.connection_timeout + game.grace_period
        self._listener = create_proxy(self._notice)
        self._timer = js.setInterval(self._listener, 1000 * _IDLE_FRAME)
        js.addEventListener("pagehide", self._listener)

    @property
    def reconnecting(self) -> bool:
        rejoining = self._has_played and self._timeline is None and self.error is None
        return rejoining or super().reconnecting

    def update(self, controls: Input | None = None) -> None:
        self._drawn_at = time.time()
        try:
            self._step(controls)
        finally:
            self._view.events = self._missed.before(self._view.events)

    def idle(self) -> None:
        """Run a frame that is not drawn. Its events are given by the next `update`."""
        shown = self._view.events
        with suppress(Disconnected):
            self._inputs.let_go()
            self._step(None)
        self._missed.add(self._view.events)
        self._view.events = shown
        self.after_idling()

    def close(self) -> None:
        super().close()
        self._stop_listening()

    def _new_port(self, where: Address) -> BrowserTransport:
        self._port = BrowserTransport(where, self._notice)
        self._port.persists = self._has_played  # the network may be slow to wake
        return self._port

    def _notice(self, event: Any = None) -> None:
        """Of data, of time passing, or of the page's end."""
        now, self._has_yielded = time.time(), True
        if event is not None and not event.persisted:
            self.close()
        elif self.error:
            self._stop_listening()
        elif abs(now - self._stepped_at) >= _IDLE_FRAME and (
            js.document.hidden or abs(now - self._drawn_at) > _ABSENT
        ):
            self.idle()

    def _stop_listening(self) -> None:
        js.clearInterval(self._timer)
        js.removeEventListener("pagehide", self._listener)

    def _step(self, controls: Input | None) -> None:
        now = time.time()
        away, self._stepped_at = now - self._stepped_at, now
        if away > _FROZEN and self.error is None:
            self._excused_until = now + self._patience
        try:
            super().update(controls)
        except Disconnected as error:
            if error.cause is Cause.TIMEOUT and not self._has_yielded:
                raise UsageError(
                    "a page hears nothing while Python loops. Use each_frame, of "
                    "tickwire.browser.frames"
                ) from None
            is_excused = self._has_played and now < self._excused_until
            if not (error.cause is Cause.TIMEOUT and is_excused):
                self._excused_until = -math.inf
                raise
            self._rejoin()
        else:
            self._has_played |= self.connected
            if self._has_played and away > max(self._patience - _SEAT_MARGIN, _FROZEN):
                self._rejoin()

    def _rejoin(self) -> None:
        """With no goodbye, so that a seat which is still kept is taken over."""
        self._abandon()
        self._port.hang_up()
        events, tuning = [*self._view.events, *map(Despawned, self.view.all(Entity))], self.tuning
        self._join()
        self._view.events, self.tuning = events, tuning
