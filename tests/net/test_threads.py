"""Game code runs on one thread at a time, and a server's futures always complete."""

import asyncio
import contextlib
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from arena import Arena
from internals import core_of
from support import failure, play_until

import tickwire as tw
from tickwire import aio
from tickwire.net.game_lock import game_lock
from tickwire.testing import Simulation

running, overlaps = set(), []


def use_shared_state():
    """Stands for a physics engine in a module. Sleeping lets any other thread in."""
    running.add(me := threading.current_thread().name)
    time.sleep(0.001)
    if len(running) > 1:
        overlaps.append(sorted(running))
    running.discard(me)


class Keys(tw.Input):
    dx: int = 0
    jump: bool = tw.press()


class Hero(tw.Entity):
    x: float = 0

    def control(self, controls, dt):
        use_shared_state()


class Shared(tw.Game):
    controls, entities, tick_rate = Keys, (Hero,), 30
    handler = None

    def __init__(self):
        super().__init__()
        use_shared_state()

    def on_start(self):
        use_shared_state()

    def on_join(self, player):
        self.world.spawn(Hero(), owner=player)

    def on_leave(self, player):
        use_shared_state()

    def step(self, dt):
        use_shared_state()

    @tw.rpc(to="all")
    def ring(self):
        if self.handler:
            self.handler()


class Migrating(Shared):
    host_migration = True


@pytest.fixture
def rival():
    """Another thread that runs game code nearly all the time. No other may overlap with it."""
    overlaps.clear()
    done = threading.Event()
    with tw.Server(Shared, 0).start() as server, ThreadPoolExecutor(1) as pool:

        def keep_busy():
            while not done.is_set():
                server.call(lambda game: [use_shared_state() for _ in range(3)]).result(30)

        busy = pool.submit(keep_busy)
        yield
        done.set()
        busy.result()
    assert overlaps == []


def play_a_while(*clients):
    play_until(lambda: all(each.stats.frames > 15 for each in clients), *clients, controls=Keys())


def test_a_host_and_its_guest(rival):
    with tw.host(Shared, 0) as host, tw.connect(Shared, host.invite) as guest:
        play_a_while(host, guest)


def test_a_guest_who_takes_over(rival):
    with tw.host(Migrating, 0) as host, tw.connect(Migrating, host.invite) as guest:
        play_a_while(host, guest)
        host.close()
        play_until(lambda: guest.server and guest.connected, guest, controls=Keys())


def test_rooms_and_clients_on_threads(rival):
    def play(room):
        with tw.connect(Shared, server.invite, room=room) as client:
            play_a_while(client)

    with tw.RoomServer(Shared, 0).start() as server, ThreadPoolExecutor() as pool:
        list(pool.map(play, "ab"))


def test_asyncio(rival):
    async def main():
        async with aio.serve(Shared, 0) as server, aio.connect(Shared, server.invite) as client:
            while client.stats.frames < 15:
                client.update(Keys())
                await asyncio.sleep(0.005)

    asyncio.run(asyncio.wait_for(main(), 30))


def test_peers_and_their_replay(rival, tmp_path):
    with (
        tw.Peer(Shared, port=0, record=tmp_path / "match.twr") as first,
        tw.Peer(Shared, first.invite) as second,
    ):
        play_a_while(first, second)
    with tw.Replay(Shared, tmp_path / "match.twr") as replay:
        replay.verify()
        replay.seek(replay.duration / 2)
        replay.advance(replay.duration)
        assert replay.finished


def test_a_simulation(rival):
    sim = Simulation(Shared)
    sim.join(play=lambda client: Keys())
    sim.run(0.5)
    sim.close()


def test_a_server_that_is_waiting_goes_before_the_clients_next_frame():
    calls = []

    def handler():
        calls.append(host.server.call(id))
        play_until(game_lock.is_wanted)

    with tw.host(Shared, 0) as host:
        host.game.handler = handler
        play_until(lambda: host.connected, host)
        host.server.call(lambda game: game.ring())
        while not calls:
            host.update()
        host.update()
        assert calls[0].done()


@pytest.mark.parametrize("what", ["call", "close", "close the server"])
def test_a_clients_handler_may_wait_for_its_own_server(what):
    results = []
    with tw.host(Shared, 0) as host:
        action = {
            "call": lambda: host.server.call(lambda game: len(game.players)).result(30),
            "close": host.close,
            "close the server": host.server.close,
        }[what]
        host.game.handler = lambda: results.append(action())
        play_until(lambda: host.connected, host)
        host.server.call(lambda game: game.ring())
        with contextlib.suppress(tw.Disconnected):
            play_until(lambda: results, host)
        assert results == [1 if what == "call" else None]
        assert what == "call" or failure(host).cause == "closed"


@contextlib.contextmanager
def in_game_code(server):
    """Keeps the server's thread inside game code until the event is set."""
    entered, leave = threading.Event(), threading.Event()
    server.call(lambda game: (entered.set(), leave.wait(30)))
    assert entered.wait(30)
    try:
        yield leave
    finally:
        leave.set()


class Jumper(tw.Entity):
    jumps: int = 0

    def control(self, controls, dt):
        self.jumps += controls.jump


class Counting(tw.Game):
    """Counts the presses, and lets a test add to `step` and to a handler."""

    controls, entities, tick_rate = Keys, (Jumper,), 30
    jumps: int = 0
    handler = on_step = None

    def on_join(self, player):
        self.world.spawn(Jumper(), owner=player)

    def step(self, dt):
        self.jumps = sum(each.jumps for each in self.world.all(Jumper))
        if self.on_step:
            self.on_step()

    @tw.rpc(to="all")
    def ring(self):
        if self.handler:
            self.handler()


def test_a_frame_may_hold_a_lock_that_step_takes():
    lock, blocked, outcomes = threading.Lock(), threading.Event(), []

    def step():
        blocked.set()
        outcomes.append(lock.acquire(timeout=10))
        if outcomes[-1]:
            lock.release()

    with tw.host(Counting, 0) as host:
        play_until(lambda: host.connected, host)
        with lock:
            host.server.game.on_step = step
            assert blocked.wait(30)
            host.update()
        play_until(lambda: outcomes, host)
        assert all(outcomes)


@pytest.mark.parametrize("kind", ["host", "peer"])
def test_skipped_frames_have_no_events_and_lose_no_press(kind):
    with contextlib.ExitStack() as stack:
        client = tw.host(Counting, 0) if kind == "host" else tw.Peer(Counting, port=0)
        stack.enter_context(client)
        server = client.server if kind == "host" else tw.Server(Arena, 0).start()
        stack.callback(server.close)
        play_until(lambda: client.connected, client)
        client.update(Keys(jump=True))
        play_until(lambda: client.game.jumps == 1, client)
        assert client.events
        frames = client.stats.frames
        with in_game_code(server):
            for _ in range(3):
                client.update(Keys(jump=True))
                assert not client.events
            assert client.stats.frames == frames
        server.call(id).result(30)
        client.update(Keys(jump=True))
        play_until(lambda: client.game.jumps == 5, client)
        client.close()
        with in_game_code(stack.enter_context(tw.Server(Arena, 0).start())):
            assert failure(client).cause == "closed"


@pytest.mark.parametrize("waits_for_a_call", [False, True])
def test_an_overloaded_server_lets_a_client_that_skipped_a_frame_go_first(waits_for_a_call):
    """Each tick lasts until the client has given up, so it is never waiting when one ends."""
    ticking, may_end = threading.Event(), threading.Event()

    def step():
        ticking.set()
        may_end.wait(30)

    with tw.host(Counting, 0) as host:
        play_until(lambda: host.connected, host)
        game, frames = host.server.game, host.stats.frames
        game.on_step = step
        assert ticking.wait(30)
        for _ in range(10):
            host.update()
        assert host.stats.frames == frames
        # The lock comes free while the client is drawing, and the next tick would never end.
        host.server.tick_watchers.append(lambda *_: may_end.clear())
        may_end.set()
        try:
            play_until(lambda: not may_end.is_set())
            if waits_for_a_call:
                host.server.call(id).result(10)
            play_until(lambda: host.stats.frames > frames, host, limit=10)
        finally:
            host.server.tick_watchers.clear()
            game.on_step = None
            may_end.set()


def test_a_client_that_never_comes_back_does_not_stop_the_ticks():
    with tw.host(Counting, 0) as host:
        with in_game_code(host.server):
            host.update()
        tick = host.server.stats.ticks
        play_until(lambda: host.server.stats.ticks > tick + 10)


class Impatient(Counting):
    connection_timeout = 1.5


class ImpatientMigrating(Impatient):
    host_migration = True


@contextlib.contextmanager
def in_another_process(guest):
    """Lets this guest's frames run on a thread as if there were no lock, and notes any trouble."""
    done, troubles = threading.Event(), []

    def play():
        while not done.wait(0.01):
            core_of(guest).update(None)
            if not guest.connected:
                troubles.append("lost the server")

    with ThreadPoolExecutor(1) as pool:
        playing = pool.submit(play)
        try:
            yield troubles
        finally:
            done.set()
        playing.result()


@pytest.mark.parametrize("kind", ["first host", "new host", "server of rooms", "server over TCP"])
def test_a_slow_handler_beside_a_server_costs_its_guests_nothing(kind):
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        if kind.startswith("server"):
            server = enter((tw.RoomServer if "rooms" in kind else tw.Server)(Impatient, 0))
            server.prepare_games((games := []).append)
            server.start()
            slow = enter(tw.connect(Impatient, server.invite))
            address = f"tcp://127.0.0.1:{server.port}" if "TCP" in kind else server.invite
            guest = enter(tw.connect(Impatient, address))
        else:
            slow = first = enter(tw.host(ImpatientMigrating, 0))
            if kind == "new host":
                slow = enter(tw.connect(ImpatientMigrating, first.invite))
                play_until(lambda: slow.connected, first, slow)
            guest = enter(tw.connect(ImpatientMigrating, first.invite))
            play_until(lambda: guest.stats.frames > 20 and guest.host, first, slow, guest)
            if kind == "new host":
                first.close()
                play_until(lambda: slow.server and guest.host.id == slow.player.id, slow, guest)
            server, games = slow.server, [slow.server.game]
        play_until(lambda: slow.connected and guest.connected, slow, guest)
        ticks, host = [], guest.host

        def load_a_level():
            ticks.append(server.stats.ticks)
            time.sleep(Impatient.connection_timeout + 0.3)
            ticks.append(server.stats.ticks)

        slow.game.handler = load_a_level
        with in_another_process(guest) as troubles:
            server._jobs.submit(games[0].ring)
            play_until(lambda: ticks, slow)
            play_until(lambda: guest.game.tick > ticks[1] + 5)
        assert ticks[0] == ticks[1]
        assert (troubles, guest.host, guest.server) == ([], host, None)


def test_one_who_calls_during_a_slow_handler_is_admitted_after_it():
    joins = []

    class Noting(Counting):
        def on_join(self, player):
            joins.append(player)

    def handler():
        heard = host.server.stats.datagrams_in
        play_until(lambda: host.server.stats.datagrams_in > heard + 2, guest)
        joins.append("handled")

    with tw.host(Noting, 0) as host:
        play_until(lambda: host.connected, host)
        host.game.handler = handler
        with tw.connect(Noting, host.invite) as guest:
            host.server.call(lambda game: game.ring())
            play_until(lambda: "handled" in joins, host)
            play_until(lambda: guest.connected, host, guest)
            assert joins.index("handled") == 1


def test_a_view_that_is_drawn_on_demand(rival):
    drawn = []

    class Mover(tw.Entity):
        x: float = 0

        def constrain(self):
            drawn.append(threading.current_thread())
            use_shared_state()

    class Moving(tw.Game):
        entities = (Mover,)

        def on_start(self):
            self.mover = self.world.spawn(Mover())

        def step(self, dt):
            self.mover.x += 1

    def has_drawn_often():
        list(host.view.all(Mover))
        return drawn.count(threading.current_thread()) > 15

    with tw.host(Moving, 0) as host:
        host.tuning.eager = False
        play_until(has_drawn_often, host)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_forked_during_another_threads_tick_can_run_a_game():
    with tw.Server(Arena, 0).start() as server, in_game_code(server):
        if (child := os.fork()) == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(20)
                Simulation(Arena).run(0.1)
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_a_signal_handler_may_close_a_host_that_is_waiting_for_a_tick():
    def handler(*_):
        leave.set()
        host.close()

    before = signal.signal(signal.SIGUSR1, handler)
    try:
        with tw.host(Arena, 0) as host, in_game_code(host.server) as leave:
            target = threading.get_ident(), signal.SIGUSR1
            threading.Timer(0.1, signal.pthread_kill, target).start()
            assert failure(host).cause == "closed"
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_call_that_races_with_closing_is_refused_or_runs(monkeypatch):
    """The server closes while the caller is making the future."""
    server, make = tw.Server(Arena, 0).start(), threading.Condition

    def close_first():
        monkeypatch.undo()
        server.close()
        return make()

    monkeypatch.setattr(threading, "Condition", close_first)
    with pytest.raises(tw.UsageError, match="closed"):
        server.call(lambda game: None).result(1)


class Fatal(BaseException):
    pass


def die(game):
    raise Fatal


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_futures_fail_when_the_loop_dies():
    with tw.Server(Arena, 0) as server:
        fatal, *waiting = server.call(die), server.call(id), server.occupancy()
        server.start()
        assert isinstance(fatal.exception(5), Fatal)
        for future in waiting:
            with pytest.raises(tw.UsageError, match="stopped by Fatal"):
                future.result(5)
        with pytest.raises(tw.UsageError, match="stopped by Fatal"):
            server.call(id)


def test_waiting_on_the_thread_that_serves():
    async def main():
        async with aio.serve(Arena(round=3), 0) as server:
            assert server.call(lambda game: game.round).result(1) == 3
            nested = server.call(lambda game: server.call(id).result(1))
            with pytest.raises(tw.UsageError, match="cannot wait"):
                await asyncio.wrap_future(nested)

    asyncio.run(asyncio.wait_for(main(), 30))


def test_a_call_is_refused_once_the_servers_task_has_been_cancelled():
    async def main():
        async with aio.serve(Arena, 0) as server:
            (task,) = asyncio.all_tasks() - {asyncio.current_task()}
            task.cancel()
            await asyncio.wait([task])
            with pytest.raises(tw.UsageError, match="closed"):
                server.call(id)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
