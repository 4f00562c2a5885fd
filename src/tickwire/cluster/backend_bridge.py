"""A backend's side of a cluster: it runs nodes' calls, and gives up a dead node's matches."""

import asyncio
import contextlib
from functools import partial

import httpx
from fastapi import FastAPI
from nats.aio.client import Client
from nats.aio.msg import Msg
from sqlalchemy import select

from tickwire.backend.service import server_list
from tickwire.backend.service.context import CLUSTER, Service
from tickwire.backend.service.database import Transaction
from tickwire.backend.service.tables import servers
from tickwire.cluster import registry
from tickwire.cluster.backend_calls import SUBJECT, BackendRequest, BackendResponse, kept_headers
from tickwire.cluster.broker import ERRORS, Broker

_AT_ONCE = 32
_TO_REGISTER = 10.0
"""The seconds that a node is given to write its entry, after its own start or that of NATS."""


class BackendBridge:
    """Answers nodes' calls from NATS, and takes the nodes that have died off the server list."""

    def __init__(self, app: FastAPI, broker: Broker) -> None:
        self._service: Service = app.state.service
        self._http = httpx.AsyncClient(
            transport=httpx.ASGITransport(app, raise_app_exceptions=False),
            base_url="http://localhost",
            headers={"Authorization": f"Bearer {self._service.cluster_token()}"},
            trust_env=False,
        )
        warning = "out of touch with the cluster, and trying again"
        app.state.tasks.append(partial(broker.stay_connected, self._serve, warning))

    async def _serve(self, client: Client) -> None:
        for _ in range(_AT_ONCE):  # Each subscription handles one call at a time.
            await client.subscribe(SUBJECT, "backends", self._answer)
        bucket = await registry.open_bucket(client)
        database, clock = self._service.database, asyncio.get_running_loop().time
        registered, missed = set[str](), dict[str, float]()
        while True:
            alive = {entry.id for entry in await registry.entries(client, bucket)}
            listed = await asyncio.to_thread(database.read, _listed)
            missing, registered = listed - alive, (registered | alive) & listed
            if twice := sorted(missing & missed.keys()):
                # A node that has not been seen on this connection may only be slow to write.
                dead = [
                    id for id in twice if id in registered or clock() - missed[id] > _TO_REGISTER
                ]
                await asyncio.to_thread(database.write, partial(_give_up, twice, dead))
            missed = {id: missed.get(id, clock()) for id in missing}
            await asyncio.sleep(registry.RENEW_EVERY / 2 if missing else registry.RENEW_EVERY)

    async def _answer(self, message: Msg) -> None:
        try:
            call = BackendRequest.model_validate_json(message.data)
            headers = kept_headers(httpx.Headers(call.headers))
            response = await self._http.request(
                call.method, call.target, headers=headers, content=call.body
            )
        except (ValueError, httpx.InvalidURL):
            response = httpx.Response(400, json={"error": "malformed", "message": "not a request"})
        headers = kept_headers(response.headers)
        reply = BackendResponse(status=response.status_code, headers=headers, body=response.text)
        with contextlib.suppress(*ERRORS):
            await message.respond(reply.model_dump_json().encode())


def _listed(db: Transaction) -> set[str]:
    return set(db.values(select(servers.c.id).filter_by(credential=CLUSTER)))


def _give_up(missing: list[str], dead: list[str], db: Transaction) -> None:
    """The missing nodes get no more matches, and the dead ones lose those that they have."""
    server_list.unlist(db, servers.c.id.in_(dead))
    live = servers.update().where(servers.c.id.in_(missing), servers.c.expires > db.now)
    db.run(live.values(expires=db.now))
