import json
import os
import re
import sys
from collections import Counter

import display
import pytest
from support import frames, joined, own, play_until, run_until, tickwire

import tickwire as tw
from tickwire.demos.chat import Card, heard
from tickwire.demos.deathmatch import level
from tickwire.demos.deathmatch.entities import Fighter
from tickwire.demos.deathmatch.game import Deathmatch
from tickwire.demos.hockey.game import Hockey, Mallet
from tickwire.demos.saucers.entities import Breed, Controls, Core, Saucer, Ship
from tickwire.demos.saucers.game import Saucers
from tickwire.demos.skirmish.game import Skirmish, Unit
from tickwire.testing import Link, Simulation


def test_a_match_of_bots_and_a_client_goes_through_the_waves():
    sim, client = joined(Saucers(bots=2), "bad", lambda c: c.player and c.game.autopilot(c.player))
    run_until(sim, lambda: client.game.wave == 5, limit=240)
    assert all(card.score > 0 for card in client.view.all(Card))


def test_with_no_defence_the_cores_are_lost_and_the_game_begins_again():
    sim = Simulation(Saucers, seed=2)
    run_until(sim, lambda: "gone" in sim.game.banner, limit=300)
    sim.run(8)
    assert (sim.game.wave, len(sim.game.world.all(Core))) == (1, 6)


def test_bots_make_room_for_sixteen_players():
    sim = Simulation(Saucers(bots=3))
    clients = []
    for _ in range(17):
        clients.append(sim.join(fps=20))
        sim.run(0.4)
    assert [client.connected for client in clients] == [True] * 16 + [False]


def test_names_and_chat_are_cleaned():
    sim, client = joined(Saucers)
    client.game.introduce(" R\0ed\n" + "a" * 99)
    client.game.say("\x1bhi")
    chat = [line for _ in frames(sim, 1) for line in heard(client)]
    assert chat[-1] == ("Red" + "a" * 13, "hi")


def test_the_beam_needs_lag_compensation():
    def hit_rate(compensate):
        def play(client):
            for saucer in client.view.all(Saucer)[:1]:
                ship = own(client, Ship)
                return Controls(aim=ship.bearing(saucer), beam=True, compensate=compensate)
            return None

        sim, _ = joined(Saucers(pause=999), "bad", play)
        for _ in range(12):
            saucer = sim.game.world.spawn(Saucer(x=100, y=100, breed=Breed.HUNTER, toughness=99))
            sim.run(2)
            sim.game.world.despawn(saucer)
        return sim.game.hits / sim.game.shots

    assert hit_rate(False) < 0.7 < 0.9 < hit_rate(True)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_the_demo_says_so_and_plays_headless():
    environment = {k: v for k, v in os.environ.items() if "DISPLAY" not in k and "SDL" not in k}
    result = tickwire("demo", "--seconds", 1, env=environment)
    assert result.returncode == 0
    assert re.search(r"no display.*3 players.*RTT.*kB/s", result.stdout, re.DOTALL)


@pytest.mark.window
@display.needed
def test_a_player_in_a_real_window_flies_and_chats():
    with tw.host(Saucers(pause=999), 0) as host, display.Display() as screen:
        options = "--join", host.invite, "--name", "Red", "--link", "bad", "--seconds", 90
        window = screen.python("-m", "tickwire", "demo", *options)
        play_until(lambda: ("", "Red has joined") in heard(host), host, limit=60)
        (ship,) = [s for s in host.view.all(Ship) if host.game.card_of(s.owner).name == "Red"]
        screen.keys("mousemove 600 300 key p i l 6 8 7 n n keydown a")
        play_until(lambda: ship.x < 100, host)
        screen.keys("keyup a key Return sleep 0.5 key h i Return")
        play_until(lambda: ("Red", "hi") in heard(host), host)
        screen.keys("key Escape")
        assert window.wait(30) == 0


@pytest.mark.slow
def test_a_deathmatch_is_won_and_nobody_is_drawn_in_a_wall():
    def play(client):
        for fighter in client.view.all(Fighter):
            assert level.tile_at(fighter.x, fighter.y) in level.FLOOR
        return client.player and client.game.autopilot(client.player)

    sim, client = joined(Deathmatch(bots=3), "awful", play)
    run_until(sim, lambda: client.game.winner, limit=400)
    assert own(client, Card).score > 0
    sim.run(6)
    assert not client.game.winner


@pytest.mark.slow
@pytest.mark.parametrize(("compensate", "least", "most"), [(True, 0.97, 1), (False, 0, 0.5)])
def test_the_hits_that_a_fighter_sees_are_confirmed(compensate, least, most):
    fates = Counter()

    def play(client):
        for event in client.events:
            if isinstance(event, tw.Confirmed | tw.Cancelled) and event.effect.name == "splash":
                fates[type(event)] += event.effect.source is own(client, Fighter)
        controls = client.player and client.game.autopilot(client.player)
        if controls:
            controls.compensate = compensate
        return controls

    sim, _ = joined(Deathmatch(bots=1), "bad", play)
    for _ in range(900):
        for fighter in sim.game.world.all(Fighter):
            fighter.health = 1000
        sim.run(0.1)
    assert fates.total() > 50
    assert least <= fates[tw.Confirmed] / fates.total() <= most


def test_the_deathmatch_plays_headless():
    result = tickwire("demo", "deathmatch", "--headless", "--seconds", 1)
    assert "3 players" in result.stdout


def autopilot(client):
    return client.player and client.game.autopilot(client.player)


@pytest.mark.parametrize("mode", ["server", "rollback", "lockstep"])
def test_saucers_runs_in_every_mode(mode):
    sim = Simulation(Saucers(bots=1), seed=1, mode=mode)
    players = [sim.join(Link.named("typical"), autopilot) for _ in range(2)]
    sim.run(20)
    for player in players:
        assert (player.connected, player.game.wave > 0) == (True, True)
        assert [card.score > 0 for card in player.view.all(Card)] == [True] * 3


def test_hockey_is_played_to_goals_and_the_bot_makes_room():
    sim = Simulation(Hockey(bots=1), seed=1, mode="rollback")
    peers = [sim.join(Link.named("bad"), autopilot) for _ in range(2)]
    run_until(sim, lambda: sum(peers[1].game.goals) >= 2, limit=120)
    assert sorted(mallet.side for mallet in peers[1].view.all(Mallet)) == [0, 1]
    assert len(peers[1].game.players) == 2


def test_skirmish_has_hundreds_of_units_that_fight():
    sim, fallen = Simulation(Skirmish(bots=1), seed=1, mode="lockstep"), []

    def play(peer):
        fallen.extend(event for event in peer.events if isinstance(event, tw.Despawned))
        return autopilot(peer)

    peers = [sim.join(Link.named("bad"), each, fps=30) for each in (play, autopilot)]
    sim.run(4)
    assert len(peers[1].view.all(Unit)) == 600
    sim.run(36)
    assert (len(fallen) > 100, peers[1].connected) == (True, True)


def test_skirmishs_autopilot_gives_its_orders_to_a_server():
    sim, _ = joined(Skirmish(bots=1, army=5), "typical", autopilot)
    sim.run(7)  # by when the bot and the client have each given one order
    assert [unit.selected for unit in sim.game.world.all(Unit)] == [True] * 10


def test_skirmish_takes_the_same_bandwidth_with_ten_units_as_with_a_thousand():
    result = json.loads(tickwire("bench", "lockstep", "--seconds", 20, "--json").stdout)
    small, large = result["armies"]
    assert (small["units"], large["units"]) == (10, 1000)
    assert small["kilobytes_per_second"] == large["kilobytes_per_second"] < 3
