"""Forests, dropout, gradient-based samples, fresh cuts in each round, and several outputs."""

import numpy as np
import pytest
import xgboost

import hornbeam
from tests.models import (
    assert_close,
    assert_fits_as_xgboost,
    assert_interchangeable,
    assert_same_bytes_on_any_threads,
    document,
    trees,
)
from tests.samples import generated, params_for, with_targets

SMALL = {"max_depth": 3}
VECTOR = {"multi_strategy": "multi_output_tree"}
BY_GRADIENT = {"sampling_method": "gradient_based", "subsample": 0.2}
FOREST = {"num_parallel_tree": 3, "subsample": 0.7, "colsample_bynode": 0.7}


@pytest.fixture(scope="module")
def table():
    return generated(levels=40, missing=0.1, weighted=True)


@pytest.mark.parametrize("method", ["hist", "approx", "exact"])
def test_a_forest_without_sampling_averages_to_one_tree(table, method):
    params = SMALL | {"tree_method": method}
    forest = table.fitted(hornbeam, params | {"num_parallel_tree": 4})
    assert_close(forest, table.fitted(hornbeam, params), 1e-6)


def test_each_tree_of_a_forest_has_its_own_sample_and_xgboosts_place():
    table, params = generated("multi:softprob"), params_for("multi:softprob") | SMALL | FOREST
    ours, theirs = (table.train(library, params, 2) for library in (hornbeam, xgboost))
    mine, reference = (document(m)["learner"]["gradient_booster"]["model"] for m in (ours, theirs))
    for key in ("tree_info", "iteration_indptr", "gbtree_model_param"):
        assert mine[key] == reference[key]
    assert len({tree["sum_hessian"][0] for tree in mine["trees"][:3]}) == 3
    assert_interchangeable(table, ours, theirs, {"iteration_range": (1, 2)}, {"pred_leaf": True})


def tree_weights(model):
    forest = document(model)["learner"]["gradient_booster"]["model"]
    return np.array(forest.get("weight_drop", [1] * len(forest["trees"])))


@pytest.mark.parametrize("objective", ["reg:squarederror", "multi:softprob"])
@pytest.mark.parametrize(
    "params",
    [
        {"rate_drop": 1},
        {"rate_drop": 1, "normalize_type": "forest"},
        {"rate_drop": 1, "num_parallel_tree": 2},
        {"rate_drop": 0.5, "skip_drop": 1},
    ],
    ids=str,
)
def test_dropout_that_leaves_nothing_to_chance_is_xgboosts(objective, params):
    table = generated(objective, levels=40, weighted=True)
    assert_fits_as_xgboost(table, params_for(objective) | SMALL | params)


@pytest.mark.filterwarnings("ignore:.*dart")
def test_the_booster_named_dart_is_trees_with_dropout(table):
    named = table.fitted(hornbeam, {"booster": "dart", "rate_drop": 0.3})
    assert np.array_equal(named, table.fitted(hornbeam, {"rate_drop": 0.3}))


def drops(table, params, rounds):
    """For each round after the first, the earlier trees' weights and which of them it dropped."""
    model, matrix = table.train(hornbeam, params | {"max_depth": 1}, 1), table.matrix(hornbeam)
    before = np.ones(1)
    for number in range(1, rounds):
        model.update(matrix, number)
        after = tree_weights(model)
        yield before, after[:-1] < before
        before = after


@pytest.mark.parametrize("sample_type", ["uniform", "weighted"])
def test_one_drop_drops_a_tree_in_every_round(table, sample_type):
    params = {"one_drop": True, "sample_type": sample_type}
    assert [dropped.sum() for _, dropped in drops(table, params, 10)] == [1] * 9


def test_rate_drop_and_skip_drop_are_chances(table):
    rounds = [dropped for _, dropped in drops(table, {"rate_drop": 0.4, "skip_drop": 0.3}, 70)][10:]
    taken = [dropped for dropped in rounds if dropped.any()]
    assert len(taken) / len(rounds) == pytest.approx(0.7, abs=0.15)
    assert np.concatenate(taken).mean() == pytest.approx(0.4, abs=0.04)


@pytest.mark.parametrize(("sample_type", "is_biased"), [("uniform", False), ("weighted", True)])
def test_only_weighted_dropout_prefers_heavy_trees(table, sample_type, is_biased):
    params = {"rate_drop": 0.2, "skip_drop": 0.2, "sample_type": sample_type}
    chosen = [weights[dropped] / weights.mean() for weights, dropped in drops(table, params, 60)]
    assert (np.concatenate(chosen).mean() > 1.2) == is_biased


def test_prediction_drops_trees_only_when_asked_to_act_as_in_training(table):
    model, matrix = table.train(hornbeam, {"rate_drop": 0.5}, 12), table.matrix(hornbeam)
    plain = model.predict(matrix)
    assert not np.allclose(model.predict(matrix, training=True), plain)
    assert np.array_equal(model.predict(matrix), plain)


def test_scores_logged_under_dropout_are_those_of_the_whole_model(table):
    log, fresh = {}, generated(seed=1)
    options = {"evals": [(fresh.matrix(hornbeam), "fresh")], "evals_result": log}
    model = table.train(hornbeam, {"rate_drop": 0.4}, 10, **options)
    errors = model.inplace_predict(fresh.values) - fresh.label
    assert log["fresh"]["rmse"][-1] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-5)


@pytest.mark.parametrize("method", ["hist", "approx"])
def test_a_gradient_based_sample_keeps_large_gradients_and_stands_for_all_rows(method):
    table = generated(rows=5000)
    is_outlier = np.arange(5000) < 20
    table.values[:, 5] = is_outlier
    table = table.changed(label=table.label + 100 * is_outlier)
    params = BY_GRADIENT | {"tree_method": method, "max_depth": 1, "eta": 0}
    grown = trees(table.train(hornbeam, params))
    assert [min(tree["sum_hessian"]) for tree in grown] == [20] * 5
    covers = [tree["sum_hessian"][0] for tree in grown]
    assert covers == pytest.approx([5000] * 5, rel=0.15)
    assert len(set(covers)) == 5


@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic", "multi:softprob"])
def test_approx_with_a_bin_for_each_value_is_xgboosts(objective):
    table = generated(objective, levels=40, missing=0.1, weighted=True)
    assert_fits_as_xgboost(table, params_for(objective) | SMALL | {"tree_method": "approx"})


def test_approx_cuts_afresh_by_each_rounds_hessians():
    def thresholds(method):
        params = {"objective": "binary:logistic", "max_bin": 4, "tree_method": method}
        return {
            value
            for tree in trees(generated("binary:logistic").train(hornbeam, params, 10))
            for value, left in zip(tree["split_conditions"], tree["left_children"], strict=True)
            if left > 0
        }

    assert len(thresholds("hist")) <= 3 * 6
    assert len(thresholds("approx")) > 2 * 3 * 6


@pytest.mark.parametrize("method", ["hist", "approx", "exact"])
@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic"])
def test_a_tree_for_each_target_equals_separate_models(method, objective):
    table = with_targets(objective, missing=0.1, weighted=True)
    params = SMALL | {"objective": objective, "tree_method": method}
    separate = [table.changed(label=column).fitted(hornbeam, params) for column in table.label.T]
    assert_close(table.fitted(hornbeam, params), np.column_stack(separate), 1e-6)


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "reg:squarederror"},
        {"objective": "reg:squarederror", "alpha": 2, "gamma": 8, "max_delta_step": 1},
        {"objective": "reg:squarederror", "min_child_weight": 60},
        {"objective": "reg:squarederror", "grow_policy": "lossguide", "max_leaves": 6},
        {"objective": "reg:squarederror", "interaction_constraints": "[[0, 1], [2, 3, 4]]"},
        {"objective": "binary:logistic"},
        params_for("multi:softprob"),
    ],
    ids=str,
)
def test_vector_leaves_are_xgboosts(params):
    make = generated if "num_class" in params else with_targets
    table = make(params["objective"], levels=40, missing=0.1, weighted=True)
    assert_fits_as_xgboost(table, params | SMALL | VECTOR)
    grown = trees(table.train(hornbeam, params | SMALL | VECTOR, 2))
    assert [tree["tree_param"]["size_leaf_vector"] for tree in grown] == ["3", "3"]


METHODS = pytest.mark.parametrize(
    "params",
    [
        FOREST,
        BY_GRADIENT,
        BY_GRADIENT | VECTOR,
        FOREST | VECTOR,
        {"tree_method": "approx", "subsample": 0.8},
        {"rate_drop": 0.5, "sample_type": "weighted", "subsample": 0.8},
    ],
    ids=str,
)


@METHODS
def test_the_same_bytes_on_any_threads(params):
    table = with_targets("binary:logistic", rows=12_000, missing=0.1, weighted=True)
    assert_same_bytes_on_any_threads(table, params | SMALL | {"objective": "binary:logistic"})


@METHODS
def test_training_continued_from_a_file_equals_one_go(params):
    table = with_targets("binary:logistic", missing=0.1, weighted=True)
    params = params | SMALL | {"objective": "binary:logistic"}
    continued = table.train(hornbeam, params, 3, xgb_model=table.train(hornbeam, params).save_raw())
    assert continued.save_raw() == table.train(hornbeam, params, 8).save_raw()
