"""The replay file: a series of chunks, each with its own checksum. docs/replays.md has the format.

A *key* (keyframe) holds the whole state at a tick, and an *entry* what it takes to get from one
tick to a later one. Entries are written a second at a time, so a crash costs at most that.

A *delta key* holds the same as a key, as its difference from the key before. Most keys of a large
world are of that kind, so they cost what has changed, and yet can be as frequent as a small one's.
"""

import contextlib
import enum
import json
import struct
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.game.logs import log
from tickwire.game.schema.schema import Schema
from tickwire.game.world_frames import Frame
from tickwire.replication.frame_codec import FrameCodec

VERSION = 2
KEY_SECONDS = 10
MODES = ("server", "rollback", "lockstep")
_MAGIC = b"\x89TWreplay\r\n"
_HEAD = struct.Struct("<BQQII")
"""A chunk's kind, its first and last ticks, its length and its CRC. Then comes a CRC of these."""
_HEAD_BYTES = _HEAD.size + 4
_MOST_BYTES = 256 << 20
_BLOCK_BYTES = 1 << 20
_KEY_LEVEL = 4
_WHOLE_KEY_RATIO = 2
"""A key is whole once the last whole one is at most this many times the delta keys since."""


class ReplayError(ValueError):
    """A file is not a replay, is damaged, or is of another game."""


class _ChunkType(enum.IntEnum):
    """What a chunk holds: the header, a keyframe, a run of entries, or why the recording ended."""

    ABOUT, KEY, ENTRIES, END, DELTA_KEY = 1, 2, 3, 4, 5


class ReplayWriter:
    """Writes a replay file. If writing fails, that is logged and the match goes on."""

    def __init__(self, file: BinaryIO, schema: Schema, mode: str, origin: bytes = b"") -> None:
        self._file: BinaryIO | None = file
        self._every_second, self._every_key = schema.ticks(1), schema.ticks(KEY_SECONDS)
        self._entries = Writer()
        self._codec = FrameCodec(schema, exact=mode != "server")
        self._last_key: Frame | None = None
        self._key_steps: Iterator[bool] = iter(())
        self._is_writing_key = False
        self._whole_bytes = self._delta_bytes = 0
        """The sizes of the last whole key, and of all the delta keys since."""
        self._first = self._last = self._keyed_at = -self._every_key
        about = {"game": schema.shapes[0].name, "mode": mode, "tick_rate": schema.tick_rate}
        about |= {"description": schema.encoded.decode(), "origin": origin.hex()}
        about["implicit_fields"] = sorted(schema.implicit_fields)
        self._write(_MAGIC + bytes([VERSION]) + _chunk(_ChunkType.ABOUT, 0, 0, _json(about)))

    def wants_key(self, tick: int) -> bool:
        return tick - self._keyed_at >= self._every_key and not self._is_writing_key

    def key(self, frame: Frame, start: bytes = b"") -> None:
        """Write a keyframe. Except for the first, call this after the entry for the same tick.

        The first is written at once. A later one that is large is encoded a piece with each entry,
        so that it holds up no tick.
        """
        self._flush()
        self._keyed_at = self._last = frame.tick
        before, self._last_key = self._last_key, frame
        is_whole = self._delta_bytes * _WHOLE_KEY_RATIO >= self._whole_bytes
        self._key_steps = self._write_key(frame, None if is_whole else before, start)
        self._continue_key()
        while self._is_writing_key and before is None:
            self._continue_key()

    def _continue_key(self) -> None:
        self._is_writing_key = next(self._key_steps, False)

    def _write_key(self, frame: Frame, before: Frame | None, start: bytes) -> Iterator[bool]:
        writer, deflater, data = Writer(), zlib.compressobj(_KEY_LEVEL), bytearray()
        writer.raw(start)
        for _ in self._codec.write(writer, frame, before):
            data += deflater.compress(writer.data)
            writer.data.clear()
            yield True
        data += deflater.compress(writer.data) + deflater.flush()
        kind = _ChunkType.DELTA_KEY if before else _ChunkType.KEY
        self._write(chunk := _deflated_chunk(kind, frame.tick, frame.tick, bytes(data)))
        if before:
            self._delta_bytes += len(chunk)
        else:
            self._whole_bytes, self._delta_bytes = len(chunk), 0

    def entry(self, tick: int, data: bytes) -> None:
        if not self._entries.data:
            self._first = self._last
        self._entries.natural(tick - self._last)
        self._entries.sized(data)
        self._last = tick
        if tick - self._first >= self._every_second or len(self._entries.data) > _BLOCK_BYTES:
            self._flush()
        self._continue_key()

    def end(self, reason: str) -> None:
        self._flush()
        self._write(_chunk(_ChunkType.END, 0, 0, _json({"reason": reason})))
        self._close()

    def _flush(self) -> None:
        if self._entries.data:
            self._write(_chunk(_ChunkType.ENTRIES, self._first, self._last, self._entries.finish()))
            self._entries = Writer()

    def _write(self, data: bytes) -> None:
        try:
            if self._file:
                self._file.write(data)
                self._file.flush()
        except OSError as error:
            self._close(error)

    def _close(self, failure: OSError | None = None) -> None:
        file, self._file = self._file, None
        try:
            if file:
                file.close()
        except OSError as error:
            failure = failure or error
        if failure:
            log.error("the replay cannot be written, and ends here: %s", failure)


def _json(value: Any) -> bytes:
    return json.dumps(value).encode()


def _chunk(kind: _ChunkType, first: int, last: int, data: bytes) -> bytes:
    data = zlib.compress(data, 1 if len(data) > _BLOCK_BYTES // 16 else 6)
    return _deflated_chunk(kind, first, last, data)


def _deflated_chunk(kind: _ChunkType, first: int, last: int, data: bytes) -> bytes:
    head = _HEAD.pack(kind, first, last, len(data), zlib.crc32(data))
    return head + zlib.crc32(head).to_bytes(4, "little") + data


@dataclass(frozen=True)
class _Chunk:
    """A chunk's type, its first and last ticks, and where its data is in the file."""

    kind: int
    first: int
    last: int
    at: int
    size: int

    @property
    def is_key(self) -> bool:
        return self.kind in (_ChunkType.KEY, _ChunkType.DELTA_KEY)


class ReplayFile:
    """A replay file that is open for reading. Every chunk's CRC has been checked."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name = name
        self._file = file
        start = file.read(len(_MAGIC) + 1)
        if _MAGIC.startswith(start):
            raise ReplayError(f"{name} ends before its match begins")
        if start[:-1] != _MAGIC:
            raise ReplayError(f"{name} is not a Tickwire replay, or has been saved as text")
        self.version = start[-1]
        if not 1 <= self.version <= VERSION:
            raise ReplayError(f"{name} is of version {self.version}, and needs a newer Tickwire")
        chunks = list(self._scan())
        self.ending: str | None = None
        """Why the recording ended. None if it was cut short."""
        if chunks and chunks[-1].kind == _ChunkType.END:
            self.ending = self._fields(chunks.pop(), reason=str)["reason"]
        if len(chunks) < 2:
            raise ReplayError(f"{name} ends before its match begins")
        self._read_about(chunks[0])
        # A large key comes later in the file than the entries that follow its tick.
        self._chunks = sorted(chunks[1:], key=lambda chunk: (chunk.last, chunk.is_key))
        self._check_order()
        self._keys = [at for at, chunk in enumerate(self._chunks) if chunk.is_key]
        self.first_tick, self.last_tick = self._chunks[0].last, self._chunks[-1].last

    def _read_about(self, chunk: _Chunk) -> None:
        texts = dict.fromkeys(("game", "mode", "description", "origin"), str)
        about = self._fields(chunk, tick_rate=int | float, **texts)
        self.game: str = about["game"]
        self.mode: str = about["mode"]
        self.tick_rate: float = about["tick_rate"]
        try:
            self.description: bytes = about["description"].encode()
            self.origin = bytes.fromhex(about["origin"])
            self.implicit_fields = set(map(str, about.get("implicit_fields", ())))
            """The implicit fields that its frames have. The others had their defaults."""
        except (ValueError, TypeError):
            raise self.damaged("its header is not sound") from None
        if self.mode not in MODES or not 1 <= self.tick_rate <= 1000:
            raise self.damaged("its header is not sound")

    def _check_order(self) -> None:
        tick = self._chunks[0].first
        for index, chunk in enumerate(self._chunks):
            is_key = (
                chunk.is_key if index else chunk.kind == _ChunkType.KEY
            ) and chunk.last == tick
            has_entries = index and chunk.kind == _ChunkType.ENTRIES and chunk.last > tick
            if chunk.first != tick or not (is_key or has_entries):
                raise self.damaged(f"a part is missing or out of place at byte {chunk.at:,}")
            tick = chunk.last

    def damaged(self, why: object) -> ReplayError:
        return ReplayError(f"{self.name} is damaged: {why}")

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """A block in which `Malformed` means that this file is damaged."""
        try:
            yield
        except Malformed as error:
            raise self.damaged(error) from None

    def _scan(self) -> Iterator[_Chunk]:
        file = self._file
        while len(head := file.read(_HEAD_BYTES)) == _HEAD_BYTES:
            kind, first, last, size, crc = _HEAD.unpack(head[:-4])
            at, sound = file.tell(), zlib.crc32(head[:-4]) == int.from_bytes(head[-4:], "little")
            data = file.read(size) if sound and size <= _MOST_BYTES else None
            if data is not None and len(data) < size:
                return
            if data is None or zlib.crc32(data) != crc:
                if self._ends_in_zeros(data or head):
                    return
                raise self.damaged(f"the part at byte {at - _HEAD_BYTES:,} fails its checksum")
            yield _Chunk(kind, first, last, at, size)

    def _ends_in_zeros(self, last: bytes) -> bool:
        """After a power cut, a file can be longer than what was written to it."""
        rest = iter(lambda: self._file.read(_BLOCK_BYTES), b"")
        return last.endswith(bytes(4)) and not any(block.strip(b"\0") for block in rest)

    def _data(self, chunk: _Chunk) -> bytes:
        self._file.seek(chunk.at)
        inflater = zlib.decompressobj()
        try:
            data = inflater.decompress(self._file.read(chunk.size), _MOST_BYTES)
        except zlib.error as error:
            raise self.damaged(error) from None
        if not inflater.eof:
            raise self.damaged("a part is cut short, or over 256 MiB")
        return data

    def _fields(self, chunk: _Chunk, **types: Any) -> dict[str, Any]:
        try:
            found = json.loads(self._data(chunk))
            if all(isinstance(found[name], kind) for name, kind in types.items()):
                return dict(found)
        except (ValueError, KeyError, TypeError, RecursionError):
            pass
        raise self.damaged("its header or its end is not sound")

    def read_all(self) -> None:
        """Read every chunk, to find whatever damage can be found without the game's code."""
        with self.reading():
            for _, data in self.play_from(self.first_tick):
                if isinstance(data, int):
                    self.key_data(data)

    def key_before(self, tick: float) -> int:
        """The number of the last key that is not after this tick."""
        found = bisect_right(self._keys, tick, key=lambda index: self._chunks[index].last)
        return max(found - 1, 0)

    def key_tick(self, key: int) -> int:
        return self._chunks[self._keys[key]].last

    def is_whole(self, key: int) -> bool:
        """False for a key that is coded against the one before."""
        return self._chunks[self._keys[key]].kind == _ChunkType.KEY

    def key_data(self, key: int) -> bytes:
        return self._data(self._chunks[self._keys[key]])

    def play_from(self, tick: float) -> Iterator[tuple[int, bytes | int]]:
        """From the last key up to this tick: each tick, with its entry or the number of its key."""
        key = self.key_before(tick)
        for chunk in self._chunks[self._keys[key] :]:
            if chunk.is_key:
                yield chunk.last, key
                key += 1
                continue
            reader, at = Reader(self._data(chunk)), chunk.first
            while reader.left():
                if not at < (at := at + reader.natural()) <= chunk.last:
                    raise Malformed("an entry is out of place")
                yield at, reader.sized()
