"""One tick's input with all that goes with it, and the packet that carries several.

A packet lists commands newest first, each as its differences from the one before it in the packet,
so the server can stop reading at the first one that it already has.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.lanes import State
from tickwire.schema.schema import Schema
from tickwire.transport.packets import expand
from tickwire.world.history import TIME_STEPS, Moment

HOLD_SECONDS = 0.5
"""How long missing input is taken to be the last input, before the controls are let go."""

_TIMES = 4
_FARTHEST = 1 << 48


@dataclass(slots=True)
class Command:
    tick: int
    state: State
    moment: Moment
    """What was on screen when it was given."""
    check: int | None = None
    """A digest of what the client predicts after this tick, if a snapshot follows it."""
    fixes: bytes = b""
    """For the entities whose owner is the sender."""


def plain_moment(time: float) -> Moment:
    return Moment(time, math.floor(time), math.ceil(time))


def stand_in(last: Command, tick: int, schema: Schema) -> Command:
    """The rule for a tick with no input. The client follows it too, for ticks that it skips."""
    held = (tick - last.tick) * schema.dt <= HOLD_SECONDS
    state = schema.controls.held(last.state) if held else schema.controls.let_go(last.state)
    return Command(tick, state, plain_moment(last.moment.time + tick - last.tick))


def encode(commands: Sequence[Command], schema: Schema) -> bytes:
    """`commands` are oldest first."""
    newest = commands[-1].tick
    writer = Writer()
    writer.raw((newest & 0xFFFF).to_bytes(2))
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
            writer.raw(command.check.to_bytes(2))
        if command.fixes:
            writer.sized(command.fixes)
        times, state = new_times, command.state
    return writer.finish()


def decode(payload: bytes, near: int, schema: Schema) -> Iterator[Command]:
    """Newest first. `near` is the server's tick."""
    reader, lanes = Reader(payload), schema.controls.layout.lanes
    newest = expand(int.from_bytes(reader.raw(2)), near)
    times, state = [0, newest, newest, newest], list(schema.controls.neutral)
    place, later = 0, newest + 1
    while reader.left():
        mask = reader.below(4 << _TIMES + len(lanes))
        for at in range(_TIMES):
            if mask & 4 << at:
                times[at] += reader.integer()
        for at, lane in enumerate(lanes):
            if mask & 4 << _TIMES + at:
                state[at] = reader.integer()
                if not lane.least <= state[at] <= lane.most:
                    raise Malformed("an input is out of range")
        check = int.from_bytes(reader.raw(2)) if mask & 1 else None
        fixes = reader.sized() if mask & 2 else b""
        lag, before, after, tick = times
        tick -= place
        if tick >= later or max(map(abs, times)) > _FARTHEST:
            raise Malformed("an input has an impossible time")
        yield Command(
            tick, tuple(state), Moment(tick - lag / TIME_STEPS, before, after), check, fixes
        )
        place, later = place + 1, tick
