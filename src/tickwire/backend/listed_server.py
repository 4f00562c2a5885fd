"""What an `Agent` needs of a game server."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

from tickwire.game.game import Game
from tickwire.server.server_stats import Attendee, Occupancy, RoomReport
from tickwire.transport.closing import Disconnected
from tickwire.transport.ticket_signing import TicketVerifier


class ListedServer(Protocol):
    """A `ServerLoop`, where each of these is described, or a server in a simulation."""

    game_class: type[Game]
    key: bytes
    port: int
    has_password: bool
    awaits_matches: bool
    has_open_match: bool
    on_account_ban: Callable[[str, str, float], object] | None

    @property
    def max_players(self) -> int: ...
    @property
    def has_one_game(self) -> bool: ...
    @property
    def draining(self) -> bool: ...
    def prepare_games(self, prepare: Callable[[Any], None]) -> None: ...
    def take_tickets(self, verifier: TicketVerifier, ping_secret: bytes) -> None: ...
    def occupancy(self) -> Future[Occupancy]: ...
    def attendees(self) -> Future[dict[int, Attendee]]: ...
    def room_reports(self) -> Future[dict[str, RoomReport]]: ...
    def disconnect(self, connection_id: int, why: Disconnected) -> Future[None]: ...
