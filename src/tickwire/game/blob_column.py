# cython: wraparound=False
"""The column of a field whose size varies, such as text, a collection or a grid.

A value tells its column when it changes. One that C code can change without its knowing is *polled*
instead, from when its field is read or written until the game no longer holds it.
"""

from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.columns import Column
from tickwire.game.referrers import ReferrerIndex
from tickwire.game.schema.composite import may_update
from tickwire.game.schema.exact_blobs import exact_blob
from tickwire.game.schema.held_values import audit_wholly, is_held
from tickwire.game.schema.kinds import MAX_VALUE_BYTES, Access, Decoding, FieldKind, IdResolver
from tickwire.game.schema.list_audit import Audit
from tickwire.game.schema.text_kinds import Text
from tickwire.game.tasks import current_work
from tickwire.game.thread_owner import ThreadOwner
from tickwire.game.written_rows import WrittenRows

_WRITE = int(Access.WRITE)
_POLLS_PER_CHECK = 16
"""After so many polls of a value that has not been read, it is checked for being held."""


class FieldLink:
    """The `Link` of a field's whole value, which also keeps its last blob."""

    def __init__(self, column: "BlobColumn", row: int) -> None:
        self.column, self.row = column, row
        """The row is -1 once the entity has left its table."""
        self.is_changed, self.access = True, _WRITE
        self.polls = -1
        """How often it has been polled since it was last read, or -1 if it is not polled."""
        self.blob: Any = None
        self.copy: Any = None
        """For a short list of plain items, the copy that it is audited against."""
        self.latest: Any = None
        """It equals `blob`, but has new pages even for a change that is too small to send."""
        self.encoded: Any = None
        """The value that `latest` was made from, if it is immutable and names no entity."""
        self.is_whole = False
        """Whether the value has everything that `blob` refers to."""
        self.lookups: Any = None
        """For a read-only value with references, the `_Lookups` with which it was decoded."""

    def allows(self, label: str) -> bool:
        if self.row >= 0:
            self.column.thread_owner.check(label)
        return True

    def note_change(self) -> None:
        self.is_changed = True
        if self.row >= 0:
            self.column.note_write(self)


class CollectionReferences:
    """Knows which values of a store refer to what, and takes out of them what has gone."""

    def __init__(self, names: IdResolver) -> None:
        self.due: dict[FieldLink, None] = {}
        """The values that have changed since they were last pruned."""
        self._names = names
        self._entities, self._players = ReferrerIndex(), ReferrerIndex()

    def note_despawn(self, id: int) -> None:
        if id in self._entities.by_id:
            self.due.update(dict.fromkeys(self._entities.by_id[id]))

    def note_player_left(self) -> None:
        for id, links in self._players.by_id.items():
            if self._names.player(id) is None:
                self.due.update(dict.fromkeys(links))

    def forget(self, link: FieldLink) -> None:
        self.due.pop(link, None)
        self._entities.file(link, ())
        self._players.file(link, ())

    def prune(self) -> None:
        """Call at the end of each tick."""
        for link in list(self.due):
            lookups = _Lookups(self._names)
            link.column.prune(link, lookups)
            self._entities.file(link, [id for id, it in lookups.entities.items() if it is not None])
            self._players.file(link, [id for id, it in lookups.players.items() if it is not None])
            # A value that has changed tells of no more changes until it has been encoded.
            if link.column.try_encoding(link.row):
                del self.due[link]


class _Lookups:
    """An `IdResolver` that remembers what another has answered."""

    def __init__(self, names: IdResolver) -> None:
        self._names = names
        self.entities: dict[int, Any] = {}
        self.players: dict[int, Any] = {}

    def entity(self, id: int) -> Any:
        found = self.entities[id] = self._names.entity(id)
        return found

    def player(self, id: int) -> Any:
        found = self.players[id] = self._names.player(id)
        return found

    def still_hold(self) -> bool:
        for id, found in self.players.items():
            if self._names.player(id) is not found:
                return False
        for id, found in self.entities.items():
            if self._names.entity(id) is not found:
                return False
        return True


class BlobColumn(Column):
    """Holds each value with its `FieldLink`, which hears of changes in place.

    They are held in lists, since NumPy's arrays hide cycles from the garbage collector.
    """

    def __init__(
        self,
        kind: FieldKind,
        written: WrittenRows,
        references: CollectionReferences | None,
        thread_owner: ThreadOwner,
    ) -> None:
        """Only a store that prunes its collections has `references`."""
        super().__init__(kind, written)
        self.thread_owner = thread_owner
        self._references = references if kind.names else None
        self.polled: dict[FieldLink, None] = {}
        self._is_text = isinstance(kind, Text) and kind.max_length is None
        self.refers, self._mutable = bool(kind.names), kind.is_mutable
        self._audit: Audit | None = kind.quick_audit
        # A cached value would count as one that the game holds: see `may_update`.
        self.is_cached = not (self.refers or self._mutable)
        self._exact = False
        self._frozen: Any = None
        """If the values are immutable, the result of the last `freeze`, until one is written."""
        self._values: list[Any] = []
        self._links: list[Any] = []
        self._seen: list[Any] = []

    def be_exact(self) -> None:
        """Keep every bit of each float."""
        self._exact = True
        for link in self._links:
            if link is not None and self.kind.is_rounded:
                link.encoded = None
                link.note_change()

    def rearrange(self, rows: Any, capacity: int) -> None:
        self._frozen = None
        order, spare = rows.tolist(), [None] * (capacity - len(rows))
        for items in (self._values, self._links, self._seen):
            items[:] = [items[row] for row in order] + spare
        for row in range(len(order)):
            link = self._links[row]
            link.row = row

    def release(self, row: int) -> None:
        """The entity in this row has left the table."""
        link = self._links[row]
        link.row, link.lookups = -1, None
        self._values[row] = self._links[row] = self._seen[row] = None
        self.polled.pop(link, None)
        if self._references is not None:
            self._references.forget(link)

    def read(self, row: int, names: IdResolver) -> Any:
        # A value is tied to its field only when it is first encoded, and cannot refuse a change
        # until then. So a thread that async work has started may not take one at all.
        if self._mutable and self.thread_owner.is_foreign() and current_work.get():
            self.thread_owner.check(self.kind.label)
        if self._audit is not None:
            self._start_polling(self._links[row])
        return self._values[row]

    def write(self, row: int, value: Any) -> None:
        self._values[row], self._frozen, link = value, None, self._links[row]
        if link is None:
            link = self._links[row] = FieldLink(self, row)
        link.is_changed, link.access = True, _WRITE
        self.note_write(link)

    def note_write(self, link: FieldLink) -> None:
        self.written.add(link.row, self.bit)
        if self._audit is not None:
            self._start_polling(link)
        if self._references is not None:
            self._references.due[link] = None

    def _start_polling(self, link: FieldLink) -> None:
        if link.polls < 0:
            self.polled[link] = None
        link.polls = 0

    def poll(self, handles: list[Any]) -> None:
        """Find the changes that C code has made. `handles` are the table's rows."""
        unused = []
        for link in self.polled:
            link.polls += 1
            if not self.has_changed(link.row) and link.polls >= _POLLS_PER_CHECK:
                unused.append(link)
        for link in unused:
            structures = (handles[link.row]._tw_place.structures or {}).values()
            link.polls = 0
            if not is_held(self.kind, self._values, link.row, structures):
                self._stop_polling(link)

    def values_in_use(self, handles: list[Any]) -> list[tuple[Any, Any]]:
        """Each audited value that the game has lately read, or still holds, after its entity."""
        self.poll(handles)
        found = []
        for link in self.polled:
            found.append((handles[link.row], self._values[link.row]))
        return found

    def _stop_polling(self, link: FieldLink) -> None:
        """A poll compares only parts of a long list, so the last one must compare the rest."""
        try:
            audit_wholly(self.kind, self._values[link.row])
        except (TypeError, ValueError):
            link.note_change()
        if not link.is_changed:
            link.polls = -1
            del self.polled[link]

    def prune(self, link: FieldLink, names: IdResolver) -> None:
        """Take out of a value its references to what has gone."""
        value = self._values[link.row]
        if (pruned := self.kind.pruned(value, names)) is not value:
            self.write(link.row, pruned)

    def try_encoding(self, row: int) -> bool:
        """Returns False if the value is unsound. Whoever needs its blob will report that."""
        try:
            self._blob(row)
        except Exception:
            return False
        return True

    def referred_ids(self, row: int) -> list[int]:
        """The ids of the entities that a read-only value was decoded with, found or not."""
        link = self._links[row]
        return [] if link.lookups is None else list(link.lookups.entities)

    def try_write(self, row: int, value: Any) -> bool:
        if not self._is_text or type(value) is not str:
            return False
        text = value
        if len(text) > MAX_VALUE_BYTES or not text.isascii():
            return False
        if value is not self._values[row]:
            self.write(row, value)
        return True

    def has_changed(self, row: int) -> bool:
        """Whether the value may have changed since it was last encoded."""
        link = self._links[row]
        if self._audit is not None and not link.is_changed and link.access == _WRITE:
            value = self._values[row]
            if self._audit.finds_nothing(value) if link.copy is None else value == link.copy:
                return False
            try:
                self.kind.audit(value)
            except (TypeError, ValueError):
                link.note_change()  # The error comes again when the value is encoded.
        return bool(link.is_changed)

    def mark_changes(self, count: int, everywhere: bool) -> None:
        for at in range(count):
            row = at if everywhere else self.written.rows[at]
            if (link := self._links[row]) is None:
                continue
            # A value may have been changed in place, or encoded between two snapshots.
            now = link.blob if self._mutable else self._values[row]
            if now is not self._seen[row] or (self._mutable and link.is_changed):
                self._seen[row] = now
                self.written.mark(row)

    def save(self, row: int, items: list[Any]) -> None:
        items.append(self._blob(row))

    def _blob(self, row: int) -> Any:
        link = self._links[row]
        if self.has_changed(row):
            value = self._values[row]
            if self._audit is not None and not self._audit.finds_nothing(value):
                self.kind.audit(value)
            if link.encoded is None:
                blob = self.kind.freeze(value, link, self._exact)
            else:
                blob = self.kind.refreeze(value, link.encoded, link.latest, link, self._exact)
            self.kind.within_limit(blob)
            link.encoded = None if self._mutable or self.refers else value
            link.copy = None if self._audit is None else self._audit.comparable_copy(value)
            link.is_changed, link.latest, link.is_whole = False, blob, True
            if blob != link.blob:
                link.blob = blob
        return link.blob

    def exact_blobs(self, count: int) -> Any:
        """As `freeze`, but with every bit of each float, although the column rounds them."""
        self.freeze(count)
        rows = zip(self._values[:count], self._links[:count], strict=True)
        return tuple([exact_blob(self.kind, value, link.latest) for value, link in rows])

    def quantise(self, row: int, items: list[Any]) -> None:
        blob = self._blob(row)
        items.append(blob)
        if self._mutable:
            self._seen[row] = blob

    def load(self, row: int, state: State, at: int, names: IdResolver, access: int) -> None:
        link, blob = self._links[row], state[at]
        if self.refers and self._still_has(row, blob, names, access):
            return
        if link.blob is None or self.refers or (self._mutable and link.access != access):
            value = self.decode(blob, names, access)
            if link.blob is not None and link.access == access == _WRITE:
                value = self.kind.reuse(self._values[row], value)
            self.put(row, blob, value, access)
            return
        old = self._blob(row)
        if old is not blob and old != blob:
            how = Decoding(names, Access(access), self._exact)
            in_place = may_update(self._values, row, how)
            self.put(
                row, blob, self.kind.update(self._values[row], old, blob, how, in_place), access
            )

    def _still_has(self, row: int, blob: Any, names: IdResolver, access: int) -> bool:
        """Whether a value with references is as decoding would make it, given who is there now."""
        link, value = self._links[row], self._values[row]
        if not (link.is_whole and link.access == access == _WRITE and link.blob == blob):
            return False
        if self.has_changed(row):
            return False
        return self.kind.pruned(value, names) is value and not link.is_changed

    def load_references(self, place: Any, blob: Any, names: IdResolver) -> None:
        """As `load`, in a store where looking a reference up may move the row: see `Table`."""
        link, access = self._links[place.row], place.access
        is_same = link.lookups is not None and link.access == access and link.blob == blob
        if is_same and link.lookups.still_hold():
            return
        lookups = _Lookups(names)
        value = self.decode(blob, lookups, access)
        self.put(place.row, blob, value, access)
        link.lookups = None if access == _WRITE else lookups

    def decode(self, blob: Any, names: IdResolver, access: int) -> Any:
        return self.kind.thaw(blob, Decoding(names, Access(access), self._exact))

    def put(self, row: int, blob: Any, value: Any, access: int) -> None:
        """Write a value that was decoded from `blob`."""
        link = self._links[row]
        is_tracked = self._mutable and access == _WRITE
        link.is_whole = is_tracked and self.kind.freeze(value, link, self._exact) == blob
        if link.is_whole:
            self.kind.adopt(value, blob)
        self._values[row], self._frozen = value, None
        link.copy = link.encoded = link.lookups = None
        link.blob, link.latest, link.is_changed, link.access = blob, blob, False, access
        self.note_write(link)

    def freeze(self, count: int) -> Any:
        if self._frozen is None or self._mutable:
            self._frozen = tuple([self._blob(row) for row in range(count)])
        return self._frozen

    def thaw(self, frozen: Any, names: IdResolver, access: int) -> bool:
        if frozen is self._frozen and not (self._mutable or self.refers):
            return False
        for row in range(len(frozen)):
            self.load(row, frozen, row, names, access)
        self._frozen = frozen
        return True

    def revert(self, row: int, names: IdResolver) -> None:
        """Go back to the last value that could be encoded."""
        link = self._links[row]
        if (value := self.kind.repaired(self._values[row])) is None:
            last = self.kind.zero if link.blob is None else self.decode(link.blob, names, _WRITE)
            value = self.kind.check(last)
        self.write(row, value)
