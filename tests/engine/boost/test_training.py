"""Base margins, the user's own functions, and going on from an earlier model."""

import copy
import pickle

import numpy as np
import pytest
import xgboost
from scipy.special import expit, softmax

import hornbeam
from tests.models import assert_close, trees
from tests.samples import generated, params_for

SAMPLED = {"subsample": 0.7, "colsample_bynode": 0.7, "seed": 3, "max_depth": 3, "nthread": 1}


def logistic(margins, matrix):
    chances = expit(margins)
    return chances - matrix.get_label(), chances * (1 - chances)


def test_a_base_margin_replaces_the_base_score():
    table = generated()
    offset = table.changed(base_margin=np.full(600, 2.5))
    expected = table.fitted(hornbeam, {"base_score": 2.5})
    assert np.array_equal(offset.fitted(hornbeam, {"base_score": -7}), expected)


@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob"])
def test_boosting_from_a_models_margins_continues_it(objective):
    table, params = generated(objective), params_for(objective)
    stacked = table.changed(base_margin=table.fitted(hornbeam, params, 3))
    assert_close(stacked.fitted(hornbeam, params, 2), table.fitted(hornbeam, params, 5), 1e-6)


def test_a_change_to_the_matrix_reaches_the_next_round():
    table = generated()
    matrix, model = table.matrix(hornbeam), hornbeam.Booster({"nthread": 1})
    model.update(matrix, 0)
    changed = table.changed(label=-table.label, base_margin=np.ones(600), weight=np.arange(600))
    expected = changed.train(hornbeam, rounds=1, xgb_model=model)
    matrix.set_info(**changed.info)
    model.update(matrix, 1)
    assert model.save_raw() == expected.save_raw()


@pytest.mark.parametrize("method", ["exact", "hist"])
def test_a_custom_objective_gives_the_built_in_ones_model(method):
    table, params = generated("binary:logistic"), {"tree_method": method, "max_depth": 3}
    built_in = table.fitted(hornbeam, params | {"objective": "binary:logistic", "base_score": 0.5})
    assert_close(table.fitted(hornbeam, params | {"base_score": 0}, obj=logistic), built_in)


def test_a_custom_objective_starts_where_xgboosts_does():
    table, params = generated("binary:logistic", levels=40), {"max_depth": 3}
    assert_close(*(table.fitted(each, params, obj=logistic) for each in (hornbeam, xgboost)))


def test_a_custom_objective_gets_a_column_for_each_class():
    def cross_entropy(margins, matrix):
        chances = softmax(margins, axis=1)
        return chances - np.eye(3)[matrix.get_label().astype(int)], 2 * chances * (1 - chances)

    table = generated("multi:softprob")
    params = params_for("multi:softprob") | {"base_score": 0, "max_depth": 3}
    assert_close(table.fitted(hornbeam, params, obj=cross_entropy), table.fitted(hornbeam, params))


@pytest.mark.parametrize(
    ("grad", "hess", "named"),
    [
        (np.full(600, np.nan), np.ones(600), "gradient"),
        (np.ones(600), np.full(600, np.inf), "Hessian"),
        (np.ones(599), np.ones(599), "599"),
        (np.ones((600, 2)), np.ones((600, 2)), "shape"),
    ],
)
def test_bad_derivatives_are_named_and_add_no_round(grad, hess, named):
    table = generated()
    model = table.train(hornbeam, rounds=2)
    before = model.save_raw()
    with pytest.raises(ValueError, match=named):
        model.update(table.matrix(hornbeam), 2, lambda *_: (grad, hess))
    assert model.save_raw() == before


@pytest.mark.parametrize("obj", [None, logistic], ids=["predictions", "margins"])
def test_a_custom_metric_sees_what_it_would_in_xgboost(obj):
    def log_of(library):
        log, evals = {}, [(table.matrix(library), "all")]
        table.train(library, params, evals=evals, evals_result=log, obj=obj, custom_metric=highest)
        return log["all"]

    def highest(predictions, _):
        return "highest", float(predictions.max())

    table = generated("binary:logistic", levels=40, weighted=True)
    params = {"objective": "binary:logistic", "max_depth": 3}
    ours, theirs = log_of(hornbeam), log_of(xgboost)
    assert list(ours) == list(theirs) == ["logloss", "highest"]
    assert_close(list(ours.values()), list(theirs.values()))


@pytest.mark.parametrize("method", ["exact", "hist"])
@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob"])
@pytest.mark.parametrize("form", ["booster", "buffer", "file"])
def test_continued_training_equals_one_go(method, objective, form, tmp_path):
    table = generated(objective, missing=0.1, weighted=True)
    params = params_for(objective) | SAMPLED | {"tree_method": method}
    first = table.train(hornbeam, params, 2)
    first.save_model(tmp_path / "m.json")
    source = {"booster": first, "buffer": first.save_raw(), "file": tmp_path / "m.json"}[form]
    continued = table.train(hornbeam, params, 3, xgb_model=source)
    assert continued.save_raw() == table.train(hornbeam, params, 5).save_raw()
    assert first.num_boosted_rounds() == 2


def test_continuing_on_new_data_keeps_the_earlier_trees_and_the_intercept():
    table, other = generated(), generated(seed=1)
    first = table.train(hornbeam, rounds=2)
    continued = other.changed(label=other.label + 10).train(hornbeam, xgb_model=first)
    assert trees(continued)[:2] == trees(first)
    assert np.array_equal(
        continued.inplace_predict(table.values, iteration_range=(0, 2)),
        first.inplace_predict(table.values),
    )


@pytest.mark.parametrize(
    "duplicate", [lambda model: pickle.loads(pickle.dumps(model)), copy.copy, copy.deepcopy]
)
def test_a_pickle_or_a_copy_keeps_the_model_and_its_parameters(duplicate):
    table = generated("binary:logistic")
    params = SAMPLED | {"objective": "binary:logistic", "eta": 0.1, "lambda": 7}
    model = table.train(hornbeam, params, 2)
    twin = duplicate(model)
    assert twin.save_raw() == model.save_raw()
    twin.update(table.matrix(hornbeam), 2)
    assert twin.save_raw() == table.train(hornbeam, params, 3).save_raw()
    assert model.num_boosted_rounds() == 2


def test_a_booster_can_be_pickled_before_it_is_trained():
    table, params = generated("multi:softprob"), params_for("multi:softprob") | SAMPLED
    twin = pickle.loads(pickle.dumps(hornbeam.Booster(params)))
    twin.update(table.matrix(hornbeam), 0)
    assert twin.save_raw() == table.train(hornbeam, params, 1).save_raw()


def test_a_pickle_names_no_private_module():
    assert b"hornbeam._" not in pickle.dumps(generated().train(hornbeam, SAMPLED, 1))
