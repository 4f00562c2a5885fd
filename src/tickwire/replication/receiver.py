"""Reads snapshot packets into one track an entity.

A packet is taken whole or not at all. One that is so late that something it builds on has been
forgotten is declined, and must then not be acknowledged.
"""

from array import array
from collections import deque
from typing import Any

from tickwire.codec.buffers import Malformed
from tickwire.codec.delta import MissingParcel
from tickwire.codec.entropy import Decoder
from tickwire.codec.lanes import Layout, State
from tickwire.replication.parcels import ParcelReceiver
from tickwire.replication.records import MAX_RECORDS, NO_MODEL, Format, Header, Packet, Record
from tickwire.schema.ids import EVERYONE, slot_of
from tickwire.schema.schema import Schema
from tickwire.world.history import NEVER, Track
from tickwire.world.store import GAME_ID

_LATEST_SECONDS = 1.0
"""How far behind the newest snapshot a packet may be."""
_REMEMBER_SECONDS = 30.0
"""How long an entity that has gone is kept for calls that name it."""


class Replica(Track):
    def __init__(self, layout: Layout, id: int, type: int) -> None:
        super().__init__(layout)
        self.id = id
        self.type = type
        self.exact_tick = -1
        self.exact: State = ()
        self.behind = 0
        """As `Record.behind`, for the newest state."""
        self.entity: Any = None
        """The object that stood for it in the view."""


class _Forgotten(Exception):
    pass


class SnapshotReceiver:
    def __init__(self, schema: Schema) -> None:
        self.tracks: list[dict[int, Track]] = [{} for _ in schema.shapes]
        self.replicas: dict[int, Replica] = {}
        self.parcels = ParcelReceiver()
        self.ticks: list[int] = []
        """Of the recent snapshots that have arrived, at least in part, in order."""
        self.newest = 0
        self.settled = 0
        self.player = 0
        self.seeds: dict[int, int] = {}
        self.own_effects = 0
        self.needed_from = NEVER
        """The earliest tick that may still be drawn or replayed."""
        self._format = Format(schema)
        self._latest = schema.ticks(_LATEST_SECONDS)
        self._remember = schema.ticks(_REMEMBER_SECONDS)
        self._aliases: dict[int, tuple[Replica, int]] = {}
        """With the first tick at which each was seen to mean that entity."""
        self._models: dict[int, array[int]] = {}
        self._leaving: deque[Replica] = deque()
        self._left: deque[tuple[int, Replica]] = deque()

    def read(self, payload: bytes) -> Header | None:
        """None if the packet is declined."""
        header = Header(self.newest)
        packet = Packet(self._format, Decoder(payload))
        packet.opening(header)
        fresh = header.model_tick == NO_MODEL
        model = self._format.fresh_model if fresh else self._models.get(header.model_tick)
        if model is None or header.tick < self.newest - self._latest:
            return None
        model = model[:]
        packet.timing(header, model)
        try:
            records = self._records(packet, header.tick)
        except (_Forgotten, MissingParcel):
            return None
        packet.trailer(header)
        self._note(header, model)
        horizon = min(self.needed_from, self.newest - self._latest - 1)
        for record in records:
            self._apply(record, header.tick, horizon)
        self._forget(horizon)
        return header

    def _records(self, packet: Packet, tick: int) -> list[Record]:
        records: list[Record] = []
        while packet.more(False):
            if len(records) == MAX_RECORDS:
                raise Malformed("too many records")
            record = Record(0)
            packet.head(record)
            if record.base.count:
                self._find_baselines(record, tick)
            packet.body(record, self.parcels.by_number)
            records.append(record)
        return records

    def _find_baselines(self, record: Record, tick: int) -> None:
        if record.alias not in self._aliases:
            raise _Forgotten
        replica, since = self._aliases[record.alias]
        base = record.base
        first = replica.at(tick - base.age)
        second = replica.at(tick - base.age - base.first_gap)
        third = replica.at(tick - base.age - base.first_gap - base.second_gap)
        if first is None or second is None or third is None or tick - base.age < since:
            raise _Forgotten
        base.first, base.second, base.third = first, second, third
        record.type, record.id = replica.type, replica.id

    def _apply(self, record: Record, tick: int, horizon: int) -> None:
        base = record.base
        if base.count:
            replica = self._aliases[record.alias][0]
            # A baseline after a rest is one that we were not sent, and marks the rest's end.
            replica.put(tick - base.age, base.first)
            replica.forget_before(min(horizon, tick - base.age - base.first_gap - base.second_gap))
        else:
            replica = self._introduce(record, tick)
        if record.has_state:
            replica.put(tick, record.state)
            if replica.ticks[-1] == tick:
                replica.behind = record.behind
        if record.exact is not None and tick > replica.exact_tick:
            replica.exact_tick, replica.exact = tick, record.exact
        if record.gone_ago >= 0 and replica.gone == NEVER:
            replica.gone = tick - record.gone_ago
            self._leaving.append(replica)

    def _introduce(self, record: Record, tick: int) -> Replica:
        replica = self.replicas.get(record.id)
        if replica is None:
            replica = Replica(self._format.shapes[record.type].layout, record.id, record.type)
            self.replicas[record.id] = self.tracks[record.type][record.id] = replica
        if replica.type != record.type or (record.id == GAME_ID) != (record.type == 0):
            raise Malformed("an entity has the wrong type")
        bound, since = self._aliases.get(record.alias, (None, -1))
        if bound is replica:
            self._aliases[record.alias] = (replica, min(since, tick))
        elif tick > since:
            self._aliases[record.alias] = (replica, tick)
        return replica

    def _note(self, header: Header, model: "array[int]") -> None:
        if header.player and not self.player:
            self.player = header.player
            self.seeds = {slot_of(header.player): header.own_seed, EVERYONE: header.shared_seed}
        self.own_effects = max(self.own_effects, header.own_effects)
        self.settled = max(self.settled, header.settled)
        if header.tick not in self.ticks:
            self.ticks.append(header.tick)
            self.ticks.sort()
        self.newest = self.ticks[-1]
        if header.keep and header.tick > max(self._models, default=-1):
            # The server can go on from only the model that it names, or this one. Keep one more
            # for packets that this one has overtaken.
            older = sorted([tick for tick in self._models if tick <= header.model_tick])[-2:]
            self._models = {tick: self._models[tick] for tick in older}
            self._models[header.tick] = model

    def _forget(self, horizon: int) -> None:
        while len(self.ticks) > 1 and self.ticks[1] <= horizon:
            del self.ticks[0]
        while self._leaving and self._leaving[0].gone < horizon:
            replica = self._leaving.popleft()
            del self.tracks[replica.type][replica.id]
            self._left.append((self.newest, replica))
        while self._left and self._left[0][0] < self.newest - self._remember:
            del self.replicas[self._left.popleft()[1].id]
