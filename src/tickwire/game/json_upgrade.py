"""Checks the JSON of a value, which any release of a game may have written, and puts it into the
form that this release writes.

A structure's new members get their defaults, and its renamed ones their present names. Members that
it does not declare stay in the result, and so do the ids of entities that are not here.
"""

import contextlib
import math
from typing import Any

from tickwire.codec.buffers import Malformed
from tickwire.game.grid_json import is_grid, nested_lists, read_grid
from tickwire.game.hidden_parts import named
from tickwire.game.json_values import (
    RESERVED_KEYS,
    TYPE,
    UNSOUND,
    VALUE,
    WAS,
    collection_json,
    from_json,
    is_array,
    listed,
    mapping,
    option_json,
    option_names,
    plain_json,
    plain_value,
    record_json,
    to_json,
    type_name,
    whole,
)
from tickwire.game.schema.bytearray_kind import ByteArray
from tickwire.game.schema.choice_kinds import Bool
from tickwire.game.schema.containers import CollectionKind
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.kinds import ABSENT_KEY, FieldKind
from tickwire.game.schema.number_kinds import Int
from tickwire.game.schema.records import RecordKind, StructureKind
from tickwire.game.schema.references import EMPTY_RESOLVER, Reference
from tickwire.game.schema.sequence_kinds import DequeOf
from tickwire.game.schema.table_kinds import DictOf, SetOf
from tickwire.game.schema.unions import Nothing, UnionOf

_AXES = [[*"xy"], [*"xyz"], [*"xyzw"]]


def upgraded(kind: FieldKind, data: Any, default: Any = None) -> Any:
    """Raises one of `UNSOUND` if it does not fit. For a grid, the result is the grid itself.

    A deque that was saved as a list takes the `maxlen` of `default`.
    """
    if isinstance(kind, UnionOf):
        return _union(kind, data, default)
    if type(data) is dict and TYPE in data:  # It was saved in a union.
        if not _may_be(kind, data[TYPE]):
            raise Malformed(f"{data[TYPE]!r:.40} is not {type_name(kind)}")
        data = _untagged(data)
    match kind:
        case Reference():
            return whole(0 if data is None else data)
        case RecordKind():
            return _record(kind, data)
        case CollectionKind() if not isinstance(kind, ByteArray):
            return _collection(kind, data, default)
        case GridKind():
            return read_grid(kind, data, lambda cell: _checked(kind.item, cell))
    return plain_json(_checked(kind, data))


def _checked(kind: FieldKind, data: Any) -> Any:
    if isinstance(kind, Bool) and data not in (False, True):
        raise kind.wrong_type(data, "true or false")
    if isinstance(kind, Int) and type(data) is float and data.is_integer():
        data = int(data)
    return kind.check(plain_value(kind, data))


def _collection(kind: CollectionKind, data: Any, default: Any) -> Any:
    maxlen = getattr(default, "maxlen", None)
    if is_grid(data):
        data = nested_lists(data)
    elif type(data) is dict and data.keys() == {"maxlen", "items"}:
        maxlen, data = data["maxlen"], data["items"]
    elif type(data) is dict and list(data) in _AXES:
        data = list(data.values())
    kind.check_length(listed(data))
    if isinstance(kind, DequeOf) and maxlen is not None and len(data) > whole(maxlen, 0, 2**31 - 2):
        raise Malformed(f"{kind.label} has {len(data):,} items, and a maxlen of {maxlen:,}")
    items = [upgraded(kind.item, item) for item in data]
    if isinstance(kind, DictOf):
        _distinct(kind.key, [key for key, _ in items])
    elif isinstance(kind, SetOf):
        found = _distinct(kind.item, items)
        if not kind.names:
            items = [found[value] for value in sorted(found, key=kind.item.sort_key)]
    return collection_json(kind, items, maxlen)


def _distinct(kind: FieldKind, keys: list[Any]) -> dict[Any, Any]:
    """The JSON of each key of a dict or item of a set, by its value. No two may be equal."""
    found = {}
    for key in keys:
        if kind.names and not (key if isinstance(kind, Reference) else any(named(kind, key))):
            continue  # What it named has gone, so it may equal another without any change of type.
        value = repr(key) if kind.names else from_json(kind, key, EMPTY_RESOLVER)
        if value in found:
            raise Malformed(f"it would have {key!r:.40} twice, and could keep only one")
        found[value] = key
    return found


def is_altered(saved: Any, now: Any) -> bool:
    """Whether `upgraded` has changed more than the form: it has put a list in a set's order, or
    has wrapped or rounded a number.
    """
    if type(saved) is list and type(now) is list:
        return saved != now and any(map(is_altered, saved, now))
    if type(saved) is dict and type(now) is dict:
        names = saved.keys() & now.keys() - {*RESERVED_KEYS, "centerx", "centery"}
        return any(is_altered(saved[name], now[name]) for name in names)
    if type(saved) is float and type(now) is float:
        return not (math.isclose(saved, now, abs_tol=1e-9) or math.isnan(saved))
    return {type(saved), type(now)} <= {bool, int, float, str} and saved != now


def _record(kind: RecordKind, data: Any) -> Any:
    # A rect is saved by its centre, but four numbers in a row start with its corner.
    if kind.cls is tuple and type(data) is dict and "centerx" not in data:
        data = [part for name, part in data.items() if name not in RESERVED_KEYS]
    if type(data) is list or kind.cls is tuple:
        if len(listed(data)) != len(kind.inner):
            raise Malformed(f"{kind.label} has {len(kind.inner)} values, not {len(data)}")
        if isinstance(kind, StructureKind) and "centerx" in kind.members:
            data = kind.accept(data)
        return record_json(kind, [upgraded(*each) for each in zip(kind.inner, data, strict=True)])
    unread = {n: part for n, part in mapping(data, kind.label).items() if n not in RESERVED_KEYS}
    if isinstance(kind, StructureKind) and kind.cls.__name__ in ("Rect", "FRect"):
        _keep_corner(kind, unread)
    count, renamed = len(unread), mapping(data.get(WAS, {}), f"'{WAS}'")
    parts = [_member(kind, name, unread, renamed) for name in kind.members]
    has_nothing_in_common = len(unread) == count and any(p is not ABSENT_KEY for p in parts)
    if unread and (has_nothing_in_common or is_array(kind)):
        raise Malformed(f"{kind.cls.__name__} has no member {next(iter(unread))!r:.40}")
    return record_json(kind, parts) | unread if unread else record_json(kind, parts)


def _keep_corner(kind: StructureKind, rect: dict[str, Any]) -> None:
    """A `Rect` rounds the centre of an odd size, and an `FRect` does not. The type of the saved
    size says which of them wrote it.
    """
    for centre, side in (("centerx", "w"), ("centery", "h")):
        if (
            centre in kind.members
            and centre in rect
            and type(size := rect.get(side)) in (int, float)
        ):
            is_int, was_int = isinstance(kind.members[centre], Int), type(size) is int
            if is_int != was_int:
                rect[centre] += math.fmod(rect[side], 2) / (2 if was_int else -2)


def _member(kind: RecordKind, name: str, unread: dict[str, Any], renamed: dict[str, Any]) -> Any:
    """Take one member out of `unread`. `renamed` has the renames of the release that saved it."""
    member = kind.members[name]
    names = [name, *(former for former, now in kind.renamed.items() if now == name)]
    later = [renamed[each] for each in names if renamed.get(each, name) not in kind.members]
    found = [each for each in dict.fromkeys((*names, *later)) if each in unread]
    if not found:
        return to_json(member, member.check(kind.default_of(name)))
    if len(found) > 1 and unread[found[0]] == to_json(member, kind.default_of(name)):
        del unread[found.pop(0)]  # `was` has been added a release too late.
    has_maxlen = isinstance(member, DequeOf) and name in kind.defaults
    return upgraded(member, unread.pop(found[0]), kind.default_of(name) if has_maxlen else None)


def _untagged(data: dict[str, Any]) -> Any:
    return data[VALUE] if VALUE in data else {n: part for n, part in data.items() if n != TYPE}


def _may_be(kind: FieldKind, name: Any) -> bool:
    """A class must have the same name. Numbers, tuples and collections can stand for each other."""
    if isinstance(kind, RecordKind | CollectionKind) and "[" in name:
        return True
    return name == type_name(kind) or {name, type_name(kind)} == {"int", "float"}


def _union(kind: UnionOf, data: Any, default: Any) -> Any:
    if data is ABSENT_KEY and kind.matches(data):
        return data
    names = option_names(kind)
    is_reference = all(isinstance(option, Reference) for option in names)
    has_none = isinstance(kind.inner[0], Nothing) and kind.inner[0].zero is None
    if has_none and (data is None or (is_reference and data == 0)):
        return None
    if len(names) == 1:
        return upgraded(kind.inner[-1], data, default)
    is_tagged = type(data) is dict and TYPE in data
    for option, name in names.items():
        if is_tagged and name == data[TYPE]:
            return option_json(kind, option, upgraded(option, _untagged(data)))
    fitting = {}
    for option in names:
        with contextlib.suppress(*UNSOUND):
            fitting[option] = upgraded(option, data)
    data = _untagged(data) if is_tagged else data
    same = [option for option, form in fitting.items() if type(form) is type(data) and form == data]
    if len(found := same or list(fitting)) != 1:
        options = ", ".join(names[option] for option in found or names)
        raise Malformed(f"it could be any of {options}" if found else f"it is none of {options}")
    return option_json(kind, found[0], fitting[found[0]])
