import contextlib
import math
import os
import re
import subprocess
import sys
import time

import pytest
from arena import Arena, Controls, Ship

import tickwire as tw
from tickwire.testing import Link, Simulation


def joined(game=Arena, link=None, play=None, fps=60, seed=1, **options):
    """A simulation, and a client that has connected and settled."""
    sim = Simulation(game, seed=seed, **options)
    client = sim.join(Link.named(link) if isinstance(link, str) else link, play, fps)
    run_until(sim, lambda: client.connected)
    sim.run(1)
    return sim, client


def game_with(ship, *others, **namespace):
    """Arena, with another class for each player's entity."""

    def on_join(self, player):
        self.world.spawn(ship(), owner=player)

    return type("Game", (Arena,), {"entities": (ship, *others), "on_join": on_join, **namespace})


def frames(sim, seconds):
    for frame in range(round(seconds * 60)):
        sim.run(1 / 60)
        yield frame


def run_until(sim, done, limit=30):
    end = sim.now + limit
    while not done():
        assert sim.now < end, f"not within {limit} simulated seconds"
        sim.run(1 / sim.game.tick_rate)


def own(client, cls=Ship):
    (entity,) = [each for each in client.view.all(cls) if each.owner is client.player]
    return entity


def weave(client):
    """Input that changes on every frame."""
    phase = client.stats.frames / 9
    return Controls(dx=math.sin(phase), dy=math.cos(phase * 1.3))


def play_until(done, *clients, controls=None, limit=30):
    """Real frames. The limit is only there so that a failure cannot hang."""
    end = time.monotonic() + limit
    while not done():
        assert time.monotonic() < end, "it never happened"
        for client in clients:
            client.update(controls)
        time.sleep(0.005)


def failure(client):
    with pytest.raises(tw.Disconnected) as caught:
        play_until(lambda: False, client)
    return caught.value


def tickwire(*arguments, **options):
    """Runs a command. Warnings of slow ticks are left out, since a busy machine causes them."""
    command = [sys.executable, "-m", "tickwire", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    result.stderr = re.sub(r".*a tick of .* took .* ms, and has .*\n", "", result.stderr)
    return result


@contextlib.contextmanager
def running(*arguments, until, cwd, port=0, **environment):
    """A server's process on any port, and what it had printed when that matched `until`."""
    command = [sys.executable, "-m", "tickwire", *map(str, arguments), "--port", str(port)]
    options = {"cwd": cwd, "stdout": subprocess.PIPE, "text": True, "env": os.environ | environment}
    with subprocess.Popen(command, **options) as process:
        try:
            said = ""
            while not re.search(until, said):
                said += (line := process.stdout.readline())
                assert line, said
            yield process, said
        finally:
            process.kill()
