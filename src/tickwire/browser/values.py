"""Values between Python and JavaScript. An entity or a player is always the same object there."""

import enum
import operator
from typing import Any

import js
from pyodide.ffi import JsProxy, jsnull, to_js

from tickwire.client.client import Client
from tickwire.game.events import Effect
from tickwire.game.handles import id_of
from tickwire.game.player import Player
from tickwire.game.replicated import Replicated
from tickwire.game.schema.containers import DictOf, ListOf
from tickwire.game.schema.kinds import Bool, Bytes, EnumKind, FieldKind, Int, Number, Rotation, Text
from tickwire.game.schema.references import Reference
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import ClassShape

PLAYER_TYPE = "$player"
"""No class can have this name."""
_freeze = js.Object.freeze
_JS_OBJECT = "_tw_js_object"
"""The local attribute in which an entity or a player keeps its JavaScript object."""


class Gone(Exception):
    """An entity or a player that a call names is no longer in the view."""


class JsType:
    """What a page sees of one type."""

    def __init__(self, shape: ClassShape | None, extra: tuple[str, ...], skip: str = "") -> None:
        sent = shape.sent if shape else []
        fields = [field for field in sent if not field.name.startswith("_") and field.name != skip]
        self.names = [field.name for field in fields] + list(extra)
        # Given one name, `attrgetter` would not return a tuple, so `__class__` is added.
        self.read = operator.attrgetter(*self.names, "__class__")
        plain = [isinstance(field.kind, Number | Bool | Text) for field in fields]
        self.converted = [at for at in range(len(self.names)) if at >= len(plain) or not plain[at]]


class _JsObject:
    """The JavaScript object for an entity, a player or the game, and the values last sent to it."""

    def __init__(self, object: Any) -> None:
        self.object = object
        self.row: tuple[Any, ...] = ()
        self.values: list[Any] = []


class ToJavaScript:
    """Converts values for the page, and collects the fields that have changed."""

    def __init__(self, schema: Schema, make: Any) -> None:
        """`make(type, id)` gives a new JavaScript object."""
        self.types = {shape.cls: JsType(shape, ()) for shape in schema.entity_shapes}
        self.types[schema.shapes[0].cls] = JsType(schema.shapes[0], ("players", "tick"))
        self.types[schema.player_class] = JsType(schema.player_shape, ("id",), skip="owner")
        self._make = make
        self._rows: list[list[Any]] = []

    def take_rows(self) -> list[list[Any]]:
        """The values of each thing that has changed, and then its object."""
        rows, self._rows = self._rows, []
        return rows

    def refresh(self, thing: Replicated | Player) -> Any:
        """Bring the object of an entity, a player or the game up to date, and return it."""
        js_type = self.types[type(thing)]
        if (cached := vars(thing).get(_JS_OBJECT)) is None:
            if isinstance(thing, Player):
                made = self._make(PLAYER_TYPE, thing.id)
            else:
                made = self._make(type(thing).__name__, str(id_of(thing)))
            cached = vars(thing)[_JS_OBJECT] = _JsObject(made)
        if (row := js_type.read(thing)) != cached.row:
            old, cached.row, values = cached.row, row, [*row[:-1], cached.object]
            for at in js_type.converted:
                is_same = old and row[at] == old[at]
                values[at] = cached.values[at] if is_same else self.convert(row[at])
            cached.values = values
            self._rows.append(values)
        return cached.object

    def convert(self, value: Any) -> Any:
        match value:
            case None:
                return jsnull
            case enum.Flag():
                return self.convert([member.name for member in value])
            case enum.Enum():
                return value.name
            case Replicated() | Player():
                cached = vars(value).get(_JS_OBJECT)
                return cached.object if cached else self.refresh(value)
            case Effect():
                if _JS_OBJECT not in vars(value):
                    vars(value)[_JS_OBJECT] = self.record(
                        {**vars(value), "args": self.record(value.args)}
                    )
                return vars(value)[_JS_OBJECT]
            case list() | tuple():
                return _freeze(to_js([self.convert(item) for item in value]))
            case dict():
                return js.Map.new(self.convert(list(value.items())))
        return to_js(value)

    def record(self, values: dict[str, Any]) -> Any:
        return js.Object.fromEntries(self.convert(list(values.items())))


def from_js(kind: FieldKind, value: Any, client: Client[Any] | None) -> Any:
    """Convert a page's value. One that cannot be converted is left for its kind to refuse."""
    if not isinstance(value, JsProxy):
        if isinstance(kind, EnumKind) and isinstance(value, str):
            return _member(kind, value)
        return None if value is jsnull else value
    if client and isinstance(kind, Reference) and hasattr(value, "$type"):
        if getattr(value, "$type") == PLAYER_TYPE:
            found = next((each for each in client.game.players if each.id == value.id), None)
        else:
            found = client.view.get(int(value.id))
        if found is None and not kind.optional:
            raise Gone
        return found
    if isinstance(kind, DictOf):
        pairs = value.entries() if js.Map.prototype.isPrototypeOf(value) else _entries(kind, value)
        return {
            from_js(kind.key, key, client): from_js(kind.value, item, client) for key, item in pairs
        }
    if isinstance(kind, Bytes) and hasattr(value, "to_bytes"):
        return value.to_bytes()
    if js.Array.isArray(value) or js.ArrayBuffer.isView(value):
        if isinstance(kind, ListOf):
            return [from_js(kind.item, item, client) for item in value]
        if isinstance(kind, EnumKind) and kind.flags:
            return kind.member(sum({kind.to_cell(_member(kind, name)) for name in value}))
        if isinstance(kind, Rotation):
            return list(value)
    return value


def _entries(kind: DictOf, record: Any) -> list[tuple[Any, Any]]:
    """An object's keys are strings, even those that were written as numbers."""
    key = int if isinstance(kind.key, Int) else str
    return [(key(name), item) for name, item in js.Object.entries(record)]


def _member(kind: EnumKind, name: Any) -> Any:
    for member in kind.members:
        if member.name == name:
            return member
    raise ValueError(f"{kind.label} must be of {kind.description}, not {name!r}")
