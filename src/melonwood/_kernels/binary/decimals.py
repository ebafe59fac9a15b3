"""Thresholds that people can read: of the numbers that would serve, the one with fewest digits."""

import math

import numpy as np

from melonwood._kernels.jit import inline

# A threshold may move by this share of the distance between the values on its two sides.
LEEWAY = 0.01
# The powers of ten that are exact, so that a whole number times or over one rounds only once.
_POWERS = np.array([float(10**exponent) for exponent in range(23)])


@inline
def shortest(number: float, down: float, up: float) -> float:
    """The shortest decimal from `number - down` to `number + up`; of several, the nearest."""
    low, high = number - down, number + up
    # Sixteen digits are no shorter than the number itself, and are not exact.
    if not 1e-14 * abs(number) < high - low < math.inf:
        return number
    # At most one multiple of the first step fits, and at least one of the second.
    coarse = math.floor(math.log10(high - low)) + 1
    for exponent in range(coarse, coarse - 2, -1):
        if abs(exponent) >= len(_POWERS):
            break
        power = _POWERS[abs(exponent)]
        nearest = np.rint(number / power if exponent > 0 else number * power)
        for step in range(2):
            whole = nearest + step  # Adding also turns -0 into 0.
            decimal = whole * power if exponent > 0 else whole / power
            if low <= decimal <= high:
                return decimal
    return number
