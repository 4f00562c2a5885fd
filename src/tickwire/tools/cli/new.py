"""`tickwire new`."""

import enum
import importlib.util
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from tickwire.net.atomic import is_vacant, write_files
from tickwire.tools.cli.common import errors_in_words, fail


class Engine(enum.StrEnum):
    PYGAME = "pygame"
    ARCADE = "arcade"
    PANDA3D = "panda3d"
    WEB = "web"


_NEEDS = {
    Engine.PYGAME: ("pygame", "pygame-ce"),
    Engine.ARCADE: ("arcade", "arcade"),
    Engine.PANDA3D: ("panda3d", "panda3d"),
    Engine.WEB: ("websockets", "websockets"),
}
"""The module that each engine needs, and the package to install for it."""


def _templates(engine: Engine) -> dict[str, str]:
    """The template for each file to be written, by that file's name."""
    shared = {"game.py": "game.py", "test_game.py": "test_game.py", ".gitignore": "gitignore"}
    if engine is Engine.WEB:
        page = {name: name for name in ("page/index.html", "page/play.js")}
        return shared | page | {"README.md": "web.md"}
    return shared | {"play.py": f"in_{engine}.py", "start.py": "start.py", "README.md": "native.md"}


def new(
    name: Annotated[Path, typer.Argument(help="The folder to write it in.")],
    engine: Annotated[
        Engine, typer.Option(case_sensitive=False, help="What draws it.")
    ] = Engine.PYGAME,
) -> None:
    """Write a small working game, with a test, to start your own from."""
    folder, templates = name.expanduser(), _templates(engine)
    with errors_in_words(OSError):
        is_ignored = not is_vacant(folder / ".gitignore")
        paths = [path for path in templates if not (path == ".gitignore" and is_ignored)]
        if taken := [path for path in paths if not is_vacant(folder / path)]:
            fail(f"{folder} already has {', '.join(taken)}, so nothing was written")
        source = resources.files("tickwire.tools.cli") / "templates"
        write_files({folder / path: (source / templates[path]).read_bytes() for path in paths})
    needs = (_NEEDS[engine], ("pytest", "pytest"))
    missing = [package for module, package in needs if not importlib.util.find_spec(module)]
    typer.echo(f"Wrote {', '.join(paths)}. Next:\n")
    typer.echo(f'    cd "{folder}"' if " " in str(folder) else f"    cd {folder}")
    if missing:
        typer.echo(f"    pip install {' '.join(missing)}")
    typer.echo("    tickwire dev    # two players on a simulated network; edit game.py as it runs")
    typer.echo("    pytest")
