"""What the kinds share whose values are made of other values: collections, records and unions."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

from tickwire.codec.buffers import Reader
from tickwire.codec.rope import Blob, Rope
from tickwire.game.schema.kinds import Access, Decoding, FieldKind
from tickwire.game.schema.references import GONE


def _references(holder: Any, at: Any) -> int:
    return sys.getrefcount(holder[at])


_HELD_ONCE = _references([[]], 0)


def other_references(holder: Any, at: Any) -> int:
    """How many references there are to `holder[at]`, besides that one."""
    return _references(holder, at) - _HELD_ONCE


def may_update(holder: Any, at: Any, how: Decoding, holders: int = 1) -> bool:
    """Whether `holder[at]` can be brought up to date in place, with no copy.

    A value that a game has read from a view never changes, so that the game can compare it with a
    later one. So there, it is updated in place only if nothing but its `holders` refers to it.
    """
    return how.access is Access.WRITE or other_references(holder, at) < holders


class CompositeKind(FieldKind):
    """The base of the kinds that have `inner` kinds. A long value's blob is a `Rope`."""

    def __init__(self, label: str, description: str, inner: Sequence[FieldKind]) -> None:
        super().__init__(label, description)
        self.inner = list(inner)
        self.names = frozenset().union(*(kind.names for kind in inner))
        self.is_mutable = any(kind.is_mutable for kind in inner)
        self.is_audited = any(kind.is_audited for kind in inner)
        self.is_rounded = any(kind.is_rounded for kind in inner)
        self.is_hashable = all(kind.is_hashable for kind in inner)
        self.has_text = any(kind.has_text for kind in inner)
        self.loose_equality = True

    def parts(self, value: Any) -> Iterator[tuple[FieldKind, Any]]:
        """The values that are directly inside a value, each with its kind."""
        raise NotImplementedError

    def referents(self, value: Any) -> Iterator[Any]:
        for kind, part in self.parts(value) if self.names else ():
            yield from kind.referents(part)

    def audit(self, value: Any) -> None:
        for kind, part in self.parts(value):
            if kind.is_audited:
                kind.audit(part)

    def sort_key(self, value: Any) -> Any:
        return tuple([kind.sort_key(part) for kind, part in self.parts(value)])

    def thaw(self, blob: Blob, how: Decoding) -> Any:
        return self.thaw_rope(blob, how) if isinstance(blob, Rope) else super().thaw(blob, how)

    def thaw_rope(self, rope: Rope, how: Decoding) -> Any:
        reader = Reader(bytes(rope))
        reader.exact = how.exact
        return self.read(reader, how.names, how.access)

    def update(self, value: Any, old: Blob, new: Blob, how: Decoding, in_place: bool) -> Any:
        if isinstance(old, Rope) and isinstance(new, Rope) and old.tag == new.tag:
            fresh = self.update_rope(value, old, new, how, in_place)
        else:
            fresh = self.thaw(new, how)
        return self.reuse(value, fresh) if how.access is Access.WRITE else fresh

    def reuse(self, value: Any, fresh: Any) -> Any:
        is_other = self.is_mutable and value is not fresh and fresh is not GONE
        return self.refilled(value, fresh) if is_other else fresh

    def refilled(self, value: Any, fresh: Any) -> Any:
        """As `reuse`, for two different objects of a mutable kind."""
        raise NotImplementedError

    def update_rope(self, value: Any, old: Rope, new: Rope, how: Decoding, in_place: bool) -> Any:
        return self.thaw(new, how)
