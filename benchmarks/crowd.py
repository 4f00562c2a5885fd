"""Runs the crowd workload on Colyseus and on Tickwire in turn, and prints the ratios.

    python benchmarks/crowd.py [--rounds N] [--seconds N] [--large] [--json]

It needs Node 20 or later, and installs Colyseus with npm on first use. Leave the machine otherwise
idle: each run takes two cores.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

COLYSEUS = Path(__file__).parent / "colyseus"
TICKWIRE = [sys.executable, "-m", "tickwire", "bench", "crowd", "--json"]


def program(name: str) -> str:
    return shutil.which(name) or sys.exit(f"error: {name} is not on the PATH; install Node")


def measure(command: list[str]) -> dict[str, Any]:
    run = subprocess.run(command, cwd=COLYSEUS, stdout=subprocess.PIPE, text=True, check=False)
    if run.returncode:
        sys.exit(f"error: {' '.join(command)} failed")
    result: dict[str, Any] = json.JSONDecoder().raw_decode(run.stdout, run.stdout.index("{"))[0]
    if result["entities_wrong"]:
        sys.exit(f"error: {' '.join(command)} left {result['entities_wrong']} entities wrong")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3, help="the medians are reported")
    parser.add_argument("--seconds", type=float, default=10, help="of each run")
    parser.add_argument("--large", action="store_true", help="add crowd x10, at 3 minutes a round")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not (COLYSEUS / "node_modules").exists():
        install = [program("npm"), "install", "--silent", "--ignore-scripts"]
        subprocess.run(install, cwd=COLYSEUS, stdout=sys.stderr, check=True)
    seconds = ["--seconds", str(options.seconds)]
    commands = {
        "Colyseus": [program("node"), "crowd.js", *seconds],
        "Tickwire": [*TICKWIRE, *seconds],
        "Tickwire, mixed": [*TICKWIRE, *seconds, "--mixed"],
        "Tickwire, 9,000 at rest": [*TICKWIRE, *seconds, "--resting", "9000"],
    }
    if options.large:
        commands["Tickwire, x10"] = [*TICKWIRE, "--seconds", "4", "--scale", "10"]
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in commands}
    for _ in range(options.rounds):
        for name, command in commands.items():
            runs[name].append(measure(command))

    def median(name: str, figure: str) -> float:
        return float(statistics.median(run.get(figure) or 0 for run in runs[name]))

    report = {
        name: {
            "cpu_ms_per_tick": median(name, "cpu_ms_per_tick"),
            "cpu_ms_p99": median(name, "cpu_ms_p99"),
            "of_colyseus": median(name, "cpu_ms_per_tick") / median("Colyseus", "cpu_ms_per_tick"),
            "payload_bytes": median(name, "payload_bytes_per_client_tick"),
            "kilobytes_per_client": median(name, "server_kilobytes_per_client"),
        }
        for name in runs
    }
    if options.json:
        print(json.dumps({"medians": report, "runs": runs}, indent=2))
        return
    headings = ("CPU ms/tick", "its p99", "of Colyseus", "payload bytes", "kB a client")
    print(" " * 24 + "".join(f"{heading:>14}" for heading in headings))
    for name, figures in report.items():
        cells = (f"{value:.2f}" if value else "" for value in figures.values())
        print(f"{name:24}" + "".join(f"{cell:>14}" for cell in cells))


if __name__ == "__main__":
    main()
