"""Migration snapshots on their way to one backup host.

Each is the difference from the one before, and may be larger than a message can be. So they travel
as numbered parts, which the backup host puts back in order. The connection's ordered channel is not
used: there a migration snapshot would wait behind calls, and its acknowledgement would not mean
that it was read.
"""

from collections import deque
from dataclasses import dataclass, field

from tickwire.codec.buffers import Malformed, Reader, naturals
from tickwire.replication.messages import MessageType
from tickwire.transport.channels import BOOKKEEPING_BYTES, MAX_BACKLOG, Delivery, Message
from tickwire.transport.connection import Connection

LAST_SNAPSHOT_WAIT = 5.0
"""How long a closing host tries to send its last snapshot, and a backup host waits for it."""
MAX_MIGRATION_SNAPSHOT_BYTES = 256 << 20
_PART_BYTES = 4 << 20
_MOST_IN_FLIGHT = 4
_MOST_BYTES_IN_FLIGHT = 4096
"""Past either limit the next snapshot waits, so a slow link gets fewer and builds no queue."""


@dataclass(slots=True)
class _Transfer:
    """One migration snapshot that has not been wholly delivered."""

    version: int
    size: int
    began: float
    unsent: deque[bytes]
    messages: list[Message | None] = field(default_factory=list)


class MigrationSender:
    """Sends migration snapshots to one backup host in parts, and tracks which have arrived."""

    def __init__(self, connection: Connection) -> None:
        self.sent = self.delivered = 0
        """The versions of the newest snapshot sent, and of the newest that has arrived."""
        self._connection = connection
        self._transfers: deque[_Transfer] = deque()
        self._parts = 0

    @property
    def is_idle(self) -> bool:
        return not self._transfers

    @property
    def has_room(self) -> bool:
        size = sum(transfer.size for transfer in self._transfers)
        return len(self._transfers) < _MOST_IN_FLIGHT and size < _MOST_BYTES_IN_FLIGHT

    def waited(self, now: float) -> float:
        """For how long the oldest migration snapshot has been on its way."""
        return now - self._transfers[0].began if self._transfers else 0.0

    def send(self, version: int, data: bytes, now: float) -> None:
        if len(data) > MAX_MIGRATION_SNAPSHOT_BYTES:
            raise ValueError(f"the match takes {len(data):,} bytes; the limit is 256 MiB")
        parts: deque[bytes] = deque()
        for at in range(0, len(data), _PART_BYTES):
            is_last = at + _PART_BYTES >= len(data)
            header = naturals(MessageType.MIGRATION_SNAPSHOT_PART, 2 * self._parts + is_last)
            parts.append(header + data[at : at + _PART_BYTES])
            self._parts += 1
        self._transfers.append(_Transfer(version, len(data), now, parts))
        self.sent = version
        self.poll()

    def poll(self) -> None:
        transfers, connection = self._transfers, self._connection
        for transfer in transfers:
            while transfer.unsent and connection.backlog < MAX_BACKLOG - 2 * _PART_BYTES:
                message = connection.send(transfer.unsent.popleft(), Delivery.UNORDERED)
                transfer.messages.append(message)
        while transfers and not transfers[0].unsent:
            if not all(message and message.delivered for message in transfers[0].messages):
                break
            self.delivered = transfers.popleft().version


class MigrationReceiver:
    """Puts the parts of migration snapshots back together on a backup host."""

    def __init__(self) -> None:
        self._parts: dict[int, tuple[bytes, bool]] = {}
        self._begun: list[bytes] = []
        self._next = self._held = 0

    def read(self, reader: Reader) -> list[bytes]:
        """Take one part. Returns the migration snapshots that are now whole, in order."""
        number, is_last = divmod(reader.natural(), 2)
        if number < self._next or number in self._parts:
            raise Malformed("a part of a state has come twice")
        self._parts[number] = (data := reader.rest()), is_last > 0
        self._held += len(data) + BOOKKEEPING_BYTES
        if self._held > MAX_MIGRATION_SNAPSHOT_BYTES + MAX_BACKLOG:
            raise Malformed("a state is too large")
        whole = []
        while part := self._parts.pop(self._next, None):
            self._next += 1
            self._begun.append(part[0])
            if part[1]:
                whole.append(b"".join(self._begun))
                self._held -= len(whole[-1]) + BOOKKEEPING_BYTES * len(self._begun)
                self._begun = []
        return whole
