"""How one simulated machine reaches the backend, and how its calls wait."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import httpx

from tickwire.backend.request_thread import BackendRoute, RequestThread
from tickwire.backend.simulation.instance import SimulatedInstance
from tickwire.game.schema.errors import UsageError
from tickwire.net.address import Address

if TYPE_CHECKING:
    from tickwire.backend.simulation.simulated_backend import SimulatedBackend


class BackendConnection(httpx.AsyncBaseTransport):
    """The transport and the `Scheduler` of all the backend's clients on one machine."""

    def __init__(self, backend: "SimulatedBackend", instance: SimulatedInstance, host: str) -> None:
        self._backend, self._sim, self._instance, self._host = backend, backend.sim, instance, host
        self.loop, self.random = instance.loop, backend.sim.new_rng()
        self.route = BackendRoute("the simulated backend", lambda: self, self)
        self.clients: list[RequestThread] = []
        """The oldest comes first."""
        self._has_crashed = False

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            async with asyncio.timeout(request.extensions["timeout"]["read"]):
                await self._travel()
                stops = self._instance.stops
                response = await self._instance.answer(request, self._host)
                await self._travel()
        except TimeoutError:
            raise httpx.ReadTimeout("no answer came in time") from None
        if stops != self._instance.stops:
            raise httpx.ReadError("it went down before its answer had arrived")
        return response

    async def _travel(self) -> None:
        await asyncio.sleep(self._backend.latency / 2)
        if self._has_crashed:
            raise httpx.ConnectError("this client has crashed")

    @property
    def can_wait(self) -> bool:
        return not self._sim.is_running

    def adopt(self, requests: RequestThread) -> None:
        self.clients.append(requests)

    def wait(self, is_done: Callable[[], bool], timeout: float | None) -> None:
        if not self.can_wait:
            raise UsageError(
                "simulated time cannot pass inside game code or `play`, so nothing can wait for "
                "the backend there. Await the call in an async hook, or check its `done`"
            )
        seconds = self._backend.longest_wait if timeout is None else max(timeout, 0)
        if not self._sim.run_until(is_done, seconds):
            why = "A search, for one, ends only when enough others search too"
            raise TimeoutError(
                f"the call was not done after {seconds:g} s of simulated time. "
                + (why if self._instance.is_up else "The backend is down")
            )

    def ping(self, addresses: Sequence[Address]) -> list[float | None]:
        servers = map(self._backend.server_at, addresses)
        return [server.ping if server and server.answers_pings else None for server in servers]

    def close(self, seconds: float) -> None:
        """Have the clients close, within `seconds`. This returns at once."""
        for client in self.clients:
            client.refuse_calls()
            client.retire(seconds)

    def crash(self) -> None:
        """Nothing more gets through, so the clients end without a goodbye."""
        self._has_crashed = True
        self.close(0)

    @property
    def is_finished(self) -> bool:
        return all(client.finished.is_set() for client in self.clients)
