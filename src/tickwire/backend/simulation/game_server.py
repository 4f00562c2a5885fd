"""A simulation's server, as the real `Agent` and a test see it."""

import asyncio
import math
import re
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar, cast

from tickwire.backend.agent import Agent
from tickwire.backend.models import ID_PATTERN
from tickwire.backend.simulation.connection import BackendConnection
from tickwire.game.game import Game
from tickwire.game.schema.errors import UsageError
from tickwire.net.clock import LINGER
from tickwire.server.named_rooms import MOST_ROOMS
from tickwire.server.server_stats import Attendee, Occupancy, RoomReport
from tickwire.testing.network import SERVER, VirtualSocket
from tickwire.testing.virtual_servers import ServerProcess, SimulatedRoomServer, SimulatedServer
from tickwire.testing.virtual_tickets import SimulatedVerifier
from tickwire.transport import handshake
from tickwire.transport.closing import Disconnected
from tickwire.transport.ticket_signing import TicketVerifier

T = TypeVar("T")

_OFFERED_ROOMS = 128
"""It offers the backend as many rooms as a real server of one process does."""
_is_id = re.compile(ID_PATTERN).match
"""The accounts and matches of the tickets that a test makes up are not the backend's to hear of."""


class SimulatedGameServer:
    """A game server that a `SimulatedBackend` lists. A test can drain, stall or crash it."""

    def __init__(
        self,
        process: ServerProcess,
        connection: BackendConnection,
        token: str,
        ping: float,
        **listing: Any,
    ) -> None:
        self.ping = ping
        """The round trip that players' clients measure to it, in seconds."""
        self._process, self._connection = process, connection
        self._network = process.socket.machine.network
        self._endpoint = endpoint = cast(SimulatedServer | SimulatedRoomServer, process.endpoint)
        self.game_class, self.key = endpoint.game_class, endpoint.key
        self.host, self.port = process.socket.address[:2]
        self.has_password: bool = listing.pop("has_password")
        self.has_one_game = isinstance(endpoint, SimulatedServer)
        self.max_players = self.game_class.max_players * (
            1 if self.has_one_game else _OFFERED_ROOMS
        )
        self.awaits_matches = self.has_open_match = False
        self.on_account_ban: Callable[[str, str, float], object] | None = None
        self._give_up_at = math.inf
        self._leaving: asyncio.Task[None] | None = None
        self.agent = Agent(self, connection.route, token, **listing)
        self.id = self.agent.id
        endpoint.context.ban_account = self._ban_account
        process.before_advance, process.on_stop = self._stop_if_drained, self.leave

    # For tests

    @property
    def game(self) -> Any:
        """The game of a server of one game."""
        if not self.has_one_game:
            raise UsageError("a server of rooms has a game for each, in `rooms`")
        return self._endpoint.games[""]

    @property
    def rooms(self) -> dict[str, Game]:
        """The game of each room that is open, by the room's name or the id of its match."""
        if self.has_one_game:
            raise UsageError("only a server with rooms=True has rooms")
        return self._endpoint.games if self.is_running else {}

    @property
    def is_running(self) -> bool:
        return self._process.is_running

    def drain(self) -> None:
        """As a real server's `drain`: it takes no more matches, and stops after the last."""
        self._endpoint.placement.draining = True

    def stall(self, seconds: float) -> None:
        """Stop it for this long. Datagrams wait for it, and it sends no heartbeats."""
        self._process.stall(self._network.now + seconds)

    def crash(self) -> None:
        """Kill it. Its players and the backend are not told, and its unsent calls are lost."""
        self._connection.crash()
        self._process.kill()

    # For the simulated backend

    @property
    def answers_pings(self) -> bool:
        return self.is_running and self._network.now >= self._process.stalled_until

    def proves(self, secret: bytes) -> bool:
        """Whether it answers a real ping, sent from its own machine, with proof of this secret."""
        socket, nonce = (
            self._process.socket,
            self._connection.random.randbytes(handshake.NONCE_BYTES),
        )
        probe = VirtualSocket(socket.machine)
        probe.send([(handshake.ping(nonce), socket.address)])
        assert socket.on_arrival
        socket.on_arrival()
        probe.free()
        return handshake.pong(nonce, secret) in [answer for answer, _ in probe.receive()]

    def leave(self) -> None:
        """Begin to deliver the last results, and then to leave the list."""
        if not (self._leaving or self._process.was_killed):
            self._leaving = self._connection.loop.create_task(self._close_agent())

    async def _close_agent(self) -> None:
        """Nothing can block in a simulation, so the games' client is waited for here."""
        self.on_account_ban = None
        self.agent.backend.close()
        await self._connection.clients[0].finished.wait()
        self.agent.close()

    def _stop_if_drained(self) -> None:
        endpoint, now = self._endpoint, self._network.now
        if self._give_up_at == math.inf and endpoint.placement.should_stop(self.awaits_matches):
            endpoint.close("the server has shut down")
            self._give_up_at = now + LINGER
        elif now > self._give_up_at and now > endpoint.placement.linger_until:
            endpoint.give_up(now)
            self._network.schedule(now, SERVER, self._process.stop)

    def _ban_account(self, account: str, reason: str, seconds: float) -> None:
        if self.on_account_ban and _is_id(account):
            self.on_account_ban(account, reason, seconds)

    # For the agent

    @property
    def draining(self) -> bool:
        return self._endpoint.placement.draining

    def prepare_games(self, prepare: Callable[[Any], None]) -> None:
        self._endpoint.prepare_games(prepare)
        for game in self._endpoint.games.values():
            prepare(game)

    def take_tickets(self, verifier: TicketVerifier, ping_secret: bytes) -> None:
        verifier.one_match = self.has_one_game
        self._endpoint.take_tickets(SimulatedVerifier(verifier), ping_secret)

    def occupancy(self) -> Future[Occupancy]:
        def read() -> Occupancy:
            found = self._endpoint.placement.occupancy()
            unoffered = 0 if self.has_one_game else MOST_ROOMS - _OFFERED_ROOMS
            matches, locked = [*filter(_is_id, found.matches)], [*filter(_is_id, found.locked)]
            return Occupancy(found.players, matches, max(found.capacity - unoffered, 0), locked)

        return self._between_ticks(read)

    def attendees(self) -> Future[dict[int, Attendee]]:
        return self._between_ticks(
            lambda: {
                id: Attendee(account, room, match if _is_id(match or "") else None)
                for id, (account, room, match) in self._endpoint.attendees.items()
                if _is_id(account)
            }
        )

    def room_reports(self) -> Future[dict[str, RoomReport]]:
        return self._between_ticks(self._endpoint.placement.reports.copy)

    def disconnect(self, connection_id: int, why: Disconnected) -> Future[None]:
        return self._between_ticks(lambda: self._endpoint.disconnect(connection_id, why))

    def _between_ticks(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            if self.is_running and not self.answers_pings:
                self._network.schedule(self._process.stalled_until, SERVER, run)
            elif not future.set_running_or_notify_cancel():
                return
            elif self.is_running:
                future.set_result(job())
            else:
                future.set_exception(UsageError("the server has been closed"))

        self._network.schedule(self._network.now, SERVER, run)
        return future
