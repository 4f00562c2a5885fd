"""The server's side of input: exactly one command a tick for each player.

An input is used on the tick that it names or not at all, so sending early, late or in bursts gains
nothing. There are two exceptions. An input with a press that comes late takes the place of the next
one that has none, so the press keeps the values that it was given with. Late deltas are added to
those of the next ticks.
"""

from collections import deque
from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.accessors import violations_of
from tickwire.game.player import Player
from tickwire.game.schema.schema import Schema
from tickwire.game.violations import Offence
from tickwire.replication import input_commands
from tickwire.replication.input_commands import (
    MAX_LEAD,
    InputCommand,
    InputDecoder,
    ReceivedInput,
    plain_moment,
    stand_in,
)
from tickwire.replication.input_latch import MAX_WAITING_PRESSES
from tickwire.replication.snapshot_format import SnapshotHeader
from tickwire.server.delta_buffer import DeltaBuffer
from tickwire.server.view_time_validator import ViewTimeValidator

_MAX_WAITING_FIXES = 1024
_PRESSES_KEPT = 128
_UNUSED: deque[Any] = deque(maxlen=0)
"""Stands in for a queue of presses or fixes that is not needed, since an empty deque is large."""


class InputBuffer:
    """Holds one client's inputs until their ticks come."""

    def __init__(self, schema: Schema, tick: int, max_rewind: int, player: Player) -> None:
        self._last = ReceivedInput(len(schema.controls.neutral))
        """The newest input that is due."""
        self._current: InputCommand | None = None
        """The current command. None means that it is `_last`, and that nobody has asked for it."""
        self._start_from(InputCommand(tick, schema.controls.neutral, plain_moment(tick)))
        self._schema = schema
        self.view_times = ViewTimeValidator(schema, tick, max_rewind, player)
        self._stats, self._violation_log = player.inputs, violations_of(player)
        self._fixes: deque[InputCommand] = _UNUSED
        self._newest = tick
        self._paused_at = 0
        """The last tick on which the game was paused."""
        self._early: ReceivedInput | None = None
        self._last_early: ReceivedInput | None = None
        """These are the ends of the chain of inputs for ticks that have yet to run."""
        self.has_fixes = False
        self._decoder = InputDecoder(schema.controls.layout, schema.controls.neutral)
        self._presses = schema.controls.presses
        self._dt, self._max_ahead = schema.dt, schema.ticks(MAX_LEAD)
        self._slack, self._slack_tick = 0.0, 0
        self.press_tick = 0
        """The tick that the current press was given for, or 0 if there is no press."""
        self._late_presses: deque[InputCommand] = _UNUSED
        self.spent_presses: deque[int] = _UNUSED
        if self._presses:
            self._late_presses = deque(maxlen=MAX_WAITING_PRESSES)
            self.spent_presses = deque(maxlen=_PRESSES_KEPT)
        self.deltas = DeltaBuffer(schema) if schema.controls.deltas else None

    def parts(self) -> list[Any]:
        """The objects that nearly every input uses, to be prefetched."""
        parts = [self, self.view_times, self._stats, self._last, *self._decoder.parts()]
        return parts + input_commands.first_of_chain(self._early)

    def start_from(self, state: State) -> None:
        """Use these controls until the first input comes."""
        self._start_from(InputCommand(self.tick, state, self.current.moment))

    def _start_from(self, command: InputCommand) -> None:
        self._last.load(command)
        self._set_current(command)

    def _set_current(self, command: InputCommand) -> None:
        self._current = command
        self.tick, self.drawn = command.tick, command.moment.time
        self.check = -1 if command.check is None else command.check
        """These three are the current command's tick, view time and digest."""

    @property
    def current(self) -> InputCommand:
        if self._current is None:
            self._current = self._last.command()
        return self._current

    def state(self) -> State:
        """The current controls."""
        return self._last.state() if self._current is None else self._current.state

    def latest(self) -> State:
        """The newest controls that are due. The current ones may be those of a late press."""
        return self._last.state()

    def last_drawn(self) -> float:
        """The current input's view time. A stand-in's is a guess, so then the last real one's."""
        return min(self.drawn, self._last.time)

    def oldest_drawn(self) -> int:
        """The earliest tick that the current input, or any after it, can have had on screen."""
        if len(self._presses) > 0 and self._late_presses:
            return 0
        return int(max(self.last_drawn(), 0.0))

    def read(self, payload: bytes, time: float) -> None:
        """Decode and buffer a packet's inputs. `time` is when it arrived, in server ticks."""
        ahead = input_commands.newest_tick(payload, self.tick) - self.tick
        if ahead > self._max_ahead:
            detail, seconds = "inputs outran the clock", ahead * self._dt
            self._violation_log.note(Offence.SPEED, "refused", detail, seconds=seconds)
            return
        following = self._decoder.decode(payload, self.tick, self._newest)
        if following is None:
            return
        if not self._slack_tick or following.tick - time < self._slack:
            self._slack, self._slack_tick = following.tick - time, following.tick
        while following is not None:
            received, following = following, following.next
            self._add(received, time)
        self.view_times.end_frame()

    def _add(self, received: ReceivedInput, time: float) -> None:
        self._newest, received.next = received.tick, None
        self.view_times.check(received, time, self.tick)
        if received.fixes:
            if self._fixes is _UNUSED:
                self._fixes = deque(maxlen=_MAX_WAITING_FIXES)
            self._fixes.append(received.command())
            self.has_fixes = True
        if self.deltas is not None:
            self.deltas.add(received.command(), self.tick)
        if received.tick > self.tick:
            if self._last_early is None:
                self._early = received
            else:
                self._last_early.next = received
            self._last_early = received
            self._stats.waited += (received.tick - time) * self._dt
            return
        self._current = self.current  # It may be the input that is about to be replaced.
        self._decoder.release(self._last)
        self._last = received
        is_owed = received.tick > self._paused_at and self._last_is_pressed()
        if is_owed and received.tick not in self.spent_presses:
            self._late_presses.append(received.command())

    def _last_is_pressed(self) -> bool:
        for at in self._presses:
            if self._last.lanes[at]:
                return True
        return False

    def _take_early(self, tick: int) -> bool:
        """If the first early input is for this tick or before it, make that `_last`."""
        if self._early is None or self._early.tick > tick:
            return False
        self._decoder.release(self._last)
        self._last, self._early = self._early, self._early.next
        self._last.next = None
        if self._early is None:
            self._last_early = None
        return True

    def take(self, tick: int) -> None:
        """Make this tick's input the current one."""
        while self._take_early(tick - 1):  # The server has left those ticks out.
            if self._last_is_pressed():
                self._late_presses.append(self._last.command())
        if not self._take_early(tick):
            self._stats.missed += 1
            self._take_command(stand_in(self._last.command(), tick, self._schema))
            return
        self._stats.used += 1
        has_press = len(self._presses) > 0 and (self._last_is_pressed() or bool(self._late_presses))
        if has_press or self.deltas is not None:
            self._take_command(self._last.command())
        else:
            self._current, self.press_tick = None, 0
            self.tick, self.drawn, self.check = tick, self._last.time, self._last.check

    def _take_command(self, command: InputCommand) -> None:
        """Make a command current, or else a late press in its place."""
        given_for, is_pressed = command.tick, self._schema.controls.pressed
        if self._late_presses and not is_pressed(command.state):
            late = self._late_presses.popleft()
            command, given_for = InputCommand(command.tick, late.state, late.moment), late.tick
        self.press_tick = given_for if is_pressed(command.state) else 0
        if self.press_tick:
            self._stats.presses += 1
            self.spent_presses.append(given_for)
        self.make_current(command, self.press_tick)

    def pause(self) -> None:
        """The game is paused, so no press or delta up to this tick is to be used after it."""
        self._paused_at = self.tick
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
        self._set_current(command)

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
