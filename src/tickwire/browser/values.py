"""Keeps a page's objects up to date. An entity or a player is always the same object there."""

import operator
from collections.abc import Mapping
from typing import Any

import js
from pyodide.ffi import jsnull, to_js

from tickwire.browser.recipes import ARRAY, NO_VALUE, UNCHANGED, RecipeWriter, is_primitive
from tickwire.game.accessors import shape_of
from tickwire.game.events import Called, Changed, Effect, Event
from tickwire.game.handles import id_of
from tickwire.game.js_forms import shown_fields, shows_carrier
from tickwire.game.player import Player
from tickwire.game.replicated import Replicated
from tickwire.game.schema.composite import CompositeKind
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import ClassShape
from tickwire.game.schema.signatures import RpcSignature
from tickwire.game.time_scale import has_time_scale

PLAYER_TYPE = "$player"
"""No class can have this name."""
_JS_OBJECT = "_tw_js_object"
"""The local attribute in which an entity or a player keeps its JavaScript object."""


def rpc_named(target: Replicated, name: str) -> RpcSignature:
    return next(rpc for rpc in shape_of(target).rpcs if rpc.name == name)


class JsType:
    """What a page sees of one type."""

    def __init__(self, shape: ClassShape | None, extra: tuple[str, ...], skip: str = "") -> None:
        fields = shown_fields(shape, skip) if shape else []
        read = [field.name for field in fields] + list(extra)
        self.names = read.copy()
        if shape and shows_carrier(shape):  # An entity's local attribute may hide the usual name.
            extra += ("attached_to",)
            self.names.append("attached_to")
            read.append("_tw_attached_to")
        self.kinds: list[FieldKind | None] = [*(f.kind for f in fields), *[None] * len(extra)]
        # Given one name, `attrgetter` would not return a tuple, so `__class__` is added.
        self._read = operator.attrgetter(*read, "__class__")
        self._grids = self._indexes_of(GridKind)
        self.composites = self._indexes_of(CompositeKind) + self._grids
        """The fields whose recipes are edits to what the page had."""
        self.converted = [at for at, kind in enumerate(self.kinds) if not is_primitive(kind)]

    def _indexes_of(self, cls: type) -> list[int]:
        return [at for at, kind in enumerate(self.kinds) if isinstance(kind, cls)]

    def read(self, thing: Any) -> Any:
        """The value of each field. For a grid it is the rope, so that no cell is read."""
        row: Any = self._read(thing)
        if self._grids:
            row = [each.rope() if at in self._grids else each for at, each in enumerate(row)]
        return row


class _JsObject:
    """The JavaScript object for an entity, a player or the game, and the values last sent to it."""

    def __init__(self, object: Any) -> None:
        self.object = object
        self.row: Any = ()


class ToJavaScript:
    """Makes the recipes for a page's values, and collects those of the fields that have changed."""

    def __init__(self, schema: Schema, make: Any, build: Any) -> None:
        """`make(type, id)` gives a new JavaScript object, and `build(recipe)` a recipe's value."""
        self.types = {shape.cls: JsType(shape, ()) for shape in schema.entity_shapes}
        game = schema.shapes[0]
        extra = ("players", "tick", *["time_scale"] * has_time_scale(game.cls))
        self.types[game.cls] = JsType(game, extra)
        self.types[schema.player_class] = JsType(schema.player_shape, ("id",), skip="owner")
        self._make, self._build = make, build
        self._rows: list[list[Any]] = []
        self.recipes = RecipeWriter(self.object_for)

    def take_rows(self) -> list[list[Any]]:
        """For each thing that has changed, the recipes of its fields, and then its object."""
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
        row, old, edited = js_type.read(thing), cached.row, js_type.composites
        if (edited and old and any([row[at] is not old[at] for at in edited])) or row != old:
            cached.row, values = row, [*row[:-1], cached.object]
            for at in js_type.converted:
                before = old[at] if old else NO_VALUE
                if at not in edited and row[at] == before:
                    values[at] = UNCHANGED
                else:
                    values[at] = self.recipes.of(js_type.kinds[at], row[at], before)
            self._rows.append(values)
        return cached.object

    def object_for(self, value: Any) -> Any:
        if value is None:
            return jsnull
        cached = vars(value).get(_JS_OBJECT)
        if not isinstance(value, Effect):
            return cached.object if cached else self.refresh(value)
        if cached is None:
            args = self._arguments(value.source, value.name, value.args)
            parts = {"name": value.name, "source": self.object_for(value.source), "args": args}
            cached = vars(value)[_JS_OBJECT] = self.record(parts)
        return cached

    def record(self, recipes: Mapping[str, Any]) -> Any:
        """A JavaScript object that a page may change, with the values of these recipes."""
        pairs = [[ARRAY, pair] for pair in recipes.items()]
        return js.Object.fromEntries(self._build(to_js([ARRAY, pairs])))

    def _arguments(self, target: Any, name: str, args: Mapping[str, Any]) -> Any:
        kinds = rpc_named(target, name).kinds
        return self.record({n: self.recipes.of(kinds[n], value) for n, value in args.items()})

    def event(self, event: Event) -> Any:
        given, parts = dict(vars(event)), {"type": type(event).__name__.lower()}
        if isinstance(event, Called):
            parts["args"] = self._arguments(event.target, event.name, given.pop("args"))
        elif isinstance(event, Changed):
            self.refresh(event.entity)
            js_type, given = self.types[type(event.entity)], {"entity": event.entity}
            parts["field"] = event.field
            # For the other fields, the page takes both values from its own objects.
            if all(js_type.names[at] != event.field for at in js_type.composites):
                given |= {"old": event.old, "new": event.new}
        return self.record(parts | {n: self.recipes.of_simple(each) for n, each in given.items()})
