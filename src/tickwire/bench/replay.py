"""Plays a recording on a server, checks what a client receives, and counts the bytes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tickwire as tw
from tickwire.bench.recording import Recording
from tickwire.testing import Link, Simulation

_SETTLE_SECONDS = 5


@dataclass
class Result:
    ticks: int
    tick_rate: float
    entities: float
    """On average."""
    step: float
    yaw_step: float
    bytes_down: int
    bytes_per_entity_tick: float
    values_checked: int
    values_late: int
    """Right for an earlier tick, because a packet was lost or overtaken."""
    values_wrong: int
    worst_error_in_steps: float


class _Playback:
    """Time-shifted copies of a recording. A slot is one entity of one copy."""

    def __init__(self, recording: Recording, entities: int, ticks: int) -> None:
        length, count = recording.alive.shape
        copies = max(1, round(entities * length / recording.alive.sum()))
        self.recording = recording
        self.ticks = ticks
        self.began: int | None = None
        self.entity_ticks = 0
        self.slot_of: dict[int, int] = {}
        self._shift = np.repeat(np.arange(copies) * length // copies, count)
        self._entity = np.tile(np.arange(count), copies)
        self._live: dict[int, tw.Entity] = {}

    def rows(self, tick: int, slots: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        frame = min(tick - (self.began or 0), self.ticks - 1)
        return (frame + self._shift[slots]) % len(self.recording.alive), self._entity[slots]

    def alive(self, tick: int) -> set[int]:
        return set(np.flatnonzero(self.recording.alive[self.rows(tick, slice(None))]).tolist())

    def step(self, game: tw.Game, mover: type[tw.Entity]) -> None:
        if not game.players:
            return
        self.began = self.began or game.tick
        alive = self.alive(game.tick)
        for slot in self._live.keys() - alive:
            game.world.despawn(self._live.pop(slot))
        for slot in sorted(alive - self._live.keys()):
            self._live[slot] = game.world.spawn(mover())
            self.slot_of[self._live[slot].id] = slot
        values = self.recording.values[self.rows(game.tick, list(self._live))]
        for at, name in enumerate(self.recording.fields):
            getattr(game.world.columns(mover), name)[:] = values[:, at]
        if game.tick < self.began + self.ticks:
            self.entity_ticks += len(alive)


class _Checker:
    """Compares each snapshot that the client shows with the recording."""

    def __init__(self, playback: _Playback, mover: type[tw.Entity]) -> None:
        recording = playback.recording
        self.checked = self.late = self.wrong = 0
        self.worst = 0.0
        self._playback = playback
        self._mover = mover
        self._tick = -1
        self._steps = [
            recording.yaw_step if f == "yaw" else recording.step for f in recording.fields
        ]

    def __call__(self, client: tw.Client[Any]) -> None:
        if client.connected and client.view_time != self._tick:
            self._tick = int(client.view_time)
            self.check(client, self._tick - int(self._playback.began or 0))

    def check(self, client: tw.Client[Any], ticks_back: int) -> None:
        playback, fields = self._playback, self._playback.recording.fields
        slots = np.array([playback.slot_of[e.id] for e in client.view.all(self._mover)], int)
        shown = np.stack([getattr(client.view.columns(self._mover), f) for f in fields], axis=1)
        self.checked += shown.size
        absent = len(playback.alive(self._tick) - set(slots.tolist())) * len(fields)
        self.late += absent if ticks_back else 0
        self.wrong += 0 if ticks_back else absent
        for back in range(ticks_back + 1):
            truth = playback.recording.values[playback.rows(self._tick - back, slots)]
            errors = (np.abs(shown - truth) / self._steps).max(axis=1)
            right = errors <= 0.5 + 1e-6
            self.worst = max(self.worst, errors[right].max(initial=0.0))
            self.late += int(right.sum()) * len(fields) if back else 0
            slots, shown = slots[~right], shown[~right]
            if not len(slots):
                return
        self.wrong += shown.size


def replay(
    recording: Recording,
    link: Link,
    entities: int = 200,
    seconds: float | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Result:
    length = len(recording.alive)
    ticks = length if seconds is None else min(length, max(1, round(seconds * recording.rate)))
    playback = _Playback(recording, entities, ticks)
    namespace = {name: tw.field(step=recording.step) for name in recording.fields}
    if "yaw" in namespace:
        namespace["yaw"] = tw.angle(turn=360, step=recording.yaw_step)
    annotations = dict.fromkeys(namespace, float)
    mover = type("Mover", (tw.Entity,), {**namespace, "__annotations__": annotations})

    class Replay(tw.Game):
        tick_rate = recording.rate
        entities = (mover,)

        def step(self, dt: float) -> None:
            playback.step(self, mover)

    sim, checker = Simulation(Replay, seed=1), _Checker(playback, mover)
    client = sim.join(link, checker, fps=max(60, recording.rate))
    client.interpolation = False
    while playback.began is None or sim.game.tick < playback.began + ticks - 1:
        sim.run(1 / recording.rate)
        progress((sim.game.tick - (playback.began or sim.game.tick)) / ticks)
        if client.error:
            raise client.error
    sent = link.bytes_down
    sim.run(_SETTLE_SECONDS)
    checker.check(client, ticks_back=0)
    return Result(
        ticks=ticks,
        tick_rate=recording.rate,
        entities=playback.entity_ticks / ticks,
        step=recording.step,
        yaw_step=recording.yaw_step,
        bytes_down=sent,
        bytes_per_entity_tick=sent / playback.entity_ticks,
        values_checked=checker.checked,
        values_late=checker.late,
        values_wrong=checker.wrong,
        worst_error_in_steps=float(checker.worst),
    )
