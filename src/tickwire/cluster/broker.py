"""How to reach NATS. Needs the extra `tickwire[cluster]`."""

import asyncio
import re
import ssl
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

import nats.errors
from nats.aio.client import Client

from tickwire.game.logs import LogThrottle, log
from tickwire.net.address import WRAPPING, Address
from tickwire.transport.origins import is_this_machine

ERRORS = (OSError, nats.errors.Error, asyncio.TimeoutError)
TIMEOUT = 2.0
_PORT = 4222
_RETRY = 0.25
_FIRST_LOGIN = re.compile(r"^(?:(?!,\s*\w+://)[^@])*@")
"""A comma before the first @ is part of the login, unless another URL begins after it."""
_PARTS = re.compile(r"(?:(\w+)://)?(?:(.*)@)?(.*)", re.DOTALL)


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
        for host in (address.host for _, address in self._servers()):
            if not (is_protected or self.insecure or is_this_machine(host)):
                raise ValueError(
                    f"NATS at {host} would be reached with no TLS. Use tls://, or on a network "
                    "that you trust, --nats-insecure"
                )
        if self.credentials and b"BEGIN NATS USER JWT" not in self.credentials.read_bytes():
            raise ValueError(f"{self.credentials} is not a NATS .creds file")

    def _servers(self) -> list[tuple[str, Address]]:
        """Each with its login, which is split off first so that no error can quote it."""
        servers = []
        url = _FIRST_LOGIN.sub(lambda login: login[0].replace(",", "%2C"), self.url)
        for text in url.split(","):
            scheme, login, where = _PARTS.findall(text.strip(WRAPPING))[0]
            if scheme.lower() not in ("", "nats", "tls"):
                raise ValueError(f"the URL of NATS begins with nats:// or tls://, not {scheme}://")
            address = Address.parse(where.rstrip("/"), _PORT)
            servers.append((login, replace(address, scheme=scheme.lower() or "nats")))
        return servers

    def _context(self) -> ssl.SSLContext | None:
        has_tls_url = any(address.scheme == "tls" for _, address in self._servers())
        if not (self.authority or self.certificate or has_tls_url):
            return None
        context = ssl.create_default_context(cafile=self.authority)
        if self.certificate:
            context.load_cert_chain(self.certificate)
        return context

    @property
    def name(self) -> str:
        """Its addresses with no passwords, for messages."""
        return "NATS at " + ", ".join(address.host_and_port for _, address in self._servers())

    async def connect(self) -> Client:
        """Raises `ConnectionError`. The caller connects again when `is_closed`."""
        servers, client, errors = self._servers(), Client(), []

        async def note(error: Exception) -> None:
            errors.append(error)

        login = servers[0][0]
        name, _, password = map(unquote, login.partition(":"))
        try:
            await client.connect(
                [f"{address.scheme}://{address.host_and_port}" for _, address in servers],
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
                password=password or None,
                token=None if password else name or None,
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
