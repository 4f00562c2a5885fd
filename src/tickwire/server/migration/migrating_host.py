"""The server of a match that can outlive it."""

import math
from collections.abc import Container
from functools import partial
from typing import Any, BinaryIO, Protocol

from tickwire.game.game import Game, schema_of
from tickwire.game.room_listing import RoomListing
from tickwire.game.world_frames import initial_fields, set_initial_fields
from tickwire.replication import migration_snapshot
from tickwire.replication.journal import TOKEN_BYTES, CallJournal
from tickwire.replication.migration_plan import MAX_VOTERS, MigrationPlan
from tickwire.replication.migration_snapshot import JoinTerms, MigrationCodec, MigrationSnapshot
from tickwire.replication.migration_transfer import LAST_SNAPSHOT_WAIT
from tickwire.server.authority import Authority, AuthorityMode
from tickwire.server.migration.backup_hosts import BackupHosts
from tickwire.server.migration.guest_journals import GuestJournals
from tickwire.server.migration.match_saver import MatchBans, MatchSaver
from tickwire.server.migration.plan_sender import PlanSender
from tickwire.server.room import Room
from tickwire.server.room_context import RoomContext
from tickwire.server.saving.autosave import SaveStorage
from tickwire.server.session import Session
from tickwire.transport.closing import HOST_LEFT, Cause, Disconnected, HostLeft
from tickwire.transport.listener import IncomingClient
from tickwire.transport.origins import is_this_machine
from tickwire.transport.stream_framing import transport_of

HOST_REPLACED = "the other players lost the host, and have gone on with a new one"
_REVIEW_INTERVAL = 0.5
_MOVING_SECONDS = 3.0
"""A host gives way if most of its voters say, within this time, that they have moved."""
_SILENCE = 1.0
"""A guest who has sent nothing for this long is silent."""
_GATHERING_SECONDS = 0.8
"""The longest that a new host waits for the others, before its first tick."""
_CLOSING_SECONDS = 1.0
"""The longest that a closing host waits for its own player's calls, and for a backup's ack."""
_LINGER_SECONDS = 0.25
"""Once its last snapshot has arrived, a closing host has at least this long to close its links."""
_LAST_GATHERING = 2.0
"""How much longer a new host that closes waits, if no guest has yet come to hand over to."""


class JoinCode(Protocol):
    """A host's join code. Only the guests who came by it can reach each other, and so follow."""

    def has_brought(self, address: Any) -> bool: ...
    def is_lost(self) -> bool:
        """Whether the backend has given the code to a later host."""


class HostMigration:
    """The `RoomMode` of a match that can outlive its host.

    It sends each guest a plan for electing a new host, and the backup hosts the state of the match.
    Until it has a `host_key` it sends neither, and its room is like any other.
    """

    def __init__(
        self,
        game: Game,
        context: RoomContext,
        start: JoinTerms | MigrationSnapshot,
        record: BinaryIO | None = None,
        host_key: bytes | None = None,
        code: JoinCode | None = None,
        save: SaveStorage | None = None,
    ) -> None:
        clock, entropy = context.clock, context.entropy
        if isinstance(start, MigrationSnapshot):
            self._origin, self._terms = start.origin, start.metadata.terms
            self._term = start.metadata.term + 1
            set_initial_fields(game, start.origin)
        else:
            self._origin, self._terms, self._term = initial_fields(game), start, 0
        noted = MatchBans(context.bans, clock)
        context.bans = noted  # The endpoint asks these, so it too lets in `MatchBans.seated`.
        authority = Authority(game, context, record, save=save, listing=RoomListing())
        self._authority, guard = authority, authority.guard
        self._journals = journals = GuestJournals(authority.store, authority.seats)
        authority.start(AuthorityMode(after_tick=self._save, route_call=journals.keep_for_absent))
        self.room, self._clock = Room(self._authority, context, self), clock
        self.host_key = host_key
        """The key of the player whose machine this is."""
        self._code = code
        self._saver = MatchSaver(authority, journals, noted)
        self._backups = BackupHosts(MigrationCodec(schema_of(game)), guard, game.connection_timeout)
        self._plans = PlanSender(entropy(32))
        self._followers: list[Session] = []
        self._voters: list[Session] = []
        self._now, self._begin_by = clock(), -math.inf
        self._announced_floor = 0
        self._inherited = start if isinstance(start, MigrationSnapshot) else None
        """The snapshot that this host began with, until its first tick that sends."""
        self._sends_plans = self._inherited is None
        self._closing_since: float | None = None
        self._hand_over_by = math.inf
        self._probes: dict[Session, int] = {}
        """For each guest, the sequence of the first packet sent to it since closing began."""
        self._reviewed_sessions: list[Session] = []
        self._review_at = -math.inf
        self._watched_voters: tuple[list[Session], float] = [], -math.inf
        if self._inherited:
            self.room.lifecycle.when_started(partial(self._restore, self._inherited))

    def _restore(self, snapshot: MigrationSnapshot) -> None:
        self._saver.restore(snapshot)
        self.room.restart_clock(self._clock())
        self._begin_by = self._clock() + _GATHERING_SECONDS

    def admitted(self, client: IncomingClient, session: Session) -> None:
        if not self.host_key:
            return
        token = client.request.migration_token
        can_follow = len(token) == TOKEN_BYTES and transport_of(client.address) == "udp"
        self._journals.open(session, token if can_follow else b"")

    def before_ticks(self, now: float) -> bool:
        """Ticks wait while a new host gathers its guests, and while a closing one hands over."""
        if self._has_been_replaced(now):
            self._leave(HOST_REPLACED)  # The match has gone on under another host.
        self._backups.poll()
        if is_closing := self._closing_since is not None:
            self._hand_over_when_ready(now)
            if not self.room.lifecycle.is_ending or self._backups.is_sending(now):
                self._hand_over_by = min(self._hand_over_by, now + LAST_SNAPSHOT_WAIT)
                linger_until = min(now + _LINGER_SECONDS, self._hand_over_by)
                self.room.lifecycle.linger_until = max(
                    self.room.lifecycle.linger_until, linger_until
                )
        is_gathering = now < self._begin_by and self._awaits_anyone
        if self.room.lifecycle.is_ending or not (is_closing or is_gathering):
            self._begin_by, self._now = -math.inf, now
            return True
        self.room.restart_clock(now)
        if is_closing:
            self.room.connections.poll(now)
        return False

    @property
    def _awaits_anyone(self) -> bool:
        return any(bot.player.connected and not bot.dismissal for bot in self._authority.seats.bots)

    @property
    def _is_reviewed(self) -> bool:
        """Whether no seat has changed since the last `_review`."""
        return self._authority.seats.sessions is self._reviewed_sessions

    @property
    def _version(self) -> int:
        return migration_snapshot.version_of(self._term, self._authority.tick)

    def _guests_journals(self) -> list[CallJournal]:
        """The host's own player does not outlive it, so nothing is held back from that one."""
        seats, journals = self._authority.seats.taken, self._journals.by_player
        return [
            journal
            for id, journal in journals.items()
            if id in seats and seats[id].player.key != self.host_key
        ]

    def _awaited_version(self) -> int:
        return max((journal.awaited_version for journal in self._guests_journals()), default=0)

    def _save(self) -> None:
        """Send the state to the backup hosts, if that is due or a call waits for it.

        Only after a tick that sends are all the calls so far in the journals.
        """
        if not (self.host_key and self._authority.store.schema.sends_at(self._authority.tick)):
            return
        if snapshot := self._inherited:
            metadata = snapshot.metadata
            present = [p for p in metadata.players if p.connected and p.id in metadata.followers]
            voters = [player.id for player in present if player.key != self.host_key]
            version = migration_snapshot.version_of(self._term, 0)
            self._backups.inherit(version, voters[:MAX_VOTERS], self._now)
            self._inherited = None
        for journal in self._journals.by_player.values():
            journal.mark(self._version)
        if not self._is_reviewed or self._now >= self._review_at:
            self._review()
        self._backups.send(self._snapshot, self._version, self._awaited_version(), self._now)

    def _snapshot(self) -> MigrationSnapshot:
        return self._saver.save(self._origin, self._terms, self._term, self._followers)

    def after_ticks(self, now: float) -> None:
        """Release the calls and answers whose state is now safe."""
        if not self.host_key:
            return
        backups = self._backups
        nobody_follows = self._is_reviewed and not self._followers
        safe = backups.safe_version(self._plans.known_floors, now)
        guests = set(self._guests_journals())
        for journal in self._journals.by_player.values():
            is_held = journal in guests and not (nobody_follows and journal.is_connected)
            journal.release(safe if is_held else math.inf)
        has_paused_one = backups.pause_slow(self._awaited_version(), now)
        if has_paused_one or backups.floor != self._announced_floor:
            self._review()

    def close(self, reason: str) -> None:
        """When the host's player leaves, the others play on. Any other reason ends the match."""
        if isinstance(reason, HostLeft) and self._closing_since is None:
            self._closing_since = self._clock()
        if self._closing_since is not None:
            self._hand_over_when_ready(self._clock())
        else:
            self.room.lifecycle.end(Disconnected(Cause.CLOSED, reason))

    def _hand_over_when_ready(self, now: float) -> None:
        """Name a successor and send it the last snapshot, once there is no more to wait for.

        The host's own player may have calls on their way, a new host's guests may have yet to
        arrive, and the first backup host must show that it has not just frozen.
        """
        assert self._closing_since is not None
        if self.room.lifecycle.is_ending:
            return
        deadline, sessions = self._closing_since + _CLOSING_SECONDS, self._authority.seats.sessions
        own = next((each for each in sessions if each.player.key == self.host_key), None)
        is_alone = self._awaits_anyone and not self._followers
        is_gathering = is_alone or (self._awaits_anyone and now < self._begin_by)
        unanswered = self._probe(sessions)
        silent = [each for each in self._voters if not self._is_heard(each)]
        first = next((each for each in self._voters if each not in silent), None)
        is_waiting = is_gathering or first in unanswered or (own and not own.connection.ending)
        if now < deadline + _LAST_GATHERING * is_alone and is_waiting:
            return
        self._authority.run_last_calls(own, self.room.slipped)
        self._review(last=self._version, passed_over=silent if now < deadline else unanswered)
        if self._voters:
            self._backups.send_last(self._snapshot, self._version, now)
            self._leave(HOST_LEFT)
        else:
            self.room.lifecycle.end(Disconnected(Cause.CLOSED, HOST_LEFT))

    def _probe(self, sessions: list[Session]) -> list[Session]:
        """Send each guest a packet, once. Returns those who have yet to acknowledge theirs."""
        for session in sessions:
            if session not in self._probes:
                self._probes[session] = session.connection.sent_packets.next
                session.connection.acknowledge_soon(-math.inf)
        return [s for s in sessions if s.connection.sent_packets.acked.newest < self._probes[s]]

    def _leave(self, reason: str) -> None:
        self.room.lifecycle.end(Disconnected(Cause.MIGRATED, reason), is_over=False)

    def _has_been_replaced(self, now: float) -> bool:
        """Whether most voters say that they have moved, or all are silent and the code has gone.

        A host that was only stalled or cut off would otherwise play on alone.
        """

        def has_moved(session: Session) -> bool:
            ending = session.connection.ending
            return bool(ending and ending.cause is Cause.MIGRATED)

        if self._code and self._code.is_lost() and not any(map(self._is_heard, self._guests())):
            return True
        if now > self._watched_voters[1]:
            if not any(map(has_moved, self._followers[:MAX_VOTERS])):
                return False
            self._watched_voters = self._followers[:MAX_VOTERS], now + _MOVING_SECONDS
        return 2 * sum(map(has_moved, self._watched_voters[0])) > len(self._watched_voters[0])

    def _is_heard(self, session: Session) -> bool:
        is_silent = self._now - session.connection.heard_at > _SILENCE
        return not (is_silent or session.away or session.connection.ending)

    def _guests(self) -> list[Session]:
        """The other players who are staying, and whose clients could follow the match."""
        return [
            session
            for session in self._authority.seats.sessions
            if session.player.key != self.host_key and session.player.id in self._journals.by_player
            if not (session.connection.ending or session.dismissal)
        ]

    def _review(self, last: int = 0, passed_over: Container[Session] = ()) -> None:
        """Choose the voters and the backup hosts, and send each plan that has changed.

        A closing host gives the version of its `last` migration snapshot. The guests in
        `passed_over` go to the end of the line, but still count as voters, since they may be
        holding an election.
        """
        seats, backups = self._authority.seats, self._backups
        self._review_at, self._reviewed_sessions = self._now + _REVIEW_INTERVAL, seats.sessions
        self._journals.forget_those_who_left()
        # A new host's own player may have a seat but no session yet, if its frames have stopped.
        host = next((id for id, seat in seats.taken.items() if seat.player.key == self.host_key), 0)
        clients = self.room.connections.by_id
        addresses = {session: clients[session.connection.id].address for session in self._guests()}
        if self._code:
            self._followers = [s for s, at in addresses.items() if self._code.has_brought(at)]
        else:  # Guests on other machines cannot reach one that came by the loopback address.
            remote = [s for s, at in addresses.items() if not is_this_machine(at[0])]
            self._followers = remote or list(addresses)
        voters = [each for each in self._followers if not each.away][:MAX_VOTERS]
        voters = sorted(backups.rank(voters, self._now), key=lambda each: each in passed_over)
        backups.appoint(voters, self._now, is_last=last > 0)
        self._voters, self._announced_floor = voters, backups.floor
        # Until one of a new host's backups has a snapshot, the last host's plan is of more use.
        self._sends_plans |= backups.has_any_snapshot or last > 0
        if not self._sends_plans:
            addresses = {s: at for s, at in addresses.items() if s not in self._followers}
        ids = tuple(session.player.id for session in voters)
        successor = ids[0] if ids and last else 0
        plan = MigrationPlan(host, 0, ids, (), backups.floor, last, successor)
        self._plans.update(plan, addresses, self._followers)
