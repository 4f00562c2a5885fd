"""The client's side of input: from frames to ticks, and onto the wire until it has arrived."""

from collections import deque

from tickwire.codec.lanes import State
from tickwire.latency import commands
from tickwire.latency.commands import Command
from tickwire.schema.inputs import Input
from tickwire.schema.kinds import Names
from tickwire.schema.schema import Schema
from tickwire.transport.packets import MAX_PAYLOAD
from tickwire.world.history import Moment

MAX_WAITING_PRESSES = 256


class InputSender:
    def __init__(self, schema: Schema, view: Names) -> None:
        self._schema = schema
        self._controls = schema.controls
        self._held = schema.controls.neutral
        self._press: tuple[State, Moment] | None = None
        """The frame of the first press since the last tick, with all the presses since."""
        self._press_began = 0.0
        self._saved: deque[tuple[State, Moment]] = deque(maxlen=MAX_WAITING_PRESSES)
        self._unacked: list[tuple[Command, int]] = []
        self._packets = 0
        self._view = view
        self._moment = commands.plain_moment(0)

    def give(self, controls: Input, moment: Moment | None, now: float, paused: bool) -> None:
        """One frame's controls. There is no moment, and no press, before the game is on screen."""
        state = self._controls.to_wire(controls)
        self._held = self._controls.held(state)
        if moment is None or not self._controls.pressed(state):
            return
        if self._press and paused and now - self._press_began >= self._schema.dt:
            # No ticks are running, but this is not the same tick's press.
            self._saved.append(self._press)
            self._press = None
        if self._press:
            first, moment = self._press
            state = self._controls.with_presses(first, tuple(map(max, first, state)))
        else:
            self._press_began = now
        self._press = (state, moment)

    def take(self, tick: int, moment: Moment) -> Command:
        state = self._held
        if self._press:
            (state, moment), self._press = self._press, None
        elif self._saved:
            pressed, moment = self._saved.popleft()
            state = self._controls.with_presses(state, pressed)
        # The server would refuse to go back in time, or to name what is out of sight.
        self._moment = moment if moment.time >= self._moment.time else self._moment
        command = Command(tick, self._controls.among(state, self._view), self._moment)
        self._unacked.append((command, self._packets))
        return command

    def packet(self, copies: int) -> tuple[bytes, int]:
        """The payload, and the newest tick in it as its receipt.

        An input is sent `copies` times, or until it is acknowledged if it must not be lost.
        """
        self._unacked = [
            (command, first_sent)
            for command, first_sent in self._unacked
            if self._packets - first_sent < copies
            or command.fixes
            or self._controls.pressed(command.state)
        ]
        self._packets += 1
        # Oldest first: the server takes only what is newer than all that it has seen.
        batch = [command for command, _ in self._unacked]
        while len(payload := commands.encode(batch, self._schema)) > MAX_PAYLOAD:
            del batch[len(batch) * 3 // 4 :]
        return payload, batch[-1].tick

    def acknowledge(self, tick: int) -> None:
        self._unacked = [entry for entry in self._unacked if entry[0].tick > tick]
