"""`tw.Input`: what a player is doing, as one small record a tick.

Game code never sees the object that was given to `update`. It sees one rebuilt from the wire
values, on the client as on the server, so both run on the very same numbers.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, ClassVar, dataclass_transform

from tickwire.codec.lanes import State
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import Field, all_fields, leaves_of
from tickwire.game.schema.kinds import FieldKind, IdResolver
from tickwire.game.schema.number_kinds import Number, Rotation
from tickwire.game.schema.records import RecordKind
from tickwire.game.schema.references import PLAYER
from tickwire.game.schema.shape import exact_state, lay_out, spliced

MAX_INPUT_LANES = 48
HOLD_SECONDS = 0.5
"""For how long a missing input repeats the last one, before the controls go back to neutral. A
delta waits no longer than this for its tick.
"""


@dataclass_transform(kw_only_default=True)
class Input:
    """One tick's controls. Subclass it with a field for each; numbers are clamped to range."""

    _fields: ClassVar[dict[str, Field]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._fields = all_fields(cls, {}, reserved=(), settings=())
        for field in cls._fields.values():
            if field.delta:
                _check_delta(f"{cls.__name__}.{field.name}", field)
        leaves = leaves_of(cls._fields.values())
        for name, field in leaves.items():
            if field.kind.lanes[0].blob:
                raise DeclarationError(
                    f"{cls.__name__}.{name}: an input is sent every tick, so it cannot hold "
                    f"{field.kind.description}. Send that with a server RPC"
                )
            if field.hold and field.kind.names - {PLAYER}:
                raise DeclarationError(
                    f"{cls.__name__}.{name}: hold=True is not for an entity, which could leave the "
                    "player's view in an outage. Have control copy it to a field"
                )
            if field.rate:
                raise DeclarationError(f"{cls.__name__}.{name}: an input has no rate")
        if sum(len(field.kind.lanes) for field in leaves.values()) > MAX_INPUT_LANES:
            raise DeclarationError(f"{cls.__name__} has more than {MAX_INPUT_LANES} values")

    def __init__(self, **values: Any) -> None:
        own = vars(self)
        for name, field in self._fields.items():
            own[name] = field.kind.copy(field.default) if field.kind.is_mutable else field.default
        for name, value in values.items():
            if name not in self._fields:
                raise TypeError(f"{type(self).__name__} has no field '{name}'")
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._fields:
            raise AttributeError(f"{type(self).__name__} has no field '{name}'")
        field = self._fields[name]
        vars(self)[name] = (field.delta or field.kind).clamp(value)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({values})"


def _check_delta(label: str, field: Field) -> None:
    if not _can_be_summed(field.kind):
        raise DeclarationError(
            f"{label}: a tw.delta() must be an int, a float, or a vector or tuple of those"
        )
    if field.hold:
        raise DeclarationError(f"{label}: a tw.delta() is used once, so it cannot hold its value")
    if any(leaf.default for leaf in field.leaves()):
        raise DeclarationError(
            f"{label}: a tw.delta() is 0 when nothing has moved, so its range must include 0, and "
            "it can have no other default"
        )


def _can_be_summed(kind: FieldKind) -> bool:
    if isinstance(kind, RecordKind):
        return all(map(_can_be_summed, kind.inner))
    return isinstance(kind, Number) and not kind.lanes[0].turn


class InputShape:
    """Converts between one Input class and wire states."""

    def __init__(self, cls: type[Input]) -> None:
        self.cls = cls
        self.fields = list(cls._fields.values())
        self.leaves = list(leaves_of(self.fields).values())
        self._leaf_counts = {field.name: len(field.leaves()) for field in self.fields}
        self._has_flat = any(field.kind.is_flat for field in self.fields)
        self.layout, lanes_of = lay_out(self.leaves)
        self._placed = [(field, lanes_of[field.name].start) for field in self.leaves]
        is_number = [type(field.kind).from_cell is FieldKind.from_cell for field in self.leaves]
        self._converted = [
            each for each, same in zip(self._placed, is_number, strict=True) if not same
        ]
        """The fields whose values are not just their lanes."""
        self._starts = [(field.name, at) for field, at in self._placed]
        self.presses = [at for field, at in self._placed if field.press]
        self.deltas = {at: field.kind.lanes[0] for field, at in self._placed if field.delta}
        self.holds = [at for f in self.leaves if f.hold for at in lanes_of[f.name]]
        self._used_once = [*self.presses, *self.deltas]
        self._naming = [at for field, at in self._placed if field.kind.names - {PLAYER}]
        self._aims = [at for f in self.leaves if f.kind.is_angular for at in lanes_of[f.name]]
        self._private = [at for f in self.leaves if f.audience != "all" for at in lanes_of[f.name]]
        self.neutral = self.to_wire(cls())

    def to_wire(self, controls: Input) -> State:
        """Deltas are left at zero, since a `DeltaCarry` says how much of them a tick has."""
        self._check_class(controls)
        values = [f.default if f.delta else getattr(controls, f.name) for f in self.fields]
        if self._has_flat:  # A structure may have been changed in place since it was assigned.
            pairs = zip(self.fields, values, strict=True)
            values = [leaf for f, value in pairs for leaf in f.kind.flatten(f.kind.clamp(value))]
        return self.layout.quantise(exact_state(self.leaves, values))

    def amounts(self, controls: Input) -> list[float]:
        """The deltas as they were given, in steps, and neither rounded nor clamped."""
        self._check_class(controls)
        values: list[Any] = []
        for field in self.fields:
            if kind := field.delta:
                value = kind.clamp(getattr(controls, field.name))
                values += kind.flatten(value) if kind.is_flat else [value]
        pairs = zip(values, self.deltas.values(), strict=True)
        return [value / lane.step if lane.real else value for value, lane in pairs]

    def _check_class(self, controls: Input) -> None:
        if not isinstance(controls, self.cls):
            raise TypeError(f"this game's controls are {self.cls.__name__}, not {controls!r}")

    def from_wire(self, state: State, names: IdResolver) -> Input:
        exact = self.layout.dequantise(state)
        controls = object.__new__(self.cls)
        values = vars(controls)
        for name, at in self._starts:
            values[name] = exact[at]
        for field, at in self._converted:
            cell = exact[at : at + 4] if isinstance(field.kind, Rotation) else exact[at]
            values[field.name] = field.kind.from_cell(cell, names)
        if self._has_flat:
            leaves = iter(list(values.values()))
            values.clear()
            values.update({field.name: self._assemble(field, leaves) for field in self.fields})
        return controls

    def _assemble(self, field: Field, leaves: Iterator[Any]) -> Any:
        """A structure that its own class refuses has its default, since a client can send any."""
        own = list(islice(leaves, self._leaf_counts[field.name]))
        try:
            return field.kind.assemble(iter(own), None)
        except Exception:
            return field.kind.copy(field.default)

    def among(self, state: State, names: IdResolver) -> State:
        """The state with each reference to an entity that `names` does not know set to None."""
        gone = [at for at in self._naming if state[at] and names.entity(state[at]) is None]
        return tuple(0 if at in gone else item for at, item in enumerate(state)) if gone else state

    def pressed(self, state: State) -> bool:
        return any(state[at] for at in self.presses)

    def with_presses(self, state: State, source: State) -> State:
        return spliced(state, source, self.presses)

    def has_moved(self, state: State) -> bool:
        """Whether any delta is not zero."""
        return any(state[at] for at in self.deltas)

    def held(self, state: State) -> State:
        """The state without its presses and deltas, which act for only one tick."""
        return spliced(state, self.neutral, self._used_once)

    def for_others(self, state: State) -> State:
        """What the clients that predict a player's entities are told of that player's input."""
        return spliced(self.held(state), self.neutral, self._private)

    def let_go(self, state: State) -> State:
        """Every control at its default, except angles, rotations and those with `hold=True`."""
        return spliced(self.neutral, state, self._aims + self.holds)

    def holding(self, state: State) -> list[int]:
        """The lanes with `hold=True`, which go with a player's seat wherever that is moved."""
        return [int(state[at]) for at in self.holds]

    def from_holding(self, values: Sequence[Any]) -> State:
        """The neutral state with what `holding` gave. Values that do not fit are ignored, since
        they may have been saved by another release of the game.
        """
        items = list(self.neutral)
        if len(values) == len(self.holds):
            for at, value in zip(self.holds, values, strict=True):
                lane = self.layout.lanes[at]
                if isinstance(value, int) and lane.least <= value <= lane.most:
                    items[at] = value
        return tuple(items)
