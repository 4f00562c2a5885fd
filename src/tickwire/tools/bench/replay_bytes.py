"""Plays a recording on a server, checks what a client receives, and counts the bytes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import tickwire as tw
from tickwire.testing import Link
from tickwire.tools.bench.recording import Recording
from tickwire.tools.bench.recording_player import RecordingPlayer

_SETTLE_SECONDS = 5


@dataclass
class ReplayResult:
    ticks: int
    tick_rate: float
    entities: float
    """The average number of entities alive."""
    step: float
    yaw_step: float
    bytes_down: int
    bytes_per_entity_tick: float
    kilobytes_per_second: float
    values_checked: int
    values_late: int
    """Values that are right for an earlier tick, because a packet was lost or overtaken."""
    values_wrong: int
    thinned_snapshots: int
    """Snapshots that left out something that was due, for lack of bytes."""
    worst_error_in_steps: float


class _Checker:
    """Compares each snapshot that the client shows with the recording."""

    def __init__(self, playback: RecordingPlayer) -> None:
        recording = playback.recording
        self.checked = self.late = self.wrong = 0
        self.worst = 0.0
        self._playback = playback
        self._tick = -1
        self._steps = [recording.step_of(field) for field in recording.fields]

    def __call__(self, client: tw.Client[Any]) -> None:
        if client.connected and client.view.time != self._tick:
            self._tick = int(client.view.time)
            self.check(client, self._tick - int(self._playback.began or 0))

    def check(self, client: tw.Client[Any], ticks_back: int) -> None:
        playback, fields = self._playback, self._playback.recording.fields
        entities, shown = client.view.all(playback.mover), playback.shown(client)
        slots = np.array([playback.slot_of[entity.id] for entity in entities], int)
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
    entities: int,
    seconds: float | None,
    progress: Callable[[float], None],
    vector: type | None = None,
) -> ReplayResult:
    playback = RecordingPlayer(recording, entities, seconds, vector)
    sim, checker, ticks = playback.sim, _Checker(playback), playback.ticks
    client = sim.join(link, checker, fps=max(60, recording.rate))
    client.tuning.interpolation = False
    playback.play_to(client, progress)
    sent = link.bytes_down
    sim.run(_SETTLE_SECONDS)
    checker.check(client, ticks_back=0)
    return ReplayResult(
        ticks=ticks,
        tick_rate=recording.rate,
        entities=playback.entity_ticks / ticks,
        step=recording.step,
        yaw_step=recording.yaw_step,
        bytes_down=sent,
        bytes_per_entity_tick=sent / playback.entity_ticks,
        kilobytes_per_second=sent / 1000 / (ticks / recording.rate),
        values_checked=checker.checked,
        values_late=checker.late,
        values_wrong=checker.wrong,
        thinned_snapshots=sim.game.players[0].thinned,
        worst_error_in_steps=float(checker.worst),
    )
