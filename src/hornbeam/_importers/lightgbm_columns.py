"""Which of a LightGBM model's features are categories, and what their codes stand for.

A model lists the categories of each categorical column of its pandas frame, but not which columns
those were. The ordered ones it has split as numbers. So each list's column is worked out from the
lists' order and the ranges of the features.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine import F64, FeatureCategories, Kinds, as_categories, check, listed, warn

_MOST_LISTED_CODES = 2**17
# How well a list suits a feature.
_CATEGORICAL, _SAME_RANGE, _WITHIN_RANGE, _UNUSED = 1000, 2, 1, 0


class Columns(NamedTuple):
    """A model's features, in the terms of ours."""

    types: list[str]
    categories: FeatureCategories
    kinds: Kinds


class _Feature(NamedTuple):
    is_categorical: bool
    low: float  # Of its values or codes in training. Both are NaN if it was constant.
    high: float


def read_columns(
    names: list[str],
    infos: list[str],
    used: set[int],
    highest_codes: dict[int, int],
    declared: str,
    pandas_categories: Any,
) -> Columns:
    """`infos` is the file's `feature_infos`, and `declared` its `categorical_feature`.

    `used` are the features that trees split, and `highest_codes` has those that they split by sets.
    """
    check(len(infos) == len(names), "feature_infos does not have an entry for each feature")
    check(used <= set(range(len(names))), "a split's feature is out of range")
    categorical = {*highest_codes, *(int(x) for x in declared.split(",") if x.isdecimal())}
    features = [_feature(info, at in categorical) for at, info in enumerate(infos)]
    lists = list(pandas_categories or ())
    check(all(isinstance(each, list) for each in lists), "pandas_categorical is not lists")
    places = _possible_places(lists, features)
    found = {own[0]: each for own, each in zip(places, lists, strict=True) if len(own) == 1}
    if doubtful := sorted(used.intersection(x for own in places if len(own) > 1 for x in own)):
        warn(
            "This LightGBM model does not show which of its lists of categories belongs to which "
            f"of the columns {listed([names[feature] for feature in doubtful])}. Give those that "
            "were categories as their codes."
        )
    columns = Columns(["float"] * len(names), {}, {})
    for at, feature in enumerate(features):
        if math.isnan(feature.high) and at not in used:
            columns.kinds[at] = "empty"
        elif at in found:
            columns.types[at], columns.categories[at] = "c", as_categories(found[at], names[at])
            if not feature.is_categorical:
                columns.kinds[at] = "ordered"
        elif feature.is_categorical:
            columns.types[at] = "c"
            # Each code is its own category, so that a frame's are matched by value.
            highest = np.nanmax([feature.high, highest_codes.get(at, 0)])
            if highest < _MOST_LISTED_CODES:
                columns.categories[at] = np.arange(int(highest) + 1)
    return columns


def _feature(info: str, is_categorical: bool) -> _Feature:
    if info == "none":
        return _Feature(is_categorical, math.nan, math.nan)
    values = list(map(float, info.strip("[]").split(":")))
    return _Feature(is_categorical or not info.startswith("["), min(values), max(values))


def _suitability(size: int, feature: _Feature) -> float:
    """How well a list of so many categories suits a feature, or -inf if it cannot be its own."""
    if feature.high >= size:
        return -math.inf
    if feature.is_categorical:
        return _CATEGORICAL
    if math.isnan(feature.high):
        return _UNUSED
    if feature.low < 0 or not (feature.low.is_integer() and feature.high.is_integer()):
        return -math.inf
    return _SAME_RANGE if (feature.low, feature.high) == (0, size - 1) else _WITHIN_RANGE


def _possible_places(lists: list[Any], features: list[_Feature]) -> list[list[int]]:
    """For each list, the features that it goes to in the best assignments that keep the order."""
    if not lists:
        return []
    scores = np.array([[_suitability(len(each), x) for x in features] for each in lists], float)
    totals = _best_before(scores) + scores + _best_before(scores[::-1, ::-1])[::-1, ::-1]
    check(np.isfinite(totals.max()), "its pandas_categorical does not fit its features")
    return [np.flatnonzero(row == totals.max()).tolist() for row in totals]


def _best_before(scores: F64) -> F64:
    """For each list and feature, the best total of the earlier lists on earlier features."""
    best = np.zeros_like(scores)
    for row in range(1, len(scores)):
        best[row] = [-np.inf, *np.maximum.accumulate(best[row - 1] + scores[row - 1])[:-1]]
    return best
