"""How the commands print: tables, JSON, progress and logs. Control characters are spelled out."""

import contextlib
import dataclasses
import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, TextIO

import typer
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

import tickwire as tw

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
        table.add_row(Text(tw.printable(name), style="bold"), Text(tw.printable(str(value))))
    Console().print(table)


def print_result(figures: object, rows: Mapping[str, object], as_json: bool) -> None:
    """Print the `figures` as JSON for a script, or else the `rows` as a table."""
    if as_json:
        print_json(figures)
    else:
        print_table(rows)


def print_columns(
    headings: Sequence[str], rows: Iterable[Iterable[str]], width: int | None = None
) -> None:
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(tw.printable(cell)) for cell in row))
    Console(width=width).print(table)


def log_to_terminal() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    for handler in logging.getLogger().handlers:
        handler.addFilter(tw.LogFilter())  # for the game's own lines too
    for library in ("alembic", "httpx"):
        logging.getLogger(library).setLevel(logging.WARNING)
