"""Which players are at home in a zone, and which are on standby.

A player near a border is connected to the zones on both sides, and sends both their inputs. The
zone that is not their home sends snapshots and keeps the inputs, but runs none. So it can take over
from any tick.
"""

import itertools
import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.codec.buffers import naturals
from tickwire.game.accessors import violations_of
from tickwire.game.json_values import whole
from tickwire.game.player import Player, PlayerCache
from tickwire.game.saved_state import SavedPlayer
from tickwire.game.schema.ids import PLAYER_SLOTS
from tickwire.game.text import shorten
from tickwire.replication.input_commands import InputCommand
from tickwire.replication.messages import MessageType
from tickwire.server.bots import Bot
from tickwire.server.seats import Seats
from tickwire.server.session import Session
from tickwire.transport.closing import NOT_HERE, Cause, Disconnected
from tickwire.transport.join_request import JoinIntent
from tickwire.transport.listener import IncomingClient
from tickwire.transport.redirects import STANDBY_SECONDS, Route

KEPT_SECONDS = 0.5
"""How long a standby's inputs are kept."""
_FIRST_BOT = 1 << 26
_REPEATED_SECONDS = 60
_LONGEST_REASON = 500


class KeptInput(NamedTuple):
    """A standby's input for one tick, and the tick that its press was given for, or 0."""

    command: InputCommand
    press_tick: int


@dataclass
class HomePeriod:
    """When this zone is the home of one session: after the tick `since`, and through `until`."""

    since: float = -math.inf
    until: float = math.inf
    inputs: deque[KeptInput] = field(default_factory=deque)
    inputs_before: int = 0
    """How many of the player's inputs had been used here before this session began."""
    route: Route | None = None
    """The last route that the client was sent."""


class PlayerNotices:
    """Tells all zones that a player has left, or is to be kicked or banned, and acts on that.

    Any zone may have the player or their entities. The bus may lose a notice, and one does no harm
    twice, so each is sent once a second for a minute.
    """

    def __init__(self, store: ZoneStore, seats: Seats) -> None:
        self._store, self._seats = store, seats
        self._new: list[dict[str, Any]] = []
        self._recent: deque[tuple[int, dict[str, Any]]] = deque()
        self._repeat_at = 0

    def add(self, kind: str, player: int, reason: str = "", *more: object) -> None:
        details = [shorten(reason, _LONGEST_REASON), *more]
        self._new.append({"kind": kind, "player": player, "details": details})

    def due(self) -> list[dict[str, Any]]:
        tick, ticks = self._store.role.tick, self._store.schema.ticks
        due, self._new = self._new, []
        self._recent.extend((tick + ticks(_REPEATED_SECONDS), notice) for notice in due)
        while self._recent and self._recent[0][0] < tick:
            self._recent.popleft()
        if tick < self._repeat_at:
            return due
        self._repeat_at = tick + ticks(1)
        return [notice for _, notice in self._recent]

    def take(self, notices: list[dict[str, Any]]) -> None:
        store, left = self._store, set()
        for notice in notices:
            seat = self._seats.taken.get(id := whole(notice["player"], 1))
            if seat is None and notice["kind"] == "left":
                left.add(id)
            elif seat and not seat.dismissal and notice["kind"] == "kick":
                store.role.kick(seat.player, *map(str, notice["details"]))
            elif seat and not seat.dismissal and notice["kind"] == "ban" and seat.player.key:
                store.role.ban(seat.player, *notice["details"])
        for entity in store.owned_by(list(left), store.tables[1:]):
            store.despawn(entity)


class ZoneSeats:
    """The `SeatPolicy` of a zone. It serves standbys, and moves players in and out of the seats."""

    def __init__(self, store: ZoneStore, seats: Seats, player_ids: deque[int], fence: int) -> None:
        """`player_ids` are those that the node has reserved for new players."""
        self.home_periods: dict[Session, HomePeriod] = {}
        self.notices = PlayerNotices(store, seats)
        self.is_changed = False
        """Whether anything has happened that needs a checkpoint at once, such as a join."""
        self.store, self._seats, self._player_ids = store, seats, player_ids
        # Bots all have one prediction slot, which no human is given.
        self._bot_ids = itertools.count((_FIRST_BOT + (fence << 16)) * PLAYER_SLOTS, PLAYER_SLOTS)
        self._players = PlayerCache(store)
        self._standbys: dict[int, Session] = {}
        self._expected: dict[bytes, tuple[int, int]] = {}
        """By key, the id of a player who may stand by here, and until which tick."""

    def admit_standby(self, client: IncomingClient) -> Session | None:
        seats, intent = self._seats, client.request.intent
        is_home = any(s.player.key == client.key for s in [*seats.taken.values(), *seats.joining])
        if is_home or client.key not in self._expected:
            is_new = intent is JoinIntent.NEW_SEAT and self._player_ids
            if intent is JoinIntent.STANDBY or not (is_home or is_new):
                raise Disconnected(Cause.REDIRECTED, NOT_HERE)
            return None
        player = self.player(self._expected[client.key][0])
        if old := self._standbys.get(player.id):
            old.connection.abort(Cause.REDIRECTED, NOT_HERE)
        session = self._standbys[player.id] = seats.connect(client, player, None)
        session.set_standby(True)
        self.home_periods[session] = HomePeriod(math.inf, inputs_before=player.inputs.used)
        seats.audience.append(session)
        return session

    def new_player_id(self, *, is_bot: bool) -> int:
        return next(self._bot_ids) if is_bot else self._player_ids.popleft()

    def player(self, id: int) -> Player:
        return self._players.get(id)

    def joined(self, player: Player) -> None:
        self.is_changed = True

    def left(self, player: Player) -> None:
        self.notices.add("left", player.id)
        self.store.dead[-player.id] = self.store.hops.pop(-player.id, 0)
        self.is_changed = True

    # Standbys

    def expect(self, key: bytes, id: int) -> None:
        """Let this player stand by here for a while."""
        self._expected[key] = id, self.store.role.tick + self.store.schema.ticks(STANDBY_SECONDS)

    def ready(self) -> list[int]:
        """The standbys whose inputs are coming, which shows that they have our whole view."""
        soon = self.store.role.tick + self.store.schema.ticks(KEPT_SECONDS)
        return [
            id
            for id, session in self._standbys.items()
            if not (session.connection.ending or session.connection.dropped)
            and self._expected.get(session.player.key or b"", (0, 0))[1] > soon
            and session.player.inputs.used > self.home_periods[session].inputs_before + 2
        ]

    def serve_standbys(self, tick: int) -> None:
        """Keep each standby's input for this tick, and close those that are no longer expected."""
        self._expected = {key: each for key, each in self._expected.items() if each[1] > tick}
        for id, session in list(self._standbys.items()):
            is_expected = session.player.key in self._expected
            if not is_expected:
                session.connection.close(Cause.REDIRECTED, NOT_HERE)
            if (ending := session.connection.ending) is None:
                self._keep_input(session, tick)
            elif not (is_expected and ending.cause is Cause.CLOSED):
                # A player who has quit is kept for now, in case they are being handed to us.
                del self._standbys[id]
                continue
            self._return_calls(session)
        seats = self._seats
        if len(self.home_periods) > len(seats.audience) + len(seats.joining):
            self.home_periods = {s: self.home_periods[s] for s in seats.audience + seats.joining}

    def _keep_input(self, session: Session, tick: int) -> None:
        inputs, kept = session.inbox.inputs, self.home_periods[session].inputs
        most = self.store.schema.ticks(KEPT_SECONDS)
        session.inbox.begin_tick(tick)
        inputs.take_fixes(tick - most)  # The newer ones are kept for a handoff.
        kept.append(KeptInput(inputs.current, inputs.press_tick))
        if len(kept) > most:
            kept.popleft()

    def _return_calls(self, session: Session) -> None:
        """Tell a standby's client which of its requests it must send again to its home."""
        while session.inbox.has_requests and (call := session.next_call()):
            if call.tick:
                session.outbox.send_message(naturals(MessageType.NOT_HOME, call.tick))

    # Handoffs

    def hand_out(self, player: Player) -> None:
        """Take a player's seat away, since another zone is their home. They stay as a standby."""
        seat = self._seats.remove(player)
        self.store.players.remove(player)
        player.connected = False
        if isinstance(seat, Session) and player.key:
            period = self.home_periods[seat]
            period.until, period.route = self.store.role.tick, None
            period.inputs.clear()
            seat.set_standby(True)
            self._standbys[player.id] = seat
            self.expect(player.key, player.id)

    def take_in(self, saved: SavedPlayer, tick: int) -> Session | Bot:
        """Seat a player from another zone, which has run them through this tick."""
        seat, session = self._seats.restore_player(saved), self._standbys.pop(saved.id, None)
        self.store.players.append(seat.player)
        violations_of(seat.player).take()  # A standby's honest inputs can look like violations.
        ending = session.connection.ending if session else None
        if session and not ending:
            period = self.home_periods[session]
            period.since, period.until = tick, math.inf
            session.set_standby(False)
            self._seats.put(session)
            return session
        if ending and ending.cause is Cause.CLOSED:
            seat.dismiss(ending)
        return seat
