"""`WorldServer`: a node of a world with zones. Needs the extra `tickwire[cluster]`."""

import contextlib
import secrets
import threading
import time

from tickwire.backend.service.database import Database
from tickwire.cluster.broker import Broker
from tickwire.cluster.bus import NatsBus
from tickwire.cluster.lease_manager import INTERVAL, LeaseManager
from tickwire.cluster.registration import STANDALONE, WorldTaken
from tickwire.cluster.room_server import MOST_ROOMS, RoomServer
from tickwire.cluster.zone_host import ZoneHost
from tickwire.game.game import Game, schema_of, shared_class
from tickwire.game.logs import LogThrottle, log
from tickwire.net import clock
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.identity import Identity
from tickwire.server.endpoint import Endpoint

_LEAST_INTERVAL = 0.05


def lease_manager_for(game: type[Game], database: Database, world: str | None) -> LeaseManager:
    conditions = schema_of(game).conditions
    if game.zones is None:
        raise ValueError(
            f"{game.__name__} needs a setting such as zones = tw.Zones((0, 0, 999, 999))"
        )
    _, reach = game.zones.distances(conditions)
    return LeaseManager(database, world or shared_class(game).__name__, game.zones, reach)


class WorldServer(RoomServer):
    """It runs whichever zones fall to it. With no `broker`, it has to be the only node.

    If such a node was killed moments ago, making this one waits for that one's lease to end.
    """

    def __init__(
        self,
        game: type[Game],
        database: Database,
        port: int = DEFAULT_PORT,
        *,
        broker: Broker | None = None,
        world: str | None = None,
        public: bool = False,
        password: str | None = None,
        address: str | None = None,
    ) -> None:
        self._lease_manager = lease_manager = lease_manager_for(game, database, world)
        if broker is None:
            lease_manager.node = STANDALONE + lease_manager.node
        lease_manager.wait_for_rivals()
        self._broker = broker
        self._bus: NatsBus | None = None
        self._keeper: threading.Thread | None = None
        self._woken, self._has_ended = threading.Event(), False
        identity = Identity(
            lease_manager.constants.secret
        )  # so that one invite holds for every node
        super().__init__(
            game,
            port,
            public=public,
            password=password,
            identity=identity,
            address=address,
            bans=lease_manager.bans,
            lan=False,
        )
        lease_manager.address, lease_manager.wake = (
            Address.parse(self.invite).host_and_port,
            self._woken.set,
        )
        try:
            lease_manager.register()
        except BaseException:
            self._close_sockets()
            raise
        clock.share_the_interpreter()
        self._keeper = threading.Thread(target=self._keep, name="tickwire leases", daemon=True)
        self._keeper.start()

    def _open(self, identity: Identity, password: str | None) -> Endpoint:
        game, lease_manager, entropy = self.game_class, self._lease_manager, secrets.token_bytes
        if self._broker:
            world = identity.key + schema_of(game).fingerprint
            self._bus = NatsBus(self._broker, world, lease_manager.node)
        self.zone_host = ZoneHost(game, self._clock, time.time, entropy, lease_manager, self._bus)
        self._room_hosts = [self.zone_host]
        return Endpoint(
            game, entropy, identity.secret, self.bans, password, self._room_hosts, MOST_ROOMS, False
        )

    def _keep(self) -> None:
        log_throttle = LogThrottle()
        while not self._has_ended:
            try:
                self._lease_manager.step()
            except WorldTaken as error:  # while this node was frozen, or cut off from the database
                self.zone_host.failure = error
                return
            except Exception as error:
                if (again := log_throttle.suffix(type(error).__name__, clock.now())) is not None:
                    why = getattr(error, "orig", error)
                    log.error("the database failed, and is tried again: %s%s", why, again)
            time.sleep(_LEAST_INTERVAL)
            self._woken.wait(INTERVAL - _LEAST_INTERVAL)
            self._woken.clear()

    @property
    def draining(self) -> bool:
        return self._lease_manager.draining

    def drain(self) -> None:
        """Have other nodes take its zones over, unnoticed, and then close."""
        self._lease_manager.draining = True

    def _advance(self) -> None:
        super()._advance()
        if self.zone_host.failure:
            self.stop()

    def _is_drained(self) -> bool:
        return self._lease_manager.is_alone or not self._lease_manager.leases

    def _close_sockets(self) -> None:
        super()._close_sockets()
        self._has_ended = True
        try:
            if self._keeper:
                self._woken.set()
                self._keeper.join()
                with contextlib.suppress(WorldTaken):
                    self._lease_manager.leave()
        finally:
            if self._bus:
                self._bus.close()
