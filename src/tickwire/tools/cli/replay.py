"""`tickwire replay`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import tickwire as tw
from tickwire.game.game import schema_of
from tickwire.replication.replay_file import VERSION, ReplayFile
from tickwire.tools.cli.common import JsonFlag, errors_in_words, load_game, print_json, print_table
from tickwire.tools.cli.demo import GAMES

_CUT_SHORT = "none: it was cut short, and plays up to the cut"


def replay(
    file: Path,
    game: Annotated[
        str | None,
        typer.Argument(metavar="[MODULE:CLASS]", help="Play it all through this game too."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say what is in a replay, and check that it is whole."""
    # Never the game that the file names, since importing that would run code of its choosing.
    cls = load_game(game) if game else None
    with errors_in_words(OSError, tw.ReplayError):
        with file.expanduser().open("rb") as opened:
            opened = ReplayFile(opened, str(file))
            opened.read_all()
        demos = [each for each in GAMES.values() if schema_of(each).encoded == opened.description]
        found: dict[str, Any] = {
            "version": VERSION,
            "game": opened.game,
            "mode": opened.mode,
            "first_tick": opened.first_tick,
            "last_tick": opened.last_tick,
            "seconds": (opened.last_tick - opened.first_tick) / opened.tick_rate,
            "bytes": file.expanduser().stat().st_size,
            "ending": opened.ending,
            "played": False,
        }
        for each in [cls] if cls else demos:
            with tw.Replay(each, file) as playing:
                playing.verify()
            found["played"] = True
    if as_json:
        print_json(found)
        return
    checked = "every tick played" if found["played"] else "name its MODULE:CLASS to play every tick"
    rows = {
        "Game": f"{opened.game}, {'on a server' if opened.mode == 'server' else 'in ' + opened.mode}",
        "Length": f"{found['seconds']:,.1f} s, ticks {opened.first_tick:,} to {opened.last_tick:,}",
        "File": f"{found['bytes']:,} bytes, format {VERSION}",
        "Ending": _CUT_SHORT if opened.ending is None else opened.ending,
        "Checked": f"every checksum is right; {checked}",
    }
    print_table({name: tw.printable(text) for name, text in rows.items()})
