"""`copy.copy` and `copy.deepcopy` of an entity."""

import copy
from typing import Any

from tickwire.game.post_init import call_post_init, same_fields, writes_undone

_INSIDE = "inside an entity"
"""A key of the memo with which an entity's local attributes are copied."""


def unspawned_copy(entity: Any, memo: dict[Any, Any] | None) -> Any:
    """`memo` is that of `deepcopy`, or None for a shallow copy."""
    if memo is not None and _INSIDE in memo:
        return entity
    new = same_fields(entity)
    new._tw_place.importance = entity._tw_place.importance
    blank = dict(vars(new))
    if hasattr(new, "__post_init__"):
        with writes_undone(new, same_fields(entity)):
            call_post_init(new)
    made = {name for name, value in vars(new).items() if blank.get(name, blank) is not value}
    rest = {
        name: value
        for name, value in vars(entity).items()
        if name not in made and name not in entity._tw_not_copied and not name.startswith("_tw_")
    }
    if memo is not None:
        inner: dict[Any, Any] = {id(each): each for each in _shared(entity)}
        inner[id(entity)], inner[_INSIDE] = new, True
        rest = copy.deepcopy(rest, inner)
    vars(new).update(rest)
    return new


def _shared(entity: Any) -> list[Any]:
    """What a local attribute may refer to, besides entities, that is no part of this entity."""
    shared = [entity.owner, *(entity._tw_present_groups() if entity._tw_is_sprite else ())]
    if (store := entity._tw_place.store) is not None:
        shared += [store.world, store.game, *store.players]
    return shared
