"""`tw.Player`."""

import math
import weakref
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

from tickwire.game.account import Account, Ticket
from tickwire.game.aim_watch import AimStats
from tickwire.game.counters import InputStats, PlayerStatus
from tickwire.game.schema.references import PlayerReferent
from tickwire.game.violations import ViolationLog


class Player(PlayerReferent):
    """Someone in the game. Other attributes may be set on a player; they stay local.

    A client knows only the `id`. The rest is filled in on the server.
    """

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

    def __repr__(self) -> str:
        return f"Player({self._tw_id})"

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"this player has no {name!r} here. What is set on a player stays local: to send it, "
            "make it a field of an entity that they own"
        )

    if TYPE_CHECKING:

        def __setattr__(self, name: str, value: Any) -> None: ...


class PlayerCache:
    """Gives one `Player` object for each id, for as long as anything holds it."""

    def __init__(self) -> None:
        self._by_id: weakref.WeakValueDictionary[int, Player] = weakref.WeakValueDictionary()

    def get(self, id: int) -> Player:
        if (player := self._by_id.get(id)) is None:
            player = self._by_id[id] = Player(id)
        return player


def _viewpoints(viewpoint: Any, nested: bool = False) -> list[Any]:
    if (shape := getattr(viewpoint, "_tw_shape", None)) is not None:
        if not shape.axes:
            raise ValueError(f"a {shape.name} has no x, y or z, so it cannot be a viewpoint")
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
