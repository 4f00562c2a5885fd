"""What a client says of itself as it joins, and what a host or a zone has saved of a player."""

import contextlib
import enum

import tickwire as tw
from fuzz.wire import Target
from tickwire.codec.buffers import Malformed
from tickwire.game.accessors import store_of
from tickwire.game.game import schema_of
from tickwire.game.player_attributes import restore_attributes, save_attributes
from tickwire.testing import Simulation


class Side(enum.Enum):
    RED, BLUE = 1, 2


class Rights(enum.Flag):
    TALK, KICK = 1, 2


class Flag(tw.Entity):
    side: Side


class Member(tw.Player):
    score: int = tw.field(max=9)


class Club(tw.Game):
    entities, interest = (Flag,), tw.Group("side")
    player_class, hello_class = Member, dict[str, list[Side]]


class Hellos(Target):
    def seeds(self):
        hellos = {}, {"né": [Side.RED, Side.BLUE], "": []}, {"x" * 500: []}
        return [schema_of(Club).hello.encode(hello) for hello in hellos]

    def feed(self, data):
        shape = schema_of(Club).hello
        with contextlib.suppress(Malformed):
            hello = shape.decode(data)
            assert shape.decode(shape.encode(hello)) == hello


class Attributes(Target):
    def __init__(self):
        self.game = Simulation(Club).game
        self.player = self.game.add_bot(hello={"a": [Side.RED]})

    def seeds(self):
        flag, player = self.game.world.spawn(Flag()), self.player
        plain = save_attributes(player, schema_of(Club))
        player.side, player.rights = {Side.RED}, Rights.TALK | Rights.KICK
        player.data = {(1, 2.5): [None, True, b"x", "y", frozenset([flag]), player]}
        player.scord, player.lost = 3, object()
        return [plain, save_attributes(player, schema_of(Club))]

    def feed(self, data):
        with contextlib.suppress(Malformed):
            restore_attributes(self.player, data, store_of(self.game))
        assert self.player.score <= 9
        assert self.player.key is None
        save_attributes(self.player, schema_of(Club))
