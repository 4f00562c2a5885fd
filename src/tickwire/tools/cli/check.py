"""`tickwire check`. Each run has a process of its own, since a hash seed is set at start-up."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Annotated, Any

import typer

import tickwire as tw
from tickwire.codec.buffers import Reader, Writer
from tickwire.game.declaration_warnings import unloaded, unsent
from tickwire.game.game import schema_of
from tickwire.p2p.differences import first_difference
from tickwire.replication.frame_codec import FrameCodec
from tickwire.tools.cli.common import fail, load_game
from tickwire.tools.cli.output import JsonFlag, print_json
from tickwire.tools.cli.serve_options import GameArgument
from tickwire.tools.cli.supervisor import Supervised
from tickwire.tools.lab.check_run import CheckCondition, CheckRun
from tickwire.tools.lab.game_errors import describe_error
from tickwire.tools.lab.generated_input import unplayed
from tickwire.tools.lab.nondeterminism import NondeterminismDetector

_STDERR = 2
_RUNS = [
    ("is run again", CheckCondition.NONE, 0),
    # These come first, since a game that fails them would fail the conditions below too.
    *[("has another hash seed", CheckCondition.NONE, seed) for seed in range(1, 6)],
    ("is rolled back", CheckCondition.ROLLBACK, 0),
    ("is handed to a peer who joins late", CheckCondition.TRANSFER, 0),
]


def check(
    game: GameArgument,
    seconds: Annotated[float, typer.Option(min=0.1, max=3600, help="Of play, in each run.")] = 15,
    seed: Annotated[int, typer.Option(min=0, help="Of the match, and of its made-up input.")] = 1,
    as_json: JsonFlag = False,
) -> None:
    """Find out whether a game is deterministic, as prediction and peer-to-peer play need."""
    schema = schema_of(load_game(game))
    if schema.async_names:
        fail(
            f"the game cannot be checked, because {schema.async_names[0]} is async, and this "
            "command runs it as peers would. Use 'tickwire lab' to test its prediction"
        )
    ticks = schema.ticks(seconds)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as children:

        def start(number: int, condition: CheckCondition, hash_seed: int) -> Supervised:
            command = ["-m", "tickwire", "check-once", "--", game, folder]
            command += map(str, (number, ticks, seed, condition))
            env = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
            output = subprocess.DEVNULL if number else _STDERR  # the others would only repeat it
            child = Supervised(command, env=env, stdout=output)
            children.callback(child.close)
            return child

        def finish(number: int, child: Supervised) -> dict[str, Any]:
            if code := child.process.wait():
                raise typer.Exit(code)
            return dict(json.loads(Path(folder, f"{number}.json").read_text()))

        first = finish(0, start(0, CheckCondition.NONE, 0))
        if first["error"]:
            fail(f"the game cannot be checked, because it raised {first['error']}")
        running, at_once = dict[int, Supervised](), os.cpu_count() or 1
        for number, (_, condition, hash_seed) in enumerate(_RUNS, 1):
            if earlier := running.get(number - at_once):
                earlier.process.wait()
            running[number] = start(number, condition, hash_seed)
        runs = [finish(number, child) for number, child in running.items()]
    failures = [(plan[0], found) for plan, found in zip(_RUNS, runs, strict=True) if found["where"]]
    notes = first["notes"]
    result = {"deterministic": not failures, "ticks": ticks, "runs": 1 + len(_RUNS), "notes": notes}
    lines = [f"Deterministic: {result['runs']} runs of {ticks:,} ticks came out the same."]
    if failures:
        when, found = failures[0]
        result |= {"when": when, **found["where"], "cause": found["cause"]}
        verdict = f"Not deterministic. When the game {when}, it differs {found['words']}."
        lines = [verdict, found["cause"]]
    if as_json:
        print_json(result)
    else:
        typer.echo("\n".join(map(tw.printable, lines + notes)))
    raise typer.Exit(1 if failures else 0)


def _cause(detector: NondeterminismDetector, condition: CheckCondition, error: str) -> str:
    """The likeliest reason why this run would differ from the first, whose hash seed is 0."""
    if sys.flags.hash_randomization:
        return (
            "It depends on the order of a set, or on hash(). Sort the set, or use a list or a dict."
        )
    if detector.generators:
        return f"It draws from the global {_listed(detector.generators)}. Use game.random."
    if detector.clocks:
        return f"It reads the wall clock, with {_listed(detector.clocks)}. Count game.tick."
    if condition is CheckCondition.NONE:
        return (
            "It depends on something that differs between processes: the order of a set of "
            "objects, id(), a clock, or a generator of its own."
        )
    place = _listed(detector.attributes) or "a module or a class"
    raised = f" It raised {error}" if error else ""
    advice = "Make that a field, or use on_save and on_restore."
    return f"It keeps undeclared state, perhaps in {place}. {advice}{raised}"


def _first(errors: list[Exception]) -> str:
    """The first of these errors, with the last line of the user's code that led to it."""
    return describe_error(errors[0]) if errors else ""


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(names)[:8])


def check_once(
    game: str, folder: Path, number: int, ticks: int, seed: int, condition: CheckCondition
) -> None:
    """One run of `check`. The first leaves its states in the folder, and the rest compare."""
    detector = NondeterminismDetector(number)
    schema = schema_of(cls := load_game(game))
    run, states, difference = CheckRun(cls, seed, detector), Writer(), None
    expected = Reader((folder / "states").read_bytes() if number else b"")
    codec, before = FrameCodec(schema, exact=True), None
    for frame in run.frames(ticks, condition):
        if not number:
            states.fixed(frame.checksum(0), 4)
            states.sized(zlib.compress(codec.encode(frame, before), 1))
        else:
            checksum, edits = expected.fixed(4), expected.sized()
            if checksum != frame.checksum(0):
                # The runs agreed on the frame before, so the first run's edits apply to ours.
                first = codec.read(Reader(zlib.decompress(edits)), before)
                difference = first_difference(schema, first, frame)
                break
        before = frame
    if not number:
        (folder / "states").write_bytes(states.data)
    error, raised = _first(run.errors), _first(run.call_errors)
    notes = [f"Note: on made-up arguments an RPC raised {raised}"] if raised else []
    notes += unplayed(cls, run.played)
    notes += [f"Note: {each}." for each in (*unsent(schema.shapes), *unloaded(schema.shapes))]
    if functions := _listed(detector.functions):
        notes.append(f"Note: {functions} can differ between machines. Use tw.math.")
    names = ("tick", "entity", "id", "field")
    found = {
        "where": difference and {name: getattr(difference, name) for name in names},
        "words": str(difference),
        "cause": _cause(detector, condition, error),
        "error": error,
        "notes": notes,
    }
    (folder / f"{number}.json").write_text(json.dumps(found))
