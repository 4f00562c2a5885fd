"""One tick's input with all that goes with it, and the packet that carries several.

A packet lists commands newest first, each as its differences from the one before it in the packet,
so the server can stop reading at the first one that it already has.
"""

import math
from collections.abc import Iterable, Sequence

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.lanes import Layout, State
from tickwire.game.history import TIME_STEPS, ViewTime
from tickwire.game.schema.inputs import HOLD_SECONDS
from tickwire.game.schema.schema import Schema
from tickwire.transport import packets

MAX_LEAD = 10.0
"""The most seconds by which a client runs ahead of its newest snapshot."""

_TIMES = 4
_FARTHEST = 1 << 48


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


def decode(
    payload: bytes, near: int, after: int, layout: Layout, neutral: State
) -> list[InputCommand]:
    """The commands for ticks later than `after`, newest first. `near` is the server's tick."""
    found: list[InputCommand] = []
    reader, state = Reader(payload), neutral
    newest = before = following = named = newest_tick(reader.raw(2), near)
    lag, later = 0, newest + 1
    while reader.left():
        mask = reader.natural()
        if mask >> 2 + _TIMES + len(layout.lanes):
            raise Malformed("an input has an unknown field")
        lag += _change(reader, mask & 4)
        before += _change(reader, mask & 8)
        following += _change(reader, mask & 16)
        named += _change(reader, mask & 32)
        tick = named - len(found)
        if tick >= later or max(abs(lag), abs(before), abs(following), abs(named)) > _FARTHEST:
            raise Malformed("an input has an impossible time")
        if tick <= after:
            break
        state = _read_state(reader, mask >> 2 + _TIMES, layout, state)
        command = InputCommand(tick, state, ViewTime(tick - lag / TIME_STEPS, before, following))
        if mask & 1:
            command.check = reader.fixed(2)
        if mask & 2:
            command.fixes = reader.sized()
        found.append(command)
        later = tick
    return found


def _change(reader: Reader, given: int) -> int:
    if not given:
        return 0
    return min(max(reader.integer(), -4 * _FARTHEST), 4 * _FARTHEST)


def _read_state(reader: Reader, mask: int, layout: Layout, before: State) -> State:
    if not mask:
        return before
    items = list(before)
    for at in range(len(items)):
        if mask >> at & 1:
            lane, value = layout.lanes[at], reader.integer()
            if not lane.least <= value <= lane.most:
                raise Malformed("an input is out of range")
            items[at] = value
    return tuple(items)
