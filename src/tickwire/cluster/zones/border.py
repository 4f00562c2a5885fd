"""All that passes between one zone and the others."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

from tickwire.cluster.zones.border_area import BorderArea, HandoffGroup
from tickwire.cluster.zones.chains import own_carriers, shared_with_zones
from tickwire.cluster.zones.ghost_replicator import ORPHAN_SECONDS, GhostReplicator
from tickwire.cluster.zones.grid_mirror import GridMirror
from tickwire.cluster.zones.handoffs import Handoffs
from tickwire.cluster.zones.player_mirror import PlayerMirror
from tickwire.cluster.zones.rpc_forwarder import RpcForwarder
from tickwire.cluster.zones.zone_channel import ZoneChannel
from tickwire.cluster.zones.zone_map import SavedRow, ZoneAssignment, ZoneMap
from tickwire.cluster.zones.zone_seats import ZoneSeats
from tickwire.codec.buffers import naturals
from tickwire.game import handles
from tickwire.game.json_values import UNSOUND, whole
from tickwire.game.logs import LogThrottle, log
from tickwire.game.player import Player
from tickwire.game.role import RpcCall
from tickwire.game.schema.zoning import Area
from tickwire.replication.messages import MessageType
from tickwire.server.authority import Authority
from tickwire.server.bots import Bot, HeldSeat
from tickwire.server.session import Session
from tickwire.transport.join_request import JoinIntent
from tickwire.transport.redirects import MAX_STANDBYS, Route

_APPROACH = 3
"""A player who is within this many margins of another zone opens a standby connection to it."""
_INHERITING_SECONDS = 1.0
_MOST_MESSAGES = 4096
_IMAGES_A_MESSAGE = 1000

Post = Callable[[ZoneAssignment | None, dict[str, Any]], None]
"""Sends a message to one zone, or given None, to all."""


class ZoneBorder:
    """Reads and writes a zone's messages to other zones, and decides when to hand things over."""

    def __init__(
        self, authority: Authority, seats: ZoneSeats, assignment: ZoneAssignment, post: Post
    ) -> None:
        store, self._post = seats.store, post
        self.assignment, self.zone_map = assignment, ZoneMap()
        self.inbox: deque[dict[str, Any]] = deque(maxlen=_MOST_MESSAGES)
        self.may_hand_over = False
        self.handoffs = Handoffs(authority, seats)
        self.area, self.ghosts = BorderArea(store, assignment.area), GhostReplicator(store)
        self._store, self._schema = store, store.schema
        self._seats, self._zone_seats = authority.seats, seats
        self._forwarder = RpcForwarder(authority.broadcast, seats)
        self._players = PlayerMirror(seats, authority.seats)
        self._margin, self._reach = store.game.zones.distances(store.schema.conditions)
        self.grids = GridMirror(store, assignment, self._reach)
        self._channels: dict[int, ZoneChannel] = {}
        self._neighbours: list[tuple[ZoneChannel, Area, Area]] = []
        """Each nearby zone, the area that it has ghosts of, and the area of its standbys."""
        self._calls: list[dict[str, Any]] = []
        self._log_throttle, self._began = LogThrottle(), self._now

    @property
    def _now(self) -> float:
        return self._store.role.tick * self._schema.dt

    @property
    def has_inherited(self) -> bool:
        """Whether the zones whose place it takes have handed their entities over. Until then, the
        game's step would find its world empty, and might fill it anew.
        """
        return self._now - self._began > _INHERITING_SECONDS or not any(
            other.has_more
            and other.assignment.is_retired
            and other.assignment.area.meets(self.assignment.area)
            for other, *_ in self._neighbours
        )

    @property
    def unacked(self) -> list[dict[str, Any]]:
        return [item for other in self._channels.values() for item in other.unacked]

    @property
    def has_cells_to_give(self) -> bool:
        return self.grids.is_awaited(self.zone_map, self._channels)

    def follow(self, zone_map: ZoneMap) -> None:
        self.zone_map = zone_map
        zones, own = zone_map.assignments, self.assignment
        self.assignment = zones.get(own.id, own)._replace(fence=own.fence)
        for id, other in list(self._channels.items()):
            if id in zones and zones[id].fence == other.assignment.fence:
                other.assignment = zones[id]
                continue
            del self._channels[id]
            self._note_delivered(list(other.unacked), id)
            self.ghosts.disown(id)
        known = self.assignment.area.grown(self._reach + self._margin)
        running = [zone for zone in zones.values() if zone.node and zone.id != own.id]
        self._neighbours = [
            (self._channel(p), p.area.grown(self._reach), p.area.grown(_APPROACH * self._margin))
            for p in running
            if p.area.meets(known)
        ]

    def _channel(self, assignment: ZoneAssignment) -> ZoneChannel:
        if assignment.id not in self._channels:
            self._channels[assignment.id] = ZoneChannel(assignment)
        return self._channels[assignment.id]

    def _note_delivered(self, items: list[dict[str, Any]], zone: int) -> None:
        """That zone has these items, or has started afresh and will find them in the database."""
        store = self._store
        for item in (item for item in items if item["kind"] == "handoff"):
            store.given += [SavedRow.given(zone, record) for record in item["records"]]
            for ghost in filter(None, (store.ghosts.get(each["id"]) for each in item["records"])):
                if ghost.expires == math.inf:
                    ghost.expires = store.role.tick + self._schema.ticks(ORPHAN_SECONDS)

    # What comes in

    def read(self) -> None:
        """Call between two ticks. A message from a tick that we have yet to run waits for it."""
        tick, waiting = self._store.role.tick, []
        while self.inbox:
            message = self.inbox.popleft()
            try:
                if tick < whole(message["tick"]) < tick + self._schema.ticks(5):
                    waiting.append(message)
                elif message["tick"] <= tick:
                    self._read(message)
            except UNSOUND as error:
                self._log_bad_message(error)
        self.inbox += waiting
        self.ghosts.sweep()
        self._store.refresh_references()

    def _log_bad_message(self, error: Exception) -> None:
        if (again := self._log_throttle.suffix("message", self._now)) is not None:
            log.warning("zone %d ignored what another sent: %r%s", self.assignment.id, error, again)

    def _read(self, message: dict[str, Any]) -> None:
        sender = self.zone_map.assignments.get(message["from"])
        if sender is None or sender.fence != message["fence"] or sender.id == self.assignment.id:
            return
        if "calls" in message:
            self._zone_seats.notices.take(message["notices"])
            self._players.note_wanted(sender.id, message.get("wanted"))
            for item in message["calls"]:
                self._forwarder.take(item)
            return
        other = self._channel(sender)
        items, arrived = other.read(message, self._now) if "items" in message else ([], [])
        self._note_delivered(arrived, sender.id)
        try:
            self.ghosts.show(sender.id, message["images"], message.get("dying", ()))
        finally:
            for item in items:
                self._take(item, other)
        if "items" in message:
            self.ghosts.hide(sender.id, message["left"], message["dead"])
            other.players = frozenset(map(whole, message["players"]))
            other.lacking |= frozenset(map(whole, message["lacking"]))
            other.has_more = bool(message["more"])
            other.ready = frozenset(map(whole, message["ready"]))
            for key, id in message["coming"]:
                self._zone_seats.expect(bytes.fromhex(key), whole(id, 1))
            self._players.show(sender.id, message.get("attributes", ()))

    def _take(self, item: dict[str, Any], other: ZoneChannel) -> None:
        try:
            if item["kind"] == "write":
                self._store.take_ghost_write(item)
            elif item["kind"] == "cells":
                self.grids.take(item, other.assignment)
                self._zone_seats.is_changed |= "block" in item
            elif item["kind"] == "call":
                self._forwarder.take(item)
            else:
                entities, session = self.handoffs.take(item)
                other.mirrored.update(entity.id for entity in entities)
                if session:
                    self._forwarder.repeat_for(session)
        except UNSOUND as error:
            self._log_bad_message(error)

    # What goes out

    def forward(self, call: RpcCall) -> None:
        """Send a call to clients on to the zones whose players may need it."""
        target, to = call.target, call.to
        if to is not None and all(player.id in self._seats.taken for player in to):
            return
        item = self._forwarder.note(call)
        if to is not None or target is self._store.game:
            self._calls.append(item)
            return
        place = self.area.place_of(target) if self.area.has_place(target) else None
        for other, mirrored, _ in self._neighbours:
            is_seen = mirrored.contains(*place) if place else target.id in other.mirrored
            if is_seen and other.is_alive(self._now):
                other.offer(item)

    def write(self) -> None:
        """Call at the end of a tick. It sends each other zone what is due to it."""
        store, seats, now = self._store, self._zone_seats, self._now
        for zone, write in store.ghost_writes:
            if (assignment := self.zone_map.assignments.get(zone)) and assignment.node:
                self._channel(assignment).offer({"kind": "write", **write})
        store.ghost_writes = []
        self.grids.write(self.zone_map, [other for other, *_ in self._neighbours], self._channel)
        self._send_misplaced()
        near, coming = self._review_borders()
        self.ghosts.begin_round()
        ready, has_more = seats.ready(), not (self.assignment.is_retired and self._is_empty())
        for other, *_ in self._neighbours:
            other.wanted_at = now
        wanted = self._players.wanted_by_zone()
        for zone in wanted:
            if (assignment := self.zone_map.assignments.get(zone)) and assignment.node:
                self._channel(assignment).wanted_at = now
        for other in self._channels.values():
            if other.is_wanted(now) or other.owes_answer:
                groups = near.get(other, [])
                entities = [entity for group in groups for entity in group.entities]
                entities += own_carriers(store, entities)
                players = [group.player.id for group in groups if group.player]
                standbys = [id for _, id in coming.get(other, [])]
                far = {*standbys, *wanted.get(other.assignment.id, ())}.difference(players)
                entities += self._players.records_of(sorted(far))
                message = other.write(now) | self.ghosts.write(other, entities)
                message["players"] = players
                message["attributes"] = self._players.attributes_of([*players, *sorted(far)])
                message["more"] = has_more or other.is_behind
                message["ready"], message["coming"] = ready, coming.get(other, [])
                self._send_in_parts(other.assignment, message)
        store.just_dead.clear()
        notices, lacking = seats.notices.due(), self._players.request()
        if notices or lacking or self._calls:
            news = {"calls": self._calls, "notices": notices, "wanted": lacking}
            self._post(None, self._header() | news)
            self._calls = []

    def _is_empty(self) -> bool:
        return all(each.player or each.is_tied for each in self.area.outside(None))

    def _header(self) -> dict[str, Any]:
        zone = self.assignment
        return {"from": zone.id, "fence": zone.fence, "tick": self._store.role.tick}

    def _send_in_parts(self, assignment: ZoneAssignment, message: dict[str, Any]) -> None:
        header, images = self._header() | {"to": assignment.name}, message["images"]
        while len(images) > _IMAGES_A_MESSAGE:
            self._post(assignment, header | {"images": images[:_IMAGES_A_MESSAGE]})
            del images[:_IMAGES_A_MESSAGE]
        self._post(assignment, header | message)

    def _send_misplaced(self) -> None:
        homes = {id: other for other in self._channels.values() for id in other.players}
        for entity in self.area.misplaced() if homes else ():
            if entity.id not in self._store.ghosts and (other := homes.get(entity.owner.id)):
                self._hand_over(HandoffGroup([entity], *self.area.home), other)

    def _review_borders(
        self,
    ) -> tuple[dict[ZoneChannel, list[HandoffGroup]], dict[ZoneChannel, list[Any]]]:
        """Hand over what is due. Returns, by zone, our groups near it and who may stand by."""
        near: dict[ZoneChannel, list[HandoffGroup]] = {}
        coming: dict[ZoneChannel, list[Any]] = {}
        routes: dict[Player, list[ZoneChannel]] = {}
        core = None if self.assignment.is_retired else self.assignment.area.grown(-self._reach)
        kept = self.assignment.area.grown(self._margin)
        for group in list(self.area.outside(core)):
            x, y, player = group.x, group.y, group.player
            if not player and handles.id_of(group.entities[0]) in self._store.ghosts:
                continue  # It has just been handed over with an entity that names or carries it.
            stays = group.is_tied or (core and kept.contains(x, y))
            bound = None if stays else self._destination(x, y)
            if bound and self._hand_over(group, bound):
                continue
            seeing = [
                other
                for other, (left, low, right, high), _ in self._neighbours
                if left <= x < right and low <= y < high
            ]
            dependents = self.area.dependents(group.entities)
            shown = group._replace(entities=group.entities + dependents) if dependents else group
            for other in {*seeing, bound} if bound and player else seeing:
                near.setdefault(other, []).append(shown)
            if player and player.key:
                routes[player] = self._route(x, y, bound)
                for other in routes[player]:
                    coming.setdefault(other, []).append([player.key.hex(), player.id])
        for zone, entity in shared_with_zones(self._store):
            if channel := self._channels.get(zone):
                channel.wanted_at = self._now
                near.setdefault(channel, []).append(HandoffGroup([entity], *self.area.home))
        for session in self._seats.sessions:
            self._send_route(session, routes.get(session.player, []))
        return near, coming

    def _route(self, x: float, y: float, bound: ZoneChannel | None) -> list[ZoneChannel]:
        """Where a player who is here should stand by."""
        route = [bound] if bound else []
        for other, _, approach in self._neighbours:
            if approach.contains(x, y) and not other.assignment.is_retired and other is not bound:
                route.append(other)
        return route[:MAX_STANDBYS]

    def _destination(self, x: float, y: float) -> ZoneChannel | None:
        assignment = self.zone_map.owner_of(x, y)
        if assignment is None or not assignment.node or assignment.id == self.assignment.id:
            return None
        (other := self._channel(assignment)).wanted_at = self._now
        return other

    def _hand_over(self, group: HandoffGroup, other: ZoneChannel) -> bool:
        if not (self.may_hand_over and other.is_alive(self._now)):
            return False
        if player := group.player:
            seat = self._seats.taken[player.id]
            is_ready = isinstance(seat, Bot) or (
                player.id in other.ready and not (seat.has_news() or seat.has_calls())
            )
            if seat.dismissal or not is_ready or isinstance(seat, HeldSeat):
                return False
        group = self.area.with_dependents(group)
        other.unacked.append(self.handoffs.give(group, other.assignment.id))
        other.mirrored.difference_update(entity.id for entity in group.entities)
        return True

    def _send_route(self, session: Session, route: list[ZoneChannel]) -> None:
        """Tell a client where to stand by. It is told of a zone only once that expects it."""
        period = self._zone_seats.home_periods[session]
        alive = [other.assignment for other in route if other.is_alive(self._now)]
        standbys = tuple(each.redirect(JoinIntent.STANDBY) for each in alive)
        if (latest := Route(standbys, self.zone_map.entry_points)) != period.route:
            period.route = latest
            session.outbox.send_message(naturals(MessageType.ROUTE) + latest.encode())
