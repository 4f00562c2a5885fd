"""Entities that are attached to one another, at a border.

A rider goes to another zone with its carrier, unless it is part of a player, who goes by their own
place. So a rider and its carrier can be in two zones, and each zone then keeps a ghost of the
other's entity, however far away that is.
"""

from collections.abc import Iterator
from typing import Any

from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game.accessors import shape_of
from tickwire.game.riders import MAX_CARRIERS, carrier_id, carriers_of, riders_of


def goes_with_carrier(store: ZoneStore, entity: Any) -> bool:
    """Whether it is our own rider on our own carrier, and is no part of a player."""
    id = carrier_id(entity)
    if id not in store.entities or id in store.ghosts or entity.id in store.ghosts:
        return False
    if entity.owner is None:
        return True
    return not (shape_of(entity).controlled or store.anchors.get(entity.owner.id) == entity.id)


def riders_going_with(store: ZoneStore, entities: list[Any]) -> list[Any]:
    found, level = [], entities if store.rider_tables else []
    for _ in range(MAX_CARRIERS):
        riders = [rider for each in level for rider in riders_of(store, each.id)]
        found += (level := [rider for rider in riders if goes_with_carrier(store, rider)])
    return found


def own_carriers(store: ZoneStore, entities: list[Any]) -> list[Any]:
    """The carriers that a zone needs in order to place ghosts of these entities."""
    under = (each for entity in entities for each in carriers_of(store, entity))
    return [each for each in under if each.id not in store.ghosts] if store.rider_tables else []


def shared_with_zones(store: ZoneStore) -> Iterator[tuple[int, Any]]:
    """Each of our entities that rides on a ghost or carries one, after that ghost's zone."""
    for rider in [each for table in store.rider_tables for each in table.riders(0)]:
        if (carrier := store.entity(carrier_id(rider))) is not None:
            for ours, theirs in ((rider, carrier), (carrier, rider)):
                if ours.id not in store.ghosts and theirs.id in store.ghosts:
                    yield store.ghosts[theirs.id].zone, ours


def lacks_carrier(store: ZoneStore, entity: Any, zone: int) -> bool:
    """Whether that zone may not have this entity's carrier, since it is a third zone's."""
    if not (id := carrier_id(entity)):
        return False
    return store.ghosts[id].zone != zone if id in store.ghosts else id not in store.entities
