"""The tree parameters that XGBoost lacks: `extra_trees`, `cat_smooth` and `min_samples_leaf`."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost

import hornbeam
from tests.models import assert_close, assert_same_bytes_on_any_threads, load, score, trees
from tests.samples import Table, generated, params_for, with_categories

ALL = {"extra_trees": True, "cat_smooth": 5, "min_samples_leaf": 12}
VECTORS = params_for("multi:softprob") | {"multi_strategy": "multi_output_tree"}
LEAFWISE = {"grow_policy": "lossguide", "max_leaves": 40, "max_depth": 0}
RISING = {"monotone_constraints": (1,)}


def smallest_leaf(model, table):
    leaves = model.predict(table.matrix(hornbeam), pred_leaf=True)
    return min(np.unique(column, return_counts=True)[1].min() for column in leaves.T)


@pytest.mark.parametrize(
    "params",
    [{}, LEAFWISE, RISING, VECTORS, {"extra_trees": True}, {"tree_method": "approx"}],
    ids=["plain", "lossguide", "monotone", "vectors", "extra", "approx"],
)
def test_no_leaf_has_too_few_rows_whatever_they_weigh(params):
    table = with_categories(params.get("objective", "reg:squarederror"), missing=0.1)
    free, limited = (table.train(hornbeam, params | {"min_samples_leaf": n}, 8) for n in (1, 30))
    assert smallest_leaf(free, table) < 30 <= smallest_leaf(limited, table) < 40


def test_rows_without_weight_do_not_count():
    table = generated(levels=16, weighted=True)
    kept = np.arange(600) % 3 > 0
    weighted, params = table.changed(weight=table.info["weight"] * kept), {"min_samples_leaf": 20}
    assert smallest_leaf(weighted.train(hornbeam, params), table.rows(kept)) == 20


def test_only_sampled_rows_count():
    model = generated().train(hornbeam, {"min_samples_leaf": 20, "subsample": 0.5})
    assert min(min(tree["sum_hessian"]) for tree in trees(model)) == 20


@pytest.mark.parametrize("rows", [600, 100_000], ids=["wide", "packed"])
def test_where_each_hessian_is_one_a_count_is_min_child_weight(rows):
    table, least = generated(rows=rows, missing=0.2), rows // 30
    names = ("min_samples_leaf", "min_child_weight")
    counted, weighed = (trees(table.train(hornbeam, {name: least}, 3)) for name in names)
    assert counted == weighed


def stumps(table, params, count):
    """Each is fitted to the same gradients, so only its draws set it apart."""
    settings = {"max_depth": 1, "num_parallel_tree": count, "extra_trees": True}
    return trees(table.train(hornbeam, settings | params, 1))


def test_every_threshold_is_as_likely_as_another():
    values = np.repeat(np.arange(6.0), 50)
    drawn = [
        tree["split_conditions"][0]
        for tree in stumps(Table(values[:, None], label=values), {}, 1000)
    ]
    thresholds, counts = np.unique(drawn, return_counts=True)
    assert thresholds.tolist() == [1, 2, 3, 4, 5]
    assert abs(counts - 200).max() < 50


def test_a_draw_falls_among_the_nodes_own_values():
    values = np.arange(20.0)
    params = {"extra_trees": True, "max_depth": 0, "eta": 1, "lambda": 0}
    assert_close(Table(values[:, None], label=values).fitted(hornbeam, params, 1), values)


@pytest.mark.parametrize(("missing_label", "goes_left"), [(0, True), (1, False)])
def test_missing_values_take_the_better_side_of_a_drawn_threshold(missing_label, goes_left):
    table = Table(np.c_[[0, 1, np.nan] * 50], label=[0, 1, missing_label] * 50)
    [tree] = stumps(table, {}, 1)
    assert (tree["split_conditions"][0], tree["default_left"][0]) == (1, goes_left)


def test_extra_trees_can_part_the_missing_from_the_rest():
    values = np.where(np.arange(100) % 2, np.arange(100), np.nan)
    table = Table(values[:, None], label=np.isnan(values))
    params = {"extra_trees": True, "max_depth": 1, "eta": 1, "lambda": 0}
    assert_close(table.fitted(hornbeam, params, 1), np.isnan(values))


@pytest.mark.parametrize("one_hot", [1, 99])
def test_sets_of_categories_are_drawn_too(one_hot):
    codes = np.repeat(np.arange(8), 40)
    table = Table(pd.DataFrame({"kind": pd.Categorical(codes)}), label=codes)
    sets = {tuple(each["categories"]) for each in stumps(table, {"max_cat_to_onehot": one_hot}, 99)}
    assert len(sets) >= 7


def test_extra_trees_keep_a_monotone_constraint():
    model = generated().train(hornbeam, {"extra_trees": True, "monotone_constraints": (0, 1)}, 20)
    grid = np.outer(np.linspace(-2, 2, 99), np.eye(6)[1])
    steps = np.diff(model.inplace_predict(grid))
    assert steps.min() >= 0 < steps.max()


def test_the_seed_chooses_the_splits():
    first, again, other = (stumps(generated(), {"seed": seed}, 3) for seed in (1, 1, 2))
    assert first == again != other


def test_a_light_category_is_never_set_apart():
    codes = np.repeat(np.arange(6), [50, 50, 50, 50, 3, 3])
    label = np.array([0, 1, 2, 3, 90, -90])[codes]
    table = Table(pd.DataFrame({"kind": pd.Categorical(codes)}), label=label)

    def set_apart(smoothing):
        model = table.train(hornbeam, {"cat_smooth": smoothing})
        return {category for tree in trees(model) for category in tree["categories"]}

    assert {4, 5} & set_apart(0)
    assert set() < set_apart(4) <= {0, 1, 2, 3}


def test_smoothing_lowers_the_held_out_loss_where_categories_are_many():
    table = with_categories(sizes=(9,))
    table.values["noise"] = pd.Categorical(np.random.default_rng(1).integers(1000, size=3000))
    held_out = table.rows(slice(2000, None)).matrix(hornbeam)
    plain, smooth = (
        score(table.rows(slice(2000)).train(hornbeam, {"cat_smooth": each}, 20), held_out)
        for each in (0, 10)
    )
    assert smooth < 0.98 * plain


@pytest.mark.parametrize("params", [ALL, ALL | LEAFWISE, ALL | {"extra_trees": False}])
def test_the_bytes_are_the_same_on_any_threads(params):
    table = with_categories(rows=9000, missing=0.1)
    assert_same_bytes_on_any_threads(table, params | {"subsample": 0.8})


def test_a_pickled_run_goes_on_as_an_unbroken_one():
    table = with_categories()
    half = pickle.loads(pickle.dumps(table.train(hornbeam, ALL, 2)))
    resumed = table.train(hornbeam, {"max_cached_hist_node": 4}, 2, xgb_model=half)
    assert trees(resumed) == trees(table.train(hornbeam, ALL, 4))


@pytest.mark.parametrize("params", [{}, VECTORS], ids=["plain", "vectors"])
def test_xgboost_predicts_the_same(params):
    table = with_categories(params.get("objective", "reg:squarederror"), missing=0.1)
    model = table.train(hornbeam, ALL | params)
    expected = model.predict(table.matrix(hornbeam))
    assert_close(load(xgboost, model).predict(table.matrix(xgboost)), expected)


@pytest.mark.parametrize("name", ["extra_trees", "min_samples_leaf"])
def test_the_exact_method_refuses_them(name):
    with pytest.raises(ValueError, match=f"{name} needs tree_method='hist'"):
        generated().train(hornbeam, {"tree_method": "exact", name: ALL[name]})
