"""The declaration of one RPC, and the coding of its arguments."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from tickwire.codec.buffers import Reader, Writer
from tickwire.game.schema.annotations import kind_of
from tickwire.game.schema.containers import ENTRY_WEIGHT
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import positive
from tickwire.game.schema.hints import resolve
from tickwire.game.schema.kinds import Access, FieldKind, IdResolver
from tickwire.game.schema.options import UNSET, Declaration, FieldOptions
from tickwire.game.schema.references import GONE, Referent

Destination = Literal["server", "owner", "all"]

MAX_ARGUMENTS = 64
MAX_ITEMS = 1 << 18
"""The most items of collections in one call to the server, which makes a Python object of each."""
BURST_SECONDS = 10
"""How many seconds' worth of calls may come at once."""


def is_async(function: Any) -> bool:
    """Whether it is an `async def`, or is a decorator's wrapper of one."""
    return any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function))))


@dataclass
class RpcArguments:
    """The encoded arguments of one call, with the entities and players that they refer to."""

    values: list[tuple[FieldKind, bytes]]
    """The kind and the encoding of each argument."""
    referents: list[Referent]
    items: int = 0

    @property
    def size(self) -> int:
        return sum([len(data) for _, data in self.values])

    @property
    def data(self) -> bytes:
        return b"".join([data for _, data in self.values])

    def among(self, names: IdResolver) -> "RpcArguments | None":
        """A copy without references that `names` does not know. None if one is not optional."""
        values = [(kind, _read(kind, Reader(data), names)) for kind, data in self.values]
        return None if any(value is GONE for _, value in values) else _pack(values)


class RpcSignature:
    """One RPC's options and argument kinds, with the means to pack and unpack its calls."""

    def __init__(
        self,
        label: str,
        handler: Callable[..., Any],
        scope: Mapping[str, Any],
        base: "RpcSignature | None",
        *,
        to: Destination,
        effect: bool,
        reliable: bool = True,
        ordered: bool = True,
        rate: float | None = None,
        burst: float | None = None,
    ) -> None:
        """`base` is the signature of the RPC that this one overrides, if any."""
        self.label = label
        self.name = label.rpartition(".")[2]
        self.handler = handler
        self.to = to
        self.effect = effect
        self.reliable = reliable
        self.ordered = reliable and ordered
        if to not in get_args(Destination):
            raise DeclarationError(
                f"{label}: an RPC goes to 'server', 'owner' or 'all', not {to!r}"
            )
        if (rate is not None and to != "server") or (burst is not None and rate is None):
            raise DeclarationError(f"{label}: only a server RPC has a rate, and a burst needs one")
        self.rate = 0.0 if rate is None else positive(f"{label}: rate", rate)
        usual = self.rate * BURST_SECONDS
        self.burst = max(usual if burst is None else positive(f"{label}: burst", burst), 1)
        if inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler):
            raise DeclarationError(f"{label}: an RPC cannot yield, since it has only one result")
        self.is_async = is_async(handler)
        if self.is_async and to != "server":
            raise DeclarationError(
                f"{label} runs within a client's frame, so it is a plain def. Only a server RPC "
                "can be async"
            )
        parameters = list(inspect.signature(handler).parameters.values())[1:]
        if base and any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
            # An override with *args or **kwargs takes the same arguments as its base.
            parameters = [
                p.replace(annotation=p.empty) for p in base._signature.parameters.values()
            ]
        if len(parameters) > MAX_ARGUMENTS:
            raise DeclarationError(f"{label} has more than {MAX_ARGUMENTS} arguments")
        self._signature: inspect.Signature = inspect.Signature(parameters)
        self.defaulted = {each.name for each in parameters if each.default is not each.empty}
        inherited = base._passed_to(parameters) if base else {}
        self._declared: dict[str, Declaration] = {}
        self.kinds = {p.name: self._kind(p, scope, inherited.get(p.name)) for p in parameters}
        self._by_keyword = {p.name for p in parameters if p.kind is p.KEYWORD_ONLY}
        returns = inspect.signature(handler).return_annotation
        self.result: FieldKind | None = None
        has_results = to == "server" and reliable
        if returns is inspect.Signature.empty:
            self.result = base.result if base and has_results else None
        elif returns not in (None, "None", type(None)):
            if not has_results:
                raise DeclarationError(f"{label}: only a reliable server RPC can return a value")
            hint = resolve(label, returns, handler.__module__, scope)
            self.result = kind_of(f"the result of {label}", hint, FieldOptions(), in_lane=False)

    def _passed_to(self, parameters: list[inspect.Parameter]) -> dict[str, Declaration]:
        """The declarations that an override inherits: by name, or by position if renamed."""
        names = [parameter.name for parameter in parameters]
        places = zip(names, self._declared.items(), strict=False)
        return {new: each for new, (old, each) in places if old not in names} | self._declared

    def _kind(
        self, parameter: inspect.Parameter, scope: Mapping[str, Any], base: Declaration | None
    ) -> FieldKind:
        label = f"{self.label}({parameter.name})"
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise DeclarationError(f"{label}: an RPC cannot take *args or **kwargs; use a list")
        hint = UNSET
        if parameter.annotation is not parameter.empty:
            hint = resolve(label, parameter.annotation, self.handler.__module__, scope)
        elif base is None:
            raise DeclarationError(f"{label} needs a type, as in '{parameter.name}: str'")
        if isinstance(parameter.default, FieldOptions):
            raise DeclarationError(f"{label}: give its options as Annotated[type, tw.field(...)]")
        declared = self._declared[parameter.name] = Declaration.of(hint).over(base)
        return kind_of(label, *declared, in_lane=False)

    def describe(self) -> str:
        delivery = "ordered" if self.ordered else "unordered" if self.reliable else "unreliable"
        arguments = ", ".join(kind.description for kind in self.kinds.values())
        result = f" -> {self.result.description}" if self.result else ""
        return f"{delivery} {'effect' if self.effect else 'RPC'} to {self.to} ({arguments}){result}"

    def pack(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> RpcArguments:
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.label}(): {error}") from None
        bound.apply_defaults()
        arguments = _pack([(kind, bound.arguments[name]) for name, kind in self.kinds.items()])
        if self.to == "server" and arguments.items > MAX_ITEMS:
            raise ValueError(
                f"this call of {self.label} has {arguments.items:,} items; the limit is "
                f"{MAX_ITEMS:,}, and an entry of a dict or a set counts as {ENTRY_WEIGHT}. "
                "Send bytes, or make several calls"
            )
        return arguments

    def pack_result(self, value: Any) -> RpcArguments:
        return _pack([(self.result, value)] if self.result else [])

    def unpack(self, reader: Reader, names: IdResolver) -> dict[str, Any] | None:
        """The arguments, or None if one that cannot be None has gone."""
        values = {name: _read(kind, reader, names) for name, kind in self.kinds.items()}
        reader.end()
        return None if any(value is GONE for value in values.values()) else values

    def unpack_result(self, reader: Reader, names: IdResolver) -> Any:
        value = _read(self.result, reader, names) if self.result else None
        return None if value is GONE else value

    def bind(self, target: Any, values: Mapping[str, Any]) -> Callable[[], Any]:
        keywords = {name: values[name] for name in self._by_keyword}
        in_order = [value for name, value in values.items() if name not in keywords]
        call = functools.partial(self.handler, target, *in_order, **keywords)
        return functools.update_wrapper(call, self.handler)


def _pack(values: list[tuple[FieldKind, Any]]) -> RpcArguments:
    arguments = RpcArguments([], [])
    for kind, given in values:
        value, writer = kind.check(given), Writer()
        kind.write(writer, value)
        arguments.values.append((kind, writer.finish()))
        arguments.items += writer.items
        arguments.referents.extend(kind.referents(value))
    return arguments


def _read(kind: FieldKind, reader: Reader, names: IdResolver) -> Any:
    value = kind.read(reader, names, Access.WRITE)
    return value if value is GONE else kind.copy(value)
