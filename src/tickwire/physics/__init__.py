"""Rigid bodies in two dimensions that can be predicted and rolled back. It needs pymunk.

An entity's class has a `RigidBody`, and the game's has a `Space`, which `predicted_step` steps. All
the state is in the entities' own fields, so whatever restores those has restored the physics.
"""

try:
    import pymunk as _pymunk  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note("tickwire.physics needs pymunk: pip install 'tickwire[physics]'")
    raise

from tickwire.physics.colliders import Collider, Polygon, Segment
from tickwire.physics.contacts import Contact
from tickwire.physics.joints import DistanceJoint, HingeJoint, SpringJoint
from tickwire.physics.rigid_body import RigidBody
from tickwire.physics.space import Space

__all__ = [
    "Collider",
    "Contact",
    "DistanceJoint",
    "HingeJoint",
    "Polygon",
    "RigidBody",
    "Segment",
    "Space",
    "SpringJoint",
]
