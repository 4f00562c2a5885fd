"""`Simulation`: a real server and real clients, or real peers, with virtual time and no sockets."""

import contextlib
import ipaddress
import os
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from tickwire.client.client import Client
from tickwire.client.migration.election import BallotSocket
from tickwire.client.room_search import RoomSearch
from tickwire.game.account import Ticket
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.game import Game, schema_of
from tickwire.game.player import PlayerCache
from tickwire.game.room_listing import Details
from tickwire.game.schema.errors import UsageError
from tickwire.game.tasks import refuse_between_peers
from tickwire.game.world_frames import initial_fields
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.bans import Bans
from tickwire.net.game_lock import LockedFrames, game_lock
from tickwire.net.peer import Peer
from tickwire.net.replays import new_replay_file, scratch_file
from tickwire.net.room_contexts import simulated_context
from tickwire.net.room_opener import RoomOpener
from tickwire.net.save_file import SaveFile, real_path
from tickwire.p2p.match_rules import MatchRules
from tickwire.p2p.peer_core import PeerCore
from tickwire.p2p.peer_match import PeerMatch
from tickwire.p2p.peer_setup import PeerSetup
from tickwire.p2p.turns import TOKEN_BYTES
from tickwire.replication.migration_snapshot import MigrationSnapshot
from tickwire.replication.replay_file import MODES
from tickwire.server.endpoint import Endpoint
from tickwire.server.server_stats import ServerStats
from tickwire.testing.network import Machine, VirtualSocket
from tickwire.testing.simulator import NO_SPECTATORS, AnyTicket, SimulatedPlayer, Simulator
from tickwire.testing.virtual_servers import ServerProcess, SimulatedRoomServer, SimulatedServer
from tickwire.testing.virtual_tickets import SimulatedVerifier, sign
from tickwire.transport.noise import NoiseSuite
from tickwire.transport.origins import address_of
from tickwire.transport.room_requests import RoomInfo, RoomRequest, list_request
from tickwire.transport.tickets import PREFIX, ticket_text

G = TypeVar("G", bound=Game)

_FIRST_SERVER = ipaddress.ip_address("10.1.0.1")
_NO_BACKEND_FOR_HOSTS = (
    "a host that can be replaced cannot have a backend, whose tickets the next could not check"
)
_save_files: weakref.WeakValueDictionary[Path, SaveFile] = weakref.WeakValueDictionary()


@contextlib.contextmanager
def _opened_save(path: str | os.PathLike[str] | None) -> Iterator[SaveFile | None]:
    """It stays open unless the block fails. An earlier simulation that still has the file counts as
    a server that has crashed, and writes no more.
    """
    if path is None:
        yield None
        return
    if earlier := _save_files.get(real_path(path)):
        earlier.close()
    file = _save_files[real_path(path)] = SaveFile(path)
    try:
        yield file
    except BaseException:
        file.close()
        raise


class _SimulatedPeer(Peer[G]):
    """A `tw.Peer` on a virtual socket."""

    def __init__(self, game: type[G] | G, port: int, setup: PeerSetup) -> None:
        self.port, self.invite = port, ""
        PeerCore.__init__(self, game, setup, LockedFrames)


class Simulation(Simulator[G]):
    """Runs one match in virtual time. The same seed gives the same run.

    With `rooms`, it runs a server of many, as `tw.RoomServer` does. `rules` are the options of a
    `tw.Peer` that starts a match.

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
        rooms: bool = False,
        password: str | None = None,
        raise_errors: bool = True,
        record: str | os.PathLike[str] | None = None,
        save: str | os.PathLike[str] | None = None,
        **rules: Any,
    ) -> None:
        if mode not in MODES:
            raise ValueError(f"mode must be 'server', 'rollback' or 'lockstep', not {mode!r}")
        if mode == "server" and rules:
            raise TypeError(f"{next(iter(rules))} is not an option of a simulated server")
        if mode != "server" and save is not None:
            raise ValueError("save is for a server. Peers have none, but can record a replay")
        if rooms and not (mode == "server" and isinstance(game, type)):
            raise ValueError("rooms are for a server, which needs the game's class")
        async_names = schema_of(game).async_names
        refuse_between_peers([] if mode == "server" else async_names)
        super().__init__(seed, raise_errors)
        self.game: G = game if isinstance(game, Game) else game()
        """The latest server's, or the first peer's. A test may change it between runs. With
        `rooms` it never runs, and those that do are in `self.rooms`.
        """
        self.peers: list[Peer[G]] = []
        self.bans = Bans(clock=lambda: self.now)
        self._password, self._record = password, record
        self.has_password = bool(password)
        self._process: ServerProcess | None = None
        self._peer_sockets: dict[Peer[G], VirtualSocket] = {}
        self._started: PeerMatch | None = None
        self._save: SaveFile | None = None
        self._room_server: SimulatedRoomServer | None = None
        self._added: list[ServerProcess] = []
        self._before_close: Callable[[], None] | None = None
        self._after_close: Callable[[], None] | None = None
        entropy = self.new_rng().randbytes
        if mode == "server":
            secret = entropy(32)
            context = simulated_context(lambda: self.now, entropy, self.bans, self._on_error)
            server: Endpoint
            if rooms:
                opener = RoomOpener(type(self.game), record, save)
                server = self._room_server = SimulatedRoomServer(opener, context, secret, password)
            else:
                with _opened_save(save) as self._save, new_replay_file(record) as file:
                    given = self.game, context, secret, password, file
                    server = SimulatedServer(*given, save=self._save)
            self._process = self._serve(server, 0)
        else:
            self._rules, self._players_talk = MatchRules(mode, **rules), True
            if self._rules.players == 1:
                origin = entropy(TOKEN_BYTES) + initial_fields(self.game)
                guard = ErrorGuard(self._on_error)
                self._started = PeerMatch(self.game, origin, guard, PlayerCache())
        self._raise_errors()

    def _serve(self, server: Endpoint, number: int) -> ServerProcess:
        server.take_tickets(SimulatedVerifier())
        machine = Machine(self.network, str(_FIRST_SERVER + number))
        return ServerProcess(server, VirtualSocket(machine, port=DEFAULT_PORT))

    def attach_backend(
        self, before_close: Callable[[], None], after_close: Callable[[], None]
    ) -> None:
        """A `SimulatedBackend` calls this. The two are called around the closing of the servers."""
        if self._process is None:
            raise UsageError("peers have no server that a backend could list or trust")
        if self._players_talk:
            raise UsageError(_NO_BACKEND_FOR_HOSTS)
        if self._after_close:
            raise UsageError("this simulation has a backend already")
        self._before_close, self._after_close = before_close, after_close

    @game_lock
    def start_server(self, game: type[Game] | Game, *, rooms: bool) -> ServerProcess:
        """Start one more server, on a machine of its own, for a `SimulatedBackend` to list."""
        schema_of(game)
        entropy, bans = self.new_rng().randbytes, Bans(clock=lambda: self.now)
        context = simulated_context(lambda: self.now, entropy, bans, self._on_error)
        given = context, entropy(32), self._password
        server: Endpoint
        if not rooms:
            with self._running():
                server = SimulatedServer(game if isinstance(game, Game) else game(), *given)
        elif isinstance(game, type):
            server = SimulatedRoomServer(RoomOpener(game), *given)
        else:
            raise ValueError("rooms are for a server, which needs the game's class")
        self._added.append(self._serve(server, len(self._added) + 1))
        self._raise_errors()
        return self._added[-1]

    @property
    def server_process(self) -> ServerProcess:
        """Runs the latest server. To restart that, give this another `endpoint`."""
        if self._process is None:
            raise UsageError("peer to peer, there is no server")
        return self._process

    @property
    def server(self) -> SimulatedServer:
        return cast(SimulatedServer, self.server_process.endpoint)

    @property
    def rooms(self) -> dict[str, G]:
        """The game of each room that is open, by the room's name or the id of its match."""
        if self._room_server is None:
            raise UsageError("only a Simulation with rooms=True has rooms")
        return cast(dict[str, G], self._room_server.games)

    def list_rooms(
        self, where: Details | None = None, *, has_room: bool = False, after: RoomInfo | None = None
    ) -> list[RoomInfo]:
        """As `tw.list_rooms(...).result()`. Time passes while a client asks."""
        player = self._new_player(type(self.game), password=self._password)
        player.room = "", list_request(where, after, has_room)
        client = self._connect(player, self.server_process.socket.address)
        return RoomSearch(client, partial(self.run, 0.001)).result()

    @property
    def stats(self) -> ServerStats:
        return self.server.stats

    def _admit(
        self, player: SimulatedPlayer, ticket: AnyTicket | None, *, spectate: bool, host: bool
    ) -> Client[G]:
        if host and (
            self._joined or self._room_server or not (self._process and self.server.migration)
        ):
            raise UsageError("host is for the first to join a game that has host_migration")
        if host and self._after_close:
            raise UsageError(_NO_BACKEND_FOR_HOSTS)
        if (host or self._players_talk) and (kind := player.transport) != "udp":
            raise ValueError(f"transport must be 'udp' for a peer or a host, not {kind!r}")
        if (host or self._players_talk) and ticket:
            raise UsageError("tickets are for a server that is not a player's")
        if self._process is None:
            if player.room != ("", RoomRequest()):
                raise UsageError("rooms are for a server")
            return cast(Client[G], self._add_peer(player, spectate))
        if spectate:
            raise UsageError(NO_SPECTATORS)
        if host:
            self._process.stop()
            self._players_talk, player.password = True, self._password
            self._host(player, self.server, socket := VirtualSocket(player.machine))
            return self._connect(player, socket.local_address, host=self.server)
        address = self._process.socket.address
        if self._players_talk:
            player.socket = VirtualSocket(player.machine, address)
            player.start_server = partial(self._take_over, player)
        if ticket is None or isinstance(ticket, Ticket):
            signed = sign(ticket, str(self._joined)) if ticket else None
            return self._connect(player, address, signed)
        return self._follow_ticket(player, ticket_text(ticket))

    def _follow_ticket(self, player: SimulatedPlayer, text: str) -> Client[G]:
        """Go to the server that a backend's ticket names, and to its room unless one was given."""
        if not (isinstance(text, str) and text.strip().startswith(PREFIX)):
            raise TypeError(
                "a ticket is a tw.types.Ticket, or a backend's Admission or Match, or the text or "
                f"the Call of one, and not {text!r:.80}"
            )
        if self._after_close is None:
            raise UsageError("this simulation has no SimulatedBackend to have issued that ticket")
        where, signed = Address.for_joining(text, player.password, None)
        name, request = player.room
        if (name, request._replace(password=b"")) == ("", RoomRequest()):
            password = request.password or where.room_request.password
            player.room = where.room, where.room_request._replace(password=password)
        return self._connect(player, address_of(where.host, where.port), signed)

    def _host(
        self,
        player: SimulatedPlayer,
        server: SimulatedServer,
        socket: VirtualSocket,
        ballot_socket: BallotSocket | None = None,
    ) -> None:
        assert server.migration
        server.migration.host_key = NoiseSuite(player.secret).key
        self._process = ServerProcess(server, socket, ballot_socket)

    def _take_over(
        self, player: SimulatedPlayer, ballot_socket: BallotSocket, snapshot: MigrationSnapshot
    ) -> SimulatedServer:
        assert player.socket
        game, bans = player.game(), Bans(clock=lambda: self.now)
        context = simulated_context(lambda: self.now, player.entropy, bans, self._on_error)
        server = SimulatedServer(game, context, player.secret, self._password, None, snapshot)
        self.game = cast(G, game)
        self._host(player, server, player.socket, ballot_socket)
        return server

    def _add_peer(self, player: SimulatedPlayer, spectate: bool) -> Peer[G]:
        """Each joins through the earliest that is still running, or else through the first."""
        contact = next(filter(self._is_running, self.peers), self.peers[0]) if self.peers else None
        address = self._peer_sockets[contact].address if contact else None
        socket = VirtualSocket(player.machine, address)
        setup = PeerSetup(
            socket, self._rules, player.entropy, player.secret, self.bans, scratch_file
        )
        setup.spectate, setup.hello, setup.on_error = spectate, player.hello, self._on_error
        port = socket.address[1]
        if contact:
            setup.password = player.password
            peer = _SimulatedPeer(cast(type[G], player.game), port, setup)
        else:
            setup.password, setup.started = self._password, self._started
            with new_replay_file(self._record) as setup.record:
                peer = _SimulatedPeer(self.game, port, setup)
        self.peers.append(peer)
        self._peer_sockets[peer] = socket
        return peer

    def _is_running(self, peer: Peer[G]) -> bool:
        return not peer.error and self.machine_of(peer).frozen_until <= self.now

    def stall(self, seconds: float) -> None:
        """Stop the server, or the first peer, for this long. Datagrams wait for it."""
        if self._process:
            self._process.stall(self.now + seconds)
        elif self.peers:
            self.freeze(self.peers[0], seconds)

    @game_lock
    def close(self) -> None:
        """Stop the server, or every peer. That finishes the replay, and saves the game.

        Time passes for as long as the server waits for the game's async work. A simulated
        backend answers meanwhile, and is then given the servers' last results.
        """
        processes = [each for each in (self._process, *self._added) if each and not each.was_killed]
        try:
            if self._before_close:
                self._before_close()
            with self._running():
                for process in processes:
                    process.endpoint.close("the simulation has ended")
            for process in processes:
                self.finish_work(process.endpoint, getattr(process.endpoint, "game_class", None))
            if self._after_close:
                self._after_close()
        finally:
            if self._save:
                self._save.close()
            if self._room_server:
                self._room_server.opener.close()
        for peer in self.peers:
            peer.close()
