"""Real-time multiplayer for Python games."""

from tickwire.net.clients import Host, connect, host
from tickwire.net.identity import Identity
from tickwire.net.server import Server
from tickwire.play.client import Client
from tickwire.play.stats import Stats
from tickwire.schema.errors import DeclarationError, UsageError
from tickwire.schema.hitboxes import Box, Capsule, Circle, Sphere
from tickwire.schema.inputs import Input
from tickwire.schema.interest import Always, Group, Radius, Rule
from tickwire.schema.kinds import Quaternion
from tickwire.schema.motion import DeadReckoning, Hermite, Linear
from tickwire.schema.options import angle, field, press, rotation
from tickwire.transport.closing import Cause, Disconnected
from tickwire.world.entity import Entity
from tickwire.world.events import (
    Cancelled,
    Changed,
    Confirmed,
    Despawned,
    Effect,
    Misprediction,
    Raised,
    Refused,
    Request,
    Spawned,
)
from tickwire.world.game import Game
from tickwire.world.player import Player
from tickwire.world.queries import Hit
from tickwire.world.rpc import effect, rpc
from tickwire.world.world import World

__all__ = [
    "Always",
    "Box",
    "Cancelled",
    "Capsule",
    "Cause",
    "Changed",
    "Circle",
    "Client",
    "Confirmed",
    "DeadReckoning",
    "DeclarationError",
    "Despawned",
    "Disconnected",
    "Effect",
    "Entity",
    "Game",
    "Group",
    "Hermite",
    "Hit",
    "Host",
    "Identity",
    "Input",
    "Linear",
    "Misprediction",
    "Player",
    "Quaternion",
    "Radius",
    "Raised",
    "Refused",
    "Request",
    "Rule",
    "Server",
    "Spawned",
    "Sphere",
    "Stats",
    "UsageError",
    "World",
    "angle",
    "connect",
    "effect",
    "field",
    "host",
    "press",
    "rotation",
    "rpc",
]
