"""What Tickwire hands to a game, and a game need name only in its annotations."""

import sys

from tickwire.client.client_stats import Stats
from tickwire.game.account import Account, Ticket
from tickwire.game.aim_watch import AimStats
from tickwire.game.events import Misprediction, Request
from tickwire.game.field_info import FieldInfo
from tickwire.game.queries import Hit
from tickwire.game.violations import Offence
from tickwire.server.server_stats import ServerStats

__all__ = [
    "Account",
    "AimStats",
    "FieldInfo",
    "Hit",
    "Misprediction",
    "Offence",
    "Request",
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
