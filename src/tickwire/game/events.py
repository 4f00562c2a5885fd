"""What `client.events` holds, and the handle that a server RPC returns."""

import functools
import reprlib
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, Literal, TypeVar

from tickwire.codec.rope import Blob
from tickwire.game.schema.fields import Field
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.kinds import Decoding
from tickwire.game.schema.references import PLAYER
from tickwire.game.schema.signatures import RpcSignature

R = TypeVar("R")


@dataclass(eq=False)
class Effect:
    """One call of a `@tw.effect` method. Its events all hold this same object."""

    name: str
    source: Any
    args: dict[str, Any]


@dataclass(frozen=True)
class Raised:
    """An effect has been played, perhaps on a prediction that the server has yet to confirm."""

    effect: Effect


@dataclass(frozen=True)
class Confirmed:
    """The server has raised this effect too."""

    effect: Effect


@dataclass(frozen=True)
class Cancelled:
    """An effect was predicted, but the server did not raise it."""

    effect: Effect


@dataclass(frozen=True)
class Spawned:
    """An entity has appeared in the view."""

    entity: Any


@dataclass(frozen=True)
class Despawned:
    """An entity has left the view."""

    entity: Any
    hidden: bool = False
    """True if it has only left this player's sight, and may come back."""


class Deferred(functools.partial[Any]):
    """Stands for an attribute of an event that is worked out only if the game reads it."""


class _MayBeDeferred:
    """The descriptor of such an attribute."""

    def __init__(self, *default: Any) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, event: Any, owner: type) -> Any:
        if event is None and not self._default:
            raise AttributeError(self._name)  # This tells `dataclass` that there is no default.
        value = self._default[0] if event is None else vars(event)[self._name]
        if isinstance(value, Deferred):
            value = vars(event)[self._name] = value()
        return value

    def __set__(self, event: Any, value: Any) -> None:
        vars(event)[self._name] = value


@dataclass(frozen=True)
class Changed:
    """A field of an entity, a player or the game has changed. Floats that glide give none."""

    entity: Any
    field: str
    old: Any = _MayBeDeferred()
    new: Any = _MayBeDeferred()
    _: KW_ONLY
    cells: Any = _MayBeDeferred(())
    """For a grid, the indexes of the cells that have changed, in order."""


def _changed_blob(
    entity: Any, field: Field, old: Blob, new: Blob, how: Decoding, *, is_passing: bool = False
) -> Changed:
    """The event for a collection or a grid, whose old value is decoded only if it is read.

    So is a new value that `is_passing`: one that will be replaced before the game sees the event.
    """
    kind = field.kind
    value = Deferred(kind.thaw, new, how) if is_passing else getattr(entity, field.name)
    cells = Deferred(kind.changed_cells, old, new) if isinstance(kind, GridKind) else ()
    return Changed(entity, field.public_name, Deferred(kind.thaw, old, how), value, cells=cells)


def expect_change(
    entity: Any, field: Field, old: Any, new: Any, how: Decoding, *, is_passing: bool = False
) -> Callable[[], Changed]:
    """Call before a view loads a declared field, and call the result after, for its event.

    `old` and `new` are its blobs, if it has any. Reading a collection now would keep it from being
    brought up to date in place. But one that names entities must be read while they are there.
    """
    if field.is_mutable_blob and field.kind.names <= {PLAYER}:
        return functools.partial(_changed_blob, entity, field, old, new, how, is_passing=is_passing)
    before = getattr(entity, field.name)
    return lambda: Changed(entity, field.public_name, before, getattr(entity, field.name))


@dataclass(frozen=True)
class Called:
    """An RPC from the server, whose handler has run."""

    name: str
    target: Any
    args: dict[str, Any]


Event = Raised | Confirmed | Cancelled | Spawned | Despawned | Changed | Called


def events_of(rpc: RpcSignature, target: Any, args: dict[str, Any]) -> list[Event]:
    """The events for a call or an effect from the server that the client did not predict."""
    if not rpc.effect:
        return [Called(rpc.name, target, args)]
    effect = Effect(rpc.name, target, args)
    return [Raised(effect), Confirmed(effect)]


class Refused(Exception):
    """Raise this in a server RPC's handler to turn the call down, or in `on_join` to turn the
    player away. They are given its text as the reason.
    """


@dataclass(eq=False)
class Request(Generic[R]):
    """The outcome of a reliable server RPC. Its status changes once, during `update`."""

    status: Literal["pending", "confirmed", "refused"] = "pending"
    result: R | None = None
    reason: str = ""


@dataclass(frozen=True)
class Misprediction:
    """The first snapshot to show that a prediction was wrong, and the first field that was."""

    tick: int
    agreed_tick: int
    """The last snapshot that was checked before it, so the cause lies between the two."""
    entity: str
    id: int
    field: str
    """The field's name, or "exists" for a spawn or a despawn that the server did not make."""
    predicted: Any
    actual: Any

    def __str__(self) -> str:
        return (
            f"tick {self.tick}: {self.entity} {self.id}, {self.field} was predicted as "
            f"{_brief(self.predicted)}, but the server has {_brief(self.actual)} (last checked "
            f"at tick {self.agreed_tick})"
        )


def _brief(value: Any) -> str:
    """Its `repr`, with most of a large value left out."""
    limits = reprlib.Repr()
    limits.maxlevel, limits.maxstring, limits.maxother = 3, 200, 200
    limits.maxlist = limits.maxtuple = limits.maxdict = limits.maxset = limits.maxdeque = 12
    return limits.repr(value)
