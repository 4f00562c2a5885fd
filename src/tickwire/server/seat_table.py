"""Who is playing, and how their seats are saved and restored. Nothing here tells the game."""

import hashlib
from collections.abc import Iterable
from typing import Protocol

from tickwire.game.accessors import hello_of
from tickwire.game.player import Player, PlayerCache, set_hello
from tickwire.game.saved_state import SavedPlayer
from tickwire.game.schema.ids import EVERYONE, slot_of
from tickwire.replication.broadcast import Broadcast
from tickwire.server.bots import (
    Bot,
    HeldSeat,
    ReservedSeat,
    brain_named,
    name_of_brain,
)
from tickwire.server.session import Session
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.listener import IncomingClient
from tickwire.transport.stream_framing import transport_of


class SeatPolicy(Protocol):
    """What a zone changes about seats, since it has only some of its world's players."""

    def admit_standby(self, client: IncomingClient) -> Session | None:
        """None for a client that may take a seat. Raises `Disconnected` if it may do neither."""

    def new_player_id(self, *, is_bot: bool) -> int: ...
    def player(self, id: int) -> Player:
        """The one object for a player of the world, whether or not they are seated here."""

    def joined(self, player: Player) -> None: ...
    def left(self, player: Player) -> None: ...


class SeatTable:
    """The players of one game, each with a session or a bot."""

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
        self.policy: SeatPolicy | None = None
        self._store = store
        self._role = store.role
        self._players = PlayerCache(store)
        self._secret = secret
        self._broadcast = broadcast
        self._everyone: frozenset[Session] | None = None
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
        return len(self._store.players) + len(self.joining)

    @property
    def has_newcomer(self) -> bool:
        """Whether someone has been admitted whose `on_join` has yet to begin."""
        return any(session.player.id not in self.taken for session in self.joining)

    def connect(self, client: IncomingClient, player: Player, old: Session | None) -> Session:
        """Make a session for a player, without seating it."""
        player.key, player.ticket = client.key, client.ticket
        player.address, player.transport = client.address[0], transport_of(client.address)
        if hello_of(player) is None:  # `on_join` has checked only their first.
            set_hello(player, client.request.hello, self._store.schema.hello)
        self._give_seed(player)
        return Session(client.connection, player, self._broadcast, old)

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
