"""The one set of options that `serve`, `web`, `node` and `world` all take."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from tickwire.cluster.room_server import MOST_WORKERS
from tickwire.net.address import DEFAULT_PORT
from tickwire.server.named_rooms import MOST_ROOMS
from tickwire.tools.cli import online
from tickwire.tools.cli.common import fail, options_under

_for_browsers = options_under("TLS and browsers")
_of_rooms = options_under("Rooms")
_of_watching = options_under("Watching")

GameArgument = Annotated[str, typer.Argument(metavar="MODULE:CLASS", help="Such as arena:Arena.")]
PortOption = Annotated[int, typer.Option(min=0, max=65535, help="UDP and TCP; 0 picks one.")]
PublicFlag = Annotated[
    bool, typer.Option("--public", help="Let other machines join, and print the invite.")
]
PasswordOption = Annotated[
    str | None, typer.Option(envvar="TICKWIRE_PASSWORD", help="The game's password.")
]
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
        str, typer.Option(help="For lists of servers. A world is saved under it, or its game's.")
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
        typer.Option(help="Where bans are kept; with --public, in your settings folder."),
    ] = None
    record: Annotated[
        Path | None,
        typer.Option(help="A new replay file; or for rooms or zones, a folder for them."),
    ] = None
    save: Annotated[
        Path | None,
        typer.Option(help="The file in which the game is saved; or for rooms, a folder for them."),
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
    token_file: Annotated[
        Path | None,
        online.of_backend(help="Holds its token for --backend; or set TICKWIRE_TOKEN_FILE."),
    ] = None
    region: Annotated[str, online.of_backend(help="Such as eu-west.")] = "default"
    tickets_only: Annotated[
        bool, online.of_backend("--tickets-only", help="Refuse players who have not signed in.")
    ] = False

    def refuse(self, kind: str, why: str, *names: str) -> None:
        """Stop with the reason if any of these options has been given to this kind of server."""
        for name in names:
            if getattr(self, name) != getattr(ServeOptions, name):
                fail(f"--{name.replace('_', '-')} cannot be used with {kind}: {why}")


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """For each parameter of a command that is a dataclass, give it that class's fields instead."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    parameters = [each for name, each in own.items() if name not in groups]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()
    # Typer reads a command's options from its signature and its annotations.
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
