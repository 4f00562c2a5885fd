"""`tickwire lab`."""

import dataclasses
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import tickwire as tw
from tickwire.net.atomic import write_file
from tickwire.testing.link import STANDARD_LINKS
from tickwire.tools.bench.recording import Recording
from tickwire.tools.cli.common import errors_in_words, fail, load_game, read_link
from tickwire.tools.cli.output import JsonFlag, print_columns, print_json, progress_bar
from tickwire.tools.lab import report
from tickwire.tools.lab.generated_input import unplayed
from tickwire.tools.lab.shooting_range import Range
from tickwire.tools.lab.study import DEFAULTS, run_study

_SERIES = ("true_path", "drawn_path", "delays")
_SUMMARY = ("Response", "Corrections", "Starved", "Buffer", "Agreement")


def lab(
    game: Annotated[
        str | None, typer.Argument(metavar="[MODULE:CLASS]", help="By default, a shooting range.")
    ] = None,
    link: Annotated[
        list[str] | None,
        typer.Option(
            help="A standard link or a trace file; may be repeated. By default, all four."
        ),
    ] = None,
    recording: Annotated[
        Path | None, typer.Option(help="A recorded match, on which to measure dead reckoning.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=1, max=3600, help="Of each run.")] = 60,
    seed: int = 1,
    output: Annotated[Path, typer.Option(help="The HTML report.")] = Path("tickwire-lab.html"),
    plots: Annotated[Path | None, typer.Option(help="A folder for the plots as SVG files.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Play a game with bots over bad links, with each technique on and off, and write a report."""
    cls = load_game(game) if game else Range
    given = link or list(STANDARD_LINKS)
    names = [Path(each).name for each in given]
    unique = names if len(set(names)) == len(names) else given
    links = {name: partial(read_link, each) for name, each in zip(unique, given, strict=True)}
    for make in links.values():
        make()
    if output.is_dir() or not output.parent.is_dir():
        fail(f"cannot write the report to {output}: give a file in a folder that exists")
    with errors_in_words(OSError, ValueError):
        match = Recording.load(recording) if recording else None
        if plots:
            plots.mkdir(parents=True, exist_ok=True)
    for note in unplayed(cls):
        typer.echo(note, err=True)
    with errors_in_words(tw.Disconnected), progress_bar("Measuring") as progress:
        study = run_study(cls, links, match, seconds, seed, progress)
    with errors_in_words(OSError):
        write_file(output, report.page(study).encode())
        if plots:
            for name, svg in report.plots(study).items():
                write_file(plots / f"{name}.svg", svg.encode())
    if as_json:
        figures = dataclasses.asdict(
            study, dict_factory=lambda items: {k: v for k, v in items if k not in _SERIES}
        )
        print_json(figures)
    else:
        rows = (
            [link, *(report.COLUMNS[name][0](runs[DEFAULTS]) for name in _SUMMARY)]
            for link, runs in study.links.items()
        )
        print_columns(("Link", *_SUMMARY), rows)
        typer.echo(f"The report is in {output}")
