"""`process_type="update"`: refreshing and pruning the trees of an earlier model."""

import numpy as np
import pytest
import xgboost

import hornbeam
from tests.models import assert_close, assert_interchangeable, leaf_counts, trees
from tests.samples import generated, params_for

# XGBoost warns whenever `updater` is set.
pytestmark = pytest.mark.filterwarnings("ignore:(?s).*manually specified the `updater`")

UPDATE = {"process_type": "update"}


@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic", "multi:softprob"])
@pytest.mark.parametrize(
    "params",
    [
        {"updater": "refresh"},
        {"updater": "refresh", "refresh_leaf": False},
        {"updater": "refresh", "eta": 0.1, "lambda": 10, "alpha": 1},
        {"updater": "prune", "gamma": 5},
        {"updater": "prune", "max_depth": 2},
        {"updater": "refresh,prune", "gamma": 2},
    ],
    ids=str,
)
def test_updated_trees_are_xgboosts(objective, params):
    base = params_for(objective) | {"max_depth": 4}
    saved = generated(objective, missing=0.1).train(xgboost, base, 4).save_raw()
    fresh = generated(objective, missing=0.1, weighted=True, seed=1)
    ours, theirs = (
        fresh.train(library, base | UPDATE | params, 4, xgb_model=saved)
        for library in (hornbeam, xgboost)
    )
    assert leaf_counts(ours) == leaf_counts(theirs)
    for request in ({"output_margin": True}, {"pred_contribs": True}):
        expected = theirs.predict(fresh.matrix(xgboost), **request)
        assert_close(ours.predict(fresh.matrix(hornbeam), **request), expected)
    assert ours.get_score(importance_type="total_gain") == pytest.approx(
        theirs.get_score(importance_type="total_gain"), rel=1e-3, abs=1e-3
    )
    assert_interchangeable(fresh, ours, theirs)


@pytest.mark.parametrize("extra", [{}, {"num_parallel_tree": 2}, {"tree_method": "exact"}], ids=str)
def test_refreshing_on_the_training_data_changes_no_prediction(extra):
    table = generated(missing=0.1, weighted=True)
    model = table.train(hornbeam, extra)
    refreshed = table.fitted(hornbeam, extra | UPDATE | {"updater": "refresh"}, xgb_model=model)
    assert_close(refreshed, model.predict(table.matrix(hornbeam)), 1e-6)


def test_without_refresh_leaf_only_the_statistics_change():
    model, fresh = generated().train(hornbeam), generated(rows=250, seed=1)
    before = model.save_raw()
    params = UPDATE | {"updater": "refresh", "refresh_leaf": False}
    updated = fresh.train(hornbeam, params, xgb_model=model)
    assert np.array_equal(
        updated.inplace_predict(fresh.values), model.inplace_predict(fresh.values)
    )
    assert [tree["sum_hessian"][0] for tree in trees(updated)] == [250] * 5
    assert model.save_raw() == before


def test_fewer_rounds_leave_as_many_trees_as_in_xgboost():
    table, params = generated(), UPDATE | {"updater": "refresh"}
    saved = table.train(xgboost).save_raw()
    ours, theirs = (table.train(each, params, 2, xgb_model=saved) for each in (hornbeam, xgboost))
    assert ours.num_boosted_rounds() == theirs.num_boosted_rounds()


def test_the_same_bytes_on_any_threads():
    model = generated().train(hornbeam)
    fresh = generated(rows=30_000, missing=0.1, weighted=True, seed=1)
    params = UPDATE | {"updater": "refresh,prune", "gamma": 20}
    one, two, five = (
        fresh.train(hornbeam, params | {"nthread": threads}, xgb_model=model).save_raw()
        for threads in (1, 2, 5)
    )
    assert one == two == five != model.save_raw()


@pytest.mark.parametrize(
    ("params", "rounds", "named"),
    [
        (UPDATE | {"updater": "refresh"}, 6, "round"),
        (UPDATE, 2, "updater"),
        (UPDATE | {"updater": "polish"}, 2, "updater"),
    ],
    ids=str,
)
def test_an_update_that_cannot_be_made_is_named(params, rounds, named):
    table = generated()
    with pytest.raises(ValueError, match=named):
        table.train(hornbeam, params, rounds, xgb_model=table.train(hornbeam))
