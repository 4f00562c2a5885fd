"""`Simulation`: a real server and real clients, or real peers, with virtual time and no sockets."""

import ipaddress
import itertools
import math
import os
import random
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar, cast, get_args

from tickwire.client.client import Client
from tickwire.game.accounts import Ticket
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.frames import initial_fields
from tickwire.game.game import Game, schema_of
from tickwire.game.player import PlayerCache
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.inputs import Input
from tickwire.net.bans import Bans
from tickwire.net.game_lock import game_lock
from tickwire.net.identity import Identity
from tickwire.net.peer import Peer
from tickwire.net.replays import new_replay_file, scratch_file
from tickwire.p2p.desync import Desync
from tickwire.p2p.match_rules import MatchRules
from tickwire.p2p.peer_core import PeerSetup
from tickwire.p2p.peer_match import PeerMatch
from tickwire.p2p.turns import TOKEN_BYTES
from tickwire.replication.replay_file import MODES
from tickwire.server.room import RoomContext
from tickwire.server.server_stats import ServerStats
from tickwire.testing.hosts import Hosts
from tickwire.testing.link import Link
from tickwire.testing.peers import PeerMachine, SimulatedPeer
from tickwire.testing.scheduler import FRAME, Machine, Scheduler
from tickwire.testing.servers import SimulatedServer
from tickwire.testing.star import ClientMachine, Star
from tickwire.testing.streams import StreamMachine
from tickwire.transport.closing import Disconnected
from tickwire.transport.noise import NoiseSuite
from tickwire.transport.plaintext import PlaintextSuite
from tickwire.transport.stream_framing import TransportName
from tickwire.transport.ticket_signing import TicketIssuer, TicketVerifier
from tickwire.transport.tickets import SignedTicket, TicketClaims

G = TypeVar("G", bound=Game)
Path = str | os.PathLike[str]

_ISSUER = TicketIssuer(bytes(32))
_FIRST_HOST = ipaddress.ip_address("10.0.0.1")


class Simulation(Generic[G]):
    """The same seed gives the same run. `rules` are the options of a `tw.Peer` that starts a match.

    An exception in game code is raised from `run`, and so is a `tw.Desync`, unless `raise_errors`
    is false; then it is logged, as it would really be.
    """

    @game_lock
    def __init__(
        self,
        game: type[G] | G,
        seed: int = 0,
        *,
        mode: str = "server",
        password: str | None = None,
        raise_errors: bool = True,
        record: Path | None = None,
        **rules: Any,
    ) -> None:
        if mode not in MODES:
            raise ValueError(f"mode must be 'server', 'rollback' or 'lockstep', not {mode!r}")
        if mode == "server" and rules:
            raise TypeError(f"{next(iter(rules))} is not an option of a simulated server")
        schema_of(game)
        self.game: G = game if isinstance(game, Game) else game()
        """The latest server's, or the first peer's. A test may change it between runs."""
        self.peers: list[Peer[G]] = []
        self._events = Scheduler()
        self._rng = random.Random(seed)
        self._errors: list[Exception] = []
        self._on_error = self._errors.append if raise_errors else None
        self._numbers: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._machines: dict[int, Any] = {}
        """Of those whose frames have not stopped for good."""
        self._count = itertools.count()
        self._password, self._record = password, record
        self.bans = Bans(clock=lambda: self.now)
        self._star: Star | Hosts | None = None
        self._started: PeerMatch | None = None
        entropy = random.Random(self._rng.random()).randbytes
        if mode == "server":
            secret = entropy(32)
            context = RoomContext(lambda: self.now, entropy, self.bans, self._on_error)
            with new_replay_file(record) as file:
                server = SimulatedServer(self.game, context, secret, password, file)
            server.take_tickets(gate := TicketVerifier("", lambda: 0.0, required=False))
            gate.issuer = _ISSUER.public
            self._star = Star(self._events, server, self._machines)
        else:
            self._match_rules = MatchRules(mode, **rules)
            if self._match_rules.players == 1:
                origin = entropy(TOKEN_BYTES) + initial_fields(self.game)
                self._started = PeerMatch(
                    self.game, origin, ErrorGuard(self._on_error), PlayerCache()
                )
        self._raise_errors()

    @property
    def now(self) -> float:
        return self._events.now

    @property
    def stats(self) -> ServerStats:
        return self._server.stats

    @property
    def _server(self) -> SimulatedServer:
        if self._star is None:
            raise UsageError("peer to peer, there is no server")
        return self._star.server

    @game_lock
    def join(
        self,
        link: Link | None = None,
        play: Callable[[Client[G]], Input | None] | None = None,
        fps: float = 60,
        *,
        game: type[G] | None = None,
        password: str | None = None,
        identity: Identity | None = None,
        address: str | None = None,
        spectate: bool = False,
        transport: TransportName = "udp",
        ticket: Ticket | None = None,
        host: bool = False,
    ) -> Client[G]:
        """Add a client or a peer, which connects as time runs. `play` gives each frame's controls.

        If its connection fails or ends, its frames stop and its `error` says why. Each has an IP
        address of its own, unless it is given one. With "websocket" it plays as a browser does.
        A `ticket` is signed as if by the server's backend. With `host_migration`, the first to join
        may be the `host`: the server is then on its machine, and goes when it closes or crashes.
        """
        if not 0 < fps < math.inf:
            raise ValueError(f"fps must be a positive number, not {fps}")
        if host:
            self._let_host()
        has_streams = isinstance(self._star, Star)
        if transport not in (get_args(TransportName) if has_streams else ["udp"]):
            allowed = "'udp', 'tcp' or 'websocket'" if has_streams else "'udp' for a peer or a host"
            raise ValueError(f"transport must be {allowed}, not {transport!r}")
        number = next(self._count)
        ip = str(_FIRST_HOST + number if address is None else ipaddress.ip_address(address))
        place = ip, number, link or Link(), random.Random(self._rng.random())
        entropy = random.Random(self._rng.random()).randbytes
        secret, cls = identity.secret if identity else entropy(32), game or type(self.game)
        machine: Machine
        if ticket and not has_streams:
            raise UsageError("tickets are for a server that is not a player's")
        if self._star is None:
            machine = PeerMachine(self._events, self._machines, *place)
            setup = PeerSetup(self._match_rules, entropy, secret, self.bans, scratch_file, password)
            setup.spectate, setup.on_error = spectate, self._on_error
            end = cast(Client[G], self._add_peer(cls, machine, setup))
        elif spectate:
            raise UsageError("spectate is for peers. Under a server, give a player no entities")
        elif isinstance(self._star, Hosts):
            machine = PeerMachine(self._events, self._machines, *place)
            end = self._star.join(cls, machine, entropy, secret, password)
        else:
            machine = port = (
                ClientMachine(self._star, *place)
                if transport == "udp"
                else StreamMachine(self._star, transport, *place)
            )
            suite = PlaintextSuite(secret) if transport == "websocket" else NoiseSuite(secret)
            signed = self._signed(ticket, number)
            end = Client(cls, port, entropy, suite, None, password, self._on_error, signed)
        self._numbers[end], self._machines[number] = number, machine
        self._run_frames(end, machine, play, fps)
        return end

    def _let_host(self) -> None:
        star = self._star
        if not (isinstance(star, Star) and star.server.migration) or self._numbers:
            raise UsageError("host is for the first to join a game that has host_migration")
        star.stall(math.inf)
        on_move = partial(setattr, self, "game")
        self._star = Hosts(self._events, star.server, self._password, self._on_error, on_move)

    def _signed(self, ticket: Ticket | None, number: int) -> SignedTicket | None:
        return _ISSUER.sign(TicketClaims(ticket, "", "", str(number), math.inf)) if ticket else None

    def _add_peer(self, game: type[G], machine: PeerMachine, setup: PeerSetup) -> Peer[G]:
        """Each joins through the earliest that is still running, or else through the first."""
        if self.peers:
            running = [
                m for m in self._machines.values() if not m.finish and m.frozen_until <= self.now
            ]
            machine.contact = "the simulated match"
            machine.contact_address = running[0].address if running else (str(_FIRST_HOST), 1)
            self.peers.append(SimulatedPeer(game, machine, setup))
        else:
            setup.password, setup.started = self._password, self._started
            with new_replay_file(self._record) as setup.record:
                self.peers.append(SimulatedPeer(self.game, machine, setup))
        return self.peers[-1]

    def _run_frames(self, end: Any, machine: Machine, play: Any, fps: float) -> None:
        began, frames = self.now, itertools.count(1)

        def frame() -> None:
            awake = self.now >= machine.frozen_until
            if machine.frozen_until == math.inf or (awake and machine.finish and machine.finish()):
                del self._machines[machine.number]
                return
            self._events.schedule(began + next(frames) / fps, FRAME, frame)
            if awake and not machine.finish:
                self._run_frame(end, play(end) if play else None)

        self._events.schedule(began, FRAME, frame)

    def _run_frame(self, end: Any, controls: Input | None) -> None:
        try:
            end.update(controls)
        except Disconnected as error:
            if isinstance(error, Desync) and self._on_error:
                self._on_error(error)

    def run(self, seconds: float) -> None:
        """Let time pass. `1 / tick_rate` is exactly one tick."""
        if not 0 <= seconds < math.inf:
            raise ValueError(f"cannot run for {seconds} seconds")
        end, rate = self.now + seconds, self.game.tick_rate
        if abs(end * rate - round(end * rate)) < 1e-6:
            end = round(end * rate) / rate
        while self._events.run_next(end):
            self._raise_errors()

    def freeze(self, client: Client[Any] | Peer[Any], seconds: float = math.inf) -> None:
        """Stop a client's frames, as dragging its window does. By default for good: a crash."""
        if machine := self._machines.get(self._numbers[client]):
            machine.frozen_until = self.now + seconds

    def stall(self, seconds: float) -> None:
        """Stop the server, or the first peer, for this long. Datagrams wait for it."""
        if self._star:
            self._star.stall(self.now + seconds)
        elif self.peers:
            self.freeze(self.peers[0], seconds)

    def separate(
        self,
        first: Client[Any] | Peer[Any],
        second: Client[Any] | Peer[Any],
        seconds: float = math.inf,
    ) -> None:
        """Let nothing pass between these two for so long, while each can still reach the others."""
        if isinstance(self._star, Star):
            raise UsageError("only peers, or the players of a host, can be separated")
        one, other = (self._machines[self._numbers[each]] for each in (first, second))
        one.cut_until[other] = other.cut_until[one] = self.now + seconds

    @game_lock
    def close(self) -> None:
        """Stop the server, or every peer. That finishes the replay, if one is being recorded."""
        if self._star:
            self._star.server.close("the simulation has ended")
        for peer in self.peers:
            peer.close()

    def _raise_errors(self) -> None:
        if self._errors:
            first, *_ = self._errors
            self._errors.clear()
            raise first
