"""Turning a player away in `on_join`."""

import pytest
from support import joined, run_until

import tickwire as tw
from tickwire.testing import Link, Simulation


class Pawn(tw.Entity):
    pass


class Match(tw.Game):
    entities, max_players = (Pawn,), 2
    level: bytes = b""
    has_begun: bool = False
    how = "raise"

    def __post_init__(self):
        self.log = []

    def on_join(self, player):
        self.world.spawn(Pawn(), owner=player)
        self.tell.to(player)("hello")
        if self.has_begun and self.how == "raise":
            raise tw.Refused("the match has begun")
        if self.has_begun:
            self.kick(player, "the match has begun")

    def on_leave(self, player):
        self.log.append("left")

    @tw.rpc("server")
    def meddle(self):
        self.log.append("meddled")

    @tw.rpc("all")
    def tell(self, text: str):
        self.log.append(text)


@pytest.mark.parametrize("transport", ["udp", "tcp", "websocket"])
@pytest.mark.parametrize("how", ["raise", "kick"])
def test_one_who_is_turned_away_gets_the_reason_and_nothing_of_the_world(how, transport):
    sim, _ = joined(Match)
    game = sim.game
    game.how, game.has_begun, game.level = how, True, game.random.randbytes(50_000)
    link, shown = Link.named("typical"), []
    late = sim.join(link, lambda c: shown.extend([*c.events, c.connected]), transport=transport)
    late.game.meddle()
    run_until(sim, lambda: late.error)
    assert late.error.cause == "kicked"
    assert late.error.reason.endswith("the match has begun")
    assert not any(shown)
    assert (late.game.has_begun, late.view.all(Pawn)) == (False, [])
    assert link.bytes_down < 5000
    # A kick is the end of a visit, so its calls arrive and `on_leave` runs. A refusal is no visit.
    assert (late.game.log, game.log) == (([], []) if how == "raise" else (["hello"], ["left"]))
    assert len(game.players) == len(game.world.all(Pawn)) == 1


def test_a_refusal_is_not_seen_by_others_and_leaves_the_seat_free():
    sim, first = joined(Match)
    sim.game.has_begun, identity = True, tw.Identity()
    sim.run(0.5)
    late = sim.join(identity=identity)
    while not late.error:
        sim.run(1 / 60)
        assert not first.events
    sim.game.has_begun = False
    again = sim.join(identity=identity)
    run_until(sim, lambda: again.connected)


def test_a_bot_can_be_refused():
    sim = Simulation(Match(has_begun=True))
    sim.game.add_bot()
    sim.run(0.1)
    assert (sim.game.players, sim.game.world.all(Pawn), sim.game.log) == ((), [], [])
