"""How to reach NATS. Needs the extra `tickwire[cluster]`."""

import asyncio
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nats.errors
from nats.aio.client import Client

from tickwire.net.address import WRAPPING, Address
from tickwire.transport.origins import is_this_machine

ERRORS = (OSError, nats.errors.Error, asyncio.TimeoutError)
TIMEOUT = 2.0
_PORT = 4222


@dataclass(frozen=True)
class Broker:
    """`url` may have a user and a password, or a token. Several are joined by commas."""

    url: str = field(repr=False)
    credentials: Path | None = None
    """A .creds file."""
    authority: Path | None = None
    certificate: Path | None = None
    """With its key."""
    insecure: bool = False

    def __post_init__(self) -> None:
        is_protected = self._context() is not None
        for host in (urlsplit(each).hostname or "" for each in self._urls()):
            if not (is_protected or self.insecure or is_this_machine(host)):
                raise ValueError(
                    f"NATS at {host} would be reached with no TLS. Use tls://, or on a network "
                    "that you trust, --insecure"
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
        """Without its secrets."""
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


async def try_out(broker: Broker) -> None:
    await (await broker.connect()).close()


class NatsConnection:
    """A connection that is made when it is needed, and again when it has been lost."""

    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self._client: Client | None = None
        self._turn = asyncio.Lock()

    async def client(self) -> Client:
        async with self._turn:
            if self._client is None or self._client.is_closed:
                self._client = await self.broker.connect()
            return self._client

    async def close(self) -> None:
        if self._client:
            await self._client.close()
