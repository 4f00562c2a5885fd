"""Real-time multiplayer for Python games."""

from tickwire.net.clients import Host, connect, host
from tickwire.net.identity import Identity
from tickwire.net.server import Server
from tickwire.play.client import Client
from tickwire.play.stats import Stats
from tickwire.schema.errors import DeclarationError, UsageError
from tickwire.schema.inputs import Input
from tickwire.schema.kinds import Quaternion
from tickwire.schema.options import angle, field, press, rotation
from tickwire.transport.closing import Cause, Disconnected
from tickwire.world.entity import Entity
from tickwire.world.game import Game
from tickwire.world.player import Player
from tickwire.world.rpc import rpc
from tickwire.world.world import World

__all__ = [
    "Cause",
    "Client",
    "DeclarationError",
    "Disconnected",
    "Entity",
    "Game",
    "Host",
    "Identity",
    "Input",
    "Player",
    "Quaternion",
    "Server",
    "Stats",
    "UsageError",
    "World",
    "angle",
    "connect",
    "field",
    "host",
    "press",
    "rotation",
    "rpc",
]
