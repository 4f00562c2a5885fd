"""A study as plots, and as one self-contained page."""

from collections.abc import Callable, Iterable
from html import escape

from tickwire.tools.lab import charts
from tickwire.tools.lab.race import FAR_RTT, NEAR_RTT, Races
from tickwire.tools.lab.reckoning import Reckoned
from tickwire.tools.lab.study import DEFAULTS, FIXED, Study
from tickwire.tools.lab.trial import Figures

_STYLE = """
body { font: 15px/1.45 sans-serif; color: #222; max-width: 1160px; margin: 2em auto }
.plots { display: flex; flex-wrap: wrap; gap: 14px; align-items: flex-start }
svg { border: 1px solid #ddd; border-radius: 6px; max-width: 100%; height: auto }
table { border-collapse: collapse; margin: .5em 0 1em; font-size: 14px }
th, td { padding: 3px 9px; text-align: right; border-bottom: 1px solid #e4e4e4 }
th:first-child, td:first-child { text-align: left }
dt { font-weight: bold; float: left; margin-right: .5em } dd { margin: 0 0 .2em }
"""


def ms(seconds: float | None) -> str:
    return "n/a" if seconds is None else f"{seconds * 1000:.0f} ms"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.2%}" if 0 < share < 0.1 else f"{share:.1%}"


def _rate(bytes_a_second: float) -> str:
    return f"{bytes_a_second / 1000:.1f} kB/s"


COLUMNS: dict[str, tuple[Callable[[Figures], str], str]] = {
    "Response": (lambda f: ms(f.response), "From an input to the end of the frame that shows it."),
    "Corrections": (
        lambda f: percent(f.corrections),
        "Snapshots that changed a prediction, a tick.",
    ),
    "Starved": (lambda f: percent(f.starved), "Frames drawn past the newest snapshot."),
    "Buffer": (lambda f: ms(f.buffer), "From the newest snapshot back to what is drawn."),
    "Delay": (lambda f: ms(f.delay), "From the server's present back to what is drawn."),
    "Input wait": (lambda f: ms(f.input_wait), "From an input's arrival to its tick."),
    "Presses": (lambda f: f"{f.presses_acted}/{f.presses_given}", "Acted on, of those given."),
    "Agreement": (
        lambda f: percent(f.agreement),
        "Shots at a moving target that the server rewound to within two steps of the drawn place.",
    ),
    "Down": (lambda f: _rate(f.down), "With all headers."),
    "Up": (lambda f: _rate(f.up), "Likewise."),
}
_RACE_COLUMNS: dict[str, Callable[[Races], str]] = {
    "even_latency": lambda r: ms(r.even_latency),
    "Races": lambda r: str(r.races),
    "Near player wins": lambda r: percent(r.near_wins),
    "Dead heats": lambda r: percent(r.dead_heats),
    "Delay added": lambda r: ms(r.added_delay),
}
_RECKONING_COLUMNS: dict[str, Callable[[Reckoned], str]] = {
    "Model": lambda r: r.model,
    "Threshold": lambda r: f"{r.threshold or 0:g}",
    "Bytes per entity per tick": lambda r: f"{r.bytes_per_entity_tick:.2f}",
    "Mean error": lambda r: f"{r.mean_error:.2f}",
    "Worst error": lambda r: f"{r.worst_error:.2f}",
}


def plots(study: Study) -> dict[str, str]:
    """Each plot as SVG, by a name that can be a file's."""
    links = list(study.links)

    def compare(title: str, name: str, variant: str, label: Callable[[float], str]) -> str:
        variants = (DEFAULTS, variant)
        series = {v: [getattr(study.links[link][v], name) for link in links] for v in variants}
        return charts.bars(title, links, series, label)

    def pair(title: str, names: dict[str, str], label: Callable[[float], str]) -> str:
        runs = [study.links[link][DEFAULTS] for link in links]
        series = {shown: [getattr(run, name) for run in runs] for shown, name in names.items()}
        return charts.bars(title, links, series, label)

    hits = {"with lag compensation": "hit_rate", "without": "hit_rate_uncompensated"}
    found = {
        "response": compare("Response time", "response", "no prediction", ms),
        "corrections": compare("Corrections a tick", "corrections", "no input redundancy", percent),
        "starved": compare("Starved frames", "starved", FIXED, percent),
        "delay": compare("Mean delay of the view", "delay", FIXED, ms),
        "hits": pair("Perfectly aimed shots that hit", hits, percent),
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
        found[f"path-{number}"] = charts.plot(
            f"True and drawn path on {link}", paths, "x", "y", dotted=list(paths)[1:], as_map=True
        )
        delays = {
            v: [(now, late * 1000) for now, late in runs[v].delays] for v in (DEFAULTS, FIXED)
        }
        title = f"Delay of the view on {link}"
        found[f"delay-{number}"] = charts.plot(title, delays, "seconds", "ms")
    return found


def _table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line('th', head)}{''.join(line('td', row) for row in rows)}</table>"


def _link_section(link: str, runs: dict[str, Figures], figures: str) -> str:
    rows = ([name, *(show(run) for show, _ in COLUMNS.values())] for name, run in runs.items())
    run = runs[DEFAULTS]
    notes = ["The client was disconnected." if run.disconnected else "There was no disconnect."]
    notes.append(f"Drawn time ran backward on {run.time_reversals} frames.")
    if run.outages:
        notes.append(
            f"After each of {run.outages} outages, delay was back to usual within "
            f"{run.worst_recovery:.2f} s."
        )
    table = _table(["", *COLUMNS], rows)
    return (
        f'<h2>{escape(link)}</h2>{table}<p>{" ".join(notes)}</p><div class="plots">{figures}</div>'
    )


def page(study: Study) -> str:
    drawn = plots(study)
    sections = [
        _link_section(link, runs, drawn.pop(f"path-{number}") + drawn.pop(f"delay-{number}"))
        for number, (link, runs) in enumerate(study.links.items(), 1)
    ]
    races = ([show(race) for show in _RACE_COLUMNS.values()] for race in study.races)
    sections.append(
        f"<h2>Time delay</h2><p>Players at {ms(NEAR_RTT)} and {ms(FAR_RTT)} react equally fast to "
        "one signal, in a quiz game of the lab's own. A dead heat counts as half a win.</p>"
        + _table(_RACE_COLUMNS, races)
    )
    if study.reckoning:
        rows = ([show(each) for show in _RECKONING_COLUMNS.values()] for each in study.reckoning)
        table = _table(_RECKONING_COLUMNS, rows)
        sections.append(f"<h2>Dead reckoning</h2>{table}{drawn.pop('reckoning')}")
    terms = "".join(f"<dt>{name}</dt><dd>{meaning}</dd>" for name, (_, meaning) in COLUMNS.items())
    title = f"Tickwire lab: {escape(study.game)}"
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f"<style>{_STYLE}</style><h1>{title}</h1>"
        f"<p>Two bots play in the simulator with seed {study.seed}, and one is measured: for "
        f"{study.seconds:g} s a run, or for the whole of a longer trace.</p>"
        f'<div class="plots">{"".join(drawn.values())}</div>{"".join(sections)}'
        f"<h2>Terms</h2><dl>{terms}</dl></html>"
    )
