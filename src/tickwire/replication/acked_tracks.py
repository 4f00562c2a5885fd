# cython: wraparound=False
"""The tracks that one client had, which the server rebuilds from its acks in order to rewind.

Most clients are not rewound on most ticks, so the tracks are brought up to date only when they are
asked for. And a rewind looks at few entities, so a track only lists the versions that have arrived.
It turns them into states, which is called *loading* it, when its entity is to be drawn.

A version expires a little after the *horizon*, which is the oldest tick that a rewind can need. The
last state before the horizon is needed all the same, so it is loaded before it can expire.
"""

from array import array

from tickwire.codec.versions import Versions
from tickwire.game.history import ABSENT, NEVER, Track
from tickwire.replication.capture import Capture, CapturedEntity
from tickwire.replication.sent_packet_log import SentPacketLog


class AckedTrack(Track):
    """The states of one entity that a client has acknowledged.

    Its *entries* are those that are loaded, in `ticks` and `states`, and then the later ones that
    are still versions. Call `load` before using it as a `Track`.
    """

    def __init__(self, captured: CapturedEntity, versions: Versions) -> None:
        super().__init__(captured.traits.layout)
        self.captured, self.id, self._versions = captured, captured.id, versions
        self._waiting = array("q", [0]) * 8
        """A ring, of the tick and the version of each entry that is not loaded. Version 0 means
        absent. Its length is a power of two.
        """
        self._start = self._count = 0
        self._loaded_to = self._newest = -NEVER
        """The ticks of the last entry that is loaded, and of the latest that has ever waited."""

    def add(self, tick: int, version: int, horizon: int) -> int:
        if tick <= self._loaded_to or tick < horizon:
            if tick > self._loaded_to:
                self.load(horizon)
            return self._put_version(tick, version)
        if 2 * self._count == len(self._waiting):
            self._grow()
        index = self._count
        if tick > self._newest:
            self._newest = tick
        else:
            while index and self._tick_at(index - 1) > tick:
                index -= 1
            if index and self._tick_at(index - 1) == tick:
                return self._set(index - 1, tick, version)
            for later in range(self._count, index, -1):
                self._set(later, self._tick_at(later - 1), self._version_at(later - 1))
        self._count += 1
        return self._set(index, tick, version)

    def _place_of(self, index: int) -> int:
        return self._start + 2 * index & len(self._waiting) - 1

    def _tick_at(self, index: int) -> int:
        return self._waiting[self._place_of(index)]

    def _version_at(self, index: int) -> int:
        return self._waiting[self._place_of(index) + 1]

    def _set(self, index: int, tick: int, version: int) -> int:
        at = self._place_of(index)
        self._waiting[at], self._waiting[at + 1] = tick, version
        return 0

    def _grow(self) -> None:
        """Two copies of a full ring, end to end, have all its entries in order from its start."""
        larger = array("q", [0]) * (2 * len(self._waiting))
        larger[: len(self._waiting)] = self._waiting
        larger[len(self._waiting) :] = self._waiting
        self._waiting = larger

    def _put_version(self, tick: int, version: int) -> int:
        self.put(tick, self._versions.state(self.layout, version) if version else ABSENT)
        self._loaded_to = max(self._loaded_to, tick)
        return 0

    def load(self, horizon: int) -> None:
        self._forget(horizon)
        self._load_first(self._count)

    def _load_first(self, count: int) -> int:
        for at in range(count):
            self._put_version(self._tick_at(at), self._version_at(at))
        return self._drop_first(count)

    def _drop_first(self, count: int) -> int:
        self._start, self._count = self._place_of(count), self._count - count
        return 0

    def _forget(self, horizon: int) -> int:
        """Keep the last entry that is not after the horizon, and those that follow it."""
        old = 0
        while old < self._count and self._tick_at(old) <= horizon:
            old += 1
        if old:
            self._drop_first(old - 1)
        if old and self._loaded_to != -NEVER:
            self.forget_after(-NEVER)
            self._loaded_to = -NEVER
        elif self._loaded_to != -NEVER:
            self.forget_before(horizon)
        return 0

    def trim(self, horizon: int, grace: int) -> bool:
        """Returns False if nothing is left but that the entity went long ago.

        A version expires `grace` ticks after the horizon has passed it. It need not be loaded if
        the horizon will by then have reached the next.
        """
        self._forget(horizon)
        is_old = self._count > 0 and self._tick_at(0) <= horizon
        if is_old and (self._count == 1 or self._tick_at(1) - self._tick_at(0) > grace):
            self._load_first(1)
        return not (self.entries() == 1 and self.is_absent(0) and self.tick_of(0) < horizon)

    def entries(self) -> int:
        return len(self.ticks) + self._count

    def tick_of(self, entry: int) -> int:
        if entry < len(self.ticks):
            return self.ticks[entry]
        return self._tick_at(entry - len(self.ticks))

    def is_absent(self, entry: int) -> bool:
        if entry < len(self.ticks):
            return not self.states[entry]
        return not self._version_at(entry - len(self.ticks))

    def steps_of(self, entry: int, lane: int) -> int:
        """One number of a wire state."""
        if entry < len(self.ticks):
            steps: int = self.states[entry][lane]
        else:
            version = self._version_at(entry - len(self.ticks))
            steps = self._versions.number(self.layout, version, lane)
        return steps


class AckedTracks:
    """One client's tracks of all entities. Call `catch_up` before reading them."""

    def __init__(self, capture: Capture, log: SentPacketLog) -> None:
        self.by_type: list[dict[int, Track]] = [{} for _ in capture.store.schema.shapes]
        self.by_id: dict[int, AckedTrack] = {}
        self._cache: list[AckedTrack | None] = [None]
        """Tracks by the low bits of their ids, since a dict would need an object for each id."""
        self._capture, self._log, self._keep = capture, log, log.keep
        schema = capture.store.schema
        self._lasting = capture.versions.lifetime - self._keep
        """For how many ticks after the horizon has passed it a version is sure to last."""
        self._grace = self._lasting - schema.ticks(1 / schema.send_rate)
        """The tracks are trimmed at the first snapshot that is this many ticks after the last."""
        self._caught_up_at = self._maintain_until = self._trimmed_at = -NEVER

    def maintain(self, thinned: bool) -> None:
        """Call at each snapshot, in a game that rewinds. While a client's snapshots are thinned or
        lost, its last state of an entity can outlast pages and versions, so its tracks are kept up.
        """
        now = self._capture.tick
        if thinned or self._log.has_no_ack_since(now - self._keep // 2):
            self._maintain_until = now + 2 * self._keep
        if now < self._maintain_until and now - self._caught_up_at > self._keep // 3:
            self.catch_up()
        elif self.by_id and now - self._caught_up_at > self._keep:
            self._drop_all()
        elif self.by_id:
            self._trim_if_due(now)

    def catch_up(self) -> None:
        """Add the packets that have been acknowledged."""
        now, log = self._capture.tick, self._log
        horizon = now - self._keep
        afresh = self._caught_up_at <= horizon or now - self._trimmed_at > self._lasting
        self._caught_up_at = now
        if afresh:
            self._drop_all()
            self._trimmed_at = now
            for id, tick, version in log.newest_acked():
                self._add(id, tick, version, horizon)
        self._trim_if_due(now)
        for id, tick, version in log.take_notes(horizon, afresh):
            self._add(id, tick, version, horizon)
        for tick, start, end in log.take_arrived(horizon, afresh):
            for at in range(start, end):
                version = log.item_at(at)
                if version > 0:
                    self._add(self._capture.versions.id(version), tick, version, horizon)

    def load(self, id: int) -> None:
        """Make the track of this entity, if it has one, ready to be drawn."""
        track = self.by_id.get(id)
        if track is not None:
            track.load(self._capture.tick - self._keep)

    def load_type(self, type: int) -> None:
        for track in self.by_type[type].values():
            track.load(self._capture.tick - self._keep)  # type: ignore[attr-defined]

    def _add(self, id: int, tick: int, version: int, horizon: int) -> int:
        track = self._cache[id & len(self._cache) - 1]
        if track is None or track.id != id:
            track = self._find(id)
        return 0 if track is None else track.add(tick, version, horizon)

    def _find(self, id: int) -> AckedTrack | None:
        """An entity's track, which may be new. It is left in the cache."""
        track = self.by_id.get(id)
        if track is None:
            captured = self._capture.live.get(id) or self._capture.departed.get(id)
            if captured is None:
                return None
            track = self.by_id[id] = AckedTrack(captured, self._capture.versions)
            self.by_type[captured.type][id] = track
            if 2 * len(self.by_id) > len(self._cache):
                self._cache = [None] * (2 * len(self._cache))
        self._cache[track.id & len(self._cache) - 1] = track
        return track

    def _drop_all(self) -> None:
        self.by_id.clear()
        self._cache = [None]
        for tracks in self.by_type:
            tracks.clear()

    def _trim_if_due(self, now: int) -> None:
        if now - self._trimmed_at < self._grace:
            return
        self._trimmed_at = now
        for track in list(self.by_id.values()):
            if not track.trim(now - self._keep, self._grace):
                del self.by_id[track.id]
                del self.by_type[track.captured.type][track.id]
                self._cache[track.id & len(self._cache) - 1] = None
