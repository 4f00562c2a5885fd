"""`tw.Game`."""

import inspect
import math
import warnings
from collections.abc import Iterator, Sequence
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, cast, dataclass_transform, get_origin

from tickwire.game import declaration_warnings
from tickwire.game.entity import ENTITY_HOOKS, ENTITY_SETTINGS, Entity
from tickwire.game.logs import log
from tickwire.game.player import Player
from tickwire.game.player_fields import declare_player_fields
from tickwire.game.replicated import (
    CheckedMember,
    ClassSetting,
    Replicated,
    built_in_fields,
    guard_setting,
    members_of,
    yield_names,
)
from tickwire.game.role import Brain
from tickwire.game.room_listing import RoomAttribute
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import PLAYERS_FIELD, POSITION, Field
from tickwire.game.schema.hello import HelloShape
from tickwire.game.schema.inputs import Input
from tickwire.game.schema.interest import Interest, check_interest
from tickwire.game.schema.references import PLAYER, Reference
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.sequence_kinds import ListOf
from tickwire.game.schema.signatures import is_async
from tickwire.game.schema.zoning import Zones
from tickwire.game.tasks import ASYNC_HOOKS, AnyCoroutine, Work, current_work, work_of
from tickwire.game.time_scale import TIME_SCALE, TimeScale
from tickwire.game.violations import Violation
from tickwire.game.zone import Zone

_RANGES = {
    "tick_rate": (1, 1000),
    "send_rate": (1, 1000),
    "max_players": (1, 65536),
    "send_budget": (1000, math.inf),
    "max_rewind": (0, 10),
    "even_latency": (0, 1),
    "connection_timeout": (1, 600),
    "grace_period": (0, 300),
    "max_players_per_address": (1, 65536),
    "rpc_rate": (1, 100_000),
    "pad_to": (0, 1200),
    "async_join_timeout": (0.1, 3600),
    "async_stop_timeout": (0.1, 3600),
}
_ROSTER = Field(PLAYERS_FIELD, ListOf("players", Reference("players", PLAYER, optional=False)), [])


@dataclass_transform(kw_only_default=True, eq_default=False)
class Game(Replicated):
    """The rules. Annotated attributes are replicated fields, and every setting is optional."""

    tick_rate: ClassVar[float] = 60
    """Ticks a second."""
    send_rate: ClassVar[float | None] = None
    """Snapshots a second; by default one a tick."""
    controls: ClassVar[type[Input]] = Input
    entities: ClassVar[Sequence[type[Entity]]] = ()
    max_players: ClassVar[int] = 1024
    """The most players at once, counting bots."""
    interest: ClassVar[Interest | None] = None
    """Which entities a player is sent, such as `tw.Radius(360)`; by default all of them."""
    send_budget: ClassVar[float] = 1_000_000
    """Bytes a second of snapshots to each client. Past it, entities go by priority."""
    max_rewind: ClassVar[float] = 1.0
    """How far back `as_seen_by` goes, in seconds."""
    even_latency: ClassVar[float] = 0.0
    """The most seconds to add to a near player's round trip, to match the farthest's."""
    connection_timeout: ClassVar[float] = 10.0
    """The seconds of silence after which a player has dropped."""
    grace_period: ClassVar[float] = 15.0
    """The seconds for which a player who has dropped keeps their seat, and their client tries."""
    max_players_per_address: ClassVar[int] = 256
    """The most players from one IP address. The server's own machine has no limit."""
    rpc_rate: ClassVar[float] = 240
    """Calls a second from each player. Ten seconds' worth may come at once."""
    pad_to: ClassVar[int] = 0
    """Pad each packet to this many bytes, and a longer one to 1,200, so that sizes tell less."""
    game_version: ClassVar[str] = ""
    """Both ends must have the same. Change it when the rules change but the fields do not."""
    host_migration: ClassVar[bool] = False
    """Under `tw.host`, another player takes over when the host goes. Two are sent all its state."""
    zones: ClassVar[Zones | None] = None
    """How `tickwire world` splits the game between servers."""
    async_join_timeout: ClassVar[float] = 60.0
    """The most seconds that an async `on_start` or `on_join` may keep players waiting."""
    async_stop_timeout: ClassVar[float] = 15.0
    """The most seconds for which a room or server that is closing waits for its async work, and
    that an async `on_leave` may take.
    """
    room = cast("Any", RoomAttribute())
    """On a server, a `tw.types.RoomListing`: the room's options, details, lock and visibility."""
    room_name = ""
    """The name of this game's room, on a server with rooms. It is set before `on_start`."""
    time_scale = cast("Any", TimeScale())
    """What `dt` is multiplied by, from the next tick on. At 0 the game is paused."""

    if TYPE_CHECKING:  # A game may use these two names for something else: see `_class_settings`.
        player_class: ClassVar[Any]
        """A subclass of `tw.Player`, whose annotated attributes are fields."""
        hello_class: ClassVar[Any]
        """The type of what a client says as it joins, which becomes `player.hello`."""

    _tw_schema: ClassVar[Schema]
    _tw_players: list[Player]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        built_in = built_in_fields("_tw_owner") | {
            each.name: each for each in (_ROSTER, TIME_SCALE)
        }
        yield_names(cls, Game, "time_scale", "room", "start_task")
        cls._tw_declare(built_in, _RESERVED, [*_SETTINGS, *_class_settings(cls)])
        for hook in filter(_RESERVED.__contains__, _HOOKS):
            cls._tw_check_hook(hook, inspect.signature(getattr(Game, hook)).parameters)
        cls._tw_schema = _schema(cls)
        cls._tw_schema.has_predicted_step = _has_predicted_step(cls)
        hooks = [name for name in ASYNC_HOOKS if is_async(getattr(cls, name))]
        cls._tw_schema.async_names[:0] = [f"{cls.__name__}.{name}" for name in hooks]
        for shape in cls._tw_schema.shapes:
            for member in members_of(shape.cls, CheckedMember):
                member.check(shape, cls._tw_schema)
        _check_zones(cls)
        _check_former_names(cls._tw_schema)
        for words in _misspelt(cls._tw_schema):
            warnings.warn(words, stacklevel=2)
        guard_setting(cls, "interest", ClassSetting)

    @property
    def players(self) -> Sequence[Player]:
        """Everyone in the game, bots included, in the order in which they joined."""
        work = current_work.get()
        if work and work.joiner and work.tasks is self._tw_in_store().role.tasks:
            return (*self._tw_players, work.joiner)  # An async `on_join` sees its own player.
        return tuple(self._tw_players)

    @property
    def tick(self) -> int:
        """The tick being run; in a client's view, the tick being drawn."""
        return self._tw_in_store().role.tick

    @property
    def zone(self) -> Zone:
        """On a server, the part of the world that this copy runs."""
        return self._tw_in_store().role.zone

    @property
    def random(self) -> Random:
        """The game's random numbers. Predicted code draws the same ones on both sides."""
        return self._tw_in_store().role.random

    @property
    def secret_random(self) -> Random:
        """Random numbers that only the server knows, for use under `world.is_authority`."""
        return self._tw_in_store().role.secret_random

    def add_bot(self, play: Brain | None = None, *, hello: Any = None) -> Player:
        """Add a player with no connection. `play(player)` gives its controls each tick."""
        return self._tw_in_store().role.add_bot(play, self._tw_schema.hello.encode_for_bot(hello))

    def kick(self, player: Player, reason: str = "") -> None:
        """Remove a player or a bot at the next tick. Calls already made to them still arrive."""
        self._tw_in_store().role.kick(player, reason)

    def ban(
        self, player: Player, reason: str = "", seconds: float = math.inf, *, address: bool = True
    ) -> None:
        """Kick a player, and turn away their key, their address and any account for so long."""
        self._tw_in_store().role.ban(player, reason, seconds, address)

    def start_task(self, coroutine: AnyCoroutine) -> Any:
        """Run a coroutine on the server as an async hook is run, and return its `asyncio.Task`.

        This is how plain code, such as `step`, starts something that has to wait.
        """
        if not inspect.iscoroutine(coroutine):
            raise TypeError(f"start_task takes a coroutine, as in self.pay(), not {coroutine!r}")
        role = self._tw_in_store().role
        caller = work.caller if (work := work_of(role.tasks)) else role.caller
        return role.start_task(coroutine, Work(coroutine.__qualname__, caller=caller))

    # A hook's `player` is Any, so that an override may annotate it with the game's `player_class`.
    # The first four return Any, so that an override may be an `async def`.

    def on_start(self) -> Any:
        """Runs once on the server, before anyone joins."""

    def on_stop(self) -> Any:
        """Runs once on the server as it stops: after everyone has left, and before it saves."""

    def on_join(self, player: Any) -> Any:
        """Runs on the server when a player has been added to `players`.

        Raise `tw.Refused(reason)` to turn them away. They see nothing, and `on_leave` does not run.
        """

    def on_leave(self, player: Any) -> Any:
        """Runs on the server when a player has gone.

        What they still own after it is despawned, or is put away if it is `persistent`.
        """

    def on_drop(self, player: Any) -> None:
        """Runs on the server when a player has fallen silent. They keep their seat for now."""

    def on_return(self, player: Any) -> None:
        """Runs on the server when a player who had dropped is back."""

    def on_violation(self, player: Any, violation: Violation) -> None:
        """Runs on the server when a client has broken a rule. Tickwire has already refused it."""

    def on_save(self) -> bytes:
        """Return any state that is kept outside the fields, for a save, peers or a new host."""
        return b""

    def on_restore(self, data: bytes) -> None:
        """Go back to what `on_save` gave. It may have come from another player, or from a file."""

    def predicted_step(self, dt: float) -> None:
        """Runs each tick after every `Entity.step`, on the server and in each client's prediction.

        It is the place for rules that move several entities at once, such as physics. On a client,
        it changes only the entities that the client predicts.
        """

    def step(self, dt: float) -> None:
        """Runs on the server at the end of each tick, even in a pause, when `dt` is 0."""


guard_setting(Game, "interest", ClassSetting)
_SETTINGS = [name for name in inspect.get_annotations(Game) if name[0] != "_"]
_HOOKS = [name for name in vars(Game) if name.startswith("on_") or name.endswith("step")]
_UNRESERVED = ("room_name", "on_stop", "predicted_step", "time_scale", "room", "start_task")
_RESERVED = [name for name in dir(Game) if name[0] != "_" and name not in _UNRESERVED]
"""The names that a game's fields cannot have."""


def schema_of(game: Any) -> Schema:
    cls = game if isinstance(game, type) else type(game)
    if not issubclass(cls, Game) or cls is Game:
        raise TypeError(f"expected a subclass of tw.Game, not {game!r}")
    if game is not cls and (late := [name for name in _SETTINGS if name in vars(game)]):
        raise DeclarationError(f"{cls.__name__}.{late[0]} is a setting: set it in the class body")
    return cls._tw_schema


def _schema(cls: type[Game]) -> Schema:
    name = cls.__name__
    for setting, (low, high) in _RANGES.items():
        value = getattr(cls, setting)
        if value is None and setting == "send_rate":
            continue
        if not (isinstance(value, int | float) and low <= value <= high):
            wanted = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise DeclarationError(f"{name}.{setting} must be {wanted}, not {value!r}")
    if not isinstance(cls.pad_to, int) or isinstance(cls.pad_to, bool) or 0 < cls.pad_to < 32:
        raise DeclarationError(f"{name}.pad_to must be 0, or 32 to 1200 bytes, not {cls.pad_to!r}")
    # A game that lowers only its tick rate must not be undone by a base class's send rate.
    send_rate = min(cls.send_rate or cls.tick_rate, cls.tick_rate)
    if "send_rate" in vars(cls) and send_rate < (cls.send_rate or 0):
        raise DeclarationError(f"{name}.send_rate cannot be above its tick_rate, {cls.tick_rate}")
    if not (isinstance(cls.controls, type) and issubclass(cls.controls, Input)):
        raise DeclarationError(f"{name}.controls must be a tw.Input class, not {cls.controls!r}")
    if not isinstance(cls.entities, list | tuple):
        raise DeclarationError(f"{name}.entities must be a tuple of classes, as in (Ship,)")
    shapes = {}
    for entity in cls.entities:
        if not (isinstance(entity, type) and issubclass(entity, Entity) and entity is not Entity):
            raise DeclarationError(f"{name}.entities: {entity!r} is not a subclass of tw.Entity")
        if entity.__name__ in shapes:
            raise DeclarationError(f"{name}.entities has two classes named {entity.__name__}")
        shape = entity._tw_shape
        if shape.predicted and (shape.controlled or shape.is_shared) and cls.controls is Input:
            cause = "control" if hasattr(entity, "control") else "predicted_by"
            raise DeclarationError(
                f"{entity.__name__}.{cause} needs {name}.controls, as in 'controls = Controls'"
            )
        check_interest(f"{entity.__name__}.interest", entity.interest, [entity._tw_shape.named])
        shapes[entity.__name__] = entity._tw_shape
    ownerless = [rpc.label for rpc in cls._tw_shape.rpcs if rpc.to == "owner"]
    ownerless += [f.kind.label for f in cls._tw_shape.fields if f.audience == "owner"]
    if ownerless:
        raise DeclarationError(
            f"{ownerless[0]}: a game has no owner. Put it on an entity, or aim an 'all' RPC at "
            "one player with .to(player)"
        )
    types = [*shapes.values()]
    check_interest(f"{name}.interest", cls.interest, [shape.named for shape in types])
    classes = _class_settings(cls)
    hello, players = (
        HelloShape(name, classes.get("hello_class")),
        classes.get("player_class", Player),
    )
    return Schema(cls._tw_shape, types, send_rate, hello, players, declare_player_fields(players))


def _class_settings(cls: type[Game]) -> dict[str, Any]:
    """`player_class` and `hello_class`, where they are settings. With any other kind of value, such
    as a character's class, they are the game's own fields or attributes.
    """
    players, hello = (getattr(cls, name, None) for name in ("player_class", "hello_class"))
    found: dict[str, Any] = {}
    if isinstance(players, type) and issubclass(players, Player):
        found["player_class"] = players
    if get_origin(hello) or (isinstance(hello, type) and not issubclass(hello, Entity)):
        found["hello_class"] = hello
    return found


def _has_predicted_step(cls: type[Game]) -> bool:
    """A game may have a field, an RPC or a helper of that name, which is then left alone."""
    hook = inspect.getattr_static(cls, "predicted_step")
    if hook is Game.predicted_step or not inspect.isfunction(hook):
        return False
    if caller := declaration_warnings.caller_of("predicted_step", cls._tw_schema.shapes):
        log.warning(
            "Tickwire does not run %s.predicted_step, because %s uses that name. Remove the call "
            "to have it run on each tick, or rename the method to keep it as your own",
            *(cls.__name__, caller),
        )
        return False
    try:
        cls._tw_check_hook("predicted_step", ("self", "dt"))
    except DeclarationError as error:
        log.warning("predicted_step is not run: %s", error)
        return False
    return True


def _misspelt(schema: Schema) -> Iterator[str]:
    used = declaration_warnings.names_used(schema.shapes)
    yield from declaration_warnings.misspelt(schema.shapes[0], used, _HOOKS, _SETTINGS)
    game, players = schema.shapes[0], getattr(schema.shapes[0].cls, "player_class", None)
    if isinstance(players, type) and not (issubclass(players, Player) or "player_class" in used):
        yield f"Tickwire does not use {game.name}.player_class: it must be a subclass of tw.Player"
    for shape in schema.entity_shapes:
        settings = (*ENTITY_SETTINGS, "motion", "hitbox", "gives_vision", "persistent")
        yield from declaration_warnings.misspelt(shape, used, ENTITY_HOOKS, settings)
        if "predicted_step" not in used and inspect.isfunction(
            getattr(shape.cls, "predicted_step", None)
        ):
            yield f"Tickwire does not use {shape.name}.predicted_step: only a game has that hook"
    yield from declaration_warnings.unmoving(schema.entity_shapes)
    yield from declaration_warnings.undrawn(schema.entity_shapes)


def _check_zones(cls: type[Game]) -> None:
    if cls.zones is None:
        return
    if not isinstance(cls.zones, Zones):
        raise DeclarationError(f"{cls.__name__}.zones must be a tw.Zones, not {cls.zones!r}")
    if cls.host_migration:
        raise DeclarationError(f"{cls.__name__} has zones, and so cannot have host_migration")
    for shape in cls._tw_schema.entity_shapes:
        for axis in sorted({POSITION[wrap.at] for wrap in shape.wraps} & {*cls.zones.axes}):
            raise DeclarationError(
                f"{cls.__name__} has zones, and so {shape.name}.{shape.position[axis]} cannot have "
                "a wrap: the zones at the two ends of the world do not see each other's entities"
            )
    cls.zones.distances(cls._tw_schema.conditions)


def _check_former_names(schema: Schema) -> None:
    for shape in schema.shapes:
        taken = set(shape.declared)
        for field in shape.declared.values():
            if clash := taken.intersection(field.was):
                raise DeclarationError(
                    f"{shape.name}.{field.name} was '{min(clash)}', but another field has or had "
                    "that name, so a saved value could belong to either"
                )
            taken.update(field.was)


def shared_class(game: type[Game]) -> type:
    """The most basic class with this schema. Clients run it, while a host may run a subclass."""
    games = [cls for cls in game.__mro__ if issubclass(cls, Game) and cls is not Game]
    return [cls for cls in games if schema_of(cls).fingerprint == schema_of(game).fingerprint][-1]


def run_on_stop(game: Game) -> Any:
    """Run the hook, or return its task. A field, an RPC or a helper of that name is left alone."""
    hook = inspect.getattr_static(game, "on_stop")
    if not inspect.isfunction(hook):
        return None
    try:
        game._tw_check_hook("on_stop", ("self",))
    except DeclarationError as error:
        log.warning("on_stop is not run: %s", error)
        return None
    role = game._tw_in_store().role
    if not inspect.iscoroutine(result := role.run_hook(game, "on_stop")):
        return None
    return role.guard.run(role.start_task, result, Work(f"{type(game).__name__}.on_stop"))


def count_humans(game: Game) -> int:
    return sum(player.key is not None for player in game.players)
