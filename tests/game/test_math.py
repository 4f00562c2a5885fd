"""`tw.math`: right to the last few bits, and the same bits everywhere."""

import math
import random
import statistics

import pytest
from arena import Arena
from digests import RANGES, cases, of_math

import tickwire as tw
from tickwire.testing import Simulation


@pytest.mark.parametrize("name", RANGES)
def test_it_agrees_with_the_standard_one(name):
    for arguments in cases(name):
        expected = getattr(math, name)(*arguments)
        allowed = (16 if name == "pow" else 4) * math.ulp(expected)
        assert abs(getattr(tw.math, name)(*arguments) - expected) <= allowed, arguments


def outcome(function, *arguments):
    try:
        return repr(float(f"{function(*arguments):.14g}"))
    except (ValueError, OverflowError, ZeroDivisionError) as error:
        return type(error)


@pytest.mark.parametrize("name", RANGES)
def test_special_values_are_treated_as_the_standard_one_treats_them(name):
    values = [0.0, -0.0, 1, -1, 2, -3, 0.5, 5e-324, 1e308, 1000, math.inf, -math.inf, math.nan]
    for first in values:
        for rest in [[each] for each in values] if len(cases(name)[0]) == 2 else [[]]:
            ours, theirs = (outcome(getattr(m, name), first, *rest) for m in (tw.math, math))
            assert ours == theirs, (first, rest)


def test_what_can_be_exact_is():
    pairs = [(3, 2), (10, 15), (2, -3), (-2, 5), (49, 0.5), (1e5, 2)]
    assert [tw.math.pow(*pair) for pair in pairs] == [9, 1e15, 0.125, -32, 7, 1e10]
    assert [tw.math.log2(2.0**n) for n in range(-60, 60)] == list(range(-60, 60))
    assert [tw.math.log10(10**n) for n in range(20)] == list(range(20))
    assert (tw.math.hypot(3, 4), tw.math.dist((1, 1), (4, 5)), tw.math.cos(0)) == (5, 5, 1)
    assert (tw.math.sum([0.1] * 10), tw.math.sum([1e100, 1, -1e100])) == (1, 1)
    assert repr(tw.math.sum(iter([2**70, 1]))) == repr(2**70 + 1)


def test_the_bits_are_those_that_every_other_machine_gets():
    """A change to these would break replays and matches between releases."""
    assert of_math() == "a211cb85e8a8429d"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("gauss", (1, 2)),
        ("lognormvariate", (0, 1)),
        ("expovariate", (2,)),
        ("paretovariate", (3,)),
        ("weibullvariate", (2, 1.5)),
        ("gammavariate", (0.4, 2)),
        ("gammavariate", (5, 2)),
        ("betavariate", (2, 3)),
        ("vonmisesvariate", (3, 0.5)),
        ("vonmisesvariate", (3, 20)),
    ],
)
def test_the_games_distributions_are_the_standard_ones_without_the_c_library(
    name, arguments, monkeypatch
):
    standard, dice = random.Random(1), Simulation(Arena).game.random
    theirs = [getattr(standard, name)(*arguments) for _ in range(4000)]
    for inexact in ("_log", "_exp", "_cos", "_acos"):
        monkeypatch.delattr(random, inexact)
    ours = [getattr(dice, name)(*arguments) for _ in range(4000)]
    for decile, value in enumerate(statistics.quantiles(theirs, n=10), 1):
        assert sum(each < value for each in ours) / 4000 == pytest.approx(decile / 10, abs=0.04)
