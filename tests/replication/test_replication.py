import random

import pytest
from arena import Arena, Controls, Rock, Ship
from support import joined, own, run_until

import tickwire as tw
from tickwire.testing import Link, Simulation


def test_the_example_from_the_readme():
    sim = Simulation(Arena, seed=1)
    link = Link(rtt=0.15, jitter=0.02, loss=0.05)
    client = sim.join(link, play=lambda client: Controls(dx=1), fps=60)
    assert (client.connected, client.player, client.view.all(Ship)) == (False, None, [])
    sim.run(5.0)
    assert sim.game.world.all(Ship)[0].x > 20


def test_a_late_joiner_connects_to_a_whole_world():
    sim = Simulation(Arena)
    sim.game.round = 7
    rng = random.Random(1)
    rocks = [sim.game.world.spawn(Rock(x=rng.randrange(10**6))) for _ in range(3000)]
    rocks[0].data = rng.randbytes(300_000)
    sim.run(1)
    client = sim.join(Link(rtt=0.15, jitter=0.02, loss=0.05, mtu=1280))
    run_until(sim, lambda: client.connected or client.view.all(Rock))
    assert client.connected
    assert client.game.round == 7
    assert [(r.id, r.x, r.data) for r in client.view.all(Rock)] == [
        (r.id, r.x, r.data) for r in rocks
    ]


def test_ownership_and_audiences():
    sim, first = joined(link="typical")
    second = sim.join(Link.named("typical"))
    sim.run(2)
    ship = sim.game.world.all(Ship)[0]
    ship.ammo = 5
    sim.run(1)
    assert [c.view.get(ship.id).ammo for c in (first, second)] == [5, 30]
    assert [player.id for player in second.game.players] == [first.player.id, second.player.id]
    assert second.view.get(ship.id).owner is second.game.players[0]

    ship.owner = sim.game.players[1]
    sim.run(1)
    assert [c.view.get(ship.id).ammo for c in (first, second)] == [30, 5]
    assert second.view.get(ship.id).owner is second.player


def test_hidden_fields_change_no_byte_that_others_are_sent():
    class Spy(tw.Entity):
        plan: str = tw.field(default="none", audience="server")
        cash: int = tw.field(audience="owner")

    class Spies(tw.Game):
        entities = (Spy,)

    def bytes_sent(scheming):
        link = Link()
        sim, client = joined(Spies, link)
        spy = sim.game.world.spawn(Spy(), owner=sim.game.add_bot())
        for n in range(60):
            if scheming:
                spy.plan, spy.cash = "x" * n, n**3
            sim.run(1 / 60)
        assert (client.view.get(spy.id).plan, client.view.get(spy.id).cash) == ("none", 0)
        return link.bytes_down

    assert bytes_sent(True) == bytes_sent(False)


def test_what_a_leaver_still_owns_is_despawned():
    class Keeping(Arena):
        def on_leave(self, player):
            self.world.all(Rock)[0].owner = None

    sim, client = joined(Keeping)
    (player,) = sim.game.players
    kept, _ = (sim.game.world.spawn(Rock(), owner=player) for _ in range(2))
    client.close()
    sim.run(1)
    assert (sim.game.world.all(tw.Entity), sim.game.players) == ([kept], ())
    assert (player.id, player.connected) == (client.player.id, False)


def test_an_entity_at_rest_costs_nothing():
    def bytes_a_second(count):
        link = Link()
        sim, _ = joined(link=link)
        for n in range(count):
            sim.game.world.spawn(Rock(x=n))
        sim.run(3)
        before = link.bytes_down
        sim.run(1)
        return link.bytes_down - before

    assert bytes_a_second(500) == pytest.approx(bytes_a_second(0), abs=30)


@pytest.mark.slow
def test_a_change_after_70000_idle_ticks_arrives():
    class Fast(Arena):
        tick_rate = 1000
        send_rate = 20

    sim, client = joined(Fast)
    rock = sim.game.world.spawn(Rock(x=1))
    sim.run(71)
    rock.x = 2
    sim.run(1)
    assert client.view.get(rock.id).x == 2


def test_a_value_that_returns_to_an_acknowledged_one_arrives():
    link = Link(rtt=0.05)
    sim, client = joined(link=link)
    rock = sim.game.world.spawn(Rock(x=1))
    sim.run(1)
    link.up.loss, rock.x = 1, 2
    sim.run(0.5)
    assert client.view.get(rock.id).x == 2
    link.down.loss, rock.x = 1, 1
    sim.run(0.5)
    link.loss = 0
    sim.run(1)
    assert client.view.get(rock.id).x == 1


def test_with_late_acks_and_reordering_each_snapshot_is_the_servers_at_that_tick():
    truth, compared = {}, set()

    class Wander(Arena):
        def step(self, dt):
            for rock in self.world.all(Rock):
                rock.speed = self.random.choice([0, 0, rock.speed, self.random.uniform(-99, 99)])
            truth[self.tick] = [rock.x for rock in self.world.all(Rock)]

    def play(client):
        if client.connected:
            compared.add(client.view.time)
            seen = [rock.x for rock in client.view.all(Rock)]
            assert seen == pytest.approx(truth[client.view.time], abs=0.00501)

    sim = Simulation(Wander)
    for _ in range(20):
        sim.game.world.spawn(Rock())
    client = sim.join(Link(rtt=0.5, jitter=0.24, loss=0.2, duplicate=0.2), play)
    client.tuning.interpolation = False
    sim.run(20)
    assert len(compared) > 150


def test_a_large_value_arrives_whole_and_then_as_patches():
    link = Link.named("typical")
    sim, client = joined(link=link)
    data = bytearray(random.Random(1).randbytes(200_000))
    rock = sim.game.world.spawn(Rock(data=data))
    run_until(sim, lambda: client.view.get(rock.id))
    assert client.view.get(rock.id).data == data
    before = link.bytes_down
    for at in range(0, 200_000, 20_000):
        data[at] ^= 1
        rock.data = data
        sim.run(0.5)
    sim.run(1)
    assert client.view.get(rock.id).data == data
    assert link.bytes_down - before < 20_000


def test_a_field_rate_limits_changes_and_the_last_one_arrives():
    class Clock(tw.Game):
        often: int
        seldom: int = tw.field(rate=2)
        running = True

        def step(self, dt):
            self.often = self.seldom = self.often + self.running

    seen = set()
    sim, client = joined(Clock, play=lambda client: seen.add(client.game.seldom))
    seen.clear()
    sim.run(5)
    assert 10 <= len(seen) <= 11
    sim.game.running = False
    sim.run(1)
    assert client.game.seldom == sim.game.often


def test_within_a_budget_every_entity_gets_its_turn():
    class Tight(Arena):
        send_budget = 6000

        def step(self, dt):
            for rock in self.world.all(Rock):
                rock.x = self.tick + self.random.random() * 10

    link = Link(rtt=0.05)
    sim, client = joined(Tight, link)
    for _ in range(600):
        sim.game.world.spawn(Rock())
    sim.run(3)
    before = link.bytes_down
    sim.run(5)
    assert 5000 < (link.bytes_down - before) / 5 <= 6100
    assert len(client.view.all(Rock)) == 600
    assert min(rock.x for rock in client.view.all(Rock)) > sim.game.tick - 60


def test_the_widest_entity_with_the_worst_values_fits():
    fields = {f"n{n}": int for n in range(45)} | {f"f{n}": float for n in range(45)}
    fields |= {f"b{n}": bytes for n in range(4)}
    control = {"control": lambda self, controls, dt: None}
    wide = type("Wide", (tw.Entity,), {"__annotations__": fields, **control})

    class Wides(tw.Game):
        controls = Controls
        entities = (wide,)

    sim, client = joined(Wides, Link(rtt=0.1, mtu=1228))
    rng = random.Random(1)
    entity = sim.game.world.spawn(wide(), owner=sim.game.players[0])
    draw = {
        int: lambda: rng.randrange(-(2**63), 2**63),
        float: lambda: rng.uniform(-4e12, 4e12),
        bytes: lambda: rng.randbytes(11),
    }
    for _ in range(30):
        for name, kind in fields.items():
            setattr(entity, name, draw[kind]())
        sim.run(0.1)
    sim.run(1)
    for name, kind in fields.items():
        value = getattr(entity, name)
        assert getattr(own(client, wide), name) == (
            pytest.approx(value) if kind is float else value
        )


def test_bots_are_players_with_no_connection():
    sim, client = joined()
    bot = sim.game.add_bot(
        lambda bot: Controls(dx=1, fire=True) if sim.game.tick % 30 == 0 else None
    )
    sim.run(2)
    ship = client.view.all(Ship)[1]
    assert (ship.owner.id, bot.connected) == (bot.id, False)
    assert ship.x > 5
    assert ship.shots in (3, 4)
    sim.game.kick(bot)
    sim.run(1)
    assert client.view.all(Ship) == [own(client)]


def test_the_order_of_a_tick():
    calls = []

    class Piece(tw.Entity):
        def control(self, controls, dt):
            if self.world.is_authority:
                calls.append(f"control {self.id}")

        def step(self, dt):
            if self.world.is_authority:
                calls.append(f"step {self.id}")

    class Another(Piece):
        pass

    class Ordered(tw.Game):
        controls = Controls
        entities = (Another, Piece)

        def on_leave(self, player):
            calls.append("leave")

        def step(self, dt):
            calls.append("game")

        @tw.rpc("server")
        def poke(self):
            calls.append("rpc")

    sim, client = joined(Ordered)
    for cls in (Piece, Another, Piece):
        sim.game.world.spawn(cls(), owner=sim.game.players[0])
    client.game.poke()
    client.update()
    sim.game.kick(sim.game.add_bot())
    calls.clear()
    sim.run(1 / 60)
    phases = [f"{phase} {id}" for phase in ("control", "step") for id in (1, 2, 3)]
    assert calls == ["leave", "rpc", *phases, "game"]
