"""How a blob travels in an image.

A short one is a string, with a character for each byte. A longer one is a pair: the checksum of the
blob that it is a patch from, or null for the blank one, and then that patch, compressed.
"""

import base64
import zlib
from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.patch import MAX_BLOB_BYTES, VarintSource, make_patch, read_patch
from tickwire.codec.rope import LONGEST_PLAIN, Blob, checksum
from tickwire.game.schema.kinds import FieldKind

_LONGEST_PATCH = MAX_BLOB_BYTES + 16


class MissingBase(Malformed):
    """A patch is from a blob that the reader does not have."""


def blob_item(kind: FieldKind, blob: Blob, base: "Blob | None") -> Any:
    if len(blob) <= LONGEST_PLAIN:
        return bytes(blob).decode("latin-1")
    if base is not None and blob == base:
        return [checksum(base), ""]
    make_patch(kind.blank if base is None else base, blob).write(writer := Writer())
    patch = base64.b64encode(zlib.compress(writer.finish(), 1)).decode()
    return [None if base is None else checksum(base), patch]


def read_blob_item(kind: FieldKind, item: Any, base: "Blob | None", exact: bool) -> Blob:
    if type(item) is str:
        data = item.encode("latin-1")
        return base if base is not None and data == base else kind.parse(data, exact)
    source, patch = item
    if source is None:
        base = kind.blank
    elif base is None or checksum(base) != source:
        raise MissingBase(f"{kind.label} has a patch from a value that is not here")
    elif not patch:
        return base
    try:
        reader = Reader(zlib.decompressobj().decompress(base64.b64decode(patch), _LONGEST_PATCH))
    except zlib.error as error:
        raise Malformed(f"{kind.label} has a patch that is damaged: {error}") from None
    blob = read_patch(VarintSource(reader), kind, base, exact)
    reader.end()
    return blob
