"""Entities that are pygame sprites too."""

import copy

import pytest
from arena import Controls
from support import game_with, joined

import tickwire as tw
from tickwire.testing import Link, Simulation

pygame = pytest.importorskip("pygame")
Sprite, Group = pygame.sprite.Sprite, pygame.sprite.Group


class Unit(tw.Entity):
    pass


class Noisy(Sprite):
    kills = 0

    def kill(self):
        self.kills += 1
        super().kill()


class Looks:
    x: int = 0

    def __post_init__(self):
        super().__init__()
        self.image = pygame.Surface((2, 2))
        self.image.fill("red")
        self.rect = self.image.get_rect(x=self.x)
        self.layer = 3


BASES = [
    (tw.Entity, Sprite),
    (Sprite, tw.Entity),
    (pygame.sprite.DirtySprite, Unit),
    (Unit, Noisy),
    (Noisy, tw.Entity),
]


@pytest.mark.parametrize("bases", BASES)
def test_a_sprite_is_drawn_from_the_view_and_leaves_its_groups_when_killed(bases):
    class Coin(Looks, *bases):
        pass

    sim, client = joined(game_with(Unit, Coin))
    coins, drawn = Group(), pygame.sprite.LayeredUpdates()
    coin = sim.game.world.spawn(Coin(coins, x=4))
    sim.run(0.3)
    drawn.add(seen := client.view.get(coin.id))
    drawn.draw(screen := pygame.Surface((8, 2)))
    assert [screen.get_at((x, 0)).r for x in (3, 4)] == [0, 255]
    assert (repr(seen), drawn.layers(), seen.alive()) == (f"Coin#{coin.id}(x=4)", [3], True)
    with pytest.raises(tw.UsageError, match="only the server"):
        seen.kill()

    assert pygame.sprite.spritecollide(Coin(x=5), coins, dokill=True) == [coin]
    assert getattr(coin, "kills", 1) == 1
    assert (sim.game.world.get(coin.id), coin.alive(), len(coins)) == (None, False, 0)
    sim.run(0.3)
    assert (seen.alive(), len(drawn)) == (False, 0)
    seen.kill()


def test_a_sprite_may_have_its_own_init_and_is_copied_without_its_groups():
    class Coin(Sprite, tw.Entity):
        value: int = 0

        def __init__(self, value, *groups):
            super().__init__(*groups)
            self.value, self.rect = value, pygame.Rect(1, 2, 3, 4)

    coin = Coin(5, coins := Group())
    for new in (copy.copy(coin), copy.deepcopy(coin)):
        assert (new.value, new.rect, new.groups(), new.alive()) == (5, coin.rect, [], False)
    assert (coins.sprites(), coin.alive()) == ([coin], True)
    with pytest.raises(TypeError, match=r"Gem\(x=1\)"):
        type("Gem", (Looks, Sprite, tw.Entity), {})(1)


def test_prediction_leaves_no_sprite_in_a_group_and_a_rewind_takes_none_out():
    everything = Group()

    class Drawn(tw.Entity, Sprite):
        def __post_init__(self):
            self.add(everything)

    class Shot(Drawn):
        age: int = 0

        def step(self, dt):
            self.age += 1
            if self.age > 20:
                self.kill()

    class Gunner(Drawn):
        def control(self, controls, dt):
            self.world.as_seen_by(self.owner).all(Drawn)
            if controls.dx:
                self.world.spawn(Shot(), owner=self.owner)

    def play(client):
        return Controls(dx=client.stats.frames % 9 == 0)

    sim, client = joined(game_with(Gunner, Shot), "bad", play)
    for _ in range(20):
        sim.run(0.1)
        assert set(everything) == {*sim.game.world.all(Drawn), *client.view.all(Drawn)}
    assert client.view.all(Shot)


def test_a_rollback_puts_a_sprite_back_in_its_groups_and_takes_an_undone_one_out():
    class Coin(tw.Entity, Sprite):
        pass

    class Miner(tw.Entity):
        def control(self, controls, dt):
            if controls.dx:
                self.world.all(Coin)[0].kill()
                self.world.spawn(Coin(self.game.coins))

    class Mine(game_with(Miner, Coin)):
        def __post_init__(self):
            self.coins = Group()

        def on_start(self):
            for _ in range(3):
                self.world.spawn(Coin(self.coins))

    sim = Simulation(Mine, mode="rollback", players=2)
    link = Link(rtt=0.15)
    peers = [sim.join(link, lambda peer: Controls(dx=peer.stats.frames // 5 % 2)) for _ in "ab"]
    sim.run(2)
    for _ in range(20):
        sim.run(0.05)
        for game in (peer.simulated for peer in peers):
            assert set(game.coins) == set(game.world.all(Coin))
    assert all(peer.stats.corrections for peer in peers)


@pytest.mark.parametrize("order", [1, -1])
def test_a_base_that_cannot_mix_is_told_what_to_do(order):
    class BasicSprite:
        __slots__ = ("_position", "_texture")  # as arcade's has

    with pytest.raises(tw.DeclarationError, match=r"BasicSprite.*local attribute.*__post_init__"):

        class Hero(*(tw.Entity, BasicSprite)[::order]):
            pass


def test_a_sprite_whose_copies_would_be_blank_or_still_is_warned_of():
    class Coin(tw.Entity, Sprite):
        def __init__(self):
            super().__init__()
            self.image = pygame.Surface((8, 8))
            self.rect = self.image.get_rect()

    with pytest.warns(UserWarning, match="Coin") as caught:
        type("Game", (tw.Game,), {"entities": (Coin,)})
    rect, image = (str(each.message) for each in caught)
    assert "'rect: pygame.Rect'" in rect
    assert "Set it in __post_init__" in image
