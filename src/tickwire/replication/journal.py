"""The record that lets one player's reliable calls run exactly once across a change of host.

The host numbers each reliable call and reply that it sends to a player, and keeps it until the
player says that it has run. It also notes which of the player's own requests it has run. Both are
saved with the world, so a new host can send again what was missed, and skip what is repeated.

A client runs a numbered message only after the host has *released* it. The host does that once the
saved state that holds the message is with every player who could take over.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed, Reader, Writer, naturals
from tickwire.game.events import Refused
from tickwire.game.schema.references import FunctionResolver
from tickwire.game.store import GAME_ID, Store
from tickwire.replication.call_handling import CUT_OFF, CallOutcome
from tickwire.replication.compression import body_of, unpacked
from tickwire.replication.messages import CallMessage, CallReply, MessageType
from tickwire.transport import channels
from tickwire.transport.channels import BOOKKEEPING_BYTES, MAX_BACKLOG, Backlog, Delivery
from tickwire.transport.closing import Cause
from tickwire.transport.connection import Connection

TOKEN_BYTES = 8
MAX_SERIAL = 1 << 48
MAX_OUT_OF_ORDER = 1 << 16
"""How many of a player's requests may run while an earlier one has yet to arrive."""
_MOST_BYTES = 2 * MAX_BACKLOG
_SERIAL_BYTES = 8
"""The most that numbering adds to a message."""
_FILLER = CallReply(0, refused=False).start()
"""A reply to no request. It takes the serial of a call that is not to be sent."""


class NumberSet:
    """A set of numbers that come nearly in order: all up to `floor`, and those in `above`."""

    def __init__(self, floor: int = 0, above: Iterable[int] = ()) -> None:
        self.floor, self.above = floor, set(above)

    def __contains__(self, number: int) -> bool:
        return number <= self.floor or number in self.above

    def add(self, number: int) -> None:
        if number > self.floor:
            self.above.add(number)
        while self.floor + 1 in self.above:
            self.floor += 1
            self.above.remove(self.floor)

    def add_through(self, last: int) -> None:
        if last > self.floor:
            self.floor, self.above = last - 1, {each for each in self.above if each > last}
            self.add(last)


class JournalEntry(NamedTuple):
    """One call or reply that a player has yet to run."""

    message: bytes
    is_filtered: bool = True
    """False if the player was absent, so that it may name entities that they must not see."""


class SavedJournal(NamedTuple):
    """A `CallJournal` as it is in a migration snapshot."""

    token: bytes
    ran_through: int
    ran_above: tuple[int, ...]
    acknowledged: int
    entries: tuple[JournalEntry, ...]
    """Those after the last that was acknowledged."""


def numbered(serial: int, message: bytes) -> bytes:
    return naturals(MessageType.NUMBERED, serial) + message


class CallJournal:
    """One player's numbered messages that may need resending, and their requests that have run."""

    def __init__(self, store: Store, saved: SavedJournal) -> None:
        self.token = saved.token
        """The client chooses this, so a restarted client with the same key has another."""
        self.ran = NumberSet(saved.ran_through, saved.ran_above)
        """The player's requests that have been run."""
        self.unfinished: set[int] = set()
        """Those of them whose async handlers have yet to end."""
        self.size = sum(map(_size, saved.entries))
        self._store = store
        self._entries, self._acknowledged = deque(saved.entries), saved.acknowledged
        self._unreleased: deque[tuple[int, int]] = deque()
        """Versions of the saved state, each with the last serial that it holds."""
        self._marked = self._released = self._last_before_connecting = 0
        self._missed: deque[tuple[int, JournalEntry]] = deque()
        self._connection: Connection | None = None

    @property
    def last(self) -> int:
        """The serial of the newest entry."""
        return self._acknowledged + len(self._entries)

    @property
    def is_connected(self) -> bool:
        return self._connection is not None and self._connection.ending is None

    @property
    def awaited_version(self) -> int:
        """The version of the saved state that would release every entry, or 0 if none waits."""
        return self._unreleased[-1][0] if self._unreleased else 0

    def save(self) -> SavedJournal:
        """A new host cannot go on with a handler, so it refuses each unfinished request."""
        above = tuple(sorted(self.ran.above))
        entries = (*self._entries, *map(_cut_off, sorted(self.unfinished)))
        return SavedJournal(self.token, self.ran.floor, above, self._acknowledged, entries)

    def add(self, entry: JournalEntry) -> int:
        """Returns its serial. May raise `Backlog`."""
        if self.size + _size(entry) > _MOST_BYTES:
            raise Backlog("over 128 MiB of calls are waiting for it to run them")
        self._entries.append(entry)
        self.size += _size(entry)
        return self.last

    def read_progress(self, reader: Reader) -> None:
        """The client says up to where it has run our messages, and has had its answers."""
        done, answered = reader.below(MAX_SERIAL), reader.below(MAX_SERIAL)
        while self._entries and self._acknowledged < done:
            self.size -= _size(self._entries.popleft())
            self._acknowledged += 1
        self.ran.add_through(answered)

    def mark(self, version: int) -> None:
        """Note that a state saved now, with this version, would hold every entry so far."""
        if self.last > self._marked:
            self._marked = self.last
            self._unreleased.append((version, self.last))

    def release(self, safe_version: float) -> None:
        before = self._released
        while self._unreleased and self._unreleased[0][0] <= safe_version:
            _, self._released = self._unreleased.popleft()
        if self._released > before:
            self._send_release()

    def connect(self, connection: Connection) -> None:
        self._connection, self._last_before_connecting = connection, self.last
        self._missed = deque(enumerate(self._entries, self._acknowledged + 1))
        self._send_release()

    def _send_release(self) -> None:
        if self._connection is None:
            return
        release = naturals(MessageType.RELEASE, self._released, self._last_before_connecting)
        try:
            self._connection.send(release, Delivery.UNORDERED)
        except Backlog as error:
            self._connection.abort(Cause.BACKLOG, f"the client cannot keep up: {error}")

    def send_missed(self, visible: Callable[[int], Any]) -> bool:
        """Send what was kept from before this connection. Returns whether all of it has gone.

        `visible` gives the entity with an id, if the player can see it.
        """
        connection = self._connection
        while connection and self._missed and connection.backlog < MAX_BACKLOG // 2:
            serial, (message, is_filtered) = self._missed.popleft()
            message = message if is_filtered else self._filtered(message, visible)
            connection.send(numbered(serial, message), Delivery.ORDERED)
        return not self._missed

    def _filtered(self, message: bytes, visible: Callable[[int], Any]) -> bytes:
        """The call without what the player cannot see, or a filler if it needs that to run."""
        names: Any = FunctionResolver(visible, self._store.player)
        try:
            reader = unpacked(message)
            reader.byte()
            call = CallMessage.decode(reader, self._store.schema)
            values = call.rpc.unpack(Reader(call.arguments), names)
        except Malformed:
            return _FILLER
        if values is None or (call.target != GAME_ID and visible(call.target) is None):
            return _FILLER
        bound: Any = call.rpc.bind(None, values)
        arguments = call.rpc.pack(bound.args[1:], bound.keywords)
        return body_of(arguments, public=False).after(call.start())


def _cut_off(request: int) -> JournalEntry:
    reason = body_of(CallOutcome.refused(Refused(CUT_OFF)).result, public=False)
    return JournalEntry(reason.after(CallReply(request, refused=True).start()))


def _size(entry: JournalEntry) -> int:
    return len(entry.message) + BOOKKEEPING_BYTES


def write_journals(
    writer: Writer, journals: dict[int, SavedJournal], before: dict[int, SavedJournal]
) -> None:
    """Write each journal as its difference from `before`. No entry is written twice."""
    written: dict[JournalEntry, int] = {}
    for id, journal in journals.items():
        old = before.get(id)
        writer.natural(2 * id + (journal != old))
        if journal == old:
            continue
        kept = _entries_after(journal.acknowledged, old)
        is_sequel = old and old.token == journal.token and kept == journal.entries[: len(kept)]
        new = journal.entries[len(kept) :] if is_sequel else journal.entries
        writer.sized(b"" if is_sequel else journal.token)
        writer.raw(naturals(journal.ran_through, len(journal.ran_above), *journal.ran_above))
        writer.raw(naturals(journal.acknowledged, len(new)))
        for entry in new:
            writer.natural(written.get(entry, 0))
            if entry not in written:
                written[entry] = len(written) + 1
                writer.byte(entry.is_filtered)
                writer.sized(entry.message)


def read_journals(reader: Reader, before: dict[int, SavedJournal]) -> dict[int, SavedJournal]:
    journals: dict[int, SavedJournal] = {}
    written: list[JournalEntry] = []
    while reader.left():
        id, has_changed = divmod(reader.natural(), 2)
        token = reader.sized() if has_changed else b""
        old = None if token else before.get(id)
        if id in journals or not (len(token) == TOKEN_BYTES or old):
            raise Malformed("a journal is repeated, or builds on one that never came")
        if old and not has_changed:
            journals[id] = old
            continue
        through, count = reader.below(MAX_SERIAL), reader.below(2 * MAX_OUT_OF_ORDER)
        above = tuple([reader.natural() for _ in range(count)])
        acknowledged = reader.below(MAX_SERIAL >> 1)
        entries = list(_entries_after(acknowledged, old))
        for _ in range(reader.natural()):
            if not (index := reader.below(len(written) + 1)):
                is_filtered = reader.below(2) > 0
                written.append(JournalEntry(reader.sized(), is_filtered))
                if len(written[-1].message) > channels.MAX_MESSAGE - _SERIAL_BYTES:
                    raise Malformed("a journal has a message that is too large")
            entries.append(written[index - 1])
        token = old.token if old else token
        journals[id] = SavedJournal(token, through, above, acknowledged, tuple(entries))
    return journals


def _entries_after(serial: int, journal: SavedJournal | None) -> tuple[JournalEntry, ...]:
    return journal.entries[max(serial - journal.acknowledged, 0) :] if journal else ()
