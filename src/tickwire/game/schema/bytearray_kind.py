"""The kind of a bytearray, which is encoded in blocks so that an edit costs only its own."""

from collections.abc import Iterable
from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer, naturals
from tickwire.codec.diff import changed_items, common_length
from tickwire.codec.rope import Blob, Rope
from tickwire.game.schema.containers import CollectionKind
from tickwire.game.schema.edits import LOOSE_LINKS, EditLog, Link
from tickwire.game.schema.kinds import Access, Decoding, IdResolver
from tickwire.game.schema.text_kinds import Bytes
from tickwire.game.schema.tracked_sequences import TrackedBytes

_BLOCK_BYTES = 512


class ByteArray(CollectionKind):
    """The kind of a bytearray. Its items are blocks of bytes, all of one length but the last."""

    cls = bytearray
    zero = b""

    def __init__(self, label: str) -> None:
        block = Bytes(label, "bytes")
        block.max_length = _BLOCK_BYTES
        super().__init__(label, "bytearray", block)
        self.is_audited = True

    def items_of(self, value: Any) -> list[bytes]:
        return [bytes(value[at : at + _BLOCK_BYTES]) for at in range(0, len(value), _BLOCK_BYTES)]

    def make(self, items: Iterable[Any], access: Access) -> TrackedBytes:
        return TrackedBytes.of(b"".join(items), EditLog(self, access))

    def check(self, value: Any) -> TrackedBytes:
        if not isinstance(value, bytes | bytearray | memoryview):
            raise self.wrong_type(value, "a bytearray")
        return self.check_length(self.make([bytes(value)], Access.WRITE))  # type: ignore[no-any-return]

    def copy(self, value: Any) -> bytearray:
        return bytearray(value)

    def write(self, writer: Writer, value: Any) -> None:
        writer.count(len(blocks := self.items_of(value)), 1)
        for block in blocks:
            writer.sized(block)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        blocks = [self.item.read(reader, names, access) for _ in range(reader.count(1))]
        self.read_length(sum(map(len, blocks)))
        return self.make(blocks, access)

    def scan(self, reader: Reader) -> Blob:
        return self.freeze(self.read(reader, None, Access.WRITE), LOOSE_LINKS[0], False)  # type: ignore[arg-type]

    def check_items(self, rope: Rope) -> None:
        last, full = rope.item(rope.count - 1), rope.count - 1
        if rope.size - len(naturals(rope.count)) - len(last) != full * (_BLOCK_BYTES + 2):
            raise Malformed(f"{self.label} has a block of the wrong length")
        self.read_length(full * _BLOCK_BYTES + len(Reader(last).sized()))

    def audit(self, value: Any) -> None:
        if value != value.logged:
            value.edits.link.note_change()

    def freeze(self, value: Any, link: Link, exact: bool) -> Blob:
        log, logged = value.edits, value.logged
        if isinstance(log.blob, Rope) and value != logged:
            shared, at = min(len(value), len(logged)), 0
            while (at := at + common_length(logged, at, value, at)) < shared:
                index = at // _BLOCK_BYTES
                start, at = index * _BLOCK_BYTES, min((index + 1) * _BLOCK_BYTES, shared)
                log.note_splice(index, index + 1, 1)
                logged[start:at] = value[start:at]
            if len(value) != len(logged):
                first = shared // _BLOCK_BYTES
                log.note_splice(first, log.blob.count, -(-len(value) // _BLOCK_BYTES) - first)
                logged[shared:] = value[shared:]
        elif value != logged:
            log.blob = None
        return super().freeze(value, link, exact)

    def _start_tracking(self, value: Any) -> None:
        value.logged = bytearray(value)

    def _freeze_all(self, value: Any, exact: bool) -> list[Blob]:
        return list(map(self.item.encode, self.items_of(value)))

    def _freeze_item(self, value: Any, index: int, exact: bool) -> Blob:
        return self.item.encode(bytes(value[index * _BLOCK_BYTES : (index + 1) * _BLOCK_BYTES]))

    def update_rope(self, value: Any, old: Rope, new: Rope, how: Decoding, in_place: bool) -> Any:
        # One that the game has a memoryview of cannot be resized, even for a moment.
        if len(old) != len(new) or old.count != new.count:
            return self.thaw(new, how)
        value = value if in_place else self.make([value], how.access)
        for index, blob in changed_items(old, new):
            span = slice(index * _BLOCK_BYTES, (index + 1) * _BLOCK_BYTES)
            bytearray.__setitem__(value, span, self.item.thaw(blob, how))
        return value

    def refilled(self, value: Any, fresh: Any) -> Any:
        try:
            bytearray.__setitem__(value, slice(None), fresh)
        except BufferError:
            return fresh
        return value
