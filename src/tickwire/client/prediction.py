"""The prediction loop.

The client runs its entities ahead of the server, and keeps their exact state for each tick. When a
snapshot shows that one of those was wrong, the server's state takes its place and the commands
since then are run again. While the server agrees, nothing is replayed.
"""

from collections import deque
from collections.abc import Callable

from tickwire.client.effects import EffectLog
from tickwire.client.fix_sender import FixSender
from tickwire.client.predicted_world import PredictedEntity, PredictedWorld, PredictionStatus
from tickwire.client.reconciler import Reconciler
from tickwire.client.roles import PredictionRole
from tickwire.client.view import View
from tickwire.codec.lanes import State
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.history import NEVER, ViewTime
from tickwire.game.player import Player
from tickwire.game.schema.inputs import Input
from tickwire.game.schema.shape import spliced
from tickwire.game.store import Store
from tickwire.game.tick import run_predicted_step, run_tick
from tickwire.replication.input_commands import InputCommand, prediction_digest

_LARGE_VALUE_SECONDS = 3.0
"""How late a large value can come and still be checked at its own tick."""
_HIDDEN_SECONDS = 0.3
"""A provisional entity that died here stays hidden this long, so the server's can die too."""
_IGNORING_ERRORS = ErrorGuard(lambda error: None)


class Predictor:
    """Runs the client's own entities ahead of the server, and replays them after a correction."""

    def __init__(self, view: View, effects: EffectLog) -> None:
        self.tick = view.receiver.newest
        self.world = world = PredictedWorld(view, PredictionRole(view.role, effects))
        self.reconciler = Reconciler(world, self._rerun)
        self.commands: dict[int, InputCommand] = {}
        """By tick, the commands for the ticks that no snapshot has reached."""
        self._large_value_ticks = world.schema.ticks(_LARGE_VALUE_SECONDS)
        self._old_commands: deque[InputCommand] = deque(maxlen=self._large_value_ticks)
        self._effects, self._players = effects, view.role.players
        self._grid_tables = [table for table in world.tables if table.shape.grids]
        self._must_replay = False
        self._fixes = FixSender(world)

    def advance(self, command: InputCommand, *, sent: bool) -> None:
        """Predict the next tick. `sent` is false for a stand-in, which the server never gets."""
        self.tick = command.tick
        self.commands[command.tick] = command
        self._old_commands.append(command)
        self._run(command, replaying=False)
        checked = [each for each in self.world.living() if each.status is PredictionStatus.CHECKED]
        if checked and self.world.schema.sends_at(command.tick):
            command.check = prediction_digest((each.layout, each.state) for each in checked)
        if sent:
            command.fixes = self._fixes.make(command.tick)

    def reconcile(self, now: float, enabled: bool) -> None:
        """Take in the newest snapshot."""
        world, tick = self.world, self.world.receiver.newest
        self._must_replay |= world.update_time_scale()
        self._fixes.note_pause()
        before = {each.id: (each.state, each.fade) for each in world.living()}
        differs = self.reconciler.examine(self.tick, enabled)
        world.take_snapshot(tick)
        self._fixes.take_server_changes()
        self.commands = {at: command for at, command in self.commands.items() if at > tick}
        self.tick = max(self.tick, tick)
        if differs or self._must_replay:
            self._must_replay = False
            world.roll_back(tick)
            self._effects.roll_back(tick)
            for command in self.commands.values():
                self._run(command, replaying=True)
        for each in world.living():
            if each.id in before:
                state, each.fade = before[each.id]
                each.fade.hide(state, each.state, now)
            each.history.forget_before(tick - (self._large_value_ticks if each.layout.blobs else 1))
        world.unhide(tick)

    def release_spawns(self, moment: ViewTime) -> list[PredictedEntity]:
        """Stop predicting the spawns that snapshots can now show. Returns the living ones."""
        reached = min(moment.before, self.world.receiver.settled)
        due = [
            each
            for each in self.world.predicted.values()
            if each.status is PredictionStatus.PROVISIONAL and each.born <= reached
        ]
        hidden_until = self.world.receiver.newest + self.world.schema.ticks(_HIDDEN_SECONDS)
        for each in due:
            self.world.release(each, 0 if each.died == NEVER else hidden_until)
        self.world.unhide(self.world.receiver.newest)
        return [each for each in due if each.died == NEVER]

    def _run(self, command: InputCommand, *, replaying: bool) -> None:
        def running() -> list[PredictedEntity]:
            skipped = PredictionStatus.OWNER_SENT if replaying else None
            return [each for each in self.world.living() if each.status is not skipped]

        if running():
            self._simulate(command, running)
            for each in running():
                self.world.record(each)

    def _rerun(self, each: PredictedEntity, start: int, state: State, end: int) -> State:
        """Run one entity forward from a state that came late, and return its state at `end`.

        What this does to other entities is undone by the replay that follows.
        """
        world = self.world
        if each.died != NEVER:
            return state
        # What the old states name may have gone since, so errors here are not the game's.
        guard, world.role.guard, world.role.muted = world.role.guard, _IGNORING_ERRORS, True
        each.table.load(each.entity, state)
        each.history.put(start, state)
        for command in self._old_commands:
            if start < command.tick <= end:
                self._simulate(command, lambda: [each])
                new, old = each.table.save(each.entity), each.history.at(command.tick) or state
                # Its other fields have been checked since, so the history has them right.
                state = spliced(old, new, each.table.shape.stepped_lanes)
                each.table.load(each.entity, state)
                if command.tick < end:
                    each.history.put(command.tick, state)
        world.role.guard, world.role.muted = guard, False
        self._must_replay = True
        return state

    def _simulate(
        self, command: InputCommand, running: Callable[[], list[PredictedEntity]]
    ) -> None:
        world = self.world

        def inputs() -> dict[Player | None, Input]:
            world.look(command.moment)
            world.renew_references(running())
            world.set_up_adopted()
            controls = world.schema.controls.from_wire(command.state, world)
            return {world.player(world.receiver.player): controls}

        def having(method: str) -> list[object]:
            return [each.entity for each in running() if hasattr(each.table.shape.cls, method)]

        def step_game(store: Store) -> None:
            run_predicted_step(store)
            if store.schema.has_predicted_step:
                world.undo_changes_to_owner_sent(running())

        with self._players.using(world):
            run_tick(world, command.tick, inputs=inputs, entities=having, step_game=step_game)
        if self._grid_tables:
            world.cells.collect(self._grid_tables, command.tick, keep=not world.role.muted)
        world.renew_references(running())  # The server does this at the end of each tick.
