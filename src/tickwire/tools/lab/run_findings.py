"""Findings about the runs themselves: errors, lost connections, and code that was never tried."""

from collections.abc import Iterable, Iterator, Mapping

import tickwire as tw
from tickwire.game.declaration_warnings import unloaded, unsent
from tickwire.game.game import schema_of
from tickwire.game.schema.shape import ClassShape
from tickwire.tools.lab.findings import NOTHING_MEASURED, Finding, Severity
from tickwire.tools.lab.game_errors import RaisedError
from tickwire.tools.lab.traced_run import RunEvidence

_LOBBY = "If that waits for a lobby or a choice, give the lab a subclass that starts at once."


def error_findings(errors: Iterable[RaisedError]) -> Iterator[Finding]:
    for error in errors:
        if error.from_made_up_call:
            title = f"After an RPC with made-up arguments, the game raised {error.words}."
            evidence = "Your own client may never make such a call, but a modified one can."
            advice = "Check the arguments, and raise tw.Refused for those that make no sense."
            yield Finding(Severity.WARNING, "error", title, evidence, advice)
        else:
            evidence = "That cut a call of its code short, so the run may not be true to real play."
            advice = " ".join(error.notes) or "Fix this first, and run the lab again."
            title = f"The game raised {error.words}."
            yield Finding(Severity.FAULT, "error", title, evidence, advice)


def not_started(reason: str) -> Finding:
    title = "Nothing could be measured, because no player got into the game."
    advice = (
        "The lab makes the game with no arguments, and joins with a random hello. If the game "
        "needs more, give the lab a subclass that does not."
    )
    return Finding(Severity.FAULT, NOTHING_MEASURED, title, reason, advice)


def disconnections(runs: Mapping[str, RunEvidence]) -> Iterator[Finding]:
    if ended := {link: run for link, run in runs.items() if run.disconnection}:
        link, run = next(iter(ended.items()))
        yield Finding(
            Severity.WARNING,
            "disconnected",
            f"The bot's connection ended early on {', '.join(ended)}.",
            f"On {link} that was after {run.seconds:g} s: {run.disconnection}",
            "If the game kicks players, give the lab a subclass that does not. If the link has "
            "long outages, raise grace_period.",
        )


def untried(game: type[tw.Game], runs: Iterable[RunEvidence]) -> Iterator[Finding]:
    """Each `control` that never ran, and a game in which there was no prediction to judge."""
    runs = list(runs)
    shapes = [shape for shape in schema_of(game).entity_shapes if shape.controlled]
    ran = {cls for run in runs for cls in run.controlled}
    for shape in shapes:
        # A base class that is listed only so that fields can name its subclasses is never spawned.
        if not any(issubclass(cls, shape.cls) for cls in ran):
            severity = Severity.WARNING if ran else Severity.FAULT
            title = f"{shape.name}.control never ran" + (
                "." if ran else ", so it was not measured."
            )
            yield Finding(severity, "control_never_ran", title, *_why_not_run(shape, runs))
    title = "No prediction could be measured."
    if shapes and game.controls is tw.Input:
        evidence = f"{shapes[0].name} has control, but {game.__name__} has no controls to give it."
        advice = f"Put 'controls = Controls' in {game.__name__}, naming your tw.Input class."
        yield Finding(Severity.FAULT, "no_controls", "Players can give no input.", evidence, advice)
    elif not shapes and game.controls is not tw.Input:
        evidence = f"{game.__name__} has controls, but none of its entities has a control method."
        advice = "Define control(self, controls, dt) on a type, and list that in entities."
        yield Finding(Severity.FAULT, NOTHING_MEASURED, title, evidence, advice)
    elif (ran or not shapes) and not any(run.predicted_ticks for run in runs):
        evidence = "The client predicted no entity, so every action takes a round trip to show."
        advice = "That suits a game of turns or of chat. For movement, use a predicted control."
        yield Finding(Severity.NORMAL, NOTHING_MEASURED, title, evidence, advice)


def _why_not_run(shape: ClassShape, runs: list[RunEvidence]) -> tuple[str, str]:
    spawn = f"self.world.spawn({shape.name}(), owner=player)"
    if not any(shape.cls in run.spawned for run in runs):
        return f"No {shape.name} was spawned.", f"Call {spawn}, usually in on_join. {_LOBBY}"
    if not any(shape.cls in run.owned for run in runs):
        return f"No {shape.name} had an owner.", f"Give it one, as in {spawn}. {_LOBBY}"
    return "Its owner was not one of the lab's bots.", f"Give one to each player. {_LOBBY}"


def declaration_findings(game: type[tw.Game]) -> Iterator[Finding]:
    """The notes that `tickwire check` makes from the source, without running it."""
    shapes = schema_of(game).shapes
    for words in (*unsent(shapes), *unloaded(shapes)):
        title, _, advice = words.partition(". ")
        evidence = "This comes from reading the code, and not from the run."
        yield Finding(Severity.WARNING, "declaration", f"{title}.", evidence, f"{advice}.")
