"""Walls, fog, grids, priority and an owner's speed limit, where the ends of a position meet."""

from itertools import pairwise

import pytest

import tickwire as tw
from tickwire.testing import Link, Simulation


class Scout(tw.Entity):
    x: float = tw.field(wrap=800)
    y: float = tw.field(wrap=600)


def seen_from(place, others, interest, solid=()):
    class Torus(tw.Game):
        entities = (Scout,)
        tiles: tw.Grid[int] = tw.grid(80, 60, max=1, cell=10)

        def on_join(self, player):
            for area in solid:
                self.tiles.array[area] = 1
            self.world.spawn(Scout(x=place[0], y=place[1]), owner=player)
            for x, y in others:
                self.world.spawn(Scout(x=x, y=y))

    sim = Simulation(type("Seen", (Torus,), {"interest": interest}))
    client = sim.join()
    sim.run(0.4)
    return [(each.x, each.y) for each in client.view.all(Scout) if each.owner is None]


VISIONS = {
    "sight": lambda walls: tw.LineOfSight(walls, speed=10),
    "near sight": lambda walls: tw.Radius(200) & tw.LineOfSight(walls, speed=10),
    "fog": lambda walls: tw.FogOfWar(200, speed=10, walls=walls),
}


@pytest.mark.parametrize("vision", VISIONS)
@pytest.mark.parametrize("form", ["segments", "tiles", "grid"])
def test_walls_hide_the_short_way_round(vision, form):
    """One wall is just past the seam, one runs across it, and one is on the long way round."""
    solid = [(3, slice(None)), (40, slice(None)), (slice(None), 5)]
    walls = {
        "segments": tw.Walls([(30, 0, 30, 600), (400, 0, 400, 600), (0, 50, 800, 50)]),
        "tiles": tw.Walls.from_tiles(
            [[int(x in (3, 40) or y == 5) for x in range(80)] for y in range(60)], 10
        ),
        "grid": "tiles",
    }[form]
    clear, behind = [(15, 25), (15, 585), (765, 585)], [(65, 25), (65, 585), (15, 80), (785, 80)]
    assert seen_from((785, 25), clear + behind, VISIONS[vision](walls), solid) == clear


def test_fog_ends_at_its_range_across_a_corner():
    fog = tw.FogOfWar(50, speed=0)
    assert seen_from((790, 590), [(20, 20), (40, 40), (400, 300)], fog) == [(20, 20)]


def test_blocks_takes_the_wrap():
    walls = tw.Walls([(5, -50, 5, 50), (400, 100, 400, 200)])
    assert walls.blocks((790, 0), (20, 0), wrap=(800, None)) and not walls.blocks((790, 0), (20, 0))
    assert not walls.blocks((790, 150), (20, 150), wrap=(800, 600))
    assert walls.blocks((790, 590), (20, 590), wrap=(800, 600))
    with pytest.raises(TypeError, match="each of two axes"):
        walls.blocks((0, 0), (1, 1), wrap=800)


def test_what_cannot_reach_across_is_refused():
    with pytest.raises(tw.DeclarationError, match="800 is not a whole number of the cells"):

        class Uneven(tw.Game):
            entities, interest = (Scout,), tw.LineOfSight("tiles", speed=1)
            tiles: tw.Grid[int] = tw.grid(27, 20, max=1, cell=30)

    with pytest.raises(tw.DeclarationError, match=r"has zones, and so Scout\.x cannot have a wrap"):

        class Split(tw.Game):
            entities, interest, zones = (Scout,), tw.Radius(50), tw.Zones((0, 0, 800, 600))


def test_a_grid_is_sent_from_beyond_the_seam():
    class Torus(tw.Game):
        entities, interest = (Scout,), tw.Radius(40)
        tiles: tw.Grid[int] = tw.grid(400, 300, max=1, cell=2)

        def on_join(self, player):
            self.tiles.array[:] = 1
            self.world.spawn(Scout(x=795, y=595), owner=player)

    sim = Simulation(Torus)
    client = sim.join()
    sim.run(0.5)
    tiles = client.game.tiles
    assert [tiles[5, 5], tiles[5, 295], tiles[395, 5], tiles[200, 150]] == [1, 1, 1, 0]


def test_what_is_near_across_the_seam_is_sent_first():
    class Beacon(Scout):
        stamp: int = 0

    class Torus(tw.Game):
        entities, send_budget = (Scout, Beacon), 3000

        def on_join(self, player):
            self.world.spawn(Scout(x=795), owner=player)
            for x in [5] + [500] * 100:
                self.world.spawn(Beacon(x=x))

        def step(self, dt):
            for each in self.world.all(Beacon):
                each.stamp = self.random.randrange(1 << 30)

    def note(client):
        for each in client.view.all(Beacon):
            stamps.setdefault(each.id, set()).add(each.stamp)

    stamps, sim = {}, Simulation(Torus, seed=1)
    sim.join(None, note)
    sim.run(3)
    near, *far = [len(stamps[id]) for id in sorted(stamps)]
    assert near > 2 * max(far)


def test_an_owner_crosses_the_seam_within_its_max_speed():
    class Runner(tw.Entity):
        x: float = tw.field(wrap=100, step=0.01)
        motion = tw.DeadReckoning(0.5, sender="owner", max_speed=110)

        def control(self, controls, dt):
            self.x += 100 * dt

    class Track(tw.Game):
        entities = (Runner,)

        def on_join(self, player):
            self.world.spawn(Runner(), owner=player)

    sim, places = Simulation(Track, seed=1), []
    client = sim.join(Link.named("typical"))
    for _ in range(30):
        client.update(tw.Input())
        sim.run(0.1)
        places += [each.x for each in sim.game.world.all(Runner)]
    assert sum(b < a - 50 for a, b in pairwise(places)) >= 2
    assert sim.game.players[0].inputs.refused_moves == 0
