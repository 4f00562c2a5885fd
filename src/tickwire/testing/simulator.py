"""What `Simulation` and `SimulatedWorld` share: a network, players on it, and their frames."""

import abc
import contextlib
import ipaddress
import itertools
import math
import random
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_args

from tickwire.client.client import Client
from tickwire.client.migration.election import BallotSocket
from tickwire.game.account import Ticket
from tickwire.game.closeable import Closeable
from tickwire.game.game import Game, schema_of
from tickwire.game.logs import log
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.inputs import Input
from tickwire.net.address import Address
from tickwire.net.client_builder import build_client
from tickwire.net.game_lock import game_lock
from tickwire.net.identity import Identity
from tickwire.net.peer import Peer
from tickwire.p2p.desync import Desync
from tickwire.replication.migration_snapshot import MigrationSnapshot
from tickwire.server.endpoint import Endpoint
from tickwire.testing.link import Link
from tickwire.testing.network import FRAME, Machine, VirtualNetwork, VirtualSocket
from tickwire.testing.streams import VirtualStreamTransport
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.closing import Disconnected
from tickwire.transport.datagram_sockets import SocketTransport
from tickwire.transport.handshake import Entropy
from tickwire.transport.noise import NoiseSuite
from tickwire.transport.origins import address_of
from tickwire.transport.plaintext import PlaintextSuite
from tickwire.transport.room_requests import RoomChoice, RoomRequest, request_for
from tickwire.transport.stream_framing import TransportName
from tickwire.transport.tickets import Admitting, SignedTicket

G = TypeVar("G", bound=Game)
AnyTicket = Ticket | str | Admitting

_FIRST_HOST = ipaddress.ip_address("10.0.0.1")
_SCHEMES = {"udp": "udp", "tcp": "tcp", "websocket": "wss"}
NO_SPECTATORS = "spectate is for peers. Under a server, give a player no entities"
_EVENTS_PER_LOCK = 16
"""Other threads get their turn at the game lock this often. Taking it for each event is slow."""


@dataclass
class SimulatedPlayer:
    """A player's machine and what they gave to `join`, as the `ClientNetwork` of their client."""

    machine: Machine
    game: type[Game]
    entropy: Entropy
    secret: bytes
    password: str | None
    transport: TransportName
    hello: bytes
    room: tuple[str, RoomRequest] = ("", RoomRequest())
    socket: VirtualSocket | None = None
    start_server: Callable[[BallotSocket, MigrationSnapshot], Endpoint] | None = None

    def transport_to(self, address: Address, udp: ClientTransport | None) -> ClientTransport:
        server = address_of(address.host, address.port)
        if self.transport == "udp":
            return udp or SocketTransport(VirtualSocket(self.machine, server))
        return VirtualStreamTransport(self.machine, server, self.transport)

    def wrap(self, transport: ClientTransport) -> ClientTransport:
        return transport

    def take_over(
        self, socket: BallotSocket, snapshot: MigrationSnapshot
    ) -> tuple[Endpoint, ClientTransport]:
        assert self.start_server
        assert self.socket
        server = self.start_server(socket, snapshot)
        return server, self.transport_to(Address(*self.socket.local_address), None)


class Simulator(Closeable, abc.ABC, Generic[G]):
    """Runs players' frames on a virtual network. A subclass supplies what they join."""

    game: Any

    def __init__(self, seed: int, raise_errors: bool) -> None:
        self.network = VirtualNetwork()
        self._rng = random.Random(seed)
        self._errors: list[Exception] = []
        self._on_error = self._errors.append if raise_errors else None
        self._machines: weakref.WeakKeyDictionary[Any, Machine] = weakref.WeakKeyDictionary()
        self._joined = 0
        self.is_running = False
        """Whether the caller is code that the simulation runs, such as a game's or a `play`."""
        self._players_talk = False
        """Whether players send each other datagrams, as peers and the guests of a host do."""

    @property
    def now(self) -> float:
        return self.network.now

    def machine_of(self, client: Client[Any] | Peer[Any]) -> Machine:
        return self._machines[client]

    @game_lock
    def join(
        self,
        link: Link | None = None,
        play: Callable[[Client[G]], Input | None] | None = None,
        fps: float = 60,
        *,
        hello: Any = None,
        game: type[G] | None = None,
        room: RoomChoice = "",
        room_password: str | None = None,
        password: str | None = None,
        identity: Identity | None = None,
        address: str | None = None,
        spectate: bool = False,
        transport: TransportName = "udp",
        ticket: AnyTicket | None = None,
        host: bool = False,
    ) -> Client[G]:
        """Add a client or a peer, which connects as time runs. `play` gives each frame's controls.

        If its connection fails or ends, its frames stop and its `error` says why. Each has an IP
        address of its own, unless it is given one. With "websocket" it plays as a browser does.
        A `ticket` is what `tw.connect` takes, from a simulated backend, and leads to the server and
        room that it names; or a `Ticket`, which is signed as if by the server's backend. With
        `host_migration`, the first to join may be the `host`: the server is then on its machine,
        and goes when it closes or crashes.
        """
        if not 0 < fps < math.inf:
            raise ValueError(f"fps must be a positive number, not {fps}")
        if transport not in get_args(TransportName):
            raise ValueError(f"transport must be 'udp', 'tcp' or 'websocket', not {transport!r}")
        cls = game or (self.game if isinstance(self.game, type) else type(self.game))
        said = b"" if spectate else schema_of(cls).hello.encode(hello)
        wanted = request_for(room, room_password)
        player = self._new_player(cls, link, address, identity, password)
        player.transport, player.hello, player.room = transport, said, wanted
        client = self._admit(player, ticket, spectate=spectate, host=host)
        self._machines[client], self._joined = player.machine, self._joined + 1
        self._run_frames(client, player.machine, play, fps)
        return client

    def _new_player(
        self,
        game: type[Game],
        link: Link | None = None,
        address: str | None = None,
        identity: Identity | None = None,
        password: str | None = None,
    ) -> SimulatedPlayer:
        ip = str(_FIRST_HOST + self._joined if address is None else ipaddress.ip_address(address))
        machine = Machine(self.network, ip, link or Link(), self.new_rng())
        entropy = self.new_rng().randbytes
        secret = identity.secret if identity else entropy(32)
        return SimulatedPlayer(machine, game, entropy, secret, password, "udp", b"")

    @abc.abstractmethod
    def _admit(
        self, player: SimulatedPlayer, ticket: AnyTicket | None, *, spectate: bool, host: bool
    ) -> Client[G]:
        """Make the player's client or peer, or raise an error for an option that cannot apply."""

    def new_rng(self) -> random.Random:
        """A further source of randomness, which follows from the seed."""
        return random.Random(self._rng.random())

    def _connect(
        self,
        player: SimulatedPlayer,
        server: Any,
        ticket: SignedTicket | None = None,
        host: Endpoint | None = None,
    ) -> Client[G]:
        """Build a client as `tw.connect` does."""
        suite = (PlaintextSuite if player.transport == "websocket" else NoiseSuite)(player.secret)
        scheme, (name, request) = _SCHEMES[player.transport], player.room
        address = Address(server[0], server[1], scheme=scheme, room=name, room_request=request)
        given = player.game, player, address, suite, player.password, ticket
        return Client(build_client(*given, hello=player.hello, host=host, on_error=self._on_error))

    def _run_frames(self, client: Client[G], machine: Machine, play: Any, fps: float) -> None:
        began, frames, network = self.now, itertools.count(1), self.network

        def frame() -> None:
            is_awake = network.now >= machine.frozen_until
            if machine.has_crashed:
                machine.unbind(*machine.addresses)
                return
            if is_awake and machine.closing:
                machine.finish_closing()
            if client.error is None or machine.closing:
                network.schedule(began + next(frames) / fps, FRAME, frame)
            if is_awake and client.error is None:
                controls = play(client) if play else None
                try:
                    client.update(controls)
                except Disconnected as error:
                    if isinstance(error, Desync) and self._on_error:
                        self._on_error(error)

        network.schedule(began, FRAME, frame)

    def run(self, seconds: float) -> None:
        """Let time pass. `1 / tick_rate` is exactly one tick."""
        if not 0 <= seconds < math.inf:
            raise ValueError(f"cannot run for {seconds} seconds")
        end, rate = self.now + seconds, self.game.tick_rate
        if abs(end * rate - round(end * rate)) < 1e-6:
            end = round(end * rate) / rate
        self._run_to(end, None)

    def run_until(self, is_done: Callable[[], object], seconds: float) -> bool:
        """Let time pass until `is_done()` is true, or for `seconds`. Returns whether it is."""
        if not 0 <= seconds < math.inf:
            raise ValueError(f"cannot run for {seconds} seconds")
        self._run_to(self.now + seconds, is_done)
        return bool(is_done())

    def _run_to(self, end: float, is_done: Callable[[], object] | None) -> None:
        with self._running():
            while True:
                with game_lock:
                    for _ in range(_EVENTS_PER_LOCK):
                        if (is_done and is_done()) or not self.network.run_next(end):
                            return
                        self._raise_errors()

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        was_running, self.is_running = self.is_running, True
        try:
            yield
        finally:
            self.is_running = was_running

    def report_error(self, error: BaseException) -> None:
        """Have `run` raise an error, or log it if the simulation does not raise errors."""
        if self._on_error and isinstance(error, Exception):
            self._on_error(error)
        else:
            log.error("a part of the simulation failed", exc_info=error)

    def finish_work(self, server: Endpoint, game: type[Game] | None = None) -> None:
        """Let time pass while a server that is closing waits for its games' async work."""
        give_up_at = self.now + (game or self.game).async_stop_timeout + 1
        while server.has_async_work and self.now < give_up_at:
            self.run(1 / self.game.tick_rate)

    def freeze(self, client: Client[Any] | Peer[Any], seconds: float = math.inf) -> None:
        """Stop a client's frames, as dragging its window does. By default for good: a crash."""
        if not (machine := self._machines[client]).has_crashed:
            machine.frozen_until = self.now + seconds

    @abc.abstractmethod
    def stall(self, seconds: float) -> None: ...

    def separate(
        self,
        first: Client[Any] | Peer[Any],
        second: Client[Any] | Peer[Any],
        seconds: float = math.inf,
    ) -> None:
        """Let nothing pass between these two for so long, while each can still reach the others."""
        if not self._players_talk:
            raise UsageError("only peers, or the players of a host, can be separated")
        one, other = self._machines[first], self._machines[second]
        one.cut_until[other] = other.cut_until[one] = self.now + seconds

    def _raise_errors(self) -> None:
        if self._errors:
            first = self._errors[0]
            self._errors.clear()
            raise first
