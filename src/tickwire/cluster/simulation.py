"""`SimulatedWorld`: real nodes, database and clients, with virtual time and no sockets."""

import math
import os
import tempfile
from pathlib import Path
from typing import Any

from tickwire.backend.service.database import Database, sqlite_url
from tickwire.client.client import Client
from tickwire.cluster.lease_manager import INTERVAL, LEAST_INTERVAL, LeaseManager
from tickwire.cluster.world_server import NO_TICKETS
from tickwire.cluster.zone_host import ZoneHost
from tickwire.game.game import Game
from tickwire.game.schema.errors import UsageError
from tickwire.net.address import DEFAULT_PORT
from tickwire.net.game_lock import game_lock
from tickwire.net.room_contexts import simulated_context
from tickwire.net.room_opener import RoomOpener
from tickwire.server.endpoint import Endpoint
from tickwire.server.room_context import RoomContext
from tickwire.testing.network import SERVER, Machine, VirtualSocket
from tickwire.testing.pipes import Direction, LinkPipe, Mailbox
from tickwire.testing.simulator import NO_SPECTATORS, AnyTicket, SimulatedPlayer, Simulator
from tickwire.testing.virtual_servers import ServerProcess

_CALENDAR = 1e9


class SimulatedNode:
    """A node's endpoint and its lease manager. It is also its own `Bus`."""

    def __init__(self, world: "SimulatedWorld", leases: LeaseManager, context: RoomContext) -> None:
        self.saving = 0.0
        """The time that its lease manager has taken, by the network's `stopwatch`."""
        self.id, self.lease_manager = leases.node.id, leases
        host = f"10.1.0.{len(world.nodes) + 1}"
        leases.node.address = f"{host}:{DEFAULT_PORT}"
        self._world, self.inbox = world, Mailbox()
        self._last_arrival = self._step_at = 0.0
        self.zone_host = ZoneHost(RoomOpener(world.game, world.record), context, leases, self)
        self.endpoint = Endpoint(world.game, context, self.zone_host, leases.secret, world.password)
        socket = VirtualSocket(Machine(world.network, host), port=DEFAULT_PORT)
        self.process = ServerProcess(self.endpoint, socket)
        self._keep_leases()

    @property
    def frozen_until(self) -> float:
        """Set it to stop the node until that time. With infinity, the node crashes."""
        return self.process.stalled_until

    @frozen_until.setter
    def frozen_until(self, time: float) -> None:
        self.process.stall(time)

    @property
    def is_up(self) -> bool:
        """Whether it has neither crashed nor closed. It may be frozen for now."""
        return self.frozen_until < math.inf

    def send(self, node: str | None, data: bytes) -> None:
        for arrival in self._world.bus_pipe.arrivals(data, self._world.now)[:1]:
            self._last_arrival = max(self._last_arrival, arrival)
            for other in self._world.nodes:
                if other is not self and other.is_up and node in (None, other.id):
                    other.inbox.post(data, [self._last_arrival])

    def receive(self) -> list[bytes]:
        return self.inbox.collect(self._world.now)

    @game_lock
    def close(self) -> None:
        """Save, and give the zones up."""
        self.endpoint.close("")
        self._world.finish_work(self.endpoint)
        self.endpoint.give_up(self._world.now)
        self.process.socket.send(self.endpoint.poll_datagrams())
        self.lease_manager.leave()
        self.frozen_until = math.inf

    def _keep_leases(self) -> None:
        """What `WorldServer` does on a thread of its own."""
        network, leases = self._world.network, self.lease_manager
        if not self.is_up:
            self.process.stop()
            return
        network.schedule(network.now + LEAST_INTERVAL, SERVER, self._keep_leases)
        due = 0.0 if leases.has_work.is_set() else self._step_at
        if network.now + 1e-9 >= max(due, self.frozen_until):
            leases.has_work.clear()
            self._step_at, began = network.now + INTERVAL, network.stopwatch()
            leases.step()
            self.saving += network.stopwatch() - began
            if self.zone_host.failure:
                raise self.zone_host.failure


class SimulatedWorld(Simulator[Any]):
    """As `Simulation`, for a world with zones. Players join through the last node that is running.

    `bus` is the link between the nodes, and `record` is a folder that gets a replay of each zone.
    """

    def __init__(
        self,
        game: type[Game],
        seed: int = 0,
        bus: Direction | None = None,
        *,
        password: str | None = None,
        raise_errors: bool = True,
        record: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__(seed, raise_errors)
        self.game, self.password, self.record = game, password, record
        self.nodes: list[SimulatedNode] = []
        self.bus = bus or Direction(delay=0.002, jitter=0.001)
        self.bus_pipe = LinkPipe(self.bus, self.new_rng(), 0.0)
        self._folder = tempfile.TemporaryDirectory()
        url = sqlite_url(Path(self._folder.name, "world.db"))
        self.database = Database(url, lambda: _CALENDAR + self.now)

    @property
    def games(self) -> list[Any]:
        """One for each zone whose node is awake, and whose lease is good."""
        return [
            zone.game
            for node in self._awake
            for zone in node.zone_host.zones.values()
            if (lease := node.lease_manager.leases.get(zone.game.zone.id))
            and lease.until > self.database.clock()
        ]

    @property
    def _awake(self) -> list[SimulatedNode]:
        return [node for node in self.nodes if node.frozen_until <= self.now]

    @game_lock
    def add_node(self) -> SimulatedNode:
        leases = LeaseManager(self.game, self.database, None, f"{len(self.nodes) + 1:04}")
        entropy = self.new_rng().randbytes
        context = simulated_context(lambda: self.now, entropy, leases.bans, self._on_error)
        self.nodes.append(SimulatedNode(self, leases, context))
        return self.nodes[-1]

    def _admit(
        self, player: SimulatedPlayer, ticket: AnyTicket | None, *, spectate: bool, host: bool
    ) -> Client[Any]:
        if ticket:
            raise UsageError(f"a world takes no tickets: {NO_TICKETS}")
        if spectate:
            raise UsageError(NO_SPECTATORS)
        if host:
            raise UsageError("a world runs on nodes, and has no host")
        if not self._awake:
            raise UsageError("no node is running, so call add_node() first")
        return self._connect(player, self._awake[-1].process.socket.address)

    def stall(self, seconds: float) -> None:
        """Freeze every node for this long. Datagrams wait for them."""
        for node in self.nodes:
            node.frozen_until = max(node.frozen_until, self.now + seconds)

    @game_lock
    def close(self) -> None:
        """Finish any replays, and delete the database."""
        for node in self.nodes if self.record else ():
            node.endpoint.close("the simulation has ended")
        self.database.close()
        self._folder.cleanup()
