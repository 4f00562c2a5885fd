"""`tw.fields`."""

from typing import Any, NamedTuple

from tickwire.game.entity import Entity
from tickwire.game.game import Game
from tickwire.game.schema.options import Audience


class FieldInfo(NamedTuple):
    """One field of an entity or a game, as `tw.fields` lists it."""

    name: str
    default: Any
    audience: Audience
    was: tuple[str, ...]
    """Its former names in saved games."""


def fields(thing: Entity | Game | type[Entity] | type[Game]) -> tuple[FieldInfo, ...]:
    """The fields that a class and its bases declare, in order. `owner` is not among them."""
    if (shape := getattr(thing, "_tw_shape", None)) is None or not hasattr(shape, "declared"):
        raise TypeError(f"fields() takes an entity, a game or the class of one, not {thing!r}")
    return tuple(
        FieldInfo(name, field.kind.copy(field.default), field.audience, field.was)
        for name, field in list(shape.declared.items())[1:]
        if not name.startswith("_")
    )
