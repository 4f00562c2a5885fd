"""A frame as bytes, for another peer or for a file.

Each number is written as its difference from the same entity's in the frame before, if there is
one. The bytes of a column are then grouped by significance, which leaves long runs of zeros for the
compressor that comes after. A blob is written as the edits to the same entity's. A frame that is
read is checked as any other data from outside is.
"""

from collections import deque
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.patch_series import read_series, write_series
from tickwire.codec.rope import Blob
from tickwire.game.history import MAX_TICK
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.schema import Schema
from tickwire.game.world_frames import Frame, Sheet, fields_of

MAX_ENTITIES = 1 << 20
Integers = NDArray[np.int64]


def ids_of(sheet: Sheet) -> Integers:
    return np.frombuffer(sheet[0], np.int64)


def cells_of(kind: FieldKind, column: bytes) -> NDArray[Any]:
    """A row for each entity, and a column for each lane."""
    return np.frombuffer(column, kind.dtype).reshape(-1, len(kind.lanes))


def shared_rows(old: Sheet, new: Sheet) -> tuple[Any, ...]:
    """For the entities that both sheets have: their rows in `old`, and their rows in `new`."""
    if old[0] == new[0]:
        return (np.arange(len(new[0]) // 8),) * 2
    return tuple(np.intersect1d(ids_of(old), ids_of(new), True, return_indices=True)[1:])


class FrameCodec:
    """Writes and reads frames. Unless it is `exact`, floats are rounded to their steps."""

    def __init__(
        self, schema: Schema, exact: bool, *, flat: bool = False, lacking: Collection[str] = ()
    ) -> None:
        """The last two are for reading older replays. With `flat`, blobs are whole, as in format 1.
        `lacking` names the implicit fields that have no column there, and so get their defaults.
        """
        self._exact, self._flat = exact, flat
        fields = [fields_of(shape, exact) for shape in schema.shapes]
        self._kinds = [[field.kind for field in each] for each in fields]
        self._defaults = [
            {
                at: np.array(field.default, field.kind.dtype).tobytes()
                for at, field in enumerate(each, 1)
                if field.name in lacking
            }
            for each in fields
        ]
        """By type and place in its sheet, one cell of each column that is lacking."""
        empty = [(b"", *[() if k.lanes[0].blob else b"" for k in kinds]) for kinds in self._kinds]
        self._nothing = Frame(0, tuple(empty))

    def encode(self, frame: Frame, before: Frame | None = None) -> bytes:
        writer = Writer()
        deque(self.write(writer, frame, before), 0)
        return writer.finish()

    def write(self, writer: Writer, frame: Frame, before: Frame | None) -> Iterator[None]:
        """Yields wherever it is worth pausing. The caller may then empty the writer."""
        writer.natural(frame.tick)
        writer.sized(frame.seats)
        writer.sized(frame.extra)
        old_sheets = (before or self._nothing).sheets
        for kinds, old, new in zip(self._kinds, old_sheets, frame.sheets, strict=True):
            writer.byte(differs := old != new)
            if differs:
                yield from self._write_sheet(writer, kinds, old, new)

    def _write_sheet(
        self, writer: Writer, kinds: list[FieldKind], old: Sheet, new: Sheet
    ) -> Iterator[None]:
        writer.natural(len(new[0]) // 8)
        writer.raw(_planes(np.diff(ids_of(new), prepend=0)))
        was, now = shared_rows(old, new)
        for kind, earlier, column in zip(kinds, old[1:], new[1:], strict=True):
            same = old[0] == new[0] and earlier == column
            writer.byte(not same)
            if same:
                continue
            if kind.lanes[0].blob:
                known = _by_new_row(earlier, was, now)
                for row, blob in enumerate(column):
                    if known.get(row) is blob:
                        writer.byte(0)
                    else:
                        yield from write_series(writer, kind, known.get(row), blob)
            else:
                changes = self._integers(kind, column)
                changes[now] -= self._integers(kind, earlier)[was]
                writer.raw(_planes(changes))

    def read(self, reader: Reader, before: Frame | None = None) -> Frame:
        tick, seats, extra = reader.below(MAX_TICK), reader.sized(), reader.sized()
        types = zip(self._kinds, (before or self._nothing).sheets, self._defaults, strict=True)
        sheets = [self._read_sheet(reader, *each) if reader.below(2) else each[1] for each in types]
        ids = np.concatenate([ids_of(sheet) for sheet in sheets])
        if sheets[0][0] != bytes(8) or ids.min() < 0 or len(np.unique(ids)) < len(ids):
            raise Malformed("a frame has impossible ids")
        return Frame(tick, tuple(sheets), seats, extra)

    def checksum(self, frame: Frame, so_far: int) -> int:
        """The checksum that a frame had where the frames that this reads were written."""
        if any(self._defaults):
            sheets = [
                tuple([column for at, column in enumerate(sheet) if at not in lacking])
                for sheet, lacking in zip(frame.sheets, self._defaults, strict=True)
            ]
            frame = frame._replace(sheets=tuple(sheets))
        return frame.checksum(so_far, flat=self._flat)

    def _read_sheet(
        self, reader: Reader, kinds: list[FieldKind], old: Sheet, defaults: dict[int, bytes]
    ) -> Sheet:
        count = reader.below(MAX_ENTITIES + 1)
        ids = np.cumsum(_read_planes(reader, count))
        if (ids[1:] <= ids[:-1]).any():
            raise Malformed("a frame's ids are out of order")
        sheet: list[Any] = [ids.tobytes()]
        was, now = shared_rows(old, tuple(sheet))
        for kind, earlier in zip(kinds, old[1:], strict=True):
            if len(sheet) in defaults:
                sheet.append(defaults[len(sheet)] * count)
            elif not reader.below(2):
                if old[0] != sheet[0]:
                    raise Malformed("a frame lacks a column")
                sheet.append(earlier)
            elif kind.lanes[0].blob:
                known = _by_new_row(earlier, was, now)
                sheet.append(tuple([self._blob(reader, kind, known.get(n)) for n in range(count)]))
            else:
                values = _read_planes(reader, count * len(kind.lanes)).reshape(-1, len(kind.lanes))
                values[now] += self._integers(kind, earlier)[was]
                sheet.append(self._column(kind, values))
        return tuple(sheet)

    def _blob(self, reader: Reader, kind: FieldKind, before: "Blob | None") -> Blob:
        if not self._flat:
            return read_series(reader, kind, before, self._exact)
        blob: bytes = reader.sized()
        if before and not blob:
            return before
        return kind.parse(blob, self._exact)

    def _integers(self, kind: FieldKind, column: bytes) -> Integers:
        cells, lane = cells_of(kind, column), kind.lanes[0]
        if lane.real:
            cells = cells.view(np.int64) if self._exact else np.rint(cells / lane.step)
        return cells.astype(np.int64)

    def _column(self, kind: FieldKind, values: Integers) -> bytes:
        lane: Any = kind.lanes[0]
        if lane.real and self._exact:
            cells = values.view(np.float64)
            sound = (cells >= lane.low) & (cells <= lane.high)
        else:
            cells = lane.values(values) if lane.real else values.astype(kind.dtype)
            sound = (values >= lane.least - lane.real) & (values <= lane.most + lane.real)
            cells = np.clip(cells, lane.low, lane.high) if lane.real else cells
        if not sound.all() or (len(kind.lanes) > 1 and not cells.any(axis=1).all()):
            raise Malformed(f"{kind.label} is out of range")
        return bytes(cells.tobytes())


def _by_new_row(blobs: tuple[Blob, ...], was: Any, now: Any) -> dict[int, Blob]:
    return {row: blobs[at] for at, row in zip(was.tolist(), now.tolist(), strict=True)}


def _planes(values: Integers) -> bytes:
    """Encode in zigzag order: the widest value's size, then every first byte, and so on."""
    zigzag = (values << 1 ^ values >> 63).reshape(-1, 1).view(np.uint64)
    width = (int(zigzag.max(initial=1)).bit_length() + 7) // 8
    return bytes([width]) + zigzag.view(np.uint8)[:, :width].T.tobytes()


def _read_planes(reader: Reader, count: int) -> Integers:
    if not 1 <= (width := reader.byte()) <= 8:
        raise Malformed("a column has an impossible width")
    planes = np.frombuffer(reader.raw(count * width), np.uint8).reshape(width, count)
    grid = np.zeros((count, 8), np.uint8)
    grid[:, :width] = planes.T
    zigzag = grid.view(np.uint64).reshape(-1)
    return (zigzag >> np.uint64(1)).view(np.int64) ^ -(zigzag & np.uint64(1)).view(np.int64)
