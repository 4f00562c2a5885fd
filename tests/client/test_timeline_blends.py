from itertools import pairwise

import pytest
from contact_game import Walker, walking
from support import frames

import tickwire as tw


class Cart(tw.Entity):
    predicted_by = tw.Near(150)

    x: float = tw.field(default=-500, step=0.01)
    laps: int = 0

    def step(self, dt):
        self.x += 4
        self.laps += 1


class OwnedCart(Cart):
    predicted_by = "owner"


def watch(sim, client, cart, seconds, each_frame=lambda frame: None):
    """Checks that it moves forward smoothly, and returns whether it was predicted, by turns."""
    drawn = []
    for frame in frames(sim, seconds):
        each_frame(frame)
        shown = client.view.get(cart.id)
        drawn.append((shown.x, shown.laps, client.predicts(shown)))
    assert all(0 < b[0] - a[0] < 8 for a, b in pairwise(drawn))
    changes = [b[2] for a, b in pairwise(drawn) if a[2] != b[2]]
    steady = [(a[1], b[1]) for a, b in pairwise(drawn) if not (a[2] and not b[2])]
    assert all(a <= b for a, b in steady), "a counter goes back only as prediction ends"
    return changes


@pytest.mark.parametrize("seed", [1, 2])
def test_something_that_passes_by_is_blended_in_and_out(seed):
    sim, client = walking([0], others=[Cart], seed=seed)
    cart = sim.game.world.spawn(Cart())
    sim.run(0.5)
    assert watch(sim, client, cart, 3.5) == [True, False]


def test_a_change_of_owner_is_blended():
    sim, client = walking([0], others=[OwnedCart])
    cart = sim.game.world.spawn(OwnedCart())
    sim.run(0.5)

    def give(frame):
        cart.owner = sim.game.players[0] if 10 <= frame < 70 else None

    assert watch(sim, client, cart, 2.2, give) == [True, False]


def test_switching_prediction_off_and_on_is_blended():
    sim, client = walking([0], others=[OwnedCart])
    cart = sim.game.world.spawn(OwnedCart(), owner=sim.game.players[0])
    sim.run(1)

    def switch(frame):
        client.tuning.prediction = not 10 <= frame < 70

    assert watch(sim, client, cart, 2.2, switch) == [False, True]


def test_a_teleport_as_prediction_ends_is_drawn_once():
    sim, client, _ = walking([0, 100])
    sim.game.world.all(Walker)[1].teleport(x=900)
    drawn = [client.view.all(Walker)[1].x for _ in frames(sim, 1)]
    assert drawn == sorted(drawn) and set(drawn) == {100, 900}
