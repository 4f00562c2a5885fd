"""What `client.events` holds, and the handle that a server RPC returns."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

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


@dataclass(frozen=True)
class Changed:
    """A field of an entity, a player or the game has changed. Floats and rotations have none."""

    entity: Any
    field: str
    old: Any
    new: Any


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
            f"{self.predicted!r}, but the server has {self.actual!r} (last checked at tick "
            f"{self.agreed_tick})"
        )
