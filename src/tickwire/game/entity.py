"""`tw.Entity`."""

import inspect
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, dataclass_transform

from tickwire.game import attachment
from tickwire.game.copying import unspawned_copy
from tickwire.game.entity_bases import EntityMeta
from tickwire.game.player import Player
from tickwire.game.replicated import (
    ClassSetting,
    Replicated,
    built_in_fields,
    guard_setting,
    yield_names,
)
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import positive
from tickwire.game.schema.interest import Interest
from tickwire.game.schema.near import Near
from tickwire.game.schema.references import Referent

ENTITY_HOOKS = ("control", "step", "constrain", "may_move")
_RESERVED = ("id", "owner", "world", "game", "caller", "teleport", *ENTITY_HOOKS)
ENTITY_SETTINGS = ("predicted_by", "starts_in_past", "interest", "send_rate", "importance")

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    G = TypeVar("G", default=Any, covariant=True)

    class _OfGame(Referent, Generic[G]):
        """Lets `tw.Entity["Arena"]` give the type of `game`."""

    _Meta = type
else:
    # At run time an entity is no `Generic`, which would limit the order of a game's own bases.
    G, _Meta = Any, EntityMeta

    class _OfGame(Referent):
        __slots__ = ()

        def __class_getitem__(cls, game):
            return cls


class Importance(ClassSetting):
    """The descriptor of `importance`, the one setting that each entity may override."""

    def __get__(self, instance: Any, owner: type) -> Any:
        return self._value if instance is None else instance._tw_place.importance or self._value

    def __set__(self, instance: Any, value: Any) -> None:
        label = f"{type(instance).__name__}.{self._name}"
        instance._tw_place.importance = positive(label, value, ValueError)


@dataclass_transform(kw_only_default=True, eq_default=False)
class Entity(Replicated, _OfGame[G], metaclass=_Meta):
    """A thing in the world. Annotate its fields, and they are replicated.

    Define `control(self, controls, dt)` to have it driven by its owner's input and predicted on
    their client. Define `step(self, dt)` to have it run each tick wherever it is simulated.
    Define `__post_init__(self)` to give every copy of it local attributes.

    For a type checker, `class Ship(tw.Entity["Arena"])` says what `self.game` is.
    """

    predicted_by: ClassVar[Literal["owner", "all", "nobody"] | Near] = "owner"
    """If this is left out: its owner if it has `control`, or else whoever's code spawned it."""
    starts_in_past: ClassVar[bool] = False
    """If spawned in `control`, it starts at the moment that the player saw, and catches up."""
    interest: ClassVar[Interest | None] = None
    """Who is sent it, such as `tw.Always()`; by default as the game's `interest` says."""
    send_rate: ClassVar[float | None] = None
    """The most changes a second for each field that has no `rate` of its own."""
    persistent: ClassVar[bool] = False
    """Whether it is put away when its owner leaves, and is back before they next join."""
    importance: float = 1.0
    """When bytes are short, an entity with more is sent more often."""

    owner: Player | None
    _tw_has_position = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "game" in (hints := inspect.get_annotations(cls)) and "ClassVar" not in str(
            hints["game"]
        ):
            raise DeclarationError(
                f"{cls.__name__}.game: Tickwire uses the name 'game'; choose another. To give "
                f'self.game a type, write class {cls.__name__}(tw.Entity["YourGame"])'
            )
        yield_names(cls, Entity, "attach", "attached_to")
        cls._tw_declare(built_in_fields("owner"), _RESERVED, ENTITY_SETTINGS, cls.send_rate)
        positive(f"{cls.__name__}.importance", cls.importance)
        cls._tw_guard_settings()
        cls._tw_check_hook("control", ("self", "controls", "dt"))
        cls._tw_check_hook("step", ("self", "dt"))
        cls._tw_check_hook("constrain", ("self",))
        cls._tw_check_hook("may_move", ("self", "values"))

    @classmethod
    def _tw_guard_settings(cls) -> None:
        guard_setting(cls, "importance", Importance)
        guard_setting(cls, "interest", ClassSetting)
        guard_setting(cls, "send_rate", ClassSetting)

    @property
    def id(self) -> int:
        """Unique in the game, and never reused. Zero until the entity is spawned."""
        return self._tw_place.id

    @property
    def game(self) -> G:
        game: G = self._tw_in_store().game
        return game

    def teleport(self, **fields: Any) -> None:
        """Set fields so that clients draw a jump, and nothing in between."""
        self._tw_assign(fields)
        self._tw_teleports: int = self._tw_teleports + 1

    def attach(self, carrier: "Entity | None") -> None:
        """From now on, move and turn with this carrier, or with None, stop. The entity stays where
        it is, and its position is still read and written in world coordinates.
        """
        attachment.attach(self, carrier)

    attached_to = _tw_attached_to = attachment.AttachedTo()
    """Its carrier, or None."""

    def __copy__(self) -> Self:
        """An unspawned entity with copies of these fields."""
        new: Self = unspawned_copy(self, None)
        return new

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """As `__copy__`, with deep copies of the local attributes. Other entities are shared."""
        new: Self = unspawned_copy(self, memo)
        return new


Entity._tw_guard_settings()
