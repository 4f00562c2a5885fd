"""`tickwire serve`, and how it, `web`, `node` and `world` build a server and run it."""

import contextlib
import dataclasses
import os
import signal
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import typer

import tickwire as tw
from tickwire.cluster.agones import Sidecar
from tickwire.dashboard import Dashboard
from tickwire.game.declaration_warnings import unsent
from tickwire.game.game import schema_of
from tickwire.net.address import Address, backend_url
from tickwire.net.http_policy import HttpPolicy
from tickwire.net.listening import CannotListen
from tickwire.net.server_loop import ServerLoop
from tickwire.net.server_options import ServerOptions
from tickwire.net.settings import settings_file
from tickwire.net.web_options import NO_WEBSOCKETS, has_websockets
from tickwire.testing.server_conditioner import ServerConditioner
from tickwire.tools.cli.common import errors_in_words, fail, load_game, read_link
from tickwire.tools.cli.online import TOKEN_FILE, backend_errors, extra, server_token
from tickwire.tools.cli.output import log_to_terminal
from tickwire.tools.cli.serve_options import GameArgument, ServeOptions, with_option_groups

TOKEN_VARIABLE = "TICKWIRE_DASHBOARD_TOKEN"

Attachment = Callable[[ServerLoop], contextlib.AbstractContextManager[Any]]
"""Ties a server to something outside it, such as a backend, for as long as it runs."""


@with_option_groups
def serve(game: GameArgument, options: ServeOptions) -> None:
    """Run a dedicated server, on loopback unless it is --public."""
    Hosting(load_game(game), options).serve()


class Hosting:
    """A server that a command is about to run. Making this checks the options."""

    def __init__(
        self, game: type[tw.Game], options: ServeOptions, files: Mapping[str, bytes] | None = None
    ) -> None:
        """`files` are those of a site that the server is to hand out."""
        self.game, self._options = game, options
        log_to_terminal()
        with errors_in_words(OSError, ValueError):
            self._sidecar = Sidecar.find()
            address = options.address or (self._sidecar.address() if self._sidecar else None)
            if address:
                Address.parse(address)
            if options.via:
                backend_url(options.via)
        self.server_options = ServerOptions(
            public=options.public,
            via=options.via,
            password=options.password,
            address=address,
            record=options.record,
            save=options.save,
            web=web_options(options, files),
            name=options.name,
            conditioner=ServerConditioner(read_link(options.link)) if options.link else None,
        )
        if options.lan is not None:
            self.server_options["lan"] = options.lan
        if options.link:  # Only a developer uses that, and they will want to know.
            for warning in unsent(schema_of(game).shapes):
                typer.echo(f"Note: {warning}.")

    def serve(self, attach: Attachment | None = None) -> None:
        """Run one game or rooms. By default it is listed with the `--backend`, if there is one."""
        options, given = self._options, self.server_options
        if not (attach or options.backend):
            why = "it is for a backend's server list"
            options.refuse(
                "a server that has no --backend", why, "token_file", "region", "tickets_only"
            )
            if getattr(self.game, "queue", None) and hasattr(self.game, "backend"):
                typer.echo("Note: with no --backend, the game's queue is unused. Anyone can join.")
        key_file, ban_file = options.key_file, options.ban_file
        if options.public or options.via:
            key_file = key_file or settings_file("server.key")
            ban_file = ban_file or settings_file("bans.db")
        with errors_in_words(OSError, ValueError):
            given["identity"] = tw.Identity.load(key_file) if key_file else None
            given["bans"] = tw.Bans(ban_file)
        server: ServerLoop
        if options.rooms or options.workers or options.max_rooms:
            rooms: dict[str, Any] = {"workers": options.workers, "max_rooms": options.max_rooms}
            with errors_in_words(OSError, ValueError):
                server = tw.RoomServer(self.game, options.port, **rooms, **given)
        else:  # This runs `on_start`, whose own errors keep their tracebacks.
            ours = CannotListen, FileExistsError, PermissionError, tw.Disconnected, tw.SaveError
            with errors_in_words(*ours):
                server = tw.Server(self.game, options.port, **given)
        self.run(server, "rooms of " * (not server.has_one_game), attach or self._listed)
        if isinstance(server, tw.Server) and server.save_error:
            fail(f"the game was not saved at the stop: {server.save_error}")

    def run(
        self, server: ServerLoop, kind: str, attach: Attachment = contextlib.nullcontext
    ) -> None:
        """Serve until a signal. `kind` goes before the game's name in what is printed."""
        options = self._options
        _stop_on_signals(server)
        agones = self._sidecar.attending(server) if self._sidecar else contextlib.nullcontext()
        with agones, attach(server), server, contextlib.ExitStack() as monitors:
            if options.metrics is not None:
                monitors.enter_context(_exporter(server, options.metrics))
            if options.dashboard or options.dashboard_port is not None:
                monitors.enter_context(_dashboard(server, options.dashboard_port or 0))
            self._announce(server, kind + server.game_class.__name__)
            server.run()

    def _listed(self, server: ServerLoop) -> contextlib.AbstractContextManager[Any]:
        options = self._options
        if (url := options.backend) is None:
            return contextlib.nullcontext()
        with backend_errors():
            from tickwire.backend import Agent

            file = options.token_file or os.environ.get("TICKWIRE_TOKEN_FILE")
            if (token := server_token(url, Path(file) if file else None)) is None:
                fail(f"--backend needs a --token-file, such as the {TOKEN_FILE} in its data folder")
            listed: dict[str, Any] = {"name": options.name, "region": options.region}
            listed |= {"address": self.server_options["address"], "insecure": options.insecure}
            return Agent(server, url, token, tickets_only=options.tickets_only, **listed)

    def _announce(self, server: ServerLoop, name: str) -> None:
        is_public, web = self._options.public, self.server_options["web"]
        on_loopback = f"Serving {name} on 127.0.0.1:{server.port}"
        if is_public:
            typer.echo(f"Serving {name} on UDP and TCP port {server.port}, open to other machines.")
        elif server.code:
            typer.echo(f"{on_loopback}, and to those who have its code.")
        else:
            typer.echo(f"{on_loopback}, for this machine only.")
            typer.echo("Add --public to let others join.")
        if is_public or "identity" not in self.server_options:  # A world always keeps its key.
            typer.echo(f"Invite: {server.invite}")
        if server.code:
            typer.echo(f"Code: {server.code}")
        if web and web.files:
            announce_page(server, web, is_public)


def announce_page(server: ServerLoop, web: tw.Web, is_public: bool) -> None:
    typer.echo(f"Page: {server.url}")
    if is_public and not (web.certificate or web.insecure or web.proxies):
        typer.echo("Browsers on other machines need --cert or a TLS proxy; or --insecure.")


def web_options(options: ServeOptions, files: Mapping[str, bytes] | None) -> tw.Web | None:
    """Check the options for browsers. Returns None if WebSockets are not installed or needed."""
    with errors_in_words(OSError, ValueError):
        web = tw.Web(
            certificate=options.cert,
            key=options.cert_key,
            origins=options.origin or (),
            proxies=options.proxy or (),
            insecure=options.insecure,
        )
        HttpPolicy(web, None)
    if has_websockets():
        return dataclasses.replace(web, files=files or {})
    if files or web != tw.Web(insecure=options.insecure):  # That option is not only for browsers.
        fail(NO_WEBSOCKETS)
    return None


def _dashboard(server: ServerLoop, port: int) -> Dashboard:
    with errors_in_words(ValueError):
        try:
            dashboard = Dashboard(server, port, os.environ.get(TOKEN_VARIABLE, "").strip())
        except OSError as error:
            fail(f"cannot serve the dashboard on port {port}: {error.strerror}")
    typer.echo(f"Dashboard: {dashboard.url}")
    return dashboard


def _exporter(server: ServerLoop, where: str) -> contextlib.AbstractContextManager[Any]:
    with extra("metrics"):
        from tickwire.metrics import Exporter
    host, _, port = where.strip().rpartition(":")
    if not (port.isdecimal() and int(port) <= 65535):
        fail(f"--metrics takes a port or HOST:PORT, not {where!r}")
    try:
        exporter = Exporter(server, int(port), host.strip("[]") or "127.0.0.1")
    except (OSError, UnicodeError) as error:
        fail(f"cannot serve metrics at {where}: {getattr(error, 'strerror', error)}")
    typer.echo(f"Metrics: http://{host or '127.0.0.1'}:{exporter.port}/metrics")
    return exporter


def _stop_on_signals(server: ServerLoop) -> None:
    """The first SIGTERM lets rooms finish, and zones move."""

    def stop(number: int, _: object) -> None:
        if number == signal.SIGTERM and not server.draining:
            server.drain()
        else:
            server.stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
