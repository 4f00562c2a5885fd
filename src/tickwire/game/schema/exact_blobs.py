"""Exact blobs of the values that a server encodes for the wire, where floats are rounded.

Any edit to a value gives its wire blob a new page, even if the bytes come out the same. So the
exact form of each page is kept with it, and only new pages are encoded again.
"""

from typing import Any

from tickwire.codec.rope import LONGEST_PLAIN, Blob, Page, Rope


def exact_blob(kind: Any, value: Any, rounded: Blob) -> Blob:
    """`rounded` is the blob that `kind.freeze` last gave for the value."""
    if not kind.is_rounded:
        return rounded
    if not isinstance(rounded, Rope):
        data: bytes = kind.encode(value, True)
        return data if len(data) <= LONGEST_PLAIN else kind.parse(data, True)
    items, pages = None, []
    for start, page in zip(rounded.starts, rounded.pages, strict=False):
        if page.unrounded is None:
            items = items or _items_of(kind, value, rounded)
            page.unrounded = Page(
                [
                    exact_blob(kind.part(rounded, at), items[at], blob)
                    for at, blob in enumerate(page, start)
                ]
            )
        pages.append(page.unrounded)
    return kind.within_limit(Rope(rounded.tag, rounded.is_counted, pages))  # type: ignore[no-any-return]


def _items_of(kind: Any, value: Any, rope: Rope) -> Any:
    if not rope.is_counted:
        return [part for _, part in kind.parts(value)]
    items = kind.items_of(value)
    return items if isinstance(items, list | tuple) else list(items)
