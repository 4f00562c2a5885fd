"""A client's side of `large_values`.

A message has an entity's id and the value's number. Then come the entity's type, the lane, the
number of the value that it patches or 0, and the patch. A message with only an id and a number says
to forget that entity's values up to that one.
"""

from typing import Any

from tickwire.codec.blob_delta import LargeValue
from tickwire.codec.buffers import Malformed, Reader
from tickwire.codec.patch import VarintSource, read_patch
from tickwire.game.schema.schema import Schema
from tickwire.transport.channels import BOOKKEEPING_BYTES

_MOST_KEPT = 1 << 30
"""The most bytes that a client keeps. A patch of a few bytes can stand for a value of 16 MiB."""


class LargeValueReceiver:
    """Rebuilds large values from patches, and keeps those that snapshots may name."""

    def __init__(self, schema: Schema) -> None:
        self.by_number: dict[int, LargeValue] = {}
        self._shapes = schema.shapes
        self._numbers: dict[int, dict[int, list[int]]] = {}
        """By id and lane, the numbers of the values that are kept, oldest first."""
        self._kept = 0

    def read(self, reader: Reader) -> None:
        id, number = reader.natural(), reader.natural()
        lanes = self._numbers.setdefault(id, {})
        if not reader.left():
            for numbers in lanes.values():
                self._forget(numbers, number)
            if not any(lanes.values()):
                del self._numbers[id]
            return
        layout = self._shapes[reader.below(len(self._shapes))].layout
        if (at := reader.natural()) not in layout.blobs:
            raise Malformed("a large value is for a field of fixed size")
        lane: Any = layout.lanes[at]
        blob = read_patch(VarintSource(reader), lane.format, self._start(reader, lane.format))
        reader.end()
        self._kept += len(blob) + BOOKKEEPING_BYTES
        if self._kept > _MOST_KEPT or number in self.by_number:
            raise Malformed("over 1 GiB of large values, or one sent twice")
        self.by_number[number] = LargeValue(number, lane.format, blob)
        (numbers := lanes.setdefault(at, [])).append(number)
        if len(numbers) > 2:
            # Snapshots name the one before this until this one is acknowledged, and none older.
            self._forget(numbers, numbers[-3])

    def _start(self, reader: Reader, format: Any) -> Any:
        if not (number := reader.natural()):
            return format.blank
        if number not in self.by_number or self.by_number[number].format is not format:
            raise Malformed("a large value patches one that is not here")
        return self.by_number[number].blob

    def _forget(self, numbers: list[int], up_to: int) -> None:
        while numbers and numbers[0] <= up_to:
            self._kept -= len(self.by_number.pop(numbers.pop(0)).blob) + BOOKKEEPING_BYTES
