"""The events of frames that nobody drew, merged so that they cannot pile up."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from tickwire.game import events
from tickwire.game.events import Event
from tickwire.game.schema.grid import Grid

MAX_CALLS = 1000


class MissedEvents:
    """Keeps the net change of the view, and the latest calls. It drops unseen effects."""

    def __init__(self) -> None:
        self._ended: list[Event] = []
        """The ends of the entities and effects that the page has seen."""
        self._spawned: dict[int, events.Spawned] = {}
        self._changes: dict[int, dict[str, tuple[events.Changed, events.Changed]]] = {}
        """These two are by `id()` of the entity. For each field, its first and last change."""
        self._calls: deque[events.Called] = deque(maxlen=MAX_CALLS)
        self._unseen: set[events.Effect] = set()

    def add(self, frame: Iterable[Event]) -> None:
        for event in frame:
            match event:
                case events.Spawned(entity):
                    self._spawned[id(entity)] = event
                case events.Despawned(entity):
                    self._changes.pop(id(entity), None)
                    if self._spawned.pop(id(entity), None) is None:
                        self._ended.append(event)
                case events.Changed(entity, field) if id(entity) not in self._spawned:
                    changes = self._changes.setdefault(id(entity), {})
                    changes[field] = changes.get(field, (event,))[0], event
                case events.Called():
                    self._calls.append(event)
                case events.Raised(effect):
                    self._unseen.add(effect)
                case events.Confirmed() | events.Cancelled() if self._is_news(event):
                    self._ended.append(event)

    def before(self, frame: list[Event]) -> list[Event]:
        """Take the events that were kept, followed by those of a frame that is drawn."""
        pairs = [pair for each in self._changes.values() for pair in each.values()]
        changes = [_merged(first, last) for first, last in pairs if first.old != last.new]
        kept = [*self._ended, *self._spawned.values(), *changes, *self._calls]
        self._ended, self._spawned, self._changes = [], {}, {}
        self._calls.clear()
        return kept + ([*filter(self._is_news, frame)] if self._unseen else frame)

    def _is_news(self, event: Event) -> bool:
        if isinstance(event, events.Confirmed | events.Cancelled) and event.effect in self._unseen:
            self._unseen.remove(event.effect)
            return False
        return True


def _merged(first: events.Changed, last: events.Changed) -> events.Changed:
    old, new = first.old, last.new
    cells: Any = ()
    if isinstance(new, Grid):
        cells = events.Deferred(new.kind.changed_cells, old.rope(), new.rope())
    return events.Changed(last.entity, last.field, old, new, cells=cells)
