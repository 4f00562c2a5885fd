"""`tickwire servers`."""

from collections.abc import Sequence
from typing import Annotated

import typer

import tickwire as tw
from tickwire.net.beacon import DISCOVERY_PORT
from tickwire.tools.cli.common import fail
from tickwire.tools.cli.online import BackendOption, backend_errors
from tickwire.tools.cli.output import JsonFlag, print_columns, print_json


def servers(
    backend: BackendOption = None,
    lan: Annotated[bool, typer.Option("--lan", help="Search this machine's networks.")] = False,
    game: Annotated[str | None, typer.Option(help="The name of its class.")] = None,
    region: str | None = None,
    has_room: Annotated[bool, typer.Option("--has-room", help="Leave out the full ones.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the game servers of a backend, or of the local network, with their pings."""
    if lan == (backend is not None):
        fail("give either --lan or --backend URL")
    if backend is not None:
        _list_backend(backend, game, region, has_room, as_json)
    elif region is not None:
        fail("--region is for a backend's list; a local network has none")
    else:
        _list_lan(game, has_room, as_json)


def _list_lan(game: str | None, has_room: bool, as_json: bool) -> None:
    heard, wanted = tw.discover(), (game or "").rpartition(":")[2].casefold()
    found = [
        host
        for host in heard
        if wanted in ("", host.game.casefold())
        and not (has_room and host.players >= host.max_players)
    ]
    if as_json:
        print_json(found)
        return
    rows = [
        (
            host.name,
            host.game,
            f"{host.players}/{host.max_players}",
            _ping(host.ping),
            host.invite + " (password)" * host.password + " (peers)" * host.peers,
        )
        for host in found
    ]
    none = (
        f"None of the hosts matches. They run {', '.join(sorted({host.game for host in heard}))}."
        if heard
        else "No host answers on this network. One must be started with --public or public=True, "
        f"and its firewall must let in UDP port {DISCOVERY_PORT}."
    )
    _print(("Name", "Game", "Players", "Ping", "To join"), rows, none)


def _list_backend(
    url: str, game: str | None, region: str | None, has_room: bool, as_json: bool
) -> None:
    with backend_errors():
        from tickwire.backend import Backend
        from tickwire.backend.versions import describe_version

        with Backend(url, insecure=True, patience=1) as client:  # it sends no token
            found = client.servers(game, region=region, has_room=has_room or None).result()
    if as_json:
        print_json([server.model_dump() for server in found])
        return
    rows = [
        (
            server.name,
            server.game,
            server.region,
            f"{server.players}/{server.max_players}",
            _ping(server.ping),
            (f"queue {server.queue}" if server.queue else server.invite)
            + " (password)" * server.password
            + " (ticket)" * (server.tickets_only and not server.queue)
            + " (draining)" * server.draining,
            describe_version(server.version, server.game_version),
        )
        for server in found
    ]
    headings = "Name", "Game", "Region", "Players", "Ping", "To join", "Version"
    _print(headings, rows, "No servers are listed.")


def _ping(seconds: float | None) -> str:
    return "no answer" if seconds is None else f"{seconds * 1000:.0f} ms"


def _print(headings: Sequence[str], rows: Sequence[Sequence[str]], if_none: str) -> None:
    # The table is as wide as it needs, since an invite that is cut short is of no use.
    print_columns(headings, rows, width=1000) if rows else typer.echo(if_none)
