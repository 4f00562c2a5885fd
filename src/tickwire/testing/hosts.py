"""Simulated servers on players' machines, for a game with `host_migration`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from tickwire.client.migration.election import BallotSocket
from tickwire.client.migration.follower import MigratingClient
from tickwire.game.game import Game
from tickwire.net.bans import Bans
from tickwire.replication.migration_snapshot import MigrationSnapshot
from tickwire.server.migration.migrating_host import HOST_LEFT
from tickwire.server.room import RoomContext
from tickwire.testing.peers import PeerMachine
from tickwire.testing.scheduler import SERVER, Scheduler
from tickwire.testing.servers import SimulatedServer
from tickwire.transport.client_transports import ClientTransport, QueueTransport
from tickwire.transport.handshake import Entropy
from tickwire.transport.noise import NoiseSuite

_OWN = ("127.0.0.1", 0)
_READ_EVERY = 0.004


class _LocalTransport(QueueTransport):
    """From the host's player to its server. Closing goes on until the last calls are through."""

    finish: Callable[[], bool] | None = None

    def close(self, finish: Callable[[], bool]) -> None:
        self.finish = finish

    def take(self) -> list[bytes]:
        if self.finish and self.finish():
            self.finish = None
        return super().take()


class Hosted:
    """A `Hosting`. It runs while its player's frames are frozen, unless that is for good."""

    def __init__(
        self,
        events: Scheduler,
        server: SimulatedServer,
        machine: PeerMachine,
        ballot_socket: BallotSocket,
        key: bytes,
    ) -> None:
        self.server, self.machine, self.key = server, machine, server.key
        self.stalled_until = 0.0
        self._queue = _LocalTransport("this player's own server", machine.now)
        self.port: ClientTransport = self._queue
        self._events, self._ballot_socket = events, ballot_socket
        assert server.migration
        self._migration = server.migration
        self._migration.host_key = key
        self._serve()

    def leave(self) -> None:
        self._migration.hands_over = True
        self.server.close(HOST_LEFT)
        self.machine.close(lambda: self.server.closed)

    def _serve(self) -> None:
        now, server = self._events.now, self.server
        if self.machine.frozen_until == math.inf or server.closed:
            return
        if now >= self.stalled_until:
            own = [(datagram, _OWN) for datagram in self._queue.take()]
            server.handle_datagrams(self._ballot_socket.receive() + own, now)
            server.advance(now)
            datagrams = server.poll_datagrams()
            self._queue.incoming += [datagram for datagram, to in datagrams if to == _OWN]
            self._ballot_socket.send([each for each in datagrams if each[1] != _OWN])
        due = server.wake_at if server.wake_at > now else math.inf
        self._events.schedule(min(due, now + _READ_EVERY), SERVER, self._serve)


class Hosts:
    """The first player to join is the host. Later ones join whoever has last taken over."""

    def __init__(
        self,
        events: Scheduler,
        server: SimulatedServer,
        password: str | None,
        on_error: Callable[[Exception], None] | None,
        on_move: Callable[[Game], None],
    ) -> None:
        self.server = server
        self._events, self._password = events, password
        self._on_error, self._on_move = on_error, on_move
        self._hosted: Hosted | None = None

    def stall(self, until: float) -> None:
        assert self._hosted
        self._hosted.stalled_until = until

    def join(
        self,
        game: type[Game],
        machine: PeerMachine,
        entropy: Entropy,
        secret: bytes,
        password: str | None,
    ) -> MigratingClient[Any]:
        suite, is_host = NoiseSuite(secret), self._hosted is None
        machine.contact = "the simulated host"
        ballot_socket = BallotSocket(machine)
        if self._hosted is None:
            self._hosted = Hosted(self._events, self.server, machine, ballot_socket, suite.key)
            password = self._password
        machine.contact_address = self._hosted.machine.address
        port = self._hosted.port if is_host else ballot_socket.port()
        end = MigratingClient(game, port, entropy, suite, None, password, self._on_error)
        take_over = partial(self._take_over, game, machine, ballot_socket, entropy, secret)
        end.prepare(ballot_socket, take_over, lambda port: port)
        if is_host:
            end.host_on(self._hosted)
        return end

    def _take_over(
        self,
        game: type[Game],
        machine: PeerMachine,
        ballot_socket: BallotSocket,
        entropy: Entropy,
        secret: bytes,
        migration_snapshot: MigrationSnapshot,
    ) -> Hosted:
        context = RoomContext(machine.now, entropy, Bans(clock=machine.now), self._on_error)
        self.server = SimulatedServer(
            game(), context, secret, self._password, None, migration_snapshot
        )
        self._on_move(self.server.room.game)
        self._hosted = Hosted(self._events, self.server, machine, ballot_socket, self.server.key)
        return self._hosted
