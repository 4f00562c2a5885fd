"""How to reach NATS. Needs the extra `tickwire[cluster]`."""

import asyncio
import ssl
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nats.errors
from nats.aio.client import Client

from tickwire.game.logs import LogThrottle, log
from tickwire.net.address import WRAPPING, Address
from tickwire.transport.origins import is_this_machine

ERRORS = (OSError, nats.errors.Error, asyncio.TimeoutError)
TIMEOUT = 2.0
_PORT = 4222
_RETRY = 0.25


@dataclass(frozen=True)
class Broker:
    """Where a NATS server is, and how to log in to it."""

    url: str = field(repr=False)
    """It may have a user and a password, or a token. Several are joined by commas."""
    credentials: Path | None = None
    """A .creds file."""
    authority: Path | None = None
    certificate: Path | None = None
    """A client certificate, in one file with its key."""
    insecure: bool = False

    def __post_init__(self) -> None:
        is_protected = self._context() is not None
        for host in (urlsplit(each).hostname or "" for each in self._urls()):
            if not (is_protected or self.insecure or is_this_machine(host)):
                raise ValueError(
                    f"NATS at {host} would be reached with no TLS. Use tls://, or on a network "
                    "that you trust, --nats-insecure"
                )
        if self.credentials and b"BEGIN NATS USER JWT" not in self.credentials.read_bytes():
            raise ValueError(f"{self.credentials} is not a NATS .creds file")

    def _urls(self) -> list[str]:
        urls = []
        for text in self.url.split(","):
            scheme, _, rest = text.strip(WRAPPING).rpartition("://")
            login, at, where = rest.rpartition("@")
            if scheme.lower() not in ("", "nats", "tls"):
                raise ValueError(f"the URL of NATS begins with nats:// or tls://, not {scheme}://")
            address = Address.parse(where.rstrip("/"), _PORT).host_and_port
            urls.append(f"{scheme.lower() or 'nats'}://{login}{at}{address}")
        return urls

    def _context(self) -> ssl.SSLContext | None:
        if not (self.authority or self.certificate or "tls://" in self.url.lower()):
            return None
        context = ssl.create_default_context(cafile=self.authority)
        if self.certificate:
            context.load_cert_chain(self.certificate)
        return context

    @property
    def name(self) -> str:
        """Its addresses with no passwords, for messages."""
        return "NATS at " + ", ".join(
            each.rpartition("@")[2].rpartition("/")[2] for each in self._urls()
        )

    async def connect(self) -> Client:
        """Raises `ConnectionError`. The caller connects again when `is_closed`."""
        urls, client, errors = self._urls(), Client(), []

        async def note(error: Exception) -> None:
            errors.append(error)

        first = urlsplit(urls[0])
        name, password = (each and unquote(each) for each in (first.username, first.password))
        try:
            await client.connect(
                [f"{url.scheme}://{url.netloc.rpartition('@')[2]}" for url in map(urlsplit, urls)],
                error_cb=note,
                name="tickwire",
                no_echo=True,
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=int(TIMEOUT),
                ping_interval=int(TIMEOUT),
                tls=self._context(),
                user=name if password else None,
                password=password,
                token=None if password else name,
                user_credentials=str(self.credentials) if self.credentials else None,
            )
        except ERRORS as error:
            await client.close()
            why = errors[0] if errors else error
            raise ConnectionError(f"cannot use {self.name}: {why or 'timed out'}") from None
        return client

    async def stay_connected(
        self,
        use: Callable[[Client], Awaitable[None]],
        warning: str,
        is_closed: Callable[[], bool] = lambda: False,
    ) -> None:
        """Run `use` on a connection, and on a new one whenever it returns or fails."""
        log_throttle = LogThrottle()
        while not is_closed():
            try:
                async with await self.connect() as client:
                    await use(client)
            except Exception as error:
                if (again := log_throttle.suffix(warning, time.monotonic())) is not None:
                    log.warning("%s: %s%s", warning, error, again)
                await asyncio.sleep(_RETRY)

    async def check(self) -> None:
        """Raises `ConnectionError` if NATS cannot be used."""
        await (await self.connect()).close()
