"""Where every distinct value has a bin, or none is needed, the trees are XGBoost's.

These tables have no near tie, and no split with a gain under XGBoost's floor of 1e-6.
"""

import numpy as np
import pytest
import scipy.sparse
import xgboost

import hornbeam
from tests.models import assert_close, leaf_counts, trees
from tests.samples import generated, params_for

both_methods = pytest.mark.parametrize("method", ["exact", "hist"])

OBJECTIVES = [
    "reg:squarederror",
    "reg:logistic",
    "binary:logistic",
    "binary:logitraw",
    "multi:softmax",
    "multi:softprob",
]


def assert_same_model(table, params, rounds=5):
    ours, theirs = (table.train(library, params, rounds) for library in (hornbeam, xgboost))
    assert leaf_counts(ours) == leaf_counts(theirs)
    assert max(leaf_counts(ours)) > 2
    for output_margin in (True, False):
        assert_close(
            ours.predict(table.matrix(hornbeam), output_margin=output_margin),
            theirs.predict(table.matrix(xgboost), output_margin=output_margin),
        )


@both_methods
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_each_objective_with_missing_values_and_weights(method, objective):
    table = generated(objective, levels=40, missing=0.15, weighted=True)
    assert_same_model(table, params_for(objective) | {"tree_method": method, "max_depth": 4})


@both_methods
@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"gamma": 3},
        {"alpha": 3},
        {"lambda": 0},
        {"lambda": 30},
        {"max_delta_step": 0.8},
        {"min_child_weight": 25},
        {"eta": 0.9, "base_score": 2},
        {"gamma": 1, "alpha": 0.5, "lambda": 3, "max_delta_step": 1.2, "min_child_weight": 4},
    ],
    ids=str,
)
def test_each_kind_of_regularisation(method, missing, params):
    table = generated(levels=40, missing=missing, weighted=True)
    assert_same_model(table, params | {"tree_method": method})


@both_methods
def test_scale_pos_weight(method):
    table = generated("binary:logistic", levels=40, weighted=True)
    params = {"objective": "binary:logistic", "scale_pos_weight": 4, "tree_method": method}
    assert_same_model(table, params)


@both_methods
@pytest.mark.parametrize("layout", [scipy.sparse.csr_matrix, scipy.sparse.csc_array])
def test_sparse_data(method, layout):
    table = generated(columns=12, levels=40, missing=0.8, weighted=True).sparse(layout)
    assert_same_model(table, {"tree_method": method})


@both_methods
def test_a_value_that_stands_for_missing(method):
    table = generated(levels=40, missing=0.2)
    table = table.changed(values=np.nan_to_num(table.values, nan=-999), missing=-999)
    assert_same_model(table, {"tree_method": method})


@both_methods
@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob"])
def test_base_margin(method, objective):
    table = generated(objective, levels=40)
    shape = (600, 3) if objective.startswith("multi") else 600
    table = table.changed(base_margin=np.random.default_rng(1).normal(size=shape))
    assert_same_model(table, params_for(objective) | {"tree_method": method, "max_depth": 4})


@pytest.mark.parametrize(
    "params",
    [
        {"grow_policy": "lossguide", "max_leaves": 13, "max_depth": 0},
        {"grow_policy": "lossguide", "max_leaves": 20, "max_depth": 5, "gamma": 2},
        {"grow_policy": "lossguide", "max_depth": 3},
        {"grow_policy": "depthwise", "max_leaves": 11},
        {"max_depth": 0, "min_child_weight": 10},
    ],
    ids=str,
)
def test_each_growth_policy(params):
    assert_same_model(generated(levels=40, missing=0.1, weighted=True), params)


def test_exact_on_continuous_values():
    assert_same_model(generated(missing=0.1, weighted=True), {"tree_method": "exact"})


@pytest.mark.parametrize("max_bin", [1024, 65_536])
def test_more_bins_than_a_byte_can_number(max_bin):
    assert_same_model(generated(missing=0.1), {"max_bin": max_bin, "max_depth": 4})


@both_methods
@pytest.mark.parametrize("missing", [0, 0.2])
def test_the_saved_nodes_are_xgboosts(method, missing):
    table = generated(rows=2000, levels=40, missing=missing, weighted=True)
    params = {"tree_method": method, "max_depth": 3, "min_child_weight": 50}
    ours, theirs = (trees(table.train(library, params, 3)) for library in (hornbeam, xgboost))
    for mine, reference in zip(ours, theirs, strict=True):
        for key in ("left_children", "right_children", "split_indices", "default_left"):
            assert mine[key] == reference[key], key
        is_split = np.array(mine["left_children"]) > 0
        assert_close(*(np.array(tree["loss_changes"])[is_split] for tree in (mine, reference)))
        for key in ("split_conditions", "sum_hessian"):
            assert_close(mine[key], reference[key])
