"""The zones of a world at one moment, and what they save."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tickwire.game.schema.zoning import Area
from tickwire.transport.join_request import JoinIntent
from tickwire.transport.redirects import Redirect

MAX_HOPS = 1 << 60
"""The most changes of zone that a record may claim, so that its rank fits the database's column."""


class ZoneAssignment(NamedTuple):
    """One zone, and the node that runs it.

    A zone's area never changes. To move a border, it is retired, and new zones take its place.
    """

    id: int
    area: Area
    fence: int
    node: str
    address: str
    """`node` and `address` are empty while no node runs the zone."""
    is_retired: bool

    @property
    def name(self) -> str:
        """The name of its room."""
        return f"{self.id}.{self.fence}"

    def redirect(self, intent: JoinIntent) -> Redirect:
        return Redirect(self.address, self.name, intent)


@dataclass(frozen=True)
class ZoneMap:
    """All the zones of a world, by id."""

    version: int = 0
    """This is also the highest fence."""
    assignments: dict[int, ZoneAssignment] = field(default_factory=dict)
    entry_points: tuple[str, ...] = ()
    """The addresses of some nodes. Any of them can say where a player is."""

    def owner_of(self, x: float, y: float) -> ZoneAssignment | None:
        assignments = self.assignments.values()
        return next((p for p in assignments if not p.is_retired and p.area.contains(x, y)), None)


class SavedRow(NamedTuple):
    """A saved entity, or with a negative id a player. The database keeps the highest rank."""

    id: int
    zone: int
    rank: int
    record: dict[str, Any] | None
    """None for one that has gone."""

    @classmethod
    def owned(cls, id: int, zone: int, hops: int, record: dict[str, Any] | None) -> "SavedRow":
        return cls(id, zone, 2 * hops + 1, record)

    @classmethod
    def given(cls, zone: int, record: dict[str, Any]) -> "SavedRow":
        """A row as its last owner sent it. Whatever its new owner saves outranks this."""
        return cls(record["id"], zone, 2 * record["hops"], record)

    @property
    def hops(self) -> int:
        return self.rank // 2


class ZoneGrant(NamedTuple):
    """What a zone starts from."""

    assignment: ZoneAssignment
    state: dict[str, Any] | None
    """The game's fields and `on_save` data. None for the zone that founds the world."""
    rows: list[SavedRow]


class Checkpoint(NamedTuple):
    """What a zone gives its node to write to the database."""

    assignment: ZoneAssignment
    version: int
    """The version of the zone's map. The zone takes nothing more under an older fence."""
    state: dict[str, Any]
    rows: list[SavedRow]
    """Only the rows that have changed."""
    places: list[tuple[float, float]]
    """Where its players are."""
    is_last: bool
