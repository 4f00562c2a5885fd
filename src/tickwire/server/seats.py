"""Who is playing: joining, leaving, dropping, bots, and a player who connects again."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Protocol

from tickwire.game.accessors import hello_of, violations_of
from tickwire.game.logs import log, printable
from tickwire.game.persistence import owner_key
from tickwire.game.player import Player, PlayerCache, set_hello
from tickwire.game.role import Brain
from tickwire.game.saved_state import SavedPlayer
from tickwire.game.schema.ids import EVERYONE, slot_of
from tickwire.game.tasks import PendingHook
from tickwire.game.violations import Offence
from tickwire.replication.broadcast import Broadcast
from tickwire.server.bots import (
    Bot,
    HeldSeat,
    ReservedSeat,
    brain_named,
    check_new_bot,
    name_of_brain,
)
from tickwire.server.recent_violations import RecentViolations
from tickwire.server.session import Session, with_news
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.listener import IncomingClient
from tickwire.transport.origins import LOOPBACK, origin_of
from tickwire.transport.stream_framing import transport_of


def _is_same(player: Player, client: IncomingClient) -> bool:
    """An account is one player, whichever device it comes from, and a key may serve several."""
    if player.account and client.ticket:
        return player.account.id == client.ticket.account.id
    return player.key == client.key and not (player.account or client.ticket)


class SeatPolicy(Protocol):
    """What a zone changes about seats, since it has only some of its world's players."""

    def admit_standby(self, client: IncomingClient) -> Session | None:
        """None for a client that may take a seat. Raises `Disconnected` if it may do neither."""

    def new_player_id(self, *, is_bot: bool) -> int: ...
    def player(self, id: int) -> Player:
        """The one object for a player of the world, whether or not they are seated here."""

    def joined(self, player: Player) -> None: ...
    def left(self, player: Player) -> None: ...


class Seats:
    """The players of one game, each with a session or a bot, and the hooks that tell the game."""

    def __init__(self, broadcast: Broadcast, secret: bytes) -> None:
        """The seeds of predicted random numbers are made from `secret`."""
        store = broadcast.store
        self.taken: dict[int, Session | Bot] = {}
        """By player id."""
        self.sessions: list[Session] = []
        self.bots: list[Bot] = []
        """The seats by kind. Each change makes new lists, so it is safe to walk them."""
        self.audience: list[Session] = []
        """The sessions that are sent snapshots: seated, or leaving with calls still to be sent."""
        self.joining: list[Session] = []
        """The sessions that will be seated at the next tick, or when their `on_join` has ended."""
        self.is_closing = False
        """While true, nobody begins to join, and only those who have gone have their calls run."""
        self.policy: SeatPolicy | None = None
        self.violations: Counter[Offence] = Counter()
        self.recent_violations = RecentViolations(store)
        self._store = store
        self._role = store.role
        self._players = PlayerCache(store)
        self._secret = secret
        self._broadcast = broadcast
        self._kicked_absent: dict[bytes, Disconnected] = {}
        """By key, why a player was kicked before they had followed the match to this host."""
        self._everyone: frozenset[Session] | None = None
        self._dismiss_late: Callable[[Session | Bot], None] | None = None
        """Once all have been dismissed, this does the same to anyone who finishes joining."""
        self._role.seeds[EVERYONE] = self._seed(0)

    def everyone(self) -> frozenset[Session]:
        """Who gets a call to all that is made now."""
        if self._everyone is None:
            self._everyone = frozenset(s for s in self.sessions if not s.has_left)
        return self._everyone

    def session_of(self, player: Player | None) -> Session | None:
        seat = self.taken.get(player.id) if player else None
        return seat if isinstance(seat, Session) else None

    def held_for_join(self, player: Player) -> HeldSeat | None:
        seat = self.taken.get(player.id)
        return seat if isinstance(seat, HeldSeat) and seat.is_joining else None

    @property
    def count(self) -> int:
        """How many of the game's `max_players` are taken, by those who are joining too."""
        held_bots = sum(
            isinstance(b, HeldSeat) and b.is_joining and not b.player.key for b in self.bots
        )
        return len(self._store.players) + len(self.joining) + held_bots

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

    def connect(self, client: IncomingClient, player: Player, old: Session | None) -> Session:
        """Make a session for a player, without seating it."""
        player.key, player.ticket = client.key, client.ticket
        player.address, player.transport = client.address[0], transport_of(client.address)
        if hello_of(player) is None:  # `on_join` has checked only their first.
            set_hello(player, client.request.hello, self._store.schema.hello)
        self._give_seed(player)
        return Session(client.connection, player, self._broadcast, old)

    def _end_other_matches(self, client: IncomingClient) -> None:
        """Someone may have kept a ticket for a match that the backend has since given up."""
        match = client.ticket.match if client.ticket else None
        for session in self.sessions + self.joining if match else ():
            if session.player.ticket and session.player.ticket.match not in (None, match):
                session.dismiss(Disconnected(Cause.CLOSED, "the match is over"))

    def _check_room(self, origin: str, old: Session | None) -> None:
        game = self._store.game
        leaving = sum(s.dismissal is not None for s in self.sessions + self.joining)
        if old is None and self._role.room and self._role.room.locked:
            raise Disconnected(Cause.LOCKED, "the room is locked, and takes no new players")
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

    def put(self, seat: Session | Bot) -> None:
        """Seat a player, or replace their seat, without telling the game."""
        if isinstance(seat, Session):
            self._give_seed(seat.player)
        self.taken[seat.player.id] = seat
        self._update_lists()

    def remove(self, player: Player) -> Session | Bot:
        """Take a player's seat away without telling the game."""
        seat = self.taken.pop(player.id)
        self._update_lists()
        return seat

    def save_player(self, player: Player) -> SavedPlayer:
        seat = self.taken[player.id]
        brain = name_of_brain(self._store.game, seat.play) if isinstance(seat, Bot) else ""
        saved = SavedPlayer.capture(player, brain, self._store.schema)
        saved.holding, saved.is_joining = seat.holding(), bool(self.held_for_join(player))
        return saved

    def save_players(self) -> list[SavedPlayer]:
        return [self.save_player(seat.player) for seat in self.taken.values()]

    def restore_player(self, saved: SavedPlayer, first: Bot | None = None) -> Bot:
        """Seat a saved bot, or keep a seat for a saved human, without telling the game.

        `first` is the bot with this id that `on_start` added here, whose brain need have no name.
        """
        player = first.player if first and not saved.key else self._player(saved.id)
        saved.restore(player)
        play = brain_named(self._store.game, saved.brain) or (first.play if first else None)
        seat = ReservedSeat(player, self._store) if saved.key else Bot(player, play, self._store)
        seat.hold(saved.holding)
        if saved.is_joining:  # Their `on_join` cannot go on here, so they have to come again.
            player.connected = False
            seat.dismiss(Disconnected(Cause.CLOSED, "the game moved while they were joining"))
        self.put(seat)
        return seat

    def restore_players(self, players: Iterable[SavedPlayer]) -> None:
        """These take the place of the bots that `on_start` added."""
        first_bots = {bot.player.id: bot for bot in self.bots}
        for bot in self.bots:
            if isinstance(bot, HeldSeat) and self._role.tasks:
                bot.work.on_end = None
                self._role.tasks.cut_off(bot.work, "a saved game has taken its place")
        self.taken = {}
        self._update_lists()
        for saved in players:
            self.restore_player(saved, first_bots.get(saved.id))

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
            if session.dismissal:
                session.connection.close(session.dismissal.cause, session.dismissal.reason)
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

    def _update_lists(self) -> None:
        self.sessions = [seat for seat in self.taken.values() if isinstance(seat, Session)]
        self.bots = [seat for seat in self.taken.values() if isinstance(seat, Bot)]
        self._everyone = None

    def _new_player(self, *, is_bot: bool) -> Player:
        if self.policy:
            return self._player(self.policy.new_player_id(is_bot=is_bot))
        self._store.last_player += 1
        return self._player(self._store.last_player)

    def _player(self, id: int) -> Player:
        return self.policy.player(id) if self.policy else self._players.new(id)

    def _give_seed(self, player: Player) -> None:
        self._role.seeds.setdefault(slot_of(player.id), self._seed(player.id))

    def _seed(self, player: int) -> int:
        """This is a hash, so that a client's seed says nothing about any other."""
        return int.from_bytes(hashlib.sha256(self._secret + player.to_bytes(8)).digest()[:8])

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
