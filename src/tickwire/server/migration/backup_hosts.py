"""The host's record of its backup hosts: what each has been sent, and so which state is safe.

A version of the state is *safe* when every guest who could be elected holds it, or a later one.
A backup host that holds the others up is replaced, but it still has its old snapshot. So the host
raises the *floor* in its plan above that snapshot, and waits until half of the voters know. From
then on that backup host cannot get a majority, since nobody votes for a snapshot below the floor.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tickwire.game.error_guard import ErrorGuard
from tickwire.replication.migration_plan import BACKUP_HOSTS
from tickwire.replication.migration_snapshot import MigrationCodec, MigrationSnapshot
from tickwire.replication.migration_transfer import MigrationSender
from tickwire.server.session import Session
from tickwire.transport.closing import Cause

SNAPSHOT_INTERVAL = 0.5
_MOST_BEHIND, _MOST_TRIPS_BEHIND = 0.5, 4
"""A backup host is replaced when answers have waited for it alone for these seconds, and as many
round trips of the faster backup host.
"""
_MOST_SILENCE = 1.0
"""It is also replaced when it has been silent this long, with answers waiting."""
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 64.0
"""How long a replaced backup host must wait to be one again. This doubles each time."""
_Save = Callable[[], MigrationSnapshot]


class _BackupHost:
    """A guest who is a backup host, or has been one."""

    def __init__(self, session: Session) -> None:
        self.session, self.sender = session, MigrationSender(session.connection)
        self.snapshot: MigrationSnapshot | None = None
        """The last snapshot that it was sent."""
        self.due_at = self.paused_until = -math.inf
        self.pause = _FIRST_PAUSE
        self.behind, self.behind_since = 0, math.inf
        """A version that the other backup host has had since that time, and this one has not."""


@dataclass
class _FormerBackupHost:
    """A replaced backup host that could still be elected, with a snapshot that is out of date."""

    id: int
    holds: int
    may_hold: int
    voters: dict[int, Session | None]
    """The guests who could elect it, by player id."""
    until: float
    """By then the guests have either elected it or dropped."""


def _has_quit(session: Session | None) -> bool:
    ending = session.connection.ending if session else None
    return ending is not None and ending.cause not in (Cause.MIGRATED, Cause.TIMEOUT)


class BackupHosts:
    """Chooses the backup hosts, sends them snapshots, and replaces one that is too slow."""

    def __init__(self, codec: MigrationCodec, guard: ErrorGuard, timeout: float) -> None:
        self.floor = 0
        self._codec, self._guard, self._timeout = codec, guard, timeout
        self._all: dict[Session, _BackupHost] = {}
        self._present: list[_BackupHost] = []
        self._former: list[_FormerBackupHost] = []
        self._voters: list[Session] = []
        self._unsaved = 0
        """The last version that could not be sent. Nothing waits for it."""

    def inherit(self, version: int, voters: list[int], now: float) -> None:
        """Note that guests who have yet to follow could elect the last host's other backup."""
        others = dict.fromkeys(voters)
        self._former.append(_FormerBackupHost(0, 0, version, others, now + self._timeout))

    def rank(self, guests: list[Session], now: float) -> list[Session]:
        """The guests in their order of succession: by seniority, with the slow ones last."""
        return sorted(guests, key=lambda session: self._is_paused(session, now))

    def _is_paused(self, session: Session, now: float) -> bool:
        backup = self._all.get(session)
        if backup and now >= backup.paused_until and backup.sender.is_idle:
            backup.paused_until = -math.inf
        return backup is not None and backup.paused_until > -math.inf

    def appoint(self, voters: list[Session], now: float, *, is_last: bool) -> None:
        """A slow backup host stays if there is nobody else, or if this is the last snapshot."""
        chosen = [s for s in voters[:BACKUP_HOSTS] if is_last or not self._is_paused(s, now)]
        chosen = chosen or voters[:1]
        for backup in self._present:
            if backup.session not in chosen and backup.sender.sent:
                before: dict[int, Session | None] = {s.player.id: s for s in self._voters}
                versions = backup.sender.delivered, backup.sender.sent
                id, until = backup.session.player.id, now + self._timeout
                self._former.append(_FormerBackupHost(id, *versions, before, until))
        self._all = {s: backup for s, backup in self._all.items() if not s.connection.ending}
        for session in chosen:
            if session not in self._all:
                self._all[session] = _BackupHost(session)
        self._present, self._voters = [self._all[session] for session in chosen], voters

    def send(self, save: _Save, version: int, awaited: int, now: float) -> None:
        """Send the present state where it is due. Something waits for the version `awaited`."""
        awaited = max([awaited, *(former.may_hold + 1 for former in self._former)])
        due = [
            backup
            for backup in self._present
            if (awaited > max(backup.sender.sent, self._unsaved) and backup.sender.has_room)
            or (backup.sender.is_idle and now >= backup.due_at)
        ]
        self._send_to(due, save, version, now)

    def send_last(self, save: _Save, version: int, now: float) -> None:
        self._send_to(self._present, save, version, now)

    def _send_to(self, backups: list[_BackupHost], save: _Save, version: int, now: float) -> None:
        snapshot = None
        for backup in backups:
            backup.due_at = now + SNAPSHOT_INTERVAL
            try:
                snapshot = snapshot or save()
                backup.sender.send(version, self._codec.encode(snapshot, backup.snapshot), now)
                backup.snapshot = snapshot
            except Exception as error:
                self._guard.report(error, "sending the match to a backup host")
                self.floor = self._unsaved = version

    @property
    def has_any_snapshot(self) -> bool:
        return any(backup.sender.delivered for backup in self._present)

    def is_sending(self, now: float) -> bool:
        """Whether a snapshot is on its way to a backup host that can still be heard."""
        sending = [backup.session for backup in self._present if not backup.sender.is_idle]
        return any(now - session.connection.heard_at < _MOST_SILENCE for session in sending)

    def poll(self) -> None:
        for backup in self._all.values():
            backup.sender.poll()

    def safe_version(self, known_floors: Callable[[], dict[int, int]], now: float) -> int:
        """This may raise the floor. `known_floors` says which floor each player has heard of."""
        held = max(min((b.sender.delivered for b in self._present), default=0), self._unsaved)
        self._former = [each for each in self._former if self._could_win(each, known_floors(), now)]
        if any(self.floor <= former.may_hold < held for former in self._former):
            self.floor = held
        return min([held, *(former.holds for former in self._former)])

    def _could_win(
        self, former: _FormerBackupHost, known_floors: dict[int, int], now: float
    ) -> bool:
        if now >= former.until:
            # Answers go on without a majority, but not before the plan has a higher floor.
            return self.floor <= former.may_hold
        unaware = [
            id
            for id, session in former.voters.items()
            if known_floors.get(id, 0) <= former.may_hold and not _has_quit(session)
        ]
        is_candidate = not former.id or former.id in unaware
        staying = sum(not _has_quit(session) for session in former.voters.values())
        return is_candidate and 2 * len(unaware) > staying

    def pause_slow(self, awaited: int, now: float) -> bool:
        """Returns whether a backup host has been found too slow, so that the plan must change."""
        best = max((backup.sender.delivered for backup in self._present), default=0)
        rtt = min((b.session.connection.sent_packets.rtt for b in self._present), default=0)
        patience = _MOST_BEHIND + _MOST_TRIPS_BEHIND * rtt
        for backup in self._present:
            holds_up = awaited > backup.sender.delivered and not backup.sender.is_idle
            if not holds_up or backup.sender.delivered >= backup.behind:
                is_behind = holds_up and backup.sender.delivered < best
                backup.behind, backup.behind_since = (best, now) if is_behind else (0, math.inf)
            silence = min(now - backup.session.connection.heard_at, backup.sender.waited(now))
            is_slow = now - backup.behind_since > patience or (holds_up and silence > _MOST_SILENCE)
            if is_slow and self._has_replacement(backup, now):
                backup.paused_until, backup.behind = now + backup.pause, 0
                backup.pause = min(2 * backup.pause, _LONGEST_PAUSE)
                return True
        return False

    def _has_replacement(self, backup: _BackupHost, now: float) -> bool:
        """If all the others are paused, those that have caught up are brought back early."""
        others = [session for session in self._voters if session is not backup.session]
        if all(self._is_paused(session, now) for session in others):
            for session in others:
                self._all[session].paused_until = now
        return not all(self._is_paused(session, now) for session in others)
