"""Records what each call of a game's code reads and changes, on the server and on one client.

It works from outside the engine, by replacing a few methods for the length of a simulation.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, cast
from unittest import mock

import tickwire as tw
from tickwire.codec.lanes import State
from tickwire.game.accessors import shape_of, store_of
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.game import schema_of
from tickwire.game.handles import id_of, row_of
from tickwire.game.replicated import Replicated
from tickwire.game.schema.shape import OWNER
from tickwire.game.schema.signatures import RpcSignature
from tickwire.tools.lab.global_sources import GlobalSources, seed_generators
from tickwire.tools.lab.value_summaries import physics_engine_of, summarise

PREDICTED_HOOKS = ("control", "step", "predicted_step")
_CLIENT_CLOCK_OFFSET = 0.37
"""No two machines' clocks agree, so the client's is this many seconds off the server's."""
_ENGINE_NAMES = {*dir(tw.Entity), *dir(tw.Game), *dir(tw.Player(0))}


class Subject(NamedTuple):
    """An entity, a player or the game, named in the same way on both sides."""

    cls: Any
    id: int


@dataclass
class TracedCall:
    """One call of `control`, `step`, another hook or an RPC."""

    actor: Subject
    hook: str
    owner: int
    """The id of the player who owns the actor, or 0."""
    is_rpc: bool = False
    controls: Any = None
    reads: dict[Subject, dict[str, Any]] = field(default_factory=dict)
    """A summary of the first value that it read from each field and local attribute."""
    places: dict[Subject, list[float]] = field(default_factory=dict)
    """Where the entities that it read were."""
    changes: dict[Subject, set[str]] = field(default_factory=dict)
    """The fields of predicted entities that it changed."""
    clocks: set[str] = field(default_factory=set)
    generators: set[str] = field(default_factory=set)
    physics: str = ""
    asked_authority: bool = False
    failed: bool = False

    @property
    def label(self) -> str:
        return f"{self.actor.cls.__name__}.{self.hook}"


Calls = dict[tuple[Subject, str], TracedCall]


class CallTracer:
    """Keeps the calls of each tick. On the client, a replay takes the place of the earlier run."""

    def __init__(
        self,
        game: type[tw.Game],
        sources: GlobalSources,
        now: Callable[[], float],
        *,
        aligned: bool,
    ) -> None:
        """If `aligned`, the client's clocks and global generators give what the server's do."""
        self.server: defaultdict[int, Calls] = defaultdict(dict)
        self.client: defaultdict[int, Calls] = defaultdict(dict)
        self.is_clients_turn = False
        """Set while the client that is being watched runs its frame."""
        self.controlled: set[type] = set()
        """The types whose `control` has run."""
        self.reads = 0
        """How many have been traced, which is what tracing costs."""
        self.owners: dict[Subject, int] = {}
        """The player to whom each thing that was read belongs."""
        self._sources, self._now, self._aligned = sources, now, aligned
        self._predicted: set[type] = {s.cls for s in schema_of(game).entity_shapes if s.predicted}
        """Types that the client spawns and steps are added as it does so."""
        self._drawing: set[str] = set()
        """The hooks that have drawn from a global generator."""
        self._call: TracedCall | None = None
        self._keeps_reads = False
        self._before: dict[int, tuple[Any, State]] = {}
        self._met: dict[int, tuple[Any, dict[str, Any]]] = {}
        """By object, the states that the running call found, and what it has read."""

    @contextmanager
    def installed(self) -> Iterator[None]:
        run, bind, is_authority = ErrorGuard.run, RpcSignature.bind, vars(tw.World)["is_authority"]
        despawn = tw.World.despawn

        def traced_run(guard: ErrorGuard, function: Any, *args: Any) -> Any:
            actor, hook = getattr(function, "__self__", None), getattr(function, "__name__", "")
            if isinstance(actor, Replicated):
                hook = next((n for n in PREDICTED_HOOKS if _is_hook(actor, n, function)), hook)
                function = partial(self._trace, actor, hook, False, function)
            return run(guard, function, *args)

        def traced_bind(rpc: RpcSignature, target: Any, values: Any) -> Any:
            return partial(self._trace, target, rpc.name, True, bind(rpc, target, values))

        def get(base: Any, thing: Any, name: str) -> Any:
            value = super(base, thing).__getattribute__(name)
            if self._call is not None and _is_state(cast(Any, type(thing)), name):
                self._note(thing, name, value)
            return value

        def put(thing: Replicated, name: str, value: Any) -> None:
            if self._call is not None:
                self._note(thing, "", None)
            super(Replicated, thing).__setattr__(name, value)

        def traced_despawn(world: tw.World, entity: Any) -> None:
            if self._call is not None:
                self._note(entity, "", None)
            despawn(world, entity)

        def asked(world: tw.World) -> Any:
            if self._call is not None:
                self._call.asked_authority = True
            return is_authority.fget(world)

        with ExitStack() as patches:
            for cls, name, new in (
                (ErrorGuard, "run", traced_run),
                (RpcSignature, "bind", traced_bind),
                (Replicated, "__getattribute__", lambda thing, name: get(Replicated, thing, name)),
                (Replicated, "__setattr__", put),
                (tw.Player, "__getattribute__", lambda thing, name: get(tw.Player, thing, name)),
                (tw.World, "despawn", traced_despawn),
                (tw.World, "is_authority", property(asked)),
            ):
                patches.enter_context(mock.patch.object(cls, name, new))
            yield

    def _trace(self, actor: Any, hook: str, is_rpc: bool, function: Any, *args: Any) -> Any:
        store = None if self._call else store_of(actor)
        if store is None:
            return function(*args)
        is_server, is_entity = store.role.is_authority, isinstance(actor, tw.Entity)
        if hook == "control":
            self.controlled.add(type(actor))
        if not is_server:
            if not (self.is_clients_turn and hook in PREDICTED_HOOKS):
                return function(*args)
            if is_entity:
                self._predicted.add(type(actor))
        owner = actor.owner.id if is_entity and actor.owner else 0
        call = TracedCall(Subject(type(actor), id_of(actor)), hook, owner, is_rpc)
        if hook == "control":
            inputs = store.schema.controls
            call.controls = inputs.to_wire(args[0]), inputs.amounts(args[0])
        self._before, self._met = {}, {}
        if is_entity:
            is_predicted = hook in PREDICTED_HOOKS and type(actor) in self._predicted
        else:  # The game's hooks can write to whole columns, without touching any entity.
            is_predicted = hook == "predicted_step"
            for cls in self._predicted:
                for entity in store.all(cls):
                    self._remember(entity)
        tick = store.role.tick
        try:
            with self._watching_sources(call, store) if is_predicted else ExitStack():
                self._call, self._keeps_reads, call.failed = call, is_predicted, True
                result = function(*args)
                call.failed = False
                return result
        finally:
            self._call = None
            call.changes = dict(self._changes())
            if is_predicted or call.changes:
                calls = (self.server if is_server else self.client)[tick]
                if not is_server and (call.actor, hook) in calls:
                    calls.clear()  # The tick is being replayed, perhaps with other entities.
                calls[call.actor, hook] = call

    @contextmanager
    def _watching_sources(self, call: TracedCall, store: Any) -> Iterator[None]:
        """The server gets the same clock and random numbers whether or not the client is aligned,
        so two runs differ only if the prediction depends on them.
        """
        tick, is_apart = store.role.tick, not (store.role.is_authority or self._aligned)
        if call.label in self._drawing:
            seed_generators(tick, call.actor.id, is_apart)
        now = self._now() + _CLIENT_CLOCK_OFFSET if is_apart else tick * store.schema.dt
        with self._sources.watching(now):
            yield
        call.clocks, call.generators = self._sources.clocks, self._sources.generators
        if call.generators:
            self._drawing.add(call.label)
            seed_generators(tick)

    def _note(self, thing: Any, name: str, value: Any) -> None:
        """The running call has read this value, or with no name, is about to change the thing."""
        call, cls = self._call, type(thing)
        if call is None or not (self._keeps_reads or cls in self._predicted):
            return
        self.reads += 1
        self._call = None  # What is read from here on is not read by the game.
        try:
            if cls in self._predicted:
                self._remember(thing)
            if self._keeps_reads and name:
                met = self._met.get(id(thing)) or self._meet(call, thing)
                if name not in (reads := met[1]):
                    reads[name] = summarise(value)
                    call.physics = call.physics or physics_engine_of(value)
        finally:
            self._call = call

    def _meet(self, call: TracedCall, thing: Any) -> tuple[Any, dict[str, Any]]:
        if isinstance(thing, tw.Player):
            subject = Subject(type(thing), thing.id)
        else:
            subject, shape = Subject(type(thing), id_of(thing)), shape_of(thing)
            if shape.position:
                call.places[subject] = shape.position_of(thing)
            if isinstance(owner := getattr(thing, shape.fields[OWNER].name), tw.Player):
                self.owners[subject] = owner.id
        self._met[id(thing)] = met = thing, call.reads.setdefault(subject, {})
        return met

    def _remember(self, entity: Any) -> None:
        if id(entity) not in self._before and row_of(entity) >= 0:
            self._before[id(entity)] = entity, store_of(entity).table_of(entity).save(entity)

    def _changes(self) -> Iterator[tuple[Subject, set[str]]]:
        for entity, before in self._before.values():
            subject = Subject(type(entity), id_of(entity))
            if row_of(entity) < 0:
                yield subject, {"exists"}
            elif (after := store_of(entity).table_of(entity).save(entity)) != before:
                lanes = [at for at, item in enumerate(after) if item != before[at]]
                yield subject, {each.public_name for each in shape_of(entity).declared_at(lanes)}


def _is_hook(actor: Any, name: str, function: Any) -> bool:
    """A hook's own name does not tell, since it may be a lambda or have a decorator."""
    return getattr(type(actor), name, None) is getattr(function, "__func__", function)


@cache
def _is_state(cls: Any, name: str) -> bool:
    """Whether this is one of the game's own fields or local attributes, and not a method."""
    if name.startswith(("_tw", "__")) or name in _ENGINE_NAMES:
        return False
    if issubclass(cls, Replicated) and name in cls._tw_shape.named:
        return True
    return not hasattr(inspect.getattr_static(cls, name, None), "__get__")
