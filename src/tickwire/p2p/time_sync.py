"""A peer's clock, and its input delay."""

import math
from collections.abc import Sequence

from tickwire.client.clocks import copies_for
from tickwire.game.schema.schema import Schema
from tickwire.p2p.match_rules import MAX_DELAY, MatchRules
from tickwire.p2p.peer_link import PeerLink

LONGEST_FRAME = 0.25
_MOST_CHANGE = 0.1
"""The largest share by which the clock's speed is changed."""
_CLOSING_SECONDS = 1.5
"""A gap between two clocks closes at the speed that would close it in this long."""
_SMOOTHING = 0.1
_FRAME = 1 / 60
_FALL = 0.02
"""The seconds by which the delay that is needed may fall in a second."""


class TimeSync:
    """Keeps a peer's clock level with the other players', and chooses its input delay.

    Two peers each see the other's time late by the delay between them. Half the difference of what
    they see is therefore how far one is ahead. That one slows, and the other speeds up as much.
    """

    def __init__(self, schema: Schema, rules: MatchRules, time: float, now: float) -> None:
        self.time = time
        """The clock, in ticks. Tick n is due once this has passed n - 1."""
        self.speed = 1.0
        self.leads: dict[PeerLink, float] = {}
        self.needed = 0
        """The ticks of delay that our own links need."""
        self.delay = round(rules.input_delay * schema.tick_rate)
        self._schema = schema
        self._rules = rules
        self._least, self._seconds = self.delay, 0.0
        self._now = now

    def advance(self, now: float, links: Sequence[PeerLink]) -> None:
        elapsed, self._now = min(now - self._now, LONGEST_FRAME), now
        self.time += elapsed * self.speed * self._schema.tick_rate
        self.leads = {link: self._lead(link) for link in links if link.fresh or link in self.leads}
        gaps = [(lead - link.status.lead) / 2 for link, lead in self.leads.items()]
        change = sum(gaps) / (len(gaps) + 1) * self._schema.dt / _CLOSING_SECONDS
        self.speed = 1 - min(max(change, -_MOST_CHANGE), _MOST_CHANGE)
        if self._rules.mode == "lockstep":
            self._fit_delay(elapsed, links)

    def _lead(self, link: PeerLink) -> float:
        most = self._schema.ticks(2 * MAX_DELAY)
        sample = min(max(self.time - link.status.time, -most), most)
        lead = self.leads.get(link, sample)
        return lead + (sample - lead) * _SMOOTHING * link.fresh

    def _fit_delay(self, elapsed: float, links: Sequence[PeerLink]) -> None:
        """Everyone has the delay of the slowest link, so that nobody gains by a better one."""
        trips = 2 if self._rules.commit else 1
        wanted = trips * max(map(self._one_way, links), default=0.0)
        self._seconds = max(wanted, self._seconds - elapsed * (_FALL + self._seconds / 10))
        self.needed = math.ceil(self._seconds * self._schema.tick_rate)
        slowest = max([self._least, self.needed, *(link.status.delay for link in links)])
        self.delay = min(slowest, self._schema.ticks(MAX_DELAY))

    def _one_way(self, link: PeerLink) -> float:
        sent_packets, interval = link.connection.sent_packets, 1 / self._schema.send_rate
        repeats = min(max(copies_for(sent_packets.acked.loss()) * 0.75 - 1, 0), 4)
        waits = interval - self._schema.dt + repeats * interval + _FRAME
        return sent_packets.rtt / 2 + 2 * sent_packets.jitter + waits
