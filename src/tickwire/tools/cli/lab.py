"""`tickwire lab`."""

import dataclasses
import shutil
import textwrap
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import tickwire as tw
from tickwire.net.atomic import write_file
from tickwire.testing.link import STANDARD_LINKS
from tickwire.tools.bench.recording import Recording
from tickwire.tools.cli.common import errors_in_words, fail, load_game, read_link
from tickwire.tools.cli.output import JsonFlag, print_columns, print_json, progress_bar
from tickwire.tools.lab import report
from tickwire.tools.lab.findings import Severity
from tickwire.tools.lab.global_sources import GlobalSources
from tickwire.tools.lab.report_page import render_page
from tickwire.tools.lab.shooting_range import Range
from tickwire.tools.lab.study import Study, run_study

_SERIES = ("true_path", "drawn_path", "delays")
_COLOURS = {"fault": "red", "warning": "yellow", "normal": "green", "ok": "green"}
_WIDEST = 100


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
    verdict_only: Annotated[
        bool,
        typer.Option("--verdict-only", help="Leave out the figures, which take most of the time."),
    ] = False,
    output: Annotated[Path, typer.Option(help="The HTML report.")] = Path("tickwire-lab.html"),
    plots: Annotated[Path | None, typer.Option(help="A folder for the plots as SVG files.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Play a game with bots over bad links, say what is wrong with it, and write a report.

    The exit status is 1 if a fault was found.
    """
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
    with GlobalSources() as sources:
        cls = load_game(game) if game else Range
        with progress_bar("Measuring") as progress:
            study = run_study(
                cls, links, match, seconds, seed, sources, progress, verdict_only=verdict_only
            )
    with errors_in_words(OSError):
        write_file(output, render_page(study).encode(errors="backslashreplace"))
        if plots:
            for name, svg in report.plots(study).items():
                write_file(plots / f"{name}.svg", svg.encode())
    if as_json:
        figures = dataclasses.asdict(
            study, dict_factory=lambda items: {k: v for k, v in items if k not in _SERIES}
        )
        print_json(figures)
    else:
        _print_study(study)
        typer.echo(f"\nThe report is in {output}")
    raise typer.Exit(1 if study.verdict.status == Severity.FAULT else 0)


def _print_study(study: Study) -> None:
    verdict = study.verdict
    _say(f"{study.game}: {verdict.summary}", fg=_COLOURS[verdict.status], bold=True)
    for finding in verdict.findings:
        typer.echo()
        _say(f"{finding.severity.title()}: {finding.title}", fg=_COLOURS[finding.severity])
        _say(finding.evidence, indent="  ")
        if finding.advice:
            _say(f"What to do: {finding.advice}", indent="  ")
    typer.echo()
    if study.is_built_in:
        _say(report.BUILT_IN)
        typer.echo()
    if study.links:
        columns = report.measured(study, report.SUMMARY)
        print_columns(("Link", *columns), report.rows(study.defaults(), columns))
        typer.echo()
        for name in columns:
            _say(f"{name}: {report.COLUMNS[name][1]}")
        typer.echo()
    for link, words in study.link_descriptions.items():
        _say(f"{link}: {words}")


def _say(words: str, indent: str = "", **style: Any) -> None:
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    lines = textwrap.fill(
        tw.printable(words),
        width,
        initial_indent=indent,
        subsequent_indent="  ",
        break_long_words=False,
    )
    typer.secho(lines, **style)
