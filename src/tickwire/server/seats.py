"""Who is playing: joining, leaving, dropping, bots, and a player who connects again."""

import hashlib
from collections import Counter, deque

from tickwire.game.accessors import (
    violations_of,
)
from tickwire.game.logs import log, printable
from tickwire.game.player import Player
from tickwire.game.role import Brain
from tickwire.game.schema.ids import EVERYONE, slot_of
from tickwire.game.violations import Offence, Violation
from tickwire.replication.broadcast import Broadcast
from tickwire.server.bots import Bot, ReservedSeat, check_new_bot
from tickwire.server.session import Session
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.listener import IncomingClient
from tickwire.transport.origins import LOOPBACK, origin_of
from tickwire.transport.stream_framing import transport_of


def _is_same(player: Player, arrival: IncomingClient) -> bool:
    """An account is one player, whichever device it comes from, and a key may serve several."""
    if player.account and arrival.ticket:
        return player.account.id == arrival.ticket.account.id
    return player.key == arrival.key and not (player.account or arrival.ticket)


class Seats:
    def __init__(self, broadcast: Broadcast, secret: bytes) -> None:
        store = broadcast.store
        self.taken: dict[int, Session | Bot] = {}
        """By player id."""
        self.sessions: list[Session] = []
        self.bots: list[Bot] = []
        """The seats by kind. Each change makes new lists, so it is safe to walk them."""
        self.audience: list[Session] = []
        """Those who are sent snapshots: seated, or leaving with calls still to be sent."""
        self.violations: Counter[Offence] = Counter()
        self.last_violations: deque[tuple[int, int, Violation]] = deque(maxlen=50)
        """Each with its tick and its player's id."""
        self._store = store
        self._role = store.role
        self._secret = secret
        self._broadcast = broadcast
        self._joining: list[Session] = []
        self._owed: dict[bytes, Disconnected] = {}
        """By key, for those who were kicked before they had followed the match here."""
        self._everyone: frozenset[Session] | None = None
        self.last_player = 0
        self._role.seeds[EVERYONE] = self._seed(0)

    def everyone(self) -> frozenset[Session]:
        """Who gets a call to all that is made now."""
        if self._everyone is None:
            self._everyone = frozenset(s for s in self.sessions if not s.has_left)
        return self._everyone

    def session_of(self, player: Player | None) -> Session | None:
        seat = self.taken.get(player.id) if player else None
        return seat if isinstance(seat, Session) else None

    def admit(self, arrival: IncomingClient) -> Session:
        """Give a client a seat from the next tick on. Raises `Disconnected` if there is none."""
        connection, key, host = arrival.connection, arrival.key, arrival.address[0]
        if owed := self._owed.pop(key, None):
            raise owed
        self._end_other_matches(arrival)
        live = [s for s in self.audience + self._joining if not s.farewell]
        old = next(
            (s for s in live if _is_same(s.player, arrival) and not s.connection.ending), None
        )
        origin = origin_of(host)
        kept = next((b for b in self.bots if b.player.key == key and not b.farewell), None)
        if kept is None:
            self._check_room(origin, old)
        player = had.player if (had := old or kept) else self._new_player()
        player.key, player.address, player.transport = key, host, transport_of(arrival.address)
        player.ticket = arrival.ticket
        player.connected |= had is None
        self._role.seeds.setdefault(slot_of(player.id), self._seed(player.id))
        session = Session(connection, origin, player, self._broadcast, old)
        if kept:
            session.away = not player.connected
        if old:
            old.connection.abort(Cause.REPLACED, "this player has connected from somewhere else")
        if player.id in self.taken:
            self.taken[player.id] = session
            self._sort()
            self.audience.append(session)
        else:
            self._joining = [*(s for s in self._joining if s is not old), session]
        return session

    def _end_other_matches(self, arrival: IncomingClient) -> None:
        """Someone may have kept a ticket for a match that the backend has since given up."""
        match = arrival.ticket.match if arrival.ticket else None
        for session in self.sessions + self._joining if match else ():
            if session.player.ticket and session.player.ticket.match not in (None, match):
                session.farewell = session.farewell or Disconnected(
                    Cause.CLOSED, "the match is over"
                )

    def _check_room(self, origin: str, old: Session | None) -> None:
        game = self._store.game
        leaving = sum(s.farewell is not None for s in self.sessions + self._joining)
        if old is None and len(game.players) + len(self._joining) - leaving >= game.max_players:
            raise Disconnected(Cause.FULL, f"the server is full ({game.max_players} players)")
        alike = sum(s.origin == origin and s is not old for s in self.sessions + self._joining)
        if origin != LOOPBACK and alike >= game.max_players_per_address:
            raise Disconnected(Cause.FULL, f"{alike} players from your address are here already")

    def add_bot(self, play: Brain | None) -> Player:
        game = self._store.game
        may_move = bool(game.zones or (self._role.tick and game.host_migration))
        check_new_bot(game, play, len(game.players) + len(self._joining), may_move=may_move)
        bot = Bot(self._new_player(), play, self._store)
        self._seat(bot)
        return bot.player

    def inherit(self, seats: list[Bot], last_player: int) -> None:
        """These take the place of all who are seated."""
        self.taken, self.last_player = {seat.player.id: seat for seat in seats}, last_player
        self._sort()

    def come_and_go(self) -> None:
        for bot in self.bots:
            if isinstance(bot, ReservedSeat):
                bot.wait()
        leaving = [session for session in self.audience if session.has_news()]
        for session in leaving:
            if self.taken.get(session.player.id) is session:
                self._tell_game(session)
        if leaving or self.bots:
            for seat in list(self.taken.values()):
                done = isinstance(seat, Session) and seat.is_done() and seat.connection.ending
                if why := seat.farewell or done:
                    self._unseat(seat, why)
        for session in leaving:
            if session.connection.ending and self.taken.get(session.player.id) is not session:
                self.audience.remove(session)
                session.feeds.close()
        while self._joining:
            self.audience.append(session := self._joining.pop(0))
            if session.farewell:
                session.connection.close(session.farewell.cause, session.farewell.reason)
            else:
                self._seat(session)

    def _tell_game(self, session: Session) -> None:
        game, guard, player = self._store.game, self._role.guard, session.player
        violation_log = violations_of(player)
        for violation in violation_log.take():
            self.violations[violation.kind] += violation.count
            self.last_violations.append((self._role.tick, player.id, violation))
            again = violation_log.log_throttle.suffix(violation.kind, guard.now, violation.count)
            if again is not None:
                what = f"{violation.kind}, {violation.outcome}: {violation.detail}"
                log.warning("violation by player %d: %s%s", player.id, what, again)
            guard.run(game.on_violation, player, violation)
        if session.note_absence():
            player.connected = not session.away
            log.info("player %d %s", player.id, "has dropped" if session.away else "is back")
            guard.run(game.on_drop if session.away else game.on_return, player)

    def dismiss(self, player: Player, cause: Cause, reason: str) -> None:
        if (seat := self.taken.get(player.id)) and not seat.farewell:
            seat.farewell = Disconnected(cause, reason)

    def dismiss_all(self, farewell: Disconnected, *, unseat: bool) -> None:
        for session in self._joining:
            session.connection.close(farewell.cause, farewell.reason)
        for seat in list(self.taken.values()):
            seat.farewell = seat.farewell or farewell
            if unseat:
                self._unseat(seat, seat.farewell)

    def _sort(self) -> None:
        self.sessions = [seat for seat in self.taken.values() if isinstance(seat, Session)]
        self.bots = [seat for seat in self.taken.values() if isinstance(seat, Bot)]
        self._everyone = None

    def _new_player(self) -> Player:
        self.last_player += 1
        return Player(self.last_player)

    def _seed(self, player: int) -> int:
        """Through a hash, so that a client's seed says nothing of any other."""
        return int.from_bytes(hashlib.sha256(self._secret + player.to_bytes(8)).digest()[:8])

    def _seat(self, seat: Session | Bot) -> None:
        self.taken[seat.player.id] = seat
        self._sort()
        where = f"from {seat.player.address}" if seat.player.key else "as a bot"
        log.info("player %d joined %s", seat.player.id, where)
        refusal = self._store.welcome(seat.player)
        if refusal is not None:
            seat.farewell = Disconnected(Cause.KICKED, refusal)
            self._unseat(seat, seat.farewell)
        if isinstance(seat, Session) and seat.farewell:
            seat.is_turned_away = True
            if refusal is not None:
                seat.connection.abort(Cause.KICKED, refusal)

    def _unseat(self, seat: Session | Bot, why: Disconnected) -> None:
        player = seat.player
        log.info("player %d left: %s", player.id, printable(why.reason))
        if isinstance(seat, ReservedSeat) and player.key and why.cause is Cause.KICKED:
            self._owed[player.key] = why
        seat.has_left, self._everyone = True, None
        if player in self._store.players:  # One who was refused is not.
            self._store.see_off(player)
        del self.taken[player.id]
        self._sort()
        slot = slot_of(player.id)
        if all(slot_of(other.player.id) != slot for other in self.sessions + self._joining):
            self._role.seeds.pop(slot, None)
