"""An empty world of two zones, with its border at x = 1000."""

from zoned_game import Realm

import tickwire as tw


class Plain(Realm):
    zones = tw.Zones((0, 0, 2000, 2000), (2, 1))

    def on_start(self):
        pass


class Brief(Plain):
    connection_timeout, grace_period = 5, 1
