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
