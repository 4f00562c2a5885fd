"""The real backend inside the simulator."""

import asyncio
import gc
import os
import re
import subprocess
import sys
import threading

import pytest
from paths import DOCS

import tickwire as tw
from tickwire.backend import BackendError, Online, Queue, Rules
from tickwire.backend.simulation import SimulatedBackend
from tickwire.cluster.simulation import SimulatedWorld
from tickwire.testing import Link, Simulation


class Member(tw.Player):
    gold: int = -1


class Shop(tw.Game, Online):
    player_class, tick_rate, connection_timeout = Member, 20, 5
    motto: str = ""

    async def on_start(self) -> None:
        await self.backend.report(None)
        self.motto = "open"

    async def on_join(self, player: Member) -> None:
        if len(player.account.id) == 32:
            player.gold = (await self.backend.wallet(player.account.id)).get("gold", 0)

    async def on_leave(self, player: Member) -> None:
        if len(id := player.account.id) == 32:
            await self.backend.write(f"visit:{id}", wallets={id: {"visits": 1}})

    @tw.rpc("server")
    async def buy(self, order: int) -> str:
        id = self.caller.account.id
        try:
            await self.backend.write(f"buy:{id}:{order}", wallets={id: {"gold": -30}})
        except BackendError as error:
            return error.error
        return "bought"


class Duel(Shop):
    queue = Queue(name="duel")


class NewDuel(Duel):
    game_version = "2"


def whole_flow(seed):
    """Returns all that must be the same in each run."""
    sim = Simulation(Duel, seed, rooms=True)
    with SimulatedBackend(sim) as backend:
        red, blue = backend.player("Red"), backend.player()
        id = red.account.id
        red.add_friend(blue.account).result()
        blue.add_friend(red.account).result()
        red.new_lobby(seats=2).result()
        red.invite(blue.account).result()
        group = blue.accept_invitation(blue.invitations().result()[0]).result()
        assert len(group.members) == 2
        for each in (blue, red):
            each.leave_group().result()
        backend.server.write("gift", wallets={id: {"gold": 20}})
        searches = [each.find_match("duel") for each in (red, blue)]
        clients = [sim.join(Link(0.05, 0.01, 0.05), fps=20, ticket=each) for each in searches]
        match = searches[0].result()
        sim.run(1.5)
        game = sim.rooms[match.id]
        assert (game.motto, sorted(p.gold for p in game.players)) == ("open", [0, 20])
        receipt = game.backend.report(match.id, ranks=[1, 2], rewards={id: {"gold": 25}}).result()
        assert (receipt.rated, receipt.balances) == (True, {id: {"gold": 45}})
        orders = [clients[0].game.buy(order) for order in range(2)]
        sim.run(1)
        assert [each.result for each in orders] == ["bought", "insufficient_funds"]
        again = [each.rematch() for each in (red, blue)]
        second = again[0].result()
        assert second.id != match.id
        assert again[1].result().id == second.id
        sim.join(ticket=second.ticket)
        sim.run(1)
        assert [player.gold for player in sim.rooms[second.id].players] == [15]
        ledger = red.ledger().result()
        return repr((red.token, blue.token, group, match, second, ledger, game.tick, sim.now))


def test_the_whole_flow_is_the_same_for_a_seed_and_starts_no_thread():
    threads = set(threading.enumerate())
    assert whole_flow(1) == whole_flow(1) != whole_flow(2)
    assert set(threading.enumerate()) <= threads


@pytest.mark.processes
def test_a_run_does_not_depend_on_the_hash_seed():
    code = f"import runpy; print(runpy.run_path({__file__!r})['whole_flow'](1))"
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    runs = [
        subprocess.Popen(
            [sys.executable, "-c", code], env=env | {"PYTHONHASHSEED": n}, stdout=subprocess.PIPE
        )
        for n in "12"
    ]
    assert {run.communicate(timeout=60)[0].decode().strip() for run in runs} == {whole_flow(1)}


def test_a_write_whose_answer_is_lost_in_an_outage_takes_effect_once():
    with SimulatedBackend(sim := Simulation(Shop), latency=0.2) as backend:
        red = backend.player()
        red.new_party().result()
        saving = red.save("save", 1)
        sim.run(0.15)
        backend.take_down(3)
        sim.run(2.9)
        assert not (saving.done or backend.is_up)
        assert saving.result().etag == red.load("save").result().etag
        backend.take_down(40)
        with pytest.raises(BackendError, match="cannot reach the simulated backend"):
            red.wallet().result()
        sim.run(33)
        assert backend.servers[0].agent.listed
        assert len(red.group().result().members) == 1


def test_a_ban_puts_a_player_out_and_closing_finishes_with_the_backend_up():
    with Simulation(Shop) as sim:
        backend = SimulatedBackend(sim)
        players = [backend.player(), backend.player()]
        red, blue = (sim.join(ticket=each.ticket(backend.servers[0].id)) for each in players)
        sim.run(1)
        backend.server.ban(players[0].account.id, "cheating").result()
        sim.run(3)
        assert (red.error.cause, blue.connected, sim.game.motto) == ("banned", True, "open")
        backend.take_down()
    assert players[1].wallet().result() == {"visits": 1}
    assert players[1].servers().result() == []


def test_rooms_are_listed_and_joined_on_whichever_server_has_them():
    with SimulatedBackend(sim := Simulation(Shop, rooms=True), ping=0.05) as backend:
        other = backend.add_server(region="eu")
        red, blue = backend.player(), backend.player()
        assert [(s.region, s.ping) for s in red.servers().result()] == [
            ("eu", 0.02),
            ("default", 0.05),
        ]
        wanted = tw.NewRoom("Friday", {"map": "ice"}, password="secret")
        sim.join(ticket=red.join_room(wanted, region="eu"))
        sim.run(2)
        (room,) = blue.rooms({"map": "ice"}).result()
        client = sim.join(ticket=blue.join_room(room), room_password="secret")
        sim.run(1)
        assert (client.room, len(other.rooms["friday"].players), sim.rooms) == ("friday", 2, {})


def test_a_rolling_release_and_a_crashed_server():
    with SimulatedBackend(sim := Simulation(Duel, rooms=True)) as backend:
        old, new = backend.servers[0], backend.add_server(NewDuel)
        players = [backend.player(game=game) for game in (Duel, NewDuel, Duel, NewDuel)]
        searches = [each.find_match("duel") for each in players]
        clients = [
            sim.join(ticket=each, game=game, fps=10)
            for each, game in zip(searches, (Duel, NewDuel) * 2, strict=True)
        ]
        old.drain()
        sim.run(2)
        assert all(client.connected for client in clients)
        assert (len(old.rooms), len(new.rooms), old.is_running) == (1, 1, True)
        for client in clients[::2]:
            client.close()
        assert sim.run_until(lambda: not old.is_running, 15)
        new.crash()
        sim.run(1)
        assert [(s.id, s.ping) for s in players[1].servers().result()] == [(new.id, None)]
        sim.run(20)
        assert players[1].servers().result() == []
        assert clients[1].error
        assert players[1].wallet().result() == {}  # Its `on_leave` never ran.


def test_a_crashed_client_says_no_goodbye():
    with SimulatedBackend(sim := Simulation(Shop)) as backend:
        leader, closed, crashed = (backend.player() for _ in range(3))
        code = leader.new_party().result().code
        for each in (closed, crashed):
            each.join_group(code).result()
        sim.run(1)
        closed.close()
        backend.crash(crashed)
        for seconds, members in ((2, 2), (11, 1)):
            sim.run(seconds)
            assert len(leader.group().result().members) == members
        with pytest.raises(tw.UsageError, match="closed"):
            crashed.wallet()


class Pass(Rules):
    turn_seconds = 5

    def start(self, players, random):
        return random.randrange(players)

    def to_move(self, state):
        return [state]

    def move(self, state, seat, move, random):
        return 1 - seat

    def view(self, state, seat):
        return state

    def ranks(self, state):
        return None


def test_a_turn_runs_out_in_simulated_time():
    with SimulatedBackend(sim := Simulation(Shop), rules=[Pass]) as backend:
        red, blue = backend.player(), backend.player()
        id = red.new_turn_match("pass", [blue.account.id]).result().id
        blue.accept(id).result()
        for seconds, has_ended in ((4, False), (2, True)):
            sim.run(seconds)
            assert (red.turn_match(id).result().status == "ended") == has_ended


def test_a_ticket_that_a_test_makes_up_still_works():
    with SimulatedBackend(sim := Simulation(Duel)) as backend:
        ticket = tw.types.Ticket(tw.types.Account("id", "Red"), match="m", private=True)
        client, stranger = sim.join(ticket=ticket), sim.join()
        sim.run(3)
        assert (client.connected, stranger.error.cause) == (True, "ticket")
        assert backend.servers[0].agent.listed


def test_waiting_is_bounded_and_only_where_time_can_pass():
    with SimulatedBackend(sim := Simulation(Duel)) as backend:
        red, backend.longest_wait = backend.player("Red"), 2
        assert backend.player("Red").account == red.account
        with pytest.raises(TimeoutError, match="after 2 s of simulated time"):
            red.find_match("duel").result()

        async def read():
            return await red.wallet()

        began = sim.now
        assert asyncio.run(read()) == {}
        assert sim.now - began == pytest.approx(backend.latency)
        with pytest.raises(TypeError, match="a ticket is"):
            sim.join(ticket=red.wallet())
        with pytest.raises(ValueError, match="latency"):
            backend.latency = -1
        client = sim.join(play=lambda client: red.wallet().result())
        with pytest.raises(tw.UsageError, match="cannot pass inside game code"):
            sim.run(0.01)
        sim.freeze(client)


def test_what_cannot_have_a_backend_says_why():
    class Bare(tw.Game):
        pass

    class Plain(tw.Game):
        host_migration = True

    with pytest.raises(tw.UsageError, match="peers have no server"):
        SimulatedBackend(Simulation(Bare, mode="lockstep", players=2))
    with pytest.raises(tw.UsageError, match="world of zones"):
        SimulatedBackend(SimulatedWorld.__new__(SimulatedWorld))
    (hosted := Simulation(Plain)).join(host=True)
    with pytest.raises(tw.UsageError, match="host that can be replaced"):
        SimulatedBackend(hosted)
    with SimulatedBackend(sim := Simulation(Plain)):
        with pytest.raises(tw.UsageError, match="host that can be replaced"):
            sim.join(host=True)
        with pytest.raises(tw.UsageError, match="has a backend already"):
            SimulatedBackend(sim)


@pytest.mark.filterwarnings("error")
def test_one_that_is_never_closed_is_freed_quietly(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    backend = SimulatedBackend(Simulation(Duel))
    backend.player().find_match("duel")
    backend.sim.run(1)
    assert list(tmp_path.iterdir())
    del backend
    gc.collect()
    assert not (list(tmp_path.iterdir()) or caplog.records)


def test_the_example_in_the_docs():
    section = (DOCS / "backend.md").read_text("utf-8").partition("\n## Testing\n")[2]
    (code,) = re.findall(r"```python\n(.*?)```", section, re.S)
    exec(code, scope := {"__name__": "example"})
    assert scope["red"].wallet().result() == {"gold": 30}
