"""The median discovery significance, from the profile likelihood ratio of the Asimov data set.

The Asimov data set has exactly the expected signal and background. The significance is the root of
q0, which is twice the log likelihood that the best fit without signal loses on those data.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from hornbeam.core import HornbeamError
from hornbeam.hep._checks import Floats, as_floats, check_fraction


def asimov_significance(
    signal: ArrayLike, background: ArrayLike, background_uncertainty: float = 0.0
) -> Any:
    """Compute the median discovery significance of a counting experiment.

    The background is known from a control count, whose relative error is the uncertainty. For a
    small signal the result tends to `s / sqrt(b + (uncertainty * b) ** 2)`.

    Args:
        signal: The expected signal: the sum of the signed weights of the selected signal events.
            An array gives a result for each of several selections.
        background: The same for the background. It must be above 0.
        background_uncertainty: The background's relative uncertainty, such as 0.05 for 5%.
            By default there is none.

    Returns:
        The significance in standard deviations: a number, or an array. It has the signal's sign.

    Examples:
        >>> from hornbeam import hep
        >>> print(hep.asimov_significance(50, 400).round(2))
        2.45
        >>> print(hep.asimov_significance(50, 400, background_uncertainty=0.05).round(2))
        1.72
    """
    check_fraction(background_uncertainty, "background_uncertainty", may_be_zero=True)
    s, b = as_floats(signal, "signal"), as_floats(background, "background")
    check_yields(s, b)
    total, variance = s + b, (background_uncertainty * b) ** 2
    # The control count's term is written with log(1 + x) / x, which is 1 without an uncertainty.
    x = np.asarray(variance * s / (b * (b + variance)))
    damping = np.divide(np.log1p(x), x, out=np.ones_like(x), where=x != 0)
    half_q0 = total * np.log1p(s * b / (b**2 + total * variance)) - s * b / (b + variance) * damping
    return np.sign(s) * np.sqrt(2 * np.maximum(half_q0, 0))


def check_yields(signal: Floats, background: Floats) -> None:
    """Raise unless a count could be expected both with and without the signal."""
    try:
        s, b = (each.ravel() for each in np.broadcast_arrays(signal, background))
    except ValueError:
        raise HornbeamError(
            f"signal has the shape {signal.shape}, and background {background.shape}."
        ) from None
    if (wrong := ~(np.isfinite(s) & np.isfinite(b) & (b > 0) & (s > -b))).any():
        first = wrong.argmax()
        place = f" at index {first}" if len(wrong) > 1 else ""
        raise HornbeamError(
            f"the signal{place} is {s[first]:g} and the background {b[first]:g}. The background "
            "and their sum must be finite and above 0. Select more events, or use wider bins."
        )


class BackgroundFit(NamedTuple):
    """The best fit without signal, to bins that hold signal."""

    significance: float
    pull: float  # Of the normalisation, in standard deviations.
    factors: Floats  # On each bin's background, for its simulation error.


def fit_background(
    signal: Floats, background: Floats, relative_errors: Floats, uncertainty: float
) -> BackgroundFit:
    """Profile a log-normal normalisation that the bins share, and a Gaussian factor on each.

    This is HistFactory's likelihood with the modifiers `normsys` and `staterror`.
    """
    observed, variances = signal + background, relative_errors**2

    def factors(expected: Floats) -> Floats:
        # The positive root of g^2 + slope g - variance observed, in the form that does not cancel.
        slope, product = variances * expected - 1, variances * observed
        larger = (np.sqrt(slope**2 + 4 * product) + np.abs(slope)) / 2
        root: Floats = np.where(slope > 0, product / larger, larger)
        return root

    def q0(pull: float) -> float:
        scaled = background * (1 + uncertainty) ** pull
        gamma = factors(scaled)
        excess = gamma * scaled / observed - 1
        poisson = 2 * observed * (excess - np.log1p(excess))
        constraints = (gamma - 1)[variances > 0] ** 2 / variances[variances > 0]
        return float(poisson.sum() + constraints.sum() + pull**2)

    pull = 0.0
    if uncertainty > 0 and q0(0) > 0:
        # A pull costs its square, and none need move the background past every bin's count.
        furthest = np.abs(np.log(observed / background)).max() / np.log1p(uncertainty)
        bound = min(np.sqrt(q0(0)), furthest)
        search = {"bounds": (-bound, bound), "options": {"xatol": 1e-10 * bound}}
        pull = float(minimize_scalar(q0, method="bounded", **search).x)
    significance = float(np.sqrt(max(q0(pull), 0)))
    return BackgroundFit(significance, pull, factors(background * (1 + uncertainty) ** pull))
