"""The kinds of floats and ints, from the options of their fields."""

import math
from typing import Any

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.number_kinds import INT_LEAST, INT_MOST, MAX_STEPS, Float, Int
from tickwire.game.schema.options import FieldOptions

DEFAULT_STEP = 0.001
STEPS_IN_A_TURN = 4096


def float_kind(label: str, options: FieldOptions, in_lane: bool) -> Float:
    turn = positive_option(label, "turn", options.turn, 0.0) if options.form == "angle" else 0.0
    step = positive_option(label, "step", options.step, turn / STEPS_IN_A_TURN or DEFAULT_STEP)
    low, high, wrap = map(float, _range(label, options, -math.inf, math.inf))
    if (turn or wrap) and not 2 <= (turn or wrap) / step <= 1 << 32:
        raise DeclarationError(f"{label}: a turn must be from 2 to 2**32 steps, and so must a wrap")
    if any(MAX_STEPS * step < abs(end) < math.inf for end in (low, high)):
        raise DeclarationError(f"{label}: the range reaches past 2**52 steps; use a larger step")
    stepped, glides = in_lane or options.step is not None, _glides(label, options, True)
    return Float(
        label, step, low, high, turn or wrap, stepped=stepped, wraps=bool(wrap), glides=glides
    )


def int_kind(label: str, options: FieldOptions) -> Int:
    if options.step not in (None, 1):
        raise DeclarationError(f"{label}: an int is sent exactly and takes no step")
    low, high, wrap = _range(label, options, INT_LEAST, INT_MOST)
    if not INT_LEAST <= low <= high <= INT_MOST:
        raise DeclarationError(f"{label}: an int has 64 bits, and the range needs more")
    if wrap and not (wrap % 1 == low % 1 == 0 and 2 <= wrap <= 1 << 32):
        raise DeclarationError(f"{label}: an int's wrap is a whole number from 2 to 2**32")
    glides, last = _glides(label, options, options.is_position), math.floor(high) - bool(wrap)
    return Int(label, math.ceil(low), last, wraps=bool(wrap), glides=glides)


def _glides(label: str, options: FieldOptions, usual: bool) -> bool:
    if not isinstance(options.glide, bool | None):
        raise DeclarationError(f"{label}: glide is True or False, not {options.glide!r}")
    return usual if options.glide is None else options.glide


def _range(
    label: str, options: FieldOptions, lowest: float, highest: float
) -> tuple[Any, Any, Any]:
    """The ends of the range, and the wrap or 0."""
    wrap = positive_option(label, "wrap", options.wrap, 0.0)
    if wrap and options.max is not None:
        raise DeclarationError(
            f"{label}: a field that wraps runs from min to min + wrap, so has no max"
        )
    low = (0 if wrap else lowest) if options.min is None else options.min
    high = highest if options.max is None else options.max
    if not (isinstance(low, int | float) and isinstance(high, int | float) and low <= high):
        raise DeclarationError(f"{label}: min ({low!r}) must be a number up to max ({high!r})")
    return low, low + wrap if wrap else high, wrap


def positive_option(label: str, name: str, value: Any, default: float) -> float:
    if value is None:
        return default
    if not (isinstance(value, int | float) and 1e-100 < value < 1e100):
        raise DeclarationError(f"{label}: {name} must be a positive number, not {value!r}")
    return float(value)
