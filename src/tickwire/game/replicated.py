"""What `Entity` and `Game` have in common: declared fields, RPCs and a place in a world."""

import inspect
from collections.abc import Collection, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, ClassVar, Never, Self, TypeVar

from tickwire.game.flat_fields import StructureDescriptor
from tickwire.game.handles import FieldDescriptor, Handle, StoragePlace
from tickwire.game.player import Player
from tickwire.game.post_init import call_post_init
from tickwire.game.riders import WorldLeaf
from tickwire.game.rpc import declare_rpcs
from tickwire.game.schema.errors import DeclarationError, UsageError
from tickwire.game.schema.fields import Field, all_fields
from tickwire.game.schema.hints import declaring_scope
from tickwire.game.schema.number_kinds import Int
from tickwire.game.schema.references import PLAYER, Reference
from tickwire.game.schema.shape import ClassShape
from tickwire.game.tasks import ASYNC_HOOKS, work_of
from tickwire.game.world import World

if TYPE_CHECKING:
    from tickwire.game.schema.schema import Schema
    from tickwire.game.store import Store

M = TypeVar("M")
_DESCRIPTORS = (FieldDescriptor, StructureDescriptor)
_inside_repr = ContextVar("inside an entity's repr", default=False)


def built_in_fields(owner: str) -> dict[str, Field]:
    return {
        owner: Field(owner, Reference("owner", PLAYER, optional=True), None),
        "_tw_teleports": Field("_tw_teleports", Int("teleports"), 0),
    }


class ClassSetting:
    """The descriptor of a setting. It refuses assignment on an instance, which would do nothing."""

    def __init__(self, name: str, value: Any) -> None:
        self._name = name
        self._value = value

    def __get__(self, instance: Any, owner: type) -> Any:
        return self._value

    def __set__(self, instance: Any, value: Any) -> None:
        name = f"{type(instance).__name__}.{self._name}"
        raise UsageError(f"{name} is a setting: set it in the class body")


def guard_setting(cls: type, name: str, guard: type[ClassSetting]) -> None:
    if not isinstance(value := inspect.getattr_static(cls, name), ClassSetting):
        setattr(cls, name, guard(name, value))


def yield_names(cls: type, engine_class: type, *names: str) -> None:
    """A game's own use of these names comes first, even in a base that follows the engine's."""
    for name in names:
        found = [vars(base)[name] for base in cls.__mro__ if name in vars(base)]
        if len(found) > 1 and found[0] is vars(engine_class)[name]:
            setattr(cls, name, found[1])


class CheckedMember:
    """A value in the body of an entity's or a game's class, such as a physics body, that can be
    checked only once the whole game has been declared.
    """

    def check(self, shape: ClassShape, schema: "Schema") -> None:
        """`shape` is that of the class which has it. Raises `DeclarationError`."""


def members_of(cls: type, kind: type[M]) -> list[M]:
    """The attributes of a class, its own or inherited, that are of this kind."""
    members = {name: value for base in cls.__mro__[::-1] for name, value in vars(base).items()}
    return [value for value in members.values() if issubclass(type(value), kind)]


class Replicated(Handle):
    """The base of `Entity` and `Game`, which turns annotations into fields and declares RPCs."""

    _tw_shape: ClassVar[ClassShape]
    _tw_is_sprite: ClassVar[bool] = False
    _tw_has_position: ClassVar[bool] = False
    """Whether fields with names such as `x` and `pos` say where it is."""
    _tw_not_copied: ClassVar[Collection[str]] = ()
    """The local attributes that belong to one object, and are never given to a copy of it."""

    @classmethod
    def _tw_declare(
        cls,
        built_in: Mapping[str, Field],
        reserved: Collection[str],
        settings: Collection[str],
        send_rate: float | None = None,
        source: type | None = None,
    ) -> None:
        """`source` is the class whose annotations are read, if that is not this one."""
        fields = all_fields(source or cls, built_in, reserved, settings)
        for field in fields.values():
            if field.press or field.delta or field.hold:
                what = "tw.press()" if field.press else "tw.delta()" if field.delta else "hold=True"
                raise DeclarationError(f"{field.kind.label}: {what} belongs in a tw.Input")
        cls._tw_shape = ClassShape(cls, fields, declare_rpcs(cls, declaring_scope()), send_rate)
        pose = cls._tw_shape.pose
        converted = {name: WorldLeaf(pose.cell_of[name]) for name in pose.converted} if pose else {}
        for index, field in enumerate(cls._tw_shape.fields):
            setattr(cls, field.name, FieldDescriptor(field.kind, index, converted.get(field.name)))
        for name, field in fields.items():
            if field.kind.is_flat:
                leaves = [getattr(cls, leaf.name) for leaf in field.leaves()]
                setattr(cls, name, StructureDescriptor(field.kind, leaves))

    @classmethod
    def _tw_check_hook(cls, name: str, parameters: Collection[str]) -> None:
        if (hook := getattr(cls, name, None)) is None:
            return
        try:
            inspect.signature(hook).bind(*parameters)
        except TypeError:
            wanted = f"def {name}({', '.join(parameters)})"
            raise DeclarationError(f"{cls.__name__}.{name} must be '{wanted}'") from None
        if inspect.iscoroutinefunction(hook) and name not in ASYNC_HOOKS:
            raise DeclarationError(
                f"{cls.__name__}.{name} must be a plain def. Only {', '.join(ASYNC_HOOKS)} and "
                "server RPCs can be async; from anywhere else, call game.start_task(coroutine)"
            )

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if "__dataclass_fields__" in vars(cls):
            raise DeclarationError(f"{cls.__name__} is already like a dataclass; remove @dataclass")
        # Here and not in __init__, so that a subclass's __init__ need not call ours.
        self = Handle.__new__(cls)
        Handle.__init__(self, StoragePlace(cls._tw_shape.initial_values()))
        return self

    def __init__(self, /, *unnamed: Never, **fields: Any) -> None:
        if unnamed:
            raise TypeError(self._tw_ask_for_names(unnamed))
        self._tw_assign(fields)
        if hasattr(self, "__post_init__"):
            call_post_init(self)

    def _tw_ask_for_names(self, values: Collection[Any]) -> str:
        names = [name for name in self._tw_shape.declared if name[0] != "_" and name != "owner"]
        pairs = zip(names, values, strict=False)
        title, example = type(self).__name__, ", ".join(f"{n}={v!r:.30}" for n, v in pairs)
        return (
            f"{title} takes its fields by name, as in {title}({example}). For other arguments, "
            "define an __init__ that calls super().__init__(**fields)"
        )

    def _tw_assign(self, fields: Mapping[str, Any]) -> None:
        for name in fields:
            if not isinstance(getattr(type(self), name, None), _DESCRIPTORS):
                raise TypeError(f"{type(self).__name__} has no field '{name}'")
        for name, value in fields.items():
            setattr(self, name, value)

    def _tw_in_store(self) -> "Store":
        store: Store | None = self._tw_place.store
        if store is None:
            raise UsageError(
                f"this {type(self).__name__} is not in a world yet. An entity is once it has been "
                "spawned, and a game from on_start() on. Both come after __post_init__"
            )
        return store

    @property
    def world(self) -> World:
        return self._tw_in_store().world

    @property
    def caller(self) -> Player:
        """The player whose server RPC is being handled. It stays the same across an `await`."""
        role = self._tw_in_store().role
        work = work_of(role.tasks)
        if (caller := work.caller if work else role.caller) is None:
            raise UsageError("there is a caller only while a server RPC is being handled")
        return caller

    def __repr__(self) -> str:
        """Entities that it refers to are shown without their fields, which could form a cycle."""
        title = type(self).__name__ + (f"#{self._tw_place.id}" if self._tw_place.id else "")
        if _inside_repr.get():
            return title
        shown = [name for name in list(self._tw_shape.declared)[2:] if name[0] != "_"]
        token = _inside_repr.set(True)
        try:
            values = ", ".join(f"{name}={getattr(self, name)!r:.60}" for name in shown)
        finally:
            _inside_repr.reset(token)
        return f"{title}({values})"
