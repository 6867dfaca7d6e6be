import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

import hornbeam
from tests.models import (
    allow_gblinear,
    assert_close,
    assert_fits_as_xgboost,
    assert_same_bytes_on_any_threads,
    document,
    learned,
)
from tests.samples import generated, params_for

pytestmark = allow_gblinear

LINEAR = {"booster": "gblinear"}
PENALTIES = {"lambda": 0.05, "alpha": 0.02}


def solver(updater, selector, **more):
    return LINEAR | {"updater": updater, "feature_selector": selector} | more


# Without top_k, XGBoost stops these two selectors one feature short.
ORDERED = [
    solver("shotgun", "cyclic"),
    solver("coord_descent", "cyclic"),
    solver("coord_descent", "greedy", top_k=5),
    solver("coord_descent", "greedy", top_k=2),
    solver("coord_descent", "thrifty", top_k=5),
    solver("coord_descent", "thrifty", top_k=2),
]
RANDOM = [
    solver("shotgun", "shuffle"),
    solver("coord_descent", "shuffle"),
    solver("coord_descent", "random"),
]


def coefficients(model):
    """The features' weights, then the bias."""
    return np.array(document(model)["learner"]["gradient_booster"]["model"]["weights"])


@pytest.mark.parametrize("params", ORDERED, ids=str)
@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic", "multi:softprob"])
def test_each_round_is_xgboosts(params, objective):
    table = generated(objective, missing=0.1, weighted=True)
    # XGBoost's linear model starts every class from the first one's intercept.
    start = {"base_score": 0} if objective == "multi:softprob" else {}
    assert_fits_as_xgboost(table, params_for(objective) | params | PENALTIES | start, rounds=3)


def test_the_defaults_are_xgboosts_and_not_those_of_trees():
    assert_fits_as_xgboost(generated(), LINEAR, rounds=2)


@pytest.mark.parametrize(
    "params",
    [solver("coord_descent", name) for name in ("cyclic", "greedy", "thrifty")] + RANDOM,
    ids=str,
)
def test_each_solver_reaches_the_elastic_net(params):
    table = generated(weighted=True)
    net = ElasticNet(alpha=0.07, l1_ratio=0.02 / 0.07, tol=1e-8)
    net.fit(table.values.astype(float), table.label, table.info["weight"])
    model = table.train(hornbeam, params | PENALTIES | {"base_score": 0, "eta": 1}, 40)
    assert_close(coefficients(model), np.append(net.coef_, net.intercept_), 1e-3)


@pytest.mark.parametrize("selector", ["greedy", "thrifty"])
def test_top_k_bounds_the_features_that_a_round_moves(selector):
    model = generated().train(hornbeam, solver("coord_descent", selector, top_k=2, eta=1), 1)
    assert np.count_nonzero(coefficients(model)[:-1]) == 2


@pytest.mark.parametrize("params", RANDOM, ids=str)
def test_the_seed_chooses_the_order(params):
    first, again, other = (
        learned(generated().train(hornbeam, params | {"seed": seed}, 2)) for seed in (1, 1, 2)
    )
    assert first == again != other


def test_missing_values_and_absent_entries_count_as_zero():
    table = generated(missing=0.5)
    expected = table.changed(values=np.nan_to_num(table.values)).fitted(hornbeam, LINEAR)
    assert_close(table.fitted(hornbeam, LINEAR), expected, 1e-6)
    assert_close(table.sparse().fitted(hornbeam, LINEAR), expected, 1e-6)


@pytest.mark.parametrize("params", ORDERED + RANDOM, ids=str)
def test_the_same_bytes_on_any_threads(params):
    table = generated("binary:logistic", rows=20_000, missing=0.1, weighted=True)
    assert_same_bytes_on_any_threads(table, params | PENALTIES | {"objective": "binary:logistic"})


def test_training_continued_from_a_file_equals_one_go():
    table, params = generated(), solver("coord_descent", "shuffle")
    continued = table.train(hornbeam, params, 3, xgb_model=table.train(hornbeam, params).save_raw())
    assert continued.num_boosted_rounds() == 8
    assert continued.save_raw() == table.train(hornbeam, params, 8).save_raw()


@pytest.mark.parametrize(
    ("params", "named"),
    [(solver("coord_descent", "best"), "feature_selector"), (solver("prune", "cyclic"), "updater")],
    ids=str,
)
def test_an_unknown_solver_is_named(params, named):
    with pytest.raises(ValueError, match=named):
        generated().train(hornbeam, params)
