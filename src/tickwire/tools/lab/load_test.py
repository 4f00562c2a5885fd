"""Loads a server with many real clients, each on a socket of its own, in one process."""

import contextlib
import gc
import statistics
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import tickwire as tw
from tickwire.net import clock
from tickwire.testing import Link
from tickwire.tools.lab.generated_input import InputGenerator, any_hello, in_play

_JOINS_A_FRAME = 10

Progress = Callable[[float], None]
ServerCpu = Callable[[], float | None]
"""Gives the server's CPU milliseconds a tick since the last call, or None if it is not ours."""


@dataclass
class LoadResult:
    bots: int
    connected: int
    """How many were still connected at the end."""
    failures: dict[str, int]
    """How many failed for each reason."""
    seconds: float
    frames_per_second: float
    """Well under what was asked for means that this process was the limit, not the server."""
    server_ticks_per_second: float
    rtt_median: float
    rtt_worst: float
    loss: float
    kilobytes_down_per_second: float
    kilobytes_up_per_second: float
    """Both rates are the mean for one bot."""
    starved_frames: float
    """The share of frames that had no new snapshot to draw toward."""
    corrections: int
    server_cpu_ms_per_tick: float | None


class LoadTest:
    """Joins bots to a server, plays them at one frame rate, and measures what they get."""

    def __init__(
        self,
        game: type[tw.Game],
        address: str,
        password: str | None,
        link: Link | None,
        fps: float,
        hellos: Callable[[int], Any] | None = None,
    ) -> None:
        """`hellos` gives each bot's hello from its number. By default they are random."""
        self._hellos = hellos or partial(any_hello, game)
        self._connect = partial(tw.connect, game, address, password=password, link=link)
        self._game, self._fps = game, fps
        self._bots: list[tuple[tw.Client[Any], InputGenerator]] = []
        self.played: set[str] = set()
        """The controlled types that a bot could see at the end."""
        self._frames = 0
        self._due = clock.now()

    def run(self, count: int, seconds: float, progress: Progress, cpu: ServerCpu) -> LoadResult:
        """Measures from when every bot has joined or failed. Ctrl-C ends it early."""
        thresholds = gc.get_threshold()
        gc.set_threshold(1_000_000)  # a pass over so many clients would make them all late
        try:
            self._join(count)
            return self._measure(seconds, progress, cpu)
        finally:
            gc.set_threshold(*thresholds)
            for client, _ in self._bots:
                client.close()

    def _join(self, count: int) -> None:
        while len(self._bots) < count or any(not (c.connected or c.error) for c, _ in self._bots):
            for _ in range(min(_JOINS_A_FRAME, count - len(self._bots))):
                client = self._connect(hello=self._hellos(len(self._bots)))
                client.tuning.eager = False
                self._bots.append((client, InputGenerator(self._game, seed=len(self._bots))))
            self._frame()

    def _frame(self) -> None:
        for client, inputs in self._bots:
            with contextlib.suppress(tw.Disconnected):
                client.update(inputs.controls(self._due, pressing=True))
        self._frames += 1
        self._due = max(self._due + 1 / self._fps, clock.now())
        time.sleep(max(self._due - clock.now(), 0))

    def _newest_tick(self, client: tw.Client[Any]) -> float:
        return client.view.time + client.stats.interpolation_delay * self._game.tick_rate

    def _measure(self, seconds: float, progress: Progress, cpu: ServerCpu) -> LoadResult:
        clients = [client for client, _ in self._bots]
        before = {client: (client.stats, self._newest_tick(client)) for client in clients}
        if any(client.connected for client in clients):
            cpu()  # so that the next reading leaves out the joining
        began, self._frames = clock.now(), 0
        with contextlib.suppress(KeyboardInterrupt):
            while clock.now() - began < seconds and any(client.connected for client in clients):
                self._frame()
                progress((clock.now() - began) / seconds)
        elapsed = max(clock.now() - began, 1e-3)
        server_cpu = cpu() if any(client.connected for client in clients) else None
        self.played = {n for c in clients[:8] if c.connected for n in in_play(c.game)}
        live = [(client.stats, *before[client]) for client in clients if client.connected]

        def mean(name: str) -> float:
            gains = [getattr(now, name) - getattr(then, name) for now, then, _ in live]
            return statistics.fmean(gains or [0])

        ticks = [self._newest_tick(c) - before[c][1] for c in clients if c.connected]
        rtts = [now.rtt for now, _, _ in live] or [0.0]
        return LoadResult(
            bots=len(clients),
            connected=len(live),
            failures=dict(Counter(client.error.reason for client in clients if client.error)),
            seconds=elapsed,
            frames_per_second=self._frames / elapsed,
            server_ticks_per_second=statistics.median(ticks or [0]) / elapsed,
            rtt_median=statistics.median(rtts),
            rtt_worst=max(rtts),
            loss=statistics.fmean([now.loss for now, _, _ in live] or [0]),
            kilobytes_down_per_second=mean("bytes_down") / elapsed / 1000,
            kilobytes_up_per_second=mean("bytes_up") / elapsed / 1000,
            starved_frames=mean("starved_frames") / max(mean("frames"), 1),
            corrections=round(mean("corrections") * len(live)),
            server_cpu_ms_per_tick=server_cpu,
        )
