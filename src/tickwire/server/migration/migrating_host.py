"""The server of a match that can outlive it."""

import math
from collections.abc import Callable, Container
from typing import Any, BinaryIO

from tickwire.game.error_guard import ErrorGuard
from tickwire.game.frames import made_with, make_with
from tickwire.game.game import Game, schema_of
from tickwire.replication.journal import TOKEN_BYTES, CallJournal
from tickwire.replication.migration_plan import COUNCIL, MigrationPlan
from tickwire.replication.migration_snapshot import (
    JoinTerms,
    MatchMetadata,
    MigrationCodec,
    MigrationSnapshot,
    version_of,
)
from tickwire.replication.migration_transfer import LAST_SNAPSHOT_WAIT
from tickwire.server.migration.backup_hosts import BackupHosts
from tickwire.server.migration.host_authority import HostAuthority
from tickwire.server.migration.match_saver import MatchBans, MatchSaver
from tickwire.server.migration.plan_sender import PlanSender
from tickwire.server.room import Room, RoomContext
from tickwire.server.session import Session
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.listener import IncomingClient
from tickwire.transport.origins import is_this_machine
from tickwire.transport.stream_framing import transport_of

HOST_LEFT = "the host has left"
DEPOSED = "the other players lost the host, and have gone on with a new one"
_REVIEW_INTERVAL = 0.5
_DESERTION_SECONDS = 3.0
"""A host gives way if most of its council say, within this time, that they have moved."""
_SILENCE = 1.0
"""A guest who has sent nothing for this long is silent."""
_GATHERING = 0.8
"""The longest that a new host waits for the others, before its first tick."""
_PARTING = 1.0
"""The longest that a closing host waits for its own player's calls, and for a backup host to
answer.
"""
_GOODBYE_SECONDS = 0.25
"""Once its last snapshot has arrived, a closing host has at least this long to say goodbye."""
_LAST_GATHERING = 2.0
"""How much longer a new host that closes waits, if no guest has yet come to hand over to."""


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
    ) -> None:
        clock, entropy = context.clock, context.entropy
        if isinstance(start, MigrationSnapshot):
            origin, papers = start.origin, start.papers
            make_with(game, origin)
            papers.term += 1
        else:
            origin, papers = made_with(game), MatchMetadata(start)
        noted, guard = MatchBans(context.bans, clock), ErrorGuard(context.on_error)
        context.bans = noted  # The endpoint must let in guests whom a ban on their address spared.
        self._authority = HostAuthority(self._save, game, entropy(32), guard, noted, record)
        self.room, self._clock = Room(self._authority, context, self), clock
        self.host_key: bytes | None = None
        """The key of the player whose machine this is."""
        self.hands_over = False
        """Whether closing leaves the match to the others."""
        self.has_code: Callable[[Any], bool] | None = None
        """Whether the player at an address came by the join code. Only such guests can follow."""
        self.has_lost_code: Callable[[], bool] = lambda: False
        """Whether the backend has given the join code to a later host."""
        self._hand_over_by, self._is_last_tick = math.inf, False
        self._executor = MatchSaver(self._authority, origin, papers, noted)
        self._backup_hosts = BackupHosts(
            MigrationCodec(schema_of(game)), guard, game.connection_timeout
        )
        self._term, self._wills = papers.term, PlanSender(entropy(32))
        self._willing: set[int] = set()
        """The ids of the connections whose clients are able to follow the match to a new host."""
        self._followers: list[Session] = []
        self._council: list[Session] = []
        self._heard: dict[Session, tuple[int, float]] = {}
        """For each guest, the bytes received from it, and when that count last changed."""
        self._now, self._begin_by = clock(), -math.inf
        self._announced_floor = 0
        self._sends_wills = not isinstance(start, MigrationSnapshot)
        self._parting: tuple[str, float] | None = None
        """Why the host is about to hand over, and by when."""
        self._probes: dict[Session, int] = {}
        """For each guest, the sequence of the first packet sent to it since closing began."""
        self._seen: list[Session] = []
        self._review_at = -math.inf
        self._deserted: tuple[list[Session], float] = [], -math.inf
        self._inherited: MigrationSnapshot | None = None
        if isinstance(start, MigrationSnapshot):
            self._executor.restore(start)
            self._inherited = start
            self.room.restart_clock(clock())
            self._begin_by = clock() + _GATHERING

    def admitted(self, client: IncomingClient, session: Session) -> None:
        if not self.host_key:
            return
        token = client.request.migration_token
        is_willing = len(token) == TOKEN_BYTES and transport_of(client.address) == "udp"
        if is_willing:
            self._willing.add(client.connection.id)
        self._authority.open_journal(session, token if is_willing else b"")

    def before_ticks(self, now: float) -> bool:
        """Ticks wait while a new host gathers its guests, and while a closing one hands over."""
        if self._is_deserted(now) or (self.has_lost_code() and not self._hears_anyone):
            self._leave(DEPOSED)  # The match has gone on under another host.
        self._backup_hosts.poll(now)
        if self._parting:
            self._hand_over_when_ready(now)
            if not self.room.is_ending or self._backup_hosts.is_sending(now):
                self._hand_over_by = min(self._hand_over_by, now + LAST_SNAPSHOT_WAIT)
                self.room.linger_until = min(now + _GOODBYE_SECONDS, self._hand_over_by)
        is_gathering = now < self._begin_by and self._awaits_anyone
        if self.room.is_ending or not (self._parting or is_gathering):
            self._begin_by, self._now = -math.inf, now
            return True
        self.room.restart_clock(now)
        if self._parting:
            self.room.connections.poll(now)
        return False

    @property
    def _awaits_anyone(self) -> bool:
        return any(bot.player.connected and not bot.farewell for bot in self._authority.seats.bots)

    @property
    def _version(self) -> int:
        return version_of(self._term, self._authority.tick)

    def _guests_journals(self) -> list[CallJournal]:
        """The host's own player does not outlive it, so nothing is held back from that one."""
        seats, journals = self._authority.seats.taken, self._authority.journals
        return [
            journal
            for id, journal in journals.items()
            if id in seats and seats[id].player.key != self.host_key
        ]

    def _awaited_version(self) -> int:
        return max((journal.awaited_version for journal in self._guests_journals()), default=0)

    def _save(self) -> None:
        """After each snapshot, send the state to the backup hosts if that is due or something
        waits.
        """
        if not self.host_key or self._is_last_tick or self.room.is_ending:
            return
        if migration_snapshot := self._inherited:
            places = [
                each for each in migration_snapshot.papers.places if each.follows and not each.away
            ]
            voters = [each.id for each in places if each.key not in (b"", self.host_key)]
            self._backup_hosts.inherit(version_of(self._term, 0), voters[:COUNCIL], self._now)
            self._inherited = None
        for journal in self._authority.journals.values():
            journal.mark(self._version)
        if self._authority.seats.sessions is not self._seen or self._now >= self._review_at:
            self._review()
        self._backup_hosts.send(
            self._migration_snapshot, self._version, self._awaited_version(), self._now
        )

    def _migration_snapshot(self) -> MigrationSnapshot:
        return self._executor.save(self._followers)

    def after_ticks(self, now: float) -> None:
        """Release the calls and answers whose state is now safe."""
        if not self.host_key:
            return
        backup_hosts = self._backup_hosts
        nobody_follows = self._authority.seats.sessions is self._seen and not self._followers
        safe = backup_hosts.safe_version(self._wills.known_floors, now)
        guests = set(self._guests_journals())
        for journal in self._authority.journals.values():
            is_held = journal in guests and not (nobody_follows and journal.is_connected)
            journal.release(safe if is_held else math.inf)
        if (
            backup_hosts.pause_slow(self._awaited_version(), now)
            or backup_hosts.floor != self._announced_floor
        ):
            self._review()

    def close(self, reason: str) -> None:
        if self.hands_over:
            self._parting = self._parting or (reason, self._clock() + _PARTING)
            self._hand_over_when_ready(self._clock())
        else:
            self.room.end(Disconnected(Cause.CLOSED, reason))

    def _hand_over_when_ready(self, now: float) -> None:
        """Name a successor and send it the last migration snapshot, once there is no more to wait
        for.

        The host's own player may have calls on their way, a new host's guests may have yet to
        arrive, and the first backup host must show that it has not just frozen.
        """
        assert self._parting
        if self.room.is_ending:
            return
        (reason, deadline), sessions = self._parting, self._authority.seats.sessions
        own = next((each for each in sessions if each.player.key == self.host_key), None)
        is_alone = self._awaits_anyone and not self._followers
        is_gathering = is_alone or (self._awaits_anyone and now < self._begin_by)
        unanswered = self._probe(sessions)
        silent = [each for each in self._council if not self._is_heard(each, _SILENCE)]
        first = next((each for each in self._council if each not in silent), None)
        is_waiting = is_gathering or first in unanswered or (own and not own.connection.ending)
        if now < deadline + _LAST_GATHERING * is_alone and is_waiting:
            return
        self._is_last_tick = True
        self._authority.run_last_calls(own, self.room.slipped)
        self._review(last=self._version, passed_over=silent if now < deadline else unanswered)
        if self._council:
            self._backup_hosts.send_last(self._migration_snapshot, self._version, now)
            self._leave(reason)
        else:
            self.room.end(Disconnected(Cause.CLOSED, reason))

    def _probe(self, sessions: list[Session]) -> list[Session]:
        """Send each guest a packet, once. Returns those who have yet to acknowledge theirs."""
        for session in sessions:
            if session not in self._probes:
                self._probes[session] = session.connection.sent_packets.next
                session.connection.acknowledge_soon(-math.inf)
        return [s for s in sessions if s.connection.sent_packets.acked.newest < self._probes[s]]

    @property
    def _hears_anyone(self) -> bool:
        return any(self._is_heard(session, _SILENCE) for session in self._heard)

    def _leave(self, reason: str) -> None:
        self.room.end(Disconnected(Cause.MIGRATED, reason), is_over=False)

    def _is_deserted(self, now: float) -> bool:
        """Whether most of the council have said that they moved to a new host.

        A host that was only stalled or cut off would otherwise play on alone.
        """

        def has_moved(session: Session) -> bool:
            ending = session.connection.ending
            return bool(ending and ending.cause is Cause.MIGRATED)

        if now > self._deserted[1]:
            if not any(map(has_moved, self._followers[:COUNCIL])):
                return False
            self._deserted = self._followers[:COUNCIL], now + _DESERTION_SECONDS
        return 2 * sum(map(has_moved, self._deserted[0])) > len(self._deserted[0])

    def _is_heard(self, session: Session, within: float) -> bool:
        _, at = self._heard.get(session, (0, self._now))
        return not (session.away or session.connection.ending) and self._now - at <= within

    def _review(self, last: int = 0, passed_over: Container[Session] = ()) -> None:
        """Choose the council and the backup hosts, and send each will that has changed.

        A closing host gives the version of its `last` migration snapshot. The guests in
        `passed_over` go to the end of the line, but still count as voters, since they may be
        holding an election.
        """
        seats, backup_hosts = self._authority.seats, self._backup_hosts
        self._review_at, self._seen = self._now + _REVIEW_INTERVAL, seats.sessions
        self._authority.forget_those_who_left()
        self._willing &= self.room.connections.by_id.keys()
        # A new host's own player may have a seat but no session yet, if its frames have stopped.
        host = next((id for id, seat in seats.taken.items() if seat.player.key == self.host_key), 0)
        addresses = {}
        for session in seats.sessions:
            id, is_leaving = session.connection.id, session.connection.ending or session.farewell
            if session.player.id != host and id in self._willing and not is_leaving:
                addresses[session] = self.room.connections.by_id[id].address
        # Guests on other machines cannot reach one that came by this machine's loopback address.
        can_meet = self.has_code or (lambda address: not is_this_machine(address[0]))
        met = [session for session, address in addresses.items() if can_meet(address)]
        self._followers = met if met or self.has_code else list(addresses)
        counts = {session: session.connection.bytes_received for session in addresses}
        self._heard = {
            session: was if (was := self._heard.get(session)) and was[0] == n else (n, self._now)
            for session, n in counts.items()
        }
        council = [each for each in self._followers if self._is_heard(each, math.inf)][:COUNCIL]
        council = sorted(
            backup_hosts.rank(council, self._now), key=lambda each: each in passed_over
        )
        backup_hosts.appoint(council, self._now, is_last=last > 0)
        self._council, self._announced_floor = council, backup_hosts.floor
        # Until a backup host of a new host has a migration snapshot, the last host's will is of
        # more use.
        self._sends_wills |= backup_hosts.has_any_migration_snapshot or last > 0
        if not self._sends_wills:
            addresses = {s: at for s, at in addresses.items() if s not in self._followers}
        ids = tuple(session.player.id for session in council)
        will = MigrationPlan(
            host, 0, ids, (), backup_hosts.floor, last, successor=ids[0] if ids and last else 0
        )
        self._wills.update(will, addresses, self._followers)
