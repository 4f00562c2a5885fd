"""A game that takes its matches from a backend, and reports them."""

from room_game import RoomGame

import tickwire as tw
from tickwire.backend import Board, Online, Queue


class MatchmadeGame(RoomGame, Online):
    queue = Queue(name="solo", teams=1, size=1)
    boards = (Board(name="wins", keep="sum"),)

    @tw.rpc("server")
    def do(self, what: str):
        player = self.caller
        self.backend.report(player.ticket.match, scores={"wins": {player.account.id: 1}})


class NextRelease(MatchmadeGame):
    game_version = "2.0"
