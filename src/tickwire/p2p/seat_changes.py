"""How players come to a match and go. It is all decided by turns, and so is the same everywhere."""

from tickwire.codec.buffers import Malformed
from tickwire.game.player import Player, PlayerCache, set_hello
from tickwire.game.role import Brain
from tickwire.game.schema.ids import EVERYONE, slot_of
from tickwire.game.store import AuthorityStore
from tickwire.game.text import shorten
from tickwire.p2p.roster import Roster, Seat
from tickwire.p2p.turns import MAX_PLAYERS, Join, KeepSeat, digest
from tickwire.server.bots import Bot, brain_named, check_new_bot, name_of_brain
from tickwire.transport.frame_types import MAX_REASON

LEFT = "the player left"


class SeatChanges:
    """Applies joins, drops and leaves to the roster, and tells the game."""

    def __init__(
        self, store: AuthorityStore, seed: bytes, players: PlayerCache, *, refuses: bool
    ) -> None:
        """`refuses` is False for a replay of version 1, in which `on_join` could refuse nobody."""
        self.roster = Roster(seed)
        self.players: dict[int, Player] = {}
        self.bots: dict[int, Bot] = {}
        self.starting = True
        """True while `on_start` runs."""
        self._store = store
        self._refuses = refuses
        self._role, self._game = store.role, store.game
        self._objects = players
        self._first_brains: dict[int, Brain | None] = {}
        """Every peer runs `on_start`, so the bots that it adds may be played by anything."""
        self._refresh()

    def restore(self, roster: Roster) -> None:
        for seat in roster.seats.values():
            if seat.brain and not brain_named(self._game, seat.brain):
                raise Malformed("a bot is played by something that the game does not have")
        self.roster = roster
        self._refresh()

    def _refresh(self) -> None:
        """Make the players, the bots and the seeds from the roster."""
        seats, seed = self.roster.seats.values(), self.roster.seed
        self.players = {seat.id: self._objects.get(seat.id) for seat in seats}
        self.bots = {}
        for seat in seats:
            player = self.players[seat.id]
            seat.connected = bool(seat.key) and not seat.kept_until
            seat.restore(player)
            set_hello(player, seat.hello, self._store.schema.hello)
            if not seat.key:
                brain = brain_named(self._game, seat.brain) or self._first_brains.get(seat.id)
                self.bots[seat.id] = Bot(player, brain, self._store)
        slots = [EVERYONE, *(slot_of(seat.id) for seat in seats if seat.key)]
        self._role.seeds = {n: int.from_bytes(digest(seed, n.to_bytes(2))[:8]) for n in slots}

    def mix_seed(self, salt: bytes) -> None:
        self.roster.seed = digest(self.roster.seed, salt)
        self._refresh()

    def has_room_for(self, key: bytes) -> bool:
        seats = self.roster.seats.values()
        humans = [seat.key for seat in seats if seat.key]
        return key in humans or (len(humans) < MAX_PLAYERS and len(seats) < self._game.max_players)

    def join(self, join: Join) -> Seat | None:
        """A join that is out of date does nothing, and its newcomer asks again.

        If the game refuses them, returns the seat that they did not get, with its `leave_reason`.
        """
        roster = self.roster
        old = next((seat for seat in roster.seats.values() if seat.key == join.key), None)
        taken = any(seat.token == join.token for seat in roster.seats.values())
        if taken or join.admissions != roster.admissions or not self.has_room_for(join.key):
            return None
        is_kept = old is not None and old.kept_until > 0 and not old.leave_reason
        if (old or join.returning) and not is_kept:
            return None
        seat = old or self._new_seat(join.hello)
        seat.key, seat.token, seat.kept_until = join.key, join.token, 0
        seat.first = self._role.tick + 1 + join.wait
        roster.admissions += 1
        self.mix_seed(join.salt)
        if old:
            self._role.guard.run(self._game.on_return, self.players[seat.id])
        else:
            self._tell_game(seat)
        return None if seat.id in roster.seats else seat

    def add_bot(self, play: Brain | None, hello: bytes) -> Player:
        check_new_bot(self._game, play, len(self.roster.seats), may_move=not self.starting)
        seat = self._new_seat(hello)
        seat.brain = name_of_brain(self._game, play)
        seat.carried = [0.0] * len(self._store.schema.controls.deltas)
        if self.starting:
            self._first_brains[seat.id] = play
        self._refresh()
        player = self.players[seat.id]
        self._tell_game(seat)
        return player

    def _new_seat(self, hello: bytes) -> Seat:
        id = self._store.last_player = self._store.last_player + 1
        seat = self.roster.seats[id] = Seat(
            id, hello=hello, held=self._store.schema.controls.neutral
        )
        return seat

    def _tell_game(self, seat: Seat) -> None:
        player = self.players[seat.id]
        if not self._refuses:
            self._store.players.append(player)
            self._role.guard.run(self._game.on_join, player)
        elif isinstance(refusal := self._store.add_player(player), str):
            seat.leave_reason = shorten(refusal, MAX_REASON)
            self.unseat(seat)

    def drop(self, seat: Seat) -> None:
        grace = round(self._game.grace_period * self._game.tick_rate)
        seat.first, seat.kept_until = 0, self._role.tick + grace
        if grace and not seat.leave_reason:
            self._refresh()
            self._role.guard.run(self._game.on_drop, self.players[seat.id])

    def keep(self, order: KeepSeat) -> None:
        for seat in self.roster.seats.values():
            if seat.token == order.token and seat.kept_until:
                longer = max(seat.kept_until, order.until)
                seat.kept_until = longer if order.until else self._role.tick

    def due_to_leave(self) -> list[Seat]:
        tick = self._role.tick
        return [s for s in self.roster.seats.values() if s.leave_reason or 0 < s.kept_until <= tick]

    def unseat(self, seat: Seat) -> None:
        if self.players[seat.id] in self._store.players:
            self._store.remove_player(self.players[seat.id])
        del self.roster.seats[seat.id]
        self._refresh()
