"""A game that takes its matches from a backend, and reports them."""

from room_game import RoomGame

import tickwire as tw
from tickwire.backend import BackendError, Board, Online, Queue


class MatchmadeGame(RoomGame, Online):
    queue = Queue(name="solo", teams=1, size=1)
    boards = (Board(name="wins", keep="sum"),)

    @tw.rpc("server")
    def do(self, what: str):
        player = self.caller
        self.backend.report(player.ticket.match, scores={"wins": {player.account.id: 1}})


class NextRelease(MatchmadeGame):
    game_version = "2.0"


class PayingGame(tw.Game, Online):
    """Pays for a match as soon as it is asked to, and sells things."""

    queue, tick_rate = Queue(name="paid", teams=1, size=1), 30
    connection_timeout, grace_period = 3, 0

    @tw.rpc("server")
    async def win(self) -> None:
        await self.backend.report(self.room_name, rewards={self.caller.account.id: {"gold": 10}})

    @tw.rpc("server")
    async def buy(self, order: str) -> bool:
        account = self.caller.account.id
        try:
            await self.backend.write(f"{account}:{order}", wallets={account: {"gold": -4}})
        except BackendError as error:
            assert error.error == "insufficient_funds"
            return False
        return True
