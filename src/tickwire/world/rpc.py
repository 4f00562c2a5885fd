"""`@tw.rpc`: a method whose calls are sent, not run."""

import functools
import sys
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Concatenate, Generic, ParamSpec, Self, overload

from tickwire.schema.errors import DeclarationError, UsageError
from tickwire.schema.signatures import Destination, Signature
from tickwire.world.player import Player

P = ParamSpec("P")


def rpc(
    to: Destination, *, reliable: bool = True, ordered: bool = True
) -> "Callable[[Callable[Concatenate[Any, P], None]], Rpc[P]]":
    """Make a method of a game or an entity run on the server, its owner's client, or all clients.

    A reliable call runs exactly once. With `ordered=False` it neither waits for earlier calls nor
    holds up later ones. An unreliable call runs at most once, and must fit in one packet.
    """
    scope = dict(sys._getframe(1).f_locals)
    if callable(to):
        raise DeclarationError(f'{to.__qualname__}: say where it runs, as in @tw.rpc("server")')
    return lambda handler: Rpc(handler, to, reliable, ordered, scope)


class Rpc(Generic[P]):
    def __init__(
        self,
        handler: Callable[..., None],
        to: Destination,
        reliable: bool,
        ordered: bool,
        scope: Mapping[str, Any],
    ) -> None:
        self.__doc__ = handler.__doc__
        self._declare = functools.partial(
            Signature, handler=handler, to=to, reliable=reliable, ordered=ordered
        )
        self._scope = scope
        self._signature: Signature | None = None

    def declare(self, label: str, scope: Mapping[str, Any]) -> Signature:
        """Called by the class that holds it. A mixin's RPC is declared by its first user."""
        if self._signature is None:
            self._signature = self._declare(label, scope={**scope, **self._scope})
            if (to := self._signature.to) not in typing.get_args(Destination):
                raise DeclarationError(
                    f"{label}: an RPC goes to 'server', 'owner' or 'all', not {to!r}"
                )
        return self._signature

    @overload
    def __get__(self, target: None, owner: type) -> Self: ...
    @overload
    def __get__(self, target: object, owner: type) -> "Call[P]": ...
    def __get__(self, target: object, owner: type) -> "Self | Call[P]":
        if target is None:
            return self
        if self._signature is None:
            raise UsageError("@tw.rpc works only on a tw.Game or a tw.Entity")
        return Call(target, self._signature, None)


class Call(Generic[P]):
    """An RPC of one entity or game, ready to be called."""

    def __init__(self, target: Any, signature: Signature, players: list[Player] | None) -> None:
        self._target = target
        self._signature = signature
        self._players = players

    def to(self, players: Player | Iterable[Player]) -> "Call[P]":
        """The same RPC, aimed only at these players: `self.hear.to(player)("psst")`."""
        chosen = list(players) if isinstance(players, Iterable) else [players]
        if not all(isinstance(player, Player) for player in chosen):
            raise TypeError(f"{self._signature.label}.to() takes players, not {players!r}")
        return Call(self._target, self._signature, chosen)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> None:
        store = self._target._place.store
        if store is None:
            raise UsageError(f"{self._signature.label}() needs an entity or game that is running")
        arguments = self._signature.pack(args, kwargs)
        store.role.call(self._target, self._signature, arguments, self._players)
