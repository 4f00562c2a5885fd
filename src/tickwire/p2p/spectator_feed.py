"""Feeds a match to those who are not playing it: spectators, and players who are about to.

They are sent only ticks that every player has confirmed, so nothing that they see can be undone by
a loss, not even that of whoever feeds them.
"""

from tickwire.codec.buffers import Writer
from tickwire.p2p.match_rules import MatchRules
from tickwire.p2p.peer_link import PeerLink, PeerMessage
from tickwire.p2p.rollback import RollbackTimeline, write_key

_INTERVAL = 0.05
_MOST_BYTES = 1 << 20


class SpectatorFeed:
    """Sends spectators and newcomers a state of the match, and then each stable tick's turns."""

    def __init__(self, timeline: RollbackTimeline, rules: MatchRules) -> None:
        self._timeline = timeline
        self._rules = rules
        self._fed: dict[PeerLink, int] = {}
        """The last tick that each link has been sent. A link's feed is started only once."""
        self._fed_at = 0.0

    def feed(self, links: list[PeerLink], now: float) -> None:
        """Start and continue the feeds of `links`, the peers who are not known to be playing."""
        self._fed = {link: tick for link, tick in self._fed.items() if link in links}
        for link in links:
            if link not in self._fed:
                with link.blamed():
                    self._begin(link)
        if now - self._fed_at >= _INTERVAL - 1e-6:
            self._fed_at = now
            self.flush()

    def _begin(self, link: PeerLink) -> None:
        timeline, stable = self._timeline, self._timeline.stable
        if not (reader := link.take(PeerMessage.WATCH)):
            return
        if reader.left() and (has := reader.natural()) in timeline.checksums:
            self._fed[link] = has
            return
        writer = Writer()
        self._rules.write(writer)
        writer.sized(timeline.match.origin)
        frame, checksum = timeline.frames[stable], timeline.checksums[stable]
        writer.raw(write_key(timeline.match.schema, frame, checksum))
        link.send(PeerMessage.STATE, writer.finish(), compress=True)
        self._fed[link] = stable

    def flush(self) -> None:
        records, stable = self._timeline.records, self._timeline.stable
        for link, tick in self._fed.items():
            writer, first = Writer(), tick + 1
            writer.natural(first)
            while tick < stable and len(writer.data) < _MOST_BYTES and tick + 1 in records:
                tick += 1
                writer.sized(records[tick])
            if tick >= first:
                self._fed[link] = tick
                link.send(PeerMessage.RECORDS, writer.finish(), compress=True)
