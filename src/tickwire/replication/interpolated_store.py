"""A world that is interpolated from tracks, at one view time.

There are three: the client's view, the world that its prediction runs in, and the server's
`as_seen_by`. They agree because this is the only code that turns tracks into entities. A table is
*drawn*, or filled in, when it is first asked for, so a rewind pays only for the types it reads.
On a client, drawing visits only the entities that may differ from the last time: see `DrawnTable`.
"""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.history import Track, ViewTime
from tickwire.game.referrers import ReferrerIndex
from tickwire.game.riders import MAX_CARRIERS, StoredPose
from tickwire.game.role import Role
from tickwire.game.schema.kinds import Access
from tickwire.game.schema.motion import DeadReckoning
from tickwire.game.schema.pose_fields import CARRIER_CELL
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import spliced
from tickwire.game.store import Store
from tickwire.game.table import Table
from tickwire.replication.drawn_table import DrawnTable, advance_tables
from tickwire.replication.snapshot_receiver import Replica, SnapshotReceiver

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
        self._drawn = [DrawnTable(self, table, tracks[table.index]) for table in self.tables]
        self.interpolators = [each.interpolator for each in self._drawn]
        self._tracks = tracks
        self._replicas: dict[int, Replica] = {}
        self._shown: list[dict[int, State]] = [each.shown for each in self._drawn]
        self._every_type = set(range(len(self.tables)))
        self._looks = 0
        self._referrers = ReferrerIndex()
        """For each id, the types and ids of the entities that refer to it."""
        self._referred_types: dict[int, set[int]] = {}
        self._has_new_members = False
        """Whether an entity has come or gone since every table was last drawn."""

    def _draw_from(self, receiver: SnapshotReceiver) -> None:
        """Use a client's tracks, which say which of them have changed."""
        self._tracks, self._replicas = receiver.tracks, receiver.replicas
        for drawn in self._drawn:
            drawn.follow(receiver)

    def look(self, moment: ViewTime) -> None:
        self.moment, self._stale = moment, self._every_type.copy()
        self._looks += 1

    def redraw(self, type: int, id: int) -> None:
        """Have an entity drawn when its table next is, although its track may not have changed."""
        self._drawn[type].pending.add(id)

    def note_presence(self, id: int) -> None:
        """An entity has come or gone, so those that refer to it must look it up again."""
        for type, referrer in self._referrers.by_id.get(id, ()):
            self._drawn[type].outdated.add(referrer)

    @property
    def time(self) -> float:
        return self.moment.time if self.moment else 0.0

    @property
    def game(self) -> Any:
        self._draw(self.tables[0])
        return self._game

    def entity(self, id: int) -> Any:
        if self._stale and (index := self._type_of(id)) in self._stale:
            self._draw(self.tables[index])
        return self.entities.get(id)

    def _type_of(self, id: int) -> int:
        """The type of an entity that may be in a table which has yet to be drawn, or else -1."""
        if (replica := self._replicas.get(id)) is not None:
            return replica.type
        for index in self._stale:
            if id in self._tracks[index] or id in self._shown[index] or id in self.overrides[index]:
                return index
        return -1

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

    def _hold_back_riders(self, table: Table, states: dict[int, State]) -> None:
        """One that cannot be placed keeps the pose that it had, or else is not yet shown."""
        for id in [id for id, state in states.items() if not self.can_place(table, state)]:
            self.redraw(table.index, id)
            if before := self._shown[table.index].get(id):
                states[id] = spliced(states[id], before, table.converter.lanes)
            else:
                del states[id]

    def family(self, cls: type) -> list[Table]:
        tables = super().family(cls)
        for table in tables if self._stale else ():
            self._draw(table)
        return tables

    def _draw_all(self, always: Iterable[int] = ()) -> None:
        """Draw every table. Those of the types `always` are filled even if nothing has changed."""
        if self.moment is None:
            return
        unfinished = advance_tables(self._drawn, self.moment, self._looks, self.overrides)
        self._stale &= unfinished.union(always)
        for index in sorted(self._stale):
            self._draw(self.tables[index])
        if self._referrers.by_id and self._has_new_members:
            # A table that had nothing to do may refer to what has only now come or gone.
            self._has_new_members = False
            self._stale = {index for index, each in enumerate(self._drawn) if each.outdated}
            for index in sorted(self._stale):
                self._draw(self.tables[index])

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

    def _fill(self, table: Table, moment: ViewTime) -> dict[int, State]:
        """Returns the former states of the entities that needed more than to be moved."""
        drawn, overrides = self._drawn[table.index], self.overrides[table.index]
        drawn.advance(moment, self._looks, overrides)
        before: dict[int, State] = {}
        if drawn.pending:
            self._load_all(drawn, self._draw_pending(drawn, moment, before), before)
        if table.shape.referring:  # Only drawing them tells whether what it refers to is there.
            for index in sorted(self._stale & self._types_referred_to(table)):
                self._draw(self.tables[index])
        if drawn.outdated:
            self._load_all(drawn, {}, before)
        return before

    def _load_all(
        self, drawn: DrawnTable, states: dict[int, State], before: dict[int, State]
    ) -> None:
        """Load those of these states that have changed, and the entities that are outdated."""
        table, overrides = drawn.table, self.overrides[drawn.table.index]
        constrained = table.index > 0 and hasattr(table.shape.cls, "constrain")
        for id in drawn.load_moved(states, before):
            entity, state = self.entities[id] if table.index else self._game, drawn.shown[id]
            self._load(table, entity, state, before.get(id) if id in states else state)
            if table.shape.referring:
                self._referrers.file((table.index, id), table.referred_ids(entity))
            if constrained and id not in overrides:
                self._constrain(entity)

    def _draw_pending(
        self, drawn: DrawnTable, moment: ViewTime, before: dict[int, State]
    ) -> dict[int, State]:
        """Work out the states of a table's pending entities, and have the right ones in it."""
        table, shown, ids = drawn.table, drawn.shown, drawn.pending
        overrides, drawn.pending = self.overrides[table.index], set()
        states = drawn.states_of(ids, overrides, moment)
        if isinstance(table.shape.motion, DeadReckoning):
            tracks, is_at_rest = self._tracks[table.index], drawn.interpolator.is_at_rest
            drawn.pending = {id for id in states if not is_at_rest(tracks[id])}
        self._adjust(table, states, ids)
        if table.converter is not None and any(map(_CARRIER_LANE, states.values())):
            self._hold_back_riders(table, states)
        for id in ids:
            if id in shown:
                before[id] = shown.pop(id)
            if (state := overrides.get(id)) is not None:
                states[id] = state
        shown.update(states)
        if table.index and (len(states) < len(ids) or not states.keys() <= self.entities.keys()):
            self._update_members(table, ids, states, before)
        return states

    def _update_members(
        self, table: Table, ids: set[int], states: dict[int, State], before: dict[int, State]
    ) -> None:
        """Removing an entity looks references up, and so may draw other tables that name these
        entities. So it is settled first which of them are there.
        """
        absent = (self.entities.get(id) for id in sorted(ids - states.keys()))
        left: list[Any] = [entity for entity in absent if type(entity) is table.shape.cls]
        for entity in left:
            del self.entities[entity.id]
        came = [self.create(table, id) for id in sorted(states) if id not in self.entities]
        for entity in left + came:
            self.note_presence(entity.id)
            self._has_new_members = True
        for entity in left:
            self._referrers.file((table.index, entity.id), ())
            self.remove(entity)
        for entity in came:
            before.pop(entity.id, None)
        self._on_membership(left, came)

    def _types_referred_to(self, table: Table) -> set[int]:
        if table.index not in self._referred_types:
            names = {name for kind in table.shape.referring.values() for name in kind.names}
            self._referred_types[table.index] = {
                other.index
                for other in self.tables[1:]
                if any(cls.__name__ in names for cls in other.shape.cls.__mro__)
            }
        return self._referred_types[table.index]

    def _adjust(self, table: Table, states: dict[int, State], ids: set[int]) -> None:
        """A subclass may change here the states of the entities with these ids, which are being
        drawn. It must `redraw` any whose state it would change, and again once it no longer would.
        """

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
