# cython: wraparound=False, boundscheck=False
"""Which entities with `predicted_by = tw.Near(radius)` one client predicts.

The server decides, since it must know whom to send other players' inputs. A client runs ahead of
the server, so distances are measured from where each of its entities is, and from the way that it
is heading. As for interest, only the entities that have crossed a radius are looked at.
"""

import math

from tickwire.game.accessors import status_of
from tickwire.game.history import NEVER
from tickwire.game.player import Player
from tickwire.game.spatial_grid import GridObserver
from tickwire.replication.capture import CapturedEntity
from tickwire.replication.client_feeds import ClientFeeds
from tickwire.replication.viewpoints import Viewpoint, move_observers

_MOST_AHEAD = 8
"""The most places that stand for the way ahead of one entity."""
_LEAP = 2.0
"""A move of more radii than this between two snapshots says nothing about the next."""


class NearEntities:
    """Marks the feeds of the entities that are near something that one player controls."""

    def __init__(self, feeds: ClientFeeds, player: Player) -> None:
        schema = feeds.index.capture.store.schema
        self._feeds, self._index = feeds, feeds.index
        self._id, self._status = player.id, status_of(player)
        self._dt = schema.dt
        self._least_radius = min([shape.near.radius for shape in schema.shapes if shape.near])
        self._observers: list[GridObserver] = []
        self._last: dict[int, Viewpoint] = {}
        """By id, where the player's entities were at the last snapshot."""

    def look(self) -> None:
        """Call once a snapshot, after the client's interest has been brought up to date."""
        table, found = self._feeds.table, self._feeds.shared.take_newly_shown()
        move_observers(self._observers, self._places(), None, self._index.near_grids, found)
        for captured in found:
            if self._feeds.holds(captured.id) and captured.gone == NEVER:
                feed = table.rows[table.aliases.get(captured.id)]
                if self._is_near(captured, feed.is_near) != feed.is_near:
                    feed.is_near = not feed.is_near
                    table.wake(feed)

    def _places(self) -> list[Viewpoint]:
        capture, last, self._last = self._index.capture, self._last, {}
        ahead = self._status.lag / self._dt / max(capture.tick - capture.previous_tick, 1)
        places = []
        for captured in self._index.members.get(self._id, {}).values():
            if captured.traits.is_controlled and captured.traits.has_position:
                place = Viewpoint(captured.x, captured.y, captured.z, captured.traits.shape.wraps)
                places.append(place)
                places += self._way_ahead(last.get(captured.id, place), place, ahead)
                self._last[captured.id] = place
        return places

    def _way_ahead(self, before: Viewpoint, now: Viewpoint, steps: float) -> list[Viewpoint]:
        """The places that an entity will pass in so many more of its last step, unless that was a
        leap. They are no more than a radius apart, so that nothing is lost between two of them.
        """
        dx, dy, dz = now.x - before.x, now.y - before.y, now.z - before.z
        radii = math.hypot(dx, dy, dz) / self._least_radius
        if radii > _LEAP or steps <= 0:
            return []
        count, places = min(math.ceil(radii * steps), _MOST_AHEAD), []
        for at in range(1, count + 1):
            far = steps * at / count
            places.append(
                Viewpoint(now.x + dx * far, now.y + dy * far, now.z + dz * far, now.wraps)
            )
        return places

    def _is_near(self, captured: CapturedEntity, was_near: bool) -> bool:
        plan = self._index.plans[captured.type]
        for observer in self._observers if plan.near_grid is not None else ():
            if plan.near_grid.reaches(observer, captured.x, captured.y, captured.z, was_near):
                return True
        return False
