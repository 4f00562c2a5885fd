"""What Tickwire hands to a game, and a game need name only in its annotations."""

import sys

from tickwire.client.client_stats import Stats
from tickwire.client.room_search import RoomSearch
from tickwire.game.account import Account, Ticket
from tickwire.game.aim_watch import AimStats
from tickwire.game.events import Misprediction, Request
from tickwire.game.field_info import FieldInfo
from tickwire.game.queries import Hit
from tickwire.game.room_listing import RoomListing
from tickwire.game.violations import Offence
from tickwire.server.server_stats import ServerStats
from tickwire.transport.room_requests import RoomInfo

__all__ = [
    "Account",
    "AimStats",
    "FieldInfo",
    "Hit",
    "Misprediction",
    "Offence",
    "Request",
    "RoomInfo",
    "RoomListing",
    "RoomSearch",
    "ServerStats",
    "Stats",
    "Ticket",
]

if sys.platform != "emscripten":
    from tickwire.net.bans import Ban
    from tickwire.net.connect import Host
    from tickwire.net.discovery import Nearby
    from tickwire.p2p.differences import Difference

    __all__ += ["Ban", "Difference", "Host", "Nearby"]
