"""Checks what a client says it was drawing against what it was sent, and when it said it had it.

A claim that fails is moved to the nearest moment that could be true. A client can still act out a
slow link, by holding back its acks as well; `max_rewind` is the bound on that.

On a bad link a few honest claims fail too, when their acks have been lost. So a violation is only a
claim that no link can explain, or a long run of failures.
"""

from array import array

from tickwire.game.accessors import violations_of
from tickwire.game.history import ViewTime
from tickwire.game.player import Player
from tickwire.game.schema.schema import Schema
from tickwire.game.violations import Offence
from tickwire.replication.input_commands import InputCommand, ReceivedInput, plain_moment

_MAX_BUFFER_SECONDS = 0.35
"""How far behind its newest snapshot a client may draw, on top of two send intervals."""
_FAILING_SECONDS = 10.0
"""Claims that fail for this much longer than they pass are a violation."""
_JOINING_SECONDS = 2.0
"""A client that has acknowledged nothing counts as still joining for no longer than this."""
_NEVER = float("inf")


class ViewTimeValidator:
    """Keeps one client's acks, and holds the view time in each of its inputs to them."""

    def __init__(self, schema: Schema, tick: int, max_rewind: int, player: Player) -> None:
        self.first_seen = tick + schema.ticks(_JOINING_SECONDS)
        """The tick of the first snapshot that the client is known to have."""
        self._max_rewind = max_rewind
        self._stats, self._violation_log = player.inputs, violations_of(player)
        self._failures, self._most_failures = 0, schema.ticks(_FAILING_SECONDS)
        self._buffer = schema.ticks(_MAX_BUFFER_SECONDS + 2 / schema.send_rate)
        self._beyond = schema.extrapolation / schema.dt
        self._slots = max_rewind + self._buffer + 1
        self._acks = array("d", [-1.0, 0.0]) * self._slots
        """A ring by tick, of the snapshot's tick and when it was acknowledged."""
        self._before_gap = -1
        """The last snapshot before an outage, which is where the drawn line starts after it."""
        self._newest = self._newest_on_screen = 0
        """The newest snapshot acknowledged: by now, and by the client's frame before this one."""
        self._latest_allowed = self._latest_given = 0.0
        """The latest view time that was claimed: after it was corrected, and as it was given."""

    def acknowledged(self, tick: int, time: float) -> None:
        at = 2 * (tick % self._slots)
        if tick > self._acks[at]:
            self._acks[at], self._acks[at + 1] = tick, time
        if tick - self._newest > self._buffer:
            self._before_gap = self._newest
        self._newest, self.first_seen = max(self._newest, tick), min(self.first_seen, tick)

    def _acked_at(self, tick: int) -> float:
        """When a snapshot was acknowledged. Infinity if it was not, or is too old to know."""
        at = 2 * (tick % self._slots)
        return self._acks[at + 1] if self._acks[at] == tick >= 0 else _NEVER

    def _was_acked(self, tick: int) -> bool:
        return self._acked_at(tick) != _NEVER or 0 < tick == self._before_gap

    def _forgotten(self) -> int:
        return self._newest - self._max_rewind - self._buffer

    def check(self, claim: ReceivedInput, time: float, tick: int) -> None:
        """Check each command as it arrives, oldest first, and correct its view time.

        `time` is the server's when it came, in ticks, and `tick` the last that has been run. After
        a stall, `time` can be the earlier, as it is counted without the ticks that were given up.
        """
        # What it drew can be behind the acks that came with it by as long as the input was late.
        oldest = self._newest_on_screen - self._buffer - max(time - claim.tick, 0)
        possible = claim.time if claim.time <= self._newest + self._beyond else self._newest
        drawn = self._latest_allowed = max(possible, self._latest_allowed, oldest)
        is_valid = drawn == claim.time and self._were_nearest(claim, min(time, claim.tick))
        # After a stall or a very long frame, a claim may be too old to check, but is no lie.
        is_unknown = drawn == claim.time and max(oldest, claim.before) <= self._forgotten()
        self._note_violations(claim.time, drawn, is_valid or is_unknown, max(time, tick))
        if not is_valid:
            self._stats.false_claims += not is_unknown and claim.tick >= self._forgotten()
            claim.set_plain_time(drawn)

    def end_frame(self) -> None:
        """After each packet of new inputs. A frame's inputs answer what the frame before it drew,
        so however long frames take, a claim is held to the snapshots that had arrived by then.
        """
        self._newest_on_screen = self._newest

    def _note_violations(self, claimed: float, drawn: float, is_valid: bool, time: float) -> None:
        self._failures = max(self._failures - 1, 0) if is_valid else self._failures + 1
        if claimed > time + self._beyond:
            detail = "claimed to have drawn a time that has not come"
        elif claimed < self._latest_given:
            detail = "claimed to have drawn a time before the last that they claimed"
        elif self._failures > self._most_failures:
            detail, self._failures = "keep claiming to draw what does not fit their acks", 0
        else:
            self._latest_given = claimed
            return
        self._violation_log.note(Offence.REWIND, "refused", detail, claimed=claimed, allowed=drawn)

    def capped(self, command: InputCommand, last_sent: int) -> ViewTime:
        moment = command.moment
        time = min(max(moment.time, command.tick - self._max_rewind), last_sent + self._beyond)
        return moment if time == moment.time else plain_moment(time)

    def _were_nearest(self, claim: ReceivedInput, time: float) -> bool:
        """Whether those two snapshots can have been the nearest that it held."""
        if not (self._was_acked(claim.before) and self._was_acked(claim.after)):
            return False
        beyond = claim.time > claim.after
        if not (claim.before == claim.after if beyond else claim.before <= claim.time):
            return False
        first = max(claim.before, self._newest - self._slots) + 1
        for tick in range(first, self._newest + 1 if beyond else claim.after):
            if self._acked_at(tick) <= time - self._buffer:
                return False
        return True
