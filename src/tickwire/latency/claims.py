"""Checks what a client says it was drawing against what it was sent, and when it said it had it.

A claim that fails is moved to the nearest moment that could be true. A client can still act out a
slow link, by holding back its acks as well; `max_rewind` is the bound on that.
"""

from bisect import bisect_left

from tickwire.latency.commands import Command, plain_moment
from tickwire.schema.schema import Schema
from tickwire.world.history import Moment
from tickwire.world.player import InputStats

_MAX_BUFFER_SECONDS = 0.35
"""How far behind its newest snapshot a client may draw, on top of two send intervals."""


class Claims:
    def __init__(self, schema: Schema, max_rewind: int, stats: InputStats) -> None:
        self._max_rewind = max_rewind
        self._stats = stats
        self._buffer = schema.ticks(_MAX_BUFFER_SECONDS + 2 / schema.send_rate)
        self._beyond = schema.extrapolation / schema.dt
        self._acked_at: dict[int, float] = {}
        self._newest = 0
        self._latest_claim = 0.0

    def acknowledged(self, tick: int, time: float) -> None:
        if tick in self._acked_at:
            return
        self._acked_at[tick] = time
        self._newest = max(self._newest, tick)
        # Keep one from before the span too: after an outage, it is where the drawn line starts.
        ticks = sorted(self._acked_at)
        for old in ticks[: max(bisect_left(ticks, self._forgotten) - 1, 0)]:
            del self._acked_at[old]

    @property
    def _forgotten(self) -> int:
        return self._newest - self._max_rewind - self._buffer

    def vet(self, command: Command, time: float) -> None:
        """For each command as it arrives, oldest first. `time` is the server's, in ticks."""
        claim = command.moment
        # What it drew can be behind the acks that came with it by as long as the input was late.
        earliest = max(
            self._latest_claim, self._newest - self._buffer - max(time - command.tick, 0)
        )
        drawn = max(
            claim.time if claim.time <= self._newest + self._beyond else self._newest, earliest
        )
        self._latest_claim = drawn
        if drawn != claim.time or not self._had(claim, min(time, command.tick)):
            # One that sat out a stall is too old to check, but no lie.
            self._stats.false_claims += command.tick >= self._forgotten
            command.moment = plain_moment(drawn)

    def capped(self, command: Command, last_sent: int) -> Moment:
        moment = command.moment
        time = min(max(moment.time, command.tick - self._max_rewind), last_sent + self._beyond)
        return moment if time == moment.time else plain_moment(time)

    def _had(self, claim: Moment, time: float) -> bool:
        """Whether those two snapshots can have been the nearest that it held."""
        if not {claim.before, claim.after} <= self._acked_at.keys():
            return False
        if claim.time > claim.after:
            skipped = range(claim.before + 1, self._newest + 1)
        else:
            skipped = range(claim.before + 1, claim.after)
        in_order = (
            claim.before <= claim.time <= claim.after or claim.before == claim.after <= claim.time
        )
        return in_order and all(
            self._acked_at.get(tick, time) > time - self._buffer for tick in skipped
        )
