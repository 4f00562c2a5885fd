"""Says briefly where two values of one field differ, however large they are."""

import reprlib
from itertools import count, islice
from typing import Any

from tickwire.codec.diff import common_length, item_splices
from tickwire.codec.rope import Rope
from tickwire.game.schema.bytearray_kind import ByteArray
from tickwire.game.schema.containers import CollectionKind
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.records import RecordKind, TypedDictKind
from tickwire.game.schema.references import PLAYER, PlayerReferent, Referent
from tickwire.game.schema.table_kinds import DictOf, SetOf
from tickwire.game.schema.text_kinds import Bytes
from tickwire.game.schema.unions import UnionOf

_SHORT = reprlib.Repr()
_SHORT.maxother = _SHORT.maxstring = 60
_EXCERPT = 16


class _Placeholder(Referent):
    """Stands for an entity or a player, of which only the id is known."""

    def __init__(self, id: int) -> None:
        self._id = id

    @property
    def id(self) -> int:
        return self._id

    def __repr__(self) -> str:
        return f"#{self._id}"


class _PlayerPlaceholder(_Placeholder, PlayerReferent):
    """Stands for a player."""


class PlaceholderResolver:
    """Gives a placeholder for every id, which passes for any of these classes."""

    def __init__(self, names: frozenset[str]) -> None:
        self._cls: type = _Placeholder
        for name in names - {PLAYER}:
            self._cls = type(name, (self._cls,), {})

    def entity(self, id: int) -> Any:
        return self._cls(id)

    def player(self, id: int) -> Any:
        return _PlayerPlaceholder(id)


def against(ours: Any, theirs: Any, what: str = "") -> str:
    return f": {what}{_SHORT.repr(ours)} against {_SHORT.repr(theirs)}"


def describe_difference(
    kind: FieldKind, ours: Any, theirs: Any, our_blob: Any = None, their_blob: Any = None
) -> str:
    """The path to the first part that differs, and its values. Blobs, if given, save a search."""
    if isinstance(kind, GridKind):
        for cell in islice(kind.changed_cells(ours.rope(), theirs.rope()), 1):
            return str(list(cell)) + against(ours[cell], theirs[cell])
    elif isinstance(kind, UnionOf) and kind.tag_of(ours) == kind.tag_of(theirs):
        return describe_difference(kind.option_for(ours), ours, theirs)
    elif isinstance(kind, RecordKind):
        members = zip(
            kind.members.items(), kind.values_of(ours), kind.values_of(theirs), strict=True
        )
        for at, ((name, member), a, b) in enumerate(members):
            if _differ(member, a, b):
                path = f"[{name!r}]" if isinstance(kind, TypedDictKind) else f".{name}"
                return (f"[{at}]" if kind.cls is tuple else path) + describe_difference(
                    member, a, b
                )
    elif isinstance(kind, Bytes | ByteArray):
        return _in_text(ours, theirs)
    elif isinstance(kind, CollectionKind):
        first = 0
        if isinstance(our_blob, Rope) and isinstance(their_blob, Rope):
            first = next(item_splices(our_blob, their_blob), (0,))[0]
        return _in_collection(kind, ours, theirs, first)
    return against(ours, theirs)


def _differ(kind: FieldKind, ours: Any, theirs: Any) -> bool:
    """Unlike `!=`, this sees the order of a dict and the sign of a zero."""
    return kind.encode(ours, True) != kind.encode(theirs, True)


def _in_text(ours: Any, theirs: Any) -> str:
    at = common_length(ours, 0, theirs, 0)
    if max(len(ours), len(theirs)) <= 3 * _EXCERPT:
        return against(ours, theirs)
    return f"[{at}:{at + _EXCERPT}]" + against(ours[at : at + _EXCERPT], theirs[at : at + _EXCERPT])


def _in_collection(kind: CollectionKind, ours: Any, theirs: Any, first: int) -> str:
    """The items before `first` are known to be the same."""
    items = [islice(kind.items_of(each), first, None) for each in (ours, theirs)]
    for at, a, b in zip(count(first), items[0], items[1], strict=False):
        if not _differ(kind.item, a, b):
            continue
        if isinstance(kind, SetOf):
            return against(a, b, f"in sorted order, item {at} is ")
        if not isinstance(kind, DictOf):
            return f"[{at}]" + describe_difference(kind.item, a, b)
        if _differ(kind.key, a[0], b[0]):
            return against(a[0], b[0], f"key number {at} is ")
        return f"[{_SHORT.repr(a[0])}]" + describe_difference(kind.value, a[1], b[1])
    if len(ours) != len(theirs):
        return against(len(ours), len(theirs), "length ")
    return against(ours, theirs)
