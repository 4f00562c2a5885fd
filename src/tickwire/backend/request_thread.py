"""Takes a client's calls to the backend on a thread of its own, in order, and tries each again."""

import asyncio
import concurrent.futures.thread  # Calls need it at exit, when it is too late to import it.
import contextlib
import functools
import random
import socket
import ssl
import threading
import weakref
from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar, cast

import httpx
from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_json

from tickwire.backend.models import ErrorResponse
from tickwire.game.logs import log, printable
from tickwire.game.schema.errors import UsageError
from tickwire.game.tasks import current_work
from tickwire.game.thread_owner import is_game_thread
from tickwire.net.address import Address, backend_url
from tickwire.net.connect import close_at_exit
from tickwire.net.ping import ping
from tickwire.transport.origins import is_this_machine

T = TypeVar("T")
Body = BaseModel | dict[str, str] | None
"""A model has been checked as it was made. A dict is left for the backend to check."""

_TIMEOUT = _CLOSING = 10.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_LONGEST_STALL = 5.0
"""How long a game server's thread may wait for a call. Its clients time out after 10 s."""
_STALLS = "result() stops every game on this server while it waits. Await the call, or check done"
_TRY_AGAIN = (0, 408, 502, 503, 504)
_UNANSWERED = ("unreachable", "unavailable")


class BackendError(Exception):
    """A failed call. `error` is for code, as in "conflict". `status` is HTTP's, or 0 if none."""

    def __init__(self, status: int, error: str, message: str) -> None:
        super().__init__(printable(message))
        self.status, self.error = status, error


class Scheduler(Protocol):
    """Runs a client's requests in a simulation's time, in place of the client's own thread."""

    @property
    def loop(self) -> asyncio.AbstractEventLoop: ...
    @property
    def random(self) -> random.Random: ...
    @property
    def can_wait(self) -> bool:
        """Whether time can pass now. It cannot in the code that the simulation is running."""

    def adopt(self, requests: "RequestThread") -> None: ...
    def wait(self, is_done: Callable[[], bool], timeout: float | None) -> None:
        """Let time pass until then. Raises `TimeoutError`, or `UsageError` if it cannot wait."""

    def ping(self, addresses: Sequence[Address]) -> list[float | None]: ...


class Call(Generic[T]):
    """The pending result of a call to the backend. Check `done` on each frame, or await it.

    A failure that nobody looks at is logged.
    """

    def __init__(
        self,
        future: concurrent.futures.Future[T],
        scheduler: Scheduler | None = None,
        *,
        by_server: bool = False,
    ) -> None:
        self._future, self._scheduler, self._by_server = future, scheduler, by_server
        self._on_taken: list[Callable[[T], object]] = []
        self._failure_logger = _FailureLogger()
        future.add_done_callback(self._failure_logger.note)

    @property
    def done(self) -> bool:
        return self._future.done()

    def result(self, timeout: float | None = None) -> T:
        """The result, or else its error is raised. This waits if the call is not done."""
        if self._scheduler and not self.done:
            self._scheduler.wait(self._future.done, timeout)
        elif self._by_server and timeout is None and not self.done and is_game_thread():
            self._wait_on_game_thread()
        self._failure_logger.is_seen = True
        result = self._future.result(timeout)
        while self._on_taken:
            self._on_taken.pop()(result)
        return result

    def _wait_on_game_thread(self) -> None:
        """A game server retries for an hour, for which no tick would run and no signal stop it."""
        if current_work.get():
            raise UsageError(_STALLS)
        if not concurrent.futures.wait([self._future], _LONGEST_STALL).done:
            raise TimeoutError(f"the backend has not answered in {_LONGEST_STALL:g} s. {_STALLS}")

    def when_taken(self, taker: Callable[[T], object]) -> Self:
        """Run `taker` when the caller first reads the result."""
        self._on_taken.append(taker)
        return self

    def log_failure(self, subject: str, *, refusals: bool = True) -> Self:
        """Log a failure as soon as it happens, even if the caller looks at it too.

        Without `refusals`, one that the backend has answered is logged only if nobody looks.
        """
        logger = self._failure_logger
        logger.subject = subject

        def note(future: concurrent.futures.Future[T]) -> None:
            if (error := future.exception()) is not None:
                code = getattr(error, "error", type(error).__name__)
                # If no answer came, the backend may have done the work all the same.
                if (is_lost := code in _UNANSWERED) or refusals:
                    logger.is_seen, fate = True, "may be lost" if is_lost else "was refused"
                    log.error("%s %s (%s): %s", subject, fate, code, error)

        self._future.add_done_callback(note)
        return self

    def __await__(self) -> Generator[Any, None, T]:
        """Any event loop may await a call. Cancelling the task that waits leaves the call running.

        A failure that comes after that is one that nobody has looked at, and so is logged.
        """
        if not (self.done or (self._scheduler and self._scheduler.can_wait)):
            loop, finished = asyncio.get_running_loop(), asyncio.Event()

            def wake(_: object) -> None:
                with contextlib.suppress(RuntimeError):  # that loop has been closed
                    loop.call_soon_threadsafe(finished.set)

            self._future.add_done_callback(wake)
            yield from finished.wait().__await__()
        return self.result()


class _FailureLogger:
    """Logs a call's error when the call is collected, unless someone has looked at it."""

    is_seen, subject, words = False, "a call to the backend", ""

    def note(self, future: concurrent.futures.Future[Any]) -> None:
        error = future.exception()
        if error is not None and getattr(error, "error", "") != "cancelled":
            self.words = str(error)

    def __del__(self) -> None:
        if self.words and not self.is_seen:
            log.error("%s failed: %s", self.subject, self.words)


def parse_url(text: str) -> httpx.URL:
    try:
        return httpx.URL(backend_url(text))
    except httpx.InvalidURL as error:
        raise ValueError(f"{text!r} is not a URL: {error}") from None


def http_options(url: httpx.URL, tls: ssl.SSLContext | None) -> dict[str, Any]:
    """The options for httpx. Requests to this machine bypass any proxy in the environment."""
    return {
        "base_url": url,
        "verify": tls or True,
        "trust_env": not is_this_machine(url.host),
        "timeout": _TIMEOUT,
    }


def _is_passing(error: BackendError) -> bool:
    """Whether a call that failed like this is worth trying again.

    That includes the rate limit of the backend or of a proxy, but not a limit on guessing.
    """
    is_limited = error.status == 429 and error.error in ("rate_limited", "unreachable")
    return is_limited or error.status in _TRY_AGAIN


def _retry_after(response: httpx.Response) -> float:
    """The seconds for which a rate limit asks the caller to wait, or else 0."""
    text = response.headers.get("Retry-After", "")
    return float(text) if response.status_code == 429 and text.isdecimal() else 0.0


_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


class _Loop(asyncio.SelectorEventLoop):
    """An event loop that resolves names on its own thread."""

    async def getaddrinfo(self, host: Any, port: Any, **options: Any) -> Any:
        """Python shuts its thread pools down before the last calls are sent at exit."""
        return socket.getaddrinfo(host, port, **options)


class BackendRoute(NamedTuple):
    """A way to the backend other than HTTP, on which the caller may need no token.

    It is shared by threads and copied to workers, so each client makes a transport of its own.
    """

    name: str
    make_transport: Callable[[], httpx.AsyncBaseTransport]
    scheduler: Scheduler | None = None


def random_for(url: str | BackendRoute) -> random.Random:
    """The source of the ids and secrets that a client makes up. Only a simulation's is seeded."""
    scheduler = None if isinstance(url, str) else url.scheduler
    return scheduler.random if scheduler else random.SystemRandom()


class RequestThread:
    """Makes a client's HTTP requests on a thread of its own, in order and with retries."""

    def __init__(
        self, url: str | BackendRoute, insecure: bool, tls: ssl.SSLContext | None, patience: float
    ) -> None:
        base = parse_url(url if isinstance(url, str) else "localhost")
        self.name = str(base) if isinstance(url, str) else url.name
        if base.scheme == "http" and not (insecure or is_this_machine(base.host)):
            raise ValueError(
                f"tokens and passwords are not sent over plain http:// to {base.host}. Use "
                "https://, or on a network that you trust, insecure"
            )
        self.token = ""
        self.is_for_server = False
        self.random = random_for(url)
        self.turn = asyncio.Lock()
        """This lock is fair, so calls take effect in the order in which they were made."""
        self._options, self._patience = http_options(base, tls), patience
        if not isinstance(url, str):
            self._options["transport"] = url.make_transport()
        self._http: httpx.AsyncClient | None = None
        self._tasks: dict[asyncio.Task[Any], None] = {}
        self._finishing: list[asyncio.Task[None]] = []
        self.finished = asyncio.Event()
        """This is set once the client has closed, and its last call has ended."""
        self._closed = False
        self._scheduler = None if isinstance(url, str) else url.scheduler
        self._loop = self._scheduler.loop if self._scheduler else _Loop()
        if self._scheduler:
            self._scheduler.adopt(self)
        else:
            self._thread = threading.Thread(target=self._run, name="tickwire backend", daemon=True)
            self._thread.start()
            close_at_exit(self)

    def _run(self) -> None:
        self._loop.run_until_complete(self.finished.wait())
        if self._http:
            self._loop.run_until_complete(self._http.aclose())
        self._loop.close()

    def _connect(self) -> httpx.AsyncClient:
        """The HTTP client. It is made on this thread, since reading certificates takes a frame."""
        try:
            self._http = self._http or httpx.AsyncClient(**self._options)
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            words = f"the proxy or the certificates that the environment names are no use: {error}"
            raise BackendError(0, "unreachable", words) from None
        return self._http

    def submit(self, work: Callable[[], Awaitable[T]], *, holds_up: bool = True) -> Call[T]:
        """Run `work` after the earlier calls. Later ones wait for it only if it `holds_up`."""
        if self._closed:
            raise UsageError("this client of the backend has been closed")

        async def run() -> T:
            task = asyncio.current_task()
            assert task
            self._tasks[task] = None
            try:
                async with self.turn:
                    if holds_up:
                        return await work()
                return await work()
            except asyncio.CancelledError:
                words = "the client was closed before the answer came"
                raise BackendError(0, "unreachable" if holds_up else "cancelled", words) from None
            finally:
                del self._tasks[task]

        future = asyncio.run_coroutine_threadsafe(run(), self._loop)
        return Call(future, self._scheduler, by_server=self.is_for_server)

    async def ping(self, addresses: Sequence[Address]) -> list[float | None]:
        """The round trip from this client to each game server, or None."""
        return await asyncio.to_thread(self._scheduler.ping if self._scheduler else ping, addresses)

    def ask(self, kind: type[T] | None, line: str, body: Body = None, **query: Any) -> Call[T]:
        return self.submit(lambda: self.fetch(kind, line, body, **query))

    async def fetch(self, kind: type[T] | None, line: str, body: Body = None, **query: Any) -> T:
        """`line` is a method and a path, and `kind` the type of the answer, if it has one."""
        response = await self.send(line, None if body is None else to_json(body).decode(), query)
        try:
            return cast(T, kind and _adapter(kind).validate_json(response.content))
        except ValueError:
            raise self._not_a_backend(response.status_code) from None

    async def send(
        self,
        line: str,
        body: str | None = None,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        method, path = line.split()
        params = {name: value for name, value in (query or {}).items() if value is not None}
        key = self.random.randbytes(24).hex()
        sent = {"Idempotency-Key": key, "Content-Type": "application/json"}
        sent |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        sent |= headers or {}
        http, timeout = self._connect(), _TIMEOUT + params.get("wait", 0)
        request = http.build_request(
            method, f"v1{path}", content=body, params=params, headers=sent, timeout=timeout
        )
        pause, give_up_at = _FIRST_PAUSE, None
        while True:
            asked_wait = 0.0
            try:
                if (response := await http.send(request)).is_success:
                    return response
                error, asked_wait = self._error(response), _retry_after(response)
            except httpx.HTTPError as failure:
                why = str(failure) or type(failure).__name__
                error = BackendError(0, "unreachable", f"cannot reach {self.name}: {why}")
            give_up_at = give_up_at or self._loop.time() + self._patience
            left = give_up_at - self._loop.time()
            if not _is_passing(error) or asked_wait >= left:
                raise error
            await asyncio.sleep(min(asked_wait + pause * self.random.uniform(0.5, 1), left))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _error(self, response: httpx.Response) -> BackendError:
        try:
            problem = ErrorResponse.model_validate_json(response.content)
        except ValueError:
            return self._not_a_backend(response.status_code)
        is_early = problem.error == "unauthorized" and not self.token
        words = "sign in first" if is_early else problem.message
        return BackendError(response.status_code, problem.error, words)

    def _not_a_backend(self, status: int) -> BackendError:
        words = f"what answers at {self.name} is not a Tickwire backend (HTTP {status})"
        return BackendError(status, "unreachable", words)

    def close(self, seconds: float = _CLOSING) -> None:
        """Stop the thread, after waiting up to `seconds` for the calls that have been made."""
        self.refuse_calls()
        self.retire(seconds)
        if self._scheduler is None:
            self._thread.join()
        elif self._scheduler.can_wait:
            self._scheduler.wait(self.finished.is_set, None)

    def retire_with(self, owner: object) -> None:
        """Stop the thread once `owner` has been collected. A simulated client has none to stop."""
        if self._scheduler is None:
            weakref.finalize(owner, self.retire).atexit = False

    def refuse_calls(self) -> None:
        self._closed = True

    def retire(self, seconds: float | None = None) -> None:
        """Have the thread stop once its calls are done. This returns at once."""
        with contextlib.suppress(RuntimeError):  # it has ended already
            self._loop.call_soon_threadsafe(self._begin_to_finish, seconds)

    def _begin_to_finish(self, seconds: float | None) -> None:
        self._finishing.append(self._loop.create_task(self._finish(seconds)))

    async def _finish(self, seconds: float | None) -> None:
        await asyncio.sleep(0)  # This lets the last call join the queue for the lock first.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds), self.turn:
                pass
        for task in (tasks := list(self._tasks)):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self.finished.set()
