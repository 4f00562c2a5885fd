"""`tickwire bots`."""

import contextlib
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Annotated

import typer

import tickwire as tw
from tickwire.game.game import schema_of
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.listening import CannotListen
from tickwire.tools.bench.child_processes import allow_sockets, child
from tickwire.tools.cli.common import (
    HelloOption,
    LinkOption,
    errors_in_words,
    fail,
    load_game,
    load_hellos,
    read_link,
)
from tickwire.tools.cli.output import JsonFlag, print_result, progress_bar
from tickwire.tools.cli.serve_options import GameArgument, PasswordOption
from tickwire.tools.lab.generated_input import unplayed
from tickwire.tools.lab.load_test import LoadResult, LoadTest, ServerCpu


def bots(
    game: GameArgument,
    count: Annotated[int, typer.Option(min=1, max=10_000, help="How many bots.")] = 10,
    join: Annotated[
        str | None, typer.Option(help="The address or invite of a server that is yours to test.")
    ] = None,
    port: Annotated[
        int,
        typer.Option(
            min=0,
            max=65535,
            help="Without --join, the server on this port of this machine is tested. One is "
            "started if the port is free; 0 picks one.",
        ),
    ] = DEFAULT_PORT,
    seconds: Annotated[float, typer.Option(min=0.1, max=1e6, help="Once all have joined.")] = 10,
    fps: Annotated[
        float | None, typer.Option(min=1, max=1000, help="By default, the game's send rate.")
    ] = None,
    link: LinkOption = "perfect",
    password: PasswordOption = None,
    hello: HelloOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Load-test a server with real clients, which sweep every control through its range."""
    cls, network = load_game(game), None if link == "perfect" else read_link(link)
    fps, hellos = fps or schema_of(cls).send_rate, load_hellos(cls, hello)
    with errors_in_words(OSError, ValueError):
        allow_sockets(count)
        if join is not None:
            Address.parse(join)
    with _server(game, join, port, password) as (address, cpu), progress_bar("Playing") as progress:
        load_test = LoadTest(cls, address, password, network, fps, hellos)
        result = load_test.run(count, seconds, progress, cpu)
    for note in unplayed(cls, load_test.played) if result.connected else ():
        typer.echo(note, err=True)
    rows = _rows(result, Address.parse(address).host_and_port, cls.tick_rate, fps)
    print_result(result, rows, as_json)
    if result.failures:
        reason = max(result.failures, key=result.failures.__getitem__)
        fail(f"{count - result.connected:,} of {count:,} bots are not connected: {reason}")


def _rows(result: LoadResult, address: str, tick_rate: float, fps: float) -> dict[str, str]:
    cpu = result.server_cpu_ms_per_tick
    rows = {
        "Server": address + (", started for this test" if cpu is not None else ""),
        "Bots": f"{result.connected:,} of {result.bots:,} connected, for {result.seconds:.1f} s",
        **{f"{n:,} failed": reason for reason, n in result.failures.items()},
    }
    if not result.connected:
        return rows
    behind = "; this process is the limit, so run several with fewer bots"
    rows["Frames"] = f"{result.frames_per_second:.1f} a second of {fps:g}"
    rows["Frames"] += behind if result.frames_per_second < 0.9 * fps else ""
    rows["Server ticks"] = f"{result.server_ticks_per_second:.1f} a second of {tick_rate:g}"
    if cpu is not None:
        rows["Server CPU"] = f"{cpu:.2f} ms a tick, {cpu * tick_rate / 1000:.0%} of a core"
    return rows | {
        "RTT": f"{result.rtt_median * 1000:.0f} ms, worst {result.rtt_worst * 1000:.0f} ms",
        "Loss": f"{result.loss:.1%}",
        "Each bot": f"{result.kilobytes_down_per_second:.1f} kB/s down, "
        f"{result.kilobytes_up_per_second:.1f} kB/s up",
        "Starved frames": f"{result.starved_frames:.1%}",
        "Corrections": f"{result.corrections:,}",
    }


@contextlib.contextmanager
def _server(
    game: str, join: str | None, port: int, password: str | None
) -> Iterator[tuple[str, ServerCpu]]:
    if join is not None:
        yield join, lambda: None
        return
    with child(_serve, game, port, password) as pipe:
        try:
            invite: str | None = pipe.recv()
        except EOFError:
            fail("the server could not be started")

        def cpu() -> float:
            pipe.send(None)
            return float(pipe.recv())

        yield (invite, cpu) if invite else (f"127.0.0.1:{port}", lambda: None)


def _serve(pipe: Connection, game: str, port: int, password: str | None) -> None:
    """The server's process. It sends its invite, or None if the port has a server already."""
    try:
        server = tw.Server(load_game(game), port, password=password)
    except CannotListen:
        pipe.send(None)
        return
    with server.start():
        pipe.send(server.local_invite)
        last_cpu, last_tick = 0.0, 0
        while pipe.recv() is None:
            cpu, tick = time.process_time(), server.game.tick
            pipe.send(1000 * (cpu - last_cpu) / max(tick - last_tick, 1))
            last_cpu, last_tick = cpu, tick
