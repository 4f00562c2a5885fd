"""The game as every peer runs it: a state and the turns of a tick give the next state.

A tick may be run on guesses, and then again. But commands, joins and leaves wait for the *final*
run, when all its turns are known, so their handlers run once and what they do is never undone.
"""

import contextlib
import functools
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar

from tickwire.codec.buffers import Malformed, Reader
from tickwire.codec.lanes import State
from tickwire.game.accessors import store_of
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.events import Refused
from tickwire.game.game import Game, schema_of
from tickwire.game.player import Player, PlayerCache
from tickwire.game.role import Brain, Role, RpcCall
from tickwire.game.room_listing import RoomListing
from tickwire.game.saved_state import SavedWorld, capture_world, restore_world
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.ids import PREDICTED
from tickwire.game.schema.inputs import Input
from tickwire.game.schema.signatures import MAX_ITEMS, RpcSignature
from tickwire.game.store import GAME_ID
from tickwire.game.table import Table
from tickwire.game.text import shorten
from tickwire.game.tick import run_game_step, run_tick
from tickwire.game.world_frames import Frame, FrameSaver, set_initial_fields
from tickwire.p2p.roster import Roster, Seat
from tickwire.p2p.seat_changes import LEFT, SeatChanges
from tickwire.p2p.spawn_ids import IDS_A_TICK, MatchStore, SpawnIds, SpawnResolver, serial_of
from tickwire.p2p.turns import GONE, TOKEN_BYTES, Join, KeepSeat, Leave, SeedReveal, Turn, digest
from tickwire.replication.call_handling import run_server_call
from tickwire.replication.messages import CallMessage, CallReply
from tickwire.replication.replay_file import VERSION
from tickwire.server.ban_list import checked_ban_notice, kick_notice
from tickwire.transport.frame_types import MAX_REASON

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(slots=True)
class TickResult:
    """What came of running a tick, besides its state."""

    tick: int
    inputs: list[State]
    calls: list[RpcCall] = field(default_factory=list)
    answers: list[tuple[bytes, CallReply]] = field(default_factory=list)
    """The replies to players' calls, each after the token of its player's seat."""
    leavers: list[Seat] = field(default_factory=list)
    """The seats that are given up in this tick. After a run that is not final, they remain."""
    refused: list[Seat] = field(default_factory=list)
    """The seats of the newcomers whom `on_join` has turned away."""
    bans: list[tuple[bytes, str, float]] = field(default_factory=list)


def _runs_game_code(
    method: Callable[Concatenate["PeerMatch", P], R],
) -> Callable[Concatenate["PeerMatch", P], R]:
    """In such a method, players have the fields and entities of the match, and not of the view."""

    @functools.wraps(method)
    def run(match: "PeerMatch", /, *args: P.args, **kwargs: P.kwargs) -> R:
        with match.players.using(match.store):
            return method(match, *args, **kwargs)

    return run


class PeerMatch(Role):
    """Runs the ticks of a match between peers, and saves and restores it as frames."""

    is_authority, has_clients = True, False

    def __init__(
        self,
        game: Game,
        origin: bytes,
        guard: ErrorGuard,
        players: PlayerCache,
        version: int = VERSION,
        *,
        room: RoomListing | None = None,
    ) -> None:
        """Runs `on_start`. `origin` is the seed, and the fields that the game was made with.

        A replay gives its `version`, since it must be run by the rules that it was recorded under.
        `tickwire check` gives a `room`, since it also plays games that are written for a server.
        """
        if store_of(game) is not None:
            raise UsageError(f"this {type(game).__name__} has been run before; make a new one")
        super().__init__(seed := Reader(origin).raw(TOKEN_BYTES), guard)
        set_initial_fields(game, origin[TOKEN_BYTES:])
        self.players, self.room = players, room
        self.game, self.origin, self.schema = game, origin, schema_of(game)
        self.store = MatchStore(self.schema, self, game)
        self._version = version
        self._names, self._ids = SpawnResolver(self.store), SpawnIds(0)
        self.frame_saver = FrameSaver(self.store, exact=True)
        self._run = TickResult(0, [])
        with players.using(self.store):
            self.seating = SeatChanges(self.store, seed, players, refuses=version > 1)
            game.on_start()
        self.seating.starting = False

    @_runs_game_code
    def seat_founders(self, founders: Sequence[tuple[bytes, bytes, bytes]]) -> list[Seat]:
        """Seat the first players, each a key, a token and a hello. Returns the seats refused."""
        roster = self.seating.roster
        seats = [
            self.seating.join(Join(key, token, b"", 0, roster.admissions, hello=hello))
            for key, token, hello in founders
        ]
        return [seat for seat in seats if seat]

    def active_seats(self, tick: int) -> list[Seat]:
        """The seats whose turns a tick needs, in order."""
        return [seat for seat in self.seating.roster.seats.values() if 0 < seat.first <= tick]

    @_runs_game_code
    def run(self, turns: Sequence[Turn], *, final: bool) -> TickResult:
        tick, seating = self.tick + 1, self.seating
        given = list(zip(self.active_seats(tick), turns, strict=True))
        # What was done between ticks, as by `on_start`, waits for a run that cannot be undone.
        waiting = self._run
        run = self._run = TickResult(tick, [turn.state for turn in turns])
        if final:
            run.calls, run.bans, waiting = waiting.calls, waiting.bans, TickResult(0, [])
        self._ids = SpawnIds(tick)
        # Seeded anew, so that the tick and the roster are all there is to save of it.
        self._own_random.seed(int.from_bytes(seating.roster.seed) << 64 | tick)
        run_tick(
            self.store,
            tick,
            update_players=lambda: self._update_players(given, final=final),
            run_calls=(lambda: self._take_commands(given)) if final else None,
            inputs=lambda: self._inputs(given),
            entities=self.store.having,
            step_game=run_game_step,
        )
        self._run = waiting
        return run

    def _inputs(self, given: list[tuple[Seat, Turn]]) -> dict[Player, Input]:
        seating, controls = self.seating, self.schema.controls
        states = {seat.id: turn.state for seat, turn in given if turn is not GONE}
        bots = list(seating.bots.items()) if self.time_scale else []
        inputs = {bot.player: self._think(id) for id, bot in bots}
        for id, player in seating.players.items():
            if player not in inputs:
                seat = seating.roster.seats[id]
                state = states.get(id, seat.held)
                if controls.holds and seat.key:
                    seat.held = controls.from_holding(controls.holding(state))
                inputs[player] = controls.from_wire(state, self._names)
        return inputs

    def _think(self, id: int) -> Any:
        bot, seat = self.seating.bots[id], self.seating.roster.seats[id]
        bot.held, bot.carry.amounts = seat.held, list(seat.carried)
        given = bot.controls()
        seat.held, seat.carried = bot.held, list(map(float, bot.carry.amounts))
        return given

    def _update_players(self, given: list[tuple[Seat, Turn]], *, final: bool) -> None:
        if not final:
            self._run.leavers = self.seating.due_to_leave()
            return
        for seat, turn in given:
            if turn is GONE:
                self.seating.drop(seat)
        self._run.leavers = self.seating.due_to_leave()
        for seat in self._run.leavers:
            self.seating.unseat(seat)
        for _, turn in given:
            for command in turn.commands:
                if isinstance(command, Join) and (refused := self.seating.join(command)):
                    self._run.refused.append(refused)

    def _take_commands(self, given: list[tuple[Seat, Turn]]) -> None:
        for seat, turn in given:
            for command in turn.commands:
                if isinstance(command, Leave):
                    seat.first, seat.leave_reason = 0, seat.leave_reason or LEFT
                elif isinstance(command, KeepSeat):
                    self.seating.keep(command)
                elif isinstance(command, SeedReveal):
                    if seat.first == self.tick and digest(command.secret) == seat.token:
                        self.seating.mix_seed(command.secret)
                elif isinstance(command, CallMessage) and not seat.leave_reason:
                    self._answer(seat, command)

    def _answer(self, seat: Seat, call: CallMessage) -> None:
        def is_within_rate(rpc: RpcSignature) -> bool:
            return not rpc.rate or seat.charge(call.number, rpc, self.tick * self.schema.dt)

        caller, names = self.player(seat.id), self._names
        target = self.game if call.target == GAME_ID else names.entity(call.target)
        arguments = Reader(call.arguments, MAX_ITEMS)
        outcome = run_server_call(self, caller, target, call.rpc, arguments, names, is_within_rate)
        reply = CallReply(call.tick, outcome.refusal is not None, outcome.result.data)
        self._run.answers.append((seat.token, reply))

    @_runs_game_code
    def save(self) -> Frame:
        """Finish the tick's spawns and despawns, and return its state as a frame."""
        store, roster = self.store, self.seating.roster
        for problem in store.settle():
            self.guard.report(ValueError(problem))
        if store.despawned:
            self.frame_saver.keep_despawned(store.despawned, self.tick)
        store.spawned, store.despawned = [], []
        world = capture_world(store, self.frame_saver, roster.seats.values())
        return roster.to_frame(world, self.schema)

    @_runs_game_code
    def restore(self, frame: Frame) -> None:
        """Roll back to a frame that this match saved."""
        ids = self.store.next_id, self.store.last_player
        world = SavedWorld(frame.tick, *ids, frame.sheets, (), frame.extra)
        # Rebuilding the players is most of a small rollback's work, and they seldom change.
        if self.seating.roster.to_frame(world, self.schema).seats != frame.seats:
            roster, world = Roster.from_frame(frame, self.schema)
            self.seating.restore(roster)
        restore_world(self.store, self.frame_saver, world, is_rollback=True)

    @_runs_game_code
    def adopt(self, frame: Frame) -> None:
        """Restore a frame from another peer or a file. May raise `Malformed`."""
        roster, world = Roster.from_frame(frame, self.schema)
        ordinary = [id for sheet in frame.sheets for id in array("q", sheet[0]) if id < PREDICTED]
        if max(map(serial_of, ordinary)) >= world.next_id:
            raise Malformed("a frame has an id that has yet to be given")
        self.save()
        self.seating.restore(roster)
        restore_world(self.store, self.frame_saver, world)
        self._run = TickResult(0, [])

    # What game code asks of its role

    def player(self, id: int) -> Player | None:
        return self.seating.players.get(id)

    def predicted_id(self, table: Table) -> int | None:
        """Between peers any spawn of a tick may be a guess, so this gives all of them their ids."""
        store, id = self.store, super().predicted_id(table)
        fingerprinted = self.tick > 0 and self._version > 1
        spawner = None if self._actor is self.game else self._actor
        if id is not None and fingerprinted:
            id = self._ids.predicted(store.spawning, spawner, id)
        if id is None:
            store.next_id = max(store.next_id, self.tick * IDS_A_TICK)
        if id is None and fingerprinted:
            id = self._ids.ordinary(store.spawning, spawner, store.next_id)
            store.next_id += 1
        return id

    def add_bot(self, play: Brain | None, hello: bytes) -> Player:
        return self.seating.add_bot(play, hello)

    def kick(self, player: Player, reason: str) -> None:
        self._dismiss(player, kick_notice(reason))

    def ban(self, player: Player, reason: str, seconds: float, address: bool) -> None:
        self._dismiss(player, checked_ban_notice(player, reason, seconds))
        self._run.bans.append((player.key or b"", reason, seconds))

    def _dismiss(self, player: Player, reason: str) -> None:
        if not (seat := self.seating.roster.seats.get(player.id)) or seat.leave_reason:
            return
        if self._version > 1:
            seat.leave_reason = shorten(reason, MAX_REASON)
        else:  # The reason is part of the checksum, so it must be cut as it was then.
            seat.leave_reason = reason[:MAX_REASON].encode(errors="replace").decode()

    def _call_clients(self, call: RpcCall) -> None:
        self._run.calls.append(call)

    def _call_server(self, call: RpcCall) -> None:
        """Under a server, only the owner's client runs the code of an entity that it moves, and
        that code may call the server. Here every peer runs it, and so runs the handler at once.
        """
        if not self._is_in_owner_code:
            super()._call_server(call)
        self.caller, rpc = self._actor.owner, call.rpc
        try:
            values = rpc.unpack(Reader(call.arguments.data), self.store) if self.caller else None
            if values is not None:
                with contextlib.suppress(Refused):
                    rpc.bind(call.target, values)()
        finally:
            self.caller = None
