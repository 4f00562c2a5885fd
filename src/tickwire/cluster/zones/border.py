"""All that passes between one zone and the others."""

import math
from collections import deque
from typing import Any

from tickwire.cluster.zones.border_area import BorderArea, HandoffGroup
from tickwire.cluster.zones.checkpoints import CheckpointWriter
from tickwire.cluster.zones.entity_json import UNSOUND, whole
from tickwire.cluster.zones.ghost_replicator import ORPHAN_SECONDS, GhostReplicator
from tickwire.cluster.zones.handoffs import Handoffs
from tickwire.cluster.zones.player_notices import PlayerNotices
from tickwire.cluster.zones.rpc_forwarder import RpcForwarder
from tickwire.cluster.zones.zone_channel import ZoneChannel
from tickwire.cluster.zones.zone_map import ZoneAssignment, ZoneMap
from tickwire.cluster.zones.zone_seats import ZoneSeats
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game.logs import LogThrottle, log
from tickwire.game.player import Player
from tickwire.game.role import RpcCall
from tickwire.game.schema.zoning import Area, Zones
from tickwire.replication.broadcast import Broadcast
from tickwire.replication.messages import MessageType, begin
from tickwire.server.authority import Authority
from tickwire.server.bots import Bot
from tickwire.server.session import Session
from tickwire.transport.join_request import JoinIntent
from tickwire.transport.redirects import MAX_STANDBYS, Route

_APPROACH = 3
"""In margins. From this near, a player stands by in the next zone."""
_FURNISHING_SECONDS = 1.0
_MOST_LETTERS = 4096
_IMAGES_A_LETTER = 1000


class ZoneBorder:
    def __init__(
        self,
        authority: Authority,
        store: ZoneStore,
        seats: ZoneSeats,
        broadcast: Broadcast,
        zoning: Zones,
        assignment: ZoneAssignment,
    ) -> None:
        self.assignment, self.zone_map = assignment, ZoneMap()
        self.inbox: deque[dict[str, Any]] = deque(maxlen=_MOST_LETTERS)
        self.outbox: list[tuple[ZoneAssignment | None, dict[str, Any]]] = []
        """Each letter with its addressee, or None for all."""
        self.may_hand_over = False
        self.handoffs, self.border_area = (
            Handoffs(authority, store, seats),
            BorderArea(store, zoning.axes),
        )
        self.saver = CheckpointWriter(store, self.handoffs, assignment.id)
        self._store, self._seats, self._schema = store, seats, store.schema
        self.ghost_replicator, self.notices = GhostReplicator(store), PlayerNotices(store, seats)
        self._rpc_forwarder = RpcForwarder(broadcast, seats)
        self._margin, self._reach = zoning.distances(store.schema.conditions)
        self._others: dict[int, ZoneChannel] = {}
        self._neighbours: list[tuple[ZoneChannel, Area, Area]] = []
        """Each with the area that it mirrors, and that from which players stand by in it."""
        self._calls: list[dict[str, Any]] = []
        self._log_throttle, self._began = LogThrottle(), self._now

    @property
    def _now(self) -> float:
        return self._store.role.tick * self._schema.dt

    @property
    def home(self) -> tuple[float, float]:
        """A point of its area, for what has no position."""
        left, low, right, high = self.assignment.area
        return _within(left, right), _within(low, high)

    @property
    def is_furnished(self) -> bool:
        """Whether the zones whose place it takes have handed their things over. Until then, the
        game's step would find its world empty, and might stock it anew.
        """
        return self._now - self._began > _FURNISHING_SECONDS or not any(
            other.has_more
            and other.assignment.is_retired
            and other.assignment.area.meets(self.assignment.area)
            for other, *_ in self._neighbours
        )

    @property
    def unacked(self) -> list[dict[str, Any]]:
        return [item for other in self._others.values() for item in other.unacked]

    def follow(self, zone_map: ZoneMap) -> None:
        self.zone_map = zone_map
        self.assignment = zone_map.assignments.get(self.assignment.id, self.assignment)._replace(
            fence=self.assignment.fence
        )
        for id, other in list(self._others.items()):
            if (
                id in zone_map.assignments
                and zone_map.assignments[id].fence == other.assignment.fence
            ):
                other.assignment = zone_map.assignments[id]
                continue
            del self._others[id]
            self._settle(list(other.unacked), id)
            self.ghost_replicator.disown(id)
        known = self.assignment.area.grown(self._reach + self._margin)
        running = [
            p for p in zone_map.assignments.values() if p.node and p.id != self.assignment.id
        ]
        self._neighbours = [
            (self._other(p), p.area.grown(self._reach), p.area.grown(_APPROACH * self._margin))
            for p in running
            if p.area.meets(known)
        ]

    def _other(self, assignment: ZoneAssignment) -> ZoneChannel:
        if assignment.id not in self._others:
            self._others[assignment.id] = ZoneChannel(assignment)
        return self._others[assignment.id]

    def _settle(self, items: list[dict[str, Any]], zone: int) -> None:
        store = self._store
        for item in (item for item in items if item["kind"] == "handoff"):
            self.saver.note_given(item, zone)
            for ghost in filter(None, (store.ghosts.get(each["id"]) for each in item["things"])):
                if ghost.expires == math.inf:
                    ghost.expires = store.role.tick + self._schema.ticks(ORPHAN_SECONDS)

    # What comes in

    def read(self) -> None:
        """Between two ticks. A letter from a tick that we have yet to run waits for it."""
        tick, waiting = self._store.role.tick, []
        while self.inbox:
            letter = self.inbox.popleft()
            try:
                if tick < whole(letter["tick"]) < tick + self._schema.ticks(5):
                    waiting.append(letter)
                elif letter["tick"] <= tick:
                    self._read(letter)
            except UNSOUND as error:
                self._complain(error)
        self.inbox += waiting
        self.ghost_replicator.sweep()
        self._store.mend_lists()

    def _complain(self, error: Exception) -> None:
        if (again := self._log_throttle.suffix("letter", self._now)) is not None:
            log.warning(
                "zone %d passed over what another sent: %r%s", self.assignment.id, error, again
            )

    def _read(self, letter: dict[str, Any]) -> None:
        assignment = self.zone_map.assignments.get(letter["from"])
        if (
            assignment is None
            or assignment.fence != letter["fence"]
            or assignment.id == self.assignment.id
        ):
            return
        if "calls" in letter:
            self.notices.take(letter["notices"])
            for item in letter["calls"]:
                self._rpc_forwarder.take(item)
            return
        other = self._other(assignment)
        items, arrived = other.read(letter, self._now) if "items" in letter else ([], [])
        self._settle(arrived, assignment.id)
        try:
            self.ghost_replicator.show(assignment.id, letter["images"], letter.get("dying", ()))
        finally:
            for item in items:
                self._take(item, other)
        if "items" in letter:
            self.ghost_replicator.hide(assignment.id, letter["left"], letter["dead"])
            other.players = frozenset(map(whole, letter["players"]))
            other.has_more = bool(letter["more"])
            other.ready = frozenset(map(whole, letter["ready"]))
            for key, id in letter["coming"]:
                self._seats.expect(bytes.fromhex(key), whole(id, 1))

    def _take(self, item: dict[str, Any], other: ZoneChannel) -> None:
        try:
            if item["kind"] == "touch":
                self._store.take_touch(item)
            elif item["kind"] == "call":
                self._rpc_forwarder.take(item)
            else:
                entities, session = self.handoffs.take(item)
                other.mirrored.update(entity.id for entity in entities)
                if session:
                    self._rpc_forwarder.repeat_for(session)
        except UNSOUND as error:
            self._complain(error)

    # What goes out

    def pass_on(self, call: RpcCall) -> None:
        target, to = call.target, call.to
        if to is not None and all(player.id in self._seats.taken for player in to):
            return
        item = self._rpc_forwarder.note(call)
        if to is not None or target is self._store.game:
            self._calls.append(item)
            return
        place = self.border_area.place_of(target) if self.border_area.has_place(target) else None
        for other, mirrored, _ in self._neighbours:
            is_seen = mirrored.contains(*place) if place else target.id in other.mirrored
            if is_seen and other.is_alive(self._now):
                other.offer(item)

    def write(self) -> None:
        """At the end of a tick."""
        store, seats, now = self._store, self._seats, self._now
        for zone, touch in store.touches:
            if (assignment := self.zone_map.assignments.get(zone)) and assignment.node:
                self._other(assignment).offer({"kind": "touch", **touch})
        for id in seats.left:
            self.notices.add("left", id)
            store.dead[-id] = store.hops.pop(-id, 0)
        store.touches, seats.left = [], []
        self._return_strays()
        near, coming = self._review_borders()
        self.ghost_replicator.begin_round()
        ready, has_more = seats.ready(), not (self.assignment.is_retired and self._is_bare())
        for other, *_ in self._neighbours:
            other.wanted_at = now
        for other in self._others.values():
            if other.is_wanted(now) or other.owes_answer:
                parties = near.get(other, [])
                entities = [entity for party in parties for entity in party.entities]
                letter = other.write(now) | self.ghost_replicator.tell(other, entities)
                letter["players"] = [party.player.id for party in parties if party.player]
                letter["more"] = has_more or other.is_behind
                self._post(
                    other.assignment, letter | {"ready": ready, "coming": coming.get(other, [])}
                )
        store.just_dead.clear()
        if (notices := self.notices.due()) or self._calls:
            self.outbox.append((None, self._heading() | {"calls": self._calls, "notices": notices}))
            self._calls = []

    def _is_bare(self) -> bool:
        return all(
            each.player or each.is_tied for each in self.border_area.outside(None, self.home)
        )

    def _heading(self) -> dict[str, Any]:
        return {
            "from": self.assignment.id,
            "fence": self.assignment.fence,
            "tick": self._store.role.tick,
        }

    def _post(self, assignment: ZoneAssignment, letter: dict[str, Any]) -> None:
        heading, images = self._heading() | {"to": assignment.name}, letter["images"]
        while len(images) > _IMAGES_A_LETTER:
            self.outbox.append((assignment, heading | {"images": images[:_IMAGES_A_LETTER]}))
            del images[:_IMAGES_A_LETTER]
        self.outbox.append((assignment, heading | letter))

    def _return_strays(self) -> None:
        homes = {id: other for other in self._others.values() for id in other.players}
        for entity in self.border_area.strays() if homes else ():
            if entity.id not in self._store.ghosts and (other := homes.get(entity.owner.id)):
                self._hand_over(HandoffGroup([entity], *self.home), other)

    def _review_borders(
        self,
    ) -> tuple[dict[ZoneChannel, list[HandoffGroup]], dict[ZoneChannel, list[Any]]]:
        """Hands over what is due. For each other zone: our parties near it, and who is coming."""
        near: dict[ZoneChannel, list[HandoffGroup]] = {}
        coming: dict[ZoneChannel, list[Any]] = {}
        routes: dict[Player, list[ZoneChannel]] = {}
        core = None if self.assignment.is_retired else self.assignment.area.grown(-self._reach)
        kept = self.assignment.area.grown(self._margin)
        for party in list(self.border_area.outside(core, self.home)):
            x, y, player = party.x, party.y, party.player
            if not (core or player) and party.entities[0].id in self._store.ghosts:
                continue  # it has just gone as baggage
            stays = party.is_tied or (core and kept.contains(x, y))
            bound = None if stays else self._destination(x, y)
            if bound and self._hand_over(party, bound):
                continue
            seeing = [
                other
                for other, (left, low, right, high), _ in self._neighbours
                if left <= x < right and low <= y < high
            ]
            baggage = self.border_area.baggage(party.entities)
            shown = party._replace(entities=party.entities + baggage) if baggage else party
            for other in {*seeing, bound} if bound and player else seeing:
                near.setdefault(other, []).append(shown)
            if player and player.key:
                routes[player] = self._route(x, y, bound)
                for other in routes[player]:
                    coming.setdefault(other, []).append([player.key.hex(), player.id])
        for session in self._seats.sessions:
            self._guide(session, routes.get(session.player, []))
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
        (other := self._other(assignment)).wanted_at = self._now
        return other

    def _hand_over(self, party: HandoffGroup, other: ZoneChannel) -> bool:
        if not (self.may_hand_over and other.is_alive(self._now)):
            return False
        if player := party.player:
            seat = self._seats.taken[player.id]
            is_ready = isinstance(seat, Bot) or (
                player.id in other.ready and not (seat.has_news() or seat.has_requests)
            )
            if seat.farewell or not is_ready:
                return False
        party = self.border_area.packed(party)
        other.unacked.append(self.handoffs.give(party, other.assignment.id))
        other.mirrored.difference_update(entity.id for entity in party.entities)
        return True

    def _guide(self, session: Session, route: list[ZoneChannel]) -> None:
        """Tell a client where to stand by. It is told of a zone only once that expects it."""
        home_period = self._seats.home_periods[session]
        alive = [other.assignment for other in route if other.is_alive(self._now)]
        standbys = tuple(each.redirect(JoinIntent.STANDBY) for each in alive)
        if (latest := Route(standbys, self.zone_map.entry_points)) != home_period.route:
            home_period.route = latest
            latest.write(writer := begin(MessageType.ROUTE))
            session.send_message(writer.finish())


def _within(least: float, most: float) -> float:
    if math.isfinite(least) and math.isfinite(most):
        return (least + most) / 2
    return least if math.isfinite(least) else min(most - 1, 0.0)
