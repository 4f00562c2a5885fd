"""Saucers as a server with a backend runs it: one defence of the cores is one match."""

import tickwire as tw
from tickwire.backend import Board, Online, Queue
from tickwire.demos.saucers.entities import Core, Plasma, Prize, Saucer
from tickwire.demos.saucers.game import Saucers

NAME = "saucers"
"""The name of its queue and of its leaderboard."""


class Ranked(Saucers, Online):
    host_migration = False
    queue = Queue(name=NAME, teams=1, size=4, least=1, patience=3)
    boards = (Board(name=NAME, keep="best"),)

    def __post_init__(self) -> None:
        self._match: str | None = None
        self._is_over = False

    def on_join(self, player: tw.Player) -> None:
        super().on_join(player)
        if player.ticket and player.ticket.match != self._match:
            self._match, self._is_over = player.ticket.match, False
            self._start_again()
        if player.account and player.account.name:
            self.card_of(player).name = player.account.name

    def _start_again(self) -> None:
        for cls in (Saucer, Plasma, Prize, Core):
            for entity in self.world.all(cls):
                self.world.despawn(entity)
        self.wave, self.coming, self.pause, self.banner = 0, [], 3, "Defend the cores"
        self._place_cores()

    def step(self, dt: float) -> None:
        if self._match and not self._is_over and not self.world.all(Core):
            self._is_over = True
            scores = {p.account.id: self.card_of(p).score for p in self.players if p.account}
            if self.backend:
                self.backend.report(self._match, scores={NAME: scores})
        if self._is_over:
            for player in (player for player in self.players if player.account):
                self.kick(player, f"the cores are gone, at wave {self.wave}")
        elif self.players:
            super().step(dt)

    def on_leave(self, player: tw.Player) -> None:
        """One who leaves early keeps what they have earned."""
        super().on_leave(player)
        if self.backend and player.account and not self._is_over:
            self.backend.submit(NAME, player.account.id, self.card_of(player).score)

    @tw.rpc("server", rate=0.2)
    def introduce(self, name: str) -> None:
        if not (self.caller.account and self.caller.account.name):
            super().introduce(name)
