"""`tickwire backend`."""

import gc
import signal
import socket
from typing import Annotated, Any, cast

import typer

from tickwire.net import clock
from tickwire.net.address import Address
from tickwire.net.http_policy import proxy_networks
from tickwire.net.interfaces import own_address
from tickwire.net.listening import TCP, UDP, listen
from tickwire.net.tls import Certificate
from tickwire.tools.cli import nodes, online, serve_options
from tickwire.tools.cli.common import errors_in_words, fail, load_class, options_under
from tickwire.tools.cli.online import TOKEN_FILE
from tickwire.tools.cli.output import log_to_terminal
from tickwire.transport.origins import is_this_machine
from tickwire.transport.traversal.relay import RelayQuotas

DEFAULT_PORT = 7780
_EXAMPLE = "tickwire.demos.fleet.rules:Fleet"
_of_codes = options_under("Join codes")


@serve_options.with_option_groups
def backend(
    cluster: nodes.NatsOptions,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks one.")] = DEFAULT_PORT,
    data: online.DataOption = None,
    database: online.DatabaseOption = None,
    rules: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE:CLASS", help="A turn-based game. By default, the example."),
    ] = None,
    public: Annotated[bool, typer.Option("--public", help="Listen beyond this machine.")] = False,
    cert: serve_options.CertOption = None,
    cert_key: serve_options.CertKeyOption = None,
    origin: serve_options.OriginOption = None,
    proxy: serve_options.ProxyOption = None,
    insecure: serve_options.InsecureFlag = False,
    rate_limit: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=1_000_000,
            help="The calls a second that each account may make, with a burst of ten times as "
            "many. 0 turns the limit off.",
            show_default="30",
        ),
    ] = None,
    codes: Annotated[bool, _of_codes(help="Give out join codes, and run their relay.")] = True,
    relay: Annotated[
        str | None,
        _of_codes(
            metavar="HOST[:PORT]",
            help="This instance's relay, as players reach it. That opens its UDP port to other "
            "machines. By default, the backend's own name and port.",
        ),
    ] = None,
    relay_rate: Annotated[
        float, _of_codes(min=0, help="The most that it forwards, in megabytes a second.")
    ] = RelayQuotas.rate / 1e6,
) -> None:
    """Run a backend: accounts, saves, boards, matchmaking, join codes, turns and updates."""
    with online.extra("backend"):
        from sqlalchemy.exc import DBAPIError

        from tickwire.backend.rules import Rules
        from tickwire.backend.service.app import HttpServer, create_app
        from tickwire.backend.service.context import RATE_LIMIT, Service
        from tickwire.backend.service.relaying import Relaying
        from tickwire.backend.service.tokens import write_first_credential
    if public and not (cert or proxy or insecure):
        fail("--public needs --cert, or a TLS --proxy, or on a network that you trust, --insecure")
    broker = cluster.broker(insecure)
    folder = online.data_folder(data)
    with errors_in_words(TypeError):  # A class that lacks one of the abstract methods raises it.
        games = [load_class(each, cast(Any, Rules), "rules")() for each in rules or [_EXAMPLE]]
    with errors_in_words(OSError, ValueError, DBAPIError):
        proxies = [str(network) for network in proxy_networks(proxy or ())]
        certificate = Certificate(cert, cert_key) if cert else None
        sockets, relay_sockets, relay_host = _listen(port, public, codes, relay)
        limit = RATE_LIMIT if rate_limit is None else rate_limit
        service = Service(online.open_database(data, database, create=True), games, limit)
        write_first_credential(service.database, folder / TOKEN_FILE)
        app = create_app(service, folder / "content", origin or (), insecure=insecure)
    if broker:
        from tickwire.cluster.backend_bridge import BackendBridge

        BackendBridge(app, broker)
    if relay_sockets:
        quotas = RelayQuotas(rate=relay_rate * 1e6)
        service.relay = Relaying(relay_sockets, service.relay_secret, quotas, relay_host)
        clock.share_the_interpreter()
    log_to_terminal()
    host = own_address(public)
    url = f"{'https' if cert else 'http'}://{host}:{sockets[0].getsockname()[1]}"
    typer.echo(f"Database: {service.database.name}")
    if (folder / TOKEN_FILE).exists():
        typer.echo(f"Game servers' token: {folder / TOKEN_FILE}")
    if service.relay:
        typer.echo(f"Relay for join codes: UDP port {service.relay.address[1]}")
    typer.echo(f"Backend: {url}, for {'other machines too' if public else 'this machine only'}.")
    gc.freeze()  # Otherwise each full collection walks all that was imported, and holds up calls.
    server = HttpServer(app, proxies, certificate)
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises it again, once it has stopped
        signal.signal(number, server.handle_exit)
    with service.database:
        server.run(sockets)


def _listen(
    port: int, public: bool, codes: bool, relay: str | None
) -> tuple[list[socket.socket], list[socket.socket], str | None]:
    """The sockets for HTTP and for the relay, and any name that the relay has of its own."""
    if relay and not codes:
        fail("--relay is for join codes, which --no-codes turns off")
    if codes and not relay:
        sockets, relay_sockets = listen(port, public, TCP, UDP)
        return sockets, relay_sockets, None
    (sockets,) = listen(port, public, TCP)
    if not relay:
        return sockets, [], None
    named = Address.parse(relay, sockets[0].getsockname()[1])
    return sockets, listen(named.port, not is_this_machine(named.host), UDP)[0], named.host
