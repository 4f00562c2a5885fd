"""The players' turns, and how the rest agree on the last turn of one who is lost.

When a peer is lost, each of the others may hold a different number of its turns, and may have acted
on them. So whoever drops a peer stops listening to it, and reports that to all, with the turns that
it holds. Whoever gets such a report does the same. Once everyone who is left has reported on all
that have been dropped, nobody can hold a turn that we lack, and the next one is GONE.

No peer leads this, so it does not matter who is lost, or if another is while it goes on.

Those who have been dropped may be doing the same to us. So the turn is decided only by a majority
of the players who may still be playing, or by exactly half once the others' seats have expired.
"""

import enum
from collections.abc import Container, Iterable

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.game.schema.schema import Schema
from tickwire.p2p.roster import Seat
from tickwire.p2p.turn_streams import read_run, write_run
from tickwire.p2p.turns import GONE, TOKEN_BYTES, Turn, read_turn

_REMEMBERED = 64


class LossState(enum.IntEnum):
    """What is known of a player who has been dropped. It only ever rises."""

    SILENT = 0
    EXPIRED = 1
    """Silent for as long as a seat is kept."""
    STOPPED = 2
    """It has closed or been put out, so it is not playing on elsewhere."""


class TurnLog:
    """One player's turns, with no gaps."""

    def __init__(self, seat: Seat, last: int, confirmed: int) -> None:
        self.id, self.key, self.token, self.first = seat.id, seat.key, seat.token, seat.first
        self.turns: dict[int, Turn] = {}
        self.last = last
        self.latest: Turn | None = None
        self.confirmed = confirmed
        """The last tick that this player is known to have confirmed."""
        self.ended_at = 0
        """The tick at which this player left the match, or 0."""
        self.reported_lost: set[bytes] = set()
        """The tokens of the players whom this player has reported as lost."""
        self.has_reported = False

    def add(self, turn: Turn) -> None:
        self.last += 1
        self.turns[self.last] = self.latest = turn


class TurnAgreement:
    """Holds every player's turns, and decides with the others where a lost player's turns end."""

    def __init__(self, schema: Schema, token: bytes) -> None:
        self.logs: dict[bytes, TurnLog] = {}
        self.lost: dict[bytes, LossState] = {}
        self.version = 0
        """Rises when there is something new to report."""
        self._expired: set[bytes] = set()
        self._schema = schema
        self._token = token

    def others(self) -> list[TurnLog]:
        return [log for t, log in self.logs.items() if t != self._token and t not in self.lost]

    def follow(self, playing: Iterable[Seat], confirmed: int) -> list[TurnLog]:
        """Track who plays, after each confirmed tick. Returns those who have just stopped."""
        tokens = set()
        for seat in playing:
            tokens.add(seat.token)
            if seat.token not in self.logs:
                self.logs[seat.token] = TurnLog(seat, max(seat.first - 1, confirmed), confirmed)
        ended = [log for t, log in self.logs.items() if t not in tokens and not log.ended_at]
        for log in ended:
            log.ended_at = confirmed
        return ended

    def mark_lost(self, token: bytes, loss: LossState) -> None:
        if token != self._token and loss > self.lost.get(token, -1):
            self.lost[token] = loss
            self.version += 1
            for old in [each for each in self.lost if each not in self.logs][:-_REMEMBERED]:
                del self.lost[old]
                self._expired.discard(old)
            if loss is LossState.EXPIRED:
                self._expired.add(token)

    def has_expired(self, token: bytes) -> bool:
        """Whether this player's state has ever been EXPIRED."""
        return token in self._expired

    def missing(self) -> list[TurnLog]:
        """The dropped players who may still be playing, until their last turn is decided."""
        return [
            log
            for token, log in self.logs.items()
            if self.lost.get(token, LossState.STOPPED) is not LossState.STOPPED
            and not (log.latest is GONE or log.ended_at)
        ]

    def margin(self, without: Container[TurnLog] = ()) -> int:
        """By how many our side outnumbers the missing players, with `without` taken as missing."""
        sides = [-1 if log in without else 1 for log in self.others()]
        return 1 + sum(sides) - len(self.missing())

    def report(self) -> bytes:
        writer = Writer()
        for token, loss in self.lost.items():
            turns = self.logs[token].turns if token in self.logs else {}
            writer.raw(token + bytes([loss]))
            data = {tick: turn.data for tick, turn in turns.items()}
            write_run(writer, 0, min(turns, default=0), data, whole=True)
        return writer.finish()

    def take_report(self, sender: TurnLog, reader: Reader) -> None:
        reported_lost = set()
        while reader.left():
            token, loss = reader.raw(TOKEN_BYTES), LossState(reader.below(len(LossState)))
            run = read_run(reader, 0)
            reported_lost.add(token)
            if len(reported_lost) > 2 * _REMEMBERED or token == sender.token:
                raise Malformed("a report is not sound")
            self.mark_lost(token, loss)
            log = self.logs.get(token) if token != self._token else None
            for tick, data in run:
                if log and tick == log.last + 1 and log.latest is not GONE:
                    log.add(read_turn(self._schema, data))
        sender.reported_lost, sender.has_reported = reported_lost, True

    def silent(self) -> list[TurnLog]:
        """The players whose reports are awaited."""
        lost = self.lost.keys() & self.logs.keys()
        return [
            log for log in self.others() if not (log.has_reported and lost <= log.reported_lost)
        ]

    def decide(self) -> list[TurnLog]:
        """End the lost players' turns, if that is agreed. Returns the missing players if the match
        has just gone on without them and with no majority."""
        if not self.lost or self.silent():
            return []
        missing, margin = self.missing(), self.margin()
        have_expired = all(self.lost[log.token] is LossState.EXPIRED for log in missing)
        if margin < 0 or (margin == 0 and not have_expired):
            return []
        for token, log in self.logs.items():
            if token in self.lost and log.latest is not GONE:
                log.add(GONE)
        return [] if margin else missing

    def stable(self, confirmed: int) -> int:
        """The last tick that every player has confirmed, and so that no loss can change."""
        return min([confirmed, *(log.confirmed for log in self.others() + self.missing())])

    def forget_through(self, stable: int) -> None:
        for token, log in list(self.logs.items()):
            while log.turns and (oldest := next(iter(log.turns))) <= stable:
                del log.turns[oldest]
            if 0 < log.ended_at <= stable and token != self._token:
                del self.logs[token]
