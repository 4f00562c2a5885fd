"""The lab's verdict on games with one planted fault each, and on healthy ones."""

from functools import partial

import planted_faults as games
import pytest

from tickwire.testing import Link
from tickwire.tools.lab.findings import LabVerdict
from tickwire.tools.lab.global_sources import GlobalSources
from tickwire.tools.lab.investigation import Investigation
from tickwire.tools.lab.trial import Trial, TrialSetup

slow = partial(pytest.param, marks=pytest.mark.slow)
soak = partial(pytest.param, marks=pytest.mark.soak)


def verdict_on(game, seconds=1, link="typical"):
    with GlobalSources() as sources:
        investigation = Investigation(game, seconds, 1, sources)
        with investigation.errors.installed():
            investigation.play(link, partial(Link.named, link))
    return LabVerdict.of(investigation.findings())


@pytest.mark.parametrize(
    ("game", "cause", "field", "named"),
    [
        (games.RollsDice, "random", "Gambler.gold", "Gambler.control"),
        (games.HidesField, "hidden_field", "Sprinter.position.0", "Sprinter.stamina"),
        (games.Conveys, "contact", "Walker.x", "Conveyor"),
        soak(games.UsesRandom, "random", "Drunk.pos.x", "random"),
        slow(games.UsesClock, "clock", "Bobber.rect.centery", "time.time"),
        slow(games.KeepsLocal, "local_attribute", "Dasher.x", "Dasher._"),
        slow(games.PushesInStep, "server_change", "Walker.y", "PushesInStep.step"),
        soak(games.PushesColumns, "server_change", "Walker.x", "PushesColumns.step"),
        slow(games.ChangesWind, "game_field", "Sailor.x", "ChangesWind.wind"),
        slow(games.RidesRaft, "contact", "Rider.x", "with Raft"),
        soak(games.HasSmallRadius, "out_of_range", "Rider.x", "with NearRaft"),
        slow(games.HidesVelocity, "physics", "Cart.x", "pymunk"),
        soak(games.Shoves, "contact", "Shover.x", "with Shover"),
        slow(games.BranchesOnServer, "server_branch", "Favourite.x", "Favourite.control"),
        slow(games.KeepsGlobal, "unknown", "Counted.x", "could not trace"),
    ],
)
def test_a_misprediction_is_traced_to_its_cause(game, cause, field, named):
    verdict = verdict_on(game)
    first = verdict.findings[0]
    assert (verdict.status, first.cause) == ("fault", cause)
    assert f"{first.mispredicted.entity}.{first.mispredicted.fields[0]}" == field
    assert field in first.title and named in first.title
    assert first.evidence.startswith(f"{first.mispredicted.count} corrections in 4 s")
    assert {each.cause for each in verdict.findings if each.severity != "normal"} == {cause}


@pytest.mark.parametrize(
    ("game", "status", "cause", "words"),
    [
        (games.SpawnsNothing, "fault", "control_never_ran", "No Walker was spawned"),
        (games.ForgetsOwner, "fault", "control_never_ran", "No Walker had an owner"),
        (games.ForgetsControls, "fault", "no_controls", "has no controls"),
        (games.TurnsAway, "fault", "nothing_measured", "members only"),
        (games.Talks, "ok", "nothing_measured", "No prediction could be measured"),
        slow(games.LeavesOneOut, "warning", "control_never_ran", "Gambler.control never ran"),
        slow(games.Raises, "fault", "error", "ValueError: no sword (planted_faults.py, line"),
        slow(games.TrustsArguments, "warning", "error", "made-up arguments"),
        slow(games.MovesByRpc, "warning", "rpc", "the RPC Blinker.blink"),
    ],
)
def test_what_failed_or_was_never_tried_is_reported(game, status, cause, words):
    verdict = verdict_on(game)
    first = verdict.findings[0]
    assert (verdict.status, first.cause) == (status, cause)
    assert words in f"{first.title} {first.evidence}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "normal"),
    [
        (games.LooksAndRespawns, "teleport"),
        (games.ShovesWell, "other_input"),
        (games.LooksAround, "other_input"),
    ],
)
def test_a_healthy_game_raises_no_alarm(game, normal):
    verdict = verdict_on(game, 3, "bad")
    assert (verdict.status, verdict.summary) == ("ok", "Nothing wrong was found.")
    assert normal in {finding.cause for finding in verdict.findings}


def test_a_game_that_never_rewinds_has_no_shots():
    figures = Trial(TrialSetup(games.Healthy, Link, fps=20), 1).run()
    assert figures.presses_given
    assert (figures.shots, figures.agreement, figures.hit_rate) == (0, None, None)


@pytest.mark.slow
def test_two_faults_in_one_method_are_told_apart_and_the_commoner_comes_first():
    found = [
        (each.cause, each.mispredicted.fields) for each in verdict_on(games.HasTwoFaults).findings
    ]
    assert found == [("contact", ["x"]), ("random", ["gold"])]


@pytest.mark.slow
def test_a_teleport_does_not_excuse_the_random_number_that_caused_it():
    verdict = verdict_on(games.JumpsAtRandom)
    assert (verdict.status, verdict.findings[0].cause) == ("fault", "random")
    assert "teleports" not in verdict.findings[0].title


@pytest.mark.slow
def test_getting_on_and_off_a_moving_carrier_is_normal():
    verdict = verdict_on(games.Ferries, 12, "bad")
    assert (verdict.status, verdict.findings[0].cause) == ("ok", "boarding")
