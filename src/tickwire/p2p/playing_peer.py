"""A peer that is playing. Each frame: hear, make turns, confirm, guess, and send."""

import math

from tickwire.p2p.desync import DesyncDetector
from tickwire.p2p.lost_players import LOST
from tickwire.p2p.match_rules import MAX_DELAY
from tickwire.p2p.peer_context import PeerContext
from tickwire.p2p.peer_directory import PLAYING
from tickwire.p2p.peer_link import PeerLink, PeerMessage
from tickwire.p2p.peer_match import TickResult
from tickwire.p2p.rejoin import Contact
from tickwire.p2p.remote_players import RemotePlayers
from tickwire.p2p.rollback import RollbackTimeline
from tickwire.p2p.roster import Seat
from tickwire.p2p.spectator_feed import SpectatorFeed
from tickwire.p2p.time_sync import TimeSync
from tickwire.p2p.turn_agreement import TurnAgreement, TurnLog
from tickwire.p2p.turn_sender import TurnSender
from tickwire.p2p.turn_streams import PeerStatus
from tickwire.p2p.turns import (
    GONE,
    MAX_WAIT,
    TOKEN_BYTES,
    CommandType,
    Join,
    Turn,
    read_turn,
)
from tickwire.replication.input_commands import plain_moment
from tickwire.transport.closing import Cause, Disconnected

_JOIN_TRIPS, _JOIN_SPARE = 3, 0.15
"""From a join to the newcomer's first turn: time for all to confirm it, and for the news of that to
reach the newcomer, and for its turn to reach all.
"""
_MOST_UNSTABLE = 8.0
"""Seconds by which the confirmed tick may lead the stable one. Honest players stay within it."""


class PlayingPeer:
    def __init__(
        self, context: PeerContext, timeline: RollbackTimeline, seat: Seat, now: float
    ) -> None:
        match_rules, schema, confirmed = (
            context.match_rules,
            timeline.match.schema,
            timeline.confirmed,
        )
        self.pace = TimeSync(schema, match_rules, confirmed, now)
        self.stalled = False
        self._context = context
        self._timeline = timeline
        self._schema = schema
        self._window = round(match_rules.max_rollback * schema.tick_rate) * (
            match_rules.mode == "rollback"
        )
        self._agreement = TurnAgreement(schema, seat.token)
        self._agreement.follow(timeline.match.seating.roster.playing(), confirmed)
        self._log = self._agreement.logs[seat.token]
        salt = context.entropy if match_rules.commit else None
        self._outbox = TurnSender(schema, seat.token, seat.first, salt)
        self._outbox.orders.append(bytes([CommandType.REVEAL]) + context.secret)
        self._remote_players = RemotePlayers(context, self._agreement, self._outbox, now)
        if not confirmed and seat is timeline.match.seating.roster.playing()[0]:
            # The others have yet to hear that it has begun.
            rtts = [link.connection.sent_packets.rtt for link in context.peer_endpoint.links]
            self.pace.time -= max(rtts, default=0) / 2 * schema.tick_rate
        self._referee = DesyncDetector(timeline)
        self._feeder = SpectatorFeed(timeline, match_rules)
        self._sent_at, self._sent_tick, self._confirmed_at = -math.inf, 0, now
        self._farewell: Disconnected | None = None
        """Set when the game has removed this player."""

    @property
    def links(self) -> list[PeerLink]:
        return list(self._remote_players.links.values())

    @property
    def paused(self) -> bool:
        """Whether it is making no turns: it is stalled, or has made them far enough ahead."""
        return self.stalled or self._outbox.sealed > self.pace.time + self.pace.delay + 1

    @property
    def is_cut_off(self) -> bool:
        return self._remote_players.is_cut_off

    def update(self, now: float) -> list[Contact]:
        """Returns whom to join again through, if the others have dropped this player. Raises
        `Disconnected` when it is out.
        """
        remote_players, pace, timeline = self._remote_players, self.pace, self._timeline
        remote_players.find_links()
        disputants, was_welcome = dict(remote_players.links), remote_players.is_welcome
        news = remote_players.hear(now)
        if first := remote_players.dropped_by:
            others = [link for link in self.links if link is not first]
            return [(link.key, link.address) for link in [first, *others]]
        if not was_welcome:
            pace.time = max(pace.time, min([link.status.time for link in self.links], default=0))
        pace.advance(now, self.links)
        due = math.ceil(pace.time - 1e-6)
        if remote_players.is_welcome:
            self._seal(min(due, timeline.confirmed + self._window + 1) + pace.delay)
            self._confirm(due, now)
            timeline.guess(min(due, timeline.confirmed + self._window), self._guesses, news)
        self.stalled = timeline.match.tick < due
        pace.time = min(pace.time, timeline.match.tick)
        self._judge(disputants, now)
        self._settle()
        remote_players.hurry(timeline.confirmed + 1, self._least_stable(), self._confirmed_at)
        kept = {s.token for s in timeline.match.seating.roster.seats.values() if s.kept_until}
        remote_players.lost.keep_seats(kept)
        self._host(now)
        self._send(now)
        return []

    def _settle(self) -> None:
        """Raises `Disconnected` if this player is out. One whom the game has removed first waits
        for another player to have confirmed that, so that its last commands are answered.
        """
        timeline, dismissal = self._timeline, self._remote_players.dismissal
        is_agreed = self._farewell and dismissal and dismissal.cause is not Cause.TIMEOUT
        timeline.settle(
            timeline.confirmed if is_agreed else self._agreement.stable(timeline.confirmed)
        )
        if self._farewell and (dismissal or timeline.stable == timeline.confirmed):
            raise self._farewell
        if dismissal:
            raise dismissal

    def _least_stable(self) -> int:
        """The tick that must be stable before the next is confirmed."""
        return self._timeline.confirmed - self._schema.ticks(_MOST_UNSTABLE)

    def _seal(self, until: int) -> None:
        outbox, context = self._outbox, self._context
        while outbox.sealed < until:
            outbox.seal(context.latch.latched(plain_moment(0))[0], context.calls)
        pledged = context.match_rules.commit
        while outbox.shown < outbox.sealed and (
            not pledged or self._remote_players.has_pledged(outbox.shown + 1)
        ):
            self._log.add(read_turn(self._schema, outbox.show()))

    def _confirm(self, due: int, now: float) -> None:
        timeline, logs, most = self._timeline, self._agreement.logs, self._schema.ticks(MAX_DELAY)
        for tick in range(timeline.confirmed + 1, min(due, timeline.confirmed + most) + 1):
            takers = [logs[seat.token] for seat in timeline.match.takers(tick)]
            if self._log.ended_at or any(log.last < tick for log in takers):
                return
            if timeline.stable < self._least_stable():
                return
            self._follow(timeline.confirm([log.turns[tick] for log in takers], stable=False))
            self._confirmed_at = now
            self._seal(min(due, tick + self._window + 1) + self.pace.delay)

    def _follow(self, run: TickResult) -> None:
        for key, reason, seconds in run.bans:
            self._context.bans.add(key=key, address=None, reason=reason, seconds=seconds)
        for seat in run.refused:
            if link := self._context.peer_endpoint.link_to(seat.token, seat.key):
                link.connection.abort(seat.dismissal().cause, seat.farewell)
        dismissals = {seat.token: seat.dismissal() for seat in run.leavers if seat.farewell}
        playing = self._timeline.match.seating.roster.playing()
        for log in self._agreement.follow(playing, run.tick):
            why = dismissals.get(log.token) or Disconnected(Cause.KICKED, LOST)
            if log is self._log:
                self._farewell = why
            elif log.token not in self._agreement.lost:
                self._remote_players.expel(log, why.reason, why.cause, graceful=True)

    def _guesses(self, tick: int) -> list[Turn]:
        """Whoever has not been heard goes on as they were, with no presses."""
        controls, found = self._schema.controls, []
        for seat in self._timeline.match.takers(tick):
            log = self._agreement.logs[seat.token]
            turn = log.turns.get(tick)
            if turn is None or turn is GONE:
                latest = log.latest
                last = latest.state if latest and latest is not GONE else controls.neutral
                turn = Turn(b"", controls.held(last), ())
            found.append(turn)
        return found

    def _judge(self, players: dict[TurnLog, PeerLink], now: float) -> None:
        """A majority that agrees plays on without the rest. Anyone else is out."""
        referee = self._referee
        for link in players.values():
            referee.compare(link, now)
        referee.hear(self._context.peer_endpoint.links, now)
        disputes = {
            log: referee.cases[link] for log, link in players.items() if link in referee.cases
        }
        for log, case in disputes.items():
            others = [
                link for other, link in players.items() if other not in disputes and link.is_open
            ]
            agree = sum(referee.agreed.get(link, -1) >= case.difference.tick for link in others)
            if not case.closed or (
                agree < len(others) and now < case.deadline and players[log].is_open
            ):
                continue
            desync = self._context.desync(case.difference, log.id)
            if 2 * (1 + agree) <= 1 + len(players) or self._remote_players.dismissal:
                raise desync
            self._remote_players.expel(log, desync.reason.partition(". The last")[0], graceful=True)
        referee.forget(self.links)

    def _host(self, now: float) -> None:
        """See to the spectators and the newcomers."""
        context, players = self._context, self.links
        stable = self._timeline.stable
        self._agreement.forget_through(stable)
        self._outbox.forget_through(stable)
        playing = [link for log, link in self._remote_players.links.items() if log.has_reported]
        visitors = [
            link for link in context.peer_endpoint.links if link not in playing and link.is_open
        ]
        if not visitors:
            return
        context.directory.listen(dial=False)
        self._feeder.feed(visitors, stable, now)
        for link in visitors:
            context.directory.tell(link, PLAYING, playing)
            reader = link.take(PeerMessage.SEAT) if link.token and link not in players else None
            if reader and reader.left():
                with link.blamed():
                    self._sponsor(link, reader.below(MAX_WAIT << 20), bool(reader.below(2)))

    def _sponsor(self, link: PeerLink, admissions: int, returning: bool) -> None:
        context, seating = self._context, self._timeline.match.seating
        if link.token in self._agreement.logs:
            return  # It has asked again, just as it got its seat.
        if link.key == context.peer_endpoint.key:
            link.connection.close(
                Cause.KICKED, "the player whom you joined through has your identity"
            )
        elif not (returning or seating.has_room_for(link.key)):
            link.connection.close(Cause.FULL, f"the match is full ({len(seating.players)} players)")
        elif old := next((log for log in self._agreement.others() if log.key == link.key), None):
            self._remote_players.expel(old, "this player has connected from somewhere else")
        elif self._outbox.has_room_for_order:
            rtt = max(each.connection.sent_packets.rtt for each in [link, *self.links])
            wait = self._schema.ticks(min(_JOIN_TRIPS * rtt + _JOIN_SPARE, 5)) + self.pace.delay
            salt = context.entropy(TOKEN_BYTES)
            join = Join(link.key, link.token, salt, wait, admissions, returning)
            self._outbox.orders.append(join.encode())

    def _send(self, now: float) -> None:
        schema, timeline, sealed = self._schema, self._timeline, self._outbox.sealed
        self._remote_players.report()
        due = any(map(schema.sends_at, range(max(self._sent_tick, sealed - 64) + 1, sealed + 1)))
        self._sent_tick = sealed
        if not due and now - self._sent_at < 1.5 / schema.send_rate:
            return
        self._sent_at, checksum = now, timeline.checksums[timeline.confirmed]
        for log, link in self._remote_players.links.items():
            lead = self.pace.leads.get(link, 0.0)
            status = PeerStatus(
                timeline.confirmed, checksum, self.pace.time, lead, self.pace.needed
            )
            self._outbox.send(link, status, log.confirmed)

    def leave(self, *, in_good_standing: bool) -> None:
        """Make the last turns, and queue all that the others may lack."""
        outbox, context = self._outbox, self._context
        if in_good_standing:
            while context.calls:
                outbox.seal(self._schema.controls.neutral, context.calls)
            outbox.orders = [bytes([CommandType.LEAVE])]
            outbox.seal(self._schema.controls.neutral, context.calls)
        while outbox.shown < outbox.sealed:
            outbox.show()
        for link in self.links:
            outbox.flush(link)
        self._feeder.flush(self._timeline.stable)
