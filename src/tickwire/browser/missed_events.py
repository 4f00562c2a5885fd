"""The events of frames that nobody drew, boiled down so that they cannot pile up."""

from collections import deque
from collections.abc import Iterable

from tickwire.game.events import (
    Called,
    Cancelled,
    Changed,
    Confirmed,
    Despawned,
    Effect,
    Event,
    Raised,
    Spawned,
)

MAX_CALLS = 1000


class MissedEvents:
    """Keeps the net change of the view, and the latest calls. Effects that began unseen go."""

    def __init__(self) -> None:
        self._gone: list[Event] = []
        self._come: dict[int, Spawned] = {}
        self._changes: dict[int, dict[str, Changed]] = {}
        """These two are by `id()` of the entity."""
        self._calls: deque[Called] = deque(maxlen=MAX_CALLS)
        self._unseen: set[Effect] = set()

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            match event:
                case Spawned(entity):
                    self._come[id(entity)] = event
                case Despawned(entity):
                    self._changes.pop(id(entity), None)
                    if self._come.pop(id(entity), None) is None:
                        self._gone.append(event)
                case Changed(entity, field, _, new) if id(entity) not in self._come:
                    changes = self._changes.setdefault(id(entity), {})
                    changes[field] = Changed(entity, field, changes.get(field, event).old, new)
                case Called():
                    self._calls.append(event)
                case Raised(effect):
                    self._unseen.add(effect)
                case Confirmed() | Cancelled() if self._is_news(event):
                    self._gone.append(event)

    def before(self, events: list[Event]) -> list[Event]:
        """What has been kept, and then these, of a frame that is drawn."""
        changes = [c for each in self._changes.values() for c in each.values() if c.old != c.new]
        kept = [*self._gone, *self._come.values(), *changes, *self._calls]
        self._gone, self._come, self._changes = [], {}, {}
        self._calls.clear()
        return kept + ([*filter(self._is_news, events)] if self._unseen else events)

    def _is_news(self, event: Event) -> bool:
        if isinstance(event, Confirmed | Cancelled) and event.effect in self._unseen:
            self._unseen.remove(event.effect)
            return False
        return True
