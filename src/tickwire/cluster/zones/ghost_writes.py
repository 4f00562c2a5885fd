"""What game code has done to a ghost, as it is sent to the ghost's owner and applied there.

The *changes* have a pair for each leaf. The second is its new JSON, and the first depends on it:

- For a number, the old number. If the owner's has changed too, it gets the same difference, so that
  two hits both count. With null, it is overwritten.
- For a collection, the ids of the entities that the writer could see in it. The others are kept.
- For a grid, true if the second has only the cells that have changed.

A rider's position is in world coordinates, and a new carrier is applied after it.

For a key that has been deleted from a typed dict, the second is left out.
"""

from typing import Any

from tickwire.cluster.zones.ghost_codec import Ghost, Image
from tickwire.game.accessors import store_of
from tickwire.game.attachment import reattach
from tickwire.game.entity_json import LeafEdit, reload_leaf
from tickwire.game.field_json import FieldAssembler, write_field
from tickwire.game.hidden_parts import holds_entities, named
from tickwire.game.json_values import listed, to_json, whole
from tickwire.game.riders import set_carrier
from tickwire.game.schema.composite import CompositeKind
from tickwire.game.schema.fields import Field
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.kinds import ABSENT_KEY, Access, Decoding, FieldKind
from tickwire.game.schema.number_kinds import Number
from tickwire.game.schema.pose_fields import CARRIER
from tickwire.game.schema.records import RecordKind
from tickwire.game.schema.shape import TELEPORTS, ClassShape
from tickwire.game.schema.unions import UnionOf

_MOST_CELLS = 20_000


def changes_between(ghost: Ghost, image: Image) -> dict[str, list[Any]]:
    """From the image that the ghost had to this one."""
    table, lanes_of, changes = ghost.codec.table, ghost.codec.lanes_of, {}
    fields = FieldAssembler.of(table, ghost.entity)
    store, old = store_of(ghost.entity), ghost.image
    if table.shape.pose and old[at := lanes_of[CARRIER].start] != image[at]:
        changes[CARRIER] = [None, image[at]]
    old, image = store.unattached(ghost.entity, old), store.unattached(ghost.entity, image)
    for leaf in table.shape.fields:
        lanes, kind = lanes_of[leaf.name], leaf.kind
        was, now = old[lanes.start : lanes.stop], image[lanes.start : lanes.stop]
        if was == now:
            continue
        cells = kind.changed_cells(was[0], now[0]) if isinstance(kind, GridKind) else []
        if isinstance(kind, GridKind) and len(cells) <= _MOST_CELLS:
            changes[leaf.name] = [True, [[at, kind.number_in(now[0], at)] for at in cells]]
        elif lanes.start == TELEPORTS:
            changes[leaf.name] = [was[0], now[0]]
        else:
            changes[leaf.name] = [_basis(ghost, leaf, was[0]), fields.json_of(leaf.name, kind)]
    for prefix in _flat_unions(table.shape):
        tag, inside = f"{prefix}tag", [f for f in table.shape.fields if f.name.startswith(prefix)]
        if tag in changes:  # It is a new value, in which no number is a difference.
            for leaf in inside:
                changes[leaf.name] = [None, fields.json_of(leaf.name, leaf.kind)]
        elif any(leaf.name in changes for leaf in inside):
            changes[tag] = [image[lanes_of[tag].start]] * 2
    return {name: pair[:1] if pair[1] is ABSENT_KEY else pair for name, pair in changes.items()}


def _basis(ghost: Ghost, leaf: Field, was: Any) -> Any:
    if not holds_entities(leaf.kind):
        return was if isinstance(leaf.kind, Number) else None
    how = Decoding(store_of(ghost.entity), Access.WRITE, leaf.audience == "server")
    return list(named(leaf.kind, to_json(leaf.kind, leaf.kind.thaw(was, how))))


def _flat_unions(shape: ClassShape) -> list[str]:
    """For each flat union, what the names of its leaves start with. Inner ones come first."""

    def within(name: str, kind: FieldKind) -> list[str]:
        if not (kind.is_flat and isinstance(kind, CompositeKind)):
            return []
        names = kind.members if isinstance(kind, RecordKind) else range(len(kind.inner))
        pairs = zip(names, kind.inner, strict=True)
        found = [each for part, inner in pairs for each in within(f"{name}.{part}", inner)]
        return found + [f"{name}."] * isinstance(kind, UnionOf)

    return [each for field in shape.declared.values() for each in within(field.name, field.kind)]


def apply_changes(entity: Any, changes: dict[str, Any]) -> None:
    """An edit inside one option of a flat union is dropped if the union has another by now."""
    store = store_of(entity)
    table = store.table_of(entity)
    stale = tuple(
        prefix
        for prefix in _flat_unions(table.shape)
        if changes.get(tag := f"{prefix}tag", [None])[0] not in (None, getattr(entity, tag))
    )
    for name, pair in changes.items():
        basis, new = pair if len(pair) > 1 else (*pair, ABSENT_KEY)
        leaf, present = table.shape.by_name[name], getattr(entity, name)
        if name.startswith(stale) or name == CARRIER:
            continue
        if isinstance(kind := leaf.kind, GridKind) and basis:
            for at, number in new:
                present[tuple(at)] = kind.value_of(number)
        elif isinstance(kind, CompositeKind):
            reload_leaf(table, entity, leaf, LeafEdit(new, listed(basis or [])))
        else:
            is_difference = isinstance(kind, Number) and basis not in (None, present)
            new = kind.clamp(present + new - basis) if is_difference else new
            write_field(table, entity, leaf, new, store)
    if CARRIER in changes:
        if id := whole(changes[CARRIER][1]):
            reattach(store, entity, id)
        else:
            set_carrier(entity, 0)
