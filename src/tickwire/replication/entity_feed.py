"""A *feed* is what one client has been sent about one entity, and what it has acknowledged.

A client's feeds are rows in one array (see `feed_table`). In compiled code a row is the C struct in
`entity_feed.pxd`, and a variable that holds one is a pointer, which is good only until the array
next grows. In interpreted code a row is an object of the class here. The two have the same fields.
"""

from dataclasses import dataclass
from typing import Any

ROW_BYTES = 128


@dataclass(slots=True)
class EntityFeed:
    """The replication state of one entity for one client.

    A snapshot of a plain feed needs only the fields down to `is_plain`, which fill one cache line.
    """

    acked: int = 0
    """The tick of `first`, or -1 if the client has acknowledged nothing."""
    changed: int = 0
    sent_at: int = 0
    wanted: int = 0
    state: int = 0
    """The version to send: `wanted`, or the client's own copy of it."""
    first: int = 0
    second: int = 0
    third: int = 0
    """These three are the newest versions that the client has acknowledged."""
    first_gap: int = 0
    second_gap: int = 0
    """Each gap is the ticks back to the next of those versions. 0 means that there is none."""
    slot: int = 0
    """The entity's place in `Capture.common_versions`."""
    cost: int = 0
    """The bytes that its last record took."""
    type: int = 0
    is_plain: bool = False
    """Whether the client has a baseline, and needs nothing but the entity's common version."""

    id: int = 0
    opened: int = 0
    """The tick from which the client has been shown the entity. `NEVER` while the row is unused."""
    gone: int = 0
    """Since when the entity has been despawned or hidden."""
    pinned_at: int = 0
    """The tick of a call that needs the entity's state to arrive, even if it goes; or 0."""
    priority: float = 0.0
    prioritised_at: int = 0
    """The tick at which `priority` last grew. Once the entity has been sent, it starts from 0."""
    alias: int = 0
    hidden: bool = False
    stale: bool = False
    """Whether `state` must be worked out again, even if `wanted` is the same."""
    rested: bool = False
    """Whether the last snapshot left the entity out because the client was up to date."""
    is_filtered: bool = False
    """Whether the client has needed its own copy of the state, which is in `FeedTable.filtered`."""
    is_near: bool = False
    is_shared: bool = False
    """These two are for an entity of a shared type: whether it is within its `tw.Near` radius, and
    whether the client is told to predict it.
    """
    has_prediction: bool = False
    """Whether `SharedFeeds` keeps a `SharedPrediction` for it."""


def grown(storage: Any, count: int) -> Any:
    """Storage for `count` rows, which begins with those of `storage`. That is None at first."""
    rows = storage or []
    return rows + [EntityFeed() for _ in range(count - len(rows))]


def rows_in(storage: Any) -> list[EntityFeed]:
    rows: list[EntityFeed] = storage
    return rows


def address_of(rows: list[EntityFeed]) -> int:
    """Where the first row is in memory, so that rows can be prefetched."""
    return id(rows)
