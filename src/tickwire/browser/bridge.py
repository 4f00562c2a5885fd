"""What tickwire.js calls. Each frame crosses once each way, since a crossing costs microseconds."""

import contextlib
import dataclasses
import importlib
import itertools
import json
from collections.abc import Callable, Sequence
from typing import Any

from pyodide.ffi import jsnull, to_js

from tickwire.browser.browser_connect import list_rooms, open_client
from tickwire.browser.from_js import Gone, from_js
from tickwire.browser.page import page
from tickwire.browser.values import PLAYER_TYPE, ToJavaScript, rpc_named
from tickwire.client.netgraph import draw_net_graph
from tickwire.game.accessors import store_of
from tickwire.game.entity import Entity
from tickwire.game.events import Event, Request
from tickwire.game.game import schema_of
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.store import Store
from tickwire.transport.closing import Disconnected
from tickwire.transport.room_requests import AnyRoom, NewRoom, RoomChoice, RoomInfo


def prepare(server: str, password: str, room: str, identity: str, show_error: Any) -> None:
    page.identity = identity
    page.server, page.password, page.room, page.show_error = server, password, room, show_error


def _game(target: str) -> Any:
    module, _, name = target.partition(":")
    return getattr(importlib.import_module(module), name)


def _room(given: Any) -> RoomChoice:
    """The `room` that a page has given: a name, `{create}`, `{any}`, or a room from a list."""
    match given:
        case str():
            return given
        case {"create": dict(create)}:
            return NewRoom(**create)
        case {"any": dict(where)}:
            return AnyRoom(where, given.get("options", {}))
        case {"name": str(), "slot": int()}:
            return RoomInfo(**given)
    raise TypeError("room is a name, {create: {...}}, {any: {...}} or a room from listRooms")


def start_listing(target: str, options: str) -> Callable[[], str]:
    """Returns a function to poll, which gives the JSON of the rooms or of the error, or ""."""
    address, password, where, has_room, after = json.loads(options)
    given = {"has_room": has_room, "after": after and RoomInfo(**after), "password": password}
    search = list_rooms(_game(target), address, where, **given)

    def poll() -> str:
        try:
            return json.dumps({"rooms": list(map(vars, search.result()))}) if search.done else ""
        except Disconnected as error:
            return json.dumps({"error": [error.cause.value, error.reason]})

    return poll


class JsBridge:
    """One client, with its view, events and calls converted to and from JavaScript."""

    def __init__(
        self, target: str, make: Any, build: Any, take: Any, hello: Any, options: str
    ) -> None:
        """`take` is given the frames that the page did not ask for, which have no events.

        `options` is the JSON of the address and the options that `open_client` takes.
        """
        game, (address, password, ticket, identity, room, secret) = (
            _game(target),
            json.loads(options),
        )
        self._schema = schema_of(game)
        kind = self._schema.hello.kind
        if kind and hello is not None:
            hello = None if hello is jsnull else from_js(kind, hello, None)
        self.client, tab = open_client(
            game, hello, address, password, ticket, identity, _room(room), secret
        )
        self.idle = tab.idle
        tab.after_idling = lambda: take(self._frame(None))
        self._converter = ToJavaScript(self._schema, make, build)
        self._requests: list[tuple[Request[Any], FieldKind | None, Any]] = []
        """Each call that has no answer yet, with the kind of its result and its `settle`."""
        self._shown: dict[int, Any] = {}
        """By id, the entities that the page was last told of."""

    def describe(self) -> Any:
        """Each type's fields, server RPCs and names, with those of its bases; and the controls."""
        types = [
            (
                shape.name,
                self._converter.types[shape.cls].names,
                [rpc.name for rpc in shape.rpcs if rpc.to == "server"],
                [cls.__name__ for cls in shape.cls.__mro__ if issubclass(cls, Entity)],
            )
            for shape in (self._schema.shapes[0], *self._schema.entity_shapes)
        ]
        types.append((PLAYER_TYPE, self._converter.types[self._schema.player_class].names, [], []))
        controls = {field.name: field.describe() for field in self._schema.controls.fields}
        return to_js([types, self._converter.record(controls)])

    def update(self, controls: Any) -> Any:
        shape, given = self._schema.controls, None
        if controls is not None:
            kinds = {field.name: field.kind for field in shape.fields}
            values = {n: v for n, v in controls.to_py(depth=1).items() if v is not None}
            given = shape.cls(**{n: self._from_js(kinds.get(n), v) for n, v in values.items()})
        with contextlib.suppress(Disconnected):
            self.client.update(given)
        return self._frame(self.client.events)

    def _frame(self, events: Sequence[Event] | None) -> Any:
        client, recipes = self.client, self._converter.recipes
        game = self._converter.refresh(client.game)
        store = store_of(client.game)
        for record in store.all(store.player_table.shape.cls) if store.player_table else ():
            self._converter.refresh(record.owner)
        objects = self._refresh_entities(store)
        told = None if events is None else [self._converter.event(event) for event in events]
        answers = [
            (
                settle,
                request.status == "confirmed",
                recipes.of(None if request.result is None else kind, request.result),
                request.reason,
            )
            for request, kind, settle in self._requests
            if request.status != "pending"
        ]
        self._requests = [each for each in self._requests if each[0].status == "pending"]
        error = client.error and (client.error.cause.value, client.error.reason)
        state = (
            client.connected,
            client.reconnecting,
            recipes.of_simple(client.player),
            game,
            error,
        )
        rows = self._converter.take_rows()
        return to_js([state, rows, objects, told, answers])

    def _refresh_entities(self, view: Store) -> list[Any] | None:
        """Returns the objects of all the view's entities, if any has come or gone."""
        tables, count, has_new = view.family(Entity), 0, False
        for table in tables:
            count += table.count
            # A rider moves with its carrier, though nothing is written to it.
            for entity in table.take_written() + table.riders(0):
                has_new = has_new or self._shown.get(entity.id) is not entity
                self._converter.refresh(entity)
        if not has_new and count == len(self._shown):
            return None
        entities = view.all(Entity)
        self._shown = {entity.id: entity for entity in entities}
        return [self._converter.object_for(entity) for entity in entities]

    def call(self, id: str, name: str, arguments: Any, settle: Any) -> None:
        """`settle(confirmed, result, reason)` is for the page to run, once the call is answered."""
        client = self.client
        request: Request[Any] | None = Request("refused", reason="what it names has gone")
        target = client.game if id == "0" else client.view.get(int(id))
        result = None
        if target is not None:
            rpc = rpc_named(target, name)
            kinds, result = rpc.kinds.values(), rpc.result
            pairs = zip(itertools.chain(kinds, itertools.repeat(None)), arguments, strict=False)
            try:
                request = getattr(target, name)(*itertools.starmap(self._from_js, pairs))
            except Gone:
                pass
            except Disconnected as error:
                request = Request("refused", reason=error.reason)
        self._requests.append((request or Request("confirmed"), result, settle))

    def _from_js(self, kind: FieldKind | None, value: Any) -> Any:
        return from_js(kind, value, self.client) if kind else value

    def predicts(self, id: str) -> bool:
        entity = self.client.view.get(int(id))
        return entity is not None and self.client.predicts(entity)

    def draw_net_graph(self, pen: Any, x: float, y: float) -> None:
        draw_net_graph(self.client, pen, x, y)

    def stats(self) -> Any:
        stats = self.client.stats
        return self._converter.record({**dataclasses.asdict(stats), "loss": stats.loss})
