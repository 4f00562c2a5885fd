"""A study's figures as table cells and as plots. What could not be measured is left out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tickwire.tools.lab import charts
from tickwire.tools.lab.race import Races
from tickwire.tools.lab.reckoning import Reckoned
from tickwire.tools.lab.study import DEFAULTS, FIXED, Study
from tickwire.tools.lab.trial import Figures

SUMMARY = ("Response", "Corrections", "Starved", "Buffer", "Agreement")
BUILT_IN = "This is the lab's own shooting range. To test your game: tickwire lab MODULE:CLASS"
_MISSING = "n/a"


def ms(seconds: float | None) -> str:
    return _MISSING if seconds is None else f"{seconds * 1000:.0f} ms"


def percent(share: float | None) -> str:
    return _MISSING if share is None else f"{share:.2%}" if 0 < share < 0.1 else f"{share:.1%}"


def _rate(bytes_a_second: float) -> str:
    return f"{bytes_a_second / 1000:.1f} kB/s"


def _presses(run: Figures) -> str:
    return f"{run.presses_acted}/{run.presses_given}" if run.presses_given else _MISSING


COLUMNS: dict[str, tuple[Callable[[Figures], str], str]] = {
    "Response": (lambda f: ms(f.response), "From an input to the end of the frame that shows it."),
    "Corrections": (
        lambda f: percent(f.corrections),
        "The share of ticks on which the server corrected a prediction.",
    ),
    "Starved": (
        lambda f: percent(f.starved),
        "Frames drawn past the newest snapshot, where others' movement is a guess.",
    ),
    "Buffer": (lambda f: ms(f.buffer), "From the newest snapshot back to what is drawn."),
    "Delay": (lambda f: ms(f.delay), "From the server's present back to what is drawn."),
    "Input wait": (lambda f: ms(f.input_wait), "From an input's arrival to its tick."),
    "Presses": (_presses, "Key presses that reached the game, of those given."),
    "Agreement": (
        lambda f: percent(f.agreement),
        "When the game rewound for a shot, the share of moving targets that it put within two "
        "steps of where they were drawn.",
    ),
    "Down": (lambda f: _rate(f.down), "Traffic from the server to one player, with all headers."),
    "Up": (lambda f: _rate(f.up), "Traffic from one player to the server, with all headers."),
}
RACE_COLUMNS: dict[str, Callable[[Races], str]] = {
    "even_latency": lambda r: ms(r.even_latency),
    "Races": lambda r: str(r.races),
    "Near player wins": lambda r: percent(r.near_wins),
    "Dead heats": lambda r: percent(r.dead_heats),
    "Delay added": lambda r: ms(r.added_delay),
}
RECKONING_COLUMNS: dict[str, Callable[[Reckoned], str]] = {
    "Model": lambda r: r.model,
    "Threshold": lambda r: f"{r.threshold or 0:g}",
    "Bytes per entity per tick": lambda r: f"{r.bytes_per_entity_tick:.2f}",
    "Mean error": lambda r: f"{r.mean_error:.2f}",
    "Worst error": lambda r: f"{r.worst_error:.2f}",
}


def measured(study: Study, columns: Iterable[str]) -> list[str]:
    """Those of these columns that have a figure for this game."""
    runs = study.defaults().values()
    return [name for name in columns if any(COLUMNS[name][0](run) != _MISSING for run in runs)]


def rows(runs: Mapping[str, Figures], columns: Sequence[str]) -> list[list[str]]:
    return [[name, *(COLUMNS[each][0](run) for each in columns)] for name, run in runs.items()]


def plots(study: Study) -> dict[str, str]:
    """Each plot that has something to show, as SVG, by a name that can be a file's."""
    links = list(study.links)

    def bars(title: str, series: dict[str, list[Any]], label: Callable[[float], str]) -> str:
        known = {name: each for name, each in series.items() if set(each) - {None}}
        has_bars = next(iter(series)) in known and any(map(any, known.values()))
        return charts.bars(title, links, known, label) if has_bars else ""

    def compare(title: str, name: str, variant: str, label: Callable[[float], str]) -> str:
        variants = (DEFAULTS, variant)
        series = {v: [getattr(study.links[link][v], name) for link in links] for v in variants}
        return bars(title, series, label)

    def pair(title: str, names: dict[str, str], label: Callable[[float], str]) -> str:
        runs = study.defaults().values()
        series = {shown: [getattr(run, name) for run in runs] for shown, name in names.items()}
        return bars(title, series, label)

    hits = {"with lag compensation": "hit_rate", "without": "hit_rate_uncompensated"}
    found = {
        "response": compare("Response time", "response", "no prediction", ms),
        "corrections": compare("Corrections a tick", "corrections", "no input redundancy", percent),
        "starved": compare("Starved frames", "starved", FIXED, percent),
        "delay": compare("Mean delay of the view", "delay", FIXED, ms),
        "hits": pair("Shots that would hit, if perfectly aimed", hits, percent),
        "bandwidth": pair("Bandwidth", {"down": "down", "up": "up"}, _rate),
    }
    if study.reckoning:
        curves: dict[str, list[tuple[float, float]]] = {}
        for each in study.reckoning:
            curves.setdefault(each.model, []).append((each.worst_error, each.bytes_per_entity_tick))
        title = "Dead reckoning: bytes against error"
        found["reckoning"] = charts.plot(title, curves, "worst error", "bytes per entity per tick")
    for number, (link, runs) in enumerate(study.links.items(), 1):
        run = runs[DEFAULTS]
        paths = {"true": run.true_path, "drawn, a dot a frame": run.drawn_path}
        if run.drawn_path:
            title, dotted = f"True and drawn path on {link}", list(paths)[1:]
            found[f"path-{number}"] = charts.plot(
                title, paths, "x", "y", dotted=dotted, as_map=True
            )
        delays = {
            v: [(now, late * 1000) for now, late in runs[v].delays] for v in (DEFAULTS, FIXED)
        }
        title = f"Delay of the view on {link}"
        found[f"delay-{number}"] = charts.plot(title, delays, "seconds", "ms")
    return {name: svg for name, svg in found.items() if svg}
