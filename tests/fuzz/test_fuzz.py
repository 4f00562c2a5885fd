"""A short run of each fuzz target. `make fuzz` and `make fuzz-guided` are the long ones."""

import gc
import os
import subprocess
import sys
import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from internals import guesses_of, link_of
from paths import TESTS

from fuzz.match import Match, Snapshots
from fuzz.mutate import mutated
from fuzz.targets import TARGETS


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * name.startswith("zone")) for name in TARGETS],
)
@settings(max_examples=settings().max_examples // 5)
@given(st.randoms(use_true_random=True), st.lists(st.binary(max_size=80), max_size=3))
def test_malformed_input_raises_nothing(name, rng, noise):
    """Each target also asserts what must still hold."""
    target = TARGETS[name]()
    seeds = target.seeds()
    for data in [*(mutated(seeds, rng) for _ in range(5)), *noise]:
        target.feed_whole(data)
        if target.spent:
            break


@pytest.mark.parametrize("flags", [[], ["--interpreted"]])
@pytest.mark.processes
def test_thousands_of_inputs_under_caps_on_memory_and_time(flags):
    pytest.importorskip("resource")
    command = [sys.executable, "-m", "fuzz.bulk", "--count=250", "--jobs=1", *flags]
    path = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(command, cwd=TESTS, env=path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("250 inputs") == len(TARGETS)
    assert not (flags and "compiled" in result.stdout)


def test_a_finished_match_is_freed():
    match = Match()
    games = [weakref.ref(match.sim.game), weakref.ref(match.client.game)]
    del match
    gc.collect()
    assert [game() for game in games] == [None, None]


def test_the_seeds_of_snapshots_have_the_parts_for_shared_entities_and_levels():
    target = Snapshots()
    before = guesses_of(target.client)
    headers = [link_of(target.client).receiver.read(seed) for seed in target.seeds()]
    assert guesses_of(target.client) != before
    assert any(each.level_changed for each in headers)
    assert any(each.own_total for each in headers)
