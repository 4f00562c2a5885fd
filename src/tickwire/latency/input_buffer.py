"""The server's side of input: exactly one command a tick for each player.

An input is used on the tick that it names or not at all, so sending early, late or in bursts gains
nothing. The exception is a press: one that comes late is used on the next tick that has none.
"""

from collections import deque
from collections.abc import Iterator
from itertools import takewhile

from tickwire.codec.buffers import Malformed
from tickwire.latency import commands
from tickwire.latency.claims import Claims
from tickwire.latency.commands import Command, plain_moment, stand_in
from tickwire.latency.input_sender import MAX_WAITING_PRESSES
from tickwire.schema.schema import Schema
from tickwire.world.player import InputStats

_MAX_AHEAD_SECONDS = 30
_MAX_WAITING_FIXES = 1024
_FRESH_SECONDS = 0.25
"""A press that is later than this no longer brings its own aim and movement."""


class InputBuffer:
    def __init__(self, schema: Schema, tick: int, claims: Claims, stats: InputStats) -> None:
        self.current = self._last = Command(tick, schema.controls.neutral, plain_moment(tick))
        self._schema = schema
        self._claims = claims
        self._stats = stats
        self._fixes: deque[Command] = deque(maxlen=_MAX_WAITING_FIXES)
        self._newest = tick
        self._early: dict[int, Command] = {}
        self._late_presses: deque[Command] = deque(maxlen=MAX_WAITING_PRESSES)
        self._report: tuple[float, int] | None = None

    def read(self, payload: bytes, time: float) -> None:
        """`time` is the server's, in ticks."""
        tick = self.current.tick
        decoded = commands.decode(payload, tick, self._schema)
        new = list(takewhile(lambda command: command.tick > self._newest, decoded))
        if not new:
            return
        if new[0].tick > tick + self._schema.ticks(_MAX_AHEAD_SECONDS):
            raise Malformed("an input is too far ahead")
        self._newest = new[0].tick
        for command in reversed(new):
            self._claims.vet(command, time)
            if command.fixes:
                self._fixes.append(command)
            if command.tick > tick:
                self._early[command.tick] = command
                self._stats.waited += (command.tick - time) * self._schema.dt
                continue
            self._last = command
            if self._schema.controls.pressed(command.state):
                self._late_presses.append(command)
        report = (new[-1].tick - time, new[-1].tick)
        self._report = min(self._report or report, report)

    def take(self, tick: int) -> Command:
        controls = self._schema.controls
        if (command := self._early.pop(tick, None)) is not None:
            self._last = command
            self._stats.used += 1
        else:
            self._stats.missed += 1
            command = stand_in(self._last, tick, self._schema)
        if self._late_presses and not controls.pressed(command.state):
            late = self._late_presses.popleft()
            fresh = (tick - late.tick) * self._schema.dt <= _FRESH_SECONDS
            state = late.state if fresh else controls.with_presses(command.state, late.state)
            command = Command(tick, state, late.moment)
        self._stats.presses += controls.pressed(command.state)
        self.current = command
        return command

    def take_fixes(self) -> Iterator[Command]:
        """The commands with fixes whose ticks have come. A late fix is as good as any."""
        while self._fixes and self._fixes[0].tick <= self.current.tick:
            yield self._fixes.popleft()

    def report(self) -> tuple[int, int]:
        """The tick of the input that cut it finest since the last call, and its slack in 8ths."""
        slack, tick = self._report or (0.0, 0)
        self._report = None
        return tick, int(slack * 8 // 1)
