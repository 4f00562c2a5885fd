from itertools import pairwise

import pytest
from contact_game import SIZE, SPEED, Coin, Keys, Walker, walking
from internals import link_of
from support import frames

import tickwire as tw
from tickwire.testing import Link

STEADY = Link(rtt=0.15)
STEP = SPEED / 60


class Runner(Walker):
    predicted_by = "all"


def places(client):
    return [each.x for each in client.view.all(Walker)]


@pytest.mark.parametrize("send_rate", [60, 20])
@pytest.mark.parametrize("walker", [Walker, Runner])
def test_a_pushed_player_is_never_drawn_overlapping_on_either_screen(walker, send_rate):
    sim, pusher, pushed = walking([0, 300], walker, send_rate=send_rate)
    for dx, seconds in [(1, 3), (0, 0.5), (1, 1.5)]:
        pusher.update(Keys(dx=dx))
        for _ in frames(sim, seconds):
            for client in (pusher, pushed):
                left, right = places(client)
                assert right - left > SIZE - 2
    assert places(pushed)[1] > 550
    assert pusher.stats.corrections <= 2 and pushed.stats.corrections <= 5


def test_a_steady_input_is_guessed_exactly_and_costs_no_exact_values():
    sim, runner, watcher = walking([0, -50], Runner, link=STEADY)
    runner.update(Keys(dx=1))
    sim.run(1)
    corrections, exact = watcher.stats.corrections, link_of(watcher).receiver.replicas[1].exact_tick
    sim.run(2)
    assert watcher.stats.corrections == corrections == 1
    assert link_of(watcher).receiver.replicas[1].exact_tick == exact


def test_a_player_who_stops_is_not_drawn_far_past_the_spot():
    sim, runner, watcher = walking([300, 0], Runner)
    for _ in range(3):
        runner.update(Keys(dx=1))
        drawn = [places(watcher)[0] for _ in frames(sim, 1)]
        runner.update(Keys())
        drawn += [places(watcher)[0] for _ in frames(sim, 0.7)]
        spot = sim.game.world.all(Walker)[0].x
        assert drawn[-1] == pytest.approx(spot)
        assert max(drawn) - spot < SPEED * 0.15 < SPEED * watcher.stats.lead
        assert max(abs(b - a) for a, b in pairwise(drawn)) < 3 * STEP


def test_a_type_with_momentum_is_drawn_in_the_present():
    class Car(Runner):
        speed: float = 0

        def control(self, controls, dt):
            self.speed += (controls.dx * 400 - self.speed) * dt
            self.x += self.speed * dt

    sim, driver, watcher = walking([500, 0], Car, link=STEADY)
    driver.update(Keys(dx=1))
    sim.run(2)
    assert places(watcher)[0] == pytest.approx(places(driver)[0], abs=8)


def test_inputs_go_only_to_those_who_predict_and_without_their_private_parts():
    class Voter(Walker):
        stamina: int = tw.field(audience="owner")
        hand: list[int] = tw.field(audience="owner")

        def control(self, controls, dt):
            self.stamina += controls.dx
            if controls.dx:
                self.hand[0] += 1

    sim, voter, near, far = walking([0, 100, 1000], Voter, link=STEADY)
    sim.game.world.all(Voter)[0].hand = [0]
    sim.run(0.5)
    voter.update(Keys(dx=1, vote=7))
    sim.run(1)
    assert link_of(near).receiver.replicas[1].input == (1, 0)
    assert link_of(far).receiver.replicas[1].input == ()
    assert [each.predicts(each.view.get(1)) for each in (voter, near, far)] == [True, True, False]
    assert (near.view.get(1).stamina, near.view.get(1).hand) == (0, [])
    assert voter.view.get(1).stamina > 50
    assert near.stats.corrections == 0


def test_a_bot_is_predicted_and_draws_the_same_random_numbers():
    class Drunk(Runner):
        def control(self, controls, dt):
            self.x += controls.dx * self.game.random.random()

    sim, client = walking([0, 500], Drunk, link=STEADY)[:2]
    sim.game.on_join = lambda player: sim.game.world.spawn(Drunk(x=900), owner=player)
    sim.game.add_bot(lambda player: Keys(dx=1))
    sim.run(2)
    assert client.view.all(Drunk)[2].x > 950 and client.stats.corrections == 0


@pytest.mark.parametrize("seed", [1, 2])
def test_a_coin_goes_on_the_frame_that_it_is_touched_and_stays_gone(seed):
    sim, client = walking([0], seed=seed)
    coins = {sim.game.world.spawn(Coin(x=150 + 70 * n)).id: 150 + 70 * n for n in range(8)}
    client.update(Keys(dx=1))
    sim.run(0.4)
    for _ in frames(sim, 3.5):
        (x,) = places(client)
        left = {coin.id for coin in client.view.all(Coin)}
        assert left >= {id for id, at in coins.items() if at - x > SIZE + 2 * STEP}
        assert not left & {id for id, at in coins.items() if at - x < SIZE}
    assert client.view.all(Walker)[0].coins == 8 and client.stats.corrections == 0


def test_a_coin_comes_back_if_the_server_disagrees():
    sim, client = walking([0], link=STEADY)
    coin = sim.game.world.spawn(Coin(x=40))
    sim.run(0.5)
    client.update(Keys(dx=1))
    sim.run(0.08)
    client.update(Keys())
    sim.game.world.all(Walker)[0].teleport(x=-30)
    assert client.view.get(coin.id) is None
    sim.run(0.5)
    assert client.view.get(coin.id).x == 40 and client.view.all(Walker)[0].coins == 0


def test_a_wrongly_predicted_push_of_something_at_rest_is_undone_exactly():
    class Crate(tw.Entity):
        predicted_by = "all"

        x: float = tw.field(step=1)

    class Clumsy(Walker):
        def control(self, controls, dt):
            for crate in self.world.all(Crate) if not self.world.is_authority else ():
                crate.x += controls.dx

    sim, client = walking([0], Clumsy, [Crate])
    sim.game.world.spawn(Crate(x=3.14159))
    sim.run(1)
    client.update(Keys(dx=1))
    sim.run(0.1)
    client.update(Keys())
    assert client.view.all(Crate)[0].x > 6
    sim.run(1)
    assert client.view.all(Crate)[0].x == 3.14159


@pytest.mark.parametrize("predicted_by", [tw.Near(5000), "all"])
def test_things_at_rest_cost_no_bytes(predicted_by):
    gem = type("Gem", (Coin,), {"predicted_by": predicted_by})
    rates = []
    for count in (0, 300):
        sim, client = walking([0], others=[gem], link=STEADY)
        for n in range(count):
            sim.game.world.spawn(gem(x=50 + n * 1.001))
        sim.run(1)
        before = client.stats.bytes_down
        sim.run(1)
        rates.append(client.stats.bytes_down - before)
        assert sum(map(client.predicts, client.view.all(gem))) == count
    assert rates[1] <= rates[0] * 1.02


def test_more_moving_things_than_fit_in_a_packet_are_all_checked():
    class Dust(Coin):
        predicted_by = "all"

    sim, client = walking([0], others=[Dust])
    specks = [sim.game.world.spawn(Dust(x=100 + n)) for n in range(250)]
    for frame in frames(sim, 1):
        for speck in specks[frame % 2 :: 2] if frame < 20 else ():
            speck.x += sim.game.random.random() * 1000
    sim.run(0.5)
    assert [each.x for each in client.view.all(Dust)] == [each.x for each in specks]


def test_stated_outright_the_owner_predicts_what_has_no_control():
    class Pet(tw.Entity):
        predicted_by = "owner"

        age: int = 0

        def step(self, dt):
            self.age += 1

    sim, owner, other = walking([0, 500], others=[Pet], link=STEADY)
    pet = sim.game.world.spawn(Pet(), owner=sim.game.players[0])
    sim.run(1)
    assert other.view.get(pet.id).age < pet.age < owner.view.get(pet.id).age
    assert owner.stats.corrections == 0


def test_a_shot_is_judged_in_the_present_only_for_what_the_shooter_predicts():
    sim = walking([0, -100, 1000], link=STEADY)[0]
    walker, (_, second, third) = sim.game.world.all(Walker)[0], sim.game.players
    assert sim.game.world.as_seen_by(second).get(walker.id) is walker
    assert sim.game.world.as_seen_by(third).get(walker.id) is not walker


def test_near_needs_a_radius_and_a_position():
    with pytest.raises(tw.DeclarationError, match="positive number"):
        tw.Near(0)
    with pytest.raises(tw.DeclarationError, match="Near needs a position"):
        type("Score", (tw.Entity,), {"predicted_by": tw.Near(5)})


def test_a_player_who_turns_round_is_never_drawn_much_faster_than_they_run():
    sim, runner, watcher = walking([0, 0], Runner)
    sim.game.world.all(Walker)[1].teleport(x=-40)
    drawn = []
    for dx in (1, -1, 1, -1):
        runner.update(Keys(dx=dx))
        drawn += [places(watcher)[0] for _ in frames(sim, 0.4)]
    assert max(abs(b - a) for a, b in pairwise(drawn)) < 3 * STEP


def test_a_wrongly_guessed_pick_up_is_faded_back():
    class Flag(Coin):
        predicted_by = "all"

    class Bearer(Runner):
        def control(self, controls, dt):
            self.x += controls.dx * SPEED * dt
            for flag in self.world.all(Flag):
                if abs(flag.x - self.x) < 5:
                    flag.attach(self)

    sim, runner, watcher = walking([0, -300], Bearer, [Flag], link=STEADY)
    flag = sim.game.world.spawn(Flag(x=115))
    sim.run(0.5)
    drawn = []
    for dx in (1, -1):
        runner.update(Keys(dx=dx))
        drawn += [watcher.view.get(flag.id).x for _ in frames(sim, 0.5)]
    assert max(drawn) > 125 and drawn[-1] == flag.x == 115
    assert max(abs(b - a) for a, b in pairwise(drawn)) < 2 * STEP


@pytest.mark.parametrize("is_reached", [True, False])
def test_a_far_coin_is_taken_once_by_a_guessed_player_or_else_comes_back(is_reached):
    sim, runner, watcher = walking([500, 0], Runner, link=STEADY)
    coin = sim.game.world.spawn(Coin(x=645))
    sim.run(0.5)
    counts, is_there = [], []
    for dx, seconds in ((1, 1 if is_reached else 0.5), (0, 1.2)):
        runner.update(Keys(dx=dx))
        for _ in frames(sim, seconds):
            counts.append(watcher.view.all(Runner)[0].coins)
            is_there.append(watcher.view.get(coin.id) is not None)
    assert max(counts) == 1 and counts[-1] == is_reached and watcher.stats.corrections == 2
    assert [now for before, now in pairwise(is_there) if now != before] == [False, True][
        : 2 - is_reached
    ]
