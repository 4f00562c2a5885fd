"""`tickwire serve`."""

import logging
import signal
from pathlib import Path
from typing import Annotated

import typer

import tickwire as tw
from tickwire.cli.common import (
    PasswordOption,
    PublicFlag,
    errors_in_words,
    load_game,
)
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.udp import CannotListen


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
) -> None:
    """Run a dedicated server, on loopback unless it is --public."""
    cls = load_game(game)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    if public and key_file is None:
        key_file = Path(typer.get_app_dir("tickwire")) / "server.key"
    with errors_in_words(OSError, ValueError):
        identity = tw.Identity.load(key_file) if key_file else None
        if address:
            Address.parse(address)
    with errors_in_words(CannotListen):
        server = tw.Server(
            cls, port, public=public, password=password, identity=identity, address=address
        )
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: server.stop())
    if public:
        typer.echo(f"Serving {cls.__name__} on UDP port {server.port}, open to other machines.")
        typer.echo(f"Invite: {server.invite}")
    else:
        typer.echo(f"Serving {cls.__name__} on 127.0.0.1:{server.port}, for this machine only.")
        typer.echo("Add --public to let others join.")
    server.run()
