"""A client that follows its match to a new host, or becomes that host."""

import contextlib
import math
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from tickwire.client.client import Client
from tickwire.client.migration.election import Ballot, BallotSocket, Election, VoterState
from tickwire.client.migration.resumable_calls import ResumableCallQueue
from tickwire.client.migration.seat_timer import SeatTimer
from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.events import Request
from tickwire.game.game import Game
from tickwire.game.logs import log
from tickwire.game.player import Player
from tickwire.game.schema.inputs import Input
from tickwire.replication.compression import unpacked
from tickwire.replication.journal import MAX_SERIAL, TOKEN_BYTES
from tickwire.replication.messages import CallMessage, CallReply, MessageType
from tickwire.replication.migration_plan import MigrationPlan
from tickwire.replication.migration_snapshot import MigrationCodec, MigrationSnapshot
from tickwire.replication.migration_transfer import MigrationReceiver
from tickwire.server.migration.migrating_host import DEPOSED
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.connection import Connection, PacketContents
from tickwire.transport.handshake import Entropy
from tickwire.transport.sleep import PauseTimer

G = TypeVar("G", bound=Game)

SILENCE = 2.5
"""After this many seconds with no packet from the host, a guest votes for a new one."""
_ELECTION = 6.0
"""The least time that a guest allows for an election, however short the game's timeout."""
_COPIES = 3
"""How many copies are sent of a ballot that says that this player has moved, or is leaving."""


class LocalHost(Protocol):
    """A server on this player's own machine."""

    server: Any
    port: ClientTransport
    key: bytes

    def leave(self) -> None:
        """Hand the match over, and close."""


class MigratingClient(Client[G]):
    """Make it like a `Client`, on a `BallotSocket`, and call `prepare` before `update`."""

    _CALL_QUEUE = ResumableCallQueue
    _calls: ResumableCallQueue

    def _introduce(self, entropy: Entropy) -> bytes:
        return entropy(TOKEN_BYTES)

    def prepare(
        self,
        ballot_socket: BallotSocket,
        take_over: Callable[[MigrationSnapshot], LocalHost],
        wrap: Callable[[ClientTransport], ClientTransport],
    ) -> None:
        """`take_over` starts a server if this player is elected. `wrap` wraps each later port."""
        self._ballot_socket, self._take_over, self._wrap = ballot_socket, take_over, wrap
        self._codec = MigrationCodec(self._schema)
        self._council: Election | None = None
        self._migration_snapshot: MigrationSnapshot | None = None
        self._migration_snapshot_parts = MigrationReceiver()
        self._hosting: LocalHost | None = None
        self._host = self._version = self._floor = self._will_serial = 0
        self._has_moved = False
        """Whether we have moved to a new host, and still have only the last host's council."""
        self._has_old_migration_snapshot = False
        """Whether our migration snapshot is from an earlier host, so that the next will not build
        on it.
        """
        self._is_lost = False
        """Whether we have lost the host, and are voting for a new one."""
        self._host_has_left = False
        """Whether the host has said that it is leaving, or has restarted."""
        self._heard_at = math.inf
        self._seat_kept_until = -math.inf
        """Until when the host that we last moved to keeps seats for those who have yet to come."""
        self._pauses, self._seat_timer = PauseTimer(), SeatTimer()

    @property
    def _seat_seconds(self) -> float:
        """For how long a silent guest keeps its seat, and so may still wake and vote."""
        return max(_ELECTION, self.game.connection_timeout + self.game.grace_period)

    @property
    def host(self) -> Player | None:
        if self._hosting:
            return self.player
        return self._role.player(self._host) if self._host else None

    @property
    def reconnecting(self) -> bool:
        is_between = self._is_lost or (self.player is not None and self._timeline is None)
        return (is_between and self.error is None) or super().reconnecting

    def close(self) -> None:
        if self._council and self.error is None:
            self._council.ballot = Ballot(VoterState.GONE)
            self._ballot_socket.cast(self._ballot_socket.now(), _COPIES)
        if self.error is None:
            self._calls.send_requests(self._line)
        super().close()
        if self._hosting:
            self._hosting.leave()

    def host_on(self, hosting: LocalHost) -> None:
        """Become the host. From now on the server reads the ballot socket, and this player has no
        vote.
        """
        self._hosting, self.server, self._council = hosting, hosting.server, None

    def _handle(self, received: PacketContents, connection: Connection, now: float) -> None:
        self._heard_at = now
        self._seat_timer.note_packet(connection, now)
        super()._handle(received, connection, now)

    def _play(self, connection: Connection, now: float) -> None:
        super()._play(connection, now)
        if self._timeline:
            self._calls.send(self._line, now)

    def _post(self, call: CallMessage, data: bytes) -> Request[Any] | None:
        if call.rpc.reliable:
            return self._calls.post(self._line, call, data)
        return super()._post(call, data)

    def _redial(self, port: ClientTransport, server_key: bytes) -> None:
        old, self._migration_snapshot_parts, self._will_serial = self._calls, MigrationReceiver(), 0
        super()._redial(port, server_key)
        self._calls.resume(old)

    def _handle_other(self, topic: int, reader: Reader) -> None:
        if topic == MessageType.NUMBERED:
            self._take_numbered(reader)
        elif topic == MessageType.RELEASE:
            self._calls.read_release(reader)
        elif topic == MessageType.MIGRATION_SNAPSHOT_PART:
            for message in self._migration_snapshot_parts.read(reader):
                self._take_migration_snapshot(unpacked(message))
        elif topic != MessageType.MIGRATION_PLAN or self._hosting:
            super()._handle_other(topic, reader)
        elif (will := MigrationPlan.read(reader)).serial > self._will_serial:
            # An earlier host's floor still holds against the migration snapshots of that host.
            self._will_serial, self._floor = will.serial, max(self._floor, will.floor)
            self._take_will(will._replace(floor=self._floor))

    def _take_numbered(self, reader: Reader) -> None:
        serial = reader.below(MAX_SERIAL)
        reader = unpacked(reader.rest())
        message: CallMessage | CallReply
        if (topic := reader.byte()) == MessageType.CALL:
            message = CallMessage.decode(reader, self._schema)
        elif topic in (MessageType.RESULT, MessageType.REFUSAL):
            message = CallReply.decode(reader, refused=topic == MessageType.REFUSAL)
        else:
            raise Malformed(f"message {topic} cannot have a number")
        message.serial = serial
        self._calls.add(message)

    def _take_migration_snapshot(self, reader: Reader) -> None:
        if reader.byte() != MessageType.MIGRATION_SNAPSHOT:
            raise Malformed("the parts of a state make something else")
        self._migration_snapshot = self._codec.read(
            reader, None if self._has_old_migration_snapshot else self._migration_snapshot
        )
        self._has_old_migration_snapshot, self._version = False, self._migration_snapshot.version

    def _take_will(self, will: MigrationPlan) -> None:
        # A new host that was slow to answer may have been given up for lost.
        is_from_new_host = self._council and (self._has_moved or self._council.is_outdated)
        earlier = self._council if is_from_new_host else None
        if earlier:
            earlier.ends_at, earlier.earlier, self._council = self._seat_kept_until, None, None
        if self._council:
            self._council.amend(will)
        else:
            self._council = Election(will, self._ballot_socket.locate)
            self._council.earlier = earlier
            self._ballot_socket.councils.append(self._council)
        self._host, self._has_moved = will.host, False

    def _end(self, ending: Disconnected) -> None:
        """When the connection ends, go on without one for as long as a new host may be found."""
        if self._council and self._council.will.council:
            # A host that knows nothing of us has restarted. One that timed us out is still there.
            has_left = ending.cause is Cause.MIGRATED or self._line.was_reset
            is_told = self._line.connection is not None and self._line.connection.closed_by_peer
            is_silent = ending.cause is Cause.TIMEOUT and not (has_left or is_told)
            self._host_has_left = has_left
            limit = self._seat_seconds if has_left else max(_ELECTION, self.game.connection_timeout)
            if (has_left or is_silent) and self._seat_timer.has_time(limit, self._guard.now):
                return
        with contextlib.suppress(Malformed):
            self._calls.finish(release=ending.cause is not Cause.TIMEOUT)
        super()._end(ending)

    def _run_frame(self, controls: Input | None) -> None:
        line, now = self._line, self._line.port.now()
        pause = self._pauses.measure(now, line.port.clock_offset())
        self._seat_timer.note_pause(pause, line.connection, now)
        self._seat_kept_until -= pause.uncounted
        if now < self._seat_kept_until:
            line.be_patient()
        super()._run_frame(controls)
        if self._council and self.error is None:
            self._vote(self._council, self._guard.now)

    def _vote(self, council: Election, now: float) -> None:
        is_silent = now - self._heard_at > min(SILENCE, self.game.connection_timeout / 2)
        if self._has_moved:
            is_there = not is_silent or council.hears(self._host, now)
            if is_there or self._seat_timer.has_just_woken(now):
                return
            council.strike(self._host)
            self._has_moved, council.is_outdated = False, True
        if is_silent and council.is_alone:
            # No other guest can say whose link has failed, so the relay or the system must.
            is_silent = any(map(self._ballot_socket.has_left, self._ballot_socket.host_addresses))
        council.version = self._version
        has_left = self._host_has_left or council.has_handover
        # A guest who has overslept may follow a new host that still keeps its seat. It must not
        # become one, since the match may have gone on without it.
        has_overslept = self._seat_timer.has_overslept(self._seat_seconds)
        self._is_lost = bool(council.will.council) and (is_silent or has_left or has_overslept)
        is_ready = self._migration_snapshot is not None and not has_overslept
        if backup_host := council.decide(now, is_lost=self._is_lost, is_ready=is_ready):
            self._move(council, backup_host, now)
        else:
            self._ballot_socket.cast(now)

    def _move(self, council: Election, backup_host: int, now: float) -> None:
        log.info("player %d is the new host", backup_host)
        for each in self._ballot_socket.councils:
            each.ballot = Ballot(VoterState.MOVED, backup_host)
        if connection := self._line.connection:
            connection.abort(Cause.MIGRATED, DEPOSED)
            packets = connection.poll_packets(now)
            council.goodbye = [
                (each, to) for each in packets for to in self._ballot_socket.host_addresses
            ]
        self._ballot_socket.cast(now, _COPIES)
        self._host, self._has_moved, self._has_old_migration_snapshot = backup_host, True, True
        self._is_lost, self._host_has_left, self._heard_at = False, False, now
        self._seat_timer.restart(now)
        self._seat_kept_until = now + self.game.connection_timeout + self.game.grace_period
        if backup_host != council.will.me:
            key, address = council.whereabouts(backup_host)
            self._redial(self._wrap(self._ballot_socket.port(address)), key)
            return
        assert self._migration_snapshot
        council.ends_at = self._seat_kept_until
        try:
            hosting = self._take_over(self._migration_snapshot)
        except Exception as error:
            self._guard.report(error, "taking over from the host")
            super()._end(Disconnected(Cause.MIGRATED, f"this player cannot take over: {error}"))
            return
        self.host_on(hosting)
        self._redial(self._wrap(hosting.port), hosting.key)
