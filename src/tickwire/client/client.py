"""`tw.Client`: what a game sees of its client. The work is done in `core`."""

from collections.abc import Sequence
from typing import Any, Generic, Protocol, TypeVar, cast

from tickwire.client.client_stats import Stats
from tickwire.client.core import ClientCore
from tickwire.client.tuning import Tuning
from tickwire.game.closeable import Closeable
from tickwire.game.entity import Entity
from tickwire.game.events import Event, Misprediction
from tickwire.game.game import Game
from tickwire.game.player import Player
from tickwire.game.schema.inputs import Input
from tickwire.game.world import World
from tickwire.transport.client_transports import Path
from tickwire.transport.closing import Disconnected
from tickwire.transport.stream_framing import TransportName

G = TypeVar("G", bound=Game)


class FrameDriver(Protocol):
    """Stands between a game and its client's core, as the game lock and a browser's tab do."""

    def update(self, controls: Input | None) -> None: ...
    def close(self) -> None: ...


class Client(Closeable, Generic[G]):
    """A player's end of a game. Made by `tw.connect`, `tw.host` or `Simulation.join`."""

    def __init__(self, core: ClientCore, driver: FrameDriver | None = None) -> None:
        self.game = cast(G, core.game)
        """This client's copy: read its fields, and call its server RPCs."""
        self.view: World = core.view.world
        """What to draw: your own entities predicted, and the others interpolated."""
        self._core, self._driver = core, driver or core

    @property
    def events(self) -> Sequence[Event]:
        """What happened in the view during the last `update`."""
        return self._core.view.events

    @property
    def mispredictions(self) -> Sequence[Misprediction]:
        """One for each of the last hundred corrections."""
        timeline = self._core.timeline
        return tuple(timeline.predictor.reconciler.reports) if timeline else ()

    @property
    def player(self) -> Player | None:
        """None until connected."""
        return self._core.role.me

    @property
    def room(self) -> str:
        """The name of its room, by which others can join. It is known once connected."""
        return self._core.connector.room

    @property
    def server(self) -> Any:
        """The `tw.Server` in this process, if this player is the host."""
        return self._core.router.local_server

    @property
    def host(self) -> Player | None:
        """Who hosts the match, if that is this player or the game has `host_migration`."""
        if self.server:
            return self.player
        host_id = self._core.router.host_id
        return self._core.role.player(host_id) if host_id else None

    @property
    def error(self) -> Disconnected | None:
        """Why the connection ended, once it has."""
        return self._core.error

    @property
    def connected(self) -> bool:
        """True once all that the player can see has arrived, and while the server is heard."""
        return self._core.timeline is not None and self.error is None and not self.reconnecting

    @property
    def reconnecting(self) -> bool:
        """True while the server is silent but still keeps the seat. Go on calling `update`."""
        core, connection = self._core, self._core.router.home.connection.established
        is_between = self.player is not None and (core.timeline is None or core.router.is_searching)
        return self.error is None and (is_between or bool(connection and connection.dropped))

    @property
    def transport(self) -> TransportName:
        """What carries the connection. With a bare address, that is settled once it is made."""
        return self._core.router.home.connection.transport.kind

    @property
    def path(self) -> Path | None:
        """With a join code it may change during play, and is None until there is one."""
        return self._core.router.home.connection.transport.path

    @property
    def stats(self) -> Stats:
        return self._core.stats

    @property
    def tuning(self) -> Tuning:
        return self._core.tuning

    @tuning.setter
    def tuning(self, tuning: Tuning) -> None:
        self._core.tuning = tuning

    def predicts(self, entity: Entity) -> bool:
        """Whether this entity of the view is drawn ahead of the server, and not behind it."""
        timeline = self._core.timeline
        return timeline is not None and entity.id in timeline.predictor.world.predicted

    def update(self, controls: Input | None = None) -> None:
        """Call once a frame. None keeps the held values, with no presses.

        Never waits for the network. If game code on another thread keeps it waiting for 0.1 s, it
        skips the frame: there are no events, and the controls are kept for the next one. Raises
        `Disconnected`, each time, once connecting has failed or the connection has ended.
        """
        self._driver.update(controls)

    def close(self) -> None:
        """Leave. Waits up to a second for calls that are on their way to arrive.

        A host's server is shut down. With `host_migration`, the others play on.
        """
        self._driver.close()
