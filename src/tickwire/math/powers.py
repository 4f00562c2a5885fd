"""Powers, logarithms, lengths and sums.

A power is `exp(y * log(x))`, which magnifies any error in the logarithm. So the logarithm is worked
out as a pair of floats, of which the second is the rounding error of the first.
"""

import builtins
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

_LN2 = builtins.sum(Fraction(1, n << n) for n in range(1, 130))
_LN2_HIGH = round(_LN2 * 2**32) / 2**32
_LN2_LOW = float(_LN2 - Fraction(_LN2_HIGH))
_EXPONENTIAL = [1 / math.factorial(n) for n in range(15, 1, -1)]
_LOGARITHM = [2 / (2 * n + 1) for n in range(14, 0, -1)]
_SPLITTER = 2.0**27 + 1
_ROOT_HALF = math.sqrt(0.5)


def _product_rest(a: float, b: float) -> float:
    """What `a * b` loses in rounding, by Dekker's splitting."""
    a_high = a * _SPLITTER - (a * _SPLITTER - a)
    b_high = b * _SPLITTER - (b * _SPLITTER - b)
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low


def _sum_rest(a: float, b: float) -> float:
    """What `a + b` loses in rounding."""
    part = a + b - a
    return a - (a + b - part) + (b - part)


def _minus_one(x: float) -> float:
    """`exp(x) - 1`, for a small x."""
    series = 0.0
    for n in range(14):
        series = series * x + _EXPONENTIAL[n]
    return x + x * x * series


def _exp(x: float, rest: float) -> float:
    if x > 710:
        raise OverflowError("math range error")
    if x < -746:
        return 0.0
    twos = int(x / _LN2_HIGH + (0.5 if x > 0 else -0.5))
    return math.ldexp(1 + _minus_one(x - twos * _LN2_HIGH - twos * _LN2_LOW + rest), twos)


def exp(x: float) -> float:
    return x if x != x or x == math.inf else _exp(x, 0.0)


def tanh(x: float) -> float:
    if not abs(x) < 20:
        return x if x != x else math.copysign(1, x)
    grown = _minus_one(2 * abs(x)) if abs(x) < 0.3 else _exp(2 * abs(x), 0.0) - 1
    return math.copysign(grown / (grown + 2), x)


def _log(x: float) -> tuple[float, float]:
    if x <= 0:
        raise ValueError("math domain error")
    mantissa, twos = math.frexp(x)
    if mantissa < _ROOT_HALF:
        mantissa, twos = 2 * mantissa, twos - 1
    # The logarithm of the mantissa is twice the inverse hyperbolic tangent of this ratio.
    ratio = (mantissa - 1) / (mantissa + 1)
    missed = mantissa - 1 - ratio * (mantissa + 1) - _product_rest(ratio, mantissa + 1)
    rest, series = (missed - ratio * _sum_rest(mantissa, 1)) / (mantissa + 1), 0.0
    for n in range(14):
        series = (series + _LOGARITHM[n]) * (ratio * ratio)
    high = twos * _LN2_HIGH + 2 * ratio
    low = _sum_rest(twos * _LN2_HIGH, 2 * ratio) + ratio * series
    low += twos * _LN2_LOW + 2 * rest * (1 + ratio * ratio)
    return high + low, _sum_rest(high, low)


def log(x: float, base: float | None = None) -> float:
    if not math.isfinite(x) or (base is not None and not math.isfinite(base)):
        return math.log(x) if base is None else log(x) / log(base)
    high, low = _log(x)
    if base is None:
        return high
    # With the pairs, a whole power of the base has a whole logarithm.
    under, under_low = _log(base)
    ratio = high / under
    missed = high - ratio * under - _product_rest(ratio, under) + low - ratio * under_low
    return ratio + missed / under


def log2(x: float) -> float:
    return log(x, 2.0)


def log10(x: float) -> float:
    return log(x, 10.0)


def pow(x: float, y: float) -> float:
    if not (x and y and math.isfinite(x) and abs(y) < 1e30) or abs(x) == 1:
        return math.pow(x, y)  # 0, 1, infinity or an error, which C's standard fixes
    if x < 0:
        if math.fmod(y, 1):
            raise ValueError("math domain error")
        return -pow(-x, y) if math.fmod(y, 2) else pow(-x, y)
    if y == 0.5:
        return math.sqrt(x)
    if 0 < y <= 64 and y == int(y) and 1e-4 < x < 1e4:
        return _whole_power(x, int(y))
    high, low = _log(x)
    return _exp(y * high, _product_rest(y, high) + y * low)


def _whole_power(x: float, count: int) -> float:
    """A power with a whole exponent. It is exact whenever a float can hold the result."""
    high, low = x, 0.0
    for _ in range(count - 1):
        high, low = high * x, _product_rest(high, x) + low * x
    return high + low


def hypot(*coordinates: float) -> float:
    total = 0.0
    for coordinate in coordinates:
        total += coordinate * coordinate
    if 1e-280 < total < 1e280 or not any(coordinates):
        return math.sqrt(total)
    if not all(map(math.isfinite, coordinates)):
        return math.hypot(*coordinates)
    scale = math.ldexp(1, 600 if total < 1 else -600)
    return hypot(*[each * scale for each in coordinates]) / scale


def dist(p: Iterable[float], q: Iterable[float]) -> float:
    return hypot(*[a - b for a, b in zip(p, q, strict=True)])


def sum(values: Iterable[Any], start: Any = 0) -> Any:
    """Exact for ints, and for floats rounded once, so that their order does not matter."""
    items = [start, *values]
    return builtins.sum(items) if all([isinstance(i, int) for i in items]) else math.fsum(items)
