"""`tickwire demo`."""

import enum
import importlib.util
import os
import sys
from typing import Annotated, Any

import typer

import tickwire as tw
from tickwire.cli.common import (
    LinkOption,
    PasswordOption,
    PublicFlag,
    errors_in_words,
    fail,
    print_table,
    read_link,
)
from tickwire.demos import headless as bot_match
from tickwire.demos.chat import Chatty
from tickwire.demos.deathmatch.game import Deathmatch
from tickwire.demos.saucers.game import Saucers
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.udp import CannotListen

_HEADLESS_SECONDS = 10


class Demo(enum.StrEnum):
    SAUCERS = "saucers"
    DEATHMATCH = "deathmatch"


_GAMES: dict[Demo, type[Chatty]] = {Demo.SAUCERS: Saucers, Demo.DEATHMATCH: Deathmatch}


def demo(
    which: Annotated[Demo, typer.Argument(metavar="[saucers|deathmatch]")] = Demo.SAUCERS,
    join: Annotated[
        str | None, typer.Option(help="An address or an invite. Without it, you host.")
    ] = None,
    name: Annotated[str, typer.Option(help="Shown to the other players.")] = "",
    bots: Annotated[int, typer.Option(min=0, max=14, help="How many, when you host.")] = 2,
    link: LinkOption = "perfect",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="To host on: 7777, or any when headless.")
    ] = None,
    public: PublicFlag = False,
    password: PasswordOption = None,
    headless: Annotated[
        bool, typer.Option("--headless", help="Play a bot match with no window, and print figures.")
    ] = False,
    seconds: Annotated[
        float | None, typer.Option(min=0, help="Stop after this long; 10 when headless.")
    ] = None,
) -> None:
    """Play Saucers, a co-operative shooter, or a deathmatch. Both are for 2 to 16 players."""
    network = read_link(link)
    if not headless and not _open_display():
        typer.echo("There is no display, so this is a headless bot match.")
        headless = True
    client: tw.Client[Any]
    with errors_in_words(CannotListen, ValueError):
        if join is not None:
            client = tw.connect(_GAMES[which], join, password=password, link=network)
        else:
            if port is None:
                port = 0 if headless and not public else DEFAULT_PORT
            game = _GAMES[which](bots=bots)
            client = tw.host(game, port, public=public, password=password, link=network)
            where = client.invite if public else Address.parse(client.invite).host_and_port
            typer.echo(f"Hosting. To join: tickwire demo {which} --join {where}")
            if not public:
                typer.echo("That works on this machine only; --public lets others in.")
    with errors_in_words(tw.Disconnected), client:
        if name:
            client.game.introduce(name)
        if headless:
            print_table(bot_match.play(client, _HEADLESS_SECONDS if seconds is None else seconds))
        else:
            # Only now, because pygame is an extra.
            window = importlib.import_module(f"tickwire.demos.{which}.window")
            window.Window(client, network).run(seconds)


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
