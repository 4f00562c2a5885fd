"""Who is at home in a zone, and who stands by.

A player near a border is connected to the zones on both sides, and sends both their inputs. The one
that is not their home sends snapshots and keeps the inputs, but runs none. So it can take over from
any tick.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tickwire.game.accessors import (
    violations_of,
)
from tickwire.game.player import Player, PlayerCache
from tickwire.game.schema.ids import slot_of
from tickwire.replication.broadcast import Broadcast
from tickwire.replication.input_commands import InputCommand
from tickwire.server.bots import Bot, ReservedSeat
from tickwire.server.seats import Seats
from tickwire.server.session import Session
from tickwire.transport.closing import NOT_HERE, Cause, Disconnected
from tickwire.transport.join_request import JoinIntent
from tickwire.transport.listener import IncomingClient
from tickwire.transport.origins import origin_of
from tickwire.transport.redirects import STANDBY_SECONDS
from tickwire.transport.stream_framing import transport_of

KEPT_SECONDS = 0.5
"""Of a standby's inputs."""


class KeptInput(NamedTuple):
    command: InputCommand
    press_tick: int


@dataclass
class HomePeriod:
    """Of one connection."""

    since: float = -math.inf
    until: float = math.inf
    """It is the home for the ticks after the one, up to the other."""
    inputs: deque[KeptInput] = field(default_factory=deque)
    inputs_before: int = 0
    route: Any = None


class ZoneSeats(Seats):
    def __init__(self, broadcast: Broadcast, secret: bytes) -> None:
        super().__init__(broadcast, secret)
        self.people = PlayerCache()
        self.player_ids: deque[int] = deque()
        self.bot_ids: Iterator[int] = itertools.count(1)
        self.standby: dict[int, Session] = {}
        self.home_periods: dict[Session, HomePeriod] = {}
        self.left: list[int] = []
        """The ids of those who have left the world, until the zone takes them."""
        self.is_changed = self._is_for_human = False
        self._expected: dict[bytes, tuple[int, int]] = {}

    def expect(self, key: bytes, id: int) -> None:
        self._expected[key] = id, self._role.tick + self._store.schema.ticks(STANDBY_SECONDS)

    def admit(self, arrival: IncomingClient) -> Session:
        seats = [*self.taken.values(), *self._joining]
        is_home = any(seat.player.key == arrival.key for seat in seats)
        if not is_home and arrival.key in self._expected:
            return self._stand_by(arrival, self.people.get(self._expected[arrival.key][0]))
        is_new = arrival.request.intent is JoinIntent.NEW_SEAT and self.player_ids
        if arrival.request.intent is JoinIntent.STANDBY or not (is_home or is_new):
            raise Disconnected(Cause.REDIRECTED, NOT_HERE)
        self._is_for_human = True
        try:
            session = super().admit(arrival)
        finally:
            self._is_for_human = False
        self.home_periods[session] = HomePeriod()
        return session

    def _new_player(self) -> Player:
        id = self.player_ids.popleft() if self._is_for_human else next(self.bot_ids)
        return self.people.get(id)

    def _seat(self, seat: Session | Bot) -> None:
        super()._seat(seat)
        self.is_changed = True

    def _unseat(self, seat: Session | Bot, why: Disconnected) -> None:
        ending = seat.connection.ending if isinstance(seat, Session) else None
        if ending and ending.cause is Cause.REDIRECTED:
            self._replace(ReservedSeat(seat.player, self._store))  # it took us for a standby
            return
        super()._unseat(seat, why)
        self.left.append(seat.player.id)
        self.is_changed = True

    def _replace(self, seat: Session | Bot) -> None:
        self.taken[seat.player.id] = seat
        self._sort()

    def _stand_by(self, arrival: IncomingClient, player: Player) -> Session:
        if old := self.standby.get(player.id):
            old.connection.abort(Cause.REDIRECTED, NOT_HERE)
        player.key, player.address = arrival.key, arrival.address[0]
        player.transport = transport_of(arrival.address)
        self._role.seeds.setdefault(slot_of(player.id), self._seed(player.id))
        origin = origin_of(arrival.address[0])
        session = Session(arrival.connection, origin, player, self._broadcast, None)
        self.standby[player.id], session.is_standby = session, True
        self.home_periods[session] = HomePeriod(math.inf, inputs_before=player.inputs.used)
        self.audience.append(session)
        return session

    def ready(self) -> list[int]:
        """Those whose inputs are coming, which a client sends only once it has our whole view."""
        soon = self._role.tick + self._store.schema.ticks(KEPT_SECONDS)
        return [
            id
            for id, session in self.standby.items()
            if not (session.connection.ending or session.connection.dropped)
            and self._expected.get(session.player.key or b"", (0, 0))[1] > soon
            and session.player.inputs.used > self.home_periods[session].inputs_before + 2
        ]

    def keep_inputs(self, tick: int) -> None:
        most = self._store.schema.ticks(KEPT_SECONDS)
        self._expected = {key: each for key, each in self._expected.items() if each[1] > tick}
        for id, session in list(self.standby.items()):
            if session.player.key not in self._expected:
                session.connection.close(Cause.REDIRECTED, NOT_HERE)
            if ending := session.connection.ending:
                # One who has quit is kept for now, in case they are being handed to us.
                if ending.cause is not Cause.CLOSED or session.player.key not in self._expected:
                    del self.standby[id]
                continue
            session.begin_tick(tick)
            session.inputs.take_fixes(tick - most)  # The newer ones are kept for a handoff.
            kept = self.home_periods[session].inputs
            kept.append(KeptInput(session.inputs.current, session.inputs.press_tick))
            if len(kept) > most:
                kept.popleft()
        if len(self.home_periods) > len(self.audience) + len(self._joining):
            self.home_periods = {s: self.home_periods[s] for s in self.audience + self._joining}

    def send_away(self, player: Player, tick: int) -> None:
        """Its connection stays, as a standby."""
        seat = self.taken.pop(player.id)
        self._sort()
        self._store.players.remove(player)
        player.connected = False
        if isinstance(seat, Session) and player.key:
            home_period = self.home_periods[seat]
            seat.is_standby, home_period.until, home_period.route = True, tick, None
            home_period.inputs.clear()
            self.standby[player.id] = seat
            self.expect(player.key, player.id)

    def welcome(self, player: Player, tick: int, play: Any, connected: bool) -> Session | None:
        """From another zone, which has run this tick; or from the database."""
        session = self.standby.pop(player.id, None)
        self._store.players.append(player)
        player.connected = connected and player.key is not None
        violations_of(player).take()  # what seemed wrong in a standby was not
        if session and not session.connection.ending:
            home_period = self.home_periods[session]
            session.is_standby, home_period.since, home_period.until = False, tick, math.inf
            self._role.seeds.setdefault(slot_of(player.id), self._seed(player.id))
            session.away = not connected
            self._replace(session)
            return session
        seat = ReservedSeat(player, self._store) if player.key else Bot(player, play, self._store)
        if session and (ending := session.connection.ending) and ending.cause is Cause.CLOSED:
            seat.farewell = ending
        self._replace(seat)
        return None
