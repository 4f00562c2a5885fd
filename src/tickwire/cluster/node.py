"""Makes a server with rooms a node of a cluster."""

import asyncio
import contextlib
import threading
import time
from functools import partial

from nats.aio.client import Client
from nats.aio.msg import Msg

from tickwire.backend.agent import Agent
from tickwire.backend.request_thread import BackendRoute
from tickwire.backend.versions import readable_version, version_of
from tickwire.cluster import registry
from tickwire.cluster.backend_calls import NatsHttpTransport
from tickwire.cluster.broker import ERRORS, Broker
from tickwire.cluster.room_server import RoomServer
from tickwire.game.closeable import Closeable
from tickwire.game.game import shared_class
from tickwire.game.logs import log
from tickwire.game.schema.errors import UsageError
from tickwire.net.address import Address

_POLL_INTERVAL = 0.05


class Node(Closeable):
    """Keeps a server in its cluster's registry, and on its backend's list.

    Make it before the server runs, and close it after. Raises `ConnectionError` if NATS cannot
    be used at first. Later, the rooms play on while it tries again.
    """

    def __init__(
        self,
        server: RoomServer,
        broker: Broker,
        *,
        name: str = "",
        region: str = "default",
        tickets_only: bool = False,
    ) -> None:
        asyncio.run(list_nodes(broker))
        outside = Address.parse(server.invite).host_and_port
        route = BackendRoute(
            f"the backend, through {broker.name}", partial(NatsHttpTransport, broker)
        )
        self.agent = Agent(
            server, route, name=name, region=region, address=outside, tickets_only=tickets_only
        )
        self.id, self._server = self.agent.id, server
        self._fixed = {"id": self.id, "invite": server.invite, "name": name, "region": region}
        game = server.game_class
        self._fixed |= {"server_version": version_of(game), "game_version": readable_version(game)}
        self._closed = threading.Event()
        warning = "not in the cluster's registry for now"
        work = broker.stay_connected(self._renew, warning, self._closed.is_set)
        run = partial(asyncio.run, work)
        self._thread = threading.Thread(target=run, name="tickwire node", daemon=True)
        self._thread.start()

    async def _renew(self, client: Client) -> None:
        await client.subscribe(registry.DRAIN + self.id, cb=self._drain)
        bucket, server = await registry.open_bucket(client), self._server
        while not self._closed.is_set():
            # This asks the server's own loop, so that a server which hangs is taken for dead.
            with contextlib.suppress(UsageError, TimeoutError):
                asked = asyncio.wrap_future(server.occupancy())
                occupancy = await asyncio.wait_for(asked, registry.LIFE)
                counts = {"players": occupancy.players, "capacity": occupancy.capacity}
                state = {"rooms": server.stats.rooms, "draining": server.draining}
                game = {"game": shared_class(server.game_class).__name__}
                entry = registry.NodeEntry.model_validate(self._fixed | counts | state | game)
                await bucket.put(self.id, entry.model_dump_json().encode())
            # This polls, since asyncio can start no thread once the main thread has returned.
            renew_at = time.monotonic() + registry.RENEW_EVERY
            while time.monotonic() < renew_at and not self._closed.is_set():
                await asyncio.sleep(_POLL_INTERVAL)
        await bucket.delete(self.id)

    async def _drain(self, message: Msg) -> None:
        log.info("draining")
        self._server.drain()
        await message.respond(b"")

    def close(self) -> None:
        self.agent.close()
        self._closed.set()
        self._thread.join()


async def list_nodes(broker: Broker) -> list[registry.NodeEntry]:
    """Raises `ConnectionError` if NATS or its JetStream cannot be used."""
    async with await broker.connect() as client:
        try:
            return await registry.entries(client, await registry.open_bucket(client))
        except ERRORS as error:
            words = f"{broker.name} has no JetStream for us; start it with -js ({error})"
            raise ConnectionError(words) from None


async def drain(broker: Broker, id: str) -> None:
    async with await broker.connect() as client:
        try:
            await client.request(registry.DRAIN + id, timeout=registry.LIFE)
        except ERRORS:
            raise ConnectionError(f"the node {id} does not answer") from None
