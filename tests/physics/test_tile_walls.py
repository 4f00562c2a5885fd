"""Bodies among the tiles of a grid."""

import pytest
from physics_games import Thing, Thrust, settle, step

import tickwire as tw
from tickwire import physics
from tickwire.testing import Link, Simulation

ROCK, ICE = 1, 2


class Digger(Thing):
    body = physics.RigidBody(tw.Box(24, 24))

    def __post_init__(self):
        self.touched = set()

    def control(self, controls, dt):
        self.vel = (controls.dx * 100, self.vel.y)
        if controls.dy:
            column = self.game.tiles.cell_at(self.pos)[0]
            self.game.tiles[column - 1 : column + 2, 4] = 0

    def on_contact(self, contact):
        self.touched.add((contact.other_part, round(contact.normal.x), round(contact.normal.y)))


class Cave(tw.Game):
    """The floor's top is at y = 64, with a lower one at 128, and a wall at x = 480."""

    controls, entities = Thrust, (Digger,)
    tiles: tw.Grid[int] = tw.grid(40, 10, max=2, cell=16)
    space = physics.Space(
        [
            physics.Collider(tw.Walls.from_grid("tiles", ROCK), name="rock"),
            physics.Collider(tw.Walls.from_grid("tiles", ICE), name="ice", friction=0),
        ],
        gravity=(0, 900),
    )

    def on_start(self):
        self.tiles[:, 4] = self.tiles[30, :] = ROCK
        self.tiles[:, 8] = ICE

    def on_join(self, player):
        self.world.spawn(Digger(pos=(100 * player.id, 40)), owner=player)

    def predicted_step(self, dt):
        self.space.step(dt)


def test_a_body_rests_on_tiles_falls_when_they_go_and_slides_over_their_joins():
    game = Simulation(Cave).game
    game.world.spawn(body := Digger(pos=(40, 20)))
    settle(game)
    assert body.pos == pytest.approx((40, 52), abs=0.2)
    game.tiles[:5, 4] = 0
    settle(game)
    assert body.pos == pytest.approx((40, 116), abs=0.2)
    body.vel = (200, 0)
    step(game, 60)
    assert body.pos == pytest.approx((240, 116), abs=0.2) and abs(body.angle) < 0.01
    assert body.touched == {("rock", 0, -1), ("ice", 0, -1)}


def test_a_body_in_a_corner_is_told_of_the_floor_and_the_wall_and_outside_is_open():
    game = Simulation(Cave).game
    game.world.spawn(body := Digger(pos=(468.05, 52.05)))
    game.world.spawn(outside := Digger(pos=(-20, 52)))
    step(game, 30)
    assert body.touched == {("rock", 0, -1), ("rock", -1, 0)}
    assert outside.pos.y > 150 and not outside.touched


@pytest.mark.parametrize("rules", [{}, {"mode": "rollback", "players": 2}])
def test_digging_the_floor_away_is_predicted(rules):
    with Simulation(Cave, seed=1, **rules) as sim:
        digger, watcher = sim.join(Link(rtt=0.15)), sim.join(Link(rtt=0.15))
        sim.run(2)
        before = digger.stats.corrections
        for controls in (Thrust(dx=-1), Thrust(dy=1), Thrust()):
            digger.update(controls)
            sim.run(0.4)
        sim.run(0.6)
        for client in (digger, watcher):
            heights = sorted(each.pos.y for each in client.view.all(Digger))
            assert heights == pytest.approx([52, 116], abs=0.3)
        assert digger.stats.corrections == before
