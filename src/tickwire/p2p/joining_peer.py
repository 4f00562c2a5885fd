"""A peer that has not started the match and is not yet playing it: a spectator, or a newcomer.

A newcomer watches first. It asks for a seat only when it has the state and can reach every player,
so that one who cannot does the match no harm.
"""

import math
from collections import deque

from tickwire.codec.buffers import Malformed, Reader, naturals
from tickwire.game.logs import printable
from tickwire.p2p.desync import DesyncDetector
from tickwire.p2p.lost_players import LOST
from tickwire.p2p.match_rules import MatchRules
from tickwire.p2p.peer_context import PeerContext
from tickwire.p2p.peer_directory import FOUNDING, PLAYING, WAITING
from tickwire.p2p.peer_endpoint import PendingDial
from tickwire.p2p.peer_link import PeerLink, PeerMessage
from tickwire.p2p.peer_lobby import MatchStart
from tickwire.p2p.peer_match import TickResult
from tickwire.p2p.rollback import RollbackTimeline, read_key
from tickwire.p2p.roster import Seat
from tickwire.p2p.time_sync import LONGEST_FRAME
from tickwire.p2p.turns import digest, read_record
from tickwire.transport.closing import Cause, Disconnected

_BUFFER_SECONDS = 0.15
"""How far a spectator stays behind its feed, besides two round trips for resending a loss."""
_ASK_AGAIN = 2.0
_CATCH_UP_SECONDS = 1.0
"""The most of the match that is simulated in one frame, while catching up."""
_REFUSALS = (Cause.FULL, Cause.BANNED, Cause.KICKED, Cause.PROTOCOL, Cause.BACKLOG)


class JoiningPeer:
    """The stage in which a peer dials the players, follows the match, and asks for a seat."""

    returning = False
    """Whether it has played in this match, and wants its own seat back."""

    def __init__(self, context: PeerContext) -> None:
        self.time = 0.0
        """The time to draw, in ticks."""
        self.stalled = False
        self._context = context
        self._schema, self._spectate = context.schema, context.setup.spectate
        self._pending: PendingDial | None = None
        self._feeder: PeerLink | None = None
        self._detector = DesyncDetector(context.timeline) if context.timeline else None
        self._records: deque[bytes] = deque()
        self._now, self._asked_at = math.inf, -math.inf

    def update(self, now: float) -> Seat | None:
        """Returns a seat, once it may play. Raises `Disconnected` if it never will."""
        elapsed, self._now = min(max(now - self._now, 0), LONGEST_FRAME), now
        context = self._context
        self._pending = self._pending or self._dial()
        context.directory.listen(dial=True)
        heard = context.directory.heard
        players = [link for link, (doing, _) in heard.items() if doing == PLAYING]
        context.majority.receive([*players, self._feeder] if self._feeder else players)
        for link in context.peer_endpoint.links:
            context.directory.tell(link, WAITING, players)
        contact = self._pending.link if self._pending else None
        if contact and (start := self._wait_in_lobby(contact)):
            return start.begin(context)
        # Once the host has chosen us to start the match with, the other players may say that they
        # are playing before its START arrives.
        if not (contact in heard and heard[contact][0] == FOUNDING):
            self._watch(players)
        timeline = context.timeline
        seat = self._play(timeline, elapsed, now) if timeline and self._feeder else None
        if not (seat or self._records):
            self._check_failure(players)
        return seat

    def _dial(self) -> PendingDial | None:
        socket, endpoint = self._context.socket, self._context.peer_endpoint
        addresses = socket.contact_addresses()
        return endpoint.dial(addresses, socket.contact_key) if addresses else None

    def _wait_in_lobby(self, contact: PeerLink) -> MatchStart | None:
        context = self._context
        if self._spectate or self.returning or self._feeder:
            return None
        if reader := contact.take(PeerMessage.START):
            with contact.blamed():
                return self._checked(MatchStart.read(reader, self._schema), contact)
        doing, named = context.directory.heard.get(contact, (PLAYING, []))
        if doing == WAITING:
            contact.announce(PeerMessage.SEAT)
        elif doing == FOUNDING and self._reaches(named):
            reached = digest(*[token for token, _ in named])
            contact.announce(PeerMessage.READY, context.secret + reached + context.setup.hello)
        return None

    def _checked(self, start: MatchStart, starter: PeerLink) -> MatchStart:
        context, tokens = self._context, [digest(secret) for secret in start.secrets]
        pairs = list(zip(tokens, start.keys, strict=True))
        distinct = len(set(tokens)) == len(set(start.keys)) == len(tokens)
        ours = (context.token, context.peer_endpoint.key)
        if not distinct or tokens[0] != starter.token or ours not in pairs:
            raise Malformed("the secrets of the seed are not those that were promised")
        if start.hellos[pairs.index(ours)] != context.setup.hello:
            raise Malformed("it has changed this player's hello")
        context.start_match(start.origin)
        return start

    def _reaches(self, peers: list[tuple[bytes, bytes]]) -> bool:
        links = [self._context.peer_endpoint.link_to(*peer) for peer in peers]
        for (token, _), link in zip(peers, links, strict=True):
            if link is None and (failure := self._context.directory.failure(token)):
                if failure.cause in (Cause.CLOSED, Cause.KICKED):
                    continue  # it has just gone, and so will soon not be asked for
                raise failure
        return all(link and link.is_mutual for link in links)

    def _watch(self, players: list[PeerLink]) -> None:
        feeder, timeline = self._feeder, self._context.timeline
        while feeder and feeder.feed and len(self._records) < self._schema.ticks(60):
            with feeder.blamed():
                self._read_feed(feeder.next_of_feed())
        patience = self._context.game.connection_timeout
        others = [link for link in players if link is not feeder]
        is_any_heard = any(self._now - link.connection.heard_at < patience / 2 for link in others)
        if feeder and is_any_heard and self._now - feeder.connection.heard_at > patience:
            # The others are going on without it, and will soon forget where we were.
            feeder.connection.abort(Cause.TIMEOUT, f"timed out: nothing for {patience:g} s")
        if others and not (feeder and feeder.is_open) and not self._refusal():
            self._feeder = max(others, key=lambda link: link.connection.heard_at)
            last_tick = naturals(timeline.confirmed + len(self._records)) if timeline else b""
            self._feeder.send(PeerMessage.WATCH, last_tick)

    def _read_feed(self, reader: Reader) -> None:
        context = self._context
        if reader.byte() == PeerMessage.STATE:
            self._adopt(reader.rest())
            return
        tick = reader.natural()
        if not context.timeline or tick != context.timeline.confirmed + len(self._records) + 1:
            raise Malformed("the feed has a gap")
        while reader.left():
            self._records.append(reader.sized())

    def _adopt(self, state: bytes) -> None:
        context, reader = self._context, Reader(state)
        rules, origin = MatchRules.read(reader), reader.sized()
        frame, checksum = read_key(self._schema, reader.rest())
        context.rules, match = rules, context.start_match(origin)
        match.adopt(frame)
        self._detector = DesyncDetector(context.begin_timeline(match, frame, checksum))
        self._records.clear()
        self.time = frame.tick
        if self._spectate:
            context.begin_recording()

    def _play(self, timeline: RollbackTimeline, elapsed: float, now: float) -> Seat | None:
        assert self._feeder and self._detector
        self._detector.receive([self._feeder], now)
        for case in self._detector.cases.values():
            if not self._context.majority.is_known:  # Both sides of a split have fed us.
                raise self._context.majority.split()
            if case.closed:
                raise self._context.desync(case.difference, 0)
            return None
        due = self._advance(timeline, elapsed, self._feeder)
        while timeline.confirmed < due:
            with self._feeder.blamed():
                run = self._run_record(timeline, self._feeder, self._detector)
                if seat := None if self._spectate else self._seated_by(run, timeline):
                    return seat
            if self._detector.cases or not self._records:
                break
        self.time = min(self.time, timeline.confirmed)
        roster = timeline.match.seating.roster
        our_key = self._context.peer_endpoint.key
        players = [(seat.token, seat.key) for seat in roster.playing() if seat.key != our_key]
        if not (self._spectate or self._records) and self._reaches(players):
            # The number of players is there so that any change is a reason to ask again.
            request = naturals(roster.admissions, self.returning, len(roster.playing()))
            request += b"" if self.returning else self._context.setup.hello
            is_overdue = now - self._asked_at > _ASK_AGAIN
            if self._feeder.announce(PeerMessage.SEAT, request, again=is_overdue):
                self._asked_at = now
        return None

    def _run_record(
        self, timeline: RollbackTimeline, feeder: PeerLink, detector: DesyncDetector
    ) -> TickResult:
        match, records, self._records = timeline.match, self._records, deque()
        players = len(match.active_seats(match.tick + 1))
        turns, checksum = read_record(self._schema, records.popleft(), players)
        self._records = records  # If that record was malformed, the rest have been dropped.
        run = timeline.confirm(turns, stable=True)
        if timeline.checksums[timeline.confirmed] != checksum:
            detector.report_mismatch(feeder, timeline.confirmed, self._now)
        return run

    def _seated_by(self, run: TickResult, timeline: RollbackTimeline) -> Seat | None:
        """Our seat, if this tick gave us one. Of the calls so far, only that tick's are kept."""
        context = self._context
        context.rpc_queue.discard()
        for seat in run.refused:
            if seat.token == context.token:
                raise seat.dismissal()
        if ours := timeline.match.seating.roster.playing_as(context.token):
            context.rpc_queue.me = context.role.player(ours.id)
            context.rpc_queue.confirm(run)
        return ours

    def _advance(self, timeline: RollbackTimeline, elapsed: float, feeder: PeerLink) -> int:
        """The tick to simulate up to. A spectator stays behind its feed, at a smooth speed."""
        schema, newest = self._schema, timeline.confirmed + len(self._records)
        buffer = _BUFFER_SECONDS + 2 * feeder.connection.sent_packets.rtt
        spare = (newest - self.time) * schema.dt - buffer
        speed = 1 + min(max(spare / 2, -0.25), 4)
        wanted = self.time + elapsed * schema.tick_rate * speed if self._spectate else newest
        self.stalled = wanted > newest
        self.time = min(wanted, newest, timeline.confirmed + schema.ticks(_CATCH_UP_SECONDS))
        return math.ceil(self.time)

    def _refusal(self) -> Disconnected | None:
        ending = self._feeder.connection.ending if self._feeder else None
        return ending if ending and ending.cause in _REFUSALS else None

    def _check_failure(self, players: list[PeerLink]) -> None:
        """Raise `Disconnected`, with the reason, if there is no longer a way to join."""
        pending, contact = self._pending, self._pending and self._pending.link
        # A newcomer can be seated and dropped before its feed says so. The feed then stops.
        if self._feeder and self._feeder.drop_notice and self._feeder.drop_notice.has_gone_on:
            raise Disconnected(Cause.TIMEOUT, f"timed out while joining: {LOST}")
        if refusal := self._refusal():
            raise Disconnected(refusal.cause, refusal.reason)
        if pending and pending.failure:
            reason = f"cannot connect to {self._context.socket.contact}: {pending.failure.reason}"
            raise Disconnected(pending.failure.cause, reason)
        has_links = any(link.is_open for link in self._context.peer_endpoint.links)
        if not contact or players or has_links:
            return
        ending = (self._feeder or contact).connection.ending
        assert ending
        left = "the match has ended" if self._feeder else "the match was called off before it began"
        reason = left if ending.cause == Cause.CLOSED else ending.reason
        if reader := contact.take(PeerMessage.DESCRIPTION):
            with contact.blamed():
                reason += ": " + printable(self._schema.differences(reader.rest(), "the match"))
        raise Disconnected(ending.cause, reason)
