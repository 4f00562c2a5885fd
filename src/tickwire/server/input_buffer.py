"""The server's side of input: exactly one command a tick for each player.

An input is used on the tick that it names or not at all, so sending early, late or in bursts gains
nothing. There are two exceptions. An input with a press that comes late takes the place of the next
one that has none, so the press keeps the values that it was given with. Late deltas are added to
those of the next ticks.
"""

from collections import deque

from tickwire.codec.lanes import State
from tickwire.game.accessors import violations_of
from tickwire.game.player import Player
from tickwire.game.schema.schema import Schema
from tickwire.game.violations import Offence
from tickwire.replication import input_commands
from tickwire.replication.input_commands import MAX_LEAD, InputCommand, plain_moment, stand_in
from tickwire.replication.input_latch import MAX_WAITING_PRESSES
from tickwire.replication.snapshot_format import SnapshotHeader
from tickwire.server.delta_buffer import DeltaBuffer
from tickwire.server.view_time_validator import ViewTimeValidator

_MAX_WAITING_FIXES = 1024
_PRESSES_KEPT = 128


class InputBuffer:
    """Holds one client's inputs until their ticks come."""

    def __init__(self, schema: Schema, tick: int, max_rewind: int, player: Player) -> None:
        self.current = self._last = InputCommand(tick, schema.controls.neutral, plain_moment(tick))
        self._schema = schema
        self.view_times = ViewTimeValidator(schema, tick, max_rewind, player)
        self._stats, self._violation_log = player.inputs, violations_of(player)
        self._fixes: deque[InputCommand] = deque(maxlen=_MAX_WAITING_FIXES)
        self._newest = tick
        self._paused_at = 0
        """The last tick on which the game was paused."""
        self._early: list[InputCommand] = []
        """The commands for ticks that have yet to run, in order."""
        self.has_fixes = False
        self._late_presses: deque[InputCommand] = deque(maxlen=MAX_WAITING_PRESSES)
        self._layout, self._neutral = schema.controls.layout, schema.controls.neutral
        self._presses = schema.controls.presses
        self._dt, self._max_ahead = schema.dt, schema.ticks(MAX_LEAD)
        self._slack, self._slack_tick = 0.0, 0
        self.press_tick = 0
        """The tick that the current press was given for, or 0 if there is no press."""
        self.spent_presses: deque[int] = deque(maxlen=_PRESSES_KEPT)
        self.deltas = DeltaBuffer(schema) if schema.controls.deltas else None

    def start_from(self, state: State) -> None:
        """Use these controls until the first input comes."""
        self.current = self._last = InputCommand(self.current.tick, state, self.current.moment)

    def latest(self) -> State:
        """The newest controls that are due. The current ones may be those of a late press."""
        return self._last.state

    def last_drawn(self) -> float:
        """The current input's view time. A stand-in's is a guess, so then the last real one's."""
        return min(self.current.moment.time, self._last.moment.time)

    def read(self, payload: bytes, time: float) -> None:
        """Decode and buffer a packet's inputs. `time` is when it arrived, in server ticks."""
        tick = self.current.tick
        if (ahead := input_commands.newest_tick(payload, tick) - tick) > self._max_ahead:
            detail, seconds = "inputs outran the clock", ahead * self._dt
            self._violation_log.note(Offence.SPEED, "refused", detail, seconds=seconds)
            return
        new = input_commands.decode(payload, tick, self._newest, self._layout, self._neutral)
        if not new:
            return
        newest, oldest = new[0], new[-1]
        self._newest = newest.tick
        for command in reversed(new):
            self.view_times.check(command, time, tick)
            if command.fixes:
                self._fixes.append(command)
                self.has_fixes = True
            if self.deltas is not None:
                self.deltas.add(command, tick)
            if command.tick > tick:
                self._early.append(command)
                self._stats.waited += (command.tick - time) * self._dt
                continue
            self._last = command
            is_owed = command.tick > self._paused_at and self._is_pressed(command.state)
            if is_owed and command.tick not in self.spent_presses:
                self._late_presses.append(command)
        self.view_times.end_frame()
        if not self._slack_tick or oldest.tick - time < self._slack:
            self._slack, self._slack_tick = oldest.tick - time, oldest.tick

    def _is_pressed(self, state: State) -> bool:
        for at in self._presses:
            if state[at]:
                return True
        return False

    def take(self, tick: int) -> InputCommand:
        command, given_for = self._early[0] if self._early else None, tick
        while command is not None and command.tick < tick:  # the server has left those ticks out
            self._last = self._early.pop(0)
            command = self._early[0] if self._early else None
            if self._is_pressed(self._last.state):
                self._late_presses.append(self._last)
        if command is not None and command.tick == tick:
            self._last = self._early.pop(0)
            self._stats.used += 1
        else:
            self._stats.missed += 1
            command = stand_in(self._last, tick, self._schema)
        if self._late_presses and not self._is_pressed(command.state):
            late = self._late_presses.popleft()
            command, given_for = InputCommand(tick, late.state, late.moment), late.tick
        self.press_tick = given_for if self._is_pressed(command.state) else 0
        if self.press_tick:
            self._stats.presses += 1
            self.spent_presses.append(given_for)
        self.make_current(command, self.press_tick)
        return self.current

    def pause(self) -> None:
        """The game is paused, so no press or delta up to this tick is to be used after it."""
        self._paused_at = self.current.tick
        self._late_presses.clear()
        if self.deltas is not None:
            self.deltas.drop_through(self._paused_at)

    def take_over(self, spent: list[int], owed: list[InputCommand]) -> None:
        """After a handoff, skip the presses that are `spent`, and run those still `owed`."""
        self.spent_presses = deque(spent, maxlen=_PRESSES_KEPT)
        late = owed + [command for command in self._late_presses if command.tick not in spent]
        self._late_presses = deque(late, maxlen=MAX_WAITING_PRESSES)

    def make_current(self, command: InputCommand, press_tick: int) -> None:
        """Make a command the current one, with its tick's share of the deltas."""
        if self.deltas is not None:
            given, state = command, self.deltas.share(command.state, command.tick, press_tick)
            command = InputCommand(given.tick, state, given.moment)
            command.check = given.check
        self.current = command

    def take_fixes(self, through: int) -> list[InputCommand]:
        """The commands with fixes, up to this tick. A late fix is as good as any."""
        found = []
        while self._fixes and self._fixes[0].tick <= through:
            found.append(self._fixes.popleft())
        self.has_fixes = bool(self._fixes)
        return found

    def report(self, header: SnapshotHeader) -> None:
        """Tell the client which input since the last call came with the least time to spare."""
        header.report_tick, header.report_slack = self._slack_tick, int(self._slack * 8 // 1)
        self._slack, self._slack_tick = 0.0, 0
