"""Assembling another library's trees into a model of ours."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine import (
    F32,
    F64,
    FLOAT32_MAX,
    LEAF,
    TREE_NODE,
    Array,
    Mask,
    Model,
    Tree,
    check,
    joined_nodes,
    model_from,
    objective_info,
    parse_value,
    read_document,
    resolve,
    trees_of,
    write_model,
)

ONE_VS_ALL = "a 0 or 1 for each class. The one likeliest class is the argmax of predict_proba."
_LEAST_COVER = 1e-6  # SHAP values divide by a node's cover, so even an empty one has some.
_AT_MARGIN_0 = {  # The prediction, by the margin's scale.
    "log-odds": 0.5,
    **dict.fromkeys(("log prediction", "log hazard", "log time"), 1.0),
    **dict.fromkeys(("prediction", "score"), 0.0),
}


class UnsupportedError(Exception):
    """A valid model that hornbeam cannot hold. The message follows "The file is"."""


class Splits(NamedTuple):
    """A tree's splits, with the root first. A child `~i` is leaf `i`."""

    left: Array
    right: Array
    feature: Array
    greatest_left: F32  # The greatest value that goes left.
    default_left: Mask
    gain: F64
    right_categories: Mapping[int, Array] = {}  # By split, in place of its threshold.


def make_tree(splits: Splits, values: F64, covers: F64, output: int = 0) -> Tree:
    """A tree whose leaves have these covers and these `values`, with a column for each output.

    Values beyond float32 become infinite, which `checked` refuses.
    """
    count = len(splits.left)
    means, node_covers = node_means(splits, values, covers)
    # XGBoost takes a right child to follow its sibling. So split i's are nodes 2i + 1 and 2i + 2.
    order = np.append(0, children_of(splits))
    places, is_leaf = np.argsort(order)[:count], order >= count
    nodes, weights = np.zeros(len(order), TREE_NODE), means[order].astype(np.float32)
    nodes["cover"], nodes["left"], nodes["right"] = node_covers[order], LEAF, LEAF
    thresholds = np.nextafter(splits.greatest_left, np.float32("inf"))
    fields = {
        "left": 2 * np.arange(count) + 1,
        "right": 2 * np.arange(count) + 2,
        "feature": splits.feature.clip(-1, 2**31 - 2),
        "value": thresholds.clip(-FLOAT32_MAX, FLOAT32_MAX),
        "default_left": splits.default_left,
        "gain": splits.gain.clip(max=FLOAT32_MAX),
    }
    for name, column in fields.items():
        nodes[name][places] = column
    categories = _add_categories(
        nodes, {places[at]: x for at, x in splits.right_categories.items()}
    )
    if weights.shape[1] > 1:
        return Tree(nodes, 0, 0, categories, weights)
    nodes["weight"], nodes["value"][is_leaf] = weights[:, 0], weights[is_leaf, 0]
    return Tree(nodes, 0, output, categories)


def children_of(splits: Splits) -> Array:
    """Each split's two children, as places in a list of the splits and then the leaves."""
    count = len(splits.left)
    check(all(len(each) == count for each in splits[:-1]), "a tree's lists differ in length")
    given = np.column_stack([splits.left, splits.right])
    children = np.where(given < 0, count + ~given, given)
    has_each_once = np.array_equal(np.sort(children, None), np.arange(1, 2 * count + 1))
    check(has_each_once and (np.arange(count) < children.T).all(), "its splits make no tree")
    return children


def node_means(splits: Splits, values: F64, covers: F64) -> tuple[F64, F64]:
    """The mean value and the cover of each split, and then of each leaf."""
    count = len(splits.left)
    check(len(values) == len(covers) == count + 1, "a tree's leaves do not match its splits")
    leaves = np.column_stack([values, np.ones(len(values))])
    sums = np.vstack([leaves[:count], leaves * np.maximum(covers, _LEAST_COVER)[:, None]])
    for split, (left, right) in reversed(list(enumerate(children_of(splits).tolist()))):
        sums[split] = sums[left] + sums[right]
    return np.vstack([sums[:count, :-1] / sums[:count, -1:], values]), sums[:, -1]


def _add_categories(nodes: Array, by_node: Mapping[int, Array]) -> Array:
    """Tell each categorical split which of the returned codes are its own."""
    first, holders = 0, sorted(by_node)
    for node in holders:
        nodes["first_category"][node], nodes["category_count"][node] = first, len(by_node[node])
        nodes["value"][node] = 0
        first += len(by_node[node])
    return np.concatenate([np.empty(0, np.int32), *(by_node[x] for x in holders)], dtype=np.int32)


def new_model(objective: str, outputs: int, settings: Mapping[str, Any]) -> Model:
    """A model with no trees, whose margins start at 0. `settings` may have others' parameters."""
    kind = objective_info(objective)
    is_multiclass = kind.task == "multiclass"
    given = {name: settings[name] for name in kind.own_params.names if name in settings}
    given = {name: parse_value(name, value) for name, value in given.items()}
    params = resolve(given | {"objective": objective, "num_class": outputs * is_multiclass})
    return Model(
        objective,
        {name: getattr(params, name) for name in kind.own_params.names},
        num_class=params.num_class,
        num_target=1 if is_multiclass else outputs,
        base_score=(_AT_MARGIN_0[kind.margin_scale],) * outputs,
    )


def set_names(model: Model, names: Sequence[str], stand_ins: Sequence[str]) -> None:
    """Give the model its features. They have no names if those are all the library's stand-ins."""
    model.num_features = len(names)
    model.feature_names = None if list(names) == list(stand_ins) else list(names)


def tells_zero_from_missing(model: Model) -> bool:
    """Whether any split may send 0 one way, and a missing value the other."""
    nodes = joined_nodes(trees_of(model.rounds))
    splits = nodes[nodes["left"] != LEAF]
    differs = (splits["value"] > 0) != splits["default_left"]
    return bool((differs | (splits["category_count"] > 0)).any())


def checked(model: Model) -> Model:
    """The model as it would load from our own file, with all the checks that kernels need."""
    return model_from(read_document(write_model(model, "ubj")))
