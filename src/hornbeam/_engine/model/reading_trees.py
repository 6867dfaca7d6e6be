"""A forest from its part of XGBoost's document, checked so that kernels can trust it."""

from itertools import pairwise
from typing import Any

import numpy as np

from hornbeam._engine.arrays import F32, FLOAT32_MAX, I32, Array
from hornbeam._engine.data.categories import MOST_CATEGORIES
from hornbeam._engine.data.layouts import starts_from
from hornbeam._engine.model.checks import all_below, array_of, check, numbers_in
from hornbeam._engine.model.document_keys import ABSENT, NODE_KEYS
from hornbeam._engine.model.forest import LEAF, TREE_NODE, Round, Tree, by_depth

_MOST_NODES = 2**31 - 1


def read_rounds(booster: Any, width: int, outputs: int) -> list[Round]:
    # Before XGBoost 3.4, dropout was a booster of its own, around the trees.
    forest = booster["gbtree"]["model"] if booster["name"] == "dart" else booster["model"]
    count, sizes = len(forest["trees"]), forest["gbtree_model_param"]
    check(int(sizes["num_trees"]) == count, "num_trees is not the number of trees")
    targets = array_of(forest, "tree_info", np.int32, count)
    check(all_below(targets, outputs), "tree_info names an unknown output")
    scales = np.ones(count, np.float32)
    for holder in (forest, booster):
        if "weight_drop" in holder:
            given = array_of(holder, "weight_drop", np.float32)
            check(len(given) <= count, "weight_drop has more entries than there are trees")
            scales[: len(given)] = given
    trees = []
    for index, document in enumerate(forest["trees"]):
        try:
            check(document["id"] == index, "the id is not its position")
            tree = _tree(document, width, outputs)
            check(tree.vectors is None or targets[index] == 0, "vector leaves name one output")
        except ValueError as error:
            raise ValueError(f"in tree {index:,}, {error}") from None
        trees.append(tree._replace(output=int(targets[index]), scale=float(scales[index])))
    check(sum(len(tree.nodes) for tree in trees) <= _MOST_NODES, "it has too many nodes")

    step = outputs * int(sizes.get("num_parallel_tree", 1))
    check(step > 0, "num_parallel_tree is not positive")
    starts = [int(start) for start in forest.get("iteration_indptr", range(0, count + 1, step))]
    in_order = all(start < stop for start, stop in pairwise(starts))
    check(in_order and starts[0] == 0 and starts[-1] == count, "the rounds do not cover the trees")
    return [tuple(trees[start:stop]) for start, stop in pairwise(starts)]


def _tree(document: Any, width: int, outputs: int) -> Tree:
    count = int(document["tree_param"]["num_nodes"])
    check(count > 0, "there are no nodes")
    kinds = array_of(document, "split_type", np.uint8, count) if "split_type" in document else None
    document = {**document, "split_conditions": _finite_thresholds(document, kinds, count)}
    leaf_size = int(document["tree_param"].get("size_leaf_vector", 1))
    if leaf_size > 1 and "sum_hessian" not in document:  # Nor do their vector leaves have these.
        none = np.zeros(len(document["left_children"]))
        document = {"loss_changes": none, "sum_hessian": none, **document}
        document["split_conditions"] = np.nan_to_num(document["split_conditions"])
    columns = {
        name: array_of(document, key, TREE_NODE[name], count) for name, key in NODE_KEYS.items()
    }
    nodes = np.zeros(count, TREE_NODE)
    for name, column in columns.items():
        nodes[name] = column
    nodes["default_left"] = nodes["default_left"] != 0

    vectors = None
    if leaf_size > 1:
        check(leaf_size == outputs, "size_leaf_vector is not the number of outputs")
        vectors = _vectors(document, nodes, outputs)
    else:
        nodes["weight"] = array_of(document, "base_weights", np.float32, count)
    depth = _depth(nodes, width)
    return Tree(nodes, depth, 0, _categories(document, nodes, kinds), vectors)


def _finite_thresholds(document: Any, kinds: Array | None, count: int) -> Array:
    """XGBoost may part missing values from all others with an infinite threshold on their side."""
    values = numbers_in(document, "split_conditions")
    if values.dtype.kind != "f" or values.shape != (count,) or np.isfinite(values).all():
        return values
    sides = np.where(array_of(document, "default_left", np.uint8, count), -1, 1)
    is_split = array_of(document, "left_children", np.int32, count) != LEAF
    values = np.where(is_split & (values == sides * np.inf), sides * FLOAT32_MAX, values)
    return values if kinds is None else np.where(kinds, 0, values)  # Once NaN for categories.


def _vectors(document: Any, nodes: Array, outputs: int) -> F32:
    is_leaf, weights = nodes["left"] == LEAF, array_of(document, "base_weights", np.float32)
    if "leaf_weights" not in document:
        return weights.reshape(len(nodes), outputs)
    size = np.count_nonzero(is_leaf) * outputs
    leaves = array_of(document, "leaf_weights", np.float32, int(size)).reshape(-1, outputs)
    check(all_below(nodes["right"][is_leaf], len(leaves)), "a leaf's place is out of range")
    check(len(nodes) <= 2 * len(leaves), "there are too few leaves")
    vectors = np.zeros((len(nodes), outputs), np.float32)
    if len(weights) == vectors.size:  # They are narrower where other gradients chose the splits.
        vectors[:] = weights.reshape(vectors.shape)
    vectors[is_leaf], nodes["right"][is_leaf] = leaves[nodes["right"][is_leaf]], LEAF
    return vectors


def _depth(nodes: Array, width: int) -> int:
    """With one parent each and none for the root, no cycle can be reached from the root."""
    is_split = nodes["left"] != LEAF
    check(all_below(nodes["feature"][is_split], width), "a split's feature is out of range")
    check((nodes["right"][~is_split] == LEAF).all(), "a node has only one child")
    children = np.concatenate([nodes["left"][is_split], nodes["right"][is_split]])
    check(all_below(children - 1, len(nodes) - 1), "a child is out of range, or is the root")
    check(np.bincount(children, minlength=1).max() <= 1, "a node has two parents")
    levels = by_depth(nodes)
    check(sum(map(len, levels)) == 1 + len(children), "a split cannot be reached from the root")
    return len(levels) - 1


def _categories(document: Any, nodes: Array, kinds: Array | None) -> I32:
    """Also tells each categorical split which of them are its own."""
    if kinds is None or not kinds.any():
        return np.empty(0, np.int32)
    holders = array_of(document, "categories_nodes", np.int32)
    check(
        np.array_equal(holders, np.flatnonzero(kinds == 1)), "categories_nodes is not split_type's"
    )
    check(kinds.max() == 1, "split_type holds an unknown type")
    codes = array_of(document, "categories", np.int32)
    check(all_below(codes, MOST_CATEGORIES), "a category is out of range")
    firsts = array_of(document, "categories_segments", np.int32, len(holders))
    sizes = array_of(document, "categories_sizes", np.int32, len(holders))
    is_tiled = (sizes > 0).all() and np.array_equal(starts_from(sizes), [*firsts, len(codes)])
    check(is_tiled, "categories_segments and categories_sizes do not cover the categories")
    # XGBoost's pruning leaves the categories of a split that is now a leaf.
    is_kept = (nodes["left"][holders] != LEAF) & (nodes["feature"][holders] != ABSENT)
    nodes["category_count"][holders[is_kept]] = sizes[is_kept]
    nodes["first_category"][holders[is_kept]] = starts_from(sizes[is_kept])[:-1]
    return np.compress(np.repeat(is_kept, sizes), codes)
