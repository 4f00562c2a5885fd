"""`tw.Player`, and the cache that gives each player one object."""

import math
import weakref
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from tickwire.game.account import Account, Ticket
from tickwire.game.aim_watch import AimStats
from tickwire.game.counters import InputStats, PlayerStatus
from tickwire.game.schema.hello import HelloShape
from tickwire.game.schema.references import PlayerReferent
from tickwire.game.violations import ViolationLog

if TYPE_CHECKING:
    from tickwire.game.entity import Entity
    from tickwire.game.schema.shape import ClassShape
    from tickwire.game.store import Store

E = TypeVar("E", bound="Entity")


class Player(PlayerReferent):
    """Someone in the game. In a game's `player_class`, annotated attributes are fields.

    A client knows only the `id` and the fields. The rest is filled in on the server, as is `hello`
    if the game has a `hello_class`. Other attributes may be set on a player, and reach no client.
    """

    _tw_record_shape: ClassVar["ClassShape | None"]

    def __init__(self, id: int) -> None:
        self._tw_id = id
        self.key: bytes | None = None
        """The public half of the player's `Identity`; None for a bot."""
        self.address: str | None = None
        """The IP address at which they were last heard; None for a bot."""
        self.transport: str | None = None
        """How they joined: "udp", "tcp" or "websocket"; None for a bot."""
        self.ticket: Ticket | None = None
        """What a backend has vouched for, if they came with a ticket."""
        self.connected = False
        """False for a bot, while they are dropped, and after they have left."""
        self.added_delay = 0.0
        """The part of `rtt` that `even_latency` has added."""
        self.inputs = InputStats()
        self._tw_viewpoint: Any = None
        self._tw_status = PlayerStatus()
        self._tw_violation_log = ViolationLog()
        self._tw_cache = _NO_GAME
        self._tw_hello: bytes | None = None
        """Their hello as it was sent, once it is known."""
        self._tw_records: dict[int, Any] = {}
        """By the `Access` of a world, the record that last held their fields there."""

    @property
    def id(self) -> int:
        return self._tw_id

    @property
    def account(self) -> Account | None:
        return self.ticket.account if self.ticket else None

    @property
    def rtt(self) -> float:
        return self._tw_status.rtt

    @property
    def thinned(self) -> int:
        """How many snapshots have left something out, or been skipped, for lack of bytes."""
        return self._tw_status.thinned

    @cached_property
    def aim_stats(self) -> AimStats:
        """Kept by a `tw.AimWatch`."""
        return AimStats()

    @property
    def violations(self) -> Counter[str]:
        """How many of each kind there have been since they joined."""
        return self._tw_violation_log.totals

    @property
    def viewpoint(self) -> Any:
        """Where `tw.Radius` is measured from, in place of the player's own entities.

        A point, an entity to follow, a list of either, or None.
        """
        return self._tw_viewpoint

    @viewpoint.setter
    def viewpoint(self, value: Any) -> None:
        self._tw_status.viewpoints = None if value is None else _viewpoints(value)
        self._tw_viewpoint = tuple(value) if isinstance(value, list) else value

    def owned(self, cls: type[E]) -> list[E]:
        """A new list of their entities of this type or its subclasses, in id order."""
        store = self._tw_cache.store
        return store.owned(self, cls) if store else []

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._tw_id})"

    def __getattr__(self, name: str) -> Any:
        advice = (
            "Only the server has a hello, and only if the game has a hello_class"
            if name == "hello"
            else "What is set on a player stays local: to send it, make it a field of the game's "
            "player_class"
        )
        raise AttributeError(f"this player has no {name!r} here. {advice}")

    if TYPE_CHECKING:

        def __setattr__(self, name: str, value: Any) -> None: ...


class PlayerCache:
    """Makes a game's `Player` objects, and says which world their fields and entities are in.

    A client's view and its prediction share their players, and so do a peer's two copies of the
    game. `store` is then the drawn world, except while the other one runs.
    """

    def __init__(self, store: "Store | None" = None) -> None:
        self.store = store
        self._by_id: weakref.WeakValueDictionary[int, Player] = weakref.WeakValueDictionary()

    def get(self, id: int) -> Player:
        """The one object for this id, for as long as anything holds it."""
        if (player := self._by_id.get(id)) is None:
            player = self._by_id[id] = self.new(id)
        return player

    def new(self, id: int) -> Player:
        assert self.store
        player: Player = self.store.schema.player_class(id)
        player._tw_cache = self
        return player

    def using(self, store: "Store") -> "_UsingStore":
        """A block in which game code runs in this world."""
        return _UsingStore(self, store)


class _UsingStore:
    """This is a class, since it is entered on every tick, and a generator is slower."""

    __slots__ = ("_before", "_cache", "_store")

    def __init__(self, cache: PlayerCache, store: "Store") -> None:
        self._cache, self._store, self._before = cache, store, cache.store or store

    def __enter__(self) -> None:
        self._cache.store = self._store

    def __exit__(self, *error: object) -> None:
        self._cache.store = self._before


_NO_GAME = PlayerCache()
ENGINE_ATTRIBUTES = frozenset([*vars(Player(0)), "aim_stats"])
"""What Tickwire itself sets on a player, besides a hello."""


def set_hello(player: Player, data: bytes, shape: HelloShape) -> None:
    """Raises `Malformed`."""
    if shape.kind and data != player._tw_hello:
        vars(player).update(hello=shape.decode(data), _tw_hello=data)


def _viewpoints(viewpoint: Any, nested: bool = False) -> list[Any]:
    if (shape := getattr(viewpoint, "_tw_shape", None)) is not None:
        if not shape.axes:
            raise ValueError(f"a {shape.name} has no position, so it cannot be a viewpoint")
        return [viewpoint]
    parts = list(viewpoint) if isinstance(viewpoint, Iterable) else None
    if parts and len(parts) <= 3 and all(isinstance(part, Real) for part in parts):
        if not all(map(math.isfinite, parts)):
            raise ValueError(f"a viewpoint must be finite, not {viewpoint!r}")
        return [(*map(float, parts), 0.0, 0.0)[:3]]
    if parts is None or nested:
        raise TypeError(
            f"a viewpoint is (x, y), (x, y, z), an entity or a list of those, not {viewpoint!r}"
        )
    return [each for part in parts for each in _viewpoints(part, nested=True)]
