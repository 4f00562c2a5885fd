"""The other players of a match: their links, the turns that they send, and their timeouts."""

import math

from tickwire.codec.buffers import Malformed
from tickwire.game.logs import log as logger
from tickwire.p2p.lost_players import LOST, NOTICE_SECONDS, RETRY_SECONDS, LostPlayers
from tickwire.p2p.peer_context import PeerContext
from tickwire.p2p.peer_link import PeerLink, PeerMessage
from tickwire.p2p.turn_agreement import LossState, TurnAgreement, TurnLog
from tickwire.p2p.turn_sender import TurnSender, commitment_of
from tickwire.p2p.turns import GONE, read_turn
from tickwire.transport.closing import Cause, Disconnected

_LATE_TIMEOUTS = 1.5
"""A player who is heard from but sends no turns is dropped after this many timeouts."""
_RECOVERY_SECONDS = 2.0
"""After an outage of our own, the links come back one by one. Nobody is dropped for this long."""


class RemotePlayers:
    """Takes in the other players' turns and reports, and drops those who are silent or late."""

    def __init__(
        self, context: PeerContext, agreement: TurnAgreement, sender: TurnSender, now: float
    ) -> None:
        assert context.timeline
        self.is_ready = not context.timeline.confirmed
        """False while a newcomer waits for every player's report of who has been dropped."""
        self.links: dict[TurnLog, PeerLink] = {}
        """The links to the other players who have not been dropped."""
        self.lost = LostPlayers(context, agreement, sender)
        self.dismissal: Disconnected | None = None
        """Set when this player is out."""
        self.dropped_by: PeerLink | None = None
        """Set when another player has dropped this one. Its seat may still be kept."""
        self.is_cut_off = False
        """Whether it has been out of touch with half of the players or more, past the timeout."""
        self._context = context
        self._agreement = agreement
        self._sender = sender
        self._timeout = context.game.connection_timeout
        self._longest_silence = self._timeout + context.game.grace_period + NOTICE_SECONDS
        self._reported: dict[TurnLog, int] = {}
        self._silent_since: dict[TurnLog, float] = {}
        """When each missing player was last heard."""
        self._outage_at = self._silence_at = -math.inf
        """When this peer last lacked a majority, and when any link was last silent."""
        self._now = now

    def receive(self, now: float) -> bool:
        """Returns whether any turns have come. Raises `Disconnected` if the match has split."""
        absence, self._now = now - self._now, now
        if absence > self._longest_silence and self.links:
            why = f"timed out: update() was not called for {absence:.0f} s, so the others went on"
            self.dismissal = Disconnected(Cause.TIMEOUT, why)
            return False
        if absence > self._timeout / 2:
            self._outage_at = self._silence_at = now
        self._take_notices(now)
        if self.dropped_by:
            return False
        agreement = self._agreement
        before = [log.last for log in agreement.logs.values()]
        self._take_reports()
        self.is_ready |= all(log.has_reported for log in agreement.others())
        for log, link in list(self.links.items()):
            if (loss := agreement.lost.get(log.token)) is LossState.STOPPED:
                self.expel(log, LOST, graceful=True)
            elif loss is not None:
                self._drop(log, loss, "another player has lost them")
            elif self.is_ready:
                with link.blamed():
                    self._take_turns(log, link)
        self._check_endings()
        self._check_silences(now)
        self.lost.announce(agreement.decide() if self.is_ready and not self.dismissal else [])
        return before != [log.last for log in agreement.logs.values()]

    def _take_notices(self, now: float) -> None:
        self._context.majority.receive(self.links.values())
        self.dropped_by = self.lost.receive(now)
        for link in self.links.values():
            # A notice from a side with no majority counts only once that side can hear us stop.
            is_two_way = now - link.acked_at < self._timeout / 2 or not link.is_open
            if link.drop_notice and (link.drop_notice.by_majority or is_two_way):
                self.dropped_by = link

    def _take_reports(self) -> None:
        for log, link in self.links.items():
            if log.token not in self._agreement.lost and (reader := link.take(PeerMessage.REPORT)):
                with link.blamed():
                    self._agreement.take_report(log, reader)

    def find_links(self) -> None:
        for log in self._agreement.others():
            if log not in self.links:
                if link := self._context.peer_endpoint.link_to(log.token, log.key):
                    self.links[log], link.acked_at = link, self._now
                    link.connection.grace = RETRY_SECONDS + self._longest_silence
                else:
                    self._agreement.mark_lost(log.token, LossState.SILENT)

    def _take_turns(self, log: TurnLog, link: PeerLink) -> None:
        (turns, commitments), commits = link.incoming, self._context.rules.commit
        log.confirmed = max(log.confirmed, link.status.confirmed)
        while (tick := log.last + 1) in turns.items and (tick in commitments.items or not commits):
            data = turns.items[tick]
            if commits and commitments.items[tick] != commitment_of(log.token, tick, data):
                raise Malformed("a turn is not the one that was pledged")
            if (turn := read_turn(self._context.schema, data)) is GONE:
                raise Malformed("a turn is empty")
            log.add(turn)
        turns.discard_through(log.last)
        commitments.discard_through(min(log.last, self._sender.revealed))

    def _check_endings(self) -> None:
        for log, link in list(self.links.items()):
            if not (ending := link.connection.ending):
                continue
            if ending.cause is Cause.TIMEOUT:
                self._drop(log, LossState.SILENT, ending.reason)
            elif link.connection.closed_by_peer and not link.has_stopped:
                self.dismissal = Disconnected(ending.cause, ending.reason)
            else:
                self.expel(log, ending.reason)

    def _check_silences(self, now: float) -> None:
        """A majority gives up the silent after the timeout. Anyone else waits for them, for as long
        as a seat is kept. Then half of the players go on, and fewer than half are out.
        """
        timeout, agreement = self._timeout, self._agreement
        silent = {
            log: link.acked_at
            for log, link in self.links.items()
            if now - link.acked_at > timeout / 2
        }
        self._silent_since = {
            log: self._silent_since.get(log, now - timeout) for log in agreement.missing()
        }
        self._silence_at = now if silent else self._silence_at
        margin, self.is_cut_off = agreement.margin(silent), False
        if margin > 0:
            has_recovered = now - self._outage_at > min(timeout / 2, _RECOVERY_SECONDS)
            # Drop all at once, so that a peer whose own link has failed reports nobody as lost.
            if has_recovered and now - max(silent.values(), default=now) > timeout:
                for log in silent:
                    self._drop(log, LossState.SILENT, f"nothing for {timeout:g} s")
            return
        absent = silent | self._silent_since
        silence = now - max(absent.values())
        self._outage_at, self.is_cut_off = now, silence > timeout
        if silence > self._longest_silence and margin < 0:
            why = f"timed out: cut off from most of the players for {silence:.0f} s"
            self.dismissal = Disconnected(Cause.TIMEOUT, why)
        elif silence > self._longest_silence:
            for log in absent:
                self._drop(log, LossState.EXPIRED, f"nothing for {silence:.0f} s")

    def have_committed(self, tick: int) -> bool:
        """Whether every other player who has a turn at this tick has sent its commitment."""
        others = self._agreement.others()
        return all(log.first > tick or self._has_commitment(log, tick) for log in others)

    def _has_commitment(self, log: TurnLog, tick: int) -> bool:
        return log in self.links and tick in self.links[log].incoming[1].items

    def drop_late(self, tick: int, stable: int, since: float) -> None:
        """Drop the players who have held up the match for too long.

        `tick` has been awaited `since` that time, and needs all to have confirmed the tick
        `stable`.
        """
        agreement, waited = self._agreement, self._now - max(since, self._silence_at)
        if waited <= _LATE_TIMEOUTS * self._timeout:
            return
        late = [log for log in agreement.others() if log.first <= tick > log.last]
        if self._context.rules.commit and self._sender.revealed < tick:
            late = [log for log in late if not self._has_commitment(log, tick)]
        late += [log for log in agreement.others() if log.confirmed < stable and log not in late]
        late = agreement.silent() if agreement.missing() else late or agreement.silent()
        # They may be waiting for a player whom we can hear and they cannot.
        may_be_waiting = len(self.links) + len(agreement.missing()) > 1
        why = f"the match waited for you for {waited:.0f} s"
        if agreement.margin(late) > 0:
            for log in late:
                self._drop(log, LossState.SILENT, why)
        elif waited > _LATE_TIMEOUTS * self._timeout + self._longest_silence * may_be_waiting:
            for log in late:
                self.expel(log, why)

    def _drop(self, log: TurnLog, loss: LossState, why: str) -> None:
        """Drop a player who may come back, or be playing on without us."""
        if link := self._remove(log, loss, why):
            self._silent_since[log] = min(link.acked_at, self._now - self._timeout)
            self.lost.add(log, link, self._now)

    def expel(
        self, log: TurnLog, why: str, cause: Cause = Cause.KICKED, graceful: bool = False
    ) -> None:
        """Drop a player for good. If `graceful`, they first get what is queued, and our turns."""
        if link := self._remove(log, LossState.STOPPED, why):
            if graceful:
                self._sender.flush(link)
                link.connection.close(cause, why)
            else:
                link.connection.abort(cause, why)

    def _remove(self, log: TurnLog, loss: LossState, why: str) -> PeerLink | None:
        self._agreement.mark_lost(log.token, loss)
        self._reported.pop(log, None)
        if link := self.links.pop(log, None):
            logger.info("player %d is no longer heard: %s", log.id, why)
        return link

    def report(self) -> None:
        version = self._agreement.version
        for log, link in self.links.items():
            if self._reported.get(log) != version:
                self._reported[log] = version
                link.send(PeerMessage.REPORT, self._agreement.report(), compress=True)
