"""The JSON of large values, made a little at a time so that the game's thread never has to wait.

The text of each page of a rope is kept from one save to the next. So a small edit to a large value
costs one page of encoding.
"""

import base64
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from tickwire.codec.buffers import Reader
from tickwire.codec.rope import Page, Rope
from tickwire.game.grid_json import grid_json
from tickwire.game.json_values import (
    blob_json,
    blobs_json,
    collection_json,
    json_bytes,
    option_json,
    plain_json,
    read_maxlen,
    record_json,
)
from tickwire.game.schema.bytearray_kind import ByteArray
from tickwire.game.schema.containers import CollectionKind
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.records import RecordKind
from tickwire.game.schema.text_kinds import Bytes, Text
from tickwire.game.schema.unions import UnionOf

Pause = Callable[[], None]
"""Is called often during long work, and waits whenever the game should have the processor."""

LARGE_BYTES = 4096
_SLICE = 3 << 15
"""How much of a string is encoded at once. Base64 needs a multiple of 3."""


class BlobText:
    """Encodes the large values of one game's successive saves."""

    def __init__(self) -> None:
        self._pause: Pause = lambda: None
        self._pages: dict[tuple[FieldKind, int], tuple[Page, list[bytes]]] = {}
        """The text of each page of this save. Holding the page keeps its `id` from being reused."""
        self._earlier = self._pages

    def begin_save(self, pause: Pause) -> None:
        self._pause = pause
        if self._pages:
            self._earlier, self._pages = self._pages, {}

    def lazy_json(self, kind: FieldKind, blob: Any) -> Any:
        """As `blob_json`, but in place of each large part is a function that gives its text."""
        if isinstance(kind, GridKind):
            return grid_json(kind, blob, plain_json, self._pause)
        if len(blob) < LARGE_BYTES:
            return blob_json(kind, blob)
        if isinstance(kind, Bytes | ByteArray):
            return partial(self._string, kind, blob)
        if isinstance(kind, UnionOf):
            option: Any = kind.part(blob, 0)
            return option_json(kind, option, self.lazy_json(option, blob.item(0)))
        if isinstance(kind, RecordKind):
            return record_json(kind, list(map(self.lazy_json, kind.inner, blob.items())))
        assert isinstance(kind, CollectionKind)
        items = partial(self._array, kind.item, blob)
        return collection_json(kind, items, read_maxlen(kind, Reader(blob.tag)))

    def pieces(self, data: Any) -> Iterator[bytes]:
        """The text of JSON that may have parts from `lazy_json`."""
        self._pause()
        if callable(data):
            yield from data()
        elif type(data) in (dict, list) and data:
            is_object = type(data) is dict
            for at, item in enumerate(data):
                start = b", " if at else b"{" if is_object else b"["
                yield start + json_bytes(item) + b": " if is_object else start
                yield from self.pieces(data[item] if is_object else item)
            yield b"}" if is_object else b"]"
        else:
            yield json_bytes(data)

    def _array(self, item: FieldKind, rope: Rope) -> Iterator[bytes]:
        for at, page in enumerate(filter(None, rope.pages)):
            key = item, id(page)
            self._pages[key] = known = self._earlier.get(key) or (page, self._page(item, page))
            yield b", " if at else b"["
            yield from known[1]
        yield b"]"

    def _page(self, item: FieldKind, page: Page) -> list[bytes]:
        if max(map(len, page)) >= LARGE_BYTES:
            return list(self.pieces([self.lazy_json(item, blob) for blob in page]))[1:-1]
        step, texts = max(len(page) * LARGE_BYTES // page.size, 1), []
        for at in range(0, len(page), step):
            texts.append(json_bytes(blobs_json(item, page[at : at + step]))[1:-1])
            self._pause()
        return [b", ".join(texts)]

    def _string(self, kind: FieldKind, blob: Any) -> Iterator[bytes]:
        blocks: Any = blob.items() if isinstance(blob, Rope) else [blob]
        data: Any = b"".join([Reader(block).sized() for block in blocks])
        data = data.decode() if isinstance(kind, Text) else data
        yield b'"'
        for at in range(0, len(data), _SLICE):
            part = data[at : at + _SLICE]
            yield json_bytes(part)[1:-1] if isinstance(part, str) else base64.b64encode(part)
            self._pause()
        yield b'"'
