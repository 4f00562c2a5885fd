"""`tw.fields`."""

from typing import Any, NamedTuple

from tickwire.game.entity import Entity
from tickwire.game.game import Game
from tickwire.game.player import Player
from tickwire.game.player_fields import declare_player_fields
from tickwire.game.schema.options import Audience


class FieldInfo(NamedTuple):
    """One field of an entity, a game or a player, as `tw.fields` lists it."""

    name: str
    default: Any
    audience: Audience
    was: tuple[str, ...]
    """Its former names in saved games."""


def fields(thing: Entity | Game | Player | type[Entity | Game | Player]) -> tuple[FieldInfo, ...]:
    """The fields that a class and its bases declare, in order. `owner` is not among them."""
    cls = thing if isinstance(thing, type) else type(thing)
    if issubclass(cls, Player):
        shape = declare_player_fields(cls)
    elif issubclass(cls, Entity | Game):
        shape = getattr(cls, "_tw_shape", None)
    else:
        raise TypeError(f"fields() takes an entity, a game, a player or their class, not {thing!r}")
    if shape is None:
        return ()
    return tuple(
        FieldInfo(name, field.kind.copy(field.default), field.audience, field.was)
        for name, field in list(shape.declared.items())[1:]
        if not name.startswith("_")
    )
