"""A match as its operator sees it, in plain values that can go to a page or to another process."""

from collections import deque
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from tickwire.play.authority import Authority
from tickwire.schema.kinds import Text
from tickwire.world.player import Player

_MOST_DOTS = 3000
_LONGEST_TEXT = 200
_RATE_SECONDS = 1.0
_NAMES = ("name", "nickname", "username")


class Overview(NamedTuple):
    rooms: dict[str, dict[str, Any]]
    """A summary of each, by a key."""
    shown: str = ""
    details: dict[str, Any] | None = None
    """Of that room."""


class Overseer:
    def __init__(self, authority: Authority) -> None:
        self.tick_seconds: deque[float] = deque(maxlen=240)
        self._authority, self._store = authority, authority.store
        self._counted_at, self._sent = 0, dict[int, int]()
        self._rates: dict[int, float] = {}
        self._fields: list[list[Any]] = []

    def summary(self) -> dict[str, Any]:
        return {"players": len(self._store.game.players), "tick": fmean(self.tick_seconds or [0])}

    def details(self) -> dict[str, Any]:
        """Between two ticks. Rates are in bytes a second."""
        authority, schema, names = self._authority, self._store.schema, self._names()
        self._count()
        return {
            "tick_rate": schema.tick_rate,
            "tick_seconds": list(self.tick_seconds),
            "players": [self._describe(p, names.get(p, "")) for p in self._store.game.players],
            "sent": sum(self._rates.values()),
            "fields": self._fields,
            "types": self._types(),
            "violations": [
                {
                    "ago": (authority.tick - tick) * schema.dt,
                    "player": str(player),
                    "kind": each.kind.value,
                    "outcome": each.outcome,
                    "detail": each.detail[:_LONGEST_TEXT],
                    "count": each.count,
                }
                for tick, player, each in reversed(authority.seats.last_violations)
            ],
        }

    def kick(self, id: int, reason: str) -> None:
        if seat := self._authority.seats.taken.get(id):
            self._authority.kick(seat.player, reason)

    def _count(self) -> None:
        authority = self._authority
        seconds = (authority.tick - self._counted_at) * self._store.schema.dt
        if seconds < _RATE_SECONDS and self._counted_at:
            return
        sent = {s.player.id: s.connection.bytes_sent for s in authority.seats.sessions}
        fields = authority.meter.take()
        if self._counted_at and seconds < 3 * _RATE_SECONDS:
            self._rates = {
                id: max(n - self._sent.get(id, 0), 0) / seconds for id, n in sent.items()
            }
            self._fields = [[*which, size / seconds] for which, size in fields.items()]
        self._counted_at, self._sent = authority.tick, sent

    def _names(self) -> dict[Player, str]:
        """A field such as `name`, of something that they own; or else of their account."""
        store = self._store
        names = {p: p.account.name or "" for p in store.game.players if p.account}
        for table in reversed(store.tables[1:]):
            for field in table.shape.fields:
                if field.name in _NAMES and isinstance(field.kind, Text):
                    pairs = ((e.owner, getattr(e, field.name)) for e in reversed(table.entities()))
                    names |= {owner: name for owner, name in pairs if owner and name}
        return names

    def _describe(self, player: Player, name: str) -> dict[str, Any]:
        session = self._authority.seats.session_of(player)
        return {
            "id": str(player.id),
            "name": str(name)[:_LONGEST_TEXT],
            "state": "connected" if player.connected else "dropped" if player.key else "bot",
            "address": player.address or "",
            "transport": str(player.transport or ""),
            "rtt": player.rtt,
            "loss": session.connection.departures.acked.loss() if session else 0.0,
            "sent": self._rates.get(player.id, 0.0),
            "violations": player.violations.total(),
        }

    def _types(self) -> list[dict[str, Any]]:
        """Each with its count, and the x, y and owner of its entities, or of a sample of them."""
        found, tables = [], self._store.tables[1:]
        stride = 1 + sum(len(table.rows) for table in tables if table.shape.axes) // _MOST_DOTS
        for table in tables:
            table.tidy()
            rows, axes, dots = slice(0, len(table.rows), stride), table.shape.axes[:2], []
            if axes:
                xs, ys = (table.by_name[axis].cells[rows] for axis in (axes[0], axes[-1]))
                places = np.nan_to_num([xs, ys * (len(axes) - 1)], posinf=0, neginf=0).tolist()
                owners = map(str, table.by_name["owner"].cells[rows].tolist())
                dots = [list(dot) for dot in zip(*places, owners, strict=True)]
            about = {"name": table.shape.name, "is_controlled": table.shape.controlled}
            found.append({**about, "count": len(table.rows), "dots": dots})
        return found
