"""Runs the game on the server: who is playing, and what happens in a tick."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tickwire.codec.buffers import Malformed
from tickwire.play.session import Session
from tickwire.replication.capture import Capture
from tickwire.replication.messages import CallMessage
from tickwire.replication.records import Format
from tickwire.schema.errors import UsageError
from tickwire.schema.inputs import Input
from tickwire.schema.signatures import Arguments, Signature
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.connection import Connection
from tickwire.world.entity import Entity
from tickwire.world.game import Game, schema_of
from tickwire.world.guard import Guard
from tickwire.world.phases import simulate
from tickwire.world.player import Player
from tickwire.world.role import Brain, Role
from tickwire.world.store import GAME_ID, Store, TrueStore

log = logging.getLogger("tickwire")


class Bot:
    def __init__(self, player: Player, play: Brain | None, store: Store, guard: Guard) -> None:
        self.player = player
        self.farewell: Disconnected | None = None
        self._play = play
        self._store = store
        self._guard = guard
        self._held = store.schema.controls.neutral

    def controls(self, tick: int) -> Input:
        shape = self._store.schema.controls
        state = self._guard.run(self._think) or self._held
        self._held = shape.held(state)
        return shape.from_wire(state, self._store)

    def _think(self) -> Any:
        given = self._play(self.player) if self._play else None
        return None if given is None else self._store.schema.controls.to_wire(given)


@dataclass(slots=True)
class _Outgoing:
    call: CallMessage
    entities: list[Entity]
    sessions: list[Session]


class Authority(Role):
    is_authority = True

    def __init__(self, game: Game, seed: bytes, guard: Guard) -> None:
        super().__init__(seed)
        if game._place.store is not None:
            raise UsageError(f"this {type(game).__name__} has been run before; make a new one")
        self.game = game
        self._schema = schema_of(game)
        self._guard = guard
        self._store = TrueStore(self._schema, self, game)
        self._capture = Capture(self._store, guard.report)
        self._format = Format(self._schema)
        self._seats: dict[int, Session | Bot] = {}
        self._joining: list[Session] = []
        self._sessions: list[Session] = []
        """Those that are sent snapshots: seated, or leaving with calls still to be sent."""
        self._outgoing: list[_Outgoing] = []
        self._last_player = 0
        game.on_start()

    # Joining and leaving

    def admit(self, connection: Connection, key: bytes) -> Session | None:
        """Give a client a seat from the next tick on. None if the game is full."""
        live = [s for s in self._sessions + self._joining if not s.farewell]
        old = next((s for s in live if s.player.key == key and not s.connection.ending), None)
        if old is None and self._is_full():
            return None
        player = old.player if old else self._new_player()
        player.key, player.connected = key, True
        session = Session(connection, player, self._store, self._format)
        if old:
            old.connection.abort(Cause.REPLACED, "this player has connected from somewhere else")
            session.calls = old.calls
        if player.id in self._seats:
            self._seats[player.id] = session
            self._sessions.append(session)
        else:
            self._joining = [*(s for s in self._joining if s is not old), session]
        return session

    def add_bot(self, play: Brain | None) -> Player:
        if self._is_full():
            raise UsageError(f"no room for a bot: max_players is {self.game.max_players}")
        bot = Bot(self._new_player(), play, self._store, self._guard)
        self._seat(bot)
        return bot.player

    def kick(self, player: Player, reason: str) -> None:
        if (seat := self._seats.get(player.id)) and not seat.farewell:
            seat.farewell = Disconnected(Cause.KICKED, f"kicked: {reason}" if reason else "kicked")

    def shut_down(self, reason: str) -> None:
        farewell = Disconnected(Cause.CLOSED, reason)
        for seat in [*self._seats.values(), *self._joining]:
            seat.farewell = seat.farewell or farewell
        self._sessions += self._joining
        self._joining = []
        for seat in list(self._seats.values()):
            self._unseat(seat, seat.farewell or farewell)
        self._send_calls()
        self._say_farewells()

    def _is_full(self) -> bool:
        return len(self._seats) + len(self._joining) >= self.game.max_players

    def _new_player(self) -> Player:
        self._last_player += 1
        return Player(self._last_player)

    def _seat(self, seat: Session | Bot) -> None:
        self._seats[seat.player.id] = seat
        self.game._players.append(seat.player)
        log.info("player %d joined%s", seat.player.id, "" if seat.player.key else " as a bot")
        self._guard.run(self.game.on_join, seat.player)

    def _unseat(self, seat: Session | Bot, why: Disconnected) -> None:
        player = seat.player
        log.info("player %d left: %a", player.id, why.reason)
        player.connected = False
        self.game._players.remove(player)
        self._guard.run(self.game.on_leave, player)
        for entity in self._store.all(Entity):
            if entity.owner is player:
                self._store.despawn(entity)
        del self._seats[player.id]
        self._store.player_left()

    def _come_and_go(self) -> None:
        for seat in list(self._seats.values()):
            # The calls that a client made before it closed are run first.
            ended = seat.connection.ending if isinstance(seat, Session) and not seat.calls else None
            if why := seat.farewell or ended:
                self._unseat(seat, why)
        while self._joining:
            self._sessions.append(self._joining.pop(0))
            self._seat(self._sessions[-1])

    # The tick

    def run_tick(self, slipped: int) -> None:
        self.tick += 1
        dt = self._schema.dt
        self._come_and_go()
        sessions = [seat for seat in self._seats.values() if isinstance(seat, Session)]
        controls = {session.player: session.controls(self.tick) for session in sessions}
        for session in sessions:
            while session.calls and not session.farewell:
                self._handle_call(session, session.calls.popleft())
        for seat in list(self._seats.values()):
            if isinstance(seat, Bot):
                controls[seat.player] = seat.controls(self.tick)
        simulate(self._store.having, controls, dt, self._guard)
        self._guard.run(self.game.step, dt)
        for problem in self._store.settle():
            self._guard.report(ValueError(problem))
        if self._schema.sends_at(self.tick):
            self._capture.take(self.tick)
            self._send_calls()
            for session in self._sessions:
                session.send_snapshot(self._capture, slipped)
            self._say_farewells()

    def _handle_call(self, session: Session, call: CallMessage) -> None:
        target: Any = self.game if call.target == GAME_ID else self._store.entity(call.target)
        # An honest client can be behind the times about who is there and who owns what.
        if target is None or (call.target != GAME_ID and target.owner is not session.player):
            return
        try:
            if call.rpc.to != "server" or call.rpc not in target._shape.rpcs:
                raise Malformed("that is not a server RPC of its target")
            ready = call.rpc.unpack(call.arguments, target, self._store)
        except Malformed as error:
            log.warning("refused %s from player %d: %s", call.rpc.label, session.player.id, error)
            return
        if ready:
            self.caller = session.player
            self._guard.run(ready)
            self.caller = None

    def _send_calls(self) -> None:
        outgoing, self._outgoing = self._outgoing, []
        for each in outgoing:
            each.call.tick = self.tick
            message = each.call.encode(self._schema)
            named = self._guard.run(list, map(self._capture.source_of, each.entities)) or []
            for session in each.sessions:
                session.call(message, each.call, named)

    def _say_farewells(self) -> None:
        for session in self._sessions:
            if session.farewell:
                session.connection.close(session.farewell.cause, session.farewell.reason)
        self._sessions = [session for session in self._sessions if not session.connection.ending]

    # What game code asks of its role

    def player(self, id: int) -> Player | None:
        seat = self._seats.get(id)
        return seat.player if seat else None

    def seen_by(self, player: Player) -> Store | None:
        seat = self._seats.get(player.id)
        return seat.seen() if isinstance(seat, Session) else None

    def call(
        self, target: Any, rpc: Signature, arguments: Arguments, to: Sequence[Player] | None
    ) -> None:
        if rpc.to == "server":
            raise UsageError(
                f"{rpc.label} is a server RPC, so only a client can call it. Move what it does "
                "into a plain method to share it"
            )
        call = CallMessage(rpc, target._place.id, arguments.data)
        call.check_size()
        if to is None:
            to = [target.owner] if rpc.to == "owner" else self.game.players
        seats = [self._seats.get(player.id) for player in dict.fromkeys(to) if player]
        sessions = [seat for seat in seats if isinstance(seat, Session) and seat.player.connected]
        entities = [each for each in (target, *arguments.referents) if isinstance(each, Entity)]
        self._outgoing.append(_Outgoing(call, entities, sessions))
