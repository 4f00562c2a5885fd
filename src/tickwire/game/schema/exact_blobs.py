"""Exact blobs of the values that a server encodes for the wire, where floats are rounded.

Any edit to a value gives its wire blob a new page, even if the bytes come out the same. So the
exact form of each page is kept with it, and only new pages are encoded again.
"""

from collections.abc import Callable
from typing import Any, cast

from tickwire.codec.rope import LONGEST_PLAIN, Blob, Page, Rope


def exact_blob(kind: Any, value: Any, rounded: Blob) -> Blob:
    """`rounded` is the blob that `kind.freeze` last gave for the value."""
    if not kind.is_rounded:
        return rounded
    if not isinstance(rounded, Rope):
        data: bytes = kind.encode(value, True)
        return data if len(data) <= LONGEST_PLAIN else kind.parse(data, True)
    item_at, pages = None, []
    for start, page in zip(rounded.starts, rounded.pages, strict=False):
        if page.unrounded is None:
            item_at = item_at or _item_getter(kind, value, rounded)
            page.unrounded = Page(
                [
                    exact_blob(kind.part(rounded, at), item_at(at), blob)
                    for at, blob in enumerate(page, start)
                ]
            )
        pages.append(page.unrounded)
    return kind.within_limit(Rope(rounded.tag, rounded.is_counted, pages))  # type: ignore[no-any-return]


def _item_getter(kind: Any, value: Any, rope: Rope) -> Callable[[int], Any]:
    if isinstance(value, dict) and rope.is_counted:
        keys = cast(Any, value).ordered_keys
        return lambda at: (keys[at], value[keys[at]])
    items = kind.items_of(value) if rope.is_counted else [part for _, part in kind.parts(value)]
    return (items if isinstance(items, list | tuple) else list(items)).__getitem__
