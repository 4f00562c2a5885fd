"""`SimulatedBackend`: the real service, its clients and its agents, in a simulation's time."""

import ipaddress
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tickwire.backend.player_client import Backend
from tickwire.backend.rules import Rules
from tickwire.backend.server_client import ServerBackend
from tickwire.backend.service.context import RATE_LIMIT
from tickwire.backend.simulation.connection import BackendConnection
from tickwire.backend.simulation.game_server import SimulatedGameServer
from tickwire.backend.simulation.instance import EPOCH, SimulatedInstance
from tickwire.game.closeable import Closeable
from tickwire.game.game import Game
from tickwire.game.schema.errors import UsageError
from tickwire.net.address import Address
from tickwire.testing import Simulation
from tickwire.testing.network import SERVER
from tickwire.testing.virtual_servers import ServerProcess

_FIRST_CLIENT = ipaddress.ip_address("10.2.0.1")
_PASSWORD = "simulated password"
_PING = 0.02
_LISTED_WITHIN = 30.0


def _check_seconds(name: str, seconds: float) -> float:
    if not (isinstance(seconds, int | float) and 0 <= seconds < math.inf):
        raise ValueError(f"{name} must be a number of seconds, 0 or more, not {seconds!r}")
    return seconds


class SimulatedBackend(Closeable):
    """Gives a `Simulation` a backend, and lists its server there. The same seed gives the same run.

    Make it before the simulation runs. Time passes until the server is on the list.
    """

    def __init__(
        self,
        sim: Simulation[Any],
        *,
        latency: float = 0.04,
        rules: Iterable[Rules | type[Rules]] = (),
        rate_limit: float = RATE_LIMIT,
        name: str = "",
        region: str = "default",
        details: Mapping[str, str] | None = None,
        tickets_only: bool = False,
        ping: float = _PING,
    ) -> None:
        """`rules` are turn-based games. The options from `name` on are those of `add_server`."""
        if not isinstance(sim, Simulation):
            raise UsageError(
                f"a backend needs a Simulation with a server, not a {type(sim).__name__}. A world "
                "of zones takes no tickets, so no backend can list it"
            )
        self.sim, self.latency = sim, latency
        self.longest_wait = 120.0
        """The simulated seconds after which a `result()` with no timeout gives up."""
        self.servers: list[SimulatedGameServer] = []
        """The simulation's own server, and then those that have been added."""
        games = [each() if isinstance(each, type) else each for each in rules]
        if not all(isinstance(each, Rules) for each in games):
            raise TypeError("rules is a list of subclasses of Rules, or of their instances")
        _check_seconds("ping", ping)
        self._connections: list[BackendConnection] = []
        self._server_connections: list[BackendConnection] = []
        self._players: dict[Backend, BackendConnection] = {}
        self._names: set[str] = set()
        self._down_until = 0.0
        self._instance = SimulatedInstance(sim, games, rate_limit, self._ping)
        try:
            sim.attach_backend(self._end_outage, self._unlist_servers)
        except UsageError:
            self._instance.close()
            raise
        self.server = ServerBackend(self._connect().route, self._instance.token)
        """A trusted client, with which a test can fill wallets, ban, and check results."""
        listing = {"name": name, "region": region, "details": details, "tickets_only": tickets_only}
        self._list(sim.server_process, ping, **listing)

    @property
    def latency(self) -> float:
        """The round trip of each request, in seconds. It may be changed during a run."""
        return self._latency

    @latency.setter
    def latency(self, seconds: float) -> None:
        self._latency = _check_seconds("latency", seconds)

    @property
    def now(self) -> float:
        """The backend's clock, in Unix seconds."""
        return EPOCH + self.sim.now

    @property
    def is_up(self) -> bool:
        return self._instance.is_up

    def _connect(self, host: str | None = None) -> BackendConnection:
        """Each client has an address of its own, as the backend's limits expect."""
        if self._instance.is_closed:
            raise UsageError("the simulated backend has been closed")
        host = host or str(_FIRST_CLIENT + len(self._connections))
        self._connections.append(BackendConnection(self, self._instance, host))
        return self._connections[-1]

    # Players

    def client(
        self,
        session: str | os.PathLike[str] | None = None,
        *,
        game: type[Game] | None = None,
        patience: float = 10,
    ) -> Backend:
        """A player's client that has not signed in. By default its game is the simulation's."""
        connection, game = self._connect(), game or type(self.sim.game)
        client = Backend(connection.route, session, game=game, patience=patience)
        self._players[client] = connection
        return client

    def player(
        self,
        name: str | None = None,
        *,
        password: str = _PASSWORD,
        game: type[Game] | None = None,
        patience: float = 10,
    ) -> Backend:
        """A client that has signed in, for which time passes. With no `name` it is a new guest.

        A name is registered the first time. After that, it gives another client of that account.
        """
        client = self.client(game=game, patience=patience)
        if name is None:
            client.sign_in().result()
        else:
            (client.log_in if name in self._names else client.register)(name, password).result()
            self._names.add(name)
        return client

    def crash(self, player: Backend) -> None:
        """End a player's client with no goodbye. Use `sim.freeze` for their game's connection."""
        if player not in self._players:
            raise ValueError(
                "crash takes a client that this backend's `player` or `client` gave. A server has "
                "a `crash` of its own"
            )
        self._players[player].crash()

    # Servers

    def add_server(
        self,
        game: type[Game] | Game | None = None,
        *,
        rooms: bool | None = None,
        name: str = "",
        region: str = "default",
        details: Mapping[str, str] | None = None,
        tickets_only: bool = False,
        ping: float = _PING,
    ) -> SimulatedGameServer:
        """Start another server, by default like the simulation's own.

        Time passes until it is on the list, unless the backend is down.
        """
        _check_seconds("ping", ping)
        rooms = not self.servers[0].has_one_game if rooms is None else rooms
        process = self.sim.start_server(game or type(self.sim.game), rooms=rooms)
        listing = {"name": name, "region": region, "details": details, "tickets_only": tickets_only}
        try:
            return self._list(process, ping, **listing)
        except (ValueError, UsageError):
            process.kill()
            raise

    def _list(self, process: ServerProcess, ping: float, **listing: Any) -> SimulatedGameServer:
        connection = self._connect(process.socket.machine.host)
        listing["has_password"] = self.sim.has_password
        server = SimulatedGameServer(process, connection, self._instance.token, ping, **listing)
        self.servers.append(server)
        self._server_connections.append(connection)
        agent = server.agent
        if self.is_up and connection.can_wait:
            self.sim.run_until(lambda: agent.listed or agent.error, _LISTED_WITHIN)
            if agent.error and agent.error.status:
                raise agent.error
        return server

    def server_at(self, address: Address) -> SimulatedGameServer | None:
        found = (s for s in self.servers if (s.host, s.port) == (address.host, address.port))
        return next(found, None)

    def _ping(self, addresses: Sequence[Address], secret: bytes) -> list[float | None]:
        servers = map(self.server_at, addresses)
        return [server.ping if server and server.proves(secret) else None for server in servers]

    # Outages and closing

    def take_down(self, seconds: float = math.inf) -> None:
        """Kill the backend now, and start it again after so long. Its database is kept.

        This replaces any earlier outage, so `take_down(0)` ends one.
        """
        if seconds != math.inf:
            _check_seconds("an outage", seconds)
        self._instance.stop()
        until = self._down_until = self.sim.now + seconds

        def restart() -> None:
            if until == self._down_until:
                self._instance.start()

        if seconds != math.inf:
            self.sim.network.schedule(until, SERVER, restart)

    def _end_outage(self) -> None:
        self._instance.start()

    def _unlist_servers(self) -> None:
        for server in self.servers:
            server.leave()
        self._wait_for(self._server_connections)

    def _wait_for(self, connections: list[BackendConnection]) -> None:
        self.sim.run_until(lambda: all(each.is_finished for each in connections), _LISTED_WITHIN)

    def close(self) -> None:
        """Close the simulation and every client, and delete the database.

        Closing only the simulation leaves the backend answering, so that results can be checked.
        """
        if self._instance.is_closed:
            return
        try:
            self.sim.close()
            for connection in self._connections:
                connection.close(10)
            self._wait_for(self._connections)
        finally:
            self._instance.close()
