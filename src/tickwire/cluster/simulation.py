"""`SimulatedWorld`: real nodes, database and clients, with virtual time and no sockets."""

import itertools
import math
import random
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from tickwire.backend.service.database import Database, sqlite_url
from tickwire.client.zone_client import ZoneClient
from tickwire.cluster.lease_manager import INTERVAL
from tickwire.cluster.world_server import lease_manager_for
from tickwire.cluster.zone_host import ZoneHost
from tickwire.game.game import Game
from tickwire.game.schema.inputs import Input
from tickwire.net.identity import Identity
from tickwire.net.room_opener import RoomOpener
from tickwire.server.endpoint import Endpoint
from tickwire.server.room import RoomContext
from tickwire.testing.link import Link
from tickwire.testing.pipes import Direction, LinkPipe, Mailbox
from tickwire.testing.scheduler import DATAGRAM, FRAME, SERVER, Scheduler
from tickwire.transport.client_transports import QueueTransport
from tickwire.transport.closing import Disconnected
from tickwire.transport.noise import NoiseSuite

_CALENDAR = 1e9
_LONGEST_NAP = 0.004


class SimulatedNode:
    def __init__(self, world: "SimulatedWorld", number: int) -> None:
        self.frozen_until = 0.0
        """For ever, it has crashed."""
        self.busy = self.saving = 0.0
        """By the world's `stopwatch`: the time in its zones, and in its lease manager."""
        self.lease_manager = lease_manager = lease_manager_for(world.game, world.database, None)
        lease_manager.node, lease_manager.address, lease_manager.wake = (
            f"{number:04}",
            f"10.1.0.{number}:7777",
            self._wake,
        )
        self.mail, self.datagrams, self._world = Mailbox(), Mailbox(), world
        self._last_letter = self._step_at = 0.0
        entropy, clock = random.Random(world.rng.random()).randbytes, lambda: world.now
        context = RoomContext(clock, entropy, lease_manager.bans, world.errors.append)
        games, calendar = RoomOpener(world.game).open_game, world.database.clock
        self.zone_host = ZoneHost(games, context, lease_manager, self, calendar)
        self.endpoint = Endpoint(
            world.game, context, self.zone_host, lease_manager.constants.secret
        )
        self._serve()

    @property
    def is_up(self) -> bool:
        """Though it may be frozen for now."""
        return self.frozen_until < math.inf

    def _wake(self) -> None:
        self._step_at = min(self._step_at, self._world.now + 0.05)

    def send(self, node: str | None, data: bytes) -> None:
        for arrival in self._world.bus_pipe.arrivals(data, self._world.now)[:1]:
            self._last_letter = max(self._last_letter, arrival)
            for other in self._world.nodes:
                if other is not self and node in (None, other.lease_manager.node) and other.is_up:
                    other.mail.post(data, [self._last_letter])

    def receive(self) -> list[bytes]:
        return self.mail.collect(self._world.now)

    def close(self) -> None:
        """Save, and give the zones up."""
        self.endpoint.close("")
        self.endpoint.give_up(self._world.now)
        self._transmit()
        self.lease_manager.leave()
        self.frozen_until = math.inf

    def _serve(self) -> None:
        world, endpoint = self._world, self.endpoint
        if (now := world.now) >= self.frozen_until:
            arrived, began = self.datagrams.collect(now), world.stopwatch()
            endpoint.handle_datagrams(arrived, now)
            endpoint.advance(now)
            self.busy += world.stopwatch() - began
            self._transmit()
            if now >= self._step_at:
                self._step_at, began = now + INTERVAL, world.stopwatch()
                self.lease_manager.step()
                self.saving += world.stopwatch() - began
            if self.zone_host.failure:
                raise self.zone_host.failure
        if self.is_up:
            due = endpoint.wake_at + 1e-7 if endpoint.wake_at > now else math.inf
            world.events.schedule(min(due, now + _LONGEST_NAP), SERVER, self._serve)

    def _transmit(self) -> None:
        for datagram, address in self.endpoint.poll_datagrams():
            if port := self._world.ports.get(address):
                port.mailbox.post(datagram, port.down.arrivals(datagram, self._world.now))


class _SimulatedTransport(QueueTransport):
    def __init__(self, world: "SimulatedWorld", host: str, link: Link, name: str) -> None:
        super().__init__(name, lambda: world.now)
        rng = random.Random(world.rng.random())
        self.up, self.down = LinkPipe(link.up, rng, world.now), LinkPipe(link.down, rng, world.now)
        self.mailbox, self._world, self._address = Mailbox(), world, (host, next(world.numbers))
        world.ports[self._address] = self

    def send(self, datagram: bytes) -> None:
        for node in self._world.nodes:
            if node.lease_manager.address == self.name and node.is_up:
                arrivals = self.up.arrivals(datagram, self.now())
                node.datagrams.post((datagram, self._address), arrivals)

    def receive(self) -> list[bytes]:
        return self.mailbox.collect(self.now())

    def close(self, finish: Callable[[], bool]) -> None:
        finish()
        self._world.ports.pop(self._address, None)


@dataclass
class SimulatedWorld:
    """An exception in game code is raised from `run`. `bus` is the link between its nodes."""

    game: type[Game]
    seed: int = 0
    bus: Direction = field(default_factory=lambda: Direction(delay=0.002, jitter=0.001))

    def __post_init__(self) -> None:
        self.events, self.rng, self.numbers = (
            Scheduler(),
            random.Random(self.seed),
            itertools.count(1),
        )
        self.nodes: list[SimulatedNode] = []
        self.ports: dict[Any, _SimulatedTransport] = {}
        self.stopwatch: Callable[[], float] = float
        self.errors: list[Exception] = []
        self.bus_pipe = LinkPipe(self.bus, random.Random(self.rng.random()), 0.0)
        self._folder = tempfile.TemporaryDirectory()
        self.database = Database(
            sqlite_url(Path(self._folder.name, "world.db")), lambda: _CALENDAR + self.now
        )

    @property
    def now(self) -> float:
        return self.events.now

    @property
    def games(self) -> list[Any]:
        """One for each zone whose node is awake, and whose lease is good."""
        awake = [node for node in self.nodes if node.frozen_until <= self.now]
        return [
            core.game
            for node in awake
            for core in node.zone_host.zones.values()
            if (lease := node.lease_manager.leases.get(core.game.zone.id))
            and lease.until > self.database.clock()
        ]

    def add_node(self) -> SimulatedNode:
        self.nodes.append(SimulatedNode(self, len(self.nodes) + 1))
        return self.nodes[-1]

    def join(
        self,
        link: Link | None = None,
        play: Callable[[Any], Input | None] | None = None,
        fps: float = 60,
        identity: Identity | None = None,
    ) -> ZoneClient[Any]:
        """As `Simulation.join`, through the last node that is running."""
        entropy, number = random.Random(self.rng.random()).randbytes, next(self.numbers)
        reach = partial(
            _SimulatedTransport, self, f"10.2.{number >> 8 & 255}.{number & 255}", link or Link()
        )
        door = [node for node in self.nodes if node.frozen_until <= self.now][
            -1
        ].lease_manager.address
        suite = NoiseSuite(identity.secret if identity else entropy(32))
        client: ZoneClient[Any] = ZoneClient(
            self.game, reach(door), entropy, suite, None, None, self.errors.append
        )
        client.prepare(reach)

        def frame() -> None:
            try:
                client.update(play(client) if play else None)
            except Disconnected:
                return
            self.events.schedule(self.now + 1 / fps, FRAME, frame)

        self.events.schedule(self.now, DATAGRAM, frame)
        return client

    def run(self, seconds: float) -> None:
        end = self.now + seconds
        while self.events.run_next(end):
            if self.errors:
                raise self.errors.pop(0)

    def close(self) -> None:
        self.database.close()
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
