"""What the commands share: errors, tables, and reading a game or a link from an argument."""

import contextlib
import dataclasses
import functools
import importlib
import json
import logging
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NoReturn, TextIO, TypeVar

import typer
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

import tickwire as tw
from tickwire.net.connect import refused
from tickwire.testing import Link
from tickwire.testing.link import STANDARD_LINKS

T = TypeVar("T")

_SLOW_IMPORT = 5.0
_GUARD = "If it has a loop, put that under: if __name__ == '__main__':"
_json_output: TextIO | None = None


def _reserve_stdout(as_json: bool) -> bool:
    """With --json, only `print_json` can reach standard output. Whatever else is written there,
    by Python, by C or by a child process, goes to standard error. That lasts until the process
    ends, since a game may print from a thread or at exit.
    """
    global _json_output
    if as_json:
        _json_output = sys.stdout
        if sys.stdout is sys.__stdout__:  # and not a stream that a caller has put in its place
            _json_output = os.fdopen(os.dup(1), "w", encoding="utf-8")
            os.dup2(2, 1)
        sys.stdout = sys.stderr
    return as_json


JsonFlag = Annotated[
    bool, typer.Option("--json", callback=_reserve_stdout, help="Print the result as JSON.")
]
LinkOption = Annotated[
    str, typer.Option(help="A simulated network: perfect, typical, bad, awful, or a trace file.")
]
PublicFlag = Annotated[
    bool, typer.Option("--public", help="Let other machines join, and print the invite.")
]
RecordOption = Annotated[Path | None, typer.Option(help="Write a replay to this new file.")]
PasswordOption = Annotated[
    str | None, typer.Option(envvar="TICKWIRE_PASSWORD", help="The game's password.")
]


def options_under(heading: str) -> Callable[..., Any]:
    """`typer.Option`, for one panel of the help."""
    return functools.partial(typer.Option, rich_help_panel=heading)


def settings_file(name: str) -> Path:
    return Path(typer.get_app_dir("tickwire")) / name


def fail(message: str) -> NoReturn:
    typer.echo(f"error: {tw.printable(message)}", err=True)
    raise typer.Exit(1)


@contextlib.contextmanager
def errors_in_words(*kinds: type[Exception]) -> Iterator[None]:
    """Turn these errors, which the user can mend, into one line in place of a traceback."""
    try:
        yield
    except kinds as error:
        if isinstance(error, OSError) and error.strerror:
            fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
        fail(str(error))


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done. The bar goes to a terminal's stderr only."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)


def print_json(value: object) -> None:
    """A dataclass within it is written as an object."""
    typer.echo(json.dumps(value, indent=2, default=dataclasses.asdict), _json_output)


def print_table(rows: Mapping[str, object]) -> None:
    table = Table(show_header=False, box=None, pad_edge=False)
    for name, value in rows.items():
        table.add_row(Text(name, style="bold"), Text(str(value)))
    Console().print(table)


def print_columns(
    headings: Sequence[str], rows: Iterable[Iterable[str]], width: int | None = None
) -> None:
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(tw.printable(cell)) for cell in row))
    Console(width=width).print(table)


def read_link(text: str) -> Link:
    with errors_in_words(OSError, ValueError):
        if text.strip().lower() in STANDARD_LINKS or not set(text) & set("./\\"):
            return Link.named(text)
        return Link.from_trace(text)


def log_to_terminal() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    for handler in logging.getLogger().handlers:
        handler.addFilter(tw.LogFilter())  # for the game's own lines too
    logging.getLogger("httpx").setLevel(logging.WARNING)


def load_game(target: str) -> type[tw.Game]:
    return load_class(target, tw.Game, "games")


def load_class(target: str, base: type[T], plural: str) -> type[T]:
    """MODULE:CLASS, from the current folder. A path such as games/arena.py:Arena works too, and a
    module that defines only one needs no class.
    """
    name, class_name = split_target(target)
    folder = Path.cwd()
    if path := as_path(name):
        path = path.resolve()
        folder, name = path.parent, path.stem
    sys.path.insert(0, str(folder))
    hint = f"Still importing {name}. {_GUARD}"
    timer = threading.Timer(_SLOW_IMPORT, typer.echo, [hint], {"err": True})
    try:
        timer.start()
        with refused(f"{name} joins a game as it is imported. {_GUARD}"):
            module = importlib.import_module(name.strip("."))
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            fail(f"there is no module {name} in {folder}")
        _show_their_part(error)
        raise typer.Exit(1) from None
    finally:
        timer.cancel()
    games = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, base) and value is not base
    }
    own = [key for key, value in games.items() if value.__module__ == module.__name__]
    found = f"its {plural} are {', '.join(games)}" if games else f"it has no {plural}"
    if not (class_name or own):
        fail(f"{name} defines no {plural}")
    if not class_name and len(own) > 1:
        fail(f"which of {name}? Name it as MODULE:CLASS; {found}")
    if (class_name := class_name or own[0]) not in games:
        fail(f"{name} has no {base.__name__} named {class_name}; {found}")
    return games[class_name]


def _show_their_part(error: Exception) -> None:
    """Print the traceback of a failed import, from the user's module on."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_name != "<module>":
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)


def as_path(name: str) -> Path | None:
    """The path that this names, or None if it is a module's name."""
    name = name.replace("\\", "/")
    return Path(name).expanduser() if name.endswith(".py") or "/" in name else None


def split_target(target: str) -> tuple[str, str]:
    """The module or path, and the class if it is named."""
    name, colon, class_name = target.strip().rpartition(":")
    if not colon or set(class_name) & set("/\\"):  # that is a drive's colon
        name, class_name = target.strip(), ""
    if not name.strip(".") or (class_name and not class_name.isidentifier()):
        fail(f"name the game as MODULE:CLASS, such as arena:Arena, not {target!r}")
    return name, class_name
