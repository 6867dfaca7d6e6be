"""Comparing distributions of weighted rows. A weight may be negative, but not their sum."""

from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr
from scipy.stats import kstwo

from hornbeam._engine import F64, Array


class WeightedSample(NamedTuple):
    """Values with a weight for each."""

    values: Array
    weights: F64

    @property
    def effective_size(self) -> float:
        """Kish's: the number of rows of equal weight whose mean would be as precise."""
        return float(self.weights.sum() ** 2 / (self.weights**2).sum())

    def quantiles(self, levels: Array) -> Array:
        """The lowest value at which the cumulative share of the weight reaches each level."""
        distinct, ranks = np.unique(self.values, return_inverse=True)
        reached = np.maximum.accumulate(np.bincount(ranks, self.weights).cumsum())
        places = np.searchsorted(reached, levels * self.weights.sum())
        quantiles: Array = distinct[np.minimum(places, len(distinct) - 1)]
        return quantiles

    def shares(self, edges: F64) -> tuple[F64, F64]:
        """Each bin's share of the whole weight, and its error."""
        total = self.weights.sum()
        sums, squares = (
            np.histogram(self.values, edges, weights=each)[0]
            for each in (self.weights, self.weights**2)
        )
        return sums / total, np.sqrt(np.maximum(squares, 0)) / total


def kolmogorov_smirnov(one: WeightedSample, other: WeightedSample) -> tuple[float, float]:
    """The largest gap between two cumulative distributions, and its p-value by effective sizes."""
    ranks = np.unique(np.concatenate([one.values, other.values]), return_inverse=True)[1]
    steps = np.concatenate([one.weights / one.weights.sum(), -other.weights / other.weights.sum()])
    gap = float(np.abs(np.bincount(ranks, steps).cumsum()).max())
    size = 1 / (1 / one.effective_size + 1 / other.effective_size)
    return gap, float(kstwo.sf(gap, max(round(size), 1)))


def jensen_shannon(one: F64, other: F64) -> float:
    """The divergence of two histograms in bits, from 0 to 1. A negative bin counts as empty."""
    p, q = (np.maximum(each, 0) / np.maximum(each, 0).sum() for each in (one, other))
    mean = (p + q) / 2
    return float((rel_entr(p, mean) + rel_entr(q, mean)).sum() / (2 * np.log(2)))


def chance_divergence(one: WeightedSample, other: WeightedSample, bins: int) -> float:
    """The mean `jensen_shannon` of two samples of one distribution, to second order."""
    return float((bins - 1) * (1 / one.effective_size + 1 / other.effective_size) / (8 * np.log(2)))
