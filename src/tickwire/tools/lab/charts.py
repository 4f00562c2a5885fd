"""Two kinds of chart, as SVG text, so that a report needs no library and no network."""

import math
from collections.abc import Callable, Mapping, Sequence
from html import escape

Series = Mapping[str, Sequence[Sequence[float]]]

_WIDTH, _HEIGHT = 360, 280
"""Narrow enough that a phone shows the text at nearly its full size."""
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 344, 58, 236
_TITLE_LETTERS, _GROUP_LETTERS = 42, 20
_COLOURS = ("#2563eb", "#e8710a", "#0f9d58", "#9334e6")


def _text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{escape(words)}</text>'


def _shortened(words: str, most: int) -> str:
    return words if len(words) <= most else words[: most - 1] + "…"


def _frame(title: str, names: Sequence[str], body: list[str], height: float = _HEIGHT) -> str:
    x, legend = 12.0, []
    for name, colour in zip(names, _COLOURS, strict=False):
        legend.append(f'<rect x="{x}" y="33" width="10" height="10" fill="{colour}"/>')
        legend.append(_text(x + 14, 42, name, "start"))
        x += 28 + 6.6 * len(name)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}" '
        'font-family="sans-serif" font-size="12" fill="#333" role="img">'
        f'<rect width="{_WIDTH}" height="{height}" fill="white" class="paper"/>'
        + _text(
            12, 21, _shortened(title, _TITLE_LETTERS), "start", 'font-size="14" font-weight="bold"'
        )
        + "".join(legend + body)
        + "</svg>"
    )


def _marks(low: float, high: float) -> list[float]:
    rough = (high - low) / 5
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def plot(
    title: str,
    series: Series,
    x_label: str,
    y_label: str,
    *,
    dotted: Sequence[str] = (),
    as_map: bool = False,
) -> str:
    """Lines, or dots for the series in `dotted`. A map has one scale; a graph starts at zero."""
    points = [point for each in series.values() for point in each] or [(0, 0)]
    (x0, x1), (y0, y1) = ((min(axis), max(axis)) for axis in zip(*points, strict=True))
    if as_map:
        scale = 1.05 * max((x1 - x0) / (_RIGHT - _LEFT), (y1 - y0) / (_BOTTOM - _TOP), 1e-6)
        x0, y0 = (x0 + x1 - scale * (_RIGHT - _LEFT)) / 2, (y0 + y1 - scale * (_BOTTOM - _TOP)) / 2
        x1, y1 = x0 + scale * (_RIGHT - _LEFT), y0 + scale * (_BOTTOM - _TOP)
    else:
        x0, y0, x1, y1 = 0, 0, x1 * 1.03 or 1, y1 * 1.05 or 1

    def place(x: float, y: float) -> tuple[float, float]:
        across, up = (x - x0) / (x1 - x0), (y - y0) / (y1 - y0)
        return _LEFT + across * (_RIGHT - _LEFT), _BOTTOM - up * (_BOTTOM - _TOP)

    body = [
        _text((_LEFT + _RIGHT) / 2, _HEIGHT - 8, x_label),
        _text(-(_TOP + _BOTTOM) / 2, 16, y_label, more='transform="rotate(-90)"'),
    ]
    for mark in _marks(x0, x1):
        x, _ = place(mark, y0)
        body.append(f'<path d="M{x:.1f} {_TOP}V{_BOTTOM}" stroke="#e6e6e6" class="rule"/>')
        body.append(_text(x, _BOTTOM + 16, f"{mark:g}"))
    for mark in _marks(y0, y1):
        _, y = place(x0, mark)
        body.append(f'<path d="M{_LEFT} {y:.1f}H{_RIGHT}" stroke="#e6e6e6" class="rule"/>')
        body.append(_text(_LEFT - 6, y + 4, f"{mark:g}", "end"))
    for (name, each), colour in zip(series.items(), _COLOURS, strict=False):
        placed = [place(x, y) for x, y in each]
        if name in dotted or len(placed) < 12:
            body += [
                f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.6" fill="{colour}"/>' for x, y in placed
            ]
        if name not in dotted:
            line = " ".join(f"{x:.1f},{y:.1f}" for x, y in placed)
            style = f'fill="none" stroke="{colour}" stroke-width="1.4"'
            body.append(f'<polyline points="{line}" {style}/>')
    return _frame(title, list(series), body)


def bars(
    title: str,
    groups: Sequence[str],
    series: Mapping[str, Sequence[float | None]],
    label: Callable[[float], str],
) -> str:
    left, y, body = 24 + 6.6 * min(max(map(len, groups)), _GROUP_LETTERS), 58.0, []
    most = max((value or 0 for values in series.values() for value in values), default=0) or 1
    for at, group in enumerate(groups):
        name = _shortened(group, _GROUP_LETTERS)
        body.append(_text(left - 8, y + 8 * len(series) + 3, name, "end"))
        for values, colour in zip(series.values(), _COLOURS, strict=False):
            value = values[at]
            length = (value or 0) / most * (_WIDTH - left - 80)
            words = "n/a" if value is None else label(value)
            body.append(
                f'<rect x="{left}" y="{y}" width="{length:.1f}" height="14" fill="{colour}"/>'
            )
            body.append(_text(left + length + 5, y + 11, words, "start"))
            y += 16
        y += 10
    return _frame(title, list(series), body, y + 4)
