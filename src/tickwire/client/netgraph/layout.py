"""What the net graph shows, as lines and labels. Places are pixels from its top left corner."""

import math
from collections import deque
from typing import NamedTuple

from tickwire.client.client_stats import Stats

Colour = tuple[int, int, int]

WIDTH, HEIGHT, TEXT_SIZE = 300, 144, 12
BACKGROUND = (14, 17, 30, 215)
_INTERVAL, _SAMPLES = 0.2, 50
_MARGIN, _ROW, _LEFT, _RIGHT = 8, 22, 90, 226
_NAME, _AXIS = (160, 170, 195), (58, 64, 88)


class GraphLine(NamedTuple):
    """A line through some points."""

    points: list[tuple[float, float]]
    colour: Colour


class GraphLabel(NamedTuple):
    """A piece of text, and where it goes."""

    text: str
    x: float
    y: float
    """The height of the middle of the text."""
    colour: Colour
    ends_there: bool


class GraphPicture(NamedTuple):
    """All that a `Painter` has to draw."""

    lines: list[GraphLine]
    labels: list[GraphLabel]


class _GraphRow(NamedTuple):
    """How one figure is named and plotted."""

    name: str
    form: str
    colour: Colour
    least_top: float
    """The scale goes at least this high, so that small values are drawn small."""


_ROWS = (
    _GraphRow("RTT", "{:.0f} ms", (110, 200, 255), 100),
    _GraphRow("Loss", "{:.1f}%", (255, 130, 130), 10),
    _GraphRow("Down", "{:.1f} kB/s", (130, 235, 150), 5),
    _GraphRow("Up", "{:.1f} kB/s", (130, 235, 210), 5),
    _GraphRow("Delay", "{:.0f} ms", (200, 165, 255), 100),
    _GraphRow("Corrections", "{:.1f} /s", (255, 205, 110), 5),
)


class GraphLayout:
    """Samples a client's statistics, and lays them out as a picture."""

    def __init__(self) -> None:
        self.samples: deque[tuple[float, ...]] = deque(maxlen=_SAMPLES)
        """Each has a value for each row."""
        self._recent: deque[tuple[float, Stats]] = deque(maxlen=round(1 / _INTERVAL) + 1)

    def is_due(self, now: float) -> bool:
        return not self._recent or now - self._recent[-1][0] >= _INTERVAL

    def add(self, stats: Stats, now: float) -> None:
        """Rates are over the last second."""
        self._recent.append((now, stats))
        then, old = self._recent[0]
        seconds = now - then or math.inf
        down, up = stats.bytes_down - old.bytes_down, stats.bytes_up - old.bytes_up
        delay = stats.interpolation_delay + stats.input_delay
        rates = [max(each, 0) / seconds for each in (down / 1000, up / 1000)]
        corrections = max(stats.corrections - old.corrections, 0) / seconds
        self.samples.append(
            (1000 * stats.rtt, 100 * stats.loss, *rates, max(1000 * delay, 0), corrections)
        )

    def picture(self) -> GraphPicture:
        picture, step = GraphPicture([], []), (_RIGHT - _LEFT) / (_SAMPLES - 1)
        for at, (row, *values) in enumerate(zip(_ROWS, *self.samples, strict=True)):
            middle = _MARGIN + (at + 0.5) * _ROW - 2
            floor, scale = middle + 8, 16 / max(row.least_top, 1.2 * max(values))
            points = [(_RIGHT - n * step, floor - v * scale) for n, v in enumerate(values[::-1])]
            picture.lines.append(GraphLine([(_LEFT, floor), (_RIGHT, floor)], _AXIS))
            picture.lines.append(GraphLine([points[0], *points], row.colour))
            picture.labels.append(GraphLabel(row.name, _MARGIN, middle, _NAME, False))
            value = row.form.format(values[-1])
            picture.labels.append(GraphLabel(value, WIDTH - _MARGIN, middle, row.colour, True))
        return picture
