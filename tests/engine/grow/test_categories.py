import numpy as np
import pandas as pd
import pytest
import xgboost

import hornbeam
from tests.models import (
    assert_close,
    assert_fits_as_xgboost,
    assert_interchangeable,
    assert_same_bytes_on_any_threads,
    load,
    trees,
)
from tests.samples import Table, params_for, with_categories

SMALL = {"max_depth": 3}


@pytest.mark.parametrize("method", ["hist", "approx"])
@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"max_cat_to_onehot": 1},
        {"max_cat_to_onehot": 9},
        {"max_cat_to_onehot": 10},
        {"max_cat_to_onehot": 100},
        {"max_cat_threshold": 2},
        {"max_cat_threshold": 5},
        {"alpha": 3, "lambda": 20, "min_child_weight": 40},
        {"grow_policy": "lossguide", "max_leaves": 10, "max_depth": 0},
    ],
    ids=str,
)
def test_splits_are_xgboosts(method, missing, params):
    table = with_categories(missing=missing)
    assert_fits_as_xgboost(table, SMALL | params | {"tree_method": method}, rounds=4)


@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob"])
def test_classification_is_xgboosts(objective):
    assert_fits_as_xgboost(with_categories(objective), SMALL | params_for(objective), rounds=3)


@pytest.mark.parametrize("size", [255, 256, 257, 700])
def test_more_categories_than_bins(size):
    table = with_categories(sizes=[size], rows=8000, missing=0.05)
    assert_fits_as_xgboost(table, {"max_depth": 2, "max_bin": 32}, rounds=2)


def test_one_split_can_part_any_two_sets_of_categories():
    codes = np.arange(200) % 10
    table = Table(pd.DataFrame({"c": pd.Categorical(codes)}), label=np.isin(codes, [1, 4, 5, 9]))
    params = {"max_depth": 1, "eta": 1, "lambda": 0}
    assert_close(table.fitted(hornbeam, params, 1), table.label.astype(float))
    [tree] = trees(table.train(hornbeam, params | {"max_cat_to_onehot": 11}, 1))
    assert (tree["split_type"][0], len(tree["categories"])) == (1, 1)


def test_codes_with_feature_types_give_the_frames_model():
    table = with_categories(missing=0.1)
    codes = [table.values[name].cat.codes.replace(-1, np.nan) for name in table.values.columns[1:]]
    coded = table.changed(
        values=np.column_stack([table.values["number"], *codes]), feature_types=["q", "c", "c", "c"]
    )
    for each in (coded, coded.sparse()):
        assert np.array_equal(each.fitted(hornbeam), table.fitted(hornbeam))


def reordered(table):
    """The same values under other codes."""
    frame = table.values.copy()
    for name in frame.columns[1:]:
        frame[name] = frame[name].cat.reorder_categories(sorted(frame[name].cat.categories))
    return table.changed(values=frame)


def test_categories_are_matched_by_value_in_prediction_and_evaluation():
    table = with_categories(missing=0.1)
    model, other = table.train(hornbeam), reordered(table)
    expected = model.predict(table.matrix(hornbeam))
    for each in (model, load(hornbeam, model, "json")):
        assert np.array_equal(each.predict(other.matrix(hornbeam)), expected)
        assert np.array_equal(each.inplace_predict(other.values), expected)
        assert each.eval(other.matrix(hornbeam)) == each.eval(table.matrix(hornbeam))


def test_categories_are_matched_by_value_in_continued_training():
    table = with_categories(missing=0.1)
    first = table.train(hornbeam, SMALL, 2)
    continued = reordered(table).train(hornbeam, SMALL, 3, xgb_model=first)
    assert_close(continued.predict(table.matrix(hornbeam)), table.fitted(hornbeam, SMALL, 5))


@pytest.mark.parametrize("one_hot", [1, 100])
def test_models_carry_over_with_their_categories(one_hot):
    table, params = with_categories(missing=0.1), {"max_cat_to_onehot": one_hot, "max_depth": 4}
    ours, theirs = (table.train(library, params) for library in (hornbeam, xgboost))
    requests = [{name: True} for name in ("pred_leaf", "pred_contribs", "pred_interactions")]
    assert_interchangeable(reordered(table).rows(np.arange(100)), ours, theirs, *requests)


@pytest.mark.parametrize(
    "extra", [{}, {"tree_method": "approx"}, {"max_cat_to_onehot": 99}], ids=str
)
def test_the_same_bytes_on_any_threads(extra):
    table = with_categories(sizes=(3, 30, 1000), rows=20_000, missing=0.1)
    assert_same_bytes_on_any_threads(table, extra | {"subsample": 0.8, "colsample_bynode": 0.8})


@pytest.mark.parametrize("params", [{"tree_method": "exact"}, {"booster": "gblinear"}], ids=str)
def test_a_learner_without_categorical_splits_refuses_categories(params):
    with pytest.raises(ValueError, match=r"[Cc]ategorical"):
        with_categories().train(hornbeam, params)
