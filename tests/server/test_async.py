"""Hooks and server RPCs that are `async def`, in the simulator."""

import asyncio
import logging
import threading
import time

import pytest
from support import run_until
from waiting_game import Purse, Vault

import tickwire as tw
from tickwire.testing import Link, Simulation


def vault(**namespace):
    return type("Vault", (Vault,), namespace)


def enter(sim, *given, **options):
    client = sim.join(*given, **options)
    run_until(sim, lambda: client.connected or client.error, limit=90)
    return client


def answered(sim, *requests):
    run_until(sim, lambda: all(request.status != "pending" for request in requests))
    return requests


def test_a_player_is_connected_and_their_calls_run_only_once_on_join_has_ended():
    sim = Simulation(Vault)
    client = sim.join()
    early = client.game.earn(5)
    sim.run(0.45)
    assert sim.game.log == [("joining", 1)]
    assert (client.connected, sim.game.players, early.status) == (False, (), "pending")
    assert sim.game.tick > 10
    answered(sim, early)
    assert client.connected
    assert sim.game.players[0].connected
    assert sim.game.world.all(Purse)[0].gold == 15


def test_on_join_sees_its_player_and_its_calls_reach_them():
    heard = []

    class Greeter(tw.Game):
        async def on_join(self, player):
            self.say.to(player)("welcome")
            await tw.sleep(0.3)
            self.say(f"{len(self.players)} here")

        def step(self, dt):
            if not self.players:
                self.say("empty")

        @tw.rpc("all")
        def say(self, text: str):
            heard.append(text)

    enter(sim := Simulation(Greeter))
    sim.run(0.5)
    assert heard == ["welcome", "1 here"]


@pytest.mark.parametrize(
    ("error", "reason"), [(tw.Refused("no entry"), "no entry"), (OSError("secret"), "try again")]
)
def test_on_join_can_refuse_after_a_wait_and_a_failure_refuses_too(error, reason):
    async def load(self, player):
        self.world.spawn(Purse(), owner=player)
        await tw.sleep(0.2)
        raise error

    client = enter(sim := Simulation(vault(load=load), raise_errors=False))
    sim.run(1)
    assert client.error.cause == "kicked"
    assert client.error.reason.endswith(reason)
    assert (sim.game.log, sim.game.world.all(Purse)) == ([("joining", 1)], [])


def test_a_join_may_outlast_the_connection_timeout_but_not_its_own(caplog):
    slow = vault(delay=25, async_join_timeout=30, async_stop_timeout=1)
    assert enter(Simulation(slow), Link.named("bad")).connected
    client = enter(Simulation(vault(delay=25, async_join_timeout=2)))
    assert "took too long" in client.error.reason
    assert "Vault.on_join was cut off for player 1" in caplog.text


def test_those_who_are_joining_count_for_max_players():
    sim = Simulation(vault(max_players=2))
    clients = [sim.join() for _ in range(3)]
    sim.run(2)
    assert sorted(str(each.error and each.error.cause) for each in clients) == [
        "None",
        "None",
        "full",
    ]


def test_each_handler_keeps_its_own_caller_and_is_answered_when_it_returns():
    sim = Simulation(Vault)
    first, second = enter(sim), enter(sim)
    slow, quick, refused = first.game.earn(1, 1.0), second.game.earn(2), second.game.earn(-1)
    answered(sim, quick, refused)
    assert (slow.status, quick.result, refused.reason) == ("pending", 2, "no debts")
    assert answered(sim, slow)[0].result == 1


def test_a_handler_begins_in_the_order_of_its_call_and_its_tasks_have_its_caller():
    class Ordered(tw.Game):
        def on_start(self):
            self.seen = []

        async def note(self, word):
            await asyncio.sleep(0.1)
            self.seen.append((word, self.caller.id))

        @tw.rpc("server")
        async def first(self):
            self.seen.append("first")
            await asyncio.gather(self.note("a"), asyncio.wait_for(self.note("b"), 5))

        @tw.rpc("server")
        def second(self):
            self.seen.append("second")
            self.start_task(self.note("c"))

    client = enter(sim := Simulation(Ordered))
    answered(sim, client.game.first(), client.game.second())
    sim.run(0.2)
    assert sim.game.seen[:2] == ["first", "second"]
    assert sorted(sim.game.seen[2:]) == [("a", 1), ("b", 1), ("c", 1)]


def test_a_player_who_comes_straight_back_waits_for_their_on_leave():
    sim, identity = Simulation(Vault), tw.Identity()
    client = enter(sim, identity=identity)
    client.game.earn(7, 1.0)
    client.close()
    sim.run(0.1)
    again = enter(sim, identity=identity)
    assert [what for what, _ in sim.game.log] == ["joining", "joined", "left", "joining", "joined"]
    assert [purse.gold for purse in again.view.all(Purse)] == [17]


def test_connecting_again_during_on_join_does_not_run_it_twice():
    sim, identity = Simulation(Vault), tw.Identity()
    first = sim.join(identity=identity)
    sim.run(0.2)
    assert enter(sim, identity=identity).connected
    assert (first.error.cause, sim.game.log) == ("replaced", [("joining", 1), ("joined", 1)])


def test_one_who_goes_during_on_join_still_has_on_leave():
    sim = Simulation(Vault)
    client = sim.join()
    sim.run(0.2)
    client.close()
    sim.run(2)
    assert sim.game.log == [("joining", 1), ("joined", 1), ("left", 1)]
    assert sim.game.world.all(Purse) == []


def test_sleep_is_in_game_time_and_asyncio_s_is_not():
    class Timed(tw.Game):
        tick_rate = 20

        async def wait(self, sleep):
            began = self.tick
            await sleep(1)
            return self.tick - began

    sim = Simulation(Timed)
    sim.game.time_scale = 0.5
    tasks = [sim.game.start_task(sim.game.wait(sleep)) for sleep in (tw.sleep, asyncio.sleep)]
    sim.run(3)
    assert [task.result() for task in tasks] == [40, 20]
    sim.game.time_scale = 0
    paused = sim.game.start_task(sim.game.wait(tw.sleep))
    sim.run(5)
    assert not paused.done()
    sim.close()
    assert paused.done()
    assert not paused.cancelled()


def test_threads_and_timers_give_the_same_run_every_time():
    def run(pause):
        class Threaded(Vault):
            async def load(self, player):
                await asyncio.to_thread(time.sleep, pause * player.id)
                await asyncio.sleep(self.random.random())
                self.log.append((player.id, self.tick))
                return 0

        sim = Simulation(Threaded, seed=3)
        for _ in range(3):
            sim.join(Link.named("bad"))
        sim.run(4)
        return sim.game.log

    assert len(run(0)) == 9
    assert run(0) == run(0.02)


def test_the_game_ticks_on_while_a_thread_is_blocked(monkeypatch):
    monkeypatch.setattr("tickwire.net.event_loop._THREAD_PATIENCE", 0.01)
    sim, gate = Simulation(Vault), threading.Event()
    task = sim.game.start_task(asyncio.to_thread(gate.wait, 30))
    sim.run(0.1)
    assert not task.done()
    gate.set()
    run_until(sim, task.done)
    assert task.result() is True


class Shelf(tw.Entity):
    count: int = 0
    items: list[int] = tw.field(default_factory=list)
    spot: tuple[float, float] = (0, 0)


class Touched(tw.Game):
    entities = (Shelf,)
    tiles: tw.Grid[int] = tw.grid(4, 4, max=9)

    @tw.rpc("all")
    def ping(self):
        pass


@pytest.mark.parametrize(
    "touch",
    [
        lambda game, shelf: setattr(shelf, "count", 1),
        lambda game, shelf: setattr(shelf, "spot", (1, 1)),
        lambda game, shelf: shelf.items.append(1),
        lambda game, shelf: game.tiles.__setitem__((1, 1), 1),
        lambda game, shelf: game.world.spawn(Shelf()),
        lambda game, shelf: game.world.despawn(shelf),
        lambda game, shelf: game.world.all(Shelf),
        lambda game, shelf: game.ping(),
        lambda game, shelf: game.add_bot(),
    ],
)
def test_touching_the_world_from_another_thread_raises(touch):
    sim = Simulation(Touched)
    shelf = sim.game.world.spawn(Shelf())
    sim.game.start_task(asyncio.to_thread(touch, sim.game, shelf))
    with pytest.raises(tw.UsageError, match="another thread"):
        sim.run(0.2)
    assert (shelf.count, shelf.items, shelf.spot, sim.game.tiles[1, 1]) == (0, [], (0, 0), 0)
    assert sim.game.world.all(Shelf) == [shelf]


def test_an_error_in_a_task_that_nobody_awaits_is_reported():
    async def fail():
        raise KeyError("lost")

    async def forget():
        asyncio.ensure_future(fail())  # noqa: RUF006

    sim = Simulation(Vault)
    sim.game.start_task(forget())
    with pytest.raises(KeyError, match="lost"):
        sim.run(0.2)


def test_a_hook_that_awaits_a_cancelled_task_is_logged(caplog):
    async def on_leave(self, player):
        (autosave := asyncio.create_task(tw.sleep(60))).cancel()
        await autosave

    with Simulation(vault(on_leave=on_leave)) as sim:
        enter(sim)
    assert "Vault.on_leave did not finish" in caplog.text


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_task_that_is_freed_while_it_waits_prints_nothing():
    async def wait():
        await tw.sleep(60)

    sim = Simulation(Vault)
    task = sim.game.start_task(wait())
    sim.run(0.1)
    # The collector finalizes a simulation's coroutines in any order. This is the innermost first.
    task.get_coro().cr_frame.f_locals["coroutine"].close()
    task.get_coro().close()


def test_on_start_ends_before_any_step_or_player_and_before_the_save_is_loaded(tmp_path):
    class Slow(Vault):
        visits: int = 0

        async def on_start(self):
            await tw.sleep(14)  # This is longer than a client waits for a silent server.
            self.visits, self.ready = 100, True

        def step(self, dt):
            assert self.ready

        def on_stop(self):
            self.visits += 1

    for expected in (100, 101):
        with Simulation(Slow, save=tmp_path / "slow.save") as sim:
            assert enter(sim, Link.named("typical")).game.visits == expected


def test_an_on_start_that_fails_or_hangs_turns_clients_away_and_saves_nothing(tmp_path, caplog):
    async def fails(self):
        await tw.sleep(0.5)
        raise OSError("no database")

    async def hangs(self):
        await asyncio.Event().wait()

    for on_start, logged in (fails, "no database"), (hangs, "Vault.on_start was cut off"):
        game = vault(on_start=on_start, async_join_timeout=2)
        with Simulation(game, save=tmp_path / "a.save", raise_errors=False) as sim:
            assert enter(sim).error.reason == "the room could not be started"
        assert logged in caplog.text
        assert not (tmp_path / "a.save").exists()


def test_closing_finishes_calls_then_on_leave_then_on_stop_and_then_saves(tmp_path):
    class Closing(Vault):
        total: int = 0

        async def on_stop(self):
            await tw.sleep(1)
            self.total = sum(self.stored.values())
            self.start_task(self.add_interest())

        async def add_interest(self):
            await asyncio.sleep(1)
            self.total += 1

    sim = Simulation(Closing, save=tmp_path / "a.save")
    client, late = enter(sim), sim.join()
    request = client.game.earn(5, 2.0)
    sim.run(0.2)
    sim.close()
    sim.run(0.5)
    assert (request.status, client.game.total) == ("confirmed", 25)
    assert late.error.cause == "closed"
    assert Simulation(Closing, save=tmp_path / "a.save").game.total == 26


def test_work_that_outlasts_the_stated_time_is_cut_off_and_logged(caplog):
    cleaned = []

    async def on_leave(self, player):
        try:
            await asyncio.Event().wait()
        finally:
            cleaned.append(player.id)

    def on_stop(self):
        cleaned.append("on_stop")

    sim = Simulation(vault(on_leave=on_leave, on_stop=on_stop, async_stop_timeout=3))
    request = enter(sim).game.earn(1, 100.0)
    sim.run(0.2)
    began = sim.now
    with caplog.at_level(logging.WARNING):
        sim.close()
    assert sim.now - began == pytest.approx(3, abs=0.1)
    assert cleaned == ["on_stop", 1]
    assert "Vault.earn, Vault.on_leave was cut off in the game" in caplog.text
    assert request.status != "confirmed"


def test_a_crash_during_on_join_runs_no_on_leave_at_the_restart(tmp_path):
    sim = Simulation(game := vault(delay=5), save=tmp_path / "a.save")
    enter(sim)
    sim.join()
    sim.run(4)
    restarted = Simulation(game, save=tmp_path / "a.save")
    restarted.run(6)
    assert restarted.game.log == [("left", 1)]
    assert restarted.game.world.all(Purse) == []


def test_a_bot_joins_through_an_async_hook_once_even_with_a_save(tmp_path):
    def on_start(self):
        while not self.players:
            self.add_bot()

    for _ in range(2):
        with Simulation(vault(on_start=on_start), save=tmp_path / "a.save") as sim:
            sim.run(1)
            assert len(sim.game.players) == len(sim.game.world.all(Purse)) == 1


def test_a_room_stays_until_its_work_is_done_and_a_newcomer_then_gets_a_new_one():
    paid = {}

    class Paying(Vault):
        async def on_stop(self):
            before = paid.get(self.room_name, 0)
            await tw.sleep(12)
            paid[self.room_name] = before + 100

    sim = Simulation(Paying, rooms=True)
    enter(sim, room="a").close()
    sim.run(1)
    old = sim.rooms["a"]
    assert enter(sim, room="a").connected
    assert paid == {"a": 100}
    assert sim.rooms["a"] is not old


@pytest.mark.parametrize("again", ["a", tw.NewRoom("a", {"round": 2})])
def test_a_closing_room_s_name_and_password_do_not_keep_a_newcomer_out(again):
    sim = Simulation(Vault, rooms=True)
    enter(sim, room=tw.NewRoom("a", {"round": 1}, password="old")).close()
    sim.run(0.2)
    assert "a" in sim.rooms
    assert enter(sim, room=again).connected
    assert sim.rooms["a"].room.options == getattr(again, "options", {})


def test_rooms_share_a_loop_but_each_runs_only_in_its_own_ticks():
    shared, ran = asyncio.Event(), []

    class Sharing(tw.Game):
        async def on_join(self, player):
            if self.room_name == "b":
                shared.set()
            await shared.wait()
            ran.append((self.room_name, self.tick))

        def step(self, dt):
            ran.append((self.room_name, self.tick, "step"))

    sim = Simulation(Sharing, rooms=True)
    first = sim.join(room="a")
    sim.run(0.51)
    enter(sim, room="b")
    run_until(sim, lambda: first.connected)
    woken = [at for at, entry in enumerate(ran) if len(entry) == 2]
    assert [ran[at + 1] for at in woken] == [(*ran[at], "step") for at in woken]
    assert len(woken) == 2


LIBRARY = """
import asyncio

class Pool:
    def __init__(self):
        self.rows, self.keeper = [], asyncio.create_task(self.keep())

    async def keep(self):
        await asyncio.gather(asyncio.Event().wait())

    async def insert(self, row):
        await asyncio.sleep(1)
        self.rows.append(row)
"""


def test_a_room_waits_for_the_tasks_that_it_creates_and_leaves_a_library_its_own():
    library, pools = {}, []
    exec(compile(LIBRARY, "site-packages/pool.py", "exec"), library)

    class Storing(tw.Game):
        async def on_start(self):
            pools.append(library["Pool"]())

        async def on_leave(self, player):
            self.storing = asyncio.create_task(pools[0].insert(player.id))

    sim = Simulation(Storing, rooms=True)
    enter(sim, room="a").close()
    run_until(sim, lambda: not sim.rooms, limit=3)
    assert pools[0].rows == [1]
    assert not pools[0].keeper.done()


@pytest.mark.parametrize("how", ["leaves", "crashes"])
def test_a_new_host_answers_each_call_that_the_old_one_had_begun(how):
    async def on_start(self):
        await tw.sleep(0.3)

    sim = Simulation(vault(host_migration=True, on_start=on_start))
    host, guests = enter(sim, host=True), [enter(sim), enter(sim)]
    sim.run(1)
    quick, slow = guests[1].game.earn(1, 1.0), guests[1].game.earn(50, 30.0)
    sim.run(0.5)
    host.close() if how == "leaves" else sim.freeze(host)
    answered(sim, quick, slow)
    assert "cut off" in slow.reason
    assert quick.status == ("confirmed" if how == "leaves" else "refused")
    assert answered(sim, guests[1].game.earn(2))[0].status == "confirmed"
    (purse,) = sim.game.players[-1].owned(Purse)
    assert purse.gold == (13 if how == "leaves" else 12)


@pytest.mark.parametrize("mode", ["rollback", "lockstep"])
def test_peers_refuse_an_async_game_with_the_reason(mode):
    with pytest.raises(tw.UsageError, match=r"Vault\.on_join is async.*same tick"):
        Simulation(Vault, mode=mode)
    with pytest.raises(tw.UsageError, match="needs a server"):
        tw.Peer(Vault, port=0)


def test_what_cannot_wait_is_refused_where_it_is_declared():
    async def step(self, dt):
        pass

    async def say(self):
        pass

    with pytest.raises(tw.DeclarationError, match="start_task"):
        vault(step=step)
    with pytest.raises(tw.DeclarationError, match="Only a server RPC"):
        vault(say=tw.rpc("all")(say))
    with pytest.raises(tw.UsageError, match=r"asyncio\.sleep"):
        asyncio.run(tw.sleep(1))


def test_an_error_in_a_room_s_plain_on_start_fails_the_simulation():
    class Broken(tw.Game):
        def on_start(self):
            raise KeyError("no such map")

    with pytest.raises(KeyError, match="no such map"), Simulation(Broken, rooms=True) as sim:
        sim.join()
        sim.run(1)
