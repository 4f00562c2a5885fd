"""Divides bodies into *islands*: groups that cannot affect each other in this step.

Chipmunk solves contacts in the order in which its spatial index finds them, and that order depends
on every body in the space. A client holds only some of those. So each island is solved alone, and
its result does not depend on what else is in the world.
"""

from operator import attrgetter, itemgetter
from typing import NamedTuple

from tickwire.physics.body_copy import BodyCopy, Bounds
from tickwire.physics.colliders import Point
from tickwire.physics.joints import Joint

Neighbours = dict[BodyCopy, list[BodyCopy]]
by_id = attrgetter("id")


class JointCopy(NamedTuple):
    """A joint that one entity has in this step. With no `other`, `at_other` is in the world."""

    joint: Joint
    body: BodyCopy
    other: BodyCopy | None
    at_other: Point
    numbers: tuple[float, ...]


class Island(NamedTuple):
    """Dynamic bodies that touch or are joined, with the other bodies that they do, in id order."""

    bodies: list[BodyCopy]
    joints: list[JointCopy]


def find_neighbours(bodies: list[BodyCopy]) -> Neighbours:
    """For each body, those whose bounds meet its own, unless the two are attached together.

    This sweeps along the x axis. Bounds take time to work out, so it goes by each body's reach.
    """
    found: Neighbours = {body: [] for body in bodies}
    order = sorted([(body.state[0] - body.reach, body) for body in bodies], key=itemgetter(0))
    for first, (_, body) in enumerate(order, 1):
        right, y = body.state[0] + body.reach, body.state[1]
        for at in range(first, len(order)):
            other_left, other = order[at]
            if other_left > right:
                break
            is_near = abs(other.state[1] - y) <= body.reach + other.reach
            if is_near and other.root != body.root and _meet(body.bounds(), other.bounds()):
                found[body].append(other)
                found[other].append(body)
    return found


def _meet(a: Bounds, b: Bounds) -> bool:
    return a[0] <= b[1] and b[0] <= a[1] and a[2] <= b[3] and b[2] <= a[3]


def find_islands(neighbours: Neighbours, joints: list[JointCopy]) -> list[Island]:
    """A body that is not dynamic passes nothing on, so it may be in several islands."""
    held: dict[BodyCopy, list[int]] = {}
    for at, joint in enumerate(joints):
        for end in filter(None, (joint.body, joint.other)):
            held.setdefault(end, []).append(at)
    islands: list[Island] = []
    placed: set[BodyCopy] = set()
    for first in neighbours:
        if not first.is_dynamic or first in placed:
            continue
        members, waiting, used = {first}, [first], set()
        for body in waiting:
            linked = [each for each in neighbours[body] if each.is_solid and body.is_solid]
            for at in held.get(body, ()):
                used.add(at)
                linked += filter(None, (joints[at].body, joints[at].other))
            for other in linked:
                if other not in members:
                    members.add(other)
                    waiting += [other] * other.is_dynamic
        placed.update(waiting)
        islands.append(Island(sorted(members, key=by_id), [joints[at] for at in sorted(used)]))
    return islands
