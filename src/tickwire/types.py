"""What Tickwire hands to a game, and a game need name only in its annotations."""

import sys

from tickwire.play.stats import ServerStats, Stats
from tickwire.world.accounts import Account, Ticket
from tickwire.world.aim import AimStats
from tickwire.world.events import Misprediction, Request
from tickwire.world.queries import Hit
from tickwire.world.violations import Offence

__all__ = [
    "Account",
    "AimStats",
    "Hit",
    "Misprediction",
    "Offence",
    "Request",
    "ServerStats",
    "Stats",
    "Ticket",
]

if sys.platform != "emscripten":
    from tickwire.match.differences import Difference
    from tickwire.net.bans import Ban
    from tickwire.net.clients import Host
    from tickwire.net.discovery import Nearby

    __all__ += ["Ban", "Difference", "Host", "Nearby"]
