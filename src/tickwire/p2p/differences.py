"""Where two frames that should be the same first differ."""

from dataclasses import dataclass
from typing import Any

from tickwire.game.schema.fields import Field
from tickwire.game.schema.grid import Grid
from tickwire.game.schema.kinds import Access, Decoding
from tickwire.game.schema.references import Reference
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import ClassShape
from tickwire.game.world_frames import Frame, Sheet
from tickwire.p2p.value_differences import PlaceholderResolver, against, describe_difference
from tickwire.replication.frame_codec import cells_of, ids_of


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
    detail: str = ""
    """The first part of the value that differs, as in "[3].count: 1 against 2"."""

    def __str__(self) -> str:
        if not self.entity:
            return f"at tick {self.tick}"
        what = f"{self.entity} {self.id}" if self.id else self.entity
        detail = self.detail or against(self.ours, self.theirs)
        return f"at tick {self.tick}, in {what}, field {self.field}{detail}"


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
                if _cell(field, a, rows[0][id]) != _cell(field, b, rows[1][id]):
                    places = (our, rows[0][id]), (their, rows[1][id])
                    found.append(Difference(tick, shape.name, id, *_compared(shape, field, places)))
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


def _cell(leaf: Field, column: Any, row: int) -> Any:
    return column[row] if leaf.kind.lanes[0].blob else cells_of(leaf.kind, column)[row].tobytes()


def _compared(
    shape: ClassShape, leaf: Field, places: tuple[tuple[Sheet, int], ...]
) -> tuple[str, Any, Any, str]:
    """The name of a leaf's declared field, its value in two sheets' rows, and how they differ."""
    field = shape.declared[leaf.declared_name]
    kind, how = field.kind, Decoding(PlaceholderResolver(field.kind.names), Access.REFUSE, True)
    leaves = [(at, f) for at, f in enumerate(shape.fields, 1) if f.declared_name == field.name]
    cells = [[_cell(each, sheet[at], row) for at, each in leaves] for sheet, row in places]
    ours, theirs = (
        kind.assemble(
            (_value(f, cell, how) for (_, f), cell in zip(leaves, some, strict=True)), None
        )
        for some in cells
    )
    blobs = (None, None) if kind.is_flat else (cells[0][0], cells[1][0])
    detail = describe_difference(kind, ours, theirs, *blobs)
    return field.public_name, _for_display(field, ours), _for_display(field, theirs), detail


def _value(leaf: Field, cell: Any, how: Decoding) -> Any:
    if leaf.kind.lanes[0].blob:
        return leaf.kind.thaw(cell, how)
    lanes = cells_of(leaf.kind, cell)[0].tolist()
    return leaf.kind.from_cell(lanes if len(lanes) > 1 else lanes[0], how.names)


def _for_display(field: Field, value: Any) -> Any:
    """An entity or a player is shown as its id, and a value that has some inside it as text."""
    if isinstance(field.kind, Reference):
        return field.kind.to_cell(value)
    if isinstance(value, Grid):
        return value.array.tolist()
    return repr(value) if field.kind.names else field.kind.copy(value)
