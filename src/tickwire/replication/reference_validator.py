"""Which entities a player may refer to in an input or a call.

A client always lags the server, so what it refers to may since have left its view or changed owner.
That is not cheating. It is a violation only if the client cannot have seen the entity, or owned it,
for as long as any packet could have been delayed.
"""

from typing import Any

from tickwire.game.accessors import violations_of
from tickwire.game.player import Player
from tickwire.game.schema.ids import EVERYONE, parts_of, slot_of
from tickwire.game.violations import Offence
from tickwire.replication.capture import Capture
from tickwire.replication.client_feeds import ClientFeeds

_FAIR_SECONDS = 1.0
"""An entity can be named for this long after it has gone out of sight, or for `max_rewind`."""
_SPARE_SECONDS = 30.0


class RecentIds:
    """A set of ids, each of which expires `span` ticks after it was last noted."""

    def __init__(self, span: int) -> None:
        self.ticks: dict[int, int] = {}
        self._span = span
        self._swept_at = 0

    def note(self, id: int, tick: int) -> None:
        if tick > self._swept_at + self._span // 4:
            self.ticks = {each: at for each, at in self.ticks.items() if at >= tick - self._span}
            self._swept_at = tick
        self.ticks[id] = tick

    def within(self, id: int, tick: int, span: int | None = None) -> bool:
        return id in self.ticks and tick - self.ticks[id] <= (self._span if span is None else span)


class ReferenceValidator:
    """Resolves the ids that one player sends, and refuses those that they cannot see.

    It is their `IdResolver`, and is kept across their reconnections.
    """

    def __init__(self, capture: Capture, player: Player) -> None:
        game, schema = capture.store.game, capture.store.schema
        span = schema.ticks(game.connection_timeout + game.grace_period + _SPARE_SECONDS)
        self.subject = player
        self.lost_sight, self.lost_ownership = RecentIds(span), RecentIds(span)
        """The entities that have lately left their view, and those that they have ceased to own."""
        self._feeds: ClientFeeds | None = None
        self._store, self._capture = capture.store, capture
        self._fair = max(schema.ticks(_FAIR_SECONDS), capture.rewind_ticks)

    def connect(self, feeds: ClientFeeds) -> None:
        """Go by the feeds of a new connection. What the last one showed has just left the view."""
        old, self._feeds = self._feeds, feeds
        for id in old.held() if old else ():
            self.lost_sight.note(id, self._store.role.tick)

    def player(self, id: int) -> Player | None:
        return self._store.player(id)

    def entity(self, id: int) -> Any:
        """The entity with this id, or None if it has gone or is hidden from the player."""
        entity = self._store.entity(id)
        if entity is None or self.knows(entity):
            return entity
        predicted = parts_of(id)[1] in (EVERYONE, slot_of(self.subject.id))
        if not (predicted or self.lost_sight.within(id, self._store.role.tick)):
            detail = f"named a {type(entity).__name__} that they cannot see"
            violations_of(self.subject).note(Offence.HIDDEN, "refused", detail, entity=entity)
        return None

    def knows(self, entity: Any) -> bool:
        store, (born, slot, _) = self._store, parts_of(entity.id)
        return (
            not store.schema.interests[store.table_of(entity).index]
            or entity.owner is self.subject
            or (self._feeds is not None and self._feeds.holds(entity.id))
            or (slot == slot_of(self.subject.id) and born > self._capture.tick)
            or self.lost_sight.within(entity.id, store.role.tick, self._fair)
        )

    def note_not_owner(self, entity: Any, act: str) -> None:
        """Note a violation for an act that only the owner may do, unless lag could explain it."""
        captured, player = self._capture.live.get(entity.id), self.subject
        theirs = captured is not None and captured.owner == player.id
        predicted = parts_of(entity.id)[1] == slot_of(player.id)
        was_theirs = self.lost_ownership.within(entity.id, self._store.role.tick)
        if not (theirs or predicted or was_theirs):
            detail = f"{act} a {type(entity).__name__} that is not theirs"
            violations_of(player).note(Offence.OWNERSHIP, "refused", detail, entity=entity)
