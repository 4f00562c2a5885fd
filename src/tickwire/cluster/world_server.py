"""`WorldServer`: a node of a world with zones. Needs the extra `tickwire[cluster]`."""

import contextlib
import secrets
import threading
import time
from collections.abc import Callable
from typing import Any, Unpack

from tickwire.backend.service.database import Database
from tickwire.cluster.broker import Broker
from tickwire.cluster.bus import NatsBus
from tickwire.cluster.lease_manager import INTERVAL, LEAST_INTERVAL, LeaseManager
from tickwire.cluster.registration import STANDALONE, WorldTaken
from tickwire.cluster.zone_host import ZoneHost
from tickwire.game.game import Game, schema_of
from tickwire.game.logs import LogThrottle, log
from tickwire.game.schema.errors import UsageError
from tickwire.net import clock
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.identity import Identity
from tickwire.net.room_opener import RoomOpener
from tickwire.net.server_loop import ServerLoop
from tickwire.net.server_options import ServerOptions
from tickwire.server.room_context import RoomContext
from tickwire.transport.origins import is_this_machine
from tickwire.transport.ticket_signing import TicketVerifier

NOT_FOR_A_WORLD = {
    "via": "a join code leads to one machine, and a player connects to each node that they visit",
    "identity": "its nodes share one key, which is in its database",
    "bans": "its nodes share one list of bans, which is in its database",
    "save": "it is saved in its database",
}
NO_TICKETS = "a ticket admits a player to one server once, and a player connects to many nodes"


class WorldServer(ServerLoop):
    """One node of a world. It runs the zones whose leases it gets.

    With no `broker` it has to be the only node. If such a node was killed moments ago, making this
    one waits for that one's lease to end. The other options are those of `Server`.
    """

    def __init__(
        self,
        game: type[Game],
        database: Database,
        port: int = DEFAULT_PORT,
        *,
        broker: Broker | None = None,
        world: str | None = None,
        **options: Unpack[ServerOptions],
    ) -> None:
        for option, why in NOT_FOR_A_WORLD.items():
            if options.get(option) is not None:
                raise ValueError(f"{option} is not an option of a world: {why}")
        web = options.get("web")
        if web and (web.certificate or web.proxies) and not options.get("address"):
            raise ValueError(
                "with TLS or a proxy, each node of a world needs an address (--address HOST:PORT): "
                "clients are redirected to it, so it must be the name on the certificate"
            )
        is_plain_page = bool(web and web.files and not (web.certificate or web.insecure))
        if is_plain_page and options.get("public") and not options.get("address"):
            raise ValueError(
                "a public world redirects every browser to its outside address, even one on this "
                "machine. So its page needs --cert, a TLS proxy at its --address, or --insecure"
            )
        self._opener, self._broker = RoomOpener(game, options.get("record")), broker
        node = ("" if broker else STANDALONE) + secrets.token_hex(8)
        self._leases = leases = LeaseManager(game, database, world, node)
        leases.node.wait_for_rivals()
        self._has_ended = False
        options.setdefault("lan", False)
        options.update({"identity": Identity(leases.secret), "bans": leases.bans})
        super().__init__(game, port, options)
        if is_plain_page and not is_this_machine((outside := Address.parse(self.invite)).host):
            self.url = f"https://{outside.host_and_port}/"  # Browsers must come through the proxy.

    def _make_placement(self, context: RoomContext) -> ZoneHost:
        leases, bus = self._leases, None
        if self._broker:
            world = self.key + schema_of(self.game_class).fingerprint
            bus = NatsBus(self._broker, world, leases.node.id)
            self._resources.callback(bus.close)
        self.zone_host = ZoneHost(self._opener, context, leases, bus)
        self._http_policy.sibling_nodes = lambda: leases.node_addresses
        leases.node.address = Address.parse(self.invite).host_and_port
        leases.database.write(leases.node.renew)
        clock.share_the_interpreter()
        thread = threading.Thread(target=self._keep_leases, name="tickwire leases", daemon=True)
        thread.start()
        self._resources.callback(self._leave, thread)
        return self.zone_host

    def prepare_games(self, prepare: Callable[[Any], None]) -> None:
        self._opener.prepare = prepare

    def take_tickets(self, verifier: TicketVerifier, ping_secret: bytes) -> None:
        raise UsageError(f"a world cannot be listed with a backend: {NO_TICKETS}")

    def _keep_leases(self) -> None:
        """Renews the leases and writes the checkpoints, on a thread of its own."""
        log_throttle = LogThrottle()
        while not self._has_ended:
            try:
                self._leases.step()
            except WorldTaken as error:  # This node was frozen, or cut off from the database.
                self.zone_host.failure = error
                return
            except Exception as error:
                if (again := log_throttle.suffix(type(error).__name__, clock.now())) is not None:
                    why = getattr(error, "orig", error)
                    log.error("the database failed, and is tried again: %s%s", why, again)
            time.sleep(LEAST_INTERVAL)
            self._leases.has_work.wait(INTERVAL - LEAST_INTERVAL)
            self._leases.has_work.clear()

    def _leave(self, lease_thread: threading.Thread) -> None:
        self._has_ended = True
        self._leases.has_work.set()
        lease_thread.join()
        with contextlib.suppress(WorldTaken):
            self._leases.leave()
