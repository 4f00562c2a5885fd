"""`tickwire bench`."""

import dataclasses
import gc
import importlib.util
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import tickwire as tw
from tickwire._build import is_compiled
from tickwire.game.step_timer import STEPS
from tickwire.tools.bench import (
    attributes,
    crowd,
    digging,
    flood,
    frame,
    growth,
    objects,
    pauses,
    replay_bytes,
    saving,
    tile_edits,
)
from tickwire.tools.bench.armies import traffic
from tickwire.tools.bench.recording import Recording
from tickwire.tools.cli.common import LinkOption, errors_in_words, fail, read_link
from tickwire.tools.cli.online import extra
from tickwire.tools.cli.output import (
    JsonFlag,
    print_columns,
    print_result,
    print_table,
    progress_bar,
)

app = typer.Typer(help="Measure Tickwire on a workload.", no_args_is_help=True)

Seconds = Annotated[float, typer.Option(min=0.1, max=600, help="How long to measure for.")]
DatabaseUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="PostgreSQL; it uses a schema of its own.")
]


def _report(figures: Mapping[str, Any], rows: Mapping[str, str], as_json: bool) -> None:
    """Every result begins by saying whether the code is compiled."""
    code = "compiled" if is_compiled() else "interpreted"
    print_result({"compiled": is_compiled(), **figures}, {"Code": code, **rows}, as_json)


def _checked(result: replay_bytes.ReplayResult) -> str:
    return (
        f"{result.values_checked:,} values: {result.values_wrong:,} wrong, "
        f"{result.values_late:,} late; {result.thinned_snapshots:,} snapshots thinned"
    )


def _fail_if_wrong(wrong: int) -> None:
    if wrong:
        fail(f"{wrong:,} values were missing, or off by more than half a step")


@app.command("objects")
def bench_objects(
    motions: Annotated[
        list[objects.ObjectMotion] | None, typer.Argument(help="By default, all three.")
    ] = None,
    link: LinkOption = "perfect",
    seconds: Seconds = 60,
    seed: Annotated[int, typer.Option(min=0)] = 1,
    vector: Annotated[
        bool, typer.Option("--vector", help="Run again with a pygame.Vector3, and compare.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Send 500 moving objects to one client at 20 Hz, and count the bytes."""
    vector_type = _vector3() if vector else None
    figures: dict[str, Any] = {}
    rows, wrong = {}, 0
    for motion in motions or objects.ObjectMotion:
        recording = objects.objects(motion, seconds, seed)
        flat = _send_objects(motion, recording, link, None)
        figures[motion], wrong = dataclasses.asdict(flat), wrong + flat.values_wrong
        rows[str(motion)] = f"{flat.kilobytes_per_second:.2f} kB/s ({_checked(flat)})"
        if vector_type:
            other = _send_objects(f"{motion}, Vector3", recording, link, vector_type)
            ratio, wrong = other.bytes_down / flat.bytes_down, wrong + other.values_wrong
            figures[motion] |= {"vector": dataclasses.asdict(other), "vector_ratio": ratio}
            rows[f"{motion}, Vector3"] = (
                f"{other.kilobytes_per_second:.2f} kB/s, {ratio:.3f} times as much "
                f"({_checked(other)})"
            )
    _report({"link": link, **figures}, {"Link": link, **rows}, as_json)
    _fail_if_wrong(wrong)


def _vector3() -> type:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    with extra("demo"):
        from pygame import Vector3
    return Vector3


def _send_objects(
    label: str, recording: Recording, link: str, vector: type | None
) -> replay_bytes.ReplayResult:
    with errors_in_words(tw.Disconnected), progress_bar(label) as progress:
        count = recording.alive.shape[1]
        return replay_bytes.replay(recording, read_link(link), count, None, progress, vector)


@app.command("replay")
def bench_replay(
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
            result = replay_bytes.replay(recording, network, entities, seconds, progress)
    rows = {
        "Played": f"{result.ticks:,} ticks at {result.tick_rate:g} Hz, "
        f"{result.entities:.0f} entities",
        "Link": link,
        "Steps": f"{result.step:g} for position, {result.yaw_step:g} for yaw",
        "Checked": _checked(result),
        "Worst error": f"{result.worst_error_in_steps:.2f} steps",
        "Sent": f"{result.bytes_down:,} bytes, with all headers",
        "Result": f"{result.bytes_per_entity_tick:.3f} bytes per entity per tick",
    }
    _report({"link": link, **dataclasses.asdict(result)}, rows, as_json)
    _fail_if_wrong(result.values_wrong)


@app.command("sandbox")
def bench_sandbox(
    link: LinkOption = "bad",
    actions: Annotated[int, typer.Option(min=1, max=400, help="Digs, and moves of items.")] = 100,
    seed: Annotated[int, typer.Option(min=0)] = 1,
    as_json: JsonFlag = False,
) -> None:
    """Dig tiles and move items, checking each frame, and count the bytes of joining a world."""
    with errors_in_words(ValueError, tw.Disconnected):
        result = digging.digging(read_link(link), actions, seed)
        small, large = (digging.join_bytes(side, read_link(link), seed) for side in (256, 2048))
    rows = {
        "Played": f"{actions} digs and {actions} moves of an item, on {link}",
        "A dug tile": f"shows by frame {result.frames_to_show}, where the press is on frame 1",
        "Corrections": f"{result.digging_corrections} in digging, and "
        f"{result.moving_corrections} in moving items",
        "A moved item": f"is drawn twice in {result.frames_item_twice} frames, and not at all in "
        f"{result.frames_item_missing}",
        "Joining": f"{large:,} bytes at 2,048 tiles a side: {large / small:.2f} times that at 256",
    }
    joining = {"join_bytes": {256: small, 2048: large}}
    _report({"link": link, **dataclasses.asdict(result), **joining}, rows, as_json)


@app.command("tiles")
def bench_tiles(
    sides: Annotated[
        list[int] | None,
        typer.Argument(min=1, max=2048, help="By default 81, 256 and 2048."),
    ] = None,
    link: LinkOption = "typical",
    seconds: Seconds = 30,
    as_json: JsonFlag = False,
) -> None:
    """Change one tile a tick, in a list and in a Grid, and count the bytes that this adds."""
    read_link(link)
    with errors_in_words(ValueError, tw.Disconnected):
        results = tile_edits.edit_bytes(sides or (81, 256, 2048), link, seconds)
    row = "{0.to_client:.2f} kB/s more to a client, and {0.in_replay:.2f} in a replay"
    rows = {name: row.format(result) for name, result in results.items()}
    _report({"link": link, **results}, {"Link": link, **rows}, as_json)


@app.command("growth")
def bench_growth(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ROW]...",
            help=f"Rows, or the starts of their names. By default all: {', '.join(growth.ROWS)}.",
        ),
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, max=600, help="Of CPU time for each row.")] = 5,
    scale: Annotated[float, typer.Option(min=0.001, max=10, help="Times both sizes.")] = 1,
    as_json: JsonFlag = False,
) -> None:
    """Time a tick or a frame at one size of a game, and at ten times that size."""
    for name in names or ():
        if not any(row.startswith(name) for row in growth.ROWS):
            fail(f"there is no row named {name}; the rows are {', '.join(growth.ROWS)}")
    chosen = [row for row in growth.ROWS if not names or row.startswith(tuple(names))]
    results = {}
    with errors_in_words(ValueError, tw.Disconnected), progress_bar("Measuring") as progress:
        for name in chosen:
            results[name] = growth.measure(growth.ROWS[name], seconds, scale)
            progress(len(results) / len(chosen))
    _report(results, {}, as_json)
    if not as_json:
        headings = "Row", "N", "10 N", "ms (p99)", "At 10 N", "Ratio", "Target"
        print_columns(headings, [_growth_line(*each) for each in results.items()])
        typer.echo()
        print_table({name: growth.ROWS[name].about for name in results})


def _growth_line(name: str, result: growth.Growth) -> list[str]:
    times = zip(result.mean_ms, result.p99_ms, strict=True)
    is_missed = result.target is not None and result.ratio > result.target
    return [
        name,
        *(f"{size:,}" for size in result.sizes),
        *(f"{mean:.3g} ({p99:.2g})" for mean, p99 in times),
        f"{result.ratio:.2f}",
        "" if result.target is None else f"{result.target:g}" + ", missed" * is_missed,
    ]


@app.command("pauses")
def bench_pauses(
    resting: Annotated[int, typer.Option(min=0, max=1_000_000, help="Entities at rest.")] = 50_000,
    spawns: Annotated[int, typer.Option(min=1, max=1000, help="And despawns, a tick.")] = 20,
    seconds: Seconds = 60,
    as_json: JsonFlag = False,
) -> None:
    """Host a large world that makes garbage, on loopback, and find its slowest and latest ticks."""
    with errors_in_words(ValueError, OSError, tw.Disconnected):
        result = pauses.pauses(resting, spawns, seconds)
    rows = {
        "Played": f"{result.ticks:,} ticks, beside {resting:,} entities at rest",
        "A tick takes": f"{result.tick_ms_mean:.2f} ms; {result.tick_ms_p99:.2f} at the 99th "
        f"percentile, and {result.tick_ms_most:.2f} at most",
        "It is late by": f"{result.late_ms_p99:.2f} ms at the 99th percentile, and "
        f"{result.late_ms_most:.2f} at most",
    }
    _report(dataclasses.asdict(result), rows, as_json)


@app.command("crowd")
def bench_crowd(
    scale: Annotated[
        float, typer.Option(min=0.01, max=50, help="Times 100 clients and 1,000 entities.")
    ] = 1,
    resting: Annotated[
        int, typer.Option(min=0, max=1_000_000, help="More entities, at rest and out of view.")
    ] = 0,
    rate: Annotated[float, typer.Option(min=1, max=240, help="Ticks a second.")] = 30,
    mixed: Annotated[
        bool,
        typer.Option(
            "--mixed", help="Round trips of 20 to 200 ms, 1% loss, and players who steer."
        ),
    ] = False,
    seconds: Seconds = 10,
    slowdown: Annotated[
        float | None,
        typer.Option(min=1, max=1000, help="Of both clocks. Raise it if inputs are late."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 1,
    as_json: JsonFlag = False,
) -> None:
    """Serve many clients, each with its own view, over loopback, and time the server."""
    setup = crowd.CrowdSetup(scale, resting, rate, seconds, seed, slowdown, mixed)
    with errors_in_words(OSError):
        result = crowd.crowd(setup)
    rows = {
        "Played": f"{result.ticks:,} ticks at {rate:g} Hz, {result.slowdown:g} times slowed",
        "World": f"{result.clients:,} clients, {result.entities:,} entities, "
        f"{result.visible:.0f} in each view",
        "Checked": f"{result.entities_wrong:,} entities wrong, {result.thinned_snapshots:,} "
        f"snapshots thinned, {result.inputs_on_time:.1%} of inputs on time",
        "Sent": f"{result.payload_bytes_per_client_tick:.1f} bytes of payload per client per "
        f"tick, {result.wire_bytes_per_client_tick:.1f} with all headers",
        "Server memory": f"{result.server_kilobytes_per_client:.0f} kB per client",
        "Server CPU": f"{result.cpu_ms_per_tick:.2f} ms per tick, and {result.cpu_ms_p99:.2f} at "
        "the 99th percentile",
    }
    for step, took in result.step_microseconds.items():
        rows[f"  {step}"] = f"{took:4.1f} µs per client: {STEPS[step].lower()}"
    _report(dataclasses.asdict(result), rows, as_json)
    _fail_if_wrong(result.entities_wrong)


@app.command("flood")
def bench_flood(
    rate: Annotated[float, typer.Option(min=1, max=200_000, help="Datagrams a second.")] = 20_000,
    seconds: Annotated[float, typer.Option(min=1, max=60, help="For each kind.")] = 10,
    as_json: JsonFlag = False,
) -> None:
    """Flood a server that this starts on loopback, and time its ticks beside a quiet run's."""
    with errors_in_words(OSError):
        results = {kind: flood.flood(kind, rate, seconds) for kind in flood.FloodKind}
    rows = {
        kind.value: f"{r.datagrams_a_second:,.0f} a second: a tick takes {r.tick_ms_median:.2f} ms "
        f"(p99 {r.tick_ms_p99:.2f}) and is {r.late_ms_median:.2f} ms late ({r.late_ms_p99:.2f}); "
        f"CPU {r.server_cpu:.0%}; {r.still_connected} stay, {r.inputs_on_time:.1%} of inputs on "
        f"time; a join takes {r.join_seconds or math.inf:.2f} s"
        for kind, r in results.items()
    }
    _report({kind.value: result for kind, result in results.items()}, rows, as_json)
    if any(r.still_connected < flood.PLAYERS or not r.join_seconds for r in results.values()):
        fail("a player was dropped, or the newcomer could not join")


@app.command("client")
def bench_client(
    link: LinkOption = "bad",
    entities: Annotated[int, typer.Option(min=2, max=10_000)] = 200,
    seconds: Seconds = 20,
    as_json: JsonFlag = False,
) -> None:
    """Time a client's frame, beside pygame's drawing of it. Needs the demo extra."""
    with errors_in_words(ValueError, ModuleNotFoundError):
        result, football = frame.frame(read_link(link), entities, seconds), None
        if importlib.util.find_spec("pymunk"):
            links = [read_link(link) for _ in range(2)]
            football = frame.football_frame(links, entities, seconds)
    rows = {
        "Played": f"{result.frames:,} frames of {entities:,} entities on {link}",
        "Tickwire": f"{result.client_us:.0f} µs for update and reading the view",
        "pygame": f"{result.pygame_us:.0f} µs to clear a 720p frame and blit the sprites",
        "Ratio": f"{result.ratio:.2f}",
        "Car football": "needs the physics extra",
    }
    if football:
        rows["Car football"] = (
            f"{football.client_us:.0f} µs, which is {football.ratio:.2f} of "
            f"pygame's frame and {football.client_us * 60e-6:.0%} of one at 60 Hz; "
            f"{football.client_p99_us:.0f} µs at the 99th percentile"
        )
    played = dataclasses.asdict(football) if football else None
    _report({"link": link, **dataclasses.asdict(result), "football": played}, rows, as_json)


@app.command("football")
def bench_football(
    link: LinkOption = "bad", seconds: Seconds = 60, seed: int = 1, as_json: JsonFlag = False
) -> None:
    """Play car football on two screens, checking each frame. Needs the physics extra."""
    with errors_in_words(ValueError, ModuleNotFoundError, tw.Disconnected):
        from tickwire.tools.bench.football_lag import football

        result = football(lambda: read_link(link), seconds, seed)

    def each(words: str) -> str:
        return "; ".join(words.format(**dataclasses.asdict(screen)) for screen in result.screens)

    rows = {
        "Played": f"{2 * seconds:g} s on {link}; the ball reached {result.ball_speed:.0f} px/s",
        "Own car moves": each("on frame {frames_to_answer}") + ", where the press is on frame 1",
        "Both chase the ball": each("{corrections_per_second:.1f}")
        + f" corrections a second, for {result.key_changes_per_second:.1f} changes of keys",
        "The other holds keys": each("{corrections_alone}") + " corrections in all",
        "With no input missed": each("{corrections_without_cause}") + " of those",
        "Unexplained jump": each("{largest_jump:.2f} px") + " at most",
    }
    _report({"link": link, **dataclasses.asdict(result)}, rows, as_json)


@app.command("rollback")
def bench_rollback(
    entities: Annotated[int, typer.Option(min=1, max=100_000)] = 1000, as_json: JsonFlag = False
) -> None:
    """Time saving and restoring a world, beside copy.deepcopy of dataclasses."""
    result = saving.saving(entities)
    rows = {
        "Tickwire": f"{result.save_us:,.0f} µs to save and {result.restore_us:,.0f} to restore",
        "deepcopy": f"{result.deepcopy_us:,.0f} µs, once",
        "Ratio": f"{result.ratio:.0f} times as fast, for {entities:,} entities",
    }
    _report(dataclasses.asdict(result), rows, as_json)


@app.command("lockstep")
def bench_lockstep(
    link: LinkOption = "bad", seconds: Seconds = 60, as_json: JsonFlag = False
) -> None:
    """Count the bytes of the strategy demo between two peers, with 10 units and with 1,000."""
    with errors_in_words(tw.Disconnected):
        results = [traffic(units, read_link(link), seconds) for units in (10, 1000)]
    rows = {f"{r.units:,} units": f"{r.kilobytes_per_second:.3f} kB/s, both ways" for r in results}
    _report({"link": link, "armies": results}, rows, as_json)


@app.command("attributes")
def bench_attributes(as_json: JsonFlag = False) -> None:
    """Time an entity's fields, beside plain __slots__ attributes."""
    results = attributes.attributes()
    rows = {
        r.statement: f"{r.ratio:.2f} times: {r.entity_ns:.1f} ns against {r.slots_ns:.1f}"
        for r in results
    }
    _report({"statements": results}, rows, as_json)


@app.command("backend")
def bench_backend(
    scores: Annotated[int, typer.Option(min=100, max=10_000_000)] = 1_000_000,
    waiting: Annotated[int, typer.Option(min=3000, max=100_000, help="Players.")] = 10_000,
    database: DatabaseUrl = None,
    as_json: JsonFlag = False,
) -> None:
    """Time "around me" and a round of matchmaking, each beside a tenth of its size."""
    with extra("backend"):
        from sqlalchemy.exc import DBAPIError

        from tickwire.tools.bench import backend_growth
    gc.freeze()  # as `tickwire backend` does
    with errors_in_words(ValueError, DBAPIError):
        results = backend_growth.growth(database, scores, waiting)
    _report_growth(results, as_json)


def _report_growth(results: Mapping[str, Any], as_json: bool) -> None:
    rows = {
        name: f"{r.milliseconds[1]:,.2f} ms at {r.sizes[1]:,}: {r.ratio:.2f} times that at a tenth"
        for name, r in results.items()
    }
    _report(results, rows, as_json)


@app.command("rooms")
def bench_rooms(
    rooms: Annotated[int, typer.Option(min=800, max=10_000)] = 10_000,
    database: DatabaseUrl = None,
    as_json: JsonFlag = False,
) -> None:
    """Time listing rooms and join-or-create, on a server and a backend, beside a tenth as many."""
    with extra("backend"):
        from sqlalchemy.exc import DBAPIError

        from tickwire.tools.bench import room_growth
    with errors_in_words(ValueError, DBAPIError):
        results = room_growth.growth(database, rooms)
    _report_growth(results, as_json)


@app.command("zones")
def bench_zones(
    bots: Annotated[int, typer.Option(min=1, max=200)] = 20,
    handoffs: Annotated[int, typer.Option(min=1, max=100_000, help="Of players.")] = 1000,
    link: Annotated[str, typer.Option(help="perfect, typical, bad or awful.")] = "typical",
    seed: int = 1,
    times_growth: Annotated[
        bool, typer.Option("--growth", help="Time each zone instead, in worlds of 4 and of 16.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Count what goes wrong as bots cross the borders of four zones, in simulated time."""
    with extra("cluster"):
        from tickwire.tools.bench.zones import costs, crossings
    result: dict[str, Any]
    with errors_in_words(ValueError):
        if times_growth:
            result = costs(bots, 10 * bots, 4, seed)
        else:
            result = crossings(bots, handoffs, link, seed)
    _report(result, {name.replace("_", " "): value for name, value in result.items()}, as_json)
