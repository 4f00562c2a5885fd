"""Packs what one client is due into snapshot packets, within its byte budget."""

from array import array
from bisect import bisect_left
from operator import attrgetter

from tickwire.codec.entropy import Encoder
from tickwire.codec.lanes import State
from tickwire.replication.feeds import Feed, Feeds
from tickwire.replication.records import MAX_RECORDS, NO_MODEL, Format, Header, Packet
from tickwire.transport.packets import IP_AND_UDP_BYTES, MAX_DATAGRAM, MAX_PAYLOAD, OVERHEAD

_MAX_BURST = 64 * MAX_DATAGRAM
"""Of one snapshot: about what a default socket buffer takes."""
_TRAILER_BYTES = 16
_NO_PARCELS: dict[int, bytes] = {}


class Part:
    """One packet of a snapshot. It comes back as the receipt when that is acknowledged."""

    def __init__(self, header: Header) -> None:
        self.tick = header.tick
        self.slipped = header.slipped
        self.own_effects = header.own_effects
        self.payload = b""
        self.feeds: list[Feed] = []
        self.states: list[State] = []
        self.model: array[int] | None = None


class SnapshotSender:
    def __init__(self, format: Format, feeds: Feeds, bytes_per_snapshot: float) -> None:
        self._format = format
        self._feeds = feeds
        self._allowance = min(bytes_per_snapshot, _MAX_BURST)
        self._credit = 0.0
        self._next_alias = 0
        self._model = format.fresh_model
        self._model_tick = NO_MODEL
        # One packet at a time is on trial as the next model, and parts take turns at it.
        self._trial: Part | None = None
        self._trials = 0
        self._parts = 1
        self._slipped = self._own_effects = 0

    def send(self, header: Header, exact: bool) -> list[Part]:
        """At least one packet, since even an empty one tells the time."""
        own, others = self._feeds.own, self._feeds.others
        turn = bisect_left(others, self._next_alias, key=attrgetter("alias"))
        due = own + others[turn:] + others[:turn]
        if header.slipped == self._slipped:
            header.slipped = 0
        if header.own_effects == self._own_effects:
            header.own_effects = 0
        self._credit = min(self._credit, 0.0) + self._allowance
        parts: list[Part] = []
        start = 0
        while not parts or (start < len(due) and (self._credit > 0 or start <= len(own))):
            header.keep = self._trial is None and len(parts) == self._trials % self._parts
            part = self._fit(header, due, start, exact)
            if part.model is not None:
                self._trial = part
                self._trials += 1
            for feed in part.feeds:
                feed.sent = True
            parts.append(part)
            start += len(part.feeds)
            self._credit -= len(part.payload) + OVERHEAD + IP_AND_UDP_BYTES
            header.report_tick = 0
        self._credit = max(self._credit, -self._allowance)
        self._next_alias = due[start].alias if start < len(due) else 0
        self._parts = len(parts)
        return parts

    def _fit(self, header: Header, due: list[Feed], start: int, exact: bool) -> Part:
        """Coding cannot be undone, so a packet that overflows is made again with less."""
        header.model_tick = self._model_tick
        part = self._pack(header, due, start, min(len(due), start + MAX_RECORDS), exact)
        while len(part.payload) > MAX_PAYLOAD:
            end = start + len(part.feeds) - 1
            if end == start:
                # Alone, with a fresh model and no exact values, any record fits.
                header.model_tick, header.keep, exact, end = NO_MODEL, False, False, start + 1
            part = self._pack(header, due, start, end, exact)
        return part

    def _pack(self, header: Header, due: list[Feed], start: int, end: int, exact: bool) -> Part:
        tick, own = header.tick, len(self._feeds.own)
        part, coder = Part(header), Encoder()
        packet = Packet(self._format, coder)
        model = (self._format.fresh_model if header.model_tick == NO_MODEL else self._model)[:]
        packet.opening(header)
        packet.timing(header, model)
        affordable = int(self._credit) - OVERHEAD - IP_AND_UDP_BYTES
        index, size, longest = start, coder.size(), 0
        while index < end:
            if index > start and size + longest > MAX_PAYLOAD - _TRAILER_BYTES:
                break
            if index > max(start, own) and size > affordable:
                break
            feed = due[index]
            record = self._feeds.record(feed, tick)
            if exact and index < own:
                record.exact = self._feeds.exact(feed)
            packet.more(True)
            packet.head(record)
            packet.body(record, _NO_PARCELS)
            part.feeds.append(feed)
            part.states.append(record.state if record.has_state else ())
            longest = max(longest, coder.size() - size)
            index, size = index + 1, coder.size()
        packet.more(False)
        whole = start == 0 and index == len(due)
        missing_since = self._feeds.unready_since if whole else self._feeds.unacked_since
        header.settled = min(missing_since - 1, tick)
        packet.trailer(header)
        part.payload = coder.finish()
        part.model = model if header.keep else None
        return part

    def acknowledge(self, part: Part) -> None:
        self._feeds.acknowledge(part.tick, part.feeds, part.states)
        self._slipped = max(self._slipped, part.slipped)
        self._own_effects = max(self._own_effects, part.own_effects)
        if part is self._trial and part.model is not None:
            self._model, self._model_tick = part.model, part.tick
        if self._trial is not None and (part is self._trial or part.tick > self._trial.tick):
            self._trial.model = None
            self._trial = None
