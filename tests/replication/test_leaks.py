"""Ways in which a player could come to see what the game's interest hides."""

import pytest
from support import frames, joined, run_until

import tickwire as tw
from tickwire.testing import Link, Simulation

FAR = 1500


class Keys(tw.Input):
    fire: bool = tw.press()


class Soldier(tw.Entity):
    x: float = 0
    y: float = 0
    team: int = 1

    def control(self, controls, dt):
        if controls.fire:
            self.world.spawn(self.game.shot(x=self.x, team=self.team), owner=self.owner)


class Shot(tw.Entity):
    """It flies to the far soldier, and stays there."""

    x: float = 0
    y: float = 0
    team: int = 0

    def step(self, dt):
        self.x = min(self.x + 3000 * dt, FAR)


class ServerShot(Shot):
    predicted_by = "nobody"


class Shell(Shot):
    starts_in_past = True

    def step(self, dt):
        self.world.spawn(Shot(), owner=self.owner)
        self.world.despawn(self)


class Flare(Shot):
    gives_vision = True


def war(interest, shot=Shot, **settings):
    def on_start(self):
        self.world.spawn(Soldier(x=FAR, team=2))

    def on_join(self, player):
        self.world.spawn(Soldier(), owner=player)

    rules = {"interest": interest, "shot": shot, "on_start": on_start, "on_join": on_join}
    types = {"controls": Keys, "entities": (Soldier, Shot, ServerShot, Shell, Flare)}
    return type("War", (tw.Game,), rules | types | settings)


def sees_far(client):
    return any(soldier.x == FAR for soldier in client.view.all(Soldier))


INTERESTS = [
    tw.Radius(100),
    tw.Radius(100) & tw.LineOfSight(tw.Walls([]), speed=5),
    tw.FogOfWar(100, speed=5, team="team"),
]


@pytest.mark.parametrize("shot", [Shot, ServerShot, Shell, Flare])
@pytest.mark.parametrize("interest", INTERESTS)
def test_what_control_spawns_gives_no_vision_unless_it_says_so(interest, shot):
    sim, client = joined(war(interest, shot), Link(rtt=0.05))
    client.update(Keys(fire=True))
    assert any([sees_far(client) for _ in frames(sim, 1)]) == (shot is Flare)
    assert [each.x for each in client.view.all(Shot)] == [FAR]


def test_what_the_game_spawns_gives_vision_unless_it_says_not():
    class Blind(Shot):
        gives_vision = False

    for cls in (Shot, Blind):
        sim, client = joined(war(tw.Radius(100), entities=(Soldier, cls)))
        sim.game.world.spawn(cls(x=FAR), owner=sim.game.players[0])
        sim.run(0.5)
        assert sees_far(client) == (cls is Shot)


def test_vision_can_be_a_field():
    class Ward(Shot):
        gives_vision: bool = False

    sim, client = joined(war(tw.Radius(100), entities=(Soldier, Ward)))
    ward = sim.game.world.spawn(Ward(x=FAR), owner=sim.game.players[0])
    for ward.gives_vision in (False, True, False):
        sim.run(0.5)
        assert sees_far(client) == ward.gives_vision


def test_a_bots_shot_shows_its_team_nothing():
    sim, client = joined(war(INTERESTS[2]))
    sim.game.add_bot(lambda player: Keys(fire=sim.game.tick % 30 == 0))
    assert not any([sees_far(client) for _ in frames(sim, 1.5)])
    assert FAR in [shot.x for shot in client.view.all(Shot)]


def test_a_shot_does_not_keep_its_owner_in_their_old_team():
    sim, client = joined(war(tw.Group("team")))
    mine = sim.game.world.all(Soldier)[1]
    mine.team = 2
    sim.run(0.2)
    client.update(Keys(fire=True))
    sim.run(0.5)
    assert sees_far(client)
    mine.team = 3
    sim.run(0.5)
    assert not sees_far(client)


@pytest.mark.parametrize("shot", [Shot, ServerShot])
def test_a_shot_gives_no_vision_on_a_new_host_either(shot):
    sim = Simulation(war(tw.Radius(100), shot, host_migration=True))
    host = sim.join(host=True)
    sim.run(0.5)
    guest = sim.join()
    sim.run(1)
    guest.update(Keys(fire=True))
    sim.run(1)
    host.close()
    run_until(sim, lambda: guest.host is guest.player and guest.connected)
    sim.run(1)
    assert [each.x for each in guest.view.all(Shot)] == [FAR]
    assert not sees_far(guest)


@pytest.mark.parametrize("on_players", [False, True])
def test_team_mates_who_part_on_one_tick_lose_sight_of_each_other(on_players):
    sim, client = joined(war(tw.Radius(100) | tw.Group("team")))
    (far, mine), (player,) = sim.game.world.all(Soldier), sim.game.players
    member = player if on_players else mine
    member.team = 2
    sim.run(0.5)
    assert sees_far(client)
    member.team, far.team = 3, 4
    sim.run(0.5)
    assert not sees_far(client)
