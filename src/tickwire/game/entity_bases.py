"""The metaclass of entities, which looks at the other bases of a class before Python joins them.

`__init_subclass__` would be too late: Python refuses some bases, such as arcade's, before it runs.
"""

import functools
import sys
from abc import ABCMeta
from typing import TYPE_CHECKING, Any, Protocol

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.sprites import SpriteMixin, is_pygame_sprite

if TYPE_CHECKING:
    _ProtocolMeta = ABCMeta
else:
    _ProtocolMeta = type(Protocol)


class EntityMeta(_ProtocolMeta):
    """It derives from the metaclass of protocols only so that those, and ABCs, can be bases too."""

    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__

    def __new__(
        mcs, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **options: Any
    ) -> "EntityMeta":
        # A class that is made by a call of `type` would otherwise be said to come from `abc`.
        namespace = {"__module__": sys._getframe(1).f_globals.get("__name__"), **namespace}
        try:
            cls = super().__new__(mcs, name, _with_sprite_mixin(bases), namespace, **options)
        except TypeError as error:
            if "lay-out conflict" in str(error):
                raise _unmixable(name, bases) from None
            raise
        if not any(isinstance(b, ABCMeta) and not isinstance(b, EntityMeta) for b in cls.__mro__):
            cls.__abstractmethods__ = frozenset()
        return cls


def _unmixable(name: str, bases: tuple[type, ...]) -> DeclarationError:
    others = [base for base in bases if not isinstance(base, EntityMeta)] or [bases[-1]]
    base = max(others, key=lambda base: base.__basicsize__)
    other = f"{base.__module__.partition('.')[0]}.{base.__name__}"
    return DeclarationError(
        f"{name} cannot be both a tw.Entity and a subclass of {other}, which has __slots__ or is "
        f"written in C. Keep one in a local attribute, as in 'self._{base.__name__.lower()} = "
        f"{base.__name__}(...)' in __post_init__ or on tw.Spawned, and copy the fields to it "
        "before you draw"
    )


def _with_sprite_mixin(bases: tuple[type, ...]) -> tuple[type, ...]:
    """The bases, with pygame's class behind `Entity` and `SpriteMixin` in front of both."""
    ancestors = [each for base in bases for each in base.__mro__]
    sprites = [each for each in ancestors if is_pygame_sprite(each)]
    entities = [each for each in ancestors if isinstance(each, EntityMeta)]
    if not (sprites and entities) or SpriteMixin in bases:
        return bases
    entity = min(entities, key=_depth)
    joined = _joined(entity, max(sprites, key=_depth))
    if joined in ancestors:
        return tuple(base for base in bases if base not in sprites)
    after = 1 + max(at for at, base in enumerate(bases) if isinstance(base, EntityMeta))
    ordered = (*bases[:after], joined, *bases[after:])
    return tuple(base for base in ordered if base is not entity and base not in sprites)


def _depth(cls: type) -> int:
    return len(cls.__mro__)


@functools.cache
def _joined(entity: type, sprite: type) -> type:
    return EntityMeta(f"Entity{sprite.__name__}Base", (SpriteMixin, entity, sprite), {})
