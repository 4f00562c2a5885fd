"""Changes of seat: joining, leaving, dropping, bots, and a player who connects again."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from tickwire.game.accessors import violations_of
from tickwire.game.account import Ticket
from tickwire.game.logs import log, printable
from tickwire.game.persistence import owner_key
from tickwire.game.player import Player, set_hello
from tickwire.game.role import Brain
from tickwire.game.schema.ids import slot_of
from tickwire.game.tasks import PendingHook
from tickwire.game.violations import Offence
from tickwire.replication.broadcast import Broadcast
from tickwire.server.bots import (
    Bot,
    HeldSeat,
    ReservedSeat,
    check_new_bot,
)
from tickwire.server.recent_violations import RecentViolations
from tickwire.server.seat_table import SeatTable
from tickwire.server.session import Session, with_news
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.listener import IncomingClient
from tickwire.transport.origins import LOOPBACK, origin_of


def _is_same(player: Player, client: IncomingClient) -> bool:
    """An account is one player, whichever device it comes from, and a key may serve several."""
    if player.account and client.ticket:
        return player.account.id == client.ticket.account.id
    return player.key == client.key and not (player.account or client.ticket)


class Seats(SeatTable):
    """Gives seats and takes them away, and runs the hooks that tell the game."""

    def __init__(self, broadcast: Broadcast, secret: bytes) -> None:
        super().__init__(broadcast, secret)
        self.is_closing = False
        """While true, nobody begins to join, and only those who have gone have their calls run."""
        self.violations: Counter[Offence] = Counter()
        self.recent_violations = RecentViolations(broadcast.store)
        self._kicked_absent: dict[bytes, Disconnected] = {}
        """By key, why a player was kicked before they had followed the match to this host."""
        self._dismiss_late: Callable[[Session | Bot], None] | None = None
        """Once all have been dismissed, this does the same to anyone who finishes joining."""

    def admit(self, client: IncomingClient) -> Session:
        """Give a client a seat from the next tick on. Raises `Disconnected` if there is none."""
        if self.policy and (standby := self.policy.admit_standby(client)):
            return standby
        key = client.key
        if kicked := self._kicked_absent.pop(key, None):
            raise kicked
        self._end_other_matches(client)
        live = [s for s in self.audience + self.joining if not (s.dismissal or s.connection.ending)]
        old = next((s for s in live if _is_same(s.player, client)), None)
        absent = (b for b in self.bots if not (b.dismissal or isinstance(b, HeldSeat)))
        kept = next((b for b in absent if b.player.key == key), None)
        if not (old or kept) and (why := self._locked_out(client.ticket)):
            raise why
        if kept is None:
            self._check_room(origin_of(client.address[0]), old)
        player = had.player if (had := old or kept) else self._new_player(is_bot=False)
        player.connected |= had is None
        session = self.connect(client, player, old)
        if had:
            session.hold(had.holding())
        if old:
            old.connection.abort(Cause.REPLACED, "this player has connected from somewhere else")
        if player.id in self.taken and not self.held_for_join(player):
            self.put(session)
            self.audience.append(session)
        else:
            self.joining = [*(s for s in self.joining if s is not old), session]
        return session

    def _locked_out(self, ticket: Ticket | None) -> Disconnected | None:
        """One who has a ticket for the match has been given a seat by its backend."""
        if self._role.room and self._role.room.locked and not (ticket and ticket.match):
            return Disconnected(Cause.LOCKED, "the room is locked, and takes no new players")
        return None

    def _end_other_matches(self, client: IncomingClient) -> None:
        """Someone may have kept a ticket for a match that the backend has since given up."""
        match = client.ticket.match if client.ticket else None
        for session in self.sessions + self.joining if match else ():
            if session.player.ticket and session.player.ticket.match not in (None, match):
                session.dismiss(Disconnected(Cause.CLOSED, "the match is over"))

    def _check_room(self, origin: str, old: Session | None) -> None:
        game = self._store.game
        leaving = sum(s.dismissal is not None for s in self.sessions + self.joining)
        if old is None and self.count - leaving >= game.max_players:
            raise Disconnected(Cause.FULL, f"the server is full ({game.max_players} players)")
        alike = sum(s.origin == origin and s is not old for s in self.sessions + self.joining)
        if origin != LOOPBACK and alike >= game.max_players_per_address:
            raise Disconnected(Cause.FULL, f"{alike} players from your address are here already")

    def add_bot(self, play: Brain | None, hello: bytes) -> Player:
        self._role.thread_owner.check("the game")
        game = self._store.game
        may_move = bool(game.zones or (self._role.tick and game.host_migration))
        check_new_bot(game, play, self.count, may_move=may_move)
        bot = Bot(self._new_player(is_bot=True), play, self._store)
        set_hello(bot.player, hello, self._store.schema.hello)
        self._seat(bot)
        return bot.player

    def update(self) -> None:
        """Start a tick: tell the game who has dropped, come back, left and joined."""
        for bot in self.bots:
            if isinstance(bot, ReservedSeat | HeldSeat):
                bot.wait()
        leaving = with_news(self.audience)
        for session in leaving:
            if self.taken.get(session.player.id) is session:
                self._tell_game(session)
        if leaving or self.bots:
            for seat in list(self.taken.values()):
                done = isinstance(seat, Session) and seat.is_done() and seat.connection.ending
                if done and not seat.dismissal and self.policy and done.cause is Cause.REDIRECTED:
                    # The client took this zone for a standby, and will come back to its seat.
                    self.put(kept := ReservedSeat(seat.player, self._store))
                    kept.hold(seat.holding())
                elif (why := seat.dismissal or done) and not isinstance(seat, HeldSeat):
                    self.unseat(seat, why)
        for session in leaving:
            if session.connection.ending and self.taken.get(session.player.id) is not session:
                self.audience.remove(session)
                session.outbox.feeds.close()
        for session in self._ready_to_join() if self.joining and not self.is_closing else ():
            self._show_world(session)
            # The last player's `on_join` may have locked the room.
            if why := session.dismissal or self._locked_out(session.player.ticket):
                session.connection.close(why.cause, why.reason)
            else:
                self._seat(session)

    def _show_world(self, session: Session) -> None:
        self.joining.remove(session)
        self.audience.append(session)

    def _ready_to_join(self) -> list[Session]:
        """A player whose last seat has yet to be given up waits. That seat may still have their
        entities, or its `on_leave` may be saving what `on_join` is to load.
        """
        schema = self._store.schema
        sessions = [session for session in self.joining if session.player.id not in self.taken]
        if not (sessions and (schema.has_persistent or schema.async_names)):
            return sessions
        seated = {owner_key(seat.player) for seat in self.taken.values()}
        firsts = {owner_key(session.player): session for session in reversed(sessions)}
        return [session for owner, session in reversed(firsts.items()) if owner not in seated]

    def _tell_game(self, session: Session) -> None:
        game, guard, player = self._store.game, self._role.guard, session.player
        violation_log = violations_of(player)
        for violation in violation_log.take():
            self.violations[violation.kind] += violation.count
            self.recent_violations.add(player, violation)
            again = violation_log.log_throttle.suffix(violation.kind, guard.now, violation.count)
            if again is not None:
                what = f"{violation.kind}, {violation.outcome}: {violation.detail}"
                log.warning("violation by player %d: %s%s", player.id, what, again)
            self._role.run_hook(game, "on_violation", player, violation)
        if session.note_absence():
            player.connected = not session.away
            log.info("player %d %s", player.id, "has dropped" if session.away else "is back")
            self._role.run_hook(game, "on_drop" if session.away else "on_return", player)

    def dismiss(self, player: Player, cause: Cause, reason: str) -> None:
        if seat := self.taken.get(player.id):
            seat.dismiss(Disconnected(cause, reason))

    def dismiss_all(self, why: Disconnected, *, unseat: bool, keep_bots: bool) -> None:
        for session in self.joining:
            session.connection.close(why.cause, why.reason)

        def dismiss(seat: Session | Bot) -> None:
            if not keep_bots or seat.player.key or seat.dismissal:
                seat.dismiss(why)
                if unseat and not isinstance(seat, HeldSeat):
                    self.unseat(seat, seat.dismissal or why)

        self._dismiss_late = dismiss
        for seat in list(self.taken.values()):
            dismiss(seat)

    def _seat(self, seat: Session | Bot) -> None:
        self.put(seat)
        where = f"from {seat.player.address}" if seat.player.key else "as a bot"
        log.info("player %d joined %s", seat.player.id, where)
        if not isinstance(outcome := self._store.add_player(seat.player), PendingHook):
            self._end_join(seat, outcome)
            return
        if isinstance(seat, Session):
            self.audience.remove(seat)
            self.joining.append(seat)
        self._hold(seat, "on_join", outcome, partial(self._end_async_join, seat))

    def _hold(
        self, seat: Session | Bot, name: str, hook: PendingHook, then: Callable[..., None]
    ) -> None:
        """Keep the seat while an async hook runs. `then` is given the held seat and any refusal."""
        held = HeldSeat(
            seat.player, seat.play if isinstance(seat, Bot) else None, self._store, name
        )

        def end(result: Any, error: Exception | None) -> None:
            then(held, hook.finish(error))

        held.work.on_end = end
        self.put(held)
        self._role.start_task(hook.coroutine, held.work)

    def _end_async_join(self, seat: Session | Bot, held: HeldSeat, refusal: str | None) -> None:
        player = seat.player
        if isinstance(seat, Session):  # The player may have connected again meanwhile.
            self._show_world(seat := next(s for s in self.joining if s.player is player))
            player.connected = refusal is None
            seat.set_standby(False)
        if held.dismissal:
            seat.dismiss(held.dismissal)
        self.put(seat)
        for call in held.calls if refusal is None else ():
            call()
        self._end_join(seat, refusal)
        if self._dismiss_late and refusal is None:
            self._dismiss_late(seat)

    def _end_join(self, seat: Session | Bot, refusal: str | None) -> None:
        if self.policy:
            self.policy.joined(seat.player)
        if refusal is not None:
            seat.dismiss(why := Disconnected(Cause.KICKED, refusal))
            self._leave(seat, why)
            self._free(seat)
        if isinstance(seat, Session) and seat.dismissal:
            seat.turn_away()
            if refusal is not None:
                seat.connection.abort(Cause.KICKED, refusal)

    def unseat(self, seat: Session | Bot, why: Disconnected) -> None:
        """Tell the game that a player has left. Their seat is free once `on_leave` has ended."""
        self._leave(seat, why)
        self.recent_violations.update_name(seat.player)
        if hook := self._store.remove_player(seat.player):
            self._hold(seat, "on_leave", hook, lambda held, _: self._free(held))
        else:
            self._free(seat)

    def _leave(self, seat: Session | Bot, why: Disconnected) -> None:
        player = seat.player
        log.info("player %d left: %s", player.id, printable(why.reason))
        if isinstance(seat, ReservedSeat) and player.key and why.cause is Cause.KICKED:
            self._kicked_absent[player.key] = why
        if isinstance(seat, Session):
            seat.leave()
            self._everyone = None

    def _free(self, seat: Session | Bot) -> None:
        self.remove(player := seat.player)
        if self.policy:
            self.policy.left(player)
        slot = slot_of(player.id)
        if all(slot_of(other.player.id) != slot for other in self.sessions + self.joining):
            self._role.seeds.pop(slot, None)
