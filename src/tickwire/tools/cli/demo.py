"""`tickwire demo`."""

import contextlib
import enum
import importlib.util
import math
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Unpack

import typer

import tickwire as tw
from tickwire.demos import headless as bot_match
from tickwire.demos.chat import Chatty
from tickwire.demos.deathmatch.game import Deathmatch
from tickwire.demos.frontier.game import Frontier
from tickwire.demos.hockey.game import Hockey
from tickwire.demos.saucers.game import Saucers
from tickwire.demos.skirmish.game import Skirmish
from tickwire.game.text import without_unsafe
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.server_options import ServerOptions
from tickwire.tools.cli.common import LinkOption, errors_in_words, fail, read_link
from tickwire.tools.cli.online import BackendOption, TokenFileOption, ViaOption, extra
from tickwire.tools.cli.output import print_table
from tickwire.tools.cli.serve import announce_page, web_options
from tickwire.tools.cli.serve_options import InsecureFlag, PasswordOption, PublicFlag, ServeOptions
from tickwire.tools.cli.web import PyodideOption, own_page
from tickwire.web import Bundle, site

_HEADLESS_SECONDS = 10


class Demo(enum.StrEnum):
    SAUCERS = "saucers"
    DEATHMATCH = "deathmatch"
    HOCKEY = "hockey"
    SKIRMISH = "skirmish"
    FRONTIER = "frontier"
    FLEET = "fleet"


class Mode(enum.StrEnum):
    SERVER = "server"
    ROLLBACK = "rollback"
    LOCKSTEP = "lockstep"


GAMES: dict[Demo, type[Chatty]] = {
    Demo.SAUCERS: Saucers,
    Demo.DEATHMATCH: Deathmatch,
    Demo.HOCKEY: Hockey,
    Demo.SKIRMISH: Skirmish,
    Demo.FRONTIER: Frontier,
}
_USUAL_MODES = {Demo.HOCKEY: Mode.ROLLBACK, Demo.SKIRMISH: Mode.LOCKSTEP}


def demo(
    which: Annotated[Demo, typer.Argument(metavar=f"[{'|'.join(Demo)}]")] = Demo.SAUCERS,
    join: Annotated[
        str | None, typer.Option(help="An address, an invite or a code. Without it, you host.")
    ] = None,
    mode: Annotated[
        Mode | None,
        typer.Option(
            help="By default rollback for hockey, lockstep for skirmish, and else server."
        ),
    ] = None,
    name: Annotated[str, typer.Option(help="Shown to the other players.")] = "",
    bots: Annotated[int, typer.Option(min=0, max=14, help="How many, when you host.")] = 2,
    link: LinkOption = "perfect",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="To host on: 7777, or any when headless.")
    ] = None,
    public: PublicFlag = False,
    lan: Annotated[
        bool, typer.Option(help="With --public, announce it on its own network.")
    ] = True,
    password: PasswordOption = None,
    web: Annotated[bool, typer.Option("--web", help="Host a page too, for browsers.")] = False,
    insecure: InsecureFlag = False,
    pyodide: PyodideOption = None,
    via: ViaOption = None,
    backend: BackendOption = None,
    token_file: TokenFileOption = None,
    account: Annotated[
        str | None, typer.Option(help="On the backend: a name to log in as, or to register.")
    ] = None,
    rival: Annotated[str | None, typer.Option(help="For fleet: the account to invite.")] = None,
    spectate: Annotated[bool, typer.Option("--spectate", help="Join peers only to watch.")] = False,
    record: Annotated[Path | None, typer.Option(help="Write a replay to this new file.")] = None,
    replay: Annotated[Path | None, typer.Option(help="Watch this file.")] = None,
    headless: Annotated[
        bool, typer.Option("--headless", help="Play a bot match with no window, and print figures.")
    ] = False,
    seconds: Annotated[
        float | None,
        typer.Option(
            min=0, help="Stop after this long; 10 when headless, unless others are to join."
        ),
    ] = None,
) -> None:
    """Play Saucers, a deathmatch, air hockey, strategy, an open world, or a board game."""
    online = None
    if backend:
        with extra("backend-client"):
            from tickwire.tools.cli.online_demos import OnlineDemo
        online = OnlineDemo(backend, name, account, insecure)
    if which is Demo.FLEET:
        if online is None:
            fail("fleet needs --backend URL; see 'tickwire backend'")
        return online.fleet(rival)
    network, cls, mode = read_link(link), GAMES[which], mode or _USUAL_MODES.get(which, Mode.SERVER)
    # A link or an invite that is printed for others has to go on working.
    awaits_others = web or (not (headless or join) and (public or via))
    if not headless and not _open_display():
        typer.echo("There is no display, so this is a headless bot match.")
        headless = True
    if headless and awaits_others and seconds is None:
        seconds = math.inf
    if replay and headless:
        fail("watching a replay needs a window. 'tickwire replay FILE' checks one")
    if mode is Mode.SERVER and (spectate or (record and join)):
        fail("under a server, only the host can --record, and nobody can --spectate")
    if web and (join or replay or mode is not Mode.SERVER or not own_page(cls)):
        fail("--web is for hosting Saucers under a server")

    def play(client: Any, rivals: Sequence[Any] = ()) -> None:
        if name and not (spectate or replay):
            client.game.introduce(without_unsafe(name))
        if headless:
            _play_headless(client, seconds, rivals)
        else:  # This is imported only now, because pygame is an extra.
            window = importlib.import_module(f"tickwire.demos.{which}.window")
            window.Window(client, network).run(seconds)

    if online and via:
        fail("--backend finds a match, and --via is for a join code. Give one of them")
    if online:
        if which is not Demo.SAUCERS or mode is not Mode.SERVER or join or replay or web or record:
            fail("--backend is for fleet, and for Saucers in a match that it finds")

        def play_ticket(ticket: str) -> None:
            with tw.connect(cls, ticket, link=network) as client:
                play(client)

        return online.saucers(token_file, headless, seconds, play_ticket)
    if port is None:
        port = 0 if join or (via and not public) or (headless and not public) else DEFAULT_PORT
    game = cls(bots=min(bots, cls.max_players - 2))
    options: dict[str, Any] = {"port": port, "public": public, "record": record, "name": name}
    options |= {"lan": lan, "via": via, "password": password, "link": network}
    client: Any
    with errors_in_words(OSError, ValueError):
        if replay:
            client = tw.Replay(cls, replay)
        elif mode is not Mode.SERVER:
            client = tw.Peer(game, join, mode=mode.value, spectate=spectate, **options)
        elif which is Demo.FRONTIER and not (join or via or record):
            world = _frontier(bots, port, public=public, password=password, name=name, lan=lan)
            with (
                world as invite,
                errors_in_words(tw.Disconnected),
                tw.connect(cls, invite, password=password, link=network) as client,
            ):
                return play(client)
        elif join:
            client = tw.connect(cls, join, via=via, password=password, link=network)
        else:
            files = site(Bundle(cls), page=own_page(cls), pyodide=pyodide) if web else None
            browsers = web_options(ServeOptions(insecure=insecure), files)
            client = tw.host(game, web=browsers, **options)
            if browsers and web:
                announce_page(client.server, browsers, public)
    if not (join or replay):
        where = client.invite if public else Address.parse(client.invite).host_and_port
        how = "" if mode is _USUAL_MODES.get(which, Mode.SERVER) else f" --mode {mode}"
        where = f"{client.code} --via {via}" if via else where
        typer.echo(f"Hosting. To join: tickwire demo {which}{how} --join {where}")
        if not (public or via):
            typer.echo("That works on this machine only; --public lets others in.")
    with errors_in_words(tw.Disconnected, tw.ReplayError), client, contextlib.ExitStack() as stack:
        if headless and mode is not Mode.SERVER and not (join or public or port or via):
            rival_peer = stack.enter_context(tw.Peer(cls, client.invite, password=password))
            return play(client, [rival_peer])
        return play(client)


@contextlib.contextmanager
def _frontier(bots: int, port: int, **options: Unpack[ServerOptions]) -> Iterator[str]:
    """Serve Frontier with zones, in a world that lasts only for the block. Gives its invite."""
    with extra("cluster"):
        from tickwire.backend.service.database import Database, sqlite_url
        from tickwire.cluster.world_server import WorldServer
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database = stack.enter_context(Database(sqlite_url(folder / "world.db"), time.time))
        with_bots = type("Frontier", (Frontier,), {"bots": bots})
        server = WorldServer(with_bots, database, port, **options)
        stack.enter_context(server.start())
        typer.echo(f"Hosting. To join: tickwire demo frontier --join {server.invite}")
        yield server.local_invite


def _play_headless(client: Any, seconds: float | None, rivals: Sequence[Any]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the players are told
    if seconds == math.inf:
        typer.echo("Ctrl-C stops.")
    print_table(bot_match.play(client, _HEADLESS_SECONDS if seconds is None else seconds, rivals))


def _open_display() -> bool:
    desktop = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")))
    if sys.platform not in ("win32", "darwin") and not desktop:
        return False
    if importlib.util.find_spec("pygame") is None:
        fail("the demo's window needs pygame-ce. Run 'pip install pygame-ce', or add --headless")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    try:
        pygame.display.init()
    except pygame.error:
        return False
    return pygame.display.get_driver() not in ("dummy", "offscreen")
