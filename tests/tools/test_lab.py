"""The lab, and the figures that it is there to show. They are counts, and exact for a seed."""

import json
import re
from functools import partial

import pytest
from paths import HELPERS
from support import tickwire

from tickwire.client.tuning import Tuning
from tickwire.testing import Link
from tickwire.tools.bench.recording import Recording
from tickwire.tools.lab.race import race
from tickwire.tools.lab.reckoning import reckon
from tickwire.tools.lab.shooting_range import Range
from tickwire.tools.lab.trial import Trial, TrialSetup, response_time

BAD = partial(Link.named, "bad")
TRACES = [
    *(f"5g_{name}.csv" for name in ("arterial_fast", "rural_outages", "rural_weak", "urban_drive")),
    *("ATT-LTE-driving-2016.down", "Verizon-LTE-short.down"),
]


@pytest.mark.parametrize(("fps", "seed"), [(20, 11), (60, 12), (60, 13), (240, 14)])
def test_the_bad_link(fps, seed):
    figures = Trial(TrialSetup(Range, BAD, fps=fps, seed=seed), 60).run()
    assert figures.corrections <= 0.005
    assert figures.presses_acted == figures.presses_given > 150
    assert figures.agreement >= 0.99
    assert figures.hit_rate_uncompensated < 0.1
    assert (figures.starved < 0.01, figures.time_reversals) == (True, 0)
    assert figures.buffer <= 0.11
    assert figures.input_wait <= 0.07 or fps == 20


def test_the_perfect_link():
    figures = Trial(TrialSetup(Range, Link), 20).run()
    assert (figures.corrections, figures.starved, figures.agreement) == (0, 0, 1)
    assert figures.delay <= 2 / 30


def test_each_switch_shows_what_its_technique_is_for():
    assert response_time(TrialSetup(Range, BAD)) <= 2 / 60 + 1e-9
    assert response_time(TrialSetup(Range, BAD, Tuning(prediction=False))) > 0.25
    assert Trial(TrialSetup(Range, BAD, Tuning(redundancy=False)), 20).run().corrections > 0.02
    assert Trial(
        TrialSetup(Range, Link, Tuning(fixed_buffer=0.1)), 10
    ).run().delay == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("name", TRACES)
@pytest.mark.slow
def test_a_recorded_network_brings_no_disconnect_and_no_lasting_delay(outside_data, name):
    link = partial(Link.from_trace, outside_data(f"network/{name}"))
    figures = Trial(TrialSetup(Range, link), min(link().up.trace.duration, 120)).run()
    assert not figures.disconnected
    assert (figures.worst_recovery or 0) < 2
    assert (figures.presses_acted, figures.time_reversals) == (figures.presses_given, 0)


@pytest.mark.parametrize("model", ["velocity", "acceleration"])
def test_dead_reckoning_trades_bytes_for_error_within_its_threshold(outside_data, model):
    recording = Recording.load(outside_data("movement/rocket_league.csv.gz"))
    fine, coarse = (reckon(recording, model, threshold, 15) for threshold in (5, 50))
    assert fine.worst_error <= 5 < coarse.worst_error <= 50
    assert coarse.bytes_per_entity_tick < fine.bytes_per_entity_tick


@pytest.mark.slow
def test_time_delay_makes_a_race_fair_up_to_its_cap():
    assert race(0, 20, seed=21).near_wins == 1
    assert 0.45 <= race(0.25, 300, seed=21).near_wins <= 0.55
    capped = race(0.05, 20, seed=21)
    assert (capped.near_wins, capped.added_delay) == (1, 0.05)


@pytest.mark.processes
def test_the_command_runs_a_users_game_and_writes_a_page_that_stands_alone(tmp_path):
    trace, page = tmp_path / "a&b.csv", tmp_path / "report.html"
    trace.write_text("send_ms,rtt_ms\n0,40\n1000,60\n")
    options = ["--link", "bad", "--link", trace, "--seconds", 2, "--output", page, "--json"]
    result = tickwire("lab", "arena:Arena", *options, "--plots", tmp_path, cwd=HELPERS)
    found = json.loads(result.stdout)
    assert (result.returncode, next(iter(found)), found["verdict"]["status"]) == (
        0,
        "verdict",
        "ok",
    )
    runs = found["links"]["bad"]
    assert runs["defaults"]["response"] < 0.05 < 0.2 < runs["no prediction"]["response"]
    assert (runs["defaults"]["shots"], runs["defaults"]["hit_rate"], found["races"]) == (
        0,
        None,
        [],
    )
    html = page.read_text("utf-8")
    assert html.count("<svg") == len(list(tmp_path.glob("*.svg"))) > 5
    assert "a&amp;b.csv" in html
    assert html.index("Nothing wrong was found") < html.index("150 ms") < html.index("<table")
    assert not re.search(r"a&b|<script|\b(src|href)=|[Ss]hots?\b that|Agreement|quiz|\bnan\b", html)


@pytest.mark.processes
def test_the_verdict_can_be_had_without_the_figures(tmp_path):
    page = tmp_path / "lab.html"
    options = "--verdict-only", "--link", "typical", "--seconds", "1", "--output", page
    result = tickwire("lab", "arena:Arena", *options, cwd=HELPERS)
    assert result.returncode == 0 and "Arena: Nothing wrong was found" in result.stdout
    assert "Response" not in result.stdout and "<table" not in page.read_text("utf-8")


@pytest.mark.processes
def test_the_command_leads_with_a_fault_and_shows_the_games_words_as_text(tmp_path):
    page = tmp_path / "report.html"
    result = tickwire("lab", "planted_faults:CannotStart", "--output", page, cwd=HELPERS)
    assert result.returncode == 1
    assert "CannotStart: The lab found 2 faults.\n\nFault: The game raised" in result.stdout
    assert "\x1b" not in result.stdout
    html = page.read_text("utf-8")
    assert "&lt;script&gt;" in html
    assert not re.search("<script|<svg|<table", html)
