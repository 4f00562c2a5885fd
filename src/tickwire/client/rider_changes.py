"""`Changed` for a rider's position, where that is of a kind that gives the event.

A rider moves when its carrier does, though its own state stays the same. So its position in the
world is compared with that of the last frame.
"""

from typing import Any

from tickwire.client.carrier_blends import CarrierBlends
from tickwire.game.events import Changed, Event
from tickwire.game.store import Store
from tickwire.game.table import Table


def _reported(table: Table) -> list[str]:
    """The declared fields with a coordinate that is an int, or does not glide."""
    coordinates = table.shape.pose.coordinates if table.shape.pose else []
    stepped = [f for f in coordinates if not (f.kind.lanes[0].real and f.kind.lanes[0].glides)]
    return list(dict.fromkeys(field.declared_name for field in stepped))


class RiderChanges:
    """Replaces a view's own events for the positions of riders."""

    def __init__(self, view: Store, blends: CarrierBlends) -> None:
        self._blends = blends
        self._view, self._names = view, [_reported(table) for table in view.tables]
        self._last: list[dict[tuple[int, str], Any]] = [{} for _ in view.tables]
        """By type, and then by id and field, what each rider had on the last frame."""

    def types(self, rider_tables: list[Table]) -> list[int]:
        """The types for which `revise` has something to do, even if their states are unchanged."""
        return [table.index for table in rider_tables if self._names[table.index]]

    def revise(self, table: Table, events: list[Event], first: int) -> None:
        """Call when a table has been drawn. The events from index `first` on are from that."""
        if not (names := self._names[table.index]):
            return
        before, entities = self._last[table.index], self._view.entities
        ids = [*(rider.id for rider in table.riders(0)), *self._blends.active[table.index]]
        riders = {(id, name) for id in ids for name in names}
        watched = sorted(key for key in riders | before.keys() if key[0] in entities)
        now = {(id, name): getattr(entities[id], name) for id, name in watched}
        kept = []
        for event in events[first:]:
            if isinstance(event, Changed) and (key := _key(event)) in now:
                before.setdefault(key, event.old)
            else:
                kept.append(event)
        events[first:] = kept + [
            Changed(entities[key[0]], key[1], before[key], value)
            for key, value in now.items()
            if before.get(key, value) != value
        ]
        self._last[table.index] = {key: now[key] for key in riders & now.keys()}


def _key(event: Changed) -> tuple[int, str]:
    place = getattr(event.entity, "_tw_place", None)  # A player has none.
    return (0 if place is None else place.id), event.field
