"""Real-time multiplayer for Python games."""

from tickwire import math
from tickwire.match.differences import Difference
from tickwire.mesh.referee import Desync
from tickwire.net.bans import Ban, Bans
from tickwire.net.clients import Host, connect, host
from tickwire.net.identity import Identity
from tickwire.net.peer import Peer
from tickwire.net.replays import Replay
from tickwire.net.server import Server
from tickwire.net.web import Web
from tickwire.play.client import Client
from tickwire.play.stats import ServerStats, Stats
from tickwire.recording.tape import ReplayError
from tickwire.schema.errors import DeclarationError, UsageError
from tickwire.schema.hitboxes import Box, Capsule, Circle, Sphere
from tickwire.schema.inputs import Input
from tickwire.schema.interest import Always, Group, Radius, Rule
from tickwire.schema.kinds import Quaternion
from tickwire.schema.motion import DeadReckoning, Hermite, Linear
from tickwire.schema.options import angle, field, press, rotation
from tickwire.transport.closing import Cause, Disconnected
from tickwire.world.aim import AimStats, AimWatch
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
from tickwire.world.logs import LogFilter, printable
from tickwire.world.player import Player
from tickwire.world.queries import Hit
from tickwire.world.rpc import effect, rpc
from tickwire.world.violations import Offence, Violation
from tickwire.world.vision import FogOfWar, LineOfSight
from tickwire.world.walls import Walls
from tickwire.world.world import World

__all__ = [
    "AimStats",
    "AimWatch",
    "Always",
    "Ban",
    "Bans",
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
    "Desync",
    "Difference",
    "Disconnected",
    "Effect",
    "Entity",
    "FogOfWar",
    "Game",
    "Group",
    "Hermite",
    "Hit",
    "Host",
    "Identity",
    "Input",
    "LineOfSight",
    "Linear",
    "LogFilter",
    "Misprediction",
    "Offence",
    "Peer",
    "Player",
    "Quaternion",
    "Radius",
    "Raised",
    "Refused",
    "Replay",
    "ReplayError",
    "Request",
    "Rule",
    "Server",
    "ServerStats",
    "Spawned",
    "Sphere",
    "Stats",
    "UsageError",
    "Violation",
    "Walls",
    "Web",
    "World",
    "angle",
    "connect",
    "effect",
    "field",
    "host",
    "math",
    "press",
    "printable",
    "rotation",
    "rpc",
]
