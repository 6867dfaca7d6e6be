"""Conformal intervals, scaled by a second model that predicts the size of each row's error."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam._auto.forest import Forest
from hornbeam._auto.losses import Loss, Pinball
from hornbeam._engine import F32, F64, HornbeamError


class TargetRange(NamedTuple):
    """The values that a target can take, in its own units."""

    lower: float | None = None
    upper: float | None = None
    is_whole: bool = False

    def limited(self, bounds: F64) -> F64:
        """Lower and upper bounds within the range. A count's lower bound is a whole number."""
        bounds = np.clip(bounds, self.lower, self.upper)
        if self.is_whole:
            bounds[:, 0] = np.floor(bounds[:, 0])
        return bounds


class ConformalModel(NamedTuple):
    """A model of the size of errors, with the conformal scores that calibrate it.

    The logarithm of a row's size is `power` times its margin, plus the margins of the forests.
    """

    forests: list[Forest]  # They read the ensemble's inputs, and then the margin.
    power: float
    scores: F32  # Ascending: each validated row's error, over the size predicted out of fold.
    limits: TargetRange
    is_symmetric: bool = False  # Whether the scores are absolute values, as in release 0.1.

    def errors(self, inputs: F32, margins: F64, coverage: float) -> F64:
        """Two columns: the least and the greatest error that each row's interval allows."""
        inputs = np.hstack([inputs, margins], dtype=np.float32)
        log_sizes = self.power * margins + sum(each.margins(inputs) for each in self.forests)
        return np.asarray(np.exp(log_sizes) * self._quantiles(coverage))

    def _quantiles(self, coverage: float) -> tuple[float, float]:
        count = len(self.scores)
        covered = max(1, math.ceil(coverage * (count + 1) - 1e-9))  # Of the gaps between scores.
        if covered > count:
            raise HornbeamError(
                f"coverage={coverage} needs more than the {count:,} rows that were validated. "
                f"It can be at most {count}/{count + 1}."
            )
        if self.is_symmetric:
            return -self.scores[covered - 1], self.scores[covered - 1]
        tail = (count + 1 - covered) // 2
        if not tail:  # Only one gap may be left out: that beyond the largest error of either sign.
            return -np.abs(self.scores).max(), np.abs(self.scores).max()
        return self.scores[tail - 1], self.scores[-tail]


def central_margins(loss: Loss, margins: F64) -> F64:
    """The column about which intervals lie: of several quantiles, that nearest the median."""
    if not isinstance(loss, Pinball):
        return margins
    return np.sort(margins, axis=1)[:, [np.abs(np.array(loss.levels) - 0.5).argmin()]]
