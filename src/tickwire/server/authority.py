"""Runs the game on the server: what happens in a tick, and what game code can ask for there."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

from tickwire.codec.lanes import State
from tickwire.game.accessors import shape_of, store_of
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.game import Game, schema_of
from tickwire.game.handles import id_of, row_of
from tickwire.game.player import Player
from tickwire.game.role import Brain, Role, RpcCall
from tickwire.game.room_listing import RoomListing
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.ids import NOBODY, PREDICTABLE, parts_of, slot_of
from tickwire.game.schema.inputs import Input
from tickwire.game.store import AuthorityStore, Store
from tickwire.game.tasks import AnyCoroutine, Work, work_of
from tickwire.game.tick import run_game_step, run_predicted_step, run_tick
from tickwire.game.time_scale import TimeScaleLog
from tickwire.replication.backpressure import REVIEW_SECONDS
from tickwire.replication.broadcast import Broadcast
from tickwire.replication.call_sender import OutgoingCall
from tickwire.replication.messages import CallMessage
from tickwire.replication.replay_recorder import ReplayRecorder
from tickwire.server.ban_list import check_ban, checked_ban_notice, kick_notice
from tickwire.server.bots import Bot, HeldSeat
from tickwire.server.call_handlers import run_calls
from tickwire.server.fix_validator import FixValidator
from tickwire.server.memory_quotas import MemoryQuotas
from tickwire.server.player_frame import PlayerFrame
from tickwire.server.projectile_catch_up import ProjectileCatchUp
from tickwire.server.rewind import Rewind
from tickwire.server.room_context import RoomContext
from tickwire.server.saving.autosave import Autosave, SaveStorage
from tickwire.server.seat_table import SeatPolicy
from tickwire.server.seats import Seats
from tickwire.server.session import Session, add_controls, begin_tick, send_snapshots
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.origins import LOOPBACK, origin_of

_SORT_EVERY = 32
_SCALES_KEPT_SECONDS = 15
"""This is longer than any rewind."""


@dataclass(frozen=True, kw_only=True)
class AuthorityMode:
    """What host migration, or being a zone of a world, adds to an `Authority`."""

    before_tick: Callable[[], None] | None = None
    step_game: Callable[[Store], None] = run_game_step
    """Runs the game's `predicted_step` and `step`."""
    after_tick: Callable[[], None] | None = None
    """Runs after the tick's snapshot, if it has one."""
    route_call: Callable[[RpcCall], bool] | None = None
    """This passes a call on to players who are not connected here. If it returns False, the call
    is not sent to the clients here either.
    """
    forward_dismissal: Callable[..., None] | None = None
    """Is given "kick" or "ban", the id of a player who has no seat here, and the arguments."""
    seat_policy: SeatPolicy | None = None


class Authority(Role):
    """Runs one game on a server: its ticks, its players' calls, and the snapshots that follow."""

    is_authority = True

    def __init__(
        self,
        game: Game,
        context: RoomContext,
        record: BinaryIO | None,
        *,
        store_type: type[AuthorityStore] = AuthorityStore,
        shared_secret: bytes = b"",
        save: SaveStorage | None = None,
        listing: RoomListing | None = None,
    ) -> None:
        """Servers with one `shared_secret` give a client's prediction the same random numbers."""
        super().__init__(seed := context.entropy(32), ErrorGuard(context.on_error))
        self.timer, self.thread_owner, self.room = context.step_timer, context.thread_owner, listing
        if store_of(game) is not None:
            raise UsageError(f"this {type(game).__name__} has been run before; make a new one")
        self.game = game
        self._schema = schema_of(game)
        self.store = store_type(self._schema, self, game)
        self.broadcast = Broadcast(self.store)
        self.seats = Seats(self.broadcast, shared_secret or seed)
        self._quotas = MemoryQuotas(self.broadcast.backpressure)
        self._context = context
        self._scales = TimeScaleLog(self._schema.ticks(_SCALES_KEPT_SECONDS))
        self.fixes = FixValidator(self.store, self._scales)
        self._catch_up = ProjectileCatchUp(self.broadcast.capture, self._scales)
        self._player_frame = PlayerFrame(self.store, self.seen_by)
        self._recorder = ReplayRecorder(record, self.store) if record else None
        self._controlled = [table for table in self.store.tables if table.shape.controlled]
        self._busy: list[Session] = []
        """The sessions that have calls or fixes for this tick."""
        self._catching_up: set[int] | None = None
        """While `predicted_step` runs for a past tick, the ids of the entities that it is for."""
        self._mode = AuthorityMode()
        self.starting: Work | None = None
        """An async `on_start` that has yet to end."""
        self.start_error: Exception | None = None
        self._autosave = Autosave(self.store, self.seats, save) if save else None

    @property
    def label(self) -> str:
        """What the log calls this game."""
        if self.room is None:
            return f"zone {self.zone.id}"
        return f"room '{self.room.name}'" if self.room.name else "the game"

    def start(self, mode: AuthorityMode | None = None) -> None:
        """Run the game's `on_start`, and load its save if it has one. This is a separate step so
        that a mode can use our parts. An async `on_start` begins at the first `run_tasks`.
        """
        self._mode = mode or self._mode
        self.seats.policy = self._mode.seat_policy
        if inspect.iscoroutine(result := self.game.on_start()):
            self.starting = Work(f"{type(self.game).__name__}.on_start", self._end_start)
            self.start_task(result, self.starting)
        else:
            self.load()

    def _end_start(self, result: Any, error: Exception | None) -> None:
        self.starting, self.start_error = None, error

    def load(self) -> None:
        """Call once `on_start` has ended. Raises `SaveError`."""
        if self._autosave:
            self._autosave.start()

    def start_task(self, coroutine: AnyCoroutine, work: Work) -> Any:
        """A player's `on_join` or call takes its first step at once, to keep their order.

        Other work is started by game code, which must not be interrupted.
        """
        self.thread_owner.check("the game")
        if self._catching_up is not None:  # The rest of the world has had this tick.
            return coroutine.close()
        self.tasks = self.tasks or self._context.task_runner.new_tasks(self, self.game)
        task = self.tasks.start(coroutine, work)
        if work.on_end and (work.joiner or work.caller):
            self.tasks.resume()
        return task

    def resume_tasks(self) -> None:
        if self.tasks:
            self.tasks.resume()

    def run_tasks(self, scale: float = 1.0) -> None:
        """Give the game's coroutines their turn. While it starts or stops, that is all its tick."""
        if self.tasks:
            self.tasks.pass_time(self._schema.dt * scale)
            self.tasks.resume()

    def run_tick(self, slipped: int) -> None:
        """Run the next tick. `slipped` is how many ticks in all have been skipped after stalls."""
        if self._mode.before_tick:
            self._mode.before_tick()
            self.timer.end("sharing")
        run_tick(
            self.store,
            self.tick + 1,
            update_players=self._update_players,
            run_calls=self._run_calls,
            inputs=self._inputs,
            entities=lambda method: self._simulated(self.store.having(method)),
            catch_up_projectiles=self._catch_up.run,
            step_game=self._mode.step_game,
        )
        self._end_tick(slipped, last=False)
        if self._mode.after_tick:
            self._mode.after_tick()
            self.timer.end("sharing")
        if self._autosave:
            self._autosave.after_tick()
            self.timer.end("saving")

    def _update_players(self) -> None:
        if self.tick % self._schema.ticks(REVIEW_SECONDS) == 0:
            self._quotas.review(self.seats.sessions, self.tick * self._schema.dt)
        # A game that is paused must still be able to finish its work when it closes.
        self.run_tasks(1.0 if self.seats.is_closing else self.time_scale)
        self.seats.update()
        self.resume_tasks()  # Each new `on_leave` begins in the tick in which its player left.

    def _run_calls(self) -> None:
        self._busy = begin_tick(self.seats.sessions, self.tick)
        for session in self._busy:
            if not self.seats.is_closing or session.connection.ending:
                run_calls(self.broadcast, self.seats, session)

    def _inputs(self) -> dict[Player, Input]:
        self._player_frame.begin_tick()
        self._scales.note(self.tick, self.time_scale)
        if not self.time_scale:
            self.fixes.pause(self._busy)
            for session in self.seats.sessions:
                session.inbox.inputs.pause()
            return {}
        playing = [bot for bot in self.seats.bots if not isinstance(bot, HeldSeat)]
        controls = {bot.player: bot.controls() for bot in playing}
        self.fixes.move(self._busy)
        if any(table.count for table in self._controlled):
            add_controls(self.seats.sessions, controls)
        return controls

    def _input_of(self, player: int) -> State | None:
        """A player's last input, as other clients may know it. None if they have no seat here."""
        if (seat := self.seats.taken.get(player)) is None:
            return None
        state = seat.inbox.state(seat.away) if isinstance(seat, Session) else seat.held
        return self._schema.controls.for_others(state)

    def _simulated(self, entities: Iterable[Any]) -> Iterable[Any]:
        """Leave out those that their owners move, since the server runs no code of theirs."""
        paths = self.fixes.paths
        return (entity for entity in entities if entity.id not in paths) if paths else entities

    def run_past_tick(
        self,
        tick: int,
        entities: list[Any],
        seat: Session | Bot | None,
        only_changing: Callable[[list[Any]], AbstractContextManager[None]],
    ) -> None:
        """Run a tick that the rest of the world has had, for entities that have missed it.

        `seat` is their player's. A session's current input must be the one for that tick. What the
        entities spawn is added to the list.

        The game's `predicted_step` runs as it does in prediction, since the rest of the world has
        had that too. `only_changing` is given the entities, and must undo its changes to the rest.
        """
        store, now, first_spawn = self.store, self.tick, len(self.store.spawned)

        def alive() -> list[Any]:
            return [each for each in entities + store.spawned[first_spawn:] if row_of(each) >= 0]

        def inputs() -> dict[Player, Input]:
            self._player_frame.begin_tick()
            self.fixes.move([seat] if isinstance(seat, Session) else [], alive())
            return {seat.player: seat.controls()} if seat else {}

        def having(method: str) -> Iterable[Any]:
            found = [each for each in alive() if hasattr(type(each), method)]
            return self._simulated(sorted(found, key=id_of))

        def step_game(store: Store) -> None:
            if store.schema.has_predicted_step:
                self._catching_up, self.is_authority = set(map(id_of, alive())), False
                try:
                    with only_changing(alive()):
                        run_predicted_step(store)
                finally:
                    self._catching_up, self.is_authority = None, True

        run_tick(
            store,
            tick,
            inputs=inputs,
            entities=having,
            catch_up_projectiles=self._catch_up.run,
            step_game=step_game,
        )
        entities[:] = alive()
        for entity in entities:
            store.table_of(entity).renew_references(entity)
        self.begin_tick(now)

    def run_last_calls(self, session: Session | None, slipped: int) -> None:
        """One more tick, in which nothing runs but all of this session's waiting calls."""
        self.begin_tick(self.tick + 1)
        if session:
            session.inbox.requests.lift_limits()
            run_calls(self.broadcast, self.seats, session)
        self._end_tick(slipped, last=True)

    def begin_last_tick(self, why: Disconnected, *, is_over: bool) -> None:
        """The bots of a game that is saved do not leave, since they play on after a restart."""
        self.begin_tick(self.tick + 1)
        self.seats.dismiss_all(why, unseat=is_over, keep_bots=self._autosave is not None)
        self.resume_tasks()

    def end_last_tick(self, slipped: int) -> None:
        self._end_tick(slipped, last=True)
        self.save()

    def save(self) -> None:
        """Save a game that has stopped, if it has a file."""
        if self._autosave:
            self._settle()
            self._autosave.save(is_last=True)

    def close_files(self, reason: str) -> None:
        """End the replay, and save no more."""
        if self._autosave:
            self._autosave.close()
        if self._recorder:
            self._recorder.file.end(reason)
            self._recorder = None

    def _settle(self) -> None:
        for problem in self.store.settle():
            self.guard.report(ValueError(problem))

    def _end_tick(self, slipped: int, *, last: bool) -> None:
        self.timer.end("game")
        self._settle()
        if not (last or self._schema.sends_at(self.tick)):
            return
        self.broadcast.prepare(
            self.tick, len(self.seats.audience), self.fixes.latest, self._input_of
        )
        if self.broadcast.capture.snapshots % _SORT_EVERY == 0:
            # Neighbours see the same entities, so in this order those are still in the cache.
            self.seats.audience.sort(key=lambda session: session.outbox.interest.locality())
        self._catch_up.remember()
        if self._recorder and not last:
            self._recorder.add_frame(self.tick)
        self.timer.end("capture")
        send_snapshots(self.seats.audience, self.tick, self.broadcast.calls, slipped, last)
        self.timer.end("snapshots")

    # What game code asks of its role

    def player(self, id: int) -> Player | None:
        if seat := self.seats.taken.get(id):
            return seat.player
        return self.seats.policy.player(id) if self.seats.policy else None

    def add_bot(self, play: Brain | None, hello: bytes) -> Player:
        return self.seats.add_bot(play, hello)

    def kick(self, player: Player, reason: str) -> None:
        if self._mode.forward_dismissal and player.id not in self.seats.taken:
            self._mode.forward_dismissal("kick", player.id, str(reason))
        self.thread_owner.check("the game")
        self.seats.dismiss(player, Cause.KICKED, kick_notice(reason))

    def ban(self, player: Player, reason: str, seconds: float, address: bool) -> None:
        if self._mode.forward_dismissal and player.id not in self.seats.taken:
            check_ban(reason, seconds)
            self._mode.forward_dismissal("ban", player.id, reason, seconds, bool(address))
            return
        self.seats.dismiss(player, Cause.BANNED, checked_ban_notice(player, reason, seconds))
        host = player.address if address else None
        host = host if host and origin_of(host) != LOOPBACK else None
        self._context.bans.add(key=player.key, address=host, reason=reason, seconds=seconds)
        if player.account:
            self._context.ban_account(player.account.id, reason, seconds)

    def before_attach(self, rider: Any, carrier: Any) -> None:
        self._player_frame.before_attach(self._actor, rider, carrier)

    def seen_by(self, player: Player) -> Rewind | None:
        session = self.seats.session_of(player)
        return session.outbox.rewind() if session else None

    def ordinary_id(self, count: int) -> int:
        is_predictable = self._schema.conditions and self.in_predictable_code
        return count | PREDICTABLE if is_predictable else count

    def spawned(self, entity: Any) -> None:
        if shape_of(entity).in_past and (slot := parts_of(entity.id)[1]) != NOBODY:
            for session in self.seats.sessions:
                if slot_of(session.player.id) == slot:
                    self._catch_up.add(entity, session.player, session.outbox.view_time().time)
                    break

    def _call_clients(self, call: RpcCall) -> None:
        target, rpc, arguments, to, slot = call
        if self._catching_up is not None and id_of(target) not in self._catching_up:
            return
        message = CallMessage.of(target, rpc, arguments)
        message.tick = self.tick
        if self._mode.route_call and not self._mode.route_call(call):
            return
        if self.tasks:
            self._keep_for_joiners(call)
        if to is None:
            audience = self.seats.everyone()
            if self._recorder:
                self._recorder.add_call(message.start() + arguments.data)
        else:
            found = map(self.seats.session_of, to)
            audience = frozenset(each for each in found if each and not each.has_left)
        public = to is None and not self._schema.interests[self.store.table_of(target).index]
        entity = None if target is self.game else target
        self.broadcast.add(OutgoingCall(message, entity, arguments, audience, public, slot))

    def _keep_for_joiners(self, call: RpcCall) -> None:
        """A player whose async `on_join` is running is sent these calls when it has ended: those
        that are aimed at them, and those to all that it makes, as a plain `on_join`'s would be.
        """
        work = work_of(self.tasks)
        for player in call.to if call.to is not None else [work.joiner] if work else []:
            if player and (held := self.seats.held_for_join(player)):
                held.calls.append(partial(self._call_joiner, call._replace(to=[player])))

    def _call_joiner(self, call: RpcCall) -> None:
        if row_of(call.target) >= 0:
            self._call_clients(call)
