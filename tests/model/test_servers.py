"""Random games on a server or a host, held to an oracle. A failure prints the game's features."""

import pytest

from .script import Script

QUICK = 24


def play(seed, folder):
    script = Script(seed, folder)
    print(f"seed {seed}: {script.features}")
    script.play()


@pytest.mark.parametrize("seed", range(QUICK))
def test_views_follow_the_rules_and_calls_run_once(seed, tmp_path):
    play(seed, tmp_path)


@pytest.mark.soak
@pytest.mark.parametrize("first", range(QUICK, 1500, 50))
def test_many_more_games(first, tmp_path):
    for seed in range(first, first + 50):
        play(seed, tmp_path)
