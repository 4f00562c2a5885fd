"""Has Chipmunk solve one island, so that the result depends only on the island's states.

Between two steps Chipmunk keeps each contact's impulses, each body's *bias* (the velocity that
pushes it out of an overlap), and a tree of the shapes. None of those can be put in fields. So:

- The space holds only the walls. An island is added in id order, and is taken out again, which
  drops its contacts and leaves the tree empty.
- Bodies move after their contacts are solved, and not before. That uses the bias up in the same
  step. It also means that a velocity which `control` has set cannot carry a body into a wall.
- Nothing sleeps. A body that is very slow is stopped instead, and an island in which nothing moved
  is not solved again while its states stay the same.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import pymunk

from tickwire import math as exact_math
from tickwire.game.store import Store
from tickwire.physics.body_copy import BodyCopy, Bounds
from tickwire.physics.body_fields import BodyState
from tickwire.physics.colliders import Collider, Outline, Point, outline_of
from tickwire.physics.contacts import Contact
from tickwire.physics.islands import Island
from tickwire.physics.tile_walls import TileWalls

_OVERLAP = 0.005
"""How far bodies may overlap, as a share of the smallest one's reach. This keeps contacts alive."""
_ERROR_LEFT = exact_math.pow(0.7, 60)
"""The share of a deeper overlap, or of a joint's error, that is left after a second."""
_REST_REACHES = 0.01
"""Without gravity, a body that is slowing stops below this many times its reach a second."""
_REST_FALLS = 0.02
"""With gravity, a body stops below this share of the speed that one step of falling gives."""
_BOUNCE_FALLS = 4.0
"""With gravity, nothing bounces in an island that is slower than so many steps of falling."""
_ITERATIONS = 10
"""How many times the contacts of a body that is alone in its island are solved."""
_LOOK_REACHES = 16
"""How far a body looks for the nearest wall. It is not tested again until it could be there."""
_REACH_MARGIN = 1.01
_EVERYTHING = pymunk.ShapeFilter()

PartKey = tuple[int, int, int]
"""The indexes of two colliders, with the id of the second's entity between them. A wall's is 0."""
TileBoxes = tuple[tuple[int, Bounds], ...]
"""Boxes of solid tiles, each with the index of the wall that is their grid."""


class Solver:
    """A pymunk space with one set of walls, into which bodies are put for a moment."""

    def __init__(self, walls: Sequence[Collider], max_iterations: int) -> None:
        self._max_iterations = max_iterations
        self._space = space = pymunk.Space()
        space.collision_bias = _ERROR_LEFT
        self._walls: dict[pymunk.Shape | None, tuple[BodyCopy | None, int, Collider]] = {}
        self._colliders = walls
        self._settings: tuple[Point, float, int] | None = None
        self._sources = {at: wall.grid for at, wall in enumerate(walls) if wall.grid}
        self._grids: dict[int, TileWalls] = {}
        for at, wall in enumerate(walls):
            if at not in self._sources:
                space.add(shape := outline_of(wall.shape, float).make(space.static_body, wall))
                self._walls[shape] = None, at, wall

    def read_grids(self, store: Store) -> None:
        """Call at the start of each step."""
        for at, source in self._sources.items():
            self._grids[at] = TileWalls(source, store.game)

    def _tiles_near(self, bodies: Sequence[BodyCopy]) -> TileBoxes:
        if not self._grids:
            return ()
        left, right, low, high = zip(*[each.bounds() for each in bodies], strict=True)
        bounds = min(left), max(right), min(low), max(high)
        return tuple([(at, box) for at, grid in self._grids.items() for box in grid.boxes(bounds)])

    def _tile_parts(self, tiles: TileBoxes) -> list[Any]:
        """A body, and then a shape for each box.

        The body is not static, since those shapes would change the order in which walls are found.
        """
        if not tiles:
            return []
        parts: list[Any] = [pymunk.Body(body_type=pymunk.Body.KINEMATIC)]
        for at, (left, right, low, high) in tiles:
            corners = [(left, low), (right, low), (right, high), (left, high)]
            parts.append(Outline(corners, 0.0).make(parts[0], self._colliders[at]))
        return parts

    def solve(self, island: Island, gravity: Point, dt: float) -> list[tuple[BodyCopy, BodyState]]:
        """The states of the island's dynamic bodies after `dt`, or nothing if it is at rest."""
        dynamic = [each for each in island.bodies if each.is_dynamic]
        tiles = self._tiles_near(dynamic)
        given = [(each.state, each.root) for each in island.bodies]
        problem = self, island, given, tiles, gravity, dt
        if dynamic[0].rests_in == problem:
            return []
        fall = _length(*gravity) * dt
        is_alone = len(island.bodies) == 1 and not island.joints and not tiles
        if is_alone and self._is_clear_of_walls(dynamic[0]):
            moved = [_fly(dynamic[0], gravity, dt)]
        else:
            moved = self._collide(island, dynamic, tiles, gravity, dt)
        states = [
            (each, _stop_if_slow(each, state, fall, dt))
            for each, state in zip(dynamic, moved, strict=True)
        ]
        if all([each.state == state for each, state in states]):
            dynamic[0].rests_in = problem
        return states

    def _is_clear_of_walls(self, body: BodyCopy) -> bool:
        """Whether its bounds meet no wall, or no solid wall is within its reach."""
        x, y = body.state[:2]
        solver, old_x, old_y, room = body.clearance
        if solver is self and _length(x - old_x, y - old_y) < room:
            return True
        far = _LOOK_REACHES * body.reach
        nearest = self._space.point_query_nearest((x, y), far, _EVERYTHING)
        gap = (nearest.distance if nearest else far) - body.reach * _REACH_MARGIN
        # The shortcut has a margin of its own, so that it never says what this test would not.
        body.clearance = self, x, y, gap / _REACH_MARGIN - body.reach * (_REACH_MARGIN - 1)
        return gap > 0 or self._misses_bounds_of_walls(body)

    def _misses_bounds_of_walls(self, body: BodyCopy) -> bool:
        if (last := body.wall_test)[0] is not self or last[1] != body.state[:3]:
            left, right, low, high = body.bounds()
            is_clear = not self._space.bb_query(pymunk.BB(left, low, right, high), _EVERYTHING)
            last = body.wall_test = self, body.state[:3], is_clear
        return last[2]

    def _collide(
        self, island: Island, dynamic: list[BodyCopy], tiles: TileBoxes, gravity: Point, dt: float
    ) -> list[BodyState]:
        space, fall = self._space, _length(*gravity) * dt
        slop = _OVERLAP * min([each.reach for each in dynamic])
        # With no impulses from the last step, a stack needs its height times the weight on it.
        masses = [each.mass for each in dynamic]
        load = math.fsum(masses) / min(masses) if fall or island.joints else 1
        iterations = int(min(_ITERATIONS * len(dynamic) * load, self._max_iterations))
        if (settings := (gravity, slop, iterations)) != self._settings:
            space.gravity, space.collision_slop, space.iterations = self._settings = settings
        speed = max([_length(*each.state[3:5]) for each in island.bodies])
        parts: list[Any] = []
        for each in island.bodies:
            _load(each, gravity, dt)
            each.set_bouncing(speed >= _BOUNCE_FALLS * fall)
            parts += each.body, *each.shapes
        for joint, each, other, at_other, numbers in island.joints:
            end = space.static_body if other is None else other.body
            for made in joint.make(each.body, end, at_other, numbers):
                made.collide_bodies = joint.collides or other is None
                made.error_bias = _ERROR_LEFT
                parts.append(made)
        parts += _keep_riders_apart(island)
        parts += self._tile_parts(tiles)
        space.add(*parts)
        space.step(dt)
        space.remove(*reversed(parts))
        moved: list[BodyState] = []
        for body in (each.body for each in dynamic):
            pymunk.Body.update_position(body, dt)
            moved.append((*body.position, body.angle, *body.velocity, body.angular_velocity))
        return moved

    def contacts(self, body: BodyCopy, near: list[BodyCopy]) -> dict[PartKey, Contact]:
        """What a body is touching, of the walls and of these others."""
        tiles = self._tiles_near([body])
        if not near and not tiles and self._misses_bounds_of_walls(body):
            return {}
        space, found = self._space, {}
        known: dict[pymunk.Shape | None, tuple[BodyCopy | None, int, Collider]] = {}
        parts = self._tile_parts(tiles)
        for number, shape in enumerate(parts[1:]):
            known[shape] = None, len(self._colliders) + number, self._colliders[tiles[number][0]]
        for each in near:
            each.place()
            parts += each.body, *each.shapes
            for at, shape in enumerate(each.shapes):
                known[shape] = each, at, each.type.colliders[at]
        body.place()
        if parts:
            space.add(*parts)
        for index, shape in enumerate(body.shapes):
            for hit in space.shape_query(shape):
                other, at, collider = self._walls.get(hit.shape) or known[hit.shape]
                if body.is_ours or (other and other.is_ours):
                    found[index, other.id if other else 0, at] = _contact(
                        body, other, hit.contact_point_set, body.type.colliders[index], collider
                    )
        space.remove(*reversed(parts))
        return found


def _length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)  # Unlike `math.hypot`, this is the same on every machine.


_share_kept = functools.lru_cache(256)(exact_math.pow)


def _damped(each: BodyCopy, dt: float) -> tuple[float, float, float]:
    _, _, _, vx, vy, spin = each.state
    kept = _share_kept(each.type.body.damping, dt)
    return vx * kept, vy * kept, spin * _share_kept(each.type.body.spin_damping, dt)


def _fly(each: BodyCopy, gravity: Point, dt: float) -> BodyState:
    """The step of a body that touches nothing, which needs no solving."""
    (x, y, angle), (vx, vy, spin) = each.state[:3], _damped(each, dt)
    pull = each.type.body.gravity_scale * dt
    vx, vy = vx + gravity[0] * pull, vy + gravity[1] * pull
    return x + vx * dt, y + vy * dt, angle + spin * dt, vx, vy, spin


def _load(each: BodyCopy, gravity: Point, dt: float) -> None:
    vx, vy, spin = _damped(each, dt) if each.is_dynamic else each.state[3:]
    each.place()
    each.body.velocity, each.body.angular_velocity = (vx, vy), spin
    if each.is_dynamic and (extra := (each.type.body.gravity_scale - 1) * each.mass):
        each.body.force = gravity[0] * extra, gravity[1] * extra


def _keep_riders_apart(island: Island) -> list[pymunk.PivotJoint]:
    """Joints with no force, which stop riders from colliding with the body that carries them."""
    riders, made = [each for each in island.bodies if each.root != each.id], []
    for rider in riders:
        for root in (each for each in island.bodies if each.id == rider.root and each.is_dynamic):
            made.append(joint := pymunk.PivotJoint(rider.body, root.body, (0, 0), (0, 0)))
            joint.max_force, joint.collide_bodies = 0, False
    return made


def _stop_if_slow(each: BodyCopy, moved: BodyState, fall: float, dt: float) -> BodyState:
    """`fall` is the speed that gravity gives in one step."""
    x, y, angle, vx, vy, spin = moved
    old_x, old_y, old_angle, old_vx, old_vy, old_spin = each.state
    reach = each.reach
    speed = _length(vx, vy) + abs(spin) * reach
    old_speed = _length(old_vx, old_vy) + abs(old_spin) * reach
    if fall := fall * abs(each.type.body.gravity_scale):
        least = _REST_FALLS * fall
        stops = max(speed, old_speed) < least
    else:
        least = _REST_REACHES * reach
        stops = speed < least and (speed < old_speed or speed < least * 1e-6)
    if not stops:
        return moved
    if _length(x - old_x, y - old_y) + abs(angle - old_angle) * reach < least * dt:
        return old_x, old_y, old_angle, 0.0, 0.0, 0.0
    return x, y, angle, 0.0, 0.0, 0.0


def _contact(
    body: BodyCopy, other: BodyCopy | None, found: Any, ours: Collider, theirs: Collider
) -> Contact:
    ends = [end for each in found.points for end in (each.point_a, each.point_b)]
    point = sum(ends[1:], ends[0]) / len(ends)
    closing = body.velocity_at(point) - (other.velocity_at(point) if other else (0, 0))
    entity = other.entity if other else None
    return Contact(entity, point, -found.normal, closing.dot(found.normal), ours.name, theirs.name)
