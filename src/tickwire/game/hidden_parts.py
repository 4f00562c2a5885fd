"""The parts of a loaded value that game code cannot see, and how they are put back into its JSON.

Those are the entities that it names and that the world does not have at present, and the members of
its structures that this release of the game does not declare. All JSON here is `upgraded`.
"""

from collections import defaultdict, deque
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from tickwire.game.json_values import (
    collection_json,
    items_in,
    members_in,
    option_in,
    option_json,
    record_json,
    undeclared_in,
)
from tickwire.game.schema.bytearray_kind import ByteArray
from tickwire.game.schema.containers import CollectionKind
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.records import RecordKind
from tickwire.game.schema.references import GONE, PLAYER, Reference, is_entity_reference
from tickwire.game.schema.table_kinds import DictOf
from tickwire.game.schema.unions import UnionOf

_MOST_COMPARISONS = 10_000


class HiddenParts(NamedTuple):
    """What is kept beside a field that was loaded from more than its value shows."""

    value: Any
    """The JSON that it was loaded from. For a flat structure, only the undeclared members."""
    ids: set[int]
    """The entities that it names, and that are not here."""
    members: set[str]
    """The members that are not declared, each as "Class.member"."""


def holds_entities(kind: FieldKind) -> bool:
    """Whether it is a collection, a structure or a union that can name entities."""
    return not isinstance(kind, Reference) and bool(kind.names - {PLAYER})


def _parts(kind: FieldKind, data: Any) -> Iterator[tuple[FieldKind, Any]]:
    match kind:
        case UnionOf():
            yield option_in(kind, data)
        case RecordKind():
            yield from members_in(kind, data)
        case CollectionKind() if not isinstance(kind, ByteArray):
            yield from ((kind.item, item) for item in items_in(kind, data)[0])


def named(kind: FieldKind, data: Any) -> Iterator[int]:
    """The ids of the entities that a value names."""
    if is_entity_reference(kind) and data:
        yield data
    for part in _parts(kind, data) if kind.names else ():
        yield from named(*part)


def _has_records(kind: FieldKind) -> bool:
    return isinstance(kind, RecordKind) or any(map(_has_records, getattr(kind, "inner", ())))


def undeclared_members(kind: FieldKind, data: Any) -> Iterator[str]:
    if isinstance(kind, RecordKind):
        yield from (f"{kind.cls.__name__}.{name}" for name in undeclared_in(kind, data))
    for part in _parts(kind, data) if _has_records(kind) else ():
        yield from undeclared_members(*part)


class HiddenMerger:
    """Puts the hidden parts of an earlier value into one that was made by code without them."""

    def __init__(self, ids: Container[int]) -> None:
        self._ids = ids
        self.set_aside: list[Any] = []
        """The values with undeclared members that have no place in the new value."""

    def merged(self, kind: FieldKind, before: Any, now: Any, is_same: bool = True) -> Any:
        """`is_same` is false if `now` may be another item that has taken the place of `before`."""
        if (visible := self._visible(kind, before)) == before:
            return now
        if visible == now:
            return before
        match kind:
            case UnionOf():
                (option, old), (new_option, new) = option_in(kind, before), option_in(kind, now)
                if option is new_option and self._visible(option, old) is not GONE:
                    return option_json(kind, option, self.merged(option, old, new, is_same))
                self._drop(kind, before)
            case RecordKind():
                pairs = zip(members_in(kind, before), members_in(kind, now), strict=True)
                parts = [self.merged(k, old, new, is_same) for (k, old), (_, new) in pairs]
                if (undeclared := undeclared_in(kind, before)) and is_same:
                    return record_json(kind, parts) | undeclared
                self.set_aside += [before] if undeclared else []
                return record_json(kind, parts)
            case CollectionKind():
                items, maxlen = items_in(kind, now)
                items = self._merged_items(kind, items_in(kind, before)[0], items, is_same)
                return collection_json(kind, items[: kind.max_length][:maxlen], maxlen)
        return now

    def _drop(self, kind: FieldKind, before: Any) -> None:
        if any(undeclared_members(kind, before)):
            self.set_aside.append(before)

    def _visible(self, kind: FieldKind, data: Any) -> Any:
        """The JSON of what game code was given. It is `GONE` for an item that was left out."""
        match kind:
            case Reference() if is_entity_reference(kind) and data in self._ids:
                return 0 if kind.optional else GONE
            case UnionOf():
                option, inner = option_in(kind, data)
                if (inner := self._visible(option, inner)) is GONE:
                    return kind.unless_gone(GONE)
                return option_json(kind, option, inner)
            case RecordKind():
                parts = [self._visible(*member) for member in members_in(kind, data)]
                return GONE if any(part is GONE for part in parts) else record_json(kind, parts)
            case CollectionKind() if kind.names or _has_records(kind):
                items, maxlen = items_in(kind, data)
                shown = (self._visible(kind.item, item) for item in items)
                return collection_json(kind, [item for item in shown if item is not GONE], maxlen)
        return data

    def _merged_items(
        self, kind: CollectionKind, before: list[Any], now: list[Any], is_same: bool
    ) -> list[Any]:
        is_dict, items = isinstance(kind, DictOf), list(now)
        visible = [self._visible(kind.item, item) for item in before]
        shown = [at for at, item in enumerate(visible) if item is not GONE]
        old, new = [_key(visible[at], is_dict) for at in shown], [_key(i, is_dict) for i in now]
        places = _places(old, new, has_moves=is_dict or not isinstance(kind.item, Reference))
        if not is_dict:
            places |= _places_of_changed([visible[at] for at in shown], now, places)
        for index, at in enumerate(shown):
            if (to := places.get(index)) is None:
                self._drop(kind.item, before[at])
            else:
                items[to] = self.merged(kind.item, before[at], now[to], is_same and is_dict)
        present = set(new)
        for at, item in enumerate(before):
            if visible[at] is GONE and _key(item, is_dict) not in present:
                items.insert(at, item)
        return items


def _key(item: Any, is_entry: bool) -> str:
    """What an item is recognised by: all of it, or in a dict, its key."""
    return repr(item[0] if is_entry else item)


def _places(old: list[str], new: list[str], has_moves: bool) -> dict[int, int]:
    """By its old index, the new index of each item whose key is still there."""
    places = {at: at for at, key in enumerate(old[: len(new)]) if key == new[at]}
    free: dict[str, deque[int]] = defaultdict(deque)
    for at, key in enumerate(new if has_moves else ()):
        if at not in places:
            free[key].append(at)
    for at, key in enumerate(old):
        if at not in places and free[key]:
            places[at] = free[key].popleft()
    return places


def _places_of_changed(old: list[Any], new: list[Any], known: dict[int, int]) -> dict[int, int]:
    """Pair each item that has changed with the new one that has most in common with it."""
    left = [at for at in range(len(old)) if at not in known]
    free = set(range(len(new))).difference(known.values())
    if len(left) * len(free) > _MOST_COMPARISONS:
        return {at: at for at in left if at in free}
    # An item that has kept its distance from either end is the likeliest among equals.
    shift, places = len(old) - len(new), {}
    ranked = sorted(
        (-_likeness(old[at], new[to]), at - to not in (0, shift), abs(at - to), at, to)
        for at in left
        for to in free
    )
    for likeness, *_, at, to in ranked:
        if at not in places and to in free and (likeness or at == to):
            places[at] = to
            free.remove(to)
    return places


def _likeness(old: Any, new: Any) -> int:
    """How many members two structures have in common, other than those that are empty or zero."""
    if type(old) is dict and type(new) is dict:
        return sum(bool(part) and part == new.get(name) for name, part in old.items())
    if type(old) is list and type(new) is list:
        return sum(bool(a) and a == b for a, b in zip(old, new, strict=False))
    return 0
