"""How a guest follows its match to a new host, or becomes that host."""

import contextlib
import math
from typing import Any, Protocol

from tickwire.client.migration.election import Ballot, BallotSocket, Election, VoterState
from tickwire.client.migration.resumable_calls import ResumableCallQueue
from tickwire.client.router import Router
from tickwire.client.server_link import Connector, ServerLink
from tickwire.client.view import View
from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.logs import log
from tickwire.replication.compression import unpacked
from tickwire.replication.messages import MessageType
from tickwire.replication.migration_plan import MigrationPlan
from tickwire.replication.migration_snapshot import MigrationCodec, MigrationSnapshot
from tickwire.replication.migration_transfer import MigrationReceiver
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.sleep import SilenceTimer

SILENCE = 2.5
"""After this many seconds with no packet from the host, a guest votes for a new one."""
_ELECTION = 6.0
"""The least time that a guest allows for an election, however short the game's timeout."""
_COPIES = 3
"""How many copies are sent of a ballot that says that this player has moved, or is leaving."""


class GuestNetwork(Protocol):
    """What a guest needs of its machine, to follow its match or to host it."""

    def wrap(self, transport: ClientTransport) -> ClientTransport:
        """Add whatever lag and loss the player has asked for."""

    def take_over(
        self, socket: BallotSocket, snapshot: MigrationSnapshot
    ) -> tuple[Any, ClientTransport]:
        """Start the match's next server. Returns it, and a transport to it."""


class MigrationRouter(Router):
    """The router of a guest in a game with host migration. It votes when the host is lost."""

    def __init__(
        self, connector: Connector, view: View, socket: BallotSocket, network: GuestNetwork
    ) -> None:
        super().__init__(connector, view)
        self._socket, self._network = socket, network
        self._calls = self.home.calls = ResumableCallQueue(view, self.home.receiver)
        self._codec, self._parts = MigrationCodec(view.schema), MigrationReceiver()
        self._election: Election | None = None
        self._snapshot: MigrationSnapshot | None = None
        self._snapshot_version = 0
        """Each frame's vote needs this, and reading it from the snapshot decodes every player."""
        self._is_snapshot_old = False
        """Whether our snapshot is from an earlier host, so that the next will not build on it."""
        self._plan_serial = 0
        self._has_moved = False
        """Whether we have moved to a new host, and still have only the last host's plan."""
        self._host_has_left = False
        """Whether the host has said that it is leaving, or has restarted."""
        self._heard_at = math.inf
        self._seat_kept_until = -math.inf
        """Until when the host that we last moved to keeps seats for those who have yet to come."""
        self._silence = SilenceTimer()
        self._timeout, self._grace = connector.game.connection_timeout, connector.game.grace_period
        self._seat_seconds = max(_ELECTION, self._timeout + self._grace)
        """For how long a silent guest keeps its seat, and so may still wake and vote."""

    def leave(self) -> None:
        if self._election:
            self._election.ballot = Ballot(VoterState.GONE)
            self._socket.cast(self._socket.now(), _COPIES)
        self._calls.send_requests(self.home.connection)
        super().leave()

    def read_message(self, link: ServerLink, topic: int, reader: Reader) -> None:
        if topic == MessageType.NUMBERED:
            self._calls.read_numbered(reader)
        elif topic == MessageType.RELEASE:
            self._calls.read_release(reader)
        elif topic == MessageType.MIGRATION_SNAPSHOT_PART:
            for message in self._parts.read(reader):
                self._read_snapshot(unpacked(message))
        elif topic != MessageType.MIGRATION_PLAN or self.local_server:
            super().read_message(link, topic, reader)
        elif (plan := MigrationPlan.read(reader)).serial > self._plan_serial:
            self._plan_serial = plan.serial
            self._take_plan(plan)

    def _read_snapshot(self, reader: Reader) -> None:
        if reader.byte() != MessageType.MIGRATION_SNAPSHOT:
            raise Malformed("the parts of a state make something else")
        baseline = None if self._is_snapshot_old else self._snapshot
        self._snapshot, self._is_snapshot_old = self._codec.read(reader, baseline), False
        self._snapshot_version = self._snapshot.version

    def _take_plan(self, plan: MigrationPlan) -> None:
        if self._election:  # An earlier host's floor still holds against that host's snapshots.
            plan = plan._replace(floor=max(plan.floor, self._election.plan.floor))
        # A new host that was slow to answer may have been given up for lost.
        is_from_new_host = self._election and (self._has_moved or self._election.is_outdated)
        earlier = self._election if is_from_new_host else None
        if earlier:
            earlier.ends_at, earlier.earlier, self._election = self._seat_kept_until, None, None
        if self._election:
            self._election.amend(plan)
        else:
            self._election = Election(plan, self._socket.locate)
            self._election.earlier = earlier
            self._socket.elections.append(self._election)
        self.host_id, self._has_moved = plan.host, False

    def transmit(self, now: float) -> Disconnected | None:
        home, established = self.home, self.home.connection.established
        pause = self._silence.note_frame(established, now, home.connection.transport.clock_offset())
        self._seat_kept_until -= pause.uncounted
        if now < self._seat_kept_until:
            home.connection.be_patient()
        if established and home.packet_at == now:
            self._heard_at = now
            self._silence.note_packet(established, now)
        if home.is_whole:
            self._calls.send(home.connection, now)
        if (ending := super().transmit(now)) and not self._can_outlive(ending, now):
            with contextlib.suppress(Malformed):
                self._calls.finish(release=ending.cause is not Cause.TIMEOUT)
            return ending
        return self._vote(self._election, now) if self._election else None

    def _can_outlive(self, ending: Disconnected, now: float) -> bool:
        """Whether to go on with no connection, because a new host may yet be found."""
        if not (self._election and self._election.plan.voters):
            return False
        # A host that knows nothing of us has restarted. One that timed us out is still there.
        connection = self.home.connection
        has_left = self._host_has_left = ending.cause is Cause.MIGRATED or connection.was_reset
        is_told = connection.established is not None and connection.established.closed_by_peer
        is_silent = ending.cause is Cause.TIMEOUT and not (has_left or is_told)
        limit = self._seat_seconds if has_left else max(_ELECTION, self._timeout)
        return (has_left or is_silent) and self._silence.has_time(limit, now)

    def _vote(self, election: Election, now: float) -> Disconnected | None:
        is_silent = now - self._heard_at > min(SILENCE, self._timeout / 2)
        if self._has_moved:
            is_there = not is_silent or election.hears(self.host_id, now)
            if is_there or self._silence.has_just_woken(now):
                return None
            election.remove(self.host_id)
            self._has_moved, election.is_outdated = False, True
        if is_silent and election.is_alone:
            # No other guest can say whose link has failed, so the relay or the system must.
            is_silent = any(map(self._socket.has_left, self._socket.host_addresses))
        election.version = self._snapshot_version
        has_left = self._host_has_left or election.has_handover
        # A guest who has overslept may follow a new host that still keeps its seat. It must not
        # become one, since the match may have gone on without it.
        has_overslept = self._silence.has_overslept(self._seat_seconds)
        self.is_searching = bool(election.plan.voters) and (is_silent or has_left or has_overslept)
        is_ready = self._snapshot is not None and not has_overslept
        if winner := election.decide(now, is_lost=self.is_searching, is_ready=is_ready):
            return self._move(election, winner, now)
        self._socket.cast(now)
        return None

    def _move(self, election: Election, winner: int, now: float) -> Disconnected | None:
        log.info("player %d is the new host", winner)
        for each in self._socket.elections:
            each.ballot = Ballot(VoterState.MOVED, winner)
        if connection := self.home.connection.established:
            connection.abort(Cause.MIGRATED, "this player has gone on with a new host")
            packets, addresses = connection.poll_packets(now), self._socket.host_addresses
            election.goodbye = [(packet, to) for packet in packets for to in addresses]
        self._socket.cast(now, _COPIES)
        self.host_id, self._has_moved, self._is_snapshot_old = winner, True, True
        self.is_searching, self._host_has_left, self._heard_at = False, False, now
        self._silence.restart(now)
        self._seat_kept_until = now + self._timeout + self._grace
        if winner != election.plan.me:
            key, address = election.key_and_address(winner)
            self._replace_home(self._socket.transport_to(address), key)
            return None
        assert self._snapshot
        # From now on the server reads the ballot socket, and this player has no vote.
        election.ends_at, self._election = self._seat_kept_until, None
        try:
            self.local_server, transport = self._network.take_over(self._socket, self._snapshot)
        except Exception as error:
            self._view.role.guard.report(error, "taking over from the host")
            return Disconnected(Cause.MIGRATED, f"this player cannot take over: {error}")
        self._replace_home(transport, self.local_server.key)
        return None

    def _replace_home(self, transport: ClientTransport, key: bytes) -> None:
        """The old transport is left open, because its socket also carries the ballots."""
        self._remove(self.home)
        self.home, old_calls = self._open_first(self._network.wrap(transport), key), self._calls
        self._calls = self.home.calls = ResumableCallQueue(self._view, self.home.receiver)
        self._calls.resume(old_calls)
        self._parts, self._plan_serial = MigrationReceiver(), 0
