"""A match as its operator sees it, in plain values that can go to a page or to another process."""

import math
from collections import deque
from concurrent.futures import Future
from statistics import fmean
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from tickwire.game.logs import log
from tickwire.game.player import Player
from tickwire.game.schema.ids import EVERYONE
from tickwire.game.schema.text_kinds import Text
from tickwire.game.text import shorten
from tickwire.game.world_arrays import world_column
from tickwire.server.authority import Authority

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
_NAMES = ("name", "nickname", "username")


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

    def __init__(self, authority: Authority) -> None:
        self.tick_seconds: deque[float] = deque(maxlen=240)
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
        authority, schema, names = self._authority, self._store.schema, self._names()
        players, rates = self._store.game.players, self._bandwidth.rates()
        sent, fields = rates or ({}, {})
        return {
            "run": self._run,
            "tick_rate": schema.tick_rate,
            "tick_seconds": list(self.tick_seconds),
            "players": [self._describe(p, names.get(p, ""), sent) for p in players],
            "sent": sum(sent.values()) if rates else None,
            "fields": [[*field, rate] for field, rate in fields.items()],
            "types": self._types(),
            "violations": [
                {
                    "ago": (authority.tick - tick) * schema.dt,
                    "player": str(player),
                    "kind": each.kind.value,
                    "outcome": each.outcome,
                    "detail": shorten(each.detail, _LONGEST_TEXT),
                    "count": each.count,
                }
                for tick, player, each in reversed(authority.seats.last_violations)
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

    def _names(self) -> dict[Player, str]:
        """A player's name is a field such as `name`, theirs or an entity's, or their account's."""
        store = self._store
        names = {p: p.account.name or "" for p in store.game.players if p.account}
        for table in [*reversed(store.entity_tables), *filter(None, [store.player_table])]:
            for field in table.shape.fields:
                if field.name in _NAMES and isinstance(field.kind, Text):
                    pairs = ((e.owner, getattr(e, field.name)) for e in reversed(table.entities()))
                    names |= {owner: name for owner, name in pairs if owner and name}
        return names

    def _describe(self, player: Player, name: str, sent: dict[int, float]) -> dict[str, Any]:
        session = self._authority.seats.session_of(player)
        return {
            "id": str(player.id),
            "handle": self._handle(player),
            "name": shorten(str(name), _LONGEST_TEXT),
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
            rows, axes, dots = (
                slice(0, len(table.rows), stride),
                [*table.shape.position.values()][:2],
                [],
            )
            if axes:
                xs, ys = (world_column(table, axis)[rows] for axis in (axes[0], axes[-1]))
                places = np.nan_to_num([xs, ys * (len(axes) - 1)], posinf=0, neginf=0).tolist()
                owners = map(str, table.by_name["owner"].cells[rows].tolist())
                dots = [list(dot) for dot in zip(*places, owners, strict=True)]
            about = {"name": table.shape.name, "is_controlled": table.shape.controlled}
            found.append({**about, "count": len(table.rows), "dots": dots})
        return found
