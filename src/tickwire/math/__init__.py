"""`tw.math`: as the standard `math`, but with the same bits on every platform.

IEEE 754 fixes the results of `+ - * /` and `sqrt`. It leaves the rest to each C library, and they
differ in the last bit. So the functions here use only those five, and exact operations such as
`ldexp`. They are within a few units in the last place of the true value.
"""

from math import (
    ceil,
    copysign,
    degrees,
    e,
    fabs,
    floor,
    fmod,
    fsum,
    gcd,
    inf,
    isclose,
    isfinite,
    isinf,
    isnan,
    isqrt,
    nan,
    pi,
    radians,
    remainder,
    sqrt,
    tau,
    trunc,
)

from tickwire.math.powers import dist, exp, hypot, log, log2, log10, pow, sum, tanh
from tickwire.math.trigonometry import acos, asin, atan, atan2, cos, sin, tan

__all__ = [
    "acos",
    "asin",
    "atan",
    "atan2",
    "ceil",
    "copysign",
    "cos",
    "degrees",
    "dist",
    "e",
    "exp",
    "fabs",
    "floor",
    "fmod",
    "fsum",
    "gcd",
    "hypot",
    "inf",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isqrt",
    "log",
    "log2",
    "log10",
    "nan",
    "pi",
    "pow",
    "radians",
    "remainder",
    "sin",
    "sqrt",
    "sum",
    "tan",
    "tanh",
    "tau",
    "trunc",
]
