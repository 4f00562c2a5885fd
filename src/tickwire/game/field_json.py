"""One field of one entity as JSON.

The JSON is that of the field as the game declared it. But a flat structure is read and written leaf
by leaf, so that a reference in it keeps its id while the entity that it names is out of reach.
"""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tickwire.game.accessors import store_of
from tickwire.game.handles import id_of, row_of
from tickwire.game.hidden_parts import HiddenMerger, HiddenParts, named, undeclared_members
from tickwire.game.json_upgrade import upgraded
from tickwire.game.json_values import (
    from_json,
    members_in,
    option_in,
    option_json,
    record_json,
    to_json,
    undeclared_in,
)
from tickwire.game.logs import log
from tickwire.game.schema.containers import CollectionKind
from tickwire.game.schema.fields import Field
from tickwire.game.schema.kinds import FieldKind, IdResolver
from tickwire.game.schema.records import RecordKind
from tickwire.game.schema.references import (
    EMPTY_RESOLVER,
    PLAYER,
    PlayerReferent,
    is_entity_reference,
)
from tickwire.game.schema.unions import UnionOf
from tickwire.game.table import Table

LeafSource = Callable[[str, FieldKind], Any]
"""Gives the JSON of the leaf with this name and kind."""


class FieldAssembler:
    """Makes the JSON of one entity's fields, from its leaves and their hidden parts."""

    def __init__(self, leaf_json: LeafSource, hidden: Mapping[str, HiddenParts]) -> None:
        self._leaf_json, self._hidden = leaf_json, hidden
        self.set_aside: dict[str, list[Any]] = {}
        """By field, the values with undeclared members that the game has changed or removed."""

    @classmethod
    def of(cls, table: Table, entity: Any) -> "FieldAssembler":
        def leaf_json(name: str, kind: FieldKind) -> Any:
            if is_entity_reference(kind):
                return int(table.by_name[name].cells[row_of(entity)])
            return to_json(kind, getattr(entity, name))

        return cls(leaf_json, store_of(entity).hidden.get(id_of(entity), {}))

    def json_of(self, name: str, kind: FieldKind) -> Any:
        hidden = self._hidden.get(name)
        if not kind.is_flat:
            data = self._leaf_json(name, kind)
            return self.merged(name, kind, hidden.value, data, hidden.ids) if hidden else data
        if isinstance(kind, RecordKind):
            parts = [self.json_of(f"{name}.{n}", each) for n, each in kind.members.items()]
            return record_json(kind, parts) | hidden.value if hidden else record_json(kind, parts)
        if not isinstance(kind, UnionOf):
            return kind.zero
        tag = self._leaf_json(*kind.leaves(name)[0])
        for other, parts_of_other in self._hidden.items():
            is_unused = other.startswith(f"{name}.") and not f"{other}.".startswith(
                f"{name}.{tag}."
            )
            if is_unused and parts_of_other.members:
                self._set_aside(name, kind, [parts_of_other.value])
        return option_json(kind, kind.inner[tag], self.json_of(f"{name}.{tag}", kind.inner[tag]))

    def merged(self, name: str, kind: FieldKind, before: Any, now: Any, ids: set[int]) -> Any:
        """`now`, with the hidden parts of `before`. `ids` are those of the hidden entities."""
        data = (merger := HiddenMerger(ids)).merged(kind, before, now)
        self._set_aside(name, kind, merger.set_aside)
        return data

    def _set_aside(self, name: str, kind: FieldKind, values: list[Any]) -> None:
        if values:
            self.set_aside.setdefault(name.partition(".")[0], []).extend(values)
            _warn_once(kind)


@functools.lru_cache(maxsize=256)
def _warn_once(kind: FieldKind) -> None:
    log.warning(
        "%s was saved with members that this release does not declare, in a value that has since "
        "been changed or removed. That value is kept under 'set_aside' in the entity's record",
        kind.label,
    )


def write_field(table: Table, entity: Any, field: Field, data: Any, names: IdResolver) -> Any:
    """Returns `data`, upgraded. Raises one of `UNSOUND`, before any change, if it does not fit.

    `field` may be a leaf.
    """
    store, id, data = store_of(entity), id_of(entity), upgraded_field(field, data)
    for name, kind, part in _pieces(field.name, field.kind, data):
        if isinstance(kind, RecordKind) and kind.is_flat:
            members = {f"{kind.cls.__name__}.{each}" for each in part}
            store.hide(id, name, HiddenParts(part, set(), members))
        elif is_entity_reference(kind):
            table.set_reference(entity, name, part)
        else:
            setattr(entity, name, from_json(kind, part, names))
            if kind.lanes[0].blob:
                ids = named(kind, part)
                absent = {at for at in ids if names.entity(at) is None and store.may_appear(at)}
                store.hide(id, name, HiddenParts(part, absent, {*undeclared_members(kind, part)}))
    return data


def upgraded_field(field: Field, data: Any) -> Any:
    return upgraded(field.kind, data, field.default if field.kind.is_mutable else None)


def _pieces(name: str, kind: FieldKind, data: Any) -> Iterator[tuple[str, FieldKind, Any]]:
    """Each leaf with its JSON, and each flat structure with its undeclared members."""
    if not kind.is_flat:
        yield name, kind, data
    elif isinstance(kind, RecordKind):
        yield name, kind, undeclared_in(kind, data)
        for member, each in zip(kind.members, members_in(kind, data), strict=True):
            yield from _pieces(f"{name}.{member}", *each)
    elif isinstance(kind, UnionOf):
        option, inner = option_in(kind, data)
        for leaf_name, leaf in kind.leaves(name):
            is_tag = leaf_name == f"{name}.tag"
            yield leaf_name, leaf, kind.inner.index(option) if is_tag else to_json(leaf, leaf.zero)
        yield from _pieces(f"{name}.{kind.inner.index(option)}", option, inner)


def _naming_entities(table: Table) -> list[Field]:
    return [field for field in table.shape.fields if field.kind.names - {PLAYER}]


def named_by(table: Table, entity: Any) -> set[int]:
    """The ids of the entities that are here, and that an entity's fields name."""
    fields = _naming_entities(table)
    found = (each for field in fields for each in field.kind.referents(getattr(entity, field.name)))
    return {each.id for each in found if not isinstance(each, PlayerReferent)}


def clear_references(table: Table, entity: Any) -> None:
    """Empty each field that can name other entities."""
    for field in _naming_entities(table):
        kind, value = field.kind, getattr(entity, field.name)
        empty = (
            kind.zero if isinstance(kind, CollectionKind) else kind.pruned(value, EMPTY_RESOLVER)
        )
        setattr(entity, field.name, empty)
