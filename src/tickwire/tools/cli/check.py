"""`tickwire check`. Each run has a process of its own, since a hash seed is set at start-up."""

import contextlib
import json
import os
import subprocess
import tempfile
import traceback
import zlib
from pathlib import Path
from typing import Annotated, Any

import typer

import tickwire as tw
from tickwire.codec.buffers import Reader, Writer
from tickwire.game.declaration_warnings import unsent
from tickwire.game.game import schema_of
from tickwire.game.logs import printable
from tickwire.p2p.differences import first_difference
from tickwire.p2p.rollback import read_key, write_key
from tickwire.tools.cli.children import Supervised
from tickwire.tools.cli.common import JsonFlag, fail, load_game, print_json
from tickwire.tools.cli.serve_options import GameArgument
from tickwire.tools.lab.check_run import CheckCondition, CheckRun
from tickwire.tools.lab.coverage import unplayed
from tickwire.tools.lab.nondeterminism import NondeterminismDetector

_LIBRARY = Path(tw.__file__).parent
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
    ticks = schema_of(load_game(game)).ticks(seconds)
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
    failures = [(plan, found) for plan, found in zip(_RUNS, runs, strict=True) if found["where"]]
    notes = _notes(first)
    result = {"deterministic": not failures, "ticks": ticks, "runs": 1 + len(_RUNS), "notes": notes}
    lines = [f"Deterministic: {result['runs']} runs of {ticks:,} ticks came out the same."]
    for (when, condition, hash_seed), found in failures[:1]:
        result |= {"when": when, **found["where"], "cause": _cause(found, condition, hash_seed)}
        lines = [
            f"Not deterministic. When the game {when}, it differs {found['words']}.",
            str(result["cause"]),
        ]
    if as_json:
        print_json(result)
    else:
        typer.echo("\n".join(map(printable, lines + notes)))
    raise typer.Exit(1 if failures else 0)


def _cause(found: dict[str, Any], condition: CheckCondition, hash_seed: int) -> str:
    if hash_seed:
        return (
            "It depends on the order of a set, or on hash(). Sort the set, or use a list or a dict."
        )
    if found["generators"]:
        return f"It draws from the global {_listed(found['generators'])}. Use game.random."
    if found["clocks"]:
        return f"It reads the wall clock, with {_listed(found['clocks'])}. Count game.tick."
    if condition is CheckCondition.NONE:
        return (
            "It depends on something that differs between processes: the order of a set of "
            "objects, id(), a clock, or a generator of its own."
        )
    changed = (
        f"in {_listed(found['attributes'])}" if found["attributes"] else "in a module or a class"
    )
    raised = f" It raised {found['error']}" if found["error"] else ""
    advice = "Make that a field, or use on_save and on_restore."
    return f"It keeps undeclared state, perhaps {changed}. {advice}{raised}"


def _notes(first: dict[str, Any]) -> list[str]:
    raised = first["call_error"]
    notes = [f"Note: on made-up arguments an RPC raised {raised}"] if raised else []
    notes += first["notes"]
    if first["functions"]:
        notes.append(
            f"Note: {_listed(first['functions'])} can differ between machines. Use tw.math."
        )
    return notes


def _first(errors: list[Exception]) -> str:
    """The first of these errors, with the last line of the user's code that led to it."""
    for error in errors:
        places = traceback.extract_tb(error.__traceback__)
        own = [each for each in places if not Path(each.filename).is_relative_to(_LIBRARY)]
        where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        return traceback.format_exception_only(error)[0].strip() + where
    return ""


def _listed(names: list[str]) -> str:
    return ", ".join(names[:8])


def check_once(
    game: str, folder: Path, number: int, ticks: int, seed: int, condition: CheckCondition
) -> None:
    """One run of `check`. The first leaves its states in the folder, and the rest compare."""
    detector = NondeterminismDetector(number)
    schema = schema_of(cls := load_game(game))
    run, states, difference = CheckRun(cls, seed, detector), Writer(), None
    expected = Reader((folder / "states").read_bytes() if number else b"")
    for frame in run.frames(ticks, condition):
        if not number:
            states.sized(zlib.compress(write_key(schema, frame, frame.checksum(0)), 1))
            continue
        key = zlib.decompress(expected.sized())
        if Reader(key).fixed(4) != frame.checksum(0):
            difference = first_difference(schema, read_key(schema, key)[0], frame)
            break
    if not number:
        (folder / "states").write_bytes(states.data)
    names = ("tick", "entity", "id", "field")
    found: dict[str, Any] = {
        "where": difference and {name: getattr(difference, name) for name in names},
        "words": str(difference),
        "error": _first(run.errors),
        "call_error": _first(run.call_errors),
        "notes": unplayed(cls, run.played) + [f"Note: {s}." for s in unsent(schema.shapes)],
    }
    found |= {
        n: sorted(getattr(detector, n)) for n in ("clocks", "generators", "functions", "attributes")
    }
    (folder / f"{number}.json").write_text(json.dumps(found))
