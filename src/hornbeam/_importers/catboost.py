"""CatBoost's JSON models, where all features are numeric."""

import json
from typing import Any

import numpy as np

from hornbeam._engine import (
    CATBOOST_OBJECTIVES,
    F64,
    ZEROS,
    Array,
    Model,
    Tree,
    array_of,
    check,
    listed,
    warn,
)
from hornbeam._importers import forest
from hornbeam._importers.forest import Splits, UnsupportedError
from hornbeam._tabular.labels import are_numbered
from hornbeam._tabular.schema import Schema

# Those with no counterpart that predicts alike have one with the same link.
_OBJECTIVES = CATBOOST_OBJECTIVES | {
    "MAPE": "reg:absoluteerror",
    "LogLinQuantile": "reg:quantileerror",
    **dict.fromkeys(("LogCosh", "Lq", "MultiRMSEWithMissingValues"), "reg:squarederror"),
    **dict.fromkeys(("MultiClassOneVsAll", "MultiCrossEntropy"), "binary:logistic"),
    **dict.fromkeys(("QueryRMSE", "QuerySoftMax", "StochasticRank"), "rank:ndcg"),
}
_LOGARITHMS = "CatBoost's predict gives their logarithms, as output_margin=True does here."
# The losses whose predictions a user could take for something else.
_CAVEATS = {
    "Cox": f"hazard ratios. {_LOGARITHMS}",
    "SurvivalAft": f"times. {_LOGARITHMS}",
    "LogLinQuantile": "a logarithm, as in CatBoost. To score it or train it further, use log(y).",
    "MultiQuantile": "sorted quantiles. CatBoost's may cross, and output_margin=True gives those.",
    "MultiClassOneVsAll": forest.ONE_VS_ALL,
}
_SETTINGS = {
    "quantile_alpha": "alpha",
    "expectile_alpha": "alpha",
    "huber_slope": "delta",
    "tweedie_variance_power": "variance_power",
    "aft_loss_distribution": "dist",
    "aft_loss_distribution_scale": "scale",
}
_OTHER_FEATURES = ("categorical", "text", "embedding")
_CLASS_TYPES = {"Boolean": bool, "Integer": np.int64, "Float": np.float64, "String": object}

_Node = dict[str, Any]
"""As CatBoost nests them: a `split` with `left` and `right`, or a leaf's `value` and `weight`."""


def read(document: Any) -> Model:
    """The model in a parsed file. Raises ValueError if that is damaged."""
    features = _float_features(document["features_info"])
    info = {key: _parsed(key, item) for key, item in document["model_info"].items()}
    scale, bias = document["scale_and_bias"]
    biases = np.atleast_1d(np.array(bias, np.float64))
    loss = info["params"]["loss_function"]
    if loss["type"] not in _OBJECTIVES:
        raise UnsupportedError(
            f"a CatBoost model with the loss {loss['type']!r}, for which hornbeam has no objective "
            "that predicts alike."
        )
    model = forest.new_model(_OBJECTIVES[loss["type"]], len(biases), _settings(loss["params"]))
    names = [each.get("feature_id") or str(at) for at, each in enumerate(features)]
    forest.set_names(model, names, [str(at) for at in range(len(names))])
    nan_goes_right = np.array([each["nan_value_treatment"] == "AsTrue" for each in features])
    if "oblivious_trees" in document:
        shapes = (_oblivious(each, len(biases)) for each in document["oblivious_trees"])
    else:
        shapes = (_nested(each) for each in document["trees"])
    for splits, values, weights in shapes:
        start = biases if not model.rounds else 0  # The first tree takes the bias.
        tree = _tree(splits, values * float(scale) + start, weights, nan_goes_right)
        model.rounds.append((tree,))
    check(model.rounds, "it has no trees")
    if forest.tells_zero_from_missing(model):  # CatBoost takes an absent entry for 0.
        model.notes[ZEROS] = "values"
    if model.num_target == 1 and "class_params" in info:
        Schema(classes=_classes(info["class_params"], max(model.num_class, 2))).store(model)
    if (threshold := float(info.get("binclass_probability_threshold", 0.5))) != 0.5:
        warn(f"This CatBoost model parts its classes at {threshold:g}, but predict does so at 0.5.")
    if caveat := _CAVEATS.get(loss["type"]):
        warn(f"This CatBoost model has the loss {loss['type']}, so it predicts {caveat}")
    return forest.checked(model)


def _settings(params: Any) -> dict[str, Any]:
    """A loss's parameters, by our names."""
    levels = [float(level) for level in str(params.get("alpha", 0.5)).split(",")]
    if levels != sorted(levels):
        raise UnsupportedError(
            f"a CatBoost model with the quantiles {levels}. hornbeam's must be in ascending order."
        )
    given = params | {"alpha": levels, "dist": str(params.get("dist", "Normal")).lower()}
    return {ours: given[theirs] for ours, theirs in _SETTINGS.items() if theirs in given}


def _parsed(key: str, item: Any) -> Any:
    """An entry of `model_info`. Some releases write those that are objects as their text."""
    return json.loads(item) if key.endswith("params") and isinstance(item, str) else item


def _float_features(info: Any) -> list[Any]:
    for kind in _OTHER_FEATURES:
        if others := info.get(f"{kind}_features"):
            names = [each.get("feature_id") or each["flat_feature_index"] for each in others]
            raise UnsupportedError(
                f"a CatBoost model with the {kind} feature(s) {listed(names)}. hornbeam reads only "
                "those whose features are all numeric."
            )
    features = list(info["float_features"])
    places = [each["flat_feature_index"] for each in features]
    check(places == list(range(len(features))), "its features are not in order")
    return features


def _classes(params: Any, count: int) -> Array | None:
    labels, names = list(map(int, params["class_to_label"])), params["class_names"]
    items = [names[label] for label in labels] if names else labels
    classes = np.array(items, _CLASS_TYPES[params["class_label_type"]])
    check(
        classes.shape == (count,) and len(set(items)) == count, "its classes are not its outputs'"
    )
    return None if are_numbered(classes, count) and items == sorted(items) else classes


# A tree's shape is its splits, each with its two children, and its leaves' values and weights.
_Shape = tuple[list[tuple[Any, int, int]], F64, F64]


def _oblivious(tree: Any, outputs: int) -> _Shape:
    """A tree with one split for each level. The first split gives a leaf number's lowest bit."""
    levels = tree["splits"] or []
    leaves = 2 ** min(len(levels), 32)
    values = array_of(tree, "leaf_values", np.float64, leaves * outputs).reshape(leaves, outputs)
    weights = array_of(tree, "leaf_weights", np.float64, leaves)
    # In the order of a heap, whose last nodes are the leaves.
    children = [
        node if node < leaves - 1 else leaves - 2 - node for node in range(1, 2 * leaves - 1)
    ]
    splits = [
        (levels[-(node + 1).bit_length()], children[2 * node], children[2 * node + 1])
        for node in range(leaves - 1)
    ]
    return splits, values, weights


def _nested(root: _Node) -> _Shape:
    """A tree of any shape, as `grow_policy` may give."""
    pending, splits = [root] if "split" in root else [], []
    leaves: list[_Node] = []

    def number(node: _Node) -> int:
        kept = pending if "split" in node else leaves
        kept.append(node)
        return len(pending) - 1 if kept is pending else -len(leaves)

    for node in pending:  # It grows on the way.
        splits.append((node["split"], number(node["left"]), number(node["right"])))
    leaves = leaves or [root]
    values = np.array([leaf["value"] for leaf in leaves], np.float64).reshape(len(leaves), -1)
    return splits, values, np.array([leaf["weight"] for leaf in leaves], np.float64)


def _tree(listing: list[tuple[Any, int, int]], values: F64, weights: F64, nan_right: Array) -> Tree:
    is_numeric = all(split["split_type"] == "FloatFeature" for split, _, _ in listing)
    check(is_numeric, "a split is not on a numeric feature")
    features = np.array([split["float_feature_index"] for split, _, _ in listing], np.int64)
    borders = np.array([split["border"] for split, _, _ in listing], np.float32)
    left, right = np.array([each[1:] for each in listing], np.int64).reshape(-1, 2).T
    splits = Splits(left, right, features, borders, ~nan_right[features], np.zeros(len(left)))
    return forest.make_tree(splits._replace(gain=_gains(splits, values, weights)), values, weights)


def _gains(splits: Splits, values: F64, weights: F64) -> F64:
    """The file has no gains. In their place is the variance of the leaves that a split explains."""
    means, covers = forest.node_means(splits, values, weights)
    left, right = forest.children_of(splits).T
    distances = ((means[left] - means[right]) ** 2).sum(axis=1)
    return np.asarray(distances * covers[left] * covers[right] / covers[: len(left)])
