"""Encoded values that are cheap to copy, edit and compare, however large they are.

A *blob* is the encoding of a value whose size varies. A short one, and any text, is plain `bytes`.
A longer collection or structure is a `Rope`: the same bytes, cut at its items, which are blobs
themselves. The items are held in *pages*, and a rope never changes, so an edit makes a new rope
that shares all its other pages with the old one.

Whether a blob is a rope depends on the value alone. Both ends therefore cut it alike, and a patch
can name an item by its index. How the items fall into pages is private to each rope.
"""

import math
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, islice
from operator import attrgetter
from typing import Any, TypeAlias

from tickwire.codec.buffers import naturals

Blob: TypeAlias = "bytes | Rope"
Splice: TypeAlias = tuple[int, int, Sequence[Any]]
"""The items from a start up to a stop are replaced by these."""

LONGEST_PLAIN = 128
"""A value whose encoding has more bytes than this is a rope, if it has items."""
_LEAST_PAGE_ITEMS = 32
_MOST_RESIZES = 256
"""With more insertions and removals than this, it is quicker to make every page anew."""
_PRIME, _BASE = 4_294_967_291, 2_654_435_761
_SIZE = attrgetter("size")


class Page(tuple[Any, ...]):
    """A run of a rope's items."""

    unrounded: "Page | None" = None
    """If its floats are rounded, the same items with every bit, once someone has needed them."""

    def __init__(self, items: Iterable[Blob]) -> None:
        self.size = sum(map(len, self))
        self._digest: tuple[int, int] | None = None

    def digest(self) -> tuple[int, int]:
        """Its items' checksums as a polynomial, and the factor that shifts another past them."""
        if self._digest is None:
            total = 0
            for item in self:
                total = (total * _BASE + checksum(item)) % _PRIME
            self._digest = total, pow(_BASE, len(self), _PRIME)
        return self._digest


class Rope:
    """Stands for the bytes of `tag`, then the number of items if `is_counted`, then the items.

    A rope that is not counted has a fixed number of items, as a structure has.
    """

    __slots__ = ("_checksum", "count", "is_counted", "pages", "size", "starts", "tag")

    def __init__(
        self,
        tag: bytes,
        is_counted: bool,
        pages: list[Page],
        starts: list[int] | None = None,
        size: int = 0,
    ) -> None:
        """A caller that knows `starts` and `size` gives them, which saves a pass over the pages."""
        self.tag, self.is_counted, self.pages = tag, is_counted, pages
        self.starts = starts or list(accumulate(map(len, pages), initial=0))
        """The index of each page's first item, and then the number of items."""
        self.count = self.starts[-1]
        self.size: int = size or len(self.head()) + sum(map(_SIZE, pages))
        self._checksum = -1

    def head(self) -> bytes:
        """The bytes that come before the items."""
        return self.tag + naturals(self.count) if self.is_counted else self.tag

    def __len__(self) -> int:
        """The number of bytes, as for a blob that is not a rope."""
        return self.size

    def __bytes__(self) -> bytes:
        try:
            return self.head() + b"".join(self.items())  # type: ignore[arg-type]
        except TypeError:  # Some of the items are ropes.
            return self.head() + b"".join(map(bytes, self.items()))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rope) or self is other:
            return self is other
        if self.size != other.size or self.count != other.count or self.tag != other.tag:
            return False
        if self.starts is other.starts or self.starts == other.starts:
            return self.pages == other.pages
        theirs = other.items()
        return all(page == tuple(islice(theirs, len(page))) for page in self.pages)

    def __hash__(self) -> int:
        return checksum(self)

    def items(self) -> Iterator[Blob]:
        return chain.from_iterable(self.pages)

    def item(self, index: int) -> Any:
        page = bisect_right(self.starts, index) - 1
        return self.pages[page][index - self.starts[page]]

    def edited(self, splices: Sequence[Splice]) -> Blob:
        """The blob after these edits, which are in order and have this rope's indexes."""
        if sum([stop - start != len(new) for start, stop, new in splices]) > _MOST_RESIZES:
            return joined(self.tag, self.is_counted, with_splices(list(self.items()), splices))
        editor = RopeEditor(self)
        for splice in reversed(splices):
            editor.replace(*splice)
        return editor.finish()

    def with_items(self, items: Mapping[int, Blob]) -> "Rope":
        """The rope with other items at these indexes. It stays a rope, however short it is."""
        editor = RopeEditor(self)
        for index, item in items.items():
            editor.replace(index, index + 1, (item,))
        return editor.finish_rope() if items else self


def rope_of(items: Sequence[Blob]) -> Rope:
    """A rope that has just these items, with no tag and no count."""
    return Rope(b"", False, _paged(items, _page_items(len(items))))


def with_splices(old: Sequence[Any], splices: Iterable[Splice]) -> list[Any]:
    items: list[Any] = []
    kept_from = 0
    for start, stop, new in splices:
        items += old[kept_from:start]
        items += new
        kept_from = stop
    return [*items, *old[kept_from:]]


def joined(tag: bytes, is_counted: bool, items: Sequence[Any]) -> Blob:
    """The blob of a value that has these items."""
    if len(items) <= LONGEST_PLAIN and sum(map(len, items)) <= LONGEST_PLAIN:
        head = tag + naturals(len(items)) if is_counted else tag
        if len(plain := head + b"".join(items)) <= LONGEST_PLAIN:
            return plain
    return Rope(tag, is_counted, _paged(items, _page_items(len(items))))


def checksum(blob: Any) -> int:
    """32 bits that depend on the value alone. For a rope, only new pages cost time."""
    if type(blob) is not Rope:
        return zlib.crc32(blob)
    if blob._checksum < 0:
        total = zlib.crc32(blob.tag) + 1
        for page in blob.pages:
            digest, shift = page._digest or page.digest()
            total = (total * shift + digest) % _PRIME
        blob._checksum = total
    return blob._checksum


def summary(blob: Any) -> bytes:
    """The bytes that stand for a blob in the checksum of a whole state."""
    return checksum(blob).to_bytes(4) if type(blob) is Rope else blob


def _page_items(count: int) -> int:
    """An edit copies one page and the list of pages, which is least when they are equally long."""
    return max(_LEAST_PAGE_ITEMS, math.isqrt(count))


def _paged(items: Sequence[Blob], length: int) -> list[Page]:
    return [Page(items[at : at + length]) for at in range(0, len(items), length)]


class RopeEditor:
    """Gathers edits to a rope. A page that has been edited is held as a list."""

    __slots__ = ("_edited", "_has_moved", "_pages", "_rope", "_starts")

    def __init__(self, rope: Rope) -> None:
        self._rope = rope
        self._pages: list[Any] = rope.pages.copy()
        self._starts = rope.starts.copy()
        self._edited: set[int] = set()
        self._has_moved = False
        """Whether any page has changed its length, so that the indexes in `_edited` are stale."""

    def replace(self, start: int, stop: int, items: Sequence[Any]) -> None:
        """An item may be None, if `finish` is given a way to make it."""
        pages, starts = self._pages, self._starts
        first = min(bisect_right(starts, start), len(pages)) - 1
        end = max(bisect_left(starts, stop), first + 1)
        if end > first + 1 or type(pages[first]) is not list:
            pages[first:end] = [list(chain.from_iterable(pages[first:end]))]
            del starts[first + 1 : end]
            self._edited.add(first)
        pages[first][start - starts[first] : stop - starts[first]] = items
        if growth := len(items) - (stop - start):
            starts[first + 1 :] = [each + growth for each in starts[first + 1 :]]
        self._has_moved = self._has_moved or growth != 0 or end > first + 1

    def finish(self, make_item: Callable[[int], Blob] | None = None) -> Blob:
        rope = self.finish_rope(make_item)
        return rope if rope.size > LONGEST_PLAIN else bytes(rope)

    def finish_rope(self, make_item: Callable[[int], Blob] | None = None) -> Rope:
        old, pages, length = self._rope, self._pages, _page_items(self._starts[-1])
        if self._has_moved:
            self._edited = {at for at, page in enumerate(pages) if type(page) is list}
        size = old.size
        for at in sorted(self._edited, reverse=True):
            items, index = pages[at], -1
            for _ in range(items.count(None) if make_item else 0):
                index = items.index(None, index + 1)
                items[index] = make_item(self._starts[at] + index)  # type: ignore[misc]
            if not self._has_moved:
                pages[at] = Page(items)
                size += pages[at].size - old.pages[at].size
                continue
            if old.is_counted and len(items) < length // 4 and at + 1 < len(pages):
                items += pages.pop(at + 1)
            pages[at : at + 1] = _paged(items, length if len(items) > 2 * length else 2 * length)
        if self._has_moved:
            return Rope(old.tag, old.is_counted, pages)
        return Rope(old.tag, old.is_counted, pages, old.starts, size)
