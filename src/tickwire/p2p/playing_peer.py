"""A peer that is playing. Each frame it receives, makes turns, confirms, predicts and sends."""

import math

from tickwire.codec.buffers import Reader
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
from tickwire.p2p.turns import GONE, MAX_WAIT, TOKEN_BYTES, CommandType, Join, Turn, read_turn
from tickwire.replication.input_commands import plain_moment
from tickwire.transport.closing import Cause, Disconnected

_JOIN_TRIPS, _JOIN_SPARE = 3, 0.15
"""From a join to the newcomer's first turn: time for all to confirm it, and for the news of that to
reach the newcomer, and for its turn to reach all.
"""
_MOST_UNSTABLE = 8.0
"""Seconds by which the confirmed tick may lead the stable one. Honest players stay within it."""


class PlayingPeer:
    """The stage in which a peer has a seat, exchanges turns and advances the match."""

    def __init__(
        self, context: PeerContext, timeline: RollbackTimeline, seat: Seat, now: float
    ) -> None:
        rules, schema = context.rules, timeline.match.schema
        confirmed = timeline.confirmed
        self.pace = TimeSync(schema, rules, confirmed, now)
        self.stalled = False
        self._context = context
        self._timeline = timeline
        self._schema = schema
        rollback = rules.max_rollback if rules.mode == "rollback" else 0
        self._window = round(rollback * schema.tick_rate)
        """How many ticks may be predicted past the confirmed one."""
        self._agreement = TurnAgreement(schema, seat.token)
        self._agreement.follow(timeline.match.seating.roster.playing(), confirmed)
        self._log = self._agreement.logs[seat.token]
        salt = context.setup.entropy if rules.commit else None
        self._sender = TurnSender(schema, seat.token, seat.first, salt)
        self._sender.commands.append(bytes([CommandType.REVEAL]) + context.secret)
        self.remotes = RemotePlayers(context, self._agreement, self._sender, now)
        if not confirmed and seat is timeline.match.seating.roster.playing()[0]:
            # The host starts late by half a round trip, since START has yet to reach the others.
            rtts = [link.connection.sent_packets.rtt for link in context.peer_endpoint.links]
            self.pace.time -= max(rtts, default=0) / 2 * schema.tick_rate
        self._detector = DesyncDetector(timeline)
        self._spectators = SpectatorFeed(timeline, rules)
        self._sent_at, self._sent_tick, self._confirmed_at = -math.inf, 0, now
        self._removal: Disconnected | None = None
        """Set when the game has removed this player."""

    @property
    def links(self) -> list[PeerLink]:
        return list(self.remotes.links.values())

    @property
    def paused(self) -> bool:
        """Whether it is making no turns: it is stalled, or has made them far enough ahead."""
        return self.stalled or self._sender.sealed > self.pace.time + self.pace.delay + 1

    def update(self, now: float) -> list[Contact]:
        """Returns whom to join again through, if the others have dropped this player. Raises
        `Disconnected` when it is out.
        """
        remotes, pace, timeline = self.remotes, self.pace, self._timeline
        remotes.find_links()
        players, was_ready = dict(remotes.links), remotes.is_ready
        news = remotes.receive(now)
        if first := remotes.dropped_by:
            others = [link for link in self.links if link is not first]
            return [(link.key, link.address) for link in [first, *others]]
        if not was_ready:
            pace.time = max(pace.time, min([link.status.time for link in self.links], default=0))
        pace.advance(now, self.links)
        due = math.ceil(pace.time - 1e-6)
        if remotes.is_ready:
            self._seal(min(due, timeline.confirmed + self._window + 1) + pace.delay)
            self._confirm(due, now)
            timeline.guess(min(due, timeline.confirmed + self._window), self._predicted_turns, news)
        self.stalled = timeline.match.tick < due
        pace.time = min(pace.time, timeline.match.tick)
        self._resolve_desyncs(players, now)
        self._settle()
        remotes.drop_late(timeline.confirmed + 1, self._least_stable(), self._confirmed_at)
        kept = {s.token for s in timeline.match.seating.roster.seats.values() if s.kept_until}
        remotes.lost.keep_seats(kept)
        self._serve_joiners(now)
        self._send(now)
        return []

    def _settle(self) -> None:
        """Raises `Disconnected` if this player is out. One whom the game has removed first waits
        for another player to have confirmed that, so that its last commands are answered.
        """
        timeline, dismissal = self._timeline, self.remotes.dismissal
        is_agreed = self._removal and dismissal and dismissal.cause is not Cause.TIMEOUT
        stable = timeline.confirmed if is_agreed else self._agreement.stable(timeline.confirmed)
        timeline.settle(stable)
        if self._removal and (dismissal or timeline.stable == timeline.confirmed):
            raise self._removal
        if dismissal:
            raise dismissal

    def _least_stable(self) -> int:
        """The tick that must be stable before the next is confirmed."""
        return self._timeline.confirmed - self._schema.ticks(_MOST_UNSTABLE)

    def _seal(self, until: int) -> None:
        sender, context = self._sender, self._context
        while sender.sealed < until:
            sender.seal(context.latch.latched(plain_moment(0))[0], context.calls)
        commits = context.rules.commit
        while sender.revealed < sender.sealed and (
            not commits or self.remotes.have_committed(sender.revealed + 1)
        ):
            self._log.add(read_turn(self._schema, sender.reveal()))

    def _confirm(self, due: int, now: float) -> None:
        timeline, logs, most = self._timeline, self._agreement.logs, self._schema.ticks(MAX_DELAY)
        for tick in range(timeline.confirmed + 1, min(due, timeline.confirmed + most) + 1):
            active_seats = [logs[seat.token] for seat in timeline.match.active_seats(tick)]
            if self._log.ended_at or any(log.last < tick for log in active_seats):
                return
            if timeline.stable < self._least_stable():
                return
            self._follow(timeline.confirm([log.turns[tick] for log in active_seats], stable=False))
            self._confirmed_at = now
            self._seal(min(due, tick + self._window + 1) + self.pace.delay)

    def _follow(self, run: TickResult) -> None:
        for key, reason, seconds in run.bans:
            self._context.setup.bans.add(key=key, address=None, reason=reason, seconds=seconds)
        for seat in run.refused:
            if link := self._context.peer_endpoint.link_to(seat.token, seat.key):
                link.connection.abort(seat.dismissal().cause, seat.leave_reason)
        dismissals = {seat.token: seat.dismissal() for seat in run.leavers if seat.leave_reason}
        playing = self._timeline.match.seating.roster.playing()
        for log in self._agreement.follow(playing, run.tick):
            why = dismissals.get(log.token) or Disconnected(Cause.KICKED, LOST)
            if log is self._log:
                self._removal = why
            elif log.token not in self._agreement.lost:
                self.remotes.expel(log, why.reason, why.cause, graceful=True)

    def _predicted_turns(self, tick: int) -> list[Turn]:
        """The turns to predict a tick with. A missing one repeats the last, less what acts once."""
        controls, found = self._schema.controls, []
        for seat in self._timeline.match.active_seats(tick):
            log = self._agreement.logs[seat.token]
            turn = log.turns.get(tick)
            if turn is None or turn is GONE:
                latest = log.latest
                last = latest.state if latest and latest is not GONE else seat.held
                turn = Turn(b"", controls.held(last), ())
            found.append(turn)
        return found

    def _resolve_desyncs(self, players: dict[TurnLog, PeerLink], now: float) -> None:
        """Resolve desyncs: a majority that agrees plays on without the rest. Anyone else is out."""
        detector = self._detector
        for link in players.values():
            detector.compare(link, now)
        detector.receive(self._context.peer_endpoint.links, now)
        disputes = {
            log: detector.cases[link] for log, link in players.items() if link in detector.cases
        }
        for log, case in disputes.items():
            others = [players[each] for each in players.keys() - disputes if players[each].is_open]
            agree = sum(detector.agreed.get(link, -1) >= case.difference.tick for link in others)
            more_may_agree = agree < len(others) and now < case.deadline and players[log].is_open
            if not case.closed or more_may_agree:
                continue
            desync = self._context.desync(case.difference, log.id)
            if 2 * (1 + agree) <= 1 + len(players) or self.remotes.dismissal:
                raise desync
            self.remotes.expel(log, desync.reason.partition(". The last")[0], graceful=True)
        detector.forget(self.links)

    def _serve_joiners(self, now: float) -> None:
        """Feed the spectators and newcomers, and handle their requests for seats."""
        context, players, stable = self._context, self.links, self._timeline.stable
        self._agreement.forget_through(stable)
        self._sender.forget_through(stable)
        playing = [link for log, link in self.remotes.links.items() if log.has_reported]
        links = context.peer_endpoint.links
        joiners = [link for link in links if link not in playing and link.is_open]
        if not joiners:
            return
        context.directory.listen(dial=False)
        self._spectators.feed(joiners, now)
        for link in joiners:
            context.directory.tell(link, PLAYING, playing)
            reader = link.take(PeerMessage.SEAT) if link.token and link not in players else None
            if reader and reader.left():
                with link.blamed():
                    self._propose_join(link, reader)

    def _propose_join(self, link: PeerLink, request: Reader) -> None:
        """Put a newcomer's join into our next turn, or refuse them."""
        admissions, returning = request.below(MAX_WAIT << 20), bool(request.below(2))
        request.natural()  # The number of players that it knows of.
        hello = b"" if returning else self._schema.hello.checked(request.rest())
        context, seating = self._context, self._timeline.match.seating
        if link.token in self._agreement.logs:
            return  # It has asked again, just as it got its seat.
        if link.key == context.peer_endpoint.key:
            why = "the player whom you joined through has your identity"
            link.connection.close(Cause.KICKED, why)
        elif not (returning or seating.has_room_for(link.key)):
            link.connection.close(Cause.FULL, f"the match is full ({len(seating.players)} players)")
        elif old := next((log for log in self._agreement.others() if log.key == link.key), None):
            self.remotes.expel(old, "this player has connected from somewhere else")
        elif self._sender.has_room_for_command:
            rtt = max(each.connection.sent_packets.rtt for each in [link, *self.links])
            wait = self._schema.ticks(min(_JOIN_TRIPS * rtt + _JOIN_SPARE, 5)) + self.pace.delay
            salt = context.setup.entropy(TOKEN_BYTES)
            join = Join(link.key, link.token, salt, wait, admissions, returning, hello)
            self._sender.commands.append(join.encode())

    def _send(self, now: float) -> None:
        schema, timeline, sealed = self._schema, self._timeline, self._sender.sealed
        self.remotes.report()
        due = any(map(schema.sends_at, range(max(self._sent_tick, sealed - 64) + 1, sealed + 1)))
        self._sent_tick = sealed
        if not due and now - self._sent_at < 1.5 / schema.send_rate:
            return
        self._sent_at, checksum, pace = now, timeline.checksums[timeline.confirmed], self.pace
        for log, link in self.remotes.links.items():
            lead = pace.leads.get(link, 0.0)
            status = PeerStatus(timeline.confirmed, checksum, pace.time, lead, pace.needed)
            self._sender.send(link, status, log.confirmed)

    def leave(self, *, in_good_standing: bool) -> None:
        """Make the last turns, and queue all that the others may lack."""
        sender, context = self._sender, self._context
        if in_good_standing:
            controls = self._schema.controls
            idle = controls.from_holding(controls.holding(context.latch.held))
            while context.calls:
                sender.seal(idle, context.calls)
            sender.commands = [bytes([CommandType.LEAVE])]
            sender.seal(idle, context.calls)
        while sender.revealed < sender.sealed:
            sender.reveal()
        for link in self.links:
            sender.flush(link)
        self._spectators.flush()
