"""`tickwire bench`."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer

import tickwire as tw
from tickwire.bench import replay as workload
from tickwire.bench.recording import Recording
from tickwire.cli.common import (
    JsonFlag,
    LinkOption,
    errors_in_words,
    fail,
    print_table,
    progress_bar,
    read_link,
)
from tickwire.cli.doctor import is_compiled

app = typer.Typer(help="Measure Tickwire on a workload.", no_args_is_help=True)


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(help="CSV of tick,entity,x,y and perhaps z and yaw.")],
    link: LinkOption = "perfect",
    entities: Annotated[
        int, typer.Option(min=1, max=10_000, help="Play enough copies to have about this many.")
    ] = 200,
    seconds: Annotated[float | None, typer.Option(min=0, max=1e9, help="Stop early.")] = None,
    step: Annotated[
        float | None, typer.Option(help="Of a position. By default, the recording's own.")
    ] = None,
    yaw_step: Annotated[float | None, typer.Option(help="In degrees; likewise.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Send a recorded match through a server and a client, and count the bytes."""
    network = read_link(link)
    with errors_in_words(OSError, ValueError, tw.DeclarationError):
        recording = Recording.load(file)
        recording.step = recording.step if step is None else step
        recording.yaw_step = recording.yaw_step if yaw_step is None else yaw_step
        with progress_bar("Playing") as progress:
            result = workload.replay(recording, network, entities, seconds, progress)
    if as_json:
        report = {"link": link, "compiled": is_compiled(), **dataclasses.asdict(result)}
        typer.echo(json.dumps(report, indent=2))
    else:
        print_table(
            {
                "Played": f"{result.ticks:,} ticks at {result.tick_rate:g} Hz, "
                f"{result.entities:.0f} entities",
                "Link": link,
                "Steps": f"{result.step:g} for position, {result.yaw_step:g} for yaw",
                "Codec": "compiled" if is_compiled() else "interpreted",
                "Checked": f"{result.values_checked:,} values: {result.values_wrong:,} wrong, "
                f"{result.values_late:,} late, worst error {result.worst_error_in_steps:.2f} steps",
                "Sent": f"{result.bytes_down:,} bytes, with all headers",
                "Result": f"{result.bytes_per_entity_tick:.3f} bytes per entity per tick",
            }
        )
    if result.values_wrong:
        fail(f"{result.values_wrong:,} values were off by more than half a step")
