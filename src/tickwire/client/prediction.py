"""The prediction loop.

The client runs its entities ahead of the server, and keeps their exact state for each tick. When a
snapshot shows that one of those was wrong, the server's state takes its place and the commands
since then are run again. While the server agrees, nothing is replayed.

Another player's entity is run with a *guess* at their input: the last one that the server has had.
"""

from collections import deque
from collections.abc import Callable

from tickwire.client.correction_fades import CorrectionFades
from tickwire.client.effects import EffectLog
from tickwire.client.fix_sender import FixSender
from tickwire.client.guess_delays import GuessDelays
from tickwire.client.level_changes import LevelChanges
from tickwire.client.predicted_entity import PredictedEntity, PredictionStatus
from tickwire.client.predicted_world import PredictedWorld
from tickwire.client.reconciler import Reconciler
from tickwire.client.roles import PredictionRole
from tickwire.client.view import View
from tickwire.codec.lanes import State
from tickwire.game.history import NEVER, ViewTime
from tickwire.game.player import Player
from tickwire.game.schema.inputs import Input
from tickwire.game.schema.shape import OWNER, spliced
from tickwire.game.store import Store
from tickwire.game.tick import run_predicted_step, run_tick
from tickwire.replication.input_commands import InputCommand, prediction_digest

_LARGE_VALUE_SECONDS = 3.0
"""How late a large value can come and still be checked at its own tick."""
_HIDDEN_SECONDS = 0.3
"""A provisional entity that died here stays hidden this long, so the server's can die too."""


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
        self._view, self._effects, self._players = view, effects, view.role.players
        self._grid_tables = [table for table in world.tables if table.shape.grids]
        self._must_replay = False
        self._fixes = FixSender(world)
        self.levels, self.delays = LevelChanges(world), GuessDelays(world)
        self._stopped_at = NEVER
        """The tick that would take the player to another level, and is left to the server."""
        self._last_send = self.tick
        """The last tick that has been predicted, and that a snapshot follows."""

    def advance(self, command: InputCommand, *, sent: bool) -> None:
        """Predict the next tick. `sent` is false for a stand-in, which the server never gets."""
        self.tick = command.tick
        self.commands[command.tick] = command
        self._old_commands.append(command)
        self._run(command, replaying=False)
        if self.world.schema.sends_at(command.tick):
            command.check, self._last_send = self._digest(), command.tick
        if sent:
            command.fixes = self._fixes.make(command.tick)

    def _digest(self) -> int | None:
        """This covers the same entities as the server's, which `ClientOutbox` makes."""
        states = [
            (each.layout, each.state)
            for each in self.world.living()
            if each.status is PredictionStatus.CHECKED
            and (self.world.is_always_sent(each) or each.has_moved(self._last_send))
        ]
        return prediction_digest(states) if states else None

    def reconcile(self, now: float, drawn: float, enabled: bool, *, is_new_level: bool) -> None:
        """Take in the newest snapshot. `drawn` is the tick that the last frame showed."""
        world, tick = self.world, self.world.receiver.newest
        self._must_replay |= world.update_time_scale()
        self._fixes.note_pause()
        self.tick, predicted_to = max(self.tick, tick), min(self.tick, self._stopped_at - 1)
        fades = CorrectionFades(world, self._view, min(max(drawn, tick), self.tick), now)
        guessed = self.delays.guessed_paths(self.tick)
        differs = self.reconciler.examine(predicted_to, enabled)
        world.take_snapshot(tick)
        self._fixes.take_server_changes()
        self.commands = {at: command for at, command in self.commands.items() if at > tick}
        if differs or is_new_level or self._must_replay or self._stopped_at <= tick:
            self._replay(tick)
            speed = self.delays.note_replay(guessed)
            fades.start(speed, self.levels.is_carried_over if is_new_level else None)
        elif self._fixes.applies:
            fades.start(0.0)
        for each in world.living():
            each.history.forget_before(tick - (self._large_value_ticks if each.layout.blobs else 1))
        world.unhide(tick)

    def _replay(self, tick: int) -> None:
        """Go back to this tick, and run the commands since then again."""
        self._must_replay, self._stopped_at = False, NEVER
        self.world.unhide(tick)
        self.world.roll_back(tick)
        self._effects.roll_back(tick)
        for command in self.commands.values():
            self._run(command, replaying=True)

    def release_spawns(self, moment: ViewTime) -> None:
        """Stop predicting the spawns that snapshots can now show."""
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

    def _run(self, command: InputCommand, *, replaying: bool) -> None:
        world, tick = self.world, command.tick

        def running(method: str | None) -> list[PredictedEntity]:
            found = world.having(method)
            if replaying and self._fixes.applies:
                return [each for each in found if each.status is not PredictionStatus.OWNER_SENT]
            return found

        if tick >= self._stopped_at or not running(None):
            return
        self._simulate(command, running)
        for each in running(None):
            world.record(each)
        if self.levels.applies and any(
            self.levels.takes_player_away(e, tick) for e in world.living()
        ):
            self._stopped_at = tick
            world.roll_back(tick - 1)

    def _rerun(self, each: PredictedEntity, start: int, state: State, end: int) -> State:
        """Run one entity forward from a state that came late, and return its state at `end`.

        What this does to other entities is undone by the replay that follows.
        """
        world = self.world
        if each.died != NEVER:
            return state
        world.role.muted = True
        each.table.load(each.entity, state)
        each.history.put(start, state)
        for command in self._old_commands:
            if start < command.tick <= end:
                self._simulate(command, lambda method: [each] if each.has(method) else [])
                new, old = each.table.save(each.entity), each.history.at(command.tick) or state
                # Its other fields have been checked since, so the history has them right.
                state = spliced(old, new, each.table.shape.stepped_lanes)
                each.table.load(each.entity, state)
                if command.tick < end:
                    each.history.put(command.tick, state)
        world.role.muted = False
        world.role.act(None)
        self._must_replay = True
        return state

    def _simulate(
        self, command: InputCommand, running: Callable[[str | None], list[PredictedEntity]]
    ) -> None:
        world = self.world

        def inputs() -> dict[Player | None, Input]:
            world.look(self.levels.within(command.moment))
            world.renew_references(running(None))
            world.set_up_adopted()
            # Predicted code may have given one away, so each guess is for the owner that it had.
            guessed = [each for each in running("control") if each.guess]
            states = {world.player(each.agreed[OWNER]): each.guess for each in guessed}
            states[world.player(world.receiver.player)] = command.state
            from_wire = world.schema.controls.from_wire
            return {player: from_wire(state, world) for player, state in states.items()}

        def having(method: str) -> list[object]:
            return [each.entity for each in running(method)]

        def step_game(store: Store) -> None:
            run_predicted_step(store)
            if store.schema.has_predicted_step:
                world.undo_changes_to_owner_sent(running(None))

        with self._players.using(world):
            run_tick(world, command.tick, inputs=inputs, entities=having, step_game=step_game)
        if self._grid_tables:
            world.cells.collect(self._grid_tables, command.tick, keep=not world.role.muted)
        world.renew_references(running(None))  # The server does this at the end of each tick.
