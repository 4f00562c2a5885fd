"""Real-time multiplayer for Python games."""

import sys

from tickwire import _startup  # noqa: F401 (first, so that it covers all other imports)

# isort: split
from tickwire import _build, math, types  # noqa: F401 (_build, before any compiled module)
from tickwire.client.client import Client
from tickwire.client.netgraph import draw_net_graph
from tickwire.game.aim_watch import AimWatch
from tickwire.game.entity import Entity
from tickwire.game.events import (
    Called,
    Cancelled,
    Changed,
    Confirmed,
    Despawned,
    Effect,
    Raised,
    Refused,
    Spawned,
)
from tickwire.game.field_info import fields
from tickwire.game.game import Game
from tickwire.game.logs import LogFilter, printable
from tickwire.game.player import Player
from tickwire.game.rpc import effect, rpc
from tickwire.game.schema.errors import DeclarationError, UsageError
from tickwire.game.schema.grid import Grid
from tickwire.game.schema.hitboxes import Box, Capsule, Circle, Sphere
from tickwire.game.schema.inputs import Input
from tickwire.game.schema.interest import Always, Group, Radius, Rule
from tickwire.game.schema.motion import DeadReckoning, Hermite, Linear
from tickwire.game.schema.near import Near
from tickwire.game.schema.number_kinds import Quaternion
from tickwire.game.schema.options import angle, delta, field, grid, press, rotation
from tickwire.game.schema.structure_types import structure
from tickwire.game.schema.zoning import Zones
from tickwire.game.tasks import sleep
from tickwire.game.violations import Violation
from tickwire.game.vision import FogOfWar, LineOfSight
from tickwire.game.walls import Walls
from tickwire.game.world import World
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.room_requests import AnyRoom, NewRoom

__all__ = [
    "AimWatch",
    "Always",
    "AnyRoom",
    "Box",
    "Called",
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
    "FogOfWar",
    "Game",
    "Grid",
    "Group",
    "Hermite",
    "Input",
    "LineOfSight",
    "Linear",
    "LogFilter",
    "Near",
    "NewRoom",
    "Player",
    "Quaternion",
    "Radius",
    "Raised",
    "Refused",
    "Rule",
    "Spawned",
    "Sphere",
    "UsageError",
    "Violation",
    "Walls",
    "World",
    "Zones",
    "angle",
    "connect",
    "delta",
    "draw_net_graph",
    "effect",
    "field",
    "fields",
    "grid",
    "list_rooms",
    "math",
    "press",
    "printable",
    "rotation",
    "rpc",
    "sleep",
    "structure",
    "types",
]

if sys.platform == "emscripten":  # a browser can only join
    from tickwire.browser.browser_connect import connect, list_rooms
else:
    from tickwire.cluster.room_server import RoomServer
    from tickwire.net.bans import Bans
    from tickwire.net.connect import connect, host, list_rooms
    from tickwire.net.discovery import Discovery, discover
    from tickwire.net.identity import Identity
    from tickwire.net.peer import Peer
    from tickwire.net.replays import Replay
    from tickwire.net.server import Server
    from tickwire.net.web_options import Web
    from tickwire.p2p.desync import Desync
    from tickwire.replication.replay_file import ReplayError
    from tickwire.server.saving.save_format import SaveError

    __all__ += [
        "Bans",
        "Desync",
        "Discovery",
        "Identity",
        "Peer",
        "Replay",
        "ReplayError",
        "RoomServer",
        "SaveError",
        "Server",
        "Web",
        "discover",
        "host",
    ]
