"""`tickwire replay`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import tickwire as tw
from tickwire.game.game import schema_of
from tickwire.replication.replay_file import ReplayFile
from tickwire.tools.cli.common import errors_in_words, load_game
from tickwire.tools.cli.demo import GAMES
from tickwire.tools.cli.output import JsonFlag, print_result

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
            info = ReplayFile(opened, str(file))
            info.read_all()
        demos = [each for each in GAMES.values() if schema_of(each).encoded == info.description]
        found: dict[str, Any] = {
            "version": info.version,
            "game": info.game,
            "mode": info.mode,
            "first_tick": info.first_tick,
            "last_tick": info.last_tick,
            "seconds": (info.last_tick - info.first_tick) / info.tick_rate,
            "bytes": file.expanduser().stat().st_size,
            "ending": info.ending,
            "played": False,
        }
        for each in [cls] if cls else demos:
            with tw.Replay(each, file) as playing:
                playing.verify()
            found["played"] = True
    checked = "every tick played" if found["played"] else "name its MODULE:CLASS to play every tick"
    rows = {
        "Game": f"{info.game}, {'on a server' if info.mode == 'server' else 'in ' + info.mode}",
        "Length": f"{found['seconds']:,.1f} s, ticks {info.first_tick:,} to {info.last_tick:,}",
        "File": f"{found['bytes']:,} bytes, format {info.version}",
        "Ending": _CUT_SHORT if info.ending is None else info.ending,
        "Checked": f"every checksum is right; {checked}",
    }
    print_result(found, rows, as_json)
