"""A player's dealings with the other players: who they are, what they send, and giving them up."""

from tickwire.codec.buffers import Malformed
from tickwire.match.turns import GONE, read_turn
from tickwire.mesh.agreement import Agreement, Log
from tickwire.mesh.context import Context
from tickwire.mesh.link import Link, Note
from tickwire.mesh.outbox import Outbox, pledge_of
from tickwire.transport.closing import Cause, Disconnected
from tickwire.world.game import schema_of
from tickwire.world.logs import log as logger

LOST = "the others have gone on without you"
_STUBBORN = 1.5
"""One who is heard from but does not play is given up after this many timeouts."""


class Company:
    def __init__(self, context: Context, agreement: Agreement, outbox: Outbox, now: float) -> None:
        self.links: dict[Log, Link] = {}
        """To the other players that have not been given up."""
        self.dismissal: Disconnected | None = None
        """Set when this player is out."""
        self._context = context
        self._schema = schema_of(context.game)
        self._agreement = agreement
        self._outbox = outbox
        self._timeout = context.game.connection_timeout
        self._reported: dict[Log, int] = {}
        self._now = now

    def hear(self, now: float) -> bool:
        """Returns whether any turns have come."""
        absence, self._now = now - self._now, now
        if absence > self._timeout and self.links:
            why = f"timed out: update() was not called for {absence:.0f} s, so the others went on"
            self.dismissal = Disconnected(Cause.TIMEOUT, why)
            return False
        agreement = self._agreement
        before = [log.last for log in agreement.logs.values()]
        self._take_reports()
        for log, link in list(self.links.items()):
            if log.token in agreement.lost:
                self.give_up(log, LOST, graceful=True)
            else:
                with link.blamed():
                    self._take_turns(log, link)
        self._check_links(now)
        agreement.decide()
        return before != [log.last for log in agreement.logs.values()]

    def is_welcome(self, now: float) -> bool:
        """For a newcomer: whether every player has reported to it. No turn is taken until then."""
        self._now = now
        self._take_reports()
        self._check_links(now)
        return all(log.has_reported for log in self._agreement.others())

    def _take_reports(self) -> None:
        for log, link in self.links.items():
            if log.token not in self._agreement.lost and (reader := link.take(Note.REPORT)):
                with link.blamed():
                    self._agreement.take_report(log, reader)

    def find_links(self) -> None:
        for log in self._agreement.others():
            if log not in self.links:
                if link := self._context.switchboard.link_to(log.token, log.key):
                    self.links[log], link.acked_at = link, self._now
                else:
                    self._agreement.give_up(log.token)

    def _take_turns(self, log: Log, link: Link) -> None:
        (turns, pledges), pledged = link.inflows, self._context.charter.commit
        log.confirmed = max(log.confirmed, link.status.confirmed)
        while (tick := log.last + 1) in turns.items and (tick in pledges.items or not pledged):
            data = turns.items[tick]
            if pledged and pledges.items[tick] != pledge_of(log.token, tick, data):
                raise Malformed("a turn is not the one that was pledged")
            if (turn := read_turn(self._schema, data)) is GONE:
                raise Malformed("a turn is empty")
            log.add(turn)
        turns.discard_through(log.last)
        pledges.discard_through(min(log.last, self._outbox.shown))

    def _check_links(self, now: float) -> None:
        silences = {log: now - link.acked_at for log, link in self.links.items()}
        silent = [log for log, silence in silences.items() if silence > self._timeout / 2]
        # All at once, so that a peer whose own link has failed accuses nobody to anybody.
        if silent and all(silences[log] > self._timeout for log in silent):
            if len(silent) == len(silences) > 1:
                why = f"timed out: nothing from any other player for {self._timeout:g} s"
                self.dismissal = Disconnected(Cause.TIMEOUT, why)
                return
            for log in silent:
                self.give_up(log, f"timed out: nothing from you for {self._timeout:g} s")
        for log, link in list(self.links.items()):
            if ending := link.connection.ending:
                has_gone = ending.cause in (Cause.CLOSED, Cause.TIMEOUT)
                if link.connection.closed_by_peer and not has_gone:
                    self.dismissal = Disconnected(ending.cause, ending.reason)
                else:
                    self.give_up(log, ending.reason)

    def has_pledged(self, tick: int) -> bool:
        """Whether all the others have, who have a turn then."""
        others = self._agreement.others()
        return all(log.first > tick or self._holds_pledge(log, tick) for log in others)

    def _holds_pledge(self, log: Log, tick: int) -> bool:
        return log in self.links and tick in self.links[log].inflows[1].items

    def hurry(self, tick: int, waited: float) -> None:
        """This tick has been waited for so long."""
        if waited <= _STUBBORN * self._timeout:
            return
        late = [log for log in self._agreement.others() if log.first <= tick > log.last]
        if self._context.charter.commit and self._outbox.shown < tick:
            late = [log for log in late if not self._holds_pledge(log, tick)]
        for log in late or self._agreement.silent():
            self.give_up(log, f"the match waited for you for {waited:.0f} s")

    def give_up(
        self, log: Log, why: str, cause: Cause = Cause.KICKED, graceful: bool = False
    ) -> None:
        """If `graceful`, it is first sent what is queued, and our turns."""
        self._agreement.give_up(log.token)
        self._reported.pop(log, None)
        if link := self.links.pop(log, None):
            logger.info("player %d is no longer heard: %s", log.id, why)
            if graceful:
                self._outbox.flush(link)
                link.connection.close(cause, why)
            else:
                link.connection.abort(cause, why)

    def report(self) -> None:
        version = self._agreement.version
        for log, link in self.links.items():
            if self._reported.get(log) != version:
                self._reported[log] = version
                link.send(Note.REPORT, self._agreement.report(), compress=True)
