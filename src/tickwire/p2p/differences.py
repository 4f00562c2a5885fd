"""Where two frames that should be the same first differ."""

import reprlib
from dataclasses import dataclass
from typing import Any

from tickwire.codec.buffers import Reader
from tickwire.game.schema.kinds import Access, FieldKind
from tickwire.game.schema.references import EMPTY_RESOLVER
from tickwire.game.schema.schema import Schema
from tickwire.game.world_frames import Frame
from tickwire.replication.frame_codec import cells_of, ids_of

_SHORT = reprlib.Repr()
_SHORT.maxother = _SHORT.maxstring = 60


@dataclass(frozen=True)
class Difference:
    """The first field in which two peers' states differ, and its value in each."""

    tick: int
    entity: str = ""
    """The name of the entity's class, or empty if only the tick is known."""
    id: int = 0
    field: str = ""
    """The field's name, or one of "exists", "on_save()" and "seats"."""
    ours: Any = None
    theirs: Any = None

    def __str__(self) -> str:
        if not self.entity:
            return f"at tick {self.tick}"
        what = f"{self.entity} {self.id}" if self.id else self.entity
        values = f"{_SHORT.repr(self.ours)} against {_SHORT.repr(self.theirs)}"
        return f"at tick {self.tick}, in {what}, field {self.field}: {values}"


def first_difference(schema: Schema, ours: Frame, theirs: Frame) -> Difference:
    """The difference in the oldest entity, or else in the game. Both frames must be exact."""
    tick, found = ours.tick, []
    for shape, our, their in zip(schema.shapes, ours.sheets, theirs.sheets, strict=True):
        if our == their:
            continue
        rows = [{id: row for row, id in enumerate(ids_of(s).tolist())} for s in (our, their)]
        for id in sorted(rows[0].keys() ^ rows[1].keys())[:1]:
            found.append(Difference(tick, shape.name, id, "exists", id in rows[0], id in rows[1]))
        for field, a, b in zip(shape.fields, our[1:], their[1:], strict=True):
            for id in sorted(rows[0].keys() & rows[1].keys()):
                cells = _cell(field.kind, a, rows[0][id]), _cell(field.kind, b, rows[1][id])
                if cells[0] != cells[1]:
                    values = [_value(field.kind, cell) for cell in cells]
                    found.append(Difference(tick, shape.name, id, field.public_name, *values))
                    break
    if found:
        return min(found, key=lambda difference: (not difference.id, difference.id))
    game = schema.shapes[0].name
    if ours.extra != theirs.extra:
        return Difference(tick, game, 0, "on_save()", ours.extra, theirs.extra)
    if ours.seats != theirs.seats:
        what = "one set of players, bots' controls and ids"
        return Difference(tick, game, 0, "seats", what, "another")
    return Difference(tick)


def _cell(kind: FieldKind, column: Any, row: int) -> bytes:
    return bytes(column[row] if kind.lanes[0].blob else cells_of(kind, column)[row].tobytes())


def _value(kind: FieldKind, cell: bytes) -> Any:
    """Decode a stored field for display. An entity or a player is shown as its id."""
    if kind.lanes[0].blob:
        if kind.names:
            return f"ids {cell.hex(' ')}"
        reader = Reader(cell)
        reader.exact = True
        return kind.copy(kind.read(reader, EMPTY_RESOLVER, Access.WRITE))
    lanes = cells_of(kind, cell)[0].tolist()
    stored = lanes if len(lanes) > 1 else lanes[0]
    return lanes[0] if kind.names else kind.from_cell(stored, EMPTY_RESOLVER)
