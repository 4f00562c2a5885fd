"""The fields of a `player_class`.

They are kept in the player's *record*: a row of a table, like an entity, which the player owns and
everyone is sent. So snapshots, rollback, replays, migration and zones carry them with no code of
their own. A record is not a `tw.Entity`, and game code never meets one: it reads and writes through
the player, and a record's events are given as the player's.
"""

import dataclasses
from collections.abc import Container, Iterable
from typing import Any

from tickwire.game.events import Changed, Event, Spawned
from tickwire.game.handles import row_of
from tickwire.game.player import ENGINE_ATTRIBUTES, Player
from tickwire.game.replicated import Replicated, built_in_fields
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.interest import Always
from tickwire.game.schema.kinds import Access
from tickwire.game.schema.references import Referent
from tickwire.game.schema.shape import ClassShape

RECORD_NAME = "(player)"
"""The name of the records' type, in descriptions and in saved worlds. No entity can have it."""

_READ_BY_THE_ENGINE = (
    "owner world caller interest importance gives_vision persistent control step constrain"
)
_FOR_SAVES = ("persistent", "convert_saved")
"""What a player class may have, with the same meaning as in an entity's."""
_RESERVED = {*dir(Player), *ENGINE_ATTRIBUTES, *_READ_BY_THE_ENGINE.split()}


class PlayerRecord(Replicated, Referent):
    """The base of the class that is made to hold the fields of each `player_class`."""

    interest, gives_vision = Always(), False
    owner: Player | None

    @property
    def id(self) -> int:
        return self._tw_place.id


class PlayerField:
    """The descriptor of one field of a player, which passes reads and writes to their record."""

    def __init__(self, name: str, record_class: type[PlayerRecord]) -> None:
        self._name, self._record_class = name, record_class

    def __get__(self, player: Player | None, owner: type) -> Any:
        if player is None:
            return self
        return getattr(_record_of(player, self._record_class), self._name)

    def __set__(self, player: Player, value: Any) -> None:
        setattr(_record_of(player, self._record_class), self._name, value)


def _record_of(player: Player, cls: type[PlayerRecord]) -> Any:
    """A player whose record is not in the world has the last one that was, or else the defaults."""
    store = player._tw_cache.store
    access = store.access if store else Access.WRITE
    if store:
        store.family(cls)  # A view fills in a table when it is first asked for it.
    record: Any = player._tw_records.get(access)
    is_here = record is not None and record._tw_place.store is store and row_of(record) >= 0
    if store and not (is_here and record.owner is player):
        record = next(iter(store.owned(player, cls)), record)
    if record is None:
        record = cls()
        record._tw_place.access = access
    player._tw_records[access] = record
    return record


def declare_player_fields(cls: type[Player]) -> ClassShape | None:
    """Turn a class's annotations into fields. Returns its records' shape, if it has any fields."""
    if "_tw_record_shape" not in vars(cls):
        cls._tw_record_shape = _declare(cls)
    return cls._tw_record_shape


def _declare(cls: type[Player]) -> ClassShape | None:
    if cls.__init__ is not Player.__init__ or hasattr(cls, "__post_init__"):
        raise DeclarationError(
            f"Tickwire makes each {cls.__name__} itself, so the class cannot be a dataclass or "
            "have an __init__ or a __post_init__. Give its fields defaults, or set them in on_join"
        )
    if cls is Player:
        return None
    shared = {name: getattr(cls, name) for name in _FOR_SAVES if hasattr(cls, name)}
    record_class: Any = type(RECORD_NAME, (PlayerRecord,), shared)
    built_in = built_in_fields("owner")
    record_class._tw_declare(built_in, _RESERVED, ["hello"], source=cls)
    shape: ClassShape = record_class._tw_shape
    names = [name for name in shape.declared if name not in built_in]
    for name in names:
        setattr(cls, name, PlayerField(name, record_class))
    return shape if names else None


def with_players(events: Iterable[Event], listed: Container[Player]) -> list[Event]:
    """A view's events, with those of records given as their players'.

    `listed` are the players that the view had on the last frame. The record of such a one has come
    late, so their fields change from what they read as until now.
    """
    found: list[Event] = []
    for event in events:
        record = getattr(event, "entity", None)
        if not isinstance(record, PlayerRecord):
            found.append(event)
        elif isinstance(event, Changed) and event.field != "owner":
            found.append(dataclasses.replace(event, entity=record.owner))
        elif isinstance(event, Spawned) and record.owner and record.owner in listed:
            found += _arrival(record.owner, record)
    return found


def _arrival(player: Player, record: PlayerRecord) -> list[Changed]:
    last = player._tw_records.get(Access.REFUSE)
    before = type(record)() if last is None else last
    names = [name for name in record._tw_shape.declared if name not in built_in_fields("owner")]
    changes = [Changed(player, n, getattr(before, n), getattr(record, n)) for n in names]
    return [each for each in changes if each.old != each.new]
