"""The search for feature crosses, such as route by day, whose groups have similar residuals."""

import itertools

import numpy as np
import pandas as pd

from hornbeam._auto.deadline import Deadline
from hornbeam._auto.target_encoding import Grouping, keys_of, shrinkage, sums_by
from hornbeam._engine import F32, F64, I64, Mask

Features = tuple[int, ...]

_MOST_CHOSEN = 8
_MOST_CROSSED = 16  # The features that are tried in pairs.
_MOST_IN_ONE = 3
_MOST_PAIRS = 36
_ROWS_A_VALUE = 8  # With fewer, a numeric feature forms no groups.
_LEAST_SHARE = 0.002
_LEAST_CHI_SQUARE = 15


def find_crosses(
    values: F32, is_nominal: Mask, is_number: Mask, residuals: F64, weights: F64, deadline: Deadline
) -> list[Features]:
    """Greedily, the sets of features whose groups explain most of what is left of `residuals`."""
    counts = np.array([len(pd.unique(column)) for column in values.T])
    is_discrete = is_nominal | (is_number & (counts * _ROWS_A_VALUE < len(values)))
    usable = np.flatnonzero((counts > 1) & is_discrete)
    crossed = sorted(usable[np.argsort(-counts[usable], kind="stable")][:_MOST_CROSSED].tolist())
    least = max(_LEAST_SHARE, _LEAST_CHI_SQUARE / len(values))
    values = np.asfortranarray(values)
    shares: dict[Features, float] = {}
    chosen: list[Features] = []

    def explain(features: Features) -> tuple[float, F64]:
        return _explained(pd.factorize(keys_of(values, features))[0], residuals, weights)

    untried: list[Features] = [(each,) for each in crossed if not is_nominal[each]]
    untried += itertools.combinations(crossed, 2)
    while (untried or shares) and len(chosen) < _MOST_CHOSEN and not deadline.has_passed():
        if untried:
            features = untried.pop()
            shares[features] = explain(features)[0]
            continue
        best = max(shares, key=shares.__getitem__)
        if shares[best] < least:
            break
        shares[best], effects = explain(best)  # Earlier choices may have taken its share.
        if shares[best] >= max(least, *shares.values()):
            chosen.append(best)
            shares[best], residuals = 0, residuals - effects
            wider = (tuple(sorted({*best, each})) for each in crossed)
            untried += [each for each in wider if len(each) <= _MOST_IN_ONE and each not in shares]
    return chosen


def pairs_of_categories(found: list[Features], categories: list[Grouping]) -> list[Features]:
    """More pairs, if categories are found to interact: many that are each too weak to find help."""
    sizes = {each.features[0]: each.size for each in categories}
    if not any(len(sizes.keys() & set(features)) > 1 for features in found):
        return []
    pairs: list[Features] = [pair for pair in itertools.combinations(sizes, 2) if pair not in found]
    return sorted(pairs, key=lambda pair: -sizes[pair[0]] * sizes[pair[1]])[:_MOST_PAIRS]


def _explained(groups: I64, residuals: F64, weights: F64) -> tuple[float, F64]:
    """The share of variance that leave-one-out group means explain, and their fitted effects."""
    weighted, totals = residuals * weights[:, None], np.bincount(groups, weights)
    sums, squares = sums_by(groups, weighted, len(totals)), float((weighted * residuals).sum())
    prior = shrinkage(sums, totals, squares, len(groups))
    effects = (sums[groups] - weighted) / (totals[groups] - weights + prior)[:, None]
    agreement = float((effects * weighted).sum())
    if agreement <= 0:
        return 0.0, effects * 0
    slope = agreement / float((np.square(effects) * weights[:, None]).sum())
    return slope * agreement / squares, slope * effects
