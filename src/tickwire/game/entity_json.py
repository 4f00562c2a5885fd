"""Entities as JSON, for saved games, for persistent entities and for zones.

A *record* has an entity's `id`, its `type` and its `fields` by name. It is read by other releases
of the game than the one that wrote it, later and earlier ones, and none of them loses what it does
not understand:

- A field that the record lacks keeps its default.
- A field that the class lacks is kept beside the entity, and is written back.
- The record's `was` maps each former name to the present one, so that an earlier release finds a
  field that has been renamed.
- Its `replaced` has the values that `convert_saved` has converted, as they were before.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed
from tickwire.game.accessors import shape_of, store_of
from tickwire.game.handles import id_of, row_of
from tickwire.game.json_values import (
    UNSOUND,
    AbsentReferences,
    from_json,
    holds_entities,
    merged,
    named,
    to_json,
    whole,
)
from tickwire.game.schema.fields import PLAYERS_FIELD, Field
from tickwire.game.schema.kinds import IdResolver
from tickwire.game.schema.references import EMPTY_RESOLVER, PLAYER, Reference
from tickwire.game.schema.shape import ClassShape
from tickwire.game.table import Table

Record = dict[str, Any]
_BUILT_IN = "_tw_"


class Leftovers(NamedTuple):
    """What an entity's record had that is in none of its fields. It is never changed in place."""

    fields: dict[str, Any]
    """The fields that its class does not declare."""
    replaced: dict[str, Any]


def _is_link(field: Field) -> bool:
    """Such a field keeps its id while the entity that it names is out of reach."""
    return isinstance(field.kind, Reference) and field.kind.target != PLAYER


def read_field(table: Table, entity: Any, field: Field) -> Any:
    if _is_link(field):
        return int(table.by_name[field.name].cells[row_of(entity)])
    value = to_json(field.kind, getattr(entity, field.name))
    if hidden := store_of(entity).hidden.get(id_of(entity), {}).get(field.name):
        return merged(field.kind, hidden.value, value, hidden.ids)
    return value


def write_field(table: Table, entity: Any, field: Field, data: Any, names: IdResolver) -> None:
    if _is_link(field):
        table.by_name[field.name].cells[row_of(entity)] = whole(data)
        return
    setattr(entity, field.name, from_json(field.kind, data, names))
    if holds_entities(field.kind):
        store, ids = store_of(entity), named(field.kind, data)
        absent = {id for id in ids if names.entity(id) is None and store.may_appear(id)}
        store.hide(id_of(entity), field.name, AbsentReferences(data, absent))


def _naming_entities(table: Table) -> list[Field]:
    return [field for field in table.shape.declared.values() if field.kind.names - {PLAYER}]


def named_by(table: Table, entity: Any) -> set[int]:
    fields = _naming_entities(table)
    return {id for field in fields for id in named(field.kind, read_field(table, entity, field))}


def clear_references(table: Table, entity: Any, names: IdResolver) -> None:
    """Empty each field that can name other entities."""
    for field in _naming_entities(table):
        write_field(table, entity, field, 0 if _is_link(field) else [], names)


def reset(table: Table, entity: Any) -> None:
    """Give each field of an entity its default."""
    cls: Any = table.shape.cls
    blank = cls.__new__(cls)
    for name in table.shape.declared:
        setattr(entity, name, getattr(blank, name))


def contents_of(table: Table, entity: Any) -> Record:
    """The record of an entity or a game, without an id or a type."""
    declared = [field for field in table.shape.declared.values() if field.name != PLAYERS_FIELD]
    record = {"fields": {field.name: read_field(table, entity, field) for field in declared}}
    if renamed := {former: field.name for field in declared for former in field.was}:
        record["was"] = renamed
    if leftovers := store_of(entity).leftovers.get(id_of(entity)):
        record["fields"] |= leftovers.fields
        if leftovers.replaced:
            record["replaced"] = leftovers.replaced
    return record


def record_of(table: Table, entity: Any) -> Record:
    """The record of an entity that will be loaded into a new object. So it leaves out those of the
    engine's own fields that are zero.
    """
    record: Record = {"id": id_of(entity), "type": table.shape.name, **contents_of(table, entity)}
    if table.index and table.shape.is_persistent:
        record["persistent"] = True  # This is for a release that does not know it.
    fields = record["fields"].items()
    return record | {"fields": {n: v for n, v in fields if v or not n.startswith(_BUILT_IN)}}


def fill(table: Table, entity: Any, record: Record, names: IdResolver) -> None:
    """Load a record into an entity or a game. Raises `Malformed`, with the name of the field."""

    def put(field: Field, data: Any) -> None:
        write_field(table, entity, field, data, names)

    leftovers, kept = (
        _RecordReader(shape_of(entity), record, put).read(),
        store_of(entity).leftovers,
    )
    if any(leftovers):
        kept[id_of(entity)] = leftovers
    else:
        kept.pop(id_of(entity), None)


def check_record(shape: ClassShape, record: Record) -> Leftovers:
    """Raise what `fill` would, without making an entity."""

    def check(field: Field, data: Any) -> None:
        if isinstance(field.kind, Reference):
            whole(data)
        else:
            field.kind.check(from_json(field.kind, data, EMPTY_RESOLVER))

    return _RecordReader(shape, record, check).read()


def mapping(data: Any, what: str) -> dict[str, Any]:
    if type(data) is not dict:
        raise Malformed(f"{what} must be a JSON object, not {data!r:.40}")
    return data


class _RecordReader:
    """Finds each field's value in one record, which any release of the game may have written."""

    def __init__(
        self, shape: ClassShape, record: Record, put: Callable[[Field, Any], None]
    ) -> None:
        """`put` takes a field's value, and raises one of `UNSOUND` if it does not fit."""
        self._shape, self._put = shape, put
        self._unread = dict(mapping(record.get("fields"), "'fields'"))
        self._replaced = dict(mapping(record.get("replaced", {}), "'replaced'"))
        self._renamed = mapping(record.get("was", {}), "'was'")

    def read(self) -> Leftovers:
        declared, missing = self._shape.declared, []
        self._unread.pop(PLAYERS_FIELD, None)
        for field in declared.values():
            if (name := self._saved_name(field)) is None:
                missing.append(field)
            else:
                self._take(field, name, self._unread.pop(name))
        for field in missing:
            self._undo_rename(field)
        unknown = {n: v for n, v in self._unread.items() if not n.startswith(_BUILT_IN)}
        return Leftovers(unknown, self._replaced)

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
        if (misfit := self._try(field, data)) is None:
            return
        owner = self._shape.name
        saved_as = "" if name == field.name else f" (saved as {name})"
        problem = f"{owner}.{field.name}{saved_as} cannot take the saved {data!r:.60}: {misfit}"
        if not callable(convert := getattr(self._shape.cls, "convert_saved", None)):
            raise Malformed(f"{problem}. To convert it, give {owner} a convert_saved")
        try:
            value = field.kind.check(convert(field.name, deepcopy(data)))
            self._put(field, to_json(field.kind, value))
        except Exception as error:
            raise Malformed(f"{problem}. {owner}.convert_saved failed too: {error!r}") from error
        self._replaced[name] = data

    def _undo_rename(self, field: Field) -> None:
        """Look for a field that a later release has renamed, and has perhaps converted too."""
        for name in (field.name, *field.was):
            later = str(self._renamed.get(name, ""))
            if later in self._unread and self._try(field, self._unread[later]) is None:
                del self._unread[later]
                return
            if name in self._replaced and self._try(field, self._replaced[name]) is None:
                return

    def _try(self, field: Field, data: Any) -> Exception | None:
        try:
            self._put(field, data)
        except UNSOUND as error:
            return error
        return None
