"""How a frame holds a blob: as a series of patches, which lead to it from an earlier blob.

    series = (1, patch)..., 0

Most series have one patch, or none. A rope with edits all over it has a patch for every few pages,
so that the writer can stop between them and let a tick run.
"""

import operator
from collections.abc import Iterator
from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.diff import differing_indexes
from tickwire.codec.patch import (
    MAX_BLOB_BYTES,
    BlobFormat,
    Patch,
    VarintSource,
    make_patch,
    read_patch,
)
from tickwire.codec.rope import LONGEST_PLAIN, Blob, Rope

PIECE_BYTES = 32 << 10
"""A writer pauses when it has this much."""
_PAGES_A_PATCH = 4
_MOST_PATCHES = 128
_MOST_BITS = 8 << 16
"""It is much quicker to write a whole value than to find more edits than fit in these bits."""
_MOST_ITEMS_FROM_BLANK = 64


def write_series(
    writer: Writer, format: BlobFormat, old: "Blob | None", new: Blob
) -> Iterator[None]:
    """Yields wherever it is worth pausing. The caller may then empty the writer."""
    if old is None:
        old = format.blank if _is_nearly(format.blank, new) else b""
    for step in _steps(old, new) if old != new else ():
        patch = make_patch(old, step, _MOST_BITS)
        if patch.bits > _MOST_BITS:
            patch, step = make_patch(b"", new), new
        writer.byte(1)
        yield from _write_patch(writer, patch)
        if (old := step) is new:
            break
        yield
    writer.byte(0)


def _is_nearly(blank: Blob, blob: Blob) -> bool:
    if not (isinstance(blank, Rope) and isinstance(blob, Rope)):
        return False
    return sum(map(operator.ne, blank.items(), blob.items())) <= _MOST_ITEMS_FROM_BLANK


def _steps(old: Blob, new: Blob) -> Iterator[Blob]:
    """Blobs that are ever more like `new`, which is the last."""
    if isinstance(old, Rope) and isinstance(new, Rope) and len(old) > PIECE_BYTES:
        is_aligned = old.starts == new.starts and old.tag == new.tag
        pages = list(differing_indexes(old.pages, new.pages)) if is_aligned else []
        each = max(_PAGES_A_PATCH, len(pages) // _MOST_PATCHES + 1)
        for page in pages[each::each]:
            step = Rope(new.tag, new.is_counted, new.pages[:page] + old.pages[page:])
            if LONGEST_PLAIN < len(step) <= MAX_BLOB_BYTES:
                yield step
    yield new


def _write_patch(writer: Writer, patch: Patch) -> Iterator[None]:
    for step in patch.steps:
        if type(step) is tuple:
            writer.natural(step[1])
        else:
            yield from _write_whole(writer, step)


def _write_whole(writer: Writer, blob: Any) -> Iterator[None]:
    if len(blob) <= PIECE_BYTES:
        writer.raw(bytes(blob))
    elif not isinstance(blob, Rope):
        for at in range(0, len(blob), PIECE_BYTES):
            writer.raw(blob[at : at + PIECE_BYTES])
            yield
    else:
        writer.raw(blob.head())
        for page in blob.pages:
            try:
                writer.raw(b"".join(page))
            except TypeError:  # Some of the items are ropes.
                for item in page:
                    yield from _write_whole(writer, item)
            if len(writer.data) >= PIECE_BYTES:
                yield
    if len(writer.data) >= PIECE_BYTES:
        yield


def read_series(reader: Reader, format: BlobFormat, old: "Blob | None", exact: bool) -> Blob:
    """Raises `Malformed` unless the result is a value of the type."""
    blob = format.blank if old is None else old
    # A short patch can take long to apply, so their number is limited.
    left = _MOST_PATCHES if isinstance(blob, Rope) and len(blob) > PIECE_BYTES else 1
    while reader.below(2):
        if (left := left - 1) < 0:
            raise Malformed("a value has too many patches")
        blob = read_patch(VarintSource(reader), format, blob, exact)
    if not len(blob):
        raise Malformed("a frame lacks a value")
    return blob
