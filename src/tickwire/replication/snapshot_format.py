# cython: wraparound=False
"""The format of a snapshot packet, written once for both directions.

    header, then records, then the trailer

A packet can be read without any other that its client has not acknowledged. That holds for the
coder's model too: a packet starts from a fresh model, or from the one that an earlier, acknowledged
packet ended with.
"""

from array import array

from tickwire.codec.blob_delta import BlobCoder
from tickwire.codec.buffers import Malformed
from tickwire.codec.containers import IntList
from tickwire.codec.delta import COMMON_SLOTS, Baselines, DeltaCoder
from tickwire.codec.entropy import MISS_SLOTS, NUMBER_SLOTS, ProbabilityModel, RangeCoder
from tickwire.codec.lanes import State
from tickwire.codec.versions import Versions
from tickwire.game.history import MAX_TICK
from tickwire.game.schema.ids import PREDICTABLE, PREDICTED, parts_of, predicted_id
from tickwire.game.schema.schema import Schema
from tickwire.transport.packets import expand

MAX_RECORDS = 2048
_MAX_ALIAS = 1 << 22
_FIRST_PREDICTED, _FIRST_PREDICTABLE = PREDICTED, PREDICTABLE
NO_MODEL = _NO_MODEL = -1

# Model slots: single bits, then numbers.
_MORE, _GONE, _HAS_STATE, _SAME_BASELINES, _EXACT, _LATE, _PREDICTABLE = range(7)
_SLIPPED, _EFFECTS, _REPORTED, _KEEP, _USUAL, _HIDDEN, _EXTRAS, _PREDICTED, _STANDBY = range(7, 16)
_SHARED, _HAS_INPUT, _ALL_OWN, _NEW_LEVEL, _SKIPS = range(16, 21)
_ALIAS, _SKIPPED, _GONE_AGO, _COUNT, _AGE, _GAP = range(21, 21 + 6 * NUMBER_SLOTS, NUMBER_SLOTS)
_TYPE, _ID, _REPORT_TICK, _SLACK, _SETTLED, _LANES = range(
    21 + 6 * NUMBER_SLOTS, 21 + 12 * NUMBER_SLOTS, NUMBER_SLOTS
)


class SnapshotHeader:
    """What a packet says besides its records."""

    def __init__(self, tick: int) -> None:
        self.begin(tick)

    def begin(self, tick: int) -> None:
        self.tick = tick
        self.model_tick = _NO_MODEL
        """The tick of the packet whose final model this one starts from, or `NO_MODEL`."""
        self.player = 0
        self.own_seed = 0
        self.shared_seed = 0
        """The seeds of `game.random` in code that this client predicts, and that all predict."""
        self.own_effects = 0
        """How many predictable effects the client has been sent, or 0 if it knows that."""
        self.slipped = 0
        """How many ticks in all the server has skipped after stalls, or 0 if the client knows."""
        self.is_standby = False
        """Whether it is from a zone that is not the player's home on this tick."""
        self.report_tick = 0
        self.report_slack = 0
        """How early the input for `report_tick`, if that is not 0, came, in eighths of a tick."""
        self.settled = 0
        """The client now holds every entity that it was due by this tick."""
        self.level_changed = 0
        """The tick at which the client came into another level, or 0 if it knows that."""
        self.own_here = self.own_total = 0
        """Of the records that prediction needs, how many are in this packet, and how many in its
        snapshot. Both are 0 if they are all here, or if the game has no shared type.
        """
        self.keep = False
        """Whether later packets may start from the model that this one ends with."""


class EntityRecord:
    """One entity in a packet. It names either baselines, or its type and id."""

    def __init__(self) -> None:
        self.alias = 0
        self.base = Baselines()
        self.type = 0
        self.id = 0
        self.version = 0
        """The state to write."""
        self.state: State = ()
        """The state that was read. A writer sets it only along with `exact`."""
        self.make_plain()

    def make_plain(self) -> None:
        """Make it the record of an entity that is there, with its state and nothing more."""
        self.gone_ago = -1
        """How many ticks ago the entity left, or -1 if it is there."""
        self.hidden = False
        """Whether it left by going out of view, and not by being despawned."""
        self.has_state = True
        self.late_by = 0
        """How many ticks old its fields that do not glide are: see `large_values`."""
        self.exact: State | None = None
        self.is_shared = False
        """For an entity of a shared type, whether the client is to predict it."""
        self.input: State | None = None
        """If it is another player's, the input with which to do so."""

    def has_extras(self) -> bool:
        return self.late_by > 0 or self.exact is not None or self.input is not None


class SnapshotPacket:
    """Writes or reads the parts of a packet, in order. A reader's arguments are filled in.

    All the clients of a server share one, so that it stays in the CPU's cache.
    """

    def __init__(self, schema: Schema, versions: Versions) -> None:
        self.shapes = schema.shapes
        self.coders: list[DeltaCoder] = []
        self.blobs = BlobCoder()
        self.slots = _LANES + COMMON_SLOTS
        """The size of a model for this game."""
        for shape in schema.shapes:
            self.coders.append(coder := DeltaCoder(shape.layout, _LANES, self.slots, self.blobs))
            self.slots = coder.end_slot
        self._shared_types = bytearray([shape.is_shared for shape in schema.shapes])
        self._has_shared, self._controls = any(self._shared_types), schema.controls
        self._input_slot = self.slots
        if any([shape.is_shared and shape.controlled for shape in schema.shapes]):
            self.slots += MISS_SLOTS * len(schema.controls.neutral)
        self.fresh_model = ProbabilityModel(self.slots)
        self.coder = RangeCoder(self.slots)
        self.header, self.record = SnapshotHeader(0), EntityRecord()
        """A writer fills these in for each client, and each entity, in turn."""
        self._versions = versions
        self.run = IntList()
        """A writer puts here the versions for `write_run`, as `DeltaCoder.write_run` takes them."""
        self.usual = Baselines()
        """The number and the ticks of the baselines that a record has, unless it says otherwise."""
        self.type, self._delta = 0, self.coders[0]

    def begin_snapshot(self) -> None:
        self.blobs.patches.clear()

    def opening(self, header: SnapshotHeader) -> None:
        """Code the tick and which model is used. A reader presets `header.tick` to a recent one."""
        coder = self.coder
        if coder.bits(1, header.model_tick == _NO_MODEL):
            header.tick = coder.plain(header.tick)
            header.player = coder.plain(header.player)
            header.own_seed = coder.bits(64, header.own_seed)
            header.shared_seed = coder.bits(64, header.shared_seed)
            if header.tick > MAX_TICK:
                raise Malformed("a tick is out of range")
        else:
            low_bits = coder.bits(16, header.tick)
            header.tick = header.tick if coder.writing else expand(low_bits, header.tick)
            age = header.tick - 1 - header.model_tick
            header.model_tick = header.tick - 1 - coder.plain(max(age, 0))

    def timing(self, header: SnapshotHeader, model: ProbabilityModel) -> None:
        """Load the model, and code the rest of the header."""
        coder = self.coder
        coder.learned.copy_from(model)
        self._tick, self.alias, self._id = header.tick, -1, 0
        self.usual.count = self.usual.age = self.usual.first_gap = self.usual.second_gap = 0
        self._was_young = False
        if coder.bit(_SLIPPED, header.slipped > 0):
            header.slipped = coder.plain(header.slipped)
        header.is_standby = coder.bit(_STANDBY, header.is_standby) != 0
        if coder.bit(_EFFECTS, header.own_effects > 0):
            header.own_effects = coder.plain(header.own_effects)
        if coder.bit(_NEW_LEVEL, header.level_changed > 0):
            ago = coder.plain(max(header.tick - header.level_changed, 0))
            header.level_changed = header.tick - ago
        if coder.bit(_REPORTED, header.report_tick > 0):
            ahead = coder.offset(_REPORT_TICK, header.report_tick - header.tick)
            header.report_tick = header.tick + ahead
            header.report_slack = coder.offset(_SLACK, header.report_slack)

    def write(self, record: EntityRecord) -> int:
        """Write a whole record. Returns the packet's size so far."""
        self.head(record)
        self.body(record)
        return self.coder.size()

    def may_run(self) -> bool:
        """Whether `write_run` can follow the last record."""
        return self.usual.count == 3 and not (self._has_shared and self._shared_types[self.type])

    def write_run(self, limit: int) -> int:
        """Write the records in `run` as `write` would, until the packet's size is over `limit`.

        They have the next aliases, the last record's type, the usual baselines, and no extras.
        Returns how many were written.
        """
        run, usual = self.run, self.usual
        count = self._delta.write_run(self.coder, self._versions, run, usual, _USUAL, limit)
        self.alias, self._was_young = self.alias + count, False
        return count

    def head(self, record: EntityRecord | None) -> bool:
        """Code which entity a record is for. False at the end, which a writer marks with None."""
        if record is None:
            self.coder.bit(_USUAL, 0)
            self.coder.bit(_SKIPS, 0)
            return self.coder.bit(_MORE, 0) != 0
        same = _have_same_ticks(record.base, self.usual)
        plain = record.gone_ago < 0 and not record.has_extras()
        if self.coder.bit(_USUAL, same and plain and record.alias == self.alias + 1):
            self._take_usual(record, 0)
        elif self.coder.bit(_SKIPS, same and plain and record.alias > self.alias):
            self._take_usual(
                record, 1 + self.coder.number(_SKIPPED, max(record.alias - self.alias - 2, 0))
            )
        elif self.coder.bit(_MORE, 1):
            self._unusual(record, same)
        else:
            return False
        record.alias = self.alias
        if record.base.count == 0:
            self._identity(record)
        if not 0 <= record.alias < _MAX_ALIAS:
            raise Malformed("an alias is out of range")
        return True

    def _take_usual(self, record: EntityRecord, skipped: int) -> int:
        self.alias, self._has_extras, self._was_young = self.alias + 1 + skipped, False, False
        return _copy_ticks(self.usual, record.base)

    def _unusual(self, record: EntityRecord, same: bool) -> None:
        coder = self.coder
        self.alias += 1 + coder.offset(_ALIAS, record.alias - self.alias - 1)
        if coder.bit(_GONE, record.gone_ago >= 0):
            record.gone_ago = coder.number(_GONE_AGO, max(record.gone_ago, 0))
            record.hidden = coder.bit(_HIDDEN, record.hidden) != 0
            record.has_state = coder.bit(_HAS_STATE, record.has_state) != 0
        self._has_extras = coder.bit(_EXTRAS, record.has_extras()) != 0
        if coder.bit(_SAME_BASELINES, same):
            self._was_young = False
            _copy_ticks(self.usual, record.base)
            return
        self._baseline_ticks(record.base)
        # One new entity among older ones does not change what is usual. A second in a row does.
        self._was_young = record.base.count < self.usual.count and not self._was_young
        if not self._was_young:
            _copy_ticks(record.base, self.usual)

    def _identity(self, record: EntityRecord) -> None:
        coder = self.coder
        type = coder.number(_TYPE, record.type)
        mark = _FIRST_PREDICTABLE if coder.bit(_PREDICTABLE, record.id >= _FIRST_PREDICTABLE) else 0
        if mark and coder.bit(_PREDICTED, record.id >= _FIRST_PREDICTED):
            born, slot, count = parts_of(record.id)
            born = self._tick - coder.plain(max(self._tick - born, 0))
            id = predicted_id(born, coder.plain(max(slot, 0)), type, coder.plain(count))
        else:
            self._id += coder.offset(_ID, record.id % _FIRST_PREDICTABLE - self._id)
            id = self._id | mark
        if type >= len(self.coders) or id is None or not 0 <= self._id < _FIRST_PREDICTABLE:
            raise Malformed("an unknown type or an impossible id")
        record.type, record.id = type, id

    def _baseline_ticks(self, base: Baselines) -> None:
        coder = self.coder
        count = coder.number(_COUNT, base.count)
        if count > 3:
            raise Malformed("too many baselines")
        base.count = count
        base.age = 1 + coder.number(_AGE, max(base.age - 1, 0)) if count > 0 else 0
        base.first_gap = 1 + coder.number(_GAP, max(base.first_gap - 1, 0)) if count > 1 else 0
        base.second_gap = 1 + coder.number(_GAP, max(base.second_gap - 1, 0)) if count > 2 else 0
        if max(base.age, base.first_gap, base.second_gap) > MAX_TICK:
            raise Malformed("a baseline is too old")

    def body(self, record: EntityRecord) -> int:
        """Code a record's state. Its type and its baselines must have been filled in."""
        if not record.has_state:
            return 0
        if record.type != self.type:
            self.type, self._delta = record.type, self.coders[record.type]
        if self.coder.writing:
            self._delta.write(self.coder, self._versions, record.version, record.base)
        else:
            record.state = self._delta.read(self.coder, record.base)
        if self._has_shared and self._shared_types[record.type]:
            record.is_shared = self.coder.bit(_SHARED, record.is_shared) != 0
        if self._has_extras:
            self._extras(record)
        return 0

    def _extras(self, record: EntityRecord) -> None:
        if self.coder.bit(_LATE, record.late_by > 0):
            record.late_by = self.coder.plain(record.late_by)
        if self.coder.bit(_EXACT, record.exact is not None):
            record.exact = self._exact(record)
        may_have_input = record.is_shared and self.shapes[record.type].controlled
        if may_have_input and self.coder.bit(_HAS_INPUT, record.input is not None):
            record.input = self._input(record.input or self._controls.neutral)

    def _input(self, given: State) -> State:
        """Code each lane of an input as its difference from its default."""
        items = []
        for at, lane in enumerate(self._controls.layout.lanes):
            usual, slot = self._controls.neutral[at], self._input_slot + at * MISS_SLOTS
            items.append(self.coder.miss(slot, 0, given[at], usual, -1, False))
            if not lane.least <= items[at] <= lane.most:
                raise Malformed("an input is out of range")
        return tuple(items)

    def _exact(self, record: EntityRecord) -> State:
        """Code floats in full, for a client that predicts. One that is on a step costs a bit."""
        items = list(record.state)
        for at, lane in self.shapes[record.type].layout.reals.items():
            items[at] = lane.value(record.state[at])
            wanted = record.exact[at] if record.exact else items[at]
            if self.coder.bits(1, wanted != items[at]):
                pattern = self.coder.bits(64, array("Q", array("d", [wanted]).tobytes())[0])
                items[at] = array("d", array("Q", [pattern]).tobytes())[0]
                if not lane.low <= items[at] <= lane.high:
                    raise Malformed("a value is outside its field's range")
        return tuple(items)

    def trailer(self, header: SnapshotHeader) -> None:
        behind = header.tick - header.settled
        header.settled = header.tick - self.coder.number(_SETTLED, max(behind, 0))
        if self._has_shared and not self.coder.bit(_ALL_OWN, header.own_total == 0):
            header.own_here = self.coder.plain(header.own_here)
            header.own_total = self.coder.plain(header.own_total)
        header.keep = self.coder.bit(_KEEP, header.keep) != 0


def _have_same_ticks(one: Baselines, other: Baselines) -> bool:
    """The ticks say how many baselines there are, since a missing one has a gap of 0."""
    gaps = one.first_gap ^ other.first_gap | one.second_gap ^ other.second_gap
    return one.age ^ other.age | gaps == 0


def _copy_ticks(source: Baselines, target: Baselines) -> int:
    target.count, target.age = source.count, source.age
    target.first_gap, target.second_gap = source.first_gap, source.second_gap
    return 0
