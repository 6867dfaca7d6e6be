"""Leaves and SHAP values, against XGBoost on the same model and against Shapley's definition."""

import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
import xgboost

import hornbeam
from hornbeam.core import XGBoostError
from tests.models import LEAF, allow_gblinear, assert_close, document, load, trees
from tests.samples import generated, params_for

pytestmark = allow_gblinear


def with_categories(table):
    frame = pd.DataFrame(table.values, columns=list("abcdef")[: table.values.shape[1]])
    return table.changed(values=frame.assign(b=pd.cut(frame.b, 9, labels=list("rstuvwxyz"))))


PLAIN = generated(rows=300, missing=0.1)
CLASSES, SOFTPROB = generated("multi:softprob", rows=300), params_for("multi:softprob")
MODELS = {
    "regression": (PLAIN, {}),
    "sparse": (PLAIN.sparse(), {}),
    "deep": (PLAIN, {"max_depth": 0, "min_child_weight": 0}),
    "categories": (with_categories(PLAIN), {}),
    "base margin": (PLAIN.changed(base_margin=PLAIN.label / 2), {}),
    "dropout": (PLAIN, {"rate_drop": 0.5}),
    "pruned": (PLAIN, {"tree_method": "exact", "gamma": 3}),
    "binary": (generated("binary:logistic", rows=300), {"objective": "binary:logistic"}),
    "classes": (CLASSES, SOFTPROB),
    "softmax": (CLASSES, params_for("multi:softmax")),
    "forest": (CLASSES, SOFTPROB | {"num_parallel_tree": 2, "subsample": 0.6}),
    "vectors": (CLASSES, SOFTPROB | {"multi_strategy": "multi_output_tree"}),
    "linear": (PLAIN, {"booster": "gblinear"}),
    "linear classes": (CLASSES, SOFTPROB | {"booster": "gblinear"}),
}
REQUESTS = {
    "values": {},
    "margins": {"output_margin": True},
    "leaves": {"pred_leaf": True},
    "contribs": {"pred_contribs": True},
    "approximate": {"pred_contribs": True, "approx_contribs": True},
    "interactions": {"pred_interactions": True},
}
XGBOOST_LACKS = {
    ("linear", False): ("leaves", "interactions"),
    ("linear", True): ("leaves", "interactions"),
    ("vectors", False): ("approximate",),
    ("vectors", True): ("approximate", "leaves"),
}


@pytest.mark.parametrize("writer", [hornbeam, xgboost], ids=["ours", "theirs"])
@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_prediction_equals_xgboosts(name, writer):
    table, params = MODELS[name]
    model = table.train(writer, params, rounds=3)
    ours, theirs = load(hornbeam, model), load(xgboost, model)
    ranges = [(0, 0)] if "linear" in name else [(0, 0), (0, 2)]
    for kind, strict, rounds in itertools.product(REQUESTS, (False, True), ranges):
        if kind in XGBOOST_LACKS.get((name.split()[0], strict), ()):
            continue
        options = REQUESTS[kind] | {"strict_shape": strict, "iteration_range": rounds}
        expected = theirs.predict(table.matrix(xgboost), **options)
        actual = ours.predict(table.matrix(hornbeam), **options)
        assert actual.dtype == expected.dtype
        assert_close(actual, expected)


@pytest.mark.parametrize("name", ["regression", "vectors", "dropout"])
@pytest.mark.parametrize("approximate", [False, True])
def test_contributions_of_later_rounds_sum_to_their_margin(name, approximate):
    table, params = MODELS[name]
    model, matrix = table.train(hornbeam, params), table.matrix(hornbeam)
    options = {"pred_contribs": True, "approx_contribs": approximate, "iteration_range": (2, 4)}
    margins = model.predict(matrix, output_margin=True, iteration_range=(2, 4))
    assert_close(model.predict(matrix, **options).sum(-1), margins, 1e-5)


def test_a_linear_model_has_no_interactions():
    model, matrix = PLAIN.train(hornbeam, {"booster": "gblinear"}), PLAIN.matrix(hornbeam)
    diagonals = model.predict(matrix, pred_contribs=True)[:, None] * np.eye(7)
    np.testing.assert_array_equal(model.predict(matrix, pred_interactions=True), diagonals)


def test_a_quantile_matrix_is_explained_like_its_values():
    binned = hornbeam.QuantileDMatrix(PLAIN.values, PLAIN.label, max_bin=16)
    model = hornbeam.train({}, binned, 3)
    for request in REQUESTS.values():
        expected = model.predict(PLAIN.matrix(hornbeam), **request)
        np.testing.assert_array_equal(model.predict(binned, **request), expected)


def expectation(tree, row, known, node=0):
    """The tree's mean output, given only the features in `known`."""
    children = tree["left_children"][node], tree["right_children"][node]
    if children[0] == LEAF:
        return tree["split_conditions"][node]
    feature = tree["split_indices"][node]
    if feature not in known:
        covers = [tree["sum_hessian"][child] for child in children]
        shares = np.divide(covers, sum(covers)) if sum(covers) else (0.5, 0.5)
        return np.dot(shares, [expectation(tree, row, known, child) for child in children])
    if np.isnan(row[feature]):
        goes_right = not tree["default_left"][node]
    elif tree["split_type"][node]:
        place = tree["categories_nodes"].index(node)
        listed = tree["categories"][tree["categories_segments"][place] :]
        goes_right = row[feature] in listed[: tree["categories_sizes"][place]]
    else:
        goes_right = row[feature] >= np.float32(tree["split_conditions"][node])
    return expectation(tree, row, known, children[int(goes_right)])


def shapley(forest, row):
    """The values and the interactions, from every coalition of features."""
    players = range(len(row))
    sizes = range(len(row) + 1)
    coalitions = [frozenset(each) for k in sizes for each in itertools.combinations(players, k)]
    worth = {known: sum(expectation(tree, row, known) for tree in forest) for known in coalitions}
    values, pairs = np.zeros(len(row)), np.zeros((len(row), len(row)))
    for known in coalitions:
        for i in set(players) - known:
            change = worth[known | {i}] - worth[known]
            values[i] += change / len(row) / math.comb(len(row) - 1, len(known))
            for j in set(players) - known - {i}:
                joint = worth[known | {i, j}] - worth[known | {j}] - change
                pairs[i, j] += joint / 2 / (len(row) - 1) / math.comb(len(row) - 2, len(known))
    return values, pairs + np.diag(values - pairs.sum(axis=1))


def without_some_covers(model):
    """As `refresh` leaves a model where the new rows miss whole branches."""
    content = document(model)
    for tree in content["learner"]["gradient_booster"]["model"]["trees"]:
        covers = tree["sum_hessian"]
        for node in reversed(range(len(covers))):
            left, right = tree["left_children"][node], tree["right_children"][node]
            covers[node] = (
                covers[node] * (node % 3 == 0) if left == LEAF else covers[left] + covers[right]
            )
    return hornbeam.Booster(model_file=json.dumps(content).encode())


@pytest.mark.parametrize("kind", ["shallow", "deep", "categories", "zero covers"])
def test_contributions_are_shapley_values(kind):
    table = generated(rows=150, columns=4, missing=0.1)
    rows = table.values[:6].copy()
    if kind == "categories":
        table = with_categories(table)
        rows[:, 1] = table.values.b.cat.codes[:6].replace(-1, np.nan)
    depth = {"max_depth": 0, "min_child_weight": 0, "lambda": 0} if kind == "deep" else {}
    model = table.train(hornbeam, {"max_depth": 2 if kind == "shallow" else 5} | depth, rounds=2)
    if kind == "zero covers":
        model = without_some_covers(model)
    matrix = table.rows(slice(6)).matrix(hornbeam)
    values, pairs = zip(*(shapley(trees(model), row) for row in rows), strict=True)
    assert_close(model.predict(matrix, pred_contribs=True)[:, :-1], np.array(values), 1e-5)
    assert_close(model.predict(matrix, pred_interactions=True)[:, :-1, :-1], np.array(pairs), 1e-5)


def test_paths_with_a_hundred_different_features_are_explained():
    values, labels = np.eye(120, dtype=np.float32), 1.05 ** np.arange(120)
    matrix = hornbeam.DMatrix(values, labels)
    model = hornbeam.train({"max_depth": 0, "lambda": 0}, matrix, 1)
    assert max(line.count("\t") for line in model.get_dump()[0].splitlines()) > 100
    assert_close(model.predict(matrix, pred_contribs=True).sum(1), model.predict(matrix), 1e-4)


@pytest.mark.parametrize("name", REQUESTS)
def test_no_rows_give_an_empty_result(name):
    model = PLAIN.train(hornbeam)
    shape = model.predict(PLAIN.matrix(hornbeam), **REQUESTS[name]).shape
    assert model.predict(hornbeam.DMatrix(PLAIN.values[:0]), **REQUESTS[name]).shape == (
        0,
        *shape[1:],
    )


def test_contradictory_requests_are_refused():
    model, matrix = PLAIN.train(hornbeam), PLAIN.matrix(hornbeam)
    with pytest.raises(XGBoostError, match="Ask for one of"):
        model.predict(matrix, pred_leaf=True, pred_contribs=True)
    with pytest.raises(XGBoostError, match="approx_contribs needs"):
        model.predict(matrix, approx_contribs=True)
    with pytest.raises(XGBoostError, match="no leaves"):
        PLAIN.train(hornbeam, {"booster": "gblinear"}).predict(matrix, pred_leaf=True)
