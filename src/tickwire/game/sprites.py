"""What an entity that is also a `pygame.sprite.Sprite` needs. pygame is never imported here."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.kinds import Access


def is_pygame_sprite(cls: type) -> bool:
    """Whether it is one of pygame's own sprite classes, and not a game's subclass of one."""
    return cls.__module__ == "pygame.sprite" and hasattr(cls, "kill")


class SpriteMixin:
    """Comes before `Entity` and pygame's class among the bases of an entity that has both.

    A sprite is in its groups only while its entity is in its world. The store says when that is.
    """

    _tw_is_sprite = True
    _tw_not_copied = ("_Sprite__g", "_tw_former_groups")
    _tw_sprite_class: ClassVar[Any]
    _tw_former_groups: Sequence[Any] = ()
    """The groups that it was in when it left its world, in case it comes back."""
    _tw_place: Any

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._tw_sprite_class = next(filter(is_pygame_sprite, cls.__mro__))

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        self = super().__new__(cls)
        cls._tw_sprite_class.__init__(self)  # A copy's __init__ is never run.
        return self

    def __init__(self, /, *groups: Any, **fields: Any) -> None:
        entity: Any = super()
        if not all(map(_is_groups, groups)):
            entity.__init__(*groups, **fields)  # This raises the usual error.
        entity.__init__(**fields)
        self._tw_sprite_class.add(self, *groups)  # `__post_init__` may have set its layer.

    def kill(self) -> None:
        """Despawn the entity, which takes it out of its groups."""
        place = self._tw_place
        if self._tw_is_in_world():
            if place.store.access is Access.REFUSE and not place.store.role.is_inert:
                raise UsageError(
                    f"{type(self).__name__}.kill() despawns it, which only the server can do. To "
                    "stop drawing it, use sprite.remove(group)"
                )
            place.store.world.despawn(self)
        elif place.store is None or place.store.has_own_objects:
            self._tw_sprite_class.kill(self)
        # With `class Hero(tw.Entity, Base)`, the game's own `Base.kill` comes after this one.
        following = super().kill  # type: ignore[misc]
        if following.__func__ is not self._tw_sprite_class.kill:
            following()

    def alive(self) -> bool:
        """Whether it is in its world, or before it is spawned, in any group."""
        if self._tw_place.store is None:
            return bool(self._tw_present_groups())
        return self._tw_is_in_world()

    @property
    def layer(self) -> Any:
        return self._layer

    @layer.setter
    def layer(self, value: Any) -> None:
        # pygame's own setter asks `alive`, which here is true even when it is in no group.
        if self._tw_present_groups():
            raise AttributeError("this sprite is in a group: use group.change_layer(sprite, layer)")
        self._layer = value

    def _tw_is_in_world(self) -> bool:
        place = self._tw_place
        return place.store is not None and place.store.entity(place.id) is not None

    def _tw_present_groups(self) -> list[Any]:
        return list(self._tw_sprite_class.groups(self))

    def _tw_leave_groups(self) -> None:
        self._tw_former_groups = self._tw_present_groups()
        self._tw_sprite_class.kill(self)

    def _tw_rejoin_groups(self) -> None:
        groups, self._tw_former_groups = self._tw_former_groups, ()
        self._tw_sprite_class.add(self, *groups)


def leave_groups(entities: Iterable[Any]) -> None:
    """Take those that are sprites out of their groups for good."""
    for entity in entities:
        if entity._tw_is_sprite:
            entity._tw_sprite_class.kill(entity)


def _is_groups(value: Any) -> bool:
    if isinstance(value, list | tuple | set):
        return all(map(_is_groups, value))
    return hasattr(value, "add_internal")
