"""A game for rooms, which can be told to go wrong."""

import os
import time

from arena import Arena

import tickwire as tw


class RoomGame(Arena):
    max_players = 3
    connection_timeout = 3
    grace_period = 0

    name: str = ""
    process: int = 0

    def on_start(self):
        if self.room_name == "broken":
            raise FileNotFoundError("no such level")
        self.name, self.process = self.room_name, os.getpid()

    @tw.rpc("server")
    def do(self, what: str):
        if what == "ban":
            self.ban(self.caller, "told to", address=False)
        elif what == "hang":
            time.sleep(60)
        else:
            raise SystemExit if what == "exit" else RuntimeError(what)


class Tables(tw.Game):
    """Takes its map from its room's options, and publishes who is in it."""

    max_players = 4
    map: str = ""

    def on_start(self):
        self.map = self.room.options.get("map", "grass")
        if self.map == "moon":
            raise tw.Refused("there is no such map")

    def on_join(self, player):
        self.room.details["ids"] = [each.id for each in self.players]

    @tw.rpc("server")
    def publish(self, key: str, value: str):
        self.room.details[key] = value
