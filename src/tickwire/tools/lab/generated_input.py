"""Input and arguments for any game, made from its declarations, and whether they reach it."""

import contextlib
import itertools
import math
import random
from collections.abc import Iterator
from typing import Any

import tickwire as tw
from tickwire.codec.buffers import Malformed
from tickwire.game.accessors import shape_of
from tickwire.game.game import schema_of
from tickwire.game.schema.bytearray_kind import ByteArray
from tickwire.game.schema.choice_kinds import Bool, EnumKind, LiteralKind
from tickwire.game.schema.containers import CollectionKind
from tickwire.game.schema.kinds import FieldKind, SizedKind
from tickwire.game.schema.number_kinds import Float, Int, Rotation
from tickwire.game.schema.records import RecordKind
from tickwire.game.schema.references import EMPTY_RESOLVER, Reference
from tickwire.game.schema.signatures import RpcSignature
from tickwire.game.schema.table_kinds import DictOf
from tickwire.game.schema.text_kinds import Text
from tickwire.game.schema.unions import UnionOf
from tickwire.testing import Simulation

_PRESSES_A_SECOND = 4
_SECONDS_TO_GET_IN = 5
_HELLO_TRIES = 20


def _span(kind: Any) -> tuple[float, float]:
    if isinstance(kind, Float) and kind.lane.turn:
        return 0, kind.lane.turn
    return (kind.low, kind.high) if kind.high - kind.low < 1e6 else (-1, 1)


def _swept(kind: FieldKind, shares: Iterator[float]) -> Any:
    """A control's value. Each of its parts takes the next share, from 0 to 1, of its range."""
    if isinstance(kind, RecordKind):
        return kind.build([_swept(member, shares) for member in kind.inner])
    share = next(shares)
    if isinstance(kind, UnionOf):
        return _swept(kind.inner[round(share * (len(kind.inner) - 1))], shares)
    if isinstance(kind, Float | Int):
        low, high = _span(kind)
        value = high if share == 1 else low + (high - low) * share
        return round(value) if isinstance(kind, Int) else value
    if isinstance(kind, EnumKind | LiteralKind):
        return kind.from_cell(round(share * kind.lanes[0].most), EMPTY_RESOLVER)
    return share > 0.5 if isinstance(kind, Bool) else kind.zero


def _part(kind: FieldKind, value: Any, share: float) -> Any:
    """A delta's range is for a whole tick, so a shorter frame gives only its share."""
    if isinstance(kind, RecordKind):
        leaves = [
            _part(k, v, share)
            for (_, k), v in zip(kind.leaves(""), kind.flatten(value), strict=True)
        ]
        return kind.assemble(iter(leaves), None)
    return round(value * share) if isinstance(kind, Int) else value * share


def max_input(game: type[tw.Game]) -> tw.Input:
    """Every number at the top of its range, and every switch on."""
    controls = game.controls()
    for field in schema_of(game).controls.fields:
        if isinstance(field.kind, Float | Int | Bool | RecordKind | UnionOf):
            setattr(controls, field.name, _swept(field.kind, itertools.repeat(1.0)))
    return controls


def any_value(kind: FieldKind, game: tw.Game, rng: random.Random) -> Any:
    """A random value of this kind, for an RPC's argument."""
    if isinstance(kind, Float | Int):
        value = rng.uniform(*_span(kind)) * (1 if kind.high - kind.low < 1e6 else 20)
        return kind.clamp(round(value) if isinstance(kind, Int) else value)
    if isinstance(kind, Bool | EnumKind | LiteralKind):
        return kind.from_cell(rng.randint(0, kind.lanes[0].most), EMPTY_RESOLVER)
    if isinstance(kind, UnionOf):
        return any_value(rng.choice(kind.inner), game, rng)
    if isinstance(kind, RecordKind):
        return kind.build([any_value(member, game, rng) for member in kind.inner])
    if isinstance(kind, Reference):
        things = [*game.players, *game.world.all(tw.Entity)]
        return rng.choice([thing for thing in things if kind.fits(thing)] or [None])
    count = min(rng.randint(1, 4), kind.max_length or 4) if isinstance(kind, SizedKind) else 0
    if isinstance(kind, DictOf):
        return {
            any_value(kind.key, game, rng): any_value(kind.value, game, rng) for _ in range(count)
        }
    if isinstance(kind, ByteArray):
        return bytearray(rng.randbytes(count))
    if isinstance(kind, CollectionKind):
        return kind.cls([any_value(kind.item, game, rng) for _ in range(count)])
    if isinstance(kind, Text):
        return "".join(rng.choices("abcde", k=count))
    return rng.randbytes(count) if isinstance(kind, SizedKind) else kind.zero


def any_call(
    game: tw.Game, player: tw.Player, rng: random.Random
) -> tuple[Any, RpcSignature, dict[str, Any]] | None:
    """The target, the RPC and the arguments of a random call to the server, if there is one."""
    targets: list[Any] = [game, *(e for e in game.world.all(tw.Entity) if e.owner is player)]
    choices = [(t, rpc) for t in targets for rpc in shape_of(t).rpcs if rpc.to == "server"]
    if not choices:
        return None
    target, rpc = rng.choice(choices)
    try:
        return target, rpc, {name: any_value(kind, game, rng) for name, kind in rpc.kinds.items()}
    except (TypeError, ValueError):
        return None


def any_hello(game: type[tw.Game], seed: int) -> Any:
    """A random value of the game's `hello_class`, or None if it has none."""
    shape, rng = schema_of(game).hello, random.Random(seed)
    if shape.kind is None:
        return None
    for _ in range(_HELLO_TRIES):
        with contextlib.suppress(ValueError, Malformed):  # It may be too long, or not valid.
            return shape.decode(shape.encode(any_value(shape.kind, game.__new__(game), rng)))
    return shape.blank()


class InputGenerator:
    """Sweeps each number through its range, flips each switch now and then, and taps presses."""

    def __init__(self, game: type[tw.Game], seed: int) -> None:
        self.presses = 0
        self._game = game
        self._fields = schema_of(game).controls.fields
        self._rng = random.Random(seed)
        self._waves = [
            [(self._rng.uniform(2, 5), self._rng.uniform(0, 7)) for _ in field.leaves()]
            for field in self._fields
        ]
        """For each field, the speed and the phase of each of its parts."""
        self._next_press = self._now = 0.0

    def controls(self, now: float, *, pressing: bool, phase: float | None = None) -> tw.Input:
        """With `phase`, the controls other than presses are held as they are at that time."""
        controls, time = self._game.controls(), now if phase is None else phase
        ticks, self._now = min(max(now - self._now, 0) * self._game.tick_rate, 1), now
        for field, waves in zip(self._fields, self._waves, strict=True):
            if waves and not (field.press or isinstance(field.kind, Rotation)):
                shares = [(1 + math.sin(time * speed + start)) / 2 for speed, start in waves]
                value = _swept(field.kind, itertools.cycle(shares))
                setattr(
                    controls, field.name, _part(field.kind, value, ticks) if field.delta else value
                )
        presses = [field.name for field in self._fields if field.press]
        if presses and pressing and now >= self._next_press:
            # Never two in one tick, which would merge and so count as one.
            gap = self._rng.expovariate(_PRESSES_A_SECOND)
            self._next_press = now + gap + 3 / self._game.tick_rate
            setattr(controls, self._rng.choice(presses), True)
            self.presses += 1
        return controls


def in_play(game: tw.Game) -> set[str]:
    """The types whose `control` is being run."""
    entities: list[Any] = game.world.all(tw.Entity)
    return {type(each).__name__ for each in entities if each.owner and shape_of(each).controlled}


def unplayed(game: type[tw.Game], played: set[str] | None = None) -> list[str]:
    """A note, if no `control` has been `played`; by default, by two players who only join."""
    names = [shape.name for shape in schema_of(game).shapes if shape.controlled]
    if names and played is None:
        sim, played = Simulation(game, raise_errors=False), set()
        for seed in range(2):
            sim.join(fps=20, hello=any_hello(game, seed))
        while not played and sim.now < _SECONDS_TO_GET_IN:
            sim.run(0.25)
            played = in_play(sim.game)
    if played or not names:
        return []
    return [
        f"Note: no player was given a {' or a '.join(names)}, so control() was not tried. If the "
        "game has a lobby, give this command a subclass that starts at once."
    ]
