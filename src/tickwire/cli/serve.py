"""`tickwire serve`."""

import contextlib
import logging
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

import tickwire as tw
from tickwire.cli.common import (
    PasswordOption,
    PublicFlag,
    RecordOption,
    errors_in_words,
    fail,
    load_game,
    settings_file,
)
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.listening import CannotListen


def serve(
    game: Annotated[str, typer.Argument(metavar="MODULE:CLASS", help="Such as arena:Arena.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="UDP; 0 picks one.")] = DEFAULT_PORT,
    public: PublicFlag = False,
    password: PasswordOption = None,
    address: Annotated[
        str | None, typer.Option(help="The host name or address to put in the invite.")
    ] = None,
    key_file: Annotated[
        Path | None,
        typer.Option(
            help="The server's key, made if it is missing. With --public it is kept in your "
            "settings folder by default, so that invites outlive a restart."
        ),
    ] = None,
    ban_file: Annotated[
        Path | None,
        typer.Option(
            help="Where bans are kept. With --public it is in your settings folder by default."
        ),
    ] = None,
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="[HOST:]PORT", help="Serve Prometheus metrics; on loopback if there is no host."
        ),
    ] = None,
    record: RecordOption = None,
) -> None:
    """Run a dedicated server, on loopback unless it is --public."""
    cls = load_game(game)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    for handler in logging.getLogger().handlers:
        handler.addFilter(tw.LogFilter())  # for the game's own lines too
    if public:
        key_file = key_file or settings_file("server.key")
        ban_file = ban_file or settings_file("bans.db")
    with errors_in_words(OSError, ValueError):
        identity = tw.Identity.load(key_file) if key_file else None
        bans = tw.Bans(ban_file)
        if address:
            Address.parse(address)
    with errors_in_words(CannotListen, FileExistsError, PermissionError):
        server = tw.Server(
            cls,
            port,
            public=public,
            password=password,
            identity=identity,
            address=address,
            bans=bans,
            record=record,
        )
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: server.stop())
    with server, _exporting(server, metrics):
        _announce(server, public)
        server.run()


def _exporting(server: tw.Server[Any], where: str | None) -> contextlib.AbstractContextManager[Any]:
    if where is None:
        return contextlib.nullcontext()
    try:
        from tickwire.metrics import Exporter
    except ModuleNotFoundError:
        fail("--metrics needs the metrics extra: pip install prometheus-client")
    host, _, port = where.strip().rpartition(":")
    if not (port.isdecimal() and int(port) <= 65535):
        fail(f"--metrics takes a port or HOST:PORT, not {where!r}")
    try:
        exporter = Exporter(server, int(port), host.strip("[]") or "127.0.0.1")
    except (OSError, UnicodeError) as error:
        fail(f"cannot serve metrics at {where}: {getattr(error, 'strerror', error)}")
    typer.echo(f"Metrics: http://{host or '127.0.0.1'}:{exporter.port}/metrics")
    return exporter


def _announce(server: tw.Server[Any], public: bool) -> None:
    name = type(server.game).__name__
    if public:
        typer.echo(f"Serving {name} on UDP port {server.port}, open to other machines.")
        typer.echo(f"Invite: {server.invite}")
    else:
        typer.echo(f"Serving {name} on 127.0.0.1:{server.port}, for this machine only.")
        typer.echo("Add --public to let others join.")
