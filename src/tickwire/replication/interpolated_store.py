"""A world that is interpolated from tracks, at one view time.

There are three: the client's view, the world that its prediction runs in, and the server's
`as_seen_by`. They agree because this is the only code that turns tracks into entities. A table is
*drawn*, or filled in, when it is first asked for, so a rewind pays only for the types it reads.
"""

from operator import itemgetter
from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.history import Track, ViewTime
from tickwire.game.riders import MAX_CARRIERS, StoredPose
from tickwire.game.role import Role
from tickwire.game.schema.kinds import Access
from tickwire.game.schema.pose_fields import CARRIER_CELL
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import spliced
from tickwire.game.store import GAME_ID, Store
from tickwire.game.table import Table
from tickwire.replication.interpolation import interpolator_for

KEEP: State = ()
"""An override which says that the entity is there, and that other code sets its fields."""
_CARRIER_LANE = itemgetter(-1)


class InterpolatedStore(Store):
    """A store whose entities show what their tracks say at the time given to `look`."""

    def __init__(
        self, schema: Schema, role: Role, game: Any, access: Access, tracks: list[dict[int, Track]]
    ) -> None:
        self._stale: set[int] = set()
        self._loading = 0
        """How many loads are under way. One leads to another when it looks a reference up."""
        super().__init__(schema, role, game, access)
        self.moment: ViewTime | None = None
        self.overrides: list[dict[int, State | None]] = [{} for _ in self.tables]
        """By type and id: what to show in place of a track's state, or None to show nothing."""
        self.interpolators = [interpolator_for(self, table.index) for table in self.tables]
        self._tracks = tracks
        self._shown: list[dict[int, State]] = [{} for _ in self.tables]

    def look(self, moment: ViewTime) -> None:
        self.moment = moment
        self._stale = set(range(len(self.tables)))

    @property
    def time(self) -> float:
        return self.moment.time if self.moment else 0.0

    @property
    def game(self) -> Any:
        self._draw(self.tables[0])
        return self._game

    def entity(self, id: int) -> Any:
        for index in self._stale:
            if id in self._tracks[index] or id in self._shown[index] or id in self.overrides[index]:
                self._draw(self.tables[index])
                break
        return self.entities.get(id)

    def find_pose(self, id: int) -> StoredPose | None:
        """A carrier that is not there at this time is where its nearest state has it."""
        return super().find_pose(id) or self._nearest_pose(id)

    def _nearest_pose(self, id: int) -> StoredPose | None:
        for table, tracks in zip(self.tables, self._tracks, strict=True):
            if table.converter is not None and (track := tracks.get(id)) is not None:
                after = track.find(int(self.moment.time) if self.moment else 0) + 1
                states = (*reversed(track.states[:after]), *track.states[after:])
                if wire := next(filter(None, states), None):
                    cells = table.converter.cells_in(track.layout.dequantise(wire))
                    return StoredPose(table.converter, cells)
        return None

    def can_place(self, table: Table, state: State) -> bool:
        """False for a rider's state if one of the carriers under it has yet to arrive."""
        id = state[-1] if table.converter is not None else 0
        for _ in range(MAX_CARRIERS):
            if not id or id in self.entities or id in self.gone_carriers:
                break
            if (pose := self._nearest_pose(id)) is None:
                return False
            id = pose.cells[CARRIER_CELL]
        return True

    def _hold_back_riders(
        self, table: Table, states: dict[int, State], before: dict[int, State]
    ) -> None:
        """One that cannot be placed keeps the pose that it had, or else is not yet shown."""
        for id in [id for id, state in states.items() if not self.can_place(table, state)]:
            if before.get(id):
                states[id] = spliced(states[id], before[id], table.converter.lanes)
            else:
                del states[id]

    def family(self, cls: type) -> list[Table]:
        tables = super().family(cls)
        for table in tables:
            self._draw(table)
        return tables

    def _draw(self, table: Table) -> None:
        if table.index not in self._stale or self.moment is None:
            return
        self._stale.remove(table.index)
        self._loading += 1
        try:
            self._fill(table, self.moment)
        finally:
            self._loading -= 1
        if self.new_copies and not self._loading:
            self.run_post_init(self.new_copies.values())

    def _fill(self, table: Table, moment: ViewTime) -> None:
        overrides, before = self.overrides[table.index], self._shown[table.index]
        interpolator = self.interpolators[table.index]
        states = interpolator.all_drawn(self._tracks[table.index], overrides, moment)
        self._adjust(table, states)
        if table.converter is not None and any(map(_CARRIER_LANE, states.values())):
            self._hold_back_riders(table, states, before)
        states.update((id, state) for id, state in overrides.items() if state is not None)
        self._shown[table.index] = states
        if table.index == 0:
            if states:
                self._load(table, self._game, states[GAME_ID], before.get(GAME_ID))
            return
        # Removing and loading look references up, and so may draw other tables that name these
        # entities. So it is settled first which of them are there.
        left = table.other_than(states)
        for entity in left:
            del self.entities[entity.id]
        came = [self.create(table, id) for id in sorted(states.keys() - self.entities.keys())]
        for entity in left:
            self.remove(entity)
        for entity in came:
            before.pop(entity.id, None)
        self._on_membership(left, came)
        constrained = hasattr(table.shape.cls, "constrain")
        for id in table.load_float_changes(self.entities, states, before, constrained):
            self._load(table, self.entities[id], states[id], before.get(id))
            if constrained and id not in overrides:
                self._constrain(self.entities[id])

    def _adjust(self, table: Table, states: dict[int, State]) -> None:
        """A subclass may change the interpolated states here, before they are loaded."""

    def _on_membership(self, left: list[Any], came: list[Any]) -> None:
        """A subclass is told here which entities have left the table, and which have come."""

    def _load(self, table: Table, entity: Any, state: State, before: State | None) -> None:
        table.load(entity, state)

    def _constrain(self, entity: Any) -> None:
        if self.new_copies:
            self.run_post_init([entity])
        self.set_access(entity, Access.WRITE)
        self.role.guard.run(entity.constrain)
        self.set_access(entity, self.access)
