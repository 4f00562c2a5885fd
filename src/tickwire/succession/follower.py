"""A client that follows its match to a new host, or becomes that host."""

import math
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from tickwire.codec.buffers import Malformed, Reader
from tickwire.play.client import Client
from tickwire.play.ports import Port
from tickwire.replication.messages import Topic
from tickwire.schema.inputs import Input
from tickwire.succession.council import Booth, Council
from tickwire.succession.estate import Estate, EstateCodec
from tickwire.succession.host import DEPOSED
from tickwire.succession.will import Will
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.connection import Connection, Received
from tickwire.transport.handshake import FOLLOWER
from tickwire.world.game import Game
from tickwire.world.logs import log
from tickwire.world.player import Player

G = TypeVar("G", bound=Game)

SILENCE = 2.5
"""After this long a player has lost the host."""
_ECHOES = 5.0
"""How long a player repeats where it has moved to."""
_GOODBYES = 3


class Hosting(Protocol):
    """A server on this player's own machine."""

    server: Any
    port: Port
    key: bytes

    def leave(self) -> None:
        """Hand the match over, and close."""


class Follower(Client[G]):
    """Made as a `Client` is, on a port of `booth`; and then told the rest by `prepare`."""

    _ROLE = FOLLOWER

    def prepare(
        self, booth: Booth, take_over: Callable[[Estate], Hosting], wrap: Callable[[Port], Port]
    ) -> None:
        """`wrap` is applied to each new port."""
        self._booth, self._take_over, self._wrap = booth, take_over, wrap
        self._codec = EstateCodec(self._schema)
        self._council: Council | None = None
        self._estate: Estate | None = None
        self._hosting: Hosting | None = None
        self._host = 0
        self._has_moved = self._has_old_estate = self._is_lost = False
        """Whether the council, and the estate, are still those of the host before this one."""
        self._heard_at = self._left_at = math.inf

    @property
    def host(self) -> Player | None:
        if self._hosting:
            return self.player
        return self._role.player(self._host) if self._host else None

    @property
    def reconnecting(self) -> bool:
        is_between = self._is_lost or (self.player is not None and self._timeline is None)
        return (is_between and self.error is None) or super().reconnecting

    def close(self) -> None:
        super().close()
        if self._hosting:
            self._hosting.leave()

    def host_on(self, hosting: Hosting) -> None:
        """The booth is the server's from now on."""
        self._hosting, self.server, self._council = hosting, hosting.server, None

    def _handle(self, received: Received, connection: Connection, now: float) -> None:
        self._heard_at = now
        super()._handle(received, connection, now)

    def _handle_other(self, topic: int, reader: Reader) -> None:
        if topic == Topic.ESTATE:
            self._estate = self._codec.read(reader, None if self._has_old_estate else self._estate)
            self._has_old_estate = False
        elif topic != Topic.WILL or self._hosting:
            super()._handle_other(topic, reader)
        else:
            self._take_will(Will.read(reader))

    def _take_will(self, will: Will) -> None:
        if self._council and self._has_moved:
            self._council.ends_at, self._council = self._booth.now() + _ECHOES, None
        if self._council:
            self._council.amend(will)
        else:
            self._council = Council(will, self._booth.locate)
            self._booth.councils.append(self._council)
        self._host, self._has_moved = will.host, False

    def _end(self, ending: Disconnected) -> None:
        council, now = self._council, self._guard.now
        self._left_at = min(self._left_at, now)
        if council and council.will.council:
            # One who is alone has nobody to ask whose link it is, and so has waited to the end.
            is_last = ending.cause is Cause.TIMEOUT and council.is_alone and self._estate
            is_vacant = ending.cause is Cause.MIGRATED or is_last
            if is_vacant and now - self._left_at < self.game.connection_timeout:
                return
        super()._end(ending)

    def _run_frame(self, controls: Input | None) -> None:
        super()._run_frame(controls)
        if (council := self._council) is None or self.error:
            return
        now = self._guard.now
        self._is_lost = now >= self._left_at or self._is_silent(council, now)
        if self._has_moved:
            if not self._is_lost:
                return
            council.strike(self._host)
            self._has_moved = False
        heir = council.decide(now, is_lost=self._is_lost, is_ready=self._estate is not None)
        self._booth.cast(now)
        if heir:
            self._move(council, heir, now)

    def _is_silent(self, council: Council, now: float) -> bool:
        if now - self._heard_at < min(SILENCE, self.game.connection_timeout / 2):
            return False
        if council.is_alone:
            return self._booth.host_has_left()
        return bool(council.will.council)

    def _move(self, council: Council, heir: int, now: float) -> None:
        log.info("player %d is the new host", heir)
        if connection := self._line.connection:
            connection.abort(Cause.MIGRATED, DEPOSED)
            for datagram in connection.poll_packets(now) * _GOODBYES:
                self._line.port.send(datagram)
        self._host, self._has_moved, self._has_old_estate = heir, True, True
        self._is_lost, self._heard_at, self._left_at = False, now, math.inf
        if heir != council.will.me:
            key, address = council.whereabouts(heir)
            self._redial(self._wrap(self._booth.port(address)), key)
            return
        assert self._estate
        council.ends_at = now + self.game.connection_timeout + self.game.grace_period
        try:
            hosting = self._take_over(self._estate)
        except (OSError, Malformed) as error:
            super()._end(Disconnected(Cause.MIGRATED, f"this player cannot take over: {error}"))
            return
        self.host_on(hosting)
        self._redial(self._wrap(hosting.port), hosting.key)
