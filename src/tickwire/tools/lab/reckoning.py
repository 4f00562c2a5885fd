"""Dead reckoning's bytes against its error, on a recorded match."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

import tickwire as tw
from tickwire.testing import Link
from tickwire.tools.bench.recording import Recording
from tickwire.tools.bench.recording_player import RecordingPlayer

_ENTITIES = 40
_SHARES_OF_A_TICKS_TRAVEL = (0.03, 0.1, 0.3, 1, 3)


@dataclass
class Reckoned:
    """The bytes and the error of one dead-reckoning model at one threshold."""

    model: str
    threshold: float | None
    """None for plain interpolation."""
    bytes_per_entity_tick: float
    mean_error: float
    worst_error: float


def thresholds(recording: Recording) -> list[float]:
    """Round numbers on the scale of how far things in this recording move."""
    recording = _positions(recording)
    moves = np.linalg.norm(np.diff(recording.values, axis=0), axis=2)[recording.alive[1:]]
    travel = float(np.median(moves[moves > 0])) if moves.any() else 1.0
    rounded = (float(f"{travel * share:.1g}") for share in _SHARES_OF_A_TICKS_TRAVEL)
    return sorted({max(threshold, recording.step) for threshold in rounded})


def _positions(recording: Recording) -> Recording:
    fields = [name for name in recording.fields if name != "yaw"]
    return replace(recording, fields=fields, values=recording.values[:, :, : len(fields)])


def reckon(
    recording: Recording,
    model: Literal["velocity", "acceleration"],
    threshold: float | None,
    seconds: float,
) -> Reckoned:
    """Play on the perfect link, and compare each frame with the recording at the time it drew."""
    motion = tw.DeadReckoning(threshold, model=model) if threshold else tw.Linear()
    playback = RecordingPlayer(_positions(recording), _ENTITIES, seconds, motion=motion)
    errors = []

    def play(client: tw.Client[Any]) -> None:
        if entities := client.view.all(playback.mover):
            tick, fraction = math.floor(client.view.time), client.view.time % 1
            start, end = playback.truth(tick, entities), playback.truth(tick + 1, entities)
            lasts = playback.alive(tick + 1)
            staying = [playback.slot_of[entity.id] in lasts for entity in entities]
            misses = playback.shown(client) - (start + (end - start) * fraction)
            errors.append(np.linalg.norm(misses, axis=1)[staying])

    link = Link()
    playback.play_to(playback.sim.join(link, play), lambda share: None)
    found = np.concatenate([*errors, np.zeros(1)])
    size = link.bytes_down / playback.entity_ticks
    name = model if threshold else "interpolation"
    return Reckoned(name, threshold, size, float(found.mean()), float(found.max()))
