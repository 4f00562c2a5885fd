"""Entities as JSON, for saved games, for persistent entities and for zones.

A *record* has an entity's `id`, its `type` and its `fields` by name. It is read by other releases
of the game than the one that wrote it, later and earlier ones, and none of them loses what it does
not understand:

- A field that the record lacks keeps its default.
- A field that the class lacks is kept beside the entity, and is written back.
- The record's `was` maps each former name to the present one, so that an earlier release finds a
  field that has been renamed.
- Its `replaced` has the values that `convert_saved` has converted, or that their new type has
  altered, as they were before.
- Its `set_aside` has the structures whose undeclared members could not be written back in place.

An entity that is attached has world coordinates there, and the id of its carrier in `_tw_carrier`.
"""

import functools
import reprlib
from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed
from tickwire.game.accessors import shape_of, store_of
from tickwire.game.attachment import reattach
from tickwire.game.field_json import FieldAssembler, upgraded_field, write_field
from tickwire.game.grid_json import is_grid, nested_lists
from tickwire.game.handles import id_of
from tickwire.game.hidden_parts import named, undeclared_members
from tickwire.game.json_upgrade import is_altered
from tickwire.game.json_values import UNSOUND, listed, mapping, to_json
from tickwire.game.logs import log
from tickwire.game.riders import carrier_id, set_carrier
from tickwire.game.saved_positions import move_position
from tickwire.game.schema.fields import PLAYERS_FIELD, Field
from tickwire.game.schema.kinds import FieldKind, IdResolver
from tickwire.game.schema.pose_fields import CARRIER, teleport_count
from tickwire.game.schema.shape import ClassShape
from tickwire.game.table import Table

Record = dict[str, Any]
_BUILT_IN = "_tw_"


class Leftovers(NamedTuple):
    """What an entity's record had that is in none of its fields. It is never changed in place."""

    fields: dict[str, Any]
    """The fields that its class does not declare."""
    was: dict[str, Any]
    """The former names of those."""
    replaced: dict[str, Any]
    set_aside: dict[str, list[Any]]

    def with_set_aside(self, more: dict[str, list[Any]]) -> "Leftovers":
        longer = {name: self.set_aside.get(name, []) + values for name, values in more.items()}
        return self._replace(set_aside=self.set_aside | longer) if more else self


_NO_LEFTOVERS = Leftovers({}, {}, {}, {})


class LeafEdit(NamedTuple):
    """A new value that was made from a copy of the old one. The copy had no undeclared members, and
    of the entities that the value names, only those that were `seen`.
    """

    data: Any
    seen: list[int]


def reload_leaf(table: Table, entity: Any, leaf: Field, edit: LeafEdit | None = None) -> None:
    """Load a leaf again, with the entities that are here now, and perhaps with an edit."""
    store, fields = store_of(entity), FieldAssembler.of(table, entity)
    data = fields.json_of(leaf.name, leaf.kind)
    if edit:
        unseen = {*named(leaf.kind, data)}.difference(edit.seen)
        data = fields.merged(leaf.name, leaf.kind, data, upgraded_field(leaf, edit.data), unseen)
    write_field(table, entity, leaf, data, store)
    if fields.set_aside:
        before = store.leftovers.get(id_of(entity), _NO_LEFTOVERS)
        store.leftovers[id_of(entity)] = before.with_set_aside(fields.set_aside)


def reset(table: Table, entity: Any) -> None:
    """Give each field of an entity its default."""
    cls: Any = table.shape.cls
    blank = cls.__new__(cls)
    _detach(entity)
    for name in table.shape.declared:
        setattr(entity, name, getattr(blank, name))


def _detach(entity: Any) -> None:
    if carrier_id(entity):
        set_carrier(entity, 0)


def _saved_fields(shape: ClassShape) -> list[Field]:
    unsaved = {PLAYERS_FIELD, *(field.name for field in (shape.pose.extra if shape.pose else ()))}
    return [field for field in shape.declared.values() if field.name not in unsaved]


def contents_of(table: Table, entity: Any) -> Record:
    """The record of an entity or a game, without an id or a type."""
    leftovers = store_of(entity).leftovers.get(id_of(entity))
    return _contents(table.shape, FieldAssembler.of(table, entity), leftovers)


def _contents(shape: ClassShape, fields: FieldAssembler, leftovers: Leftovers | None) -> Record:
    declared = _saved_fields(shape)
    values = {field.name: fields.json_of(field.name, field.kind) for field in declared}
    if shape.pose and (carrier := fields.json_of(CARRIER, shape.by_name[CARRIER].kind)):
        values |= {CARRIER: carrier, "_tw_teleports": teleport_count(values["_tw_teleports"])}
    renamed = {former: field.name for field in declared for former in field.was}
    kept = (leftovers or _NO_LEFTOVERS).with_set_aside(fields.set_aside)
    rest = {"was": kept.was | renamed, "replaced": kept.replaced, "set_aside": kept.set_aside}
    return {"fields": values | kept.fields} | {key: part for key, part in rest.items() if part}


def record_of(table: Table, entity: Any) -> Record:
    leftovers = store_of(entity).leftovers.get(id := id_of(entity))
    return assemble_record(table.shape, id, FieldAssembler.of(table, entity), leftovers)


def assemble_record(
    shape: ClassShape, id: int, fields: FieldAssembler, leftovers: Leftovers | None
) -> Record:
    """The record of an entity that will be loaded into a new object. So it leaves out those of the
    engine's own fields that have their defaults.
    """
    record: Record = {"id": id, "type": shape.name, **_contents(shape, fields, leftovers)}
    if id and shape.is_persistent:
        record["persistent"] = True  # This is for a release that does not know it.
    values = record["fields"]
    kept = [n for n in values if not n.startswith(_BUILT_IN) or values[n] != shape.named[n].default]
    return record | {"fields": {name: values[name] for name in kept}}


def fill(table: Table, entity: Any, record: Record, names: IdResolver) -> None:
    """Load a record into an entity or a game. Raises `Malformed`, with the name of the field.

    It is left unattached: see `attach_as_recorded`.
    """
    _detach(entity)

    def put(field: Field, data: Any) -> Any:
        return write_field(table, entity, field, data, names)

    leftovers, kept = (
        _RecordReader(shape_of(entity), record, put).read(),
        store_of(entity).leftovers,
    )
    if any(leftovers):
        kept[id_of(entity)] = leftovers
    else:
        kept.pop(id_of(entity), None)


def attach_as_recorded(pairs: list[tuple[Any, Record]], *, to_any: bool) -> None:
    """Call once these entities have been filled. Unless they may be attached `to_any` entity, a
    carrier must be one of them. One whose carrier is not there stays where it is.
    """
    ids = {id_of(entity) for entity, _ in pairs}
    for entity, record in pairs:
        carrier = record["fields"].get(CARRIER)
        if type(carrier) is int and (to_any or carrier in ids):
            reattach(store_of(entity), entity, carrier)


def check_record(shape: ClassShape, record: Record) -> set[str]:
    """Raise what `fill` would, without making an entity. Returns the names of the fields and the
    members that the record has and the game does not declare.
    """
    names: set[str] = set()

    def check(field: Field, data: Any) -> Any:
        names.update(undeclared_members(field.kind, data := upgraded_field(field, data)))
        return data

    leftovers = _RecordReader(shape, record, check).read()
    return names.union(f"{shape.name}.{name}" for name in leftovers.fields)


class _RecordReader:
    """Finds each field's value in one record, which any release of the game may have written."""

    def __init__(self, shape: ClassShape, record: Record, put: Callable[[Field, Any], Any]) -> None:
        """`put` takes a field's value, and returns it upgraded, or raises one of `UNSOUND`."""
        self._shape, self._put = shape, put
        self._unread = dict(mapping(record.get("fields"), "'fields'"))
        self._replaced = dict(mapping(record.get("replaced", {}), "'replaced'"))
        self._renamed = mapping(record.get("was", {}), "'was'")
        aside = mapping(record.get("set_aside", {}), "'set_aside'")
        self._set_aside = {name: listed(values) for name, values in aside.items()}

    def read(self) -> Leftovers:
        missing = []
        self._unread.pop(PLAYERS_FIELD, None)
        move_position(self._shape, self._unread, self._replaced)
        for field in _saved_fields(self._shape):
            if (name := self._saved_name(field)) is None:
                missing.append(field)
            else:
                self._take(field, name, self._unread.pop(name))
        for field in missing:
            self._undo_rename(field)
        unknown = {n: v for n, v in self._unread.items() if not n.startswith(_BUILT_IN)}
        was = {former: name for former, name in self._renamed.items() if str(name) in unknown}
        return Leftovers(unknown, was, self._replaced, self._set_aside)

    def _saved_name(self, field: Field) -> str | None:
        """The name under which the record has this field.

        It has both the present name and a former one if `was` was added a release too late, or if
        a release that converted the field was rolled back. The value that has been played with is
        taken, and the other is set aside in `replaced`.
        """
        unread, replaced = self._unread, self._replaced
        found = [name for name in (field.name, *field.was) if name in unread]
        for former in found[1:]:
            if former in replaced:
                takes_former = unread[former] != replaced[former]
            else:
                takes_former = unread[found[0]] == to_json(field.kind, field.default)
            found[0], other = (former, found[0]) if takes_former else (found[0], former)
            replaced[other] = unread.pop(other)
        return found[0] if found else None

    def _take(self, field: Field, name: str, data: Any) -> None:
        if (misfit := self._try(field, name, data)) is None:
            return
        owner = self._shape.name
        saved_as = "" if name == field.name else f" (saved as {name})"
        shown = "grid" if is_grid(data) else f"{reprlib.repr(data):.60}"
        problem = f"{owner}.{field.name}{saved_as} cannot take the saved {shown}: {misfit}"
        if not callable(convert := getattr(self._shape.cls, "convert_saved", None)):
            raise Malformed(f"{problem}. To convert it, give {owner} a convert_saved")
        try:
            given = nested_lists(data) if is_grid(data) else deepcopy(data)
            value = field.kind.check(convert(field.name, given))
            self._put(field, to_json(field.kind, value))
        except Exception as error:
            raise Malformed(f"{problem}. {owner}.convert_saved failed too: {error!r}") from error
        self._replaced[name] = data

    def _undo_rename(self, field: Field) -> None:
        """Look for a field that a later release has renamed, and has perhaps converted too."""
        for name in (field.name, *field.was):
            later = str(self._renamed.get(name, ""))
            if later in self._unread and self._try(field, later, self._unread[later]) is None:
                del self._unread[later]
                return
            if name in self._replaced and self._try(field, name, self._replaced[name]) is None:
                return

    def _try(self, field: Field, name: str, data: Any) -> Exception | None:
        try:
            taken = self._put(field, data)
        except UNSOUND as error:
            return error
        if is_altered(data, taken):
            self._replaced[name] = data
            _warn_of_altered(field.kind)
        return None


@functools.lru_cache(maxsize=256)
def _warn_of_altered(kind: FieldKind) -> None:
    log.warning(
        "%s now has a type that reorders, wraps or rounds what was saved. The value from before is "
        "kept under 'replaced' in the entity's record",
        kind.label,
    )
