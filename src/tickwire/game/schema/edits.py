"""How a value that is changed in place tells the field that holds it.

Each list, dict, set or other collection in a field has an `EditLog`. That keeps the collection's
last encoding, and which of its items have changed since, so that only those are encoded again.

Anything that can change also has a `Link` to the collection, or the field, that it is in. A link is
made when its value is encoded. Before that, whatever holds the value counts it as changed anyway.
"""

from typing import Any

from tickwire.codec.rope import Rope, RopeEditor
from tickwire.game.schema.dropped_writes import note_dropped, refuse_write
from tickwire.game.schema.errors import ReadOnlyError
from tickwire.game.schema.kinds import Access


def refusal(label: str) -> ReadOnlyError:
    return ReadOnlyError(
        f"{label} is read-only here. Only the server's own world can be changed: from a client, "
        "use an input or a server RPC; from as_seen_by, use world.get(entity.id). For a client's "
        "own attribute, start its name with _"
    )


def may_write(access: int, label: str) -> bool:
    """Whether a change takes effect. Raises if it is refused."""
    if access == Access.REFUSE:
        refuse_write(label, refusal(label))
    elif access == Access.DROP:
        note_dropped(label)
    return access == Access.WRITE


class Link:
    """Ties one item to the log of its collection. `at` is its key, or its last known index."""

    __slots__ = ("at", "is_changed", "item", "log")

    def __init__(self, log: "EditLog | None", at: Any, item: Any) -> None:
        self.log, self.at, self.item = log, at, item
        self.is_changed = False

    def allows(self, label: str) -> bool:
        return self.log is None or self.log.link.allows(label)

    def note_change(self) -> None:
        if not self.is_changed:
            self.is_changed = True
            if self.log is not None:
                self.log.changed_items.append(self)
                self.log.link.note_change()


class LooseLink(Link):
    """Shared by the values that have nothing to tell: new ones, and those that cannot change."""

    __slots__ = ("_access",)

    def __init__(self, access: Access) -> None:
        super().__init__(None, None, None)
        self.is_changed, self._access = True, access

    def allows(self, label: str) -> bool:
        return may_write(self._access, label)


LOOSE_LINKS = [LooseLink(access) for access in Access]


class EditLog:
    """What has changed in one collection since it was encoded."""

    __slots__ = ("access", "blob", "changed_items", "editor", "exact", "kind", "link")

    def __init__(self, kind: Any, access: Access) -> None:
        self.kind, self.access = kind, access
        self.link: Link = LOOSE_LINKS[access]
        self.blob: Any = None
        """The last encoding, or None if every item must be encoded."""
        self.exact = False
        self.editor: RopeEditor | None = None
        self.changed_items: list[Link] = []

    def allows(self) -> bool:
        if self.access is Access.WRITE:
            return self.link.allows(self.kind.label)  # The field refuses another thread.
        return may_write(self.access, self.kind.label)

    def note_splice(self, start: int, stop: int, count: int) -> None:
        """The items from `start` up to `stop` have been replaced by `count` others."""
        if type(self.blob) is not Rope:
            self.blob = None
        else:
            self.editor = self.editor or RopeEditor(self.blob)
            self.editor.replace(start, stop, [None] * count)
        self.link.note_change()

    def note_all(self) -> None:
        self.blob = self.editor = None
        self.link.note_change()
