"""A study as one self-contained page, which leads with the verdict and fits a phone."""

from collections.abc import Iterable
from html import escape

from tickwire.tools.lab import report
from tickwire.tools.lab.findings import Finding, LabVerdict
from tickwire.tools.lab.race import FAR_RTT, NEAR_RTT
from tickwire.tools.lab.report import COLUMNS, RACE_COLUMNS, RECKONING_COLUMNS, SUMMARY, ms
from tickwire.tools.lab.study import DEFAULTS, Study
from tickwire.tools.lab.trial import Figures

_STYLE = """
:root { color-scheme: light dark; --page: #fff; --ink: #1f2328; --faint: #59636e; --line: #d8dee4;
  --card: #f6f8fa; --fault: #c4232f; --warning: #935f00; --ok: #17733a }
@media (prefers-color-scheme: dark) { :root { --page: #14171c; --ink: #e6edf3; --faint: #a3adb8;
  --line: #363d47; --card: #1d2229; --fault: #ff8079; --warning: #e3b341; --ok: #56d364 } }
* { box-sizing: border-box }
body { font: 16px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 1200px; margin: 0 auto; padding: 16px; overflow-wrap: anywhere }
h1 { font-size: 1.1em; color: var(--faint); margin: .3em 0 }
h2 { margin: 1.4em 0 .4em } h3 { font-size: 1em; margin: 0 } p { margin: .4em 0; max-width: 62em }
.fault { --tone: var(--fault) } .warning { --tone: var(--warning) }
.ok, .normal { --tone: var(--ok) }
#verdict h2 { font-size: 1.6em; color: var(--tone); margin: .2em 0 .5em }
article { background: var(--card); border-left: 4px solid var(--tone); border-radius: 6px;
  padding: 10px 14px; margin: 10px 0 }
h3 span { color: var(--tone) } .faint { color: var(--faint); font-size: .9em }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 330px), 1fr));
  gap: 14px; align-items: start; margin: 14px 0 }
svg { border: 1px solid var(--line); border-radius: 6px; width: 100%; height: auto;
  fill: var(--ink) }
svg .paper { fill: var(--page) } svg .rule { stroke: var(--line) }
.scroll { overflow-x: auto } summary { cursor: pointer; padding: .5em 0 }
table { border-collapse: collapse; margin: .5em 0; font-size: 14px; overflow-wrap: normal }
th, td { padding: 4px 6px; text-align: right; border-bottom: 1px solid var(--line) }
td { white-space: nowrap }
tr > :first-child { text-align: left; position: sticky; left: 0; background: var(--page);
  white-space: normal; min-width: 4.5em; max-width: 11em; overflow-wrap: break-word }
@media (max-width: 480px) { table { font-size: 12px } th, td { padding: 5px 3px }
  th { font-weight: normal; color: var(--faint) } }
dt { font-weight: bold } dd { margin: 0 0 .5em }
"""


def _paragraph(words: str, style: str = "") -> str:
    return f'<p class="{style}">{escape(words)}</p>' if style else f"<p>{escape(words)}</p>"


def _table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    lines = line("th", head) + "".join(line("td", row) for row in rows)
    return f'<div class="scroll" tabindex="0"><table>{lines}</table></div>'


def _terms(meanings: Iterable[tuple[str, str]]) -> str:
    items = (f"<dt>{escape(name)}</dt><dd>{escape(meaning)}</dd>" for name, meaning in meanings)
    return f"<dl>{''.join(items)}</dl>"


def _plots(drawn: Iterable[str]) -> str:
    return f'<div class="plots">{"".join(drawn)}</div>'


def _finding(finding: Finding) -> str:
    label = f"<span>{finding.severity.title()}:</span>"
    parts = [f"<h3>{label} {escape(finding.title)}</h3>", _paragraph(finding.evidence)]
    if finding.advice:
        parts.append(f"<p><b>What to do:</b> {escape(finding.advice)}</p>")
    if finding.mispredicted:
        parts.append(_paragraph(f"For example, at {finding.mispredicted.example}.", "faint"))
    return f'<article class="{finding.severity}">{"".join(parts)}</article>'


def _verdict(verdict: LabVerdict) -> str:
    body = f"<h2>{escape(verdict.summary)}</h2>{''.join(map(_finding, verdict.findings))}"
    return f'<section id="verdict" class="{verdict.status}">{body}</section>'


def _link_section(link: str, runs: dict[str, Figures], columns: list[str], drawn: list[str]) -> str:
    run, notes = runs[DEFAULTS], []
    if run.disconnected:
        notes.append("The client was disconnected.")
    if run.time_reversals:
        notes.append(f"Drawn time ran backward on {run.time_reversals} frames.")
    if run.outages:
        notes.append(
            f"After each of {run.outages} outages, delay was back to usual within "
            f"{run.worst_recovery:.2f} s."
        )
    body = "".join(map(_paragraph, notes)) + _table(["", *columns], report.rows(runs, columns))
    heading = f"<summary><b>{escape(link)}</b></summary>"
    return f"<details{' open' if notes else ''}>{heading}{body}{_plots(drawn)}</details>"


def _figures(study: Study, drawn: dict[str, str]) -> str:
    columns, details = report.measured(study, COLUMNS), []
    for number, (link, runs) in enumerate(study.links.items(), 1):
        own = [drawn.pop(name) for name in (f"path-{number}", f"delay-{number}") if name in drawn]
        details.append(_link_section(link, runs, columns, own))
    summary = report.measured(study, SUMMARY)
    return (
        "<h2>Figures</h2>"
        + _paragraph(
            f"Two bots played {study.game} in the simulator with seed {study.seed}, and one was "
            f"measured: for {study.seconds:g} s a run, or for the whole of a longer trace. It "
            "swept every control through its range, and tapped every press."
        )
        + _table(["Link", *summary], report.rows(study.defaults(), summary))
        + _plots(drawn.values())
        + f"<h2>Each technique on and off</h2>{''.join(details)}"
        + f"<h2>Terms</h2>{_terms((name, COLUMNS[name][1]) for name in columns)}"
    )


def render_page(study: Study) -> str:
    drawn = report.plots(study)
    reckoning = drawn.pop("reckoning", "")
    sections = [_verdict(study.verdict)]
    if study.is_built_in:
        sections.append(_paragraph(report.BUILT_IN))
    sections.append(f"<h2>The links</h2>{_terms(study.link_descriptions.items())}")
    if study.links:
        sections.append(_figures(study, drawn))
    if study.races:
        races = ([show(race) for show in RACE_COLUMNS.values()] for race in study.races)
        about = (
            f"Players at {ms(NEAR_RTT)} and {ms(FAR_RTT)} react equally fast to one signal, in a "
            "quiz game of the lab's own. A dead heat counts as half a win."
        )
        sections.append(f"<h2>Time delay</h2>{_paragraph(about)}{_table(RACE_COLUMNS, races)}")
    if study.reckoning:
        rows = ([show(each) for show in RECKONING_COLUMNS.values()] for each in study.reckoning)
        about = _paragraph(f"This was measured on the recording, and not on {study.game}.")
        table = _table(RECKONING_COLUMNS, rows)
        sections.append(f"<h2>Dead reckoning</h2>{about}{table}{_plots([reckoning])}")
    title = f"Tickwire lab: {escape(study.game)}"
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>{''.join(sections)}</html>"
    )
