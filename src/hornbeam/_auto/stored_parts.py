"""Each part of an ensemble as a part of its file. A reader raises ValueError with any fault.

UBJSON gets numbers only in arrays, and tables are flat, with the last axis running fastest.
"""

from typing import Any

import numpy as np

from hornbeam._auto.additive import AdditiveModel, LinearSplines
from hornbeam._auto.ensemble import Derived
from hornbeam._auto.forest import Forest
from hornbeam._auto.formulas import OPERATIONS, Formula
from hornbeam._auto.intervals import ConformalModel, TargetRange
from hornbeam._auto.kernel import Curve, KernelModel
from hornbeam._auto.target_encoding import Grouping, TargetEncoding
from hornbeam._auto.trend import Trend
from hornbeam._auto.words import WordScores
from hornbeam._engine import F32, I64, LEAF, all_below, array_of, check, starts_from, text_in
from hornbeam._tabular.schema import Schema

Document = dict[str, Any]


def number_in(document: Any, key: str) -> float:
    """A finite number of the JSON description."""
    return float(array_of({key: [document[key]]}, key, np.float64)[0])


def optional_number_in(document: Any, key: str) -> float | None:
    return None if document[key] is None else number_in(document, key)


def scalar_in(document: Any, key: str) -> float:
    """The one number of an array."""
    return float(array_of(document, key, np.float64, 1)[0])


def features_in(document: Any, width: int, count: int | None = None) -> I64:
    features = array_of(document, "features", np.int64, count)
    check(all_below(features, width), "it names a feature that it lacks")
    return features


def _table_in(document: Any, key: str, rows: int, columns: int | None = None) -> F32:
    flat = array_of(document, key, np.float32, None if columns is None else rows * columns)
    check(rows and len(flat) and len(flat) % rows == 0, f"{key} has the wrong shape")
    return flat.reshape(rows, -1)


def write_word_scores(scores: WordScores) -> Document:
    return {"column": np.array([scores.column]), "weights": scores.weights.ravel()}


def read_word_scores(document: Any, words: Any, schema: Schema) -> WordScores:
    column = array_of(document, "column", np.int64, 1)
    check(all_below(column, len(schema.columns)), "it has words of a column that it lacks")
    check(schema.columns[column[0]].kind == "category", "it has words of a column with no text")
    check(isinstance(words, list) and set(map(type, words)) == {str}, "its words are not text")
    return WordScores(int(column[0]), words, _table_in(document, "weights", len(words)))


def _write_grouping(grouping: Grouping) -> Document:
    features = {"features": np.array(grouping.features, np.int64)}
    # JSON has no NaN, and its readers would round 64 bits.
    if grouping.values is None:
        return features | {"keys": grouping.keys.view(np.int32)}
    return features | {"values": grouping.values.ravel().view(np.int32)}


def read_grouping(document: Any, width: int) -> Grouping:
    features = tuple(features_in(document, width).tolist())
    check(features, "a grouping has no features")
    if "values" in document:
        values = array_of(document, "values", np.int32).view(np.float32).reshape(-1, len(features))
        grouping = Grouping.of_values(features, values)
        check(
            np.array_equal(np.asarray(grouping.values), values, True), "its groups are not sorted"
        )
    else:
        keys = array_of(document, "keys", np.int32).view(np.int64)
        check((keys[1:] > keys[:-1]).all(), "its groups are not sorted")
        # The key of one feature is that feature's bits.
        bits = keys.astype(np.uint32).view(np.float32)[:, None] if len(features) == 1 else None
        grouping = Grouping(features, keys, bits)
    check(len(grouping.keys), "a grouping has no groups")
    return grouping


def write_derived(derived: Derived) -> Document:
    if isinstance(derived, Formula):
        return {"operation": derived.operation, "features": np.array(derived.features, np.int64)}
    return _write_grouping(derived.grouping) | {"table": derived.table.ravel()}


def read_derived(document: Any, width: int) -> Derived:
    if "operation" in document:
        check(text_in(document, "operation") in OPERATIONS, "a formula has an unknown operation")
        left, right = features_in(document, width, 2).tolist()
        return Formula(document["operation"], (left, right))
    grouping = read_grouping(document, width)
    return TargetEncoding(grouping, _table_in(document, "table", grouping.size))


def write_forest(forest: Forest) -> Document:
    return {
        "weight": np.array([forest.weight]),
        "sizes": forest.sizes.astype(np.int32),
        "inputs": forest.inputs.astype(np.min_scalar_type(LEAF - max(int(forest.inputs.max()), 0))),
        "thresholds": forest.thresholds,
        "default_left": np.packbits(forest.default_left),
        "leaves": forest.leaves.ravel(),
        "covers": forest.covers,
    }


def read_forest(document: Any, width: int, outputs: int) -> Forest:
    sizes = array_of(document, "sizes", np.int32).astype(np.int64)
    check(len(sizes) and sizes.min() > 0, "a forest has no trees, or a tree no nodes")
    inputs = array_of(document, "inputs", np.int64, int(sizes.sum()))
    check(all_below(inputs - LEAF, width - LEAF), "a tree reads an input that does not exist")
    is_split, roots = inputs != LEAF, starts_from(sizes)[:-1]
    splits, leaves = int(is_split.sum()), int((~is_split).sum())
    is_whole = np.array_equal(2 * np.add.reduceat(is_split, roots, dtype=np.int64) + 1, sizes)
    check(is_whole, "a tree's splits do not have two children each")
    sides = np.unpackbits(array_of(document, "default_left", np.uint8, -(-splits // 8)))
    forest = Forest(
        scalar_in(document, "weight"),
        sizes,
        inputs,
        array_of(document, "thresholds", np.float32, splits),
        sides[:splits] != 0,
        _table_in(document, "leaves", leaves, outputs),
        array_of(document, "covers", np.float32, leaves),
    )
    places = np.arange(len(inputs)) - np.repeat(roots, sizes)
    check((forest.left_children > places)[is_split].all(), "a node comes before its parent")
    return forest


def write_additive(additive: AdditiveModel) -> Document:
    return additive.splines._asdict() | {
        "categories": list(map(_write_grouping, additive.categories)),
        "coefficients": additive.coefficients.ravel(),
        "typical": additive.term_means,
    }


def read_additive(
    document: Any, categories: list[Grouping], width: int, outputs: int
) -> AdditiveModel:
    features = features_in(document, width)
    numbers = (
        array_of(document, key, np.float32, len(features)) for key in LinearSplines._fields[1:]
    )
    terms = len(features) + sum(each.size for each in categories) + 1
    coefficients = array_of(document, "coefficients", np.float64, terms * outputs)
    return AdditiveModel(
        LinearSplines(features, *numbers),
        categories,
        coefficients.reshape(terms, outputs),
        array_of(document, "typical", np.float64, terms),
    )


def write_kernel(kernel: KernelModel) -> Document:
    curves = kernel.curves
    return {
        "is_smooth": int(kernel.is_smooth),
        "features": np.array([each.feature for each in curves], np.int64),
        "sizes": np.array([len(each.knots) for each in curves], np.int32),
        "knots": np.concatenate([each.knots for each in curves]),
        "heights": np.concatenate([each.heights for each in curves]),
        "absent": np.array([each.absent for each in curves], np.float32),
        "rows": kernel.rows[:, sorted({each.feature for each in curves})].ravel().view(np.int32),
        "coefficients": kernel.coefficients.ravel(),
    }


def read_kernel(document: Any, width: int, outputs: int) -> KernelModel:
    features = features_in(document, width)
    sizes = array_of(document, "sizes", np.int32, len(features))
    check(len(sizes) and sizes.min() > 0, "a kernel has no curves, or a curve no knots")
    knots, heights = (
        np.split(array_of(document, key, np.float32, int(sizes.sum())), np.cumsum(sizes)[:-1])
        for key in ("knots", "heights")
    )
    check(all((each[1:] > each[:-1]).all() for each in knots), "a curve's knots are not sorted")
    absent = array_of(document, "absent", np.float32, len(features)).tolist()
    coefficients = array_of(document, "coefficients", np.float32).reshape(-1, outputs)
    check(document["is_smooth"] in (0, 1), "a kernel is of an unknown kind")
    used, rows = np.unique(features), np.zeros((len(coefficients), width), np.float32)
    bits = array_of(document, "rows", np.int32, len(rows) * len(used))
    rows[:, used] = bits.view(np.float32).reshape(len(rows), len(used))
    check(len(rows), "a kernel has no centres")
    return KernelModel(
        list(map(Curve, features.tolist(), knots, heights, absent)),
        rows,
        coefficients,
        bool(document["is_smooth"]),
    )


def write_trend(trend: Trend) -> Document:
    times = np.array([trend.middle, trend.end])
    return {"features": np.array([trend.feature]), "times": times, "slopes": trend.slopes}


def read_trend(document: Any, width: int, outputs: int) -> Trend:
    middle, end = array_of(document, "times", np.float64, 2).tolist()
    slopes = array_of(document, "slopes", np.float64, outputs)
    return Trend(int(features_in(document, width, 1)[0]), middle, end, slopes)


def write_conformal(conformal: ConformalModel) -> Document:
    lower, upper, is_whole = conformal.limits
    limits = {"lower": lower, "upper": upper}
    return {
        "forests": list(map(write_forest, conformal.forests)),
        "power": np.array([conformal.power]),
        "scores": conformal.scores,
        "is_symmetric": int(conformal.is_symmetric),
        "is_whole": int(is_whole),
    } | {key: np.array([limit]) for key, limit in limits.items() if limit is not None}


def scores_in(document: Any) -> F32:
    scores = array_of(document, "scores", np.float32)
    check(len(scores) and (scores[1:] >= scores[:-1]).all(), "its scores are not sorted")
    return scores


def read_conformal(document: Any, inputs: int) -> ConformalModel:
    lower, upper = (
        scalar_in(document, key) if key in document else None for key in ("lower", "upper")
    )
    flags = document["is_whole"], document["is_symmetric"]
    check(all(each in (0, 1) for each in flags), "its intervals are of an unknown kind")
    return ConformalModel(
        [read_forest(each, inputs + 1, 1) for each in document["forests"]],
        scalar_in(document, "power"),
        scores_in(document),
        TargetRange(lower, upper, bool(flags[0])),
        bool(flags[1]),
    )
