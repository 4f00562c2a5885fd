"""A game that uses the backend in the ways that a newcomer does, right and wrong."""

import tickwire as tw
from tickwire.backend import Online


class Paying(tw.Game, Online):
    def on_leave(self, player):
        self.backend.write("farewell", wallets={player.account.id: {"gold": 5}})

    @tw.rpc("server")
    def wait_in_plain_code(self) -> None:
        self.backend.write("plain", wallets={self.caller.account.id: {"gold": 1}}).result()

    @tw.rpc("server")
    async def wait_in_async_code(self) -> None:
        self.backend.write("async", wallets={self.caller.account.id: {"gold": 1}}).result()
