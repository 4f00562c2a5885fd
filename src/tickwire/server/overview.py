"""A match as its operator sees it, in plain values that can go to a page or to another process."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from statistics import fmean
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from tickwire.game.logs import log
from tickwire.game.player import Player
from tickwire.game.schema.ids import EVERYONE
from tickwire.game.table import Table
from tickwire.game.text import shorten
from tickwire.game.world_arrays import world_column
from tickwire.server.authority import Authority
from tickwire.server.player_names import player_names

T = TypeVar("T")
MaybeFuture: TypeAlias = T | Future[T]
"""It is a future if it has to come from a worker process."""

STALE_SECONDS = 1.0
"""A room that has not run, or a worker that has not reported, for this long has no live figures."""
STALE_SUMMARY = {"stale": True, "players": None, "tick": None}
_WINDOW_SECONDS = 1.0
_WINDOW_SNAPSHOTS = 140
"""Two windows must fit into the snapshots that a `ByteMeter` goes on counting after it is read."""
_MOST_DOTS = 3000
_LONGEST_TEXT = 400


class NoSuchPlayer(LookupError):
    """The player whom a handle names is not here, or is already leaving."""


class KickUnconfirmed(Exception):
    """The kick can no longer be withdrawn, and it is not known whether it has been or will be done.

    One that fails with `TimeoutError`, by contrast, is never done.
    """


class Overview(NamedTuple):
    """What the dashboard shows of a server."""

    rooms: dict[str, dict[str, Any]]
    """A summary of each room, by its `RoomId.key`."""
    shown: str = ""
    details: dict[str, Any] | None = None
    """The details of the room whose key is `shown`, unless it is stale."""


class BandwidthSampler:
    """Measures what a room is sending, on request. How often it is asked makes no difference."""

    def __init__(self, authority: Authority) -> None:
        self._authority = authority
        self._window = min(_WINDOW_SECONDS, _WINDOW_SNAPSHOTS / authority.store.schema.send_rate)
        self._samples: deque[tuple[float, dict[int, int]]] = deque()
        """Each has its time, and the bytes that each connection had been sent by then."""
        self._fields: dict[tuple[str, str], float] | None = None
        self._metered_at = -math.inf

    def rates(self) -> tuple[dict[int, float], dict[tuple[str, str], float]] | None:
        """The bytes a second over about the last second, by connection id and by type and field.
        After a pause in asking, it is None for one second.
        """
        authority, samples = self._authority, self._samples
        now, connections = authority.guard.now, [s.connection for s in authority.seats.audience]
        sent = {connection.id: connection.bytes_sent for connection in connections}
        if (elapsed := now - self._metered_at) >= self._window:
            sizes = authority.broadcast.meter.take()
            self._fields = {field: size / elapsed for field, size in sizes.items()}
            self._metered_at = now
        if elapsed > 2 * self._window:
            self._fields = None
            samples.clear()
        samples.append((now, sent))
        while len(samples) > 1 and now - samples[1][0] >= self._window:
            samples.popleft()
        if self._fields is None:
            return None
        since, before = samples[0]
        rates = {id: (size - before.get(id, 0)) / (now - since) for id, size in sent.items()}
        return rates, self._fields if rates else {}


class OperatorView:
    """Describes one room for the dashboard, and kicks the players that the operator picks."""

    def __init__(
        self, authority: Authority, tick_steps: Callable[[], list[dict[str, Any]]]
    ) -> None:
        self.tick_seconds: deque[float] = deque(maxlen=240)
        self._tick_steps = tick_steps
        self._authority, self._store = authority, authority.store
        self._bandwidth = BandwidthSampler(authority)
        self._run = f"{authority.seeds[EVERYONE]:016x}"
        """Names the space in which player ids are unique. That seed is new for each run of a
        room, and is shared by the zones of a world, between which a player keeps their id.
        """

    def is_stale(self, now: float) -> bool:
        return now - self._authority.guard.now > STALE_SECONDS

    def summary(self) -> dict[str, Any]:
        players, tick = len(self._store.game.players), fmean(self.tick_seconds or [0])
        return {"stale": False, "players": players, "tick": tick}

    def details(self) -> dict[str, Any]:
        """Call this between ticks. Rates are in bytes a second, and `sent` is None at first."""
        authority, schema, names = self._authority, self._store.schema, player_names(self._store)
        players, rates = self._store.game.players, self._bandwidth.rates()
        sent, fields = rates or ({}, {})
        recent = authority.seats.recent_violations
        return {
            "run": self._run,
            "tick_rate": schema.tick_rate,
            "tick_seconds": list(self.tick_seconds),
            "tick_steps": self._tick_steps(),
            "players": [self._describe(p, names.get(p.id, ""), sent) for p in players],
            "sent": sum(sent.values()) if rates else None,
            "fields": [[*field, rate] for field, rate in fields.items()],
            "types": self._types(),
            "violations": [
                {
                    "ago": (authority.tick - tick) * schema.dt,
                    "player": str(player),
                    "name": names.get(player) or recent.names[player],
                    "kind": each.kind.value,
                    "outcome": each.outcome,
                    "detail": shorten(each.detail, _LONGEST_TEXT),
                    "count": each.count,
                }
                for tick, player, each in reversed(recent.entries)
            ],
        }

    def kick(self, handle: str, reason: str) -> None:
        """The handle is a player's in `details`. Raises `NoSuchPlayer`."""
        for seat in self._authority.seats.taken.values():
            if self._handle(seat.player) == handle and not seat.dismissal:
                self._authority.kick(seat.player, reason)
                log.info("player %d is kicked from the dashboard", seat.player.id)
                return
        raise NoSuchPlayer

    def _handle(self, player: Player) -> str:
        return f"{self._run}-{player.id}"

    def _describe(self, player: Player, name: str, sent: dict[int, float]) -> dict[str, Any]:
        session = self._authority.seats.session_of(player)
        return {
            "id": str(player.id),
            "handle": self._handle(player),
            "name": name,
            "state": "connected" if player.connected else "dropped" if player.key else "bot",
            "address": player.address or "",
            "transport": str(player.transport or ""),
            "rtt": player.rtt,
            "loss": session.connection.sent_packets.acked.loss() if session else 0.0,
            "sent": sent.get(session.connection.id, 0.0) if session else 0.0,
            "violations": player.violations.total(),
        }

    def _types(self) -> list[dict[str, Any]]:
        """Each entity type, with its count and the x, y and owner of a sample of its entities."""
        found, tables = [], self._store.entity_tables
        stride = 1 + sum(len(table.rows) for table in tables if table.shape.axes) // _MOST_DOTS
        for table in tables:
            table.tidy()
            about = {"name": table.shape.name, "is_controlled": table.shape.controlled}
            found.append({**about, "count": len(table.rows), "dots": _dots(table, stride)})
        return found


def _dots(table: Table, stride: int) -> list[list[Any]]:
    """A write through `world.columns` can leave a position that is not finite until a tick ends."""
    axes = [*table.shape.position.values()][:2]
    if not axes:
        return []
    xs = world_column(table, axes[0])
    ys = world_column(table, axes[1]) if len(axes) > 1 else np.zeros_like(xs)
    rows = np.flatnonzero(np.isfinite(xs) & np.isfinite(ys))[::stride]
    owners = map(str, table.by_name["owner"].cells[rows].tolist())
    dots = zip(xs[rows].tolist(), ys[rows].tolist(), owners, strict=True)
    return [list(dot) for dot in dots]
