"""`Space`, which a game's class declares, and which steps every entity that has a `RigidBody`."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self, overload

import pymunk

from tickwire.game.accessors import is_writable, shape_of, store_of
from tickwire.game.declaration_warnings import names_used
from tickwire.game.handles import id_of, row_of
from tickwire.game.replicated import Replicated, members_of
from tickwire.game.riders import carrier_id, carriers_of
from tickwire.game.schema.errors import DeclarationError, UsageError
from tickwire.game.schema.kinds import Access
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import ClassShape
from tickwire.game.store import Store
from tickwire.game.walls import Walls
from tickwire.physics.body_copy import BodyCopy
from tickwire.physics.body_fields import BodyFields
from tickwire.physics.colliders import Collider, Geometry, Point, as_colliders, as_point
from tickwire.physics.contacts import Contact
from tickwire.physics.islands import JointCopy, by_id, find_islands, find_neighbours
from tickwire.physics.rigid_body import BodySpace, RigidBody
from tickwire.physics.solver import PartKey, Solver

WallShapes = Iterable[Geometry | Collider | Walls] | Collider | Walls
_NO_LEVEL = object()


class Space(BodySpace):
    """The physics of a game. Call `self.space.step(dt)` in its `predicted_step`.

    `walls` are shapes that never move, or a `tw.Walls.from_grid`, whose tiles may change. `gravity`
    is a vector, or the name of the game's field that holds one. `level` names a field of each body:
    only those with the same value meet, and `walls` may then be a dict by that value. More
    `substeps` stop fast bodies from passing through things, and more `max_iterations` let taller
    stacks stand.
    """

    def __init__(
        self,
        walls: WallShapes | Mapping[Any, WallShapes] = (),
        *,
        gravity: Point | str = (0.0, 0.0),
        level: str | None = None,
        substeps: int = 1,
        max_iterations: int = 400,
    ) -> None:
        self.gravity = gravity if isinstance(gravity, str) else as_point("gravity", gravity)
        self.level, self.substeps, self.max_iterations = level, substeps, max_iterations
        self.has_walls_by_level = isinstance(walls, Mapping)
        by_level = walls if isinstance(walls, Mapping) else {None: walls}
        self.walls = {key: _as_walls(each) for key, each in by_level.items()}
        if self.has_walls_by_level and level is None:
            raise DeclarationError("walls by level need the name of a field, as in level='room'")
        for name, count in (("substeps", substeps), ("max_iterations", max_iterations)):
            if not (isinstance(count, int) and 1 <= count <= 100_000):
                raise DeclarationError(f"{name} must be from 1 to 100,000, not {count!r}")

    def check(self, shape: ClassShape, schema: Schema) -> None:
        if shape is not schema.shapes[0] or len(members_of(shape.cls, Space)) > 1:
            raise DeclarationError(f"{shape.name}: a Space is for a game, which has one")
        needed = [(shape, self.gravity)] if isinstance(self.gravity, str) else []
        for grid in filter(None, (wall.grid for walls in self.walls.values() for wall in walls)):
            grid.checked_kind(shape)
            needed.append((shape, grid._field))
        for each in schema.entity_shapes:
            for body in members_of(each.cls, RigidBody):
                if self.level and (body.kind == "dynamic" or hasattr(each.cls, self.level)):
                    needed.append((each, self.level))
        has_bodies = any(members_of(each.cls, RigidBody) for each in schema.entity_shapes)
        if has_bodies and "step" not in names_used(schema.shapes):
            warnings.warn(
                f"nothing steps the Space of {shape.name}, so its bodies will not move. Call "
                "'self.space.step(dt)' in its predicted_step",
                stacklevel=3,
            )
        for each, name in needed:
            if not hasattr(each.cls, name):
                raise DeclarationError(f"the game's Space needs the field {each.name}.{name}")
            if name in each.declared and each.declared[name].audience == "server":
                raise DeclarationError(f"clients need {each.name}.{name}, so it must be sent")

    @overload
    def __get__(self, game: None, owner: type) -> Self: ...
    @overload
    def __get__(self, game: object, owner: type) -> "BoundSpace": ...
    def __get__(self, game: Any, owner: type) -> "Self | BoundSpace":
        if game is None or (store := store_of(game)) is None:
            return self
        # A client's view and its prediction share the game's attributes, so this is not one.
        if self not in store.caches:
            store.caches[self] = BoundSpace(self, store)
        bound: BoundSpace = store.caches[self]
        return bound

    def __set__(self, game: Any, value: Any) -> None:
        raise UsageError("a Space is a setting: set it in the class body")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            raise UsageError(_UNCHANGING)
        super().__setattr__(name, value)


_UNCHANGING = (
    "a Space cannot be changed, since clients would not know. For gravity that changes, give the "
    "name of a field. For walls that do, use a grid, or spawn entities with static bodies"
)


def _as_walls(shapes: WallShapes) -> list[Collider]:
    """Chipmunk multiplies the numbers of two surfaces, so with these a body's own decide."""
    usual = {"friction": 1.0, "elasticity": 1.0, "sensor": False, "filter": pymunk.ShapeFilter()}
    each = shapes if isinstance(shapes, Iterable) and not isinstance(shapes, str) else [shapes]
    walls = as_colliders(each, usual, takes_grids=True)
    if named := [size for wall in walls for size in wall.sizes() if isinstance(size, str)]:
        raise DeclarationError(f"a wall's size is a number, not {named[0]!r}")
    return walls


class BoundSpace:
    """What `game.space` gives: the `Space` of one copy of the world."""

    __slots__ = ("_carrier_fields", "_copies", "_declared", "_solvers", "_store", "_types")

    def __init__(self, declared: Space, store: Store) -> None:
        self._declared, self._store = declared, store
        self._types = [
            (table, body.type_of(table.shape))
            for table in store.entity_tables
            for body in members_of(table.shape.cls, RigidBody)
        ]
        self._copies: dict[int, BodyCopy] = {}
        self._carrier_fields: dict[ClassShape, BodyFields] = {}
        self._solvers: dict[Hashable, Solver] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.__slots__:
            raise UsageError(_UNCHANGING)
        super().__setattr__(name, value)

    def step(self, dt: float) -> None:
        """Move every body, and then call each `on_contact`."""
        if self._store.access is Access.REFUSE:
            raise UsageError("a view cannot be stepped: call space.step in predicted_step")
        if dt <= 0:
            return
        bodies = self._read_bodies()
        before = [(each, each.state) for each in bodies if each.is_ours and each.root == each.id]
        contacts = self._move(bodies, dt)
        for each, state in before:
            if each.state != state:
                each.type.fields.write(each.entity, state, each.state)
        for (id, _), contact in sorted(contacts.items()):
            entity = self._copies[id].entity
            # An earlier call may have despawned one of them, as when two players reach a coin.
            if row_of(entity) >= 0 and (contact.other is None or row_of(contact.other) >= 0):
                self._store.role.guard.run(entity.on_contact, contact)

    def _read_bodies(self) -> list[BodyCopy]:
        """A body that is attached, or cannot be changed here, pushes and is not pushed."""
        copies = {}
        for table, type in self._types:
            self._store.family(table.shape.cls)  # A client loads a table when it is asked for.
            for entity in table.entities():
                id, is_ours = id_of(entity), is_writable(entity)
                carriers = [*carriers_of(self._store, entity)] if carrier_id(entity) else None
                sizes = type.sizes_of(entity)
                is_dynamic = is_ours and type.is_dynamic and not carriers
                each = self._copies.get(id)
                if not each or (each.type, each.sizes, each.is_dynamic) != (
                    type,
                    sizes,
                    is_dynamic,
                ):
                    each = self._store.role.guard.run(BodyCopy, type, sizes, is_dynamic)
                    if each is None:
                        continue
                each.entity, each.id, each.is_ours = entity, id, is_ours
                each.state, each.root = type.fields.read(entity), id
                if carriers:
                    self._ride(each, carriers[-1])
                copies[id] = each
        self._copies = copies
        return sorted(copies.values(), key=by_id)

    def _ride(self, each: BodyCopy, root: Any) -> None:
        """A rider loses its own velocity, and meets other bodies with that of its carrier."""
        x, y, angle = each.state[:3]
        if each.is_ours and each.type.is_dynamic:
            each.type.fields.write(each.entity, each.state, (x, y, angle, 0.0, 0.0, 0.0))
        if (shape := shape_of(root)) not in self._carrier_fields:
            self._carrier_fields[shape] = BodyFields(shape)
        root_x, root_y, _, vx, vy, spin = self._carrier_fields[shape].read(root)
        each.state = x, y, angle, vx - (y - root_y) * spin, vy + (x - root_x) * spin, spin
        each.root = id_of(root)

    def _by_level(self, bodies: list[BodyCopy]) -> dict[Hashable, list[BodyCopy]]:
        """A body with no field for its level is in all of them, as it is for `interest`."""
        if (name := self._declared.level) is None:
            return {None: bodies}
        levels: dict[Hashable, list[BodyCopy]] = {}
        for each in bodies:
            levels.setdefault(getattr(each.entity, name, _NO_LEVEL), []).append(each)
        shared = levels.pop(_NO_LEVEL, [])
        return {level: each + shared for level, each in levels.items()} or {_NO_LEVEL: shared}

    def _solver(self, level: Hashable) -> Solver:
        walls = self._declared.walls
        key = level if self._declared.has_walls_by_level else None
        key = key if key in walls else _NO_LEVEL
        if key not in self._solvers:
            self._solvers[key] = Solver(walls.get(key, ()), self._declared.max_iterations)
        self._solvers[key].read_grids(self._store)
        return self._solvers[key]

    def _move(self, bodies: list[BodyCopy], dt: float) -> dict[tuple[int, PartKey], Contact]:
        """Give each body its new state. Returns the first of each contact, by who is to hear it."""
        gravity, substeps = self._declared.gravity, self._declared.substeps
        if isinstance(gravity, str):
            gravity = as_point(gravity, getattr(self._store.game, gravity))
        levels = [
            (self._solver(level), members, _joints(members))
            for level, members in self._by_level(bodies).items()
            if any([each.is_ours for each in members])
        ]
        contacts: dict[tuple[int, PartKey], Contact] = {}
        dt /= substeps
        for _ in range(substeps):
            for solver, members, joints in levels:
                neighbours = find_neighbours(members)
                for each in members:
                    if each.type.hears_contacts:
                        near = sorted(neighbours[each], key=by_id)
                        for key, contact in solver.contacts(each, near).items():
                            contacts.setdefault((each.id, key), contact)
                for island in find_islands(neighbours, joints):
                    for each, state in solver.solve(island, gravity, dt):
                        each.state = state
            for each in bodies:
                if (each.type.is_moved or each.root != each.id) and not each.is_dynamic:
                    x, y, angle, vx, vy, spin = each.state
                    each.state = x + vx * dt, y + vy * dt, angle + spin * dt, vx, vy, spin
        return contacts


def _joints(bodies: list[BodyCopy]) -> list[JointCopy]:
    """A joint to an entity that has no body in this level, or that is not here, holds nothing."""
    found, in_level = [], None
    for each in bodies:
        for joint in each.type.body.joints:
            if (to := getattr(each.entity, joint.to)) is None:
                continue
            other, at_other = None, joint.at_other
            if isinstance(to, Replicated):
                in_level = in_level or {body.id: body for body in bodies}
                if (other := in_level.get(id_of(to), each)) is each:
                    continue
            else:
                at_other = as_point(joint.to, to)
            given = joint.numbers()
            numbers = tuple(getattr(each.entity, n) if isinstance(n, str) else n for n in given)
            found.append(JointCopy(joint, each, other, at_other, numbers))
    return found
