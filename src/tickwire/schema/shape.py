"""The shape of an entity or game class: its fields, their lanes, and its RPCs."""

from collections.abc import Mapping, Sequence
from typing import Any

from tickwire.codec.lanes import Lane, Layout, State
from tickwire.schema.errors import DeclarationError
from tickwire.schema.fields import Field
from tickwire.schema.kinds import Rotation
from tickwire.schema.signatures import Signature

MAX_LANES = 96
"""So that a state fits in one packet, whatever its values."""

OWNER = 0
TELEPORTS = 1
"""The first two fields, and lanes, of every shape."""


def lay_out(fields: Sequence[Field]) -> tuple[Layout, list[int]]:
    """The layout of these fields, and the first lane of each."""
    lanes: list[Lane] = []
    starts = []
    for field in fields:
        starts.append(len(lanes))
        lanes += field.kind.lanes
    pairs = zip(fields, starts, strict=True)
    return Layout(lanes, [at for field, at in pairs if isinstance(field.kind, Rotation)]), starts


class Shape:
    def __init__(self, cls: type, fields: Mapping[str, Field], rpcs: Sequence[Signature]) -> None:
        self.cls = cls
        self.name = cls.__name__
        self.fields = list(fields.values())
        self.rpcs = list(rpcs)
        self.predicted = hasattr(cls, "control")
        self.sent = [field for field in self.fields if field.audience != "server"]
        self.layout, starts = lay_out(self.sent)
        if len(self.layout.lanes) > MAX_LANES:
            raise DeclarationError(
                f"{self.name} has more than {MAX_LANES - 2} fields; put some in a list or a dict"
            )
        self.lanes_of = {
            field.name: range(at, at + len(field.kind.lanes))
            for field, at in zip(self.sent, starts, strict=True)
        }
        blank = self.layout.quantise(self.exact_state([field.default for field in self.fields]))
        self._owner_only = [
            (at, blank[at])
            for field in self.sent
            if field.audience == "owner"
            for at in self.lanes_of[field.name]
        ]

    def exact_state(self, values: Sequence[Any]) -> State:
        """The state of an entity that is in no table, from one value a field."""
        items: list[Any] = []
        for field, value in zip(self.fields, values, strict=True):
            if field.audience == "server":
                continue
            if field.kind.lanes[0].blob:
                items.append(field.kind.encode(value))
            elif isinstance(field.kind, Rotation):
                items += value
            else:
                items.append(field.kind.to_cell(value))
        return tuple(items)

    def for_others(self, wire: State) -> State:
        """What others are sent: the owner's fields are at their defaults."""
        if not self._owner_only:
            return wire
        items = list(wire)
        for at, default in self._owner_only:
            items[at] = default
        return tuple(items)
