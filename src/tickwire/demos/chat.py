"""Names, scores and chat, as a base class for the demos' games."""

from typing import Annotated, Any, ClassVar

import tickwire as tw
from tickwire.game.text import replace_unsafe, whole_prefix, without_unsafe

MAX_NAME = 16
MAX_CHAT = 120
"""Both are in code points. A longer name is shortened, with a notice. A longer line is refused."""
_MOST_READ = 1000
"""How much of a name is looked at, so that a huge one costs no time."""


def heard(client: tw.Client[Any]) -> list[tuple[str, str]]:
    """Who said what during the last `update`."""
    calls = [event for event in client.events if isinstance(event, tw.Called)]
    return [(call.args["speaker"], call.args["text"]) for call in calls if call.name == "hear"]


class Card(tw.Entity):
    """A player's name and score. It has no position, so it is sent even to those far away."""

    name: str = ""
    score: int = 0


class Chatty(tw.Game):
    """A game with names, scores, chat and bots. Each player owns one `avatar` and one `Card`."""

    avatar: ClassVar[type[tw.Entity]]
    max_players = 16
    send_rate = 30

    bots: int = tw.field(default=0, audience="server")
    shots: int = 0
    hits: int = 0
    """Shots and hits are counted for hitscan weapons only."""

    def autopilot(self, player: tw.Player) -> tw.Input:
        """Plays from this copy's world: the server's for a bot, or a headless client's view."""
        raise NotImplementedError

    def avatar_of(self, player: tw.Player | None) -> Any:
        return next((each for each in self.world.all(self.avatar) if each.owner is player), None)

    def card_of(self, player: tw.Player | None) -> Card:
        return next((each for each in self.world.all(Card) if each.owner is player), None) or Card()

    def on_start(self) -> None:
        for _ in range(self.bots):
            self.add_bot(self.autopilot)

    def on_join(self, player: tw.Player) -> None:
        self.world.spawn(self.avatar(), owner=player)
        self.world.spawn(Card(name=f"{'Player' if player.key else 'Bot'} {player.id}"), player)
        bots = [other for other in self.players if other.key is None]
        if bots and len(self.players) == self.max_players:
            self.kick(bots[-1], "making room")

    def on_leave(self, player: tw.Player) -> None:
        self.hear("", f"{self.card_of(player).name} has left")

    def on_drop(self, player: tw.Player) -> None:
        self.hear("", f"{self.card_of(player).name} has lost the connection")

    def on_return(self, player: tw.Player) -> None:
        self.hear("", f"{self.card_of(player).name} is back")

    def count_shot(self, *, hit: bool) -> None:
        self.shots += 1
        self.hits += hit

    @tw.rpc("server", rate=0.2)
    def introduce(self, name: str) -> None:
        wanted, card = without_unsafe(name[:_MOST_READ]).strip(), self.card_of(self.caller)
        if wanted:
            card.name = whole_prefix(wanted, MAX_NAME) or card.name
            notice = "" if card.name == wanted else f" (names are cut to {MAX_NAME} characters)"
            self.hear("", f"{card.name} has joined{notice}")

    @tw.rpc("server", rate=2)
    def say(self, text: Annotated[str, tw.field(max_length=MAX_CHAT)]) -> None:
        # A tab or a line break becomes a space, so that the words around it stay apart.
        if text := replace_unsafe(text, lambda each: " " if each.isspace() else "").strip(" "):
            self.hear(self.card_of(self.caller).name, text)

    @tw.rpc("all")
    def hear(self, speaker: str, text: str) -> None:
        """A window or a page finds these in `client.events`."""
