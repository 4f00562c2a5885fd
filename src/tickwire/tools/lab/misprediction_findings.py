"""For each cause of a misprediction: how serious it is, and the words for it and for its cure."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from tickwire.tools.lab.blame import Blamed
from tickwire.tools.lab.findings import Finding, Mispredicted, Severity, counted
from tickwire.tools.lab.suspects import MispredictionCause as Why

_FEW = 3
"""Fewer mispredictions than this are too few to be sure of their cause."""
_FAULT_A_SECOND = 1.0
_WARNING_STREAK = 10
"""So many corrections in a row show as a shudder, however seldom the bots came upon them."""
_INFERRED = (Why.CONTACT, Why.OUT_OF_RANGE, Why.SPAWN, Why.GAME_FIELD, Why.PHYSICS)
"""These came with the mispredictions, which does not prove that they caused them."""
_BUILT_IN = {"exists": "The spawn or despawn", "teleports": "A teleport"}
_CONTACT_PAGE = "See 'Things that touch', docs/contact.md."


class Explanation(NamedTuple):
    """In the texts, {entity} is the mispredicted type, and {code} and {source} the suspect's."""

    severity: Severity | None
    """None if that depends on how often it happened."""
    reason: str
    evidence: str
    advice: str


_EXPLANATIONS = {
    Why.RANDOM: Explanation(
        Severity.FAULT,
        "{code} draws from the global {source}",
        "The server and the client drew different numbers. Giving both the same numbers changed "
        "the outcome.",
        "Use self.game.random, which gives predicted code the same numbers on both sides.",
    ),
    Why.CLOCK: Explanation(
        Severity.FAULT,
        "{code} reads the clock, with {source}",
        "The server and the client read different times. Giving both the same time changed the "
        "outcome.",
        "Count self.game.tick, or add up dt in a field.",
    ),
    Why.LOCAL_ATTRIBUTE: Explanation(
        Severity.FAULT,
        "{code} depends on {source}, which is not a field",
        "It read one value there on the server, and another on the client.",
        "Declare {source} as a field, with a type annotation, so that it is sent and rolled back. "
        "If it never changes, set it in __post_init__, which runs on clients too.",
    ),
    Why.HIDDEN_FIELD: Explanation(
        Severity.FAULT,
        "{code} depends on {source}, which is hidden from the client",
        "The server read its value, while the client had only its default.",
        'Widen the audience of {source}: "owner" is enough for a player\'s own entity. If it must '
        "stay secret, keep it out of predicted code.",
    ),
    Why.RPC: Explanation(
        Severity.WARNING,
        "the RPC {code} changes it",
        "The bot called it with made-up arguments. An RPC runs only on the server.",
        "If the player should see this at once, make it a tw.press() that control handles. "
        "Otherwise one correction for each call is to be expected.",
    ),
    Why.SERVER_CHANGE: Explanation(
        None,
        "{code} changes it",
        "That method runs only on the server, and it wrote to the entity on those ticks.",
        "Move the change into {entity}.control, {entity}.step or the game's predicted_step, which "
        "clients run too. For a respawn, use teleport.",
    ),
    Why.GAME_FIELD: Explanation(
        None,
        "{code} depends on {source}, which the server changes",
        "The client had an older value of it than the server.",
        "Work the value out from self.game.tick, or keep it in a field of a predicted entity, or "
        "change it less often.",
    ),
    Why.CONTACT: Explanation(
        None,
        "it is in contact with {source}, which the client does not predict",
        "This was seen in {code}. The client has {entity} in the future and {source} in the past, "
        "so the two do not meet as they do on the server.",
        "If {entity} rides on {source} or holds it, use attach. If they collide, give {source} "
        'predicted_by = tw.Near(radius), or "all" if there are few, and move it in its own step or '
        f"control. {_CONTACT_PAGE}",
    ),
    Why.OUT_OF_RANGE: Explanation(
        None,
        "it is in contact with {source}, which was not yet near enough to be predicted",
        "This was seen in {code}, on ticks when the client had {source} in the past.",
        "Widen the tw.Near of {source}. It must cover the reach of the contact, plus the distance "
        f"that the two can close in a round trip. {_CONTACT_PAGE}",
    ),
    Why.PHYSICS: Explanation(
        None,
        "{code} uses {source}, with state that is not in any field",
        "The inputs and the fields that it read were the same on both sides, and the results were "
        "not. A physics engine keeps bodies and contacts, which a correction does not roll back.",
        "Keep each body's whole state in fields, and build the engine's world anew from them in "
        f"each predicted_step. For pymunk, tickwire.physics does that for you. {_CONTACT_PAGE}",
    ),
    Why.SERVER_BRANCH: Explanation(
        None,
        "{code} changes it under world.is_authority",
        "It asked whether it was on the server, and changed different fields on the two sides.",
        "Make the change on both sides, unless it depends on a secret.",
    ),
    Why.UNKNOWN: Explanation(
        None,
        "of something that the lab could not trace",
        "The inputs and the fields that its code read showed no difference between the two sides.",
        "Look for state in a module or a class, a random.Random of your own, datetime.now(), the "
        "order of a set, or a grid that others change. 'tickwire check' finds most of these.",
    ),
    Why.OTHER_INPUT: Explanation(
        Severity.NORMAL,
        "another player's input moves {source}, and cannot be known in advance",
        "That is to be expected of a type that is predicted by all, or by those near.",
        "",
    ),
    Why.TELEPORT: Explanation(
        Severity.NORMAL,
        "{code} teleported, attached or despawned it on the server",
        "That is to be expected of a respawn.",
        "",
    ),
    Why.BOARDING: Explanation(
        Severity.NORMAL,
        "it got on or off {source} on another tick than on the server",
        "The client has {source} in the past, so the moment can differ. That costs a few "
        "corrections each time, and none while riding.",
        "",
    ),
    Why.SPAWN: Explanation(
        Severity.NORMAL,
        "{code} met a {source} that had just come or gone on the server",
        "The client hears of that a moment later, as when two players reach for one coin.",
        "",
    ),
    Why.PACKET_LOSS: Explanation(
        Severity.NORMAL,
        "an input was lost or late",
        "The server had to run those ticks without it. That is to be expected on a poor link.",
        "",
    ),
    Why.ROUNDING: Explanation(
        Severity.NORMAL,
        "values are rounded when they are sent",
        "Each error was within two steps of the field.",
        "",
    ),
}


def finding_for(blamed: Blamed, seconds: Mapping[str, float]) -> Finding:
    """`seconds` is the length of play on each link."""
    suspect, reports = blamed.suspect, blamed.reports
    explanation = _EXPLANATIONS[suspect.cause]
    names = {"entity": blamed.entity, "code": suspect.code, "source": suspect.source}
    fields = [name for name, _ in Counter(each.field for each in reports).most_common()]
    total, severity = sum(seconds.values()), _severity(explanation, blamed, seconds)
    link = max(blamed.by_link, key=lambda link: blamed.by_link[link] / seconds[link])
    often = f"{counted(len(reports), 'correction')} in {total:g} s of play"
    if len(reports) >= _FEW:
        often += f"; {blamed.by_link[link] / seconds[link]:.2g} a second on the {link} link"
    advice = explanation.advice.format(**names)
    if severity is Severity.NORMAL and advice:
        advice = f"It is too rare to matter, unless real players meet it more often. {advice}"
    because = ", probably because" if suspect.cause in _INFERRED else " because"
    middle = reports[len(reports) // 2]
    example = str(replace(middle, predicted=_short(middle.predicted), actual=_short(middle.actual)))
    return Finding(
        severity,
        suspect.cause.value,
        f"{_subject(blamed.entity, fields)}{because} {explanation.reason.format(**names)}.",
        f"{often}. {explanation.evidence.format(**names)}",
        advice,
        Mispredicted(blamed.entity, fields, len(reports), total, dict(blamed.by_link), example),
    )


def _short(value: Any) -> Any:
    return float(f"{value:.7g}") if isinstance(value, float) else value


def _subject(entity: str, fields: list[str]) -> str:
    named = [f"{entity}.{name}" for name in fields if name not in _BUILT_IN][:3]
    if not named:
        return f"{_BUILT_IN[fields[0]]} of {entity} is mispredicted"
    if len(named) == 1:
        return f"{named[0]} is mispredicted"
    return f"{', '.join(named[:-1])} and {named[-1]} are mispredicted"


def _severity(explanation: Explanation, blamed: Blamed, seconds: Mapping[str, float]) -> Severity:
    if explanation.severity is Severity.FAULT and len(blamed.reports) < _FEW:
        return Severity.WARNING
    if explanation.severity is not None:
        return explanation.severity
    if len(blamed.reports) >= _WARNING_STREAK:
        if any(count / seconds[link] >= _FAULT_A_SECOND for link, count in blamed.by_link.items()):
            return Severity.FAULT
        if blamed.longest_streak >= _WARNING_STREAK:
            return Severity.WARNING
    return Severity.NORMAL
