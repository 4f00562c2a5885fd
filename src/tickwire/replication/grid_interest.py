"""Interest by area for grids: a client is sent only the chunks that are near its observers.

The client's copy of such a grid starts blank, and a chunk that is out of range stays as it was last
sent. A chunk a little out of range is *prefetched*: it goes as a large value while snapshots carry
on without it, so that walking about never holds the grid's entity back.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from tickwire.codec.diff import changed_items
from tickwire.codec.lanes import State
from tickwire.codec.rope import Rope
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.interest import Radius, Terms
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.wraps import Place
from tickwire.replication.large_values import LargeValueSender
from tickwire.replication.viewpoints import group_key

PlacesByLevel = dict[Any, list[Place]]
"""Where a client sees from in each of its levels, by the level's key; and under None, in all."""

_STEPS_IN_A_CHUNK = 4
"""An observer's position is rounded to this many steps, so that its chunks seldom change."""
_PREFETCH_SHARE = 0.25
"""Prefetching reaches this share of the radius farther, or half a chunk if that is more."""
_FAR = 1e9


def _widest(interests: Iterable[Terms]) -> float:
    """The largest radius in some interests, or 0 unless each of them has one."""
    conditions = [[each for term in terms for each in term] for terms in interests]
    radii = [[c.radius + c.margin for c in some if isinstance(c, Radius)] for some in conditions]
    return max(map(max, radii)) if radii and all(radii) else 0.0


def grid_radius(schema: Schema) -> float:
    """That of the game's interest, or else the largest if every type with a position has one."""
    own = getattr(schema.shapes[0].cls, "interest", None)
    placed = [t for t, shape in zip(schema.interests, schema.shapes, strict=True) if shape.position]
    return _widest([own.terms] if own is not None and all(own.terms) else []) or _widest(placed)


class _ChunksInRange:
    """The chunks of one grid field that are near a client's observers."""

    def __init__(self, kind: GridKind, radius: float, axes: set[str]) -> None:
        assert kind.cell
        self.near: set[int] = set()
        self.nearly: set[int] = set()
        """Those that are `near`, and those to prefetch."""
        self._layout = layout = kind.layout
        self._step = kind.cell * layout.side / _STEPS_IN_A_CHUNK
        self._radius = radius / kind.cell
        self._prefetch = max(layout.side / 2, self._radius * _PREFETCH_SHARE)
        self._spots: set[tuple[int, ...]] = set()
        self._planes: list[tuple[int, ...]] = [(0, 1, 2) if "z" in axes else (0, 1)]
        """Which coordinates of a position index the grid. The ground of a 3D game can be either."""
        if len(layout.sizes) == 2 and "z" in axes:
            self._planes = [(0, 2), (0, 1)] if "y" in axes else [(0, 2)]

    def look(self, places: Sequence[Place]) -> bool:
        """Returns whether the chunks have changed."""
        steps = [[math.floor(min(max(v / self._step, -_FAR), _FAR)) for v in at] for at in places]
        spots = {tuple([at[axis] for axis in plane]) for at in steps for plane in self._planes}
        if spots == self._spots:
            return False
        before, self._spots = (self.near, self.nearly), spots
        self.near = self._within(self._radius)
        self.nearly = self._within(self._radius + self._prefetch)
        return before != (self.near, self.nearly)

    def _within(self, radius: float) -> set[int]:
        side = self._layout.side / _STEPS_IN_A_CHUNK
        found: set[int] = set()
        for spot in self._spots:
            centre = [(index + 0.5) * side for index in spot]
            found.update(self._layout.chunks_near(centre, radius + side * math.sqrt(len(spot)) / 2))
        return found


class _KnownGrid:
    """One client's copy of one grid."""

    def __init__(self, kind: GridKind, in_range: _ChunksInRange) -> None:
        self.rope = self._truth = kind.blank
        self.fetching: set[int] = set()
        self.in_range = in_range
        self._followed: set[int] = set()
        """The chunks that are kept up to date."""

    def update(self, truth: Rope, has_fetched: bool) -> dict[int, Any]:
        """Bring the chunks in range up to date. Returns those that should be prefetched."""
        near, nearly, before = self.in_range.near, self.in_range.nearly, self._followed
        followed = near | (before | self.fetching if has_fetched else before) & nearly
        self.fetching = set() if has_fetched else self.fetching
        changes = {at: item for at, item in changed_items(self._truth, truth) if at in followed}
        changes |= self._differing(truth, followed - before)
        wanted = self._differing(truth, nearly - followed)
        self.rope, self._truth = self.rope.with_items(changes), truth
        self._followed = nearly - wanted.keys()
        return wanted

    def _differing(self, truth: Rope, chunks: set[int]) -> dict[int, Any]:
        return {at: item for at in chunks if (item := truth.item(at)) != self.rope.item(at)}


class GridInterest:
    """Makes one client's copies of the grids that have a `cell`.

    A grid on an entity that has a position, or that clients predict, is sent whole. One on an
    entity that is in a level is sent around the client's observers in that level.
    """

    def __init__(self, schema: Schema, large_values: LargeValueSender) -> None:
        radius, axes = grid_radius(schema), {axis for each in schema.shapes for axis in each.axes}
        self._lanes = [
            {
                at: (kind, _ChunksInRange(kind, radius, axes))
                for at, kind in shape.grids.items()
                if radius and kind.cell and not (shape.position or shape.predicted)
            }
            for shape in schema.shapes
        ]
        self.applies = any(self._lanes)
        self._radius, self._axes = radius, axes
        within = [c.within for c in schema.conditions if isinstance(c, Radius) and c.within]
        self._level_fields = [next((n for n in within if n in s.named), "") for s in schema.shapes]
        """By type, the field that says which level its grids are in, if there is one."""
        self._in_levels: dict[int, Any] = {}
        """By id, the captured entities of those types. Each has chunks in range of its own."""
        self._places: PlacesByLevel = {}
        self._large_values = large_values
        self._known: dict[int, dict[int, _KnownGrid]] = {}
        self._waiting: dict[int, tuple[int, dict[int, Any]]] = {}
        """By id, for the entities that have chunks to prefetch: a lane, and its chunks."""

    def look(self, places: PlacesByLevel) -> list[int]:
        """Returns the ids of the entities whose states must be worked out again."""
        self._places = places
        in_levels = [
            id for id, captured in self._in_levels.items() if self._look_in_level(captured)
        ]
        moved = [
            each.look(places[None])
            for lanes, level_field in zip(self._lanes, self._level_fields, strict=True)
            for _, each in lanes.values()
            if not level_field
        ]
        return list(self._known) if any(moved) else [*self._waiting, *in_levels]

    def _look_in_level(self, captured: Any) -> bool:
        field = self._level_fields[captured.type]
        places = self._places.get(group_key(field, getattr(captured.entity, field)), [])
        return any([known.in_range.look(places) for known in self._known[captured.id].values()])

    def restrict(self, captured: Any, state: State, tick: int) -> State:
        """The state with the client's own copy in place of each such grid."""
        if not (lanes := self._lanes[captured.type]):
            return state
        if captured.id not in self._known:
            self._known[captured.id] = {at: _KnownGrid(*each) for at, each in lanes.items()}
            if self._level_fields[captured.type]:
                for at, known in self._known[captured.id].items():
                    known.in_range = _ChunksInRange(lanes[at][0], self._radius, self._axes)
                self._in_levels[captured.id] = captured
                self._look_in_level(captured)
        items, is_idle = list(state), self._large_values.is_idle(captured.id, tick)
        self._waiting.pop(captured.id, None)
        for at, known in self._known[captured.id].items():
            if chunks := known.update(state[at], is_idle):
                self._waiting[captured.id] = at, chunks
            items[at] = known.rope
        return tuple(items)

    def prefetch(self, captured: Any, tick: int) -> None:
        """Call after `restrict`, once the large values that its state needs have been sent."""
        if captured.id in self._waiting and self._large_values.is_idle(captured.id, tick):
            at, chunks = self._waiting[captured.id]
            known = self._known[captured.id][at]
            if self._large_values.prefetch(captured, at, known.rope.with_items(chunks), tick):
                known.fetching = set(chunks)

    def forget(self, id: int) -> None:
        self._known.pop(id, None)
        self._waiting.pop(id, None)
        self._in_levels.pop(id, None)
