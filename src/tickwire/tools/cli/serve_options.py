"""The one set of options that `serve`, `web`, `node` and `world` all take."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from tickwire.cluster.room_server import MOST_ROOMS, MOST_WORKERS
from tickwire.net.address import DEFAULT_PORT
from tickwire.tools.cli import online
from tickwire.tools.cli.common import PasswordOption, PublicFlag, fail, options_under

_for_browsers = options_under("TLS and browsers")
_of_rooms = options_under("Rooms")
_of_watching = options_under("Watching")

GameArgument = Annotated[str, typer.Argument(metavar="MODULE:CLASS", help="Such as arena:Arena.")]
PortOption = Annotated[int, typer.Option(min=0, max=65535, help="UDP and TCP; 0 picks one.")]
CertOption = Annotated[Path | None, _for_browsers(help="A TLS certificate and its chain, as PEM.")]
CertKeyOption = Annotated[
    Path | None, _for_browsers(help="Its key, unless that is in one file with it.")
]
OriginOption = Annotated[
    list[str] | None, _for_browsers(help="Another site whose pages may connect. Can be repeated.")
]
ProxyOption = Annotated[
    list[str] | None,
    _for_browsers(help="The IP address or network of a TLS proxy on another machine."),
]
InsecureFlag = Annotated[
    bool,
    _for_browsers(
        "--insecure", help="Allow links without TLS between machines: http, ws and nats."
    ),
]


@dataclass
class ServeOptions:
    """How a command is to run its server. Each field is an option of the same name."""

    port: PortOption = DEFAULT_PORT
    public: PublicFlag = False
    password: PasswordOption = None
    address: Annotated[
        str | None, typer.Option(help="The server's host name or address, as players know it.")
    ] = None
    name: Annotated[
        str,
        typer.Option(
            help="For lists of servers. A world is saved under it; by default, the game's."
        ),
    ] = ""
    lan: Annotated[
        bool | None,
        typer.Option(
            help="With --public, announce it on its own network. That is the default, except for "
            "a node or a world."
        ),
    ] = None
    key_file: Annotated[
        Path | None,
        typer.Option(
            help="The server's key, made if it is missing. With --public it is kept in your "
            "settings folder by default, so that invites outlive a restart."
        ),
    ] = None
    ban_file: Annotated[
        Path | None,
        typer.Option(
            help="Where bans are kept. With --public it is in your settings folder by default."
        ),
    ] = None
    record: Annotated[
        Path | None,
        typer.Option(
            help="Write a replay to this new file; or for each room or zone, into this folder."
        ),
    ] = None
    link: Annotated[
        str | None,
        typer.Option(help="For trying out: put every client behind this simulated network."),
    ] = None
    metrics: Annotated[
        str | None,
        _of_watching(
            metavar="[HOST:]PORT", help="Serve Prometheus metrics; on loopback if there is no host."
        ),
    ] = None
    dashboard: Annotated[
        bool, _of_watching("--dashboard", help="Serve a live page about it, on loopback.")
    ] = False
    dashboard_port: Annotated[
        int | None, _of_watching(min=0, max=65535, help="For the dashboard; by default, any.")
    ] = None
    rooms: Annotated[
        bool, _of_rooms("--rooms", help="Run a match for each room that players name.")
    ] = False
    workers: Annotated[
        int, _of_rooms(min=0, max=MOST_WORKERS, help="Processes to spread the rooms over.")
    ] = 0
    max_rooms: Annotated[
        int | None, _of_rooms(min=1, max=MOST_ROOMS, help="By default 128 for each process.")
    ] = None
    cert: CertOption = None
    cert_key: CertKeyOption = None
    origin: OriginOption = None
    proxy: ProxyOption = None
    insecure: InsecureFlag = False
    via: online.ViaOption = None
    backend: online.BackendOption = None
    token_file: online.TokenFileOption = None
    region: online.RegionOption = "default"

    def refuse(self, kind: str, why: str, *names: str) -> None:
        """Stop with the reason if any of these options has been given to this kind of server."""
        for name in names:
            if getattr(self, name) != getattr(ServeOptions, name):
                fail(f"--{name.replace('_', '-')} cannot be used with {kind}: {why}")


def with_serve_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every field of `ServeOptions`, in place of its parameter `options`."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        options = ServeOptions(
            **{field.name: given.pop(field.name) for field in fields(ServeOptions)}
        )
        command(options=options, **given)

    own = dict(inspect.signature(command).parameters)
    del own["options"]
    parameters = [*own.values(), *inspect.signature(ServeOptions).parameters.values()]
    # Typer reads a command's options from its signature and its annotations.
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
