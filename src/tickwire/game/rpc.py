"""`@tw.rpc`: a method whose calls are sent, not run."""

import inspect
import sys
import typing
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any, Concatenate, Generic, Literal, ParamSpec, Protocol, Self, TypeVar, overload

from tickwire.game.events import Request
from tickwire.game.player import Player
from tickwire.game.schema.errors import DeclarationError, UsageError
from tickwire.game.schema.options import UNSET
from tickwire.game.schema.signatures import Destination, RpcSignature

P = ParamSpec("P")
R = TypeVar("R")
Handler = Callable[Concatenate[Any, P], R]
"""A method, whose parameters after `self` are `P`."""


class _ServerRpcDecorator(Protocol):
    """Gives a caller the same `Request` whether the handler is a plain def or an async one."""

    @overload
    def __call__(self, handler: Handler[P, Coroutine[Any, Any, R]], /) -> "Rpc[P, Request[R]]": ...
    @overload
    def __call__(self, handler: Handler[P, R], /) -> "Rpc[P, Request[R]]": ...


@overload
def rpc(  # type: ignore[overload-overlap]
    to: Literal["server"],
    *,
    reliable: Literal[True] = ...,
    ordered: bool = ...,
    rate: float | None = ...,
    burst: float | None = ...,
) -> _ServerRpcDecorator: ...
@overload
def rpc(
    to: Destination,
    *,
    reliable: bool = ...,
    ordered: bool = ...,
    rate: float | None = ...,
    burst: float | None = ...,
) -> "Callable[[Handler[P, Coroutine[Any, Any, None] | None]], Rpc[P, None]]": ...
def rpc(
    to: Destination,
    *,
    reliable: bool = UNSET,
    ordered: bool = UNSET,
    rate: float | None = UNSET,
    burst: float | None = UNSET,
) -> Any:
    """Make a method of a game or an entity run on the server, its owner's client, or all clients.

    A call is reliable and ordered by default. A reliable call runs exactly once, and one to the
    server returns a `Request`. With `ordered=False` it neither waits for earlier calls nor holds up
    later ones. An unreliable call runs at most once, and must fit in one packet.

    The server refuses a player's calls past `rate` a second, after a `burst` of them. A server RPC
    may be an `async def`, which is answered when it returns.

    A method that overrides an RPC is one too, and keeps whatever it does not say anew.
    """
    scope = dict(sys._getframe(1).f_locals)
    if callable(to):
        raise DeclarationError(f'{to.__qualname__}: say where it runs, as in @tw.rpc("server")')
    given = {"reliable": reliable, "ordered": ordered, "rate": rate, "burst": burst}
    explicit = {name: value for name, value in given.items() if value is not UNSET}
    return lambda handler: Rpc(handler, scope, to=to, effect=False, **explicit)


def effect(handler: Handler[P, None]) -> "Rpc[P, None]":
    """Make a method something to be seen or heard, once on every client.

    A client that predicts the code which calls it runs it at once, and is told in `client.events`
    whether the server agreed. The others run it when their view reaches that tick.
    """
    scope = dict(sys._getframe(1).f_locals)
    return Rpc(handler, scope, to="all", reliable=True, ordered=False, effect=True)


class Rpc(Generic[P, R]):
    """The descriptor that `@tw.rpc` and `@tw.effect` put in place of a method."""

    def __init__(
        self, handler: Callable[..., Any], scope: Mapping[str, Any], **options: Any
    ) -> None:
        self.__doc__, self.function = handler.__doc__, handler
        self._explicit = self._options = options
        """The options as they were given, and the same merged with those that it inherits."""
        self._base: Rpc[..., Any] | None = None
        self._scope = scope
        self.signature: RpcSignature | None = None

    def declare(
        self, label: str, scope: Mapping[str, Any], base: "Rpc[..., Any] | None"
    ) -> "Rpc[P, R]":
        """Returns this RPC as an override of `base`.

        A mixin's RPC can override something different in each class that uses it, and is then
        copied.
        """
        if self.signature is not None:
            if base is self._base:
                return self
            copy = Rpc[P, R](self.function, self._scope, **self._explicit)
            return copy.declare(label, scope, base)
        self._base, self._scope = base, {**scope, **self._scope}
        self._options = (base._inherited_by(self._explicit) if base else {}) | self._explicit
        replaced = base.signature if base else None
        self.signature = RpcSignature(label, self.function, self._scope, replaced, **self._options)
        return self

    def _inherited_by(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options that pass to an override. A rate and its burst belong to server RPCs."""
        to = options.get("to", self._options["to"])
        has_rate = to == "server" and options.get("rate", 1) is not None
        return {k: v for k, v in self._options.items() if has_rate or k not in ("rate", "burst")}

    @overload
    def __get__(self, target: None, owner: type) -> Self: ...
    @overload
    def __get__(self, target: object, owner: type) -> "BoundRpc[P, R]": ...
    def __get__(self, target: object, owner: type) -> "Self | BoundRpc[P, R]":
        if target is None:
            return self
        if self.signature is None:
            raise UsageError("@tw.rpc works only on a tw.Game or a tw.Entity")
        return BoundRpc(target, self.signature, None)


def declare_rpcs(cls: type, scope: Mapping[str, Any]) -> list[RpcSignature]:
    """The RPCs of a class and its bases, sorted by name. A plain override of one becomes an RPC."""
    found: dict[str, Rpc[..., Any]] = {}
    for base in reversed(cls.__mro__):
        for name, member in vars(base).items():
            if name in found and inspect.isfunction(member):
                member = Rpc(member, {})
            if isinstance(member, Rpc):
                found[name] = member.declare(f"{cls.__name__}.{name}", scope, found.get(name))
            else:
                found.pop(name, None)
    for name, member in found.items():
        if inspect.getattr_static(cls, name) is not member:
            setattr(cls, name, member)
    return [typing.cast(RpcSignature, found[name].signature) for name in sorted(found)]


class BoundRpc(Generic[P, R]):
    """An RPC of one entity or game, ready to be called."""

    def __init__(self, target: Any, signature: RpcSignature, players: list[Player] | None) -> None:
        self._target = target
        self._signature = signature
        self._players = players

    def to(self, players: Player | Iterable[Player]) -> "BoundRpc[P, R]":
        """The same RPC, aimed only at these players: `self.hear.to(player)("psst")`."""
        chosen = list(players) if isinstance(players, Iterable) else [players]
        if not all(isinstance(player, Player) for player in chosen):
            raise TypeError(f"{self._signature.label}.to() takes players, not {players!r}")
        return BoundRpc(self._target, self._signature, chosen)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        target, rpc = self._target, self._signature
        if rpc not in target._tw_shape.rpcs:
            # It is overridden, so this is a handler's call of super().
            return typing.cast(R, rpc.handler(target, *args, **kwargs))
        if (store := target._tw_place.store) is None:
            raise UsageError(f"{rpc.label}() needs an entity or game that is running")
        return typing.cast(R, store.role.call(target, rpc, rpc.pack(args, kwargs), self._players))
