"""Random games with a backend, under faults. A failure prints the features and what happened."""

import pytest

from .live_games import LiveScript


def play(seed, seconds):
    script = LiveScript(seed)
    try:
        return script.play(seconds)
    finally:
        print(script.features, dict(script.seen), f"until {script.sim.now:.1f} s", sep="\n")


@pytest.mark.parametrize("seed", [2, 3, 13])
def test_money_versions_waiting_and_bans_hold_under_faults(seed):
    play(seed, 14)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [4, 5, 6, 7, 12])
def test_longer_games(seed):
    play(seed, 40)


@pytest.mark.slow
def test_a_seed_gives_the_same_ledgers():
    assert play(1, 20) == play(1, 20)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(14, 200))
def test_many_more_games(seed):
    play(seed, 60)
