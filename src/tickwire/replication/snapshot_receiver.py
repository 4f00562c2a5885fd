"""Reads snapshot packets on a client, into a track for each entity.

A packet is taken whole or not at all. One that is so late that something it builds on has been
forgotten is declined, and must then not be acknowledged.
"""

from collections import OrderedDict, deque
from typing import Any

from tickwire.codec.blob_delta import MissingLargeValue
from tickwire.codec.buffers import Malformed
from tickwire.codec.entropy import ProbabilityModel
from tickwire.codec.lanes import Layout, State
from tickwire.codec.versions import Versions
from tickwire.game.history import ABSENT, NEVER, Track
from tickwire.game.schema.ids import EVERYONE, slot_of
from tickwire.game.schema.schema import Schema
from tickwire.game.store import GAME_ID
from tickwire.replication import snapshot_format
from tickwire.replication.large_value_receiver import LargeValueReceiver
from tickwire.replication.snapshot_format import EntityRecord, SnapshotHeader, SnapshotPacket

_MAX_RECORDS = snapshot_format.MAX_RECORDS
_LATEST_SECONDS = 1.0
"""How far behind the newest snapshot a packet may be."""
_REMEMBER_SECONDS = 30.0
"""How long an entity that has gone is kept for calls that name it."""
_MOST_ENTITIES = 1 << 20
"""The most entities that a client knows of, counting those that have lately gone."""


class Replica(Track):
    """A client's track of one entity, with the latest news of whether it is still there."""

    def __init__(self, layout: Layout, id: int, type: int) -> None:
        super().__init__(layout)
        self.id = id
        self.type = type
        self.gone = NEVER
        """Since when it has been absent, if that is the latest news of it."""
        self.hidden = False
        """Whether it last went out of sight, and was not despawned."""
        self.heard = self._last_tick = -1
        """The ticks of its newest record, and of the newest that had a state."""
        self.last: State = ()
        """The newest state that has arrived, even with the news that it has gone."""
        self.exact_tick = -1
        self.exact: State = ()
        self.late_by = 0
        """How many ticks old the fields of `last` are that do not glide."""
        self.input: State = ()
        self._input_tick = -1
        """If this client predicts it for another player: their last known input, and its tick."""
        self.entity: Any = None
        """The object that stood for it in the view."""
        self.noted_at = -1
        """The tick of the newest snapshot when its last record came, or -1 if it is forgotten."""

    def take(self, record: EntityRecord, tick: int, shared_tick: int) -> None:
        """Whatever the order in which records come, the one with the latest tick counts.

        `shared_tick` is the tick again, as one Python object for all tracks to share.
        """
        if record.gone_ago < 0:
            self.put(shared_tick, record.state)
        else:
            self.put(tick - record.gone_ago, ABSENT)
            self.hidden = record.hidden if tick >= self.heard else self.hidden
        self.gone = NEVER if self.states[-1] else self.ticks[-1]
        self.heard = max(self.heard, tick)
        if record.has_state and tick >= self._last_tick:
            self._last_tick, self.last, self.late_by = tick, record.state, record.late_by
        if record.exact is not None and tick > self.exact_tick:
            self.exact_tick, self.exact = tick, record.exact
        if record.input is not None and tick > self._input_tick:
            self._input_tick, self.input = tick, record.input


class RecentReplicas:
    """The replicas of one type, in the order of their last records, for finding what is new."""

    def __init__(self) -> None:
        self.latest = self.forgotten_to = -1
        """The greatest `noted_at` of all its replicas, and of those that it no longer has."""
        self._order: OrderedDict[Replica, None] = OrderedDict()

    def note(self, replica: Replica, newest: int) -> None:
        if replica.noted_at == newest:
            return
        if replica.noted_at < 0:
            self._order[replica] = None
        else:
            self._order.move_to_end(replica)
        replica.noted_at = self.latest = newest

    def forget(self, replica: Replica) -> None:
        if replica in self._order:
            del self._order[replica]
            self.forgotten_to = max(self.forgotten_to, replica.noted_at)
            replica.noted_at = -1  # Its alias may still be bound, so another record can come.

    def since(self, tick: int) -> list[Replica]:
        """Those whose last records came with the snapshot of this tick, or later."""
        found = []
        for replica in reversed(self._order) if self.latest >= tick else ():
            if replica.noted_at < tick:
                break
            found.append(replica)
        return found


class _Forgotten(Exception):
    """A packet builds on an alias or a baseline that the client no longer has."""


class SnapshotReceiver:
    """Decodes one server's snapshots, and keeps the replicas and models that later ones need."""

    def __init__(self, schema: Schema) -> None:
        self.tracks: list[dict[int, Track]] = [{} for _ in schema.shapes]
        self.replicas: dict[int, Replica] = {}
        self.recent = [RecentReplicas() for _ in schema.shapes]
        self.large_values = LargeValueReceiver(schema)
        self.ticks: list[int] = []
        """The ticks of the recent snapshots that have arrived, at least in part, in order."""
        self.newest = 0
        self.settled = 0
        self.shared: dict[int, Replica] = {}
        """By id, the entities of shared types that this client has been told to predict."""
        self.complete = 0
        """The newest tick of which all the records that prediction needs have arrived."""
        self._own_tick = self._own_count = 0
        self.level_changed = 0
        """The last tick at which this client came into another level, or 0."""
        self.player = 0
        self.seeds: dict[int, int] = {}
        self.own_effects = 0
        self.needed_from = NEVER
        """The earliest tick that may still be drawn or replayed."""
        self.calls_may_be_late = False
        """While this is set, entities that have gone are kept, for calls that may refer to them."""
        self._packet = SnapshotPacket(schema, Versions(0))
        self._packet.blobs.large_values = self.large_values.by_number
        self._latest = schema.ticks(_LATEST_SECONDS)
        self._remember = schema.ticks(_REMEMBER_SECONDS)
        self._sends_at = schema.sends_at
        self._late_at = 0
        self._aliases: dict[int, tuple[Replica, int]] = {}
        """By alias, its entity and the first tick at which it was seen to mean that entity."""
        self._models: dict[int, ProbabilityModel] = {}
        self._leaving: deque[tuple[int, Replica]] = deque()
        """Entities that have gone but are still in `tracks`, each with the tick when it went."""
        self._left: deque[tuple[int, Replica]] = deque()
        """Gone entities that are now only in `replicas`, each with the tick of its last record."""

    def read(self, payload: bytes) -> SnapshotHeader | None:
        """Apply one packet and return its header, or None if the packet is declined."""
        header = SnapshotHeader(self.newest)
        packet = self._packet
        packet.coder.read(payload)
        packet.opening(header)
        fresh = header.model_tick == snapshot_format.NO_MODEL
        model = packet.fresh_model if fresh else self._models.get(header.model_tick)
        if model is None or header.tick < self.newest - self._latest:
            return None
        packet.timing(header, model)
        try:
            records = self._records(packet, header.tick)
        except (_Forgotten, MissingLargeValue):
            return None
        packet.trailer(header)
        self._note(header)
        horizon = min(self.needed_from, self.newest - self._latest - 1)
        shared_tick = header.tick
        for record in records:
            self._apply(record, header.tick, shared_tick, horizon)
        self._forget(horizon)
        if len(self._leaving) + len(self._left) > 4 * _MOST_ENTITIES:
            raise Malformed("too many entities have gone")
        return header

    def _records(self, packet: SnapshotPacket, tick: int) -> list[EntityRecord]:
        records: list[EntityRecord] = []
        record = EntityRecord()
        while packet.head(record):
            if len(records) == _MAX_RECORDS:
                raise Malformed("too many records")
            if record.base.count:
                self._find_baselines(record, tick)
            packet.body(record)
            records.append(record)
            record = EntityRecord()
        return records

    def _find_baselines(self, record: EntityRecord, tick: int) -> None:
        base, binding = record.base, self._aliases.get(record.alias)
        if binding is None:
            raise _Forgotten
        replica, since = binding
        record.type, record.id = replica.type, replica.id
        if tick - base.age < since:
            raise _Forgotten
        if record.has_state:
            first = replica.at(tick - base.age)
            second = replica.at(tick - base.age - base.first_gap)
            third = replica.at(tick - base.age - base.first_gap - base.second_gap)
            if not (first and second and third):
                raise _Forgotten
            base.states = first, second, third

    def _apply(self, record: EntityRecord, tick: int, shared_tick: int, horizon: int) -> None:
        base = record.base
        replica = self._aliases[record.alias][0] if base.count else self._introduce(record, tick)
        if base.count and record.has_state:
            # A baseline after a rest is one that we were not sent, and marks the rest's end.
            if replica.ticks[replica.find(tick - base.age)] != tick - base.age:
                replica.put(tick - base.age, base.states[0])
            replica.forget_before(min(horizon, tick - base.age - base.first_gap - base.second_gap))
        if not base.count:
            replica.forget_before(horizon - self._remember)
        if len(replica.ticks) > 4 * self._remember:
            raise Malformed("an entity has too many states")
        if replica.gone != NEVER or not base.count:
            self.tracks[replica.type][replica.id] = self.replicas[replica.id] = replica
        replica.take(record, tick, shared_tick)
        recent = self.recent[replica.type]
        recent.note(replica, self.newest)
        if (record.is_shared or self.shared) and tick == replica.heard:
            if record.is_shared and replica.gone == NEVER:
                self.shared[replica.id] = replica
            else:
                self.shared.pop(replica.id, None)
        if replica.gone != NEVER:
            self._leaving.append((replica.gone, replica))

    def _introduce(self, record: EntityRecord, tick: int) -> Replica:
        replica = self.replicas.get(record.id)
        if replica is None:
            if len(self.replicas) == _MOST_ENTITIES:
                raise Malformed("too many entities")
            replica = Replica(self._packet.shapes[record.type].layout, record.id, record.type)
            self.replicas[record.id] = replica
        if replica.type != record.type or (record.id == GAME_ID) != (record.type == 0):
            raise Malformed("an entity has the wrong type")
        bound, since = self._aliases.get(record.alias, (None, -1))
        if bound is replica:
            self._aliases[record.alias] = (replica, min(since, tick))
        elif tick > since:
            self._aliases[record.alias] = (replica, tick)
        return replica

    def _note(self, header: SnapshotHeader) -> None:
        if header.player and not self.player:
            self.player = header.player
            self.seeds = {slot_of(header.player): header.own_seed, EVERYONE: header.shared_seed}
        self.own_effects = max(self.own_effects, header.own_effects)
        self.level_changed = max(self.level_changed, header.level_changed)
        if header.tick > self._own_tick:
            self._own_tick, self._own_count = header.tick, 0
        if header.tick == self._own_tick:
            self._own_count += header.own_here
            if self._own_count >= header.own_total:
                self.complete = header.tick
        settled = header.settled
        # What was spawned between two snapshots counts as seen only from the later one.
        while self.settled < settled < header.tick and not self._sends_at(settled):
            settled -= 1
        self.settled = max(self.settled, settled)
        if header.tick not in self.ticks:
            self.ticks.append(header.tick)
            self.ticks.sort()
        self.newest = self.ticks[-1]
        if header.keep and header.tick > max(self._models, default=-1):
            # The server can go on from only the model that it names, or this one. Keep one more
            # for packets that this one has overtaken.
            older = sorted([tick for tick in self._models if tick <= header.model_tick])[-2:]
            self._models = {tick: self._models[tick] for tick in older}
            model = self._models[header.tick] = ProbabilityModel(self._packet.slots)
            model.copy_from(self._packet.coder.learned)

    def _forget(self, horizon: int) -> None:
        while len(self.ticks) > 1 and self.ticks[1] <= horizon:
            del self.ticks[0]
        while self._leaving and self._leaving[0][0] < horizon:
            gone, replica = self._leaving.popleft()
            if replica.gone == gone and self.tracks[replica.type].pop(replica.id, None) is not None:
                replica.forget_before(gone)
                self._left.append((replica.heard, replica))
        if self.calls_may_be_late:
            self._late_at = self.newest
        forgotten = self.newest - self._remember if self._late_at < horizon - self._latest else 0
        while self._left and self._left[0][0] < forgotten:
            heard, replica = self._left.popleft()
            if replica.heard == heard:
                self.replicas.pop(replica.id, None)
                self.recent[replica.type].forget(replica)
