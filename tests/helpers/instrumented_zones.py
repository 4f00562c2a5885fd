"""The realm, on nodes that write down what they own and can be told to fail in a handoff."""

import os
import signal
from pathlib import Path

from zoned_game import Hero, Realm, Sheep

FOLDER = Path(os.environ.get("WATCHED", "."))


class Watched(Realm):
    def on_start(self):
        super().on_start()
        self.had, self.log = (
            None,
            os.open(FOLDER / f"{os.getpid()}.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT),
        )

    def step(self, dt):
        ids = [e.id for cls in (Sheep, Hero) for e in self.world.all(cls) if self.zone.owns(e)]
        os.write(self.log, f"{self.tick} {self.zone.id} {' '.join(map(str, ids))}\n".encode())
        had, self.had = self.had, bool(self.players)
        role = {(True, False): "giver", (False, True): "taker"}.get((had, self.had))
        for name in ("SIGKILL", "SIGSTOP") if role else ():
            if (order := FOLDER / f"{role}.{name}").exists():
                order.rename(FOLDER / f"failed.{os.getpid()}")
                os.kill(os.getpid(), getattr(signal, name))
