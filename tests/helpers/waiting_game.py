"""A game whose hooks and calls wait for a slow store, which is a dict or a folder."""

import asyncio
import os
import time
from pathlib import Path

import tickwire as tw


class Purse(tw.Entity):
    gold: int = 0


class Vault(tw.Game):
    """Loads a player's gold as they join, and stores it as they leave."""

    entities = (Purse,)
    delay = 0.5

    def __init__(self):
        super().__init__()
        self.stored, self.log = {}, []

    async def load(self, player):
        await tw.sleep(self.delay)
        return self.stored.get(player.key, 10)

    async def on_join(self, player):
        self.log.append(("joining", player.id))
        self.world.spawn(Purse(gold=await self.load(player)), owner=player)
        self.log.append(("joined", player.id))

    async def on_leave(self, player):
        await tw.sleep(self.delay)
        self.stored[player.key] = player.owned(Purse)[0].gold
        self.log.append(("left", player.id))

    @tw.rpc("server")
    async def earn(self, gold: int, seconds: float = 0.2) -> int:
        (purse,) = self.caller.owned(Purse)
        await tw.sleep(seconds)
        if gold < 0:
            raise tw.Refused("no debts")
        purse.gold += gold
        return self.caller.id


class Payroll(tw.Game):
    """Reads a reward from a file and writes it back, slowly, after the last player has gone."""

    async def on_start(self):
        self.file = Path(os.environ["PAYROLL"]) / f"{self.room_name}.txt"
        await asyncio.sleep(0.05)

    async def on_leave(self, player):
        paid = await asyncio.to_thread(lambda: self.file.exists() and int(self.file.read_text()))
        await asyncio.to_thread(time.sleep, float(os.environ.get("PAYROLL_DELAY", "0.1")))
        await asyncio.to_thread(self.file.write_text, str(paid + 100))
