"""A real server takes over the garbage collector's long passes. Each test has its own process."""

import subprocess
import sys
import textwrap

PRELUDE = """
import gc, sys, weakref
import tickwire as tw

class Knot:
    def __init__(self):
        self.knot = self

class Empty(tw.Game):
    pass

def settings():
    return gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), list(gc.callbacks)
"""


def check(code):
    run = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code)], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


def test_a_program_can_still_collect_everything_and_gets_its_settings_back():
    check("""
        knot = Knot()
        watch, before = weakref.ref(knot), settings()
        first, second = tw.Server(Empty, 0), tw.Server(Empty, 0)
        first.close()
        assert gc.get_freeze_count() > 10_000
        del knot
        gc.collect()
        assert watch() is None
        second.close()
        assert settings()[:2] == before[:2] and settings()[3] == before[3]
        assert gc.get_freeze_count() <= before[2]

        for take_charge in (gc.disable, gc.freeze):
            gc.enable()
            take_charge()
            before = settings()
            with tw.Server(Empty, 0) as server:
                server.update()
                assert settings()[:2] == before[:2] and not gc.callbacks
            assert (gc.get_freeze_count() > 10_000) == (take_charge is gc.freeze)
    """)


def test_a_server_with_no_time_to_spare_frees_cycles_and_never_in_a_long_pass_of_a_tick():
    check("""
        import collections, time

        class Littering(tw.Game):
            tick_rate = 240

            def on_start(self):
                self.kept, self.is_in_step = collections.deque(maxlen=30), False

            def step(self, dt):
                self.is_in_step = True
                self.kept.append([Knot() for _ in range(2000)])
                time.sleep(dt)
                self.is_in_step = False

        def note(phase, info):
            in_ticks.extend([1] * (info["generation"] == 2 and server.game.is_in_step))

        in_ticks, sizes = [], []
        with tw.Server(Littering, 0) as server:
            gc.callbacks.append(note)
            while server.game.tick < 300:
                server.update()
                sizes.append(sys.getallocatedblocks())
        assert not in_ticks
        assert max(sizes) - sizes[0] < 600_000  # It has made twice as many blocks of garbage.
    """)
