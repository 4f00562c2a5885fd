"""What the commands that run a server share: their options, and running it."""

import contextlib
import dataclasses
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Protocol

import typer

import tickwire as tw
from tickwire.cluster.agones import Sidecar
from tickwire.cluster.room_server import MOST_ROOMS, MOST_WORKERS
from tickwire.game.declaration_warnings import unsent
from tickwire.game.game import schema_of
from tickwire.net.address import Address, backend_url
from tickwire.net.http_policy import HttpPolicy
from tickwire.net.listening import CannotListen
from tickwire.net.server_loop import ServerLoop
from tickwire.net.web_options import NO_WEBSOCKETS, has_websockets
from tickwire.testing.server_conditioner import ServerConditioner
from tickwire.tools.cli.common import (
    errors_in_words,
    fail,
    log_to_terminal,
    options_under,
    read_link,
    settings_file,
)
from tickwire.tools.cli.monitoring import Monitoring
from tickwire.tools.cli.online import TOKEN_FILE, backend_errors, server_token

_for_browsers = options_under("TLS and browsers")


_of_rooms = options_under("Rooms")


GameArgument = Annotated[str, typer.Argument(metavar="MODULE:CLASS", help="Such as arena:Arena.")]
PortOption = Annotated[int, typer.Option(min=0, max=65535, help="UDP and TCP; 0 picks one.")]
AddressOption = Annotated[
    str | None, typer.Option(help="The server's host name or address, as players know it.")
]
KeyFileOption = Annotated[
    Path | None,
    typer.Option(
        help="The server's key, made if it is missing. With --public it is kept in your "
        "settings folder by default, so that invites outlive a restart."
    ),
]
BanFileOption = Annotated[
    Path | None,
    typer.Option(
        help="Where bans are kept. With --public it is in your settings folder by default."
    ),
]
WeatherOption = Annotated[
    str | None, typer.Option(help="For trying out: put every client behind this simulated network.")
]
NameOption = Annotated[str, typer.Option(help="For lists of servers.")]
LanFlag = Annotated[bool, typer.Option(help="With --public, announce it on its own network.")]
RoomsFlag = Annotated[
    bool, _of_rooms("--rooms", help="Run a match for each room that players name.")
]
WorkersOption = Annotated[
    int, _of_rooms(min=0, max=MOST_WORKERS, help="Processes to spread the rooms over.")
]
MaxRoomsOption = Annotated[
    int | None, _of_rooms(min=1, max=MOST_ROOMS, help="By default 128 for each process.")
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
    bool, _for_browsers("--insecure", help="Allow plain http:// and ws:// between machines.")
]


def web_options(
    cert: Path | None = None,
    cert_key: Path | None = None,
    origins: Sequence[str] | None = None,
    proxies: Sequence[str] | None = None,
    insecure: bool = False,
    files: Mapping[str, bytes] | None = None,
) -> tw.Web | None:
    """Checked, so that a mistake gets one line. None if nothing was asked for."""
    with errors_in_words(OSError, ValueError):
        web = tw.Web(
            certificate=cert,
            key=cert_key,
            origins=origins or (),
            proxies=proxies or (),
            insecure=insecure,
        )
        HttpPolicy(web, None)
    if web == tw.Web() and not files:
        return None
    if not has_websockets():
        fail(NO_WEBSOCKETS)
    return dataclasses.replace(web, files=files or {})


def announce_page(server: ServerLoop, web: tw.Web, public: bool) -> None:
    typer.echo(f"Page: {server.url}")
    if public and not (web.certificate or web.insecure or web.proxies):
        typer.echo("Browsers on other machines need --cert or a TLS proxy; or --insecure.")


class Membership(Protocol):
    name: str

    def agent(
        self, server: ServerLoop, address: str | None
    ) -> contextlib.AbstractContextManager[Any]: ...


@dataclass
class Listing:
    url: str | None
    token_file: Path | None
    name: str
    region: str
    insecure: bool

    def agent(
        self, server: ServerLoop, address: str | None
    ) -> contextlib.AbstractContextManager[Any]:
        if self.url is None:
            return contextlib.nullcontext()
        with backend_errors():
            from tickwire.backend import Agent

            if (token := server_token(self.url, self.token_file)) is None:
                fail(f"--backend needs a --token-file, such as the {TOKEN_FILE} in its data folder")
            listed: dict[str, Any] = {"name": self.name, "region": self.region, "address": address}
            return Agent(server, self.url, token, insecure=self.insecure, **listed)


@dataclass
class Hosting:
    port: int
    public: bool
    password: str | None
    address: str | None
    key_file: Path | None
    ban_file: Path | None
    watch: Monitoring
    record: Path | None
    lan: bool
    via: str | None = None
    rooms: dict[str, Any] | None = None
    """The options of a `tw.RoomServer`, if it is to be one."""
    link: str | None = None

    def use_rooms(self, rooms: bool, workers: int, max_rooms: int | None) -> None:
        if rooms or workers or max_rooms:
            if self.record or self.via:
                fail("--record and --via are for one match, and not for rooms")
            if workers and self.link:
                fail("--link cannot be used with --workers, which send for themselves")
            self.rooms = {"workers": workers, "max_rooms": max_rooms}

    def run(self, game: type[tw.Game], web: tw.Web | None, listing: Membership) -> None:
        log_to_terminal()
        with errors_in_words(OSError, ValueError):
            sidecar = Sidecar.find()
            self.address = self.address or (sidecar.address() if sidecar else None)
        conditioner = ServerConditioner(read_link(self.link)) if self.link else None
        for doubt in unsent(schema_of(game).shapes) if self.link else ():  # it is being tried out
            typer.echo(f"Note: {doubt}.")
        server = self._start(game, web, listing.name)
        server.conditioner = conditioner
        stop_on_signals(server)
        with (
            attended(server, sidecar),
            listing.agent(server, self.address),
            server,
            self.watch.over(server),
        ):
            self._announce(server)
            if web and web.files:
                announce_page(server, web, self.public)
            server.run()

    def _start(self, game: type[tw.Game], web: tw.Web | None, name: str) -> ServerLoop:
        key_file, ban_file = self.key_file, self.ban_file
        if self.public or self.via:
            key_file = key_file or settings_file("server.key")
            ban_file = ban_file or settings_file("bans.db")
        with errors_in_words(OSError, ValueError):
            identity = tw.Identity.load(key_file) if key_file else None
            bans = tw.Bans(ban_file)
            if self.address:
                Address.parse(self.address)
            if self.via:
                backend_url(self.via)
        with errors_in_words(CannotListen, FileExistsError, PermissionError, tw.Disconnected):
            kind: Any = tw.RoomServer if self.rooms else tw.Server
            server: ServerLoop = kind(
                game,
                self.port,
                public=self.public,
                password=self.password,
                identity=identity,
                address=self.address,
                bans=bans,
                web=web,
                name=name,
                lan=self.lan,
                **(self.rooms or {"via": self.via, "record": self.record}),
            )
            return server

    def _announce(self, server: ServerLoop) -> None:
        name = "rooms of " * bool(self.rooms) + server.game_class.__name__
        if self.public:
            typer.echo(f"Serving {name} on UDP and TCP port {server.port}, open to other machines.")
            typer.echo(f"Invite: {server.invite}")
        elif self.via:
            typer.echo(
                f"Serving {name} on 127.0.0.1:{server.port}, and to those who have its code."
            )
        else:
            typer.echo(f"Serving {name} on 127.0.0.1:{server.port}, for this machine only.")
            typer.echo("Add --public to let others join.")
        if isinstance(server, tw.Server) and server.code:
            typer.echo(f"Code: {server.code}")


def stop_on_signals(server: ServerLoop) -> None:
    """The first SIGTERM lets rooms finish, and zones move."""

    def stop(number: int, _: object) -> None:
        if isinstance(server, tw.RoomServer) and number == signal.SIGTERM and not server.draining:
            server.drain()
        else:
            server.stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def attended(server: ServerLoop, sidecar: Sidecar | None) -> contextlib.AbstractContextManager[Any]:
    return sidecar.attending(server) if sidecar else contextlib.nullcontext()
