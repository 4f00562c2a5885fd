"""Names and chat, as a base class for the demos' games."""

from typing import Any, ClassVar

import tickwire as tw

MAX_NAME = 16
MAX_CHAT = 120


def _clean(text: str, most: int) -> str:
    return "".join(filter(str.isprintable, text[: 4 * most])).strip()[:most]


class Chatty(tw.Game):
    """Each player owns one `avatar`, which has a `name` and a `score`."""

    avatar: ClassVar[type[tw.Entity]]
    max_players = 16
    send_rate = 30

    bots: int = tw.field(default=0, audience="server")
    shots: int = 0
    hits: int = 0
    """Of the weapons that hit at once."""

    def __post_init__(self) -> None:
        # Local to each copy. A client's window takes what `hear` puts here.
        self.chat: list[tuple[str, str]] = []

    def autopilot(self, player: tw.Player) -> tw.Input:
        """Plays from this copy's world: the server's for a bot, or a headless client's view."""
        raise NotImplementedError

    def avatar_of(self, player: tw.Player | None) -> Any:
        return next((each for each in self.world.all(self.avatar) if each.owner is player), None)

    def on_start(self) -> None:
        for _ in range(self.bots):
            self.add_bot(self.autopilot)

    def on_join(self, player: tw.Player) -> None:
        avatar: Any = self.world.spawn(self.avatar(), owner=player)
        avatar.name = f"{'Player' if player.connected else 'Bot'} {player.id}"
        bots = [other for other in self.players if not other.connected]
        if bots and len(self.players) == self.max_players:
            self.kick(bots[-1], "making room")

    def on_leave(self, player: tw.Player) -> None:
        self.hear("", f"{self.avatar_of(player).name} has left")

    def count_shot(self, *, hit: bool) -> None:
        self.shots += 1
        self.hits += hit

    @tw.rpc("server")
    def introduce(self, name: str) -> None:
        if name := _clean(name, MAX_NAME):
            self.avatar_of(self.caller).name = name
            self.hear("", f"{name} has joined")

    @tw.rpc("server")
    def say(self, text: str) -> None:
        if text := _clean(text, MAX_CHAT):
            self.hear(self.avatar_of(self.caller).name, text)

    @tw.rpc("all")
    def hear(self, speaker: str, text: str) -> None:
        self.chat.append((speaker, text))
