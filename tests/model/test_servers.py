"""Random games on a server or a host, held to an oracle. A failure prints the game's features."""

from dataclasses import replace

import pytest

from .games import Features
from .script import Script

QUICK = [*range(8), 9, 11, 12, 16, 20, 21]
"""Games that are soon played, and between them have each choice of each feature."""
SLOWER = (5, 7, 9, 12, 21)


def play(seed, folder):
    script = Script(seed, folder)
    print(f"seed {seed}: {script.features}")
    script.play()


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.slow] * (n in SLOWER)) for n in QUICK]
)
def test_views_follow_the_rules_and_calls_run_once(seed, tmp_path):
    play(seed, tmp_path)


@pytest.mark.slow
def test_a_call_waits_to_hear_that_its_argument_has_been_hidden(tmp_path, monkeypatch):
    features = replace(Features.draw(51), missiles="none", rewinds=False, pets="none")
    monkeypatch.setattr(Features, "draw", lambda seed: features)
    play(51, tmp_path)


@pytest.mark.soak
@pytest.mark.parametrize("first", range(0, 600, 50))
def test_many_more_games(first, tmp_path):
    for seed in range(first, first + 50):
        play(seed, tmp_path)
