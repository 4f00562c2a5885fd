"""The guests' journals in a migration snapshot, each as its difference from the last one sent."""

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.replication.journal import (
    MAX_OUT_OF_ORDER,
    MAX_SERIAL,
    TOKEN_BYTES,
    JournalEntry,
    SavedJournal,
)
from tickwire.transport.channels import MAX_MESSAGE

_SERIAL_BYTES = 8
"""The most that numbering adds to a message."""


def write_journals(
    writer: Writer, journals: dict[int, SavedJournal], before: dict[int, SavedJournal]
) -> None:
    """An entry is written once, however many players and migration snapshots have it."""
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
        ran = journal.ran_through, len(journal.ran_above), *journal.ran_above
        for number in (*ran, journal.acknowledged, len(new)):
            writer.natural(number)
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
                if len(written[-1].message) > MAX_MESSAGE - _SERIAL_BYTES:
                    raise Malformed("a journal has a message that is too large")
            entries.append(written[index - 1])
        token = old.token if old else token
        journals[id] = SavedJournal(token, through, above, acknowledged, tuple(entries))
    return journals


def _entries_after(serial: int, journal: SavedJournal | None) -> tuple[JournalEntry, ...]:
    return journal.entries[max(serial - journal.acknowledged, 0) :] if journal else ()
