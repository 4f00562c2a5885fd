# cython: wraparound=False
"""The column of a field whose size varies, such as text, a collection or a grid."""

from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.columns import Column
from tickwire.game.schema.composite import may_update
from tickwire.game.schema.exact_blobs import exact_blob
from tickwire.game.schema.kinds import MAX_VALUE_BYTES, Access, Decoding, FieldKind, IdResolver
from tickwire.game.schema.list_audit import Audit
from tickwire.game.schema.text_kinds import Text

_WRITE = int(Access.WRITE)


class FieldLink:
    """The `Link` of a field's whole value, which also keeps its last blob."""

    def __init__(self) -> None:
        self.is_changed, self.access = True, _WRITE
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
        return True

    def note_change(self) -> None:
        self.is_changed = True


class _Lookups:
    """An `IdResolver` that remembers what another has answered."""

    def __init__(self, names: IdResolver) -> None:
        self._names = names
        self._entities: dict[int, Any] = {}
        self._players: dict[int, Any] = {}

    def entity(self, id: int) -> Any:
        found = self._entities[id] = self._names.entity(id)
        return found

    def player(self, id: int) -> Any:
        found = self._players[id] = self._names.player(id)
        return found

    def still_hold(self) -> bool:
        for id, found in self._players.items():
            if self._names.player(id) is not found:
                return False
        for id, found in self._entities.items():
            if self._names.entity(id) is not found:
                return False
        return True


class BlobColumn(Column):
    """Holds each value with its `FieldLink`, which hears of changes in place.

    They are held in lists, since NumPy's arrays hide cycles from the garbage collector.
    """

    def __init__(self, kind: FieldKind) -> None:
        super().__init__(kind)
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
                link.is_changed, link.encoded = True, None

    def rearrange(self, rows: Any, capacity: int) -> None:
        self._frozen = None
        order, spare = rows.tolist(), [None] * (capacity - len(rows))
        for items in (self._values, self._links, self._seen):
            items[:] = [items[row] for row in order] + spare

    def read(self, row: int, names: IdResolver) -> Any:
        return self._values[row]

    def write(self, row: int, value: Any) -> None:
        self._values[row], self._frozen, link = value, None, self._links[row]
        if link is None:
            self._links[row] = FieldLink()
        else:
            link.is_changed, link.access = True, _WRITE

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
                link.is_changed = True  # The error comes again when the value is encoded.
        return bool(link.is_changed)

    def mark_changes(self, marks: Any) -> None:
        for row in range(len(marks)):
            # A value may have been changed in place, or encoded between two snapshots.
            link = self._links[row]
            now = link.blob if self._mutable else self._values[row]
            if now is not self._seen[row] or (self._mutable and self.has_changed(row)):
                marks[row], self._seen[row] = 1, now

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
