"""Trigonometry. Each argument is reduced to near zero, and then goes into a Taylor series."""

import math
from fractions import Fraction

_BITS = 1200


def _arctangent(over: int, under: int) -> Fraction:
    """The arctangent of `over / under` to `_BITS` bits, by Euler's series."""
    square = over * over + under * under
    total, term, n = 0, (over * under << _BITS) // square, 0
    while term:
        total, n = total + term, n + 1
        term = term * 2 * n * over * over // ((2 * n + 1) * square)
    return Fraction(total, 1 << _BITS)


def _leading(value: Fraction, places: int) -> Fraction:
    return Fraction(round(value * (1 << places)), 1 << places)


_RIGHT_ANGLE = 8 * _arctangent(1, 5) - 2 * _arctangent(1, 239)
# A right angle as the sum of three floats. The first two are short enough to multiply exactly.
_RIGHT_HIGH = float(_leading(_RIGHT_ANGLE, 32))
_RIGHT_MIDDLE = float(_leading(_RIGHT_ANGLE, 65) - _leading(_RIGHT_ANGLE, 32))
_RIGHT_LOW = float(_RIGHT_ANGLE - _leading(_RIGHT_ANGLE, 65))
_PI, _HALF_PI = math.pi, math.pi / 2
_HALF_PI_REST = float(_RIGHT_ANGLE - Fraction(math.pi / 2))
_LARGE = 1e6

_SINE = [(-1) ** n / math.factorial(2 * n + 1) for n in range(9, 0, -1)]
_COSINE = [(-1) ** n / math.factorial(2 * n) for n in range(9, 0, -1)]
_ARCTANGENT = [(-1) ** n / (2 * n + 1) for n in range(9, 0, -1)]
_EIGHTHS = [float(_arctangent(n, 8)) for n in range(9)]


def _turned(x: float, right_angles: int) -> float:
    """The sine of `x` plus so many right angles."""
    if abs(x) < _LARGE:
        count = int(x / _HALF_PI + (0.5 if x > 0 else -0.5))
        x = x - count * _RIGHT_HIGH - count * _RIGHT_MIDDLE - count * _RIGHT_LOW
    elif x != x:
        return x
    elif math.isinf(x):
        raise ValueError("math domain error")
    else:
        whole = round(Fraction(x) / _RIGHT_ANGLE)
        x, count = float(Fraction(x) - whole * _RIGHT_ANGLE), whole % 4
    quadrant, square, series = (count + right_angles) & 3, x * x, 0.0
    for n in range(9):
        series = (series + (_COSINE[n] if quadrant & 1 else _SINE[n])) * square
    value = 1 + series if quadrant & 1 else x + x * series
    return -value if quadrant & 2 else value


def sin(x: float) -> float:
    return _turned(x, 0) if x else x * 1.0


def cos(x: float) -> float:
    return _turned(x, 1)


def tan(x: float) -> float:
    return sin(x) / cos(x)


def _up_to_one(x: float) -> float:
    """The arctangent of 0 to 1, from a table of multiples of 1/8 and a series for the rest."""
    eighths, series = int(x * 8), 0.0
    x = (x - eighths / 8) / (1 + x * (eighths / 8))
    for n in range(9):
        series = (series + _ARCTANGENT[n]) * (x * x)
    return _EIGHTHS[eighths] + (x + x * series)


def atan2(y: float, x: float) -> float:
    if x != x or y != y:
        return x + y
    across, up = abs(x), abs(y)
    if up == across:
        angle = _PI / 4 if up else 0.0
    elif up < across:
        angle = _up_to_one(up / across)
    else:
        angle = _HALF_PI - (_up_to_one(across / up) - _HALF_PI_REST)
    if x < 0 or (x == 0 and math.copysign(1, x) < 0):
        angle = _PI - (angle - 2 * _HALF_PI_REST)
    return -angle if y < 0 or (y == 0 and math.copysign(1, y) < 0) else angle


def atan(x: float) -> float:
    return atan2(x, 1.0)


def asin(x: float) -> float:
    return atan2(x, math.sqrt((1 - x) * (1 + x)))


def acos(x: float) -> float:
    return atan2(math.sqrt((1 - x) * (1 + x)), x)
