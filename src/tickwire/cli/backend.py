"""`tickwire backend`."""

import contextlib
import gc
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tickwire.cli import hosting
from tickwire.cli.common import errors_in_words, fail, load_class, log_to_terminal
from tickwire.cli.online import TOKEN_FILE, DataOption, data_folder, extra
from tickwire.net.interfaces import own_address
from tickwire.net.listening import TCP, listen
from tickwire.net.porter import proxy_networks
from tickwire.net.tls import Certificate

if TYPE_CHECKING:
    from tickwire.backend.rules import Rules
    from tickwire.backend.service.database import Database

DEFAULT_PORT = 7780
_EXAMPLE = "tickwire.demos.fleet.rules:Fleet"

DatabaseOption = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="TICKWIRE_DATABASE",
        help="postgresql://USER:PASSWORD@HOST/NAME, in place of SQLite.",
    ),
]


def open_database(data: Path | None, url: str | None, *, create: bool = False) -> "Database":
    with extra("backend"):
        from tickwire.backend.service.database import Database, sqlite_url
    path = data_folder(data) / "backend.db"
    if not (url or create or path.exists()):
        fail(f"there is no database in {path.parent}. Give the backend's --data or --database")
    with errors_in_words(OSError, ValueError):
        return Database(url or sqlite_url(path), time.time)


def backend(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks one.")] = DEFAULT_PORT,
    data: DataOption = None,
    database: DatabaseOption = None,
    rules: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE:CLASS", help="A turn-based game. By default, the example."),
    ] = None,
    public: Annotated[bool, typer.Option("--public", help="Listen beyond this machine.")] = False,
    cert: hosting.CertOption = None,
    cert_key: hosting.CertKeyOption = None,
    origin: hosting.OriginOption = None,
    proxy: hosting.ProxyOption = None,
    insecure: hosting.InsecureFlag = False,
) -> None:
    """Run a backend: accounts, saves, leaderboards, matchmaking, turn-based play and updates."""
    with extra("backend"):
        from tickwire.backend.service.app import HttpServer, create_app
        from tickwire.backend.service.context import Service
        from tickwire.backend.service.tokens import write_first_credential
    if public and not (cert or proxy or insecure):
        fail("--public needs --cert, or a TLS --proxy, or on a network that you trust, --insecure")
    games, folder = [_rules(target) for target in rules or [_EXAMPLE]], data_folder(data)
    with errors_in_words(OSError, ValueError):
        proxies = [str(network) for network in proxy_networks(proxy or ())]
        certificate = Certificate(cert, cert_key) if cert else None
        (sockets,) = listen(port, public, TCP)
        service = Service(open_database(data, database, create=True), games)
        service.database.write(lambda db: write_first_credential(db, folder / TOKEN_FILE))
        app = create_app(service, folder / "content", origin or (), insecure=insecure)
    log_to_terminal()
    host = own_address(public)
    url = f"{'https' if cert else 'http'}://{host}:{sockets[0].getsockname()[1]}"
    typer.echo(f"Database: {service.database.name}")
    if (folder / TOKEN_FILE).exists():
        typer.echo(f"Game servers' token: {folder / TOKEN_FILE}")
    typer.echo(f"Backend: {url}, for {'other machines too' if public else 'this machine only'}.")
    gc.freeze()  # or each full collection would walk all that was imported, and hold up every call
    server = HttpServer(app, proxies, certificate)
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises it again, once it has stopped
        signal.signal(number, server.handle_exit)
    with contextlib.closing(service.database):
        server.run(sockets)


def _rules(target: str) -> "Rules":
    from tickwire.backend.rules import Rules

    kind: Any = Rules
    with errors_in_words(TypeError):
        rules: Rules = load_class(target, kind, "rules")()
    return rules
