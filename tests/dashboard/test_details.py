"""What a room's details say of its ticks, its violations and its entities."""

import json
import math

import pytest
from dashboards import STEPS, Club, Marker, Operator, Tag
from support import joined, run_until

from tickwire.game.account import Account, Ticket
from tickwire.server.room import Room


def violators(sim):
    return {
        (each["player"], each["name"]) for each in sim.server.overview("").details["violations"]
    }


def break_the_rate(sim, client, name):
    for _ in range(3):
        client.game.introduce(name)
    sim.run(0.5)


@pytest.mark.parametrize("last_name", ["Red", "Renamed"])
def test_a_violation_names_a_player_who_left_before_anyone_looked(last_name):
    sim, client = joined(Club)
    break_the_rate(sim, client, "Red")
    (player,) = sim.game.players
    player.owned(Tag)[0].name = last_name
    client.close()
    run_until(sim, lambda: not sim.game.players)
    assert violators(sim) == {("1", last_name)}


def test_a_violation_has_the_name_that_the_table_of_players_has():
    sim, red = joined(Club)
    nameless = sim.join()
    run_until(sim, lambda: nameless.connected)
    break_the_rate(sim, red, "Red")
    break_the_rate(sim, nameless, "")
    assert violators(sim) == {("1", "Red"), ("2", "")}
    sim.game.players[0].owned(Tag)[0].name = "x" * 1000
    players = sim.server.overview("").details["players"]
    assert violators(sim) == {(each["id"], each["name"]) for each in players}
    assert players[0]["name"] == "x" * 397 + "..."


def test_a_player_with_no_name_in_the_game_is_named_by_their_account():
    sim, client = joined(Club)
    sim.game.players[0].ticket = Ticket(Account("7", "ada"))
    break_the_rate(sim, client, "")
    client.close()
    run_until(sim, lambda: not sim.game.players)
    assert violators(sim) == {("1", "ada")}


def test_a_player_who_is_kicked_for_a_violation_is_named():
    class Strict(Club):
        def on_violation(self, player, violation):
            player.owned(Tag)[0].name = ""
            self.kick(player, "too fast")

    sim, client = joined(Strict)
    sim.game.world.spawn(Tag(name="Red"), owner=sim.game.players[0])
    break_the_rate(sim, client, "")
    assert not sim.game.players and violators(sim) == {("1", "Red")}


def test_an_entity_with_no_finite_position_is_not_plotted():
    sim, _ = joined(Club)
    for _ in range(3):
        sim.game.world.spawn(Marker())
    columns = sim.game.world.columns(Marker)
    columns.x[:], columns.y[:] = (math.nan, 2, 3), (1, math.inf, 4)
    details = json.loads(json.dumps(sim.server.overview("").details, allow_nan=False))
    (markers,) = [each for each in details["types"] if each["name"] == "Marker"]
    assert (markers["count"], markers["dots"]) == (3, [[3, 4, "0"]])


class Measured(Club):
    def on_start(self):
        Room.tick_steps = lambda room: STEPS  # This runs in the worker, and ends with it.


@pytest.mark.processes
def test_tick_steps_come_from_a_room_in_a_worker():
    with Operator(Measured, workers=2) as operator:
        operator.join("a")
        assert operator.states("a")[0]["details"]["tick_steps"] == STEPS
