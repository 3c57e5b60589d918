"""Vector `exp2` and `log2` on the narrow ranges that a soft minimum needs.

Library calls do not vectorise. These polynomials are accurate to a few units in the last place.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from softclt.kernels.cpu.compiling import inlined
from softclt.kernels.cpu.simd import add_to_exponent, if_less, is_single, multiply_add

# 2**-60 vanishes beside 1 in either precision, and its square is not yet a slow denormal.
SMALLEST_EXPONENT = -60.0


def _economised(taylor: list[float], domain: tuple[float, float], degree: int) -> tuple[float, ...]:
    """Shorten a power series by dropping its smallest Chebyshev terms. Highest power first."""
    chebyshev: Any = Polynomial(taylor).convert(domain=domain, kind=np.polynomial.Chebyshev)
    return tuple(chebyshev.cutdeg(degree).convert(kind=Polynomial).coef[::-1].tolist())


# (2**f - 1) / f for |f| <= 1/2
_EXP2 = [math.log(2) ** k / math.factorial(k) for k in range(1, 15)]
_EXP2_SINGLE, _EXP2_DOUBLE = (_economised(_EXP2, (-0.5, 0.5), degree) for degree in (4, 10))
# log2((1 + z) / (1 - z)) / z, in powers of z**2 <= 1/4
_LOG2 = [2 / math.log(2) / (2 * k + 1) for k in range(28)]
_LOG2_SINGLE, _LOG2_DOUBLE = (_economised(_LOG2, (0.0, 0.25), degree) for degree in (5, 12))


@inlined
def _polynomial(coefficients: tuple[float, ...], x: Any) -> Any:
    """Horner's rule on pairs of terms, which halves the chain that each cell waits for."""
    square = x * x
    value = multiply_add(x, coefficients[0], coefficients[1])
    odd = len(coefficients) % 2
    if odd:
        value = multiply_add(value, x, coefficients[2])
    for k in range(2 + odd, len(coefficients), 2):
        value = multiply_add(value, square, multiply_add(x, coefficients[k], coefficients[k + 1]))
    return value


@inlined
def exp2(x: Any) -> Any:
    """Return 2**x for x <= 0. NaN, which comes from inf - inf, counts as very negative."""
    x = if_less(SMALLEST_EXPONENT, x, x, SMALLEST_EXPONENT)
    # Adding this rounds x to an integer and leaves that integer in the lowest bits.
    rounder = 1.5 * 2.0**23 if is_single(x) else 1.5 * 2.0**52
    rounded = x + rounder
    fraction = x - (rounded - rounder)
    slope = (
        _polynomial(_EXP2_SINGLE, fraction) if is_single(x) else _polynomial(_EXP2_DOUBLE, fraction)
    )
    return add_to_exponent(multiply_add(slope, fraction, 1.0), rounded)


@inlined
def log2_one_plus(u: Any) -> Any:
    """Return log2(1 + u) for u in [0, 2]."""
    z = u / (u + 2.0)
    return z * (
        _polynomial(_LOG2_SINGLE, z * z) if is_single(z) else _polynomial(_LOG2_DOUBLE, z * z)
    )
