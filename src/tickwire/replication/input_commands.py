"""One tick's input with all that goes with it, and the packet that carries several.

A packet lists commands newest first, each as its differences from the one before it in the packet,
so the server can stop reading at the first one that it already has.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.lanes import Layout, State
from tickwire.game.history import TIME_STEPS, ViewTime
from tickwire.game.schema.inputs import HOLD_SECONDS, MAX_INPUT_LANES
from tickwire.game.schema.schema import Schema
from tickwire.transport import packets

MAX_LEAD = 10.0
"""The most seconds by which a client runs ahead of its newest snapshot."""

_TIMES = 4
_FARTHEST = 1 << 48
_MOST_SPARE = 8
_NO_LANES = [0] * MAX_INPUT_LANES


class InputCommand:
    """One tick's input from a client, with its view time, prediction digest and fixes."""

    def __init__(self, tick: int, state: State, moment: ViewTime) -> None:
        self.tick = tick
        self.state = state
        self.moment = moment
        """The time that was on screen when the input was given."""
        self.check: int | None = None
        """A digest of what the client predicts after this tick, if a snapshot follows it."""
        self.fixes = b""
        """The encoded dead reckoning fixes of the entities that this client moves itself."""


class ReceivedInput:
    """A command as the server holds it until its tick: in numbers alone, and in an object that is
    then used for a later one. Whatever keeps a command for longer asks for an `InputCommand`.
    """

    def __init__(self, count: int) -> None:
        self.tick = self.before = self.after = 0
        self.time = 0.0
        self.check = -1
        """As in `InputCommand`, with -1 for none."""
        self.fixes = b""
        self.count, self.lanes = count, _NO_LANES.copy()
        self.next: ReceivedInput | None = None
        """The next in a chain of inputs: a later one, or another that is spare."""

    def set_plain_time(self, time: float) -> None:
        moment = plain_moment(time)
        self.time, self.before, self.after = time, moment.before, moment.after

    def state(self) -> State:
        return tuple([self.lanes[at] for at in range(self.count)])

    def command(self) -> InputCommand:
        moment = ViewTime(self.time, self.before, self.after)
        command = InputCommand(self.tick, self.state(), moment)
        command.check, command.fixes = None if self.check < 0 else self.check, self.fixes
        return command

    def load(self, command: InputCommand) -> None:
        moment, self.tick = command.moment, command.tick
        self.time, self.before, self.after = moment.time, moment.before, moment.after
        for at in range(self.count):
            self.lanes[at] = command.state[at]


def first_of_chain(received: ReceivedInput | None) -> list[Any]:
    found: list[Any] = []
    while received is not None and len(found) < 4:
        found.append(received)
        received = received.next
    return found


def prediction_digest(states: Iterable[tuple[Layout, State]]) -> int:
    """Sixteen bits that stand for the exact states of a player's entities, in id order."""
    digest = 0
    for layout, exact in states:
        digest = layout.digest(exact, digest)
    return digest & 0xFFFF


def plain_moment(time: float) -> ViewTime:
    """A view time for a client that is taken to have a snapshot of every tick."""
    return ViewTime(time, math.floor(time), math.ceil(time))


def stand_in(last: InputCommand, tick: int, schema: Schema) -> InputCommand:
    """The command for a tick with no input. The client uses it too, for ticks that it skips."""
    held = (tick - last.tick) * schema.dt <= HOLD_SECONDS
    state = schema.controls.held(last.state) if held else schema.controls.let_go(last.state)
    return InputCommand(tick, state, plain_moment(last.moment.time + tick - last.tick))


def encode(commands: Sequence[InputCommand], schema: Schema) -> bytes:
    """Pack commands, which are given oldest first, into one payload."""
    newest = commands[-1].tick
    writer = Writer()
    writer.fixed(newest & 0xFFFF, 2)
    times, state = (0, newest, newest, newest), schema.controls.neutral
    for place, command in enumerate(reversed(commands)):
        moment = command.moment
        lag = round((command.tick - moment.time) * TIME_STEPS)
        new_times = (lag, moment.before, moment.after, command.tick + place)
        changes = [new - old or None for new, old in zip(new_times, times, strict=True)]
        changes += [None if a == b else a for a, b in zip(command.state, state, strict=True)]
        mask = sum(4 << at for at, change in enumerate(changes) if change is not None)
        writer.natural(mask | bool(command.fixes) << 1 | (command.check is not None))
        for change in changes:
            if change is not None:
                writer.integer(change)
        if command.check is not None:
            writer.fixed(command.check, 2)
        if command.fixes:
            writer.sized(command.fixes)
        times, state = new_times, command.state
    return writer.finish()


def newest_tick(payload: bytes, near: int) -> int:
    if len(payload) < 2:
        raise Malformed("cut short")
    return packets.expand(payload[0] << 8 | payload[1], near)


class InputDecoder:
    """Reads packets of inputs into `ReceivedInput` objects, which it uses again once released."""

    def __init__(self, layout: Layout, neutral: State) -> None:
        self._layout, self._neutral = layout, neutral
        self._reader = Reader(b"")
        self._spare: ReceivedInput | None = None
        self._spares = 0

    def parts(self) -> list[Any]:
        return [self, self._reader, *first_of_chain(self._spare)]

    def decode(self, payload: bytes, near: int, after: int) -> ReceivedInput | None:
        """The chain of inputs later than `after`, oldest first. `near` is the server's tick."""
        first, reader, count = None, self._reader, 0
        newest = before = following = named = newest_tick(payload, near)
        reader.begin(payload)
        reader.fixed(2)
        lag, later = 0, newest + 1
        while reader.left():
            mask = reader.natural()
            if mask >> 2 + _TIMES + len(self._neutral):
                raise Malformed("an input has an unknown field")
            lag += _change(reader, mask & 4)
            before += _change(reader, mask & 8)
            following += _change(reader, mask & 16)
            named += _change(reader, mask & 32)
            tick = named - count
            if tick >= later or max(abs(lag), abs(before), abs(following), abs(named)) > _FARTHEST:
                raise Malformed("an input has an impossible time")
            if tick <= after:
                break
            received = self._take_spare()
            received.tick, received.time = tick, tick - lag / TIME_STEPS
            received.before, received.after, received.next = before, following, first
            self._read_lanes(mask >> 2 + _TIMES, received)
            received.check = reader.fixed(2) if mask & 1 else -1
            received.fixes = reader.sized() if mask & 2 else b""
            first, count, later = received, count + 1, tick
        reader.begin(b"")
        return first

    def _read_lanes(self, mask: int, received: ReceivedInput) -> None:
        """A lane that is not in the mask is as it is in the next input, or else neutral."""
        for at in range(received.count):
            if mask >> at & 1:
                lane, value = self._layout.lanes[at], self._reader.integer()
                if not lane.least <= value <= lane.most:
                    raise Malformed("an input is out of range")
                received.lanes[at] = value
            elif received.next is not None:
                received.lanes[at] = received.next.lanes[at]
            else:
                received.lanes[at] = self._neutral[at]

    def _take_spare(self) -> ReceivedInput:
        if self._spare is None:
            return ReceivedInput(len(self._neutral))
        received, self._spare, self._spares = self._spare, self._spare.next, self._spares - 1
        return received

    def release(self, received: ReceivedInput) -> None:
        received.next = None
        if self._spares < _MOST_SPARE:
            received.next, self._spare, self._spares = self._spare, received, self._spares + 1


def _change(reader: Reader, given: int) -> int:
    if not given:
        return 0
    return min(max(reader.integer(), -4 * _FARTHEST), 4 * _FARTHEST)
