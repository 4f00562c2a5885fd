"""Finds what differed between the server's run of some ticks and the client's."""

import enum
import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import tickwire as tw
from tickwire.game.replicated import Replicated
from tickwire.tools.lab.call_tracer import Calls, CallTracer, Subject, TracedCall
from tickwire.tools.lab.value_summaries import differ


class MispredictionCause(enum.StrEnum):
    """Why a prediction was wrong. Where the evidence is equal, the earlier one is preferred."""

    ERROR = "error"
    PACKET_LOSS = "packet_loss"
    TELEPORT = "teleport"
    OTHER_INPUT = "other_input"
    RPC = "rpc"
    SERVER_CHANGE = "server_change"
    RANDOM = "random"
    CLOCK = "clock"
    HIDDEN_FIELD = "hidden_field"
    LOCAL_ATTRIBUTE = "local_attribute"
    GAME_FIELD = "game_field"
    CONTACT = "contact"
    OUT_OF_RANGE = "out_of_range"
    BOARDING = "boarding"
    SPAWN = "spawn"
    PHYSICS = "physics"
    SERVER_BRANCH = "server_branch"
    ROUNDING = "rounding"
    UNKNOWN = "unknown"


Why = MispredictionCause


class Suspect(NamedTuple):
    """One difference between the two sides, which may or may not have mattered."""

    cause: MispredictionCause
    code: str = ""
    """The method in which it was seen, such as "Hero.control"."""
    source: str = ""
    """What differed: a type, an attribute, a clock, a generator or a physics engine."""
    detail: str = ""
    """The field of that type, which tells a touch from a mere look at it."""


class SuspectFinder:
    """Compares the calls that a `CallTracer` has recorded."""

    def __init__(self, tracer: CallTracer, player: int) -> None:
        self._tracer, self._player = tracer, player

    def find(self, subjects: Iterable[Subject], ticks: Iterable[int]) -> dict[Suspect, float]:
        """What bears on these entities, directly or through other predicted ones that they read.

        Each comes with a distance, which for contact is how far off the other entity was.
        """
        found: dict[Suspect, float] = {}
        sides = [(self._tracer.server.get(t, {}), self._tracer.client.get(t, {})) for t in ticks]
        linked = list(subjects)
        for subject in linked:  # The list grows as the loop goes on.
            for server, client in sides:
                for suspect, distance in self._of_tick(subject, server, client, linked):
                    found[suspect] = min(distance, found.get(suspect, math.inf))
        return found

    def _of_tick(
        self, subject: Subject, server: Calls, client: Calls, linked: list[Subject]
    ) -> Iterator[tuple[Suspect, float]]:
        for key, theirs in server.items():
            ours = client.get(key)
            changed = theirs.changes.get(subject, set())
            if not (changed or theirs.actor == subject or (ours and subject in ours.changes)):
                continue
            if ours is not None:
                yield from ((suspect, 0) for suspect in self._of_call(theirs, ours, changed))
                yield from self._of_reads(subject, theirs, ours, client, linked)
            elif changed and (theirs.actor != subject or theirs.is_rpc):
                yield self._outside_change(subject, theirs, changed), 0

    def _outside_change(self, subject: Subject, call: TracedCall, changed: set[str]) -> Suspect:
        if changed & {"teleports", "exists"}:
            return Suspect(Why.TELEPORT, call.label)
        detail = ",".join(sorted(changed))
        if call.is_rpc:
            return Suspect(Why.RPC, call.label, "", detail)
        if not issubclass(call.actor.cls, tw.Entity):
            return Suspect(Why.SERVER_CHANGE, call.label, "", detail)
        return _contact(subject, call.actor.cls, call.label, detail)

    def _of_call(
        self, theirs: TracedCall, ours: TracedCall, changed: set[str]
    ) -> Iterator[Suspect]:
        code = theirs.label
        if theirs.failed or ours.failed:
            yield Suspect(Why.ERROR)
        if theirs.controls != ours.controls:
            is_own = theirs.owner == self._player
            name = theirs.actor.cls.__name__
            yield Suspect(Why.PACKET_LOSS) if is_own else Suspect(Why.OTHER_INPUT, "", name)
        is_servers_jump = "teleports" in changed - ours.changes.get(ours.actor, set())
        if is_servers_jump and theirs.asked_authority:
            yield Suspect(Why.TELEPORT, code)
        yield from (Suspect(Why.RANDOM, code, name) for name in sorted(ours.generators))
        yield from (Suspect(Why.CLOCK, code, name) for name in sorted(ours.clocks))
        if engine := theirs.physics or ours.physics:
            yield Suspect(Why.PHYSICS, code, engine)
        if theirs.asked_authority and _names(theirs.changes) != _names(ours.changes):
            yield Suspect(Why.SERVER_BRANCH, code)

    def _of_reads(
        self,
        subject: Subject,
        theirs: TracedCall,
        ours: TracedCall,
        client: Calls,
        linked: list[Subject],
    ) -> Iterator[tuple[Suspect, float]]:
        code = theirs.label
        for other in {**theirs.reads, **ours.reads}:
            cls, on_server, on_client = other.cls, theirs.reads.get(other), ours.reads.get(other)
            is_entity = issubclass(cls, tw.Entity)
            is_run = other == subject or self._is_run(other, client)
            if on_server is None or on_client is None:
                # It may be there on one side only, or the code may have taken another branch.
                if is_entity and other.id and other != subject and not theirs.asked_authority:
                    distance = _distance(subject, other, theirs)
                    if is_run or cls._tw_shape.is_shared:
                        yield Suspect(Why.SPAWN, code, cls.__name__), distance
                    else:
                        yield _contact(subject, cls, code, "exists"), distance
                continue
            for name in on_server.keys() & on_client.keys():
                if not differ(on_server[name], on_client[name], tolerance_of(cls, name)):
                    continue
                field = cls._tw_shape.named.get(name) if issubclass(cls, Replicated) else None
                source = f"{cls.__name__}.{name.partition('.')[0]}"
                if field is None:
                    yield Suspect(Why.LOCAL_ATTRIBUTE, code, source), 0
                elif self._is_hidden(field.audience, other):
                    yield Suspect(Why.HIDDEN_FIELD, code, source), 0
                elif not is_entity:
                    yield Suspect(Why.GAME_FIELD, code, source), 0
                elif not is_run:
                    yield _contact(subject, cls, code, name), _distance(subject, other, theirs)
                elif other not in linked:
                    linked.append(other)

    def _is_run(self, subject: Subject, client: Calls) -> bool:
        """Whether the client predicted this entity on the tick that had these calls."""
        if (subject, "control") in client or (subject, "step") in client:
            return True
        shape = getattr(subject.cls, "_tw_shape", None)
        if not (shape and shape.predicted) or shape.controlled or shape.steps:
            return False
        return bool(shape.is_shared or self._tracer.owners.get(subject) == self._player)

    def _is_hidden(self, audience: str, holder: Subject) -> bool:
        if audience == "owner":
            return self._tracer.owners.get(holder) != self._player
        return audience == "server"


def _contact(subject: Subject, other: Any, code: str, detail: str) -> Suspect:
    """What another player does to a shared entity cannot be known in advance."""
    if other._tw_shape.controlled and subject.cls._tw_shape.is_shared:
        return Suspect(Why.OTHER_INPUT, "", other.__name__, detail)
    cause = Why.OUT_OF_RANGE if other._tw_shape.near else Why.CONTACT
    return Suspect(cause, code, other.__name__, detail)


def _names(changes: dict[Subject, set[str]]) -> set[tuple[Subject, str]]:
    return {(subject, name) for subject, names in changes.items() for name in names}


def _distance(one: Subject, other: Subject, call: TracedCall) -> float:
    ends = [call.places.get(each, ()) for each in (one, other)]
    return math.dist(*ends) if all(ends) else math.inf


@cache
def tolerance_of(cls: Any, name: str) -> float:
    """How far a field's value on a client can be from the server's, from rounding alone."""
    field = cls._tw_shape.named.get(name) if issubclass(cls, Replicated) else None
    lanes = [lane for leaf in field.leaves() for lane in leaf.kind.lanes] if field else []
    return 2 * max((float(lane.step) for lane in lanes if not lane.blob), default=0.0)
