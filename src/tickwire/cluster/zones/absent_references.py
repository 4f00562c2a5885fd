"""Lists and dicts that name entities which a zone does not have.

Game code sees only the items that are in reach. The others are kept beside the list, go wherever it
goes, and come back when what they name does. All values here are JSON, as in a record.
"""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from tickwire.game.schema.containers import DictOf, ListOf
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.references import PLAYER, Reference


class AbsentReferences(NamedTuple):
    """A list or dict with its absent entities, and the ids of those."""

    value: Any
    ids: set[int]


def holds_entities(kind: FieldKind) -> bool:
    return isinstance(kind, ListOf | DictOf) and bool(kind.names - {PLAYER})


def named(kind: FieldKind, value: Any) -> Iterator[int]:
    """The ids of the entities that a value names."""
    match kind:
        case Reference() if value and kind.target != PLAYER:
            yield value
        case ListOf() if kind.names:
            for item in value:
                yield from named(kind.item, item)
        case DictOf() if kind.names:
            for key, item in value:
                yield from named(kind.key, key)
                yield from named(kind.value, item)


def merged(kind: FieldKind, before: Any, now: Any, hidden: Container[int]) -> Any:
    """Put the hidden parts of `before` into `now`, made by code that could not see them."""

    def is_hidden(kind: FieldKind, item: Any) -> bool:
        return isinstance(kind, Reference) and kind.target != PLAYER and item in hidden

    match kind:
        case Reference() if not now and is_hidden(kind, before):
            return before
        case ListOf(item=Reference(optional=False)):
            items, shown = list(now), set(now)
            for at, item in enumerate(before):
                if is_hidden(kind.item, item) and item not in shown:
                    items.insert(at, item)
            return items[: kind.max_length]
        case ListOf():
            pairs = zip(before, now, strict=False)
            return [merged(kind.item, *pair, hidden) for pair in pairs] + now[len(before) :]
        case DictOf():
            entries, needs_value = dict(now), not getattr(kind.value, "optional", True)
            for key, item in before:
                if key in entries:
                    entries[key] = merged(kind.value, item, entries[key], hidden)
                elif is_hidden(kind.key, key) or (needs_value and is_hidden(kind.value, item)):
                    entries[key] = item
            return [list(entry) for entry in entries.items()][: kind.max_length]
    return now
