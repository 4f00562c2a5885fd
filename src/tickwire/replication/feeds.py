"""What one client has been told about each entity, and so what it is due.

An entity is due from when its state changes until the client acknowledges a packet that was sent
after that. Nothing is ever resent: the next snapshot has the newer state.
"""

import heapq
from collections import deque

from tickwire.codec.lanes import Layout, State
from tickwire.replication.capture import Capture, Source
from tickwire.replication.parcels import ParcelSender
from tickwire.replication.records import Record
from tickwire.schema.ids import EVERYONE, slot_of
from tickwire.schema.schema import Schema
from tickwire.world.history import NEVER, Track

_STALE_BASELINE_SENDS = 16
"""A baseline this many snapshots before the next one says little about how things move now."""


class Feed(Track):
    """As a track, the states that the client has acknowledged."""

    def __init__(self, layout: Layout, source: Source, alias: int, tick: int) -> None:
        super().__init__(layout)
        self.source = source
        self.alias = alias
        self.opened = tick
        self.wanted: State = ()
        self.state: State = ()
        """`wanted`, except for parcels that are still on their way."""
        self.behind = 0
        """A bit for each blob lane of `state` that is not yet as wanted."""
        self.complete_at = -1
        """While there is one: the tick as of which all are."""
        self.changed = tick
        self.acked = -1
        self.rested = -1
        """The last snapshot that left the entity out because the client was up to date."""
        self.floor = 0
        """The client may forget states before the oldest that a record has named."""
        self.sent = False
        self.named = False
        """A call names the entity, so its state must arrive even if it has gone."""


class Feeds:
    def __init__(self, schema: Schema, player: int, parcels: ParcelSender, keep: int) -> None:
        self.tracks: list[dict[int, Track]] = [{} for _ in schema.shapes]
        self.own: list[Feed] = []
        """Due, and predicted by this client."""
        self.others: list[Feed] = []
        """The rest that are due."""
        self.unacked_since = NEVER
        self.unready_since = NEVER
        self._layouts = [shape.layout for shape in schema.shapes]
        self._player = player
        self._slot = slot_of(player)
        self._parcels = parcels
        self._keep = keep
        self._max_gap = schema.ticks(_STALE_BASELINE_SENDS / schema.send_rate)
        self._by_alias: list[Feed | None] = []
        self._by_id: dict[int, Feed] = {}
        self._free_aliases: list[int] = []
        self._retired: deque[Feed] = deque()

    def choose(self, capture: Capture, named: list[Source]) -> None:
        """Fill in `own` and `others` for this snapshot."""
        tick = capture.tick
        for source in capture.new if self._by_id else capture.sources.values():
            self._open(source, tick)
        for source in named:
            feed = self._by_id.get(source.id)
            if feed is None:
                feed = self._open(source, tick)
            feed.source = source
            feed.named = feed.named or feed.acked < 0 or source.gone != NEVER
        self.own, self.others = [], []
        self.unacked_since = self.unready_since = NEVER
        for feed in self._by_alias:
            if feed is not None:
                self._consider(feed, tick)
        while self._retired and self._retired[0].source.gone < tick - self._keep:
            feed = self._retired.popleft()
            if self.tracks[feed.source.type].get(feed.source.id) is feed:
                del self.tracks[feed.source.type][feed.source.id]

    def _open(self, source: Source, tick: int) -> Feed:
        if not self._free_aliases:
            self._free_aliases.append(len(self._by_alias))
            self._by_alias.append(None)
        feed = Feed(self._layouts[source.type], source, heapq.heappop(self._free_aliases), tick)
        self._by_alias[feed.alias] = self._by_id[source.id] = feed
        self.tracks[source.type][source.id] = feed
        return feed

    def _consider(self, feed: Feed, tick: int) -> None:
        source = feed.source
        if source.gone != NEVER and not feed.named:
            if feed.sent:
                self.others.append(feed)
            else:
                self._retire(feed)
            return
        owned = source.owner == self._player
        predicts = source.predictor == self._slot or source.predictor == EVERYONE
        if predicts:
            wanted = source.truth_for_owner if owned else source.truth_for_others
        else:
            wanted = source.for_owner if owned else source.for_others
        if wanted is not feed.wanted:
            self._refresh(feed, wanted, tick)
        if feed.acked < 0:
            self.unacked_since = min(self.unacked_since, feed.opened)
        if not feed.state:
            self.unready_since = min(self.unready_since, feed.opened)
        elif predicts and source.gone == NEVER:
            # Even at rest, so that the client can tell "as you predicted" from a lost packet.
            self.own.append(feed)
        elif feed.acked < feed.changed or source.gone != NEVER:
            self.others.append(feed)
        else:
            feed.rested = tick

    def _refresh(self, feed: Feed, wanted: State, tick: int) -> None:
        state = wanted
        if feed.layout.blobs:
            state, feed.behind, feed.complete_at = self._parcels.substitute(
                feed.source.id, feed.layout, wanted, feed.state, tick
            )
        feed.wanted = () if feed.behind else wanted
        if state != feed.state:
            if feed.rested > feed.acked:
                # Naming this as the baseline tells the client when the entity began to move.
                feed.put(feed.rested, feed.state)
                feed.acked = feed.rested
            feed.changed = tick
        feed.state = state

    def shows(self, id: int, tick: int) -> bool:
        """Whether snapshots now have this entity's long values as they were at that tick."""
        feed = self._by_id.get(id)
        if feed is None or (feed.source.gone != NEVER and not feed.named):
            return True
        return not feed.behind or feed.complete_at >= tick

    def unacknowledged_change(self, id: int) -> int:
        """The tick of its last change, or 0 if the client is known to have that."""
        feed = self._by_id.get(id)
        return feed.changed if feed is not None and feed.acked < feed.changed else 0

    def exact(self, feed: Feed) -> State:
        source = feed.source
        if source.owner == self._player:
            return source.exact
        masked: State = source.shape.for_others(source.exact, in_steps=False)
        return masked

    def record(self, feed: Feed, tick: int) -> Record:
        source, record = feed.source, Record(feed.alias)
        record.type, record.id, record.state = source.type, source.id, feed.state
        record.behind = feed.behind
        if source.gone != NEVER:
            record.gone_ago = tick - source.gone
            record.has_state = feed.named
        base, index = record.base, len(feed.ticks) - 1
        while index >= 0 and base.count < 3:
            earlier = feed.ticks[index]
            if base.count == 0:
                base.age, base.first = tick - earlier, feed.states[index]
            elif earlier < feed.floor or tick - earlier > self._max_gap:
                break
            elif base.count == 1:
                base.first_gap, base.second = tick - earlier, feed.states[index]
            else:
                base.second_gap, base.third = tick - earlier, feed.states[index]
            base.count += 1
            tick, index = earlier, index - 1
        if base.count:
            feed.floor = tick
        return record

    def acknowledge(self, tick: int, feeds: list[Feed], states: list[State]) -> None:
        for index in range(len(feeds)):
            feed, state = feeds[index], states[index]
            if state:
                feed.put(tick, state)
                feed.acked = max(feed.acked, tick)
                feed.forget_before(min(feed.floor, tick - self._keep))
            if feed.source.gone <= tick and feed.gone == NEVER and (state or not feed.named):
                self._retire(feed)

    def _retire(self, feed: Feed) -> None:
        feed.gone = feed.source.gone
        self._by_alias[feed.alias] = None
        del self._by_id[feed.source.id]
        heapq.heappush(self._free_aliases, feed.alias)
        self._parcels.release(feed.source.id)
        self._retired.append(feed)
