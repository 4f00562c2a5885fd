"""Which fields a server's bytes go to. It counts only while someone is asking."""

from collections import Counter

from tickwire.replication.snapshot_format import SnapshotPacket

_FEW_CLIENTS, _STRIDE = 8, 7
"""Counting slows the coder, so with more clients it samples one snapshot in `_STRIDE`."""
_IDLE_STRIDES = 50
"""For how many strides counting goes on after the last call of `take`."""


class ByteMeter:
    """Counts the bytes that are sent for each field of each type."""

    def __init__(self, packet: SnapshotPacket) -> None:
        self._packet = packet
        self._bits = [[0.0] * len(shape.layout.lanes) for shape in packet.shapes]
        self._large_values: Counter[tuple[int, int]] = Counter()
        self._left = self._snapshots = self._sampled = 0

    def begin_snapshot(self, clients: int) -> None:
        if not self._left:
            return
        self._left, self._snapshots = self._left - 1, self._snapshots + 1
        is_sampled = self._left > 0 and (clients <= _FEW_CLIENTS or self._left % _STRIDE == 0)
        self._sampled += is_sampled
        for coder, bits in zip(self._packet.coders, self._bits, strict=True):
            coder.bits = bits if is_sampled else None

    def note_large_value(self, type: int, lane: int, size: int) -> None:
        if self._left:
            self._large_values[type, lane] += size

    def take(self) -> dict[tuple[str, str], float]:
        """The bytes since the last call, by type and field. A structure counts as one field."""
        scale = self._snapshots / max(self._sampled, 1) / 8
        found: dict[tuple[str, str], float] = {}
        for type, (shape, bits) in enumerate(zip(self._packet.shapes, self._bits, strict=True)):
            for name, lanes in shape.lanes_of.items():
                if size := sum(bits[at] * scale + self._large_values[type, at] for at in lanes):
                    key = shape.name, shape.by_name[name].public_name.partition(".")[0]
                    found[key] = found.get(key, 0.0) + size
            bits[:] = [0.0] * len(bits)
        self._large_values.clear()
        self._snapshots = self._sampled = 0
        self._left = _IDLE_STRIDES * _STRIDE + self._left % _STRIDE
        return found
