"""One player's part in deciding that the host has gone, and who takes over.

Players send each other ballots: one a second, which keeps their routers open to each other, and ten
while any of them has lost the host. A backup host takes over when most of the voters are for it at
once. Each is for one backup host at a time, and a ballot counts only for a moment, so two cannot
both win.

A host that closes names a successor, which needs only half of the voters. Any other backup host
still needs more than half, so these two cannot both win either. Less than half is never enough:
guests who seem frozen may only be cut off, and electing a host of their own.
"""

import enum
import hashlib
import hmac
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed, Reader, naturals
from tickwire.replication.migration_plan import MigrationPlan, OtherGuest
from tickwire.replication.migration_transfer import LAST_SNAPSHOT_WAIT
from tickwire.transport.datagram_sockets import (
    Datagrams,
    DatagramSocket,
    SocketTransport,
    SocketWrapper,
)
from tickwire.transport.handshake import BALLOT
from tickwire.transport.sleep import LEAST_PAUSE, PauseTimer

_TAG_BYTES = 8
_CALM_INTERVAL, _ALARMED_INTERVAL = 1.0, 0.1
_GOOD_FOR = 0.5
"""For how many seconds a ballot counts."""
_BACKUP_HOST_PATIENCE = 1.0
"""How long a player goes on voting for a backup host who is silent."""
_CALM_BACKUP_HOSTS_WAIT = 1.0
"""How long an elected backup host waits if it still hears the host, which may yet send a last
migration snapshot.
"""


class VoterState(enum.IntEnum):
    """A player hears the host, has lost it, has moved to a new one, or has left the match."""

    CALM, LOST, MOVED, GONE = range(4)


class Ballot(NamedTuple):
    """What a guest tells each other guest about the host."""

    state: VoterState = VoterState.CALM
    choice: int = 0
    """The id of the backup host that the sender votes for, or 0. With the state MOVED, the new
    host's.
    """
    is_ready: bool = False
    """Whether the sender has a migration snapshot."""
    floor: int = 0
    last: int = 0
    """`floor` and `last` are copied from the sender's plan."""
    version: int = 0
    """The version of the sender's migration snapshot."""

    def has_moved_to(self, id: int) -> bool:
        return self.state is VoterState.MOVED and self.choice == id


@dataclass
class _Voter:
    """Another guest, and its latest ballot."""

    guest: OtherGuest
    address: Any
    ballot: Ballot = field(default_factory=Ballot)
    count: int = 0
    heard_at: float = -math.inf


def _tag(secret: bytes, body: bytes) -> bytes:
    return hashlib.blake2s(body, digest_size=_TAG_BYTES, key=secret).digest()


class Election:
    """One guest's vote on who replaces a host, and its count of the others' votes."""

    def __init__(self, plan: MigrationPlan, locate: Callable[[bytes, Any], Any]) -> None:
        self.ballot = Ballot()
        self.version = 0
        """The version of this player's migration snapshot."""
        self.earlier: Election | None = None
        """The election for the host before this one."""
        self.is_outdated = False
        """Whether the host that it elected has gone too. Other guests may have that host's plan."""
        self.ends_at = math.inf
        self.goodbye: Datagrams = []
        """Packets that tell the old host, if it is only cut off. They go out with each ballot."""
        self._locate = locate
        self._others: dict[int, _Voter] = {}
        self._count = self._turn = 0
        self._sent, self._sent_at, self._alarmed_at = self.ballot, -math.inf, -math.inf
        self._turn_began = self._backed_since = math.inf
        self.amend(plan)

    def amend(self, plan: MigrationPlan) -> None:
        self.plan, known = plan, self._others
        self._others = {
            each.id: known[each.id]
            if each.id in known and known[each.id].guest == each
            else _Voter(each, self._locate(each.key, each.address))
            for each in plan.guests
        }
        for id, voter in self._others.items():
            if voter.ballot.state is VoterState.GONE:  # the host had yet to hear of it
                self.plan = self.plan.without(id)

    @property
    def is_alone(self) -> bool:
        return self.plan.voters == (self.plan.me,)

    @property
    def has_handover(self) -> bool:
        """Whether the host is closing, and has sent this player all that it needs for the vote."""
        plan = self.plan
        awaits_snapshot = plan.me in plan.backup_hosts and self.version < plan.last
        return plan.last > 0 and not (awaits_snapshot or self.is_outdated)

    def key_and_address(self, id: int) -> tuple[bytes, Any]:
        return self._others[id].guest.key, self._others[id].address

    def handle(self, datagram: bytes, address: Any, now: float, waited: float = 0) -> None:
        """`waited` is the longest that the ballot can have lain unread in the socket."""
        body, reader = datagram[:-_TAG_BYTES], Reader(datagram[1:-_TAG_BYTES])
        try:
            voter, count = self._others.get(reader.natural()), reader.natural()
            vote = VoterState(reader.below(len(VoterState))), reader.natural(), reader.byte() > 0
            ballot = Ballot(*vote, reader.natural(), reader.natural(), reader.natural())
        except Malformed:
            return
        if voter is None or count <= voter.count:
            return
        if hmac.compare_digest(datagram[-_TAG_BYTES:], _tag(voter.guest.secret, body)):
            voter.ballot, voter.count = ballot, count
            # While we were paused, the sender may have turned to another backup host, or left.
            limit = _BACKUP_HOST_PATIENCE if ballot.state is VoterState.LOST else LEAST_PAUSE
            voter.heard_at, voter.address = now - waited if waited > limit else now, address
            if ballot.state is VoterState.LOST:
                self._alarmed_at = now
            elif ballot.state is VoterState.GONE:
                self.remove(voter.guest.id)

    def poll(self, now: float) -> Datagrams:
        alarmed = self.ballot.state is VoterState.LOST or now - self._alarmed_at < _CALM_INTERVAL
        interval = _ALARMED_INTERVAL if alarmed else _CALM_INTERVAL
        if self.ballot[:-1] == self._sent[:-1] and now - self._sent_at < interval:
            return []
        self._sent, self._sent_at = self.ballot, now
        self._count += 1
        body = BALLOT + naturals(self.plan.me, self._count, *self.ballot)
        voters = self._others.values()
        return [(body + _tag(c.guest.secret, body), c.address) for c in voters] + self.goodbye

    def decide(self, now: float, *, is_lost: bool, is_ready: bool) -> int | None:
        """The new host, once there is one. `is_lost` says whether we have lost the old one."""
        is_ready = is_ready and self.version >= self.plan.floor
        rest = is_ready, self.plan.floor, self.plan.last, self.version
        if self.earlier:
            self._take_ballots_of(self.earlier)
        if is_lost:
            self.ballot = Ballot(VoterState.LOST, self._choose(now, is_ready), *rest)
        else:
            self.ballot = Ballot(VoterState.CALM, 0, *rest)
            self._turn, self._turn_began = 0, math.inf
        if self.earlier:
            moved = Ballot(VoterState.MOVED, self.plan.host)
            self.earlier.ballot = self.ballot if is_lost else moved
        ballots = {id: v.ballot for id, v in self._others.items() if now - v.heard_at < _GOOD_FOR}
        ballots[self.plan.me] = self.ballot
        backup = self._elected(ballots, now, is_lost)
        return backup or (self._successor(ballots) if is_lost else None)

    def _take_ballots_of(self, earlier: "Election") -> None:
        """A new host may go before all have its plan. Those without vote in the old election."""
        for id in earlier._others.keys() & self._others.keys():
            theirs, ours = earlier._others[id], self._others[id]
            is_news = theirs.ballot.state is not VoterState.CALM and theirs.heard_at > ours.heard_at
            if is_news and theirs.ballot.choice != self.plan.host:
                ours.ballot, ours.heard_at = theirs.ballot, theirs.heard_at

    def _elected(self, ballots: dict[int, Ballot], now: float, is_lost: bool) -> int | None:
        cast = [ballots[id] for id in self.plan.voters if id in ballots]
        for backup in self.plan.backup_hosts:
            votes = [ballot for ballot in cast if ballot.choice == backup]
            if backup == self.plan.me:
                wins = self._has_won(votes, now, is_lost) and self.ballot.is_ready
            else:
                has_won = backup in ballots and ballots[backup].has_moved_to(backup)
                wins = has_won and (is_lost or 2 * len(votes) > len(self.plan.voters))
            if wins:
                return backup
        return None

    def _successor(self, ballots: dict[int, Ballot]) -> int | None:
        """A guest who has taken over under another plan than ours.

        Our backup hosts that can be heard, or half of the voters, must have moved to it. It need
        not be heard itself, since it sends us no ballots if its plan is from before we joined.
        """
        plan = self.plan
        backups = [] if self.is_outdated else [id for id in plan.backup_hosts if id != plan.me]
        for id in self._others:
            moved = {sender for sender, ballot in ballots.items() if ballot.has_moved_to(id)}
            votes = sum(voter in moved for voter in plan.voters)
            has_taken_over = id in moved if id in ballots else votes and id in plan.voters
            has_backups = all(backup in moved for backup in backups if backup in ballots)
            if has_taken_over and (2 * votes >= len(plan.voters) or has_backups):
                return id
        return None

    def _has_won(self, votes: list[Ballot], now: float, is_lost: bool) -> bool:
        votes = [vote for vote in votes if vote.floor <= self.version]
        is_backed = 2 * len(votes) + self._wins_ties(now) > len(self.plan.voters)
        self._backed_since = min(self._backed_since, now) if is_backed else math.inf
        wait = 0 if is_lost else _CALM_BACKUP_HOSTS_WAIT
        if any(vote.last > self.version for vote in votes):
            wait = LAST_SNAPSHOT_WAIT
        return now - self._backed_since >= wait

    def _wins_ties(self, now: float) -> bool:
        """Whether the closing host named this player, and no other is known to have taken over."""
        return self.plan.successor == self.plan.me and not any(
            voter.ballot.has_moved_to(id) and self.hears(id, now)
            for id, voter in self._others.items()
        )

    def _choose(self, now: float, is_ready: bool) -> int:
        """The backup host to vote for: the first, unless we or the others cannot hear it.

        Between two choices this returns 0, until our ballots for the earlier have ceased to count.
        """
        self._turn_began = min(self._turn_began, now) if self._turn == 0 else self._turn_began
        if not (backups := self.plan.backup_hosts) or now < self._turn_began:
            return 0
        backup, last = backups[self._turn % len(backups)], backups[-1]
        others = [v.ballot.choice for v in self._others.values() if now - v.heard_at < _GOOD_FOR]
        is_stale = self._version_of(backup) < self.plan.last <= self._version_of(last)
        is_overdue = now - self._turn_began > _BACKUP_HOST_PATIENCE
        if backup != last:
            other, is_split = last, last in others or is_stale
        else:
            # Two backup hosts whose plans rank them differently may each have given way to the
            # other. Then only the votes for the higher id go back, so that they do not swap for
            # ever.
            other, voter = backups[0], self._others.get(backup)
            is_split = other < backup and voter is not None and voter.ballot.choice == other
        if not self._is_able(backup, now, is_ready):
            self._turn, self._turn_began = self._turn + 1, now
        elif is_overdue and is_split and self._is_able(other, now, is_ready):
            self._turn, self._turn_began = self._turn + 1, now + _GOOD_FOR
        else:
            return backup
        return 0

    def _is_able(self, backup: int, now: float, is_ready: bool) -> bool:
        if (voter := self._others.get(backup)) is None:
            return is_ready and backup == self.plan.me
        is_silent = now - max(voter.heard_at, self._turn_began) > _BACKUP_HOST_PATIENCE
        is_ready = voter.ballot.is_ready and voter.ballot.version >= self.plan.floor
        # A named successor may not have been a backup host until now, so its migration snapshot may
        # be on its way.
        is_awaited = backup == self.plan.successor and now - self._turn_began < LAST_SNAPSHOT_WAIT
        return not is_silent and (is_ready or is_awaited or voter.heard_at == -math.inf)

    def _version_of(self, backup: int) -> int:
        voter = self._others.get(backup)
        return voter.ballot.version if voter else self.version

    def hears(self, id: int, now: float) -> bool:
        return id in self._others and now - self._others[id].heard_at < 2 * _CALM_INTERVAL

    def remove(self, id: int) -> None:
        """Take a guest who has gone off the voters, and begin the vote again."""
        self.plan, self._turn, self._turn_began = self.plan.without(id), 0, math.inf


class BallotSocket(SocketWrapper):
    """Wraps a player's socket, to send its ballots and pick out those that arrive.

    An election that is decided goes on sending for a while, for any player who has yet to hear.
    """

    def __init__(self, socket: DatagramSocket) -> None:
        super().__init__(socket)
        self.elections: list[Election] = []
        self._transport, self._pauses = SocketTransport(self), PauseTimer()

    def transport_to(self, address: Any) -> SocketTransport:
        """A transport to a new host at `address`, or with None, to the first host."""
        self._transport = SocketTransport(self, address)
        return self._transport

    @property
    def host_addresses(self) -> list[Any]:
        return self._transport.addresses

    def receive(self) -> Datagrams:
        arrived, now = self._socket.receive(), self.now()
        waited = self._pauses.measure(now, self.clock_offset()).seconds
        self.elections = [election for election in self.elections if now < election.ends_at]
        for election in self.elections:
            for datagram, address in arrived:
                if datagram.startswith(BALLOT):
                    election.handle(datagram, address, now, waited)
        self.cast(now)
        return [each for each in arrived if not each[0].startswith(BALLOT)]

    def cast(self, now: float, copies: int = 1) -> None:
        if ballots := [each for election in self.elections for each in election.poll(now)]:
            self._socket.send(ballots * copies)
