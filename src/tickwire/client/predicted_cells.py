"""Predicted writes to the grids of the game, and of entities that this client does not predict.

Such a grid is not rolled back. Each write is kept as a note of one cell, and is laid over the
server's grid until that has it too: over the newest for predicted code, and over the one at the
view's time for drawing.
"""

from typing import Any, NamedTuple, cast

from tickwire.codec.lanes import State
from tickwire.codec.rope import Rope
from tickwire.game.blob_column import BlobColumn
from tickwire.game.history import Track
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.schema import Schema
from tickwire.game.table import Table

Cell = tuple[int, ...]
_PATIENCE_SECONDS = 0.25
"""How long after its own tick the server may still make a write, as when an input comes late."""


class _Write(NamedTuple):
    """One predicted change of a cell's number."""

    tick: int
    old: Any
    new: Any


class _GridWrites:
    """The writes to one grid."""

    def __init__(self, kind: GridKind) -> None:
        self.pending: dict[Cell, list[_Write]] = {}
        self.settled: dict[Cell, tuple[int, Any]] = {}
        """For cells that the server has written too: its number, and the tick that showed it."""
        self._kind = kind
        self._overlays: dict[bool, tuple[Rope, dict[Cell, Any], Rope]] = {}

    def keep(self, cell: Cell, writes: list[_Write]) -> None:
        if writes:
            self.pending[cell] = writes
        else:
            del self.pending[cell]

    def settle(self, newest: Rope, tick: int, patience: int) -> None:
        for cell, writes in list(self.pending.items()):
            if not (due := [write for write in writes if write.tick <= tick]):
                continue
            number = self._kind.number_in(newest, cell)
            done = max([n for n, write in enumerate(due, 1) if write.new == number], default=0)
            if done or number != due[0].old:
                self.settled[cell] = tick, number
                self.keep(cell, writes[done or len(due) :])
            else:
                self.keep(cell, [write for write in writes if write.tick + patience > tick])

    def over(self, rope: Rope, drawn_at: float | None) -> Rope:
        """The grid with the writes. The same object is given for as long as nothing changes."""
        numbers = {}
        if drawn_at is not None:
            self.settled = {cell: each for cell, each in self.settled.items() if each[0] > drawn_at}
            numbers = {cell: number for cell, (_, number) in self.settled.items()}
        numbers |= {cell: writes[-1].new for cell, writes in self.pending.items()}
        last = self._overlays.get(key := drawn_at is None)
        if last is None or last[0] is not rope or last[1] != numbers:
            last = self._overlays[key] = rope, numbers, self._kind.with_numbers(rope, numbers)
        return last[2]


class PredictedCells:
    """All the writes that prediction has made to grids, and that the view has yet to reach."""

    def __init__(self, schema: Schema) -> None:
        self._patience = schema.ticks(_PATIENCE_SECONDS)
        self._grids: dict[tuple[int, int, int], _GridWrites] = {}
        """By type, id and lane."""

    def collect(self, tables: list[Table], tick: int, *, keep: bool) -> None:
        """Take the writes of the tick that has just run out of the grids themselves."""
        for table in tables:
            for lane, kind in table.shape.grids.items():
                (field,) = table.shape.declared_at([lane])
                column = cast(BlobColumn, table.by_name[field.name])
                for holder, value in column.values_in_use(table.rows):
                    writes = value.take_writes()
                    for cell, old, new in writes if keep else ():
                        key = table.index, holder._tw_place.id, lane
                        grid = self._grids.get(key) or self._grids.setdefault(
                            key, _GridWrites(kind)
                        )
                        grid.pending.setdefault(cell, []).append(_Write(tick, old, new))

    def roll_back(self, tick: int) -> None:
        for grid in self._grids.values():
            for cell, writes in list(grid.pending.items()):
                grid.keep(cell, [write for write in writes if write.tick <= tick])

    def settle(self, tracks: list[dict[int, Track]], tick: int) -> None:
        """Drop the writes that the snapshot at this tick has, or shows to be wrong."""
        for (type, id, lane), grid in list(self._grids.items()):
            newest = tracks[type][id].states[-1] if id in tracks[type] else ()
            if newest and (grid.pending or grid.settled):
                grid.settle(newest[lane], tick, self._patience)
            else:
                del self._grids[type, id, lane]

    def holders(self) -> list[tuple[int, int]]:
        """The types and ids of the entities whose states `apply` would change."""
        return [(type, id) for type, id, _ in self._grids]

    def apply(self, type: int, states: dict[int, State], drawn_at: float | None = None) -> None:
        """Put the writes into one type's states: those of prediction, or those of the view."""
        for (its_type, id, lane), grid in self._grids.items():
            if its_type == type and (state := states.get(id)):
                states[id] = (*state[:lane], grid.over(state[lane], drawn_at), *state[lane + 1 :])
