"""An entity's predicted copy and its copy in the view are one entity to the user, so they have the
same local attributes. Most simply share a `__dict__`.

That does not do where each has made its own in `__post_init__`. A helper that holds its entity,
such as `Weapon(self)`, must change the predicted copy and draw the other, and pygame's groups hold
one object. Such attributes stay apart, and the rest are passed across on each frame.
"""

import gc
from types import FunctionType, ModuleType
from typing import Any

from tickwire.game.handles import Handle

_ABSENT: Any = object()
_MOST_SEARCHED = 200
"""How many objects of an attribute are looked through for a reference to its entity."""


class SharedLocals:
    """Keeps the local attributes of one predicted entity in line with those of the view's."""

    def __init__(self, predicted: Any) -> None:
        self._predicted = predicted
        self._has_own = predicted._tw_is_sprite or hasattr(predicted, "__post_init__")
        self._shown: Any = None
        self._last: tuple[dict[str, Any], dict[str, Any]] = {}, {}
        """The attributes of the predicted copy and of the view's, after the last frame."""

    def share(self, shown: Any, is_new: bool) -> None:
        """`is_new` says that the user has not had `shown` yet, and so has set nothing on it."""
        ours, theirs = vars(self._predicted), vars(shown)
        if not self._has_own:
            if ours is not theirs:
                theirs.update(ours)
                self._predicted.__dict__ = theirs
            return
        if shown is not self._shown:
            settled = {} if is_new else {name: ours[name] for name in ours if name in theirs}
            self._shown, self._last = shown, (settled, {})
        for name in {**ours, **theirs}:
            if ours.get(name, _ABSENT) is not theirs.get(name, _ABSENT):
                self._pass_across(name, ours, theirs)
        self._last = dict(ours), dict(theirs)

    def _pass_across(self, name: str, ours: dict[str, Any], theirs: dict[str, Any]) -> None:
        mine, other = ours.get(name, _ABSENT), theirs.get(name, _ABSENT)
        if mine is not self._last[0].get(name, _ABSENT):
            value, target = mine, theirs
        elif other is not self._last[1].get(name, _ABSENT):
            value, target = other, ours
        else:
            return
        if name in self._predicted._tw_not_copied:
            return
        if value is _ABSENT:
            del target[name]
        elif name not in target or not (
            _holds(mine, self._predicted) or _holds(other, self._shown)
        ):
            target[name] = value


def _holds(value: Any, entity: Any) -> bool:
    """Whether the value refers to the entity, directly or through the first objects in it."""
    found = [value]
    for each in found:
        if each is entity:
            return True
        if isinstance(each, FunctionType):
            found += [*(each.__closure__ or ())][: _MOST_SEARCHED - len(found)]
        elif not isinstance(each, type | ModuleType | Handle):
            found += gc.get_referents(each)[: _MOST_SEARCHED - len(found)]
    return False
