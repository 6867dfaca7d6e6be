"""`exp`, `log` and their kin, from additions, multiplications and divisions alone.

A maths library's last bit differs between systems and devices. These give the same bits wherever
arithmetic follows IEEE 754 and is not fused, and they have no branches, so loops vectorise.
"""

import math

from hornbeam._engine.runtime.intrinsics import bits_of_float64, float64_from_bits
from hornbeam._engine.runtime.jit import inline

# ln 2 in two parts, the first short enough that its product with an exponent is exact.
_LN2_HIGH = 0.693147180369123816490
_LN2_LOW = 1.90821492927058770002e-10
_LOG2_E = 1.4426950408889634
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest integer in a float's low bits.
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(1 / power for power in range(21, 0, -2))
_STIRLING_SERIES = (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)

LN2 = _LN2_HIGH + _LN2_LOW
LOG_ROOT_TWO_PI = 0.9189385332046727


@inline
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    value = coefficients[0]
    for index in range(1, len(coefficients)):
        value = value * x + coefficients[index]
    return value


@inline
def exp(x: float) -> float:
    """e to the x, with x held within ±700 so that the result is finite and above zero."""
    x = min(max(x, -700.0), 700.0)
    shifted = x * _LOG2_E + _ROUNDER
    twos = shifted - _ROUNDER
    rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
    power_of_two: float = float64_from_bits((bits_of_float64(shifted) + 1023) << 52)
    return _polynomial(rest, _EXP_SERIES) * power_of_two


@inline
def log(x: float) -> float:
    """The natural logarithm of a positive, normal, finite x."""
    bits = bits_of_float64(x)
    twos = (bits - _SQRT_HALF_BITS) >> 52
    near_one = float64_from_bits(bits - (twos << 52))
    z = (near_one - 1.0) / (near_one + 1.0)
    rest = 2.0 * z * _polynomial(z * z, _ATANH_SERIES)
    return float(twos * _LN2_HIGH + (rest + twos * _LN2_LOW))


@inline
def sigmoid(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))


@inline
def log1p(x: float) -> float:
    """log(1 + x), with the rounding of that sum divided out again."""
    rounded = 1.0 + x
    return log(rounded) * x / (rounded - 1.0) if rounded != 1 else x


@inline
def softplus(x: float) -> float:
    return max(x, 0.0) + log1p(exp(-abs(x)))


@inline
def log_factorial(x: float) -> float:
    """log Γ(x + 1) for x from 0 up: Stirling's series, eight steps further along."""
    steps = 1.0
    for step in range(1, 9):
        steps *= x + step
    x += 8.0
    series = _polynomial(1.0 / (x * x), _STIRLING_SERIES) / x
    return (x + 0.5) * log(x) - x + LOG_ROOT_TWO_PI + series - log(steps)
